//! The Repository controller: a current clone of each, made with its own credential.

pub mod credential;
pub mod spec;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use lanyard_api::condition::{ConditionStatus, READY};
use lanyard_api::porch::{Repository, RepositoryStatus};
use lanyard_net::GitAddress;
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::status::{Success, now};
use lanyard_runtime::{
    Action, Blocked, Change, Controller, Key, Operator, Problem, Reason, Retry, Task, spawn,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::catalog::Snapshot;
use crate::conditions::Conditions;
use crate::edit::Edit;
use crate::fence::require_lease;
use crate::git::{Author, BareClone, GitIdentity, PushError, Refs, Scratch};
use crate::settings::Settings;

const CALLS_TO_ONE_SERVER: usize = 16;

type Listener = Box<dyn Fn(&Change<()>) + Send + Sync>;

pub struct Repositories {
    operator: Operator,
    settings: Arc<Settings>,
    scratch: Arc<Scratch>,
    pub controller: Controller<Repository>,
    states: Mutex<HashMap<Key, RepositoryState>>,
    servers: Mutex<HashMap<String, Weak<Semaphore>>>,
    listeners: Mutex<Vec<Listener>>,
}

/// The result of the last sync of one Repository.
struct RepositoryState {
    /// Its UID and generation. What was fetched for one spec is never given out for another.
    version: Version,
    outcome: Result<Snapshot, Problem>,
    /// The clone, with the digest of its address and credential. It outlasts an outage.
    clone: Option<(Digest, Arc<BareClone>)>,
}

type Version = (Option<String>, Option<i64>);

/// Where a Repository puts a package.
#[derive(PartialEq)]
pub enum Location {
    /// See [`Layout::location`](crate::layout::Layout::location).
    At(String),
    /// The Repository does not exist, or its spec is not valid.
    Nowhere,
    /// The Repository cannot be read just now.
    Unknown,
}

/// A Repository that can be read.
#[derive(Clone)]
pub struct OpenRepository {
    pub key: Key,
    pub object: Arc<Repository>,
    pub snapshot: Snapshot,
}

impl OpenRepository {
    /// Who the operator's commits there are by.
    pub fn author(&self) -> Author {
        let git = self.object.spec.git.clone().unwrap_or_default();
        Author::new(&git.author, &git.email)
    }
}

impl Repositories {
    pub fn start(
        operator: &Operator,
        settings: &Arc<Settings>,
        scratch: &Arc<Scratch>,
    ) -> (Arc<Self>, Task) {
        let controller = Controller::start(operator, operator.watch_readable());
        let (queue, metrics) =
            (controller.queue.clone(), operator.metrics.reconciles("repository"));
        let (states, servers, listeners) = Default::default();
        let (operator, settings, scratch) = (operator.clone(), settings.clone(), scratch.clone());
        let this =
            Arc::new(Self { operator, settings, scratch, controller, states, servers, listeners });
        let serving = this.clone();
        // Calls are limited for each server instead, so that a hung one blocks no other.
        (
            this,
            spawn(async move {
                queue.run(metrics, usize::MAX, |key| serving.clone().reconcile(key)).await
            }),
        )
    }

    /// Calls `listener` when a Repository's refs, spec, labels or health change.
    pub fn listen(&self, listener: impl Fn(&Change<()>) + Send + Sync + 'static) {
        let listener = Arc::new(listener);
        let of_objects = listener.clone();
        self.controller.objects.listen(move |change| match *change {
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                of_objects(&Change::Object { key, old: None, new: None })
            }
            Change::Availability(place) => of_objects(&Change::Availability(place)),
        });
        self.listeners.lock().push(Box::new(move |change| listener(change)));
    }

    /// The Repository at `key`. The caller has made sure that it may be referred to.
    pub fn object(&self, key: &Key) -> Result<Arc<Repository>, Blocked> {
        let missing = || {
            Problem::new(Reason::RepositoryNotFound, format!("there is no Repository {key}"))
                .fix("create it")
        };
        Ok(self.controller.objects.get(key)?.ok_or_else(missing)?)
    }

    /// The same, with what was last seen of it. This never waits for a server.
    pub fn open(&self, key: &Key) -> Result<OpenRepository, Blocked> {
        let (object, states) = (self.object(key)?, self.states.lock());
        let state = states
            .get(key)
            .filter(|state| state.version == version_of(&object))
            .ok_or(Blocked::Waiting)?;
        let snapshot = state
            .outcome
            .as_ref()
            .map_err(|problem| problem.clone().about(format!("Repository {key}")))?;
        Ok(OpenRepository { key: key.clone(), object, snapshot: snapshot.latest() })
    }

    /// Where the spec of `repository` puts `package`.
    pub fn locate(&self, repository: &Key, package: &str) -> Location {
        let Ok(found) = self.controller.objects.get(repository) else { return Location::Unknown };
        let source = found.as_ref().map(|found| spec::source(&found.spec, &self.settings.guard));
        match source {
            Some(Ok((_, address, layout))) => Location::At(layout.location(&address, package)),
            Some(Err(_)) | None => Location::Nowhere,
        }
    }

    /// The Repositories that have a clone of the same Git repository as `address`.
    pub fn with_clone_of(&self, address: &GitAddress) -> Vec<Key> {
        let leads = |state: &RepositoryState| {
            state
                .clone
                .as_ref()
                .is_some_and(|clone| clone.1.address.identity() == address.identity())
        };
        self.states
            .lock()
            .iter()
            .filter(|(_, state)| leads(state))
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Notifies the listeners of refs that the variants' own fetch or push has moved.
    pub fn announce(&self, key: &Key) {
        let mut states = self.states.lock();
        let Some(RepositoryState { outcome: Ok(snapshot), .. }) = states.get_mut(key) else {
            return;
        };
        let (latest, before) = (snapshot.latest(), snapshot.clone());
        *snapshot = latest.clone();
        drop(states);
        if latest.tip() != before.tip() {
            self.controller.queue.push(key.clone());
        }
        if latest.refs != before.refs {
            self.notify(key);
        }
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        let repository = match self.controller.get(&key) {
            Ok(Some(repository)) => repository,
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Ok(None) | Err(Blocked::By(_)) => {
                self.states.lock().remove(&key);
                self.notify(&key);
                return Action::AwaitChange;
            }
        };
        let began = now();
        let mut clone = self.states.lock().get(&key).and_then(|state| state.clone.clone());
        let synced = self.sync(&key, &repository, &mut clone).await;
        let outcome = synced.clone().map(|(snapshot, _)| snapshot);
        let state =
            RepositoryState { version: version_of(&repository), outcome: outcome.clone(), clone };
        let visible = state.visible();
        let before = self.states.lock().insert(key.clone(), state);
        if before.is_none_or(|before| before.visible() != visible) {
            self.notify(&key);
        }

        let once = repository.spec.sync.as_ref().and_then(|sync| sync.run_once_at.clone());
        let until_once =
            once.as_ref().and_then(|once| Duration::try_from(once.0.duration_since(began.0)).ok());
        let until_once = until_once.filter(|wait| !wait.is_zero());
        let timed = synced
            .map(|(_, interval)| jitter(interval).min(until_once.unwrap_or(interval)))
            .map_err(with_retry);
        let next = timed
            .as_ref()
            .map_or_else(|problem| problem.retry.into(), |&wait| Action::RequeueAfter(wait));
        let reported = timed.map(|_| ready());
        if !self.operator.serves(&key.namespace) {
            return next;
        }
        let mut status = status(&repository, &outcome).await;
        if outcome.is_ok() && until_once.is_none() {
            status.observed_run_once_at = once;
        }
        next.sooner(self.controller.report(&repository, &reported, status).await)
    }

    async fn sync(
        &self,
        key: &Key,
        repository: &Repository,
        clone: &mut Option<(Digest, Arc<BareClone>)>,
    ) -> Result<(Snapshot, Duration), Problem> {
        let (git, address, layout) = spec::source(&repository.spec, &self.settings.guard)?;
        let interval = spec::interval(&repository.spec, self.settings.interval)?;
        let (credential, secret) =
            credential::read(&self.operator.hub, &key.namespace, git, address.transport).await?;
        let digest = Digest::of_parts([secret.as_ref(), address.to_string().as_bytes()]);
        let bare = match clone
            .take()
            .filter(|(known, bare)| *known == digest && !bare.needs_replacing())
        {
            Some((_, bare)) => bare,
            None => {
                let identity = GitIdentity::Operator { credential, server: self.server(&address) };
                Arc::new(BareClone::new(&self.scratch, address, identity)?)
            }
        };
        *clone = Some((digest, bare.clone()));
        let mut snapshot = Snapshot { refs: bare.refresh().await?, bare, layout };
        if snapshot.tip().is_err() && git.create_branch {
            let mut edit = Edit::new(&snapshot, Author::new(&git.author, &git.email));
            edit.create_branch().await?;
            require_lease(&self.operator)?;
            match edit.push().await {
                Ok(()) | Err(PushError::Raced) => snapshot = snapshot.latest(),
                Err(PushError::Refused(problem) | PushError::Failed(problem)) => {
                    return Err(problem);
                }
            }
        }
        snapshot.tip()?;
        Ok((snapshot, interval))
    }

    fn server(&self, address: &GitAddress) -> Arc<Semaphore> {
        let (mut servers, name) =
            (self.servers.lock(), format!("{}:{}", address.host, address.port));
        servers.retain(|_, server| server.strong_count() > 0);
        let known = servers.get(&name).and_then(Weak::upgrade);
        let server = known.unwrap_or_else(|| Arc::new(Semaphore::new(CALLS_TO_ONE_SERVER)));
        servers.insert(name, Arc::downgrade(&server));
        server
    }

    fn notify(&self, key: &Key) {
        self.listeners
            .lock()
            .iter()
            .for_each(|listener| listener(&Change::Object { key, old: None, new: None }));
    }
}

impl RepositoryState {
    /// The part that listeners are notified of when it changes.
    fn visible(&self) -> (Version, Result<Arc<Refs>, Problem>) {
        (self.version.clone(), self.outcome.clone().map(|snapshot| snapshot.refs))
    }
}

fn version_of(repository: &Repository) -> Version {
    (repository.metadata.uid.clone(), repository.metadata.generation)
}

/// Neither the server nor the Secret is watched, so only an invalid spec can wait for a change.
fn with_retry(problem: Problem) -> Problem {
    if problem.reason == Reason::InvalidSpec { problem } else { problem.retry(Retry::Backoff) }
}

fn ready() -> Success {
    Success { reason: "Ready", message: "the repository can be read".into() }
}

async fn status(repository: &Repository, outcome: &Result<Snapshot, Problem>) -> RepositoryStatus {
    let mut status = repository.status.clone().unwrap_or_default();
    let conditions = Conditions::of(repository);
    status.conditions = vec![match outcome {
        Ok(_) => conditions.make(READY, ConditionStatus::True, ready().reason, &ready().message),
        Err(problem) => conditions.not_ready(problem, "Error"),
    }];
    status.observed_generation = repository.metadata.generation;
    if let Ok(snapshot) = outcome
        && snapshot.tip().ok() != status.git_commit_hash.as_ref()
    {
        status.git_commit_hash = snapshot.tip().ok().cloned();
        status.package_count = snapshot
            .catalog()
            .on_branch()
            .await
            .ok()
            .and_then(|packages| packages.len().try_into().ok());
        status.last_full_sync_time = Some(now());
    }
    status
}
