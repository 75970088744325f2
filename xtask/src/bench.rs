//! `cargo xtask bench`: what Lanyard costs, each figure beside a floor from the same run.
//!
//! It fails if an outcome is wrong or never comes, and never because of a figure. The other parts
//! still run.

mod arrivals;
mod audit;
mod bulk;
mod clouds;
mod credential;
mod encryption;
mod events;
mod failures;
mod fleet;
mod items;
mod logs;
mod map;
mod neighbours;
mod packages;
mod peering;
mod plain;
mod plugin;
mod progress;
mod quota;
mod requests;
mod rig;
mod running;
mod synced;
mod table;
mod team;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::value_parser;
use lanyard_sandbox::Folder;

use self::failures::Failures;
use self::rig::Subject;
use crate::{build, proc};

/// The arguments of `cargo xtask bench`.
#[derive(clap::Args)]
pub struct BenchArgs {
    /// The parts to run [default: all]
    #[arg(long, value_name = "PART,...", value_delimiter = ',')]
    only: Vec<Part>,
    /// How many SyncedSecrets to sync, ten to a namespace; each count gets a table of its own
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "300,3000")]
    #[arg(value_parser = value_parser!(u32).range(1..=50_000))]
    synced: Vec<u32>,
    /// The fleets to deliver to, each as CLUSTERSxNAMESPACES:BINDING, where the binding is
    /// `namespaces` or `cluster`
    #[arg(long, value_name = "FLEET,...", value_delimiter = ',')]
    #[arg(default_value = "200x20:namespaces,100x200:cluster,1000x200:cluster")]
    fleets: Vec<fleet::Shape>,
    /// The fleets in whose every namespace one SyncedSecret has a copy, each as CLUSTERSxNAMESPACES
    #[arg(long, value_name = "FLEET,...", value_delimiter = ',', default_value = "1000x200")]
    #[arg(value_parser = fleet::Shape::of_platform)]
    platform_fleets: Vec<fleet::Shape>,
    /// The noisy tenants to put beside a quiet one [default: all]
    #[arg(long, value_name = "NOISE,...", value_delimiter = ',')]
    noise: Vec<neighbours::Noise>,
    /// How large the noisy tenants are, in percent
    #[arg(long, value_name = "PERCENT", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u32).range(1..=100))]
    noise_size: u32,
    /// How many items change under Vault's quota
    #[arg(long, value_name = "N", default_value_t = 150)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    quota_items: u32,
    /// How long any one step of synced, fleet, platform, neighbours, quota and clouds may take
    #[arg(long, value_name = "SECONDS", default_value_t = 180)]
    #[arg(value_parser = value_parser!(u64).range(1..=86_400))]
    patience: u64,
    /// How many OnePasswordItems to sync; each count gets a cluster and a table of its own
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1000,10000")]
    #[arg(value_parser = value_parser!(u32).range(1..=50_000))]
    items: Vec<u32>,
    /// How many calls of the plugin to time
    #[arg(long, value_name = "N", default_value_t = 300)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    calls: u32,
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
    /// How often to time Lanyard and the floor [default: 5 for the map and for one change, but 1 in
    /// platform; 3 for peering and up to 1,000 items, 2,000 Secrets or 200 variants; else 1]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..=25))]
    runs: Option<u32>,
    /// The binary to measure [default: the static build of `dist`]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// The last release's binary, whose idle memory clouds sets beside this one's
    #[arg(long, value_name = "PATH")]
    earlier_binary: Option<PathBuf>,
    /// The plugin's floor [default: a static build of xtask/floor]
    #[arg(long, value_name = "PATH")]
    floor_binary: Option<PathBuf>,
    /// The stand-in for member clusters [default: the lanyard-members beside --binary, or else a
    /// static build of xtask/members]
    #[arg(long, value_name = "PATH")]
    members_binary: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Syncing SyncedSecrets from Vault
    Synced,
    /// Delivering to many clusters
    Fleet,
    /// Delivering one SyncedSecret to every namespace of many clusters
    Platform,
    /// Serving a quiet tenant beside noisy ones
    Neighbours,
    /// Catching up under a quota of Vault's
    Quota,
    /// The calls of an idle poll of AWS, Azure and Google
    Clouds,
    /// Syncing OnePasswordItems
    Items,
    /// One call of the credential plugin
    Plugin,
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
    proc::allow_many_files()?;
    let wanted = |part| args.only.is_empty() || args.only.contains(&part);
    let folder = Folder::new("bench")?;
    let has_fleets = wanted(Part::Fleet) || wanted(Part::Platform);
    let members = has_fleets.then(|| match (args.members_binary, &args.binary) {
        (None, Some(binary)) => build::members_beside(binary),
        (given, _) => build::given_or(given, build::members),
    });
    let members =
        members.map(|built| build::install(&built?, &folder, build::MEMBERS)).transpose()?;
    let binary = build::given_or(args.binary, build::release)?;
    let binary = build::install(&binary, &folder, "lanyard")?;
    let floor = wanted(Part::Plugin).then(|| {
        build::install(&build::given_or(args.floor_binary, build::floor)?, &folder, "floor")
    });
    let floor = floor.transpose()?;
    let earlier =
        args.earlier_binary.map(|given| build::install(&given, &folder, "lanyard-earlier"));
    let earlier = earlier.transpose()?;
    let subject = Subject {
        binary: &binary,
        patience: Duration::from_secs(args.patience),
        changes: args.runs.unwrap_or(5) as usize,
    };

    println!("Measured on {machine}.");
    let mut failures = Failures::default();
    if wanted(Part::Synced) {
        synced::run(subject, args.synced.iter().copied().collect(), &mut failures).await;
    }
    if let Some(members) = members.as_ref().filter(|_| wanted(Part::Fleet)) {
        fleet::run(subject, members, &args.fleets, &mut failures).await;
    }
    if let Some(members) = members.as_ref().filter(|_| wanted(Part::Platform)) {
        // Here one change is a write to every copy.
        let subject = Subject { changes: args.runs.unwrap_or(1) as usize, ..subject };
        fleet::run(subject, members, &args.platform_fleets, &mut failures).await;
    }
    if wanted(Part::Neighbours) {
        neighbours::run(subject, &args.noise, args.noise_size as usize, &mut failures).await;
    }
    if wanted(Part::Quota) {
        failures.note("quota", quota::run(subject, args.quota_items as usize).await);
    }
    if wanted(Part::Clouds) {
        failures.note("clouds", clouds::run(subject, earlier.as_deref()).await);
    }
    if wanted(Part::Items) {
        let counts = args.items.iter().copied().collect();
        failures.note("items", items::run(&binary, counts, args.runs).await);
    }
    if let Some(floor) = floor {
        failures.note("plugin", plugin::run(&binary, &floor, args.calls).await);
    }
    if wanted(Part::Encryption) {
        let counts = args.secrets.iter().copied().collect();
        failures.note("encryption", encryption::run(&binary, counts, args.runs).await);
    }
    if wanted(Part::Peering) {
        failures.note("peering", peering::run(&binary, args.slices as usize, args.runs).await);
    }
    if wanted(Part::Packages) {
        let counts = args.variants.iter().copied().collect();
        failures.note("packages", packages::run(&binary, counts, args.runs).await);
    }
    if wanted(Part::Map) {
        failures.note("map", map::run(&binary, args.runs, args.keep_maps.as_deref()).await);
    }
    failures.finish()
}
