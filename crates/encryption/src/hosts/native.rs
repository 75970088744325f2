//! Lanyard's own `kind: ControlPlane`.

use std::path::{Path, PathBuf};

use lanyard_document::{Document, Error};
use serde::{Deserialize, Deserializer};
use url::Url;

use super::spec::{ControlPlane, EtcdSpec, HostSpec, Load, Runs, Wanted, check_hosts};
use super::ssh;
use crate::file::Configuration;
use crate::shell::Ssh;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File {
    #[serde(rename = "apiVersion")]
    _api_version: String,
    #[serde(rename = "kind")]
    _kind: String,
    ssh_config: Option<PathBuf>,
    #[serde(default)]
    hosts: Vec<Host>,
    etcd: Option<Etcd>,
    features: Option<Features>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Host {
    name: String,
    #[serde(default, deserialize_with = "login")]
    ssh: Option<Ssh>,
    sudo: Option<bool>,
    api_server: Option<Address>,
    manifest: Option<HostPath>,
    config_file: Option<HostPath>,
    reload: Option<bool>,
    restart_command: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Etcd {
    endpoints: Vec<Address>,
    ca_file: Option<HostPath>,
    cert_file: Option<HostPath>,
    key_file: Option<HostPath>,
    prefix: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Features {
    secret_encryption: Option<SecretEncryption>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SecretEncryption {
    enabled: bool,
    encryption_config: Option<PathBuf>,
}

/// A file on a host.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct HostPath(PathBuf);

/// A server's scheme, host and port.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Address(Url);

/// `folder` holds the file.
pub(super) fn read(document: &Document, folder: &Path) -> Result<ControlPlane, Error> {
    let file: File = document.decode()?;
    if file.hosts.is_empty() {
        return Err(document.error("hosts", "there are none; list every control-plane host"));
    }
    let ssh_config = file.ssh_config.map(|path| local(folder, &path));
    let hosts = file.hosts.into_iter().enumerate().map(|(index, host)| {
        host.spec(ssh_config.as_deref())
            .map_err(|cause| document.error(&format!("hosts[{index}]"), cause))
    });
    let hosts = hosts.collect::<Result<Vec<_>, _>>()?;
    check_hosts(document, "hosts", &hosts)?;
    let etcd =
        file.etcd.map(Etcd::spec).transpose().map_err(|cause| document.error("etcd", cause))?;
    let wanted = file
        .features
        .and_then(|features| features.secret_encryption)
        .map(|feature| feature.wanted(folder));
    let wanted = wanted
        .transpose()
        .map_err(|cause| document.error("features.secretEncryption.encryptionConfig", cause))?;
    Ok(ControlPlane { hosts, etcd, wanted, kubeone: None })
}

impl Host {
    fn spec(self, ssh_config: Option<&Path>) -> Result<HostSpec, &'static str> {
        let api_server = self.api_server.map(|address| address.0);
        if api_server.as_ref().is_some_and(|url| url.scheme() != "https") {
            return Err("apiServer must start with https://");
        }
        let load = match (self.reload.unwrap_or(false), self.restart_command) {
            (true, Some(_)) => return Err("reload and restartCommand are both given; keep one"),
            (true, None) => Some(Load::Reload),
            (false, Some(words)) if words.first().is_none_or(|program| program.is_empty()) => {
                return Err("restartCommand is empty; list a program and its arguments");
            }
            (false, Some(words)) if words.len() == 1 && words[0].contains(' ') => {
                return Err("restartCommand is not run by a shell; list each word apart");
            }
            (false, words) => words.map(Load::Restart),
        };
        let runs = match (self.manifest, self.config_file, load) {
            (None, None, None) if self.reload.is_none() => Runs::kubeadm(),
            (Some(HostPath(manifest)), None, None) if self.reload.is_none() => {
                Runs::StaticPod { manifest }
            }
            (_, None, _) => {
                return Err("reload and restartCommand need configFile; for a static pod leave \
                            out all three");
            }
            (Some(_), Some(_), _) => {
                return Err("a static pod's manifest names its file; keep manifest or configFile");
            }
            (None, Some(_), _) if api_server.is_none() => {
                return Err("configFile needs apiServer; give this server's own address");
            }
            (None, Some(_), None) => {
                return Err(
                    "configFile needs a way to be loaded; add reload: true or restartCommand",
                );
            }
            (None, Some(HostPath(config_file)), Some(load)) => Runs::Service { config_file, load },
        };
        let ssh = self.ssh.map(|ssh| Ssh { config_file: ssh_config.map(Path::to_owned), ..ssh });
        Ok(HostSpec { name: self.name, ssh, sudo: self.sudo, api_server, runs })
    }
}

impl Etcd {
    fn spec(self) -> Result<EtcdSpec, &'static str> {
        let endpoints: Vec<_> = self.endpoints.into_iter().map(|address| address.0).collect();
        let prefix = self.prefix.unwrap_or_else(|| "/registry".to_owned());
        let [ca_file, cert_file, key_file] =
            [self.ca_file, self.cert_file, self.key_file].map(|file| file.map(|path| path.0));
        if endpoints.is_empty() {
            Err("there are no endpoints; list them as the first host reaches them")
        } else if ca_file.is_none() && endpoints.iter().any(|url| url.scheme() == "https") {
            Err("an https endpoint needs caFile; give its path on the first host")
        } else if cert_file.is_some() != key_file.is_some() {
            Err("certFile and keyFile go together; give both")
        } else if !prefix.starts_with('/') || prefix.split('/').any(|part| part == "..") {
            Err("prefix must start with / and have no ..; the default is /registry")
        } else {
            Ok(EtcdSpec { endpoints, ca_file, cert_file, key_file, prefix })
        }
    }
}

impl SecretEncryption {
    fn wanted(self, folder: &Path) -> Result<Wanted, String> {
        let path = match (self.enabled, self.encryption_config) {
            (false, _) => return Ok(Wanted::Off),
            (true, None) => return Ok(Wanted::On),
            (true, Some(path)) => local(folder, &path),
        };
        // Not shown until it proves to be a path: the configuration itself may be pasted here.
        if !path.exists() {
            return Err("there is no such file; give a path from the hosts file's folder".into());
        }
        let parsed = Configuration::read_installed(&path);
        parsed.map(Wanted::Custom).map_err(|error| format!("in {}, {error}", path.display()))
    }
}

impl TryFrom<String> for HostPath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        if !path.starts_with('/') {
            Err("the path is relative; give the whole path on the host")
        } else if path.split('/').any(|part| part == "..") {
            Err("the path has ..; give it directly")
        } else if path.ends_with('/') || path.ends_with("/.") || path.contains(char::is_control) {
            Err("expected the path of a file, on one line")
        } else {
            Ok(Self(Path::new(&path).components().collect()))
        }
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bare = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization())
        };
        let url = Url::parse(&text).ok().filter(bare);
        url.map(Self).ok_or("expected an address such as https://host:port, with no user or path")
    }
}

/// An `ssh:` whose value was forgotten must not come to mean this machine.
fn login<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<Ssh>, D::Error> {
    ssh::parse(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

/// A path on this machine, which no shell has expanded.
fn local(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
