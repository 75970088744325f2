//! `lanyard kms`: the KMS v2 plugin's flags, start-up and shutdown.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use lanyard_document::read_text;
use lanyard_encryption::kms::{
    Credentials, Plugin, Socket, TransitKey, Vault, VaultPath, misplaced_path, socket_path,
};
use lanyard_net::{Guard, Proxy, Transports};
use lanyard_runtime::UsageError;
use lanyard_runtime::duration::{DurationRange, millis, seconds};

use crate::args::LogArgs;

const TIMEOUTS: DurationRange = DurationRange::new(millis(100), seconds(10));

/// The flags of `lanyard kms`.
#[derive(clap::Args)]
pub struct KmsArgs {
    /// The socket that the API server calls: unix:///PATH, or a path
    #[arg(long, alias = "socket", value_name = "SOCKET", value_parser = socket_path)]
    listen: PathBuf,
    /// Vault's URL
    #[arg(long, value_name = "URL", env = "VAULT_ADDR", hide_env_values = true)]
    vault_address: String,
    /// The transit key, which must exist
    #[arg(long, value_name = "NAME", value_parser = key_name)]
    key: VaultPath,
    /// Where the transit engine is mounted
    #[arg(long, value_name = "PATH", default_value = "transit", value_parser = VaultPath::folder)]
    mount: VaultPath,
    /// The CA of Vault's certificate, in PEM [default: the system's]
    #[arg(long, value_name = "FILE", env = "VAULT_CACERT")]
    ca_file: Option<PathBuf>,
    /// The HTTP proxy through which Vault is reached [default: none]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// A file with user:password for that proxy
    #[arg(long, value_name = "FILE", requires = "proxy")]
    proxy_credentials_file: Option<PathBuf>,
    /// The Vault namespace to work in
    #[arg(long, value_name = "NAME", env = "VAULT_NAMESPACE")]
    vault_namespace: Option<String>,
    /// A file with a Vault token [default: the token in VAULT_TOKEN]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["role_id_file", "secret_id_file"])]
    token_file: Option<PathBuf>,
    /// Log in by AppRole, with the role id in this file
    #[arg(long, value_name = "FILE", requires = "secret_id_file")]
    role_id_file: Option<PathBuf>,
    /// A file with the AppRole's secret id
    #[arg(long, value_name = "FILE", requires = "role_id_file")]
    secret_id_file: Option<PathBuf>,
    /// Where the AppRole method is mounted
    #[arg(long, value_name = "PATH", default_value = "approle", value_parser = VaultPath::folder)]
    approle_mount: VaultPath,
    /// How long a call may take; keep it below the provider's timeout
    #[arg(long, value_name = "DURATION", default_value = "2500ms", value_parser = |text: &str| TIMEOUTS.parse(text))]
    timeout: Duration,
    #[command(flatten)]
    log: LogArgs,
}

/// Runs the plugin until it is told to stop.
pub async fn run(args: KmsArgs) -> anyhow::Result<()> {
    let (credentials, vault) = (args.credentials()?, args.vault()?);
    args.log.start();
    let termination = lanyard_runtime::termination().context("cannot catch signals")?;
    let socket = Socket::bind(&args.listen).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), socket = %args.listen.display(), "serving KMS v2");
    let key = TransitKey { mount: args.mount, name: args.key };
    let plugin = Plugin::new(vault, key, credentials, args.timeout);
    plugin.serve(socket, termination).await;
    tracing::info!("stopped");
    Ok(())
}

impl KmsArgs {
    fn credentials(&self) -> Result<Credentials, UsageError> {
        if let Some((role_id, secret_id)) =
            self.role_id_file.clone().zip(self.secret_id_file.clone())
        {
            return Ok(Credentials::AppRole {
                mount: self.approle_mount.clone(),
                role_id,
                secret_id,
            });
        }
        if let Some(file) = &self.token_file {
            return Ok(Credentials::TokenFile(file.clone()));
        }
        match std::env::var("VAULT_TOKEN").as_deref().map(str::trim) {
            Ok("") | Err(_) => Err(UsageError(
                "there is no Vault token; pass --token-file, or --role-id-file and --secret-id-file, or set VAULT_TOKEN".into(),
            )),
            Ok(token) => Ok(Credentials::Token(token.into())),
        }
    }

    fn vault(&self) -> anyhow::Result<Vault> {
        // Not checked by clap, which would repeat an address that holds a password.
        let proxy = self.proxy.as_deref().map(str::parse::<Proxy>).transpose();
        let proxy = proxy.map_err(|why| UsageError(format!("--proxy: {why}")))?;
        let proxy = proxy.map(|proxy| proxy.with_credentials(self.proxy_credentials_file.clone()));
        let guard = Guard::default().with_proxy(proxy).for_administrator();
        let address = guard.admit(&self.vault_address);
        let address = address.map_err(|why| UsageError(format!("--vault-address: {why}")))?;
        if let Some(path) = misplaced_path(&address) {
            let why = format!("--vault-address must name only the server; remove {path}");
            return Err(UsageError(why).into());
        }
        let ca = self.ca_file.as_ref().map(|file| {
            read_text(file)
                .map(|text| text.to_string())
                .with_context(|| format!("cannot read {}", file.display()))
        });
        let client = match Transports::default().client(address, ca.transpose()?.as_deref()) {
            Err(lanyard_net::Error::BadCaBundle) => {
                anyhow::bail!("--ca-file must hold certificates in PEM")
            }
            other => other.context("cannot set up TLS; pass --ca-file")?,
        };
        Ok(Vault::new(client, self.vault_namespace.clone()))
    }
}

/// The name is part of the key id, which is limited in length.
fn key_name(text: &str) -> Result<VaultPath, &'static str> {
    let name = text.parse().ok().filter(|_| text.len() <= 255 && !text.contains('/'));
    name.ok_or("give the key's name alone, in at most 255 bytes; the engine's path goes in --mount")
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use k8s_openapi::api::core::v1::Pod;

    use crate::cli::{Cli, Command};

    #[test]
    fn the_example_pod_listens_where_the_example_configuration_calls() {
        let pod = include_str!("../../../examples/encryption/kms-pod.yaml");
        let mut spec = serde_saphyr::from_str::<Pod>(pod).unwrap().spec.unwrap();
        let args =
            ["lanyard".to_owned()].into_iter().chain(spec.containers.remove(0).args.unwrap());
        let Command::Kms(args) = Cli::try_parse_from(args).unwrap().command else { panic!() };
        let endpoint = format!("endpoint: unix://{}\n", args.listen.display());
        assert!(include_str!("../../../examples/encryption/kms.yaml").contains(&endpoint));
    }

    #[test]
    fn wrong_flags_are_refused() {
        let parse = |flags: &str| {
            let line = format!("lanyard kms --socket=s --vault-address=https://v.example {flags}");
            Cli::try_parse_from(line.split(' ')).is_ok()
        };
        assert!(parse("--key=k --role-id-file=r --secret-id-file=s"));
        for flags in [
            "--key=transit/k",
            "--key=..",
            "--key=k --token=t",
            "--key=k --role-id-file=r",
            "--key=k --token-file=t --role-id-file=r --secret-id-file=s",
            "--key=k --timeout=0s",
        ] {
            assert!(!parse(flags), "{flags}");
        }
    }
}
