//! What a module needs from the cluster, declared beside its code.
//!
//! The RBAC, the admission policies and the chart are all made from these declarations.

mod declaration;
mod privilege;

pub use self::declaration::{
    Claim, Declaration, Extent, Identity, Names, Permission, RUNTIME, Verb,
};
pub use self::privilege::{OwnPrivileges, Privilege, READ, WRITE, own_privileges, rule};
