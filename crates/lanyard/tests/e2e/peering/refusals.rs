//! What either side must not be talked into.

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Api;
use kube::api::{ListParams, Patch};
use lanyard_api::liqo::{Identity, Renew, ResourceSlice, Tenant, TenantSpec, Verdict};
use lanyard_peering::crypto::{KeyPair, KeyType, Subject};
use lanyard_peering::names::{self, CONTROL_PLANE_BINDING, MADE_FOR, SLICE_OBJECTS};
use rcgen::{CertificateParams, DistinguishedName, DnType};
use serde_json::{Value, json};

use super::objects::{
    admitted, copy, credential, forbidden, has, identity, invite, list, offer_nonce, proof, told,
    verdicts,
};
use super::rig::{CONSUMER, CREDENTIAL, PROVIDER, Pair, clusters};
use crate::fleet::EVENTUALLY;
use crate::fleet::commands::kubectl;
use crate::test_namespace::TestNamespace;

#[tokio::test]
async fn nothing_is_given_for_what_is_not_proven() -> Result<()> {
    let clusters = clusters(|builder| {
        builder.controller_manager_flag("--controllers=-resourcequota-controller")
    })
    .await?;
    kubectl(&clusters.1, "create clusterrolebinding ops --clusterrole view --group ops").await?;
    let pair = Pair::established(&clusters, &[]).await?;
    pair.ask("uncounted", json!({"cpu": "1"})).await?;

    tenants(&pair).await.context("with bad Tenants")?;
    neighbour(&pair).await.context("with a second consumer")?;
    uncounted(&pair).await.context("with no quota controller")?;
    consumer(&pair).await.context("on the consumer")?;
    pair.finish().await
}

/// A well-signed request for `subject`, after a `change`.
fn request(keys: &KeyPair, subject: Subject, change: fn(&mut CertificateParams)) -> ByteString {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject.user);
    params.distinguished_name.push(DnType::OrganizationName, subject.group);
    change(&mut params);
    let key = rcgen::KeyPair::from_pem(keys.private_pem()).unwrap();
    ByteString(params.serialize_request(&key).unwrap().pem().unwrap().into())
}

fn new_keys() -> KeyPair {
    KeyPair::generate(KeyType::Ecdsa).unwrap()
}

/// The copy of a slice called `mine`, as `consumer` would send it.
fn slice(consumer: &str, keys: &KeyPair) -> Value {
    let csr = request(keys, Subject::slice(consumer, "mine"), |_| {});
    json!({"metadata": copy(consumer), "spec": {"consumerClusterID": consumer, "csr": csr}})
}

/// How many certificates the provider has asked its cluster for, on behalf of a tenant namespace.
async fn requests(ns: &TestNamespace<'_>) -> Result<usize> {
    let made = ListParams::default().labels(&format!("{MADE_FOR}={}", ns.namespace));
    Ok(Api::<CertificateSigningRequest>::all(ns.cluster.client()?).list(&made).await?.items.len())
}

