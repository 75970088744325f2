//! Bounded HTTP calls to one address.

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use parking_lot::Mutex;
use url::form_urlencoded;

use crate::call::{Call, not_followed};
use crate::error::{CALL_LIMIT, Error};
use crate::guard::Address;
use crate::pool::{Answer, Pool, Pools};
use crate::reply::Reply;
use crate::tls::{Identity, Trust};
use crate::turns::Caller;

const REDIRECT_LIMIT: usize = 3;

/// Connection pools, one for each server, CA bundle and route in use. Their connections carry no
/// credential, so tenants can share them.
#[derive(Default)]
pub struct Transports(Arc<Pools>);

impl Transports {
    /// A client for `address` that trusts `ca_bundle`, or else the system's store.
    pub fn client(&self, address: Address, ca_bundle: Option<&str>) -> Result<Client, Error> {
        let trust = match ca_bundle {
            _ if address.url.scheme() == "http" => None,
            Some(bundle) => Some(Trust::bundle(bundle)?),
            None => Some(Trust::System),
        };
        Client::new(address, trust, self.0.clone())
    }
}

/// A client for one address. It and its clones count as one when calls take turns at the server.
#[derive(Clone)]
pub struct Client(Arc<Inner>);

struct Inner {
    address: Address,
    caller: Caller,
    pools: Arc<Pools>,
    pool: Arc<Pool>,
    /// Keeps the connections to where a standby last sent a call.
    redirected_to: Mutex<Option<Arc<Pool>>>,
}

/// A request in the making.
pub struct Request {
    client: Client,
    call: Call,
}

impl Client {
    fn new(address: Address, trust: Option<Trust>, pools: Arc<Pools>) -> Result<Self, Error> {
        let pool = pools.get(&address, trust)?;
        let (caller, redirected_to) = Default::default();
        Ok(Self(Arc::new(Inner { address, caller, pools, pool, redirected_to })))
    }

    /// Where it sends requests.
    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// A client for the same address that presents `certificate` and proves that it holds `key`,
    /// both in PEM. Only its clones share its connections, which close when the last is dropped.
    pub fn with_identity(&self, certificate: &str, key: &str) -> Result<Self, Error> {
        let Some(trust) = self.0.pool.trust() else {
            return Err(Error::BadIdentity("a client certificate needs an https address".into()));
        };
        let identity = Identity::from_pem(certificate.as_bytes(), key.as_bytes());
        let identity = identity.map_err(|why| Error::BadIdentity(why.to_string()))?;
        Self::new(self.0.address.clone(), Some(trust), Arc::new(Pools::of(identity)))
    }

    /// A GET of the path made of `segments`, below the address. Each is encoded, so none can add
    /// or remove a level. If a connection that was used before breaks, a GET is sent once more.
    pub fn get<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Request {
        Request { client: self.clone(), call: Call::get(&self.0.address, segments) }
    }

    /// A POST of `json` to such a path. It never reaches a server twice, unless that redirects it.
    pub fn post<'a>(&self, segments: impl IntoIterator<Item = &'a str>, json: Vec<u8>) -> Request {
        let mut post = self.get(segments);
        (post.call.method, post.call.body) = (Method::POST, json.into());
        post.call.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        post
    }

    /// The same for a form with these `fields`.
    pub fn post_form<'a>(
        &self,
        segments: impl IntoIterator<Item = &'a str>,
        fields: &[(&str, &str)],
    ) -> Request {
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let mut post = self.post(segments, form.into_bytes());
        let type_ = HeaderValue::from_static("application/x-www-form-urlencoded");
        post.call.headers.insert(CONTENT_TYPE, type_);
        post
    }
}

impl Inner {
    async fn follow(&self, mut call: Call) -> Result<Reply, Error> {
        let (mut pool, mut redirects) = (self.pool.clone(), 0);
        loop {
            let Answer { reply, location } = pool.call(&self.caller, &call).await?;
            match reply.status {
                301..=303 | 307 | 308 if redirects < REDIRECT_LIMIT => redirects += 1,
                300..400 => return Err(not_followed(reply.status)),
                _ => return Ok(reply),
            }
            call = call.redirected(reply.status, location.as_deref())?;
            pool = self.pools.get(&call.server, pool.trust())?;
            *self.redirected_to.lock() = Some(pool.clone());
        }
    }
}

impl Request {
    /// Adds a header, which may hold a credential.
    pub fn header(mut self, name: &'static str, value: &str) -> Result<Self, Error> {
        let mut value = HeaderValue::from_str(value).map_err(|_| Error::BadHeader(name))?;
        value.set_sensitive(true);
        self.call.headers.insert(name, value);
        Ok(self)
    }

    /// Adds a query parameter.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.call.url.query_pairs_mut().append_pair(name, value);
        self
    }

    /// Has it sent once more if a connection that was used before breaks, as a GET is. This is for
    /// a POST that changes nothing.
    pub fn repeatable(mut self) -> Self {
        self.call.is_repeatable = true;
        self
    }

    /// The URL as it will be sent, for a signature.
    pub fn url(&self) -> &str {
        self.call.url.as_str()
    }

    /// Sends the request and reads the whole reply.
    pub async fn send(self) -> Result<Reply, Error> {
        let whole = tokio::time::timeout(CALL_LIMIT, self.client.0.follow(self.call));
        whole.await.map_err(|_| Error::TooSlow)?
    }
}

#[cfg(test)]
mod server;
#[cfg(test)]
mod tests;

#[cfg(test)]
mod form_tests {
    use super::*;
    use crate::guard::Guard;

    #[tokio::test]
    async fn no_value_can_add_a_field_to_a_form() {
        let address = Guard::default().admit("http://127.0.0.1:1").unwrap();
        let client = Transports::default().client(address, None).unwrap();
        let post = client.post_form(["token"], &[("secret", "a&b=c +d"), ("scope", "x")]);
        assert_eq!(post.url(), "http://127.0.0.1:1/token");
        assert_eq!(post.call.body, "secret=a%26b%3Dc+%2Bd&scope=x");
        assert_eq!(post.call.headers[CONTENT_TYPE], "application/x-www-form-urlencoded");
    }
}
