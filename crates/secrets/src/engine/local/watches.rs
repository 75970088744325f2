//! Secrets on the hub that are followed by name: one watch for each, whoever reads it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Blocked, Cache, Key, Operator, Problem, Queue, Reason, Retry};
use parking_lot::Mutex;

use crate::engine::budget::{Budgets, Charge, Cost, Standing};
use crate::engine::request::SecretRequest;
use crate::engine::sources::{Freshness, Item};

/// How many Secrets the owners of one namespace may have watched, for one kind of entry.
pub const WATCH_LIMIT: usize = 500;

/// What a watch holds beside its Secret: its task, its stream and its cache.
const WATCH_BYTES: usize = 16 << 10;

/// A Secret that has no room is not watched, so nothing would tell that it has shrunk.
const WHEN_FULL: Retry = Retry::After(Duration::from_secs(30));

/// What is kept in memory of a watched Secret.
pub trait Kept: Send + Sync + 'static {
    /// The field of an entry that asks for such Secrets.
    const FIELD: &'static str;

    fn of(secret: Secret) -> Self;
    /// The same, with each of `earlier`'s items whose data has not changed.
    fn after(&self, earlier: &Self) -> Self;
    fn resource_version(&self) -> &str;
    fn footprint(&self) -> usize;
}

/// What one entry of a request gives.
pub struct EntryRead {
    pub item: Result<Arc<Item>, Blocked>,
    pub freshness: Freshness,
}

pub struct SecretWatches<T> {
    operator: Operator,
    budgets: Budgets,
    queue: Queue<Key>,
    state: Mutex<State<T>>,
}

struct State<T> {
    watches: HashMap<Key, SharedWatch<T>>,
    /// A namespace pays once for each Secret, however many of its owners read it.
    charges: HashMap<String, HashMap<Key, Charge>>,
    /// Each owner's Secrets, with the last refresh for which the API server confirmed each.
    by_owner: HashMap<Key, BTreeMap<Key, Option<String>>>,
}

struct SharedWatch<T> {
    cache: Cache<Secret, T>,
    readers: Arc<Mutex<BTreeSet<Key>>>,
    /// What a reader was last given.
    last: Option<Arc<T>>,
}

impl EntryRead {
    /// A refresh has nothing to wait for in an entry that cannot be read.
    pub fn blocked(blocked: Blocked) -> Self {
        Self { item: Err(blocked), freshness: Freshness::Fresh }
    }
}

impl<T: Kept> SecretWatches<T> {
    pub fn new(operator: &Operator, budgets: &Budgets, queue: &Queue<Key>) -> Self {
        let state =
            State { watches: HashMap::new(), charges: HashMap::new(), by_owner: HashMap::new() };
        Self {
            operator: operator.clone(),
            budgets: budgets.clone(),
            queue: queue.clone(),
            state: Mutex::new(state),
        }
    }

    /// The Secret as its watch last saw it. `owner` is requeued when that changes, and its
    /// namespace pays.
    pub fn get(
        &self,
        owner: &Key,
        secret: &Key,
        standing: Standing,
    ) -> Result<Option<Arc<T>>, Blocked> {
        let mut state = self.state.lock();
        let seen = state.watches.get(secret).map(|watch| watch.cache.get(secret));
        let bytes = match &seen {
            Some(Ok(kept)) => Some(kept.as_ref().map_or(0, |kept| kept.footprint())),
            Some(Err(_)) | None => None,
        };
        if let Err(problem) = self.charge(&mut state, owner, secret, bytes, standing) {
            state.release(owner, secret);
            return Err(problem.retry(WHEN_FULL).into());
        }
        let watch = state.watches.entry(secret.clone()).or_insert_with(|| self.start(secret));
        watch.readers.lock().insert(owner.clone());
        // Read again, since a change that came before `owner` was a reader requeued nobody.
        let seen = watch.get(secret);
        state.by_owner.entry(owner.clone()).or_default().entry(secret.clone()).or_default();
        seen
    }

    /// [`SecretWatches::get`], and whether a refresh that the request owes has been carried out. It
    /// has once the watch shows what the API server gave after the refresh was asked for.
    pub async fn get_confirmed(
        &self,
        request: &SecretRequest,
        secret: &Key,
        standing: Standing,
    ) -> Result<(Option<Arc<T>>, Freshness), Blocked> {
        let owner = &request.owner().key;
        // First, since the cache knows whether this instance may read the namespace at all.
        let seen = self.get(owner, secret, standing)?;
        let owed = request.refresh.as_deref().filter(|_| request.past.owes_refresh);
        let Some(refresh) = owed.filter(|refresh| !self.is_confirmed(owner, secret, refresh))
        else {
            return Ok((seen, Freshness::Fresh));
        };
        let stored = self.operator.hub.get::<Secret>(secret).await.map_err(retried)?;
        let version = stored.and_then(|stored| stored.resource_version());
        let seen = self.get(owner, secret, standing)?;
        if seen.as_ref().map(|seen| seen.resource_version()) != version.as_deref() {
            return Ok((seen, Freshness::Awaited));
        }
        if let Some(secrets) = self.state.lock().by_owner.get_mut(owner) {
            secrets.insert(secret.clone(), Some(refresh.to_owned()));
        }
        Ok((seen, Freshness::Fresh))
    }

