//! The server's vaults and tokens.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};

use super::id::new_id;
use super::vault::Vault;

/// 2024-01-01, when the store's clock starts.
const EPOCH: Timestamp = Timestamp::constant(1_704_067_200, 0);

/// Everything that a request can read.
#[derive(Default)]
pub(super) struct Store {
    /// Oldest first.
    vaults: Vec<Vault>,
    /// The IDs of the vaults that each token can read.
    scopes: HashMap<String, Vec<String>>,
    writes: i64,
}

impl Store {
    pub(super) fn create_vault(&mut self, name: &str) -> String {
        let (id, now) = (new_id(), self.tick());
        self.vaults.push(Vault::new(&id, name, now));
        id
    }

    /// A token in the form of a JWT, which only this store can make sense of.
    pub(super) fn issue_token(&mut self, vault_ids: &[&str]) -> String {
        let claims = format!(r#"{{"jti":"{}"}}"#, new_id());
        let parts = [r#"{"alg":"ES256","typ":"JWT"}"#, &claims, &new_id()];
        let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        self.scopes.insert(token.clone(), vault_ids.iter().map(|&id| id.to_owned()).collect());
        token
    }

    /// The IDs of the vaults that `token` can read, if it is one of this store's.
    pub(super) fn scope(&self, token: &str) -> Option<&[String]> {
        self.scopes.get(token).map(Vec::as_slice)
    }

    /// Every vault, newest first.
    pub(super) fn vaults(&self) -> impl Iterator<Item = &Vault> {
        self.vaults.iter().rev()
    }

    /// Edits a vault and raises its `contentVersion`.
    pub(super) fn change<T>(
        &mut self,
        id: &str,
        edit: impl FnOnce(&mut Vault, Timestamp) -> T,
    ) -> T {
        self.change_quietly(id, |vault, now| {
            vault.history = vault.history.next(now);
            edit(vault, now)
        })
    }

    /// Edits a vault, which is created if need be.
    pub(super) fn change_quietly<T>(
        &mut self,
        id: &str,
        edit: impl FnOnce(&mut Vault, Timestamp) -> T,
    ) -> T {
        let now = self.tick();
        if let Some(vault) = self.vaults.iter_mut().find(|vault| vault.history.id == id) {
            return edit(vault, now);
        }
        edit(self.vaults.push_mut(Vault::new(id, id, now)), now)
    }

    /// The time of a new write: a second after the last, so that none ever tie.
    fn tick(&mut self) -> Timestamp {
        self.writes += 1;
        EPOCH + SignedDuration::from_secs(self.writes)
    }
}
