use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeletionPolicy, RolloutStatus};
use crate::condition::Condition;

/// Giving this annotation a new value has an object's items read now.
pub const REFRESH: &str = "lanyard.dev/refresh";

/// The annotation in which a Secret carries its revision.
pub const REVISION: &str = "lanyard.dev/revision";

/// How a status names the hub among clusters. No ClusterProfile can have this name.
pub const HUB: &str = "(hub)";

/// How far the Secret has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncedSecretStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is true while the Secret is current on the hub and on every selected cluster, and
    /// the workloads that use it have been restarted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The data's revisions.
    #[serde(flatten)]
    pub revisions: Revisions,
    /// The last value of the annotation `lanyard.dev/refresh` that was carried out everywhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_refresh: Option<String>,
    /// The deletion policy that is in force, on the hub and for the copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The revision of the Secret on the hub, in the SyncedSecret's own namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub_revision: Option<u64>,
    /// The copies on other clusters, and in other namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClustersStatus>,
    /// The Secrets that are no longer wanted, and when each will be removed. Of those whose
    /// namespace was deselected, the first 100 are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending_removal: Vec<PendingRemoval>,
    /// The issued credentials in `revision`, and those that later waves hold in their place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub issued: Vec<IssuedStatus>,
    /// The index in `from`, starting at 0, of the entry that the problem in `Ready` is about. If
    /// several entries fail, it is the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_item: Option<u32>,
}

/// The part of a status from which the operator goes on after a restart. Nothing in it is derived
/// from a secret value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revisions {
    /// The revision that the Secret should have everywhere. Each change of data gets the next number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// When `revision` last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_change_time: Option<Time>,
    /// The items that `revision` is made from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// A digest of the parts of the spec that `revision` is made with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec_digest: Option<String>,
    /// The revision that `lanyard rollout undo` returns to: the last earlier one that passed every
    /// wave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<PreviousRevision>,
    /// The highest number that has been used, if an undo has left `revision` below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highest_revision: Option<u64>,
    /// The revision that was undone. While this is set, the versions in `sources` are read, and not
    /// the latest. `lanyard rollout resume` ends that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone_revision: Option<u64>,
    /// Set until `revision` has passed every wave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// What came of the last `lanyard rollout` command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_command: Option<CommandStatus>,
}

impl Revisions {
    /// Whether an undo is worth suggesting. The operator may still find that a version is gone.
    pub fn can_undo(&self) -> bool {
        // Only a store that keeps its old versions says when each was written.
        let is_readable = |old: &SourceStatus| {
            let now = self.sources.iter().find(|item| item.is_same_item(old));
            match now.filter(|now| now.version == old.version) {
                Some(now) => old.version.is_some() && now.is_same_version(old),
                None => old.written.is_some() || old.is_missing(),
            }
        };
        self.previous.as_ref().is_some_and(|previous| {
            previous.spec_digest == self.spec_digest
                && previous.sources != self.sources
                && previous.sources.iter().all(is_readable)
        })
    }
}

/// An earlier revision.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviousRevision {
    /// Its number.
    pub revision: u64,
    /// The items that it was made from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// A digest of the parts of the spec that it was made with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec_digest: Option<String>,
}

/// The answer to a value of the annotation `lanyard.dev/rollout`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct CommandStatus {
    /// The annotation's value.
    pub command: String,
    /// Why nothing was done. It is absent if the command was carried out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// A Secret that is no longer wanted. It is not updated, and stays if it is selected again.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingRemoval {
    /// The name of its cluster's ClusterProfile. The Secret in the SyncedSecret's own namespace on
    /// the hub has none, and those in the hub's other namespaces have `(hub)`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Its namespace, if only that namespace was deselected. Otherwise all the copies of this name
    /// on the cluster are meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The Secret's name.
    pub secret: String,
    /// The earliest time at which it is removed. A renamed Secret also waits for its successor.
    pub remove_at: Time,
}

