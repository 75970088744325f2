//! The entries whose credentials a store issues for one owner: `issue`.
//!
//! Each distinct entry has a task. A reconcile gives it `orders` and takes its latest view, so it
//! never waits for the store.
//!
//! ```text
//! reconcile --orders--> keeper: `schedule` -> issue, record, renew, revoke --> Issuer, `record_file`
//!     ^------view------ rotated: reads the password of a static role --------> Issuer
//! ```
//!
//! A credential is offered only once it is recorded, in a Secret in the operator's namespace. Its
//! successor is issued in time, and it is renewed until a reconcile has seen that one everywhere.
//! `holding` says when that is, and when a rollout has held it for too long.

mod context;
mod holding;
mod issuance;
mod keeper;
mod metrics;
mod orders;
mod record;
mod record_file;
mod rotated;
mod schedule;
mod slot;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_api::lanyard::DeletionPolicy;
use lanyard_authority::Grants;
use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{Action, Blocked, Operator, Problem, Reason, Retry, Task, spawn};
use parking_lot::Mutex;

use self::context::Context;
use self::holding::{Holding, Spread};
pub use self::issuance::Issuance;
#[cfg(test)]
pub use self::issuance::{Access, Issuers};
use self::metrics::OwnerGauges;
use self::orders::{Duty, Orders, View};
use self::record::Record;
use self::record_file::RecordFile;
use self::slot::Slot;
use super::budget::{Standing, Waiter};
use super::delivery::{Departures, OwnerState};
use super::local::LocalReads;
use super::outcome::{IssuedOutcome, SyncOutcome};
use super::owner::{OwnerQueues, SecretOwner};
use super::problem::ComposeError;
use super::request::{IssuedItem, Origin, SecretRequest};
use super::revision::Ledger;
use super::sources::{Freshness, Sources};

/// For one term as leader.
pub struct IssuedCredentials {
    context: Arc<Context>,
    state: Mutex<State>,
}

struct State {
    /// Nothing is issued until the records have been listed.
    listed: Result<(), Blocked>,
    owners: HashMap<SecretOwner, Owner>,
}

#[derive(Default)]
struct Owner {
    /// By the name of their records. Those of earlier specs stay until their credentials have ended.
    slots: BTreeMap<String, Slot>,
    gauges: OwnerGauges,
    /// Requeues the owner when its namespace has room for another slot.
    waiter: Option<Waiter>,
}

impl IssuedCredentials {
    /// Runs until both results are dropped. That revokes nothing, since the next leader goes on.
    pub fn start(
        operator: &Operator,
        issuance: Issuance,
        (grants, sources): (&Arc<Grants>, &Arc<Sources>),
        queues: &OwnerQueues,
    ) -> (Arc<Self>, Task) {
        let context = Arc::new(Context::new(operator, issuance, (grants, sources), queues));
        let state = State { listed: Err(Blocked::Waiting), owners: HashMap::new() };
        let issued = Arc::new(Self { context, state: Mutex::new(state) });
        (issued.clone(), spawn(issued.take_over()))
    }

    /// The owners that have credentials, whether they still exist or not.
    pub fn owners(&self) -> Vec<SecretOwner> {
        self.state.lock().owners.keys().cloned().collect()
    }

    /// Adds each `issue` entry to `reads`, and starts the task of a new one.
    pub fn read(&self, request: &SecretRequest, standing: Standing, reads: &mut LocalReads) {
        for (index, item) in entries(request) {
            let view = self.view(request, item, standing);
            let owed = owed_refresh(request);
            if owed.is_some() && view.as_ref().is_ok_and(|view| view.refreshed != owed) {
                reads.freshness = Freshness::Awaited;
            }
            reads.items.insert(index, view.and_then(|view| view.item));
        }
    }

    /// Sends a revision everywhere, if its waves would hold an earlier credential past its end.
    pub async fn hasten_rollout(&self, request: &SecretRequest, ledger: Option<&mut Ledger>) {
        let is_in_waves =
            |ledger: &&mut Ledger| ledger.state.rollout.is_some() && !request.is_suspended;
        let Some(ledger) = ledger.filter(is_in_waves) else { return };
        let holdings = self.holdings(request);
        if holding::has_previous_ended(&holdings, &ledger.state) {
            ledger.drop_earlier();
        }
        let Some(path) = holding::ending_in_waves(&holdings, &ledger.state) else { return };
        let message = format!(
            "revision {} goes to every cluster now, since the credential from {path} that later waves hold is ending",
            ledger.state.revision.unwrap_or_default()
        );
        ledger.state.rollout = None;
        tracing::warn!(object = %request.owner().key, cause = message, "promoted a rollout");
        self.context.reporter.warn(request.object.clone(), "RolloutPromoted", &message).await;
    }

