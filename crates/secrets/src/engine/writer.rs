//! The Secrets that Lanyard writes: what they should be, whose they are, and keeping them so.

mod draft;
mod drift;
mod held;
mod history;
mod last_good;
mod marks;
mod plan;
mod shelf;
mod standing;

pub use draft::{Draft, Safeguards, Shape};
pub use held::{Held, PendingRestart};
pub use history::History;
pub use last_good::LastGood;
pub use marks::{Instance, Owner, OwnerKind, RESTART_PENDING, Stamp};
pub use plan::Placement;
pub use shelf::{Failure, Shelf, WriteOptions};
