//! `cargo xtask`: the tasks of a checkout that need more than cargo.

#[cfg(test)]
mod architecture;
mod bench;
mod build;
mod checkout;
mod demo;
mod deny;
mod dist;
mod example;
mod node_test;
mod proc;
mod rollout;
mod slice;
mod soak;

use clap::Parser;

/// Tasks for a checkout of Lanyard
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Deliver a secret, stop a bad one in staging, peer two clusters and publish a package, all on this machine
    Demo(demo::DemoArgs),
    /// Measure Lanyard's time, traffic and memory, each beside its floor (Linux only)
    Bench(Box<bench::BenchArgs>),
    /// Check the licences, versions and sources of the dependencies
    Deny,
    /// Build a release: a static binary in an archive, the chart and an image
    Dist(dist::DistArgs),
    /// Test Lanyard on a real kubeadm node, contained on this machine (root only)
    NodeTest(node_test::NodeTestArgs),
    /// Change things steadily while servers are killed and paused, and check the outcome (Linux only)
    Soak(soak::SoakArgs),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Demo(args) => demo::run(args).await,
        Task::Bench(args) => bench::run(*args).await,
        Task::Deny => deny::run().await,
        Task::Dist(args) => dist::run(args).await,
        Task::NodeTest(args) => node_test::run(args).await,
        Task::Soak(args) => soak::run(args).await,
    }
}
