//! One owner's revisions, with the data of the present one. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use lanyard_api::lanyard::{
    CommandStatus, PreviousRevision, Revisions, RolloutPhase, SourceStatus,
};
use lanyard_runtime::{Key, Problem, Reason};

use super::commands::{self, Effect, Refusal};
use super::contents::Contents;
use super::evidence::{self, Sighting, Verdict, Versions};
use crate::engine::composition::{Composed, Composition, versions_in_words};
use crate::engine::request::SecretRequest;
use crate::engine::rollout::{self, HealthRound, RolloutPlan};

/// While this process leads, it knows better than the status, which only follows.
pub struct Ledger {
    lineage: String,
    pub state: Revisions,
    /// What is known to be the data of `state.revision`. It is also the last good data.
    pub(super) current: Contents,
    /// The data of `state.previous`, during a rollout.
    pub(super) earlier: Contents,
    pub(super) round: HealthRound,
    /// Whether the request's command is an undo that waits for the store.
    is_undoing: bool,
}

/// What was composed for one cluster, or with `None` for all.
pub type Candidate<'a> = (Option<&'a Key>, &'a Composed);

/// Each place that is to have a candidate's data, with its wave.
pub type Places = Vec<(Option<usize>, Sighting)>;

impl Ledger {
    /// Goes on from what is `known`, if that is about the same object, or else from the status.
    pub fn resume(known: Option<Box<Self>>, request: &SecretRequest) -> Option<Box<Self>> {
        let stored = &request.revisions.as_ref()?.stored;
        let from_status = || {
            let mut state = stored.clone();
            state.sources.sort();
            let (current, earlier, round) = Default::default();
            let lineage = request.lineage.clone();
            Box::new(Self { lineage, state, current, earlier, round, is_undoing: false })
        };
        Some(known.filter(|known| known.lineage == request.lineage).unwrap_or_else(from_status))
    }

    /// Follows an edit of the waves, and takes up a new command.
    pub fn follow(&mut self, request: &SecretRequest, obstacle: Option<&str>) {
        self.is_undoing = false;
        if let Some(text) = self.new_command(request) {
            let (plan, digest) = (request.rollout(), request.spec_digest());
            let effect = match obstacle {
                Some(obstacle) => Err(obstacle.to_owned()),
                None => commands::carry_out(&mut self.state, text, plan, &digest),
            };
            match effect {
                Ok(Effect::ReadPrevious) => self.is_undoing = true,
                other => self.answer(request, other.err()),
            }
        }
        match (request.rollout(), &mut self.state.rollout) {
            _ if obstacle.is_some() => {}
            // Taking the waves out of the spec must not send a bad value everywhere.
            (None, rollout) => _ = rollout.take_if(|rollout| rollout.phase != RolloutPhase::Halted),
            (Some(plan), Some(rollout)) if rollout.waves_digest != plan.digest => {
                *rollout = rollout::start(plan);
            }
            (Some(_), _) => {}
        }
    }

    /// For an owner that may no longer read its values.
    pub fn drop_values(&mut self) {
        (self.current, self.earlier) = Default::default();
    }

    /// For a previous revision that no longer works, so that no missing copy is made from it.
    pub fn drop_earlier(&mut self) {
        self.earlier = Contents::default();
    }

    /// The revision whose versions are read in place of the latest.
    pub fn pinned(&self) -> Option<(u64, &[SourceStatus])> {
        self.state.undone_revision.and(self.state.revision).zip(Some(&self.state.sources[..]))
    }