async fn tenants(pair: &Pair<'_>) -> Result<()> {
    let (keys, other) = (new_keys(), new_keys());
    let cases = [
        ("no-nonce", "NonceNotFound", "no nonce"),
        ("no-handshake", "SignatureVerificationFailed", "lacks a publicKey or a signature"),
        ("wrong-signature", "SignatureVerificationFailed", "not that of the nonce"),
        ("other-signer", "SignatureVerificationFailed", "not that of the nonce"),
        ("other-key", "InvalidCSR", "another key"),
        ("other-name", "InvalidCSR", "another name (CN)"),
        ("second-group", "InvalidCSR", "a second group (O)"),
        ("extension", "InvalidCSR", "extension"),
        ("ops", "InvalidTenant", "ClusterRoleBinding ops names ops"),
        (PROVIDER, "InvalidTenant", "own ID"),
    ];
    for (id, reason, why) in cases {
        let ns = TestNamespace::new(pair.provider.ns.cluster, &names::tenant_namespace(id));
        let nonce = invite(&ns, id).await?;
        let mut spec = proof(id, &keys, &nonce);
        let csr = |change| Some(request(&keys, Subject::control_plane(id), change));
        match id {
            "no-nonce" => {
                ns.delete::<Secret>(names::NONCE_SECRET).await?;
                spec.signature = None;
            }
            "no-handshake" => {
                spec = TenantSpec { cluster_id: spec.cluster_id, ..Default::default() }
            }
            "wrong-signature" => spec = proof(id, &keys, b"another nonce"),
            "other-signer" => spec.signature = proof(id, &other, &nonce).signature,
            "other-key" => spec.csr = proof(id, &other, &nonce).csr,
            "other-name" => spec.csr = proof(CONSUMER, &keys, &nonce).csr,
            "second-group" => {
                spec.csr = csr(|params| {
                    params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 10]), "ops");
                });
            }
            "extension" => {
                spec.csr = csr(|params| {
                    params.subject_alt_names =
                        vec![rcgen::SanType::DnsName("a".try_into().unwrap())];
                });
            }
            _ => {}
        }
        ns.apply::<Tenant>(id, json!({"spec": spec})).await?;
        told(&ns, id, reason, why).await?;
        ns.apply::<ResourceSlice>("mine", slice(id, &keys)).await?;
        told(&ns, "mine", "InvalidTenant", "admitted no Tenant").await?;

        let status = ns.api::<Tenant>().get(id).await?.status;
        assert_eq!(status.unwrap_or_default().auth_params, None, "{id}");
        assert_eq!(requests(&ns).await?, 0, "{id}");
        assert!(!has::<RoleBinding>(&ns, CONTROL_PLANE_BINDING).await?, "{id}");
    }
    Ok(())
}

async fn neighbour(pair: &Pair<'_>) -> Result<()> {
    let (ours, keys) = (&pair.provider.ns, new_keys());
    let theirs = TestNamespace::new(ours.cluster, "any-name");
    let spec = proof("second", &keys, &invite(&theirs, "second").await?);
    theirs.apply::<Tenant>("second", json!({"spec": spec})).await?;
    let issued = admitted(&theirs, "second").await?;

    // The first consumer's credential reaches its own copies, and nothing else.
    ours.sees("uncounted", EVENTUALLY, |_: &ResourceSlice| true).await?;
    let (client, patch) = (pair.client(CREDENTIAL).await?, Default::default());
    assert_eq!(list::<ResourceSlice>(&client, &ours.namespace).await?, 1);
    forbidden(list::<ResourceSlice>(&client, &theirs.namespace).await, "cannot list")?;
    for namespace in [&ours.namespace, &theirs.namespace] {
        forbidden(list::<Secret>(&client, namespace).await, "cannot list")?;
        forbidden(list::<Tenant>(&client, namespace).await, "cannot list")?;
    }
    let slices =
        |ns: &TestNamespace| Api::<ResourceSlice>::namespaced(client.clone(), &ns.namespace);
    let mut posing: ResourceSlice = serde_json::from_value(slice("second", &keys))?;
    posing.metadata.name = Some("mine".into());
    let post = Default::default();
    forbidden(slices(&theirs).create(&post, &posing).await, "cannot create")?;
    forbidden(slices(&theirs).delete("mine", &Default::default()).await, "cannot delete")?;
    let verdict = Patch::Merge(json!({"status": {"resources": {"cpu": "64"}}}));
    forbidden(slices(ours).patch_status("uncounted", &patch, &verdict).await, "cannot patch")?;
    slices(ours).create(&post, &posing).await?;
    told(ours, "mine", "InvalidTenant", &format!("must be {CONSUMER}")).await?;
    assert_eq!(ours.api::<ResourceSlice>().get("mine").await?.status, None);

    // A Renew is shown the certificate that there is, whatever it asks for.
    let csr = request(&keys, Subject::control_plane(CONSUMER), |_| {});
    let spec = json!({"consumerClusterID": "second", "identityType": "ControlPlane", "csr": csr});
    theirs.apply::<Renew>("renew", json!({"metadata": copy("second"), "spec": spec})).await?;
    let renew = theirs.sees("renew", EVENTUALLY, |renew: &Renew| renew.status.is_some()).await?;
    assert_eq!(renew.status.and_then(|status| status.auth_params), Some(issued));
    assert_eq!(requests(&theirs).await?, 1);

    // ECDSA gives other bytes each time, and each valid request gets a certificate.
    let certificate = |slice: &ResourceSlice| slice.status.clone()?.auth_params?.signed_crt;
    let mut last = None;
    for _ in 0..2 {
        theirs.apply::<ResourceSlice>("mine", slice("second", &keys)).await?;
        let is_new =
            |slice: &ResourceSlice| certificate(slice).is_some() && certificate(slice) != last;
        last = certificate(&theirs.sees("mine", EVENTUALLY, is_new).await?);
    }
    theirs.apply::<ResourceSlice>("mine", slice("second", &new_keys())).await?;
    let denied = |slice: &ResourceSlice| verdicts(slice) == [Some(Verdict::Denied); 2];
    assert_eq!(certificate(&theirs.sees("mine", EVENTUALLY, denied).await?), None);
    told(&theirs, "mine", "InvalidCSR", "another key").await?;
    assert_eq!(requests(&theirs).await?, 3);
    Ok(())
}

