//! What a slice is worth after a handshake.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, Pod, ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::Patch;
use kube::{Api, ResourceExt};
use lanyard_api::liqo::{Identity, ResourceSlice, Tenant, Verdict};
use lanyard_peering::names::{self, CEILING, CORDON_TENANT, SLICE_OBJECTS};
use lanyard_sandbox::wait;
use serde_json::json;

use super::neighbours::default_token_is_refused;
use super::objects::{has, list, locked_out, slice_secret, verdicts};
use super::rig::{CONSUMER, Pair, clusters};
use super::unreadable::nothing_is_closed;
use crate::fleet::EVENTUALLY;

#[tokio::test]
async fn a_handshake_ends_with_slices_that_are_held_to_their_grants() -> Result<()> {
    let clusters = clusters(|builder| builder).await?;
    let pair = Pair::established(&clusters, &["--key-type=ecdsa"]).await?;
    let key = rcgen::KeyPair::from_pem(pair.keys().await?.private_pem())?;
    assert_eq!(key.algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);

    pair.ask("one", json!({"cpu": 1, "example.com/gpu": "2"})).await?;
    let granted = json!(pair.granted("one", "1").await?.status);
    assert_eq!(granted["resources"]["example.com/gpu"], "2");
    assert_eq!(granted["resources"]["memory"], "8Gi");
    pair.assert_confined("one").await?;
    let profile = pair.health("Healthy").await?;
    assert_eq!(profile.spec.cluster_manager.name, names::PROFILE_MANAGER);
    assert!(profile.status.is_some_and(|status| status.version.is_some()));

    nothing_is_closed(&pair).await.context("with unreadable objects")?;
    default_token_is_refused(&pair, "one").await.context("beside a default token")?;
    no_rank(&pair).await.context("with a bold pod")?;
    rests(&pair).await.context("at rest")?;
    mends(&pair).await.context("after meddling")?;
    ceiling(&pair).await.context("under a ceiling")?;
    cordon(&pair).await.context("under a cordon")?;
    deletion(&pair).await.context("after a deletion")?;
    new_key(&pair).await.context("with a new key")?;
    pair.finish().await
}

async fn rests(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    let users = [pair.consumer.instance.user(), pair.provider.instance.user(), CONSUMER.into()];
    let writes = || -> Result<Vec<String>> {
        let mut events = [here.cluster.audit_events()?, there.cluster.audit_events()?].concat();
        events.retain(|request| users.contains(&request.user));
        events.retain(|request| !["get", "list", "watch"].contains(&&*request.verb));
        Ok(events.iter().map(|request| format!("{} {}", request.verb, request.uri)).collect())
    };
    let probes = || -> Result<usize> {
        let requests = there.cluster.requests_by(CONSUMER)?;
        Ok(requests.iter().filter(|request| request.uri.starts_with("/version")).count())
    };
    let probed = async |rounds| {
        let wanted = probes()? + rounds;
        wait::until("more health checks", EVENTUALLY, async || {
            ensure!(probes()? >= wanted, "too few");
            Ok(())
        })
        .await
    };
    probed(1).await?;
    let before = writes()?;
    assert!(!before.is_empty());
    // Both sides reconcile, and find nothing to do.
    let note = json!({"metadata": {"annotations": {"note": "a"}}});
    here.merge::<ResourceSlice>("one", note.clone()).await?;
    there.merge::<Tenant>(CONSUMER, note).await?;
    probed(3).await?;
    assert_eq!(writes()?, before);
    Ok(())
}

async fn mends(pair: &Pair<'_>) -> Result<()> {
    let (here, there, slice_ns) =
        (&pair.consumer.ns, &pair.provider.ns, pair.slice_namespace("one"));
    let forged = Patch::Merge(json!({"status": {"resources": {"cpu": "64"}}}));
    for side in [there, here] {
        side.api::<ResourceSlice>().patch_status("one", &Default::default(), &forged).await?;
        let honest = |slice: &ResourceSlice| json!(slice.status)["resources"]["cpu"] == "1";
        side.sees("one", EVENTUALLY, honest).await?;
    }

    let stranger = json!({"subjects": [{"kind": "User", "name": "stranger"}]});
    for (ns, name, user) in [
        (there, names::CONTROL_PLANE_BINDING, CONSUMER),
        (&slice_ns, SLICE_OBJECTS, &names::slice_user(CONSUMER, "one")),
    ] {
        ns.merge::<RoleBinding>(name, stranger.clone()).await?;
        let only = |binding: &RoleBinding| {
            binding.subjects.iter().flatten().map(|subject| &subject.name).eq([user])
        };
        ns.sees(name, EVENTUALLY, only).await?;
    }
    slice_ns
        .merge::<ResourceQuota>(SLICE_OBJECTS, json!({"spec": {"hard": {"cpu": "64"}}}))
        .await?;
    let one = |quota: &ResourceQuota| json!(quota.spec)["hard"]["cpu"] == "1";
    slice_ns.sees(SLICE_OBJECTS, EVENTUALLY, one).await?;

    let namespaces = Api::<Namespace>::all(slice_ns.cluster.client()?);
    let unmark = Patch::Merge(json!({"metadata": {"labels": {names::PEER: null}}}));
    namespaces.patch(&slice_ns.namespace, &Default::default(), &unmark).await?;
    wait::until("the consumer's label on the slice's namespace", EVENTUALLY, async || {
        let namespace = namespaces.get(&slice_ns.namespace).await?;
        ensure!(names::label(&namespace, names::PEER) == Some(CONSUMER), "it is missing");
        Ok(())
    })
    .await?;

    // What is no longer asked for does not linger.
    pair.ask("one", json!({"cpu": 1})).await?;
    let gone =
        |slice: &ResourceSlice| json!(slice.status)["resources"]["example.com/gpu"].is_null();
    here.sees("one", EVENTUALLY, gone).await?;
    pair.granted("one", "1").await.map(drop)
}

