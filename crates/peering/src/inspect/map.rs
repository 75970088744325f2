//! The peers on the map. A peering starts from the peer's tenant namespace, and a slice that is lent
//! opens one more namespace.

use futures::future::LocalBoxFuture;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use lanyard_api::liqo::{TenantCondition, Verdict};
use lanyard_authority::inspect::{Denial, Mapper, Topology};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{
    AccessKind, AllowedBy, EdgeState, Lister, MapEdge, MapNode, NodeRole,
};

use crate::declaration::{CONSUMER, PROVIDER};
use crate::names;
use crate::status::{PeeringStatus, report};

#[derive(Default)]
pub struct PeerMapper {
    edges: Vec<(MapNode, MapEdge)>,
}

impl Mapper for PeerMapper {
    fn read_targets<'a>(
        &'a mut self,
        lister: &'a Lister,
        topology: &'a Topology,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let mut scopes = topology.scopes();
            scopes.retain(|scope| scope.runs(&CONSUMER) || scope.runs(&PROVIDER));
            for scope in scopes {
                match report(&lister.reader.hub, &scope.namespace, None).await {
                    Ok(report) => {
                        // The peer's own side is no part of this hub's map.
                        for what in &report.unseen_here {
                            lister.reader.miss(what);
                        }
                        for peering in &report.peerings {
                            self.add(peering, &report.cluster_id, &lister.namespaces);
                        }
                    }
                    Err(error) => _ = lister.reader.miss(format!("the peers: {error:#}")),
                }
            }
        })
    }

    fn add_to(self: Box<Self>, topology: &mut Topology) {
        topology.edges.extend(self.edges);
    }
}

impl PeerMapper {
    fn add(&mut self, peering: &PeeringStatus, hub_id: &str, namespaces: &[Namespace]) {
        let (peer, access) = match peering.consumer == hub_id {
            true => (&peering.provider, AccessKind::Borrow),
            false => (&peering.consumer, AccessKind::Lend),
        };
        let node = MapNode::new(NodeRole::Peer, "Peer", Key::cluster_scoped(peer));
        let home = namespaces.iter().find(|namespace| names::peer_of(*namespace) == Some(peer));
        let home = home.map_or_else(|| names::tenant_namespace(peer), ResourceExt::name_any);
        let drained =
            (peering.condition == Some(TenantCondition::Drained)).then(|| "it is drained".into());
        let missing =
            peering.first_missing.as_ref().map(|link| format!("{}: {}", link.name, link.detail));
        let slices =
            peering.slices.iter().filter(|slice| slice.authentication == Some(Verdict::Accepted));
        let slices = Vec::from_iter(slices);
        if let Some(reason) = drained.or(missing.filter(|_| slices.is_empty())) {
            let edge = Denial::Refused(reason).edge(&home, &node, access);
            self.edges.push((node, edge));
            return;
        }
        let mut edge = MapEdge::new(&home, &node.id, access, EdgeState::Permitted);
        edge.by.insert(AllowedBy::Peering);
        for slice in slices {
            let lent = slice.namespace.clone().filter(|_| access == AccessKind::Lend);
            let used_by = [format!("ResourceSlice/{}", slice.name)].into();
            let team = lent.unwrap_or_else(|| home.clone());
            self.edges.push((
                node.clone(),
                MapEdge { team, used_by, state: EdgeState::InUse, ..edge.clone() },
            ));
        }
        self.edges.push((node, edge));
    }
}
