//! Commands and files on a control-plane host: this machine, or one that `ssh` reaches.
//!
//! A host needs a POSIX shell, coreutils or BusyBox, and `flock`. Whatever is started here reads
//! a pipe of ours or has a deadline, so nothing stays behind when this process is killed.

mod connection;
mod files;
mod processes;
mod script;
mod session;
mod ssh;
#[cfg(test)]
mod tests;
mod tunnel;

pub use self::files::{Contents, Expect};
pub use self::processes::Lock;
pub use self::session::{Privilege, Shell};
pub use self::ssh::Ssh;
pub use self::tunnel::Tunnel;
