//! The parts of a KubeOneCluster that matter here. KubeOne reads an empty value as an absent one.

use std::path::PathBuf;

use lanyard_document::{Document, Error};
use serde::Deserialize;

use super::spec::{ControlPlane, HostSpec, KubeOne, Runs, Wanted, check_hosts};
use super::ssh;
use crate::file::Configuration;
use crate::shell::Ssh;

const HOSTS: &str = "controlPlane.hosts";
const CUSTOM: &str = "features.encryptionProviders.customEncryptionConfiguration";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'a> {
    #[serde(borrow)]
    control_plane: Option<Hosts<'a>>,
    features: Option<Features<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Hosts<'a> {
    #[serde(borrow)]
    hosts: Vec<Host<'a>>,
    node_sets: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Features<'a> {
    #[serde(borrow)]
    encryption_providers: Option<Providers<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Providers<'a> {
    enable: Option<bool>,
    custom_encryption_configuration: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Host<'a> {
    hostname: Option<&'a str>,
    public_address: Option<&'a str>,
    private_address: Option<&'a str>,
    ssh_port: Option<u16>,
    ssh_username: Option<&'a str>,
    ssh_private_key_file: Option<&'a str>,
    ssh_cert_file: Option<&'a str>,
    ssh_agent_socket: Option<&'a str>,
    ssh_host_public_key: Option<&'a str>,
    bastion: Option<&'a str>,
    bastion_port: Option<u16>,
    bastion_user: Option<&'a str>,
    bastion_private_key_file: Option<&'a str>,
    bastion_host_public_key: Option<&'a str>,
}

pub(super) fn read(document: &Document) -> Result<ControlPlane, Error> {
    let manifest: Manifest = document.decode()?;
    let listed = manifest.control_plane.unwrap_or_default();
    // A server that is left out would not get the key that the others write with.
    if listed.hosts.is_empty() || !listed.node_sets.is_empty() {
        let cause = "hosts that come from Terraform or nodeSets are not known here; list every one \
                     under controlPlane.hosts in a copy of the manifest that has no nodeSets";
        return Err(document.error(HOSTS, cause));
    }
    let hosts = listed.hosts.iter().enumerate().map(|(index, host)| {
        host.spec()
            .map_err(|(field, cause)| document.error(&format!("{HOSTS}[{index}].{field}"), cause))
    });
    let hosts = hosts.collect::<Result<Vec<_>, _>>()?;
    check_hosts(document, HOSTS, &hosts)?;

    let providers =
        manifest.features.and_then(|features| features.encryption_providers).unwrap_or_default();
    let custom = given(providers.custom_encryption_configuration);
    let wanted = match (providers.enable, custom) {
        // Silence, or a misspelt field, is no request to decrypt.
        (None, _) => None,
        (Some(false), _) => Some(Wanted::Off),
        (Some(true), None) => Some(Wanted::On),
        (Some(true), Some(text)) => Some(Wanted::Custom(
            Configuration::parse_installed(text.as_bytes())
                .map_err(|error| document.error(CUSTOM, format_args!("within it, {error}")))?,
        )),
    };
    let kubeone = KubeOne { enabled: providers.enable == Some(true), custom: custom.is_some() };
    Ok(ControlPlane { hosts, etcd: None, wanted, kubeone: Some(kubeone) })
}

impl Host<'_> {
    /// An error is a field and a cause.
    fn spec(&self) -> Result<HostSpec, (&'static str, &'static str)> {
        let address = given(self.public_address).or(given(self.private_address));
        let address = address.ok_or(("publicAddress", "give this or privateAddress"))?;
        let user = given(self.ssh_username).unwrap_or("root");
        let port = |port: Option<u16>| port.filter(|port| *port != 0).or(Some(ssh::DEFAULT_PORT));
        let host_key =
            |field, key| given(key).map(ssh::host_key).transpose().map_err(|cause| (field, cause));
        let identity_file = given(self.ssh_private_key_file).map(PathBuf::from);
        let agent = given(self.ssh_agent_socket)
            .or(identity_file.is_none().then_some("env:SSH_AUTH_SOCK"))
            .map(|socket| {
                socket
                    .strip_prefix("env:")
                    .map_or_else(|| socket.to_owned(), |name| format!("${name}"))
            });
        let mut ssh = Ssh {
            destination: ssh::destination(Some(user), address)
                .map_err(|cause| ("publicAddress", cause))?,
            port: port(self.ssh_port),
            identity_file,
            certificate_file: given(self.ssh_cert_file).map(PathBuf::from),
            agent_socket: agent,
            host_key: host_key("sshHostPublicKey", self.ssh_host_public_key)?,
            ..Ssh::default()
        };
        if let Some(bastion) = given(self.bastion) {
            let user = given(self.bastion_user).unwrap_or(user);
            let mut hop = Ssh {
                destination: ssh::destination(Some(user), bastion)
                    .map_err(|cause| ("bastion", cause))?,
                port: port(self.bastion_port),
                host_key: host_key("bastionHostPublicKey", self.bastion_host_public_key)?,
                ..ssh.clone()
            };
            if let Some(file) = given(self.bastion_private_key_file) {
                (hop.identity_file, hop.certificate_file) = (Some(file.into()), None);
            }
            ssh.bastion = Some(Box::new(hop));
        }
        let name = given(self.hostname).unwrap_or(address).to_owned();
        Ok(HostSpec { name, ssh: Some(ssh), sudo: None, api_server: None, runs: Runs::kubeadm() })
    }
}

fn given(value: Option<&str>) -> Option<&str> {
    value.filter(|text| !text.is_empty())
}
