//! Ending an instance's access to a cluster.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_runtime::{ApiError, Fault, Kube};

use super::remote::RemoteCluster;
use super::token;
use crate::credential;
use crate::enrolment::{Account, EnrolmentRecord};
use crate::pin::Pin;
use crate::route::{CredentialKind, Route};
use crate::validate::check_endpoint;

/// A client with the stored token. The address is the credential's own, never the profile's.
pub fn connect(secret: Option<&Secret>) -> Result<Kube> {
    let (secret, EnrolmentRecord { endpoint, .. }) = stored(secret)?;
    check_endpoint(&endpoint)?;
    Pin::check(secret, &endpoint)?;
    let route = Route { endpoint, credential: secret.name_any(), kind: CredentialKind::Token };
    let token = credential::token(secret).context("its credential cannot be used")?;
    Ok(Kube::new(route.config(token)?)?)
}

/// Has the account delete itself, and says how that went.
pub async fn with_token(secret: Option<&Secret>) -> Result<String> {
    let (found, EnrolmentRecord { account, endpoint, .. }) = stored(secret)?;
    if credential::value(found, credential::TOKEN_KEY).is_none() {
        return Ok(format!("No token was stored; ServiceAccount {account} may remain."));
    }
    match connect(secret)?.delete(&account.service_account()).await {
        Ok(()) => Ok(format!("Deleted ServiceAccount {account}, which revokes its tokens.")),
        Err(ApiError { fault: Fault::Unauthenticated, .. }) => Ok(format!(
            "The token has expired or was revoked; ServiceAccount {account} may remain."
        )),
        Err(error) => Err(error).context(format!("at {}", endpoint.server)),
    }
}

/// Removes all that was made for the account, even after the hub has forgotten the cluster.
pub async fn as_administrator(
    remote: &RemoteCluster,
    account: &Account,
    secret: Option<&Secret>,
) -> Result<String> {
    if !remote.has_any_of(account).await? {
        return Ok(format!("The cluster has nothing of ServiceAccount {account}."));
    }
    remote.revoke(account).await?;
    // Bindings from Git remain, so the policies are needed for as long as the token works.
    if let Some(token) = secret.and_then(|secret| credential::token(secret).ok()) {
        token::wait_for_refusal(&token::bearing(&remote.config, &token)).await?;
    }
    remote.delete_policies(account).await?;
    Ok(format!("Deleted ServiceAccount {account}, its bindings and its admission policies."))
}

/// The credential, with its record.
fn stored(secret: Option<&Secret>) -> Result<(&Secret, EnrolmentRecord)> {
    let secret = secret.context("its credential is gone")?;
    Ok((
        secret,
        EnrolmentRecord::read(secret).context("its credential has lost labels or annotations")?,
    ))
}
