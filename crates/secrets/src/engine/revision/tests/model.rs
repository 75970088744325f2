//! A store, six clusters and a user around the real ledger. It calls the ledger in the order that
//! the pipeline does, and its clusters report as the workers do.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{Revisions, RolloutCommand, RolloutPhase, RolloutVerb, SourceStatus};
use lanyard_runtime::{Action, Blocked, Key, Problem, Reason};
use serde_json::json;

use super::fixture::{composition, item, request, snapshot};
use super::gates::{GUARDED, Gates, HealthCheck, LAST, Member, PAUSES, Password};
use crate::engine::composition::{Composed, Composition};
use crate::engine::delivery::{
    CopyOutcome, CopyProgress, CopyReport, Destination, Offer, Payload, Presence,
};
use crate::engine::request::SecretRequest;
use crate::engine::revision::{Ledger, Observer, Sighting};
use crate::engine::writer::{DesiredSecret, Replaces, Snapshot};

/// The wave of each cluster.
pub const CLUSTERS: [usize; 6] = [0, 0, 1, 1, 2, LAST];

pub const APPROVE: RolloutVerb = RolloutVerb::Approve(GUARDED as u32 + 1);

/// Between any two things that happen, so that times give their order.
const TICK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub has_versions: bool,
    pub on_hub: bool,
}

/// Unless it says otherwise, a number is a cluster's index.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Rounds, until the owner is not woken again.
    Settle,
    /// The jobs that are not done run, and then the owner is reconciled if it has been woken. A job
    /// that is done does not run, so its report goes stale.
    Round,
    Reconcile,
    ReconcileBeforeTheStoreAnswers,
    RunJob(usize),
    /// So many seconds pass.
    Wait(u64),
    StoreGood,
    StoreBad,
    /// The store gets the password again that it had so many versions ago.
    StoreEarlier(usize),
    Crash,
    /// A reconcile hands out its jobs, and one of them runs. The status is never written.
    CrashBeforeTheStatus(usize),
    Deselect(usize),
    CutOff(usize),
    LoseCopy(usize),
    /// Its workloads fail, whatever their password.
    Disrupt(usize),
    /// It is selected, reachable and no longer disrupted.
    Mend(usize),
    MendAll,
    /// For the revision that the status shows.
    Command(RolloutVerb),
    /// For the revision before that one.
    ApproveLate,
}

/// Something that a run has to reach now and then, to be worth anything.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Milestone {
    Phase(RolloutPhase),
    PassedEveryWave,
    Accepted(RolloutVerb),
    Refused(RolloutVerb),
    RolloutWentOnAfterCrash,
    ChangeFoundAfterCrash,
    StatusLeftBehind,
    RepairedWithPrevious,
    LastCheckFailed,
}

pub struct Model {
    setup: Setup,
    /// It also holds the status and the command.
    request: SecretRequest,
    ledger: Option<Box<Ledger>>,
    /// Every version of the item.
    store: Vec<Arc<Composition>>,
    hub: Option<StoredSecret>,
    clusters: Vec<Cluster>,
    now: Timestamp,
    /// When the owner is to be reconciled.
    due: Option<Timestamp>,
    /// What each revision that a status has shown stands for.
    shown: BTreeMap<u64, Password>,
    gates: Gates,
    pub milestones: Vec<Milestone>,
}

struct Cluster {
    key: Key,
    wave: usize,
    is_selected: bool,
    is_reachable: bool,
    is_disrupted: bool,
    copy: Option<StoredSecret>,
    job: Option<Offer>,
    report: CopyReport,
    check: Option<HealthCheck>,
}

struct StoredSecret {
    password: Password,
    snapshot: Snapshot,
}

