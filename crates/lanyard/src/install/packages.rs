//! What the Deployment passes to the operator for packages.

use k8s_openapi::api::core::v1::{Volume, VolumeMount};
use lanyard_runtime::Scope;
use lanyard_runtime::scope::Module;

use crate::args::PackagesArgs;

const CLONES_VOLUME: &str = "tmp";

/// The flags for `lanyard run`.
pub fn arguments(scope: &Scope, flags: &PackagesArgs) -> Vec<String> {
    if !scope.modules.contains(&Module::Packages) {
        return Vec::new();
    }
    let interval = format!("--repository-interval={}s", flags.repository_interval.as_secs_f64());
    let functions = flags.functions.functions.iter();
    let functions = functions.map(|(image, path)| format!("--function={image}={}", path.display()));
    [interval].into_iter().chain(functions).collect()
}

/// The volume for Git clones and its mount, since the root is read-only.
pub fn clones_volume(scope: &Scope) -> Option<(Volume, VolumeMount)> {
    scope.modules.contains(&Module::Packages).then(|| {
        let name = || CLONES_VOLUME.into();
        (
            Volume { name: name(), empty_dir: Some(Default::default()), ..Default::default() },
            VolumeMount { name: name(), mount_path: "/tmp".into(), ..Default::default() },
        )
    })
}
