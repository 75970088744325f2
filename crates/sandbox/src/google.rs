//! A stand-in for Google's Secret Manager and its logins. It is ours, and not Google's.
//!
//! It verifies each token's signature, and each principal's permissions. A test drives it with
//! Google's Python SDK, and checks its replies against Google's discovery documents. The wording of
//! its errors follows public reports.

mod answer;
mod call;
mod fault;
mod iam;
mod keys;
mod login;
mod project;
mod request;
mod secrets;
mod server;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

pub use self::call::{Call, Operation};
pub use self::fault::Fault;
use self::fault::Scope;
pub use self::iam::Role;
use self::project::Project;
pub use self::secrets::{Secrets, State};
use self::server::Server;
use crate::pki::Authority;
use crate::rsa::new_rsa_key;
use crate::tokens::{Issuer, Trust, subject};

/// One Google Cloud project on loopback.
///
/// A *principal* is a federated identity, as [`federate`](Self::federate) names it, or a service
/// account's email address. It may do nothing until it is [granted](Self::grant) a role.
pub struct Google {
    project: Arc<Mutex<Project>>,
    global: Server,
    regional: Server,
    ca_pem: String,
}

impl Google {
    /// The project's ID. Replies name it by its number.
    pub const PROJECT: &'static str = project::ID;

    /// The one location that has regional secrets.
    pub const LOCATION: &'static str = project::LOCATION;

    /// A workload identity provider's full name, which is also the usual audience of its tokens.
    pub const PROVIDER: &'static str = "//iam.googleapis.com/projects/123456789012/locations/global/workloadIdentityPools/hubs/providers/hub";

    /// Starts an empty project.
    pub fn start() -> Result<Self> {
        let project = Arc::new(Mutex::new(Project::default()));
        let authority = Authority::new()?;
        let tls = authority.acceptor(&[b"http/1.1".as_slice()])?;
        let global = Server::start(tls.clone(), project.clone(), None)?;
        let regional = Server::start(tls, project.clone(), Some(Self::LOCATION))?;
        Ok(Self { project, global, regional, ca_pem: authority.pem().to_owned() })
    }

    /// The certificate that vouches for both URLs, for a source's `caBundle`.
    pub fn ca_pem(&self) -> &str {
        &self.ca_pem
    }

    /// The URL of global secrets, of STS and of IAM credentials, with no trailing slash.
    pub fn address(&self) -> &str {
        self.global.url()
    }

    /// The URL of the secrets in [`LOCATION`](Self::LOCATION). Neither URL serves the other's.
    pub fn regional_address(&self) -> &str {
        self.regional.url()
    }

    /// The global secrets.
    pub fn secrets(&self) -> Secrets {
        self.project.lock().global.clone()
    }

    /// The secrets in [`LOCATION`](Self::LOCATION).
    pub fn regional_secrets(&self) -> Secrets {
        self.project.lock().regional.clone()
    }

    /// Makes [`PROVIDER`](Self::PROVIDER) accept a ServiceAccount, and returns its principal.
    pub fn federate(&self, issuer: &Issuer, namespace: &str, service_account: &str) -> String {
        self.trust(Self::PROVIDER, Trust::new(issuer, namespace, service_account, Self::PROVIDER));
        Self::principal(namespace, service_account)
    }

    /// Makes any provider accept more tokens.
    pub fn trust(&self, provider: &str, trust: Trust) {
        self.project.lock().logins.verifier.trust(provider, trust);
    }

    /// Deletes a provider. The access tokens that it has given stay valid.
    pub fn distrust(&self, provider: &str) {
        self.project.lock().logins.verifier.distrust(provider);
    }

    /// The principal of a ServiceAccount. Every provider is in the same pool.
    pub fn principal(namespace: &str, service_account: &str) -> String {
        login::principal(&subject(namespace, service_account))
    }

    /// The email address of the project's service account with this name.
    pub fn service_account(name: &str) -> String {
        format!("{name}@{}.iam.gserviceaccount.com", Self::PROJECT)
    }

    /// A new JSON key of a service account, whose `token_uri` leads here. It takes about 0.2 s.
    pub fn create_key(&self, email: &str) -> Result<String> {
        let (pair, token_uri) = (new_rsa_key()?, format!("{}/token", self.address()));
        Ok(self.project.lock().logins.keys.add(email, &pair, &token_uri).to_string())
    }

    /// Deletes every key of a service account.
    pub fn delete_keys(&self, email: &str) {
        self.project.lock().logins.keys.delete(email);
    }

    /// Gives `principal` a role on each secret or service account whose name starts with `prefix`.
    /// To list secrets, the prefix must be empty.
    pub fn grant(&self, principal: &str, role: Role, prefix: &str) {
        self.project.lock().policy.grant(principal, role, prefix);
    }

    /// Takes every role from `principal`.
    pub fn revoke(&self, principal: &str) {
        self.project.lock().policy.revoke(principal);
    }

    /// Makes new access tokens last at most this long, in whole seconds.
    pub fn set_token_lifetime(&self, lifetime: Duration) {
        self.project.lock().logins.longest = Some(lifetime);
    }

    /// Ends every access token that has been given.
    pub fn expire_tokens(&self) {
        self.project.lock().logins.expire_tokens();
    }

    /// Every call that has been answered, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.project.lock().calls.clone()
    }

    /// How many of the [`calls`](Self::calls) were of `operation`.
    pub fn count(&self, operation: Operation) -> usize {
        self.project.lock().calls.iter().filter(|call| call.operation == operation).count()
    }

    /// Makes calls for one secret fail. The latest fault that fits a call applies.
    pub fn fail_item(&self, id: &str, fault: Fault) {
        self.project.lock().faults.add(Scope::Item(id.to_owned()), fault);
    }

    /// Makes one operation fail.
    pub fn fail_operation(&self, operation: Operation, fault: Fault) {
        self.project.lock().faults.add(Scope::Operation(operation), fault);
    }

    /// Makes every call fail, logins too.
    pub fn fail_all(&self, fault: Fault) {
        self.project.lock().faults.add(Scope::All, fault);
    }

    /// Ends the faults of one secret.
    pub fn heal_item(&self, id: &str) {
        self.project.lock().faults.clear_item(id);
    }

    /// Ends every fault.
    pub fn heal(&self) {
        self.project.lock().faults.clear();
    }
}

impl fmt::Debug for Google {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Google").field("address", &self.address()).finish_non_exhaustive()
    }
}
