//! AWS's Secrets Manager, Parameter Store and STS, as moto plays them.
//!
//! moto checks each request's signature, session token and IAM action. It would accept any web
//! identity, so a front of ours verifies those first. The front also records calls, injects faults,
//! and gives moto's refusals the form that AWS gives them.

mod call;
mod fault;
mod front;
mod iam;
mod login;
mod moto;
mod parameters;
mod secrets;
mod sign;
mod wire;

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

pub use self::call::Call;
pub use self::fault::Fault;
use self::fault::Scope;
use self::front::Front;
use self::moto::Moto;
pub use self::sign::AccessKey;
use self::sign::Endpoint;
pub use self::wire::Service;
use crate::listener::Listener;

/// One AWS account on loopback, with every service at one address.
///
/// Its methods act as the administrator unless they take a credential. Then they are not recorded,
/// and meet no fault.
pub struct Aws {
    _listener: Listener,
    endpoint: Endpoint,
    front: Arc<Front>,
}

impl Aws {
    /// The region that holds what these methods create. Every other one is empty.
    pub const REGION: &'static str = sign::REGION;

    /// The account's ID.
    pub const ACCOUNT: &'static str = "123456789012";

    /// The usual audience of a web identity token.
    pub const AUDIENCE: &'static str = "sts.amazonaws.com";

    /// Starts an empty account and waits until it is ready.
    pub async fn start() -> Result<Self> {
        let front = Arc::new(Front::new(Moto::start().await?));
        let (any_port, served) = ((Ipv4Addr::LOCALHOST, 0).into(), front.clone());
        let listener =
            Listener::start("aws", any_port, move |stream| served.clone().serve(stream))?;
        Ok(Self { endpoint: Endpoint::new(listener.address())?, _listener: listener, front })
    }

    /// The URL of every service, with no trailing slash.
    pub fn address(&self) -> &str {
        self.endpoint.url()
    }

    /// Calls any operation of a service, and fails unless it succeeds.
    pub async fn request(&self, service: Service, operation: &str, body: Value) -> Result<Value> {
        self.front.moto.json(service, operation, &body).await?.into_json()
    }

    /// [`request`](Self::request) as a client makes it, signed with `key`.
    pub async fn request_as(
        &self,
        key: &AccessKey,
        service: Service,
        operation: &str,
        body: Value,
    ) -> Result<Value> {
        self.endpoint.json(key, service, operation, &body).await?.into_json()
    }

    /// Every call of a client that has been answered, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.front.calls.lock().clone()
    }

    /// How many of the [`calls`](Self::calls) were of `operation`, such as `ListSecrets`.
    pub fn count(&self, operation: &str) -> usize {
        self.front.calls.lock().iter().filter(|call| call.operation == operation).count()
    }

    /// Makes reads of one secret or parameter fail. The latest fault that fits a call applies.
    pub fn fail_item(&self, name: &str, fault: Fault) {
        self.front.faults.lock().add(Scope::Item(name.to_owned()), fault);
    }

    /// Makes one operation fail, such as `ListSecrets` or `AssumeRoleWithWebIdentity`.
    pub fn fail_operation(&self, operation: &str, fault: Fault) {
        self.front.faults.lock().add(Scope::Operation(operation.to_owned()), fault);
    }

    /// Makes every call fail, logins too.
    pub fn fail_all(&self, fault: Fault) {
        self.front.faults.lock().add(Scope::All, fault);
    }

    /// Ends the faults of one secret or parameter.
    pub fn heal_item(&self, name: &str) {
        self.front.faults.lock().clear_item(name);
    }

    /// Ends every fault, and the lag of a [frozen list](Self::freeze_list).
    pub fn heal(&self) {
        self.front.faults.lock().clear();
    }
}

impl fmt::Debug for Aws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aws").field("address", &self.address()).finish_non_exhaustive()
    }
}
