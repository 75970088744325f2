//! The settings of the peering modules, which `install` hands on to `run`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lanyard_peering::crypto::KeyType;
use lanyard_peering::{Amounts, Ca, Settings};
use pem::{EncodeConfig, LineEnding};
use url::Url;

use super::{UsageError, dns_label};

const DEFAULT_AMOUNTS: &str = "cpu=4,memory=8Gi,pods=110,ephemeral-storage=20Gi";

/// Kubernetes signs nothing shorter.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(10 * 60);
const LONGEST_LIFETIME: Duration = Duration::from_secs(3650 * 24 * 60 * 60);

/// The flags of the peering modules.
#[derive(clap::Args)]
#[command(next_help_heading = "Peering")]
pub struct PeeringArgs {
    /// This cluster's name among its peers [default: the one it had before, or the hub's ID]
    #[arg(long, value_name = "ID", value_parser = dns_label)]
    cluster_id: Option<String>,
    /// The kind of key that a consumer makes for itself: ed25519 or ecdsa
    #[arg(long, value_name = "TYPE", default_value_t)]
    key_type: KeyType,
    /// This cluster's API server, as peers reach it [default: the URL that the operator uses]
    #[arg(long, value_name = "URL", value_parser = address)]
    pub advertise_address: Option<String>,
    /// The certificates that vouch for that address, in PEM [default: those that the operator
    /// trusts]
    #[arg(long, value_name = "FILE")]
    pub advertise_ca_file: Option<PathBuf>,
    /// That address is publicly trusted, so peers get no CA
    #[arg(long, conflicts_with = "advertise_ca_file")]
    advertise_public_ca: bool,
    /// The most that one consumer gets across its slices, such as cpu=8,memory=32Gi [default: no
    /// limit]
    #[arg(long, value_name = "LIST", value_parser = amounts)]
    tenant_ceiling: Option<Spelled<Amounts>>,
    /// What a slice gets of each resource that it does not name
    #[arg(long, value_name = "LIST", default_value = DEFAULT_AMOUNTS, value_parser = amounts)]
    slice_defaults: Spelled<Amounts>,
    /// How long a peer's certificate lasts
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = lifetime)]
    certificate_lifetime: Spelled<Duration>,
}

/// A value with the text that it came from, which is what a Deployment gets.
#[derive(Clone)]
struct Spelled<T> {
    text: String,
    value: T,
}

impl PeeringArgs {
    /// The settings that the flags give.
    pub fn settings(self, health_interval: Duration) -> Result<Settings, UsageError> {
        let ca = match &self.advertise_ca_file {
            Some(path) => Ca::Pem(read_ca(path)?),
            None if self.advertise_public_ca => Ca::Public,
            None => Ca::Own,
        };
        Ok(Settings {
            cluster_id: self.cluster_id,
            key_type: self.key_type,
            address: self.advertise_address,
            ca,
            ceiling: self.tenant_ceiling.map(|it| it.value).unwrap_or_default(),
            defaults: self.slice_defaults.value,
            lifetime: self.certificate_lifetime.value,
            health_interval,
        })
    }

    /// The same flags for a pod, which has no use for a file of this machine.
    pub fn arguments(&self) -> Vec<String> {
        let valued = [
            ("key-type", Some(self.key_type.to_string())),
            ("slice-defaults", Some(self.slice_defaults.text.clone())),
            ("certificate-lifetime", Some(self.certificate_lifetime.text.clone())),
            ("cluster-id", self.cluster_id.clone()),
            ("advertise-address", self.advertise_address.clone()),
            ("tenant-ceiling", self.tenant_ceiling.as_ref().map(|it| it.text.clone())),
        ];
        let valued = valued.into_iter().filter_map(|(flag, it)| Some(format!("--{flag}={}", it?)));
        valued.chain(self.advertise_public_ca.then(|| "--advertise-public-ca".into())).collect()
    }
}

fn read_ca(path: &Path) -> Result<Vec<u8>, UsageError> {
    let failed = |why| UsageError(format!("--advertise-ca-file: {}: {why}", path.display()));
    let text = std::fs::read(path).map_err(|error| failed(format!("cannot read it: {error}")))?;
    certificates(&text).ok_or_else(|| failed("it holds no certificate; give the CA in PEM".into()))
}

/// Only the certificates, so that a private key kept in the same file is not sent to peers.
fn certificates(text: &[u8]) -> Option<Vec<u8>> {
    let mut blocks = pem::parse_many(text).ok()?;
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
    (!blocks.is_empty()).then(|| pem::encode_many_config(&blocks, style).into_bytes())
}

fn address(text: &str) -> Result<String, &'static str> {
    let rest = text.strip_prefix("https://").unwrap_or(text);
    let address = format!("https://{rest}");
    // The URL parser forgives much that a peer's client would not.
    let odd = |c: char| !c.is_ascii_graphic() || "@?#\\".contains(c);
    let plain = !rest.contains(odd) && !rest.contains("//") && !rest.starts_with('/');
    (plain && Url::parse(&address).is_ok())
        .then_some(address)
        .ok_or("write it as https://api.example:6443, with no user, query or fragment")
}

fn amounts(text: &str) -> Result<Spelled<Amounts>, String> {
    Ok(Spelled { text: text.to_owned(), value: text.parse()? })
}

fn lifetime(text: &str) -> Result<Spelled<Duration>, &'static str> {
    let value = humantime::parse_duration(text).ok();
    let value = value.filter(|it| (SHORTEST_LIFETIME..=LONGEST_LIFETIME).contains(it));
    Ok(Spelled { text: text.to_owned(), value: value.ok_or("use a duration from 10m to 3650d")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_an_https_url() {
        let good = [
            ("api.example:6443", "https://api.example:6443"),
            ("https://api.example/k8s/a", "https://api.example/k8s/a"),
            ("[2001:db8::1]:6443", "https://[2001:db8::1]:6443"),
        ];
        for (text, expected) in good {
            assert_eq!(address(text).as_deref(), Ok(expected));
        }
        for bad in ["", "http://a", "https://", "/a", "u:p@a", "a?b", "a#b", "a b", "a:99999"] {
            assert!(address(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn only_certificates_are_advertised() {
        let block = |tag| format!("-----BEGIN {tag}-----\nYQ==\n-----END {tag}-----\n");
        let (key, certificate) = (block("PRIVATE KEY"), block("CERTIFICATE"));
        let both = format!("{key}{certificate}");
        assert_eq!(certificates(both.as_bytes()), Some(certificate.into_bytes()));
        assert_eq!(certificates(key.as_bytes()), None);
    }

    #[test]
    fn a_lifetime_is_one_that_kubernetes_signs() {
        for (text, usable) in [("10m", true), ("30d", true), ("599s", false), ("99y", false)] {
            assert_eq!(lifetime(text).is_ok(), usable, "{text}");
        }
    }
}
