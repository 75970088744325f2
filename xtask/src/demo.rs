//! `cargo xtask demo`: a secret, a rollout, a peering and a package, on real servers, with the files
//! in `examples/`.

mod map;
mod observe;
mod packages;
mod peering;
mod print;
mod rollout;
mod servers;
mod story;

use std::env;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use lanyard_sandbox::{Cli, Instance};

use self::print::{heading, say};
use self::servers::Servers;
use crate::build;
use crate::example::{HUB_ID, INSTANCE, INVENTORY, TEAM};

/// The arguments of `cargo xtask demo`.
#[derive(clap::Args, Default)]
pub struct DemoArgs {
    /// Leave everything running until Ctrl-C, and print the kubeconfigs
    #[arg(long)]
    keep: bool,
    /// Draw the map of what the demo has built into this SVG file
    #[arg(long, value_name = "PATH")]
    map: Option<PathBuf>,
}

/// Runs the demo. It fails unless each step is seen to happen.
pub async fn run(args: DemoArgs) -> Result<()> {
    show(&build::lanyard()?, args).await
}

/// The demo, with a binary that exists.
pub async fn show(binary: &Path, args: DemoArgs) -> Result<()> {
    let started = Instant::now();

    heading("Starting a hub, the clusters east and west, and Vault");
    let servers = Servers::start().await?;
    for cluster in servers.clusters() {
        say(format!("{:<6}{}", cluster.name(), cluster.server()));
    }
    say(format!("Vault {}", servers.vault.address()));

    heading("Installing Lanyard on the hub");
    let modules = "--modules=secrets,access,peering-consumer,packages";
    let scope = ["--hub-id", HUB_ID, "--inventory-namespaces", INVENTORY, modules];
    say(format!("$ lanyard install {}", scope.join(" ")));
    let instance = Instance::install(binary, &servers.hub, INSTANCE, &scope).await?;
    say("$ lanyard run");
    // It looks for `git` there.
    let operator = instance.spawn(&[], &[("PATH", &env::var("PATH")?)]).await?;
    operator.ready().await?;
    say(format!("The operator is ready, as {}.", instance.user()));

    say("On east: $ lanyard install --modules=peering-provider, and $ lanyard run");
    let lender =
        Instance::install(binary, &servers.east, INSTANCE, &["--modules=peering-provider"]);
    let lender = lender.await?;
    let _provider = lender.run(&[&format!("--cluster-id={}", peering::PROVIDER)]).await?;

    let told = async {
        // The first story mostly waits, so the cluster of the second starts meanwhile.
        let (staging, ()) =
            tokio::try_join!(rollout::start_staging(), story::tell(&servers, &instance))?;
        let cli = Cli::new(binary)?;
        rollout::tell(&servers, staging, &instance, &cli).await?;
        peering::tell(&servers, &instance, &cli).await?;
        let git = packages::tell(&servers.hub, &cli).await?;
        map::tell(&servers.hub, &cli, args.map.as_deref()).await.map(|()| git)
    };
    let told = told.await;
    let _git = told.with_context(|| {
        format!("the demo failed; the operator's log:\n{}", operator.process.log())
    })?;
    heading(&format!("Done in {:.0} s", started.elapsed().as_secs_f64()));
    if args.keep {
        keep(&servers).await?;
    }
    Ok(())
}

async fn keep(servers: &Servers) -> Result<()> {
    let interrupted = lanyard_runtime::termination()?;
    heading("Running until Ctrl-C");
    for cluster in servers.clusters() {
        say(format!("{:<6}export KUBECONFIG={}", cluster.name(), cluster.kubeconfig().display()));
    }
    say(format!("Vault . {}", servers.write_vault_settings()?.display()));
    say(format!("Try:  kubectl get syncedsecrets,secrets,packagevariants -n {TEAM}"));
    interrupted.await;
    Ok(())
}
