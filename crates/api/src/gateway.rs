//! `gateway.networking.k8s.io`: the ReferenceGrant of the Gateway API.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The versions of ReferenceGrant that Lanyard reads, the most widely served first.
pub const VERSIONS: &[&str] = &["v1beta1", "v1"];

/// The annotation that makes a grant which names a Secret one to write it, and not to read it.
pub const ALLOW: &str = "lanyard.dev/allow";

/// The only value of [`ALLOW`]. With any other, a grant allows nothing to Secrets.
pub const ALLOW_WRITE: &str = "write";

/// What a SyncedSecret does with another namespace's Secret. No entry of a grant allows both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SecretAccess {
    /// By `secretRef`.
    Read,
    /// By `namespaces.names`.
    Write,
}

/// Allows references from other namespaces into the grant's own.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "gateway.networking.k8s.io",
    version = "v1beta1",
    kind = "ReferenceGrant",
    namespaced,
    derive = "PartialEq",
    shortname = "refgrant",
    category = "gateway-api",
    doc = "Allows references from other namespaces into the grant's own.",
    annotation(
        "api-approved.kubernetes.io",
        "unapproved, a compatible definition of the Gateway API's kind"
    )
)]
pub struct ReferenceGrantSpec {
    /// Who may refer.
    #[schemars(length(min = 1, max = 16))]
    pub from: Vec<GrantFrom>,
    /// What they may refer to.
    #[schemars(length(min = 1, max = 16))]
    pub to: Vec<GrantTo>,
}

/// The objects of one kind in one namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GrantFrom {
    /// Their API group; the core group is the empty string.
    #[schemars(length(max = 253))]
    pub group: String,
    /// Their kind.
    #[schemars(length(min = 1, max = 63), pattern("^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$"))]
    pub kind: String,
    /// Their namespace. There are no wildcards.
    #[schemars(length(min = 1, max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
}

/// One object, or all objects of a kind, in the grant's namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GrantTo {
    /// The API group; the core group is the empty string.
    #[schemars(length(max = 253))]
    pub group: String,
    /// The kind that may be referred to, such as `SecretSource`.
    #[schemars(length(min = 1, max = 63), pattern("^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$"))]
    pub kind: String,
    /// The object's name. Without it the grant covers every object of the kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
}

impl ReferenceGrant {
    /// What its entry `to` allows, if that is for Secrets.
    pub fn secret_access(&self, to: &GrantTo) -> Option<SecretAccess> {
        match (self.annotations().get(ALLOW).map(String::as_str), &to.name) {
            (None, Some(_)) => Some(SecretAccess::Read),
            (None, None) | (Some(ALLOW_WRITE), _) => Some(SecretAccess::Write),
            (Some(_), _) => None,
        }
    }

    /// The same, annotated as `access` to the Secrets that it names needs.
    pub fn allowing(mut self, access: Option<SecretAccess>) -> Self {
        if access == Some(SecretAccess::Write) {
            self.annotations_mut().insert(ALLOW.to_owned(), ALLOW_WRITE.to_owned());
        }
        self
    }
}

/// The definition of ReferenceGrant, for clusters without the Gateway API.
pub fn reference_grant_crd() -> CustomResourceDefinition {
    crate::also_serving(ReferenceGrant::crd(), "v1")
}
