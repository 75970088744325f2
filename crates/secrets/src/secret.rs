//! The Secrets that Lanyard writes: what they should be, whose they are, and keeping them so.

mod draft;
mod drift;
mod held;
mod marks;
mod plan;
mod shelf;
mod standing;

pub use draft::{Draft, Shape};
pub use held::{Held, PendingRestart};
pub use marks::{Instance, Owner, OwnerKind, Stamp};
pub use plan::Placement;
pub use shelf::{Failure, Shelf};
