//! `lanyard doctor`.

mod pod;

use anyhow::{Result, bail};
use lanyard_inspect::doctor::{self, DoctorOptions, HubHealth};
use lanyard_runtime::Kube;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::text::printable;

use crate::args::{GivenScope, KubeArgs};
use crate::cluster::ProbeArgs;
use crate::output::{self, Format};

/// The flags of `lanyard doctor`.
#[derive(clap::Args)]
pub struct DoctorArgs {
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    probes: ProbeArgs,
    #[command(flatten)]
    scope: GivenScope,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Prints the findings, and fails if something is wrong or could not be checked.
pub async fn doctor(args: DoctorArgs) -> Result<()> {
    let reader = HubReader::new(Kube::new(args.kube.config().await?)?).chosen_by(args.kube.flags());
    let options = DoctorOptions {
        scope: args.scope.scope_flags(),
        probing: args.probes.probing(),
        read_pod: pod::read,
    };
    let report = doctor::doctor(&reader, options).await?;
    output::line(match args.output {
        Format::Json => serde_json::to_string_pretty(&report)?,
        Format::Table => printable(&report.to_string()),
    })?;
    match report.verdict {
        HubHealth::Healthy => Ok(()),
        HubHealth::Incomplete => bail!("not everything could be checked"),
        HubHealth::Unknown => bail!("the hub could not be checked"),
        HubHealth::Unhealthy => bail!("something is wrong; each finding has its fix"),
    }
}
