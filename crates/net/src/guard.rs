//! Which addresses may be called, and by which route. No I/O.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use url::{Host, Url};

use crate::pattern::HostPattern;
use crate::proxy::Proxy;

/// Clouds' metadata services that sit outside the link-local ranges.
const METADATA_SERVICES: [IpAddr; 5] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// The administrator's rule for tenants' addresses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Guard {
    allowed: Arc<[HostPattern]>,
    loopback: Loopback,
    proxy: Option<Arc<Proxy>>,
    chooser: Chooser,
}

/// Who writes the addresses that a guard checks.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Chooser {
    #[default]
    Tenant,
    Administrator,
}

/// How a host is reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    /// At what its name resolves to, once that is checked.
    Direct(Loopback),
    /// The same, but the proxy makes the connection. Given the name, it could get another answer.
    ProxyByAddress(Arc<Proxy>, Loopback),
    /// The proxy resolves the name, which the administrator has written out.
    ProxyByName(Arc<Proxy>),
}

/// When an address may lead to the caller's own machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Loopback {
    /// Whenever the list allows its host.
    #[default]
    Allowed,
    /// Only if the list names its host, with no wildcard. In a pod, loopback leads to sidecars and
    /// to the operator's own ports, which trust their neighbours.
    IfListed,
}

/// An http or https URL that the guard has passed.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub(crate) url: Url,
    pub(crate) host: Host,
    pub(crate) port: u16,
    pub(crate) route: Route,
    /// Decides on the addresses that this one redirects to.
    guard: Guard,
}

/// Why an address may not be called. It never repeats the address, which may hold a password.
#[derive(Clone, Debug, PartialEq)]
pub enum AddressError {
    /// It is no http or https URL.
    NotHttp,
    /// It is no address of a Git repository.
    NotGit,
    /// It has parts that a base URL does not.
    NotPlain,
    /// It is, or resolves to, an address where a cloud hands out the node's credentials.
    LinkLocal,
    /// It is, or resolves to, the operator's own pod.
    Loopback,
    /// It is not on the administrator's list.
    NotAllowed(String),
}

impl AddressError {
    /// What is wrong with the address, without the fix.
    pub fn cause(&self) -> String {
        match self {
            Self::NotHttp => {
                "the address must be an http or https URL, such as https://vault.example:8200"
                    .into()
            }
            Self::NotGit => {
                "the address must be an http, https or ssh URL with a path, or user@host:path"
                    .into()
            }
            Self::NotPlain => "the address may hold no user, password, query or fragment".into(),
            Self::LinkLocal => {
                "the address is link-local or a cloud's metadata service, which is never called"
                    .into()
            }
            Self::Loopback => {
                "the address leads to the operator's own pod, which is called only if \
                               the operator's --allowed-hosts names that host"
                    .into()
            }
            Self::NotAllowed(host) => format!("{host} is not among the operator's --allowed-hosts"),
        }
    }

    /// What to do, where the cause does not say.
    pub fn fix(&self) -> Option<&'static str> {
        matches!(self, Self::Loopback | Self::NotAllowed(_)).then_some("ask its administrator")
    }
}

impl fmt::Display for AddressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        self.fix().iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for AddressError {}

/// `address` for a report. One that the guard refuses is left out, since it may hold a password.
pub fn shown(address: &str) -> String {
    let admitted = Guard::default().admit(address);
    admitted.map_or("(an address that is refused)".into(), |address| address.to_string())
}

impl Guard {
    /// Confines addresses to `allowed`, or to no list if that is empty.
    pub fn new(allowed: Vec<HostPattern>) -> Self {
        Self { allowed: allowed.into(), ..Self::default() }
    }

    /// The same guard, with another rule for loopback.
    pub fn with_loopback(self, loopback: Loopback) -> Self {
        Self { loopback, ..self }
    }

    /// The same guard, for stores that are reached through `proxy`, if there is one.
    pub fn with_proxy(self, proxy: Option<Proxy>) -> Self {
        Self { proxy: proxy.map(Arc::new), ..self }
    }

    /// The guard for an address of the administrator's own: the same proxy, and no list.
    pub fn for_administrator(&self) -> Self {
        Self { proxy: self.proxy.clone(), chooser: Chooser::Administrator, ..Self::default() }
    }

    /// Checks a base URL.
    pub fn admit(&self, address: &str) -> Result<Address, AddressError> {
        let url =
            Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(AddressError::NotHttp)?;
        let (Some(host), Some(port)) = (url.host(), url.port_or_known_default()) else {
            return Err(AddressError::NotHttp);
        };
        if !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some()
        {
            return Err(AddressError::NotPlain);
        }
        let host = host.to_owned();
        let route = self.route(&host, port)?;
        Ok(Address { url, host, port, route, guard: self.clone() })
    }

