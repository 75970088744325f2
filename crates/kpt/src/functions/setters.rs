//! `apply-setters`: fills the `${name}` patterns in `# kpt-set:` comments.

use std::collections::BTreeMap;

use regex::Regex;

use super::budget::{Budget, Cost};
use super::config::{Config, pairs};
use crate::error::Error;
use crate::object::Object;
use crate::yaml::{Node, Value, parse};

type Setters<'a> = BTreeMap<&'a str, String>;

pub fn apply(
    config: &Config,
    objects: &mut [&mut Object],
    budget: &mut Budget,
) -> Result<(), Error> {
    let setters = Setters::from_iter(pairs(config.data())?);
    for object in objects {
        visit(&mut object.root, 0, &setters, budget).map_err(|error| error.about(&object))?;
    }
    Ok(())
}

fn visit(
    node: &mut Node,
    depth: usize,
    setters: &Setters,
    budget: &mut Budget,
) -> Result<(), Error> {
    let note = node.note.clone().unwrap_or_default();
    if let Some(pattern) = note.strip_prefix("kpt-set:").map(str::trim) {
        let parts = split(pattern);
        if parts.iter().filter_map(|(_, name)| *name).any(|name| setters.contains_key(name)) {
            return set(node, depth, &parts, setters, budget).map_err(|error| error.about(pattern));
        }
    }
    let enter = |member| visit(member, depth + 1, setters, budget);
    match &mut node.value {
        Value::List(items) => items.iter_mut().try_for_each(enter),
        Value::Map(fields) => fields.values_mut().try_for_each(enter),
        _ => Ok(()),
    }
}

/// A pattern as literal text, each piece with the setter that follows it.
fn split(mut pattern: &str) -> Vec<(&str, Option<&str>)> {
    let mut parts = Vec::new();
    while let Some((text, (name, rest))) =
        pattern.split_once("${").and_then(|(text, rest)| Some((text, rest.split_once('}')?)))
    {
        parts.push((text, Some(name)));
        pattern = rest;
    }
    parts.push((pattern, None));
    parts
}

fn set(
    node: &mut Node,
    depth: usize,
    parts: &[(&str, Option<&str>)],
    setters: &Setters,
    budget: &mut Budget,
) -> Result<(), Error> {
    let Some(current) = node.scalar() else {
        let ([("", Some(name)), ("", None)], Value::List(_)) = (parts, &node.value) else {
            return Err(Error::new("only a list, with one setter alone, can be set whole"));
        };
        node.value = match parse(setters.get(name).map_or("", String::as_str)) {
            Ok(None) => Value::List(Vec::new()),
            Ok(Some((list @ Node { value: Value::List(_), .. }, _))) => {
                budget.spend(Cost::of(&list), depth)?;
                list.value
            }
            _ => return Err(Error::new("its value must be a YAML list")),
        };
        return Ok(());
    };
    // What is not supplied keeps the part of the value that it stands for.
    let groups = parts.iter().map(|(text, name)| regex::escape(text) + name.map_or("", |_| "(.*)"));
    let partial =
        parts.iter().filter_map(|(_, name)| *name).any(|name| !setters.contains_key(name));
    let matcher = partial.then(|| format!("(?s)^{}$", groups.collect::<String>()));
    let matcher = matcher.and_then(|pattern| Regex::new(&pattern).ok());
    let found = matcher.and_then(|matcher| matcher.captures(&current));
    let mut filled = String::new();
    for (group, (text, name)) in (1..).zip(parts) {
        filled.push_str(text);
        let Some(name) = name else { continue };
        let kept = || Some(found.as_ref()?.get(group)?.as_str());
        let unknown = || Error::new(format!("{name} is not given, and the value does not show it"));
        let piece = setters.get(name).map(String::as_str).or_else(kept).ok_or_else(unknown)?;
        budget.spend(Cost::text(piece), depth)?;
        filled.push_str(piece);
    }
    node.value =
        if node.quoted || filled.is_empty() { Value::Text(filled) } else { Value::plain(&filled) };
    Ok(())
}