    /// Takes in what the API server has just answered. No reader is requeued for it.
    pub fn record(&self, secret: Secret) {
        if let Some(watch) = self.state.lock().watches.get(&Key::of(&secret)) {
            watch.cache.record_write(secret);
        }
    }

    /// Makes `owner` a reader of only those of its Secrets that are `wanted`.
    pub fn retain(&self, owner: &Key, wanted: impl Fn(&Key) -> bool) {
        let mut state = self.state.lock();
        let secrets = state.by_owner.get(owner).into_iter().flat_map(BTreeMap::keys);
        let unwanted = Vec::from_iter(secrets.filter(|secret| !wanted(secret)).cloned());
        for secret in &unwanted {
            state.release(owner, secret);
        }
    }

    fn is_confirmed(&self, owner: &Key, secret: &Key, refresh: &str) -> bool {
        let state = self.state.lock();
        let confirmed = state.by_owner.get(owner).and_then(|secrets| secrets.get(secret));
        confirmed.is_some_and(|confirmed| confirmed.as_deref() == Some(refresh))
    }

    /// While the Secret's size is not known, the charge stays as it is.
    fn charge(
        &self,
        state: &mut State<T>,
        owner: &Key,
        secret: &Key,
        bytes: Option<usize>,
        standing: Standing,
    ) -> Result<(), Problem> {
        let cost = Cost::memory(WATCH_BYTES + bytes.unwrap_or_default());
        let namespace = &owner.namespace;
        let charges = state.charges.entry(namespace.clone()).or_default();
        if let Some(charge) = charges.get_mut(secret) {
            return match bytes {
                Some(_) => charge.resize(cost, standing).map_err(|refusal| refusal.problem()),
                None => Ok(()),
            };
        }
        // As in the budgets, so that newcomers cannot take the room of what worked before a restart.
        let spare = if standing == Standing::Working { WATCH_LIMIT / 4 } else { 0 };
        if charges.len() >= WATCH_LIMIT + spare {
            let cause = format!(
                "namespace {namespace} is at the limit of {WATCH_LIMIT} Secrets that are watched for {}",
                T::FIELD
            );
            return Err(Problem::new(Reason::LimitExceeded, cause).fix(
                "delete the SyncedSecrets that are not used, or move some to another namespace",
            ));
        }
        let charge = self.budgets.charge(namespace, cost, standing);
        charges.insert(secret.clone(), charge.map_err(|refusal| refusal.problem())?);
        Ok(())
    }

    fn start(&self, secret: &Key) -> SharedWatch<T> {
        let fields = format!("metadata.name={}", secret.name);
        let namespaces = Namespaces::one(&secret.namespace);
        let watch = Watch { fields: &fields, ..self.operator.watch(namespaces) };
        let cache = Cache::<Secret, T>::keeping(watch, |secret| Some(T::of(secret)));
        let readers = Arc::new(Mutex::new(BTreeSet::<Key>::new()));
        let (secret, queue, woken) = (secret.clone(), self.queue.clone(), readers.clone());
        cache.listen(move |change| {
            if change.concerns(&secret) {
                queue.extend(woken.lock().iter().cloned());
            }
        });
        SharedWatch { cache, readers, last: None }
    }
}

impl<T: Kept> SharedWatch<T> {
    fn get(&mut self, secret: &Key) -> Result<Option<Arc<T>>, Blocked> {
        let seen = self.cache.get(secret)?;
        self.last = match (seen, self.last.take()) {
            (Some(seen), Some(last)) if seen.resource_version() == last.resource_version() => {
                Some(last)
            }
            (Some(seen), Some(last)) => Some(Arc::new(seen.after(&last))),
            (seen, _) => seen,
        };
        Ok(self.last.clone())
    }
}

impl<T> State<T> {
    fn release(&mut self, owner: &Key, secret: &Key) {
        if let Some(secrets) = self.by_owner.get_mut(owner) {
            secrets.remove(secret);
            if secrets.is_empty() {
                self.by_owner.remove(owner);
            }
        }
        let (mut is_read, mut is_read_in_namespace) = (false, false);
        if let Some(watch) = self.watches.get(secret) {
            let mut readers = watch.readers.lock();
            readers.remove(owner);
            let next = readers.range(Key::new(&owner.namespace, "")..).next();
            is_read_in_namespace = next.is_some_and(|next| next.namespace == owner.namespace);
            is_read = !readers.is_empty();
        }
        if !is_read {
            self.watches.remove(secret);
        }
        if !is_read_in_namespace && let Some(charges) = self.charges.get_mut(&owner.namespace) {
            charges.remove(secret);
            if charges.is_empty() {
                self.charges.remove(&owner.namespace);
            }
        }
    }
}

/// `item`, or the `earlier` one if that has its data. A new label gives a Secret a new resource
/// version, and an undo is refused once an item from the hub has a new version.
pub fn unless_unchanged(item: Arc<Item>, earlier: Option<&Arc<Item>>) -> Arc<Item> {
    earlier.filter(|earlier| earlier.content == item.content).cloned().unwrap_or(item)
}

/// Even a refusal is retried, since no watch reports a permission that is granted.
pub fn retried(error: ApiError) -> Problem {
    Problem::from(error).retry(Retry::Backoff)
}