    /// Tells the owner's tasks what came of a reconcile, and returns what its status says of them.
    pub fn conclude(&self, request: &SecretRequest, outcome: &SyncOutcome) -> IssuedOutcome {
        if !self.state.lock().owners.contains_key(request.owner()) {
            return IssuedOutcome::default();
        }
        let spread = Spread::of(outcome);
        self.give_orders(request, outcome, spread);
        let holdings = self.holdings(request);
        let mut state = self.state.lock();
        if let Some(owner) = state.owners.get_mut(request.owner()) {
            owner.gauges.set(&self.context.issuance.gauges, &request.owner().key, &holdings);
        }
        state.tidy(request.owner());
        let failure = holdings.iter().find_map(|holding| {
            let frozen = || (spread == Spread::Frozen && holding.has_ended()).then(frozen_past_end);
            Some(ComposeError::of_item(
                holding.entry?,
                holding.view.problem.clone().or_else(frozen)?,
            ))
        });
        let failure = failure.or_else(|| outcome.data.as_ref().ok()?.failure.clone());
        let Some(revisions) = outcome.revisions.as_ref().map(|revisions| &revisions.state) else {
            return IssuedOutcome { failure, ..IssuedOutcome::default() };
        };
        let obstacle = outcome.data.as_ref().err().and_then(ComposeError::problem);
        let obstacle = obstacle.filter(|why| why.reason != Reason::CredentialExpired);
        let expiry = holding::ended_in(&holdings, &revisions.sources).zip(obstacle);
        IssuedOutcome {
            credentials: holding::statuses(&holdings, revisions, spread),
            failure,
            expiry: expiry.map(|(path, why)| keeper::expired(path, Some(why))),
        }
    }

    /// For an owner that is being deleted, and may yet ask to keep what it made.
    pub fn stop(&self, owner: &SecretOwner) {
        self.direct(owner, |_| Some(Duty::Renew));
    }

    /// For an owner that the cache lacks, or cannot give because it is `unreadable`. Its credentials
    /// are revoked only once it is known to be deleted.
    pub async fn withdraw(
        &self,
        owner: &SecretOwner,
        unreadable: Option<&Problem>,
        departures: &Departures,
    ) -> Action {
        let mut action = Action::AwaitChange;
        let mut duties = BTreeMap::new();
        for (uid, (policy, secret)) in self.undecided(owner) {
            let secrets = BTreeSet::from([&secret]);
            let duty =
                match departures.fate(owner, (&uid, policy), secrets, unreadable.cloned()).await {
                    Ok(OwnerState::Deleted(policy)) => Duty::after_deletion(policy),
                    Ok(OwnerState::Unknown(problem)) => {
                        action = action.sooner(problem.retry.into());
                        Duty::Renew
                    }
                    Err(_) => {
                        action = Action::Retry;
                        Duty::Renew
                    }
                };
            duties.insert(uid, duty);
        }
        self.direct(owner, |slot| duties.get(&slot.owner_uid).copied());
        action
    }

    /// Only the leader writes the records, and each write is conditional, so they are not watched.
    async fn take_over(self: Arc<Self>) {
        let Context { operator, queues, .. } = &*self.context;
        let mut failures = 0_u32;
        let files = loop {
            let error = match RecordFile::list(operator).await {
                Ok(files) => break files,
                Err(error) => error,
            };
            let blocked = Err(Problem::from(error).retry(Retry::OnChange).into());
            if std::mem::replace(&mut self.state.lock().listed, blocked.clone()) != blocked {
                queues.requeue_all(self.owners());
            }
            failures = failures.saturating_add(1);
            tokio::time::sleep(Backoff::API.after(failures)).await;
        };
        self.resume(files);
        queues.requeue_all(self.owners());
    }

    fn resume(&self, files: Vec<(RecordFile, Record)>) {
        let mut state = self.state.lock();
        state.listed = Ok(());
        for (file, record) in files {
            let slots = &mut state.owners.entry(record.secret_owner()).or_default().slots;
            slots.insert(file.key.name.clone(), Slot::resume(&self.context, file, record));
        }
    }

    fn view(
        &self,
        request: &SecretRequest,
        item: &IssuedItem,
        standing: Standing,
    ) -> Result<View, Blocked> {
        let access = self.context.access(&request.owner().key, item)?;
        let name = self.name_of(request, item);
        let mut state = self.state.lock();
        let listed = state.listed.clone();
        let owner = state.owners.entry(request.owner().clone()).or_default();
        listed?;
        if let Some(slot) = owner.slots.get(&name) {
            return Ok(slot.view());
        }
        let (cost, key) = (keeper::cost(item.footprint(), access.interval), &request.owner().key);
        let charge = self.context.sources.budgets().charge(&key.namespace, cost, standing);
        let charge = charge.map_err(|refusal| {
            let (queues, waiting) = (self.context.queues.clone(), request.owner().clone());
            owner.waiter = Some(refusal.when_room(move || queues.requeue(waiting)));
            refusal.problem()
        })?;
        let record = Record::new(request, item);
        let slot = Slot::start(&self.context, access.kind, record, charge, owed_refresh(request));
        Ok(owner.slots.entry(name).or_insert(slot).view())
    }

