//! The fields in which a rewritten object would differ from the one that is there. No I/O.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use crate::console::joined;

/// How many fields a message names.
const SHOWN: usize = 5;

/// What the API server keeps about a write, and sets by itself.
const BOOKKEEPING: [&str; 3] =
    [".metadata.generation", ".metadata.managedFields", ".metadata.resourceVersion"];

/// Not pruned by a schema, and not the same in etcd or in another version.
const ENVELOPE: [&str; 2] = [".apiVersion", ".metadata"];

/// Paths, and never values, since the object may be a Secret.
#[derive(Debug, Default)]
pub struct Difference(BTreeMap<String, Change>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Change {
    Added,
    Altered,
    Dropped,
}

impl Difference {
    /// How `rewritten` differs from `served`, and what it lacks of the `fuller` views of the same
    /// object. Those have other defaults, so only a loss counts there.
    pub fn of(served: &Value, fuller: &[Value], rewritten: &Value) -> Self {
        let mut all = Self::default();
        all.compare("", served, rewritten, &BOOKKEEPING);
        for view in fuller {
            let mut other = Self::default();
            other.compare("", view, rewritten, &ENVELOPE);
            all.0.extend(other.0.into_iter().filter(|(_, change)| *change == Change::Dropped));
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn compare(&mut self, path: &str, before: &Value, after: &Value, ignored: &[&str]) {
        if before == after || ignored.contains(&path) {
            return;
        }
        let change = match (before, after) {
            (Value::Object(old), Value::Object(new)) => {
                for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                    self.compare(&format!("{path}.{name}"), &before[name], &after[name], ignored);
                }
                return;
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    self.compare(&format!("{path}[{index}]"), old, new, ignored);
                }
                return;
            }
            (Value::Null, _) => Change::Added,
            (_, Value::Null) => Change::Dropped,
            _ => Change::Altered,
        };
        self.0.insert(path.to_owned(), change);
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.0.iter().take(SHOWN).map(|(path, change)| {
            let verb = match change {
                Change::Added => "add",
                Change::Altered => "alter",
                Change::Dropped => "drop",
            };
            format!("{verb} {}", path.escape_debug())
        });
        let more = self.0.len().saturating_sub(SHOWN);
        f.write_str(&joined(fields.chain((more > 0).then(|| format!("and {more} more")))))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_is_named_by_its_path_and_never_by_its_value() {
        let served = json!({
            "metadata": {"name": "a", "generation": 1, "managedFields": [1]},
            "data": {"kept": "x", "password": "hunter2"},
            "items": [{"a": 1, "b": 2}],
            "unset": null,
        });
        let rewritten = json!({
            "metadata": {"name": "a", "generation": 2, "labels": {"by": "webhook"}},
            "data": {"kept": "x", "password": "hunter3"},
            "items": [{"a": 1}],
        });
        assert!(Difference::of(&served, &[], &served).is_empty());
        assert_eq!(
            Difference::of(&served, &[], &rewritten).to_string(),
            "alter .data.password, drop .items[0].b, add .metadata.labels"
        );
    }

    #[test]
    fn a_field_that_only_another_view_shows_is_a_loss_too() {
        let served = json!({"apiVersion": "v2", "metadata": {}, "spec": {"a": 1, "defaulted": 1}});
        let stored =
            |spec| json!({"apiVersion": "v1", "metadata": {"selfLink": "x"}, "spec": spec});
        assert!(Difference::of(&served, &[stored(json!({"a": 1}))], &served).is_empty());
        let fuller = [stored(json!({"a": 1, "hidden": false}))];
        assert_eq!(Difference::of(&served, &fuller, &served).to_string(), "drop .spec.hidden");
    }
}
