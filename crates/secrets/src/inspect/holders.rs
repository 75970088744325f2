//! Which objects make a Secret from an item, directly or from another's Secret. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_api::lanyard::{DeliveryRecord, SourceStatus, SyncedSecret};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{AccessKind, Holding, HoldingState, ReportedStatus, node_id};
use lanyard_stores::{ItemLayout, below};

use super::places::{Place, Placement};
use super::reaches::{Reaches, secret_id, source_id};
use crate::engine::per_cluster::ClusterFacts;
use crate::engine::request::{Origin, SecretRequest};

/// The items that are traced, and the Secrets on the hub that are known to hold them.
pub struct Traced<'a> {
    pub layouts: BTreeMap<Key, &'a dyn ItemLayout>,
    /// As [`ItemLayout::item`] spells them.
    pub items: BTreeSet<String>,
    pub hub_secrets: BTreeSet<Key>,
}

/// A SyncedSecret, which may hold a traced item.
pub struct Holder<'a> {
    pub placement: Placement<'a>,
    pub record: Option<&'a DeliveryRecord>,
}

/// Why a SyncedSecret is taken to hold an item.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// Its revision is made from it.
    Delivered,
    /// The revision before was, and some copies may still have that.
    Replaced,
    /// Only its spec says so.
    Asked,
}

impl Traced<'_> {
    /// Whether `path` of the source at `source` is a traced item.
    pub fn is_item(&self, source: &Key, path: &str) -> bool {
        self.layouts.get(source).is_some_and(|layout| self.items.contains(&layout.item(path)))
    }

    fn is_in_folder(&self, source: &Key, folder: &str) -> bool {
        self.layouts.get(source).is_some_and(|layout| {
            let start = layout.folder_start(folder);
            self.items.range(start.clone()..).next().is_some_and(|item| item.starts_with(&start))
        })
    }
}

impl<'a> Holder<'a> {
    pub fn new(
        (synced, request): (&'a SyncedSecret, &'a SecretRequest),
        reaches: &'a Reaches<'a>,
        record: Option<&'a DeliveryRecord>,
    ) -> Self {
        Self { placement: Placement { synced, request, reaches }, record }
    }

    /// The items that this spec means by `text`, each as its source and its path there.
    pub fn meant_by(&self, text: &str) -> BTreeSet<(Key, String)> {
        let delivered = self.sources().0;
        let on_hub = [SourceStatus::HUB_SECRET, SourceStatus::GENERATED];
        let named = delivered.iter().filter(|it| it.path == text && !on_hub.contains(&&*it.source));
        let mut meant =
            BTreeSet::from_iter(named.map(|item| (self.source_of(item), text.to_owned())));
        for (index, entry) in (0u32..).zip(&self.placement.request.items) {
            let Some((source, path)) = entry.origin.in_store() else { continue };
            let (is_folder, paths) =
                (matches!(entry.origin, Origin::Folder { .. }), self.paths(&entry.origin));
            if text == path.as_written() {
                // A folder, or a path for each cluster, stands for all that it gave.
                let given =
                    delivered.iter().filter(|it| it.entry == index && it.source == source.name);
                let given = given.filter(|_| is_folder || path.fields().next().is_some());
                let all = given.map(|item| &item.path).chain(&paths);
                meant.extend(all.map(|path| (source.clone(), path.clone())));
            } else if paths.iter().any(|it| it == text || (is_folder && below(it, text).is_some()))
            {
                meant.insert((source.clone(), text.to_owned()));
            }
        }
        meant
    }

    /// Its Secrets that hold something `traced`, and the keys of those that are on the hub.
    pub fn holdings(&self, traced: &Traced) -> (Vec<Holding>, Vec<Key>) {
        let Some((evidence, through)) = self.evidence(traced) else { return Default::default() };
        let mut places = self.placement.all(self.record);
        match evidence {
            Evidence::Delivered => {}
            Evidence::Replaced => places.retain(|place| place.state != HoldingState::Current),
            Evidence::Asked => {
                let is_old =
                    |state| matches!(state, HoldingState::Leaving | HoldingState::Stranded);
                places.retain(|place| !is_old(place.state));
                places.iter_mut().for_each(|place| place.state = HoldingState::Unconfirmed);
            }
        }
        if self.placement.request.is_per_cluster() && !self.asked_through(traced).is_empty() {
            places.retain(|place| self.is_read_for(place.cluster.as_deref(), traced));
        }
        let mut on_hub = Vec::new();
        for place in places.iter().filter(|place| place.cluster.is_none()) {
            let selected = place.by_selector.then(|| self.placement.selected_on_hub());
            let namespaces = place.namespaces.iter().copied().chain(selected.into_iter().flatten());
            on_hub.extend(namespaces.map(|namespace| Key::new(namespace, place.secret)));
        }
        (self.grouped(places, &through), on_hub)
    }