    fn route(&self, host: &Host, port: u16) -> Result<Route, AddressError> {
        let loopback = self.admit_host(host, port)?;
        let is_trusted = self.chooser == Chooser::Administrator || self.names(host, port);
        Ok(match self.proxy.clone().filter(|proxy| proxy.serves(host, port)) {
            None => Route::Direct(loopback),
            Some(proxy) if is_trusted => Route::ProxyByName(proxy),
            Some(proxy) => Route::ProxyByAddress(proxy, loopback),
        })
    }

    /// Whether the list has this very host, with no wildcard.
    fn names(&self, host: &Host, port: u16) -> bool {
        let name = host.to_string();
        self.allowed.iter().any(|pattern| pattern.is_exact() && pattern.matches(&name, port))
    }

    /// Checks a host, and returns the rule for the addresses that it resolves to.
    pub(crate) fn admit_host(&self, host: &Host, port: u16) -> Result<Loopback, AddressError> {
        let name = host.to_string();
        let is_listed = self.allowed.iter().any(|pattern| pattern.matches(&name, port));
        let loopback = if self.names(host, port) { Loopback::Allowed } else { self.loopback };
        match *host {
            Host::Ipv4(ip) => admit_ip(ip.into(), loopback)?,
            Host::Ipv6(ip) => admit_ip(ip.into(), loopback)?,
            Host::Domain(_) => {}
        }
        if !self.allowed.is_empty() && !is_listed {
            return Err(AddressError::NotAllowed(format!("{name}:{port}")));
        }
        Ok(loopback)
    }
}

