//! What the Deployment passes to the operator for peering.

use k8s_openapi::api::core::v1::{ConfigMapVolumeSource, KeyToPath, Volume, VolumeMount};
use lanyard_runtime::Scope;
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, is_dns_subdomain};
use lanyard_runtime::scope::Module;

use crate::args::{PeeringArgs, UsageError};

const CA_VOLUME: &str = "advertise-ca";
const CA_FOLDER: &str = "/etc/lanyard/advertise-ca";
const CA_KEY: &str = "ca.crt";

/// The flags for peering. Without a Deployment they are checked, and change nothing.
#[derive(clap::Args)]
#[command(next_help_heading = "Peering")]
pub struct Peering {
    #[command(flatten)]
    flags: PeeringArgs,
    /// The ConfigMap, in the instance's namespace, whose ca.crt the pod gets as --advertise-ca-file
    #[arg(long, value_name = "NAME", value_parser = config_map_name, requires = "image")]
    #[arg(conflicts_with_all = ["advertise_ca_file", "advertise_public_ca"])]
    advertise_ca_configmap: Option<String>,
}

impl Peering {
    /// Refuses what would not work in a pod.
    pub fn check(&self, scope: &Scope) -> Result<(), UsageError> {
        if self.flags.advertise_ca_file.is_some() {
            return Err(UsageError(format!(
                "--advertise-ca-file: the pod cannot read that file; put it in a ConfigMap as \
                 {CA_KEY}, and name that with --advertise-ca-configmap"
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
        let ca = ca.then(|| format!("--advertise-ca-file={CA_FOLDER}/{CA_KEY}"));
        role.into_iter().chain(self.flags.arguments()).chain(ca).collect()
    }

    /// The advertised CA's volume and its mount, if there is such a CA.
    pub fn ca_volume(&self, scope: &Scope) -> Option<(Volume, VolumeMount)> {
        let config_map = Some(ConfigMapVolumeSource {
            name: self.advertise_ca_configmap.clone().filter(|_| peers(scope))?,
            items: Some(vec![KeyToPath { key: CA_KEY.into(), path: CA_KEY.into(), mode: None }]),
            ..Default::default()
        });
        let mount = VolumeMount {
            name: CA_VOLUME.into(),
            mount_path: CA_FOLDER.into(),
            read_only: Some(true),
            ..Default::default()
        };
        Some((Volume { name: CA_VOLUME.into(), config_map, ..Default::default() }, mount))
    }
}

fn peers(scope: &Scope) -> bool {
    Module::PEERING.iter().any(|module| scope.modules.contains(module))
}

fn provides(scope: &Scope) -> bool {
    scope.modules.contains(&Module::PeeringProvider)
}

fn config_map_name(text: &str) -> Result<String, &'static str> {
    is_dns_subdomain(text).then(|| text.to_owned()).ok_or(DNS_SUBDOMAIN_RULE)
}
