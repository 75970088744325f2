//! Secrets that Deployments ask for by annotation.
//!
//! A pass is over a Secret, not a Deployment, since several may ask for the same one.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::{Resource, ResourceExt};
use lanyard_api::onepassword::ITEM_PATH;
use lanyard_runtime::{
    Action, Blocked, Cache, Change, Key, Problem, Queue, Reason, Reporter, Task,
};
use parking_lot::Mutex;

use super::tokens::{self, Tokens};
use super::{Request, Served, Server, has_finalizer};
use crate::Engine;
use crate::engine::restart::workload::{Deployment, Workload};
use crate::engine::writer::{History, Owner, OwnerKind, Shape};
use crate::sources::REFRESH;

/// A Deployment that is younger than this is taken to be waiting for its first Secret.
const NEW_DEPLOYMENT: SignedDuration = SignedDuration::from_secs(60);

struct Deployments {
    /// Only those that ask for a Secret, or that still have the old operator's finalizer.
    cache: Cache<Deployment>,
    /// The Secrets that were first asked for while this operator was watching.
    newly_asked: Arc<Mutex<HashSet<Key>>>,
    server: Server,
    reporter: Reporter,
}

pub fn start(engine: &Engine, tokens: Arc<Tokens>) -> [Task; 2] {
    let Engine { operator, sources, shelf, .. } = engine;
    let cache = Cache::keeping(operator.watch(operator.scope.watch.clone()), keep);
    let (secrets, deployments) = (Queue::default(), Queue::default());

    let (finder, wake_secrets, wake_deployments) =
        (cache.finder(), secrets.clone(), deployments.clone());
    let newly_asked = Arc::<Mutex<HashSet<Key>>>::default();
    let asked = newly_asked.clone();
    cache.listen(move |change| match change {
        Change::Object { key, old, new } => {
            let [before, now] = [old, new].map(|it| it.and_then(|it| secret_of(key, it)));
            asked.lock().extend(now.filter(|now| Some(now) != before.as_ref()));
            wake_secrets
                .extend(old.iter().chain(new).filter_map(|deployment| secret_of(key, deployment)));
            wake_deployments.push((*key).clone());
        }
        Change::Unreadable { .. } | Change::Availability(_) => {
            wake_secrets.extend(finder.find(secret_of));
            wake_deployments.extend(finder.keys(|_, _| true));
        }
    });
    let (finder, wake_secrets) = (cache.finder(), secrets.clone());
    sources.listen(move |change| {
        let served = |key: &Key| change.concerns(&tokens::source_of(&key.namespace));
        wake_secrets.extend(
            finder.find(|key, deployment| served(key).then(|| secret_of(key, deployment))?),
        );
    });
    shelf.wake_owners(OwnerKind::Deployment, &cache, &secrets, secret_of);

    let server = Server::new(engine, tokens, &secrets);
    let this =
        Arc::new(Deployments { cache, newly_asked, server, reporter: Reporter::new(operator) });
    [
        secrets.serve(
            operator.metrics.reconciles("deployment-secret"),
            this.clone(),
            Deployments::sync,
        ),
        deployments.serve(operator.metrics.reconciles("deployment"), this, Deployments::tidy),
    ]
}

impl Deployments {
    async fn tidy(self: Arc<Self>, key: Key) -> Action {
        let Ok(deployment) = self.cache.get(&key) else { return Action::AwaitChange };
        if deployment.as_ref().is_none_or(|it| secret_of(&key, it).is_none()) {
            self.reporter.forget(&key);
        }
        match deployment.filter(|deployment| has_finalizer(&**deployment)) {
            Some(deployment) => self.server.release(&self.cache, &deployment).await,
            None => Action::AwaitChange,
        }
    }

    async fn sync(self: Arc<Self>, secret: Key) -> Action {
        let listed = match self.cache.list(&secret.namespace).map_err(Blocked::from) {
            Err(Blocked::Waiting) => return Action::AwaitChange,
            listed => listed.unwrap_or_default(),
        };
        let askers =
            listed.into_iter().filter(|(key, it)| secret_of(key, it).as_ref() == Some(&secret));
        let mut askers: Vec<_> = askers.map(|(_, deployment)| deployment).collect();
        askers.sort_by_key(|deployment| deployment.creation_timestamp());
        // With nobody left, the Secret goes by its last owner reference.
        let Some(first) = askers.first() else {
            self.server.forget(&secret);
            self.newly_asked.lock().remove(&secret);
            return Action::AwaitChange;
        };

        let annotations = first.declaration();
        let path = annotations.get(ITEM_PATH).cloned().unwrap_or_default();
        let references: Vec<_> =
            askers.iter().filter_map(|deployment| deployment.owner_ref(&())).collect();
        let owner = Owner { kind: OwnerKind::Deployment, key: secret.clone() };
        let shape = Shape {
            owner: owner.clone(),
            name: secret.name.clone(),
            type_: None,
            labels: [].into(),
            annotations,
        };
        let refresh = first.annotations().get(REFRESH);
        // A Deployment has no status that says whether it has had the Secret.
        let age = first.creation_timestamp().map(|it| Timestamp::now().duration_since(it.0));
        let is_new = self.newly_asked.lock().contains(&secret) || age < Some(NEW_DEPLOYMENT);
        let history = if is_new { History::Unwritten } else { History::Written };
        let request = Request { shape, path: &path, references: &references, refresh, history };
        let Served { outcome, mut next } = self.server.serve(request).await;

        // A newcomer must become an owner even while there is no data to write.
        if outcome.is_err()
            && self.server.engine.shelf.tie(&secret, &owner, &references).await.is_err()
        {
            next = Action::Retry;
        }
        let problem = match outcome {
            Ok(_) => None,
            Err(Blocked::By(problem)) => Some(problem),
            Err(Blocked::Waiting) => return next,
        };
        for deployment in &askers {
            let overruled = (deployment.declaration().get(ITEM_PATH) != Some(&path)).then(|| {
                let message = format!(
                    "Secret {} follows the item of Deployment {}; choose another item-name",
                    secret.name,
                    first.name_any()
                );
                Problem::new(Reason::SecretConflict, message)
            });
            self.report(deployment, overruled.as_ref().or(problem.as_ref())).await;
        }
        next
    }

    /// A Deployment has no status for us, so it gets events, under the old operator's reasons.
    async fn report(&self, deployment: &Deployment, problem: Option<&Problem>) {
        let reference = deployment.object_ref(&());
        if self.reporter.track(&reference, problem)
            && let Some(problem) = problem
        {
            let reason = if problem.reason == Reason::RateLimited {
                "RateLimited"
            } else {
                "ReconcileError"
            };
            self.reporter.warn(reference, reason, problem).await;
        }
    }
}

fn keep(mut deployment: Deployment) -> Option<Deployment> {
    deployment.spec.template.spec = Default::default();
    (has_finalizer(&deployment) || secret_of(&Key::of(&deployment), &deployment).is_some())
        .then_some(deployment)
}

/// The Secret that the Deployment at `key` asks for.
fn secret_of(key: &Key, deployment: &Deployment) -> Option<Key> {
    let asks = deployment.metadata.deletion_timestamp.is_none()
        && deployment.declaration().contains_key(ITEM_PATH);
    deployment.declared_secret().filter(|_| asks).map(|name| Key::new(&key.namespace, name))
}
