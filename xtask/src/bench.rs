//! `cargo xtask bench`: what Lanyard costs, each figure beside a floor from the same run.
//!
//! It fails if an outcome is wrong, and never because of a figure.

mod arrivals;
mod audit;
mod bulk;
mod credential;
mod encryption;
mod fleet;
mod items;
mod logs;
mod map;
mod packages;
mod peering;
mod plain;
mod plugin;
mod table;

use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use lanyard_sandbox::Folder;

use crate::{build, proc};

/// The arguments of `cargo xtask bench`.
#[derive(clap::Args)]
pub struct BenchArgs {
    /// The parts to run [default: all]
    #[arg(long, value_name = "PART,...", value_delimiter = ',')]
    only: Vec<Part>,
    /// How many OnePasswordItems to sync; each count gets a cluster and a table of its own
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1000,10000")]
    #[arg(value_parser = value_parser!(u32).range(1..=50_000))]
    items: Vec<u32>,
    /// How many calls of the plugin to time
    #[arg(long, value_name = "N", default_value_t = 300)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    calls: u32,
    /// How many ClusterProfiles to deliver to
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(3..=300))]
    profiles: u32,
    /// How many Secrets to rewrite; each count gets a control plane and a table of its own
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "2000,20000")]
    #[arg(value_parser = value_parser!(u32).range(1..=50_000))]
    secrets: Vec<u32>,
    /// How many ResourceSlices to ask for at once
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    slices: u32,
    /// How many PackageVariants one set makes; each count gets a table of its own
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "200,2000")]
    #[arg(value_parser = packages::count)]
    variants: Vec<usize>,
    /// A folder in which to leave the large map, in each format
    #[arg(long, value_name = "PATH")]
    keep_maps: Option<PathBuf>,
    /// How often to time Lanyard and the floor [default: 5 for the fleet and the map, 3 for peering
    /// and up to 1,000 items, 2,000 Secrets or 200 variants, else 1]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..=25))]
    runs: Option<u32>,
    /// The binary to measure [default: the static build of `dist`]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// The plugin's floor [default: a static build of xtask/floor]
    #[arg(long, value_name = "PATH")]
    floor_binary: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Syncing OnePasswordItems
    Items,
    /// One call of the credential plugin
    Plugin,
    /// Delivering one change to many clusters
    Fleet,
    /// Rewriting every Secret under a new encryption key
    Encryption,
    /// Establishing a peering and granting slices
    Peering,
    /// Fanning one package out to many variants in Git
    Packages,
    /// Mapping 50 namespaces and 100 clusters
    Map,
}

/// Runs the benchmark. Markdown goes to the standard output, and progress to the standard error.
pub async fn run(args: BenchArgs) -> Result<()> {
    lanyard_sandbox::tuning::turn_off();
    let machine = proc::machine()?;
    let wanted = |part| args.only.is_empty() || args.only.contains(&part);
    let folder = Folder::new("bench")?;
    let binary = build::given_or(args.binary, build::release)?;
    let binary = build::install(&binary, &folder, "lanyard")?;
    let floor = wanted(Part::Plugin).then(|| {
        build::install(&build::given_or(args.floor_binary, build::floor)?, &folder, "floor")
    });
    let floor = floor.transpose()?;

    println!("Measured on {machine}.");
    if wanted(Part::Items) {
        items::run(&binary, args.items.iter().copied().collect(), args.runs).await?;
    }
    if let Some(floor) = floor {
        plugin::run(&binary, &floor, args.calls).await?;
    }
    if wanted(Part::Fleet) {
        fleet::run(&binary, args.profiles as usize, args.runs).await?;
    }
    if wanted(Part::Encryption) {
        encryption::run(&binary, args.secrets.iter().copied().collect(), args.runs).await?;
    }
    if wanted(Part::Peering) {
        peering::run(&binary, args.slices as usize, args.runs).await?;
    }
    if wanted(Part::Packages) {
        packages::run(&binary, args.variants.iter().copied().collect(), args.runs).await?;
    }
    if wanted(Part::Map) {
        map::run(&binary, args.runs, args.keep_maps.as_deref()).await?;
    }
    Ok(())
}
