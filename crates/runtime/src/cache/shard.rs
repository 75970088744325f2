//! What one watch has seen, merged with what we wrote ourselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;

use super::change::CacheUnavailable;
use super::gap::{Audience, Faults, Gap};
use super::unreadable::Unreadable;
use crate::Key;

/// The objects of one namespace.
pub struct Listed<T> {
    /// Those that could be decoded, by name.
    pub readable: Vec<(Key, Arc<T>)>,
    /// Those that could not. They exist all the same.
    pub unreadable: Vec<Arc<Unreadable>>,
}

/// A resource version. Those of one kind are ordered, until etcd is restored and we relist.
pub(super) type Version = u128;

/// An object as kept, or why it could not be decoded.
pub(crate) type Kept<T> = Result<Arc<T>, Arc<Unreadable>>;

pub(super) struct Entry<T> {
    pub version: Version,
    /// `None` after a write or deletion of ours that left nothing to keep, until its watch event.
    pub kept: Option<Kept<T>>,
}

/// A key, the readable object that was kept for it, and what is kept now.
pub(super) type Difference<T> = (Key, Option<Arc<T>>, Option<Kept<T>>);

pub(super) struct Shard<T> {
    entries: BTreeMap<Key, Entry<T>>,
    /// The watch has delivered everything up to here.
    seen: Version,
    /// While a list is being read: what we have written since it began, which it may lack.
    written_during_list: Option<BTreeSet<Key>>,
    unavailable: Option<CacheUnavailable>,
    faults: Faults,
    /// While listeners have not been told that the shard is unavailable.
    gap: Option<Gap>,
}

impl<T> Shard<T> {
    pub fn new(faults: Faults) -> Self {
        let unavailable = Some(CacheUnavailable::Starting);
        let entries = BTreeMap::new();
        Self { entries, seen: 0, written_during_list: None, unavailable, faults, gap: None }
    }

    pub fn get(&mut self, key: &Key) -> Result<Option<Arc<T>>, CacheUnavailable> {
        self.check(&key.namespace)?;
        let kept = self.entries.get(key).and_then(|entry| entry.kept.clone());
        kept.transpose().map_err(CacheUnavailable::Unreadable)
    }

    pub fn last_known(&self, key: &Key) -> Option<(Option<CacheUnavailable>, Kept<T>)> {
        let kept = self.entries.get(key)?.kept.clone()?;
        Some((self.unavailable.clone(), kept))
    }

    pub fn list(&mut self, namespace: &str) -> Result<Listed<T>, CacheUnavailable> {
        self.check(namespace)?;
        let mut listed = Listed { readable: Vec::new(), unreadable: Vec::new() };
        for (key, entry) in Key::within(&self.entries, Some(namespace)) {
            match entry.kept.clone() {
                Some(Ok(object)) => listed.readable.push((key.clone(), object)),
                Some(Err(unreadable)) => listed.unreadable.push(unreadable),
                None => {}
            }
        }
        Ok(listed)
    }

    pub fn unreadable(&self) -> Vec<Arc<Unreadable>> {
        self.entries.values().filter_map(|entry| entry.kept.clone()?.err()).collect()
    }

    pub fn find<U>(
        &self,
        namespace: Option<&str>,
        mut pick: impl FnMut(&Key, &T) -> Option<U>,
    ) -> Vec<U> {
        let entries = Key::within(&self.entries, namespace);
        entries.filter_map(|(key, entry)| pick(key, &*entry.value()?)).collect()
    }

    /// The entry for `key` if it is still at `version`, so that a relist need not keep it twice.
    pub fn unchanged(&self, key: &Key, version: Version) -> Option<Kept<T>> {
        // After a failure the server may have been restored, and have reused the version.
        let entry = self.entries.get(key).filter(|_| self.unavailable.is_none())?;
        entry.kept.clone().filter(|_| entry.version == version)
    }

    /// Says whether that is news. If so, [`Shard::take_audience`] says for whom.
    pub fn set_unavailable(&mut self, unavailable: Option<CacheUnavailable>) -> bool {
        let (before, now) = (std::mem::replace(&mut self.unavailable, unavailable), Instant::now());
        let has_lasted = match &self.unavailable {
            None => false,
            Some(cause) if !cause.may_pass() => self.gap.take().is_some(),
            Some(_) if before.is_none() && self.faults == Faults::TellIfLasting => {
                self.gap = Some(Gap::starting(now));
                false
            }
            Some(_) => self.gap.take_if(|gap| gap.is_long(now)).is_some(),
        };
        has_lasted || before != self.unavailable
    }

