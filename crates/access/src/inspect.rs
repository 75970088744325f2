//! What `doctor`, `explain` and `map` say of clusters and their credentials.

mod clusters;
mod credentials;
mod expiry;
mod explain;
mod inspector;
mod map;

pub use self::clusters::InstanceClusters;
pub use self::expiry::{Renewal, expiry};
pub use self::explain::explain_profile;
pub use self::inspector::{AccessInspector, ClusterUser};
pub use self::map::ClusterMapper;
