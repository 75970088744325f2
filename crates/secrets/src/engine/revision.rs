//! Counts an owner's changes of data, and decides which revision each cluster is offered.
//!
//! The status keeps the numbers and the source versions, and nothing that is derived from a value.
//! The `ledger` adds what only this process knows: the data itself. After a restart it learns from
//! `evidence` whether the data that it reads is still that of the stored revision.

mod commands;
mod contents;
mod events;
mod evidence;
mod ledger;
mod offers;
mod passage;
#[cfg(test)]
mod tests;

pub use self::events::RevisionEvents;
pub use self::evidence::Sighting;
pub use self::ledger::Ledger;
pub use self::passage::{Observer, RevisionOutcome};
