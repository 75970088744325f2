//! Acting as a tenant's ServiceAccount.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Config;
use kube::config::AuthInfo;
use lanyard_api::lanyard::Cloud;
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

    /// A ten-minute token for a system outside the cluster that is not a cloud.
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

    /// The same for `cloud`, with an `audience` of its own.
    pub async fn cloud_token(
        &self,
        namespace: &str,
        account: &str,
        cloud: Cloud,
        audience: &str,
    ) -> Result<SecretString, Problem> {
        permit_cloud_token(&self.operator.scope, account, cloud, audience)?;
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

/// The audience to ask for, if the settings allow this account and this audience. It is never a
/// cloud's, since the token goes to any address that a tenant names.
pub fn permit_token<'a>(
    scope: &'a Scope,
    account: &str,
    audience: Option<&str>,
) -> Result<&'a str, Problem> {
    permit_account(scope, account)?;
    let all = scope.token_audiences.iter().map(String::as_str);
    let own = Vec::from_iter(all.filter(|allowed| Cloud::of_audience(allowed).is_none()));
    let Some(asked) = audience else {
        return own.first().copied().ok_or_else(|| {
            let cause = "the operator's --token-audiences has no audience for this store";
            Problem::new(Reason::RefNotPermitted, cause)
                .fix("ask its administrator to add one that is not a cloud's, such as vault")
        });
    };
    if let Some(cloud) = Cloud::of_audience(asked) {
        let cause = format!("audience {asked:?} is for {cloud}, and no other store is sent it");
        return Err(Problem::new(Reason::RefNotPermitted, cause)
            .fix("use another of the operator's --token-audiences, such as vault"));
    }
    let allowed = own.iter().copied().find(|allowed| *allowed == asked);
    allowed.ok_or_else(|| refuse(format!("audience {asked:?}"), "--token-audiences", own))
}

/// Refuses a token for `cloud`, unless the settings allow this account and name this audience, and
/// the audience is that cloud's.
pub fn permit_cloud_token(
    scope: &Scope,
    account: &str,
    cloud: Cloud,
    audience: &str,
) -> Result<(), Problem> {
    permit_account(scope, account)?;
    let refusal = |cause: String| Problem::new(Reason::RefNotPermitted, cause);
    if Cloud::of_audience(audience) != Some(cloud) {
        let fix = format!("use {}", cloud.audience_forms());
        Err(refusal(format!("audience {audience:?} is not for {cloud}")).fix(fix))
    } else if scope.token_audiences.iter().any(|allowed| allowed == audience) {
        Ok(())
    } else {
        let cause = format!("audience {audience:?} is not among the operator's --token-audiences");
        Err(refusal(cause)
            .fix(format!("ask its administrator to add it, which allows logins to {cloud}")))
    }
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
    fn a_clouds_audience_is_off_until_it_is_named_and_then_goes_to_that_cloud_alone() {
        const AWS: &str = "sts.amazonaws.com";
        const AZURE: &str = "api://AzureADTokenExchange";
        let scope = |audiences: &[&str]| Scope {
            token_audiences: audiences.iter().copied().map(String::from).collect(),
            ..Scope::default()
        };
        let (mixed, account) = (scope(&[AWS, AZURE, "vault"]), "lanyard-delegate");
        assert_eq!(permit_token(&mixed, account, None), Ok("vault"));
        assert!(permit_token(&mixed, account, Some(AWS)).is_err());
        assert!(permit_token(&scope(&[AWS]), account, None).is_err());

        assert_eq!(permit_cloud_token(&mixed, account, Cloud::Aws, AWS), Ok(()));
        for audience in [AZURE, "vault", "sts.amazonaws.com.cn"] {
            assert!(
                permit_cloud_token(&mixed, account, Cloud::Aws, audience).is_err(),
                "{audience}"
            );
        }
        assert!(permit_cloud_token(&mixed, "default", Cloud::Aws, AWS).is_err());
        assert!(permit_cloud_token(&Scope::default(), account, Cloud::Aws, AWS).is_err());
    }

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
