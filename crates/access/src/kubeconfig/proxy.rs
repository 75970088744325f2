//! The proxy that kubectl would use for a cluster. No I/O.

use anyhow::{Result, anyhow};
use http::Uri;
use lanyard_net::NoProxy;
use url::Url;

/// The cluster's own `proxy_url`, or else the one for `server` in the environment, which `variable`
/// reads. An error does not quote the URL, which may hold a password.
pub(super) fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>> {
    if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
        return url.parse().map(Some).map_err(|_| anyhow!("its proxy-url is not a URL"));
    }
    let either_case = |name: &str| {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        set(name).or_else(|| set(&name.to_lowercase()))
    };
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let exempt = NoProxy::of_variable(&either_case("NO_PROXY").unwrap_or_default());
    let is_exempt = Url::parse(&server.to_string()).is_ok_and(|server| {
        let place = server.host().zip(server.port_or_known_default());
        place.is_some_and(|(host, port)| exempt.covers(&host.to_owned(), port))
    });
    let Some(url) = either_case(name).filter(|_| !is_exempt) else { return Ok(None) };
    let url = if url.contains("://") { url } else { format!("http://{url}") };
    url.parse().map(Some).map_err(|_| anyhow!("the variable {name} is not a URL"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, own: &str, environment: &str) -> Result<Option<String>> {
        let variable = |name: &str| {
            let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        };
        Ok(choose(&server.parse()?, Some(own), variable)?.map(|proxy| proxy.to_string()))
    }

    #[test]
    fn the_variables_are_read_as_go_reads_them() {
        let (remote, proxy) = ("https://a.example:6443", Some("http://p:1/"));
        let cases = [
            (remote, "", "", None),
            (remote, "", "HTTPS_PROXY=http://p:1 https_proxy=http://q:1", proxy),
            (remote, "", "HTTPS_PROXY= https_proxy=p:1", proxy),
            (remote, "", "HTTP_PROXY=p:1", None),
            ("http://a.example", "", "HTTP_PROXY=p:1 HTTPS_PROXY=q:1", proxy),
            (remote, "", "HTTPS_PROXY=p:1 NO_PROXY=b.example,,<local>,", proxy),
            (remote, "", "HTTPS_PROXY=p:1 no_proxy=,.example,", None),
            ("https://[fd00::1]:6443", "", "HTTPS_PROXY=p:1 NO_PROXY=fd00::/8", None),
            ("https://127.0.0.1:6443", "", "HTTPS_PROXY=p:1", None),
            ("https://[::1]:6443", "", "HTTPS_PROXY=p:1", None),
            ("https://localhost", "http://p:1", "HTTPS_PROXY=q:1 NO_PROXY=*", proxy),
        ];
        for (server, own, environment, expected) in cases {
            let found = chosen(server, own, environment).unwrap();
            assert_eq!(found.as_deref(), expected, "{server} {environment}");
        }
        let refusal = chosen(remote, "", "HTTPS_PROXY=http://me:hunter2@[").unwrap_err();
        assert_eq!(refusal.to_string(), "the variable HTTPS_PROXY is not a URL");
    }
}
