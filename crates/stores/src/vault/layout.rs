//! How Vault's tools and policies spell an item. No I/O.

use lanyard_api::lanyard::VaultProvider;

use super::route;
use crate::layout::{ItemLayout, below};

impl ItemLayout for VaultProvider {
    fn item(&self, path: &str) -> String {
        issued(self, path).unwrap_or_else(|| format!("{}/{path}", top(self)))
    }

    fn item_spelled(&self, text: &str) -> Option<String> {
        let text = below("v1", text).unwrap_or(text);
        let text = below(folder(&self.namespace), text).unwrap_or(text);
        if let Some(path) = issued(self, text) {
            return Some(path);
        }
        let Some(in_engine) = below(mount(self), text) else {
            // As with `vault kv get -mount`.
            return below(folder(&self.path_prefix), text).map(|path| self.item(path));
        };
        let bare = below("data", in_engine).or(below("metadata", in_engine));
        let bare = bare.filter(|_| self.kv_version != Some(1));
        Some(format!("{}/{}", mount(self), bare.unwrap_or(in_engine)))
    }

    fn path(&self, item: &str) -> Option<String> {
        issued(self, item).or_else(|| below(&top(self), item).map(str::to_owned))
    }
}

/// `path`, if the source may issue there. Neither the mount nor the prefix is put before it.
fn issued(vault: &VaultProvider, path: &str) -> Option<String> {
    route::is_listed(vault, path).then(|| path.to_owned())
}

/// The folder that every path of the source is in.
fn top(vault: &VaultProvider) -> String {
    match folder(&vault.path_prefix) {
        "" => mount(vault).to_owned(),
        prefix => format!("{}/{prefix}", mount(vault)),
    }
}

fn mount(vault: &VaultProvider) -> &str {
    vault.mount.as_deref().unwrap_or("secret").trim_matches('/')
}

fn folder(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default().trim_matches('/')
}
