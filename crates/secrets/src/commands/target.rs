//! Reading and annotating the one SyncedSecret that a command names.

use std::time::Duration;

use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::conflict::COMMAND_ATTEMPTS;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::text::some_of;
use lanyard_runtime::{AnyMetadata, ApiError, Fault, Key, Kube};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::advice::Advice;
use super::error::CommandError;
use super::object::Observed;

/// How long one read is repeated while the hub cannot be reached.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(500);

/// One SyncedSecret on a hub.
pub struct Target {
    pub(super) hub: Kube,
    pub(super) advice: Advice,
}

impl Target {
    /// `flags` are those by which the caller chose the hub.
    pub fn new(hub: Kube, flags: HubFlags, key: Key) -> Self {
        Self { hub, advice: Advice { key, flags } }
    }

    pub(super) fn key(&self) -> &Key {
        &self.advice.key
    }

    /// A failure that is about this object.
    pub(super) fn failure(&self, text: impl std::fmt::Display) -> CommandError {
        CommandError::Failed(self.advice.about(text))
    }

    /// Reads the object. If there is none, the error names those that may have been meant.
    pub(super) async fn find(&self) -> Result<Observed, CommandError> {
        if let Some(object) = self.read().await? {
            return Ok(object);
        }
        let (Key { namespace, name }, kind) = (self.key(), ApiResource::erase::<SyncedSecret>(&()));
        let hint = match self.hub.list_as::<AnyMetadata>(&kind, Some(namespace), "").await {
            Ok(others) => hint(name, &Vec::from_iter(others.iter().map(ResourceExt::name_any))),
            Err(_) => "check the name and -n".to_owned(),
        };
        let message = format!("there is no SyncedSecret {name} in namespace {namespace}; {hint}");
        Err(CommandError::Failed(message))
    }

    pub(super) async fn read(&self) -> Result<Option<Observed>, ApiError> {
        let started = Instant::now();
        loop {
            match self.hub.get(self.key()).await {
                Err(error) if is_unreachable(&error) && started.elapsed() < PATIENCE => {
                    sleep(PAUSE).await;
                }
                read => return read,
            }
        }
    }

    /// What was `found`, if that is still the object that was read `before`.
    pub(super) fn same(
        &self,
        before: &Observed,
        found: Option<Observed>,
    ) -> Result<Observed, CommandError> {
        match found.filter(|found| found.metadata.deletion_timestamp.is_none()) {
            None => Err(self.failure("it has been deleted; create it again")),
            Some(found) if found.metadata.uid != before.metadata.uid => {
                Err(self.failure("it was replaced by another of that name; run the command again"))
            }
            Some(found) => Ok(found),
        }
    }

    /// Sets an annotation to a `value` that nobody else would write, and returns the object as it
    /// was just before. Whenever the object has changed since it was read, `check` is asked again.
    pub(super) async fn annotate(
        &self,
        mut object: Observed,
        (key, value): (&str, &str),
        check: impl Fn(&Observed) -> Result<(), CommandError>,
    ) -> Result<Observed, CommandError> {
        let mut attempts = 1..COMMAND_ATTEMPTS;
        loop {
            let Err(error) = self.patch(&object, key, Some(value)).await else { return Ok(object) };
            if attempts.next().is_none() || !(error.lost_race() || is_unreachable(&error)) {
                return Err(error.into());
            }
            if is_unreachable(&error) {
                sleep(PAUSE).await;
            }
            let found = self.same(&object, self.read().await?)?;
            // Only the reply was lost.
            if found.annotation(key) == Some(value) {
                return Ok(object);
            }
            check(&found)?;
            object = found;
        }
    }

    /// Sets or removes an annotation, unless the object has changed since it was read.
    pub(super) async fn patch(
        &self,
        object: &Observed,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), ApiError> {
        self.hub.merge(object, json!({"metadata": {"annotations": {key: value}}})).await.map(drop)
    }
}

/// Whether the hub gave no answer, so that the same call may succeed in a moment.
pub fn is_unreachable(error: &ApiError) -> bool {
    matches!(error.fault, Fault::Unreachable(_))
}

/// A value for an annotation that tells this command from every other.
pub fn unique_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// What to say of a `typed` name that is none of `names`.
fn hint(typed: &str, names: &[String]) -> String {
    let is_near = |name: &&String| {
        name.contains(typed) || typed.contains(name.as_str()) || edits(typed, name) <= 2
    };
    let mut near = Vec::from_iter(names.iter().filter(is_near));
    near.sort_by_key(|name| edits(typed, name));
    match (near.is_empty(), names.is_empty()) {
        (false, _) => format!("did you mean {}?", some_of(near)),
        (true, false) => format!("it has {}", some_of(names)),
        (true, true) => "it has none, so choose the namespace with -n".to_owned(),
    }
}

/// How many bytes have to be added, removed or replaced to make one name of the other.
fn edits(from: &str, to: &str) -> usize {
    let mut row = Vec::from_iter(0..=to.len());
    for letter in from.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, other) in to.bytes().enumerate() {
            let replaced = diagonal + usize::from(letter != other);
            diagonal = row[at + 1];
            row[at + 1] = replaced.min(diagonal + 1).min(row[at] + 1);
        }
    }
    row[to.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_name_gets_the_nearest_ones_first() {
        let names = ["database-replica", "database", "tls"].map(String::from);
        for (typed, expected) in [
            ("databsae", "did you mean database?"),
            ("data", "did you mean database, database-replica?"),
            ("registry", "it has database-replica, database, tls"),
        ] {
            assert_eq!(hint(typed, &names), expected);
        }
        assert!(hint("db", &[]).ends_with("with -n"));
    }
}
