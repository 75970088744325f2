//! All that a store can reach.

use std::sync::Arc;

use lanyard_net::Client;
use lanyard_runtime::{Problem, Reason};

use crate::credential::{CredentialHandle, CredentialRef, CredentialResolver};
use crate::http::Http;

/// What a store is opened with: guarded HTTP, and the credentials that it declared.
pub struct Context {
    pub(crate) http: Http,
    pub(crate) resolver: Arc<dyn CredentialResolver>,
    pub(crate) declared: Vec<CredentialRef>,
}

impl Context {
    /// A client for `address`, if the administrator's guard allows it.
    pub fn client(&self, address: &str, ca_bundle: Option<&str>) -> Result<Client, Problem> {
        self.http.client(address, ca_bundle)
    }

    /// Access to a declared credential. Any other is refused, because admission has not checked
    /// that the tenant holds it.
    pub fn credential(&self, reference: CredentialRef) -> Result<CredentialHandle, Problem> {
        if !self.declared.contains(&reference) {
            let cause = "the store asks for a credential that it has not declared";
            return Err(Problem::new(Reason::RefNotPermitted, cause).fix("please report this"));
        }
        let resolver = self.resolver.clone();
        Ok(CredentialHandle::new(move || {
            let (resolver, reference) = (resolver.clone(), reference.clone());
            async move { resolver.resolve(&reference).await }
        }))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::BoxFuture;
    use secrecy::{ExposeSecret, SecretString};

    use super::*;

    struct Everything;

    impl CredentialResolver for Everything {
        fn resolve(&self, _: &CredentialRef) -> BoxFuture<'_, Result<SecretString, Problem>> {
            async { Ok("value".into()) }.boxed()
        }
    }

    #[tokio::test]
    async fn only_a_declared_credential_is_handed_out() {
        let secret =
            |name: &str, key: &str| CredentialRef::Secret { name: name.into(), key: key.into() };
        let declared = vec![secret("own", "token")];
        let context = Context { http: Http::default(), resolver: Arc::new(Everything), declared };

        let handle = context.credential(secret("own", "token")).unwrap();
        assert_eq!(handle.read().await.unwrap().expose_secret(), "value");
        let account =
            CredentialRef::Delegate { name: "own".into(), audience: None, role: "r".into() };
        for other in [secret("other", "token"), secret("own", "other"), account] {
            let refused = context.credential(other).err().map(|problem| problem.reason);
            assert_eq!(refused, Some(Reason::RefNotPermitted));
        }
    }
}
