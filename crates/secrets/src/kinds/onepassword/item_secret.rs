//! A Secret that holds one whole 1Password item, as both kinds ask for it. No I/O.

use k8s_openapi::api::core::v1::ObjectReference;
use lanyard_api::onepassword::{IGNORE_TAG, ITEM_PATH, ITEM_VERSION};
use lanyard_runtime::{Problem, Reason};

use super::tokens::onepassword_source;
use crate::engine::composition::DataOutcome;
use crate::engine::per_cluster::ItemPath;
use crate::engine::request::{IfAmbiguous, IfEmpty, IfMissing, ItemRequest, Origin, SecretRequest};
use crate::engine::sources::{Item, ValueForm};
use crate::engine::writer::{DataPolicy, History, SecretMeta, StringMap};

pub fn request(
    secret: SecretMeta,
    object: ObjectReference,
    path: &str,
    history: History,
) -> SecretRequest {
    let cause = format!("{path} has become empty, so the data stays as it is");
    let emptied = Problem::new(Reason::InvalidData, cause).fix("restore the item's fields");
    let source = onepassword_source(&secret.owner.key.namespace);
    let item = ItemRequest {
        origin: Origin::Item {
            source,
            path: ItemPath::literal(path),
            version: None,
            form: ValueForm::AsStored,
        },
        keys: [].into(),
        if_ambiguous: IfAmbiguous::Warn,
        // Neither kind has a status that says whether the item had keys.
        if_empty: IfEmpty::RefuseLossOfKeys(emptied),
        if_missing: IfMissing::Refuse,
    };
    // The old values are of no use once the path changes.
    SecretRequest {
        lineage: path.to_owned(),
        ..SecretRequest::new(secret, object, vec![item], history)
    }
}

/// The annotations that the 1Password operator puts on a Secret.
pub fn annotations_for(item: &Item) -> StringMap {
    let path = item.metadata.canonical_path.clone().map(|path| (ITEM_PATH.to_owned(), path));
    let version = item.metadata.version.as_ref();
    let version = version.map(|version| (ITEM_VERSION.to_owned(), version.to_string()));
    path.into_iter().chain(version).collect()
}

/// What a status adds to "current". Only 1Password's tag freezes an item, whichever kind reads it.
pub fn data_notes(data: &DataOutcome) -> impl Iterator<Item = String> {
    let frozen = (data.policy == DataPolicy::KeepExisting)
        .then(|| format!("its data is not updated while an item has the tag {IGNORE_TAG}"));
    frozen.into_iter().chain(data.warnings.iter().cloned())
}
