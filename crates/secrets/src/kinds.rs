//! The kinds of object that ask for Secrets. Each implements [`crate::engine::SecretKind`].

pub mod list;
pub mod onepassword;
pub mod synced;
