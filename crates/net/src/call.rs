//! A request that can be sent more than once, and where a redirect takes it. No I/O.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Version};
use http_body_util::Full;
use url::{Position, Url};

use crate::error::Error;
use crate::guard::Address;

const AGENT: &str = concat!("lanyard/", env!("CARGO_PKG_VERSION"));
const TEMPORARY_REDIRECT: u16 = 307;

pub(crate) struct Call {
    /// The server that `url` is on, as the guard passed it.
    pub server: Address,
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether it does no harm if it arrives twice, whatever its method.
    pub is_repeatable: bool,
}

impl Call {
    /// A GET of the path made of `segments`, below `server`.
    pub fn get<'a>(server: &Address, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut url = server.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            // The URL parser drops tabs and newlines, which could turn a segment into `..`.
            let plain = |segment: &str| segment.replace(['\t', '\n', '\r'], " ");
            path.pop_if_empty().extend(segments.into_iter().map(plain));
        }
        let headers = HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static(AGENT))]);
        let (server, method, body) = (server.clone(), Method::GET, Bytes::new());
        Self { server, method, url, headers, body, is_repeatable: false }
    }

    /// The request as a connection of that `version` takes it.
    pub fn to_request(&self, version: Version) -> Result<http::Request<Full<Bytes>>, Error> {
        let request = http::Request::builder().method(&self.method).version(version);
        let request = match version {
            Version::HTTP_2 => request.uri(&self.url[..Position::AfterQuery]),
            _ => request
                .uri(&self.url[Position::BeforePath..Position::AfterQuery])
                .header(HOST, &self.url[Position::BeforeHost..Position::AfterPort]),
        };
        let request = request.body(Full::new(self.body.clone()));
        let mut request = request.map_err(|_| Error::BadHeader("the path"))?;
        request.headers_mut().extend(self.headers.clone());
        Ok(request)
    }

    /// The call that a redirect asks for. It carries credentials, so it leaves its server only for
    /// a standby's 307, to a server that the administrator lists.
    pub fn redirected(mut self, status: u16, location: Option<&str>) -> Result<Self, Error> {
        let target = location.and_then(|location| self.url.join(location).ok());
        let target = target.filter(|url| url.username().is_empty() && url.password().is_none());
        let target = target.ok_or_else(|| not_followed(status))?;
        if target.origin() != self.url.origin() {
            let neighbour = self.server.listed_neighbour(&target);
            let neighbour = neighbour.filter(|_| status == TEMPORARY_REDIRECT);
            self.server = neighbour.ok_or_else(|| not_followed(status))?;
        }
        if status < TEMPORARY_REDIRECT {
            self.headers.remove(CONTENT_TYPE);
            (self.method, self.body) = (Method::GET, Bytes::new());
        }
        Ok(Self { url: target, ..self })
    }
}

/// The error for a redirect with `status` that is not followed.
pub(crate) fn not_followed(status: u16) -> Error {
    if status == TEMPORARY_REDIRECT { Error::Standby } else { Error::Redirected }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::{Guard, Loopback};

    fn call(list: &[&str], address: &str) -> Call {
        let guard = Guard::new(list.iter().map(|pattern| pattern.parse().unwrap()).collect());
        Call::get(&guard.with_loopback(Loopback::IfListed).admit(address).unwrap(), ["v1", "a"])
    }

    #[test]
    fn no_segment_leaves_its_level() {
        let base = Guard::default().admit("https://vault.example/base/").unwrap();
        let Call { url, .. } = Call::get(&base, ["a/b", "%2e%2e", ".\t.", "x?y#z", "\\"]);
        assert_eq!(url.as_str(), "https://vault.example/base/a%2Fb/%252e%252e/.%20./x%3Fy%23z/%5C");
    }

    #[test]
    fn an_ipv6_host_keeps_its_brackets_and_port() {
        let call = call(&[], "https://[fd00::1]:8200");
        let old = call.to_request(Version::HTTP_11).unwrap();
        assert_eq!(old.uri(), "/v1/a");
        assert_eq!(old.headers()[HOST], "[fd00::1]:8200");
        assert_eq!(call.to_request(Version::HTTP_2).unwrap().uri(), "https://[fd00::1]:8200/v1/a");
    }

    #[test]
    fn a_redirect_leaves_its_server_only_for_a_standby_and_within_the_list() {
        let (none, list): (&[&str], &[&str]) = (&[], &["*.example:443", "169.254.0.1"]);
        let cases = [
            (none, 301, "/v1/b", Ok("https://vault.example")),
            (none, 307, "https://vault.example/v1/b", Ok("https://vault.example")),
            (none, 307, "https://active.example/v1/a", Err(Error::Standby)),
            (none, 307, "https://vault.example:8201/v1/a", Err(Error::Standby)),
            (none, 302, "https://active.example/v1/a", Err(Error::Redirected)),
            (list, 307, "https://active.example/v1/a", Ok("https://active.example")),
            (list, 308, "https://active.example/v1/a", Err(Error::Redirected)),
            (list, 307, "https://active.example:8201/v1/a", Err(Error::Standby)),
            (list, 307, "http://active.example:443/v1/a", Err(Error::Standby)),
            (list, 307, "https://me:pw@active.example/v1/a", Err(Error::Standby)),
            (list, 307, "//active.test/v1/a", Err(Error::Standby)),
            (list, 307, "https://169.254.0.1/", Err(Error::Standby)),
            (list, 307, "file:///v1/a", Err(Error::Standby)),
        ];
        for (list, status, location, expected) in cases {
            let next = call(list, "https://vault.example").redirected(status, Some(location));
            let server = next.map(|call| call.server.to_string());
            assert_eq!(server, expected.map(str::to_owned), "{status} {location}");
        }
    }
}
