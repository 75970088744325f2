//! `config.porch.kpt.dev`: Porch's Repository, PackageVariant and PackageVariantSet, with the
//! fields by which they reach across namespaces.

mod pipeline;
mod repository;
mod set;
mod variant;

pub use self::pipeline::{Function, FunctionSelector, Pipeline};
pub use self::repository::*;
pub use self::set::*;
pub use self::variant::*;

/// The API group.
pub const GROUP: &str = "config.porch.kpt.dev";
/// Holds a PackageVariant until its deletion policy has run.
pub const FINALIZER: &str = "config.porch.kpt.dev/packagevariants";
/// On a set's PackageVariants, the set's UID.
pub const SET_LABEL: &str = "config.porch.kpt.dev/packagevariantset";
/// In a variant's `spec.annotations`, when its drafts are published with nobody's approval.
pub const APPROVAL_POLICY: &str = "approval.nephio.org/policy";
/// The condition type that says whether an object waits for its spec to be mended.
pub const STALLED: &str = "Stalled";
/// The condition type that says whether a variant's package has met its readiness gates.
pub const GATES_MET: &str = "GatesMet";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
