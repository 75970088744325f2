//! From `vaults/<vault>/items/<item>` to a vault and an item. No I/O.
//!
//! Connect's filters have no documented escaping or rule for case, so lists are matched here.

use std::collections::HashMap;

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::{Problem, Reason};

use super::wire::{State, Summary, Vault};

/// The vault and the item in a path. Nothing is trimmed or decoded.
pub fn split(path: &str) -> Result<(&str, &str), Problem> {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["vaults", vault, "items", item] if !vault.is_empty() && !item.is_empty() => {
            Ok((vault, item))
        }
        _ => {
            let cause = format!("{path:?} is not vaults/<vault>/items/<item>");
            Err(Problem::new(Reason::InvalidSpec, cause)
                .fix("for a name with a '/' in it, use the ID"))
        }
    }
}

/// A vault goes by name first, whatever the case, and then by ID.
pub fn vault<'a>(vaults: &'a [Vault], wanted: &str) -> Option<&'a Vault> {
    let folded = fold(wanted);
    let named = vaults.iter().filter(|vault| fold(&vault.name) == folded);
    named
        .min_by_key(|vault| age(vault.created_at))
        .or_else(|| vaults.iter().find(|vault| vault.id == wanted))
}

/// All the vaults that `wanted` could mean.
pub fn vault_namesakes<'a>(vaults: &'a [Vault], wanted: &str) -> impl Iterator<Item = &'a Vault> {
    let folded = fold(wanted);
    vaults.iter().filter(move |vault| vault.id == wanted || fold(&vault.name) == folded)
}

/// The live items of one vault.
pub struct Index {
    /// By ID.
    items: Vec<Summary>,
    /// Positions in `items` by folded title, the oldest first.
    titles: HashMap<String, Vec<usize>>,
}

impl Index {
    pub fn new(summaries: Vec<Summary>) -> Self {
        let mut listed: Vec<_> =
            summaries.into_iter().filter(|item| item.state == State::Live).enumerate().collect();
        listed.sort_by(|(_, one), (_, other)| one.id.cmp(&other.id));
        let mut oldest_first: Vec<_> = listed.iter().enumerate().collect();
        oldest_first.sort_by_key(|(_, (order, item))| (age(item.created_at), *order));
        let mut titles = HashMap::<_, Vec<_>>::with_capacity(listed.len());
        for (position, (_, item)) in oldest_first {
            titles.entry(fold(&item.title)).or_default().push(position);
        }
        Self { items: listed.into_iter().map(|(_, item)| item).collect(), titles }
    }

    /// Whether `other` has the same items, in the same versions.
    pub fn lists_the_same_as(&self, other: &Self) -> bool {
        let same = |(one, other): (&Summary, &Summary)| {
            (&one.id, one.version) == (&other.id, other.version)
        };
        self.items.len() == other.items.len() && self.items.iter().zip(&other.items).all(same)
    }

    /// The items that `wanted` means, the oldest first: the one with that ID, or else those with
    /// exactly that title, or else those with that title in any case.
    pub fn find(&self, wanted: &str) -> Vec<&Summary> {
        if let Ok(position) = self.items.binary_search_by(|item| item.id.as_str().cmp(wanted)) {
            return Vec::from_iter(self.items.get(position));
        }
        let positions = self.titles.get(&fold(wanted)).into_iter().flatten();
        let (exact, other_case): (Vec<_>, Vec<_>) = positions
            .filter_map(|&position| self.items.get(position))
            .partition(|item| item.title == wanted);
        if exact.is_empty() { other_case } else { exact }
    }
}

/// Through upper case, so that letters with two lower-case forms meet.
fn fold(text: &str) -> String {
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

fn age(created_at: Option<Timestamp>) -> Timestamp {
    created_at.unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_has_exactly_four_literal_parts() {
        assert_eq!(split("vaults/My Vault/items/a%20b "), Ok(("My Vault", "a%20b ")));
        for path in [
            "",
            "vaults/v/items",
            "vaults/v/items/a/b",
            "/vaults/v/items/i",
            "vaults//items/i",
            "vault/v/item/i",
        ] {
            assert_eq!(split(path).unwrap_err().reason, Reason::InvalidSpec, "{path:?}");
        }
    }

    #[test]
    fn a_vault_goes_by_name_before_id_and_the_oldest_wins() {
        let vaults: Vec<Vault> = serde_json::from_value(json!([
            {"id": "newer", "name": "Team", "createdAt": "2024-01-01T00:00:00Z"},
            {"id": "older", "name": "team", "createdAt": "2024-01-01T01:00:00+02:00"},
            {"id": "imposter", "name": "newer"},
            {"id": "greek", "name": "ΟΔΟΣ"},
            {"id": "unnamed", "name": null},
        ]))
        .unwrap();
        let cases = [
            ("TEAM", Some("older")),
            ("newer", Some("imposter")),
            ("older", Some("older")),
            ("οδος", Some("greek")),
            ("x", None),
        ];
        for (wanted, expected) in cases {
            assert_eq!(vault(&vaults, wanted).map(|vault| vault.id.as_str()), expected, "{wanted}");
        }
        let ids = |wanted| {
            Vec::from_iter(vault_namesakes(&vaults, wanted).map(|vault| vault.id.as_str()))
        };
        assert_eq!(ids("TEAM"), ["newer", "older"]);
        assert_eq!(ids("newer"), ["newer", "imposter"]);
        assert_eq!(ids("older"), ["older"]);
    }

    #[test]
    fn an_item_goes_by_id_before_title_and_exact_case_before_age() {
        let at = |year: u32| format!("{year}-01-01T00:00:00Z");
        let summaries = json!([
            {"id": "z-first-listed", "title": "tie", "createdAt": at(2020)},
            {"id": "a-second-listed", "title": "tie", "createdAt": at(2020)},
            {"id": "new", "title": "db", "createdAt": at(2024)},
            {"id": "old", "title": "db", "createdAt": at(2022), "state": "SOMETHING_NEW"},
            {"id": "oldest", "title": "DB", "createdAt": at(2021)},
            {"id": "archived", "title": "db", "createdAt": at(2000), "state": "ARCHIVED"},
            {"id": "imposter", "title": "new", "createdAt": "yesterday"},
            {"id": "quoted", "title": "a \"b\" \\"},
        ]);
        let index = Index::new(serde_json::from_value(summaries).unwrap());
        let cases = [
            ("tie", vec!["z-first-listed", "a-second-listed"]),
            ("db", vec!["old", "new"]),
            ("DB", vec!["oldest"]),
            ("Db", vec!["oldest", "old", "new"]),
            ("new", vec!["new"]),
            ("archived", vec![]),
            ("a \"b\" \\", vec!["quoted"]),
        ];
        for (wanted, expected) in cases {
            let found = Vec::from_iter(index.find(wanted).into_iter().map(|item| item.id.as_str()));
            assert_eq!(found, expected, "{wanted}");
        }
    }
}
