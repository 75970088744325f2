//! The `git` program, on a private bare clone.
//!
//! A batch of work costs a fixed number of processes however many packages it touches: one to list
//! or fetch, one to read objects, one to write commits, and one to push.

mod bare;
mod failure;
mod identity;
mod import;
mod objects;
mod pipe;
mod refs;
mod scratch;

pub use self::bare::BareClone;
pub use self::failure::unavailable;
pub use self::identity::{GitCredential, GitIdentity, Login};
pub use self::import::{Author, Commit, Content, Import};
pub use self::objects::Objects;
pub use self::refs::{Oid, PushError, RefUpdate, Refs};
pub use self::scratch::Scratch;
