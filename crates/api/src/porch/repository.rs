//! Repository: a folder of packages on one branch of a Git repository.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, ValidationRule,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use super::variant::definition;
use crate::condition::Condition;

/// Where the packages are, and who may write there.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "config.porch.kpt.dev",
    version = "v1alpha1",
    kind = "Repository",
    plural = "repositories",
    shortname = "repo",
    namespaced,
    status = "RepositoryStatus",
    doc = "A folder of packages on one branch of a Git repository.",
    printcolumn = r#"{"name":"Address","type":"string","jsonPath":".spec.git.repo"}"#,
    printcolumn = r#"{"name":"Branch","type":"string","jsonPath":".spec.git.branch"}"#,
    printcolumn = r#"{"name":"Deployment","type":"boolean","jsonPath":".spec.deployment"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RepositorySpec {
    /// Only `git` is served.
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub type_: String,
    /// For people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// Whether its packages are deployed. One that is cloned into it gets its own name as context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployment: bool,
    /// Only `Package`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: String,
    /// The Git repository.
    #[serde(default, skip_serializing_if = "is_default")]
    pub git: Option<GitSource>,
    /// Kept for Porch. Lanyard serves no registry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oci: Option<OciSource>,
    /// When the repository is looked at.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sync: Option<SyncSchedule>,
    /// The other namespaces whose PackageVariants may push here, given a grant or a delegate too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writable_from: Vec<String>,
}

impl Repository {
    /// Its definition, in place of the derived one.
    pub fn crd() -> CustomResourceDefinition {
        // An absent directory is the root, so setting one moves the packages too.
        let rules = [
            fixed("spec.type", "spec.type"),
            fixed("spec.git.repo", "spec.git"),
            fixed("spec.git.branch", "spec.git"),
            fixed("spec.git.directory", "spec.git"),
        ];
        definition::<Self>(Some(rules.into()))
    }
}

/// Fixes `field` once `given` is there. The rule stands at the root, where it also sees a removal.
fn fixed(field: &str, given: &str) -> ValidationRule {
    let [value, given] = [field, given].map(|path| path.replace('.', ".?"));
    // The API server cannot bound the cost of comparing two optionals, so it gets the plain fields.
    ValidationRule {
        rule: format!(
            "!oldSelf.?{given}.hasValue() || (oldSelf.?{value}.orValue('') == '' \
             ? self.?{value}.orValue('') == '' \
             : self.?{value}.hasValue() && self.{field} == oldSelf.{field})"
        ),
        message: Some(format!(
            "{field} cannot change; create another Repository, or delete this one and create it again"
        )),
        ..Default::default()
    }
}

/// A folder on a branch.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    /// An http, https or ssh URL, or `user@host:path`.
    pub repo: String,
    /// The branch that holds published packages. The default is `main`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("default" = "main"))]
    pub branch: String,
    /// The folder that holds the packages. The default is the root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub directory: String,
    /// Whether a missing branch is created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_branch: bool,
    /// A Secret in this namespace with `username` and `password`, or `bearerToken`, or
    /// `ssh-privatekey` and `known_hosts`. It may also hold `ca.crt`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: Option<SecretName>,
    /// The author of the operator's commits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: String,
    /// That author's address.
    #[serde(default, skip_serializing_if = "is_default")]
    pub email: String,
}

/// A registry.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// The address of the OCI registry.
    pub registry: String,
    /// The Secret that holds the registry's credential.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_ref: Option<SecretName>,
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretName {
    /// The name of a Secret in the Repository's namespace.
    pub name: String,
}

/// When a repository is looked at.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncSchedule {
    /// `@every 10s` replaces the operator's `--repository-interval`. A cron expression does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: String,
    /// One more look, at this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_once_at: Option<Time>,
}

/// What the operator last saw of the repository.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryStatus {
    /// `Ready` is true while the repository can be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// The `metadata.generation` that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// The tip of the branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub git_commit_hash: Option<String>,
    /// How many packages the branch holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package_count: Option<i64>,
    /// When the tip was first seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_full_sync_time: Option<Time>,
    /// Kept for Porch. Lanyard does not set it, since it writes nothing at rest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub next_full_sync_time: Option<Time>,
    /// The last `spec.sync.runOnceAt` that was carried out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_run_once_at: Option<Time>,
}
