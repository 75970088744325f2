//! The connections to each server, and who may share them.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::Response;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use url::Host;

use crate::call::Call;
use crate::connection::{Connection, Exclusive, Failure, Shared};
use crate::dial::dial;
use crate::error::{Error, unless_silent};
use crate::guard::{Address, Route};
use crate::reply::Reply;
use crate::tls::{Identity, Tls, TlsFault, Trust};
use crate::turns::{AT_ONCE, Caller, Turns};

/// A connection that has not been used for this long is not used again.
const IDLE_LIMIT: Duration = Duration::from_secs(90);

/// A call on a used connection that gets no reply for this long casts doubt on the idle ones.
const DOUBT_AFTER: Duration = Duration::from_secs(2);

/// The pools of one identity, or of all clients that have none. A pool lasts as long as its clients.
#[derive(Default)]
pub(crate) struct Pools {
    identity: Option<Identity>,
    table: Mutex<HashMap<Key, Weak<Pool>>>,
}

/// All that decides whether a connection may be made, so that sharing one gives nobody more.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    host: Host,
    port: u16,
    route: Route,
    /// `None` for plain HTTP.
    trust: Option<Trust>,
}

/// The connections to one server.
pub(crate) struct Pool {
    key: Key,
    tls: Option<Tls>,
    turns: Turns,
    kept: Mutex<Kept>,
    /// Held while a connection is made that others may be able to share. It has the last failure.
    opening: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

/// Connections, each with the time of its last use.
#[derive(Default)]
struct Kept {
    /// The one that was used last is at the end.
    idle: Vec<(Exclusive, Instant)>,
    shared: Vec<(Arc<Shared>, Instant)>,
    /// Whether the latest connection turned out to be HTTP/1.1.
    is_exclusive: bool,
}

/// The reply to one request, before any redirect is followed.
pub(crate) struct Answer {
    pub reply: Reply,
    pub location: Option<String>,
}

impl Pools {
    pub fn of(identity: Identity) -> Self {
        Self { identity: Some(identity), table: Mutex::default() }
    }

    pub fn get(&self, address: &Address, trust: Option<Trust>) -> Result<Arc<Pool>, Error> {
        let Address { host, port, route, .. } = address.clone();
        let key = Key { host, port, route, trust };
        let mut table = self.table.lock();
        if let Some(pool) = table.get(&key).and_then(Weak::upgrade) {
            return Ok(pool);
        }
        let tls = key.trust.as_ref().map(|trust| Tls::new(trust, self.identity.as_ref()));
        let pool = Arc::new(Pool {
            key: key.clone(),
            tls: tls.transpose()?,
            turns: Turns::new(),
            kept: Mutex::default(),
            opening: tokio::sync::Mutex::default(),
        });
        table.retain(|_, pool| pool.strong_count() > 0);
        table.insert(key, Arc::downgrade(&pool));
        Ok(pool)
    }
}

impl Pool {
    pub fn trust(&self) -> Option<Trust> {
        self.key.trust.clone()
    }

    /// Makes `call` when it is `caller`'s turn.
    pub async fn call(&self, caller: &Caller, call: &Call) -> Result<Answer, Error> {
        // Boxed once its turn has come, so that a waiting call is small.
        self.turns.run(caller, async { Box::pin(self.exchange(call)).await }).await
    }

    async fn exchange(&self, call: &Call) -> Result<Answer, Error> {
        let (connection, response) = match self.send_on_kept(call).await? {
            Some(sent) => sent,
            None => {
                let mut connection = unless_silent(self.open()).await??;
                match unless_silent(connection.send(call)).await? {
                    Ok(response) => (connection, response),
                    Err(Failure::Unsent(error) | Failure::Lost(error)) => return Err(error),
                }
            }
        };
        let location = response.headers().get(http::header::LOCATION);
        let location = location.and_then(|value| value.to_str().ok()).map(str::to_owned);
        let reply = Reply::read(response).await?;
        if self.tls.is_none() && reply.asks_for_tls() {
            return Err(Error::Tls(TlsFault::NotPlainHttp));
        }
        self.kept.lock().put_back(connection);
        Ok(Answer { reply, location })
    }

