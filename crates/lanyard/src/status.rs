//! `lanyard status`.

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use lanyard_modules::ALL;
use lanyard_runtime::Kube;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::names::dns_label;
use lanyard_secrets::commands::{self, OverviewScope};

use crate::args::KubeArgs;
use crate::output::{self, Format};
use crate::sync::{TargetArgs, object_name};

/// The arguments of `lanyard status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    /// Show this SyncedSecret, with its versions and the revision on each cluster
    #[arg(value_parser = object_name)]
    name: Option<String>,
    /// Show one team, and the clusters that it is granted [default: all, or with NAME the context's]
    #[arg(long, short, value_parser = dns_label)]
    namespace: Option<String>,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Prints what is not current, and fails unless everything is Ready.
pub async fn status(args: StatusArgs) -> Result<()> {
    let StatusArgs { name, namespace, output: format, kube } = args;
    if let Some(name) = name {
        let target = TargetArgs::new(name, namespace, kube).connect().await?;
        let detail = commands::detail(&target, &ALL).await?;
        output::report(format, &detail, || detail.table(Timestamp::now()))?;
        return Ok(detail.check_ready()?);
    }
    let config = kube.config().await?;
    let fallback = config.default_namespace.clone();
    let scope = match &namespace {
        Some(namespace) => OverviewScope::Team(namespace),
        None => OverviewScope::Fleet { fallback: &fallback },
    };
    let (hub, flags) = (Kube::new(config)?, HubFlags(kube.flags()));
    let overview = commands::overview(&hub, flags, &ALL, scope).await?;
    output::report(format, &overview, || overview.table(Timestamp::now()))?;
    Ok(overview.check()?)
}
