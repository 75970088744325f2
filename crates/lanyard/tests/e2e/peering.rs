//! The peering operators of two clusters, each with only its own role.
//!
//! The handshake is carried by hand here, object by object, as any other tool would carry it.

mod declared;
mod life;
mod objects;
mod refusals;
mod rig;
mod slices;
