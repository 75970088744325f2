//! What comes of the work for one variant.

use lanyard_kpt::{Gate, Point};
use lanyard_runtime::Blocked;
use lanyard_runtime::digest::Digest;

use super::job::VariantJob;
use crate::git::PushError;
use crate::layout::Revision;

/// How a batch ended for one variant.
#[derive(Clone)]
pub enum VariantOutcome {
    /// Git holds what the variant asks for.
    Current(Box<VariantJob>, PackageState),
    /// The deletion policy has been applied to the package that the variant had.
    Released,
    Blocked(Blocked),
    /// Something changed under the batch, and nothing was pushed.
    Raced,
    /// The batch ran out of time, and the next one serves this variant.
    Postponed,
}

/// What Git holds for a variant.
#[derive(Clone, Debug, Default)]
pub struct PackageState {
    /// Its drafts and proposals, or else its latest published revision.
    pub targets: Vec<Revision>,
    /// What keeps the first of those from being published.
    pub gates: Vec<Gate>,
}

/// What was injected into a package, to tell later whether that has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct InjectedInputs {
    pub points: Vec<Point>,
    pub digest: Digest,
}

impl From<PushError> for VariantOutcome {
    fn from(error: PushError) -> Self {
        match error {
            PushError::Raced => Self::Raced,
            PushError::Refused(problem) | PushError::Failed(problem) => {
                Self::Blocked(problem.into())
            }
        }
    }
}