    /// Who must hear of the last change in availability.
    pub fn take_audience(&mut self) -> Audience {
        if self.gap.is_some() && self.unavailable.is_some() {
            return Audience::Namespaces([].into());
        }
        self.gap.take().map_or(Audience::Everyone, Gap::close)
    }

    /// Call this before asking for the list that [`Shard::relisted`] will get.
    pub fn list_begins(&mut self) {
        self.written_during_list = Some(BTreeSet::new());
    }

    /// Replaces everything with a fresh list, except what we have written since that was taken. An
    /// earlier write with a later version is from before a restore.
    pub fn relisted(
        &mut self,
        mut entries: BTreeMap<Key, Entry<T>>,
        at: Version,
    ) -> Vec<Difference<T>> {
        for key in self.written_during_list.take().into_iter().flatten() {
            if let Some(own) = self.entries.get(&key).filter(|own| own.version > at) {
                entries.insert(key, Entry { version: own.version, kept: own.kept.clone() });
            }
        }
        let mut before = std::mem::replace(&mut self.entries, entries);
        self.seen = at;
        let mut differences = Vec::new();
        for (key, entry) in &self.entries {
            let old = before.remove(key);
            // The same version may have gained or lost its room in the cache.
            let state = |entry: &Entry<T>| (entry.version, matches!(entry.kept, Some(Err(_))));
            if old.as_ref().is_none_or(|old| state(old) != state(entry)) {
                differences.push((
                    key.clone(),
                    old.and_then(|old| old.value()),
                    entry.kept.clone(),
                ));
            }
        }
        differences.extend(before.into_iter().map(|(key, old)| (key, old.value(), None)));
        differences
    }

    /// Takes in a watch event. `kept` is `None` for a deletion, or an object not worth keeping.
    pub fn observed(
        &mut self,
        key: Key,
        version: Version,
        kept: Option<Kept<T>>,
    ) -> Option<Difference<T>> {
        self.seen = version;
        let known = self.entries.get(&key);
        // Our own write is this event, or came after it.
        if known.is_some_and(|known| {
            known.version > version || (known.version == version && kept.is_some())
        }) {
            return None;
        }
        let old = match kept {
            None => Some(self.entries.remove(&key)?),
            kept => self.entries.insert(key.clone(), Entry { version, kept }),
        };
        let new = self.entries.get(&key).and_then(|entry| entry.kept.clone());
        Some((key, old.and_then(|old| old.value()), new))
    }

    pub fn record_write(&mut self, key: Key, version: Version, kept: Option<T>) {
        if version > self.seen && self.entries.get(&key).is_none_or(|entry| entry.version < version)
        {
            self.written_during_list.iter_mut().for_each(|keys| _ = keys.insert(key.clone()));
            self.entries.insert(key, Entry { version, kept: kept.map(|kept| Ok(Arc::new(kept))) });
        }
    }

    pub fn record_deletion(&mut self, key: &Key, version: Version) {
        if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.version <= version) {
            *entry = Entry { version, kept: None };
        }
    }

    /// Whether `namespace` can be read. If not, its listeners hear when it can.
    pub fn check(&mut self, namespace: &str) -> Result<(), CacheUnavailable> {
        if let Some(gap) = &mut self.gap {
            gap.note_refusal(namespace);
        }
        self.availability()
    }

    pub fn availability(&self) -> Result<(), CacheUnavailable> {
        self.unavailable.clone().map_or(Ok(()), Err)
    }
}

