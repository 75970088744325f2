//! What the demo has built, as an auditor sees it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::{Cli, Cluster};

use super::peering;
use super::print::{heading, say};
use crate::example::{INVENTORY, TEAM};

/// Prints the map and what one grant holds up, and draws the map into the file `svg`.
pub async fn tell(hub: &Cluster, cli: &Cli, svg: Option<&Path>) -> Result<()> {
    let show = async |args: &[&str], expected: &[&str]| {
        say(format!("$ lanyard {}", args.join(" ")));
        let printed = cli.run_on(hub, args).await?.success()?;
        say(&printed);
        ensure!(
            expected.iter().all(|words| printed.contains(words)),
            "it lacks one of {expected:?}"
        );
        Ok(())
    };
    heading("16. Mapped: who reaches what, and what would stop without team-a's first grant");
    let clusters = "cluster fleet/east, west";
    show(&["map"], &["source team-a/vault", clusters, "writableFrom", peering::PROVIDER]).await?;
    let grant = format!("referencegrant/{TEAM}");
    show(&["map", "--without", &grant, "-n", INVENTORY], &["SyncedSecret/db", clusters]).await?;
    if let Some(path) = svg {
        say(format!("$ lanyard map -o svg > {}", path.display()));
        let picture = cli.run_on(hub, &["map", "-o", "svg"]).await?.success()?;
        fs::write(path, picture).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
