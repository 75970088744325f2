//! How a host is reached, and the arguments that tell `ssh` so.

use std::path::PathBuf;

/// How to reach a host. What is left out comes from the user's own ssh configuration.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ssh {
    /// `[user@]host`, or an alias from the ssh configuration.
    pub destination: String,
    /// The port of its sshd.
    pub port: Option<u16>,
    /// An ssh configuration to read instead of the user's, as with `ssh -F`.
    pub config_file: Option<PathBuf>,
    /// A private key to log in with.
    pub identity_file: Option<PathBuf>,
    /// A certificate for that key.
    pub certificate_file: Option<PathBuf>,
    /// The agent's socket: a path, or `$VARIABLE`.
    pub agent_socket: Option<String>,
    /// The host's key as `type base64`, which is then the only one accepted.
    pub host_key: Option<String>,
    /// A host to go through.
    pub bastion: Option<Box<Ssh>>,
}
