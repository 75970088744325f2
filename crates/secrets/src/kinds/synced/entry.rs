//! From one entry of a SyncedSecret's `from` to the engine's request for it. No I/O.

use kube::ResourceExt;
use lanyard_api::lanyard::{Generate, SourceItem, SyncedSecret};
use lanyard_runtime::duration::{DurationRange, seconds, years};
use lanyard_runtime::{Key, Problem, Reason};
use lanyard_stores::Version;

use crate::engine::per_cluster::ItemPath;
use crate::engine::request::{GeneratedKey, IfAmbiguous, IfEmpty, IfMissing, ItemRequest, Origin};

const DEFAULT_LENGTH: u32 = 32;
const ROTATIONS: DurationRange = DurationRange::new(seconds(1), years(10)).such_as("720h");

pub fn item_request(synced: &SyncedSecret, from: &SourceItem) -> Result<ItemRequest, Problem> {
    let allows_empty = synced.spec.target.as_ref().and_then(|target| target.allow_empty);
    Ok(ItemRequest {
        origin: origin(synced, from)?,
        keys: from.keys.clone(),
        if_ambiguous: IfAmbiguous::Refuse,
        if_empty: if allows_empty == Some(true) { IfEmpty::Accept } else { IfEmpty::AsBefore },
        if_missing: if from.optional == Some(true) {
            IfMissing::SkipIfNew
        } else {
            IfMissing::Refuse
        },
    })
}

fn origin(synced: &SyncedSecret, from: &SourceItem) -> Result<Origin, Problem> {
    let key = |namespace: &Option<String>, name: &String| {
        let namespace = namespace.clone().filter(|namespace| !namespace.is_empty());
        Key::new(namespace.or_else(|| synced.namespace()).unwrap_or_default(), name)
    };
    let SourceItem { source_ref, path, folder, secret_ref, generate, version, keys, optional } =
        from;
    let source = source_ref.as_ref().map(|source| key(&source.namespace, &source.name));
    let version = version.map(i64::unsigned_abs).map(Version::from);
    let is_whole = keys.is_empty();
    match (source, path, folder, secret_ref, generate, version) {
        (Some(source), Some(path), None, None, None, version) => {
            Ok(Origin::Item { source, path: ItemPath::parse(path)?, version })
        }
        (Some(source), None, Some(folder), None, None, None) if is_whole => {
            Ok(Origin::Folder { source, path: ItemPath::parse(folder)? })
        }
        (None, None, None, Some(secret), None, None) => {
            Ok(Origin::HubSecret(key(&secret.namespace, &secret.name)))
        }
        (None, None, None, None, Some(generate), None) if is_whole && *optional != Some(true) => {
            generated(generate).map(Origin::Generated)
        }
        _ => Err(Problem::new(Reason::InvalidSpec, "its fields do not go together").fix(
            "write sourceRef and path, sourceRef and folder, secretRef, or generate; version is for path, and keys for path and secretRef",
        )),
    }
}

fn generated(Generate { key, length, rotate_every }: &Generate) -> Result<GeneratedKey, Problem> {
    let parse = |text: &String| {
        ROTATIONS.parse(text).map_err(|fix| {
            Problem::new(Reason::InvalidSpec, format!("rotateEvery {text:?} is not valid")).fix(fix)
        })
    };
    Ok(GeneratedKey {
        key: key.clone(),
        length: length.unwrap_or(DEFAULT_LENGTH) as usize,
        rotate_every: rotate_every.as_ref().map(parse).transpose()?,
    })
}
