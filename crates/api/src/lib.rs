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
mod reason;
mod reported;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub use self::reason::Reason;
pub use self::reported::Reported;

/// The API group of Lanyard's own kinds. Every other group belongs to another project.
pub const GROUP: &str = "lanyard.dev";

/// Whether the key of a label or an annotation is one of Lanyard's.
pub fn is_own_key(key: &str) -> bool {
    key.split_once('/').is_some_and(|(prefix, _)| prefix == GROUP)
}

/// Serves `version` too, with the schema of the stored one.
fn also_serving(mut crd: CustomResourceDefinition, version: &str) -> CustomResourceDefinition {
    if let Some(mut twin) = crd.spec.versions.first().cloned() {
        twin.name = version.to_owned();
        twin.storage = false;
        crd.spec.versions.push(twin);
    }
    crd
}
