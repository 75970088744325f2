//! `cargo xtask soak`: every module under steady change, while its servers and its network fail.

mod changes;
mod conditions;
mod encryption;
mod faults;
mod idempotent;
mod leaks;
mod marker;
mod memory;
mod mistakes;
mod model;
mod names;
mod network;
mod objects;
mod operators;
mod progress;
mod retry;
mod schedule;
mod sentry;
mod servers;
mod setup;
mod tenants;
mod waves;
mod world;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use lanyard_runtime::duration::{DurationError, DurationRange, hours, seconds};
use lanyard_sandbox::Folder;

use self::progress::say;
use self::schedule::{Phase, SHORTEST};
use self::servers::Servers;
use self::world::World;
use crate::build;

/// The arguments of `cargo xtask soak`.
#[derive(clap::Args)]
pub struct SoakArgs {
    /// Decides every change and fault [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long to go on changing things; setting up and checking come on top
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    duration: Duration,
    /// Test this binary instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

/// Runs the soak. It fails at the first thing that is wrong.
pub async fn run(args: SoakArgs) -> Result<()> {
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let mut again =
        format!("cargo xtask soak --seed {seed} --duration {}s", args.duration.as_secs());
    again.extend(args.binary.iter().map(|binary| format!(" --binary {}", binary.display())));
    println!("Seed {seed}. To repeat this run: {again}");

    let folder = Folder::new("soak")?;
    let binary = build::given_or(args.binary, build::lanyard)?;
    let binary = build::install(&binary, &folder, "lanyard")?;

    let soaked = soak(&binary, seed, args.duration).await;
    soaked.with_context(|| format!("the soak failed; repeat it with `{again}`"))
}

async fn soak(binary: &Path, seed: u64, duration: Duration) -> Result<()> {
    say("Starting a hub, east, west, Vault, Connect and Git");
    let servers = Servers::start().await?;
    let world = World::build(&servers, binary).await?;
    let phases = schedule::of(seed, duration);
    let outcome = tokio::select! {
        biased;
        breach = sentry::watch(&world) => breach,
        outcome = play(&world, &phases) => outcome,
    };
    outcome.inspect_err(|_| world.keep_logs(seed))
}

async fn play(world: &World<'_>, phases: &[Phase]) -> Result<()> {
    setup::populate(world).await?;
    objects::settle(world).await?;
    for phase in phases {
        let (changes, faults) = (phase.changes.len(), phase.faults.len() + phase.network.len());
        say(format!("{changes} changes and {faults} faults in {} s", phase.lasts.as_secs()));
        if phase.faults.is_empty() {
            tokio::try_join!(changes::make(world, phase), memory::check(world, phase.lasts))?;
        } else {
            // A standby grows when it first leads, so none runs while memory is measured.
            world.hub_operators.scale(2).await?;
            tokio::try_join!(
                changes::make(world, phase),
                faults::inflict(world, phase),
                world.servers.network.disturb(phase)
            )?;
        }
        objects::settle(world).await?;
        leaks::check_servers(world).await?;
    }
    leaks::check_commands(world).await?;
    say("Passed");
    Ok(())
}

fn duration(text: &str) -> Result<Duration, DurationError> {
    // Operators hold tokens that last six hours.
    const ALLOWED: DurationRange = DurationRange::new(seconds(SHORTEST.as_secs() as u32), hours(2));
    Ok(Duration::from_secs(ALLOWED.parse(text)?.as_secs()))
}
