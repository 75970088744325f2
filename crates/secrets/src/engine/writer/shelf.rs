//! Our Secrets on one cluster.

mod restarts;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::{
    ApiError, Blocked, Cache, CacheUnavailable, Change, Fault, Key, Kind, Kube, Operator, Problem,
    Queue, Reason,
};
use parking_lot::Mutex;

use super::drift::{Before, Drift};
use super::marks::RESTART_PENDING;
use super::standing::{self, Standing};
use super::{Draft, Held, History, Instance, Owner, OwnerKind, PendingRestart, Placement, plan};

/// How often a write that lost a race is planned anew before the pass gives up.
const ATTEMPTS: usize = 3;

/// Watches only the Secrets that carry our label, and keeps none of their data.
pub struct Shelf {
    kube: Kube,
    instance: Instance,
    held: Cache<Secret, Held>,
    drift: Arc<Mutex<Drift>>,
    /// Whether a change of data is marked, so that workloads restart for it.
    restarts: bool,
    marked: Queue<Key>,
    /// Why the restarts for a marked Secret have failed.
    restart_failures: Mutex<HashMap<Key, Problem>>,
}

/// What a write needs to know about the Secret's past, and about others that ask for it.
#[derive(Clone, Copy)]
pub struct WriteOptions<'a> {
    pub history: History,
    /// A SyncedSecret that asks for the same Secret and comes first. Only it may create the Secret.
    pub rival: Option<&'a str>,
    /// Whether the Secret's present owner, another SyncedSecret, no longer wants it.
    pub is_released: &'a (dyn Fn(&Held) -> bool + Sync),
}

impl WriteOptions<'_> {
    /// For an owner that takes over from no other.
    pub fn alone(history: History) -> Self {
        Self { history, rival: None, is_released: &|_| false }
    }
}

/// Why a Secret is not as it should be.
#[derive(Debug)]
pub enum Failure {
    CacheUnavailable(CacheUnavailable),
    Api(ApiError),
    Refused(Problem),
}

impl Shelf {
    pub fn start(operator: &Operator, watch: Watch, restarts: bool) -> Self {
        let instance = Instance::of(operator);
        let kube = watch.kube.clone();
        let held = Cache::keeping(Watch { labels: &instance.selector(), ..watch }, Held::of);
        let shelf = Self {
            kube,
            instance,
            held,
            drift: Arc::default(),
            restarts,
            marked: Queue::default(),
            restart_failures: Mutex::default(),
        };
        shelf.follow_drift();
        if restarts {
            shelf.follow_marks();
        }
        shelf
    }

    /// Notices when somebody else edits or deletes a Secret.
    fn follow_drift(&self) {
        let drift = self.drift.clone();
        self.listen(move |change| match *change {
            // A new mark is a write of ours, seen before its reply or in place of one.
            Change::Object { key, old, new: Some(new) } if new.is_marked_since(old) => {
                drift.lock().ended(key);
            }
            Change::Object { key, old: Some(old), new }
                if new.is_none_or(|new| new.fingerprint.data != old.fingerprint.data) =>
            {
                let (data, empty_keys) = (old.fingerprint.data, old.empty_keys.clone());
                let owed =
                    old.restart.as_ref().filter(|_| new.is_none()).map(|it| it.change.clone());
                drift.lock().began(key, Before { data, empty_keys, owed });
            }
            _ => {}
        });
    }

    /// The cluster.
    pub fn kube(&self) -> &Kube {
        &self.kube
    }

