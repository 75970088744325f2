//! The administrator's proxy, and the hosts that are reached without it. No I/O.

use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::pattern::HostPattern;

/// An HTTP proxy that opens tunnels with `CONNECT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Proxy {
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) credentials_file: Option<PathBuf>,
    exempt: NoProxy,
}

impl Proxy {
    /// The same proxy, but not for the hosts in `exempt`.
    pub fn except(self, exempt: NoProxy) -> Self {
        Self { exempt, ..self }
    }

    /// The same proxy, logged in to with the `user:password` in a file. That is read for each new
    /// connection, so a rotation needs no restart.
    pub fn with_credentials(self, credentials_file: Option<PathBuf>) -> Self {
        Self { credentials_file, ..self }
    }

    pub(crate) fn serves(&self, host: &Host, port: u16) -> bool {
        !self.exempt.covers(host, port)
    }
}

impl FromStr for Proxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as http://proxy.example:3128; https and SOCKS proxies are not \
                            supported";
        if text.contains('@') {
            return Err("a user or password here would show in the list of processes; leave it \
                        out, and give user:password in --proxy-credentials-file, or to an \
                        installation in --proxy-credentials-secret");
        }
        let url = Url::parse(text.trim()).map_err(|error| match error {
            url::ParseError::InvalidPort => "its port must be a number up to 65535",
            _ => FORM,
        })?;
        let is_plain = url.path() == "/" && url.query().or(url.fragment()).is_none();
        match (url.scheme(), url.host(), url.port_or_known_default()) {
            ("http", Some(host), Some(port)) if is_plain => {
                let (host, exempt) = (host.to_owned(), NoProxy::default());
                Ok(Self { host, port, credentials_file: None, exempt })
            }
            _ => Err(FORM),
        }
    }
}

/// The hosts that are reached without a proxy, in the notation of Go's `NO_PROXY`. Loopback is
/// always among them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NoProxy(Vec<Exemption>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Exemption {
    Everything,
    Network(IpNet),
    Host(HostPattern),
}

impl NoProxy {
    /// Reads a variable that other programs share. As in Go, an entry that is not understood is
    /// skipped.
    pub fn of_variable(text: &str) -> Self {
        Self(text.split(',').filter_map(exemptions).flatten().collect())
    }

    /// Whether `host`, of a parsed URL, is reached directly.
    pub fn covers(&self, host: &Host, port: u16) -> bool {
        let name = host.to_string();
        let ip = match *host {
            Host::Ipv4(ip) => Some(IpAddr::V4(ip)),
            Host::Ipv6(ip) => Some(ip.to_canonical()),
            Host::Domain(_) => None,
        };
        let is_loopback = name == "localhost" || ip.is_some_and(|ip| ip.is_loopback());
        is_loopback
            || self.0.iter().any(|exemption| match exemption {
                Exemption::Everything => true,
                Exemption::Network(network) => ip.is_some_and(|ip| network.contains(&ip)),
                Exemption::Host(pattern) => pattern.matches(&name, port),
            })
    }
}

impl FromStr for NoProxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let entries: Option<Vec<_>> = text.split(',').map(exemptions).collect();
        entries.map(|entries| Self(entries.concat())).ok_or(
            "write each entry as vault.example, .example or 10.0.0.1, with an optional :port, or \
             as a range such as 10.0.0.0/8, and put commas between them",
        )
    }
}

/// What one entry stands for, if it is well formed.
fn exemptions(entry: &str) -> Option<Vec<Exemption>> {
    let entry = entry.trim();
    let host = |text: &str| text.parse().ok().map(Exemption::Host);
    if let Ok(network) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return Some(vec![Exemption::Network(network)]);
    }
    Some(match entry {
        "" => Vec::new(),
        "*" => vec![Exemption::Everything],
        _ if entry.starts_with('.') => vec![host(&format!("*{entry}"))?],
        // A bare name stands for its subdomains too.
        _ => [host(entry)?].into_iter().chain(host(&format!("*.{entry}"))).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exemptions_mean_what_they_mean_in_go() {
        let cases = [
            ("", "localhost", true),
            ("", "127.0.0.2", true),
            ("", "[::1]", true),
            (" , ,", "vault.example", false),
            ("*", "vault.example", true),
            ("other.test, Example,", "vault.example", true),
            ("vault.example", "vault.example", true),
            ("vault.example", "myvault.example", false),
            (".vault.example", "vault.example", false),
            (".example", "vault.example", true),
            ("*.example", "vault.example", true),
            ("vault.example:8200", "vault.example", true),
            ("vault.example:443", "vault.example", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/8", "11.1.2.3", false),
            ("10.1.2.3:8200", "10.1.2.3", true),
            ("fd00::/8", "[fd00::1]", true),
            ("fd00::1", "[fd00::1]", true),
            ("[fd00::1]:443", "[fd00::1]", false),
        ];
        for (list, host, expected) in cases {
            let (exempt, parsed) = (list.parse::<NoProxy>().unwrap(), Host::parse(host).unwrap());
            assert_eq!(exempt.covers(&parsed, 8200), expected, "{host} in {list}");
        }
    }

    #[test]
    fn a_bad_entry_is_refused_in_a_flag_and_skipped_in_a_variable() {
        for entry in ["https://vault.example", "10.0.0.0/33", "a b", "10.*"] {
            let list = format!("{entry},.svc");
            assert!(list.parse::<NoProxy>().is_err(), "{entry}");
            assert_eq!(Ok(NoProxy::of_variable(&list)), ".svc".parse(), "{entry}");
        }
    }

    #[test]
    fn a_proxy_is_a_plain_http_url_without_a_password() {
        for text in ["http://proxy.example:3128", "http://[fd00::1]/"] {
            assert!(text.parse::<Proxy>().is_ok(), "{text}");
        }
        for text in ["", "proxy.example:3128", "https://a.example", "socks5://a:1", "http://a/pac"]
        {
            assert!(text.parse::<Proxy>().unwrap_err().starts_with("write it as"), "{text}");
        }
        assert!("http://a:231288".parse::<Proxy>().unwrap_err().starts_with("its port"));
        let refusal = "http://me:hunter2@proxy.example".parse::<Proxy>().unwrap_err();
        assert!(refusal.contains("--proxy-credentials-file"), "{refusal}");
    }
}
