//! The address of a Git repository, for which the `git` program makes the connection.

use std::fmt;
use std::net::IpAddr;

use url::{Host, Url};

use crate::dial::resolve;
use crate::error::Error;
use crate::guard::{AddressError, Guard, Loopback};

/// An address that the guard has passed, spelled so that `git` reads it as the guard did.
#[derive(Clone, Debug, PartialEq)]
pub struct GitAddress {
    text: String,
    path: String,
    loopback: Loopback,
    /// How it is reached.
    pub transport: Transport,
    /// The host that the guard checked.
    pub host: Host,
    /// The address's port, or else its transport's default.
    pub port: u16,
}

/// A protocol that `git` may speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the protocols' names")]
pub enum Transport {
    Http,
    Https,
    Ssh,
}

impl Guard {
    /// Checks an http, https or ssh URL, or `user@host:path`.
    pub fn admit_git(&self, address: &str) -> Result<GitAddress, AddressError> {
        let address = address.trim();
        let parsed = match address.split_once("://") {
            Some(("http", _)) => over_http(address, Transport::Http),
            Some(("https", _)) => over_http(address, Transport::Https),
            Some(("ssh", rest)) => over_ssh(address, rest.split_once('/')),
            Some(_) => Err(AddressError::NotGit),
            None => {
                over_ssh(address, address.split_once(':').filter(|(login, _)| login.contains('@')))
            }
        }?;
        let loopback = self.admit_host(&parsed.host, parsed.port)?;
        Ok(GitAddress { loopback, ..parsed })
    }
}

fn over_http(address: &str, transport: Transport) -> Result<GitAddress, AddressError> {
    let url = Url::parse(address).map_err(|_| AddressError::NotGit)?;
    if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some() {
        return Err(AddressError::NotPlain);
    }
    let (host, port) = url.host().zip(url.port_or_known_default()).ok_or(AddressError::NotGit)?;
    let text = url.as_str().trim_end_matches('/').to_owned();
    Ok(GitAddress {
        text,
        path: url.path().to_owned(),
        loopback: Loopback::IfListed,
        transport,
        host: host.to_owned(),
        port,
    })
}

/// Both parts reach a command line, so they are held to plain characters and begin no option.
fn over_ssh(address: &str, parts: Option<(&str, &str)>) -> Result<GitAddress, AddressError> {
    let (login, path) = parts.ok_or(AddressError::NotGit)?;
    let plain = |text: &str, more: &str| {
        !text.is_empty()
            && !text.starts_with('-')
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c) || more.contains(c))
    };
    let (user, server) = login.split_once('@').unwrap_or(("git", login));
    if user.contains(':') {
        return Err(AddressError::NotPlain);
    }
    let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
        Some((host, port)) => (host, port.parse().map_err(|_| AddressError::NotGit)?),
        None => (server, 22),
    };
    if !plain(user, "") || !plain(host, "[]:") || !plain(path, "/~+") {
        return Err(AddressError::NotGit);
    }
    let host = Host::parse(host).map_err(|_| AddressError::NotGit)?;
    let (text, path) = (address.trim_end_matches('/').to_owned(), path.to_owned());
    Ok(GitAddress {
        text,
        path,
        loopback: Loopback::IfListed,
        transport: Transport::Ssh,
        host,
        port,
    })
}

impl GitAddress {
    /// The host and path, which are the same by whichever protocol the repository is reached.
    pub fn identity(&self) -> String {
        format!("{}/{}", self.host, self.path.trim_matches('/').trim_end_matches(".git"))
    }

    /// What the host resolves to, once checked. Connect to these, not to the name, which could
    /// change its answer.
    pub async fn resolve(&self) -> Result<Vec<IpAddr>, Error> {
        resolve(&self.host, self.loopback).await
    }
}

impl fmt::Display for GitAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_repository_has_one_identity() {
        let spellings = [
            "https://git.example/org/repo.git",
            "http://GIT.example:8080/org/repo/",
            "ssh://git@git.example:2222/org/repo.git",
            "git@git.example:org/repo",
        ];
        for address in spellings {
            let admitted = Guard::default().admit_git(address).unwrap();
            assert_eq!(admitted.identity(), "git.example/org/repo", "{address}");
        }
    }

    #[test]
    fn only_plain_addresses_of_allowed_servers_pass() {
        let guard = Guard::new(vec!["git.example".parse().unwrap()]);
        let cases = [
            ("file:///srv/repo", AddressError::NotGit),
            ("/srv/repo", AddressError::NotGit),
            ("git://git.example/repo", AddressError::NotGit),
            ("ext::true", AddressError::NotGit),
            ("ssh://-oOption@git.example/repo", AddressError::NotGit),
            ("git@git.example:-repo", AddressError::NotGit),
            ("git@git.example:a b", AddressError::NotGit),
            ("https://user:password@git.example/repo", AddressError::NotPlain),
            ("ssh://user:password@git.example/repo", AddressError::NotPlain),
            ("http://169.254.0.7/repo", AddressError::LinkLocal),
            ("ssh://git@[fe80::1]/repo", AddressError::LinkLocal),
            ("git@2851995655:repo", AddressError::LinkLocal),
            ("git@other.example:repo", AddressError::NotAllowed("other.example:22".into())),
        ];
        for (address, refusal) in cases {
            assert_eq!(guard.admit_git(address), Err(refusal), "{address}");
        }
    }
}
