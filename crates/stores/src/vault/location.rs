//! Where a source's items are. No I/O.

use lanyard_vault::{KvEngine, KvVersion, Path};

/// The part of Vault that a source reads.
pub struct Location {
    pub engine: KvEngine,
    pub prefix: Option<Path>,
}

/// What is asked of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// One version of the item, or the latest.
    Read(Option<u64>),
    List,
}

impl Location {
    /// The item at `path`, as the engine names it.
    pub fn in_engine(&self, path: &Path) -> Path {
        self.prefix.as_ref().map_or_else(|| path.clone(), |prefix| prefix.join(path))
    }

    /// The same item or folder as the API and a policy name it.
    pub fn in_policy(&self, path: &Path, access: Access) -> String {
        match access {
            Access::Read(_) => self.engine.api_path(&self.in_engine(path)),
            Access::List => format!("{}/", self.engine.list_path(&self.in_engine(path))),
        }
    }

    /// The rules of a policy that allow `access`. For a folder they cover the subfolders too.
    pub fn rule(&self, path: &Path, access: Access) -> String {
        let path = self.in_policy(path, access);
        match access {
            Access::Read(_) => format!(r#"path "{path}" {{ capabilities = ["read"] }}"#),
            // In version 1 these rules govern the items too, and override any with a shorter path.
            // Unless the folder has a rule of its own, Vault takes a shorter one that only reads.
            Access::List if self.engine.version == KvVersion::One => format!(
                r#"path "{path}" {{ capabilities = ["list"] }} path "{path}*" {{ capabilities = ["list", "read"] }}"#
            ),
            Access::List => format!(r#"path "{path}*" {{ capabilities = ["list"] }}"#),
        }
    }

    /// What was meant, if `path` or the prefix starts with parts that Lanyard adds itself. This
    /// looks only at the text, so it tells nothing about what exists.
    pub fn correction(&self, path: &Path) -> Option<String> {
        let added = ["v1", self.engine.mount.as_str(), "data", "metadata"];
        let prefix = self.prefix.as_ref().map(Path::as_str);
        let meant = without_leading(path.as_str(), added.into_iter().chain(prefix));
        if meant != path.as_str() {
            return Some(format!("write the path as {meant}"));
        }
        let written = format!("{}/", prefix?);
        match without_leading(&written, added).trim_end_matches('/') {
            meant if Some(meant) == prefix => None,
            "" => Some("remove pathPrefix".to_owned()),
            meant => Some(format!("set pathPrefix: {meant}")),
        }
    }
}

/// Takes off each of `folders` in turn, where `path` starts with it.
fn without_leading<'a, 'b>(path: &'a str, folders: impl IntoIterator<Item = &'b str>) -> &'a str {
    folders.into_iter().fold(path, |rest, folder| {
        rest.strip_prefix(folder).and_then(|below| below.strip_prefix('/')).unwrap_or(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_path_or_prefix_is_corrected() {
        let db = Some("write the path as apps/db");
        let cases = [
            (None, "apps/db", None),
            (None, "secrets/database", None),
            (None, "data", None),
            (None, "secret/data/apps/db", db),
            (None, "secret/apps/db", db),
            (None, "data/apps/db", db),
            (None, "v1/secret/metadata/apps/db", db),
            (Some("team"), "apps/db", None),
            (Some("team"), "team/apps/db", db),
            (Some("team"), "secret/data/team/apps/db", db),
            (Some("secret/data/team"), "db", Some("set pathPrefix: team")),
            (Some("data"), "db", Some("remove pathPrefix")),
        ];
        for (prefix, path, expected) in cases {
            let engine = KvEngine { mount: "secret".parse().unwrap(), version: KvVersion::Two };
            let location = Location { engine, prefix: prefix.map(|text| text.parse().unwrap()) };
            assert_eq!(location.correction(&path.parse().unwrap()).as_deref(), expected, "{path}");
        }
    }
}
