//! How each object is doing. The fields are the keys of the JSON output. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use lanyard_api::lanyard::{PendingRemoval, SecretSource, SyncedSecret};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::HubFlags;
use serde::Serialize;

use crate::commands::error::CommandError;
use crate::commands::granted::Granted;
use crate::commands::groups::{self, Group};
use crate::commands::health::{Health, State};
use crate::commands::layout::count;
use crate::commands::object::{Hold, Observed};
use crate::commands::operators::{Operators, StoppedOperator};

/// The fleet or one team at a glance.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// Whether everything was read, and is Ready under an operator that is not known to be stopped.
    pub(super) ready: bool,
    /// Absent for the whole hub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) namespace: Option<String>,
    pub(super) stopped_operators: Vec<StoppedOperator>,
    /// Worst first.
    pub(super) objects: Vec<ObjectRow>,
    pub(super) granted_clusters: Vec<Granted>,
    /// The objects that the caller may not list, any of which may be failing.
    pub(super) unread: Vec<String>,
    /// What else could not be learnt. It does not affect `ready`.
    pub(super) notes: Vec<String>,
    #[serde(skip)]
    pub(super) flags: HubFlags,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRow {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(flatten)]
    pub health: Health,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_change_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClusterCounts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_removal: Vec<PendingRemoval>,
    #[serde(skip)]
    harm: Harm,
}

/// What an object's trouble means for workloads, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// A wave has a revision that does not work.
    Halted,
    /// A Secret that was delivered does not follow its items.
    Stale,
    Other,
    /// Nothing can be using its Secret yet.
    NeverDelivered,
}

#[derive(Debug, Serialize)]
pub struct ClusterCounts {
    pub selected: u32,
    /// Without those where no namespace gets the Secret.
    pub current: u32,
    /// How many copies are neither updated nor removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stranded: Option<u32>,
    /// The clusters that are not current, worst first.
    pub behind: Vec<Group>,
}

impl Overview {
    /// Adds `objects`, each with its kind, and settles `ready`.
    pub(super) fn judge<'a>(
        mut self,
        objects: impl IntoIterator<Item = (&'a str, Observed)>,
        operators: &Operators,
    ) -> Self {
        let (source, mut shared) = (SecretSource::kind(&()), 0);
        for (kind, object) in objects {
            let key = Key::of(&object);
            if kind == source
                && object.ready_condition().is_none()
                && operators.is_unwatched_inventory(&key.namespace)
            {
                shared += 1;
            } else {
                self.objects.push(ObjectRow::new(kind, key, object, operators));
            }
        }
        self.objects.sort_by(|one, other| one.order().cmp(&other.order()));
        self.notes.extend((shared > 0).then(|| {
            format!(
                "left out {} with no status, in an inventory that is not watched; the \
                 SyncedSecrets that use one report its problems",
                count(shared, "SecretSource")
            )
        }));
        self.notes.extend(operators.unseen.clone());
        self.stopped_operators = operators.report(self.namespace.as_deref(), &self.flags);
        self.ready = self.check().is_ok();
        self
    }

    /// Fails unless all is well, with the first cause.
    pub fn check(&self) -> Result<(), CommandError> {
        let why = match self.not_ready().count() {
            _ if !self.stopped_operators.is_empty() => "an operator is not running".to_owned(),
            0 if self.unread.is_empty() => return Ok(()),
            0 => "not everything could be read".to_owned(),
            1 => "1 object is not Ready".to_owned(),
            many => format!("{many} objects are not Ready"),
        };
        Err(CommandError::Failed(why))
    }

    pub(super) fn not_ready(&self) -> impl Iterator<Item = &ObjectRow> {
        self.objects.iter().filter(|row| row.health.state != State::Ready)
    }
}

impl ObjectRow {
    fn new(kind: &str, key: Key, object: Observed, operators: &Operators) -> Self {
        let (behind, health) = (object.behind(), operators.health_of(&object));
        let harm = Harm::of(kind, &object, &behind);
        let status = object.status;
        Self {
            kind: kind.to_owned(),
            namespace: key.namespace,
            name: key.name,
            health,
            revision: status.revisions.revision,
            last_change_time: status.revisions.last_change_time,
            clusters: status.clusters.map(|it| ClusterCounts {
                selected: it.selected,
                current: it.current.saturating_sub(groups::skipped(&it)),
                stranded: it.stranded,
                behind,
            }),
            pending_removal: status.pending_removal,
            harm,
        }
    }

    /// Rows that agree in this are shown together.
    pub fn group(&self) -> (State, Harm, &str, &str) {
        (self.health.state, self.harm, &self.kind, &self.health.reason)
    }

    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn order(&self) -> ((State, Harm, &str, &str), &str, &str) {
        (self.group(), &self.namespace, &self.name)
    }
}

impl Harm {
    fn of(kind: &str, object: &Observed, behind: &[Group]) -> Self {
        let status = &object.status;
        let is_stale = status.failing_item.is_some()
            || status.hub_revision.is_some_and(|held| Some(held) != object.revision())
            || status.clusters.as_ref().is_some_and(|clusters| clusters.stranded.is_some())
            || behind.iter().any(|group| group.revision.is_some());
        match object.revision() {
            _ if object.hold() == Some(Hold::Halted) => Self::Halted,
            Some(_) if is_stale => Self::Stale,
            None if kind == SyncedSecret::kind(&()) => Self::NeverDelivered,
            _ => Self::Other,
        }
    }
}
