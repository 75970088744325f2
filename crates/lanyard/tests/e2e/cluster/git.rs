//! Clusters that are added from the manifests of `cluster add --print`.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_sandbox::{Cluster, Exit, Port, wait};

use super::{Setup, edited};
use crate::fixture::Fixture;
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

/// Runs the command in the comment of the hub's `manifests`.
pub async fn put_first_token(manifests: &str, hub: &Cluster, remote: &Cluster) -> Result<()> {
    let lines = manifests.lines().filter_map(|line| line.strip_prefix("#   "));
    let mut script = Vec::from_iter(lines).join("\n");
    for (context, cluster) in [("HUB", hub), ("REMOTE", remote)] {
        let kubectl = cluster.kubectl(["version"]).as_std().get_program().to_owned();
        let real =
            format!("'{}' --kubeconfig '{}'", kubectl.display(), cluster.kubeconfig().display());
        script = script.replace(&format!("kubectl --context {context}"), &real);
    }
    let cli = fleet::cli();
    let mut shell = cli.folder().command("/bin/sh");
    shell.args(["-c", &script]).env("PATH", "/usr/bin:/bin");
    Exit::of(shell).await?.success().map(drop)
}

#[tokio::test]
async fn a_secret_reaches_a_cluster_from_git_and_git_does_not_undo_a_renewal() -> Result<()> {
    let (fixture, east) = (Fixture::shared("cl-git").await?, fleet::east().await);
    fleet::create_namespaces(east, &[&fixture.a.namespace]).await?;
    let operator = fixture.run().await?;
    let flags = ["--namespaces", &fixture.a.namespace, "--label=env=prod"];
    let print = async |side: &str| {
        fixture.instance.add_cluster(east, &[&flags[..], &[side]].concat()).await
    };
    let (here, there) = (print("--print=hub").await?, print("--print=remote").await?);
    assert_eq!(print("--print").await?, format!("{there}\n{here}"));
    east.apply(&there).await?;
    fixture.hub.apply(&here).await?;
    put_first_token(&here, fixture.hub, east).await?;

    fixture.deliver().await?;
    fixture.a.on(east).still_has_password("db", 1).await?;
    let (own, name) = (
        TestNamespace::new(fixture.hub, fixture.instance.namespace()),
        "cluster.cl-git-fleet.east",
    );
    let is_renewed = |secret: &Secret| secret.annotations().contains_key("lanyard.dev/renew-at");
    let renewed = own.sees(name, EVENTUALLY, is_renewed).await?;
    fixture.hub.apply(&here).await?;
    let kept = own.secret(name).await?;
    assert!(kept.data == renewed.data && is_renewed(&kept));

    wait::until("the cluster's health in the list", EVENTUALLY, async || {
        let table = fixture.instance.admin(&["cluster", "list"]).await?.success()?;
        let row = table.lines().nth(1).context("no row")?;
        ensure!([" v1.", " Healthy ", " OK"].iter().all(|word| row.contains(word)), "{table}");
        Ok(())
    })
    .await?;
    let removed =
        fixture.instance.admin(&["cluster", "remove", "east", "--keep-copies"]).await?.success()?;
    for told in ["revokes its tokens", "These copies stay there", "out of Git"] {
        assert!(removed.contains(told), "{removed}");
    }
    fixture.a.on(east).still_has_password("db", 1).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_credential_without_a_token_can_be_listed_removed_and_added_over() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-empty", east).await?;
    let flags = format!("--namespaces {}", setup.teams[0]);
    let before = setup.versions(east).await?;
    let (cli, closed) = (fleet::cli(), Port::reserve()?);
    let away = edited(east, |entry| entry.server = Some(format!("https://{}", closed.address())))?;
    let line = format!("add east --inventory {} {flags} --print", setup.fleet);
    setup.run(&line, Some(&cli.folder().write("away", away)?)).await?.success()?;
    let manifest = setup.add(east, &format!("{flags} --print=hub")).await?;
    assert_eq!(setup.versions(east).await?, before);

    setup.hub.apply(&manifest).await?;
    let row = &setup.list().await?[0];
    assert!(row["server"] == east.server() && row["expires"].is_null(), "{row}");
    setup.run("remove east", None).await?.success()?;
    assert_eq!(setup.versions(east).await?, before);

    // As after a removal that was cut short.
    setup
        .hub
        .apply(
            &manifest
                .replace("  annotations:\n", "  annotations:\n    lanyard.dev/removing: 'true'\n"),
        )
        .await?;
    assert!(setup.is_being_removed("east").await?);
    setup.add(east, &flags).await?;
    assert!(!setup.is_being_removed("east").await?);
    assert_eq!(setup.list().await?[0]["status"], "OK");
    Ok(())
}

