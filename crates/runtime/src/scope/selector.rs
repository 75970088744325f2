//! The label selector by which an instance chooses its namespaces. No I/O.
//!
//! The chart's `_selectors.tpl` reads and compares selectors in the same way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::names::{is_label_value, is_metadata_key};

/// A label selector as `kubectl --selector` takes it. One that is not valid matches nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchSelector {
    text: String,
    terms: Result<Vec<Term>, String>,
}

/// Asks for the label `key`, with one of `values` if those are given; or for the opposite.
#[derive(Clone, Debug, PartialEq)]
struct Term {
    key: String,
    values: Option<BTreeSet<String>>,
    is_negated: bool,
}

impl WatchSelector {
    /// The selector that `text` spells, or `None` if that is empty.
    pub fn new(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| {
            let terms = split_terms(text).map(|term| {
                Term::parse(term).ok_or_else(|| {
                    format!(
                        "{term:?} is not valid; write terms such as key=value, key!=value, key, \
                         !key or key in (a,b), with commas between them"
                    )
                })
            });
            Self { text: text.to_owned(), terms: terms.collect() }
        })
    }

    /// Says why the selector is not valid.
    pub fn check(&self) -> Result<(), String> {
        self.terms.as_ref().map(drop).map_err(String::clone)
    }

    /// Whether a namespace with these labels is selected.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.terms.as_ref().is_ok_and(|terms| terms.iter().all(|term| term.matches(labels)))
    }

    /// Whether no labels can match both, because a term of one contradicts a term of the other.
    pub fn excludes(&self, other: &Self) -> bool {
        self.terms.iter().flatten().any(|ours| {
            let mut theirs = other.terms.iter().flatten();
            theirs.any(|theirs| ours.rules_out(theirs) || theirs.rules_out(ours))
        })
    }
}

impl fmt::Display for WatchSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (key, values, is_negated) = if let Some((head, list)) = text.split_once('(') {
            let list = list.strip_suffix(')').filter(|list| !list.trim().is_empty())?;
            let (key, operator) = head.trim().split_once(' ')?;
            let is_negated = match operator.trim() {
                "in" => false,
                "notin" => true,
                _ => return None,
            };
            (key, Some(list), is_negated)
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(value), true)
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            (key, Some(value), false)
        } else if let Some(key) = text.strip_prefix('!') {
            (key, None, true)
        } else {
            (text, None, false)
        };
        let key = key.trim().to_owned();
        let values = values
            .map(|list| BTreeSet::from_iter(list.split(',').map(|value| value.trim().to_owned())));
        let is_valid =
            is_metadata_key(&key) && values.iter().flatten().all(|value| is_label_value(value));
        is_valid.then_some(Self { key, values, is_negated })
    }

    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let is_listed = |value: &String| self.values.as_ref().is_none_or(|set| set.contains(value));
        labels.get(&self.key).is_some_and(is_listed) != self.is_negated
    }

    /// Whether this term asks for a label with which `other` cannot hold.
    fn rules_out(&self, other: &Self) -> bool {
        if self.is_negated || self.key != other.key {
            return false;
        }
        match (&self.values, &other.values) {
            (_, None) => other.is_negated,
            (None, Some(_)) => false,
            (Some(ours), Some(theirs)) if other.is_negated => ours.is_subset(theirs),
            (Some(ours), Some(theirs)) => ours.is_disjoint(theirs),
        }
    }
}

/// Splits at the commas that are outside brackets.
fn split_terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    text.split(move |c: char| {
        in_brackets = (in_brackets || c == '(') && c != ')';
        c == ',' && !in_brackets
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selector(text: &str) -> WatchSelector {
        WatchSelector::new(text).unwrap()
    }

    fn labels(text: &str) -> BTreeMap<String, String> {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    #[test]
    fn each_kind_of_term_matches_as_in_kubernetes() {
        // Whether it matches no labels, `k=a` and `k=b x.io/y=1`.
        let cases = [
            ("k", [false, true, true]),
            ("!k", [true, false, false]),
            ("k=a", [false, true, false]),
            (" k == a ", [false, true, false]),
            ("k!=a", [true, false, true]),
            ("k=", [false, false, false]),
            ("k in (a, b)", [false, true, true]),
            ("k notin(b,c)", [true, true, false]),
            ("k in (a,b), x.io/y=1", [false, false, true]),
        ];
        for (text, expected) in cases {
            let selector = selector(text);
            assert_eq!(selector.check(), Ok(()));
            let found = ["", "k=a", "k=b x.io/y=1"].map(|set| selector.matches(&labels(set)));
            assert_eq!(found, expected, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named_and_matches_nothing() {
        for text in
            [" ", ",", "k,", "=a", "!k=a", "k=a b", "k: a", "k in ()", "k in (a", "k is (a)"]
        {
            let selector = selector(text);
            assert!(selector.check().unwrap_err().contains("is not valid"), "{text}");
            assert!(!selector.matches(&labels("")) && !selector.matches(&labels("k=a")), "{text}");
        }
    }

    #[test]
    fn two_terms_exclude_each_other_exactly_if_no_labels_match_both() {
        let terms = ["k", "!k", "k=a", "k=b", "k!=a", "k in (a,b)", "k notin (a,b)", "j=a"];
        let sets = ["", "k=a", "k=b", "k=c"].map(|set| labels(&format!("{set} j=a")));
        for one in terms.map(selector) {
            for other in terms.map(selector) {
                let is_shared = sets.iter().any(|set| one.matches(set) && other.matches(set));
                assert_eq!(one.excludes(&other), !is_shared, "{one} and {other}");
            }
        }
        assert!(selector("team,shard=a").excludes(&selector("shard=b,team")));
    }
}
