//! What `map` shows of the objects that are not ready. The fields are the keys of the JSON output.
//! No I/O.

use lanyard_api::condition;
use lanyard_api::lanyard::SecretSource;
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_api::porch::Repository;
use serde::Serialize;

use super::reported::ReportedStatus;
use crate::AnyMetadata;

/// One object that is not ready.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct HealthNote {
    /// Whether somebody has to act.
    pub state: Health,
    /// The object, as `KIND/NAMESPACE/NAME`.
    pub object: String,
    /// The ID of the node that shows it: its own, or that of its namespace.
    pub node: String,
    /// The reason in its condition.
    pub reason: String,
    /// The cause and the fix.
    pub message: String,
}

/// Why an object is not ready. The first is the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    /// Something is wrong, or the operator has not answered.
    Failing,
    /// It waits as its spec asks.
    Held,
}

/// A kind whose objects are targets on the map.
pub trait HasHealth {
    /// What was last reported of the object.
    fn health(&self) -> ReportedStatus;
}

impl HealthNote {
    /// The note on `object`, unless its `status` is ready.
    pub fn of(object: String, node: String, status: ReportedStatus) -> Option<Self> {
        let state = if status.is_intended() { Health::Held } else { Health::Failing };
        let (reason, message) = match status {
            ReportedStatus::Ready(_) => return None,
            ReportedStatus::Failing { reason, message } => (reason, message),
            ReportedStatus::Silent => {
                ("NoStatus".to_owned(), "the operator has not answered this spec".to_owned())
            }
        };
        Some(Self { state, object, node, reason, message })
    }
}

impl HasHealth for SecretSource {
    fn health(&self) -> ReportedStatus {
        ReportedStatus::of(self)
    }
}

impl HasHealth for Repository {
    fn health(&self) -> ReportedStatus {
        ReportedStatus::of(self)
    }
}

impl HasHealth for ClusterProfile {
    fn health(&self) -> ReportedStatus {
        let conditions = self.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let health = condition::find(conditions, CONTROL_PLANE_HEALTHY);
        ReportedStatus::in_condition(health, self.metadata.generation)
    }
}

impl HasHealth for AnyMetadata {
    fn health(&self) -> ReportedStatus {
        ReportedStatus::Silent
    }
}
