//! The same repositories through an sshd.

use std::fs;

use anyhow::Result;

use super::GitRepository;
use super::program::PERSON;
use crate::Sshd;

/// What a client needs to read and write a repository over SSH.
#[derive(Clone, Debug)]
pub struct SshAccess {
    /// An `ssh://` URL with the user and port.
    pub url: String,
    /// The user's private key.
    pub private_key: String,
    /// The server's line for a `known_hosts` file.
    pub known_hosts: String,
    /// Like [`GitServer::environment`](super::GitServer::environment), with the key.
    pub environment: Vec<(String, String)>,
}

impl GitRepository {
    /// The way in through `sshd`. Users, counts, holds and redirects do not apply; the hook does.
    pub fn over_ssh(&self, sshd: &Sshd) -> Result<SshAccess> {
        let (key, known_hosts) = (sshd.identity_file(), sshd.known_hosts_file());
        let command = format!(
            "ssh -F '{}' -i '{}' -o BatchMode=yes -o 'UserKnownHostsFile=\"{}\"'",
            sshd.config_file().display(),
            key.display(),
            known_hosts.display()
        );
        let mut environment = self.git.environment(PERSON);
        environment.push(("GIT_SSH_COMMAND".to_owned(), command));
        Ok(SshAccess {
            url: format!(
                "ssh://{}@127.0.0.1:{}{}",
                sshd.user(),
                sshd.port(),
                self.path().display()
            ),
            private_key: fs::read_to_string(key)?,
            known_hosts: fs::read_to_string(known_hosts)?,
            environment,
        })
    }
}
