//! The order in which a node comes up.

use anyhow::Result;

use super::handle::Node;
use super::machine::Machine;
use super::support::{self, Unsupported};
use super::{kubeadm, network, runtime};

impl Node {
    /// Whether this process can start a node.
    pub fn check() -> Result<(), Unsupported> {
        support::check()
    }

    /// Starts a node, and waits until it can run pods in the namespace `default`.
    pub async fn start() -> Result<Self> {
        Self::check()?;
        let mut node = Self { daemons: Vec::new(), machine: Machine::boot().await? };
        let started = async {
            network::connect(&node.machine).await?;
            runtime::start(&mut node).await?;
            kubeadm::init(&mut node).await
        };
        match started.await {
            Ok(()) => Ok(node),
            Err(error) => {
                Err(error.context(format!("the node did not start\n{}", node.last_logs())))
            }
        }
    }
}
