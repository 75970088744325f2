//! A package's Kptfile, and what it says about its pipeline.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Error, Node, Object};

pub const NAME: &str = "Kptfile";

/// Whether `path` is a Kptfile's.
pub fn is_at(path: &str) -> bool {
    folder_of(path).is_some()
}

/// The folder of the package whose Kptfile is at `path`: empty, or ending in a slash.
pub fn folder_of(path: &str) -> Option<&str> {
    path.strip_suffix(NAME).filter(|folder| folder.is_empty() || folder.ends_with('/'))
}

/// The Kptfile of the package itself.
pub fn root(objects: &mut [Object]) -> Result<&mut Object, Error> {
    let root = objects.iter_mut().find(|object| object.path == NAME);
    root.ok_or_else(|| Error::new("its Kptfile is missing, or has no apiVersion and kind"))
}

/// Whether the field at `path` says which package this is, and so never comes from upstream.
pub fn is_own(path: &str) -> bool {
    path == "metadata.name" || path.starts_with("upstream")
}

/// Puts those fields of `ours` back in `merged`.
pub fn keep_own(merged: &mut Object, ours: &Object) {
    merged.set("metadata/name", ours.name(), false);
    for field in ["upstream", "upstreamLock"] {
        merged.root.put(field, ours.root.at(&[field]).cloned());
    }
}

/// One entry of a pipeline.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Function {
    pub image: Option<String>,
    pub exec: Option<String>,
    pub config_path: Option<String>,
    /// Its `configMap`, whose values are text however they were written.
    #[serde(skip)]
    pub data: Option<Node>,
    /// Whether it is a validator, and so changes nothing.
    #[serde(skip)]
    pub validates: bool,
    config_map: Option<IgnoredAny>,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    #[serde(rename = "tag")]
    _tag: IgnoredAny,
    selectors: Vec<Selector>,
    exclude: Vec<Selector>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Selector {
    api_version: String,
    kind: String,
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

/// The mutators of a Kptfile, and then its validators.
pub fn pipeline(kptfile: &Object) -> Result<Vec<Function>, Error> {
    let mut all = functions(kptfile, "mutators")?;
    all.extend(functions(kptfile, "validators")?);
    Ok(all)
}

fn functions(kptfile: &Object, list: &str) -> Result<Vec<Function>, Error> {
    let read = |(index, entry): (usize, &Node)| {
        let place = format!("{}: pipeline.{list}[{index}]", kptfile.path);
        let function: Function = entry.decode().map_err(|error| error.about(&place))?;
        if function.image.is_some() == function.exec.is_some() {
            return Err(Error::new("give exactly one of image and exec").about(place));
        }
        if function.config_path.is_some() && function.config_map.is_some() {
            return Err(Error::new("give only one of configPath and configMap").about(place));
        }
        Ok(Function {
            data: entry.at(&["configMap"]).cloned(),
            validates: list == "validators",
            ..function
        })
    };
    let entries = kptfile.root.at(&["pipeline", list]).map_or(&[][..], Node::items);
    entries.iter().enumerate().map(read).collect()
}

impl Function {
    /// Its image or its command.
    pub fn name(&self) -> &str {
        self.image.as_deref().or(self.exec.as_deref()).unwrap_or_default()
    }

    /// Whether it is given `object`.
    pub fn takes(&self, object: &Object) -> bool {
        let excludes = |it: &Selector| *it != Selector::default() && it.matches(object);
        (self.selectors.is_empty() || self.selectors.iter().any(|it| it.matches(object)))
            && !self.exclude.iter().any(excludes)
    }
}

impl Selector {
    fn matches(&self, object: &Object) -> bool {
        let fields = [
            (&self.api_version, object.api_version()),
            (&self.kind, object.kind()),
            (&self.name, object.name()),
            (&self.namespace, object.namespace()),
        ];
        let has = |map, wanted: &BTreeMap<String, String>| {
            wanted.iter().all(|(key, value)| object.meta(map, key).as_ref() == Some(value))
        };
        fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found)
            && has("labels", &self.labels)
            && has("annotations", &self.annotations)
    }
}
