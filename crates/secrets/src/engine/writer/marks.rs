//! The labels and annotations by which Lanyard knows its Secrets. These are a stored format.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::lanyard::{DeliveryRecord, REVISION};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Operator};

use crate::engine::owner::{OwnerKind, SecretOwner};

/// A digest of the hub's ID and the instance's name, for watching only our own Secrets.
pub const INSTANCE_LABEL: &str = "lanyard.dev/instance";

/// `<hub>/<instance>/<kind>/<namespace>/<name>`. No UID, so a rebuilt hub takes its copies back.
pub const OWNER: &str = "lanyard.dev/owner";

/// On a copy: `<UID of the DeliveryRecord>/<its epoch>`.
pub const RECORD_EPOCH: &str = "lanyard.dev/delivery";

/// The label keys that we set, with commas, so that other controllers' keys are left alone.
pub const MANAGED_LABELS: &str = "lanyard.dev/managed-labels";

/// The annotation keys that we set, like [`MANAGED_LABELS`].
pub const MANAGED_ANNOTATIONS: &str = "lanyard.dev/managed-annotations";

/// Set to `true` by a person, to let Lanyard take a Secret over. Doing so removes it.
pub const ADOPT: &str = "lanyard.dev/adopt";

/// The ID of a change of data, until the workloads that use the Secret have been restarted.
pub const RESTART_PENDING: &str = "lanyard.dev/restart-pending";

/// On a copy whose namespace is no longer selected: since when. A DeliveryRecord has no room for it.
pub const UNWANTED_SINCE: &str = "lanyard.dev/unwanted-since";

/// On a Secret that is made from generated values: [`GeneratedMark::id`].
pub const GENERATED: &str = "lanyard.dev/generated";

/// The type of the Secret in which an owner's generated values are kept.
pub const GENERATED_TYPE: &str = "lanyard.dev/generated";

/// The keys that no spec may set, even in the operator's namespace.
pub const ALL: [&str; 10] = [
    REVISION,
    UNWANTED_SINCE,
    GENERATED,
    INSTANCE_LABEL,
    OWNER,
    RECORD_EPOCH,
    MANAGED_LABELS,
    MANAGED_ANNOTATIONS,
    ADOPT,
    RESTART_PENDING,
];

/// Tells an owner's generated values from others that were made after those were lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedMark {
    /// Random, and so says nothing about the values.
    pub id: String,
    /// Whether a person has chosen these values over any that a Secret holds.
    pub replaces_others: bool,
}

/// The revision in a Secret's `annotations`. Anybody may have written it, so it is kept far from
/// the largest number.
pub fn revision(annotations: &BTreeMap<String, String>) -> Option<u64> {
    annotations.get(REVISION)?.parse::<u32>().ok().map(u64::from)
}

pub fn unwanted_since(annotations: &BTreeMap<String, String>) -> Option<Timestamp> {
    annotations.get(UNWANTED_SINCE)?.parse().ok()
}

/// Sets the annotation `key`, or with `None` removes it.
pub fn set(secret: &mut Secret, key: &str, value: Option<impl ToString>) {
    match value {
        Some(value) => secret.annotations_mut().insert(key.to_owned(), value.to_string()),
        None => secret.annotations_mut().remove(key),
    };
}

/// One instance on one hub.
#[derive(Clone, Debug, PartialEq)]
pub struct InstanceId {
    /// `<hub>/<instance>`.
    id: String,
    label: String,
}

impl InstanceId {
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
    pub fn mark(&self, owner: &SecretOwner) -> String {
        format!("{}/{}/{}", self.id, owner.kind, owner.key)
    }

    /// The owner in `annotations`, if it is one of this instance's.
    pub fn owner(&self, annotations: &BTreeMap<String, String>) -> Option<SecretOwner> {
        let rest = annotations.get(OWNER)?.strip_prefix(&self.id)?.strip_prefix('/')?;
        parse_owner(rest)
    }
}

/// The owner that a Secret names, whichever instance it belongs to.
pub fn owner_named_by(secret: &Secret) -> Option<SecretOwner> {
    parse_owner(secret.annotations().get(OWNER)?.splitn(3, '/').nth(2)?)
}

fn parse_owner(text: &str) -> Option<SecretOwner> {
    let (kind, key) = text.split_once('/')?;
    let (namespace, name) = key.split_once('/')?;
    Some(SecretOwner::new(OwnerKind::named(kind)?, Key::new(namespace, name)))
}

/// What removes a Secret when its owner is deleted.
#[derive(Clone, Copy, Debug)]
pub enum Placement<'a> {
    /// On the hub, the garbage collector follows these owner references. A Secret that is to be
    /// retained has none.
    Hub(&'a [OwnerReference]),
    /// On another cluster, Lanyard follows the DeliveryRecord.
    Copy(&'a RecordEpoch),
}

/// Names the DeliveryRecord that was stored before a copy was delivered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordEpoch {
    pub record_uid: String,
    pub epoch: u32,
}

impl RecordEpoch {
    pub fn of(record: &DeliveryRecord) -> Self {
        Self { record_uid: record.uid().unwrap_or_default(), epoch: record.spec.epoch }
    }

    /// From a copy's annotations.
    pub fn read(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let (record_uid, epoch) = annotations.get(RECORD_EPOCH)?.split_once('/')?;
        Some(Self { record_uid: record_uid.to_owned(), epoch: epoch.parse().ok()? })
    }

    /// Whether a record at this epoch knows of a copy that was delivered at the epoch `copy`. A
    /// record that was restored from a backup does not know of later deliveries.
    pub fn knows_of(&self, copy: &Self) -> bool {
        self.record_uid == copy.record_uid && self.epoch >= copy.epoch
    }
}

impl fmt::Display for RecordEpoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.record_uid, self.epoch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_does_not_change() {
        let (instance, owner) = (
            InstanceId::new("hub-1", "lanyard"),
            SecretOwner::new(OwnerKind::SyncedSecret, Key::new("team-a", "db")),
        );
        assert_eq!(instance.selector(), "lanyard.dev/instance=589266de3688fbcac614057351f8c950");
        let annotations = BTreeMap::from([
            ("lanyard.dev/owner".to_owned(), "hub-1/lanyard/SyncedSecret/team-a/db".to_owned()),
            ("lanyard.dev/delivery".to_owned(), "uid-1/3".to_owned()),
        ]);
        assert_eq!(instance.mark(&owner), annotations[OWNER]);
        assert_eq!(instance.owner(&annotations), Some(owner));
        for (kind, name) in
            [(OwnerKind::OnePasswordItem, "OnePasswordItem"), (OwnerKind::Deployment, "Deployment")]
        {
            let mark = instance.mark(&SecretOwner::new(kind, Key::new("team-a", "db")));
            assert_eq!(mark, format!("hub-1/lanyard/{name}/team-a/db"));
        }
        assert_eq!(InstanceId::new("hub-1", "lan").owner(&annotations), None);
        assert_eq!(
            RecordEpoch::read(&annotations),
            Some(RecordEpoch { record_uid: "uid-1".into(), epoch: 3 })
        );
    }
}
