//! What a variant puts in Git, and when.

mod following;
mod ownership;
mod people;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use lanyard_api::condition::READY;
use lanyard_api::porch::{GATES_MET, Lifecycle, PackageVariant, Repository, STALLED};
use lanyard_sandbox::git::{Access, Change, Mode};
use lanyard_sandbox::{GitRepository, GitServer, Sshd, wait};
use serde_json::{Value, json};

use super::rig::{
    INJECTED, KPTFILE, PLAIN, Rig, current, draft, has, holds, looks, publish, register, says,
    site, variant,
};
use crate::fixture::MARKER;
use crate::fleet::EVENTUALLY;
use crate::test_namespace::TestNamespace;

/// Waits until `remote` has `main` and just the `expected` branches and tags, in Git's order.
pub async fn has_only(remote: &GitRepository, expected: &[&str]) -> Result<()> {
    wait::until(&format!("just {expected:?}"), EVENTUALLY, async || {
        let found = names(remote)?;
        ensure!(found == expected, "there are {found:?}");
        Ok(())
    })
    .await
}

/// The short names of the branches and tags, but for `main`.
pub fn names(remote: &GitRepository) -> Result<Vec<String>> {
    let refs = remote.refs()?.into_keys().filter(|name| name != "refs/heads/main");
    Ok(refs.filter_map(|name| Some(name.splitn(3, '/').last()?.to_owned())).collect())
}

/// A file with one YAML document.
pub fn yaml(remote: &GitRepository, revision: &str, path: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str(&String::from_utf8(remote.read(revision, path)?)?)?)
}

/// Commits as a person who changes `old` to `new` in one file.
pub fn edit(
    remote: &GitRepository,
    branch: &str,
    path: &str,
    [old, new]: [&str; 2],
) -> Result<String> {
    let text = String::from_utf8(remote.read(branch, path)?)?;
    ensure!(text.contains(old), "{old:?} is not in:\n{text}");
    remote.commit(branch, None, "Edit by hand", &[Change::write(path, text.replace(old, new))])
}

/// A spec that injects the ConfigMap `name`.
pub fn injecting(name: &str) -> Value {
    json!({"injectors": [{"name": name}]})
}

/// A spec with an approval policy.
pub fn approving(policy: &str) -> Value {
    json!({"annotations": {"approval.nephio.org/policy": policy}})
}

/// Waits until a variant is held by a gate, with `words` in the message.
pub async fn is_held(ns: &TestNamespace<'_>, name: &str, words: &str) -> Result<PackageVariant> {
    has(ns, name, GATES_MET, "GatesUnmet", words).await
}

/// What Porch reads from a commit's message.
pub fn note(remote: &GitRepository, revision: &str) -> Result<Value> {
    let message = remote.git(&["log", "-1", "--format=%b", revision])?;
    Ok(serde_json::from_str(message.strip_prefix("kpt:").context("no note")?)?)
}

/// The parents of a commit, in order.
pub fn parents(remote: &GitRepository, revision: &str) -> Result<Vec<String>> {
    let listed = remote.git(&["log", "-1", "--format=%P", revision])?;
    Ok(listed.split_whitespace().map(str::to_owned).collect())
}

