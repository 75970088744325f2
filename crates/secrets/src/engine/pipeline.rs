//! The one path from a request to its Secret, which every kind takes.
//!
//! 1. Check the request, and select its clusters and namespaces.
//! 2. Take the items and compose the data, within the namespace's budget. Decide which revision it is.
//! 3. Settle who gets a Secret that several owners ask for.
//! 4. Write the Secret on the hub. At the same time, record the copies and assign them to workers.
//! 5. Take the rollout's next step, and remove the Secrets on the hub whose delay has passed.
//!
//! If step 1 or 2 fails, the later steps still run: with the last good data, or with none.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;
use lanyard_runtime::{Action, Blocked, Change, Key, Problem, Queue, Reason};
use parking_lot::Mutex;

use super::budget::{self, OwnerCharges, Returning, Selection};
use super::claims::Claim;
use super::delivery::reach::{Reach, ReachResolver};
use super::delivery::{
    ClusterSelector, CopiesInput, CopiesOutcome, CopyReconciler, Departures, Offer, RemovalEvent,
};
use super::dependents::Dependents;
use super::hub::{HubOptions, HubSecrets};
use super::kind::SecretKind;
use super::outcome::{IssuedOutcome, SyncOutcome};
use super::owner::SecretOwner;
use super::request::SecretRequest;
use super::requeue;
use super::revision::{Ledger, Observer, RevisionOutcome};
use super::rivals::{Rivals, TargetCluster};
use super::shared::Engine;
use super::sightings::Sightings;
use super::supplier::Supplier;
use super::supply::Supply;
use super::targets::{Target, Targets};
use super::writer::{History, ObservedSecret};

/// Carries out the requests of one kind.
pub struct SecretPipeline<K> {
    pub(super) kind: K,
    engine: Arc<Engine>,
    dependents: Arc<Dependents>,
    supplier: Supplier,
    /// A reconcile takes its owner's out, and puts it back when it ends.
    ledgers: Mutex<HashMap<Key, Box<Ledger>>>,
    copy_charges: OwnerCharges,
    pub(super) returning: Returning,
    rivals: Arc<Rivals>,
    clusters: Arc<ClusterSelector>,
    reach: ReachResolver,
    copies: CopyReconciler,
    pub(super) departures: Departures,
}

impl<K: SecretKind> SecretPipeline<K> {
    /// An owner is pushed to `queue` whenever anything changes that its last request depends on.
    pub fn new(engine: &Arc<Engine>, kind: K, queue: &Queue<Key>) -> Self {
        let Engine { operator, grants, hub_writer, inventory, dispatcher, .. } = &**engine;
        engine.queues.register(K::KIND, queue);
        let rivals = Arc::new(Rivals::new(queue));
        let waiting = rivals.clone();
        hub_writer.listen(move |change| {
            if let Change::Object { key, new: None, .. } = change {
                waiting.requeue_claimants(key);
            }
        });
        let clusters = Arc::new(ClusterSelector {
            owner_resource: ApiResource::erase::<K::Resource>(&()),
            scope: operator.scope.clone(),
            grants: grants.clone(),
            inventory: inventory.clone(),
        });
        Self {
            kind,
            engine: engine.clone(),
            dependents: Dependents::follow(engine, K::KIND, &clusters.owner_resource, queue),
            supplier: Supplier::new::<K>(engine, queue),
            ledgers: Mutex::default(),
            copy_charges: OwnerCharges::new(&engine.budgets, queue),
            returning: Returning::new(&engine.budgets),
            rivals,
            reach: ReachResolver { clusters: clusters.clone() },
            copies: CopyReconciler::new(dispatcher.clone(), clusters.clone()),
            departures: Departures::new(operator, dispatcher, &clusters, hub_writer),
            clusters,
        }
    }

