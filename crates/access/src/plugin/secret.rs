//! The two plugins that read a Secret.

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::Key;

use super::call::PluginCall;
use crate::credential::Credential;
use crate::route::Route;

/// The credential that the request names, from the identity's namespace or one of `allowed`.
pub async fn read(call: PluginCall<'_>, allowed: &[String]) -> Result<Credential> {
    let route = Route::by(call.provider, call.destination()?)?;
    let namespace = route.namespace(&call.identity.namespace, allowed);
    let key = Key::new(namespace.context("not among --allow-namespaces")?, &route.credential);
    let secret = call.identity.connect()?.get::<Secret>(&key).await?;
    let secret = secret.with_context(|| format!("there is no Secret {key}"))?;
    route.release(&secret, call.pinning, Timestamp::now()).with_context(|| format!("Secret {key}"))
}
