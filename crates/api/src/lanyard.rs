//! `lanyard.dev`: Lanyard's own kinds.

mod deletion_policy;
mod delivery_record;
mod rollout;
mod secret_source;
mod synced_secret;
mod synced_secret_status;

pub use deletion_policy::*;
pub use delivery_record::*;
pub use rollout::*;
pub use secret_source::*;
pub use synced_secret::*;
pub use synced_secret_status::*;
