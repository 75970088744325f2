//! The task that carries out the `schedule` for one record.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{Blocked, Key, Problem, Reason, Retry, Task, spawn};
use lanyard_stores::{IssueError, LeaseState, RevokeError, Term};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::context::Context;
use super::issuance::Access;
use super::orders::{Duty, Held, Orders, View, item_of_fields};
use super::record::{Attempts, Credential, Failure, Record, Stage};
use super::record_file::{RecordFile, Written};
use super::schedule::{self, Situation, Source, Step};
use crate::engine::budget::{Charge, Cost, Standing};
use crate::engine::owner::SecretOwner;
use crate::engine::request::IssuedItem;
use crate::engine::sources::Item;

/// Charged from the start, so that a full budget stops no replacement of a usual credential.
const RESERVED_BYTES: usize = 32 << 10;

/// How often the record of a new credential is tried, before that is revoked.
const RECORD_TRIES: u32 = 4;

/// Credentials end by the wall clock, which a longer timer would drift from.
const LONGEST_WAIT: Duration = Duration::from_mins(5);

/// No change of a source or a grant is told to the task of an entry that the spec no longer has.
const ACCESS_POLL: Duration = Duration::from_secs(1);

pub struct Keeper {
    context: Arc<Context>,
    owner: SecretOwner,
    item: IssuedItem,
    record: Record,
    file: RecordFile,
    is_saved: bool,
    /// Whether the record counts an attempt that has made nothing so far.
    has_spare_attempt: bool,
    access: Result<Access, Blocked>,
    charge: Option<Charge>,
    issuing: Option<Failure>,
    saving: Option<Failure>,
    /// The last refresh that was asked for.
    refresh: Option<String>,
    /// The current credential, as the same `Arc` for as long as it is that.
    offered: Option<Arc<Item>>,
    announcement: Option<Task>,
}

/// What one entry takes from its namespace's budget, if it keeps so many `bytes`.
pub fn cost(bytes: usize, interval: Duration) -> Cost {
    Cost::memory(bytes.max(RESERVED_BYTES)) + Cost::read_every(interval)
}

impl Keeper {
    pub fn new(
        context: &Arc<Context>,
        file: RecordFile,
        mut record: Record,
        charge: Option<Charge>,
    ) -> Self {
        let now = context.now();
        record.credentials.iter_mut().for_each(|credential| schedule::resume(credential, now));
        // The last leader's clock may have been ahead.
        record.attempts.last = record.attempts.last.min(Some(now));
        Self {
            context: context.clone(),
            owner: record.secret_owner(),
            item: record.item(),
            record,
            file,
            is_saved: true,
            has_spare_attempt: false,
            access: Err(Blocked::Waiting),
            charge,
            issuing: None,
            saving: None,
            refresh: None,
            offered: None,
            announcement: None,
        }
    }

    pub async fn run(mut self, mut ordered: watch::Receiver<Orders>, sender: watch::Sender<View>) {
        while self.context.is_leading() {
            let (orders, now) = (ordered.borrow_and_update().clone(), self.context.now());
            self.follow(&orders, now);
            let view = self.view(orders.duty, now);
            self.context.publish(&self.owner, &sender, view);
            if matches!(orders.duty, Duty::Supply | Duty::Renew) {
                self.announce_ends(now);
            }

            let (step, save_at) =
                (self.next_step(orders.duty, now), self.save_at(orders.duty, now));
            match step {
                // Boxed, so that the many tasks that wait do not each hold room for a call.
                Some((at, step)) if at <= now => Box::pin(self.take(step)).await,
                _ if save_at.is_some_and(|at| at <= now) => {
                    Box::pin(self.save_changes(orders.duty)).await
                }
                _ => {
                    let wait = self.wait(step.map(|(at, _)| at).into_iter().chain(save_at), now);
                    if matches!(timeout(wait, ordered.changed()).await, Ok(Err(_))) {
                        return;
                    }
                }
            }
        }
    }