impl Model {
    /// With the first delivery done.
    pub fn new(setup: Setup) -> Self {
        let waves = PAUSES.iter().enumerate().map(|(index, pause)| {
            json!({"selector": {}, "pause": format!("{pause}s"), "approval": index == GUARDED})
        });
        let rollout = json!({"waves": Vec::from_iter(waves), "timeout": "2m"});
        let mut model = Self {
            setup,
            request: request("db", json!({"local": setup.on_hub}), rollout),
            ledger: None,
            store: Vec::new(),
            hub: None,
            clusters: CLUSTERS.into_iter().enumerate().map(Cluster::new).collect(),
            now: Timestamp::UNIX_EPOCH,
            due: None,
            shown: BTreeMap::new(),
            gates: Gates::new(Password::Good(1)),
            milestones: Vec::new(),
        };
        model.run(&[Event::StoreGood, Event::Settle]);
        model.assert_all_hold_the_latest();
        model
    }

    pub fn status(&self) -> &Revisions {
        &self.request.revisions.as_ref().unwrap().stored
    }

    pub fn phase(&self) -> Option<RolloutPhase> {
        self.status().rollout.as_ref().map(|rollout| rollout.phase)
    }

    /// What each cluster holds.
    pub fn passwords(&self) -> Vec<Option<Password>> {
        self.clusters.iter().map(|cluster| Some(cluster.copy.as_ref()?.password)).collect()
    }

    pub fn run(&mut self, events: &[Event]) {
        events.iter().for_each(|&event| self.apply(event));
    }

    /// Approves when asked, and lets time pass only until the reconcile that the ledger asks for.
    pub fn finish_rollout(&mut self) {
        for _ in 0..2 * PAUSES.len() {
            self.apply(Event::Settle);
            match (self.phase(), self.due) {
                (None, _) => return,
                (Some(RolloutPhase::AwaitingApproval), _) => self.apply(Event::Command(APPROVE)),
                (_, Some(due)) => self.now = due,
                (_, None) => break,
            }
        }
        panic!("the rollout is stuck: {:?}", self.status().rollout);
    }

    pub fn assert_all_hold_the_latest(&self) {
        let latest = password_in(&self.store.last().unwrap().desired);
        let hub = self.setup.on_hub.then_some(&self.hub);
        for secret in self.clusters.iter().map(|cluster| &cluster.copy).chain(hub) {
            let held = secret.as_ref().map(|secret| (secret.password, secret.snapshot.revision()));
            assert_eq!(held, Some((latest, self.status().revision)));
        }
    }

    fn apply(&mut self, event: Event) {
        self.now += TICK;
        let (next, revision) = (self.store.len() + 1, self.status().revision.unwrap_or(0));
        match event {
            Event::Settle => assert!((0..40).any(|_| !self.round()), "the reconciles never end"),
            Event::Round => _ = self.round(),
            Event::Reconcile => self.reconcile(Self::supply),
            Event::ReconcileBeforeTheStoreAnswers => self.reconcile(|_, _| waiting()),
            Event::RunJob(index) => self.run_job(index),
            Event::Wait(seconds) => self.now += Duration::from_secs(seconds),
            Event::StoreGood => self.put(Password::Good(next)),
            Event::StoreBad => self.put(Password::Bad(next)),
            Event::StoreEarlier(ago) => {
                let earlier = &self.store[self.store.len().saturating_sub(ago + 1)];
                self.put(password_in(&earlier.desired));
            }
            Event::Crash => {
                self.ledger = None;
                self.clusters.iter_mut().for_each(Cluster::cancel_job);
                self.wake();
            }
            Event::CrashBeforeTheStatus(index) => {
                if self.decide(Self::supply) != *self.status() {
                    self.milestones.push(Milestone::StatusLeftBehind);
                }
                self.run(&[Event::RunJob(index), Event::Crash]);
            }
            // With no copy left anywhere, the next delivery would be a first one.
            Event::Deselect(index) | Event::LoseCopy(index) if !self.has_copy_beside(index) => {}
            Event::Deselect(index) => {
                self.clusters[index].is_selected = false;
                self.wake();
            }
            Event::LoseCopy(index) => self.clusters[index].copy = None,
            Event::CutOff(index) => self.clusters[index].is_reachable = false,
            Event::Disrupt(index) => self.clusters[index].is_disrupted = true,
            Event::Mend(index) => {
                let cluster = &mut self.clusters[index];
                (cluster.is_selected, cluster.is_reachable, cluster.is_disrupted) =
                    (true, true, false);
                self.wake();
            }
            Event::MendAll => (0..CLUSTERS.len()).for_each(|index| self.apply(Event::Mend(index))),
            Event::Command(verb) => self.send(verb, revision),
            Event::ApproveLate => self.send(APPROVE, revision.saturating_sub(1)),
        }
    }

