//! Who may read a blueprint, inject an object and push a package.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, LimitRange, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Api;
use lanyard_api::condition::READY;
use lanyard_api::porch::{GATES_MET, GROUP, PackageVariant, PackageVariantSet, Repository};
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{Cluster, GitRepository, GitServer};
use serde_json::{Value, json};

use super::rig::{
    DELEGATE, INJECTED, KPTFILE, PLAIN, ROBOT, Rig, all_config_maps, all_repositories, current,
    delegate, draft, grant, has, holds, lacks_ref, looks, overlay, publish, register, says, site,
    variant,
};
use crate::fixture::{MARKER, message};
use crate::fleet::{EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

const REFUSED: &str = "RefNotPermitted";
const READS: &[&str] = &["repositories", "configmaps"];

/// Gives the inventory the blueprint, the site `oslo`, and `edge` for both teams to push to.
async fn stock(rig: &Rig) -> Result<GitRepository> {
    rig.blueprints(&rig.fleet, INJECTED).await?;
    site(&rig.fleet, "oslo", "north").await?;
    let writers = json!({"writableFrom": [rig.a.namespace, rig.b.namespace]});
    rig.repository(&rig.fleet, "edge", writers).await
}

/// A spec that takes everything from the inventory, as `account` if that is not empty.
fn from_inventory(rig: &Rig, account: &str) -> Value {
    let there = json!({"namespace": rig.fleet.namespace});
    let injector = json!({"name": "oslo", "namespace": rig.fleet.namespace});
    json!({"upstream": there, "downstream": there, "injectors": [injector], "serviceAccountName": account})
}

/// Applies a set of the blueprint `web` in the same namespace, for what `selector` selects.
async fn select(ns: &TestNamespace<'_>, name: &str, account: &str, selector: Value) -> Result<()> {
    let spec = json!({
        "upstream": {"repo": "blueprints", "package": "web", "revision": 1},
        "targets": [{"objectSelector": selector}],
        "serviceAccountName": account,
    });
    ns.apply::<PackageVariantSet>(name, json!({"spec": spec})).await.map(drop)
}

async fn remove(ns: &TestNamespace<'_>, name: &str) -> Result<()> {
    ns.delete::<PackageVariant>(name).await?;
    ns.lacks::<PackageVariant>(name, EVENTUALLY).await
}

#[tokio::test]
async fn an_inventory_serves_by_grant_and_by_delegate_until_that_is_withdrawn() -> Result<()> {
    let rig = Rig::new("pkg-share").await?;
    let (a, b, fleet, edge) = (&rig.a, &rig.b, &rig.fleet, stock(&rig).await?);
    let operator = rig.run().await?;
    let both_hold = async |region| {
        for (ns, name) in [(a, "granted"), (b, "delegated")] {
            holds(&edge, &draft(name, 1), &format!("{name}/site.yaml"), region).await?;
            current(ns, name).await?;
        }
        anyhow::Ok(())
    };
    let allow = async || {
        grant(fleet, a, &[all_repositories(), all_config_maps()]).await?;
        delegate(fleet, b, READS).await
    };
    let withdraw = async || {
        fleet.withdraw(a).await?;
        fleet.delete::<RoleBinding>(&b.namespace).await?;
        says(a, "granted", REFUSED, "needs a ReferenceGrant").await?;
        says(b, "delegated", REFUSED, "or let ServiceAccount").await.map(drop)
    };
    // The inventory changes, and nothing reaches Git.
    let stands_still = async |region| {
        let before = (edge.refs()?, edge.counts().pushes);
        site(fleet, "oslo", region).await?;
        looks(&edge, 2).await?;
        assert_eq!((edge.refs()?, edge.counts().pushes), before);
        anyhow::Ok(())
    };

    allow().await?;
    variant(a, "granted", from_inventory(&rig, "")).await?;
    variant(b, "delegated", from_inventory(&rig, DELEGATE)).await?;
    both_hold("region: north").await?;
    has::<PackageVariant>(a, "granted", GATES_MET, "GatesMet", "").await?;
    site(fleet, "oslo", "south").await?;
    both_hold("region: south").await?;

    let before = edge.refs()?;
    withdraw().await?;
    stands_still("east").await?;
    assert_eq!(edge.refs()?, before);
    allow().await?;
    both_hold("region: east").await?;

    // Each may still read all that it did.
    fleet.merge::<Repository>("edge", json!({"spec": {"writableFrom": null}})).await?;
    says(a, "granted", REFUSED, "spec.writableFrom").await?;
    says(b, "delegated", REFUSED, "spec.writableFrom").await?;
    variant(a, "reader", from_inventory(&rig, "")).await?;
    says(a, "reader", REFUSED, "spec.writableFrom").await?;
    stands_still("west").await?;
    assert!(!edge.refs()?.contains_key(&draft("reader", 1)));
    remove(a, "reader").await?;
    let writers = json!({"spec": {"writableFrom": [a.namespace, b.namespace]}});
    fleet.merge::<Repository>("edge", writers).await?;
    both_hold("region: west").await?;

    // Its binding is still there, and impersonation alone would still work.
    b.delete::<ServiceAccount>(DELEGATE).await?;
    says(b, "delegated", "Error", "lanyard-delegate does not exist").await?;
    site(fleet, "oslo", "centre").await?;
    holds(&edge, &draft("granted", 1), "granted/site.yaml", "region: centre").await?;
    holds(&edge, &draft("delegated", 1), "delegated/site.yaml", "region: west").await?;

    b.apply::<ServiceAccount>("other", json!({})).await?;
    variant(b, "unlisted", from_inventory(&rig, "other")).await?;
    says(b, "unlisted", REFUSED, "--delegate-accounts").await?;
    assert!(!edge.refs()?.contains_key(&draft("unlisted", 1)));
    rig.finish(operator).await
}

#[tokio::test]
async fn a_variant_that_may_no_longer_push_goes_and_leaves_its_package() -> Result<()> {
    let rig = Rig::new("pkg-leave").await?;
    let (a, b, fleet, edge) = (&rig.a, &rig.b, &rig.fleet, stock(&rig).await?);
    grant(fleet, a, &[all_repositories(), all_config_maps()]).await?;
    delegate(fleet, b, READS).await?;
    let operator = rig.run().await?;
    let variants = [
        (a, "allowed", ""),
        (a, "unwritable", ""),
        (a, "ungranted", ""),
        (b, "unbound", DELEGATE),
        (b, "accountless", DELEGATE),
    ];
    for (ns, name, account) in variants {
        variant(ns, name, from_inventory(&rig, account)).await?;
    }
    for (ns, name, _) in variants {
        current(ns, name).await?;
    }
    remove(a, "allowed").await?;
    lacks_ref(&edge, &draft("allowed", 1)).await?;
    let before = edge.refs()?;
    assert_eq!(before.len(), 5, "{before:?}");

    let writers = |names: &[&String]| json!({"spec": {"writableFrom": names}});
    fleet.merge::<Repository>("edge", writers(&[&b.namespace])).await?;
    says(a, "unwritable", REFUSED, "spec.writableFrom").await?;
    remove(a, "unwritable").await?;

    fleet.withdraw(a).await?;
    says(a, "ungranted", REFUSED, "needs a ReferenceGrant").await?;
    fleet.merge::<Repository>("edge", writers(&[&a.namespace, &b.namespace])).await?;
    remove(a, "ungranted").await?;

    b.delete::<ServiceAccount>(DELEGATE).await?;
    remove(b, "accountless").await?;

    fleet.delete::<RoleBinding>(&b.namespace).await?;
    b.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
    says(b, "unbound", REFUSED, "or let ServiceAccount").await?;
    remove(b, "unbound").await?;
    assert_eq!(edge.refs()?, before);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_refusal_is_the_same_whether_or_not_the_target_exists() -> Result<()> {
    let rig = Rig::new("pkg-refuse").await?;
    let (a, fleet) = (&rig.a, &rig.fleet);
    rig.blueprints(a, INJECTED).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    delegate(fleet, a, &["limitranges"]).await?;
    // Another team's grant is no help.
    grant(fleet, &rig.b, &[all_repositories(), all_config_maps()]).await?;
    let operator = rig.run().await?;

    // Each round has objects of its own, so that no answer is left from the one before.
    let refusals = async |round: &str, namespace: &str, reason: &str| {
        let there = json!({"namespace": namespace});
        let mut told = Vec::new();
        for (way, account) in [("plain", ""), ("delegated", DELEGATE)] {
            let references = [
                ("upstream", there.clone()),
                ("downstream", there.clone()),
                ("injectors", json!([{"name": "oslo", "namespace": namespace}])),
            ];
            for (field, value) in references {
                let name = format!("{round}-{way}-{field}");
                variant(a, &name, json!({field: value, "serviceAccountName": account})).await?;
                told.push(message(&says(a, &name, reason, field).await?).to_owned());
            }
            for (api_version, kind) in
                [("v1", "ConfigMap"), (&format!("{GROUP}/v1alpha1"), "Repository")]
            {
                let name = format!("{round}-{way}-{}", kind.to_lowercase());
                let selector =
                    json!({"apiVersion": api_version, "kind": kind, "namespace": namespace});
                select(a, &name, account, selector).await?;
                let set: PackageVariantSet = has(a, &name, READY, reason, "targets[0]").await?;
                told.push(message(&set).to_owned());
            }
        }
        anyhow::Ok(told)
    };
    let absent = refusals("absent", &fleet.namespace, REFUSED).await?;
    let shared = stock(&rig).await?;
    looks(&shared, 1).await?;
    assert_eq!(refusals("present", &fleet.namespace, REFUSED).await?, absent);
    let read =
        rig.requests()?.into_iter().filter(|request| request.name.as_deref() == Some("oslo"));
    assert_eq!(Vec::from_iter(read.filter(|request| request.code != 403)), []);

    // Neither a grant nor a delegate opens a namespace that the operator does not serve.
    let outside = TestNamespace::new(rig.hub, "pkg-refuse-outside");
    let absent = refusals("nowhere", &outside.namespace, "NamespaceNotWatched").await?;
    create_namespaces(rig.hub, &[&outside.namespace]).await?;
    rig.blueprints(&outside, INJECTED).await?;
    rig.repository(&outside, "edge", json!({"writableFrom": [a.namespace]})).await?;
    site(&outside, "oslo", "north").await?;
    grant(&outside, a, &[all_repositories(), all_config_maps()]).await?;
    delegate(&outside, a, READS).await?;
    assert_eq!(refusals("outside", &outside.namespace, "NamespaceNotWatched").await?, absent);

    assert_eq!([edge.counts().pushes, shared.counts().pushes], [0, 0]);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_secret_is_never_read_and_an_unlisted_kind_only_by_a_delegate() -> Result<()> {
    let rig = Rig::new("pkg-kinds").await?;
    let (a, fleet) = (&rig.a, &rig.fleet);
    let point = |kind: &str, body: &str| {
        let annotations = "annotations:\n    kpt.dev/config-injection: required";
        format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: point\n  {annotations}\n{body}\n")
    };
    let (secret, limits) = (point("Secret", "data: {}"), point("LimitRange", "spec: {}"));
    let blueprints = rig.blueprints(a, &[("Kptfile", KPTFILE), ("point.yaml", &secret)]).await?;
    publish(&blueprints, "web", 2, &[("Kptfile", KPTFILE), ("point.yaml", &limits)])?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    for ns in [a, fleet] {
        ns.apply::<Secret>("vault", json!({"stringData": {"password": MARKER}})).await?;
    }
    let spec = json!({"limits": [{"type": "Container", "max": {"cpu": "7654m"}}]});
    fleet.apply::<LimitRange>("edge", json!({"spec": spec})).await?;
    let kinds = ["Secret", "LimitRange"].map(|kind| json!({"group": "", "kind": kind}));
    grant(fleet, a, &kinds).await?;
    delegate(fleet, a, &["secrets", "limitranges"]).await?;
    let operator = rig.run().await?;

    let injectors = json!([{"name": "vault"}, {"name": "vault", "namespace": fleet.namespace}]);
    variant(a, "any", json!({"injectors": injectors, "serviceAccountName": DELEGATE})).await?;
    variant(a, "named", json!({"injectors": [{"name": "vault", "kind": "Secret"}]})).await?;
    has::<PackageVariant>(a, "any", GATES_MET, "GatesUnmet", "config.injection.Secret").await?;
    let kept = holds(&edge, &draft("any", 1), "any/point.yaml", "data: {}").await?;
    assert!(!kept.contains("injected-resource"), "{kept}");
    says(a, "named", "Error", "a Secret is never injected").await?;
    for (name, namespace, account) in [("own", "", ""), ("shared", &*fleet.namespace, DELEGATE)] {
        let secrets = json!({"apiVersion": "v1", "kind": "Secret", "namespace": namespace});
        select(a, name, account, secrets).await?;
        has::<PackageVariantSet>(a, name, READY, REFUSED, "never reads a Secret").await?;
    }
    let of_secrets = rig.requests()?.into_iter().filter(|request| {
        request.resource.as_deref() == Some("secrets")
            && !matches!(request.name.as_deref(), Some("git" | "lanyard-hub-id"))
    });
    assert_eq!(Vec::from_iter(of_secrets), []);

    let injector = json!({"name": "edge", "namespace": fleet.namespace});
    let spec = json!({"upstream": {"revision": 2}, "injectors": [injector]});
    let selector = json!({"apiVersion": "v1", "kind": "LimitRange", "namespace": fleet.namespace});
    variant(a, "limits", spec.clone()).await?;
    select(a, "limits", "", selector.clone()).await?;
    says(a, "limits", REFUSED, "--injectable-kinds").await?;
    has::<PackageVariantSet>(a, "limits", READY, REFUSED, "--injectable-kinds").await?;
    variant(a, "limits", overlay(spec, json!({"serviceAccountName": DELEGATE}))).await?;
    select(a, "limits", DELEGATE, selector).await?;
    holds(&edge, &draft("limits", 1), "limits/point.yaml", "7654m").await?;
    let child = a.sees("limits-edge-web", EVENTUALLY, |_: &PackageVariant| true).await?;
    assert_eq!(child.spec.service_account_name, DELEGATE);

    // The operator made those reads, and may not make them as itself: it impersonated.
    let reads = rig
        .requests()?
        .into_iter()
        .filter(|request| request.resource.as_deref() == Some("limitranges"));
    let mut codes = Vec::from_iter(reads.map(|request| request.code));
    codes.dedup();
    assert_eq!(codes, [200]);
    let (namespace, name) = (rig.instance.namespace(), rig.instance.name());
    let kubeconfig = std::fs::read(rig.hub.service_account_kubeconfig(namespace, name).await?)?;
    let itself = Cluster::client_from(&kubeconfig).await?;
    Api::<ConfigMap>::namespaced(itself.clone(), &fleet.namespace).get_opt("edge").await?;
    let refused = Api::<LimitRange>::namespaced(itself, &fleet.namespace).get("edge").await;
    assert!(matches!(&refused, Err(kube::Error::Api(status)) if status.code == 403), "{refused:?}");
    rig.finish(operator).await
}

#[tokio::test]
async fn a_repository_is_reached_only_with_its_own_login_at_its_own_address() -> Result<()> {
    let rig = Rig::new("pkg-login").await?;
    let (a, b) = (&rig.a, &rig.b);
    let private = rig.blueprints(a, PLAIN).await?;
    rig.repository(a, "edge", json!({})).await?;
    let theirs = rig.repository(b, "edge", json!({})).await?;
    let (allowed, unlisted) = (GitServer::start()?, GitServer::start()?);
    let [moved, outside] = [allowed.create("moved")?, unlisted.create("outside")?];
    for remote in [&moved, &outside] {
        remote.set_user(ROBOT, MARKER, Access::ReadWrite);
    }
    let hosts = [&rig.git, &allowed].map(|git| git.url().trim_start_matches("http://")).join(",");
    let operator = rig.run_with(&[&format!("--allowed-hosts={hosts}")]).await?;
    variant(a, "web", json!({})).await?;
    current(a, "web").await?;

    // The operator now has a clone of it.
    let wrong = json!({"username": ROBOT, "password": "a-guess"});
    b.apply::<Secret>("guess", json!({"stringData": wrong})).await?;
    for (name, secret) in [("anonymous", Value::Null), ("guessed", json!({"name": "guess"}))] {
        register(b, name, private.url(), json!({"git": {"secretRef": secret}})).await?;
        variant(b, name, json!({"upstream": {"repo": name}})).await?;
        let seen: Repository = has(b, name, READY, "Error", "refuses the login").await?;
        let status = seen.status.unwrap();
        assert_eq!((status.git_commit_hash, status.package_count), (None, None));
        says(b, name, "Error", "refuses the login").await?;
    }
    assert_eq!(theirs.counts().pushes, 0);

    // What was fetched with a password is not given out once that is gone.
    register(b, "guessed", private.url(), json!({})).await?;
    current(b, "guessed").await?;
    register(b, "guessed", private.url(), json!({"git": {"secretRef": null}})).await?;
    says(b, "guessed", "Error", "refuses the login").await?;

    register(a, "outside", outside.url(), json!({})).await?;
    variant(a, "outside", json!({"downstream": {"repo": "outside"}})).await?;
    has::<Repository>(a, "outside", READY, "AddressNotAllowed", "--allowed-hosts").await?;
    says(a, "outside", "AddressNotAllowed", "--allowed-hosts").await?;

    private.redirect(moved.url());
    has::<Repository>(a, "blueprints", READY, "Error", "redirects").await?;
    assert_eq!([moved.counts().requests, outside.counts().requests], [0, 0]);

    // A password in an address would be repeated wherever the address is.
    let inline = theirs.url().replace("://", &format!("://{ROBOT}:{MARKER}@"));
    register(b, "inline", &inline, json!({})).await?;
    let refused: Repository = has(b, "inline", READY, "Error", "spec.git.repo").await?;
    assert!(!message(&refused).contains(MARKER), "{refused:?}");
    b.delete::<Repository>("inline").await?;
    rig.finish(operator).await
}
