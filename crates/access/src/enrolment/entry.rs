//! A cluster's place on the hub, and who owns what is there.

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Key;

use super::{Refusal, ensure};

/// The `clusterManager` of the profiles that Lanyard publishes.
pub const MANAGER: &str = "lanyard";

/// The instance that owns a profile or a credential, as `namespace/name`.
const ADDED_BY: &str = "lanyard.dev/added-by";

/// One name in one inventory of one instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The instance's ServiceAccount.
    pub instance: Key,
    /// The ClusterProfile.
    pub profile: Key,
}

impl Entry {
    /// The credential Secret. All inventories keep theirs in one namespace, hence the long name.
    pub fn credential(&self) -> Key {
        let Key { namespace: inventory, name } = &self.profile;
        Key::new(&self.instance.namespace, format!("cluster.{inventory}.{name}"))
    }

    /// Refuses a profile that this instance did not publish.
    pub fn check_profile(&self, profile: &ClusterProfile) -> Result<(), Refusal> {
        let manager = &profile.spec.cluster_manager.name;
        let owner = match profile.annotations().get(ADDED_BY) {
            _ if manager != MANAGER => format!("belongs to the cluster manager {manager}"),
            _ if self.owns(profile) => return Ok(()),
            Some(instance) => format!("belongs to the instance {instance}"),
            None => "was not made by `lanyard cluster add`".to_owned(),
        };
        Err(Refusal(format!(
            "ClusterProfile {} {owner}, so it is left alone; use another name or inventory",
            self.profile
        )))
    }

    /// Refuses a Secret that this instance did not store.
    pub fn check_credential(&self, secret: &Secret) -> Result<(), Refusal> {
        let message = format!(
            "Secret {} was not made by `lanyard cluster add` for this instance, so it is left \
             alone; use another name, or delete that Secret",
            self.credential()
        );
        ensure(self.owns(secret), message)
    }

    pub(super) fn metadata(&self, key: &Key) -> ObjectMeta {
        let annotations = [(ADDED_BY.to_owned(), self.instance.to_string())];
        ObjectMeta { annotations: Some(annotations.into()), ..key.metadata() }
    }

    fn owns(&self, object: &impl Resource) -> bool {
        object.annotations().get(ADDED_BY) == Some(&self.instance.to_string())
    }
}
