//! The packages module against a real hub and real Git servers.

mod authority;
mod drafts;
mod faults;
mod neighbours;
mod review;
pub mod rig;
mod sets;
mod unreadable;
mod upstream;
