//! `map --path`: from a path to the items that it means, their holders, and who may ask for them.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::LocalBoxFuture;
use futures::stream::{self, StreamExt};
use lanyard_api::lanyard::{DeliveryRecord, SecretSource, SyncedSecret};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_authority::inspect::{Topology, Tracer};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{
    AccessKind, Holding, HoldingState, HubReader, ItemAccess, ItemSource, ItemTrace, MapEdge,
    ReportedStatus, node_id,
};
use lanyard_stores::ItemLayout;
use lanyard_stores::connect::AllVaults;

use super::holders::{Holder, Traced};
use super::layout::UnknownStore;
use super::reaches::{Reaches, secret_id, source_id};
use crate::declaration::MODULE;
use crate::kinds::onepassword::onepassword_source;
use crate::kinds::synced::synced_request;

/// How many DeliveryRecords are read at once.
const CONCURRENCY: usize = 8;

/// The kind and the name of the node for the operator's own Connect token.
pub const DEFAULT_TOKEN: (&str, &str) = ("DefaultToken", "default Connect token");

/// Traces items among the objects of one map.
pub struct ItemTracer {
    pub synced: Vec<SyncedSecret>,
    pub items: Vec<OnePasswordItem>,
    pub sources: BTreeMap<Key, SecretSource>,
    /// By their owners' keys. They are large, so only those that can add something are read.
    pub records: BTreeMap<Key, DeliveryRecord>,
}

impl Tracer for ItemTracer {
    fn trace(&self, path: &str, topology: &Topology, edges: &[MapEdge]) -> ItemTrace {
        let reaches = Reaches::new(topology, edges);
        let requests = Vec::from_iter(self.synced.iter().map(synced_request));
        let holders = Vec::from_iter(self.synced.iter().zip(&requests).map(|(synced, request)| {
            Holder::new((synced, request), &reaches, self.records.get(&Key::of(synced)))
        }));
        let mut traced = self.items_meant_by(path, &holders);
        let mut of_items = Vec::new();
        for item in &self.items {
            if let Some(holding) = self.holding_of(item, &traced, &reaches) {
                traced.hub_secrets.insert(Key::of(item));
                of_items.push(holding);
            }
        }
        // Each round follows secretRef one step further.
        let mut held_by = loop {
            let (mut held_by, mut on_hub) = (Vec::new(), Vec::new());
            for (holdings, secrets) in holders.iter().map(|holder| holder.holdings(&traced)) {
                held_by.extend(holdings);
                on_hub.extend(secrets);
            }
            let known = traced.hub_secrets.len();
            traced.hub_secrets.extend(on_hub);
            if traced.hub_secrets.len() == known {
                break held_by;
            }
        };
        held_by.extend(of_items);
        held_by.sort();
        let sources = self.sources_of(&traced);
        ItemTrace { may_ask: may_ask(&sources, &traced, &reaches), sources, held_by }
    }

    fn read_more<'a>(
        &'a mut self,
        reader: &'a HubReader,
        topology: &'a Topology,
        trace: &'a ItemTrace,
    ) -> LocalBoxFuture<'a, bool> {
        Box::pin(async move {
            let holders = BTreeSet::from_iter(trace.held_by.iter().map(|holding| &holding.object));
            // An object whose copies are all stranded is not yet among the holders.
            let has_more = |synced: &&SyncedSecret| {
                let status = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
                let is_holder = holders.contains(&node_id("SyncedSecret", &Key::of(*synced)));
                status.is_some_and(|clusters| {
                    clusters.stranded.is_some_and(|count| count > 0)
                        || (is_holder && !ReportedStatus::of(*synced).is_ready())
                })
            };
            let owners = Vec::from_iter(self.synced.iter().filter(has_more).map(Key::of));
            let reads = stream::iter(owners).map(async |owner: Key| {
                let Some(scope) = topology.instance(MODULE.name, &owner.namespace) else {
                    reader.miss(format!("the copies of SyncedSecret {owner} that are not updated"));
                    return None;
                };
                let key = Key::new(&scope.namespace, format!("{}.{}", owner.namespace, owner.name));
                Some((owner, reader.get::<DeliveryRecord>(&key).await.ok()??))
            });
            let records: Vec<_> = reads.buffered(CONCURRENCY).collect().await;
            self.records.extend(records.into_iter().flatten());
            !self.records.is_empty()
        })
    }
}

