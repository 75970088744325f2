//! Paths and templates that give each cluster its own value. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lanyard_runtime::names::is_metadata_key;
use lanyard_runtime::{Problem, Reason};
use serde::{Deserialize, Serialize};

/// The name by which paths and templates refer to the cluster.
pub const CLUSTER_VARIABLE: &str = "cluster";

/// Something of a cluster that a value depends on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClusterField {
    Name,
    Label(String),
    AllLabels,
}

/// As much of a cluster as a request uses. Clusters that agree in that share one value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct ClusterFacts {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
}

/// A path in a store, in which a cluster's name and labels may have to be filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemPath {
    text: String,
    /// Empty if nothing is filled in. Otherwise each field with the text before it, then the rest.
    parts: Vec<(String, Option<ClusterField>)>,
}

impl ClusterFacts {
    pub fn of(
        fields: &BTreeSet<ClusterField>,
        name: &str,
        labels: &BTreeMap<String, String>,
    ) -> Self {
        let mut labels = labels.clone();
        if !fields.contains(&ClusterField::AllLabels) {
            labels.retain(|key, _| fields.contains(&ClusterField::Label(key.clone())));
        }
        Self { name: fields.contains(&ClusterField::Name).then(|| name.to_owned()), labels }
    }
}

impl ItemPath {
    /// A path that is taken as it is written.
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), parts: Vec::new() }
    }

    /// A path is not a template: only a name or a label can be filled in, and no code runs.
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once("{{") {
            let field = after.split_once("}}").and_then(|(inside, after)| {
                let (field, left) = field_at(inside.trim().strip_prefix(CLUSTER_VARIABLE)?)?;
                (left.is_empty() && field != ClusterField::AllLabels).then_some((field, after))
            });
            let (field, after) = field.ok_or_else(|| {
                Problem::new(Reason::InvalidSpec, format!("the path {text:?} cannot be filled in"))
                    .fix(r#"write {{ cluster.name }}, {{ cluster.labels.region }} or {{ cluster.labels["example.com/zone"] }}"#)
            })?;
            parts.push((before.to_owned(), Some(field)));
            rest = after;
        }
        parts.extend((!parts.is_empty()).then(|| (rest.to_owned(), None)));
        Ok(Self { text: text.to_owned(), parts })
    }

    /// As the spec has it.
    pub fn as_written(&self) -> &str {
        &self.text
    }

    pub fn fields(&self) -> impl Iterator<Item = &ClusterField> {
        self.parts.iter().filter_map(|(_, field)| field.as_ref())
    }

    /// The path for one cluster. Neither a name nor a label's value can hold `/` or be `..`, so the
    /// result is in the folder that the spec names.
    pub fn resolve(&self, cluster: Option<&ClusterFacts>) -> Result<String, Problem> {
        let Some(cluster) = cluster.filter(|_| !self.parts.is_empty()) else {
            return Ok(self.text.clone());
        };
        let mut path = String::new();
        for (text, field) in &self.parts {
            path.push_str(text);
            path.push_str(match field {
                Some(ClusterField::Name) => cluster.name.as_deref().unwrap_or_default(),
                Some(ClusterField::Label(key)) => {
                    let value = cluster.labels.get(key).filter(|value| !value.is_empty());
                    value.ok_or_else(|| missing_label(key, &self.text))?
                }
                Some(ClusterField::AllLabels) | None => "",
            });
        }
        Ok(path)
    }
}

impl fmt::Display for ItemPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn missing_label(key: &str, path: &str) -> Problem {
    let cause = format!("the cluster has no label {key}, which the path {path} needs");
    Problem::new(Reason::ClusterLabelMissing, cause)
        .fix("label its ClusterProfile, or leave it out of clusters.selector")
}

/// What the Jinja `template` uses of the cluster. It is read as text, since parsing a tenant's
/// template is for the bounded child. A template that binds the name itself uses nothing.
pub fn fields_in_template(template: &str) -> BTreeSet<ClusterField> {
    let (mut fields, mut rest, mut is_raw) = (BTreeSet::new(), template, false);
    while let Some(start) = rest.find('{') {
        rest = &rest[start + 1..];
        let end = match rest.as_bytes().first() {
            Some(b'%') => "%}",
            Some(b'{') if !is_raw => "}}",
            Some(b'#') if !is_raw => "#}",
            _ => continue,
        };
        let (tag, after) = rest[1..].split_once(end).unwrap_or((&rest[1..], ""));
        rest = after;
        match (end, tag.trim_matches([' ', '-', '+'])) {
            ("%}", "raw") => is_raw = true,
            ("%}", "endraw") => is_raw = false,
            _ if is_raw || end == "#}" => {}
            _ => {
                for after_name in mentions(tag) {
                    match field_at(after_name) {
                        Some((field, _)) => _ = fields.insert(field),
                        None if end == "%}" && !after_name.starts_with(['.', '[']) => {
                            return BTreeSet::new();
                        }
                        None => {}
                    }
                }
            }
        }
    }
    fields
}

