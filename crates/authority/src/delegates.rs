//! Acting as a tenant's ServiceAccount.

use std::collections::BTreeMap;

use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Config;
use kube::config::AuthInfo;
use lanyard_runtime::{ApiError, Fault, Key, Kube, Operator, Problem, Reason, Scope};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde::de::IgnoredAny;

/// The shortest lifetime that the API server grants.
pub(crate) const TOKEN_SECONDS: i64 = 600;

/// Hands out tokens of the ServiceAccounts that tenants have set aside for the operator.
pub struct Delegates {
    operator: Operator,
    /// For each audience tried, whether the hub itself accepts its tokens.
    opens_hub: Mutex<BTreeMap<String, bool>>,
}

impl Delegates {
    /// The delegates of `operator`.
    pub fn new(operator: &Operator) -> Self {
        Self { operator: operator.clone(), opens_hub: Mutex::default() }
    }

    /// A ten-minute token for a system outside the cluster.
    ///
    /// `namespace` must be that of the object whose spec names `account`, never one from a spec.
    pub async fn token(
        &self,
        namespace: &str,
        account: &str,
        audience: Option<&str>,
    ) -> Result<SecretString, Problem> {
        let audience = permit(&self.operator.scope, account, audience)?;
        let token = self.request(&Key::new(namespace, account), audience).await?;
        if self.opens_hub(audience, &token).await? {
            return Err(Problem::new(
                Reason::RefNotPermitted,
                format!(
                    "the hub's API server accepts tokens for audience {audience}, so none is sent \
                     out; give the vault an audience of its own in --token-audiences"
                ),
            ));
        }
        Ok(token)
    }

    async fn request(&self, account: &Key, audience: &str) -> Result<SecretString, Problem> {
        let request = TokenRequest {
            spec: TokenRequestSpec {
                audiences: vec![audience.to_owned()],
                expiration_seconds: Some(TOKEN_SECONDS),
                bound_object_ref: None,
            },
            ..Default::default()
        };
        let unavailable = |why| {
            Problem::new(Reason::CredentialUnavailable, format!("ServiceAccount {account} {why}"))
        };
        match self.operator.hub.post::<ServiceAccount, _>(account, "token", &request).await {
            Ok(reply) => reply
                .status
                .map(|status| status.token.into())
                .ok_or_else(|| unavailable("was given no token")),
            Err(ApiError { fault: Fault::NotFound(_), .. }) => {
                Err(unavailable("does not exist; create it"))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// An API server does not publish its audiences, so the first token of each is tried on it.
    async fn opens_hub(&self, audience: &str, token: &SecretString) -> Result<bool, ApiError> {
        if let Some(&known) = self.opens_hub.lock().get(audience) {
            return Ok(known);
        }
        let mut config = Config::clone(&self.operator.hub_config);
        config.auth_info = AuthInfo { token: Some(token.clone()), ..Default::default() };
        let bearer = Kube::new(config)?;
        let accepted = match bearer.get_path::<IgnoredAny>("/api").await {
            Ok(_) | Err(ApiError { fault: Fault::Forbidden(_), .. }) => true,
            Err(ApiError { fault: Fault::Unauthenticated, .. }) => false,
            Err(error) => return Err(error),
        };
        self.opens_hub.lock().insert(audience.to_owned(), accepted);
        Ok(accepted)
    }
}

/// The audience to ask for, if the settings allow this account and this audience.
fn permit<'a>(scope: &'a Scope, account: &str, audience: Option<&str>) -> Result<&'a str, Problem> {
    let refuse = |what: String, flag: &str, allowed: Vec<&str>| {
        let message = format!(
            "{what} is not among the operator's {flag} ({}); use one of those",
            allowed.join(", ")
        );
        Problem::new(Reason::RefNotPermitted, message)
    };
    if !scope.delegate_accounts.contains(account) {
        let allowed = scope.delegate_accounts.iter().map(String::as_str).collect();
        return Err(refuse(format!("ServiceAccount {account}"), "--delegate-accounts", allowed));
    }
    let audiences = || scope.token_audiences.iter().map(String::as_str);
    audiences().find(|allowed| audience.is_none_or(|asked| asked == *allowed)).ok_or_else(|| {
        refuse(
            format!("audience {:?}", audience.unwrap_or_default()),
            "--token-audiences",
            audiences().collect(),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_configured_accounts_and_audiences_are_used() {
        let scope =
            Scope { token_audiences: vec!["vault".into(), "bao".into()], ..Scope::default() };
        let cases = [
            ("lanyard-delegate", None, Ok("vault")),
            ("lanyard-delegate", Some("bao"), Ok("bao")),
            ("lanyard-delegate", Some(""), Err(Reason::RefNotPermitted)),
            (
                "lanyard-delegate",
                Some("https://kubernetes.default.svc"),
                Err(Reason::RefNotPermitted),
            ),
            ("default", None, Err(Reason::RefNotPermitted)),
        ];
        for (account, audience, expected) in cases {
            assert_eq!(
                permit(&scope, account, audience).map_err(|it| it.reason),
                expected,
                "{account} {audience:?}"
            );
        }
    }
}
