//! The names of a cluster's objects on the hub, and which instance owns them.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::multicluster::{
    ClusterManager, ClusterProfile, ClusterProfileSpec, MANAGER_LABEL,
};
use lanyard_runtime::Key;

use crate::validate::ValidationError;

/// The `clusterManager` of the profiles that Lanyard publishes.
pub const MANAGER: &str = "lanyard";

/// The instance that owns a profile or a credential, as `namespace/name`.
const ADDED_BY: &str = "lanyard.dev/added-by";

/// One name in one inventory of one instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The instance's ServiceAccount.
    pub instance: Key,
    /// The ClusterProfile, whose namespace is the inventory.
    pub profile: Key,
}

impl Entry {
    /// The credential Secret. All inventories keep theirs in one namespace, hence the long name.
    pub fn credential(&self) -> Key {
        let Key { namespace: inventory, name } = &self.profile;
        Key::new(&self.instance.namespace, format!("cluster.{inventory}.{name}"))
    }

    /// The entry of `instance` whose credential Secret has the name `credential`.
    pub fn of_credential(instance: &Key, credential: &str) -> Option<Self> {
        let (inventory, name) = credential.strip_prefix("cluster.")?.split_once('.')?;
        Some(Self { instance: instance.clone(), profile: Key::new(inventory, name) })
    }

    /// The profile, with no labels of the user's and no status.
    pub fn new_profile(&self) -> ClusterProfile {
        let labels = Some([(MANAGER_LABEL.to_owned(), MANAGER.to_owned())].into());
        let spec = ClusterProfileSpec {
            display_name: Some(self.profile.name.clone()),
            cluster_manager: ClusterManager { name: MANAGER.to_owned() },
        };
        ClusterProfile {
            metadata: ObjectMeta { labels, ..self.metadata(&self.profile) },
            spec,
            status: None,
        }
    }

    /// `profile` as this instance's, if it names Lanyard as its manager and is no other instance's.
    pub fn claim(&self, mut profile: ClusterProfile) -> Result<ClusterProfile, ValidationError> {
        profile
            .annotations_mut()
            .entry(ADDED_BY.to_owned())
            .or_insert_with(|| self.instance.to_string());
        self.check_profile(&profile).map(|()| profile)
    }

    /// Refuses a profile that this instance did not publish.
    pub fn check_profile(&self, profile: &ClusterProfile) -> Result<(), ValidationError> {
        let manager = &profile.spec.cluster_manager.name;
        let owner = match profile.annotations().get(ADDED_BY) {
            _ if manager != MANAGER => format!("belongs to the cluster manager {manager}"),
            _ if self.owns(&profile.metadata) => return Ok(()),
            Some(instance) => format!("belongs to the instance {instance}"),
            None => "was not made by `lanyard cluster add`".to_owned(),
        };
        Err(ValidationError::new(
            format!("ClusterProfile {} {owner}, so it is left alone", self.profile),
            "use another name or inventory",
        ))
    }

    /// Refuses a Secret that this instance did not store.
    pub fn check_credential(&self, secret: &Secret) -> Result<(), ValidationError> {
        if self.owns(&secret.metadata) {
            return Ok(());
        }
        let cause = format!(
            "Secret {} was not made by `lanyard cluster add` for this instance, so it is left alone",
            self.credential()
        );
        Err(ValidationError::new(cause, "use another name, or delete that Secret"))
    }

    pub(crate) fn metadata(&self, key: &Key) -> ObjectMeta {
        let annotations = [(ADDED_BY.to_owned(), self.instance.to_string())];
        ObjectMeta { annotations: Some(annotations.into()), ..key.metadata() }
    }

    /// Whether this instance stored or published the object with this metadata.
    pub fn owns(&self, metadata: &ObjectMeta) -> bool {
        let added_by =
            metadata.annotations.as_ref().and_then(|annotations| annotations.get(ADDED_BY));
        added_by == Some(&self.instance.to_string())
    }
}
