//! What Linux says about the machine and its processes.

pub use crate::proc::*;
