//! SyncedSecrets that ask for the same Secret in the same place.
//!
//! One of them must get all the places that both ask for, or the hub and the clusters would hold
//! different data under one name. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::{Key, Queue};
use parking_lot::Mutex;

/// The hub, or the cluster of a profile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Hub,
    Cluster(Key),
}

/// Where a SyncedSecret asks for its Secret.
#[derive(Clone, PartialEq)]
pub struct Claim {
    pub secret: String,
    pub places: Arc<BTreeSet<Place>>,
    /// Whether it has data to write.
    pub has_data: bool,
}

/// The claims of all SyncedSecrets. Those that a changed claim affects are requeued.
pub struct Rivals {
    queue: Queue<Key>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the Secret's key, then by its owner's.
    claims: HashMap<Key, BTreeMap<Key, Entry>>,
    /// Each owner's Secret.
    secrets: HashMap<Key, Key>,
    turns: u64,
}

#[derive(Clone)]
struct Entry {
    places: Arc<BTreeSet<Place>>,
    /// The order in which the owners first had data.
    turn: u64,
}

const NO_TURN: u64 = u64::MAX;

impl Rivals {
    pub fn new(queue: &Queue<Key>) -> Self {
        Self { queue: queue.clone(), state: Mutex::default() }
    }

    /// Notes the claim of `owner`, and returns the places that it must leave to another, with that
    /// one's name. Whoever `holds` more of the shared places comes first, and else whoever had data
    /// first.
    ///
    /// A rival may not have had its pass since a cluster came, so `places_now` is asked about it.
    pub fn claim(
        &self,
        owner: &Key,
        claim: Claim,
        places_now: impl Fn(&Key) -> Option<BTreeSet<Place>>,
        holds: impl Fn(&Key, &Place) -> bool,
    ) -> BTreeMap<Place, String> {
        let (own, others) = self.register(owner, claim);
        let mut lost = BTreeMap::new();
        for (rival, mut theirs) in others {
            theirs.places = places_now(&rival).map_or(theirs.places, Arc::new);
            let shared = || own.places.intersection(&theirs.places);
            let rank = |who, entry: &Entry| {
                (shared().filter(|place| holds(who, place)).count(), Reverse(entry.turn))
            };
            if rank(&rival, &theirs) > rank(owner, &own) {
                lost.extend(shared().map(|place| (place.clone(), rival.name.clone())));
            }
        }
        lost
    }

    /// Drops the claim of an owner that is gone or cannot be read.
    pub fn forget(&self, owner: &Key) {
        let mut state = self.state.lock();
        let Some(secret) = state.secrets.remove(owner) else { return };
        let Some(claims) = state.claims.get_mut(&secret) else { return };
        if let Some(own) = claims.remove(owner) {
            self.queue.extend(overlapping(claims, owner, &own).map(|(rival, _)| rival.clone()));
        }
        if claims.is_empty() {
            state.claims.remove(&secret);
        }
    }

    /// Requeues all who ask for `secret`, which may have become free.
    pub fn wake(&self, secret: &Key) {
        let state = self.state.lock();
        self.queue.extend(state.claims.get(secret).into_iter().flat_map(BTreeMap::keys).cloned());
    }

    /// The entry of `owner`, and those that share a place with it.
    fn register(&self, owner: &Key, claim: Claim) -> (Entry, Vec<(Key, Entry)>) {
        let secret = Key::new(&owner.namespace, claim.secret);
        if self.state.lock().secrets.get(owner) != Some(&secret) {
            self.forget(owner);
        }
        let State { claims, secrets, turns } = &mut *self.state.lock();
        secrets.insert(owner.clone(), secret.clone());
        let claims = claims.entry(secret).or_default();
        let before = claims.get(owner).cloned();
        let mut own =
            Entry { places: claim.places, turn: before.as_ref().map_or(NO_TURN, |it| it.turn) };
        if claim.has_data && own.turn == NO_TURN {
            *turns += 1;
            own.turn = *turns;
        }
        if let Some(before) = before.filter(|before| before.places != own.places) {
            self.queue.extend(overlapping(claims, owner, &before).map(|(rival, _)| rival.clone()));
        }
        claims.insert(owner.clone(), own.clone());
        let others = overlapping(claims, owner, &own)
            .map(|(key, entry)| (key.clone(), entry.clone()))
            .collect();
        (own, others)
    }
}

fn overlapping<'a>(
    claims: &'a BTreeMap<Key, Entry>,
    owner: &'a Key,
    own: &'a Entry,
) -> impl Iterator<Item = (&'a Key, &'a Entry)> {
    claims
        .iter()
        .filter(move |(rival, theirs)| *rival != owner && !theirs.places.is_disjoint(&own.places))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(name: &str) -> Place {
        if name == "hub" { Place::Hub } else { Place::Cluster(Key::new("fleet", name)) }
    }

    fn claim(secret: &str, places: &[&str]) -> Claim {
        let places = Arc::new(places.iter().copied().map(place).collect());
        Claim { secret: secret.into(), places, has_data: true }
    }

    fn lost(to: &str, places: &[&str]) -> BTreeMap<Place, String> {
        places.iter().map(|name| (place(name), to.to_owned())).collect()
    }

    #[test]
    fn the_first_with_data_gets_every_shared_place_and_no_other() {
        let rivals = Rivals::new(&Queue::default());
        let ask =
            |owner, claim| rivals.claim(&Key::new("team-a", owner), claim, |_| None, |_, _| false);
        assert_eq!(ask("broken", Claim { has_data: false, ..claim("db", &["hub"]) }), [].into());
        assert_eq!(ask("z", claim("db", &["hub", "east"])), [].into());
        assert_eq!(ask("a", claim("db", &["hub", "east", "west"])), lost("z", &["hub", "east"]));
        assert_eq!(ask("z", claim("db", &["hub", "east"])), [].into());
        assert_eq!(ask("other", claim("api", &["hub"])), [].into());
        assert_eq!(
            rivals.claim(&Key::new("team-b", "a"), claim("db", &["hub"]), |_| None, |_, _| false),
            [].into()
        );

        ask("z", claim("renamed", &["hub", "east"]));
        assert_eq!(ask("a", claim("db", &["hub", "east", "west"])), [].into());
    }

    #[test]
    fn a_new_cluster_goes_to_the_first_even_before_its_next_pass() {
        let rivals = Rivals::new(&Queue::default());
        let now = |_: &Key| Some([Place::Hub, place("new")].into());
        let ask = |owner, places| {
            rivals.claim(&Key::new("team-a", owner), claim("db", places), now, |_, _| false)
        };
        ask("first", &["hub"]);
        assert_eq!(ask("second", &["hub", "new"]), lost("first", &["hub", "new"]));
    }

    #[test]
    fn whoever_holds_a_shared_place_comes_first_whatever_the_order() {
        let rivals = Rivals::new(&Queue::default());
        let holds = |owner: &Key, place: &Place| owner.name == "incumbent" && *place == Place::Hub;
        let ask = |owner| {
            rivals.claim(&Key::new("team-a", owner), claim("db", &["hub", "new"]), |_| None, holds)
        };
        ask("newcomer");
        assert_eq!(ask("incumbent"), [].into());
        assert_eq!(ask("newcomer"), lost("incumbent", &["hub", "new"]));

        for owner in ["incumbent", "newcomer"] {
            rivals.forget(&Key::new("team-a", owner));
        }
        let state = rivals.state.lock();
        assert!(state.claims.is_empty() && state.secrets.is_empty());
    }
}
