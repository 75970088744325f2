//! Which existing Secrets a kind takes over.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::engine::owner::OwnerKind;

/// A kind's rules for Secrets that it did not make. Every kind also adopts a Secret that a person
/// has annotated `lanyard.dev/adopt=true`.
#[derive(Clone, Copy, Debug)]
pub struct Adoption {
    /// Whether another operator made this Secret on the hub for the same owner, which has the given
    /// owner references. It is asked only about a Secret that no Lanyard instance owns.
    pub inherits: fn(&Secret, &[OwnerReference]) -> bool,
    /// The annotations in which another operator notes what it last wrote. An inherited Secret's
    /// workloads restart only if one of these changes. Adoption by annotation removes them.
    pub source_annotations: &'static [&'static str],
    /// The kind to which people migrate from this one, and the fix to show when that kind owns the
    /// Secret.
    pub successor: Option<(OwnerKind, &'static str)>,
}

impl Adoption {
    pub const BY_ANNOTATION_ONLY: Self =
        Self { inherits: |_, _| false, source_annotations: &[], successor: None };
}
