//! The words for a template that fails. They name what is in its text, and never a value.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use minijinja::{Error, ErrorKind, Template};

use super::error::{Plain, STEP_LIMIT, TemplateError};
use super::mentions::{Mention, callee, mentions, tags};
use super::variables::{ALL_KEYS, Variables};
use crate::data;
use crate::engine::per_cluster::CLUSTER_VARIABLE;

const GO_SYNTAX_FIX: &str = "templates are Jinja, not Go: write {{ password }} for {{ .password }}";

const CLUSTER_FIX: &str = r#"write cluster.name or cluster.labels["KEY"]"#;

pub struct FailedRender<'a> {
    error: &'a Error,
    source: &'a str,
    variables: Variables<'a>,
    /// The variables that the template uses and does not set, and that are neither given nor built in.
    undeclared: HashSet<String>,
}

/// What is certainly not defined.
#[derive(Default)]
struct Missing<'a> {
    names: BTreeSet<&'a str>,
    labels: BTreeSet<&'a str>,
}

/// The parser has seen only the template, so its words are safe.
pub fn syntax_error(error: &Error, source: &str) -> TemplateError {
    let cause = error.detail().unwrap_or("it cannot be parsed");
    let fix = if looks_like_go(source) { GO_SYNTAX_FIX } else { "correct the Jinja syntax" };
    TemplateError::new(cause).fix(fix).on_line(error.line())
}

pub fn bare_cluster() -> TemplateError {
    TemplateError::new(format!("{CLUSTER_VARIABLE} cannot be used as a whole")).fix(CLUSTER_FIX)
}

impl<'a> FailedRender<'a> {
    pub fn new(error: &'a Error, template: &'a Template<'_, '_>, variables: Variables<'a>) -> Self {
        let (mut undeclared, built_in) =
            (template.undeclared_variables(false), template.new_state());
        undeclared.retain(|name| !variables.has(name) && built_in.lookup(name).is_none());
        Self { error, source: template.source(), variables, undeclared }
    }

    pub fn explain(&self) -> TemplateError {
        self.without_line().on_line(self.error.line())
    }

    /// MiniJinja's own details can quote a value, so they are shown only for the kinds of error whose
    /// detail is a name from the template's text.
    fn without_line(&self) -> TemplateError {
        let source = std::error::Error::source(self.error);
        if let Some(plain) = source.and_then(|source| source.downcast_ref::<Plain>()) {
            return TemplateError::new(plain);
        }
        // `map` and `select` take a name as an argument, which may be a value. They give no detail.
        let unknown = || self.error.detail().map_or_else(|| self.located(), str::to_owned);
        match self.error.kind() {
            ErrorKind::UndefinedError => self.undefined(),
            ErrorKind::UnknownFilter => TemplateError::new(unknown()).fix(
                "use one of Jinja's filters, or b64encode, b64decode, tojson, fromjson or urlencode",
            ),
            ErrorKind::UnknownTest => {
                TemplateError::new(unknown()).fix("use one of Jinja's tests, such as defined")
            }
            ErrorKind::UnknownFunction => TemplateError::new(format!("function {}", unknown()))
                .fix("a filter is applied as {{ key | filter }}"),
            ErrorKind::UnknownMethod => {
                TemplateError::new(unknown()).fix("use a filter, as in {{ key | lower }}")
            }
            ErrorKind::OutOfFuel => {
                TemplateError::new(format!("it takes over the limit of {STEP_LIMIT} steps"))
            }
            // Arithmetic on what is not defined is an invalid operation.
            _ => self.missing_in(&self.failing()).unwrap_or_else(|| {
                let error = TemplateError::new(self.located());
                match self.awkward_key_fix() {
                    Some(fix) => error.fix(fix),
                    None => error,
                }
            }),
        }
    }

    /// Looks in the tag that failed, and then in the others, since `set` can carry a name over.
    fn undefined(&self) -> TemplateError {
        let failing = self.failing();
        self.missing_in(&failing)
            .or_else(|| self.doubtful_in(&failing))
            .or_else(|| self.missing_in(&self.mentions_in(0..usize::MAX)))
            .unwrap_or_else(|| self.not_defined("a name"))
    }

