//! PackageVariantSet: a PackageVariant for each of many targets.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelectorRequirement, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::variant::definition;
use super::{
    AdoptionPolicy, Function, PackageDeletionPolicy, RefusedReference, Upstream, is_default,
};
use crate::condition::Condition;

/// One blueprint, and where its variants go.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "config.porch.kpt.dev",
    version = "v1alpha2",
    kind = "PackageVariantSet",
    namespaced,
    status = "PackageVariantSetStatus",
    doc = "A PackageVariant for each of many targets.",
    printcolumn = r#"{"name":"Variants","type":"integer","jsonPath":".status.variants"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PackageVariantSetSpec {
    /// The blueprint from which every variant of the set is made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upstream: Upstream,
    /// Where its variants go.
    #[serde(default, skip_serializing_if = "is_default")]
    pub targets: Vec<SetTarget>,
    /// A delegate in this namespace, for the set's own references and those of its variants.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: String,
}

impl PackageVariantSet {
    /// Its definition, in place of the derived one.
    pub fn crd() -> CustomResourceDefinition {
        definition::<Self>(None)
    }
}

/// Exactly one way to choose targets, and how to make a variant for each.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetTarget {
    /// A variant for each package name in each of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repositories: Vec<RepositoryTarget>,
    /// A variant in each Repository that matches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repository_selector: Option<RepositorySelector>,
    /// A variant for each object that matches, by default in the Repository of its name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub object_selector: Option<ObjectSelector>,
    /// What goes in each variant's spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template: Option<VariantTemplate>,
}

/// Packages in one Repository.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryTarget {
    /// The name of the Repository that gets the packages.
    pub name: String,
    /// Its namespace. The default is this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The packages. The default is one with the blueprint's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package_names: Vec<String>,
}

/// Chooses by label, in one namespace. With no label it chooses all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositorySelector {
    /// The namespace. Another than this one needs a grant or a delegate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Labels that must all be there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Conditions on labels that must all hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

/// Chooses objects of one kind, such as ClusterProfiles.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectSelector {
    /// Their `apiVersion`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_version: String,
    /// Their kind. Never Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: String,
    /// Only the object of this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Their namespace and labels.
    #[serde(flatten)]
    pub among: RepositorySelector,
}

/// A variant's spec. Each field that ends in `Expr` is CEL and gives a string.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VariantTemplate {
    /// The package to make.
    #[serde(default, skip_serializing_if = "is_default")]
    pub downstream: DownstreamTemplate,
    /// As in a PackageVariant.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub adoption_policy: AdoptionPolicy,
    /// As in a PackageVariant.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub deletion_policy: PackageDeletionPolicy,
    /// As in a PackageVariant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// More labels, which override those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_exprs: Vec<MapExpr>,
    /// As in a PackageVariant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// More annotations, which override those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotation_exprs: Vec<MapExpr>,
    /// Changes to the package's context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package_context: ContextTemplate,
    /// Functions to run before the package's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pipeline: PipelineTemplate,
    /// The objects to inject.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injectors: Vec<InjectorTemplate>,
}

/// The package to make for a target.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DownstreamTemplate {
    /// The name of the Repository that gets the package.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: String,
    /// The Repository, as an expression that cannot use `repository`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo_expr: String,
    /// Its namespace. The default is that of a listed or selected Repository, or else this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The package's name in that Repository.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package: String,
    /// The package, as an expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub package_expr: String,
}

/// One entry of a map.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MapExpr {
    /// The entry's key, as plain text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
    /// The key, as an expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_expr: String,
    /// The entry's value, as plain text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: String,
    /// The value, as an expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value_expr: String,
}

/// Changes to a package's context.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContextTemplate {
    /// The keys to set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: BTreeMap<String, String>,
    /// More keys to set, which override those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_exprs: Vec<MapExpr>,
    /// The keys to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_keys: Vec<String>,
    /// More keys to remove, as expressions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_key_exprs: Vec<String>,
}

/// Functions to run before the package's own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PipelineTemplate {
    /// Those that change the package.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mutators: Vec<FunctionTemplate>,
    /// Those that check it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub validators: Vec<FunctionTemplate>,
}

/// One entry of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionTemplate {
    /// The function, as a Kptfile's pipeline has it.
    #[serde(flatten)]
    pub function: Function,
    /// More entries of `configMap`, which override those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_exprs: Vec<MapExpr>,
}

/// An object to inject, by exactly one of `name` and `nameExpr`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InjectorTemplate {
    /// The name of the object to inject.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its name, as an expression.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name_expr: String,
    /// Its namespace. The default is this one.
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

/// Whether the set has its variants.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageVariantSetStatus {
    /// `Ready` is true while each target has its variant, however those are doing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// The `metadata.generation` that this status describes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: Option<i64>,
    /// How many variants it has.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variants: Option<i64>,
    /// The variants that no target asks for any more: the 100 that are deleted first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending_removal: Vec<PendingVariantRemoval>,
    /// The reference that `Ready` reports as refused, if that is why it is false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused_reference: Option<RefusedReference>,
}

/// A variant that waits out the operator's `--removal-delay`. It stays if it is selected again.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingVariantRemoval {
    /// The PackageVariant's name.
    pub variant: String,
    /// The earliest time at which it is deleted.
    pub remove_at: Time,
}
