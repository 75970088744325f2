//! A model of Vault's tokens, roles and user lockout, for tests on a paused clock.
//!
//! Like OpenBao, it answers alike for a dead token and for a path that is denied.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep};

use crate::auth::Login;
use crate::error::Error;
use crate::path::Path;
use crate::token::{Grant, Token};
use crate::token_api::TokenApi;

const LATENCY: Duration = Duration::from_millis(1);
const LOCKOUT: Duration = Duration::from_mins(15);

/// The role accepts every secret ID and JWT that starts with this.
pub const RIGHT: &str = "right";

#[derive(Clone)]
pub struct Model(Arc<Mutex<Server>>);

pub struct Server {
    pub ttl: Duration,
    pub max_ttl: Duration,
    pub token_uses: Option<u32>,
    pub may_renew: bool,
    pub has_role: bool,
    /// How many more logins can succeed.
    pub logins_left: u32,
    /// Whether tokens are dead from the start.
    pub binds_elsewhere: bool,
    pub outage: Option<Error>,
    pub tokens: HashMap<String, Live>,
    pub counts: Counts,
    /// The most failed logins that have been counted against the role at once.
    pub most_failures: u32,
    failures: Option<(u32, Instant)>,
}

/// Requests that reached the server, refused ones too.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub logins: u32,
    pub renewals: u32,
    pub checks: u32,
    pub reads: u32,
}

pub struct Live {
    issued: Instant,
    ends: Instant,
    uses: Option<u32>,
}

pub fn refused() -> Error {
    Error::Refused("invalid role or secret ID".into())
}

impl Model {
    pub fn new(ttl: Duration, max_ttl: Duration) -> Self {
        Self(Arc::new(Mutex::new(Server {
            ttl,
            max_ttl,
            token_uses: None,
            may_renew: true,
            has_role: true,
            logins_left: u32::MAX,
            binds_elsewhere: false,
            outage: None,
            tokens: HashMap::new(),
            counts: Counts::default(),
            most_failures: 0,
            failures: None,
        })))
    }

    pub fn server(&self) -> MutexGuard<'_, Server> {
        self.0.lock()
    }

    pub fn counts(&self) -> Counts {
        self.server().counts
    }

    /// Returns the token. Paths that start with `forbidden` are denied.
    pub async fn read(&self, token: Token, path: &str) -> Result<String, Error> {
        self.reach().await?;
        let mut server = self.server();
        server.counts.reads += 1;
        server.spend(&token)?;
        if path.starts_with("forbidden") {
            return Err(Error::Denied);
        }
        Ok(token.value.expose_secret().to_owned())
    }

    async fn reach(&self) -> Result<(), Error> {
        let outage = self.server().outage.clone();
        let is_hung = outage == Some(Error::Net(lanyard_net::Error::TimedOut));
        sleep(if is_hung { Duration::from_secs(10) } else { LATENCY }).await;
        outage.map_or(Ok(()), Err)
    }
}

impl Server {
    pub fn issue(&mut self, token: &str) {
        let now = Instant::now();
        let live = Live { issued: now, ends: now + self.ttl, uses: self.token_uses };
        self.tokens.insert(token.to_owned(), live);
    }

    fn live(&mut self, token: &Token) -> Result<&mut Live, Error> {
        let found = self.tokens.get_mut(token.value.expose_secret());
        found.filter(|live| live.ends > Instant::now() && live.uses != Some(0)).ok_or(Error::Denied)
    }

    fn spend(&mut self, token: &Token) -> Result<&mut Live, Error> {
        let live = self.live(token)?;
        live.uses = live.uses.map(|uses| uses - 1);
        Ok(live)
    }

    fn grant(&self, lifetime: Duration) -> Grant {
        Grant { lifetime: Some(lifetime), is_renewable: true, uses: self.token_uses }
    }
}

impl TokenApi for Model {
    fn realm(&self) -> String {
        "model".into()
    }

    async fn login(&self, _: &Path, login: &Login) -> Result<(Token, Grant), Error> {
        self.reach().await?;
        let mut server = self.server();
        server.counts.logins += 1;
        let recent = server.failures.filter(|(_, latest)| latest.elapsed() <= LOCKOUT);
        let failures = recent.map_or(0, |(count, _)| count);
        if failures >= 5 {
            return Err(Error::Denied);
        }
        let is_right = login.secret().expose_secret().starts_with(RIGHT);
        if !is_right || !server.has_role || server.logins_left == 0 {
            if let Login::AppRole { .. } = login {
                server.failures = Some((failures + 1, Instant::now()));
                server.most_failures = server.most_failures.max(failures + 1);
            }
            return Err(refused());
        }
        (server.failures, server.logins_left) = (None, server.logins_left - 1);
        let value = format!("token-{}", server.counts.logins);
        if !server.binds_elsewhere {
            server.issue(&value);
        }
        let has_limited_uses = server.token_uses.is_some();
        Ok((Token { has_limited_uses, ..Token::new(value.into()) }, server.grant(server.ttl)))
    }

    async fn renew(&self, token: &Token) -> Result<Grant, Error> {
        self.reach().await?;
        let mut server = self.server();
        server.counts.renewals += 1;
        let Server { ttl, max_ttl, may_renew, has_role, .. } = *server;
        let live = server.spend(token)?;
        match (may_renew, has_role) {
            (false, _) => return Err(Error::Denied),
            (_, false) => return Err(Error::NoRole),
            _ => live.ends = (Instant::now() + ttl).min(live.issued + max_ttl),
        }
        let lifetime = live.ends - Instant::now();
        Ok(server.grant(lifetime))
    }

    async fn check(&self, token: &Token) -> Result<(), Error> {
        self.reach().await?;
        let mut server = self.server();
        server.counts.checks += 1;
        server.live(token).map(drop).map_err(|_| Error::BadToken)
    }

    async fn revoke(&self, token: &Token) -> Result<(), Error> {
        self.reach().await?;
        self.server().tokens.remove(token.value.expose_secret());
        Ok(())
    }
}