    /// Carries out the request of `object`, and returns its status and when to reconcile again.
    /// `lookup` finds another object of the kind, in case it asks for the same Secret.
    pub async fn reconcile(
        &self,
        object: &K::Object,
        lookup: impl Fn(&Key) -> Option<Arc<K::Object>>,
    ) -> (Option<K::Status>, Action) {
        let request = &self.kind.request(object);
        let (engine, owner) = (&*self.engine, request.owner());
        let records = &engine.dispatcher.records;
        self.dependents.note(request);
        let history = self.history(request);
        let mut ledger = Ledger::resume(self.ledgers.lock().remove(&owner.key), request);

        // A refused request has no selection, so it deselects nothing.
        let checked = self.reach.check(request);
        let selection = checked.clone().map_err(Blocked::from);
        let selection = selection.and_then(|()| self.clusters.select(request));
        self.dependents.note_clusters(request, selection.as_ref().ok(), records);
        let (selection, reach) = self.resolve_namespaces(request, selection);
        let (selection, over_budget) = self.charge_copies(request, selection);
        let targets =
            Targets::of(request, selection.as_ref().ok(), |key| self.clusters.labels(key));
        let with_hub = reach.add_hub(&selection);
        let with_hub = with_hub.as_ref().unwrap_or(&selection);

        let seen = Sightings { engine, request, selection: with_hub, targets: &targets };
        let (supply, mut action) =
            self.supply(&seen, checked, &selection, ledger.as_deref_mut()).await;
        engine.issued.hasten_rollout(request, ledger.as_deref_mut()).await;
        let data = supply.outcome();
        if !data.as_ref().is_err_and(|error| error.awaits_store()) {
            self.returning.settle(&owner.key);
        }
        let lists_new = supply.is_whole() || supply.is_surveying;
        // Without data there are no new copies, so a mistyped path takes no room.
        if !lists_new && matches!(records.get(owner), Ok(None)) {
            self.copy_charges.release(&owner.key);
        }
        let to_hub = supply.offer(request, ledger.as_deref(), None, Target::default());
        let has_data = supply.is_new() || matches!(to_hub, Offer::Deliver(_));
        let rivals = self.claim(request, selection.as_ref().ok(), has_data, lookup);

        let hub = HubSecrets { writer: &engine.hub_writer, request };
        let recorded = records.unwanted_on_hub(owner);
        let unwanted_on_hub = hub.unwanted(&recorded);
        let options = HubOptions {
            history,
            rival: rivals.get(&TargetCluster::Hub).map(String::as_str),
            is_released: &|secret: &ObservedSecret| {
                records.is_released_on_hub(&request.secret.name, secret)
            },
        };
        let input = CopiesInput {
            request,
            selection: with_hub,
            reach: &reach,
            lists_new,
            offer_for: &|cluster| {
                supply.offer(request, ledger.as_deref(), Some(cluster), targets.get(cluster))
            },
            rivals: &rivals,
            unwanted_on_hub: &unwanted_on_hub,
        };
        let (mut on_hub, mut copies) =
            tokio::join!(hub.apply(&to_hub, options), self.copies.reconcile(input));
        // Another owner may be waiting for a name that this one has now released.
        for name in records.unwanted_on_hub(owner).iter().filter(|name| !recorded.contains(name)) {
            self.rivals.requeue_claimants(&Key::new(&owner.key.namespace, name));
        }

        let outcome = copies.outcome.as_mut().ok().and_then(Option::as_mut);
        let outcome = outcome.filter(|_| with_hub.is_ok());
        let (revisions, next_step) = conclude(&seen, &supply, ledger.as_deref_mut(), outcome);
        if let Some(warning) = revisions.as_ref().and_then(|now| now.unchecked_wave.as_ref()) {
            engine.dispatcher.reporter.warn(request.object.clone(), "WaveUnchecked", warning).await;
        }
        if let (Ok(Some(outcome)), Some(problem)) = (&mut copies.outcome, over_budget) {
            outcome.selection_error = Some(problem.into());
        }
        let is_delivered = matches!(to_hub, Offer::Deliver(_)) || !request.on_hub;
        let is_in_waves = revisions.as_ref().is_some_and(|revisions| revisions.rollout.is_some());
        if data.is_ok() && on_hub.result.is_ok() {
            // A renamed Secret is removed only once the Secret with the new name is there.
            if is_delivered {
                match self.remove_from_hub(&hub, &copies.due_on_hub).await {
                    Ok(after_removal) => action = action.sooner(after_removal),
                    Err(blocked) => on_hub.result = Err(blocked),
                }
            } else if !is_in_waves {
                on_hub.result = Err(Blocked::Waiting);
            }
        }

        let retry_reach =
            reach.refusal.as_ref().map_or(Action::AwaitChange, |why| why.retry.into());
        let action = [copies.action, next_step, retry_reach, supply.retry()]
            .into_iter()
            .fold(action, Action::sooner)
            .sooner(requeue::after(on_hub.result.as_ref()));
        let on_hub_now = seen.on_hub().map(|found| found.filter(|_| request.on_hub));
        let mut outcome = SyncOutcome {
            data,
            freshness: supply.freshness,
            hub: on_hub.result,
            hub_revision: on_hub_now.map(|found| found?.revision()),
            owner_references_match: on_hub.owner_references_match,
            copies: copies.outcome,
            revisions,
            issued: IssuedOutcome::default(),
        };
        outcome.issued = engine.issued.conclude(request, &outcome);
        self.ledgers.lock().extend(ledger.map(|ledger| (owner.key.clone(), ledger)));
        let slow = outcome.revisions.as_ref().and_then(|revisions| revisions.overdue_within);
        let slow = slow.filter(|_| outcome.is_in_progress()).map(Action::RequeueAfter);
        (self.kind.status(object, &outcome), slow.into_iter().fold(action, Action::sooner))
    }

