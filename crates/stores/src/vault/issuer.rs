//! Having Vault issue database users and certificates, and reading its static roles.
//!
//! A lease dies with its token, and the token for reading is replaced within the hour and revoked on
//! exit. So each credential gets a login of its own. A source with a stored token has no login, and
//! may lack the permission to make tokens: its leases belong to that token, and end with it.

use std::mem;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason, text};
use lanyard_vault::{Auth, Credential, Error, Grant, Path, SessionError, Token, Vault};
use secrecy::{ExposeSecret, SecretString};

use super::auth::AuthMethod;
use super::leases::LeaseCalls;
use super::lifetime::Lifetime;
use super::logins::Logins;
use super::problems::{classify, invalid_path, or_namespace};
use super::receipt::{Lease, LeaseToken, Receipt, Server, TokenOrigin};
use super::replies;
use super::route::{Engine, Route};
use crate::http::Http;
use crate::issuer::{
    IssueError, IssueRequest, Issued, Issuer, IssuerId, LeaseState, Renewed, RevokeError, Rotated,
    Term,
};
use crate::value::Value;

/// How many of Vault's warnings are kept, and how long each may be.
const WARNINGS: usize = 4;
const WARNING_WIDTH: usize = 200;

const KEEP_DEFAULT_POLICY: &str = "give the token Vault's default policy";

const RENEWING: &str = "cannot renew the lease";
const REVOKING: &str = "cannot revoke the lease";

pub struct VaultIssuer {
    logins: Arc<Logins>,
    server: Server,
    identity: IssuerId,
}

impl VaultIssuer {
    /// `login` is the method, its mount, its role, and the account or Secret that proves the right to it.
    pub fn new(logins: Arc<Logins>, ca_bundle: Option<String>, login: [&str; 4]) -> Self {
        let address = logins.vault.address().to_string();
        let namespace = logins.vault.namespace().map(str::to_owned);
        let [method, mount, role, proof] = login;
        let holder = digest(&[&address, namespace.as_deref().unwrap_or_default(), method, proof]);
        let identity = IssuerId { holder, role: digest(&[mount, role]) };
        Self { logins, server: Server { address, ca_bundle, namespace }, identity }
    }

    async fn issue_new(&self, request: &IssueRequest) -> Result<Issued, IssueError> {
        let route = Route::of(request).map_err(IssueError::NothingIssued)?;
        let auth = self.credential().await.map_err(IssueError::NothingIssued)?;
        let (token, holder) = self.log_in(&auth).await.map_err(IssueError::NothingIssued)?;
        let calls = LeaseCalls { vault: &self.logins.vault, token: &token };
        let sent = Timestamp::now();
        let reply = match self.send_once(&route, request, &auth, &holder.value).await {
            Ok(reply) => reply,
            Err(error) => {
                let is_uncertain = matches!(
                    error,
                    Error::Net(_) | Error::NotVault(_) | Error::Unavailable(502 | 504)
                );
                let is_taken_back = calls.give_up(&holder).await;
                let problem = self.refusal(&route, SessionError::Call(error)).await;
                return Err(if is_uncertain && !is_taken_back {
                    IssueError::Uncertain(problem)
                } else {
                    IssueError::NothingIssued(problem)
                });
            }
        };
        let issued = self.accept(&route, reply, (&calls, holder), sent).await;
        match issued {
            None => Err(IssueError::Uncertain(unusable(&route))),
            // Vault keeps each one, so these tries too have to be few.
            Some(issued) if !issued.is_leased && issued.term.ends_at <= sent => {
                Err(IssueError::Uncertain(already_ended(&route)))
            }
            Some(issued) => Ok(issued),
        }
    }

    async fn send_once(
        &self,
        route: &Route,
        request: &IssueRequest,
        auth: &Auth,
        token: &SecretString,
    ) -> Result<Credential, Error> {
        let vault = self.logins.vault.unconnected(self.server.ca_bundle.as_deref())?;
        let token = vault.token(token.clone(), Some(auth))?;
        match route.engine {
            Engine::Pki { .. } => {
                vault.issue_certificate(&token, &route.path, &request.parameters).await
            }
            Engine::Leasing | Engine::Static => vault.read_credential(&token, &route.path).await,
        }
    }

