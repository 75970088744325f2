//! Where a profile or a credential says that its cluster is. No I/O.

use kube::api::ObjectMeta;
use lanyard_api::multicluster::{ClusterProfile, Endpoint};

use crate::credential::cluster_id;
use crate::identity::{ClusterIdentity, Likeness};
use crate::pin::Pin;

/// What is known of where a cluster is, without calling it.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// The UID of its `kube-system`, if `cluster add` has recorded that.
    pub cluster_id: Option<String>,
    /// The address, CA and proxy of its API server.
    pub endpoint: Endpoint,
}

impl Location {
    /// The location of a profile that offers an address, whose credential has this metadata.
    pub fn of(profile: &ClusterProfile, credential: Option<&ObjectMeta>) -> Option<Self> {
        let status = profile.status.as_ref()?;
        let mut providers = status.access_providers.iter().chain(&status.credential_providers);
        Some(Self {
            cluster_id: credential.and_then(cluster_id),
            endpoint: providers.find_map(|provider| provider.cluster.clone())?,
        })
    }

    /// What tells this cluster from others.
    pub fn identity(&self) -> ClusterIdentity {
        ClusterIdentity::new(self.cluster_id.as_deref(), Some(&self.endpoint))
    }

    /// Whether both have the same ID, or the same address.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        self.identity().likeness(&other.identity()) == Likeness::Same
    }
}

/// Whether two endpoints name one address. Private addresses repeat, so the proxy counts too.
pub(crate) fn same_address(one: &Endpoint, other: &Endpoint) -> bool {
    Pin { ca_sha256: None, ..Pin::to(one) }.admit(other).is_ok()
}
