//! An object as the commands read it.

use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::lanyard::{
    Rollout, RolloutPhase, RolloutStatus, SyncedSecret, SyncedSecretStatus, Wave,
};
use lanyard_runtime::Reason;
use lanyard_runtime::inspect::ReportedStatus;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::groups::{self, Group, GroupState};

/// As much of a SyncedSecret as the commands need, so that one which cannot be decoded does not hide
/// the others. A OnePasswordItem and a SecretSource are read as one that has only conditions.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SyncedSecret)]
pub struct Observed {
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: Controls,
    #[serde(default, deserialize_with = "status_or_unreadable")]
    pub status: SyncedSecretStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Controls {
    suspend: Option<bool>,
    rollout: Option<Rollout>,
}

/// A state in which an object stays until a person acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Suspended,
    Undone,
    Halted,
}

impl Observed {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn ready_condition(&self) -> Option<&Condition> {
        condition::find(&self.status.conditions, READY)
    }

    /// What `Ready` says of the present spec.
    pub fn reported(&self) -> ReportedStatus {
        ReportedStatus::in_condition(self.ready_condition(), self.metadata.generation)
    }

    pub fn revision(&self) -> Option<u64> {
        self.status.revisions.revision
    }

    pub fn rollout(&self) -> Option<&RolloutStatus> {
        self.status.revisions.rollout.as_ref()
    }

    pub fn waves(&self) -> &[Wave] {
        self.spec.rollout.as_ref().map_or(&[], |rollout| &rollout.waves)
    }

    /// The wave with this number, from 1.
    pub fn wave(&self, number: u32) -> Option<&Wave> {
        self.waves().get(usize::try_from(number.checked_sub(1)?).ok()?)
    }

    /// Worst first.
    pub fn groups(&self) -> Vec<Group> {
        let (clusters, phase) = (self.status.clusters.as_ref(), self.rollout().map(|it| it.phase));
        clusters.map(|clusters| groups::of(clusters, phase)).unwrap_or_default()
    }

    /// The groups that are not current, worst first.
    pub fn behind(&self) -> Vec<Group> {
        self.groups().into_iter().filter(|group| group.state != GroupState::Current).collect()
    }

    /// Whether an undo keeps newer versions in the store from being read.
    pub fn is_pinned(&self) -> bool {
        self.status.revisions.undone_revision.is_some()
    }

    /// Whether its revision is the one that an undo went back to. An edit of the spec, or of a Secret
    /// on the hub, begins another even while the store is not followed.
    pub fn is_result_of_undo(&self) -> bool {
        self.is_pinned() && self.status.revisions.highest_revision.is_some()
    }

    pub fn hold(&self) -> Option<Hold> {
        match self.rollout() {
            _ if self.spec.suspend == Some(true) => Some(Hold::Suspended),
            Some(rollout) => (rollout.phase == RolloutPhase::Halted).then_some(Hold::Halted),
            None => self.is_pinned().then_some(Hold::Undone),
        }
    }

    /// What `hold` means for this object, without the fix.
    pub fn describe(&self, hold: Hold) -> String {
        let revision = self.revision().unwrap_or_default();
        match hold {
            Hold::Suspended => "it is suspended, so nothing is read, written or removed".to_owned(),
            Hold::Undone => format!(
                "revision {} was undone, so revision {revision} is held and newer versions are not read",
                self.status.revisions.undone_revision.unwrap_or_default()
            ),
            Hold::Halted => {
                let rollout = self.rollout().cloned().unwrap_or_default();
                // The cause names the wave.
                let cause = match rollout.halt_cause {
                    Some(cause) => format!(": {cause}"),
                    None => format!(" in wave {}", rollout.wave),
                };
                format!("the rollout of revision {revision} has halted{cause}")
            }
        }
    }
}

fn status_or_unreadable<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<SyncedSecretStatus, D::Error> {
    let json = Box::<RawValue>::deserialize(deserializer)?;
    if let Ok(status) = serde_json::from_str::<Option<SyncedSecretStatus>>(json.get()) {
        return Ok(status.unwrap_or_default());
    }
    let message = "its status cannot be decoded; use the same version of lanyard as the operator";
    let unreadable = Condition {
        type_: READY.to_owned(),
        status: ConditionStatus::False,
        reason: Some(Reason::Unreadable.to_string()),
        message: Some(message.to_owned()),
        observed_generation: None,
        last_transition_time: None,
    };
    Ok(SyncedSecretStatus { conditions: vec![unreadable], ..Default::default() })
}
