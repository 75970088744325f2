//! Where the Secrets of one SyncedSecret are, by its spec, its status and its record. No I/O.

use std::collections::{BTreeSet, HashMap};

use kube::core::Selector;
use lanyard_api::lanyard::{
    ClusterGroup, CopyState, DeliveryRecord, HUB, PendingRemoval, SyncedSecret,
};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{AccessKind, HoldingState, ReportedStatus};

use super::reaches::{Reaches, secret_id};
use crate::declaration::MODULE;
use crate::engine::delivery::reach::namespace_selector;
use crate::engine::request::SecretRequest;

/// The Secrets of one name on one cluster that are in the same state.
pub struct Place<'a> {
    /// `INVENTORY/NAME`, or `None` for the hub.
    pub cluster: Option<String>,
    pub state: HoldingState,
    pub secret: &'a str,
    pub namespaces: BTreeSet<&'a str>,
    /// Whether the namespaces that a selector matches have one too.
    pub by_selector: bool,
}

/// One SyncedSecret, on a hub whose namespaces have these `reaches`.
pub struct Placement<'a> {
    pub synced: &'a SyncedSecret,
    pub request: &'a SecretRequest,
    pub reaches: &'a Reaches<'a>,
}

impl<'a> Placement<'a> {
    /// The selected clusters. The status has them once the operator has answered.
    pub fn clusters(&self) -> Vec<(String, HoldingState)> {
        let Some(selection) = self.request.clusters() else { return Vec::new() };
        let mut clusters = Vec::new();
        for group in self.groups() {
            let state = self.state_of(group);
            let names = group.clusters.iter().filter(|name| *name != HUB);
            clusters.extend(names.map(|name| (format!("{}/{name}", selection.namespace), state)));
        }
        if clusters.is_empty() {
            let (state, selected) = (self.state(None), self.reaches.selected_by(self.key()));
            clusters.extend(selected.into_iter().map(|cluster| (cluster, state)));
        }
        clusters
    }

    /// Every place. Only a `record` has the copies that are no longer updated.
    pub fn all(&self, record: Option<&'a DeliveryRecord>) -> Vec<Place<'a>> {
        let (own, others) = (self.key().namespace.as_str(), self.other_namespaces());
        let is_platform = self.reaches.is_platform(own);
        let own_elsewhere = self.request.names_own_namespace().then_some(own);
        let mut places = self.on_hub(&others);
        for (cluster, state) in self.clusters() {
            let is_granted = |name: &&str| is_platform || self.reaches.may_deliver(name, &cluster);
            let namespaces =
                others.iter().copied().filter(is_granted).chain(own_elsewhere).collect();
            places.push(self.place(Some(cluster), state, namespaces));
        }
        let pending = self.synced.status.iter().flat_map(|status| &status.pending_removal);
        places.extend(pending.map(|removal| self.leaving(removal, &others)));
        let left_behind = record.map(|record| self.left_behind(record, &places));
        places.extend(left_behind.into_iter().flatten());
        places.retain(|place| place.by_selector || !place.namespaces.is_empty());
        places
    }

    /// The selector of `namespaces`, if it is honoured or may be.
    pub fn selector(&self) -> Option<Selector> {
        let is_known = self.reaches.topology.instances.is_some();
        if is_known && !self.reaches.is_platform(&self.key().namespace) {
            return None;
        }
        Selector::try_from(self.synced.spec.namespaces.as_ref()?.selector.clone()?).ok()
    }

    /// The hub's namespaces that the selector matches.
    pub fn selected_on_hub(&self) -> Vec<&'a str> {
        let topology = self.reaches.topology;
        let scope = topology.instance(MODULE.name, &self.key().namespace);
        let Some((scope, selection)) = scope.zip(self.synced.spec.namespaces.as_ref()) else {
            return Vec::new();
        };
        let Ok(Some(selector)) = namespace_selector(scope, &self.key().namespace, selection) else {
            return Vec::new();
        };
        let watched = topology.namespaces.iter().filter(|(name, _)| scope.watch.contains(name));
        let matching = watched.filter(|(name, labels)| selector.matches(name, labels));
        matching.map(|(name, _)| name.as_str()).collect()
    }

