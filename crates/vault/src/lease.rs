//! Keeping and ending a lease, and the token that it dies with.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::client::{Vault, Wrapped, decode, succeeded};
use crate::error::Error;
use crate::token::{Grant, Token};

/// How Vault's refusals say that a lease is over.
const LEASE_IS_GONE: [&str; 3] = ["lease not found", "lease expired", "invalid lease"];

#[derive(Deserialize)]
struct Renewed {
    lease_duration: u32,
}

#[derive(Deserialize)]
struct RenewedToken {
    auth: Renewed,
}

#[derive(Deserialize)]
struct Described {
    ttl: i64,
    #[serde(default)]
    renewable: bool,
    #[serde(default)]
    num_uses: i64,
    expire_time: Option<String>,
}

impl Vault {
    /// Makes a lease end `wanted` from now, which may be sooner than before. Returns how much of that
    /// Vault grants, or `None` if the lease is over. The lease may still die sooner, with its token.
    pub async fn renew_lease(
        &self,
        token: &Token,
        lease: &str,
        wanted: Duration,
    ) -> Result<Option<Duration>, Error> {
        let body = json!({"lease_id": lease, "increment": wanted.as_secs()});
        let renewed = decode::<Renewed>(&self.post(token, "sys/leases/renew", body).await?);
        unless_gone(
            renewed.map(|renewed| Duration::from_secs(renewed.lease_duration.into())),
            token,
        )
    }

    /// Whether a lease has time left.
    pub async fn has_lease(&self, token: &Token, lease: &str) -> Result<bool, Error> {
        let reply = self.post(token, "sys/leases/lookup", json!({"lease_id": lease})).await?;
        let described = unless_gone(decode::<Wrapped<Described>>(&reply), token)?;
        Ok(described.is_some_and(|described| described.data.ttl > 0))
    }

    /// Ends a lease, and waits until its engine has removed the credential. Vault's default policy
    /// does not allow this.
    pub async fn revoke_lease(&self, token: &Token, lease: &str) -> Result<(), Error> {
        // With the ID in the path, a policy can allow this for the leases of one role.
        let path = format!("sys/leases/revoke/{lease}");
        let reply = self.post(token, &path, json!({"sync": true})).await?;
        unless_gone(succeeded(&reply), token).map(drop)
    }

    /// Makes `token` end `wanted` from now, or with `None` after its usual time. Returns how much
    /// Vault grants.
    pub async fn extend_token(
        &self,
        token: &Token,
        wanted: Option<Duration>,
    ) -> Result<Duration, Error> {
        let body = json!({"increment": wanted.unwrap_or_default().as_secs()});
        let reply = self.post(token, "auth/token/renew-self", body).await?;
        let renewed =
            decode::<RenewedToken>(&reply).map_err(|error| error.without(&token.value))?;
        Ok(Duration::from_secs(renewed.auth.lease_duration.into()))
    }

    /// What is left of `token`.
    pub async fn describe_token(&self, token: &Token) -> Result<Grant, Error> {
        let request = self.client_for(token).get(["v1", "auth", "token", "lookup-self"]);
        let described = decode::<Wrapped<Described>>(&self.send(request, Some(token)).await?);
        let Described { ttl, renewable, num_uses, expire_time } =
            described.map_err(|error| error.without(&token.value))?.data;
        let left = Duration::from_secs(ttl.clamp(0, u32::MAX.into()).unsigned_abs());
        Ok(Grant {
            lifetime: (ttl != 0 || expire_time.is_some()).then_some(left),
            is_renewable: renewable,
            // It is negative during the last use.
            uses: (num_uses != 0).then(|| num_uses.try_into().unwrap_or(0)),
        })
    }
}

fn unless_gone<T>(outcome: Result<T, Error>, token: &Token) -> Result<Option<T>, Error> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Error::Refused(why)) if LEASE_IS_GONE.iter().any(|words| why.contains(words)) => {
            Ok(None)
        }
        Err(error) => Err(error.without(&token.value).without_varying_words()),
    }
}