    /// For an owner that cannot be read just now. No removal may go ahead, since its spec may have
    /// changed.
    pub fn pause(&self, key: &Key) {
        self.engine.dispatcher.pause(&Self::owner(key));
    }

    /// For an owner that is being deleted: drops its values, and leaves its Secrets as they are.
    pub fn stop(&self, key: &Key) {
        self.forget(key);
        self.engine.dispatcher.halt(&Self::owner(key));
        self.engine.issued.stop(&Self::owner(key));
    }

    /// For an owner that the cache lacks, or cannot give because it is `unreadable`. Its copies are
    /// removed once it is known to be deleted. The garbage collector removes its Secret on the hub.
    pub async fn withdraw(&self, key: &Key, unreadable: Option<Problem>) -> Action {
        self.forget(key);
        let owner = Self::owner(key);
        // First, since `departures` forgets a deletion that it has dealt with.
        let action =
            self.engine.issued.withdraw(&owner, unreadable.as_ref(), &self.departures).await;
        action.sooner(self.departures.reconcile(&owner, unreadable).await)
    }

    /// If the namespaces cannot be told, no cluster counts as selected either.
    fn resolve_namespaces(
        &self,
        request: &SecretRequest,
        selection: Selection,
    ) -> (Selection, Reach) {
        let Ok(selected) = &selection else { return (selection, Reach::default()) };
        match self.reach.resolve(request, selected) {
            Ok(reach) => (selection, reach),
            Err(blocked) => (Err(blocked), Reach::default()),
        }
    }

    async fn supply(
        &self,
        seen: &Sightings<'_>,
        checked: Result<(), Problem>,
        selection: &Selection,
        mut ledger: Option<&mut Ledger>,
    ) -> (Supply, Action) {
        let request = seen.request;
        let obstacle = match (&checked, selection) {
            (Err(problem), _) => Some(Blocked::By(problem.clone())),
            _ if request.is_suspended => Some(suspended().into()),
            // Without its clusters, such a request has no paths.
            (_, Err(blocked)) if request.is_per_cluster() => Some(blocked.clone()),
            _ => None,
        };
        match (ledger.as_deref_mut(), &obstacle) {
            (Some(ledger), None) => ledger.follow(request, None),
            (Some(ledger), Some(Blocked::By(why))) => {
                ledger.follow(request, Some(&why.to_string()))
            }
            (None, _) | (_, Some(Blocked::Waiting)) => {}
        }
        if request.is_suspended {
            self.supplier.gatherer.drop_values(&request.owner().key);
        }
        match (checked, obstacle) {
            (Err(problem), _) => (self.supplier.refuse(seen, ledger, problem), Action::AwaitChange),
            (_, Some(blocked)) => {
                (Supply::failed(blocked.into(), seen.targets), Action::AwaitChange)
            }
            (Ok(()), None) => self.supplier.supply(&self.kind, seen, ledger).await,
        }
    }