    /// `None` for a reply that is neither a lease nor a certificate. A token with no lease is revoked.
    async fn accept(
        &self,
        route: &Route,
        reply: Credential,
        (calls, holder): (&LeaseCalls<'_>, LeaseToken),
        sent: Timestamp,
    ) -> Option<Issued> {
        let warnings = reply.warnings.iter().take(WARNINGS);
        let warnings =
            warnings.map(|warning| format!("Vault warns: {}", text::clip(warning, WARNING_WIDTH)));
        let mut warnings = Vec::from_iter(warnings);
        let lease =
            reply.lease.clone().and_then(|(id, grant)| Some((id, Lifetime::of(grant, sent)?)));
        let (fields, certificate) = match &route.engine {
            Engine::Pki { mount } => match replies::certificate(&reply) {
                Some(it) => (Some(it.fields), Some((mount, it.serial, it.ends_at))),
                None => (None, None),
            },
            Engine::Leasing | Engine::Static => {
                let pairs = reply.pairs.into_iter();
                (
                    Some(
                        pairs
                            .map(|(key, mut value)| (key, mem::take(&mut *value).into()))
                            .collect(),
                    ),
                    None,
                )
            }
        };
        // A PKI role with generate_lease gives a lease too, and revokes the certificate with it.
        let (Some((id, lifetime)), true) = (lease, fields.is_some()) else {
            calls.give_up(&holder).await;
            let (mount, serial, ends_at) = certificate?;
            let receipt = Receipt::VaultCertificate { mount: mount.to_string(), serial }.write();
            let term = Term::fixed(sent, ends_at);
            return Some(Issued { fields: fields?, warnings, term, is_leased: false, receipt });
        };
        let mut lease =
            Box::new(Lease { server: self.server.clone(), token: holder, id, lifetime });
        calls.learn_limits(&mut lease).await;
        let is_fixed = lease.lifetime.increment().is_none();
        if is_fixed && calls.vault.has_lease(calls.token, &lease.id).await == Err(Error::Denied) {
            warnings.push(format!(
                "the credential cannot be renewed or revoked; {KEEP_DEFAULT_POLICY}"
            ));
        }
        let term = lease.lifetime.term(lease.token.lifetime, sent);
        let receipt = Receipt::VaultLease(lease).write();
        Some(Issued { fields: fields?, warnings, term, is_leased: true, receipt })
    }

    /// The token for one credential.
    async fn log_in(&self, auth: &Auth) -> Result<(Token, LeaseToken), Problem> {
        let sent = Timestamp::now();
        let (granted, origin) = match auth {
            Auth::Login(mount, login) => {
                (self.logins.session.log_in_apart(mount, login).await, TokenOrigin::Login)
            }
            Auth::Token(value) => {
                (self.stored_token(value).await.map_err(SessionError::Call), TokenOrigin::Stored)
            }
        };
        let (token, grant) = match granted {
            Ok(granted) => granted,
            Err(SessionError::Call(Error::Denied)) => {
                let cause =
                    "Vault does not tell when the token ends, and its leases would end with it";
                let fix = "put a valid token with Vault's default policy in the Secret";
                return Err(Problem::new(Reason::SourceDenied, cause).fix(fix));
            }
            Err(error) => return Err(self.problem("cannot look up the token", error).await),
        };
        let holder =
            LeaseToken { value: token.secret(), origin, lifetime: Lifetime::of(grant, sent) };
        if grant.uses.is_some() {
            LeaseCalls { vault: &self.logins.vault, token: &token }.give_up(&holder).await;
            let cause =
                "the token has a limited number of uses, and its leases end with the last one";
            return Err(Problem::new(Reason::SourceDenied, cause).fix("set token_num_uses to 0"));
        }
        Ok((token, holder))
    }

    async fn stored_token(&self, value: &SecretString) -> Result<(Token, Grant), Error> {
        let vault = &self.logins.vault;
        let token = vault.token(value.clone(), None)?;
        let mut grant = vault.describe_token(&token).await?;
        if grant.is_renewable && grant.lifetime.is_some() && grant.uses.is_none() {
            match vault.extend_token(&token, None).await {
                Ok(granted) => grant.lifetime = Some(granted),
                Err(error) if error.is_outage() => return Err(error),
                Err(_) => grant.is_renewable = false,
            }
        }
        Ok((token, grant))
    }

    async fn renew_lease(&self, receipt: &Value) -> Result<Option<Renewed>, Problem> {
        let mut lease = Lease::read(receipt)?;
        // This shows that the delegate, or the Secret with the credential, still exists.
        let auth = self.credential().await?;
        let token = self.token(&lease, Some(&auth))?;
        let (calls, sent) =
            (LeaseCalls { vault: &self.logins.vault, token: &token }, Timestamp::now());
        if !calls.renew(&mut lease).await.map_err(|error| self.failed(RENEWING, error))? {
            return Ok(None);
        }
        lease.server.ca_bundle.clone_from(&self.server.ca_bundle);
        let term = lease.lifetime.term(lease.token.lifetime, sent);
        Ok(Some(Renewed { term, receipt: Receipt::VaultLease(lease).write() }))
    }

    async fn check_lease(&self, receipt: &Value) -> Result<LeaseState, Problem> {
        let (lease, auth) = (Lease::read(receipt)?, self.stored_credential().await?);
        let token = self.token(&lease, auth.as_ref())?;
        let calls = LeaseCalls { vault: &self.logins.vault, token: &token };
        let is_alive = calls.is_alive(&lease).await;
        let is_alive = is_alive.map_err(|error| self.failed("cannot look up the lease", error))?;
        Ok(match &auth {
            _ if !is_alive => LeaseState::Ended,
            Some(Auth::Token(now)) if now.expose_secret() != lease.token.value.expose_secret() => {
                LeaseState::Outdated
            }
            _ => LeaseState::Alive,
        })
    }

    async fn revoke_any(&self, receipt: &Value) -> Result<(), RevokeError> {
        let lease = match Receipt::read(receipt).map_err(RevokeError::Impossible)? {
            Receipt::VaultLease(lease) => lease,
            Receipt::VaultCertificate { mount, serial } => {
                return self.revoke_certificate(&mount, &serial).await;
            }
        };
        let auth = self.stored_credential().await.ok().flatten();
        let token = self.token(&lease, auth.as_ref()).map_err(RevokeError::Failed)?;
        let calls = LeaseCalls { vault: &self.logins.vault, token: &token };
        calls
            .revoke(&lease)
            .await
            .map_err(|error| RevokeError::Failed(self.failed(REVOKING, error)))
    }

    async fn revoke_certificate(&self, mount: &str, serial: &str) -> Result<(), RevokeError> {
        let Logins { vault, session, .. } = &*self.logins;
        let mount =
            &mount.parse::<Path>().map_err(|error| RevokeError::Impossible(invalid_path(error)))?;
        let (path, action) =
            (format!("{mount}/revoke"), format!("cannot revoke the certificate {serial}"));
        let revoke =
            |token: Token| async move { vault.revoke_certificate(&token, mount, serial).await };
        let problem = match session.call(&path, revoke).await {
            Ok(()) => return Ok(()),
            Err(SessionError::Call(Error::Denied)) => {
                let rule = format!(r#"path "{path}" {{ capabilities = ["update"] }}"#);
                Problem::new(Reason::SourceDenied, "the policy denies this")
                    .about(action)
                    .fix(format!("revoke it by hand, and add {rule} to the policy"))
            }
            Err(error) => self.problem(&action, error).await,
        };
        Err(match problem.reason {
            Reason::SourceUnavailable | Reason::RateLimited | Reason::ApiError => {
                RevokeError::Failed(problem)
            }
            _ => RevokeError::Impossible(problem),
        })
    }

    /// A static role has no lease, so the source's token for reading will do.
    async fn read_static(&self, request: &IssueRequest) -> Result<Rotated, Problem> {
        let (Logins { vault, session, .. }, route) = (&*self.logins, &Route::of(request)?);
        let read = |token: Token| async move { vault.read_credential(&token, &route.path).await };
        let reply = match session.prepare().await {
            Ok(()) => session.call(route.path.as_str(), read).await,
            Err(error) => Err(error),
        };
        match reply {
            Ok(reply) => replies::static_role(&reply).ok_or_else(|| unusable(route)),
            Err(error) => Err(self.refusal(route, error).await),
        }
    }

    /// For a delegate this asks the hub for a token.
    async fn credential(&self) -> Result<Auth, Problem> {
        self.logins.session.credential().await
    }

    /// The credential, unless reading it would make a new one.
    async fn stored_credential(&self) -> Result<Option<Auth>, Problem> {
        match self.logins.method {
            AuthMethod::Jwt { .. } => Ok(None),
            _ => self.credential().await.map(Some),
        }
    }

    fn token(&self, lease: &Lease, auth: Option<&Auth>) -> Result<Token, Problem> {
        let token = self.logins.vault.token(lease.token.value.clone(), auth);
        token.map_err(|error| classify(error).problem)
    }

    fn failed(&self, action: &str, error: Error) -> Problem {
        failed_at(&self.server.address, action, error)
    }

    async fn problem(&self, action: &str, error: SessionError<Problem>) -> Problem {
        self.logins.explain(action, error).await.problem
    }

    /// The usual fixes are about KV engines.
    async fn refusal(&self, route: &Route, error: SessionError<Problem>) -> Problem {
        let action = format!("cannot issue {}", route.path);
        let fix = match &error {
            SessionError::Call(Error::Denied) => {
                format!("check issue.path, or add {} to the policy", route.rule())
            }
            SessionError::Call(Error::Refused(_)) => {
                "check the role in issue.path, and what that role allows".to_owned()
            }
            SessionError::Call(Error::NoMount | Error::NoSecret | Error::Unsupported) => {
                or_namespace(
                    "check the mount and the role in issue.path",
                    self.server.namespace.as_deref(),
                )
            }
            SessionError::Call(Error::Unavailable(500)) => {
                "see Vault's log: it may not reach its database, or the role's statements may fail"
                    .to_owned()
            }
            _ => return self.problem(&action, error).await,
        };
        self.problem(&action, error).await.fix(fix)
    }
}

impl Issuer for VaultIssuer {
    fn identity(&self) -> IssuerId {
        self.identity
    }

    fn issue<'a>(&'a self, request: &'a IssueRequest) -> BoxFuture<'a, Result<Issued, IssueError>> {
        self.issue_new(request).boxed()
    }

    fn renew<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<Option<Renewed>, Problem>> {
        self.renew_lease(receipt).boxed()
    }

    fn check<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<LeaseState, Problem>> {
        self.check_lease(receipt).boxed()
    }

    fn revoke<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<(), RevokeError>> {
        self.revoke_any(receipt).boxed()
    }

    fn read_rotated<'a>(
        &'a self,
        request: &'a IssueRequest,
    ) -> BoxFuture<'a, Result<Rotated, Problem>> {
        self.read_static(request).boxed()
    }
}

