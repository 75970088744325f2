//! Bounded HTTP calls to one address.

use std::collections::HashMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use base64::Engine;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Method};
use url::Url;
use zeroize::Zeroizing;

use crate::guard::{Address, AddressError, Loopback, admit_ip, may_follow};
use crate::pem;

const DEADLINE: Duration = Duration::from_secs(10);
const REPLY_LIMIT: usize = 32 << 20;
const REDIRECT_LIMIT: usize = 3;

/// Why a call gave no reply. It never holds a header or a body.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The name resolves to an address that may not be called.
    Refused(AddressError),
    /// The CA bundle cannot be used.
    BadCaBundle,
    /// The client certificate or its key cannot be used, and why.
    BadIdentity(String),
    /// A credential or another header holds what HTTP cannot carry.
    BadHeader(&'static str),
    /// No connection, or a broken one.
    Unreachable(String),
    /// The deadline passed.
    TimedOut,
    /// The server sent the request elsewhere.
    Redirected,
    /// The reply is over the limit.
    TooLarge,
}

impl Error {
    /// What went wrong, without the fix.
    pub fn cause(&self) -> String {
        match self {
            Self::Refused(error) => error.cause(),
            Self::BadCaBundle => "caBundle must hold certificates in PEM, or base64 of that".into(),
            Self::BadIdentity(why) => why.clone(),
            Self::BadHeader(name) => {
                format!("the value for {name} holds characters that HTTP cannot carry")
            }
            Self::Unreachable(cause) => format!("the server cannot be reached: {cause}"),
            Self::TimedOut => format!("the server did not answer within {} s", DEADLINE.as_secs()),
            Self::Redirected => {
                "the server redirects to another host or port, which is never followed".into()
            }
            Self::TooLarge => format!("the reply is over the limit of {} MiB", REPLY_LIMIT >> 20),
        }
    }

