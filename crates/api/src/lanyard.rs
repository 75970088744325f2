//! `lanyard.dev`: Lanyard's own kinds.

mod cluster_grant;
mod deletion_policy;
mod delivery_record;
mod granted_clusters;
mod rollout;
mod secret_source;
mod synced_secret;
mod synced_secret_status;

pub use cluster_grant::*;
pub use deletion_policy::*;
pub use delivery_record::*;
pub use granted_clusters::*;
pub use rollout::*;
pub use secret_source::*;
pub use synced_secret::*;
pub use synced_secret_status::*;
