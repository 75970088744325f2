//! The resource types that Lanyard serves and reads, one module for each API group.
//!
//! The CustomResourceDefinitions are generated from these types, so a doc comment on a field is
//! what `kubectl explain` shows. Nothing here does I/O.

pub mod condition;
pub mod gateway;
pub mod lanyard;
pub mod liqo;
pub mod multicluster;
pub mod onepassword;
pub mod porch;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

/// The API group of Lanyard's own kinds. Every other group belongs to another project.
pub const GROUP: &str = "lanyard.dev";

/// Serves `version` too, with the schema of the stored one.
fn also_serving(mut crd: CustomResourceDefinition, version: &str) -> CustomResourceDefinition {
    if let Some(mut twin) = crd.spec.versions.first().cloned() {
        twin.name = version.to_owned();
        twin.storage = false;
        crd.spec.versions.push(twin);
    }
    crd
}