    /// Our Secret at `key`, as last seen.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<Held>>, CacheUnavailable> {
        self.held.get(key)
    }

    /// Calls `listener` whenever somebody else touches one of our Secrets, or a gap changes.
    pub fn listen(&self, listener: impl Fn(&Change<Held>) + Send + Sync + 'static) {
        self.held.listen(listener);
    }

    /// Pushes the owner of a touched Secret, if it is of `kind`. When a gap changes it pushes what
    /// `owner_of` makes of each of `owners`.
    pub fn wake_owners<K: Kind>(
        &self,
        kind: OwnerKind,
        owners: &Cache<K>,
        queue: &Queue<Key>,
        owner_of: fn(&Key, &K) -> Option<Key>,
    ) {
        let (owners, queue) = (owners.finder(), queue.clone());
        self.listen(move |change| match change {
            Change::Object { key, old, new } => {
                // An object of that name may be waiting for the name to be free.
                queue.extend(new.is_none().then(|| (*key).clone()));
                let owners = old.iter().chain(new).map(|held| &held.owner);
                queue.extend(
                    owners.filter(|owner| owner.kind == kind).map(|owner| owner.key.clone()),
                );
            }
            Change::Unreadable { .. } | Change::Availability(_) => queue.extend(
                owners.find(|key, it| owner_of(key, it).filter(|_| change.touches(&key.namespace))),
            ),
        });
    }

    /// Makes the Secret match `draft`.
    pub async fn ensure(
        &self,
        draft: &Draft,
        placement: Placement<'_>,
        options: WriteOptions<'_>,
    ) -> Result<(), Failure> {
        let key = draft.shape.key();
        let held = self.held.get(&key).map_err(Failure::CacheUnavailable)?;
        let before = self.drift.lock().before(&key);
        let empty_keys =
            before.as_ref().map(|it| &it.empty_keys).or(held.as_ref().map(|it| &it.empty_keys));
        let draft =
            draft.keeping_empty_keys(|key| empty_keys.is_some_and(|keys| keys.contains(key)));
        let mut now = Before::of(&draft);
        let is_current = before.is_none_or(|it| it.data == draft.fingerprint.data)
            && held.as_ref().is_some_and(|held| held.matches(&self.instance, &draft, placement));
        if !is_current {
            let create_first = options.history == History::New && options.rival.is_none();
            let mut found =
                if create_first && held.is_none() { None } else { self.kube.get(&key).await? };
            let mut attempts = 1;
            now = loop {
                match self.write(found.as_ref(), &draft, placement, options).await {
                    Err(Failure::Api(ApiError { fault: Fault::Conflict(_), .. }))
                        if attempts < ATTEMPTS => {}
                    result => break result?,
                }
                (found, attempts) = (self.kube.get(&key).await?, attempts + 1);
            };
        }
        // The next edit may have been seen already, while the reply to our write was on its way.
        let edited = self
            .held
            .get(&key)
            .is_ok_and(|held| held.is_none_or(|it| it.fingerprint.data != now.data));
        let mut drift = self.drift.lock();
        drift.ended(&key);
        if edited && !draft.frozen {
            drift.began(&key, now);
        }
        Ok(())
    }

    /// Brings `found` in line, and returns what the Secret then holds.
    async fn write(
        &self,
        found: Option<&Secret>,
        draft: &Draft,
        placement: Placement<'_>,
        options: WriteOptions<'_>,
    ) -> Result<Before, Failure> {
        let key = draft.shape.key();
        let data = found.and_then(|found| found.data.as_ref());
        let draft =
            &*draft.keeping_empty_keys(|key| data.is_some_and(|data| data.contains_key(key)));
        let standing = found.map(|found| self.standing(found, draft, placement, options));
        let found = found.zip(standing.transpose()?);
        let mut secret = match (found, options.rival) {
            (Some((found, standing)), _) => {
                plan::update(&self.instance, found, standing, draft, placement)?
            }
            (None, None) => plan::create(&self.instance, draft, placement),
            (None, Some(rival)) => {
                let message = format!(
                    "SyncedSecret {rival} asks for Secret {} too, and came first; choose another target.name",
                    key.name
                );
                return Err(Problem::new(Reason::SecretConflict, message).into());
            }
        };
        let before = self.drift.lock().before(&key);
        let changes = self.restarts
            && standing::changes_data(
                found,
                before.as_ref().map(|it| it.data),
                options.history,
                draft,
            );
        let mark =
            changes.then(PendingRestart::new_change).or(before.and_then(|before| before.owed));
        let marking = mark.is_some();
        secret.annotations_mut().extend(mark.map(|mark| (RESTART_PENDING.to_owned(), mark)));
        let written = match found {
            Some((found, _)) if *found == secret => return Ok(Before::of(draft)),
            Some(_) => self.kube.replace(&secret).await,
            None => self.kube.create(&secret).await,
        };
        let written = written.map_err(|error| {
            redacted(error, found.iter().map(|(found, _)| *found).chain([&secret]))
        })?;
        tracing::debug!(secret = %key, "wrote a Secret");
        match found {
            // The former owner has to hear that the Secret is no longer its own.
            Some((_, Standing::HandedOver | Standing::Released)) => {
                self.held.record_write_and_notify(written)
            }
            _ => self.held.record_write(written),
        }
        if marking {
            self.restart_soon(&key);
        }
        Ok(Before::of(draft))
    }

    fn standing(
        &self,
        found: &Secret,
        draft: &Draft,
        placement: Placement,
        options: WriteOptions,
    ) -> Result<Standing, Problem> {
        Standing::of(&self.instance, found, &draft.shape.owner, placement).or_else(|conflict| {
            let released = options.rival.is_none()
                && self.instance.owner(found.annotations()).is_some()
                && Held::of(found.clone()).is_some_and(|held| (options.is_released)(&held));
            if released { Ok(Standing::Released) } else { Err(conflict) }
        })
    }

    /// The Secrets that `owner` has here. This looks at all of its namespace's.
    pub fn owned_by(&self, owner: &Owner) -> Result<Vec<Key>, Failure> {
        let held = self.held.list(&owner.key.namespace).map_err(Failure::CacheUnavailable)?;
        Ok(held.into_iter().filter(|(_, held)| held.owner == *owner).map(|(key, _)| key).collect())
    }

    /// Sets the owner references of a Secret of `owner`'s, without touching its data.
    pub async fn tie(
        &self,
        key: &Key,
        owner: &Owner,
        references: &[OwnerReference],
    ) -> Result<(), ApiError> {
        if !matches!(self.held.get(key), Ok(Some(held)) if held.owner == *owner && !held.refers_to(references))
        {
            return Ok(());
        }
        let Some(found) = self.read(key, owner).await? else { return Ok(()) };
        let mut secret = found.clone();
        plan::set_references(&mut secret, owner.kind, references);
        if secret != found {
            self.kube.replace(&secret).await.map_err(|error| redacted(error, [&secret]))?;
        }
        Ok(())
    }

    /// Deletes a Secret of `owner`'s, if `removable` agrees on seeing it afresh. Returns whether
    /// there was one to delete.
    pub async fn remove(
        &self,
        key: &Key,
        owner: &Owner,
        removable: impl Fn(&Held) -> bool,
    ) -> Result<bool, ApiError> {
        let Some(found) = self.read(key, owner).await? else { return Ok(false) };
        if !Held::of(found.clone()).is_some_and(|held| removable(&held)) {
            return Ok(false);
        }
        self.kube.delete(&found).await.map_err(|error| redacted(error, [&found]))?;
        self.held.record_deletion(&found);
        Ok(true)
    }

    /// Whether `owner` has a Secret at `key`. One that the cache lacks may only have lost its label.
    pub async fn has(&self, key: &Key, owner: &Owner) -> Result<bool, Failure> {
        let held = self.held.get(key).map_err(Failure::CacheUnavailable)?;
        Ok(held.is_some_and(|held| held.owner == *owner) || self.read(key, owner).await?.is_some())
    }

    async fn read(&self, key: &Key, owner: &Owner) -> Result<Option<Secret>, ApiError> {
        let found = self.kube.get::<Secret>(key).await?;
        Ok(found.filter(|secret| self.instance.owner(secret.annotations()).as_ref() == Some(owner)))
    }
}

fn redacted<'a>(error: ApiError, secrets: impl IntoIterator<Item = &'a Secret>) -> ApiError {
    let values =
        secrets.into_iter().flat_map(|secret| secret.data.iter().flat_map(BTreeMap::values));
    error.redacting(values.flat_map(|value| {
        [BASE64_STANDARD.encode(&value.0), String::from_utf8_lossy(&value.0).into()]
    }))
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

/// For the hub's shelf.
impl From<Failure> for Blocked {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::CacheUnavailable(gap) => gap.into(),
            Failure::Api(error) => Problem::from(error).into(),
            Failure::Refused(problem) => problem.into(),
        }
    }
}
