//! Which owners make their Secret from itself, directly or through other owners. No I/O.
//!
//! Only an owner with a `secretRef` can be part of a cycle, so no other is known here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use lanyard_runtime::Key;

/// Who has written a Secret that is read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// There is no such Secret.
    Nobody,
    Owner(Key),
    /// Somebody else, or it is not known.
    Other,
}

/// What one owner reads and writes on the hub.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    pub reads: BTreeMap<Key, Holder>,
    /// The Secret in its own namespace, and in those that it names and may write to.
    pub writes: BTreeSet<Key>,
    /// The name of its Secret, if a selector may put that in any namespace.
    pub writes_by_selector: Option<String>,
}

#[derive(Default)]
pub struct Cycles {
    flows: HashMap<Key, Flow>,
    /// The owners that have each Secret in [`Flow::writes`].
    writers: HashMap<Key, BTreeSet<Key>>,
}

impl Cycles {
    /// Returns the other owners for which this may have made or broken a cycle.
    pub fn set(&mut self, owner: &Key, flow: Option<Flow>) -> BTreeSet<Key> {
        if self.flows.get(owner) == flow.as_ref() {
            return BTreeSet::new();
        }
        let mut concerned = self.upstream_if_in_cycle(owner);
        for secret in self.flows.remove(owner).into_iter().flat_map(|old| old.writes) {
            if let Some(writers) = self.writers.get_mut(&secret) {
                writers.remove(owner);
                if writers.is_empty() {
                    self.writers.remove(&secret);
                }
            }
        }
        if let Some(flow) = flow {
            for secret in &flow.writes {
                self.writers.entry(secret.clone()).or_default().insert(owner.clone());
            }
            self.flows.insert(owner.clone(), flow);
        }
        concerned.extend(self.upstream_if_in_cycle(owner));
        concerned.remove(owner);
        concerned
    }

    /// Whether `secret`, which `owner` reads, is made from what `owner` writes.
    pub fn leads_back(&self, owner: &Key, secret: &Key) -> bool {
        let read = self.flows.get(owner).and_then(|flow| flow.reads.get_key_value(secret));
        self.upstream(Vec::from_iter(read)).contains(owner)
    }

    fn upstream_if_in_cycle(&self, owner: &Key) -> BTreeSet<Key> {
        let upstream = self.upstream(self.reads_of(owner).collect());
        if upstream.contains(owner) {
            upstream.into_iter().cloned().collect()
        } else {
            BTreeSet::new()
        }
    }

    /// The owners whose data ends up in `reads`.
    fn upstream<'a>(&'a self, mut reads: Vec<(&'a Key, &'a Holder)>) -> BTreeSet<&'a Key> {
        let (mut owners, mut followed) = (BTreeSet::new(), BTreeSet::new());
        while let Some((secret, holder)) = reads.pop() {
            if !followed.insert((secret, holder)) {
                continue;
            }
            for writer in self.writers_of(secret, holder) {
                if owners.insert(writer) {
                    reads.extend(self.reads_of(writer));
                }
            }
        }
        owners
    }

    fn reads_of<'a>(
        &'a self,
        owner: &Key,
    ) -> impl Iterator<Item = (&'a Key, &'a Holder)> + use<'a> {
        self.flows.get(owner).into_iter().flat_map(|flow| &flow.reads)
    }

    /// An owner in another namespace counts only if the Secret is or can become its own. Otherwise
    /// a tenant could stop another by asking for a name that it will never get.
    fn writers_of<'a>(&'a self, secret: &Key, holder: &'a Holder) -> Vec<&'a Key> {
        let can_write = |writer: &&Key| {
            writer.namespace == secret.namespace
                || match holder {
                    Holder::Nobody => true,
                    Holder::Owner(holder) => holder == *writer,
                    Holder::Other => false,
                }
        };
        let asking = self.writers.get(secret).into_iter().flatten();
        let mut writers = Vec::from_iter(asking.filter(can_write));
        if let Holder::Owner(holder) = holder
            && let Some(flow) = self.flows.get(holder)
            && flow.writes_by_selector.as_ref() == Some(&secret.name)
        {
            writers.push(holder);
        }
        writers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        let (namespace, name) = text.split_once('/').unwrap();
        Key::new(namespace, name)
    }

    fn flow(reads: &str, holder: Holder, writes: &str) -> Flow {
        let (reads, writes) = ([(key(reads), holder)].into(), [key(writes)].into());
        Flow { reads, writes, writes_by_selector: None }
    }

    #[test]
    fn every_member_hears_of_a_cycle_and_of_its_end_and_a_mere_reader_does_not() {
        let mut cycles = Cycles::default();
        let mut set =
            |owner, reads| cycles.set(&key(owner), Some(flow(reads, Holder::Nobody, owner)));
        assert!(set("a/one", "a/two").is_empty());
        assert!(set("a/two", "a/three").is_empty());
        assert!(set("a/reader", "a/one").is_empty());
        let others = BTreeSet::from([key("a/one"), key("a/two")]);
        assert_eq!(set("a/three", "a/one"), others);
        assert!(set("a/three", "a/one").is_empty());
        assert!(cycles.leads_back(&key("a/two"), &key("a/three")));
        assert!(!cycles.leads_back(&key("a/reader"), &key("a/one")));

        assert_eq!(cycles.set(&key("a/three"), None), others);
        assert!(!cycles.leads_back(&key("a/two"), &key("a/three")));
        assert!(!cycles.writers.contains_key(&key("a/three")));
    }

    #[test]
    fn an_owner_in_another_namespace_closes_a_cycle_only_if_it_can_write_the_secret() {
        let theirs = || Holder::Owner(key("b/back"));
        let named = flow("a/out", Holder::Other, "a/in");
        let selected = |name: &str| Flow {
            writes_by_selector: Some(name.to_owned()),
            ..flow("a/out", Holder::Other, "b/in")
        };
        let cases = [
            ("named, and missing", Holder::Nobody, named.clone(), true),
            ("named, and written", theirs(), named.clone(), true),
            ("named, and somebody else's", Holder::Other, named, false),
            ("selected, and written", theirs(), selected("in"), true),
            ("perhaps not selected", Holder::Nobody, selected("in"), false),
            ("written before a rename", theirs(), selected("renamed"), false),
        ];
        for (case, holder, back, expected) in cases {
            let mut cycles = Cycles::default();
            cycles.set(&key("a/out"), Some(flow("a/in", holder, "a/out")));
            cycles.set(&key("b/back"), Some(back));
            assert_eq!(cycles.leads_back(&key("a/out"), &key("a/in")), expected, "{case}");
            assert_eq!(cycles.leads_back(&key("b/back"), &key("a/out")), expected, "{case}");
        }
    }
}
