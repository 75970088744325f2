//! `generate`: carries out the plan for an owner's generated values.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_runtime::{Blocked, Key, Kube, Operator, Problem, Queue, Reason, Retry};
use parking_lot::Mutex;

use super::plan::{Loss, Step, Survey, Update, Wanted, plan, time_left, unique_id};
use super::random;
use super::stored::{self, RECORD, Stored};
use super::watches::{EntryRead, Kept, SecretWatches, retried};
use crate::engine::budget::{Budgets, Standing};
use crate::engine::request::{GeneratedKey, Origin, SecretRequest};
use crate::engine::sources::Freshness;
use crate::engine::writer::{GENERATED_TYPE, GeneratedMark, redacted};

/// A new Secret takes three: to create it, to note its UID, and to find nothing left to do.
const MOST_STEPS: usize = 5;

/// A rotation is due by the wall clock, which a longer timer would drift from.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub struct Generator {
    hub: Kube,
    watches: SecretWatches<Stored>,
    /// For each owner whose values are lost, the annotation's value that gives them up. It is made
    /// up when the loss is seen, so neither Git nor a backup can hold it.
    loss_tokens: Mutex<HashMap<Key, String>>,
}

#[derive(Default)]
pub struct Generated {
    /// Each `generate` entry, by its index in the request.
    pub entries: BTreeMap<usize, EntryRead>,
    pub mark: Option<GeneratedMark>,
    pub next_rotation: Option<Duration>,
}

impl Generator {
    pub fn new(operator: &Operator, budgets: &Budgets, queue: &Queue<Key>) -> Self {
        Self {
            hub: operator.hub.clone(),
            watches: SecretWatches::new(operator, budgets, queue),
            loss_tokens: Mutex::default(),
        }
    }

    pub async fn read(
        &self,
        request: &SecretRequest,
        standing: Standing,
        survey: impl FnOnce() -> Survey + Send,
    ) -> Generated {
        let (mut indexes, mut keys) = (Vec::new(), Vec::new());
        for (index, item) in request.items.iter().enumerate() {
            if let Origin::Generated(key) = &item.origin {
                indexes.push(index);
                keys.push(key);
            }
        }
        if keys.is_empty() {
            self.forget(&request.owner().key);
            return Generated::default();
        }
        let (stored, freshness) = match self.settle(request, &keys, standing, survey).await {
            Ok(settled) => settled,
            Err(blocked) => {
                let blocked = |index| (index, EntryRead::blocked(blocked.clone()));
                return Generated {
                    entries: indexes.into_iter().map(blocked).collect(),
                    ..Generated::default()
                };
            }
        };
        self.loss_tokens.lock().remove(&request.owner().key);
        let reads = keys.iter().map(|entry| {
            let item = stored.items.get(&entry.key).cloned().ok_or(Blocked::Waiting);
            EntryRead { item, freshness }
        });
        let (record, now) = (stored.record.as_ref(), Timestamp::now());
        let next = keys.iter().filter_map(|entry| time_left(entry, record?, now)).min();
        Generated {
            entries: indexes.into_iter().zip(reads).collect(),
            mark: record.map(|record| record.mark()),
            next_rotation: next.map(|wait| wait.min(LONGEST_WAIT)),
        }
    }

    pub fn forget(&self, owner: &Key) {
        self.watches.retain(owner, |_| false);
        self.loss_tokens.lock().remove(owner);
    }

