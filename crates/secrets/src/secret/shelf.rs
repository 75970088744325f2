//! Our Secrets on one cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_runtime::mirror::Watch;
use lanyard_runtime::{
    ApiError, Blocked, Change, Fault, Gap, Key, Kind, Kube, Mirror, Operator, Problem, Queue,
};
use parking_lot::Mutex;

use super::drift::{Before, Drift};
use super::marks::RESTART_PENDING;
use super::standing::{self, Standing};
use super::{Draft, Held, Instance, Owner, OwnerKind, PendingRestart, Placement, plan};

/// How often a write that lost a race is planned anew before the pass gives up.
const ATTEMPTS: usize = 3;

/// Secrets that change in one poll should cost a workload that uses them all one restart.
const RESTART_DELAY: Duration = Duration::from_millis(500);

/// Watches only the Secrets that carry our label, and keeps none of their data.
pub struct Shelf {
    kube: Kube,
    instance: Instance,
    held: Mirror<Secret, Held>,
    drift: Arc<Mutex<Drift>>,
    /// Whether a change of data is marked, so that workloads restart for it.
    restarts: bool,
    marked: Queue<Key>,
}

/// Why a Secret is not as it should be.
#[derive(Debug)]
pub enum Failure {
    Gap(Gap),
    Api(ApiError),
    Refused(Problem),
}

impl Shelf {
    pub fn start(operator: &Operator, watch: Watch, restarts: bool) -> Self {
        let instance = Instance::of(operator);
        let kube = watch.kube.clone();
        let held = Mirror::keeping(Watch { labels: &instance.selector(), ..watch }, Held::of);
        let shelf = Self {
            kube,
            instance,
            held,
            drift: Arc::default(),
            restarts,
            marked: Queue::default(),
        };
        if restarts {
            shelf.follow_changes();
        }
        shelf
    }

    /// Notices drift, and marks that an earlier leader left.
    fn follow_changes(&self) {
        let (finder, drift, marked) = (self.held.finder(), self.drift.clone(), self.marked.clone());
        let due =
            move |key: &Key| marked.push_within(Key::cluster_scoped(&key.namespace), RESTART_DELAY);
        self.listen(move |change| match *change {
            Change::Gap(_) => finder.keys(|_, held| held.restart.is_some()).iter().for_each(&due),
            // A new mark is a write of ours, seen before its reply or in place of one.
            Change::Object { key, old, new: Some(new) }
                if new.restart.is_some() && old.is_none_or(|old| old.restart != new.restart) =>
            {
                drift.lock().ended(key);
                due(key);
            }
            Change::Object { key, old: Some(old), new }
                if new.is_none_or(|new| new.fingerprint.data != old.fingerprint.data) =>
            {
                let owed =
                    old.restart.as_ref().filter(|_| new.is_none()).map(|it| it.change.clone());
                drift.lock().began(key, Before { data: old.fingerprint.data, owed });
            }
            Change::Object { .. } | Change::Unreadable { .. } => {}
        });
    }

    /// The cluster.
    pub fn kube(&self) -> &Kube {
        &self.kube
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
        owners: &Mirror<K>,
        queue: &Queue<Key>,
        owner_of: fn(&Key, &K) -> Option<Key>,
    ) {
        let (owners, queue) = (owners.finder(), queue.clone());
        self.listen(move |change| match change {
            Change::Object { old, new, .. } => {
                let owners = old.iter().chain(new).map(|held| &held.owner);
                queue.extend(
                    owners.filter(|owner| owner.kind == kind).map(|owner| owner.key.clone()),
                );
            }
            Change::Unreadable { .. } | Change::Gap(_) => queue.extend(
                owners.find(|key, it| owner_of(key, it).filter(|_| change.touches(&key.namespace))),
            ),
        });
    }

    /// Makes the Secret match `draft`. With `likely_new` it tries creating before it looks.
    pub async fn ensure(
        &self,
        draft: &Draft,
        placement: Placement<'_>,
        likely_new: bool,
    ) -> Result<(), Failure> {
        let key = draft.shape.key();
        let held = self.held.get(&key).map_err(Failure::Gap)?;
        let settled =
            self.drift.lock().before(&key).is_none_or(|it| it.data == draft.fingerprint.data);
        if !settled
            || !held.as_ref().is_some_and(|held| held.matches(&self.instance, draft, placement))
        {
            let mut result = self.write(draft, placement, likely_new && held.is_none()).await;
            for _ in 1..ATTEMPTS {
                if let Err(Failure::Api(ApiError { fault: Fault::Conflict(_), .. })) = result {
                    result = self.write(draft, placement, false).await;
                }
            }
            result?;
        }
        // The next edit may have been seen already, while the reply to our write was on its way.
        let edited = matches!(self.held.get(&key), Ok(Some(held)) if held.fingerprint.data != draft.fingerprint.data);
        let mut drift = self.drift.lock();
        drift.ended(&key);
        if self.restarts && edited && !draft.frozen {
            drift.began(&key, Before { data: draft.fingerprint.data, owed: None });
        }
        Ok(())
    }