    fn key(&self) -> &'a Key {
        &self.placement.request.owner().key
    }

    /// The items of its revision, and of the one before.
    fn sources(&self) -> (&'a [SourceStatus], &'a [SourceStatus]) {
        let Some(status) = &self.placement.synced.status else { return (&[], &[]) };
        let previous = status.revisions.previous.as_ref();
        let previous = previous.map(|previous| previous.sources.as_slice()).unwrap_or_default();
        (status.revisions.sources.as_slice(), previous)
    }

    /// Also gives the IDs of the sources and Secrets through which the item comes.
    fn evidence(&self, traced: &Traced) -> Option<(Evidence, BTreeSet<String>)> {
        let (present, previous) = self.sources();
        // A spec that is carried out has no item that its status lacks, such as one in its folder.
        let is_carried_out = ReportedStatus::of(self.placement.synced).is_ready();
        let asked = if is_carried_out { BTreeSet::new() } else { self.asked_through(traced) };
        let skipped = self.read_through(present.iter().filter(|item| item.is_missing()), traced);
        let is_found = |item: &&SourceStatus| !item.is_missing();
        [
            (Evidence::Delivered, self.read_through(present.iter().filter(is_found), traced)),
            (Evidence::Replaced, self.read_through(previous.iter().filter(is_found), traced)),
            (Evidence::Asked, &asked - &skipped),
        ]
        .into_iter()
        .find(|(_, through)| !through.is_empty())
    }

    fn read_through(
        &self,
        items: impl Iterator<Item = &'a SourceStatus>,
        traced: &Traced,
    ) -> BTreeSet<String> {
        let through = items.filter_map(|item| {
            if item.source == SourceStatus::HUB_SECRET {
                let (namespace, name) = item.path.split_once('/')?;
                let secret = Key::new(namespace, name);
                return traced.hub_secrets.contains(&secret).then(|| secret_id(&secret));
            }
            let source = self.source_of(item);
            traced.is_item(&source, &item.path).then(|| source_id(&source))
        });
        through.collect()
    }

    /// A status has only a source's name. If the spec no longer has it, it is taken to be local.
    fn source_of(&self, item: &SourceStatus) -> Key {
        let entries = &self.placement.request.items;
        let own_entry = usize::try_from(item.entry).ok().and_then(|index| entries.get(index));
        let sources = own_entry.into_iter().chain(entries).filter_map(|it| it.origin.in_store());
        let named = sources.map(|(source, _)| source).find(|source| source.name == item.source);
        named.cloned().unwrap_or_else(|| Key::new(&self.key().namespace, &item.source))
    }

    fn asked_through(&self, traced: &Traced) -> BTreeSet<String> {
        let through = self.placement.request.items.iter().filter_map(|entry| match &entry.origin {
            Origin::HubSecret(secret) => {
                traced.hub_secrets.contains(secret).then(|| secret_id(secret))
            }
            origin => {
                let (source, _) = origin.in_store()?;
                let is_asked = self.paths(origin).iter().any(|path| reads(origin, path, traced));
                is_asked.then(|| source_id(source))
            }
        });
        let (reaches, team) = (self.placement.reaches, &self.key().namespace);
        through.filter(|id| !reaches.is_refused(team, AccessKind::Read, id)).collect()
    }

    /// Whether the value for `cluster` has something traced in it. Without its labels, it may.
    fn is_read_for(&self, cluster: Option<&str>, traced: &Traced) -> bool {
        let Some(facts) = cluster.and_then(|cluster| self.facts(cluster)) else { return true };
        self.placement.request.items.iter().any(|entry| match &entry.origin {
            Origin::HubSecret(secret) => traced.hub_secrets.contains(secret),
            origin => origin.in_store().is_some_and(|(_, path)| {
                path.resolve(Some(&facts)).is_ok_and(|path| reads(origin, &path, traced))
            }),
        })
    }

    /// The path of an entry, or one for each cluster that has its own.
    fn paths(&self, origin: &Origin) -> BTreeSet<String> {
        let Some((_, path)) = origin.in_store() else { return BTreeSet::new() };
        if path.fields().next().is_none() {
            return BTreeSet::from([path.as_written().to_owned()]);
        }
        let clusters = self.placement.clusters();
        let facts = clusters.iter().filter_map(|(cluster, _)| self.facts(cluster));
        facts.filter_map(|facts| path.resolve(Some(&facts)).ok()).collect()
    }

    fn facts(&self, cluster: &str) -> Option<ClusterFacts> {
        let (labels, (_, name)) =
            (self.placement.reaches.labels(cluster)?, cluster.split_once('/')?);
        Some(ClusterFacts::of(&self.placement.request.cluster_fields, name, labels))
    }

    /// Places that differ only in their cluster make one holding.
    fn grouped(&self, places: Vec<Place>, through: &BTreeSet<String>) -> Vec<Holding> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for Place { cluster, state, secret, namespaces, by_selector } in places {
            groups.entry((state, secret, namespaces, by_selector)).or_default().push(cluster);
        }
        let selector = self.placement.selector().map(|it| it.to_string()).unwrap_or_default();
        let holdings =
            groups.into_iter().map(|((state, secret, namespaces, by_selector), on)| Holding {
                state,
                object: node_id("SyncedSecret", self.key()),
                through: through.clone(),
                secret: secret.to_owned(),
                namespaces: namespaces.into_iter().map(str::to_owned).collect(),
                namespace_selector: by_selector.then(|| selector.clone()),
                hub: on.contains(&None),
                clusters: on.into_iter().flatten().collect(),
            });
        holdings.collect()
    }
}

/// Whether `origin` reads something traced, where its path comes to `path`.
fn reads(origin: &Origin, path: &str, traced: &Traced) -> bool {
    match origin {
        Origin::Item { source, .. } => traced.is_item(source, path),
        Origin::Folder { source, .. } => {
            traced.is_item(source, path) || traced.is_in_folder(source, path)
        }
        Origin::Issued { item, .. } => traced.is_item(&item.source, path),
        Origin::HubSecret(_) | Origin::Generated(_) => false,
    }
}
