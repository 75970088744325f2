//! Whether the items that a SyncedSecret has read may be used. No I/O.

use std::sync::Arc;

use lanyard_api::lanyard::{SourceItem, SourceStatus, SyncedSecret};
use lanyard_runtime::{Problem, Reason};

use crate::sources::Item;

/// Refuses a path that names several items, and an item that had keys and now has none: a failed
/// script does that more often than a person.
///
/// If an item is empty and status does not say whether it had keys, the result is the refusal for
/// any write that would lose one.
pub fn check(synced: &SyncedSecret, items: &[Arc<Item>]) -> Result<Option<Problem>, Problem> {
    let allows_empty = synced.spec.target.as_ref().and_then(|it| it.allow_empty) == Some(true);
    let accepted = synced.status.as_ref().map_or(&[][..], |status| &status.sources);
    let mut doubt = None;
    for (from, item) in synced.spec.from.iter().zip(items) {
        if let Some(namesakes) = item.ambiguity() {
            let message = format!("{namesakes}; put the ID of the right one in the path");
            return Err(Problem::new(Reason::InvalidSpec, message).about(&from.path));
        }
        if allows_empty || item.is_frozen() || !item.content.data.is_empty() {
            continue;
        }
        let same = accepted
            .iter()
            .filter(|it| (&it.source, &it.path) == (&from.source_ref.name, &from.path));
        match same.map(|it| it.keys).min() {
            Some(0) => {}
            Some(_) => return Err(emptied(from)),
            None => doubt = Some(emptied(from)),
        }
    }
    Ok(doubt)
}

/// What status is to say of the items.
pub fn statuses(from: &[SourceItem], items: &[Arc<Item>]) -> Vec<SourceStatus> {
    let status = |(from, item): (&SourceItem, &Arc<Item>)| SourceStatus {
        source: from.source_ref.name.clone(),
        path: from.path.clone(),
        keys: item.content.data.len().try_into().unwrap_or(u32::MAX),
    };
    from.iter().zip(items).map(status).collect()
}

fn emptied(from: &SourceItem) -> Problem {
    let message = format!(
        "{} has no keys now, so the data stays as it is; restore them, or set target.allowEmpty: true",
        from.path
    );
    Problem::new(Reason::InvalidData, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_may_be_empty_only_if_it_was_or_if_that_is_allowed() {
        let had = |path, keys| json!([{"source": "vault", "path": path, "keys": keys}]);
        // The status and `allowEmpty`, then whether it is accepted and whether writes are guarded.
        let cases = [
            ("it had keys", had("db", 2), false, None),
            ("it had keys, and may be empty", had("db", 2), true, Some(false)),
            ("it was empty", had("db", 0), false, Some(false)),
            ("nothing is known", json!([]), false, Some(true)),
            ("the path is new", had("other", 0), false, Some(true)),
        ];
        for (case, sources, allow_empty, expected) in cases {
            let synced = serde_json::from_value(json!({
                "metadata": {},
                "spec": {"from": [{"sourceRef": {"name": "vault"}, "path": "db"}], "target": {"allowEmpty": allow_empty}},
                "status": {"sources": sources},
            }))
            .unwrap();
            let checked = check(&synced, &[Arc::default()]);
            assert_eq!(checked.ok().map(|doubt| doubt.is_some()), expected, "{case}");
        }
    }
}
