//! A way from the node to one server on this machine's loopback.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread;

use anyhow::{Context, Result, anyhow};
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;

use super::machine::Machine;
use crate::listener::Listener;

/// Carries connections until it is dropped.
#[derive(Debug)]
pub struct Forward {
    _listener: Listener,
}

impl Forward {
    /// Listens at `inside`, and connects each caller to the same port on loopback.
    pub(super) fn start(machine: &Machine, inside: SocketAddr) -> Result<Self> {
        let network = File::open(machine.namespace("net"))?;
        // A socket stays in the network in which it was made, so only this thread has to move.
        let listen = thread::spawn(move || {
            enter(&network).context("cannot enter the node's network")?;
            TcpListener::bind(inside).with_context(|| format!("cannot listen at {inside}"))
        });
        let socket = listen.join().map_err(|_| anyhow!("cannot listen in the node"))??;
        let serve = move |mut caller| async move {
            if let Ok(mut server) = TcpStream::connect((Ipv4Addr::LOCALHOST, inside.port())).await {
                _ = copy_bidirectional(&mut caller, &mut server).await;
            }
        };
        Ok(Self { _listener: Listener::on("forward", socket, serve)? })
    }
}

#[cfg(target_os = "linux")]
fn enter(network: &File) -> Result<()> {
    use std::os::fd::AsFd;

    use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

    Ok(move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?)
}

#[cfg(not(target_os = "linux"))]
fn enter(_: &File) -> Result<()> {
    anyhow::bail!("only Linux has network namespaces")
}