impl<T> Entry<T> {
    fn value(&self) -> Option<Arc<T>> {
        self.kept.as_ref()?.as_ref().ok().cloned()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn key() -> Key {
        Key::new("team-a", "db")
    }

    fn live() -> Shard<Version> {
        let mut shard = Shard::new(Faults::TellAtOnce);
        shard.set_unavailable(None);
        shard
    }

    fn kept(value: Version) -> Option<Kept<Version>> {
        Some(Ok(Arc::new(value)))
    }

    #[test]
    fn unavailability_is_not_absence() {
        assert_eq!(
            Shard::<u8>::new(Faults::TellAtOnce).get(&key()),
            Err(CacheUnavailable::Starting)
        );
        assert_eq!(live().get(&key()), Ok(None));
    }

    #[test]
    fn an_unreadable_object_is_neither_deleted_nor_left_out_of_a_list() {
        let unreadable = Arc::new(Unreadable::new("Thing", &key(), b"{}", "spec.size"));
        let broken = || Some(Err(unreadable.clone()));
        let mut shard = live();
        shard.observed(key(), 1, kept(1));
        assert_eq!(shard.observed(key(), 2, broken()), Some((key(), Some(Arc::new(1)), broken())));
        assert_eq!(shard.get(&key()), Err(CacheUnavailable::Unreadable(unreadable.clone())));
        assert_eq!(shard.list("team-a").unwrap().unreadable, std::slice::from_ref(&unreadable));
        assert_eq!(shard.list("team-b").unwrap().unreadable, []);

        let entries = [(key(), Entry { version: 3, kept: broken() })].into();
        assert_eq!(shard.relisted(entries, 3), [(key(), None, broken())]);
        assert_eq!(shard.observed(key(), 4, None), Some((key(), None, None)));
    }

    #[test]
    fn a_relist_announces_an_unchanged_object_that_lost_or_gained_its_room() {
        let unreadable = Arc::new(Unreadable::new("Thing", &key(), b"{}", "spec"));
        let refused = || Some(Err(unreadable.clone()));
        let mut shard = live();
        shard.observed(key(), 1, kept(1));
        let mut relist = |kept: Option<Kept<Version>>| {
            shard.relisted([(key(), Entry { version: 1, kept })].into(), 2)
        };
        assert_eq!(relist(refused()), [(key(), Some(Arc::new(1)), refused())]);
        assert!(relist(refused()).is_empty());
        assert_eq!(relist(kept(1)), [(key(), None, kept(1))]);
    }

    #[test]
    fn the_watch_event_of_our_own_write_is_not_announced() {
        let mut shard = live();
        shard.record_write(key(), 5, Some(5));
        assert_eq!(shard.observed(key(), 4, kept(4)), None);
        assert_eq!(shard.observed(key(), 5, kept(5)), None);
        assert_eq!(shard.observed(key(), 6, None), Some((key(), Some(Arc::new(5)), None)));
    }

    #[test]
    fn a_relist_keeps_what_we_wrote_after_it_was_taken() {
        let [created, overtaken, restored] = ["a", "b", "c"].map(|name| Key::new("team-a", name));
        let mut shard = live();
        shard.record_write(restored.clone(), 90, Some(90));
        shard.list_begins();
        shard.record_write(overtaken.clone(), 8, Some(8));
        shard.record_write(key(), 11, Some(11));
        shard.record_write(created.clone(), 12, Some(12));
        let listed = [(key(), 5), (overtaken.clone(), 9)];
        let listed = listed.map(|(key, version)| (key, Entry { version, kept: kept(version) }));
        assert_eq!(
            shard.relisted(listed.into(), 10),
            [(overtaken, Some(Arc::new(8)), kept(9)), (restored, Some(Arc::new(90)), None)]
        );
        assert_eq!(shard.get(&key()), Ok(Some(Arc::new(11))));
        assert_eq!(shard.get(&created), Ok(Some(Arc::new(12))));
    }

    #[test]
    fn a_relist_after_a_restore_goes_back_in_time() {
        let mut shard = live();
        shard.observed(key(), 90, kept(90));
        let entries = [(key(), Entry { version: 10, kept: kept(10) })].into();
        assert_eq!(shard.relisted(entries, 20), [(key(), Some(Arc::new(90)), kept(10))]);
        shard.record_write(key(), 21, Some(21));
        assert_eq!(shard.get(&key()), Ok(Some(Arc::new(21))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Each step of the history is a write or a deletion, and for some of them our own reply
        /// arrives too, at any point before or after the watch event.
        #[test]
        fn replies_and_events_in_any_order_end_at_the_truth(
            history in prop::collection::vec((any::<bool>(), prop::option::of(0..8usize)), 1..8),
        ) {
            let mut shard = live();
            let version = |step: usize| step as Version + 1;
            for turn in 0..8 {
                for (step, &(exists, _)) in history.iter().enumerate().filter(|(_, (_, reply))| *reply == Some(turn)) {
                    if exists {
                        shard.record_write(key(), version(step), Some(version(step)));
                    } else {
                        shard.record_deletion(&key(), version(step) - 1);
                    }
                }
                if let Some(&(exists, _)) = history.get(turn) {
                    shard.observed(key(), version(turn), kept(version(turn)).filter(|_| exists));
                }
            }
            let last = history.len() - 1;
            prop_assert_eq!(shard.get(&key()), Ok(history[last].0.then(|| Arc::new(version(last)))));
        }
    }
}
