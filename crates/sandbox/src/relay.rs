//! A bad network, on loopback, between a client and a real server.
//!
//! A [`Link`] carries bytes, and can be far away, slow or silent. A [`Relay`] carries HTTP requests,
//! and can answer them itself. Put a link before a relay to have both.

mod link;
mod requests;

pub use self::link::Link;
pub use self::requests::{Relay, Request, Verdict};
