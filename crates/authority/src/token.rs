//! Asking an API server for a ServiceAccount's token.

use std::time::Duration;

use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::{ApiError, Fault, Key, Kube};
use secrecy::SecretString;

/// A token that an API server has issued.
#[derive(Debug)]
pub struct Token {
    /// The token itself.
    pub value: SecretString,
    /// When it was asked for, by this machine's clock.
    pub asked: Timestamp,
    /// The lifetime granted, which a server may cap.
    pub lifetime: Duration,
    /// Its end, by the server's clock.
    pub stated_end: Timestamp,
}

impl Token {
    /// The shortest lifetime that an API server grants.
    pub const SHORTEST: Duration = Duration::from_secs(600);

    /// Asks for a token of `account`. With no `audience` it is for that API server itself.
    pub async fn request(
        kube: &Kube,
        account: &Key,
        audience: Option<&str>,
        lifetime: Duration,
    ) -> Result<Self, ApiError> {
        let spec = TokenRequestSpec {
            audiences: Vec::from_iter(audience.map(str::to_owned)),
            expiration_seconds: Some(lifetime.as_secs().try_into().unwrap_or(i64::MAX)),
            bound_object_ref: None,
        };
        let asked = Timestamp::now();
        let reply = kube
            .post::<ServiceAccount, _>(
                account,
                "token",
                &TokenRequest { spec, ..Default::default() },
            )
            .await?;
        let status = reply.status.ok_or_else(|| ApiError {
            action: format!("get a token of {account}"),
            fault: Fault::Malformed("the reply holds none".to_owned()),
        })?;
        let granted = reply
            .spec
            .expiration_seconds
            .map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
        Ok(Self {
            value: status.token.into(),
            asked,
            lifetime: granted.unwrap_or(lifetime),
            stated_end: status.expiration_timestamp.0,
        })
    }

    /// Its end by this machine's clock, which is the one to time anything by.
    pub fn end(&self) -> Timestamp {
        self.asked.saturating_add(self.lifetime).unwrap_or(self.stated_end)
    }
}
