//! `lanyard.dev`: Lanyard's own kinds.

mod delivery_record;
mod secret_source;
mod synced_secret;

pub use delivery_record::*;
pub use secret_source::*;
pub use synced_secret::*;
