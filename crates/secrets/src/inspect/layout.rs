//! How items are spelled where the store cannot say. No I/O.

use lanyard_stores::{ItemLayout, below};

/// Stands for a mount and a prefix that are not known.
const UNKNOWN_FOLDER: &str = "?";

/// The layout of a source that is deleted, or that the caller may not read.
pub struct UnknownStore;

impl ItemLayout for UnknownStore {
    fn item(&self, path: &str) -> String {
        format!("{UNKNOWN_FOLDER}/{path}")
    }

    fn item_spelled(&self, _: &str) -> Option<String> {
        None
    }

    fn path(&self, item: &str) -> Option<String> {
        below(UNKNOWN_FOLDER, item).map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use lanyard_api::lanyard::SecretSourceSpec;
    use serde_json::{Value, json};

    fn path_for(spec: &Value, text: &str) -> Option<String> {
        let spec: SecretSourceSpec = serde_json::from_value(spec.clone()).unwrap();
        let layout = lanyard_stores::config(&spec).ok()?;
        layout.path(&layout.item_spelled(text)?)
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
