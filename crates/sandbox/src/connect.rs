//! A stand-in for a 1Password Connect server.
//!
//! The real server needs an account and the internet. This one follows the published description
//! of its API, version 1.7.1, and answers reads only.

mod api;
mod fault;
mod id;
mod item;
mod reply;
mod server;
mod store;
#[cfg(test)]
mod tests;
mod vault;
mod wire;

use std::fmt;
use std::sync::Arc;

use anyhow::Result;

pub use self::fault::Fault;
pub use self::item::Item;
use self::server::{Server, State};

/// A Connect server on loopback, which stops when it is dropped.
///
/// Lists give the newest entry first, so that a client cannot take the first for the oldest.
/// Writing to a vault ID that does not exist yet creates a vault with that ID and name.
pub struct Connect {
    server: Server,
    state: Arc<State>,
}

impl Connect {
    /// Starts a server with no vaults.
    pub fn start() -> Result<Self> {
        let state = Arc::<State>::default();
        Ok(Self { server: Server::start(state.clone())?, state })
    }

    /// The base URL, as `OP_CONNECT_HOST` takes it.
    pub fn address(&self) -> &str {
        self.server.url()
    }

    /// Creates a vault, later than the last, and returns its ID.
    pub fn vault(&self, name: &str) -> String {
        self.state.store.lock().create_vault(name)
    }

    /// A new token that can read the vaults with these IDs.
    pub fn token(&self, vault_ids: &[&str]) -> String {
        self.state.store.lock().issue_token(vault_ids)
    }

    /// Creates an item or gives it a new version, and returns its ID.
    ///
    /// It replaces the item with its ID or, if it names none, the oldest one with its title.
    pub fn put(&self, vault_id: &str, item: &Item) -> String {
        self.state.store.lock().change(vault_id, |vault, now| vault.put(item, now))
    }

    /// Like [`put`](Self::put), but the vault's `contentVersion` stays as it is.
    pub fn put_quietly(&self, vault_id: &str, item: &Item) -> String {
        self.state.store.lock().change_quietly(vault_id, |vault, now| vault.put(item, now))
    }

    /// Creates an item, later than the last and even if its title is taken, and returns its ID.
    pub fn add(&self, vault_id: &str, item: &Item) -> String {
        self.state.store.lock().change(vault_id, |vault, now| vault.add(item, now))
    }

    /// Deletes an item.
    pub fn remove(&self, vault_id: &str, item_id: &str) {
        self.state.store.lock().change(vault_id, |vault, _| vault.remove(item_id));
    }

    /// The path and query of every request so far, answered or not, oldest first.
    pub fn requests(&self) -> Vec<String> {
        self.state.requests.lock().clone()
    }

    /// The length of [`requests`](Self::requests).
    pub fn request_count(&self) -> usize {
        self.state.requests.lock().len()
    }

    /// Makes requests fail if their path contains `path_part`. The latest fault that fits applies.
    pub fn fail(&self, path_part: &str, fault: Fault) {
        self.state.faults.add(path_part, fault);
    }

    /// Ends every fault. Hanging requests get their usual answer.
    pub fn heal(&self) {
        self.state.faults.clear();
    }
}

impl fmt::Debug for Connect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connect").field("address", &self.address()).finish_non_exhaustive()
    }
}