#[tokio::test]
async fn with_the_hubs_id_printing_needs_no_hub_and_gives_the_same() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-nohub", east).await?;
    let flags = "--all-namespaces --allow-restarts --allow-adoption --label env=prod";
    let with_hub = setup.add(east, &format!("{flags} --print")).await?;
    for part in ["kind: ClusterRoleBinding", "every Secret", "lanyard.dev/allow-adoption"] {
        assert!(with_hub.contains(part), "{part}: {with_hub}");
    }

    // These runs have no variables and an empty home, and so no kubeconfig for a hub.
    let (cli, closed) = (fleet::cli(), Port::reserve()?);
    let run = async |more: &str| {
        let line = format!("cluster add east --name cl-nohub --namespace cl-nohub-system {more}");
        cli.run(&Vec::from_iter(line.split_whitespace())).await
    };
    std::fs::copy(east.kubeconfig(), cli.folder().path().join("east.yaml"))?;
    let away = edited(east, |entry| entry.server = Some(format!("https://{}", closed.address())))?;
    cli.folder().write("away.yaml", away)?;
    let both = format!("{flags} --print --remote-kubeconfig east.yaml");
    let named = format!("{both} --hub-id hub --inventory {}", setup.fleet);
    for hub in ["", "--kubeconfig away.yaml"] {
        let exit = run(&format!("{named} {hub}")).await?;
        assert!(exit.stderr.contains("the hub was not read"), "{exit:?}");
        assert_eq!(exit.success()?, with_hub);
    }
    let alone = run(&format!("{flags} --print=remote --hub-id hub")).await?.success()?;
    let (heading, objects) = alone.split_once('\n').context("no manifests")?;
    assert!(heading.contains("cluster east =") && with_hub.contains(objects), "{alone}");

    let refusals = [
        (both.clone(), 1, "--hub-id"),
        (format!("{both} --hub-id hub"), 2, "--inventory is required"),
        (format!("{named} --kubeconfig typo.yaml"), 1, "typo.yaml"),
        (format!("{flags} --print=hub --hub-id hub"), 2, "--remote-kubeconfig is required"),
        ("--print=remote --hub-id hub".to_owned(), 2, "--namespaces is required"),
    ];
    for (line, code, why) in refusals {
        assert_refused(&run(&line).await?, code, why);
    }

    // A hub that answers still supplies what the flags leave out.
    setup.add(east, &format!("--namespaces {} --label env=prod", setup.teams[0])).await?;
    let kept = setup.add(east, "--hub-id hub --print").await?;
    assert!(kept.contains("env: prod") && !kept.contains("ClusterRoleBinding"), "{kept}");
    Ok(())
}

#[tokio::test]
async fn a_slip_in_the_name_or_the_file_revokes_and_forgets_nothing() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-slip", east).await?;
    let alias = east.server().replace("127.0.0.1", "localhost");
    let print = async |side| {
        setup
            .add(east, &format!("--namespaces {} --server {alias} --print={side}", setup.teams[0]))
            .await
    };
    east.apply(&print("remote").await?).await?;
    setup.hub.apply(&print("hub").await?).await?;
    let before = setup.versions(east).await?;

    let mistyped = setup
        .run(&format!("remove esat --inventory {}", setup.fleet), Some(east.kubeconfig()))
        .await?;
    assert_refused(&mistyped, 1, "is for the cluster cl-slip-fleet/east");
    for wrong in ["absent.yaml".as_ref(), fleet::west().await.kubeconfig()] {
        assert_refused(&setup.run("remove east --force", Some(wrong)).await?, 1, "kubeconfig");
    }
    assert_eq!(setup.versions(east).await?, before);
    setup.run("remove east", Some(east.kubeconfig())).await?.success()?;
    assert_eq!(setup.list().await?.len(), 0);
    Ok(())
}
