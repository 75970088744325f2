//! What the Deployment passes to the operator for OnePasswordItems.
//!
//! What the 1Password operator reads from its environment is passed the same way here.

use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource, SecretKeySelector, Volume, VolumeMount};
use lanyard_net::{Guard, Refusal};

use super::deployment::variable;
use super::mounts::MountedKey;
use super::wanted::commas;
use crate::args::{dns_label, dns_subdomain};

const CA: MountedKey = MountedKey { volume: "connect-ca", key: "tls.crt" };

/// The most seconds between polls that `lanyard run` accepts.
const LONGEST_INTERVAL: i64 = 30 * 24 * 60 * 60;

/// The flags for OnePasswordItems and the default Connect server.
#[derive(clap::Args)]
#[command(next_help_heading = "1Password")]
pub struct OnePassword {
    /// The Secret, in the instance's namespace, that holds the default Connect token [default: no
    /// such token]
    #[arg(long, value_name = "NAME", value_parser = dns_subdomain, requires = "image")]
    connect_token_secret: Option<String>,
    /// The token's key in that Secret
    #[arg(long, value_name = "KEY", default_value = "token", value_parser = secret_key, requires = "connect_token_secret")]
    connect_token_key: String,
    /// The Connect server to which that token is sent
    #[arg(long, value_name = "URL", default_value = "http://onepassword-connect:8080", value_parser = address, requires = "connect_token_secret")]
    connect_host: String,
    /// The Secret, in the instance's namespace, whose tls.crt is trusted for that server
    #[arg(long, value_name = "NAME", value_parser = dns_subdomain, requires = "connect_token_secret")]
    connect_ca_secret: Option<String>,
    /// The only namespaces that the default token serves [default: all that are watched]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = dns_label, requires = "connect_token_secret")]
    default_token_namespaces: Vec<String>,
    /// How often items are checked for changes
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..=LONGEST_INTERVAL), requires = "image")]
    polling_interval: u32,
    /// Restart a Deployment when a Secret that it uses changes, unless an annotation says otherwise
    #[arg(long, requires = "image")]
    auto_restart: bool,
    /// Copy an OnePasswordItem's annotations to its Secret
    #[arg(long, requires = "image")]
    enable_annotations: bool,
    /// Keep an item's empty fields as empty keys
    #[arg(long, requires = "image")]
    allow_empty_values: bool,
}

impl OnePassword {
    /// Whether there is a default token that every watched namespace may use.
    pub fn shares_token_with_all(&self) -> bool {
        self.connect_token_secret.is_some() && self.default_token_namespaces.is_empty()
    }

    /// The flags for `lanyard run`.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let served = &self.default_token_namespaces;
        let flags = [
            (!served.is_empty(), format!("--default-token-namespaces={}", commas(served))),
            (self.connect_ca_secret.is_some(), format!("--connect-ca-file={}", CA.path())),
            (self.enable_annotations, "--enable-annotations".to_owned()),
            (self.allow_empty_values, "--allow-empty-values".to_owned()),
        ];
        flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag))
    }

    /// The variables for `lanyard run`.
    pub fn environment(&self) -> Vec<EnvVar> {
        let mut variables = vec![
            variable("POLLING_INTERVAL", self.polling_interval),
            variable("AUTO_RESTART", self.auto_restart),
        ];
        if let Some(name) = self.connect_token_secret.clone() {
            let token =
                SecretKeySelector { name, key: self.connect_token_key.clone(), optional: None };
            let source = EnvVarSource { secret_key_ref: Some(token), ..Default::default() };
            variables.extend([
                variable("OP_CONNECT_HOST", &self.connect_host),
                EnvVar { name: "OP_CONNECT_TOKEN".into(), value: None, value_from: Some(source) },
            ]);
        }
        variables
    }

    /// The private CA's volume and its mount, if there is such a CA.
    pub fn ca_volume(&self) -> Option<(Volume, VolumeMount)> {
        Some(CA.of_secret(self.connect_ca_secret.clone()?))
    }
}

fn secret_key(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let valid = !text.is_empty() && text.chars().all(allowed);
    valid.then(|| text.to_owned()).ok_or("use letters, digits, '-', '_' and '.'")
}

fn address(text: &str) -> Result<String, Refusal> {
    Guard::default().admit(text).map(|_| text.to_owned())
}
