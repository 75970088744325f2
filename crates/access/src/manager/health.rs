//! Asking a cluster how it is, and saying so in its profile.

use k8s_openapi::apimachinery::pkg::version::Info;
use lanyard_api::condition::{Condition, ConditionStatus};
use lanyard_api::multicluster::{
    CONTROL_PLANE_HEALTHY, CREDENTIAL_RENEWED, ClusterProfile, ClusterProfileStatus, ClusterVersion,
};
use lanyard_runtime::status::{self, Outcome, Success};
use lanyard_runtime::{ApiError, Blocked, Fault, Key, Kube, Problem, Reason};

use crate::inventory::Inventory;

/// The cluster's version, if it is ready and accepts the credential.
pub type Health = Result<String, Problem>;

pub(super) async fn probe(inventory: &Inventory, key: &Key) -> Result<Health, Blocked> {
    match inventory.connect(key).await {
        Ok(connection) => {
            Ok(ask(&connection.kube, |error| inventory.advice(key).explain(error)).await)
        }
        Err(Blocked::By(problem)) => Ok(Err(problem)),
        Err(Blocked::Waiting) => Err(Blocked::Waiting),
    }
}

/// Asks a cluster. `explain` gives the fix for a call that does not get through.
pub async fn ask(kube: &Kube, explain: impl Fn(ApiError) -> Problem) -> Health {
    let asked = async {
        kube.touch("/readyz").await?;
        kube.get_path::<Info>("/version").await
    };
    asked.await.map(|info| info.git_version).map_err(|error| match error {
        ApiError { fault: Fault::Forbidden(_), .. } => Problem::from(error),
        ApiError { fault: Fault::Rejected(_), .. } => {
            Problem::new(Reason::ClusterUnhealthy, "the API server answers and is not ready")
                .fix("see its /readyz?verbose")
        }
        other => explain(other),
    })
}

/// The profile's status with what was found. All else stays, the last known version too.
pub fn status(
    profile: &ClusterProfile,
    health: &Health,
    renewal: Option<&Result<(), Problem>>,
) -> ClusterProfileStatus {
    let mut status = profile.status.clone().unwrap_or_default();
    let mut set = |type_, state, outcome: Outcome| {
        let condition = status::condition(
            type_,
            state,
            &status.conditions,
            profile.metadata.generation,
            &outcome,
        );
        put(&mut status.conditions, condition);
    };
    let success = |reason, message: &str| Success { reason, message: message.to_owned() };
    let state = match health.as_ref().map_err(|problem| problem.reason) {
        Ok(_) => ConditionStatus::True,
        Err(Reason::ClusterUnreachable | Reason::ClusterUnhealthy) => ConditionStatus::False,
        // Without a working credential there is no telling.
        Err(_) => ConditionStatus::Unknown,
    };
    set(
        CONTROL_PLANE_HEALTHY,
        state,
        health
            .clone()
            .map(|_| success("Healthy", "the API server is ready and accepts the credential")),
    );
    if let Some(renewal) = renewal {
        let state = if renewal.is_ok() { ConditionStatus::True } else { ConditionStatus::False };
        set(
            CREDENTIAL_RENEWED,
            state,
            renewal.clone().map(|()| success("OnSchedule", "the token is not due for renewal")),
        );
    }
    status
        .conditions
        .retain(|condition| condition.type_ != CREDENTIAL_RENEWED || renewal.is_some());
    if let Ok(version) = health {
        status.version = Some(ClusterVersion { kubernetes: Some(version.clone()) });
    }
    status
}

fn put(conditions: &mut Vec<Condition>, condition: Condition) {
    match conditions.iter_mut().find(|known| known.type_ == condition.type_) {
        Some(known) => *known = condition,
        None => conditions.push(condition),
    }
}
