//! The one path from a request to its Secret, which every kind takes.
//!
//! 1. Check the request, and the grant for each source.
//! 2. Take the items from their pollers, and compose the data, within the namespace's budget.
//! 3. Select the clusters, within that too, and settle who gets a Secret that several owners ask for.
//! 4. Write the Secret on the hub. At the same time, record the copies and assign them to workers.
//! 5. Remove the Secrets on the hub whose delay has passed.
//!
//! If step 1 or 2 fails, the later steps still run: with the last good data, or with none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kube::core::ApiResource;
use lanyard_api::lanyard::SecretSource;
use lanyard_authority::Party;
use lanyard_runtime::{Action, Blocked, Change, Key, Problem, Queue, Reason};

use super::budget::{self, OwnerCharges, Returning, Selection};
use super::compose;
use super::composer::{Composed, Composer, KindRules};
use super::delivery::{
    AvailableData, ClusterSelector, CopiesInput, CopyReconciler, Departures, Destination,
    RemovalEvent,
};
use super::dependents::Dependents;
use super::hub::HubSecrets;
use super::kind::SecretKind;
use super::outcome::{ComposeError, SyncOutcome};
use super::owner::SecretOwner;
use super::request::SecretRequest;
use super::requeue;
use super::rivals::{Rivals, SecretClaim, TargetCluster};
use super::shared::Engine;
use super::sources::{Keys, Subscriptions, Wanted};
use super::writer::{History, ObservedSecret, WriteOptions};

/// Carries out the requests of one kind.
pub struct SecretPipeline<K> {
    pub(super) kind: K,
    engine: Arc<Engine>,
    dependents: Arc<Dependents>,
    subscriptions: Subscriptions,
    composer: Composer,
    copy_charges: OwnerCharges,
    pub(super) returning: Returning,
    rivals: Arc<Rivals>,
    clusters: Arc<ClusterSelector>,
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
        let rules = KindRules { adoption: K::ADOPTION, annotations_for: K::annotations_for };
        Self {
            kind,
            engine: engine.clone(),
            dependents: Dependents::follow(engine, K::KIND, &clusters.owner_resource, queue),
            subscriptions: Subscriptions::new(queue),
            composer: Composer::new(rules, OwnerCharges::new(&engine.budgets, queue)),
            copy_charges: OwnerCharges::new(&engine.budgets, queue),
            returning: Returning::new(&engine.budgets),
            rivals,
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
        let Engine { operator, hub_writer, dispatcher, .. } = &*self.engine;
        let (owner, records) = (request.owner(), &dispatcher.records);
        self.dependents.note(request);
        let history = self.history(request);

        let checked = request.check(&operator.scope.namespace);
        let composed = self.compose(request, checked.clone()).await;
        let last_good = self.composer.last_good().get(&request.lineage, &request.secret);
        let data = match &composed {
            Ok((desired, _)) => AvailableData::Current(desired),
            Err(_) => last_good.as_ref().map_or(AvailableData::Nothing, AvailableData::LastGood),
        };
        // A refused request has no selection, so it deselects nothing.
        let selection = checked.map_err(Blocked::from).and_then(|()| self.clusters.select(request));
        let (selection, over_budget) = self.charge_copies(request, selection, data);
        if !is_awaiting_store(&composed) {
            self.returning.settle(&owner.key);
        }
        self.dependents.note_clusters(request, selection.as_ref().ok(), records);
        let rivals = self.claim(request, selection.as_ref().ok(), data, lookup);

        let hub = HubSecrets { writer: hub_writer, request };
        let recorded = records.unwanted_on_hub(owner);
        let unwanted_on_hub = hub.unwanted(&recorded);
        let options = WriteOptions {
            history,
            rival: rivals.get(&TargetCluster::Hub).map(String::as_str),
            is_released: &|secret: &ObservedSecret| {
                records.is_released_on_hub(&request.secret.name, secret)
            },
        };
        let input = CopiesInput {
            request,
            selection: &selection,
            data,
            rivals: &rivals,
            unwanted_on_hub: &unwanted_on_hub,
        };
        let (mut on_hub, mut copies) = tokio::join!(
            hub.apply(data.desired().map(Arc::as_ref), options),
            self.copies.reconcile(input)
        );
        if let (Ok(Some(outcome)), Some(problem)) = (&mut copies.outcome, over_budget) {
            outcome.selection_error = Some(problem.into());
        }
        // Another owner may be waiting for a name that this one has now released.
        for name in records.unwanted_on_hub(owner).iter().filter(|name| !recorded.contains(name)) {
            self.rivals.requeue_claimants(&Key::new(&owner.key.namespace, name));
        }

        let mut action = copies.action;
        // A renamed Secret is removed only once the Secret with the new name is there.
        if composed.is_ok() && on_hub.result.is_ok() {
            match self.remove_from_hub(&hub, &copies.due_on_hub).await {
                Ok(after_removal) => action = action.sooner(after_removal),
                Err(blocked) => on_hub.result = Err(blocked),
            }
        }
        let action = action
            .sooner(requeue::after(composed.as_ref().map_err(|error| &error.blocked)))
            .sooner(requeue::after(on_hub.result.as_ref()));
        let outcome = SyncOutcome {
            data: composed.map(|(_, data)| data),
            hub: on_hub.result,
            owner_references_match: on_hub.owner_references_match,
            copies: copies.outcome,
        };
        (self.kind.status(object, &outcome), action)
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
    }

