//! Owners of one kind that ask for a Secret of the same name on the same cluster.
//!
//! One of them must get all the clusters that both ask for, or the hub and the other clusters would
//! hold different data under one name. No I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::{Key, Queue};
use parking_lot::Mutex;

use super::interner::Interner;

/// The hub, or the cluster of the ClusterProfile at a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TargetCluster {
    Hub,
    Remote(Key),
}

/// Where an owner asks for its Secret.
#[derive(Clone, PartialEq)]
pub struct SecretClaim {
    pub secret: String,
    pub targets: Arc<BTreeSet<TargetCluster>>,
    /// Whether it has data to write.
    pub has_data: bool,
    /// Another owner that has the Secret on the hub, and still asks for that name. After a start it
    /// may not have made its own claim yet.
    pub holder: Option<Key>,
}

/// The claims of all owners of one kind. The owners that a changed claim affects are requeued.
pub struct Rivals {
    queue: Queue<Key>,
    state: Mutex<Claims>,
    /// Many owners ask for the same clusters.
    targets: Interner<BTreeSet<TargetCluster>>,
}

#[derive(Default)]
struct Claims {
    /// By the Secret's key, then by its owner's.
    claims: HashMap<Key, BTreeMap<Key, RankedClaim>>,
    /// Each owner's Secret.
    secrets: HashMap<Key, Key>,
    turns: u64,
}

#[derive(Clone)]
struct RankedClaim {
    targets: Arc<BTreeSet<TargetCluster>>,
    /// The order in which the owners first had data.
    turn: u64,
}

const NO_TURN: u64 = u64::MAX;

impl Rivals {
    pub fn new(queue: &Queue<Key>) -> Self {
        Self { queue: queue.clone(), state: Mutex::default(), targets: Interner::default() }
    }

