//! `cargo xtask node-test`: Lanyard on a real kubeadm node, with a kubelet and static pods.

mod encryption;
mod observe;
mod pods;
mod progress;

use std::path::PathBuf;

use anyhow::Result;
use lanyard_sandbox::Folder;
use lanyard_sandbox::node::{Node, Unsupported};

use self::pods::Hub;
use self::progress::step;
use crate::build;
use crate::dist::{REPOSITORY, Release};

/// The arguments of `cargo xtask node-test`.
#[derive(clap::Args)]
pub struct NodeTestArgs {
    /// Test this binary instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// The one part to run [default: both]
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
    /// Say so and succeed where the kernel cannot host a node
    #[arg(long)]
    if_kernel_allows: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// The chart and the image
    Pods,
    /// Encryption at rest, on a static pod
    Encryption,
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
    let built = build::given_or(args.binary, build::lanyard)?;
    let folder = Folder::new("release")?;
    let pack = Release::pack(&built, Some(REPOSITORY), folder.path());
    let release = step("Packing a release", pack).await?;
    let binary = release.unpack(&folder).await?;

    let node = step("Starting a kubeadm node", Node::start()).await?;
    let tested = async {
        let encryption = encryption::test(&node, &binary);
        if let Some(Part::Encryption) = args.only {
            return encryption.await;
        }
        let install = Hub::install(&node, &release, &binary);
        let hub = step("helm install, under Pod Security `restricted`", install).await?;
        pods::test(&hub).await?;
        if args.only.is_some() { Ok(()) } else { pods::outlive(&hub, encryption).await }
    };
    tested.await.inspect_err(|_| eprintln!("{}", node.last_logs()))
}
