//! Secrets that Deployments ask for by annotation.
//!
//! Several Deployments may ask for the same Secret, so the unit of a reconcile is the Secret.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{Resource, ResourceExt};
use lanyard_api::lanyard::REFRESH;
use lanyard_api::onepassword::ITEM_PATH;
use lanyard_runtime::cache::Edit;
use lanyard_runtime::{
    Action, Blocked, Cache, CacheUnavailable, Key, Kube, Problem, Queue, Reason, Reporter, Task,
};
use parking_lot::Mutex;

use super::adoption::{self, OLD_FINALIZER};
use super::tokens::Tokens;
use super::{annotations, item_secret};
use crate::engine::outcome::SyncOutcome;
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::request::{Recheck, SecretRequest};
use crate::engine::restart::workload::{Deployment, Workload};
use crate::engine::sources::{Item, Poller, Sources};
use crate::engine::writer::{Adoption, History, SecretMeta, StringMap};
use crate::engine::{Engine, SecretKind, SecretPipeline};

/// A Deployment that is younger than this is taken to be waiting for its first Secret.
const NEW_DEPLOYMENT: SignedDuration = SignedDuration::from_secs(60);

struct AnnotatedDeployments {
    tokens: Arc<Tokens>,
}

/// The Deployments that ask for one Secret.
struct DeploymentGroup {
    secret: Key,
    /// Its annotations decide which item the Secret holds.
    oldest: Arc<Deployment>,
    all: Vec<Arc<Deployment>>,
    history: History,
}

impl SecretKind for AnnotatedDeployments {
    type Resource = Deployment;
    type Object = DeploymentGroup;
    /// Each Deployment, with its problem if it has one.
    type Status = Vec<(Arc<Deployment>, Option<Problem>)>;

    const KIND: OwnerKind = OwnerKind::Deployment;
    const ADOPTION: Adoption = adoption::FOR_DEPLOYMENTS;
    const IS_NAMED_AFTER_OWNER: bool = true;

    fn request(&self, group: &DeploymentGroup) -> SecretRequest {
        let DeploymentGroup { secret, oldest, all, history } = group;
        let secret = SecretMeta {
            owner: SecretOwner::new(Self::KIND, secret.clone()),
            name: secret.name.clone(),
            type_: None,
            labels: StringMap::new(),
            annotations: declaration(oldest),
        };
        let path = item_path(oldest).unwrap_or_default();
        let mut request = item_secret::request(secret, oldest.object_ref(&()), &path, *history);
        request.owner_references = all.iter().filter_map(|member| member.owner_ref(&())).collect();
        request.refresh = oldest.annotations().get(REFRESH).cloned();
        // A newcomer must become an owner even while there is no data to write.
        request.past.recheck = Recheck::OwnerReferences;
        request
    }

    fn status(&self, group: &DeploymentGroup, sync: &SyncOutcome) -> Option<Self::Status> {
        let problem = match sync.result() {
            Ok(_) => None,
            Err(Blocked::By(problem)) => Some(problem),
            Err(Blocked::Waiting) => return None,
        };
        let path = item_path(&group.oldest);
        let overruled = || {
            let (secret, oldest) = (&group.secret.name, group.oldest.name_any());
            let cause = format!("Secret {secret} follows the item of Deployment {oldest}");
            Problem::new(Reason::SecretConflict, cause).fix("choose another item-name")
        };
        let with_problem = |member: &Arc<Deployment>| {
            let is_overruled = item_path(member) != path;
            (member.clone(), if is_overruled { Some(overruled()) } else { problem.clone() })
        };
        Some(group.all.iter().map(with_problem).collect())
    }

    async fn poller(&self, sources: &Sources, source: &Key) -> Result<Arc<Poller>, Blocked> {
        self.tokens.poller(sources, source).await
    }

    fn annotations_for(item: &Item) -> StringMap {
        item_secret::annotations_for(item)
    }
}

struct DeploymentController {
    hub: Kube,
    /// Only those that ask for a Secret, or that still have the old operator's finalizer.
    cache: Cache<Deployment>,
    /// The Secrets that were first asked for while this operator was watching.
    newly_asked: Arc<Mutex<HashSet<Key>>>,
    pipeline: SecretPipeline<AnnotatedDeployments>,
    reporter: Reporter,
}

/// Runs until the tasks are dropped.
pub fn start(engine: &Arc<Engine>, tokens: Arc<Tokens>) -> [Task; 2] {
    let operator = &engine.operator;
    let (secrets, deployments) = (Queue::default(), Queue::default());
    let this = Arc::new(DeploymentController {
        hub: operator.hub.clone(),
        cache: Cache::bounded(operator.watch(operator.scope.watch.clone()), keep),
        newly_asked: Arc::default(),
        pipeline: SecretPipeline::new(engine, AnnotatedDeployments { tokens }, &secrets),
        reporter: Reporter::new(operator),
    });
    this.follow(secrets.clone(), deployments.clone());
    let metrics = |name| operator.metrics.reconciles(name);
    [
        secrets.serve(
            metrics("deployment-secret"),
            this.clone(),
            DeploymentController::reconcile_secret,
        ),
        deployments.serve(metrics("deployment"), this, DeploymentController::reconcile_deployment),
    ]
}

