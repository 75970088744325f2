//! What the Deployment passes to the operator for peering.

use k8s_openapi::api::core::v1::{PodSpec, Volume, VolumeMount};
use lanyard_runtime::Scope;
use lanyard_runtime::scope::Module;

use super::flags::Flags;
use super::mounts::MountedKey;
use crate::args::{PeeringArgs, UsageError, dns_subdomain};

const CA: MountedKey = MountedKey { volume: "advertise-ca", key: "ca.crt" };

/// The flag that names a file on the machine where it is given, and so is not recorded.
pub const LOCAL_FLAG: &str = "advertise-ca-file";

/// The flags for peering. Without a Deployment they are checked, and change nothing.
#[derive(clap::Args)]
#[command(next_help_heading = "Peering")]
pub struct Peering {
    #[command(flatten)]
    flags: PeeringArgs,
    /// The ConfigMap, in the instance's namespace, whose ca.crt the pod gets as --advertise-ca-file
    #[arg(long, value_name = "NAME", value_parser = dns_subdomain)]
    #[arg(conflicts_with_all = ["advertise_ca_file", "advertise_public_ca"])]
    advertise_ca_configmap: Option<String>,
}

impl Peering {
    /// Refuses what would not work in a pod.
    pub fn check(&self, scope: &Scope) -> Result<(), UsageError> {
        if self.flags.advertise_ca_file.is_some() {
            return Err(UsageError(format!(
                "--advertise-ca-file: the pod cannot read that file; put it in a ConfigMap as \
                 {}, and name that with --advertise-ca-configmap",
                CA.key
            )));
        }
        if provides(scope) && self.flags.advertise_address.is_none() {
            return Err(UsageError(
                "--advertise-address is not set, and a pod's own address for the API server is of \
                 no use to a peer; set it to the one that peers reach"
                    .into(),
            ));
        }
        Ok(())
    }

    /// The flags for `lanyard run`.
    pub fn arguments(&self, scope: &Scope) -> Vec<String> {
        if !peers(scope) {
            return Vec::new();
        }
        let role = provides(scope).then(|| format!("--slice-role={}", scope.slice_role));
        let ca = self.advertise_ca_configmap.is_some();
        let ca = ca.then(|| format!("--advertise-ca-file={}", CA.path()));
        role.into_iter().chain(self.flags.arguments()).chain(ca).collect()
    }

    /// The advertised CA's volume and its mount, if there is such a CA.
    pub fn ca_volume(&self, scope: &Scope) -> Option<(Volume, VolumeMount)> {
        Some(CA.of_config_map(self.advertise_ca_configmap.clone().filter(|_| peers(scope))?))
    }
}

/// Turns the pod's own path for the advertised CA, in `flags`, back into its ConfigMap.
pub fn read_back(pod: &PodSpec, flags: &mut Flags) {
    flags.unset(LOCAL_FLAG);
    if let Some(name) = CA.config_map_in(pod) {
        flags.set("advertise-ca-configmap", name);
    }
}

fn peers(scope: &Scope) -> bool {
    Module::PEERING.iter().any(|module| scope.modules.contains(module))
}

fn provides(scope: &Scope) -> bool {
    scope.modules.contains(&Module::PeeringProvider)
}
