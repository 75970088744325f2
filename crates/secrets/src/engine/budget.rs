//! Each namespace's budgets of memory, sources and reads, and the instance's budget of memory.
//!
//! Whatever holds memory or polls for a tenant holds a [`Charge`] beside it, against the namespace
//! of the object that asked. Bytes that several objects share are charged once, by keeping the
//! charge in the same `Arc`. A [`Refusal`] gives the problem for the object's status, and a wake-up
//! for when there is room. Nothing that was admitted is ever taken away.
//!
//! `rules.rs` says who is admitted.

mod copies;
mod cost;
mod ledger;
mod owners;
mod rules;
#[cfg(test)]
mod tests;

pub use self::copies::{Selection, charge_copies};
pub use self::cost::Cost;
pub use self::ledger::{Budgets, Charge, Refusal, Waiter};
pub use self::owners::{OwnerCharges, Returning};
pub use self::rules::Standing;
