//! The least that a slice needs of its provider: a certificate, a namespace and a quota.

use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::{
    CertificateSigningRequest, CertificateSigningRequestSpec,
};
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, ResourceQuotaSpec};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::{ObjectMeta, Patch, PatchParams};
use lanyard_peering::crypto::{KeyPair, KeyType, Subject};
use lanyard_runtime::Key;
use lanyard_sandbox::Cluster;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::bench::arrivals::{Batch, is_enforced};
use crate::bench::bulk::{self, WIDTH, Write};
use crate::bench::plain::{self, Caller};
use crate::slice::AMOUNTS;

/// The time until the whole of `batch` is signed and has its quotas in force.
pub async fn time(provider: &Cluster, batch: Batch) -> Result<Duration> {
    let caller = Caller::of_kubeconfig(provider.kubeconfig()).await?;
    let key = KeyPair::generate(KeyType::default()).map_err(anyhow::Error::msg)?;
    // One slice's writes depend on each other, so they share a connection.
    let mut lanes = vec![Vec::new(); WIDTH.min(batch.count)];
    for (index, name) in batch.names().enumerate() {
        for write in writes(&name, &key)? {
            lanes[index % WIDTH].push(caller.encode(&write)?);
        }
    }
    let client = provider.client()?;
    let signed = batch.watch(&client, is_signed).await?;
    let quotas = batch.watch(&client, is_enforced).await?;

    let started = Instant::now();
    let sent = spawn_blocking(move || {
        plain::at_once(lanes.iter().map(|lane| {
            || {
                let mut connection = caller.connect()?;
                lane.iter().try_for_each(|request| connection.send(request))
            }
        }))
    });
    tokio::try_join!(async { sent.await? }, signed, quotas)?;
    Ok(started.elapsed())
}

fn writes(name: &str, key: &KeyPair) -> Result<[Write; 4]> {
    let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
    let pem = key.request(&Subject::slice("floor", name)).map_err(anyhow::Error::msg)?;
    let spec = CertificateSigningRequestSpec {
        request: ByteString(pem),
        signer_name: "kubernetes.io/kube-apiserver-client".to_owned(),
        usages: Some(vec!["client auth".to_owned()]),
        ..CertificateSigningRequestSpec::default()
    };
    let request = CertificateSigningRequest { metadata: metadata.clone(), spec, status: None };
    let approval = json!({"status": {"conditions": [{"type": "Approved", "status": "True"}]}});
    let hard = AMOUNTS.map(|(resource, amount)| (resource.into(), Quantity(amount.into())));
    let quota = ResourceQuota {
        metadata: Key::new(name, name).metadata(),
        spec: Some(ResourceQuotaSpec { hard: Some(hard.into()), ..ResourceQuotaSpec::default() }),
        status: None,
    };
    let (requests, params) =
        (bulk::requests::<CertificateSigningRequest>(None), PatchParams::default());
    Ok([
        bulk::create(&request)?,
        requests.patch_subresource("approval", name, &params, &Patch::Merge(approval))?,
        bulk::create(&Namespace { metadata, ..Namespace::default() })?,
        bulk::create(&quota)?,
    ])
}

fn is_signed(request: &CertificateSigningRequest) -> bool {
    request.status.as_ref().is_some_and(|status| status.certificate.is_some())
}
