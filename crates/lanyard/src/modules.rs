//! Which code stands behind each module's name.

use lanyard_runtime::permissions::Declaration;
use lanyard_runtime::scope::Module;

/// What `module` needs, besides [`lanyard_runtime::permissions::RUNTIME`].
pub fn declarations(module: Module) -> &'static [Declaration] {
    match module {
        Module::Secrets => &[lanyard_secrets::DECLARATION, lanyard_authority::DECLARATION],
        Module::Access => &[lanyard_access::DECLARATION],
        Module::PeeringConsumer => &[lanyard_peering::CONSUMER],
        Module::PeeringProvider => &[lanyard_peering::PROVIDER],
        Module::Packages => &[lanyard_packages::DECLARATION, lanyard_authority::DECLARATION],
    }
}
