//! Kubeconfigs: the user's own on disk, and those that are stored in a Secret.

mod choice;
mod disk;
mod parse;
mod proxy;
mod stored;

pub use choice::{KubeconfigChoice, load};
pub use disk::{configure, read_merged};
pub use parse::parse;
pub(crate) use parse::{cluster_of, context_named};
pub use stored::StoredContext;
