//! A SecretSource on Vault or OpenBao.

use std::sync::Arc;

use lanyard_api::lanyard::{
    AppRoleLogin, SecretKeyRef, ServiceAccountLogin, VaultAuth, VaultProvider,
};
use lanyard_runtime::{Problem, Reason};
use lanyard_vault::{Error, KvEngine, KvSecret, KvVersion, Login, Path, TokenApi, Vault};
use secrecy::SecretString;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::credential::Credentials;
use super::item::{Item, ItemRef};
use super::network::Network;
use super::provider::Setback;
use crate::data::{Noted, is_key};

pub struct VaultSource {
    vault: Vault,
    address: String,
    engine: KvEngine,
    prefix: Option<Path>,
    method: Method,
    credentials: Credentials,
    session: Mutex<Option<Session>>,
}

enum Method {
    Token(SecretKeyRef),
    ServiceAccount(Path, ServiceAccountLogin),
    AppRole(Path, AppRoleLogin),
}

struct Session {
    token: Arc<SecretString>,
    replace_at: Option<Instant>,
    /// Whether this round has already got, or tried to get, a new token.
    fresh: bool,
}

impl VaultSource {
    pub fn new(
        spec: &VaultProvider,
        network: &Network,
        credentials: Credentials,
    ) -> Result<Self, Problem> {
        let version = match spec.kv_version {
            Some(1) => KvVersion::One,
            Some(2) | None => KvVersion::Two,
            Some(_) => return Err(invalid("kvVersion must be 1 or 2")),
        };
        let mount = |mount: &Option<String>, default| {
            folder("auth mount", mount.as_deref().unwrap_or(default))
        };
        let VaultAuth { token_secret_ref, service_account, app_role } = spec.auth.clone();
        let method = match (token_secret_ref, service_account, app_role) {
            (Some(token), None, None) => Method::Token(token),
            (None, Some(login), None) => {
                Method::ServiceAccount(mount(&login.mount, "kubernetes")?, login)
            }
            (None, None, Some(login)) => Method::AppRole(mount(&login.mount, "approle")?, login),
            _ => {
                return Err(invalid(
                    "set exactly one of tokenSecretRef, serviceAccount and appRole in auth",
                ));
            }
        };
        let prefix = spec.path_prefix.as_deref().filter(|prefix| !prefix.is_empty());
        let client = network.client(&spec.address, spec.ca_bundle.as_deref())?;
        Ok(Self {
            address: client.address().to_string(),
            vault: Vault::new(client, spec.namespace.clone()),
            engine: KvEngine {
                mount: folder("mount", spec.mount.as_deref().unwrap_or("secret"))?,
                version,
            },
            prefix: prefix.map(|prefix| folder("pathPrefix", prefix)).transpose()?,
            method,
            credentials,
            session: Mutex::default(),
        })
    }

    /// A stored token is read again for every round, so that replacing it takes effect.
    pub async fn begin(&mut self) -> Result<(), Setback> {
        let session = self.session.get_mut();
        let stored = matches!(self.method, Method::Token(_));
        session.take_if(|it| stored || it.replace_at.is_some_and(|at| at <= Instant::now()));
        if let Some(session) = session {
            session.fresh = false;
        }
        self.token(None).await.map(drop)
    }

    pub async fn read(&self, item: &ItemRef) -> Result<Arc<Item>, Setback> {
        if item.version.is_some() && self.engine.version == KvVersion::One {
            return Err(invalid("a KV version 1 engine keeps no versions; remove version").into());
        }
        let path: Path = item.path.parse().map_err(invalid)?;
        let path = &self.prefix.as_ref().map_or(path.clone(), |prefix| prefix.join(&path));
        let read = |token: Arc<SecretString>| async move {
            self.vault.read(&token, &self.engine, path, item.version).await
        };
        let pairs =
            self.call(format!("cannot read {}", self.engine.mount.join(path)), read).await?;
        Ok(Arc::new(Item { content: content(pairs), origin: None }))
    }

    pub async fn check(&self) -> Result<(), Setback> {
        let look_up = |token: Arc<SecretString>| async move { self.vault.look_up(&token).await };
        self.call("cannot look up the token".to_owned(), look_up).await
    }

