//! The kinds of object that ask for Secrets.

pub mod onepassword;
pub mod synced;
