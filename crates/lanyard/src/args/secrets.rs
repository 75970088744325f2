//! The settings of the secrets module, under the 1Password operator's names where it has them.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;
use lanyard_document::read_text;
use lanyard_net::{Guard, HostPattern};
use lanyard_runtime::names::{DNS_LABEL_RULE, is_dns_label};
use lanyard_runtime::scope::Namespaces;
use lanyard_secrets::{DefaultToken, Settings, parse_removal_delay, parse_switch};
use secrecy::SecretString;

use super::UsageError;

const DEFAULT_HOST: &str = "http://onepassword-connect:8080";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(600);

/// The flags of the secrets module. The token has no flag, so that it is in no argument list.
#[derive(clap::Args)]
#[command(next_help_heading = "Secrets")]
pub struct SecretsArgs {
    /// The only hosts that tenants' addresses may name: `vault.example`, `*.example`, each with an
    /// optional `:port` [default: any but link-local ones]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    allowed_hosts: Vec<HostPattern>,
    /// The Connect server of the default token, which is read from OP_CONNECT_TOKEN [default:
    /// http://onepassword-connect:8080]
    #[arg(long, value_name = "URL", env = "OP_CONNECT_HOST")]
    connect_host: Option<String>,
    /// The certificates that vouch for that server, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    connect_ca_file: Option<PathBuf>,
    /// The namespaces that the default token serves; empty for none [default: all watched ones]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    default_token_namespaces: Option<Vec<String>>,
    /// How often that server is polled, in seconds or as a duration
    #[arg(long, value_name = "SECONDS", env = "POLLING_INTERVAL", default_value = "600", value_parser = polling_interval)]
    polling_interval: Duration,
    /// Restart Deployments when a Secret's data changes, where no annotation says otherwise
    #[arg(long, value_name = "BOOL", env = "AUTO_RESTART", value_parser = switch, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    auto_restart: bool,
    /// Copy a OnePasswordItem's annotations to its Secret
    #[arg(long)]
    enable_annotations: bool,
    /// Give a 1Password item's empty values keys too
    #[arg(long)]
    allow_empty_values: bool,
    /// How long a Secret stays once it is deselected or renamed, where its SyncedSecret does not say
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = parse_removal_delay)]
    removal_delay: Duration,
}

impl SecretsArgs {
    /// The settings that the flags and the environment give.
    pub fn settings(self) -> Result<Settings, UsageError> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        if variable("OP_SERVICE_ACCOUNT_TOKEN").is_some() {
            return Err(UsageError(
                "OP_SERVICE_ACCOUNT_TOKEN: Lanyard cannot use a 1Password service account; run a Connect \
                 server, and set OP_CONNECT_HOST and OP_CONNECT_TOKEN instead"
                    .into(),
            ));
        }
        if variable("MANAGE_CONNECT").is_some_and(|value| parse_switch(&value) == Some(true)) {
            tracing::warn!(
                "MANAGE_CONNECT is ignored: Lanyard uses a Connect server and does not deploy one"
            );
        }
        let token = variable("OP_CONNECT_TOKEN").map(|token| SecretString::from(token.trim()));
        Ok(Settings {
            default_token: self.default_token(token)?,
            guard: Guard::new(self.allowed_hosts),
            auto_restart: self.auto_restart,
            copy_annotations: self.enable_annotations,
            allow_empty_values: self.allow_empty_values,
            removal_delay: self.removal_delay,
        })
    }

    fn default_token(
        &self,
        token: Option<SecretString>,
    ) -> Result<Option<DefaultToken>, UsageError> {
        let host = self.connect_host.as_deref().filter(|host| !host.is_empty());
        let Some(token) = token else {
            let lone_host = || {
                UsageError(
                    "OP_CONNECT_HOST is set and OP_CONNECT_TOKEN is not; set both or neither"
                        .into(),
                )
            };
            return host.map_or(Ok(None), |_| Err(lone_host()));
        };
        let namespaces = match &self.default_token_namespaces {
            Some(names) => Namespaces::Only(Namespaces::or_all(names).listed().cloned().collect()),
            None => Namespaces::All,
        };
        if let Some(name) = namespaces.listed().find(|name| !is_dns_label(name)) {
            return Err(UsageError(format!(
                "--default-token-namespaces: {name:?} is not valid; {DNS_LABEL_RULE}"
            )));
        }
        let read = |path: &PathBuf| {
            read_text(path).map(|text| text.to_string()).map_err(|error| {
                UsageError(format!("--connect-ca-file: cannot read {}: {error}", path.display()))
            })
        };
        Ok(Some(DefaultToken {
            address: host.unwrap_or(DEFAULT_HOST).to_owned(),
            ca_bundle: self.connect_ca_file.as_ref().map(read).transpose()?,
            token,
            interval: self.polling_interval,
            namespaces,
        }))
    }
}

fn polling_interval(text: &str) -> Result<Duration, &'static str> {
    if text.is_empty() {
        return Ok(DEFAULT_INTERVAL);
    }
    let interval =
        text.parse().map(Duration::from_secs).ok().or_else(|| humantime::parse_duration(text).ok());
    let usable = interval.filter(|it| (1..=30 * 24 * 3600).contains(&it.as_secs()));
    usable.ok_or("POLLING_INTERVAL takes whole seconds or a duration, from 1 to 720h")
}

fn switch(text: &str) -> Result<bool, &'static str> {
    parse_switch(text)
        .or(text.is_empty().then_some(false))
        .ok_or("AUTO_RESTART takes true or false")
}
