//! Takes a revision through the waves, by what the clusters report. No I/O.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{Revisions, SourceStatus};
use lanyard_runtime::{Action, Key, Problem, Reason};

use super::ledger::Ledger;
use crate::engine::delivery::{CopyOutcome, CopyProgress};
use crate::engine::request::SecretRequest;
use crate::engine::rollout::{self, Member, Step, WaveState};

/// Most changes are everywhere within this time, and then cost one write of the status.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a status says about revisions.
pub struct RevisionOutcome {
    pub state: Revisions,
    /// Empty items, which join the state's sources only once no Secret has refused them.
    pub sources_in_doubt: Vec<SourceStatus>,
    /// Why the revision is not to be everywhere yet.
    pub rollout: Option<Problem>,
    /// Why the store is not followed, though the revision is everywhere.
    pub undone: Option<Problem>,
    pub note: Option<String>,
    /// For an event, if a wave has just passed in which no workload was checked.
    pub unchecked_wave: Option<String>,
    /// Whether the revision has been on its way for so long that the status must say so.
    pub is_overdue: bool,
    /// When to look again, if it may still come to that.
    pub overdue_within: Option<Duration>,
}

/// The selected clusters' reports, for the jobs that the ledger has just offered.
pub struct Observer<'a> {
    pub copies: &'a [CopyOutcome],
    /// Why a cluster's own value cannot be made.
    pub own_problem: &'a dyn Fn(&Key) -> Option<Problem>,
}

impl Ledger {
    /// Takes the rollout's next step, if the clusters have been `observed`. Returns when to look again.
    pub fn pass_on(
        &mut self,
        request: &SecretRequest,
        observed: Option<Observer>,
        now: Timestamp,
    ) -> (RevisionOutcome, Action) {
        let (plan, owner) = (request.rollout(), &request.owner().key);
        let waves = observed.map(|observed| self.waves(request, &observed));
        let second = Timestamp::from_second(now.as_second()).unwrap_or(now);
        let may_step = !self.is_undoing();
        let before = self.state.rollout.clone();
        let step = match (plan, &mut self.state.rollout, &waves) {
            (Some(plan), Some(state), Some(waves)) if may_step => {
                rollout::step(plan, state, &mut self.round, waves, second)
            }
            _ => Step::Wait(None),
        };
        self.state.rollout.take_if(|_| step == Step::Finish);
        if self.state.rollout.is_none() {
            self.earlier = Default::default();
        }
        let action = match step {
            Step::Wait(None) => Action::AwaitChange,
            Step::Wait(Some(time)) => {
                Action::RequeueAfter(time.duration_since(now).try_into().unwrap_or_default())
            }
            Step::Act | Step::Finish => Action::RequeueAfter(Duration::ZERO),
        };

        let (waves, revision) =
            (waves.unwrap_or_default(), self.state.revision.unwrap_or_default());
        let wave_now = self.state.rollout.as_ref().map(|state| state.wave);
        let passed = before.filter(|before| Some(before.wave) != wave_now);
        let stored = request.revisions.as_ref().and_then(|revisions| revisions.stored.revision);
        let is_unreported = stored.is_some() && stored != self.state.revision;
        let age = self.state.last_change_time.as_ref().map(|time| now.duration_since(time.0));
        let is_overdue = is_unreported && age.is_some_and(|age| age.unsigned_abs() >= PATIENCE);
        let undone = self.state.undone_revision.map(|undone| {
            let cause = format!(
                "revision {undone} was undone, so revision {revision} is held and the store's changes are not followed"
            );
            let resume = format!("lanyard rollout resume {} -n {}", owner.name, owner.namespace);
            Problem::new(Reason::RolloutUndone, cause).fix(format!("once the store has a good value, run `{resume}`"))
        });
        let outcome = RevisionOutcome {
            state: self.state.clone(),
            sources_in_doubt: self.sources_in_doubt(),
            rollout: self.state.rollout.as_ref().map(|state| match plan {
                Some(plan) => rollout::describe(plan, state, &waves, owner, &self.state),
                None => rollout::describe_halt(&self.state, owner),
            }),
            unchecked_wave: passed.and_then(|state| rollout::unchecked_wave_note(&state, &waves)),
            is_overdue,
            overdue_within: (is_unreported && !is_overdue).then_some(PATIENCE),
            undone,
            note: rollout::empty_wave_note(&waves),
        };
        (outcome, action)
    }

    fn waves(&self, request: &SecretRequest, observed: &Observer) -> Vec<WaveState> {
        let count = request.rollout().map_or(0, |plan| plan.waves.len());
        let mut waves = vec![WaveState::default(); count];
        for copy in observed.copies.iter().filter(|copy| copy.is_wanted) {
            let cluster = &copy.destination.cluster;
            if let Some(wave) = copy.wave.and_then(|index| waves.get_mut(index)) {
                let own = (observed.own_problem)(cluster).map(Member::Absent);
                let seen = copy.report.presence.own();
                wave.with_workloads += usize::from(seen.is_some_and(|seen| seen.has_workloads));
                let has_own_value = request.is_per_cluster().then_some(cluster);
                wave.add(&cluster.name, own.unwrap_or_else(|| self.member(has_own_value, copy)));
            }
        }
        waves
    }

    fn member(&self, cluster: Option<&Key>, CopyOutcome { report, .. }: &CopyOutcome) -> Member {
        let is_empty = report.namespaces.as_ref().is_some_and(|all| all.copies == 0);
        match (&report.progress, self.current.get(cluster)) {
            (CopyProgress::Failed(why), _)
                if report.is_away() || why.reason == Reason::NamespaceNotFound =>
            {
                Member::Absent(why.clone())
            }
            (CopyProgress::Failed(why), _) => Member::Failing(why.clone()),
            // It proves nothing, and would get the revision as soon as it had a namespace.
            (CopyProgress::Current | CopyProgress::Kept, _) if is_empty => Member::Absent(
                Problem::new(Reason::NoNamespaceSelected, "no namespace there gets the Secret"),
            ),
            (CopyProgress::Current, _) => Member::Healthy,
            (CopyProgress::Kept, Some(new)) if !report.holds(&new.desired) => Member::Behind,
            (CopyProgress::Kept, Some(new)) => match self.earlier.get(cluster) {
                Some(old) if old.has_data_of(new) => Member::Unaffected,
                _ => Member::Ahead,
            },
            _ => Member::Pending,
        }
    }
}