    /// Takes up new orders, and the grant and the source as they are now.
    fn follow(&mut self, orders: &Orders, now: Timestamp) {
        let access = self.context.access(&self.owner.key, &self.item);
        let is_new_source = access
            .as_ref()
            .is_ok_and(|new| !self.access.as_ref().is_ok_and(|old| old.is_same(new)));
        let is_new_refresh = orders.refresh.is_some() && orders.refresh != self.refresh;
        if is_new_source || is_new_refresh {
            self.refresh.clone_from(&orders.refresh);
            let upkeeps = self.record.credentials.iter_mut().map(|it| &mut it.upkeep);
            let failures = upkeeps.map(|upkeep| {
                upkeep.checked_at = None;
                &mut upkeep.failure
            });
            failures
                .chain([&mut self.issuing])
                .flatten()
                .for_each(|failure| failure.retry_at = now);
        }
        if let Some(access) = access.as_ref().ok().filter(|_| is_new_source) {
            // What has been issued is renewed even without room. Issuing asks again.
            _ = self.afford(access);
        }
        self.is_saved &= !schedule::follow(&mut self.record, orders, now);
        let is_due =
            |access: &Access| schedule::successor_at(&self.record, access.issuer.identity()) <= now;
        if orders.duty != Duty::Supply || access.as_ref().is_ok_and(|access| !is_due(access)) {
            self.issuing = None;
        }
        self.access = access;
    }

    /// Warns once of each credential that runs out, whatever has kept its successor from the Secrets.
    fn announce_ends(&mut self, now: Timestamp) {
        let (Key { namespace, name }, path) = (&self.owner.key, &self.item.request.path);
        let mut news = Vec::new();
        for credential in &mut self.record.credentials {
            let is_running_out = schedule::is_running_out(credential, now);
            if !mem::replace(&mut credential.upkeep.is_announced, is_running_out) && is_running_out
            {
                let Credential { version, term, .. } = credential;
                news.push(format!(
                    "the credential {version} from {path} ends at {:.0}",
                    term.ends_at
                ));
            }
        }
        if news.is_empty() {
            return;
        }
        let (context, object) = (self.context.clone(), self.record.owner_reference());
        let message = format!(
            "{}, and a Secret may still hold it; see `lanyard status {name} -n {namespace}`",
            news.join(", ")
        );
        // Apart, so that a slow hub holds up no renewal.
        let warn = async move { context.reporter.warn(object, "CredentialEnding", &message).await };
        self.announcement = Some(spawn(warn));
    }

    fn next_step(&self, duty: Duty, now: Timestamp) -> Option<(Timestamp, Step)> {
        let source = match &self.access {
            Ok(access) => {
                Some(Source { identity: access.issuer.identity(), interval: access.interval })
            }
            Err(Blocked::By(_)) => None,
            // Even a revocation waits, since that of a certificate needs the source.
            Err(Blocked::Waiting) => return None,
        };
        let pause =
            schedule::next_attempt_at(self.record.attempts).filter(|_| !self.has_spare_attempt);
        let may_issue_at = pause.max(self.issuing.as_ref().map(|failure| failure.retry_at));
        schedule::next(&self.record, &Situation { duty, source, may_issue_at, now })
    }

    fn save_at(&self, duty: Duty, now: Timestamp) -> Option<Timestamp> {
        let is_owed = self.file.may_exist && (!self.is_saved || self.is_spent(duty));
        is_owed.then(|| self.saving.as_ref().map_or(now, |failure| failure.retry_at))
    }

    fn is_spent(&self, duty: Duty) -> bool {
        self.record.credentials.is_empty() && !matches!(duty, Duty::Supply | Duty::Idle)
    }

    /// Until the first of `times`, or until the view changes.
    fn wait(&self, times: impl Iterator<Item = Timestamp>, now: Timestamp) -> Duration {
        let ends = self
            .record
            .credentials
            .iter()
            .flat_map(|it| [schedule::ending_at(it), it.term.ends_at]);
        let next = times.chain(ends).filter(|time| *time > now).min();
        let is_live = self.record.credentials.iter().any(|it| !it.has_ended(now));
        let longest = match self.access {
            Err(Blocked::Waiting) => ACCESS_POLL,
            Err(Blocked::By(_)) if is_live => ACCESS_POLL,
            _ => LONGEST_WAIT,
        };
        next.map_or(longest, |next| schedule::between(now, next).min(longest))
    }

