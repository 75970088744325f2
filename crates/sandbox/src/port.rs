//! Loopback ports that stay reserved while their server is away.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use tokio::net::TcpSocket;

/// A loopback port, reserved until this is dropped.
///
/// The reservation is a socket that is bound but never listens. The kernel then gives the port to
/// nobody who asks for a free one, nor to an outgoing connection, and refuses connections to it.
/// A server can still bind it by number with `SO_REUSEADDR`, which Go and Rust listeners set.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _reservation: TcpSocket,
}

impl Port {
    /// Reserves a free port.
    pub fn reserve() -> Result<Self> {
        // The BSDs let two sockets share a port only if their addresses differ.
        let host =
            if cfg!(target_os = "linux") { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
        let socket = TcpSocket::new_v4().context("cannot open a socket")?;
        socket.set_reuseaddr(true)?;
        socket.bind((host, 0).into()).context("cannot find a free port")?;
        Ok(Self { number: socket.local_addr()?.port(), _reservation: socket })
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// The port on 127.0.0.1.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
