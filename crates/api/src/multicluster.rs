//! `multicluster.x-k8s.io`: the ClusterProfile of the cluster inventory API.

use k8s_openapi::ByteString;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;

/// The versions of ClusterProfile that Lanyard reads, the stored one first.
pub const VERSIONS: &[&str] = &["v1alpha1", "v1alpha2"];

/// The label that repeats a profile's `spec.clusterManager.name`.
pub const MANAGER_LABEL: &str = "x-k8s.io/cluster-manager";

/// The condition that says whether a cluster's API server is ready.
pub const CONTROL_PLANE_HEALTHY: &str = "ControlPlaneHealthy";

/// Lanyard's condition that says whether the stored token's renewal is on schedule.
pub const CREDENTIAL_RENEWED: &str = "CredentialRenewed";

/// The extension whose payload configures a credential provider for one cluster.
pub const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// One cluster of an inventory.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "multicluster.x-k8s.io",
    version = "v1alpha1",
    kind = "ClusterProfile",
    namespaced,
    status = "ClusterProfileStatus",
    doc = "One cluster of an inventory, and how to reach it."
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterProfileSpec {
    /// A name for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// Who keeps this profile current.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "a profile's manager cannot change",
    }]))]
    pub cluster_manager: ClusterManager,
}

/// The program that keeps a profile current.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClusterManager {
    /// The name of the program that manages this profile.
    pub name: String,
}

/// What a cluster's manager knows about it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterProfileStatus {
    /// The cluster's health.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The cluster's versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<ClusterVersion>,
    /// Further facts about the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub properties: Vec<Property>,
    /// The ways to reach the cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub access_providers: Vec<AccessProvider>,
    /// The older name of `accessProviders`, which wins where both have an entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub credential_providers: Vec<AccessProvider>,
}

impl ClusterProfile {
    /// The profile's entry for the provider called `name`.
    pub fn provider(&self, name: &str) -> Option<&AccessProvider> {
        let status = self.status.as_ref()?;
        let mut providers = status.access_providers.iter().chain(&status.credential_providers);
        providers.find(|provider| provider.name == name)
    }
}

/// A cluster's versions.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClusterVersion {
    /// The version of Kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<String>,
}

/// A named fact about a cluster.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Property {
    /// What the property describes, such as `clusterset.k8s.io`.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The property's value for this cluster.
    #[schemars(length(min = 1, max = 1024))]
    pub value: String,
    /// When it was last seen to hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_observed_time: Option<Time>,
}

/// One way to reach a cluster.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct AccessProvider {
    /// The credential provider that a consumer must have, such as `secretreader`.
    pub name: String,
    /// Where the cluster is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Endpoint>,
}

/// An API server, spelled as in a kubeconfig.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Endpoint {
    /// The server's URL.
    pub server: String,
    /// The certificates that vouch for the server, in PEM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub certificate_authority_data: Option<ByteString>,
    /// A path on some other machine. Lanyard never opens it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate_authority: Option<String>,
    /// The name to expect in the server's certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls_server_name: Option<String>,
    /// Asks consumers not to check the server's certificate. Lanyard refuses such a profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The proxy through which the server is reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// Asks consumers not to request compressed replies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disable_compression: Option<bool>,
    /// Settings for the credential provider.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<Extension>,
}

impl Endpoint {
    /// The payload of the extension called `name`.
    pub fn extension(&self, name: &str) -> Option<&serde_json::Value> {
        let found = self.extensions.iter().find(|extension| extension.name == name);
        found.map(|extension| &extension.extension)
    }
}

/// A named payload whose shape its reader decides.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Extension {
    /// Who the payload is for.
    pub name: String,
    /// Any JSON, which the program that knows this name reads.
    #[schemars(schema_with = "any_value")]
    pub extension: serde_json::Value,
}

fn any_value(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "x-kubernetes-preserve-unknown-fields": true })
}

/// The definition of ClusterProfile, for clusters without the cluster inventory API.
pub fn cluster_profile_crd() -> CustomResourceDefinition {
    crate::also_serving(ClusterProfile::crd(), "v1alpha2")
}
