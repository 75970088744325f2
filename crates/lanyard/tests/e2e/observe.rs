//! What a user sees of a SyncedSecret: its status, its revisions, the audit trail and the commands.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use lanyard_api::lanyard::{REVISION, SyncedSecret, SyncedSecretStatus};
use lanyard_sandbox::{Exit, Operator};
use serde_json::{Value, json};

use crate::fixture::{MARKER, message};
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::workload;
use crate::test_namespace::TestNamespace;

pub const WROTE: &str = "wrote a Secret";
pub const REMOVED: &str = "removed a Secret";

/// Whether `found` has every field of `expected`. A null stands for a field that is absent, and a
/// list must have just the expected entries, in order.
pub fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, expected)| includes(&found[name], expected))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(found, expected)| includes(found, expected))
        }
        _ => found == expected,
    }
}

impl TestNamespace<'_> {
    /// Waits until the status of a SyncedSecret's present generation [`includes`] `expected`.
    pub async fn has_status(&self, name: &str, expected: Value) -> Result<SyncedSecretStatus> {
        let is_expected = |synced: &SyncedSecret| {
            is_reported(synced) && includes(&json!(synced.status), &expected)
        };
        let synced = self.sees(name, EVENTUALLY, is_expected).await;
        synced.with_context(|| format!("expected {expected}"))?.status.context("no status")
    }

    /// Waits until the `Ready` message of a SyncedSecret's present generation has `words`.
    pub async fn says(&self, name: &str, words: &str) -> Result<()> {
        let has_words =
            |synced: &SyncedSecret| is_reported(synced) && message(synced).contains(words);
        let synced = self.sees(name, EVENTUALLY, has_words).await;
        synced.map(drop).with_context(|| format!("expected {words:?}"))
    }

    /// The revision that a Secret carries.
    pub async fn revision(&self, name: &str) -> Result<u64> {
        let secret = self.secret(name).await?;
        Ok(secret.annotations().get(REVISION).context("it has no revision")?.parse()?)
    }

    /// Applies the Deployment `app`, which restarts when the Secret `db` changes.
    pub async fn deploy_app(&self) -> Result<()> {
        let app = workload(json!({"lanyard.dev/auto-restart": "true"}), &["db"]);
        self.apply::<Deployment>("app", app).await.map(drop)
    }

    /// Runs `lanyard <line>` for this namespace of the hub, as its administrator. The error text is
    /// joined into one line, since it may have been wrapped anywhere.
    pub async fn lanyard(&self, line: &str) -> Result<Exit> {
        let words = Vec::from_iter(line.split(' ').chain(["-n", self.namespace.as_str()]));
        let exit = fleet::cli().run_on(self.cluster, &words).await?;
        ensure!(!format!("{exit:?}").contains(MARKER), "{exit:?}");
        let stderr = Vec::from_iter(exit.stderr.split_whitespace()).join(" ");
        Ok(Exit { stderr, ..exit })
    }

    /// The lines with `text` that `operator` has logged about the SyncedSecret `name`, oldest first.
    pub fn logged(&self, operator: &Operator, name: &str, text: &str) -> Vec<Value> {
        let (log, object) = (operator.process.log(), format!("{}/{name}", self.namespace));
        // The last line of a running operator may be incomplete.
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        lines.filter(|line| line["message"] == text && line["object"] == object).collect()
    }
}

fn is_reported(synced: &SyncedSecret) -> bool {
    let observed = synced.status.as_ref().and_then(|status| status.observed_generation);
    observed.is_some() && observed == synced.metadata.generation
}
