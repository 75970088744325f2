//! `lanyard credential`: the exec credential plugins, and what helps to set them up.

use std::path::PathBuf;

use anyhow::Result;
use lanyard_access::Pinning;
use lanyard_access::plugin::{
    self, CredentialPlugin, ExplicitLogin, HubTokenOptions, IdentityOptions, IdentitySource,
    PluginOptions, TrustOptions, parse_subject, parse_username_prefix,
};

use crate::args::KubeArgs;
use crate::output::{self, Format, Stdio};

/// The subcommands of `lanyard credential`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Answer with the token in a Secret on the hub, as secretreader-plugin does
    Secret(PluginArgs),
    /// Answer with the user of a kubeconfig in a Secret, as kubeconfig-secretreader-plugin does
    KubeconfigSecret(KubeconfigArgs),
    /// Answer with a ten-minute token of the hub's, for a cluster that trusts the hub
    Token(TokenArgs),
    /// Say which identity and namespace a plugin would use on the hub, and why
    Whoami(WhoamiArgs),
    /// Print the AuthenticationConfiguration by which another cluster trusts the hub
    Trust(TrustArgs),
}

/// The flags of every plugin.
#[derive(clap::Args)]
pub struct PluginArgs {
    /// Release a credential that is not pinned to a server, to whichever server is named
    #[arg(long, conflicts_with = "require_pin")]
    allow_unpinned: bool,
    /// Require a pin under a stock plugin's file name too [env: LANYARD_REQUIRE_PIN=true]
    #[arg(long)]
    require_pin: bool,
    #[command(flatten)]
    identity: IdentityArgs,
}

/// The flags of `credential kubeconfig-secret`.
#[derive(clap::Args)]
pub struct KubeconfigArgs {
    /// Namespaces besides the identity's own in which a profile may name a Secret
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    allow_namespaces: Vec<String>,
    #[command(flatten)]
    plugin: PluginArgs,
}

/// The flags of `credential token`.
#[derive(clap::Args)]
pub struct TokenArgs {
    /// The ServiceAccount, in the identity's namespace
    #[arg(long, value_name = "NAME")]
    service_account: String,
    /// The audience that the other cluster accepts, and no other does
    #[arg(long)]
    audience: String,
    /// Answer only a request for this server; required without --allow-unpinned
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    plugin: PluginArgs,
}

/// The flags of `credential whoami`.
#[derive(clap::Args)]
pub struct WhoamiArgs {
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    identity: IdentityArgs,
}

/// The flags of `credential trust`.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("accounts").required(true))]
pub struct TrustArgs {
    /// The audience that the other cluster accepts. For the operator it starts with `lanyard:`
    #[arg(long)]
    audience: String,
    /// What the other cluster puts before the hub's user names
    #[arg(long, value_name = "PREFIX", default_value = "hub:", value_parser = parse_username_prefix)]
    username_prefix: String,
    /// Accept this account of the hub only
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = parse_subject, group = "accounts")]
    service_account: Option<String>,
    /// Accept every ServiceAccount of the hub, those of tenants too
    #[arg(long, group = "accounts")]
    any_account: bool,
    #[command(flatten)]
    hub: KubeArgs,
}

/// The flags that choose a plugin's identity.
#[derive(clap::Args)]
#[command(next_help_heading = "Identity on the hub")]
struct IdentityArgs {
    /// Use this kubeconfig
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Use this context of the kubeconfig
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Use this namespace [default: the context's or the pod's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Use the pod's ServiceAccount
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    in_cluster: bool,
    /// Permit this source only [default: the first that is present]
    #[arg(long, value_name = "SOURCE")]
    identity_from: Option<SourceArg>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SourceArg {
    /// --kubeconfig, --context, --namespace or --in-cluster
    Flags,
    /// LANYARD_HUB_KUBECONFIG, LANYARD_HUB_CONTEXT or LANYARD_HUB_NAMESPACE
    Caller,
    /// The pod's ServiceAccount
    Pod,
    /// KUBECONFIG
    Environment,
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::Secret(args) => args.serve(CredentialPlugin::Secret).await,
        Command::KubeconfigSecret(KubeconfigArgs { allow_namespaces, plugin }) => {
            plugin.serve(CredentialPlugin::KubeconfigSecret { allow_namespaces }).await
        }
        Command::Token(TokenArgs { service_account, audience, server, plugin }) => {
            let options = HubTokenOptions { service_account, audience, server };
            plugin.serve(CredentialPlugin::HubToken(options)).await
        }
        Command::Whoami(args) => {
            let report = plugin::whoami(&args.identity.options()).await?;
            Ok(match args.output {
                Format::Table => output::line(report),
                Format::Json => output::line(serde_json::to_string_pretty(&report)?),
            }?)
        }
        Command::Trust(TrustArgs {
            audience,
            username_prefix,
            service_account,
            hub,
            any_account: _,
        }) => {
            let options = TrustOptions { audience, username_prefix, subject: service_account };
            Ok(output::line(plugin::trust(&hub.choice(), options).await?)?)
        }
    }
}

impl PluginArgs {
    async fn serve(self, plugin: CredentialPlugin) -> Result<()> {
        let required = self.require_pin.then_some(Pinning::Required);
        let pinning = required.or(self.allow_unpinned.then_some(Pinning::Optional));
        let options = PluginOptions { identity: self.identity.options(), pinning };
        Ok(plugin.serve(&options, &Stdio).await?)
    }
}

impl IdentityArgs {
    fn options(self) -> IdentityOptions {
        let in_cluster = self.in_cluster.then_some(ExplicitLogin::InCluster);
        IdentityOptions {
            login: self.kubeconfig.map(ExplicitLogin::Kubeconfig).or(in_cluster),
            context: self.context,
            namespace: self.namespace,
            identity_from: self.identity_from.map(|source| match source {
                SourceArg::Flags => IdentitySource::Flags,
                SourceArg::Caller => IdentitySource::Caller,
                SourceArg::Pod => IdentitySource::Pod,
                SourceArg::Environment => IdentitySource::Environment,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        plugin: PluginArgs,
    }

    #[test]
    fn a_pin_cannot_be_both_waived_and_required() {
        let parse =
            |line: &str| Cli::try_parse_from(line.split(' ')).map(|cli| cli.plugin.require_pin);
        assert!(parse("plugin --require-pin").unwrap());
        assert!(parse("plugin --allow-unpinned --require-pin").is_err());
    }
}
