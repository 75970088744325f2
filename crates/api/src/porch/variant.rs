//! PackageVariant: one downstream package that follows a blueprint.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, ValidationRule,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pipeline, is_default};
use crate::condition::Condition;

/// The blueprint, the package to make of it, and how the two differ.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "config.porch.kpt.dev",
    version = "v1alpha1",
    kind = "PackageVariant",
    namespaced,
    status = "PackageVariantStatus",
    doc = "One downstream package that follows a blueprint.",
    printcolumn = r#"{"name":"Revision","type":"string","jsonPath":".status.downstreamTargets[0].name"}"#,
    printcolumn = r#"{"name":"Lifecycle","type":"string","jsonPath":".status.downstreamTargets[0].lifecycle"}"#,
    printcolumn = r#"{"name":"Gates met","type":"string","jsonPath":".status.conditions[?(@.type==\"GatesMet\")].status"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PackageVariantSpec {
    /// The blueprint from which the package is made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upstream: Upstream,
    /// The package to make.
    #[serde(default, skip_serializing_if = "is_default")]
    pub downstream: Downstream,
    /// A delegate in this namespace, whose own rights allow the references that no grant does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: String,
    /// `adoptNone`, the default, or `adoptExisting` to take over a package that has no owner.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub adoption_policy: AdoptionPolicy,
    /// `delete`, the default, removes drafts and proposes the deletion of published revisions.
    /// `orphan` leaves Git as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub deletion_policy: PackageDeletionPolicy,
    /// Kept for Porch, which puts them on its PackageRevisions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// `approval.nephio.org/policy`, as `initial` or `always`, publishes drafts that meet their gates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// Changes to the package's `package-context.yaml`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package_context: PackageContext,
    /// Functions to run before the package's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pipeline: Pipeline,
    /// The objects to put in the package's injection points, in order of preference.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injectors: Vec<Injector>,
}

impl PackageVariant {
    /// Its definition, in place of the derived one.
    pub fn crd() -> CustomResourceDefinition {
        definition::<Self>(None)
    }
}

/// The derived definition with `rules` at its root. Like Porch's, it takes an object with no spec.
pub(super) fn definition<K: CustomResourceExt>(
    rules: Option<Vec<ValidationRule>>,
) -> CustomResourceDefinition {
    let mut crd = K::crd();
    let version = crd.spec.versions.first_mut();
    if let Some(schema) =
        version.and_then(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        schema.required = None;
        schema.x_kubernetes_validations = rules;
    }
    crd
}

/// One revision of a blueprint.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Upstream {
    /// The name of the Repository that holds the blueprint.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: String,
    /// Its namespace. Another than this one needs a grant or a delegate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The package's path in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package: String,
    /// The published revision: 3 for the tag `v3`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    /// A published revision's workspace, or the branch's name for its tip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspace_name: String,
}

/// A package to make.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Downstream {
    /// The name of the Repository that gets the package.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: String,
    /// Its namespace. Another than this one needs a grant or a delegate, and `writableFrom`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The package's path in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package: String,
}

/// What to do about a package that exists already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AdoptionPolicy {
    /// Leave it, and report it.
    #[default]
    #[serde(alias = "")]
    AdoptNone,
    /// Take it over, unless it has an owner.
    AdoptExisting,
    /// A mistake, which Porch's schema lets through.
    #[serde(other)]
    Unknown,
}

/// What to do with a package that is no longer asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PackageDeletionPolicy {
    /// Remove its drafts and proposals, and propose the deletion of its published revisions.
    #[default]
    #[serde(alias = "")]
    Delete,
    /// Leave it.
    Orphan,
    /// A mistake, which Porch's schema lets through.
    #[serde(other)]
    Unknown,
}

/// Changes to a package's context. The keys `name` and `package-path` are reserved.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageContext {
    /// The keys to set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: BTreeMap<String, String>,
    /// The keys to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_keys: Vec<String>,
}

/// An object for each injection point that has all of the group, version and kind that this sets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Injector {
    /// The object's name.
    pub name: String,
    /// Its namespace. Another than this one needs a grant or a delegate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its API group. The empty string is the core group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// The API version of the object to inject.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// The kind of the object to inject.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: Option<String>,
}

/// What Git holds for the variant.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageVariantStatus {
    /// `Ready` is true while Git holds what the spec asks for, published or not. `GatesMet` says
    /// whether it may be published, and `Stalled` whether the spec has to be mended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// The `metadata.generation` that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// The drafts and proposals, or else the latest published revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub downstream_targets: Vec<DownstreamTarget>,
    /// Where they are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub downstream: Option<DownstreamPlace>,
    /// The reference that `Ready` reports as refused, if that is why it is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused_reference: Option<RefusedReference>,
}

/// What a spec refers to and the operator may not read for it. It need not exist.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RefusedReference {
    /// The API group, which is empty for the core group.
    pub group: String,
    /// The kind, such as `Repository` or `ConfigMap`.
    pub kind: String,
    /// The namespace that the reference points into.
    pub namespace: String,
    /// The object's name. A selector has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
}

/// One revision of the downstream package.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DownstreamTarget {
    /// `<repository>.<package>.<workspace>`, as Porch names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// `Draft`, `Proposed`, `Published` or `DeletionProposed`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub lifecycle: Option<Lifecycle>,
    /// Its branch or tag.
    #[serde(default, rename = "ref", skip_serializing_if = "is_default")]
    pub reference: String,
    /// The commit that holds this revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: String,
    /// Kept for Porch. Lanyard reports a failed render in `Ready`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
    pub render_status: Option<serde_json::Value>,
}

/// How far a revision has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Lifecycle {
    /// It is being worked on.
    Draft,
    /// It waits for approval.
    Proposed,
    /// It is on the branch, or was.
    Published,
    /// It is published, and somebody has asked for its removal.
    DeletionProposed,
}

/// Where a downstream package is, in Kubernetes and in Git.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DownstreamPlace {
    /// The Repository's namespace.
    pub namespace: String,
    /// The name of the Repository that the package was written to.
    pub repo: String,
    /// The package's path in it.
    pub package: String,
    /// The Git repository's address.
    pub url: String,
    /// The branch on which that Repository publishes.
    pub branch: String,
    /// Its folder of packages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub directory: String,
}