/// Revokes a credential whose source is gone, has changed or is no longer granted. Its token goes only
/// to the server that issued it, and only if the guard of `http` still allows that address.
pub async fn revoke_without_source(http: &Http, receipt: &Value) -> Result<(), RevokeError> {
    let lease = match Receipt::read(receipt).map_err(RevokeError::Impossible)? {
        Receipt::VaultLease(lease) => lease,
        Receipt::VaultCertificate { mount, serial } => {
            let cause =
                format!("the source that could revoke the certificate {serial} cannot be used");
            let fix = format!(
                "run `vault write {} serial_number=SERIAL`",
                text::shell_word(&format!("{mount}/revoke"))
            );
            return Err(RevokeError::Impossible(
                Problem::new(Reason::SourceNotFound, cause).fix(fix),
            ));
        }
    };
    let Server { address, ca_bundle, namespace } = &lease.server;
    let failed = |error: Error| RevokeError::Failed(failed_at(address, REVOKING, error));
    let client = http.client(address, ca_bundle.as_deref()).map_err(RevokeError::Failed)?;
    let vault = Vault::new(client, namespace.clone());
    let token = vault.token(lease.token.value.clone(), None).map_err(failed)?;
    LeaseCalls { vault: &vault, token: &token }.revoke(&lease).await.map_err(failed)
}

/// Why a call about a lease has failed.
fn failed_at(address: &str, action: &str, error: Error) -> Problem {
    let is_denied = error == Error::Denied;
    let problem = classify(error).during(action, address).problem;
    if is_denied { problem.fix(KEEP_DEFAULT_POLICY) } else { problem }
}

fn digest(texts: &[&str]) -> u64 {
    Digest::of_parts(texts).bytes().first_chunk().copied().map_or(0, u64::from_be_bytes)
}

fn already_ended(route: &Route) -> Problem {
    let cause = format!("the certificate from {} had ended when it was issued", route.path);
    Problem::new(Reason::InvalidData, cause)
        .fix("replace Vault's issuer if that has expired, or correct the clocks")
}

fn unusable(route: &Route) -> Problem {
    let (lacks, fix) = match route.engine {
        Engine::Leasing => ("lease", "read a stored secret with path, and not with issue"),
        Engine::Static => {
            ("user, password and time of rotation", "use a static role with a password")
        }
        Engine::Pki { .. } => ("certificate with its key", "name a role of a PKI engine"),
    };
    Problem::new(Reason::InvalidData, format!("Vault's reply for {} has no {lacks}", route.path))
        .fix(fix)
}
