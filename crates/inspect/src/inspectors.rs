//! The modules that the commands ask.

pub use lanyard_access::cluster::diagnosis::Probing;
use lanyard_access::inspect::AccessInspector;
use lanyard_authority::inspect::{ClusterGrantInspector, GrantInspector, Inspector};
use lanyard_packages::inspect::PackagesInspector;
use lanyard_peering::inspect::PeeringInspector;
use lanyard_secrets::inspect::SecretsInspector;

/// The inspectors, for a command that calls no cluster but the hub.
pub fn hub_only() -> Vec<Box<dyn Inspector>> {
    all(Probing::HubOnly)
}

/// Every module's inspector. On the map a module sees the targets of those before it.
pub fn all(probing: Probing) -> Vec<Box<dyn Inspector>> {
    vec![
        Box::new(SecretsInspector),
        Box::new(GrantInspector),
        Box::new(ClusterGrantInspector),
        Box::new(AccessInspector { user: SecretsInspector, probing }),
        Box::new(PackagesInspector),
        Box::new(PeeringInspector),
    ]
}
