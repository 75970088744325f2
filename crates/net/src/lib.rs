//! The only door to an address that a tenant chose.
//!
//! An [`Address`] exists only once the [`Guard`] has passed it, and a [`Client`] talks to one such
//! address: it checks what the name resolves to, follows no redirect that the guard does not list,
//! uses no proxy but the administrator's, and bounds each call in time and size.
//!
//! A call waits for its turn at the server (`turns`), takes a connection from the server's `pool`
//! or has one made (`dial`, `tls`, `connection`), and reads the `reply`.

mod call;
mod client;
mod connection;
mod dial;
mod error;
mod git;
mod guard;
mod meter;
mod pattern;
pub mod pem;
mod pool;
mod proxy;
mod reply;
mod tls;
mod turns;

pub use client::{Client, Request, Transports};
pub use error::{Error, ProxyFault};
pub use git::{GitAddress, Transport};
pub use guard::{Address, AddressError, Guard, Loopback, shown};
pub use meter::{ReplyMeter, ReplySize, metered};
pub use pattern::HostPattern;
pub use proxy::{NoProxy, Proxy};
pub use reply::Reply;
pub use tls::{Identity, IdentityError, TlsFault, install_tls_provider};