impl Address {
    /// The other server that `target` is on, if a request may go there with its credential: the
    /// administrator lists that server, and the scheme stays the same.
    pub(crate) fn listed_neighbour(&self, target: &Url) -> Option<Self> {
        let is_possible = !self.guard.allowed.is_empty() && target.scheme() == self.url.scheme();
        self.guard.admit(&target.origin().ascii_serialization()).ok().filter(|_| is_possible)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

/// Checks an address that is about to be connected to, under the rule that its host was given.
pub(crate) fn admit_ip(ip: IpAddr, loopback: Loopback) -> Result<(), AddressError> {
    let ip = match ip.to_canonical() {
        // NAT64 carries an IPv4 address in the last 32 bits.
        IpAddr::V6(ip) if ip.segments().starts_with(&[0x64, 0xff9b]) => {
            Ipv4Addr::from(ip.to_bits() as u32).into()
        }
        other => other,
    };
    let link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    if link_local || METADATA_SERVICES.contains(&ip) {
        return Err(AddressError::LinkLocal);
    }
    // A connection to the unspecified address goes to loopback too.
    if loopback == Loopback::IfListed && (ip.is_loopback() || ip.is_unspecified()) {
        return Err(AddressError::Loopback);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_addresses_that_are_not_link_local_pass() {
        let cases = [
            ("https://vault.example:8200/behind/a/proxy", Ok(())),
            ("http://127.0.0.1:8200", Ok(())),
            ("http://[fd12::1]", Ok(())),
            ("vault.example:8200", Err(AddressError::NotHttp)),
            ("file:///etc/passwd", Err(AddressError::NotHttp)),
            ("unix:///run/vault.sock", Err(AddressError::NotHttp)),
            ("https://me:pw@vault.example", Err(AddressError::NotPlain)),
            ("https://vault.example/?x=", Err(AddressError::NotPlain)),
            ("https://vault.example/#", Err(AddressError::NotPlain)),
            ("http://169.254.169.254", Err(AddressError::LinkLocal)),
            ("http://2852039166", Err(AddressError::LinkLocal)),
            ("http://0xa9.0xfe.0xa9.0xfe", Err(AddressError::LinkLocal)),
            ("http://[::ffff:169.254.169.254]", Err(AddressError::LinkLocal)),
            ("http://[64:ff9b::169.254.169.254]", Err(AddressError::LinkLocal)),
            ("http://[fe80::1]", Err(AddressError::LinkLocal)),
            ("http://[fd00:ec2::254]", Err(AddressError::LinkLocal)),
            ("http://[fd20:ce::254]", Err(AddressError::LinkLocal)),
        ];
        for (address, expected) in cases {
            assert_eq!(Guard::default().admit(address).map(drop), expected, "{address}");
        }
    }

    #[test]
    fn a_list_confines_hosts_and_ports() {
        let list = ["Vault.example:8200", "*.corp.example", "[::1]", "[FD00:0::7]:8200"];
        let guard = Guard::new(list.map(|pattern| pattern.parse().unwrap()).into());
        let cases = [
            ("https://vault.example:8200", true),
            ("https://VAULT.example.:8200", true),
            ("https://vault.example", false),
            ("https://notvault.example:8200", false),
            ("https://a.vault.example:8200", false),
            ("https://a.b.corp.example:1", true),
            ("https://corp.example", false),
            ("https://evilcorp.example", false),
            ("http://[::1]:9", true),
            ("https://[fd00::0:7]:8200", true),
            ("https://[fd00::7]", false),
        ];
        for (address, allowed) in cases {
            assert_eq!(guard.admit(address).is_ok(), allowed, "{address}");
        }
        for pattern in
            ["https://vault.example", "*", "a*.example", "vault.example:x", "", "a;b", "fd00::1"]
        {
            assert!(pattern.parse::<HostPattern>().is_err(), "{pattern}");
        }
    }

    fn in_a_pod(list: &[&str]) -> Guard {
        let list = list.iter().map(|pattern| pattern.parse().unwrap());
        Guard::new(list.collect()).with_loopback(Loopback::IfListed)
    }

    #[test]
    fn in_a_pod_loopback_passes_only_if_the_list_names_it() {
        let hosts = [
            "127.0.0.1",
            "127.8.9.1",
            "2130706433",
            "0.0.0.0",
            "[::1]",
            "[::]",
            "[::ffff:127.0.0.1]",
        ];
        for host in hosts {
            let address = format!("http://{host}:8200/a");
            assert_eq!(in_a_pod(&[]).admit(&address), Err(AddressError::Loopback), "{host}");
            assert_eq!(in_a_pod(&[]).admit_git(&address), Err(AddressError::Loopback), "{host}");
            assert!(in_a_pod(&[host]).admit(&address).is_ok(), "{host}");
            assert!(Guard::default().admit(&address).is_ok(), "{host}");
        }
        let other_port = in_a_pod(&["127.0.0.1:8200"]).admit("http://127.0.0.1:8081");
        assert_eq!(other_port, Err(AddressError::Loopback));
        assert!(in_a_pod(&[]).admit("http://10.0.0.1").is_ok());
    }

    #[test]
    fn in_a_pod_a_name_may_resolve_to_loopback_only_if_the_list_names_it() {
        let cases: [(&[&str], _); 3] = [
            (&[], Err(AddressError::Loopback)),
            (&["*.example"], Err(AddressError::Loopback)),
            (&["*.example", "agent.example"], Ok(())),
        ];
        for (list, expected) in cases {
            let route = in_a_pod(list).admit("http://agent.example").unwrap().route;
            let Route::Direct(rule) = route else { panic!("{route:?}") };
            assert_eq!(admit_ip(Ipv4Addr::LOCALHOST.into(), rule), expected, "{list:?}");
        }
    }

    #[test]
    fn a_proxy_resolves_only_the_names_that_the_administrator_wrote() {
        let proxy: Proxy = "http://proxy.example:3128".parse().unwrap();
        let proxy = proxy.except(".svc".parse().unwrap());
        let guard = |list| in_a_pod(list).with_proxy(Some(proxy.clone()));
        let listed = guard(&["vault.example", "*.example", "*.svc", "127.0.0.1", "169.254.0.1"]);
        let by_name = Ok(Route::ProxyByName(Arc::new(proxy.clone())));
        let by_address = Ok(Route::ProxyByAddress(Arc::new(proxy.clone()), Loopback::IfListed));
        let (unlisted, own) = (guard(&[]), listed.for_administrator());
        let cases = [
            (&listed, "vault.example", by_name.clone()),
            (&listed, "other.example", by_address.clone()),
            (&listed, "vault.team.svc", Ok(Route::Direct(Loopback::IfListed))),
            (&listed, "127.0.0.1", Ok(Route::Direct(Loopback::Allowed))),
            (&listed, "169.254.0.1", Err(AddressError::LinkLocal)),
            (&listed, "vault.test", Err(AddressError::NotAllowed("vault.test:443".into()))),
            (&unlisted, "vault.example", by_address),
            (&unlisted, "[::1]", Err(AddressError::Loopback)),
            (&own, "vault.test", by_name),
        ];
        for (guard, host, expected) in cases {
            let route = guard.admit(&format!("https://{host}")).map(|address| address.route);
            assert_eq!(route, expected, "{host}");
        }
    }
}