    /// For an owner that the cache lacks, or cannot give because it is `unreadable`. Its copies are
    /// removed once it is known to be deleted. The garbage collector removes its Secret on the hub.
    pub async fn withdraw(&self, key: &Key, unreadable: Option<Problem>) -> Action {
        self.forget(key);
        self.departures.reconcile(&Self::owner(key), unreadable).await
    }

    async fn compose(&self, request: &SecretRequest, checked: Result<(), Problem>) -> Composed {
        let owner = request.owner();
        let pollers = match checked {
            Ok(()) => self.pollers(request).await,
            Err(problem) => Err(problem.into()),
        };
        let pollers = pollers.inspect_err(|error| {
            // The owner may have lost its permission to read these values.
            if error.blocked != Blocked::Waiting {
                self.drop_values(&owner.key);
            }
        })?;
        let standing = self.composer.admit(request)?;
        let reads =
            self.subscriptions.read(&owner.key, pollers, request.refresh.as_ref(), standing);
        let items =
            compose::all_read(reads).inspect_err(|_| self.composer.abandon_attempt(&owner.key))?;
        self.composer.compose(request, items, &self.engine.renderer)
    }

    /// The part of `selection` that the namespace has room for, and the problem if that is not all.
    fn charge_copies(
        &self,
        request: &SecretRequest,
        selection: Selection,
        data: AvailableData,
    ) -> (Selection, Option<Problem>) {
        let owner = request.owner();
        let recorded = || {
            let record = self.engine.dispatcher.records.get(owner).ok().flatten();
            let copies = record.iter().flat_map(|record| &record.spec.copies);
            copies.map(|copy| Key::new(&copy.inventory, &copy.cluster)).collect()
        };
        match selection {
            Ok(selected) if selected.is_empty() || data.desired().is_some() => {
                let (charges, standing) = (&self.copy_charges, request.past.standing);
                budget::charge_copies(charges, &owner.key, standing, selected, recorded)
            }
            // Without data or a selection there are no new copies.
            other => (other, None),
        }
    }

    /// The grant is checked first, so that a refusal does not reveal whether the source exists.
    async fn pollers(&self, request: &SecretRequest) -> Result<Vec<Wanted>, ComposeError> {
        let referrer = Party::of::<K::Resource>(&request.owner().key.namespace);
        let mut pollers = Vec::new();
        for (index, item) in request.items.iter().enumerate() {
            let failed = |blocked: Blocked| ComposeError::of_item(index, blocked);
            let target = Party::of::<SecretSource>(&item.source.namespace);
            self.engine.grants.permit(&referrer, &target, &item.source.name).map_err(failed)?;
            let poller = self.kind.poller(&self.engine.sources, &item.source).await;
            let keys = Keys::named(item.keys.keys());
            pollers.push(Wanted { poller: poller.map_err(failed)?, item: item.item.clone(), keys });
        }
        Ok(pollers)
    }

