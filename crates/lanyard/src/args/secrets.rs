//! The settings of the secrets module, under the 1Password operator's names where it has them.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;
use lanyard_document::read_text;
use lanyard_net::{Guard, HostPattern, Loopback};
use lanyard_runtime::Scope;
use lanyard_runtime::names::{DNS_LABEL_RULE, is_dns_label};
use lanyard_runtime::scope::{Module, Namespaces};
use lanyard_secrets::{DefaultToken, Settings, TokenSource, parse_removal_delay, parse_switch};
use secrecy::SecretString;

use super::UsageError;

const DEFAULT_HOST: &str = "http://onepassword-connect:8080";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(600);

/// The flags of the secrets module. The token has no flag, so that it is in no argument list.
#[derive(clap::Args)]
#[command(next_help_heading = "Secrets")]
pub struct SecretsArgs {
    /// The only hosts that tenants' addresses may name: `vault.example`, `*.example`, each with an
    /// optional `:port` [default: any but link-local ones and, in a pod, loopback]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    allowed_hosts: Vec<HostPattern>,
    /// The file that holds the default Connect token, which is read again for each poll [default:
    /// the token in OP_CONNECT_TOKEN, if any]
    #[arg(long, value_name = "FILE")]
    connect_token_file: Option<PathBuf>,
    /// The Connect server of the default token [default: http://onepassword-connect:8080]
    #[arg(long, value_name = "URL", env = "OP_CONNECT_HOST")]
    connect_host: Option<String>,
    /// The certificates that vouch for that server, in PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    connect_ca_file: Option<PathBuf>,
    /// The namespaces that the default token serves: `*` for all, empty for none. Required if there
    /// is no watch list [default: the watch list]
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
        let in_pod = variable("KUBERNETES_SERVICE_HOST").is_some();
        let loopback = if in_pod { Loopback::IfListed } else { Loopback::Allowed };
        Ok(Settings {
            default_token: self.default_token()?,
            guard: Guard::new(self.allowed_hosts).with_loopback(loopback),
            auto_restart: self.auto_restart,
            copy_annotations: self.enable_annotations,
            allow_empty_values: self.allow_empty_values,
            removal_delay: self.removal_delay,
        })
    }

    /// Whether there is a default token, and no flag that says which namespaces it serves.
    pub fn has_unlisted_token(&self) -> bool {
        self.token().is_some() && self.default_token_namespaces.is_none()
    }

    /// Refuses a scope in which such a token would serve every namespace, future ones too.
    pub fn check_unlisted_token(scope: &Scope) -> Result<(), UsageError> {
        if scope.watch != Namespaces::All || !scope.modules.contains(&Module::Secrets) {
            return Ok(());
        }
        Err(UsageError(
            "with no watch list, the default Connect token would give its vaults to every \
             namespace; list the namespaces that it serves in --default-token-namespaces, or pass \
             --default-token-namespaces='*' for all"
                .into(),
        ))
    }

    /// The namespaces that the entries of `--default-token-namespaces` stand for.
    pub fn served_namespaces(names: &[String]) -> Result<Namespaces, UsageError> {
        let names = Namespaces::or_all(names);
        if names == Namespaces::one("*") {
            return Ok(Namespaces::All);
        }
        match names.listed().find(|name| !is_dns_label(name)) {
            None => Ok(Namespaces::Only(names.listed().cloned().collect())),
            Some(name) => Err(UsageError(format!(
                "--default-token-namespaces: {name:?} is not valid; {DNS_LABEL_RULE}, or * alone"
            ))),
        }
    }

    fn token(&self) -> Option<TokenSource> {
        let fixed = || variable("OP_CONNECT_TOKEN").map(|it| SecretString::from(it.trim()));
        let file = self.connect_token_file.clone().map(TokenSource::File);
        file.or_else(|| fixed().map(TokenSource::Fixed))
    }

    fn default_token(&self) -> Result<Option<DefaultToken>, UsageError> {
        let host = self.connect_host.as_deref().filter(|host| !host.is_empty());
        let Some(token) = self.token() else {
            let lone_host = || {
                UsageError(
                    "OP_CONNECT_HOST is set and OP_CONNECT_TOKEN is not; set both or neither"
                        .into(),
                )
            };
            return host.map_or(Ok(None), |_| Err(lone_host()));
        };
        // The operator serves nothing beyond its watch list, so "all" means that list if it has one.
        let listed = self.default_token_namespaces.as_deref().map(Self::served_namespaces);
        let namespaces = listed.transpose()?.unwrap_or(Namespaces::All);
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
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
