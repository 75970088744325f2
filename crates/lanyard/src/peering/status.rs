//! `lanyard peering status`.

mod chain;
mod report;
mod slices;
mod snapshot;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use lanyard_access::enrolment::parse_name;
use lanyard_runtime::Kube;

use self::report::Report;
pub use self::report::{Link, State as LinkState};
use self::snapshot::Snapshot;
use super::side::{LocalArgs, RemoteArgs, Role, Side, check_distinct};
use crate::output::{self, Format};

/// The arguments of `lanyard peering status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    /// Only the peerings with this cluster ID [default: that of the other cluster, or else all]
    #[arg(value_parser = parse_name)]
    peer: Option<String>,
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

/// What `hub` alone knows of its peerings with `peer`, or with anyone. `namespace` is the instance's.
pub async fn report(hub: &Kube, namespace: &str, peer: Option<&str>) -> Result<Report> {
    let side = Side::on(hub.clone(), namespace, Role::Any, "--namespace").await?;
    Ok(Report::of(&Snapshot::take(&side).await?, None, peer, Timestamp::now()))
}

/// Prints the peerings, and fails if one lacks a link.
pub async fn status(args: StatusArgs) -> Result<()> {
    let here = Snapshot::take(&args.local.open(Role::Any).await?).await?;
    let look = async || Snapshot::take(&args.remote.open(&args.local, Role::Any).await?).await;
    let there = if args.remote.is_given() { Some(look().await) } else { None };
    let (there, blind) = match there.transpose() {
        Ok(there) => (there, None),
        Err(error) => (None, Some(error)),
    };
    if let Some(Snapshot { id, .. }) = &there {
        check_distinct(&here.id, id)?;
        if let Some(peer) = args.peer.as_ref().filter(|peer| *peer != id) {
            bail!("the other cluster is {id}, not {peer}; check the --remote flags");
        }
    }
    let mut report = Report::of(&here, there.as_ref(), args.peer.as_deref(), Timestamp::now());
    report.unseen.extend(blind.iter().map(|error| format!("the other cluster: {error:#}")));
    output::line(match args.output {
        Format::Json => serde_json::to_string_pretty(&report)?,
        Format::Table => report.to_string(),
    })?;
    if let Some((peering, link)) =
        report.peerings.iter().find_map(|it| Some((it, it.first_missing.as_ref()?)))
    {
        bail!(
            "the peering of {} with {} lacks a link: {}",
            peering.consumer,
            peering.provider,
            link.name
        );
    }
    ensure!(blind.is_none(), "the other cluster could not be seen");
    Ok(())
}
