//! `lanyard cluster remove`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::{Fault, Key, Kube};
use lanyard_sandbox::{Cluster, wait};
use serde_json::Value;

use super::{Setup, admin};
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY};

async fn is_revoked(kube: &Kube) -> bool {
    kube.get_path::<Value>("/api").await.is_err_and(|error| error.fault == Fault::Unauthenticated)
}

#[tokio::test]
async fn remove_revokes_at_the_pinned_server_and_keeps_the_copies() -> Result<()> {
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let setup = Setup::new("cl-remove", east).await?;
    let a = &setup.teams[0];
    setup.add(east, &format!("--namespaces {a}")).await?;
    let kube = setup.connect("east").await?;
    let copy = Key::new(a, "db");
    kube.create(&Secret { metadata: copy.metadata(), ..Default::default() }).await?;
    let profile = setup.profile("east").await?;
    let redirected = serde_json::to_string(&profile.status)?.replace(east.server(), west.server());
    admin(setup.hub).replace_status(&profile, &serde_json::from_str::<Value>(&redirected)?).await?;

    let output = setup.run("remove east", None).await?.success()?;
    assert!(output.contains("revokes its tokens"), "{output}");
    assert_eq!(setup.versions(east).await?[1], BTreeMap::new());
    assert!(admin(east).get::<Secret>(&copy).await?.is_some());
    wait::until("the token to be refused", EVENTUALLY, async || {
        is_revoked(&kube).await.then_some(()).context("it still works")
    })
    .await?;
    let again = setup.run(&format!("remove east --inventory {}", setup.fleet), None).await?;
    assert_refused(&again, 1, "there is no cluster");
    Ok(())
}

#[tokio::test]
async fn remove_with_a_kubeconfig_leaves_only_what_was_there() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-clean", east).await?;
    setup.bind_from_git(east, &setup.teams[1]).await?;
    let before = setup.versions(east).await?;
    setup.add(east, &format!("--namespaces {} --allow-restarts", setup.teams[0])).await?;
    let kube = setup.connect("east").await?;

    setup.run("remove east", Some(east.kubeconfig())).await?.success()?;
    assert!(is_revoked(&kube).await);
    assert_eq!(setup.versions(east).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_cluster_that_is_away_is_forgotten_only_by_force() -> Result<()> {
    let capped = "--service-account-max-token-expiration=2h";
    let far = Cluster::builder("far").without_controllers().api_server_flag(capped).start().await?;
    let setup = Setup::new("cl-away", &far).await?;
    let before = setup.versions(&far).await?;
    let output = setup.add(&far, &format!("--namespaces {}", setup.teams[0])).await?;
    assert!(output.contains("lasts 2h (the cluster's limit; 30d was asked for)"), "{output}");

    far.stop().await?;
    assert_refused(&setup.run("remove far", None).await?, 1, "--force");
    assert!(!setup.is_being_removed("far").await?);
    assert_eq!(setup.list().await?[0]["status"], "ClusterUnreachable");
    let forced = setup.run("remove far --force", None).await?;
    assert!(forced.code == Some(0) && forced.stderr.contains("not revoked"), "{forced:?}");
    assert_eq!(setup.list().await?.len(), 0);

    far.restart().await?;
    let line = format!("remove far --inventory {}", setup.fleet);
    setup.run(&line, Some(far.kubeconfig())).await?.success()?;
    assert_eq!(setup.versions(&far).await?, before);
    Ok(())
}
