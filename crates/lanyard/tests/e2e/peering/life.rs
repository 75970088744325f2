//! A peering through renewals, a drain and outages.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_api::liqo::{Identity, ResourceSlice};
use lanyard_peering::names::{self, CONTROL_PLANE_BINDING, SLICE_OBJECTS};
use lanyard_sandbox::wait;
use serde_json::json;

use super::objects::{bind, has, list, locked_out, told};
use super::rig::{CONSUMER, CREDENTIAL, PROVIDER, Pair, clusters};
use crate::explain;
use crate::fixture::shows;
use crate::fleet::{EVENTUALLY, cli};

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_peering_outlives_its_first_certificates() -> Result<()> {
    let clusters = clusters(|builder| builder.signing_duration(Duration::from_secs(20))).await?;
    let pair = Pair::established(&clusters, &[]).await?;
    let control_plane = pair.client(CREDENTIAL).await?;
    pair.ask("one", json!({"cpu": "1"})).await?;
    let slice = pair.usable("one").await?;

    for first in [control_plane, slice] {
        wait::until("a first certificate's end", EVENTUALLY, async || {
            let outcome = list::<Pod>(&first, "default").await;
            ensure!(
                matches!(&outcome, Err(kube::Error::Api(status)) if status.code == 401),
                "{outcome:?}"
            );
            Ok(())
        })
        .await?;
    }
    pair.usable("one").await?;
    pair.ask("one", json!({"cpu": "2"})).await?;
    pair.granted("one", "2").await?;
    for side in [&pair.consumer, &pair.provider] {
        shows(side.operator(), "/metrics", "lanyard_peering_expiry_timestamp_seconds{").await?;
    }
    // Certificates last twenty seconds, so a few each are all that can have been needed.
    let events = clusters.1.audit_events()?;
    let approvals =
        events.iter().filter(|request| request.subresource.as_deref() == Some("approval")).count();
    assert!((4..40).contains(&approvals), "{approvals} certificates were issued");
    pair.finish().await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_peering_comes_back_from_a_drain_and_from_outages() -> Result<()> {
    let clusters = clusters(|builder| builder).await?;
    let mut pair = Pair::established(&clusters, &[]).await?;
    for name in ["one", "two", "three"] {
        pair.ask(name, json!({"cpu": "1"})).await?;
        pair.granted(name, "1").await?;
    }
    drain(&pair).await.context("around a drain")?;
    let copies = pair.provider.ns.api::<ResourceSlice>();
    let before = copies.get("one").await?.uid();
    consumer_killed(&mut pair).await.context("around the consumer's death")?;
    provider_killed(&mut pair).await.context("around the provider's death")?;
    unreachable(&pair).await.context("around the provider's outage")?;
    assert_eq!(copies.get("one").await?.uid(), before);
    pair.usable("one").await?;
    pair.finish().await
}

async fn drain(pair: &Pair<'_>) -> Result<()> {
    let (there, slice_ns) = (&pair.provider.ns, pair.slice_namespace("one"));
    let (control_plane, slice) = (pair.client(CREDENTIAL).await?, pair.usable("one").await?);
    bind(there, "by-hand", CONSUMER).await?;
    explain::whole(&pair.consumer.ns, "resourceslice/one").await?;
    let identity = format!("identity/{}", names::slice_identity("one"));
    assert!(explain::whole(&pair.consumer.ns, &identity).await?.contains("[ok] The credential"));
    pair.set_condition("Drained").await?;
    locked_out::<Pod>(&slice, &slice_ns.namespace).await?;
    explain::blames(there, "tenant/asker", "The tenant", "it is drained").await?;
    told(there, CONSUMER, "AccessRemains", CONSUMER).await?;
    assert!(!has::<RoleBinding>(there, CONTROL_PLANE_BINDING).await?);
    // What that binding lets in gets nothing.
    let denied = pair.denied("one", "drained").await?;
    assert!(denied.status.is_some_and(|status| status.auth_params.is_none()));
    pair.consumer.ns.lacks::<Identity>(&names::slice_identity("one"), EVENTUALLY).await?;
    there.delete::<RoleBinding>("by-hand").await?;
    locked_out::<ResourceSlice>(&control_plane, &there.namespace).await?;
    assert!(!has::<RoleBinding>(&slice_ns, SLICE_OBJECTS).await?);

    pair.set_condition("Active").await?;
    for name in ["one", "two", "three"] {
        pair.granted(name, "1").await?;
    }
    pair.usable("one").await.map(drop)
}

async fn consumer_killed(pair: &mut Pair<'_>) -> Result<()> {
    pair.consumer.operator().process.kill()?;
    pair.consumer.ns.delete::<ResourceSlice>("two").await?;
    pair.ask("one", json!({"cpu": "2"})).await?;
    pair.consumer.start(&[]).await?;
    pair.granted("one", "2").await?;
    pair.provider.ns.lacks::<ResourceSlice>("two", EVENTUALLY).await?;
    pair.slice_namespace("two").lacks::<RoleBinding>(SLICE_OBJECTS, EVENTUALLY).await
}

/// It comes back with one more CA, which must reach the consumer without a new certificate.
async fn provider_killed(pair: &mut Pair<'_>) -> Result<()> {
    let name = names::control_plane_identity(PROVIDER);
    let before = pair.consumer.ns.api::<Identity>().get(&name).await?.spec.auth_params.unwrap();
    pair.provider.operator().process.kill()?;
    pair.consumer.ns.delete::<ResourceSlice>("three").await?;
    pair.provider.ns.lacks::<ResourceSlice>("three", EVENTUALLY).await?;
    pair.ask("four", json!({"cpu": "1"})).await?;

    let scratch = cli();
    let both = [&pair.provider, &pair.consumer].map(|side| side.ns.cluster.ca_pem()).concat();
    let file = scratch.folder().write("ca.pem", both)?;
    pair.provider.start(&[&format!("--advertise-ca-file={}", file.display())]).await?;
    pair.granted("four", "1").await?;
    pair.slice_namespace("three").lacks::<RoleBinding>(SLICE_OBJECTS, EVENTUALLY).await?;
    let moved = |identity: &Identity| {
        identity.spec.auth_params.as_ref().is_some_and(|params| params.ca != before.ca)
    };
    let after = pair.consumer.ns.sees(&name, EVENTUALLY, moved).await?.spec.auth_params.unwrap();
    assert_eq!(after.signed_crt, before.signed_crt);
    Ok(())
}

async fn unreachable(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    pair.health("Healthy").await?;
    there.cluster.stop().await?;
    pair.health("ClusterUnreachable").await?;
    here.delete::<ResourceSlice>("four").await?;
    here.lacks::<ResourceSlice>("four", EVENTUALLY).await?;
    pair.granted("one", "2").await?;
    pair.ask("one", json!({"cpu": "3"})).await?;

    there.cluster.restart().await?;
    pair.granted("one", "3").await?;
    there.lacks::<ResourceSlice>("four", EVENTUALLY).await?;
    pair.slice_namespace("four").lacks::<RoleBinding>(SLICE_OBJECTS, EVENTUALLY).await?;
    pair.health("Healthy").await.map(drop)
}
