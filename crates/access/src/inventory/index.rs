//! Finds the objects of a cache by what they name, with no search through all of them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::{Cache, Change, Key, Kind};
use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Index(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    /// What each object names.
    targets: HashMap<Key, Key>,
    /// The same pairs, target first.
    pairs: BTreeSet<(Key, Key)>,
}

impl Index {
    /// Start it before the listeners that use it, since they are called in order.
    pub fn follow<K: Kind>(
        cache: &Cache<K>,
        target_of: impl Fn(&K) -> Option<Key> + Send + Sync + 'static,
    ) -> Self {
        let (index, objects) = (Self::default(), cache.finder());
        let entries = index.0.clone();
        cache.listen(move |change| match *change {
            Change::Object { key, new, .. } => entries.lock().set(key, new.and_then(&target_of)),
            Change::Unreadable { key, .. } => entries.lock().set(key, None),
            Change::Availability(_) => {
                let all = objects.find(|key, object| Some((key.clone(), target_of(object)?)));
                let pairs = all.iter().map(|(key, target)| (target.clone(), key.clone())).collect();
                *entries.lock() = Entries { pairs, targets: all.into_iter().collect() };
            }
        });
        index
    }

    /// The last known objects that name `target`, in order.
    pub fn naming(&self, target: &Key) -> Vec<Key> {
        let entries = self.0.lock();
        let from_first = entries.pairs.range((target.clone(), Key::new("", ""))..);
        from_first.take_while(|(named, _)| named == target).map(|(_, key)| key.clone()).collect()
    }
}

impl Entries {
    fn set(&mut self, key: &Key, target: Option<Key>) {
        if let Some(former) = self.targets.remove(key) {
            self.pairs.remove(&(former, key.clone()));
        }
        if let Some(target) = target {
            self.pairs.insert((target.clone(), key.clone()));
            self.targets.insert(key.clone(), target);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_found_under_its_latest_target_alone() {
        let [one, two, east, west] = ["one", "two", "east", "west"].map(|name| Key::new("a", name));
        let index = Index::default();
        index.0.lock().set(&one, Some(east.clone()));
        index.0.lock().set(&two, Some(east.clone()));
        assert_eq!(index.naming(&east), [one.clone(), two.clone()]);

        index.0.lock().set(&one, Some(west.clone()));
        index.0.lock().set(&two, None);
        assert_eq!([index.naming(&east), index.naming(&west)], [vec![], vec![one]]);
    }
}
