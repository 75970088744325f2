//! How a store spells the items that a source reads. No I/O.

use lanyard_api::lanyard::SecretSourceSpec;

const DEFAULT_MOUNT: &str = "secret";

/// Stands for a mount and a prefix that are not known.
const UNKNOWN_FOLDER: &str = "?";

/// The part of a store that one source covers.
pub enum StoreLayout<'a> {
    Vault {
        namespace: &'a str,
        mount: &'a str,
        prefix: &'a str,
        /// Whether the API has `data/` after the mount.
        is_versioned: bool,
    },
    /// With no vaults, all that the token can read.
    Connect { vaults: &'a [String] },
    /// The source is deleted, or the caller may not read it.
    Unknown,
}

impl<'a> StoreLayout<'a> {
    /// The pattern names every field, so that a new store cannot be forgotten here.
    pub fn of(spec: &'a SecretSourceSpec) -> Option<Self> {
        let SecretSourceSpec { vault, one_password_connect, refresh_interval: _ } = spec;
        let folder = |text: &'a Option<String>, default: &'static str| -> &'a str {
            text.as_deref().unwrap_or(default).trim_matches('/')
        };
        let vault = vault.as_ref().map(|vault| Self::Vault {
            namespace: folder(&vault.namespace, ""),
            mount: folder(&vault.mount, DEFAULT_MOUNT),
            prefix: folder(&vault.path_prefix, ""),
            is_versioned: vault.kv_version != Some(1),
        });
        vault.or(one_password_connect
            .as_ref()
            .map(|connect| Self::Connect { vaults: &connect.vaults }))
    }

    /// The one spelling of the item that a spec calls `path`.
    pub fn item(&self, path: &str) -> String {
        match self {
            Self::Vault { mount, prefix: "", .. } => format!("{mount}/{path}"),
            Self::Vault { mount, prefix, .. } => format!("{mount}/{prefix}/{path}"),
            Self::Connect { .. } => path.to_lowercase(),
            Self::Unknown => format!("{UNKNOWN_FOLDER}/{path}"),
        }
    }

    /// The same for `text`, if that is how the store's own tools or policies spell an item.
    pub fn item_spelled(&self, text: &str) -> Option<String> {
        let &Self::Vault { namespace, mount, prefix, is_versioned } = self else {
            return vault_in(text).map(|_| self.item(text));
        };
        let text = below("v1", text).unwrap_or(text);
        let text = below(namespace, text).unwrap_or(text);
        let Some(in_engine) = below(mount, text) else {
            // As with `vault kv get -mount`.
            return below(prefix, text).map(|path| self.item(path));
        };
        let bare = below("data", in_engine).or(below("metadata", in_engine));
        Some(format!("{mount}/{}", bare.filter(|_| is_versioned).unwrap_or(in_engine)))
    }

    /// What a spec calls `item`, if the source covers it.
    pub fn path<'i>(&self, item: &'i str) -> Option<&'i str> {
        match self {
            Self::Vault { mount, prefix: "", .. } => below(mount, item),
            Self::Vault { mount, prefix, .. } => below(prefix, below(mount, item)?),
            Self::Connect { vaults } => {
                let vault = vault_in(item)?;
                let is_listed = vaults.iter().any(|listed| listed.to_lowercase() == vault);
                (vaults.is_empty() || is_listed).then_some(item)
            }
            Self::Unknown => below(UNKNOWN_FOLDER, item),
        }
    }
}

/// The rest of `path`, if it is in `folder`.
pub fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

fn vault_in(path: &str) -> Option<&str> {
    let (vault, rest) = below("vaults", path)?.split_once('/')?;
    below("items", rest).map(|_| vault)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn path_for(spec: &Value, text: &str) -> Option<String> {
        let spec: SecretSourceSpec = serde_json::from_value(spec.clone()).unwrap();
        let layout = StoreLayout::of(&spec)?;
        layout.path(&layout.item_spelled(text)?).map(str::to_owned)
    }

    #[test]
    fn a_source_covers_what_is_below_its_mount_and_prefix_in_any_spelling() {
        let vault = |mut fields: Value| {
            (fields["address"], fields["auth"]) = (json!("https://vault.example"), json!({}));
            json!({"vault": fields})
        };
        let team = vault(json!({"pathPrefix": "/team/", "namespace": "org"}));
        let old = vault(json!({"mount": "kv/old", "kvVersion": 1}));
        let connect = json!({"onePasswordConnect": {
            "address": "https://connect.example", "tokenSecretRef": {"name": "t"}, "vaults": ["Shop"],
        }});
        let cases = [
            (&team, "secret/team/apps/db", Some("apps/db")),
            (&team, "secret/data/team/apps/db", Some("apps/db")),
            (&team, "v1/org/secret/metadata/team/db", Some("db")),
            (&team, "team/db", Some("db")),
            (&team, "secret/team-b/db", None),
            (&team, "secrets/team/db", None),
            (&team, "secret/team", None),
            (&team, "db", None),
            (&old, "kv/old/data/db", Some("data/db")),
            (&old, "db", None),
            (&connect, "vaults/SHOP/items/Db", Some("vaults/shop/items/db")),
            (&connect, "vaults/other/items/db", None),
            (&connect, "secret/db", None),
        ];
        for (spec, text, expected) in cases {
            assert_eq!(path_for(spec, text).as_deref(), expected, "{text}");
        }
    }
}