impl ItemTracer {
    fn items_meant_by(&self, text: &str, holders: &[Holder]) -> Traced<'_> {
        let mut layouts = BTreeMap::<Key, &dyn ItemLayout>::new();
        for (key, source) in &self.sources {
            if let Some(config) = lanyard_stores::configs(&source.spec).next() {
                layouts.insert(key.clone(), config);
            }
        }
        if self.items.iter().any(|item| self.source_of(item) == default_token()) {
            layouts.insert(default_token(), &AllVaults);
        }
        let mut items =
            BTreeSet::from_iter(layouts.values().filter_map(|it| it.item_spelled(text)));
        for (source, path) in holders.iter().flat_map(|holder| holder.meant_by(text)) {
            items.insert(layouts.entry(source).or_insert(&UnknownStore).item(&path));
        }
        Traced { layouts, items, hub_secrets: BTreeSet::new() }
    }

    fn source_of(&self, item: &OnePasswordItem) -> Key {
        let own = onepassword_source(&Key::of(item).namespace);
        if self.sources.contains_key(&own) { own } else { default_token() }
    }

    fn holding_of(
        &self,
        item: &OnePasswordItem,
        traced: &Traced,
        reaches: &Reaches,
    ) -> Option<Holding> {
        let (key, source) = (Key::of(item), self.source_of(item));
        if !traced.is_item(&source, item.spec.item_path.as_deref()?)
            || reaches.is_refused(&key.namespace, AccessKind::Read, &id_of(&source))
        {
            return None;
        }
        let is_ready = ReportedStatus::of(item).is_ready();
        Some(Holding {
            state: if is_ready { HoldingState::Current } else { HoldingState::Unconfirmed },
            object: node_id("OnePasswordItem", &key),
            through: [id_of(&source)].into(),
            secret: key.name,
            namespaces: [key.namespace].into(),
            namespace_selector: None,
            hub: true,
            clusters: BTreeSet::new(),
        })
    }

    fn sources_of(&self, traced: &Traced) -> Vec<ItemSource> {
        let mut found = Vec::new();
        for (key, layout) in &traced.layouts {
            let source = self.sources.get(key);
            let config = source.and_then(|source| lanyard_stores::configs(&source.spec).next());
            let address = config.map(|config| config.describe().address).unwrap_or_default();
            found.extend(traced.items.iter().filter_map(|item| {
                let path = layout.path(item)?;
                Some(ItemSource {
                    id: id_of(key),
                    address: address.clone(),
                    item: item.clone(),
                    path,
                })
            }));
        }
        found
    }
}

/// Stands in for a source's key. No SecretSource lacks a namespace.
fn default_token() -> Key {
    Key::cluster_scoped(DEFAULT_TOKEN.1)
}

fn id_of(source: &Key) -> String {
    if *source == default_token() { node_id(DEFAULT_TOKEN.0, source) } else { source_id(source) }
}

/// A namespace that has the item in a Secret on the hub can pass that on, with `secretRef`.
fn may_ask(sources: &[ItemSource], traced: &Traced, reaches: &Reaches) -> Vec<ItemAccess> {
    let secrets = traced.hub_secrets.iter().map(secret_id);
    let ways = BTreeSet::from_iter(sources.iter().map(|source| source.id.clone()).chain(secrets));
    let mut teams = BTreeMap::<&str, BTreeSet<String>>::new();
    for (team, target) in reaches.readers().into_iter().filter(|(_, id)| ways.contains(*id)) {
        teams.entry(team).or_default().insert(target.to_owned());
    }
    for secret in &traced.hub_secrets {
        teams.entry(secret.namespace.as_str()).or_insert_with(|| [secret_id(secret)].into());
    }
    let access = teams.into_iter().map(|(team, through)| ItemAccess {
        namespace: team.to_owned(),
        through,
        clusters: reaches.clusters_of(team),
        other_namespaces: reaches.writable_by(team),
    });
    access.collect()
}
