//! Gets a store's credentials from one namespace of the hub, and from no other.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::token_under;
use lanyard_authority::Delegates;
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, is_dns_subdomain};
use lanyard_runtime::{Key, Kube, Problem, Reason};
use lanyard_stores::{CredentialRef, CredentialResolver, certificate_in, entries_in};
use secrecy::SecretString;

pub struct HubCredentials {
    pub hub: Kube,
    pub delegates: Arc<Delegates>,
    pub namespace: String,
}

impl CredentialResolver for HubCredentials {
    fn resolve<'a>(
        &'a self,
        reference: &'a CredentialRef,
    ) -> BoxFuture<'a, Result<SecretString, Problem>> {
        match reference {
            CredentialRef::Secret { name, key } => {
                self.read_secret(name, |secret| token_under(secret, key)).boxed()
            }
            CredentialRef::Certificate { name } => self.read_secret(name, certificate_in).boxed(),
            CredentialRef::Entries { name, required, optional } => {
                self.read_secret(name, |secret| entries_in(secret, required, optional)).boxed()
            }
            CredentialRef::CloudDelegate { name, cloud, audience, .. } => {
                self.delegates.cloud_token(&self.namespace, name, *cloud, audience).boxed()
            }
            CredentialRef::Delegate { name, audience, .. } => {
                self.delegates.token(&self.namespace, name, audience.as_deref()).boxed()
            }
        }
    }
}

impl HubCredentials {
    async fn read_secret(
        &self,
        name: &str,
        take: impl FnOnce(&Secret) -> Result<SecretString, Problem>,
    ) -> Result<SecretString, Problem> {
        if !is_dns_subdomain(name) {
            let cause = format!("{name:?} cannot name a Secret");
            return Err(Problem::new(Reason::InvalidSpec, cause).fix(DNS_SUBDOMAIN_RULE));
        }
        let key = Key::new(&self.namespace, name);
        let secret = self.hub.get::<Secret>(&key).await?.ok_or_else(|| {
            let cause = format!("there is no Secret {key}");
            Problem::new(Reason::CredentialUnavailable, cause).fix("create it")
        })?;
        take(&secret).map_err(|problem| problem.about(format!("Secret {key}")))
    }
}
