//! What the administrator sets for the module.

use std::path::PathBuf;
use std::time::Duration;

use lanyard_net::Guard;

/// The administrator's settings for the module.
pub struct Settings {
    /// Which Git servers tenants may name.
    pub guard: Guard,
    /// How often each Repository's refs are listed, and a delegate's permissions are tried again.
    pub interval: Duration,
    /// The programs that stand in for images.
    pub functions: Vec<(String, PathBuf)>,
    /// How long a variant stays once its set no longer asks for it.
    pub removal_delay: Duration,
}
