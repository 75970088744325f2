//! `apply-replacements`: copies a field of one object into others.

use serde::Deserialize;

use super::budget::{Budget, Cost};
use super::config::Config;
use crate::error::Error;
use crate::object::Object;
use crate::path;
use crate::yaml::{IfMissing, Node, Value};

const DEFAULT_PATH: &str = "metadata.name";

#[derive(Deserialize)]
struct Replacement {
    source: Source,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    #[serde(flatten)]
    select: Selector,
    field_path: Option<String>,
    #[serde(default)]
    options: Options,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    select: Selector,
    #[serde(default)]
    reject: Vec<Selector>,
    #[serde(default)]
    field_paths: Vec<String>,
    #[serde(default)]
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    delimiter: String,
    index: i64,
    create: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    group: String,
    version: String,
    kind: String,
    name: String,
    namespace: String,
    label_selector: String,
    annotation_selector: String,
}

pub fn apply(
    config: &Config,
    objects: &mut [&mut Object],
    budget: &mut Budget,
) -> Result<(), Error> {
    let listed = config.of_kind("ApplyReplacements").and_then(|root| root.at(&["replacements"]));
    let listed =
        listed.ok_or_else(|| Error::new("it needs an ApplyReplacements with replacements"))?;
    for (index, entry) in listed.items().iter().enumerate() {
        let replaced =
            entry.decode().and_then(|replacement| replace(&replacement, objects, budget));
        replaced.map_err(|error| error.about(format!("replacements[{index}]")))?;
    }
    Ok(())
}

fn replace(
    Replacement { source, targets }: &Replacement,
    objects: &mut [&mut Object],
    budget: &mut Budget,
) -> Result<(), Error> {
    let value = source.value(objects)?;
    let cost = Cost::of(&value);
    for target in targets {
        let default = target.field_paths.is_empty().then_some(DEFAULT_PATH);
        for object in objects.iter_mut() {
            let rejected = target
                .reject
                .iter()
                .map(|selector| selector.matches(object))
                .collect::<Result<Vec<_>, _>>()?;
            if !target.select.matches(object)? || rejected.contains(&true) {
                continue;
            }
            for field in target.field_paths.iter().map(String::as_str).chain(default) {
                let replaced =
                    target.options.replace(&mut object.root, field, (&value, cost), budget);
                replaced.map_err(|error| error.about(format!("{object}: {field:.200}")))?;
            }
        }
    }
    Ok(())
}

impl Source {
    fn value(&self, objects: &mut [&mut Object]) -> Result<Node, Error> {
        let mut matched = Vec::new();
        for object in objects {
            if self.select.matches(object)? {
                matched.push(object);
            }
        }
        let [object] = &mut matched[..] else {
            return Err(Error::new(format!(
                "its source matches {} objects, and must match one",
                matched.len()
            )));
        };
        let field = self.field_path.as_deref().unwrap_or(DEFAULT_PATH);
        let found = path::find(&mut object.root, field, IfMissing::Skip)
            .filter(|node| node.value != Value::Null)
            .cloned();
        let found = found.ok_or_else(|| Error::new(format!("{object} has no {field}")))?;
        let Options { delimiter, index, .. } = &self.options;
        if delimiter.is_empty() {
            return Ok(found);
        }
        let piece = found.scalar().and_then(|whole| {
            Some(Value::from(whole.split(delimiter).nth(usize::try_from(*index).ok()?)?))
        });
        piece
            .map(Node::from)
            .ok_or_else(|| Error::new(format!("{field} of {object} has no piece {index}")))
    }
}

impl Options {
    fn replace(
        &self,
        root: &mut Node,
        field: &str,
        (value, cost): (&Node, Cost),
        budget: &mut Budget,
    ) -> Result<(), Error> {
        let depth = path::steps(field).len();
        if self.create {
            budget.spend(Cost::path(field, depth), depth)?;
        }
        // A target that lacks the field is passed over.
        let Some(target) = path::find(root, field, IfMissing::from_option(self.create)) else {
            return Ok(());
        };
        budget.spend(cost.beside(&self.delimiter), depth)?;
        self.put(target, value)
    }

    fn put(&self, target: &mut Node, value: &Node) -> Result<(), Error> {
        let text = match (target.scalar(), value.scalar()) {
            (Some(whole), Some(piece)) if !self.delimiter.is_empty() => {
                let mut pieces: Vec<_> = whole.split(&self.delimiter).collect();
                match usize::try_from(self.index) {
                    Err(_) => pieces.insert(0, &piece),
                    Ok(index) if index < pieces.len() => pieces[index] = &piece,
                    Ok(_) => pieces.push(&piece),
                }
                pieces.join(&self.delimiter)
            }
            _ if !self.delimiter.is_empty() => return Err(Error::new("a delimiter needs scalars")),
            (Some(_), Some(text)) if target.value != Value::Null => text,
            _ => {
                target.value = value.value.clone();
                return Ok(());
            }
        };
        // Text stays text, and a number becomes one again.
        let typed = !matches!(target.value, Value::Text(_) | Value::Null);
        target.value = if typed { Value::plain(&text) } else { Value::Text(text) };
        Ok(())
    }
}

impl Selector {
    fn matches(&self, object: &Object) -> Result<bool, Error> {
        let (group, version) = object.group_version();
        let namespace =
            Some(object.namespace()).filter(|name| !name.is_empty()).unwrap_or("default");
        let fields = [
            (&self.group, group),
            (&self.version, version),
            (&self.kind, object.kind()),
            (&self.name, object.name()),
            (&self.namespace, namespace),
        ];
        let mut matches = fields.iter().all(|(wanted, found)| wanted.is_empty() || wanted == found);
        for (map, selector) in
            [("labels", &self.label_selector), ("annotations", &self.annotation_selector)]
        {
            if selector.contains('(') {
                return Err(Error::new(
                    "a selector may use =, != and names, but not `in` or `notin`",
                ));
            }
            let terms = selector.split(',').map(str::trim).filter(|term| !term.is_empty());
            matches &=
                terms.into_iter().all(|term| holds(term, |key| object.meta(map, key.trim())));
        }
        Ok(matches)
    }
}

fn holds(term: &str, value_of: impl Fn(&str) -> Option<String>) -> bool {
    let is = |key, value: &str| {
        value_of(key).is_some_and(|found| found == value.trim_start_matches('=').trim())
    };
    match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
        (Some((key, value)), ..) => !is(key, value),
        (_, Some((key, value)), _) => is(key, value),
        (.., Some(key)) => value_of(key).is_none(),
        _ => value_of(term).is_some(),
    }
}