    async fn take(&mut self, step: Step) {
        let access = self.access.clone().ok();
        let (index, outcome) = match (step, &access) {
            (Step::Drop(index), _) => return self.strike(index),
            (Step::Revoke(index), _) => (index, self.revoke(index, access.as_ref()).await),
            (Step::Renew(index), Some(access)) => (index, self.renew(index, access).await),
            (Step::Check(index), Some(access)) => (index, self.check(index, access).await),
            (Step::Issue, Some(access)) => {
                let blocked = self.issue(access).await.err();
                let deadline = self.current().map(|current| current.term.ends_at);
                let (before, now) = (self.issuing.take(), self.context.now());
                self.issuing =
                    blocked.map(|why| schedule::failure(before.as_ref(), why, deadline, now));
                return;
            }
            // The schedule has no such step without a source.
            (Step::Renew(_) | Step::Check(_) | Step::Issue, None) => return,
        };
        if let Err(problem) = outcome {
            let Credential { term, upkeep, .. } = &mut self.record.credentials[index];
            let (before, now) = (upkeep.failure.as_ref(), self.context.now());
            upkeep.failure =
                Some(schedule::failure(before, problem.into(), Some(term.ends_at), now));
        }
    }

    async fn issue(&mut self, access: &Access) -> Result<(), Blocked> {
        self.afford(access)?;
        if !self.has_spare_attempt {
            let before = self.record.attempts;
            let (count, last) = (before.count.saturating_add(1), Some(self.context.now()));
            self.record.attempts = Attempts { count, last };
            self.save().await.inspect_err(|_| self.record.attempts = before)?;
        }
        let outcome = self.context.call(&self.owner, access.issuer.issue(&self.item.request)).await;
        self.has_spare_attempt = matches!(outcome, Err(IssueError::NothingIssued(_)));
        let issued =
            outcome.map_err(|(IssueError::NothingIssued(why) | IssueError::Uncertain(why))| why)?;

        let (identity, now) = (access.issuer.identity(), self.context.now());
        let (credential, before) = (Credential::new(issued, identity, now), self.record.attempts);
        // Otherwise a store that ends each credential at once would be asked for one after another.
        let is_as_planned =
            self.current().is_none_or(|old| old.identity == identity && !old.has_ended(now));
        self.record.attempts =
            Attempts { count: if is_as_planned { 0 } else { before.count }, last: Some(now) };
        let version = credential.version.clone();
        self.record.credentials.push(credential);
        if let Err(blocked) = self.record_newest(access).await {
            self.record.attempts = Attempts { last: Some(now), ..before };
            // The write may have arrived, and nobody could tell that a recorded certificate is revoked.
            // Its key is dropped here, and so was never used.
            let unrecorded = self.record.credentials.pop().filter(|it| it.is_leased);
            self.record
                .credentials
                .extend(unrecorded.map(|it| Credential { stage: Stage::Revoking, ..it }));
            self.is_saved = false;
            return Err(blocked);
        }
        self.record.credentials.iter_mut().rev().skip(1).for_each(|older| older.fields.clear());
        tracing::info!(object = %self.owner.key, path = self.item.request.path, version, "issued a credential");
        Ok(())
    }

    async fn record_newest(&mut self, access: &Access) -> Result<(), Blocked> {
        self.afford(access)?;
        for failures in 1..RECORD_TRIES {
            if self.save().await.is_ok() {
                return Ok(());
            }
            sleep(Backoff::API.after(failures)).await;
        }
        self.save().await
    }

    async fn renew(&mut self, index: usize, access: &Access) -> Result<(), Problem> {
        let receipt = self.record.credentials[index].receipt.0.clone();
        let renewed = self.context.call(&self.owner, access.issuer.renew(&receipt)).await;
        let credential = &mut self.record.credentials[index];
        // A new login may be accepted where the old token is not, as with a new client certificate.
        credential.upkeep.is_outdated |=
            renewed.as_ref().is_err_and(|why| why.reason == Reason::SourceDenied);
        let Some(renewed) = renewed? else {
            self.note_end(index);
            return Ok(());
        };
        self.is_saved &= renewed.term.limit == credential.term.limit;
        (credential.term, credential.receipt.0) = (renewed.term, renewed.receipt);
        (credential.upkeep.is_confirmed, credential.upkeep.failure) = (true, None);
        Ok(())
    }

