//! The sources on the map, and what reads from them or delivers to clusters.

use std::collections::BTreeMap;

use futures::future::LocalBoxFuture;
use kube::core::ApiResource;
use lanyard_api::condition::{self, READY};
use lanyard_api::lanyard::{ClusterSelection, SecretSource, SyncedSecret};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_authority::inspect::{
    Denial, Mapper, ReferenceRule, ReferenceUse, ResourceReference, Topology,
};
use lanyard_runtime::inspect::{
    AccessKind, AllowedBy, EdgeState, Lister, MapEdge, MapNode, NodeRole, Visible, is_among,
};
use lanyard_runtime::{Key, Reason, Scope};
use lanyard_stores::StoreDescription;

use super::references;
use crate::declaration::MODULE;
use crate::engine::delivery::selection::{check_inventory, cluster_selector};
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
        _: &'a Topology,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move { self.sources = lister.all().await })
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
        self.add_synced(topology);
        let sources = BTreeMap::from_iter(
            self.sources.objects.iter().map(|source| (Key::of(source), source)),
        );
        topology.edges.extend(self.items.iter().map(|item| self.item_edge(item, &sources)));
    }
}

impl SecretsMapper {
    fn add_synced(&self, topology: &mut Topology) {
        let rule =
            |access, can_target| ReferenceRule::new::<SyncedSecret>(&MODULE, access, can_target);
        let read = topology.add_rule(rule(AccessKind::Read, |role| role == NodeRole::Source));
        let deliver = rule(AccessKind::Deliver, |role| role == NodeRole::Cluster);
        let deliver = topology.add_rule(ReferenceRule { check_scope: can_deliver, ..deliver });
        for synced in &self.synced {
            let uses = references::of_synced(synced).into_iter().map(|reference| {
                match &synced.spec.clusters {
                    Some(selection) if reference.name.is_none() => ReferenceUse {
                        selector: cluster_selector(selection).ok(),
                        ..ReferenceUse::new(reference, &deliver)
                    },
                    _ => ReferenceUse::new(reference, &read),
                }
            });
            topology.uses.extend(uses);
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
                let key = Key::cluster_scoped("default Connect token");
                (MapNode::new(NodeRole::Source, "DefaultToken", key), default_token(item))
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