#[tokio::test]
async fn a_draft_is_one_whole_commit_in_porchs_layout() -> Result<()> {
    let rig = Rig::new("pk-layout").await?;
    let (blueprints, a) = (rig.remote("blueprints")?, &rig.a);
    let kptfile = format!("# Ask the web team.\n{KPTFILE}");
    let context = format!("{}  tier: gold\n", PLAIN[1].1);
    let files = [("Kptfile", &*kptfile), ("package-context.yaml", &context), PLAIN[2], INJECTED[3]];
    publish(&blueprints, "catalog/web", 1, &files)?;
    let others = [
        Change::with_mode("catalog/web/check.sh", "#!/bin/sh\n", Mode::Executable),
        Change::with_mode("catalog/web/link.yaml", "../../README.md", Mode::Symlink),
        Change::write("catalog/web/docs/a \"b\" é.png", [0, 159, 146, 150, b'\r', b'\n']),
    ];
    let source = blueprints.commit("main", None, "Add other files", &others)?;
    blueprints.git(&["tag", "-f", "-a", "-m", "Annotated", "catalog/web/v1", &source])?;
    publish(&blueprints, "catalog/web", 2, PLAIN)?;
    register(a, "blueprints", blueprints.url(), json!({"git": {"directory": "catalog"}})).await?;
    let git =
        json!({"directory": "/sites/", "author": "Night Shift", "email": "night@example.com"});
    let edge = rig.repository(a, "edge", json!({"git": git})).await?;
    let tip = edge.git(&["rev-parse", "main"])?;
    site(a, "here", "north").await?;
    let spec = json!({"injectors": [{"name": "here"}], "downstream": {"package": "eu/shop"}});
    variant(a, "shop", spec).await?;
    let operator = rig.run().await?;

    let status = current(a, "shop").await?.status.context("no status")?;
    let reference = draft("sites/eu/shop", 1);
    assert_eq!(names(&edge)?, ["drafts/sites/eu/shop/packagevariant-1"]);
    assert_eq!((edge.counts().pushes, parents(&edge, &reference)?), (1, vec![tip]));
    let [target] = &status.downstream_targets[..] else { panic!("{status:?}") };
    assert_eq!(
        (&*target.name, target.lifecycle, &target.commit),
        ("edge.eu.shop.packagevariant-1", Some(Lifecycle::Draft), &edge.refs()?[&reference])
    );
    let clone = json!({"upstreamRef": {"upstreamRef": {"name": "blueprints.web.v1"}}});
    assert_eq!(
        note(&edge, &reference)?,
        json!({
            "package": "sites/eu/shop", "workspaceName": "packagevariant-1", "revision": "0",
            "task": {"type": "clone", "clone": clone},
        })
    );
    let author = edge.git(&["log", "-1", "--format=%an %ae", &reference])?;
    assert_eq!(author, "Night Shift night@example.com");
    assert_eq!(edge.read(&reference, "README.md")?, edge.read("main", "README.md")?);

    let made = |path: &str| yaml(&edge, &reference, &format!("sites/eu/shop/{path}"));
    assert_eq!(
        made("Kptfile")?["upstreamLock"]["git"],
        json!({"repo": blueprints.url(), "directory": "/catalog/web", "ref": "catalog/web/v1", "commit": source})
    );
    assert_eq!(made("Kptfile")?["metadata"]["name"], "shop");
    assert_eq!(
        made("package-context.yaml")?["data"],
        json!({"name": "shop", "package-path": "eu/shop", "tier": "gold"})
    );
    assert_eq!(made("site.yaml")?["data"], json!({"region": "north"}));
    let (theirs, ours) =
        (blueprints.files(&source, "catalog/web")?, edge.files(&reference, "sites/eu/shop")?);
    assert!(theirs.keys().eq(ours.keys()), "{:?}", ours.keys());
    for path in ["check.sh", "link.yaml", "docs/a \"b\" é.png"] {
        assert_eq!(ours[path], theirs[path], "{path}");
    }
    assert!(ours["Kptfile"].bytes.starts_with(b"# Ask the web team.\n"));
    assert!(ours["settings.yaml"].bytes.starts_with(b"# What the server"));

    variant(a, "torn", json!({"upstream": {"workspaceName": "v2"}})).await?;
    has::<PackageVariant>(a, "torn", STALLED, "ValidationError", "give only one of them").await?;
    assert_eq!(edge.counts().pushes, 1);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_change_updates_one_draft_and_no_change_costs_one_listing() -> Result<()> {
    let rig = Rig::new("pk-rest").await?;
    let a = &rig.a;
    let (blueprints, edge) =
        (rig.blueprints(a, INJECTED).await?, rig.repository(a, "edge", json!({})).await?);
    site(a, "here", "north").await?;
    for name in ["here", "there"] {
        variant(a, name, injecting(name)).await?;
    }
    variant(a, "early", json!({"upstream": {"revision": 9}})).await?;
    let operator = rig.run().await?;
    current(a, "here").await?;
    is_held(a, "there", "config.injection.ConfigMap.site").await?;
    says(a, "early", "Error", "there is no such revision; it has main, v1").await?;

    let (reference, before) = (draft("here", 1), edge.refs()?);
    edge.take_counts();
    site(a, "here", "south").await?;
    holds(&edge, &reference, "here/site.yaml", "region: south").await?;
    assert_eq!(parents(&edge, &reference)?, [&*before[&reference]]);
    assert_eq!(edge.refs()?[&draft("there", 1)], before[&draft("there", 1)]);
    assert_eq!(edge.counts().pushes, 1);

    // What was injected outlasts its source, behind a gate.
    a.delete::<ConfigMap>("here").await?;
    is_held(a, "here", "config.injection.ConfigMap.site").await?;
    holds(&edge, &reference, "here/site.yaml", "region: south").await?;
    site(a, "here", "south").await?;
    has::<PackageVariant>(a, "here", GATES_MET, "GatesMet", "").await?;
    assert_eq!(names(&edge)?, ["drafts/here/packagevariant-1", "drafts/there/packagevariant-1"]);

    let (refs, writes) = (edge.refs()?, rig.writes()?);
    let operator = rig.restart(operator).await?;
    looks(&blueprints, 3).await?;
    let began = Instant::now();
    _ = (blueprints.take_counts(), edge.take_counts());
    looks(&blueprints, 6).await?;
    for counts in [blueprints.counts(), edge.counts()] {
        // A busy machine only makes for fewer. An interval is a second, less its jitter.
        let intervals = began.elapsed().as_secs_f64() / 0.9 + 2.0;
        assert!(counts.listings as f64 <= intervals, "{counts:?} in {intervals} intervals");
        assert_eq!((counts.fetches, counts.pushes), (0, 0));
    }
    assert_eq!((edge.refs()?, rig.writes()?), (refs, writes));
    rig.finish(operator).await
}

#[tokio::test]
async fn https_a_token_and_a_branch_that_is_yet_to_be_made() -> Result<()> {
    let (rig, server) = (Rig::new("pk-https").await?, GitServer::start_tls()?);
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let edge = server.create_empty("edge")?;
    edge.set_token(MARKER, Access::ReadWrite);
    let secret = async |data: Value| a.apply::<Secret>("token", json!({"stringData": data})).await;
    let fails = async |words| has::<Repository>(a, "edge", READY, "Error", words).await;
    let git = |create: bool| json!({"git": {"secretRef": {"name": "token"}, "branch": "live", "createBranch": create}});
    secret(json!({"bearerToken": "wrong"})).await?;
    register(a, "edge", edge.url(), git(false)).await?;
    variant(a, "shop", approving("initial")).await?;
    let operator = rig.run().await?;

    fails("certificate is not trusted").await?;
    secret(json!({"bearerToken": "wrong", "ca.crt": server.ca_pem()})).await?;
    fails("refuses the login").await?;
    secret(json!({"bearerToken": MARKER, "ca.crt": server.ca_pem()})).await?;
    fails("there is no branch live").await?;
    says(a, "shop", "Error", "there is no branch live").await?;
    assert!(edge.refs()?.is_empty());

    register(a, "edge", edge.url(), git(true)).await?;
    current(a, "shop").await?;
    assert_eq!(names(&edge)?, ["live", "shop/v1"]);
    let first = edge.git(&["rev-list", "--max-parents=0", "live"])?;
    assert_eq!(Vec::from_iter(edge.files(&first, "")?.into_keys()), ["README.md"]);
    let tip = edge.git(&["rev-parse", "live"])?;
    a.sees("edge", EVENTUALLY, |repository: &Repository| {
        repository.status.as_ref().is_some_and(|status| {
            (status.git_commit_hash.as_ref(), status.package_count) == (Some(&tip), Some(1))
        })
    })
    .await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn ssh_needs_the_right_host_key() -> Result<()> {
    let (Some(sshd), Some(other)) = (Sshd::start().await?, Sshd::start().await?) else {
        return Ok(());
    };
    let rig = Rig::new("pk-ssh").await?;
    let (a, edge) = (&rig.a, rig.remote("edge")?);
    rig.blueprints(a, PLAIN).await?;
    let access = edge.over_ssh(&sshd)?;
    let secret = async |known_hosts: &str| {
        let data = json!({"ssh-privatekey": access.private_key, "known_hosts": known_hosts});
        a.apply::<Secret>("key", json!({"stringData": data})).await
    };
    secret(&format!("[127.0.0.1]:{} {}", sshd.port(), other.host_key())).await?;
    register(a, "edge", &access.url, json!({"git": {"secretRef": {"name": "key"}}})).await?;
    variant(a, "shop", json!({})).await?;
    let operator = rig.run().await?;
    says(a, "shop", "Error", "host key is not in the Secret's known_hosts").await?;
    assert!(names(&edge)?.is_empty());

    secret(&access.known_hosts).await?;
    current(a, "shop").await?;
    holds(&edge, &draft("shop", 1), "shop/settings.yaml", "colour: blue").await?;
    let key = access.private_key.lines().nth(2).context("a short key")?;
    assert!(!operator.process.log().contains(key));
    rig.finish(operator).await
}
