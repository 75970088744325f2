//! A stand-in for Microsoft Entra ID and one Azure Key Vault.
//!
//! The real ones need an account and the internet. This one follows Key Vault's published API,
//! version 2025-07-01, and answers logins and reads only. It verifies a federated token for real.
//! A test drives it with Azure's Python SDK. The messages of its errors are our own.

mod api;
mod call;
mod certificate;
mod entra;
mod fault;
mod reply;
mod server;
mod vault;

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

pub use self::call::{Call, Operation};
pub use self::certificate::{Chain, Format};
pub use self::entra::Role;
pub use self::fault::Fault;
use self::fault::Scope;
use self::server::Server;
pub use self::vault::Secret;
use crate::tokens::Trust;

/// A tenant and a key vault, each on a loopback port with HTTPS. They stop when this is dropped.
///
/// Its methods act as the administrator, so they are not recorded and meet no fault. The vault's
/// clock starts a month ago and gains a second with each write, so no test waits for a write to age.
pub struct Azure {
    server: Server,
}

impl Azure {
    /// The tenant's ID.
    pub const TENANT: &'static str = entra::TENANT;

    /// The usual audience of a federated token in the public cloud.
    pub const AUDIENCE: &'static str = "api://AzureADTokenExchange";

    /// Starts an empty tenant and key vault in the public cloud.
    pub fn start() -> Result<Self> {
        Self::start_in("vault.azure.net")
    }

    /// The same in the cloud whose key vaults have this DNS suffix. A login's scope must name it.
    pub fn start_in(vault_suffix: &str) -> Result<Self> {
        Ok(Self { server: Server::start(vault_suffix)? })
    }

    /// The key vault's URL, with no trailing slash.
    pub fn address(&self) -> &str {
        &self.server.address
    }

    /// The URL of Entra ID, without the tenant.
    pub fn authority(&self) -> &str {
        &self.server.authority
    }

    /// The certificate that vouches for both.
    pub fn ca_pem(&self) -> &str {
        &self.server.ca_pem
    }

    /// Creates an application with `role` in the key vault, and returns its client ID.
    pub fn identity(&self, role: Role) -> String {
        self.server.state().entra.register(role)
    }

    /// Replaces an identity's role, for the access tokens that it has too.
    pub fn set_role(&self, client_id: &str, role: Role) {
        self.server.state().entra.identity(client_id).role = role;
    }

    /// Gives an identity a federated credential.
    pub fn trust(&self, client_id: &str, trust: Trust) {
        self.server.state().entra.verifier.trust(client_id, trust);
    }

    /// Removes all its federated credentials. Its access tokens stay valid.
    pub fn distrust(&self, client_id: &str) {
        self.server.state().entra.verifier.distrust(client_id);
    }

    /// Gives an identity a new client secret, in place of the last.
    pub fn client_secret(&self, client_id: &str) -> String {
        self.server.state().entra.new_client_secret(client_id)
    }

    /// Sets what new access tokens last, in whole seconds. At first that is an hour.
    pub fn set_token_lifetime(&self, lifetime: Duration) {
        self.server.state().entra.lifetime = lifetime;
    }

    /// Ends every access token.
    pub fn expire_tokens(&self) {
        self.server.state().entra.expire_tokens();
    }

    /// Creates a secret or adds a version, and returns the version's ID.
    pub fn put(&self, name: &str, secret: impl Into<Secret>) -> Result<String> {
        self.server.state().vault.put(name, secret.into(), None)
    }

    /// [`put`](Self::put) for each name and value.
    pub fn put_secrets(&self, secrets: &[(String, String)]) -> Result<()> {
        secrets.iter().try_for_each(|(name, value)| self.put(name, value.as_str()).map(drop))
    }

    /// Imports a certificate, and returns the version's ID. Its secret has the `certificates` in
    /// this order, and the `key` unless that is not exportable. Each is one block of PEM.
    pub fn put_certificate(
        &self,
        name: &str,
        key: Option<&str>,
        certificates: &[&str],
        format: Format,
    ) -> Result<String> {
        let (secret, pem) = certificate::import(key, certificates, format)?;
        self.server.state().vault.put(name, secret, Some(pem))
    }

    /// Disables a secret's latest version. It is still listed.
    pub fn disable(&self, name: &str) -> Result<()> {
        self.server.state().vault.update(name, |version| version.enabled = false)
    }

    /// Enables a secret's latest version.
    pub fn enable(&self, name: &str) -> Result<()> {
        self.server.state().vault.update(name, |version| version.enabled = true)
    }

    /// Sets when a secret's latest version expires. It is served after that too.
    pub fn set_expiry(&self, name: &str, expires: Timestamp) -> Result<()> {
        self.server.state().vault.update(name, |version| version.secret.expires = Some(expires))
    }

    /// Deletes a secret softly. Its name stays taken.
    pub fn delete(&self, name: &str) -> Result<()> {
        self.server.state().vault.delete(name)
    }

    /// Brings a deleted secret back.
    pub fn recover(&self, name: &str) -> Result<()> {
        self.server.state().vault.recover(name)
    }

    /// Deletes a secret for good.
    pub fn purge(&self, name: &str) {
        self.server.state().vault.purge(name);
    }

    /// Gives every later write this time.
    pub fn stop_clock_at(&self, time: Timestamp) {
        self.server.state().vault.stop_clock_at(time);
    }

    /// Makes lists show this moment, until [`heal`](Self::heal).
    pub fn freeze_list(&self) {
        self.server.state().vault.freeze_list();
    }

    /// Puts an empty page between every two of a list.
    pub fn add_empty_pages(&self) {
        self.server.state().api.has_empty_pages = true;
    }

    /// Makes IDs and `nextLink` start with another URL, as they do behind a gateway.
    pub fn link_to(&self, url: &str) {
        self.server.state().api.links = url.to_owned();
    }

    /// Every call of a client that has been answered, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.server.state().calls.clone()
    }

    /// How many of the [`calls`](Self::calls) were of `operation`.
    pub fn count(&self, operation: Operation) -> usize {
        self.server.state().calls.iter().filter(|call| call.operation == operation).count()
    }

    /// Makes reads of one secret fail. The latest fault that fits a call applies.
    pub fn fail_item(&self, name: &str, fault: Fault) {
        self.server.state().faults.add(Scope::Item(name.to_owned()), fault);
    }

    /// Makes one operation fail.
    pub fn fail_operation(&self, operation: Operation, fault: Fault) {
        self.server.state().faults.add(Scope::Operation(operation), fault);
    }

    /// Makes every call to the key vault fail. Logins go on.
    pub fn fail_vault(&self, fault: Fault) {
        self.server.state().faults.add(Scope::Vault, fault);
    }

    /// Ends the faults of one secret.
    pub fn heal_item(&self, name: &str) {
        self.server.state().faults.clear_item(name);
    }

    /// Ends every fault, and the lag of a [frozen list](Self::freeze_list).
    pub fn heal(&self) {
        let mut state = self.server.state();
        state.faults.clear();
        state.vault.thaw_list();
    }
}

impl fmt::Debug for Azure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Azure").field("address", &self.address()).finish_non_exhaustive()
    }
}