    fn give_orders(&self, request: &SecretRequest, outcome: &SyncOutcome, spread: Spread) {
        let mut state = self.state.lock();
        let Some(owner) = state.owners.get_mut(request.owner()) else { return };
        let wanted = self.wanted(request);
        let is_everywhere = spread == Spread::Everywhere;
        let may_issue =
            !request.is_suspended && request.check(&self.context.operator.scope.namespace).is_ok();
        let sources = outcome.revisions.as_ref().map_or(&[][..], |now| &now.state.sources);
        owner.waiter.take_if(|_| wanted.keys().all(|name| owner.slots.contains_key(name)));
        owner.slots.retain(|name, slot| {
            let (before, entry) = (slot.orders(), wanted.get(name));
            // An object of the same name has taken the place of the slot's owner. Clusters use the
            // old credential until they have the new one.
            if slot.owner_uid != request.owner_uid() {
                let duty = if is_everywhere {
                    Duty::after_deletion(before.deletion_policy)
                } else {
                    Duty::Idle
                };
                return slot.order(Orders { duty, ..before });
            }
            let duty = match entry {
                Some(_) if may_issue => Duty::Supply,
                None if is_everywhere => Duty::Lapse,
                Some(_) | None => Duty::Renew,
            };
            let delivered =
                sources.iter().find(|item| is_everywhere && entry == Some(&(item.entry as usize)));
            slot.order(Orders {
                duty,
                everywhere: delivered.and_then(|item| item.version.clone()).or(before.everywhere),
                deletion_policy: request.deletion_policy,
                secret: request.secret.name.clone(),
                refresh: owed_refresh(request),
            })
        });
    }

    /// Gives the slots of an owner that is not reconciled their `duty`, where there is a new one.
    fn direct(&self, owner: &SecretOwner, duty: impl Fn(&Slot) -> Option<Duty>) {
        let mut state = self.state.lock();
        let Some(known) = state.owners.get_mut(owner) else { return };
        known.waiter = None;
        known.gauges = OwnerGauges::default();
        known.slots.retain(|_, slot| {
            let before = slot.orders();
            slot.order(Orders { duty: duty(slot).unwrap_or(before.duty), ..before })
        });
        state.tidy(owner);
    }

    /// By their UIDs, the objects whose deletion has not been settled, as they were last seen.
    fn undecided(&self, owner: &SecretOwner) -> BTreeMap<String, (DeletionPolicy, String)> {
        let state = self.state.lock();
        let slots = state.owners.get(owner).into_iter().flat_map(|owner| owner.slots.values());
        let seen = slots.filter_map(|slot| {
            let Orders { duty, deletion_policy, secret, .. } = slot.orders();
            (!duty.is_final()).then(|| (slot.owner_uid.clone(), (deletion_policy, secret)))
        });
        seen.collect()
    }

    fn holdings(&self, request: &SecretRequest) -> Vec<Holding> {
        let state = self.state.lock();
        let Some(owner) = state.owners.get(request.owner()) else { return Vec::new() };
        let wanted = self.wanted(request);
        let own = owner.slots.iter().filter(|(_, slot)| slot.owner_uid == request.owner_uid());
        own.map(|(name, slot)| slot.holding(wanted.get(name).copied())).collect()
    }

    /// The index of the entry for each slot that `request` asks for. Equal entries share a slot.
    fn wanted(&self, request: &SecretRequest) -> BTreeMap<String, usize> {
        entries(request).map(|(index, item)| (self.name_of(request, item), index)).collect()
    }

    fn name_of(&self, request: &SecretRequest, item: &IssuedItem) -> String {
        record::name(
            &self.context.operator.scope.name,
            &request.owner().key,
            request.owner_uid(),
            item,
        )
    }
}

impl State {
    /// An owner that waits for the list stays, so that it is requeued.
    fn tidy(&mut self, owner: &SecretOwner) {
        let is_idle = |owner: &Owner| owner.slots.is_empty() && owner.waiter.is_none();
        if self.listed.is_ok() && self.owners.get(owner).is_some_and(is_idle) {
            self.owners.remove(owner);
        }
    }
}

fn entries(request: &SecretRequest) -> impl Iterator<Item = (usize, &IssuedItem)> {
    request.items.iter().enumerate().filter_map(|(index, entry)| match &entry.origin {
        Origin::Issued { item, .. } => Some((index, item)),
        _ => None,
    })
}

fn owed_refresh(request: &SecretRequest) -> Option<String> {
    request.refresh.clone().filter(|_| request.past.owes_refresh)
}

fn frozen_past_end() -> Problem {
    let cause = "an item is frozen in its store, so the Secret keeps a credential that has ended";
    Problem::new(Reason::CredentialExpired, cause).fix("move that item to another SyncedSecret")
}
