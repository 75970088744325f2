//! From one entry of a SyncedSecret's `from` to the engine's request for it. No I/O.

use kube::ResourceExt;
use lanyard_api::lanyard::{Generate, Issue, SourceItem, SyncedSecret};
use lanyard_runtime::duration::{DurationRange, seconds, years};
use lanyard_runtime::{Key, Problem, Reason};
use lanyard_stores::{IssueRequest, Version};

use crate::engine::per_cluster::ItemPath;
use crate::engine::request::{
    GeneratedKey, IfAmbiguous, IfEmpty, IfMissing, IssuedItem, ItemRequest, Origin,
};
use crate::engine::sources::ValueForm;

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
    let SourceItem {
        source_ref, path, folder, issue, secret_ref, generate, keys, optional, ..
    } = from;
    let source = source_ref.as_ref().map(|source| key(&source.namespace, &source.name));
    let (version, form) = (version(from)?, form(from)?);
    let is_whole = keys.is_empty();
    match (source, path, folder, secret_ref, generate, version, issue) {
        (Some(source), None, None, None, None, None, Some(issue)) if *optional != Some(true) => {
            issued(source, issue)
        }
        (Some(source), Some(path), None, None, None, version, None) => {
            Ok(Origin::Item { source, path: ItemPath::parse(path)?, version, form })
        }
        (Some(source), None, Some(folder), None, None, None, None) if is_whole => {
            Ok(Origin::Folder { source, path: ItemPath::parse(folder)?, form })
        }
        (None, None, None, Some(secret), None, None, None) => {
            Ok(Origin::HubSecret(key(&secret.namespace, &secret.name)))
        }
        (None, None, None, None, Some(generate), None, None) if is_whole && *optional != Some(true) => {
            generated(generate).map(Origin::Generated)
        }
        _ => Err(Problem::new(Reason::InvalidSpec, "its fields do not go together").fix(
            "write sourceRef and path, sourceRef and folder, sourceRef and issue, secretRef, or generate; version and versionId are for path, keys for path, issue and secretRef, and optional is not for issue or generate",
        )),
    }
}

fn version(from: &SourceItem) -> Result<Option<Version>, Problem> {
    match (from.version, &from.version_id) {
        (Some(_), Some(_)) => {
            Err(Problem::new(Reason::InvalidSpec, "version and versionId both name a version")
                .fix("keep one"))
        }
        (Some(number), None) => Ok(Some(number.unsigned_abs().into())),
        (None, id) => Ok(id.clone().map(Version)),
    }
}

fn form(from: &SourceItem) -> Result<ValueForm, Problem> {
    if from.extract != Some(true) {
        Ok(ValueForm::AsStored)
    } else if from.path.is_some() || from.folder.is_some() {
        Ok(ValueForm::JsonObject)
    } else {
        Err(Problem::new(Reason::InvalidSpec, "extract goes only with path or folder")
            .fix("remove it"))
    }
}

fn issued(source: Key, Issue { path, parameters }: &Issue) -> Result<Origin, Problem> {
    if parameters.values().chain([path]).any(|text| text.contains("{{")) {
        let cause = "all clusters share one issued credential, so issue cannot have a cluster's name or label";
        return Err(Problem::new(Reason::InvalidSpec, cause).fix("write one SyncedSecret for each"));
    }
    let request = IssueRequest { path: path.clone(), parameters: parameters.clone() };
    Ok(Origin::Issued { item: IssuedItem::new(source, request), path: ItemPath::literal(path) })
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