impl DeploymentController {
    fn follow(&self, secrets: Queue<Key>, deployments: Queue<Key>) {
        let (finder, newly_asked) = (self.cache.finder(), self.newly_asked.clone());
        self.cache.listen_for_edits(move |edit| match *edit {
            Edit::Known { key, old, new } => {
                let [before, now] = [old, new].map(|deployment| secret_of(key, deployment?));
                newly_asked.lock().extend(now.clone().filter(|_| now != before));
                secrets.extend(before.into_iter().chain(now));
                deployments.push(key.clone());
            }
            Edit::Unknown(place) => {
                let asked = finder.find(secret_of).into_iter();
                secrets.extend(asked.filter(|key| place.is_none_or(|only| key.namespace == only)));
                deployments.extend(finder.keys_in(place, |_, _| true));
            }
        });
    }

    /// Releases the old operator's finalizer, and forgets the problem of one that no longer asks.
    async fn reconcile_deployment(self: Arc<Self>, key: Key) -> Action {
        let deployment = match self.cache.get(&key) {
            Ok(deployment) => deployment,
            Err(CacheUnavailable::NotWatched(_)) => None,
            Err(_) => return Action::AwaitChange,
        };
        if deployment.as_ref().is_none_or(|deployment| secret_of(&key, deployment).is_none()) {
            self.reporter.forget(&key);
        }
        let Some(deployment) = deployment else { return Action::AwaitChange };
        OLD_FINALIZER.release(&self.hub, &self.cache, &deployment).await
    }

    async fn reconcile_secret(self: Arc<Self>, secret: Key) -> Action {
        let group = match self.group(&secret) {
            Ok(Some(group)) => group,
            Err(Blocked::Waiting) => return Action::AwaitChange,
            // The garbage collector removes the Secret with its last owner.
            Ok(None) => return self.stop(&secret),
            Err(Blocked::By(problem)) => {
                let listed = self.cache.list_partly(&secret.namespace);
                for (key, deployment) in listed.into_iter().flat_map(|listed| listed.readable) {
                    if secret_of(&key, &deployment).as_ref() == Some(&secret) {
                        self.report(&deployment, Some(&problem)).await;
                    }
                }
                return self.stop(&secret);
            }
        };
        let (problems, action) = self.pipeline.reconcile(&group, |_| None).await;
        for (deployment, problem) in problems.unwrap_or_default() {
            self.report(&deployment, problem.as_ref()).await;
        }
        action
    }

    fn stop(&self, secret: &Key) -> Action {
        self.pipeline.stop(secret);
        self.newly_asked.lock().remove(secret);
        Action::AwaitChange
    }

    fn group(&self, secret: &Key) -> Result<Option<DeploymentGroup>, Blocked> {
        let mut listed = self.cache.list(&secret.namespace)?;
        listed.retain(|(key, deployment)| secret_of(key, deployment).as_ref() == Some(secret));
        let mut all = Vec::from_iter(listed.into_iter().map(|(_, deployment)| deployment));
        all.sort_by_key(|deployment| deployment.creation_timestamp());
        let Some(oldest) = all.first().cloned() else { return Ok(None) };

        // A Deployment has no status that says whether it has had the Secret.
        let age = oldest.creation_timestamp().map(|time| Timestamp::now().duration_since(time.0));
        let is_new = self.newly_asked.lock().contains(secret) || age < Some(NEW_DEPLOYMENT);
        let history = if is_new { History::Unwritten } else { History::Written };
        Ok(Some(DeploymentGroup { secret: secret.clone(), oldest, all, history }))
    }

    /// A Deployment has no status for us, so it gets events, under the old operator's reasons.
    async fn report(&self, deployment: &Deployment, problem: Option<&Problem>) {
        let reference = deployment.object_ref(&());
        if self.reporter.track(&reference, problem)
            && let Some(problem) = problem
        {
            let reason = match problem.reason {
                Reason::RateLimited => "RateLimited",
                _ => "ReconcileError",
            };
            self.reporter.warn(reference, reason, problem).await;
        }
    }
}

/// What the cache keeps of a Deployment.
fn keep(mut deployment: Deployment) -> Option<Deployment> {
    deployment.spec.template.spec = Default::default();
    let asks = secret_of(&Key::of(&deployment), &deployment).is_some();
    (asks || OLD_FINALIZER.is_on(&deployment)).then_some(deployment)
}

/// The Secret that the Deployment at `key` asks for.
fn secret_of(key: &Key, deployment: &Deployment) -> Option<Key> {
    let asks = deployment.metadata.deletion_timestamp.is_none() && item_path(deployment).is_some();
    let name =
        annotations::declared_secret(deployment.annotations(), deployment.template_annotations());
    name.filter(|_| asks).map(|name| Key::new(&key.namespace, name))
}

fn item_path(deployment: &Deployment) -> Option<String> {
    declaration(deployment).remove(ITEM_PATH)
}

fn declaration(deployment: &Deployment) -> StringMap {
    annotations::declaration(deployment.annotations(), deployment.template_annotations())
}
