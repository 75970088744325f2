//! The sources and Secrets on the map, and what reads, writes or delivers to clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::future::{LocalBoxFuture, join_all};
use kube::core::ApiResource;
use lanyard_api::condition::{self, READY};
use lanyard_api::gateway::SecretAccess;
use lanyard_api::lanyard::{ClusterSelection, SecretSource, SyncedSecret};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_authority::inspect::{
    Denial, Mapper, ReferenceDecision, ReferencePolicy, ReferenceRule, ReferenceUse,
    ResourceReference, Topology,
};
use lanyard_runtime::inspect::{
    AccessKind, AllowedBy, EVERY, EdgeState, Lister, MapEdge, MapNode, NodeRole, ReportedStatus,
    Visible, is_among, node_id,
};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{AnyMetadata, Key, Reason, Scope};
use lanyard_stores::StoreDescription;

use super::exposure::WideClusters;
use super::references::{self, References, check_secret_ref, secrets};
use super::trace::{DEFAULT_TOKEN, ItemTracer};
use crate::declaration::MODULE;
use crate::engine::delivery::reach::{namespace_selector, needs_grant};
use crate::engine::delivery::selection::{check_inventory, cluster_selector};
use crate::flags::platform_namespaces;
use crate::kinds::onepassword::{DefaultTokenScope, item_source, onepassword_source};

/// The secrets module's part of a map.
#[derive(Default)]
pub struct SecretsMapper {
    /// Each reads from sources, and may deliver to clusters.
    pub synced: Vec<SyncedSecret>,
    /// Each reads from its namespace's own source, or with the default token.
    pub items: Vec<OnePasswordItem>,
    /// Each becomes a node.
    pub sources: Visible<SecretSource>,
    /// For each instance.
    pub wide_clusters: Vec<WideClusters>,
}

impl Mapper for SecretsMapper {
    fn read_referrers<'a>(&'a mut self, lister: &'a Lister) -> LocalBoxFuture<'a, Vec<String>> {
        Box::pin(async move {
            let (synced, items) = futures::join!(lister.all(), lister.all());
            (self.synced, self.items) = (synced.objects, items.objects);
            self.synced
                .iter()
                .flat_map(references::of_synced)
                .map(|reference| reference.namespace)
                .collect()
        })
    }

    fn read_targets<'a>(
        &'a mut self,
        lister: &'a Lister,
        topology: &'a Topology,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let (reader, scopes) = (lister.reader, topology.instances.iter().flatten());
            let scopes = scopes.filter(|scope| scope.runs(&MODULE));
            let wide = join_all(scopes.map(|scope| WideClusters::read(reader, scope)));
            (self.sources, self.wide_clusters) = futures::join!(lister.all(), wide);
        })
    }

    fn add_to(self: Box<Self>, topology: &mut Topology) {
        let kind = ApiResource::erase::<SecretSource>(&());
        topology.add_targets(kind, NodeRole::Source, &self.sources, |source, node| {
            if let Some(config) = lanyard_stores::configs(&source.spec).next() {
                let StoreDescription { product, address, scope } = config.describe();
                node.address = address;
                node.description = format!("{product} {scope}").trim_end().to_owned();
            }
        });
        let unlisted = Visible { objects: Vec::new(), seen_in: Namespaces::Only(BTreeSet::new()) };
        topology.add_targets::<AnyMetadata>(secrets(), NodeRole::Secret, &unlisted, |_, _| {});
        topology.add_health(&self.synced);
        topology.add_health(&self.items);
        self.add_remarks(topology);
        self.add_synced(topology);
        let sources = BTreeMap::from_iter(
            self.sources.objects.iter().map(|source| (Key::of(source), source)),
        );
        topology.edges.extend(self.items.iter().map(|item| self.item_edge(item, &sources)));
        let Self { synced, items, sources, .. } = *self;
        let sources =
            sources.objects.into_iter().map(|source| (Key::of(&source), source)).collect();
        topology.tracer =
            Some(Box::new(ItemTracer { synced, items, sources, records: BTreeMap::new() }));
    }
}