    async fn write(
        &self,
        draft: &Draft,
        placement: Placement<'_>,
        blind: bool,
    ) -> Result<(), Failure> {
        let key = draft.shape.key();
        let found = if blind { None } else { self.kube.get::<Secret>(&key).await? };
        let standing = found
            .as_ref()
            .map(|found| Standing::of(&self.instance, found, &draft.shape.owner, placement));
        let found = found.as_ref().zip(standing.transpose()?);
        let mut secret = match found {
            Some((found, standing)) => {
                plan::update(&self.instance, found, standing, draft, placement)?
            }
            None => plan::create(&self.instance, draft, placement),
        };
        let before = self.drift.lock().before(&key);
        let changes = self.restarts
            && standing::changes_data(found, before.as_ref().map(|it| it.data), draft);
        let mark =
            changes.then(PendingRestart::new_change).or(before.and_then(|before| before.owed));
        let marking = mark.is_some();
        secret.annotations_mut().extend(mark.map(|mark| (RESTART_PENDING.to_owned(), mark)));
        let written = match found {
            Some((found, _)) if *found == secret => return Ok(()),
            Some(_) => self.kube.replace(&secret).await,
            None => self.kube.create(&secret).await,
        };
        let written = written.map_err(|error| {
            redacted(error, found.iter().map(|(found, _)| *found).chain([&secret]))
        })?;
        tracing::debug!(secret = %key, "wrote a Secret");
        // The echo of a handover is left to wake the former owner.
        if !matches!(found, Some((_, Standing::HandedOver))) {
            self.held.wrote(written);
        }
        if marking {
            self.marked.push_within(Key::cluster_scoped(key.namespace), RESTART_DELAY);
        }
        Ok(())
    }

    /// The namespaces in which some Secret has been marked.
    pub fn marked_namespaces(&self) -> &Queue<Key> {
        &self.marked
    }

    /// The marks in `namespace`, by the Secret's name.
    pub fn pending_restarts(&self, namespace: &str) -> BTreeMap<String, PendingRestart> {
        let here =
            |key: &Key, held: &Held| held.restart.clone().filter(|_| key.namespace == namespace);
        self.held
            .finder()
            .find(|key, held| here(key, held).map(|it| (key.name.clone(), it)))
            .into_iter()
            .collect()
    }

    /// Takes the mark of `change` off a Secret. That of a later change stays.
    pub async fn unmark(&self, key: &Key, change: &str) -> Result<(), ApiError> {
        let Some(mut secret) = self.kube.get::<Secret>(key).await? else { return Ok(()) };
        if secret.annotations_mut().remove(RESTART_PENDING).is_some_and(|mark| mark == change) {
            // Not taken into the mirror, where it could hide an edit that came just before it.
            self.kube.replace(&secret).await.map_err(|error| redacted(error, [&secret]))?;
        }
        Ok(())
    }

    /// The Secrets that `owner` has here. This looks at all of its namespace's.
    pub fn owned_by(&self, owner: &Owner) -> Result<Vec<Key>, Failure> {
        let held = self.held.list(&owner.key.namespace).map_err(Failure::Gap)?;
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

    /// Deletes a Secret of `owner`'s, if `removable` agrees on seeing it afresh.
    pub async fn remove(
        &self,
        key: &Key,
        owner: &Owner,
        removable: impl Fn(&Held) -> bool,
    ) -> Result<(), ApiError> {
        let Some(found) = self.read(key, owner).await? else { return Ok(()) };
        if Held::of(found.clone()).is_some_and(|held| removable(&held)) {
            self.kube.delete(&found).await.map_err(|error| redacted(error, [&found]))?;
            self.held.deleted(&found);
            tracing::info!(secret = %key, %owner, "removed a Secret that is no longer asked for");
        }
        Ok(())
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
            Failure::Gap(gap) => gap.into(),
            Failure::Api(error) => Problem::from(error).into(),
            Failure::Refused(problem) => problem.into(),
        }
    }
}