    fn wake(&mut self) {
        self.due = Some(self.now);
    }

    fn put(&mut self, password: Password) {
        let version = self.setup.has_versions.then_some(self.store.len() + 1);
        let text = match password {
            Password::Good(number) => format!("good-{number}"),
            Password::Bad(number) => format!("bad-{number}"),
        };
        self.store.push(composition(&text, item("db", version)));
        self.wake();
    }

    fn send(&mut self, verb: RolloutVerb, revision: u64) {
        if let Some(&password) = self.shown.get(&revision).filter(|_| verb == APPROVE) {
            self.gates.note_approval(password, self.now);
        }
        let command = RolloutCommand { verb, revision, id: self.now.as_millisecond().to_string() };
        self.request.revisions.as_mut().unwrap().command = Some(command.to_string());
        self.wake();
    }

    fn selected(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.iter().filter(|cluster| cluster.is_selected)
    }

    fn has_copy_beside(&self, index: usize) -> bool {
        let key = &self.clusters[index].key;
        self.hub.is_some() || self.selected().any(|other| other.key != *key && other.copy.is_some())
    }

    /// Returns whether the owner was reconciled.
    fn round(&mut self) -> bool {
        // A job that changes the data runs again once its restarts are made.
        for index in (0..CLUSTERS.len()).chain(0..CLUSTERS.len()) {
            let progress = &self.clusters[index].report.progress;
            if !matches!(progress, CopyProgress::Current | CopyProgress::Kept) {
                self.run_job(index);
            }
        }
        let is_due = self.due.is_some_and(|due| due <= self.now);
        if is_due {
            self.reconcile(Self::supply);
        }
        is_due
    }

    fn run_job(&mut self, index: usize) {
        self.now += TICK;
        let cluster = &mut self.clusters[index];
        let before = cluster.report.clone();
        self.milestones.extend(cluster.run_job(self.now));
        if let Some(check) = cluster.check {
            self.gates.note_health(cluster.wave, check);
        }
        if cluster.report != before {
            self.wake();
        }
    }

    fn reconcile(&mut self, supply: fn(&Self, &mut Ledger) -> Composed) {
        let (state, before) = (self.decide(supply), self.phase());
        let phase = state.rollout.as_ref().map(|rollout| rollout.phase);
        self.milestones.extend(phase.filter(|_| phase != before).map(Milestone::Phase));
        if let Some(answer) = &state.last_command
            && state.last_command != self.status().last_command
        {
            let verb = answer.command.parse::<RolloutCommand>().unwrap().verb;
            self.milestones.push(match answer.refusal {
                None => Milestone::Accepted(verb),
                Some(_) => Milestone::Refused(verb),
            });
        }
        let current = self.ledger.as_ref().and_then(|ledger| ledger.current.get(None));
        if let Some((revision, current)) = state.revision.zip(current) {
            let password = password_in(&current.desired);
            let first = *self.shown.entry(revision).or_insert(password);
            assert_eq!(first, password, "revision {revision} has changed its data");
        }
        self.request.revisions.as_mut().unwrap().stored = state;
    }

    /// A reconcile, up to the write of the status that it returns.
    fn decide(&mut self, supply: fn(&Self, &mut Ledger) -> Composed) -> Revisions {
        self.now += TICK;
        let mut ledger = Ledger::resume(self.ledger.take(), &self.request).unwrap();
        ledger.follow(&self.request, None);
        let (lacked_data, before) = (ledger.current.get(None).is_none(), ledger.state.revision);
        let composed = supply(self, &mut ledger);
        if lacked_data && ledger.current.get(None).is_some() && before.is_some() {
            if ledger.state.revision > before {
                self.milestones.push(Milestone::ChangeFoundAfterCrash);
            } else if ledger.state.rollout.is_some() {
                self.milestones.push(Milestone::RolloutWentOnAfterCrash);
            }
        }
        self.hand_out(&ledger, &composed);

        let passed = self.gates.open(&Vec::from_iter(self.selected().map(Cluster::member)));
        self.milestones.extend(vec![Milestone::PassedEveryWave; passed]);
        let copies = Vec::from_iter(self.selected().map(Cluster::outcome));
        let observer = Observer { copies: &copies, own_problem: &|_| None };
        let (outcome, action) = ledger.pass_on(&self.request, Some(observer), self.now);
        self.due = match action {
            // The store's answer wakes the owner.
            _ if composed.is_err() => Some(self.now),
            Action::RequeueAfter(wait) => Some(self.now + wait),
            Action::AwaitChange | Action::Retry => None,
        };
        self.ledger = Some(ledger);
        outcome.state
    }

