//! From a request and the items that it has read to the Secret's data. No I/O.

pub mod forms;
mod last_good;

use std::sync::Arc;

use lanyard_runtime::{Blocked, Problem, Reason};

pub use self::last_good::LastGood;
use super::outcome::ComposeError;
use super::request::{IfAmbiguous, IfEmpty, ItemRequest, KeysKept, Transform};
use super::sources::Item;
use crate::data::{self, Data, DataWithWarnings};

/// All the items, or else the first problem. Waiting for one item hides no other's problem.
pub fn all_read(reads: Vec<Result<Arc<Item>, Blocked>>) -> Result<Vec<Arc<Item>>, ComposeError> {
    let failed = reads.iter().position(|read| matches!(read, Err(Blocked::By(_))));
    Blocked::all(reads).map_err(|blocked| ComposeError { blocked, item: failed })
}

/// Applies each request's rules for ambiguous paths and empty items. `items` are in the order of
/// `requests`. The result is [`super::writer::Safeguards::emptied`].
pub fn check_items(
    requests: &[ItemRequest],
    items: &[Arc<Item>],
) -> Result<Option<Problem>, ComposeError> {
    let mut emptied = None;
    for (index, (request, item)) in requests.iter().zip(items).enumerate() {
        if let (Some(namesakes), IfAmbiguous::Refuse) = (item.ambiguity(), request.if_ambiguous) {
            let problem = Problem::new(Reason::InvalidSpec, namesakes)
                .fix("put the ID of the right one in the path");
            return Err(ComposeError::of_item(index, problem.about(&request.item.path)));
        }
        if item.is_frozen() || !item.content.data.is_empty() {
            continue;
        }
        match &request.if_empty {
            IfEmpty::Accept => {}
            IfEmpty::Refuse(problem) => return Err(ComposeError::of_item(index, problem.clone())),
            IfEmpty::RefuseLossOfKeys(problem) => emptied = Some(problem.clone()),
        }
    }
    Ok(emptied)
}

/// Merges the items, which are in the order of `requests`. A later item wins a key.
pub fn merge(
    requests: &[ItemRequest],
    items: &[Arc<Item>],
) -> Result<DataWithWarnings, ComposeError> {
    let mut merged = DataWithWarnings::default();
    for (index, (request, item)) in requests.iter().zip(items).enumerate() {
        let DataWithWarnings { data, warnings, skipped_empty } = &item.content;
        let path = &request.item.path;
        item.path_warning(path).into_iter().for_each(|warning| merged.warn(warning));
        if request.keys.is_empty() {
            merged.skipped_empty.extend(skipped_empty.iter().cloned());
            warnings.iter().for_each(|warning| merged.warn(warning.clone()));
            data.iter().for_each(|(key, value)| merged.insert(key.clone(), value.clone()));
        }
        for (selected, renamed) in &request.keys {
            let value = data::select(data, selected)
                .map_err(|problem| ComposeError::of_item(index, problem.about(path)))?;
            merged.insert(renamed.clone(), value.clone());
        }
    }
    Ok(merged)
}

/// The Secret's data, from the `merged` items and what the templates `rendered`.
pub fn finish(
    transform: &Transform,
    mut merged: DataWithWarnings,
    mut rendered: Data,
) -> Result<DataWithWarnings, Problem> {
    if !transform.registries.is_empty() {
        let config = forms::docker_config(&transform.registries, &merged.data)?;
        rendered.insert(forms::REGISTRY_KEY.to_owned(), config);
    }
    if transform.keeps == KeysKept::OnlyGenerated {
        merged.data.clear();
        merged.skipped_empty.clear();
    }
    merged.data.extend(rendered);
    if transform.checks_tls_pair {
        merged.warnings.extend(forms::check_tls(&merged.data)?);
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;

    use super::*;
    use crate::data::tests::data;
    use crate::engine::sources::ItemRef;

    fn request(keys: &[(&str, &str)]) -> ItemRequest {
        ItemRequest {
            source: Key::new("team-a", "vault"),
            item: ItemRef { path: "db".into(), version: None },
            keys: keys.iter().map(|&(key, renamed)| (key.into(), renamed.into())).collect(),
            if_ambiguous: IfAmbiguous::Refuse,
            if_empty: IfEmpty::Accept,
        }
    }

    fn item(pairs: &[(&str, &str)]) -> Arc<Item> {
        let content = DataWithWarnings { data: data(pairs), ..Default::default() };
        Arc::new(Item { content, ..Default::default() })
    }

    #[test]
    fn keys_select_and_rename_and_a_later_item_wins() {
        let requests = [request(&[("API Key", "TOKEN"), ("user", "user")]), request(&[])];
        let items = [
            item(&[("API-Key", "k"), ("user", "one"), ("unwanted", "x")]),
            item(&[("user", "two")]),
        ];
        let merged = merge(&requests, &items).unwrap();
        assert_eq!(merged.data, data(&[("TOKEN", "k"), ("user", "two")]));
        assert_eq!(merged.warnings, ["several entries give the key user"]);
    }

    #[test]
    fn an_unknown_key_is_named_beside_the_known_ones() {
        let requests = [request(&[]), request(&[("pasword", "p")])];
        let error = merge(&requests, &[item(&[]), item(&[("password", "hunter2")])]).unwrap_err();
        let Blocked::By(problem) = error.blocked else { panic!("no problem is reported") };
        assert_eq!((problem.reason, error.item), (Reason::KeyNotFound, Some(1)));
        assert_eq!(
            problem.to_string(),
            r#"db: there is no key "pasword"; the keys are [password]"#
        );
    }

    #[test]
    fn the_item_that_fails_is_named_and_one_that_is_awaited_is_not() {
        let missing = Blocked::By(Problem::new(Reason::ItemNotFound, "missing"));
        let error = all_read(vec![Ok(item(&[])), Err(Blocked::Waiting), Err(missing.clone())]);
        assert_eq!(error, Err(ComposeError { blocked: missing, item: Some(2) }));
        assert_eq!(all_read(vec![Err(Blocked::Waiting)]), Err(Blocked::Waiting.into()));
    }
}
