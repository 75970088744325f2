//! What a module supplies to `doctor`, `explain` and `map`.
//!
//! Each module implements [`Inspector`] beside its controllers. The references that leave a
//! namespace are decided here for all of them, by the functions that the operator calls.

mod cluster_grants;
mod explainer;
mod grants;
mod inspector;
mod reference;
mod topology;

pub use self::cluster_grants::{ClusterGrantInspector, clusters_granted_by};
pub use self::explainer::{ExplainedKind, Explainer, OperatorChecks, ServedIn};
pub use self::grants::GrantInspector;
pub use self::inspector::Inspector;
pub use self::reference::{ReferenceDecision, ReferencePolicy, ReferringKind, ResourceReference};
pub use self::topology::{
    Denial, Mapper, ReferenceRule, ReferenceUse, Topology, Tracer, qualified,
};