    /// The previous revision, if it has to be read: for an undo, or because one of `clusters` is held
    /// and this process has not seen its data.
    pub fn wanted_previous<'a>(
        &self,
        request: &SecretRequest,
        mut clusters: impl Iterator<Item = Option<&'a Key>>,
    ) -> Option<&PreviousRevision> {
        let is_lacking = self.state.rollout.is_some()
            && clusters.any(|cluster| self.earlier.get(cluster).is_none());
        let is_wanted = self.is_undoing || is_lacking;
        is_wanted.then(|| commands::readable_previous(&self.state, &request.spec_digest()).ok())?
    }

    pub fn is_undoing(&self) -> bool {
        self.is_undoing
    }

    /// Takes what was `read` of the previous revision. If that completes an undo, it returns the
    /// words for the event.
    pub fn take_previous(
        &mut self,
        request: &SecretRequest,
        read: &[Candidate],
        now: Time,
    ) -> Option<String> {
        let previous = self.state.previous.as_ref()?;
        if !self.is_undoing {
            // An item that the revision did not have would be read as it is now, which is unproven.
            let is_known =
                |item: &SourceStatus| item.is_missing() || previous.sources.contains(item);
            for (cluster, content) in read.iter().filter_map(composed) {
                if self.earlier.get(cluster).is_none() && content.sources.iter().all(is_known) {
                    self.earlier.set(cluster, content);
                }
            }
            return None;
        }
        let is_any_read = !read
            .iter()
            .all(|(_, read)| read.as_ref().is_err_and(|error| error.problem().is_some()));
        let fails_alone = |cluster, why: &Problem| {
            why.reason == Reason::ClusterLabelMissing
                || (self.current.get(cluster).is_none() && self.current.iter().next().is_some())
        };
        let checks = read.iter().map(|(cluster, composed)| match composed {
            Ok(content) if cluster.is_some() => {
                commands::check_faithful(previous, &content.sources).map(|()| true)
            }
            Ok(content) => commands::check_faithful(previous, &content.sources)
                .and_then(|()| commands::check_complete(previous, &content.sources))
                .map(|()| true),
            Err(error) => match error.problem() {
                None => Ok(false),
                // A cluster that fails alone has nothing to return to.
                Some(why) if cluster.is_some() && is_any_read && fails_alone(*cluster, why) => {
                    Ok(true)
                }
                Some(why) => {
                    Err(format!("revision {} cannot be read again: {why}", previous.revision))
                }
            },
        });
        match checks.collect::<Result<Vec<_>, _>>() {
            Ok(done) if done.contains(&false) => return None,
            Ok(done) if !done.is_empty() => {
                let items =
                    read.iter().filter_map(composed).flat_map(|(_, content)| &content.sources);
                let is_per_cluster = request.is_per_cluster();
                let check =
                    || commands::check_labels(previous, &self.state.sources, &items.collect());
                self.answer(request, is_per_cluster.then(check).and_then(Result::err));
            }
            Ok(_) => self.answer(request, Some("no cluster is selected".to_owned())),
            Err(refusal) => self.answer(request, Some(refusal)),
        }
        self.state.last_command.as_ref().filter(|answer| answer.refusal.is_none())?;
        commands::undo(&mut self.state, now);
        self.drop_values();
        read.iter()
            .filter_map(composed)
            .for_each(|(cluster, content)| self.current.set(cluster, content));
        let Revisions { revision, undone_revision, sources, .. } = &self.state;
        let (revision, undone) = revision.zip(*undone_revision)?;
        Some(format!(
            "revision {undone} is undone, back to revision {revision}: {}",
            versions_in_words(sources)
        ))
    }

    /// Refuses an undo that cannot be tried.
    pub fn refuse_undo(&mut self, request: &SecretRequest, refusal: Refusal) {
        if self.is_undoing {
            self.answer(request, Some(refusal));
        }
    }

    /// Takes new data. If that is a new revision, it returns the words for the event.
    ///
    /// Nothing is taken while a candidate is being made, or one change of a thousand clusters' values
    /// would be a thousand revisions. `on_hub` is the Secret in the owner's namespace.
    pub fn take(
        &mut self,
        request: &SecretRequest,
        candidates: &[Candidate],
        places: impl Fn(Option<&Key>, &Composition) -> Places,
        on_hub: impl Fn(&Composition) -> Sighting,
        now: Time,
    ) -> Option<String> {
        let is_waiting = |(_, composed): &Candidate| {
            composed.as_ref().is_err_and(|error| error.problem().is_none())
        };
        let ready = Vec::from_iter(candidates.iter().filter_map(composed));
        if self.is_undoing || ready.is_empty() || candidates.iter().any(is_waiting) {
            return None;
        }
        if request.is_per_cluster() {
            self.current
                .split(&Vec::from_iter(candidates.iter().filter_map(|(cluster, _)| *cluster)));
        }
        let digest = request.spec_digest();
        let verdicts = Vec::from_iter(ready.iter().map(|&(cluster, content)| {
            self.judge(request, &digest, cluster, content, || places(cluster, content))
        }));
        let is_changed = verdicts.contains(&Verdict::Changed);
        // One cluster that is away must not keep the first revision from all the others.
        let have_answered = || {
            let mut seen = ready.iter().flat_map(|&(cluster, content)| places(cluster, content));
            verdicts.contains(&Verdict::Same) && seen.all(|(_, seen)| seen != Sighting::Pending)
        };
        let is_decided = is_changed
            || !verdicts.contains(&Verdict::Undecided)
            || (self.state.revision.is_none() && have_answered());
        let is_new = is_changed || (is_decided && self.state.revision.is_none());
        let sources_before = is_new.then(|| self.state.sources.clone());
        if is_new {
            let hub = ready.first().map_or(Sighting::Missing, |(_, content)| on_hub(content));
            self.begin_revision(request.rollout().filter(|_| is_changed), hub, now);
        }
        for ((cluster, content), verdict) in ready.iter().zip(verdicts) {
            if is_new || (verdict == Verdict::Same && self.state.revision.is_some()) {
                self.current.set(*cluster, content);
            }
        }
        if is_decided {
            let is_complete =
                candidates.iter().all(|(cluster, _)| self.current.get(*cluster).is_some());
            self.note_sources(is_complete);
            self.state.spec_digest = Some(digest);
        }
        let before = sources_before?;
        let changed = self.state.sources.iter().filter(|item| before.binary_search(item).is_err());
        let revision = self.state.revision?;
        Some(match versions_in_words(changed) {
            versions if versions.is_empty() => format!("revision {revision}"),
            versions => format!("revision {revision}: {versions}"),
        })
    }

    fn judge(
        &self,
        request: &SecretRequest,
        spec_digest: &str,
        cluster: Option<&Key>,
        content: &Composition,
        places: impl FnOnce() -> Places,
    ) -> Verdict {
        let (is_staged, is_first) = (request.rollout().is_some(), self.state.revision.is_none());
        // A frozen Secret has other data than was composed for it.
        let is_written = |old: &&Arc<Composition>| !old.desired.keeps_existing_data();
        let mut all_known = self.current.iter().filter(is_written);
        match self.current.get(cluster).filter(is_written) {
            _ if content.desired.keeps_existing_data() => return Verdict::Same,
            Some(old) if old.has_data_of(content) => return Verdict::Same,
            Some(_) => return Verdict::Changed,
            // The clusters had their own values until now.
            None if cluster.is_none() && all_known.any(|old| !old.has_data_of(content)) => {
                return Verdict::Changed;
            }
            // The Secrets that are to be taken over are not watched yet, and may hold other data.
            None if is_first && is_staged && request.adopts => return Verdict::Changed,
            None if is_first && !is_staged => return Verdict::Same,
            None => {}
        }
        let is_same_spec = self.state.spec_digest.as_deref() == Some(spec_digest);
        // An item that has left a folder shows only in their number.
        let has_all = cluster.is_some() || self.state.sources.len() == content.sources.len();
        let versions = match Versions::of(&self.state.sources, &content.sources) {
            Versions::Equal if !(is_same_spec && has_all) => Versions::Unknown,
            versions => versions,
        };
        let places = places();
        match places[..] {
            _ if !is_staged => {
                let seen = Vec::from_iter(places.iter().map(|(_, seen)| *seen));
                evidence::judge_unstaged(&self.state, versions, &seen)
            }
            // A cluster's own value keeps the number of the revision that last changed it.
            [(_, Sighting::Found { revision, has_the_data: true })]
                if cluster.is_some()
                    && !is_first
                    && revision <= Some(evidence::highest(&self.state)) =>
            {
                Verdict::Same
            }
            _ => evidence::judge_staged(&self.state, versions, &places),
        }
    }

    /// The Secret on the `hub` may know of numbers that a lost or late status does not.
    fn begin_revision(&mut self, plan: Option<&RolloutPlan>, hub: Sighting, now: Time) {
        let state = &mut self.state;
        let from_hub = match hub {
            Sighting::Found { revision: Some(number), has_the_data } => {
                number + u64::from(!has_the_data)
            }
            _ => 0,
        };
        let number = evidence::highest(state).saturating_add(1).max(from_hub);
        if let Some(revision) = state.revision.filter(|_| state.rollout.is_none()) {
            let (sources, spec_digest) = (state.sources.clone(), state.spec_digest.clone());
            state.previous = Some(PreviousRevision { revision, sources, spec_digest });
            self.earlier = plan.map(|_| self.current.clone()).unwrap_or_default();
        }
        (state.revision, state.highest_revision) = (Some(number), None);
        (state.last_change_time, state.rollout) = (Some(now), plan.map(rollout::start));
        self.round = HealthRound::default();
    }

    /// Unless the data of every cluster is known, the items of the others stay listed.
    fn note_sources(&mut self, is_complete: bool) {
        let before = self.state.sources.iter().filter(|_| !is_complete);
        let now = self
            .current
            .iter()
            .flat_map(|content| content.sources.iter().filter(|item| !is_in_doubt(content, item)));
        let items =
            BTreeMap::from_iter(before.chain(now).map(|item| (evidence::place(item), item)));
        self.state.sources = items.into_values().cloned().collect();
    }

    /// The empty items that are not listed yet. Once listed as empty, they may cost a Secret its keys.
    pub(super) fn sources_in_doubt(&self) -> Vec<SourceStatus> {
        let doubted = self
            .current
            .iter()
            .flat_map(|content| content.sources.iter().filter(|item| is_in_doubt(content, item)));
        BTreeSet::from_iter(doubted).into_iter().cloned().collect()
    }

    fn new_command<'a>(&self, request: &'a SecretRequest) -> Option<&'a str> {
        let answered = self.state.last_command.as_ref().map(|last| last.command.as_str());
        request.revisions.as_ref()?.command.as_deref().filter(|text| Some(*text) != answered)
    }

    fn answer(&mut self, request: &SecretRequest, refusal: Option<Refusal>) {
        self.is_undoing = false;
        let Some(command) = self.new_command(request).map(str::to_owned) else { return };
        tracing::info!(object = %request.owner().key, command, refusal, "answered a rollout command");
        self.state.last_command = Some(CommandStatus { command, refusal });
    }
}

fn is_in_doubt(content: &Composition, item: &SourceStatus) -> bool {
    content.outcome.is_in_doubt && item.keys == 0
}

fn composed<'a>(
    (cluster, composed): &Candidate<'a>,
) -> Option<(Option<&'a Key>, &'a Arc<Composition>)> {
    Some((*cluster, composed.as_ref().ok()?))
}