    /// The part of `selection` that the namespace has room for, and the problem if that is not all.
    fn charge_copies(
        &self,
        request: &SecretRequest,
        selection: Selection,
    ) -> (Selection, Option<Problem>) {
        let owner = request.owner();
        let recorded = || {
            let record = self.engine.dispatcher.records.get(owner).ok().flatten();
            let copies = record.iter().flat_map(|record| &record.spec.copies);
            copies.map(|copy| Key::new(&copy.inventory, &copy.cluster)).collect()
        };
        match selection {
            Ok(selected) => {
                let (charges, standing) = (&self.copy_charges, request.past.standing);
                budget::charge_copies(charges, &owner.key, standing, selected, recorded)
            }
            // Without a selection there are no new copies.
            other => (other, None),
        }
    }

    /// Whether the Secret on the hub, should it be missing, may have existed.
    fn history(&self, request: &SecretRequest) -> History {
        if request.past.is_outdated && self.supplier.gatherer.composer.knows(&request.owner().key) {
            // The operator was watching when the spec changed, so it would have seen a deletion.
            History::Unwritten
        } else {
            request.past.history
        }
    }

    fn claim(
        &self,
        request: &SecretRequest,
        selected: Option<&BTreeSet<Key>>,
        has_data: bool,
        lookup: impl Fn(&Key) -> Option<Arc<K::Object>>,
    ) -> BTreeMap<TargetCluster, String> {
        if K::IS_NAMED_AFTER_OWNER {
            return BTreeMap::new();
        }
        let (engine, clusters) = (&*self.engine, &*self.clusters);
        let claim = Claim { engine, clusters, request, selected, has_data };
        claim.settle(&self.rivals, |key| Some(self.kind.request(&*lookup(key)?)))
    }

    /// After a removal it asks for another reconcile, which drops the Secret from the record.
    async fn remove_from_hub(
        &self,
        hub: &HubSecrets<'_>,
        names: &[String],
    ) -> Result<Action, Blocked> {
        let mut action = Action::AwaitChange;
        for name in names {
            if hub.remove(name).await? {
                let reporter = &self.engine.dispatcher.reporter;
                RemovalEvent::removed_from_hub(name).record(reporter, &hub.request.object).await;
                action = Action::RequeueAfter(Duration::ZERO);
            }
        }
        Ok(action)
    }

    fn forget(&self, key: &Key) {
        self.supplier.gatherer.forget(key);
        self.ledgers.lock().remove(key);
        self.copy_charges.release(key);
        self.returning.settle(key);
        self.rivals.forget(key);
        self.dependents.forget(key);
    }

    fn owner(key: &Key) -> SecretOwner {
        SecretOwner::new(K::KIND, key.clone())
    }
}

/// Lets the rollout take its next step by the `copies`' reports, and then completes those for the status.
fn conclude(
    seen: &Sightings,
    supply: &Supply,
    ledger: Option<&mut Ledger>,
    mut copies: Option<&mut CopiesOutcome>,
) -> (Option<RevisionOutcome>, Action) {
    let Sightings { request, targets, .. } = *seen;
    for copy in copies.iter_mut().flat_map(|outcome| &mut outcome.copies) {
        copy.wave = targets.get(&copy.destination.cluster).wave;
    }
    let own_problem = |cluster: &Key| supply.own_problem(targets.get(cluster));
    let observed = copies.as_deref().filter(|_| !request.is_suspended);
    let observed =
        observed.map(|outcome| Observer { copies: &outcome.copies, own_problem: &own_problem });
    let (revisions, action) =
        ledger.map(|ledger| ledger.pass_on(request, observed, Timestamp::now())).unzip();
    let wanted = copies.into_iter().flat_map(|outcome| &mut outcome.copies);
    for copy in wanted.filter(|copy| copy.is_wanted) {
        supply.correct(copy, targets.get(&copy.destination.cluster));
    }
    (revisions, action.unwrap_or(Action::AwaitChange))
}

fn suspended() -> Problem {
    Problem::new(
        Reason::Suspended,
        "spec.suspend is true, so nothing is written, repaired or removed",
    )
    .fix("set it to false to go on")
}
