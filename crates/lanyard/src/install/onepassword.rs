//! What the Deployment passes to the operator for OnePasswordItems.
//!
//! What the 1Password operator reads from its environment is passed the same way here, but for
//! the token, which is mounted so that a rotation reaches the running pods.

use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec, Volume, VolumeMount};
use lanyard_net::{Guard, Refusal};
use lanyard_runtime::Scope;
use lanyard_secrets::parse_switch;

use super::deployment::{value_of, variable};
use super::flags::Flags;
use super::mounts::MountedKey;
use super::wanted::commas;
use crate::args::{SecretsArgs, UsageError, dns_label, dns_subdomain};

const TOKEN: MountedKey = MountedKey { volume: "connect-token", key: "token" };
const CA: MountedKey = MountedKey { volume: "connect-ca", key: "tls.crt" };

/// The most seconds between polls that `lanyard run` accepts.
const LONGEST_INTERVAL: i64 = 30 * 24 * 60 * 60;

/// The flags for OnePasswordItems and the default Connect server.
#[derive(clap::Args)]
#[command(next_help_heading = "1Password")]
pub struct OnePassword {
    /// The Secret, in the instance's namespace, that holds the default Connect token [default: no
    /// such token]
    #[arg(long, value_name = "NAME", value_parser = dns_subdomain)]
    connect_token_secret: Option<String>,
    /// The token's key in that Secret
    #[arg(long, value_name = "KEY", default_value = "token", value_parser = secret_key)]
    connect_token_key: String,
    /// The Connect server to which that token is sent
    #[arg(long, value_name = "URL", default_value = "http://onepassword-connect:8080", value_parser = address)]
    connect_host: String,
    /// The Secret, in the instance's namespace, whose tls.crt is trusted for that server
    #[arg(long, value_name = "NAME", value_parser = dns_subdomain)]
    connect_ca_secret: Option<String>,
    /// The only namespaces that the default token serves, or `*` for all. Required if there is no
    /// watch list [default: the watch list]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = served)]
    default_token_namespaces: Vec<String>,
    /// How often items are checked for changes
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..=LONGEST_INTERVAL))]
    polling_interval: u32,
    /// Restart a Deployment when a Secret that it uses changes, unless an annotation says otherwise
    #[arg(long)]
    auto_restart: bool,
    /// Copy an OnePasswordItem's annotations to its Secret
    #[arg(long)]
    enable_annotations: bool,
    /// Keep an item's empty fields as empty keys
    #[arg(long)]
    allow_empty_values: bool,
}

impl OnePassword {
    /// Refuses a default token that the operator would refuse to start with.
    pub fn check(&self, scope: &Scope) -> Result<(), UsageError> {
        if self.connect_token_secret.is_some() && self.default_token_namespaces.is_empty() {
            return SecretsArgs::check_unlisted_token(scope);
        }
        SecretsArgs::served_namespaces(&self.default_token_namespaces).map(drop)
    }

    /// The flags for `lanyard run`.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let served = &self.default_token_namespaces;
        let flags = [
            (self.connect_token_secret.is_some(), format!("--connect-token-file={}", TOKEN.path())),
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
        if self.connect_token_secret.is_some() {
            variables.push(variable("OP_CONNECT_HOST", &self.connect_host));
        }
        variables
    }

    /// The default token's volume and its mount, if there is such a token.
    pub fn token_volume(&self) -> Option<(Volume, VolumeMount)> {
        Some(TOKEN.of_secret_key(self.connect_token_secret.clone()?, &self.connect_token_key))
    }

    /// The private CA's volume and its mount, if there is such a CA.
    pub fn ca_volume(&self) -> Option<(Volume, VolumeMount)> {
        Some(CA.of_secret(self.connect_ca_secret.clone()?))
    }
}

/// Adds to `flags` those of [`OnePassword`] that a pod has in its variables and volumes.
pub fn read_back(pod: &PodSpec, container: &Container, flags: &mut Flags) {
    for (name, flag) in
        [("POLLING_INTERVAL", "polling-interval"), ("OP_CONNECT_HOST", "connect-host")]
    {
        if let Some(value) = value_of(container, name).filter(|value| !value.is_empty()) {
            flags.set(flag, value);
        }
    }
    if let Some(is_on) = value_of(container, "AUTO_RESTART").and_then(parse_switch) {
        flags.set("auto-restart", is_on);
    }
    let in_variable = || {
        let variable = container.env.iter().flatten().rfind(|it| it.name == "OP_CONNECT_TOKEN")?;
        let source = variable.value_from.as_ref()?.secret_key_ref.as_ref()?;
        Some((source.name.as_str(), source.key.as_str()))
    };
    if let Some((secret, key)) = TOKEN.secret_in(pod).or_else(in_variable) {
        flags.set("connect-token-secret", secret);
        flags.set("connect-token-key", key);
    }
    if let Some((secret, _)) = CA.secret_in(pod) {
        flags.set("connect-ca-secret", secret);
    }
}

fn served(text: &str) -> Result<String, &'static str> {
    if text == "*" { Ok(text.to_owned()) } else { dns_label(text) }
}

fn secret_key(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let valid = !text.is_empty() && text.chars().all(allowed);
    valid.then(|| text.to_owned()).ok_or("use letters, digits, '-', '_' and '.'")
}

fn address(text: &str) -> Result<String, Refusal> {
    Guard::default().admit(text).map(|_| text.to_owned())
}