    /// Sends `call` on a connection that is open already. `None` means that it needs a new one.
    async fn send_on_kept(
        &self,
        call: &Call,
    ) -> Result<Option<(Connection, Response<Incoming>)>, Error> {
        let Some(mut connection) = self.kept.lock().take() else { return Ok(None) };
        let start = Instant::now();
        let sent = unless_silent(async {
            let mut sending = pin!(connection.send(call));
            if let Ok(sent) = timeout(DOUBT_AFTER, &mut sending).await {
                return sent;
            }
            // If a gateway has forgotten this connection, each older one would cost a deadline too.
            self.kept.lock().idle.retain(|(_, used)| *used > start);
            sending.await
        });
        let failure = match sent.await? {
            Ok(response) => return Ok(Some((connection, response))),
            Err(failure) => failure,
        };
        self.kept.lock().forget(&connection);
        // A server may close an idle connection just as it is used. Go's clients try again too.
        match failure {
            Failure::Lost(error) if !(call.method.is_safe() || call.is_repeatable) => Err(error),
            Failure::Lost(_) | Failure::Unsent(_) => Ok(None),
        }
    }

    /// A new connection. Of calls that may be able to share one, the first makes it for all.
    async fn open(&self) -> Result<Connection, Error> {
        let start = Instant::now();
        let is_exclusive = || self.tls.is_none() || self.kept.lock().is_exclusive;
        if !is_exclusive() {
            let mut failure = self.opening.lock().await;
            if let Some(shared) = self.kept.lock().take_shared() {
                return Ok(shared);
            }
            if let Some((_, error)) = failure.as_ref().filter(|(at, _)| *at > start) {
                return Err(error.clone());
            }
            if !is_exclusive() {
                let connected = self.connect().await;
                *failure = connected.as_ref().err().map(|error| (Instant::now(), error.clone()));
                return connected;
            }
        }
        self.connect().await
    }

    async fn connect(&self) -> Result<Connection, Error> {
        let Key { host, port, route, .. } = &self.key;
        let io = dial(host, *port, route).await?;
        let connection = Connection::start(io, host, self.tls.as_ref()).await?;
        let mut kept = self.kept.lock();
        kept.is_exclusive = matches!(connection, Connection::Exclusive(_));
        if let Connection::Shared(shared) = &connection {
            kept.shared.push((shared.clone(), Instant::now()));
        }
        Ok(connection)
    }
}

impl Kept {
    fn take(&mut self) -> Option<Connection> {
        self.idle.retain(|(idle, used)| !idle.is_closed() && used.elapsed() < IDLE_LIMIT);
        self.take_shared().or_else(|| self.idle.pop().map(|(idle, _)| Connection::Exclusive(idle)))
    }

    /// The first with room, so that those which a burst added fall idle.
    fn take_shared(&mut self) -> Option<Connection> {
        self.shared.retain(|(shared, used)| !shared.is_closed() && used.elapsed() < IDLE_LIMIT);
        let (shared, used) = self.shared.iter_mut().find(|(shared, _)| shared.has_room())?;
        *used = Instant::now();
        Some(Connection::Shared(shared.clone()))
    }

    fn put_back(&mut self, connection: Connection) {
        match connection {
            Connection::Exclusive(idle) => {
                if self.idle.len() == AT_ONCE {
                    self.idle.remove(0);
                }
                self.idle.push((idle, Instant::now()));
            }
            // Only a server that allows very few calls on each leads to this many.
            Connection::Shared(_) => self.shared.truncate(AT_ONCE),
        }
    }

    fn forget(&mut self, connection: &Connection) {
        if let Connection::Shared(failed) = connection {
            self.shared.retain(|(shared, _)| !Arc::ptr_eq(shared, failed));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::{Guard, Loopback};

    #[test]
    fn a_pool_is_shared_only_under_the_same_trust_and_guard() {
        let pools = Pools::default();
        let pool = |guard: &Guard, address: &str, bundle: &str| {
            pools.get(&guard.admit(address).unwrap(), Some(Trust::bundle(bundle).unwrap())).unwrap()
        };
        let [a, b] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
        let (both, open) = (format!("{a}{b}"), Guard::default());
        let proxied = open.clone().with_proxy("http://proxy.example".parse().ok());
        let first = pool(&open, "https://vault.example", &both);
        let same = pool(&open, "https://VAULT.example:443/path", &format!("# CAs\n{b}{a}{b}"));
        assert!(Arc::ptr_eq(&first, &same));
        for other in [
            pool(&open, "https://vault.example", &a),
            pool(&open, "https://vault.example:8200", &both),
            pool(&proxied, "https://vault.example", &both),
            pool(&open.clone().with_loopback(Loopback::IfListed), "https://vault.example", &both),
        ] {
            assert!(!Arc::ptr_eq(&first, &other));
        }
    }

    #[test]
    fn the_table_does_not_keep_pools_that_nobody_uses() {
        let pools = Pools::default();
        for port in 1..100 {
            let address = Guard::default().admit(&format!("http://vault.example:{port}")).unwrap();
            pools.get(&address, None).unwrap();
        }
        assert_eq!(pools.table.lock().len(), 1);
    }
}
