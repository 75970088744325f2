//! An account's token: getting one, and seeing what its cluster makes of it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{ObjectMeta, PostParams};
use kube::config::AuthInfo;
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Config, ResourceExt};
use lanyard_runtime::duration::{DurationRange, minutes, years};
use lanyard_runtime::{ApiError, Fault, Kube};
use secrecy::SecretString;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep, timeout_at};

use crate::enrolment::Enrolment;

/// The lifetimes that an API server can be asked for.
pub const TOKEN_LIFETIMES: DurationRange =
    DurationRange::new(minutes(10), years(100)).such_as("12h or 30d");

/// An API server follows new rules within moments, and remembers a good token for ten seconds.
const PATIENCE: Duration = Duration::from_secs(30);
const INTERVAL: Duration = Duration::from_millis(100);

/// `config` with `token` as its only identity.
pub fn bearing(config: &Config, token: &SecretString) -> Config {
    let mut config = config.clone();
    config.auth_info = AuthInfo::default();
    config.auth_info.token = Some(token.clone());
    config
}

/// Whether the server of `config` accepts its credential.
pub async fn is_accepted(config: &Config) -> Result<bool, ApiError> {
    match Kube::new(config.clone())?.get_path::<IgnoredAny>("/api").await {
        Ok(_) | Err(ApiError { fault: Fault::Forbidden(_), .. }) => Ok(true),
        Err(ApiError { fault: Fault::Unauthenticated, .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Waits until the token in `config` has its permissions in each namespace and cannot mint others.
pub async fn prove(config: &Config, enrolment: &Enrolment) -> Result<()> {
    let Enrolment { account, namespaces, all_namespaces, .. } = enrolment;
    let kube = Kube::new(config.clone())?;
    // No Secret, Deployment or Namespace has this label, so none is read.
    let none = account.selector();
    let listed = namespaces.iter().map(|name| Some(name.as_str()));
    for namespace in listed.chain(all_namespaces.then_some(None)) {
        let list = async || {
            kube.list::<PartialObjectMeta<Secret>>(namespace, &none).await?;
            if enrolment.allow_restarts {
                kube.list::<PartialObjectMeta<Deployment>>(namespace, &none).await?;
            }
            if namespace.is_none() {
                kube.list::<PartialObjectMeta<Namespace>>(None, &none).await?;
            }
            Ok(())
        };
        eventually(list).await.context("the new token does not work")?;
    }
    // Every cluster has kube-system, and its accounts are the most powerful.
    let trial = all_namespaces.then_some("kube-system").or(namespaces.first().map(String::as_str));
    let Some(namespace) = trial else { return Ok(()) };
    let secrets = Api::namespaced(Client::try_from(config.clone())?, namespace);
    let policy = account.delivery_policy().0.name_any();
    let denied = eventually(async || minting_is_denied(&secrets).await).await;
    denied.with_context(|| format!("ValidatingAdmissionPolicy {policy} is not in force"))
}

/// Waits until the token in `config` is no longer accepted.
pub async fn wait_for_refusal(config: &Config) -> Result<()> {
    eventually(async || match is_accepted(config).await? {
        true => bail!("the cluster still accepts the stored token"),
        false => Ok(()),
    })
    .await
}

/// A dry run meets admission like any request, and stores nothing.
async fn minting_is_denied(secrets: &Api<Secret>) -> Result<()> {
    let account = [("kubernetes.io/service-account.name".to_owned(), "default".to_owned())];
    let secret = Secret {
        metadata: ObjectMeta {
            generate_name: Some("lanyard-check-".to_owned()),
            annotations: Some(account.into()),
            ..Default::default()
        },
        type_: Some("kubernetes.io/service-account-token".to_owned()),
        ..Default::default()
    };
    match secrets.create(&PostParams { dry_run: true, ..Default::default() }, &secret).await {
        // The cluster's own policies may answer before ours, which serves as well.
        Err(kube::Error::Api(status)) if status.message.contains("denied request") => Ok(()),
        Err(error) => Err(error.into()),
        Ok(_) => bail!("the account could mint tokens; enable the API server's admission plugin"),
    }
}

/// Repeats `check` until it succeeds, or fails with its last error.
async fn eventually<T>(check: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut last = anyhow!("the API server did not answer within {} s", PATIENCE.as_secs());
    while Instant::now() < deadline {
        match timeout_at(deadline, check()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last = error,
            Err(_elapsed) => break,
        }
        sleep(INTERVAL).await;
    }
    Err(last)
}
