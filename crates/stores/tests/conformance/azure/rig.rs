//! A key vault, and a source that reads it.

use std::marker::PhantomData;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_sandbox::Azure;
use lanyard_sandbox::azure::{self, Role, Secret};
use lanyard_sandbox::tokens::{TestIssuer, Trust};
use lanyard_stores::StoreConfig;
use serde_json::{Value, json};

use crate::cloud_suite::{AsBackend, Cloud, Fault};
use crate::suite::spec;

pub static ISSUER: LazyLock<TestIssuer> = LazyLock::new(|| TestIssuer::new().unwrap());

/// A way to log in.
pub trait Login {
    fn auth(client_id: &str) -> Value;
    /// Lets the identity log in this way, and returns the credential.
    fn allow(azure: &Azure, client_id: &str) -> String;
}

pub struct Delegate;

impl Login for Delegate {
    fn auth(client_id: &str) -> Value {
        json!({"serviceAccount": {"name": "delegate", "clientId": client_id}})
    }

    fn allow(azure: &Azure, client_id: &str) -> String {
        azure.trust(client_id, Trust::new(ISSUER.issuer(), "team", "delegate", Azure::AUDIENCE));
        ISSUER.token("team", "delegate", Azure::AUDIENCE).unwrap()
    }
}

pub struct ClientSecret;

impl Login for ClientSecret {
    fn auth(client_id: &str) -> Value {
        json!({"clientSecret": {"clientId": client_id, "secretRef": {"name": "azure"}}})
    }

    fn allow(azure: &Azure, client_id: &str) -> String {
        azure.client_secret(client_id)
    }
}

pub struct Rig<L> {
    pub azure: Azure,
    pub client_id: String,
    pub credential: String,
    spec: SecretSourceSpec,
    login: PhantomData<L>,
}

impl<L: Login> Rig<L> {
    /// `changes` replace fields of `spec.azure`.
    pub fn on(azure: Azure, changes: Value) -> Self {
        let client_id = azure.identity(Role::SecretsUser);
        let mut settings = json!({
            "vaultName": "shop",
            "tenantId": Azure::TENANT,
            "namePrefix": "team-",
            "endpoint": azure.address(),
            "authorityEndpoint": azure.authority(),
            "caBundle": azure.ca_pem(),
            "auth": L::auth(&client_id),
        });
        settings.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let (credential, spec) = (L::allow(&azure, &client_id), spec(json!({"azure": settings})));
        Self { azure, client_id, credential, spec, login: PhantomData }
    }
}

/// A delegate's source, with these `changes` to `spec.azure`.
pub fn source(changes: Value) -> AsBackend<Rig<Delegate>> {
    AsBackend(Rig::on(Azure::start().unwrap(), changes))
}

impl<L: Login> Cloud for Rig<L> {
    const PREFIX: &'static str = "team-";
    const HAS_BINARY: bool = true;
    const FAULTS: &'static [Fault] =
        &[Fault::Denied, Fault::Disabled, Fault::Deleted, Fault::Throttled];
    const IDLE_CALLS: usize = 2;

    async fn start() -> Self {
        Self::on(Azure::start().unwrap(), json!({}))
    }

    fn config(&self) -> &dyn StoreConfig {
        lanyard_stores::config(&self.spec).unwrap()
    }

    fn credential(&self) -> String {
        self.credential.clone()
    }

    async fn put(&self, name: &str, value: &[u8]) {
        let secret = match str::from_utf8(value) {
            Ok(text) => Secret::from(text),
            Err(_) => Secret {
                value: BASE64_STANDARD.encode(value),
                content_type: Some("application/octet-stream; base64".to_owned()),
                ..Secret::default()
            },
        };
        self.azure.put(name, secret).unwrap();
    }

    async fn remove(&self, name: &str) {
        self.azure.purge(name);
    }

    async fn spoil(&self, name: &str, fault: Fault) {
        match fault {
            Fault::Denied => self.azure.set_role(&self.client_id, Role::Reader),
            Fault::Disabled => self.azure.disable(name).unwrap(),
            Fault::Deleted => self.azure.delete(name).unwrap(),
            Fault::Throttled => self.azure.fail_vault(azure::Fault::Throttled { seconds: 1 }),
        }
    }

    async fn mend(&self, name: &str, fault: Fault) {
        match fault {
            Fault::Denied => self.azure.set_role(&self.client_id, Role::SecretsUser),
            Fault::Disabled => self.azure.enable(name).unwrap(),
            Fault::Deleted => self.azure.recover(name).unwrap(),
            Fault::Throttled => self.azure.heal(),
        }
    }

    async fn break_down(&self) {
        self.azure.fail_vault(azure::Fault::Unavailable);
    }

    async fn recover(&self) {
        self.azure.heal();
    }
}
