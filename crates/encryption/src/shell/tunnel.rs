//! Reaching an address as a remote host sees it.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::io::copy;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::task::{JoinHandle, JoinSet};

use super::connection::Connection;
use super::session::Shell;

/// A loopback listener whose connections come out on a host. Dropping it closes them all.
#[derive(Debug)]
pub struct Tunnel {
    address: SocketAddr,
    connection: Arc<Connection>,
    task: JoinHandle<()>,
}

impl Tunnel {
    /// Where to connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Why the host last refused to forward a connection, which its client sees only as a close.
    pub fn refusal(&self) -> Option<String> {
        let said = self.connection.last_words();
        said.split_once("open failed: ").map(|(_, why)| format!("ssh cannot forward to it: {why}"))
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Shell {
    /// Opens a tunnel to `host:port` as this remote host sees it. Nothing need listen there yet.
    pub async fn tunnel(&self, host: &str, port: u16) -> Result<Tunnel> {
        let connection = self.connection.clone().context("this machine needs no tunnel")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .context("cannot listen on loopback for a tunnel")?;
        let address = listener.local_addr()?;
        let target = format!("[{}]:{port}", host.trim_matches(['[', ']']));
        let task = tokio::spawn(serve(listener, connection.clone(), target));
        Ok(Tunnel { address, connection, task })
    }
}

async fn serve(listener: TcpListener, connection: Arc<Connection>, target: String) {
    let mut relays = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while relays.try_join_next().is_some() {}
        relays.spawn(relay(stream, connection.forward(&target)));
    }
}

async fn relay(mut stream: TcpStream, mut forward: Command) -> Result<()> {
    stream.set_nodelay(true)?;
    let mut child = forward.stderr(Stdio::null()).spawn()?;
    let (mut stdin, mut stdout) =
        child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let (mut reader, mut writer) = stream.split();
    let send = async move {
        _ = copy(&mut reader, &mut stdin).await;
        // The client may have closed only its half, so the answer still has to come.
        drop(stdin);
        std::future::pending().await
    };
    tokio::select! {
        () = send => {}
        received = copy(&mut stdout, &mut writer) => { received?; }
    }
    Ok(())
}