async fn ceiling(pair: &Pair<'_>) -> Result<()> {
    let ceiling = json!({"metadata": {"annotations": {CEILING: "cpu=3"}}});
    pair.provider.ns.merge::<Tenant>(CONSUMER, ceiling).await?;
    pair.ask("two", json!({"cpu": "3"})).await?;
    pair.denied("two", "cpu: it needs 3, other slices hold 1, and the ceiling is 3").await?;
    assert!(!has::<RoleBinding>(&pair.slice_namespace("two"), SLICE_OBJECTS).await?);
    pair.ask("two", json!({"cpu": "1500m"})).await?;
    pair.granted("two", "1500m").await?;
    let two = pair.usable("two").await?;
    locked_out::<Pod>(&two, &pair.slice_namespace("one").namespace).await?;

    // A resource that is capped and not granted stays at zero, even while the ceiling has a typo.
    let (there, slice_ns) = (&pair.provider.ns, pair.slice_namespace("two"));
    let ceiling = |text: &str| json!({"metadata": {"annotations": {CEILING: text}}});
    let zero = |quota: &ResourceQuota| json!(quota.spec)["hard"]["requests.example.com/gpu"] == "0";
    there.merge::<Tenant>(CONSUMER, ceiling("cpu=3,example.com/gpu=1")).await?;
    slice_ns.sees(SLICE_OBJECTS, EVENTUALLY, zero).await?;
    there.merge::<Tenant>(CONSUMER, ceiling("cpu=3,example.com/gpu=1,memory=1GB")).await?;
    pair.denied("two", "cannot read the tenant's ceiling; it keeps what it had").await?;
    assert!(zero(&slice_ns.api::<ResourceQuota>().get(SLICE_OBJECTS).await?));
    there.merge::<Tenant>(CONSUMER, ceiling("cpu=3")).await?;
    pair.granted("two", "1500m").await.map(drop)
}

async fn no_rank(pair: &Pair<'_>) -> Result<()> {
    let pods =
        Api::<Pod>::namespaced(pair.usable("one").await?, &pair.slice_namespace("one").namespace);
    for (field, value, cause) in [
        ("priorityClassName", json!("system-node-critical"), "have a system priority"),
        ("nodeName", json!("cp-1"), "name its node"),
        ("tolerations", json!([{"operator": "Exists"}]), "tolerate every taint"),
    ] {
        let spec = json!({"containers": [{"name": "a", "image": "a"}], field: value});
        let pod = serde_json::from_value(json!({"metadata": {"name": "bold"}, "spec": spec}))?;
        let error = pods.create(&Default::default(), &pod).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}

/// A request for a key that the cluster no longer has is made anew.
async fn new_key(pair: &Pair<'_>) -> Result<()> {
    let here = &pair.consumer.ns;
    let before = here.api::<ResourceSlice>().get("two").await?.spec.csr;
    let own = Api::<Secret>::namespaced(here.cluster.client()?, pair.consumer.instance.namespace());
    own.delete(names::KEYS_SECRET, &Default::default()).await?;
    here.merge::<ResourceSlice>("two", json!({"metadata": {"annotations": {"note": "b"}}})).await?;
    here.sees("two", EVENTUALLY, |slice: &ResourceSlice| slice.spec.csr != before).await.map(drop)
}

async fn cordon(pair: &Pair<'_>) -> Result<()> {
    let there = &pair.provider.ns;
    let marked = |slice: &ResourceSlice| slice.annotations().contains_key(CORDON_TENANT);
    pair.set_condition("Cordoned").await?;
    there.sees("one", EVENTUALLY, marked).await?;
    let unmark = json!({"metadata": {"annotations": {CORDON_TENANT: null}}});
    there.merge::<ResourceSlice>("one", unmark).await?;
    there.sees("one", EVENTUALLY, marked).await?;

    pair.ask("three", json!({"cpu": "500m"})).await?;
    let three = pair.denied("three", "cordoned").await?;
    assert_eq!(verdicts(&three), [Some(Verdict::Denied); 2]);
    assert!(three.status.is_some_and(|status| status.auth_params.is_none()));
    pair.granted("one", "1").await?;
    pair.usable("one").await?;

    pair.set_condition("Active").await?;
    there.sees("one", EVENTUALLY, |slice| !marked(slice)).await?;
    pair.granted("three", "500m").await.map(drop)
}

async fn deletion(pair: &Pair<'_>) -> Result<()> {
    let (here, there, slice_ns) =
        (&pair.consumer.ns, &pair.provider.ns, pair.slice_namespace("one"));
    let client = pair.usable("one").await?;
    here.delete::<ResourceSlice>("one").await?;
    there.lacks::<ResourceSlice>("one", EVENTUALLY).await?;
    slice_ns.lacks::<RoleBinding>(SLICE_OBJECTS, EVENTUALLY).await?;
    locked_out::<Pod>(&client, &slice_ns.namespace).await?;
    here.lacks::<Identity>(&names::slice_identity("one"), EVENTUALLY).await?;
    here.lacks::<Secret>(&slice_secret("one"), EVENTUALLY).await?;
    there.lacks::<Secret>("liqo-remote-certificate-one", EVENTUALLY).await?;
    assert_eq!(list::<Pod>(&slice_ns.cluster.client()?, &slice_ns.namespace).await?, 1);
    Ok(())
}