/// The test plays the quota's controller.
async fn uncounted(pair: &Pair<'_>) -> Result<()> {
    let (here, slice_ns) = (&pair.consumer.ns, pair.slice_namespace("uncounted"));
    let half = |slice: &ResourceSlice| verdicts(slice) == [Some(Verdict::Accepted), None];
    here.sees("uncounted", EVENTUALLY, half).await?;
    assert!(!has::<RoleBinding>(&slice_ns, SLICE_OBJECTS).await?);

    let quotas = slice_ns.api::<ResourceQuota>();
    let count = async |cpu: &str| {
        let mut hard = json!(quotas.get(SLICE_OBJECTS).await?.spec)["hard"].take();
        hard["cpu"] = cpu.into();
        let status = Patch::Merge(json!({"status": {"hard": hard}}));
        anyhow::Ok(quotas.patch_status(SLICE_OBJECTS, &Default::default(), &status).await?)
    };
    // The quota's next change shows that a reconcile has seen the wrong count.
    count("64").await?;
    for cpu in ["2", "3"] {
        pair.ask("uncounted", json!({"cpu": cpu})).await?;
        let follows = |quota: &ResourceQuota| json!(quota.spec)["hard"]["cpu"] == cpu;
        slice_ns.sees(SLICE_OBJECTS, EVENTUALLY, follows).await?;
    }
    assert!(!has::<RoleBinding>(&slice_ns, SLICE_OBJECTS).await?);
    count("3").await?;
    pair.granted("uncounted", "3").await?;
    assert!(has::<RoleBinding>(&slice_ns, SLICE_OBJECTS).await?);
    Ok(())
}

async fn consumer(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    offer_nonce(here, "chosen", b"anything that a provider would like signed").await?;
    told(here, "chosen", "InvalidSpec", "64 bytes").await?;
    assert!(!here.data("chosen").await?.unwrap().contains_key("signedNonce"));

    let outside = TestNamespace::new(here.cluster, "default");
    let fields = identity(&admitted(there, CONSUMER).await?, &there.namespace);
    outside.apply::<Identity>("outside", fields).await?;
    told(&outside, "outside", "InvalidTenant", "no tenant namespace").await?;
    assert_eq!(list::<Secret>(&here.cluster.client()?, "default").await?, 0);

    let scratch = crate::fleet::cli();
    let trace = scratch.folder().path().join("ran");
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "command": "/usr/bin/touch", "args": [trace],
    });
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": there.cluster.server()}}],
        "users": [{"name": "a", "user": {"exec": exec}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    });
    here.apply::<Secret>("second", credential(&kubeconfig.to_string())).await?;
    told(here, "second", "SecretConflict", CREDENTIAL).await?;
    pair.ask("uncounted", json!({"cpu": "2"})).await?;
    pair.granted("uncounted", "2").await?;

    here.delete::<Identity>(&names::control_plane_identity(PROVIDER)).await?;
    told(here, "second", "CredentialUnavailable", "never followed").await?;
    assert!(!trace.exists());
    Ok(())
}
