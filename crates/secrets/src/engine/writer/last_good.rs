//! The last draft that each object could make, with which its Secrets are repaired while its store
//! fails.

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::{Key, Problem};
use parking_lot::Mutex;

use super::{Draft, Shape};

/// By owner. Each draft is kept with a word for the request that it answered, such as the owner's
/// UID, so that a successor of the same name is not given it.
#[derive(Default)]
pub struct LastGood(Mutex<HashMap<Key, (String, Arc<Draft>)>>);

impl LastGood {
    /// Remembers `draft`, unless an empty item has cost it keys that the last one had.
    pub fn accept(&self, request: &str, draft: Draft) -> Result<Arc<Draft>, Problem> {
        let last = self.under_any_name(request, &draft.shape.owner.key);
        if let Some(last) = &last {
            draft.check_loses_none(last.data.iter().map(|(key, value)| (key, value.expose())))?;
        }
        let draft = Arc::new(draft);
        // With nothing to compare it with, only the Secret itself can show that a draft is good.
        if last.is_some() || draft.safeguards.emptied.is_none() {
            let owner = draft.shape.owner.key.clone();
            self.0.lock().insert(owner, (request.to_owned(), draft.clone()));
        }
        Ok(draft)
    }

    /// The last good draft for the Secret that `shape` names.
    pub fn get(&self, request: &str, shape: &Shape) -> Option<Arc<Draft>> {
        self.under_any_name(request, &shape.owner.key)
            .filter(|draft| draft.shape.name == shape.name)
    }

    fn under_any_name(&self, request: &str, owner: &Key) -> Option<Arc<Draft>> {
        let drafts = self.0.lock();
        drafts
            .get(owner)
            .filter(|(answered, _)| answered == request)
            .map(|(_, draft)| draft.clone())
    }

    /// Whether `owner` has made a draft since the operator started.
    pub fn knows(&self, owner: &Key) -> bool {
        self.0.lock().contains_key(owner)
    }

    /// Drops the values of an owner that is gone, or may no longer read them.
    pub fn forget(&self, owner: &Key) {
        self.0.lock().remove(owner);
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Reason;

    use super::*;
    use crate::data::tests::data;
    use crate::engine::writer::draft::tests::{emptied, shape};

    #[test]
    fn only_a_good_draft_is_remembered_and_only_for_its_own_request() {
        let last_good = LastGood::default();
        last_good.accept("uid", emptied(&[])).unwrap();
        assert!(last_good.get("uid", &shape()).is_none(), "it may have lost keys");

        let full = data(&[("password", "one")]);
        last_good.accept("uid", Draft::new(shape(), full.clone()).unwrap()).unwrap();
        assert_eq!(last_good.accept("uid", emptied(&[])).unwrap_err().reason, Reason::InvalidData);
        let renamed = Draft { shape: Shape { name: "renamed".into(), ..shape() }, ..emptied(&[]) };
        assert!(last_good.accept("uid", renamed).is_err());
        assert_eq!(last_good.get("uid", &shape()).unwrap().data, full);

        assert!(last_good.get("another uid", &shape()).is_none());
        assert!(last_good.get("uid", &Shape { name: "renamed".into(), ..shape() }).is_none());
        last_good.forget(&shape().owner.key);
        assert!(last_good.get("uid", &shape()).is_none());
    }
}
