//! `lanyard credential`: the exec credential plugins, and what helps to set them up.

mod identity;
mod nesting;
mod plugin;
mod reader;
mod token;
mod trust;
mod whoami;

use anyhow::Result;
use lanyard_access::{HUB_TOKEN, KUBECONFIG_READER, SECRET_READER};

pub use self::plugin::{Failure, stock_command};

/// The subcommands of `lanyard credential`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Answer with the token in a Secret on the hub, as secretreader-plugin does
    Secret(plugin::PluginArgs),
    /// Answer with the user of a kubeconfig in a Secret, as kubeconfig-secretreader-plugin does
    KubeconfigSecret(reader::KubeconfigArgs),
    /// Answer with a ten-minute token of the hub's, for a cluster that trusts the hub
    Token(token::TokenArgs),
    /// Say which identity and namespace a plugin would use on the hub, and why
    Whoami(whoami::WhoamiArgs),
    /// Print the AuthenticationConfiguration by which another cluster trusts the hub
    Trust(trust::TrustArgs),
}

/// Runs one of them.
pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::Secret(args) => {
            plugin::serve(SECRET_READER, &args, async |call| reader::read(call, &[]).await).await
        }
        Command::KubeconfigSecret(reader::KubeconfigArgs { allow_namespaces, plugin }) => {
            plugin::serve(KUBECONFIG_READER, &plugin, async |call| {
                reader::read(call, &allow_namespaces).await
            })
            .await
        }
        Command::Token(args) => {
            plugin::serve(HUB_TOKEN, &args.plugin, async |call| token::mint(call, &args).await)
                .await
        }
        Command::Whoami(args) => whoami::whoami(args).await,
        Command::Trust(args) => trust::trust(args).await,
    }
}
