//! What differs from one run to the next, which a recording holds as `%{name}`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use lanyard_runtime::digest::Digest;

use super::world::World;

/// Signs of something that would not hold in another run: an address, a certificate in PEM and in
/// base64, and the tokens of Kubernetes and of Vault.
const PERISHABLE: [&str; 5] =
    ["127.0.0.1:", "BEGIN CERTIFICATE-", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0t", "eyJhbGci", "hvs."];

#[derive(Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// The addresses and authorities of the servers, and Vault's token.
    pub fn of(world: &World) -> Self {
        let mut variables = Self::default();
        variables.set("git.url", world.git.url());
        variables.set("vault.url", world.vault.address());
        variables.set("vault.token", &world.vault_token);
        variables.set("edge.url", world.edge.server());
        variables.set_pem("edge.ca", world.edge.ca_pem());
        variables.set("edge.ca|sha256", &Digest::of(world.edge.ca_pem().as_bytes()).hex());
        variables
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// Also in base64, as kubeconfigs and resources hold it.
    pub fn set_pem(&mut self, name: &str, pem: &str) {
        self.set(name, pem);
        self.set(&format!("{name}|base64"), &BASE64_STANDARD.encode(pem));
    }

    /// `text` with a name in the place of each value.
    pub fn hide(&self, text: &str) -> Result<String> {
        ensure!(!text.contains("%{"), "this would be taken for a variable: {text}");
        // One address may be the start of another.
        let mut longest_first = Vec::from_iter(&self.0);
        longest_first.sort_by_key(|(_, value)| Reverse(value.len()));
        let mut text = text.to_owned();
        for (name, value) in longest_first {
            text = text.replace(value, &format!("%{{{name}}}"));
        }
        let left = PERISHABLE.iter().find(|sign| text.contains(*sign));
        ensure!(left.is_none(), "no variable stands for the {left:?} in {text}");
        Ok(text)
    }

    /// The reverse of [`Variables::hide`].
    pub fn fill(&self, text: &str) -> Result<String> {
        names_in(text).try_fold(text.to_owned(), |filled, name| {
            let value = self.0.get(name).with_context(|| format!("%{{{name}}} has no value"))?;
            Ok(filled.replace(&format!("%{{{name}}}"), value))
        })
    }
}

/// The variables that `text` uses.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("%{").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}