/// The text after each use of the variable in `code`, outside of strings.
fn mentions(code: &str) -> Vec<&str> {
    let (mut found, mut quote, mut previous) = (Vec::new(), None, ' ');
    for (index, c) in code.char_indices() {
        match quote {
            Some(open) if c == open && previous != '\\' => quote = None,
            Some(_) => {}
            None if c == '"' || c == '\'' => quote = Some(c),
            None if is_in_word(previous) || previous == '.' => {}
            None => found.extend(after_word(&code[index..], CLUSTER_VARIABLE)),
        }
        previous = c;
    }
    found
}

/// The field that `text` selects right after the variable's name, and what follows.
fn field_at(text: &str) -> Option<(ClusterField, &str)> {
    if let Some(rest) = after_word(text, ".name") {
        return Some((ClusterField::Name, rest));
    }
    let rest = after_word(text, ".labels")?;
    let dotted = rest
        .strip_prefix('.')
        .map(|rest| rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())));
    let quoted = [("[\"", "\"]"), ("['", "']")]
        .into_iter()
        .find_map(|(open, close)| rest.strip_prefix(open)?.split_once(close));
    Some(match dotted.or(quoted) {
        Some((key, after)) if is_metadata_key(key) && !after.starts_with('(') => {
            (ClusterField::Label(key.to_owned()), after)
        }
        _ => (ClusterField::AllLabels, rest),
    })
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.strip_prefix(word).filter(|rest| !rest.starts_with(is_in_word))
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn east() -> ClusterFacts {
        let labels = [("region", "eu"), ("example.com/zone", "b"), ("blank", "")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        ClusterFacts { name: Some("east".into()), labels }
    }

    #[test]
    fn a_path_is_filled_in_with_a_name_or_a_label_and_nothing_else() {
        let cases = [
            ("apps/db", Ok("apps/db")),
            ("apps/{{ cluster.labels.region }}/db", Ok("apps/eu/db")),
            ("{{cluster.name}}-{{ cluster.labels['example.com/zone'] }}", Ok("east-b")),
            ("apps/{{ cluster.labels.tier }}", Err(Reason::ClusterLabelMissing)),
            ("apps/{{ cluster.labels.blank }}/db", Err(Reason::ClusterLabelMissing)),
            ("apps/{{ cluster.labels }}", Err(Reason::InvalidSpec)),
            ("apps/{{ cluster.labels.a-b }}", Err(Reason::InvalidSpec)),
            ("apps/{{ cluster.name | upper }}", Err(Reason::InvalidSpec)),
            ("apps/{{ clustr.name }}", Err(Reason::InvalidSpec)),
            ("apps/{{ cluster.name", Err(Reason::InvalidSpec)),
        ];
        for (text, expected) in cases {
            let path = ItemPath::parse(text).and_then(|path| path.resolve(Some(&east())));
            assert_eq!(path.as_deref().map_err(|problem| problem.reason), expected, "{text}");
        }
    }

    #[test]
    fn only_a_template_that_reads_the_variable_differs_by_cluster() {
        use ClusterField::{AllLabels, Label, Name};
        let cases = [
            ("{{ cluster.name }}.example", vec![Name]),
            ("{% if cluster.labels.env == 'prod' %}a{% endif %}", vec![Label("env".into())]),
            (r#"{{ cluster.labels["a.b/c"] | default("x") }}"#, vec![Label("a.b/c".into())]),
            ("{{ cluster.labels | tojson }}", vec![AllLabels]),
            ("cluster.name: {{ name }}", vec![]),
            ("{{ cluster }} {{ cluster[0:3] }} {{ my_cluster.name }} {{ a.cluster.name }}", vec![]),
            (r#"{{ data["cluster.name"] }} {# {{ cluster.name }} #}"#, vec![]),
            ("{% raw %}{{ cluster.name }}{% endraw %}", vec![]),
            ("{% for cluster in config | fromjson %}{{ cluster.name }}{% endfor %}", vec![]),
            ("{% set cluster = config | fromjson %}{{ cluster.name }}", vec![]),
            ("é{", vec![]),
        ];
        for (template, expected) in cases {
            assert_eq!(Vec::from_iter(fields_in_template(template)), expected, "{template}");
        }
    }

    #[test]
    fn clusters_that_agree_in_what_is_used_have_equal_facts() {
        let fields = [ClusterField::Label("region".into())].into();
        let in_eu = BTreeMap::from([("region".to_owned(), "eu".to_owned())]);
        assert_eq!(
            ClusterFacts::of(&fields, "east", &east().labels),
            ClusterFacts::of(&fields, "north", &in_eu)
        );
    }
}
