//! `cargo xtask node-test`: Lanyard on a real kubeadm node, with a kubelet and static pods.

mod encryption;
mod observe;

use std::path::{self, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::node::{Node, Unsupported};
use lanyard_sandbox::{Program, program};

use crate::build;

/// The arguments of `cargo xtask node-test`.
#[derive(clap::Args)]
pub struct NodeTestArgs {
    /// Test this binary instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Say so and succeed where the kernel cannot host a node
    #[arg(long)]
    if_kernel_allows: bool,
}

/// Runs the test. It fails unless each step is seen to happen.
pub async fn run(args: NodeTestArgs) -> Result<()> {
    match Node::check() {
        Err(reason @ Unsupported::Kernel(_)) if args.if_kernel_allows => {
            println!("SKIPPED: the node test did not run, because {reason}");
            return Ok(());
        }
        checked => checked?,
    }
    let binary = match args.binary {
        Some(binary) => path::absolute(binary)?,
        None => build::lanyard()?,
    };
    ensure!(binary.is_file(), "{} is not a file; correct --binary", binary.display());

    let node = step("Starting a kubeadm node", Node::start()).await?;
    let tested = async {
        step("A pod reaches the API server", a_pod_reaches_the_api_server(&node)).await?;
        encryption::test(&node, &binary).await
    };
    tested.await.inspect_err(|_| eprintln!("{}", node.last_logs()))
}

async fn a_pod_reaches_the_api_server(node: &Node) -> Result<()> {
    let image = "localhost/whoami:1";
    node.import_program(image, &program(Program::Kubectl).await?, &["auth", "whoami"]).await?;
    node.kubectl(&["run", "whoami", "--restart=Never", "--image", image]).await?;
    let ended = "--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}";
    node.kubectl(&["wait", ended, "--timeout=120s", "pod/whoami"]).await?;
    let log = node.kubectl(&["logs", "whoami"]).await?;
    ensure!(log.contains("system:serviceaccount:default:default"), "the pod said: {log}");
    Ok(())
}

async fn step<T>(title: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    println!("{title}");
    let started = Instant::now();
    let value = work.await.with_context(|| format!("failed: {title}"))?;
    println!("  ok, in {:.0} s", started.elapsed().as_secs_f64());
    Ok(value)
}
