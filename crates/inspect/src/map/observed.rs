//! All that the map is drawn from. No I/O.

use std::collections::BTreeMap;

use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_authority::inspect::Topology;
use lanyard_runtime::inspect::{Authorization, HubFlags, Visible};
use lanyard_runtime::permissions::Privilege;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope};

use super::delegates::DelegateBinding;

/// What the modules supplied, and the RBAC of the delegates.
pub struct ObservedHub {
    pub topology: Topology,
    pub flags: HubFlags,
    pub grants_seen_in: Namespaces,
    pub cluster_grants_seen_in: Namespaces,
    pub accounts_seen_in: Namespaces,
    pub delegates: BTreeMap<Key, Vec<DelegateBinding>>,
    /// What the API server says where no binding is seen to allow a reference.
    pub reviews: BTreeMap<AccessQuestion, Authorization>,
}

/// Whether a ServiceAccount has a permission in a namespace.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessQuestion {
    pub account: Key,
    pub namespace: String,
    pub privilege: Privilege,
}

impl ObservedHub {
    /// A hub to which no module has added its part yet. `instances` is `None` if they were not seen.
    pub fn new(
        instances: Option<Vec<Scope>>,
        grants: Visible<ReferenceGrant>,
        cluster_grants: Visible<ClusterGrant>,
        flags: HubFlags,
    ) -> Self {
        let mut topology = Topology::default();
        topology.instances = instances;
        for grant in grants.objects {
            topology.grants.entry(Key::of(&grant).namespace).or_default().push(grant);
        }
        for grant in cluster_grants.objects {
            topology.cluster_grants.entry(Key::of(&grant).namespace).or_default().push(grant);
        }
        Self {
            topology,
            flags,
            grants_seen_in: grants.seen_in,
            cluster_grants_seen_in: cluster_grants.seen_in,
            accounts_seen_in: Namespaces::All,
            delegates: BTreeMap::new(),
            reviews: BTreeMap::new(),
        }
    }
}