    fn key(&self) -> &'a Key {
        &self.request.owner().key
    }

    fn secret(&self) -> &'a str {
        &self.request.secret.name
    }

    fn groups(&self) -> &'a [ClusterGroup] {
        let clusters = self.synced.status.as_ref().and_then(|status| status.clusters.as_ref());
        clusters.map_or(&[], |clusters| clusters.revisions.as_slice())
    }

    /// The names in `namespaces` that are not seen to be refused.
    fn other_namespaces(&self) -> Vec<&'a str> {
        let is_allowed = |name: &&str| {
            let secret = secret_id(&Key::new(*name, self.secret()));
            !self.reaches.is_refused(&self.key().namespace, AccessKind::Write, &secret)
        };
        self.request.other_namespaces().map(String::as_str).filter(is_allowed).collect()
    }

    fn place(
        &self,
        cluster: Option<String>,
        state: HoldingState,
        namespaces: BTreeSet<&'a str>,
    ) -> Place<'a> {
        let by_selector = self.selector().is_some();
        Place { cluster, state, secret: self.secret(), namespaces, by_selector }
    }

    fn on_hub(&self, others: &[&'a str]) -> Vec<Place<'a>> {
        if !self.request.is_on_hub() {
            return Vec::new();
        }
        let (topology, own) = (self.reaches.topology, self.key().namespace.as_str());
        let own_state = self.state(self.synced.status.as_ref().and_then(|it| it.hub_revision));
        let group =
            self.groups().iter().find(|group| group.clusters.iter().any(|name| name == HUB));
        let state = group.map_or(own_state, |group| self.state_of(group));
        let scope = topology.instance(MODULE.name, own);
        let is_served = |name: &&str| {
            scope.is_none_or(|scope| scope.watch.contains(name))
                && (topology.namespaces.is_empty() || topology.namespaces.contains_key(*name))
        };
        let mut elsewhere =
            self.place(None, state, others.iter().copied().filter(is_served).collect());
        if state == own_state {
            elsewhere.namespaces.insert(own);
            return vec![elsewhere];
        }
        vec![Place { by_selector: false, ..self.place(None, own_state, [own].into()) }, elsewhere]
    }

    fn leaving(&self, removal: &'a PendingRemoval, others: &[&'a str]) -> Place<'a> {
        let own = self.key().namespace.as_str();
        let inventory = self.request.clusters().map_or("?", |it| it.namespace.as_str());
        let remote = removal.cluster.as_ref().filter(|name| *name != HUB);
        let namespaces = match (&removal.namespace, &removal.cluster) {
            (Some(only), _) => BTreeSet::from([only.as_str()]),
            (None, None) => BTreeSet::from([own]),
            (None, Some(_)) => {
                let has_own = remote.is_some() && self.request.names_own_namespace();
                others.iter().copied().chain(has_own.then_some(own)).collect()
            }
        };
        let is_whole_cluster = removal.namespace.is_none() && removal.cluster.is_some();
        Place {
            cluster: remote.map(|name| format!("{inventory}/{name}")),
            state: HoldingState::Leaving,
            secret: &removal.secret,
            namespaces,
            by_selector: is_whole_cluster && self.selector().is_some(),
        }
    }

    /// What `record` lists beyond the `known` places.
    fn left_behind(&self, record: &'a DeliveryRecord, known: &[Place<'a>]) -> Vec<Place<'a>> {
        let mut by_cluster = HashMap::<_, Vec<_>>::new();
        for place in known {
            by_cluster.entry(place.cluster.clone()).or_default().push(place);
        }
        let places = record.spec.copies.iter().map(|copy| {
            let is_remote = !copy.inventory.is_empty();
            let cluster = is_remote.then(|| format!("{}/{}", copy.inventory, copy.cluster));
            let (mut namespaces, mut by_selector) = match &copy.namespaces {
                Some(recorded) => {
                    (recorded.names.iter().map(String::as_str).collect(), recorded.any)
                }
                None => (BTreeSet::from([self.key().namespace.as_str()]), false),
            };
            for place in by_cluster.get(&cluster).into_iter().flatten() {
                if place.secret == copy.secret {
                    namespaces.retain(|name| !place.namespaces.contains(name));
                    by_selector &= !place.by_selector;
                }
            }
            let is_leaving = copy.leaving || copy.unwanted_since.is_some();
            let state = if is_leaving { HoldingState::Leaving } else { HoldingState::Stranded };
            Place { cluster, state, secret: &copy.secret, namespaces, by_selector }
        });
        places.collect()
    }

    fn state_of(&self, group: &ClusterGroup) -> HoldingState {
        match group.state {
            CopyState::Current => HoldingState::Current,
            _ => self.state(group.revision),
        }
    }

    /// The state of a Secret in which the revision `seen` was last seen.
    fn state(&self, seen: Option<u64>) -> HoldingState {
        let wanted = self.synced.status.as_ref().and_then(|status| status.revisions.revision);
        match seen {
            _ if ReportedStatus::of(self.synced).is_ready() => HoldingState::Current,
            Some(_) if seen == wanted => HoldingState::Current,
            Some(_) => HoldingState::Outdated,
            None => HoldingState::Unconfirmed,
        }
    }
}
