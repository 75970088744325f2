//! The two HTTPS servers, and who may ask them for what.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::Result;
use http::Method;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use http::request::Parts;
use parking_lot::{Mutex, MutexGuard};

use super::api::Api;
use super::call::{Call, Operation, Parameters};
use super::entra::{Entra, TENANT};
use super::fault::{Fault, Faults};
use super::reply::{LoginError, Reply, VaultError};
use super::vault::Vault;
use crate::https;
use crate::listener::Listener;
use crate::pki::Authority;

/// What the servers' threads share with their owner.
pub(super) struct State {
    pub(super) entra: Entra,
    pub(super) vault: Vault,
    pub(super) api: Api,
    pub(super) faults: Faults,
    pub(super) calls: Vec<Call>,
}

/// Both stop when it is dropped.
pub(super) struct Server {
    pub(super) address: String,
    pub(super) authority: String,
    pub(super) ca_pem: String,
    state: Arc<Mutex<State>>,
    _listeners: [Listener; 2],
}

/// Each has a port of its own, so that a credential which goes to the wrong one is no use.
#[derive(Clone, Copy)]
enum Service {
    Entra,
    KeyVault,
}

impl Server {
    pub(super) fn start(vault_suffix: &str) -> Result<Self> {
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (entra_socket, vault_socket) = (bind()?, bind()?);
        let authority = format!("https://{}", entra_socket.local_addr()?);
        let address = format!("https://{}", vault_socket.local_addr()?);
        let state = Arc::new(Mutex::new(State {
            entra: Entra::new(&authority, vault_suffix),
            vault: Vault::new(),
            api: Api { links: address.clone(), has_empty_pages: false },
            faults: Faults::default(),
            calls: Vec::new(),
        }));
        let ca = Authority::new()?;
        let tls = ca.acceptor(&[b"http/1.1".as_slice()])?;
        let listen = |socket: TcpListener, service: Service| {
            let (tls, state) = (tls.clone(), state.clone());
            Listener::on("azure", socket, move |stream| {
                let state = state.clone();
                https::serve(stream, tls.clone(), move |request, body| match service {
                    Service::Entra => state.lock().answer_entra(request, &body),
                    Service::KeyVault => state.lock().answer_key_vault(request),
                })
            })
        };
        let _listeners =
            [listen(entra_socket, Service::Entra)?, listen(vault_socket, Service::KeyVault)?];
        Ok(Self { address, authority, ca_pem: ca.pem().to_owned(), state, _listeners })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    fn answer_entra(&mut self, request: &Parts, body: &[u8]) -> Reply {
        let is_form =
            header(request, CONTENT_TYPE).starts_with("application/x-www-form-urlencoded");
        let tenant = match (request.method.as_str(), segments(request).as_slice()) {
            ("POST", &[tenant, "oauth2", "v2.0", "token"]) if is_form => tenant,
            ("GET", &[TENANT, "v2.0", ".well-known", "openid-configuration"]) => {
                return self.entra.configuration();
            }
            _ => return LoginError::new(404, "invalid_request", 90023, "No such call").into(),
        };
        let form = Parameters::parse(body);
        let caller = form.get("client_id").map(str::to_owned);
        let call = Call { operation: Operation::Login, caller, name: None, succeeded: false };
        let outcome = match self.faults.of(&call) {
            Some(fault) => Err(LoginError::from(fault)),
            None => self.entra.log_in(tenant, &form),
        };
        self.calls.push(Call { succeeded: outcome.is_ok(), ..call });
        outcome.unwrap_or_else(Reply::from)
    }

    fn answer_key_vault(&mut self, request: &Parts) -> Reply {
        let (operation, name, version) =
            match (request.method == Method::GET, segments(request).as_slice()) {
                (true, &["secrets"]) => (Operation::List, None, ""),
                (true, &["secrets", name]) => (Operation::Read, Some(name), ""),
                (true, &["secrets", name, version]) => (Operation::Read, Some(name), version),
                _ => {
                    return VaultError::new(405, "BadParameter", "The stand-in has no such call")
                        .into();
                }
            };
        let token = header(request, AUTHORIZATION).strip_prefix("Bearer ");
        let holder = token.and_then(|token| self.entra.holder(token));
        let caller = holder.map(|(client_id, _)| client_id.to_owned());
        let call = Call { operation, caller, name: name.map(str::to_owned), succeeded: false };
        let query = Parameters::parse(request.uri.query().unwrap_or_default().as_bytes());
        let outcome: Result<Reply, VaultError> = match (holder, self.faults.of(&call), name) {
            (None, _, _) => Ok(self.challenge()),
            (_, Some(fault), _) => Err(fault.into()),
            (Some((_, role)), _, None) if role.may_list() => self.api.list(&self.vault, &query),
            (Some((_, role)), _, Some(name)) if role.may_read(name) => {
                self.api.read(&self.vault, name, version, &query)
            }
            _ => Err(Fault::Denied.into()),
        };
        let reply = outcome.unwrap_or_else(Reply::from);
        self.calls.push(Call { succeeded: reply.status().is_success(), ..call });
        reply
    }

    fn challenge(&self) -> Reply {
        let mut reply =
            Reply::from(VaultError::new(401, "Unauthorized", "There is no valid token"));
        if let Ok(challenge) = HeaderValue::from_str(&self.entra.challenge()) {
            reply.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        }
        reply
    }
}

/// The SDK ends the path of a latest version with a slash.
fn segments(request: &Parts) -> Vec<&str> {
    request.uri.path().trim_matches('/').split('/').collect()
}

fn header(request: &Parts, name: HeaderName) -> &str {
    request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
