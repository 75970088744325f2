//! The last Secret that each owner could compose. While a store fails, edited and deleted Secrets
//! are repaired with it.

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::{Key, Problem};
use parking_lot::Mutex;

use crate::engine::writer::{DesiredSecret, SecretMeta};

/// For the owners of one kind. Each Secret is kept with its request's `lineage`.
#[derive(Default)]
pub struct LastGood(Mutex<HashMap<Key, (String, Arc<DesiredSecret>)>>);

impl LastGood {
    /// Remembers `desired`, unless an empty item has cost it keys that the last one had.
    pub fn accept(
        &self,
        lineage: &str,
        desired: DesiredSecret,
    ) -> Result<Arc<DesiredSecret>, Problem> {
        let last = self.under_any_name(lineage, &desired.meta.owner.key);
        if let Some(last) = &last {
            desired.check_loses_none(last.data.iter().map(|(key, value)| (key, value.expose())))?;
        }
        let desired = Arc::new(desired);
        // With nothing to compare it with, only the stored Secret can show that no key is lost.
        if last.is_some() || desired.safeguards.emptied.is_none() {
            let owner = desired.meta.owner.key.clone();
            self.0.lock().insert(owner, (lineage.to_owned(), desired.clone()));
        }
        Ok(desired)
    }

    /// The last good version of the Secret that `meta` names.
    pub fn get(&self, lineage: &str, meta: &SecretMeta) -> Option<Arc<DesiredSecret>> {
        self.under_any_name(lineage, &meta.owner.key).filter(|last| last.meta.name == meta.name)
    }

    fn under_any_name(&self, lineage: &str, owner: &Key) -> Option<Arc<DesiredSecret>> {
        let secrets = self.0.lock();
        secrets.get(owner).filter(|(known, _)| known == lineage).map(|(_, last)| last.clone())
    }

    /// Whether `owner` has composed a Secret since this operator became the leader.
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
    use crate::engine::writer::{emptied, meta};

    #[test]
    fn only_a_good_secret_is_remembered_and_only_for_its_own_lineage() {
        let last_good = LastGood::default();
        last_good.accept("uid", emptied(&[])).unwrap();
        assert!(last_good.get("uid", &meta()).is_none(), "it may have lost keys");

        let full = data(&[("password", "one")]);
        last_good.accept("uid", DesiredSecret::new(meta(), full.clone()).unwrap()).unwrap();
        assert_eq!(last_good.accept("uid", emptied(&[])).unwrap_err().reason, Reason::InvalidData);
        let renamed =
            DesiredSecret { meta: SecretMeta { name: "renamed".into(), ..meta() }, ..emptied(&[]) };
        assert!(last_good.accept("uid", renamed).is_err());
        assert_eq!(last_good.get("uid", &meta()).unwrap().data, full);

        assert!(last_good.get("another uid", &meta()).is_none());
        assert!(last_good.get("uid", &SecretMeta { name: "renamed".into(), ..meta() }).is_none());
        last_good.forget(&meta().owner.key);
        assert!(last_good.get("uid", &meta()).is_none());
    }
}
