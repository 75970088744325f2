//! How a host is reached, and the arguments that tell `ssh` so.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::script::{quote, quote_all, text};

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
    /// A host to go through. With no `config_file` of its own it has this one's.
    pub bastion: Option<Box<Ssh>>,
}

/// The name under which a pinned key is filed, whatever the host is called.
const PINNED: &str = "lanyard-pinned";

/// Given on the command line, these win over the user's configuration.
const OPTIONS: &[&str] = &[
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ConnectTimeout=20",
    "ControlPersist=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    "ServerAliveCountMax=3",
    "ServerAliveInterval=10",
];

/// These shut every other way in which ssh comes to trust a key.
const PINNED_OPTIONS: &[&str] = &[
    "CheckHostIP=no",
    "GlobalKnownHostsFile=/dev/null",
    "KnownHostsCommand=none",
    "NoHostAuthenticationForLocalhost=no",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "VerifyHostKeyDNS=no",
];

impl Ssh {
    /// The options that reach this host. Pinned keys are written to files named after `pins`.
    pub(super) fn options(&self, pins: &Path) -> Result<Vec<String>> {
        let destination = &self.destination;
        let odd = |c: char| c.is_whitespace() || c.is_control();
        ensure!(
            !destination.is_empty() && !destination.starts_with('-') && !destination.contains(odd),
            "{destination:?} is not an ssh destination; give [user@]host or an alias"
        );
        let mut options: Vec<_> = OPTIONS.iter().map(|&option| option.to_owned()).collect();
        if let Some(port) = self.port {
            options.push(format!("Port={port}"));
        }
        if let Some(file) = &self.identity_file {
            options.push(path_option("IdentityFile", text(file)?));
            if self.agent_socket.is_none() {
                options.push("IdentitiesOnly=yes".to_owned());
            }
        }
        if let Some(file) = &self.certificate_file {
            options.push(path_option("CertificateFile", text(file)?));
        }
        if let Some(socket) = &self.agent_socket {
            options.push(path_option("IdentityAgent", socket));
        }
        if let Some(key) = &self.host_key {
            fs::write(pins, known_hosts_line(key)?).context("cannot write the pinned host key")?;
            options.extend(PINNED_OPTIONS.iter().map(|&option| option.to_owned()));
            options.push(format!("HostKeyAlias={PINNED}"));
            options.push(path_option("UserKnownHostsFile", text(pins)?));
        }
        if let Some(bastion) = &self.bastion {
            let config_file = bastion.config_file.clone().or_else(|| self.config_file.clone());
            let bastion = Self { config_file, ..Self::clone(bastion) };
            options.push(bastion.proxy_command(&pins.with_added_extension("bastion"))?);
        }
        let mut arguments = Vec::new();
        if let Some(file) = &self.config_file {
            arguments.extend(["-F".to_owned(), text(file)?.to_owned()]);
        }
        arguments.extend(options.into_iter().flat_map(|option| ["-o".to_owned(), option]));
        Ok(arguments)
    }

    /// What to do about a failure that ssh described as `said`.
    pub(super) fn fix(said: &str) -> &'static str {
        if said.contains(PINNED) {
            "a host did not show its pinned key; if the key was really replaced, correct it in \
             the hosts file"
        } else if said.contains("IDENTIFICATION HAS CHANGED") {
            "a host's key has changed; if it was really replaced, remove the old one with \
             `ssh-keygen -R`, and connect once with ssh to check the new one"
        } else if said.contains("Host key verification failed") {
            "a host's key is unknown; connect once with ssh and check its fingerprint, or pin it \
             in the hosts file"
        } else if said.contains("Permission denied") {
            "check the user and the key, and add a key that has a passphrase to ssh-agent"
        } else {
            "check that ssh reaches the host and runs a command with no prompt"
        }
    }

    /// `ProxyJump` would pass on neither this host's key file nor its pin.
    fn proxy_command(&self, pins: &Path) -> Result<String> {
        // The outer ssh expands `%`, and only the target's address is meant for it.
        let options = quote_all(self.options(pins)?).replace('%', "%%");
        let destination = quote(&self.destination).replace('%', "%%");
        Ok(format!("ProxyCommand=ssh {options} -S none -W '[%h]:%p' -- {destination}"))
    }
}

/// An option whose value ssh unquotes, and in which it expands `%`.
fn path_option(name: &str, path: &str) -> String {
    let path = path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    format!("{name}=\"{path}\"")
}

fn known_hosts_line(key: &str) -> Result<String> {
    let mut words = key.split_whitespace();
    match (words.next(), words.next(), key.trim().lines().count()) {
        (Some(kind), Some(data), 1) if BASE64_STANDARD.decode(data).is_ok() => {
            Ok(format!("{PINNED} {kind} {data}\n"))
        }
        _ => bail!("the host key is malformed; give one key, as in `ssh-ed25519 AAAA...`"),
    }
}