    async fn check(&mut self, index: usize, access: &Access) -> Result<(), Problem> {
        let receipt = self.record.credentials[index].receipt.0.clone();
        let state = self.context.call(&self.owner, access.issuer.check(&receipt)).await?;
        let upkeep = &mut self.record.credentials[index].upkeep;
        (upkeep.is_confirmed, upkeep.checked_at, upkeep.failure) =
            (true, Some(self.context.now()), None);
        upkeep.is_outdated |= state == LeaseState::Outdated;
        if state == LeaseState::Ended {
            self.note_end(index);
        }
        Ok(())
    }

    fn note_end(&mut self, index: usize) {
        let Credential { version, issued_at, term, upkeep, .. } =
            &mut self.record.credentials[index];
        let (object, path) = (&self.owner.key, self.item.request.path.as_str());
        tracing::warn!(%object, path, version = version.as_str(), "the store has ended a credential");
        (*term, upkeep.failure) = (Term::fixed(*issued_at, self.context.now()), None);
        self.is_saved = false;
    }

    /// Tries end with the credential, since the store then removes it by itself.
    async fn revoke(&mut self, index: usize, access: Option<&Access>) -> Result<(), Problem> {
        let (context, credential) = (self.context.clone(), &self.record.credentials[index]);
        let (receipt, has_ended) = (&credential.receipt.0, credential.has_ended(context.now()));
        let outcome = match access.filter(|access| access.issuer.identity() == credential.identity)
        {
            _ if has_ended && !credential.is_leased => Ok(()),
            Some(access) => context.call(&self.owner, access.issuer.revoke(receipt)).await,
            None => context.call(&self.owner, context.issuance.issuers.revoke(receipt)).await,
        };
        let (object, path) = (&self.owner.key, self.item.request.path.as_str());
        let subject = format!(
            "the credential {} from {path} for {object} is not revoked",
            credential.version
        );
        let (problem, is_last_try) = match outcome {
            Ok(()) => {
                tracing::info!(%object, path, version = credential.version, "revoked a credential");
                self.strike(index);
                return Ok(());
            }
            Err(RevokeError::Failed(problem)) => (problem.about(subject), has_ended),
            Err(RevokeError::Impossible(problem)) => (problem.about(subject), true),
        };
        let is_news = credential.upkeep.failure.is_none();
        context
            .reporter
            .track(&self.record.revocation(&context.operator.scope.name), Some(&problem));
        if is_news {
            context
                .reporter
                .warn(self.record.owner_reference(), "RevocationFailed", &problem)
                .await;
        }
        if is_last_try {
            self.strike(index);
            return Ok(());
        }
        Err(problem)
    }

    /// Takes a credential off the record.
    fn strike(&mut self, index: usize) {
        self.record.credentials.remove(index);
        self.is_saved = false;
        if self.record.credentials.iter().all(|it| it.stage != Stage::Revoking) {
            let revocation = Key::new(&self.owner.key.namespace, &self.file.key.name);
            self.context.reporter.forget(&revocation);
        }
    }

    async fn save_changes(&mut self, duty: Duty) {
        let outcome = if self.is_spent(duty) {
            let _turn = self.context.record_writes.take(&self.owner.key.namespace).await;
            self.has_spare_attempt = false;
            self.file.remove(&self.context.operator).await
        } else {
            self.save().await
        };
        let (before, now) = (self.saving.take(), self.context.now());
        self.saving = outcome.err().map(|why| schedule::failure(before.as_ref(), why, None, now));
    }

    /// After a lost race it takes in what it did not know, and the caller decides again.
    async fn save(&mut self) -> Result<(), Blocked> {
        let _turn = self.context.record_writes.take(&self.owner.key.namespace).await;
        let Written::Overtaken(other) =
            self.file.write(&self.context.operator, &self.record).await?
        else {
            (self.is_saved, self.saving) = (true, None);
            return Ok(());
        };
        let mut unknown = other.map(|other| other.credentials).unwrap_or_default();
        unknown
            .retain(|it| self.record.credentials.iter().all(|known| known.version != it.version));
        unknown.iter_mut().for_each(|credential| schedule::resume(credential, self.context.now()));
        unknown.append(&mut self.record.credentials);
        (self.record.credentials, self.is_saved) = (unknown, false);
        Err(Blocked::Waiting)
    }

