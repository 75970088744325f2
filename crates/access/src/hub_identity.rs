//! How a caller tells a credential plugin which identity to use on the hub.

use std::ffi::OsString;

/// Tells a plugin its caller's kubeconfig, as a list of paths.
pub const HUB_KUBECONFIG: &str = "LANYARD_HUB_KUBECONFIG";
/// Tells a plugin its caller's context.
pub const HUB_CONTEXT: &str = "LANYARD_HUB_CONTEXT";
/// Tells a plugin its caller's namespace. Alone, it stands for the pod's ServiceAccount.
pub const HUB_NAMESPACE: &str = "LANYARD_HUB_NAMESPACE";
/// Tells Lanyard's plugins, with `true`, to demand a pin.
pub const REQUIRE_PIN: &str = "LANYARD_REQUIRE_PIN";

/// The identity that plugins are told to use on the hub: the caller's own.
#[derive(Clone, Debug, PartialEq)]
pub struct HubIdentity {
    /// The kubeconfig, as a list of paths like `KUBECONFIG`. `None` for the pod's ServiceAccount.
    pub kubeconfig: Option<OsString>,
    /// The context, if another than the current one.
    pub context: Option<String>,
    /// Where the caller keeps cluster credentials.
    pub namespace: String,
}

impl HubIdentity {
    /// The pod's ServiceAccount.
    pub fn in_cluster(namespace: impl Into<String>) -> Self {
        Self { kubeconfig: None, context: None, namespace: namespace.into() }
    }
}
