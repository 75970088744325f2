//! The functions that a variant adds to a package's pipeline.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// Functions to run before the package's own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pipeline {
    /// Those that change the package.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mutators: Vec<Function>,
    /// Those that check it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub validators: Vec<Function>,
}

/// One entry of a Kptfile's pipeline.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    /// The function's image. Lanyard runs code of its own, or a mapped program, in its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: String,
    /// A program. Lanyard never runs one that a package names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exec: String,
    /// The image's tag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: String,
    /// A name for the entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// The file in the package that configures it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_path: String,
    /// Its configuration, in place of `configPath`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map: BTreeMap<String, String>,
    /// It is given the objects that match any of these. The default is all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub selectors: Vec<FunctionSelector>,
    /// It is not given the objects that match any of these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclude: Vec<FunctionSelector>,
}

/// Matches the objects that have all that it sets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FunctionSelector {
    /// The `apiVersion`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub api_version: String,
    /// Matches the resources of this kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: String,
    /// Matches the resources with this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Matches the resources in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}
