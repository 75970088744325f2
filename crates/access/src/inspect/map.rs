//! The clusters on the map.

use futures::future::LocalBoxFuture;
use kube::core::ApiResource;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::inspect::{Mapper, Topology};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::inspect::{Lister, NodeRole, Visible};

/// Adds a node for each cluster of the inventories.
#[derive(Default)]
pub struct ClusterMapper {
    /// Those of peers included.
    pub profiles: Visible<ClusterProfile>,
}

impl Mapper for ClusterMapper {
    fn read_targets<'a>(
        &'a mut self,
        lister: &'a Lister,
        _: &'a Topology,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move { self.profiles = lister.all().await })
    }

    fn add_to(mut self: Box<Self>, topology: &mut Topology) {
        // Nothing is delivered to a peer's profile, and the peer has a node of its own.
        self.profiles.objects.retain(|profile| !is_peer_profile(profile));
        let kind = ApiResource::erase::<ClusterProfile>(&());
        topology.add_targets(kind, NodeRole::Cluster, &self.profiles, |profile, node| {
            let mut providers = profile.status.iter().flat_map(|status| {
                status.access_providers.iter().chain(&status.credential_providers)
            });
            let cluster = providers.find_map(|provider| provider.cluster.as_ref());
            node.address =
                cluster.map(|cluster| lanyard_net::shown(&cluster.server)).unwrap_or_default();
            node.description = profile.spec.display_name.clone().unwrap_or_default();
        });
    }
}