    /// The owner's Secret, once it holds every value and nothing is due.
    async fn settle(
        &self,
        request: &SecretRequest,
        keys: &[&GeneratedKey],
        standing: Standing,
        survey: impl FnOnce() -> Survey + Send,
    ) -> Result<(Arc<Stored>, Freshness), Blocked> {
        let owner = &request.owner().key;
        let (secret, now, survey) =
            (stored::key_of(owner), Timestamp::now(), LazyLock::new(survey));
        let regenerate = request.regenerate.as_deref().filter(|value| !value.is_empty());
        let accepts_loss = self.is_loss_token(owner, regenerate);
        let wanted = Wanted { keys, owner_uid: request.owner_uid(), regenerate, accepts_loss };
        for _ in 0..MOST_STEPS {
            let (seen, freshness) = self.watches.get_confirmed(request, &secret, standing).await?;
            if let Some(seen) = seen
                && plan(&wanted, Some(&*seen), || Survey::Pending, now) == Step::Keep
            {
                return Ok((seen, freshness));
            }
            // Anything else is decided on what the API server has, since a watch may be behind.
            let found = self.hub.get::<Secret>(&secret).await.map_err(retried)?;
            let stored = found.clone().map(Stored::of);
            let step = plan(&wanted, stored.as_ref(), || Survey::clone(&survey), now);
            let current = match step {
                Step::Keep => found,
                Step::Write(update) => self.write(&secret, found, update).await?,
                Step::AwaitSurvey => return Err(Blocked::Waiting),
                Step::Conflict => return Err(conflict(&secret).into()),
                Step::Lost(loss) => return Err(self.report(owner, &secret, loss).into()),
            };
            if let Some(current) = current {
                self.watches.record(current);
            }
        }
        let cause = format!("the Secret {} changes whenever it is read", secret.name);
        let problem = Problem::new(Reason::SecretConflict, cause)
            .fix(format!("let nothing else manage its annotation {RECORD}"));
        Err(problem.retry(Retry::Backoff).into())
    }

    /// One conditional write. `None` means that somebody else was first.
    async fn write(
        &self,
        key: &Key,
        found: Option<Secret>,
        update: Update,
    ) -> Result<Option<Secret>, Problem> {
        let exists = found.is_some();
        let mut secret = found.unwrap_or_else(|| Secret {
            metadata: key.metadata(),
            type_: Some(GENERATED_TYPE.to_owned()),
            ..Secret::default()
        });
        let before = secret.clone();
        let record = serde_json::json!(update.record).to_string();
        secret.annotations_mut().insert(RECORD.to_owned(), record);
        for (name, length) in &update.fresh {
            let value = ByteString(random::characters(*length)?);
            secret.data.get_or_insert_default().insert(name.clone(), value);
        }
        let written =
            if exists { self.hub.replace(&secret).await } else { self.hub.create(&secret).await };
        match written {
            Ok(written) => {
                if !update.fresh.is_empty() {
                    let keys = lanyard_runtime::text::commas(update.fresh.keys());
                    tracing::info!(secret = %key, keys, "generated values");
                }
                Ok(Some(written))
            }
            Err(error) if error.lost_race() => Ok(None),
            Err(error) => Err(retried(redacted(error, [&before, &secret]))),
        }
    }

    fn is_loss_token(&self, owner: &Key, value: Option<&str>) -> bool {
        self.loss_tokens.lock().get(owner).is_some_and(|token| Some(token.as_str()) == value)
    }

    fn report(&self, owner: &Key, secret: &Key, loss: Loss) -> Problem {
        let token = self.loss_tokens.lock().entry(owner.clone()).or_insert_with(unique_id).clone();
        let Key { namespace, name } = secret;
        let (cause, repair) = match loss {
            Loss::Secret { held_by } => (
                format!(
                    "the Secret {name}, which kept the generated values, is gone, and {held_by} may have their only copy"
                ),
                format!(
                    "restore it from a backup, or save each value in a file values/KEY and run \
                     `kubectl create secret generic {name} -n {namespace} --type={GENERATED_TYPE} --from-file=values`"
                ),
            ),
            Loss::Key(key) => (
                format!("the Secret {name} has no value for {key}, which workloads may be using"),
                format!("put it back with `kubectl edit secret {name} -n {namespace}`"),
            ),
        };
        Problem::new(Reason::GeneratedValueLost, cause).fix(format!(
            "{repair}; or, to replace all generated values everywhere, run \
             `kubectl annotate syncedsecret {} -n {namespace} --overwrite lanyard.dev/regenerate={token}`",
            owner.name
        ))
    }
}

fn conflict(secret: &Key) -> Problem {
    let cause = format!(
        "generated values are kept in the Secret {}, and one of that name has another type",
        secret.name
    );
    Problem::new(Reason::SecretConflict, cause)
        .fix(format!("create it again with --type={GENERATED_TYPE}, or rename this SyncedSecret"))
}
