//! `doctor`, `explain` and `map`: they gather and render what the modules find.
//!
//! All three only read, with the caller's own permissions. They check the instance itself, and ask
//! each module's [`Inspector`](lanyard_authority::inspect::Inspector) for the rest. `inspectors.rs`
//! is the only file that names a module.

pub mod doctor;
pub mod explain;
mod inspectors;
mod instances;
mod kinds;
pub mod map;
mod rbac;

pub use self::kinds::ObjectName;
