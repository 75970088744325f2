//! Acting as a tenant's ServiceAccount.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Config;
use kube::config::AuthInfo;
use lanyard_runtime::names::account_user;
use lanyard_runtime::scope::CLUSTER_AUDIENCE_PREFIX;
use lanyard_runtime::{ApiError, Fault, Key, Kube, Operator, Problem, Reason, Scope};
use parking_lot::Mutex;
use secrecy::SecretString;

use crate::Token;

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
        let audience = permit_token(&self.operator.scope, account, audience)?;
        Ok(self.request(&Key::new(namespace, account), audience).await?.value)
    }

    /// The hub, as a delegate. `namespace` must be that of the object whose spec names `account`.
    pub async fn act_as(&self, namespace: &str, account: &str) -> Result<Kube, Problem> {
        permit_account(&self.operator.scope, account)?;
        // Impersonation works for an account that is gone, with whatever is still bound to its name.
        let (hub, key) = (&self.operator.hub, Key::new(namespace, account));
        hub.get::<ServiceAccount>(&key).await?.ok_or_else(|| missing(&key))?;
        Ok(hub.impersonating(&account_user(namespace, account))?)
    }

    /// A ten-minute token of the operator's own account, for a cluster that trusts the hub.
    pub async fn own_token(&self, audience: &str) -> Result<Token, Problem> {
        if !audience.starts_with(CLUSTER_AUDIENCE_PREFIX) {
            let message = format!(
                "a cluster's audience must start with {CLUSTER_AUDIENCE_PREFIX}, as {CLUSTER_AUDIENCE_PREFIX}east does"
            );
            return Err(Problem::new(Reason::RefNotPermitted, message));
        }
        self.request(&Key::new(&self.operator.scope.namespace, &self.operator.scope.name), audience)
            .await
    }

    async fn request(&self, account: &Key, audience: &str) -> Result<Token, Problem> {
        let token = match Token::request(
            &self.operator.hub,
            account,
            Some(audience),
            Token::SHORTEST,
        )
        .await
        {
            Err(ApiError { fault: Fault::NotFound(_), .. }) => return Err(missing(account)),
            other => other?,
        };
        if self.opens_hub(audience, &token.value).await? {
            let message = format!(
                "the hub's API server accepts tokens for audience {audience}, so none is sent out; use another audience"
            );
            return Err(Problem::new(Reason::RefNotPermitted, message));
        }
        Ok(token)
    }

    /// An API server does not publish its audiences, so the first token of each is tried on it.
    async fn opens_hub(&self, audience: &str, token: &SecretString) -> Result<bool, ApiError> {
        if let Some(&known) = self.opens_hub.lock().get(audience) {
            return Ok(known);
        }
        let mut config = Config::clone(&self.operator.hub_config);
        config.auth_info = AuthInfo { token: Some(token.clone()), ..Default::default() };
        let bearer = Kube::new(config)?;
        let accepted = match bearer.touch("/api").await {
            Ok(()) | Err(ApiError { fault: Fault::Forbidden(_), .. }) => true,
            Err(ApiError { fault: Fault::Unauthenticated, .. }) => false,
            Err(error) => return Err(error),
        };
        self.opens_hub.lock().insert(audience.to_owned(), accepted);
        Ok(accepted)
    }
}

/// The audience to ask for, if the settings allow this account and this audience.
pub fn permit_token<'a>(
    scope: &'a Scope,
    account: &str,
    audience: Option<&str>,
) -> Result<&'a str, Problem> {
    permit_account(scope, account)?;
    let audiences = || scope.token_audiences.iter().map(String::as_str);
    audiences().find(|allowed| audience.is_none_or(|asked| asked == *allowed)).ok_or_else(|| {
        refuse(
            format!("audience {:?}", audience.unwrap_or_default()),
            "--token-audiences",
            audiences().collect(),
        )
    })
}

pub(crate) fn permit_account(scope: &Scope, account: &str) -> Result<(), Problem> {
    if scope.delegate_accounts.contains(account) {
        return Ok(());
    }
    let allowed = scope.delegate_accounts.iter().map(String::as_str).collect();
    Err(refuse(format!("ServiceAccount {account}"), "--delegate-accounts", allowed))
}

fn refuse(what: String, flag: &str, allowed: Vec<&str>) -> Problem {
    let allowed = allowed.join(", ");
    let message =
        format!("{what} is not among the operator's {flag} ({allowed}); use one of those");
    Problem::new(Reason::RefNotPermitted, message)
}

fn missing(account: &Key) -> Problem {
    let message = format!("ServiceAccount {account} does not exist; create it");
    Problem::new(Reason::CredentialUnavailable, message)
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
                permit_token(&scope, account, audience).map_err(|problem| problem.reason),
                expected,
                "{account} {audience:?}"
            );
        }
    }
}
