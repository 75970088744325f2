//! The names of the soak's tenants, its peering provider and its Git user.

use crate::example::TEAM;

/// The tenant that never has a grant.
pub const STRANGER: &str = "team-b";
/// The tenant whose grants come and go.
pub const GUEST: &str = "team-c";
/// The team and those two. Each has a namespace of its name on every cluster.
pub const TENANTS: [&str; 3] = [TEAM, STRANGER, GUEST];

/// East's ID as a peering provider. It names a profile, so it cannot be `east` too.
pub const PROVIDER: &str = "datacentre";
/// The one user of the Git server.
pub const GIT_USER: &str = "lanyard";