    /// Notes the claim of `owner`, and returns the clusters that it must leave to a rival, with the
    /// rival's name. Whoever `holds` the Secret on more of the shared clusters comes first, and else
    /// whoever had data first.
    ///
    /// A rival may not have been reconciled since a cluster joined, so `targets_now` is asked.
    pub fn claim(
        &self,
        owner: &Key,
        claim: SecretClaim,
        targets_now: impl Fn(&Key) -> Option<BTreeSet<TargetCluster>>,
        holds: impl Fn(&Key, &TargetCluster) -> bool,
    ) -> BTreeMap<TargetCluster, String> {
        let holder = claim.holder.clone();
        let (own, mut others) = self.register(owner, claim);
        let unheard = holder.filter(|holder| others.iter().all(|(rival, _)| rival != holder));
        let no_claim = || RankedClaim { targets: Arc::default(), turn: NO_TURN };
        others.extend(unheard.map(|holder| (holder, no_claim())));
        let mut lost = BTreeMap::new();
        for (rival, mut theirs) in others {
            theirs.targets = targets_now(&rival).map_or(theirs.targets, Arc::new);
            let shared = || own.targets.intersection(&theirs.targets);
            let rank = |who, ranked: &RankedClaim| {
                (shared().filter(|target| holds(who, target)).count(), Reverse(ranked.turn))
            };
            if rank(&rival, &theirs) > rank(owner, &own) {
                lost.extend(shared().map(|target| (target.clone(), rival.name.clone())));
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
    pub fn requeue_claimants(&self, secret: &Key) {
        let state = self.state.lock();
        self.queue.extend(state.claims.get(secret).into_iter().flat_map(BTreeMap::keys).cloned());
    }

    /// Stores the claim of `owner`, and returns it with the claims that share a cluster with it.
    fn register(&self, owner: &Key, claim: SecretClaim) -> (RankedClaim, Vec<(Key, RankedClaim)>) {
        let secret = Key::new(&owner.namespace, claim.secret);
        if self.state.lock().secrets.get(owner) != Some(&secret) {
            self.forget(owner);
        }
        let Claims { claims, secrets, turns } = &mut *self.state.lock();
        secrets.insert(owner.clone(), secret.clone());
        let claims = claims.entry(secret).or_default();
        let before = claims.get(owner).cloned();
        let mut own = RankedClaim {
            targets: self.targets.share(Arc::unwrap_or_clone(claim.targets)),
            turn: before.as_ref().map_or(NO_TURN, |before| before.turn),
        };
        if claim.has_data && own.turn == NO_TURN {
            *turns += 1;
            own.turn = *turns;
        }
        if let Some(before) = before.filter(|before| before.targets != own.targets) {
            self.queue.extend(overlapping(claims, owner, &before).map(|(rival, _)| rival.clone()));
        }
        claims.insert(owner.clone(), own.clone());
        let others = overlapping(claims, owner, &own)
            .map(|(key, ranked)| (key.clone(), ranked.clone()))
            .collect();
        (own, others)
    }
}

fn overlapping<'a>(
    claims: &'a BTreeMap<Key, RankedClaim>,
    owner: &'a Key,
    own: &'a RankedClaim,
) -> impl Iterator<Item = (&'a Key, &'a RankedClaim)> {
    claims
        .iter()
        .filter(move |(rival, theirs)| *rival != owner && !theirs.targets.is_disjoint(&own.targets))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(name: &str) -> TargetCluster {
        if name == "hub" {
            TargetCluster::Hub
        } else {
            TargetCluster::Remote(Key::new("fleet", name))
        }
    }

    fn claim(secret: &str, targets: &[&str]) -> SecretClaim {
        let targets = Arc::new(targets.iter().copied().map(target).collect());
        SecretClaim { secret: secret.into(), targets, has_data: true, holder: None }
    }

    fn lost(to: &str, targets: &[&str]) -> BTreeMap<TargetCluster, String> {
        targets.iter().map(|name| (target(name), to.to_owned())).collect()
    }

    #[test]
    fn the_first_with_data_gets_every_shared_cluster_and_no_other() {
        let rivals = Rivals::new(&Queue::default());
        let ask =
            |owner, claim| rivals.claim(&Key::new("team-a", owner), claim, |_| None, |_, _| false);
        assert_eq!(
            ask("broken", SecretClaim { has_data: false, ..claim("db", &["hub"]) }),
            [].into()
        );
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
    fn a_new_cluster_goes_to_the_first_even_before_its_next_reconcile() {
        let rivals = Rivals::new(&Queue::default());
        let now = |_: &Key| Some([TargetCluster::Hub, target("new")].into());
        let ask = |owner, targets| {
            rivals.claim(&Key::new("team-a", owner), claim("db", targets), now, |_, _| false)
        };
        ask("first", &["hub"]);
        assert_eq!(ask("second", &["hub", "new"]), lost("first", &["hub", "new"]));
    }

    #[test]
    fn the_holder_of_the_hubs_secret_comes_first_even_before_its_first_reconcile() {
        let rivals = Rivals::new(&Queue::default());
        let incumbent = Key::new("team-a", "incumbent");
        let now = |_: &Key| Some([TargetCluster::Hub, target("east")].into());
        let holds = |owner: &Key, target: &TargetCluster| {
            *owner == incumbent && *target == TargetCluster::Hub
        };
        let asked = claim("db", &["hub", "east", "west"]);
        let asked = SecretClaim { holder: Some(incumbent.clone()), ..asked };
        let left = rivals.claim(&Key::new("team-a", "newcomer"), asked, now, holds);
        assert_eq!(left, lost("incumbent", &["hub", "east"]));
    }

    #[test]
    fn whoever_holds_a_shared_cluster_comes_first_whatever_the_order() {
        let rivals = Rivals::new(&Queue::default());
        let holds = |owner: &Key, target: &TargetCluster| {
            owner.name == "incumbent" && *target == TargetCluster::Hub
        };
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
