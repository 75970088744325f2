//! The labels and annotations by which Lanyard knows its Secrets. These are a stored format.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Operator};

/// A digest of the hub's ID and the instance's name, for watching only our own Secrets.
pub const INSTANCE_LABEL: &str = "lanyard.dev/instance";

/// `<hub>/<instance>/<kind>/<namespace>/<name>`. No UID, so a rebuilt hub takes its copies back.
pub const OWNER: &str = "lanyard.dev/owner";

/// On a copy: `<UID of the DeliveryRecord>/<its epoch>`.
pub const STAMP: &str = "lanyard.dev/delivery";

/// The label keys that we set, with commas, so that other controllers' keys are left alone.
pub const MANAGED_LABELS: &str = "lanyard.dev/managed-labels";

/// The same for annotations.
pub const MANAGED_ANNOTATIONS: &str = "lanyard.dev/managed-annotations";

/// Set to `true` by a person, to let Lanyard take a Secret over. Doing so removes it.
pub const ADOPT: &str = "lanyard.dev/adopt";

/// The ID of a change of data, until the workloads that use the Secret have been seen to.
pub const RESTART_PENDING: &str = "lanyard.dev/restart-pending";

/// The keys that no spec may set, even in the operator's namespace.
pub const ALL: [&str; 7] =
    [INSTANCE_LABEL, OWNER, STAMP, MANAGED_LABELS, MANAGED_ANNOTATIONS, ADOPT, RESTART_PENDING];

/// One instance on one hub.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    /// `<hub>/<instance>`.
    id: String,
    label: String,
}

impl Instance {
    pub fn of(operator: &Operator) -> Self {
        Self::new(&operator.hub_id, &operator.scope.name)
    }

    pub fn new(hub_id: &str, name: &str) -> Self {
        let id = format!("{hub_id}/{name}");
        Self { label: Digest::of(id.as_bytes()).short(), id }
    }

    /// The value of [`INSTANCE_LABEL`].
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The label selector for this instance's Secrets.
    pub fn selector(&self) -> String {
        format!("{INSTANCE_LABEL}={}", self.label)
    }

    /// The value of [`OWNER`].
    pub fn mark(&self, owner: &Owner) -> String {
        format!("{}/{:?}/{}", self.id, owner.kind, owner.key)
    }

    /// The owner in `annotations`, if it is one of this instance's.
    pub fn owner(&self, annotations: &BTreeMap<String, String>) -> Option<Owner> {
        let rest = annotations.get(OWNER)?.strip_prefix(&self.id)?.strip_prefix('/')?;
        Owner::parse(rest)
    }
}

/// The object that asks for a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub kind: OwnerKind,
    pub key: Key,
}

/// The kinds that ask for Secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerKind {
    SyncedSecret,
    OnePasswordItem,
    /// All the Deployments that ask for one Secret. The owner's name is the Secret's.
    Deployment,
}

impl OwnerKind {
    const ALL: [Self; 3] = [Self::SyncedSecret, Self::OnePasswordItem, Self::Deployment];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| format!("{kind:?}") == name)
    }
}

impl Owner {
    pub fn synced(key: Key) -> Self {
        Self { kind: OwnerKind::SyncedSecret, key }
    }

    /// The owner that a Secret names, whichever instance it belongs to.
    pub fn claimed_by(secret: &Secret) -> Option<Self> {
        Self::parse(secret.annotations().get(OWNER)?.splitn(3, '/').nth(2)?)
    }

    fn parse(text: &str) -> Option<Self> {
        let (kind, key) = text.split_once('/')?;
        let (namespace, name) = key.split_once('/')?;
        Some(Self { kind: OwnerKind::named(kind)?, key: Key::new(namespace, name) })
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.kind, self.key.name)
    }
}

/// Ties a copy to the record that was written before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The record's UID.
    pub record: String,
    pub epoch: u32,
}

impl Stamp {
    pub fn read(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let (record, epoch) = annotations.get(STAMP)?.split_once('/')?;
        Some(Self { record: record.to_owned(), epoch: epoch.parse().ok()? })
    }

    /// Whether a record with this stamp knows of the delivery that left `copy`. One restored from
    /// a backup does not know of those made since.
    pub fn remembers(&self, copy: &Self) -> bool {
        self.record == copy.record && self.epoch >= copy.epoch
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.record, self.epoch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_does_not_change() {
        let (instance, owner) =
            (Instance::new("hub-1", "lanyard"), Owner::synced(Key::new("team-a", "db")));
        assert_eq!(instance.selector(), "lanyard.dev/instance=589266de3688fbcac614057351f8c950");
        let annotations = BTreeMap::from([
            ("lanyard.dev/owner".to_owned(), "hub-1/lanyard/SyncedSecret/team-a/db".to_owned()),
            ("lanyard.dev/delivery".to_owned(), "uid-1/3".to_owned()),
        ]);
        assert_eq!(instance.mark(&owner), annotations[OWNER]);
        assert_eq!(instance.owner(&annotations), Some(owner));
        assert_eq!(Instance::new("hub-1", "lan").owner(&annotations), None);
        assert_eq!(Stamp::read(&annotations), Some(Stamp { record: "uid-1".into(), epoch: 3 }));
    }
}
