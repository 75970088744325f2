//! The credentials that a store's configuration names.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_api::GROUP;
use lanyard_api::lanyard::{Cloud, SecretKeyRef};
use lanyard_runtime::Problem;
use lanyard_runtime::permissions::{Claim, Identity};
use secrecy::SecretString;

/// Where a credential is kept. The namespace is for the [`CredentialResolver`] to choose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CredentialRef {
    /// A value in a Secret.
    Secret {
        /// The name of the Secret.
        name: String,
        /// The key, with the provider's default applied.
        key: String,
    },
    /// A client certificate and its key, as [`certificate_in`](crate::certificate_in) gives them.
    Certificate {
        /// The name of the `kubernetes.io/tls` Secret.
        name: String,
    },
    /// Several values of a Secret, or one with several lines, as [`entries_in`](crate::entries_in)
    /// gives them.
    Entries {
        /// The name of the Secret.
        name: String,
        /// The keys that it must have.
        required: Vec<String>,
        /// The keys that it may have.
        optional: Vec<String>,
    },
    /// A short-lived token of a delegate ServiceAccount, for a cloud.
    CloudDelegate {
        /// The name of the ServiceAccount.
        name: String,
        /// The cloud that the token goes to.
        cloud: Cloud,
        /// The token's audience, with the provider's default applied.
        audience: String,
        /// Who the token logs in as, such as `role ARN`.
        identity: String,
    },
    /// A short-lived token of a delegate ServiceAccount, for any other store.
    Delegate {
        /// The name of the ServiceAccount.
        name: String,
        /// `None` for the operator's default audience.
        audience: Option<String>,
        /// The role in the store that the token logs in to.
        role: String,
    },
}

impl CredentialRef {
    pub(crate) fn secret(reference: &SecretKeyRef, default_key: &str) -> Self {
        let key = reference.key.as_deref().unwrap_or(default_key).to_owned();
        Self::Secret { name: reference.name.clone(), key }
    }
}

/// Declares that a `field` of a SecretSource names a credential, so that admission can require
/// whoever writes the field to hold that credential.
pub const fn claim(field: &'static str, identity: Identity) -> Claim {
    Claim { group: GROUP, resource: "secretsources", field, identity }
}

/// Gets the credentials of one namespace. The operator implements this on the hub.
pub trait CredentialResolver: Send + Sync {
    /// The current value of the credential at `reference`.
    fn resolve<'a>(
        &'a self,
        reference: &'a CredentialRef,
    ) -> BoxFuture<'a, Result<SecretString, Problem>>;
}

/// Access to one credential, and to no other.
#[derive(Clone)]
pub struct CredentialHandle(Arc<Read>);

type Read = dyn Fn() -> BoxFuture<'static, Result<SecretString, Problem>> + Send + Sync;

impl CredentialHandle {
    /// A handle that calls `read` each time that the credential is needed.
    pub fn new<F>(read: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<SecretString, Problem>> + Send + 'static,
    {
        Self(Arc::new(move || read().boxed()))
    }

    /// The current value. A Secret's is cheap to ask for in every poll: the operator keeps it for a
    /// short time, and reads the Secret again after a denial and for a refresh.
    pub async fn read(&self) -> Result<SecretString, Problem> {
        (self.0)().await
    }
}
