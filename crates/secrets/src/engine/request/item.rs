//! One entry of a request: where some keys come from, and what may go wrong with them.

use std::collections::BTreeMap;
use std::time::Duration;

use lanyard_api::lanyard::SourceStatus;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Problem};
use lanyard_stores::{IssueRequest, Version};

use crate::data::key_footprint;
use crate::engine::per_cluster::ItemPath;
use crate::engine::sources::ValueForm;

#[derive(Debug)]
pub struct ItemRequest {
    pub origin: Origin,
    /// The keys to take, each with its name in the Secret. If this is empty, all are taken.
    pub keys: BTreeMap<String, String>,
    pub if_ambiguous: IfAmbiguous,
    pub if_empty: IfEmpty,
    pub if_missing: IfMissing,
}

/// A `source` is a SecretSource. One in another namespace needs a ReferenceGrant.
#[derive(Debug)]
pub enum Origin {
    /// Without a version, the latest.
    Item {
        source: Key,
        path: ItemPath,
        version: Option<Version>,
        form: ValueForm,
    },
    /// Every item below `path`.
    Folder {
        source: Key,
        path: ItemPath,
        form: ValueForm,
    },
    /// `path` is that of the item's request, and is the same for all clusters.
    Issued {
        item: IssuedItem,
        path: ItemPath,
    },
    HubSecret(Key),
    Generated(GeneratedKey),
}

/// A credential that a store issues for the owner alone.
#[derive(Clone, Debug)]
pub struct IssuedItem {
    pub source: Key,
    pub request: IssueRequest,
    /// Of the other two fields. It is a part of stored names.
    pub digest: String,
}

/// A random value that is made once.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedKey {
    pub key: String,
    pub length: usize,
    pub rotate_every: Option<Duration>,
}

/// What to do if a path names several items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfAmbiguous {
    Refuse,
    /// Uses the item that the store chose, with a warning.
    Warn,
}

/// What to do if an item has no keys. A failed script empties an item more often than a person.
#[derive(Debug)]
pub enum IfEmpty {
    Accept,
    /// Accepts it only if the status says that it was empty before. If the status does not say, only
    /// a Secret that would lose a key is refused.
    AsBefore,
    /// For a kind whose status says nothing of items.
    RefuseLossOfKeys(Problem),
}

/// What to do if there is no such item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfMissing {
    Refuse,
    /// Skips it, unless it has been delivered.
    SkipIfNew,
}

impl IssuedItem {
    pub fn new(source: Key, request: IssueRequest) -> Self {
        let parameters = request.parameters.iter().flat_map(|(name, value)| [name, value]);
        let parts = [&source.namespace, &source.name, &request.path].into_iter().chain(parameters);
        let digest = Digest::of_parts(parts).short();
        Self { source, request, digest }
    }

    /// The memory that its parameters hold: in the cached object, in the record and in the task.
    pub fn footprint(&self) -> usize {
        let parameters = self.request.parameters.iter();
        3 * parameters.map(|(name, value)| key_footprint(name) + value.len()).sum::<usize>()
    }
}

impl Origin {
    pub fn is_issued(&self) -> bool {
        matches!(self, Self::Issued { .. })
    }

    /// The SecretSource, and the path in its store.
    pub fn in_store(&self) -> Option<(&Key, &ItemPath)> {
        match self {
            Self::Item { source, path, .. } | Self::Folder { source, path, .. } => {
                Some((source, path))
            }
            Self::Issued { item, path } => Some((&item.source, path)),
            Self::HubSecret(_) | Self::Generated(_) => None,
        }
    }

    /// See [`SourceStatus::source`].
    pub fn source_name(&self) -> &str {
        match self {
            Self::Item { source, .. } | Self::Folder { source, .. } => &source.name,
            Self::Issued { item, .. } => &item.source.name,
            Self::HubSecret(_) => SourceStatus::HUB_SECRET,
            Self::Generated(_) => SourceStatus::GENERATED,
        }
    }

    /// See [`SourceStatus::path`]. Nothing of a cluster is filled in.
    pub fn path(&self) -> String {
        match self {
            Self::Item { path, .. } | Self::Folder { path, .. } => path.to_string(),
            Self::Issued { path, .. } => path.to_string(),
            Self::HubSecret(secret) => secret.to_string(),
            Self::Generated(generated) => generated.key.clone(),
        }
    }

    /// The texts that tell it from any other origin of data.
    pub(super) fn texts(&self) -> [&str; 5] {
        match self {
            Self::Item { source, path, version, form } => {
                let kind = if *form == ValueForm::AsStored { "item" } else { "extracted item" };
                let version = version.as_ref().map_or("", |version| &version.0);
                [kind, &source.namespace, &source.name, path.as_written(), version]
            }
            Self::Folder { source, path, form } => {
                let kind = if *form == ValueForm::AsStored { "folder" } else { "extracted folder" };
                [kind, &source.namespace, &source.name, path.as_written(), ""]
            }
            Self::Issued { item: IssuedItem { source, request, digest }, .. } => {
                ["issued", &source.namespace, &source.name, &request.path, digest]
            }
            Self::HubSecret(secret) => ["secret", &secret.namespace, &secret.name, "", ""],
            Self::Generated(generated) => ["generated", &generated.key, "", "", ""],
        }
    }
}