    fn supply(&self, ledger: &mut Ledger) -> Composed {
        let read = |sources: &[SourceStatus]| -> Composed {
            let version: usize = sources[0].version.as_ref().unwrap().parse().unwrap();
            Ok(self.store[version - 1].clone())
        };
        let composed = match ledger.pinned() {
            Some((_, sources)) => read(sources),
            None => Ok(self.store.last().unwrap().clone()),
        };
        let previous = ledger.wanted_previous(&self.request, [None].into_iter());
        if let Some(previous) = previous.map(|previous| read(&previous.sources))
            && ledger.take_previous(&self.request, &[(None, &previous)], Time(self.now)).is_some()
        {
            return waiting();
        }
        let on_hub = |content: &Composition| {
            sighting(self.hub.as_ref().map(|secret| &secret.snapshot), content)
        };
        let places = |_: Option<&Key>, content: &Composition| {
            let clusters = self.selected().map(|one| (in_plan(one.wave), one.sighting(content)));
            Vec::from_iter(clusters.chain(self.setup.on_hub.then(|| (None, on_hub(content)))))
        };
        ledger.take(&self.request, &[(None, &composed)], places, on_hub, Time(self.now));
        composed
    }

    /// An offer is judged whether or not its cluster can take it now.
    fn hand_out(&mut self, ledger: &Ledger, composed: &Composed) {
        let Self { request, gates, clusters, hub, setup, .. } = self;
        let offer = |wave: usize| {
            let offer = ledger.offer(request, None, in_plan(wave), composed);
            if let Some(payload) = payload_of(&offer) {
                gates.assert_may_have(wave, password_in(&payload.desired));
            }
            offer
        };
        if setup.on_hub {
            write(hub, &offer(LAST));
        }
        for cluster in clusters {
            if cluster.is_selected {
                let job = offer(cluster.wave);
                cluster.assign(job);
            } else {
                cluster.cancel_job();
            }
        }
    }
}

impl Cluster {
    fn new((index, wave): (usize, usize)) -> Self {
        Self {
            key: Key::new("fleet", format!("c{index}")),
            wave,
            is_selected: true,
            is_reachable: true,
            is_disrupted: false,
            copy: None,
            job: None,
            report: CopyReport::unseen(CopyProgress::Pending),
            check: None,
        }
    }

    fn assign(&mut self, job: Offer) {
        let terms = |job: &Offer| {
            let terms =
                payload_of(job).map(|Payload { desired, revision, replaces, health_check }| {
                    (desired.fingerprint, *revision, *replaces, *health_check)
                });
            (std::mem::discriminant(job), terms)
        };
        match job {
            _ if self.job.as_ref().map(terms) == Some(terms(&job)) => {}
            Offer::Hold | Offer::Suspend => self.report.progress = CopyProgress::Held,
            _ if self.report.is_away() => {}
            _ => self.report.progress = CopyProgress::Pending,
        }
        self.job = Some(job);
    }

    fn cancel_job(&mut self) {
        (self.job, self.report) = (None, CopyReport::unseen(CopyProgress::Pending));
    }