    /// Vault answers alike for an expired token and a denied path, so a denial earns one new login.
    async fn call<T, F>(
        &self,
        action: String,
        call: impl Fn(Arc<SecretString>) -> F,
    ) -> Result<T, Setback>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let token = self.token(None).await?;
        let mut result = call(token.clone()).await;
        if matches!(result, Err(Error::Denied)) {
            let renewed = self.token(Some(&token)).await?;
            if !Arc::ptr_eq(&renewed, &token) {
                result = call(renewed).await;
            }
        }
        result.map_err(|error| self.setback(&action, error))
    }

    /// The token to use, which is a new one if the present one was `denied` and is not fresh.
    async fn token(
        &self,
        denied: Option<&Arc<SecretString>>,
    ) -> Result<Arc<SecretString>, Setback> {
        let mut slot = self.session.lock().await;
        if let Some(session) = &mut *slot {
            if session.fresh || denied.is_none_or(|denied| !Arc::ptr_eq(denied, &session.token)) {
                return Ok(session.token.clone());
            }
            session.fresh = true;
        }
        let session = self.log_in().await?;
        let token = session.token.clone();
        if let Some(old) = slot.replace(session) {
            // A path that stays denied would otherwise leave a live token behind on every retry.
            _ = self.vault.revoke(&old.token).await;
        }
        Ok(token)
    }

    async fn log_in(&self) -> Result<Session, Setback> {
        let asked = Instant::now();
        let (mount, login) = match &self.method {
            Method::Token(reference) => {
                let token = Arc::new(self.credentials.stored(reference).await?);
                return Ok(Session { token, replace_at: None, fresh: true });
            }
            Method::ServiceAccount(mount, login) => {
                let jwt = self.credentials.delegated(login).await?;
                (
                    mount,
                    self.vault.login(mount, &Login::Jwt { role: login.role.clone(), jwt }).await,
                )
            }
            Method::AppRole(mount, AppRoleLogin { role_id, secret_id_ref, .. }) => {
                let secret_id = self.credentials.stored_under(secret_id_ref, "secretId").await?;
                (
                    mount,
                    self.vault
                        .login(
                            mount,
                            &Login::AppRole { role_id: role_id.as_str().into(), secret_id },
                        )
                        .await,
                )
            }
        };
        let token = login
            .map_err(|error| self.setback(&format!("cannot log in to auth/{mount}"), error))?;
        let replace_at = token.lifetime.map(|lifetime| asked + lifetime * 2 / 3);
        Ok(Session { token: Arc::new(token.value), replace_at, fresh: true })
    }

    fn setback(&self, action: &str, error: Error) -> Setback {
        let with = |reason| Setback::from(Problem::new(reason, &error));
        let setback = match &error {
            Error::Net(error) => error.clone().into(),
            Error::RateLimited(asked) => Setback::rate_limited(&error, *asked),
            Error::Sealed | Error::Unavailable(_) | Error::NotVault(_) => {
                Setback::outage(Problem::new(Reason::SourceUnavailable, &error))
            }
            Error::Denied | Error::Refused(_) => with(Reason::SourceDenied),
            Error::NoSecret | Error::Deleted => with(Reason::ItemNotFound),
            Error::TooManyKeys => with(Reason::LimitExceeded),
            Error::NoMount | Error::VersionedMount => with(Reason::InvalidSpec),
        };
        // An outage is the server's, and reads the same for every item.
        if setback.outage { setback.about(&self.address) } else { setback.about(action) }
    }
}

/// A name that is a valid key already wins over one that only becomes that key.
fn content(KvSecret { pairs, .. }: KvSecret) -> Noted {
    let (exact, altered): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|(name, _)| is_key(name));
    let mut content = Noted::default();
    for (name, value) in altered.into_iter().chain(exact) {
        content.add(&name, value.as_bytes().into());
    }
    content.bounded()
}

fn folder(field: &str, text: &str) -> Result<Path, Problem> {
    Path::folder(text).map_err(|error| invalid(error).about(field))
}

fn invalid(message: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::InvalidSpec, message)
}
