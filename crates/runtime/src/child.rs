//! Child processes: [`Running`] runs any program within a deadline and caps on its output, and
//! [`Limits`] runs what a tenant wrote in a child of this binary. [`Lanes`] shares such children
//! among namespaces.

mod lanes;
mod limits;
mod running;

pub use self::lanes::Lanes;
pub use self::limits::{CallError, Limits, was_killed};
pub use self::running::{Ended, Group, Options, Running, Stderr, Stdin, Unfinished};
