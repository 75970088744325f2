//! A package's Kptfile, and what it says about its pipeline.

use std::collections::BTreeMap;

use lanyard_document::{Document, check_comments};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::Error;
use crate::object::Object;
use crate::yaml::{self, IfMissing, Node, Value};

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
    merged.set("metadata/name", ours.name(), IfMissing::Skip);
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

/// As much of a Kptfile as is checked.
#[derive(Deserialize)]
struct Kptfile {
    pipeline: Option<Pipeline>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pipeline {
    mutators: Option<Vec<Function>>,
    validators: Option<Vec<Function>>,
}

/// The mutators of a Kptfile, and then its validators.
pub fn pipeline(kptfile: &Object) -> Result<Vec<Function>, Error> {
    if let Some((_, source)) = &kptfile.source {
        check_comments(source.text()).map_err(|error| as_written(kptfile, &error))?;
    }
    let Some(node) = kptfile.root.at(&["pipeline"]).filter(|node| !is_empty(node)) else {
        return Ok(Vec::new());
    };
    let mut filled = node.clone();
    drop_empty_fields(&mut filled);
    let pipeline = filled.decode::<Pipeline>().map_err(|_| explain(kptfile))?;
    let functions = pipeline.entries().map(|(list, index, function)| {
        if function.flaw().is_some() {
            return Err(explain(kptfile));
        }
        let entry = node.at(&[list]).and_then(|list| list.items().get(index));
        Ok(Function {
            data: entry.and_then(|entry| entry.at(&["configMap"])).cloned(),
            validates: list == "validators",
            ..function
        })
    });
    functions.collect()
}

/// People write "nothing" in each of these ways, whatever the field's type.
fn is_empty(node: &Node) -> bool {
    match &node.value {
        Value::List(items) => items.is_empty(),
        Value::Map(fields) => fields.is_empty(),
        _ => node.scalar().is_some_and(|text| text.is_empty()),
    }
}

/// Leaves labels and annotations whole, since a selector may ask for an empty value.
fn drop_empty_fields(node: &mut Node) {
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(drop_empty_fields),
        Value::Map(fields) => {
            fields.retain(|_, field| !is_empty(field));
            let lists = fields.values_mut().filter(|field| field.fields().is_none());
            lists.for_each(drop_empty_fields);
        }
        _ => {}
    }
}

/// Why a pipeline was refused. The tree knows no lines, so the text is read again.
fn explain(kptfile: &Object) -> Error {
    let written = kptfile.source.as_ref().and_then(|(_, source)| check(source.text()).err());
    if let Some(error) = written {
        return as_written(kptfile, &error);
    }
    // A variant or a function has added the mistake, so it is on no line of any file.
    let error = match check(&yaml::emit(&kptfile.root)) {
        Err(error) => Error::new(error.without_position()),
        Ok(()) => {
            Error::new("pipeline: an entry or a selector's label is empty; fill or delete it")
        }
    };
    error.about(&kptfile.path)
}

fn check(text: &str) -> Result<(), lanyard_document::Error> {
    let document = Document::parse(text.as_bytes())?;
    let pipeline = document.decode::<Kptfile>()?.pipeline.unwrap_or_default();
    pipeline.entries().try_for_each(|(list, index, function)| match function.flaw() {
        Some(cause) => Err(document.error(&format!("pipeline.{list}[{index}]"), cause)),
        None => Ok(()),
    })
}

/// An error in the text of the Kptfile's own document, which comments and `---` may precede.
fn as_written(kptfile: &Object, error: &lanyard_document::Error) -> Error {
    let from = if kptfile.position().1 == 0 { "" } else { ", counting from its ---" };
    Error::new(error).about(format!("{}{from}", kptfile.path))
}

impl Pipeline {
    /// Each function, after the name of its list and its index there.
    fn entries(self) -> impl Iterator<Item = (&'static str, usize, Function)> {
        let lists = [("mutators", self.mutators), ("validators", self.validators)];
        lists.into_iter().flat_map(|(list, functions)| {
            functions
                .into_iter()
                .flatten()
                .enumerate()
                .map(move |(index, function)| (list, index, function))
        })
    }
}

impl Function {
    fn flaw(&self) -> Option<&'static str> {
        if self.image.is_some() == self.exec.is_some() {
            Some("give exactly one of image and exec")
        } else if self.config_path.is_some() && self.config_map.is_some() {
            Some("give only one of configPath and configMap")
        } else {
            None
        }
    }

    /// Its image or its command.
    pub fn name(&self) -> &str {
        self.image.as_deref().or(self.exec.as_deref()).unwrap_or_default()
    }

    /// Whether the function's selectors and exclusions let it see `object`.
    pub fn takes(&self, object: &Object) -> bool {
        let excludes =
            |selector: &Selector| *selector != Selector::default() && selector.matches(object);
        (self.selectors.is_empty()
            || self.selectors.iter().any(|selector| selector.matches(object)))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{File, Package};

    fn read(head: &str, pipeline: &str) -> Result<Vec<Function>, Error> {
        let text = format!("{head}apiVersion: kpt.dev/v1\nkind: Kptfile\npipeline:\n  {pipeline}");
        let mut package = Package::default();
        package.insert(NAME, File { bytes: text.into_bytes().into(), mode: File::PLAIN }).unwrap();
        super::pipeline(&package.kptfile().unwrap())
    }

    #[test]
    fn an_empty_field_is_as_good_as_none() {
        for empty in ["", "[]", "{}", "''"] {
            for pipeline in [empty.to_owned(), format!("mutators: {empty}")] {
                assert!(read("", &pipeline).unwrap().is_empty(), "{pipeline}");
            }
            let one =
                read("", &format!("mutators:\n  - image: a\n    selectors: {empty}")).unwrap();
            assert_eq!((one.len(), one[0].selectors.len()), (1, 0));
        }
        let one = read("", "mutators: [{image: a, selectors: [{labels: {b: ''}}]}]").unwrap();
        assert_eq!(one[0].selectors[0].labels["b"], "");
    }

    #[test]
    fn a_mistake_in_a_pipeline_is_located_and_not_quoted() {
        let cases = [
            (
                "",
                "mutators: {image: hunter2}",
                "Kptfile: line 4, column 13: pipeline.mutators: exp",
            ),
            (
                "",
                "mutator: [hunter2]",
                "Kptfile: line 4, column 3: pipeline: unknown field mutator",
            ),
            (
                "",
                "validators: [{name: hunter2}]",
                "line 4, column 16: pipeline.validators[0]: give",
            ),
            ("", "mutators: [/* hunter2 */ a]", "line 4, column 14: this is not a comment"),
            ("# Ours.\n---\n", "- hunter2", "Kptfile, counting from its ---: line 5"),
        ];
        for (head, pipeline, expected) in cases {
            let error = read(head, pipeline).unwrap_err().to_string();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