impl SecretsMapper {
    fn add_synced(&self, topology: &mut Topology) {
        let rule =
            |access, can_target| ReferenceRule::new::<SyncedSecret>(&MODULE, access, can_target);
        let read = topology.add_rule(rule(AccessKind::Read, |role| role == NodeRole::Source));
        let deliver = rule(AccessKind::Deliver, |role| role == NodeRole::Cluster);
        let deliver = topology.add_rule(ReferenceRule { check_scope: can_deliver, ..deliver });
        let read_secret = topology.add_rule(ReferenceRule {
            policy: ReferencePolicy::SecretGrant(SecretAccess::Read),
            check_scope: check_secret_ref,
            ..rule(AccessKind::Read, |role| role == NodeRole::Secret)
        });
        let write = topology.add_rule(ReferenceRule {
            policy: ReferencePolicy::SecretGrant(SecretAccess::Write),
            ..rule(AccessKind::Write, |role| role == NodeRole::Secret)
        });
        add_platforms(topology);
        for synced in &self.synced {
            let References { entries, namespaces, clusters } = References::of(synced);
            for reference in entries.into_iter().flatten() {
                let rule = if reference.kind == secrets() { &read_secret } else { &read };
                topology.uses.push(ReferenceUse::new(reference, rule));
            }
            for reference in namespaces {
                add_write(topology, synced, reference, &write);
            }
            add_selector(topology, synced);
            if let Some((selection, reference)) = synced.spec.clusters.as_ref().zip(clusters) {
                let selector = cluster_selector(selection).ok();
                topology
                    .uses
                    .push(ReferenceUse { selector, ..ReferenceUse::new(reference, &deliver) });
            }
        }
    }

    fn add_remarks(&self, topology: &mut Topology) {
        for WideClusters { all_namespaces, adoption } in &self.wide_clusters {
            let remarks =
                [(all_namespaces, "bound in all namespaces"), (adoption, "allows adoption")];
            for (clusters, remark) in remarks {
                for cluster in clusters {
                    let id = node_id("ClusterProfile", cluster);
                    topology.remarks.entry(id).or_default().insert(remark);
                }
            }
        }
    }

    fn item_edge(
        &self,
        item: &OnePasswordItem,
        sources: &BTreeMap<Key, &SecretSource>,
    ) -> (MapNode, MapEdge) {
        let Key { namespace, name } = Key::of(item);
        let own = onepassword_source(&namespace);
        let own_node = MapNode::new(NodeRole::Source, "SecretSource", own.clone());
        let (node, allowed_by) = match sources.get(&own) {
            Some(source) => {
                match item_source(&namespace, Some(source), DefaultTokenScope::Serves) {
                    Ok(_) => (own_node, Ok(AllowedBy::SameNamespace)),
                    Err(_) => {
                        let reason =
                            format!("SecretSource {own} needs onePasswordConnect to serve items");
                        (own_node, Err(Denial::Refused(reason)))
                    }
                }
            }
            None if !self.sources.seen_in.contains(&namespace) => {
                (own_node, Err(Denial::Unknown("its source could not be seen".into())))
            }
            None => {
                let (kind, name) = DEFAULT_TOKEN;
                (
                    MapNode::new(NodeRole::Source, kind, Key::cluster_scoped(name)),
                    default_token(item),
                )
            }
        };
        let mut edge = match allowed_by {
            Ok(by) => MapEdge {
                by: [by].into(),
                ..MapEdge::new(&namespace, &node.id, AccessKind::Read, EdgeState::InUse)
            },
            Err(denial) => denial.edge(&namespace, &node, AccessKind::Read),
        };
        edge.used_by.insert(format!("OnePasswordItem/{name}"));
        (node, edge)
    }
}

fn any_secret() -> MapNode {
    MapNode::new(NodeRole::Secret, "Secret", Key::new(EVERY, EVERY))
}

/// A platform namespace may write nearly anywhere, whether or not it does.
fn add_platforms(topology: &mut Topology) {
    let mut teams = BTreeSet::new();
    for scope in topology.instances.iter().flatten().filter(|scope| scope.runs(&MODULE)) {
        teams.extend(platform_namespaces(scope).into_iter().filter(|it| scope.watch.contains(it)));
    }
    topology.edges.extend(teams.iter().map(|team| {
        let node = any_secret();
        let edge = MapEdge::new(team, &node.id, AccessKind::Write, EdgeState::Permitted);
        (node, MapEdge { by: [AllowedBy::PlatformNamespace].into(), ..edge })
    }));
}