    /// What to do about it, where the cause does not say.
    pub fn fix(&self) -> Option<&'static str> {
        match self {
            Self::Refused(error) => error.fix(),
            Self::Redirected => Some("use the address that it redirects to"),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        self.fix().map_or(Ok(()), |fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Error {}

impl From<AddressError> for Error {
    fn from(error: AddressError) -> Self {
        Self::Refused(error)
    }
}

/// Connection pools, one for each CA bundle and loopback rule in use. They carry no credential,
/// so tenants can share them, and the trust store is then loaded once.
#[derive(Default)]
pub struct Transports(Mutex<HashMap<PoolKey, Weak<reqwest::Client>>>);

type PoolKey = (Trust, Loopback);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Trust {
    /// Plain HTTP needs no certificates.
    Nobody,
    System,
    Bundle(String),
}

impl Transports {
    /// A client for `address` that trusts `ca_bundle`, or else the system's store.
    pub fn client(&self, address: Address, ca_bundle: Option<&str>) -> Result<Client, Error> {
        let trust = match ca_bundle {
            _ if address.0.scheme() == "http" => Trust::Nobody,
            Some(bundle) => Trust::Bundle(bundle.to_owned()),
            None => Trust::System,
        };
        let key = (trust, address.1);
        let mut pools = self.0.lock();
        pools.retain(|_, pool| pool.strong_count() > 0);
        let pool = match pools.get(&key).and_then(Weak::upgrade) {
            Some(pool) => pool,
            None => Arc::new(pool(&key, None)?),
        };
        pools.insert(key.clone(), Arc::downgrade(&pool));
        Ok(Client { address, key, pool })
    }
}

fn pool(
    (trust, loopback): &PoolKey,
    identity: Option<reqwest::Identity>,
) -> Result<reqwest::Client, Error> {
    let redirects = Policy::custom(|attempt| match attempt.previous() {
        earlier @ [first, ..]
            if earlier.len() <= REDIRECT_LIMIT && may_follow(first, attempt.url()) =>
        {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    let builder = reqwest::Client::builder()
        .user_agent(concat!("lanyard/", env!("CARGO_PKG_VERSION")))
        .no_proxy()
        .dns_resolver(GuardedResolver(*loopback))
        .redirect(redirects)
        .timeout(DEADLINE);
    let builder = identity.into_iter().fold(builder, reqwest::ClientBuilder::identity);
    match trust {
        Trust::Nobody => builder.tls_certs_only([]).build().map_err(|error| describe(&error)),
        Trust::System => builder.build().map_err(|error| describe(&error)),
        Trust::Bundle(bundle) => {
            builder.tls_certs_only(certificates(bundle)?).build().map_err(|_| Error::BadCaBundle)
        }
    }
}

fn certificates(bundle: &str) -> Result<Vec<Certificate>, Error> {
    let compact: String = bundle.split_whitespace().collect();
    let text = base64::prelude::BASE64_STANDARD.decode(compact).unwrap_or_else(|_| bundle.into());
    let found = pem::certificates(&text).map_err(|_| Error::BadCaBundle)?;
    found.iter().map(|der| Certificate::from_der(der).map_err(|_| Error::BadCaBundle)).collect()
}

/// The connection uses exactly the addresses that were checked, so a name cannot change its answer
/// in between.
struct GuardedResolver(Loopback);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let loopback = self.0;
        Box::pin(async move {
            let found: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            found.iter().try_for_each(|address| admit_ip(address.ip(), loopback))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

/// A client for one address.
#[derive(Clone)]
pub struct Client {
    address: Address,
    key: PoolKey,
    pool: Arc<reqwest::Client>,
}

/// A request in the making.
pub struct Request {
    pool: Arc<reqwest::Client>,
    request: reqwest::Request,
}

/// A whole reply, whatever its status.
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The wait that the server asks for.
    pub retry_after: Option<Duration>,
    /// The body.
    pub body: Zeroizing<Vec<u8>>,
}

impl Client {
    /// Where it sends requests.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// A client for the same address that presents `certificate` and proves that it holds `key`,
    /// both in PEM. Only its clones share its connections, which close when the last is dropped.
    pub fn with_identity(&self, certificate: &str, key: &str) -> Result<Self, Error> {
        let pem = Zeroizing::new([certificate, key].join("\n"));
        let identity = reqwest::Identity::from_pem(pem.as_bytes()).map_err(|_| {
            Error::BadIdentity("the client certificate and its key must be in PEM".into())
        })?;
        Ok(Self { pool: Arc::new(pool(&self.key, Some(identity))?), ..self.clone() })
    }

    /// A GET of the path made of `segments`, below the address. Each is encoded, so none can add
    /// or remove a level.
    pub fn get<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Request {
        let request = reqwest::Request::new(Method::GET, below(&self.address.0, segments));
        Request { pool: self.pool.clone(), request }
    }

    /// A POST of `json` to such a path.
    pub fn post<'a>(&self, segments: impl IntoIterator<Item = &'a str>, json: Vec<u8>) -> Request {
        let mut post = self.get(segments);
        *post.request.method_mut() = Method::POST;
        *post.request.body_mut() = Some(json.into());
        post.request
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        post
    }
}

fn below<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        // The URL parser drops tabs and newlines, which could turn a segment into `..`.
        let segments = segments.into_iter().map(|segment| segment.replace(['\t', '\n', '\r'], " "));
        path.pop_if_empty().extend(segments);
    }
    url
}

impl Request {
    /// Adds a header, which may hold a credential.
    pub fn header(mut self, name: &'static str, value: &str) -> Result<Self, Error> {
        let mut value = HeaderValue::from_str(value).map_err(|_| Error::BadHeader(name))?;
        value.set_sensitive(true);
        self.request.headers_mut().insert(name, value);
        Ok(self)
    }

    /// Adds a query parameter.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.request.url_mut().query_pairs_mut().append_pair(name, value);
        self
    }

    /// Sends the request and reads the whole reply.
    pub async fn send(self) -> Result<Reply, Error> {
        let mut response =
            self.pool.execute(self.request).await.map_err(|error| describe(&error))?;
        if response.status().is_redirection() {
            return Err(Error::Redirected);
        }
        let announced = response.content_length().unwrap_or_default();
        let announced = usize::try_from(announced).ok().filter(|&size| size <= REPLY_LIMIT);
        let mut body = Zeroizing::new(Vec::with_capacity(announced.ok_or(Error::TooLarge)?));
        while let Some(chunk) = response.chunk().await.map_err(|error| describe(&error))? {
            if body.len() + chunk.len() > REPLY_LIMIT {
                return Err(Error::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Ok(Reply {
            status: response.status().as_u16(),
            retry_after: seconds.map(Duration::from_secs),
            body,
        })
    }
}

fn describe(error: &reqwest::Error) -> Error {
    if error.is_timeout() {
        return Error::TimedOut;
    }
    let mut cause: &(dyn std::error::Error + 'static) = error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause
        .downcast_ref::<AddressError>()
        .map_or_else(|| Error::Unreachable(cause.to_string()), |error| error.clone().into())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;
    use crate::Guard;

    /// A client for a loopback server that sends `head` and then `padding` bytes.
    async fn serve(head: String, padding: usize) -> Client {
        crate::install_tls_provider();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Guard::default().admit(&format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
            _ = stream.write_all(&[head.into_bytes(), vec![b'x'; padding]].concat()).await;
        });
        Transports::default().client(address.unwrap(), None).unwrap()
    }

    #[tokio::test]
    async fn a_reply_may_reach_the_limit_and_not_pass_it() {
        for (size, expected) in
            [(REPLY_LIMIT, Ok(REPLY_LIMIT)), (REPLY_LIMIT + 1, Err(Error::TooLarge))]
        {
            for length in [format!("Content-Length: {size}"), "Connection: close".to_owned()] {
                let client = serve(format!("HTTP/1.1 200 OK\r\n{length}\r\n\r\n"), size).await;
                assert_eq!(
                    client.get([]).send().await.map(|reply| reply.body.len()),
                    expected,
                    "{length}"
                );
            }
        }
    }

    #[tokio::test]
    async fn a_redirect_to_another_server_is_not_followed() {
        let other = serve("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n".into(), 0).await;
        let redirect = format!(
            "HTTP/1.1 307 Moved\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n",
            other.address()
        );
        assert_eq!(serve(redirect, 0).await.get([]).send().await.err(), Some(Error::Redirected));
    }

    #[test]
    fn no_segment_leaves_its_level() {
        let base = Url::parse("https://vault.example/base/").unwrap();
        let url = below(&base, ["a/b", "%2e%2e", ".\t.", "x?y#z", "\\"]);
        assert_eq!(url.as_str(), "https://vault.example/base/a%2Fb/%252e%252e/.%20./x%3Fy%23z/%5C");
    }

    #[test]
    fn a_bundle_without_a_certificate_is_refused() {
        assert_eq!(certificates("not a certificate").err(), Some(Error::BadCaBundle));
    }
}