    fn run_job(&mut self, now: Timestamp) -> Option<Milestone> {
        let job = self.job.clone()?;
        if !self.is_reachable {
            self.report.presence = Presence::Unreachable;
            if matches!(job, Offer::Deliver(_) | Offer::Keep(_)) {
                self.report.progress = failed(Reason::ClusterUnreachable);
            }
            return None;
        }
        let before = self.copy.as_ref().map(|copy| copy.password);
        write(&mut self.copy, &job);
        let found = self.copy.as_ref().map(|copy| copy.snapshot.clone());
        self.report.presence = found.map_or(Presence::Absent, Presence::Present);
        match job {
            Offer::Keep(older) => {
                self.report.progress = CopyProgress::Kept;
                let is_repair = older.is_some_and(|older| older.replaces != Replaces::Nothing);
                (is_repair && before.is_none()).then_some(Milestone::RepairedWithPrevious)
            }
            // Its report stays as it is until the restarts are made.
            Offer::Deliver(new) if before != Some(password_in(&new.desired)) => None,
            Offer::Deliver(new) if new.health_check.is_some() => self.check_health(before?, now),
            Offer::Deliver(_) => {
                self.report.progress = CopyProgress::Current;
                None
            }
            Offer::Hold | Offer::Suspend => None,
        }
    }

    fn check_health(&mut self, password: Password, time: Timestamp) -> Option<Milestone> {
        if matches!(password, Password::Good(_)) && !self.is_disrupted {
            self.check = Some(HealthCheck { password, time });
            self.report.progress = CopyProgress::Current;
            return None;
        }
        let was_healthy = self.check.take().is_some_and(|check| check.password == password);
        let was_asked_again = self.report.progress == CopyProgress::Pending;
        self.report.progress = failed(Reason::WorkloadUnavailable);
        (was_healthy && was_asked_again).then_some(Milestone::LastCheckFailed)
    }

    fn sighting(&self, content: &Composition) -> Sighting {
        match &self.report.presence {
            Presence::Unknown => Sighting::Pending,
            Presence::Unreachable => Sighting::Away,
            seen => sighting(seen.own(), content),
        }
    }

    fn member(&self) -> Member {
        Member { wave: self.wave, check: self.check, is_away: self.report.is_away() }
    }

    fn outcome(&self) -> CopyOutcome {
        CopyOutcome {
            destination: Destination { cluster: self.key.clone(), secret: "db".into() },
            is_wanted: true,
            wave: in_plan(self.wave),
            report: self.report.clone(),
        }
    }
}

fn write(secret: &mut Option<StoredSecret>, offer: &Offer) {
    let Some(Payload { desired, revision, replaces, .. }) = payload_of(offer) else { return };
    let (password, revision) = (password_in(desired), revision.unwrap().number());
    let stays = secret.as_ref().is_some_and(|old| match *replaces {
        _ if (old.password, old.snapshot.revision()) == (password, Some(revision)) => true,
        Replaces::Any => false,
        Replaces::UpTo(last) => old.snapshot.revision() > Some(last),
        Replaces::Nothing => true,
    });
    if !stays {
        *secret = Some(StoredSecret { password, snapshot: snapshot(desired, revision) });
    }
}

fn payload_of(offer: &Offer) -> Option<&Payload> {
    match offer {
        Offer::Deliver(payload) | Offer::Keep(Some(payload)) => Some(payload),
        Offer::Keep(None) | Offer::Hold | Offer::Suspend => None,
    }
}

fn password_in(desired: &DesiredSecret) -> Password {
    let text = std::str::from_utf8(desired.data["password"].expose()).unwrap();
    match text.split_once('-').unwrap() {
        ("good", number) => Password::Good(number.parse().unwrap()),
        (_, number) => Password::Bad(number.parse().unwrap()),
    }
}

fn sighting(found: Option<&Snapshot>, content: &Composition) -> Sighting {
    found.map_or(Sighting::Missing, |found| Sighting::Found {
        revision: found.revision(),
        has_the_data: found.holds(&content.desired),
    })
}

/// `wave` as the ledger takes it.
fn in_plan(wave: usize) -> Option<usize> {
    (wave < LAST).then_some(wave)
}

fn failed(reason: Reason) -> CopyProgress {
    CopyProgress::Failed(Problem::new(reason, "it fails"))
}

fn waiting() -> Composed {
    Err(Blocked::Waiting.into())
}