    fn afford(&mut self, access: &Access) -> Result<(), Problem> {
        let cost = cost(self.item.footprint() + self.record.footprint(), access.interval);
        let (budgets, namespace) = (self.context.sources.budgets(), &self.owner.key.namespace);
        let outcome = match &mut self.charge {
            Some(charge) => charge.resize(cost, Standing::Working),
            None => budgets
                .charge(namespace, cost, Standing::Working)
                .map(|new| self.charge = Some(new)),
        };
        outcome.map_err(|refusal| refusal.problem())
    }

    fn current(&self) -> Option<&Credential> {
        self.record.credentials.get(self.record.current()?)
    }

    fn view(&mut self, duty: Duty, now: Timestamp) -> View {
        let problem = self.problem(duty, now);
        let current = self.record.current().map(|index| &self.record.credentials[index]);
        self.offered.take_if(|item| item.version().as_ref() != current.map(|it| &it.version));
        let item = match current {
            Some(current) if current.has_ended(now) => {
                Err(expired(&self.item.request.path, problem.as_ref()).into())
            }
            Some(current) if current.upkeep.is_confirmed => {
                Ok(self.offered.get_or_insert_with(|| Arc::new(item_of(current))).clone())
            }
            Some(_) | None => Err(problem.clone().map_or(Blocked::Waiting, Blocked::By)),
        };
        let is_checked = current.is_none_or(|it| !it.is_leased || it.upkeep.checked_at.is_some());
        let held = self.record.credentials.iter().filter(|it| it.stage == Stage::Held);
        View {
            item,
            problem,
            held: held.map(|credential| self.held(credential, now)).collect(),
            refreshed: self.refresh.clone().filter(|_| is_checked),
            is_done: self.is_spent(duty) && !self.file.may_exist,
        }
    }

    fn problem(&self, duty: Duty, now: Timestamp) -> Option<Problem> {
        if let Err(Blocked::By(refusal)) = &self.access {
            return Some(refusal.clone().retry(Retry::OnChange));
        }
        let is_full = duty == Duty::Supply && self.record.credentials.len() >= schedule::MOST;
        let stands = |it: &&Credential| (it.stage == Stage::Held && !it.has_ended(now)) || is_full;
        let upkeep =
            self.record.credentials.iter().rev().filter(stands).map(|it| &it.upkeep.failure);
        let failures = [&self.issuing].into_iter().chain(upkeep).chain([&self.saving]);
        failures.flatten().find_map(Failure::problem)
    }

    fn held(&self, credential: &Credential, now: Timestamp) -> Held {
        let Credential { version, identity, issued_at, term, upkeep, .. } = credential;
        let is_stuck = upkeep.failure.is_some() || matches!(self.access, Err(Blocked::By(_)));
        let is_foreign = self
            .access
            .as_ref()
            .is_ok_and(|access| access.issuer.identity().holder != identity.holder);
        let is_renewed = term.is_renewable && !is_stuck && !is_foreign;
        Held {
            version: version.clone(),
            issued_at: *issued_at,
            replace_at: schedule::replace_at(credential),
            expires_at: if is_renewed { term.limit } else { Some(term.ends_at) },
            is_ending: now >= schedule::ending_at(credential),
            has_ended: credential.has_ended(now),
            is_failing: is_stuck || self.issuing.is_some(),
        }
    }
}

fn item_of(Credential { version, fields, warnings, .. }: &Credential) -> Item {
    let fields = fields.iter().map(|(name, value)| (name, value.0.clone()));
    item_of_fields(fields, warnings.clone(), version.clone())
}

/// For a credential from `path` that has ended, and `why` it has no successor.
pub fn expired(path: &str, why: Option<&Problem>) -> Problem {
    let cause = format!("the credential from {path} has ended");
    let Some(why) = why else {
        return Problem::new(Reason::CredentialExpired, cause).fix("a new one is being issued");
    };
    let problem =
        Problem::new(Reason::CredentialExpired, format!("{cause}: {}", why.without_fix()));
    match why.suggested_fix() {
        Some(fix) => problem.fix(fix),
        None => problem,
    }
}