/// A credential that a store has issued. A renewal changes nothing here.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssuedStatus {
    /// The index in `from`, starting at 0, of the entry that asks for it.
    pub entry: u32,
    /// The entry's `issue.path`.
    pub path: String,
    /// Its `version` in `sources`.
    pub version: String,
    /// When it was issued, or for a static role when Vault last changed the password.
    pub issued_at: Time,
    /// When its successor is due. It is absent while Vault has named no limit for its renewals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replace_at: Option<Time>,
    /// When it stops working at the latest: the limit of its renewals, or while those fail the end of
    /// its lease. The end of its Vault token counts too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
}

/// An item, as it was last accepted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct SourceStatus {
    /// The index in `from`, starting at 0, of the entry that asks for it.
    #[serde(default)]
    pub entry: u32,
    /// The name of its SecretSource, or else `(secretRef)` or `(generate)`.
    pub source: String,
    /// The item's path, with the cluster's name and labels filled in. For `secretRef` it is
    /// NAMESPACE/NAME, and for `generate` the key.
    pub path: String,
    /// Its version, if its store has versions. For `secretRef` it is a resource version with that data,
    /// and for `generate` it starts with a count of the values that have been made. It is
    /// `(missing)` for an optional entry that is skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When that version was written, if the store says. Vault uses a number again after a purge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<String>,
    /// How many keys it had.
    pub keys: u32,
}

impl SourceStatus {
    /// The `source` of a Secret on the hub. No SecretSource can have this name.
    pub const HUB_SECRET: &str = "(secretRef)";
    /// The `source` of a generated value.
    pub const GENERATED: &str = "(generate)";

    /// The `version` of an optional entry that is skipped.
    pub const MISSING: &str = "(missing)";

    /// Whether it stands for an optional entry that is skipped.
    pub fn is_missing(&self) -> bool {
        self.version.as_deref() == Some(Self::MISSING)
    }

    /// Whether both have one version of their item.
    pub fn is_same_version(&self, other: &Self) -> bool {
        (&self.version, &self.written) == (&other.version, &other.written)
    }

    /// Whether both are about one item, in any of its versions.
    pub fn is_same_item(&self, other: &Self) -> bool {
        (&self.path, &self.source) == (&other.path, &other.source)
    }
}

/// The copies on other clusters, and in other namespaces.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClustersStatus {
    /// How many clusters are granted and selected.
    pub selected: u32,
    /// How many of those are known to hold the current data, in every selected namespace.
    pub current: u32,
    /// How many copies are no longer updated and not removed, because their cluster has left the
    /// inventory, a grant was withdrawn, or no cluster or no namespace at all is selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stranded: Option<u32>,
    /// How many copies `namespaces` selects, on all clusters and the hub together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies: Option<u32>,
    /// The first clusters that fail, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<FailingCluster>,
    /// Every selected cluster, grouped by what it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<ClusterGroup>,
}

/// Clusters that are in the same state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClusterGroup {
    /// How they are doing.
    pub state: CopyState,
    /// The revision that was last seen there. It is absent if no copy has been seen. Where each
    /// cluster has its own value, a current copy keeps the revision that last changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// Their wave, from 1. It is absent for those that go last, and without `rollout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<u32>,
    /// The names of their ClusterProfiles, or `(hub)` for the hub's other namespaces.
    pub clusters: Vec<String>,
}

impl ClusterGroup {
    /// Whether they are current only because no namespace there gets the Secret.
    pub fn is_skipped(&self) -> bool {
        self.state == CopyState::Current && self.revision.is_none()
    }
}

/// How a cluster's copies are doing.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub enum CopyState {
    /// They cannot be written, or their workloads have not recovered.
    Failing,
    /// The cluster cannot be reached.
    Unreachable,
    /// They are being written or checked.
    Updating,
    /// They are left as they are: their wave has not started, the SyncedSecret is suspended, or there
    /// is no new data.
    Held,
    /// They hold the current data.
    Current,
}

/// A cluster that does not hold the current data.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct FailingCluster {
    /// The name of its ClusterProfile, or `(hub)` for the hub's other namespaces.
    pub name: String,
    /// The cause, as one word for programs.
    pub reason: String,
    /// The cause and its fix, for people.
    pub message: String,
}
