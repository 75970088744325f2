//! Which of 1Password's items a source covers. No I/O.

use lanyard_api::lanyard::ConnectProvider;

use crate::layout::{ItemLayout, below};

/// The layout of a token that no source limits to some vaults.
pub struct AllVaults;

impl ItemLayout for AllVaults {
    fn item(&self, path: &str) -> String {
        path.to_lowercase()
    }

    fn item_spelled(&self, text: &str) -> Option<String> {
        vault_in(text).map(|_| self.item(text))
    }

    fn path(&self, item: &str) -> Option<String> {
        vault_in(item).map(|_| item.to_owned())
    }
}

impl ItemLayout for ConnectProvider {
    fn item(&self, path: &str) -> String {
        AllVaults.item(path)
    }

    fn item_spelled(&self, text: &str) -> Option<String> {
        AllVaults.item_spelled(text)
    }

    fn path(&self, item: &str) -> Option<String> {
        let vault = vault_in(item)?;
        let is_listed = self.vaults.iter().any(|listed| listed.to_lowercase() == vault);
        (self.vaults.is_empty() || is_listed).then(|| item.to_owned())
    }
}

fn vault_in(path: &str) -> Option<&str> {
    let (vault, rest) = below("vaults", path)?.split_once('/')?;
    below("items", rest).map(|_| vault)
}
