//! The Secrets that Lanyard writes: what they should be, whose they are, and keeping them so.

mod draft;
mod marks;
mod plan;
mod shelf;

pub use draft::{Draft, Shape};
pub use marks::{Instance, Owner, OwnerKind, Stamp};
pub use plan::Placement;
pub use shelf::{Failure, Held, Shelf};
