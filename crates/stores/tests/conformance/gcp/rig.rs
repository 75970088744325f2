//! The stand-in, and a source that logs in to it in one way.

use std::marker::PhantomData;

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_runtime::{Problem, Reason};
use lanyard_sandbox::google::{self, Google, Role, State};
use lanyard_sandbox::tokens::TestIssuer;
use lanyard_stores::{ItemRef, StoreConfig};
use serde_json::{Value, json};

use crate::cloud_suite::{AsBackend, Cloud, Fault, IDLE_SECRETS, value_of};
use crate::suite::{Opened, spec};

pub const DELEGATE: &str = "lanyard-delegate";

/// A way to log in.
pub trait Login {
    fn set_up(google: &Google) -> Identity;
}

pub struct Identity {
    pub principal: String,
    pub credential: String,
    wrong_credential: String,
    /// Its part of `spec.gcp`.
    settings: Value,
}

pub struct Federation;

impl Login for Federation {
    fn set_up(google: &Google) -> Identity {
        let hub = TestIssuer::new().unwrap();
        let auth = json!({"serviceAccount": {"name": DELEGATE, "stsAudience": Google::PROVIDER}});
        Identity {
            principal: google.federate(hub.issuer(), "team", DELEGATE),
            credential: hub.token("team", DELEGATE, Google::PROVIDER).unwrap(),
            wrong_credential: "hunter2".to_owned(),
            settings: json!({"stsEndpoint": google.address(), "auth": auth}),
        }
    }
}

pub struct StoredKey;

impl Login for StoredKey {
    fn set_up(google: &Google) -> Identity {
        let principal = Google::service_account("team");
        let key = google.create_key(&principal).unwrap();
        let credential = json!({"key.json": key}).to_string();
        Identity {
            wrong_credential: credential.replace(&principal, &Google::service_account("hunter2")),
            settings: json!({"auth": {"keySecretRef": {"name": "gcp"}}}),
            principal,
            credential,
        }
    }
}

pub struct Rig<L> {
    pub google: Google,
    pub identity: Identity,
    spec: SecretSourceSpec,
    login: PhantomData<L>,
}

impl<L: Login> Rig<L> {
    /// A source that may read and list, and the secret `db` with the value `1`.
    pub async fn with_db() -> AsBackend<Self> {
        let rig = AsBackend(Self::start().await);
        rig.put_value("db", b"1").await;
        rig
    }

    /// Changes `spec.gcp` for the stores that are opened from now on.
    pub fn configure(&mut self, change: impl FnOnce(&mut Value)) {
        let mut whole = serde_json::to_value(&self.spec).unwrap();
        change(&mut whole["gcp"]);
        self.spec = spec(whole);
    }

    fn set_newest(&self, name: &str, state: State) {
        let secrets = self.google.secrets();
        secrets.set_state(name, secrets.newest(name), state).unwrap();
    }
}

impl<L: Login> Cloud for Rig<L> {
    const PREFIX: &'static str = "team-";
    const HAS_BINARY: bool = true;
    const FAULTS: &'static [Fault] = &[Fault::Denied, Fault::Disabled, Fault::Throttled];
    const IDLE_CALLS: usize = IDLE_SECRETS;

    async fn start() -> Self {
        let google = Google::start().unwrap();
        let identity = L::set_up(&google);
        for role in [Role::Accessor, Role::Viewer] {
            google.grant(&identity.principal, role, "");
        }
        let mut gcp = identity.settings.clone();
        gcp["project"] = Google::PROJECT.into();
        gcp["namePrefix"] = Self::PREFIX.into();
        gcp["endpoint"] = google.address().into();
        gcp["caBundle"] = google.ca_pem().into();
        Self { google, identity, spec: spec(json!({"gcp": gcp})), login: PhantomData }
    }

    fn config(&self) -> &dyn StoreConfig {
        lanyard_stores::config(&self.spec).unwrap()
    }

    fn credential(&self) -> String {
        self.identity.credential.clone()
    }

    fn wrong_credential(&self) -> String {
        self.identity.wrong_credential.clone()
    }

    async fn put(&self, name: &str, value: &[u8]) {
        self.google.secrets().put(name, value);
    }

    async fn remove(&self, name: &str) {
        self.google.secrets().delete(name);
    }

    async fn spoil(&self, name: &str, fault: Fault) {
        match fault {
            Fault::Denied => self.google.fail_item(name, google::Fault::Denied),
            Fault::Throttled => self.google.fail_item(name, google::Fault::Throttled),
            Fault::Disabled => self.set_newest(name, State::Disabled),
            Fault::Deleted => panic!("Google's deletion is final"),
        }
    }

    async fn mend(&self, name: &str, _: Fault) {
        self.google.heal_item(name);
        self.set_newest(name, State::Enabled);
    }

    async fn break_down(&self) {
        self.google.fail_all(google::Fault::Unavailable);
    }

    async fn recover(&self) {
        self.google.heal();
    }
}

/// The value of `db`, in a poll of its own.
pub async fn db(opened: &mut Opened) -> Result<Vec<u8>, Problem> {
    let read = opened.read(&ItemRef::latest("db")).await;
    read.map(|item| value_of(&item).to_vec()).map_err(|error| error.problem)
}

#[track_caller]
pub fn assert_says(problem: &Problem, reason: Reason, words: &[&str]) {
    let message = problem.to_string();
    assert_eq!(problem.reason, reason, "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{message} lacks one of {words:?}");
}
