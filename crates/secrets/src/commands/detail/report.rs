//! All that is known of one SyncedSecret. The fields are the keys of the JSON output.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use lanyard_api::lanyard::{
    ClustersStatus, IssuedStatus, PendingRemoval, RolloutPhase, SourceStatus, SyncedSecret,
};
use lanyard_runtime::module::Modules;
use serde::Serialize;

use super::waves::{self, WaveRow};
use crate::commands::advice::{Advice, NextStep};
use crate::commands::error::CommandError;
use crate::commands::groups::Group;
use crate::commands::health::{Health, State};
use crate::commands::object::Observed;
use crate::commands::operators::{Operators, StoppedOperator};
use crate::commands::target::Target;

/// One SyncedSecret: its revision, where that has arrived, and what it waits for.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Detail {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) ready: bool,
    #[serde(flatten)]
    pub(super) health: Health,
    pub(super) stopped_operators: Vec<StoppedOperator>,
    pub(super) revision: Option<u64>,
    pub(super) last_change_time: Option<Time>,
    pub(super) previous_revision: Option<u64>,
    pub(super) undone_revision: Option<u64>,
    pub(super) hub_revision: Option<u64>,
    pub(super) sources: Vec<SourceStatus>,
    pub(super) issued: Vec<IssuedStatus>,
    pub(super) clusters: Option<ClustersStatus>,
    /// Those of `clusters`, as the table shows them.
    #[serde(skip)]
    pub(super) groups: Vec<Group>,
    /// Null unless a rollout is in progress.
    pub(super) phase: Option<RolloutPhase>,
    pub(super) awaiting: Option<String>,
    pub(super) waves: Vec<WaveRow>,
    pub(super) pending_removal: Vec<PendingRemoval>,
    pub(super) next: Vec<NextStep>,
    /// What could not be learnt.
    pub(super) notes: Vec<String>,
}

/// Reads the object, and whether its operator runs.
pub async fn detail(target: &Target, modules: &Modules) -> Result<Detail, CommandError> {
    let (object, operators) = futures::join!(target.find(), Operators::read(&target.hub, modules));
    Ok(Detail::new(object?, &operators, &target.advice))
}

impl Detail {
    pub(super) fn new(object: Observed, operators: &Operators, advice: &Advice) -> Self {
        let (key, health) = (advice.key.clone(), operators.health_of(&object));
        let stopped_operators = operators.report(Some(&key.namespace), &advice.flags);
        let mut next = advice.awaited(&object);
        if next.is_empty() && stopped_operators.is_empty() {
            next.extend(match health.state {
                State::Ready => None,
                State::Waiting => Some(advice.follow()),
                State::Failing | State::Unknown => Some(advice.explain(&SyncedSecret::kind(&()))),
            });
        }
        let (waves, awaiting) = (waves::rows(&object), waves::awaited(&object));
        let groups = object.groups();
        let (status, ready) = (object.status, health.state == State::Ready);
        let revisions = status.revisions;
        Self {
            namespace: key.namespace,
            name: key.name,
            ready,
            health,
            stopped_operators,
            revision: revisions.revision,
            last_change_time: revisions.last_change_time,
            previous_revision: revisions.previous.map(|previous| previous.revision),
            undone_revision: revisions.undone_revision,
            hub_revision: status.hub_revision,
            sources: revisions.sources,
            issued: status.issued,
            clusters: status.clusters,
            groups,
            phase: revisions.rollout.map(|rollout| rollout.phase),
            awaiting,
            waves,
            pending_removal: status.pending_removal,
            next,
            notes: Vec::from_iter(operators.unseen.clone()),
        }
    }

    /// Fails unless the object is Ready.
    pub fn check_ready(&self) -> Result<(), CommandError> {
        self.check(self.ready, &format!("is not Ready ({})", self.health.reason))
    }

    /// Fails if its rollout has halted.
    pub fn check_not_halted(&self) -> Result<(), CommandError> {
        self.check(self.phase != Some(RolloutPhase::Halted), "has a halted rollout")
    }

    fn check(&self, is_well: bool, otherwise: &str) -> Result<(), CommandError> {
        let failure = || format!("SyncedSecret {}/{} {otherwise}", self.namespace, self.name);
        if is_well { Ok(()) } else { Err(CommandError::Failed(failure())) }
    }
}