    /// Whether the Secret on the hub, should it be missing, may have existed.
    fn history(&self, request: &SecretRequest) -> History {
        if request.past.is_outdated && self.composer.last_good().knows(&request.owner().key) {
            // The operator was watching when the spec changed, so it would have seen a deletion.
            History::Unwritten
        } else {
            request.past.history
        }
    }

    /// Notes where `request` asks for its Secret, and returns the clusters that it must leave to
    /// another owner, with that owner's name.
    fn claim(
        &self,
        request: &SecretRequest,
        selected: Option<&BTreeSet<Key>>,
        data: AvailableData,
        lookup: impl Fn(&Key) -> Option<Arc<K::Object>>,
    ) -> BTreeMap<TargetCluster, String> {
        if K::IS_NAMED_AFTER_OWNER {
            return BTreeMap::new();
        }
        let targets = |request: &SecretRequest, selected: Option<&BTreeSet<Key>>| {
            let remote = selected.into_iter().flatten().cloned().map(TargetCluster::Remote);
            remote.chain(request.on_hub.then_some(TargetCluster::Hub)).collect()
        };
        let targets_now = |rival: &Key| {
            let request = self.kind.request(&*lookup(rival)?);
            Some(targets(&request, self.clusters.select(&request).ok().as_ref()))
        };
        let holds = |claimant: &Key, target: &TargetCluster| match target {
            TargetCluster::Hub => match self.engine.hub_writer.get(&request.secret_key()) {
                Ok(secret) => secret.is_some_and(|secret| secret.owner == Self::owner(claimant)),
                // While the cache is unavailable, each owner assumes that the other has the Secret.
                Err(_) => *claimant != request.owner().key,
            },
            TargetCluster::Remote(cluster) => {
                let secret = request.secret.name.clone();
                let copy = Destination { cluster: cluster.clone(), secret };
                self.engine.dispatcher.is_current(&Self::owner(claimant), &copy)
            }
        };
        let on_hub = self.engine.hub_writer.get(&request.secret_key()).ok().flatten();
        let holder = on_hub.map(|secret| secret.owner.clone()).filter(|holder| {
            let asks = |object: Arc<K::Object>| {
                self.kind.request(&object).secret.name == request.secret.name
            };
            holder.kind == K::KIND
                && holder != request.owner()
                && lookup(&holder.key).is_some_and(asks)
        });
        let claim = SecretClaim {
            holder: holder.map(|holder| holder.key),
            secret: request.secret.name.clone(),
            targets: Arc::new(targets(request, selected)),
            has_data: data.desired().is_some(),
        };
        self.rivals.claim(&request.owner().key, claim, targets_now, holds)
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
        self.drop_values(key);
        self.copy_charges.release(key);
        self.returning.settle(key);
        self.rivals.forget(key);
        self.dependents.forget(key);
    }

    /// Drops the values that were read and rendered for the owner at `key`.
    fn drop_values(&self, key: &Key) {
        self.subscriptions.cancel(key);
        self.engine.renderer.cancel(&Self::owner(key));
        self.composer.forget(key);
    }

    fn owner(key: &Key) -> SecretOwner {
        SecretOwner::new(K::KIND, key.clone())
    }
}

/// Whether the owner is likely to have data as soon as its store answers.
fn is_awaiting_store(composed: &Composed) -> bool {
    composed.as_ref().is_err_and(|error| match &error.blocked {
        Blocked::Waiting => true,
        Blocked::By(problem) => {
            matches!(problem.reason, Reason::SourceUnavailable | Reason::RateLimited)
        }
    })
}