    fn missing_in(&self, found: &[Mention<'a>]) -> Option<TemplateError> {
        let mut missing = Missing::default();
        let optional = found.iter().filter(|mention| mention.is_optional());
        let optional: HashSet<_> = optional.map(|mention| mention.text).collect();
        for mention in found {
            let is_optional = optional.contains(mention.text);
            if !self.undeclared.contains(mention.root) {
                if !is_optional {
                    self.check_steps(mention, &mut missing);
                }
            } else if !(is_optional && mention.steps.is_empty()) {
                missing.names.insert(if misspells_cluster(mention) {
                    mention.text
                } else {
                    mention.root
                });
            }
        }
        // A mistake in the template comes first, since it fails on every cluster.
        match (missing.names.is_empty(), missing.labels.first()) {
            (false, _) => Some(self.not_defined(&Vec::from_iter(missing.names).join(" or "))),
            (true, label) => label.map(|label| TemplateError::missing_label(label)),
        }
    }

    fn check_steps(&self, mention: &Mention<'a>, missing: &mut Missing<'a>) {
        let Variables { data, cluster } = self.variables;
        let is_defined = match (mention.root, mention.steps.as_slice(), cluster) {
            (ALL_KEYS, [key, ..], _) => data.contains_key(ALL_KEYS) || data.contains_key(*key),
            (CLUSTER_VARIABLE, ["labels", label, ..], Some(cluster)) => {
                missing.labels.extend((!cluster.labels.contains_key(*label)).then_some(*label));
                true
            }
            (CLUSTER_VARIABLE, [field, ..], Some(_)) => matches!(*field, "name" | "labels"),
            _ => true,
        };
        if !is_defined {
            missing.names.insert(mention.text);
        }
    }

    /// The lookups whose result the text does not show, such as those in parsed JSON.
    fn doubtful_in(&self, found: &[Mention<'a>]) -> Option<TemplateError> {
        let mut names = BTreeSet::new();
        for mention in found.iter().filter(|mention| !mention.is_optional()) {
            let is_given = self.variables.has(mention.root);
            let is_checked = is_given && !self.variables.data.contains_key(mention.root);
            if mention.is_indexed() && is_given {
                names.insert(format!("an entry of {}", mention.text));
            } else if mention.is_indexed() || !(is_checked || mention.steps.is_empty()) {
                names.insert(mention.text.to_owned());
            }
        }
        (!names.is_empty()).then(|| self.not_defined(&Vec::from_iter(names).join(" or ")))
    }

    fn not_defined(&self, which: &str) -> TemplateError {
        let keys = format!("use one of the keys {}", data::listed(self.variables.data));
        let names_cluster = self.failing().iter().any(|mention| mention.root == CLUSTER_VARIABLE);
        let fix = if !names_cluster {
            self.awkward_key_fix().unwrap_or(keys)
        } else if self.variables.data.contains_key(CLUSTER_VARIABLE) {
            format!("{keys}; to reach the cluster, rename that key with `keys`")
        } else if self.failing().iter().any(misspells_cluster) {
            format!("{CLUSTER_VARIABLE} has only name and labels; {CLUSTER_FIX}")
        } else {
            format!("{CLUSTER_FIX}, which need spec.clusters, or {keys}")
        };
        TemplateError::new(format!("{which} is not defined")).fix(fix)
    }

    /// For a key that is written as a variable, though its name cannot be one.
    fn awkward_key_fix(&self) -> Option<String> {
        let is_used = |key: &str| self.source.contains(&format!(" {key}"));
        let key =
            self.variables.data.keys().find(|key| key.contains(['-', '.']) && is_used(key))?;
        Some(format!("write that key as {ALL_KEYS}[\"{key}\"]"))
    }

    /// The kind of error, with the filter, test or function that failed, or else the variables.
    fn located(&self) -> String {
        let kind = self.error.kind();
        if let Some(callee) = self.error.range().and_then(|at| callee(self.source, at.start)) {
            return format!("{kind} in {callee}");
        }
        let given = self.failing().into_iter().filter(|mention| self.variables.has(mention.root));
        let names: BTreeSet<_> = given.map(|mention| mention.text).collect();
        if names.is_empty() {
            return kind.to_string();
        }
        format!("{kind} with {}", Vec::from_iter(names).join(" and "))
    }

    /// The names in the tag that failed, or if that is not known in those of its line.
    fn failing(&self) -> Vec<Mention<'a>> {
        let place = self.error.range().unwrap_or_else(|| {
            let mut lengths = self.source.split_inclusive('\n').map(str::len);
            let earlier = self.error.line().unwrap_or(1) - 1;
            let start: usize = lengths.by_ref().take(earlier).sum();
            start..start + lengths.next().unwrap_or_default()
        });
        self.mentions_in(place)
    }

    /// The names in the tags that overlap `place`.
    fn mentions_in(&self, place: Range<usize>) -> Vec<Mention<'a>> {
        let source = self.source;
        let mut tags = tags(source);
        tags.retain(|tag| tag.start < place.end && place.start < tag.end);
        tags.into_iter().flat_map(|tag| mentions(&source[tag])).collect()
    }
}

fn misspells_cluster(mention: &Mention) -> bool {
    mention.root == CLUSTER_VARIABLE
        && mention.steps.first().is_some_and(|field| !matches!(*field, "name" | "labels"))
}

/// Whether a tag has `.key` or `$variable`, as the Go templates of other operators do.
fn looks_like_go(source: &str) -> bool {
    let tags = source.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    tags.flat_map(str::split_whitespace).any(|word| word.starts_with(['.', '$']))
}
