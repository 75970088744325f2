//! The peering operators of two clusters, each with only its own role.
//!
//! The handshake is carried by hand here, object by object, as any other tool would carry it.

mod declared;
mod life;
mod neighbours;
pub mod objects;
mod refusals;
pub mod rig;
mod slices;
mod unreadable;
