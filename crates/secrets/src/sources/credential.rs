//! The credentials that a SecretSource may name: those of its own namespace, and no others.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::{TOKEN_KEY, token_under};
use lanyard_api::lanyard::{SecretKeyRef, ServiceAccountLogin};
use lanyard_authority::Delegates;
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, is_dns_subdomain};
use lanyard_runtime::{Key, Kube, Problem, Reason};
use secrecy::SecretString;

pub struct Credentials {
    hub: Kube,
    delegates: Arc<Delegates>,
    namespace: String,
}

impl Credentials {
    pub fn new(hub: Kube, delegates: Arc<Delegates>, namespace: &str) -> Self {
        Self { hub, delegates, namespace: namespace.to_owned() }
    }

    /// Reads a token afresh. Watching for it instead would mean watching every Secret.
    pub async fn stored(&self, reference: &SecretKeyRef) -> Result<SecretString, Problem> {
        self.stored_under(reference, TOKEN_KEY).await
    }

    /// [`Credentials::stored`], with another default for the key.
    pub async fn stored_under(
        &self,
        reference: &SecretKeyRef,
        default_key: &str,
    ) -> Result<SecretString, Problem> {
        let name = &reference.name;
        if !is_dns_subdomain(name) {
            return Err(Problem::new(
                Reason::InvalidSpec,
                format!("{name:?} cannot name a Secret"),
            )
            .fix(format!("{DNS_SUBDOMAIN_RULE}")));
        }
        let key = Key::new(&self.namespace, name);
        let secret = self.hub.get::<Secret>(&key).await?.ok_or_else(|| {
            Problem::new(Reason::CredentialUnavailable, format!("there is no Secret {key}"))
                .fix("create it")
        })?;
        token_under(&secret, reference.key.as_deref().unwrap_or(default_key))
            .map_err(|it| it.about(format!("Secret {key}")))
    }

    /// A short-lived token of a delegate.
    pub async fn delegated(&self, login: &ServiceAccountLogin) -> Result<SecretString, Problem> {
        self.delegates.token(&self.namespace, &login.name, login.audience.as_deref()).await
    }
}
