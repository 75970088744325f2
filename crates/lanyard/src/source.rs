//! `lanyard source`: setting up SecretSources.

use anyhow::Result;
use lanyard_modules::ALL;
use lanyard_runtime::names::{dns_label, dns_subdomain};
use lanyard_runtime::{Key, Kube};
use lanyard_secrets::commands;

use crate::args::KubeArgs;
use crate::output::{self, Format};

/// The subcommands of `lanyard source`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Print what AWS, Google or Azure needs in order to accept a source's delegate
    Trust(TrustArgs),
}

/// The arguments of `lanyard source trust`.
#[derive(clap::Args)]
pub struct TrustArgs {
    /// The SecretSource
    #[arg(value_parser = dns_subdomain)]
    name: String,
    /// Its namespace [default: the context's]
    #[arg(long, short, value_parser = dns_label)]
    namespace: Option<String>,
    /// The issuer of the hub's tokens [default: what the hub's discovery document says]
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Carries out `command`.
pub async fn execute(command: Command) -> Result<()> {
    let Command::Trust(TrustArgs { name, namespace, issuer, output: format, kube }) = command;
    let config = kube.config().await?;
    let key = Key::new(namespace.unwrap_or_else(|| config.default_namespace.clone()), name);
    let report = commands::trust(&Kube::new(config)?, &key, issuer, &ALL).await?;
    output::report(format, &report, || report.text())
}
