//! Our Secrets on one cluster.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::mirror::Watch;
use lanyard_runtime::{
    ApiError, Blocked, Change, Fault, Gap, Key, Kind, Kube, Mirror, Operator, Problem, Queue,
};

use super::draft::fingerprint;
use super::{Draft, Instance, Owner, OwnerKind, Placement, Stamp, plan};

/// How often a write that lost a race is planned anew before the pass gives up.
const ATTEMPTS: usize = 3;

/// Watches only the Secrets that carry our label, and keeps none of their data.
pub struct Shelf {
    kube: Kube,
    instance: Instance,
    held: Mirror<Secret, Held>,
}

/// Enough of a Secret to tell, without a request, that it needs no change.
pub struct Held {
    pub owner: Owner,
    fingerprint: Digest,
    /// Of the owner's whole mark, which also names the hub and the instance.
    mark: Digest,
    stamp: Option<Stamp>,
    /// The UIDs in the references to owners of the owner's kind.
    references: Vec<String>,
}

/// Why a Secret is not as it should be.
#[derive(Debug)]
pub enum Failure {
    Gap(Gap),
    Api(ApiError),
    Refused(Problem),
}

impl Shelf {
    pub fn start(operator: &Operator, watch: Watch) -> Self {
        let instance = Instance::of(operator);
        let kube = watch.kube.clone();
        let held = Mirror::keeping(Watch { labels: &instance.selector(), ..watch }, Held::of);
        Self { kube, instance, held }
    }

    /// Calls `listener` whenever somebody else touches one of our Secrets, or a gap changes.
    pub fn listen(&self, listener: impl Fn(&Change<Held>) + Send + Sync + 'static) {
        self.held.listen(listener);
    }

    /// Pushes the owner of a touched Secret, if it is of `kind`, and all `owners` when a gap changes.
    pub fn wake_owners<K: Kind, T: Send + Sync + 'static>(
        &self,
        kind: OwnerKind,
        owners: &Mirror<K, T>,
        queue: &Queue<Key>,
    ) {
        let (owners, queue) = (owners.finder(), queue.clone());
        self.listen(move |change| match change {
            Change::Object { old, new, .. } => {
                let owners = old.iter().chain(new).map(|held| &held.owner);
                queue.extend(
                    owners.filter(|owner| owner.kind == kind).map(|owner| owner.key.clone()),
                );
            }
            Change::Gap(_) => queue.extend(owners.keys(|key, _| change.touches(&key.namespace))),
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
        if held.as_ref().is_some_and(|held| held.matches(&self.instance, draft, placement)) {
            return Ok(());
        }
        let mut attempt = 0;
        loop {
            attempt += 1;
            let blind = likely_new && held.is_none() && attempt == 1;
            let found = if blind { None } else { self.kube.get::<Secret>(&key).await? };
            let written = match found {
                None => self.kube.create(&plan::create(&self.instance, draft, placement)).await,
                Some(found) => match plan::update(&self.instance, &found, draft, placement)
                    .map_err(Failure::Refused)?
                {
                    Some(secret) => self.kube.replace(&secret).await,
                    None => return Ok(()),
                },
            };
            match written {
                Err(ApiError { fault: Fault::Conflict(_), .. }) if attempt < ATTEMPTS => {}
                written => {
                    self.held.wrote(written?);
                    tracing::debug!(secret = %key, "wrote a Secret");
                    return Ok(());
                }
            }
        }
    }

    /// The Secrets that `owner` has here. This looks at all of them.
    pub fn owned_by(&self, owner: &Owner) -> Vec<Key> {
        self.held.keys(|key, held| held.owner == *owner && key.namespace == owner.key.namespace)
    }

    /// Sets the owner references of a Secret of `owner`'s, without touching its data.
    pub async fn tie(
        &self,
        key: &Key,
        owner: &Owner,
        references: &[OwnerReference],
    ) -> Result<(), ApiError> {
        if matches!(self.held.get(key), Ok(Some(held)) if held.refers_to(references)) {
            return Ok(());
        }
        let Some(found) = self.read(key, owner).await? else { return Ok(()) };
        let mut secret = found.clone();
        plan::set_references(&mut secret, owner.kind, references);
        if secret != found {
            self.held.wrote(self.kube.replace(&secret).await?);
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
            self.kube.delete(&found).await?;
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

impl Held {
    fn of(secret: Secret) -> Option<Self> {
        let owner = Owner::claimed_by(&secret)?;
        let references = secret.owner_references().iter();
        let references = references.filter(|it| OwnerKind::named(&it.kind) == Some(owner.kind));
        Some(Self {
            fingerprint: fingerprint(&secret),
            mark: Digest::of(secret.annotations().get(super::marks::OWNER)?.as_bytes()),
            stamp: Stamp::read(secret.annotations()),
            references: references.map(|reference| reference.uid.clone()).collect(),
            owner,
        })
    }

    /// Whether it is a copy that a record with `stamp` knows of. A hub that is in its own
    /// inventory may hold one Secret as both copy and original, and that is not the record's.
    pub fn is_copy_under(&self, stamp: &Stamp) -> bool {
        self.references.is_empty() && self.stamp.as_ref().is_some_and(|own| stamp.remembers(own))
    }

    /// Whether it is an original, and no copy, that goes when the owner with `uid` goes.
    pub fn depends_on(&self, uid: &str) -> bool {
        self.stamp.is_none() && self.references.iter().any(|reference| reference == uid)
    }

    fn refers_to(&self, references: &[OwnerReference]) -> bool {
        self.references.len() == references.len()
            && references.iter().all(|it| self.references.contains(&it.uid))
    }

    fn matches(&self, instance: &Instance, draft: &Draft, placement: Placement) -> bool {
        let placed = match placement {
            Placement::Local(references) => self.refers_to(references),
            Placement::Copy(stamp) => self.stamp.as_ref() == Some(stamp),
        };
        placed
            && self.fingerprint == draft.fingerprint
            && self.mark == Digest::of(instance.mark(&draft.shape.owner).as_bytes())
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
