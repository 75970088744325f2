//! Commands and files on a control-plane host: this machine, or one that `ssh` reaches.

mod ssh;

pub use ssh::Ssh;
