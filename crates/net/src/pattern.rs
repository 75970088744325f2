//! A host, or the hosts of a domain, as an administrator lists them. No I/O.

use std::str::FromStr;

use url::Host;

/// An entry of `--allowed-hosts`: `vault.example` or `*.example`, with an optional `:port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    host: String,
    subdomains: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// Whether it names one host, with no wildcard.
    pub(crate) fn is_exact(&self) -> bool {
        !self.subdomains
    }

    /// `host` is spelled as in a parsed URL.
    pub(crate) fn matches(&self, host: &str, port: u16) -> bool {
        let host = host.trim_end_matches('.');
        let named = match host.strip_suffix(&self.host) {
            Some(prefix) if self.subdomains => prefix.ends_with('.'),
            Some(prefix) => prefix.is_empty(),
            None => false,
        };
        named && self.port.is_none_or(|allowed| allowed == port)
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str =
            "write a host as vault.example, *.example or [fd00::1], with an optional :port";
        let text = text.trim();
        let (text, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| FORM)?)),
            None => (text, None),
        };
        let domain = text.strip_prefix("*.");
        let host = Host::parse(domain.unwrap_or(text).trim_end_matches('.'))
            .map_err(|_| FORM)?
            .to_string();
        if host.contains(['*', ';', ',']) {
            return Err(FORM);
        }
        Ok(Self { host, subdomains: domain.is_some(), port })
    }
}