fn add_write(
    topology: &mut Topology,
    synced: &SyncedSecret,
    reference: ResourceReference,
    rule: &Rc<ReferenceRule>,
) {
    let (own, other) = (&reference.from.namespace, &reference.namespace);
    let is_granted = || {
        let grants = topology.grants.get(other).map_or(&[][..], Vec::as_slice);
        matches!(reference.decide(&Scope::default(), grants), ReferenceDecision::Granted(..))
    };
    let is_refused = ReportedStatus::of(synced).is_for(&[Reason::RefNotPermitted]);
    let without_grant = match topology.instance(MODULE.name, own) {
        Some(scope) if !needs_grant(scope, own, other) => Some(Ok(())),
        None if topology.instances.is_none() && !is_refused && !is_granted() => {
            Some(Err(unknown()))
        }
        _ => None,
    };
    match without_grant.zip(reference.key()) {
        Some((allowed, key)) => {
            let node = MapNode::new(NodeRole::Secret, "Secret", key);
            topology.edges.push(platform_edge(synced, node, allowed));
        }
        None => topology.uses.push(ReferenceUse::new(reference, rule)),
    }
}

fn add_selector(topology: &mut Topology, synced: &SyncedSecret) {
    let selection = synced.spec.namespaces.as_ref().filter(|it| it.selector.is_some());
    let (Some(selection), own) = (selection, Key::of(synced).namespace) else { return };
    let allowed = match topology.instance(MODULE.name, &own) {
        Some(scope) => namespace_selector(scope, &own, selection)
            .map(drop)
            .map_err(|problem| Denial::Refused(problem.to_string())),
        None if topology.instances.is_none() => Err(unknown()),
        None => Err(Denial::Refused(format!("no instance runs secrets for namespace {own}"))),
    };
    topology.edges.push(platform_edge(synced, any_secret(), allowed));
}

fn unknown() -> Denial {
    Denial::Unknown("whether this is one of --platform-namespaces could not be seen".into())
}

/// The edge for a write that only a platform namespace may make.
fn platform_edge(
    synced: &SyncedSecret,
    node: MapNode,
    allowed: Result<(), Denial>,
) -> (MapNode, MapEdge) {
    let Key { namespace, name } = Key::of(synced);
    let edge = match allowed {
        Ok(()) => MapEdge {
            by: [AllowedBy::PlatformNamespace].into(),
            ..MapEdge::new(&namespace, &node.id, AccessKind::Write, EdgeState::InUse)
        },
        Err(denial) => denial.edge(&namespace, &node, AccessKind::Write),
    };
    (node, MapEdge { used_by: [format!("SyncedSecret/{name}")].into(), ..edge })
}

/// Only an item's status says whether the operator has a default token for its namespace.
fn default_token(item: &OnePasswordItem) -> Result<AllowedBy, Denial> {
    let ready = item.status.as_ref().and_then(|status| condition::find(&status.conditions, READY));
    let ready = ready.ok_or_else(|| Denial::Unknown("the item has no status yet".into()))?;
    let reason = ready.reason.as_deref().unwrap_or_default();
    if is_among(reason, &[Reason::RefNotPermitted, Reason::SourceNotFound]) {
        Err(Denial::Refused(ready.message.clone().unwrap_or_default()))
    } else if is_among(reason, &[Reason::InvalidSpec]) {
        Err(Denial::Unknown("the item's spec is not valid".into()))
    } else {
        Ok(AllowedBy::DefaultToken)
    }
}

fn can_deliver(scope: &Scope, reference: &ResourceReference) -> Result<(), String> {
    if !scope.runs(&lanyard_access::MODULE) {
        return Err(format!("instance {} does not run access; add it to --modules", scope.name));
    }
    let selection = ClusterSelection { namespace: reference.namespace.clone(), selector: None };
    check_inventory(scope, &selection).map_err(|problem| problem.to_string())
}
