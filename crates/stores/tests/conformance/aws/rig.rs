//! An account on moto, and a source for each of its two stores.

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_sandbox::Aws;
use lanyard_sandbox::aws::{self, AccessKey};
use lanyard_sandbox::tokens::{TestIssuer, Trust};
use lanyard_stores::{Fetched, ItemRef, Metadata, StoreConfig};
use serde_json::json;

use crate::cloud_suite::{Cloud, Fault, poll_all};
use crate::suite::{Opened, spec};

pub const READ: &str = "secretsmanager:GetSecretValue";
pub const LIST: &str = "secretsmanager:ListSecrets";
pub const BATCH: &str = "secretsmanager:BatchGetSecretValue";

/// The name of the role or the user, and of the delegate's namespace.
pub const TEAM: &str = "team";

const DELEGATE: &str = "lanyard-delegate";

/// Secrets Manager, read as a delegate.
pub struct Secrets {
    pub aws: Aws,
    pub spec: SecretSourceSpec,
    pub role: String,
    /// What the role trusts at first.
    pub trust: Trust,
    token: String,
}

impl Cloud for Secrets {
    const PREFIX: &'static str = "team/";
    const HAS_BINARY: bool = true;
    const FAULTS: &'static [Fault] = &[Fault::Denied, Fault::Deleted, Fault::Throttled];
    const IDLE_CALLS: usize = 1;

    async fn start() -> Self {
        let (aws, issuer) = (Aws::start().await.unwrap(), TestIssuer::new().unwrap());
        let role = aws.role(TEAM, &[READ, LIST]).await.unwrap();
        let trust = Trust::new(issuer.issuer(), TEAM, DELEGATE, Aws::AUDIENCE);
        aws.trust(&role, trust.clone());
        let spec = spec(json!({"aws": {
            "region": Aws::REGION,
            "pathPrefix": TEAM,
            "endpoint": aws.address(),
            "stsEndpoint": aws.address(),
            "auth": {"serviceAccount": {"name": DELEGATE, "roleArn": role}},
        }}));
        Self { aws, spec, role, trust, token: issuer.token(TEAM, DELEGATE, Aws::AUDIENCE).unwrap() }
    }

    fn config(&self) -> &dyn StoreConfig {
        lanyard_stores::config(&self.spec).unwrap()
    }

    fn credential(&self) -> String {
        self.token.clone()
    }

    async fn put(&self, name: &str, value: &[u8]) {
        match str::from_utf8(value) {
            Ok(text) => self.aws.put_secret(name, text).await.unwrap(),
            Err(_) => self.aws.put_binary_secret(name, value).await.unwrap(),
        };
    }

    async fn remove(&self, name: &str) {
        self.aws.purge_secret(name).await.unwrap();
    }

    async fn spoil(&self, name: &str, fault: Fault) {
        match fault {
            Fault::Deleted => self.aws.delete_secret(name).await.unwrap(),
            _ => self.aws.fail_item(name, injected(fault)),
        }
    }

    async fn mend(&self, name: &str, fault: Fault) {
        match fault {
            Fault::Deleted => self.aws.restore_secret(name).await.unwrap(),
            _ => self.aws.heal_item(name),
        }
    }

    async fn break_down(&self) {
        self.aws.fail_all(aws::Fault::Unavailable);
    }

    async fn recover(&self) {
        self.aws.heal();
    }
}

/// Parameter Store, read with a user's access key.
pub struct Parameters {
    pub aws: Aws,
    pub key: AccessKey,
    spec: SecretSourceSpec,
}

impl Cloud for Parameters {
    const PREFIX: &'static str = "/team/";
    const HAS_BINARY: bool = false;
    const FAULTS: &'static [Fault] = &[Fault::Denied, Fault::Throttled];
    const IDLE_CALLS: usize = 3;

    async fn start() -> Self {
        let aws = Aws::start().await.unwrap();
        let key = aws.user(TEAM, &["ssm:GetParameters", "ssm:GetParametersByPath"]).await.unwrap();
        let spec = spec(json!({"aws": {
            "region": Aws::REGION,
            "service": "ParameterStore",
            "pathPrefix": TEAM,
            "endpoint": aws.address(),
            "auth": {"accessKeySecretRef": {"name": "aws"}},
        }}));
        Self { aws, key, spec }
    }

    fn config(&self) -> &dyn StoreConfig {
        lanyard_stores::config(&self.spec).unwrap()
    }

    fn credential(&self) -> String {
        let mut entries = json!({"accessKeyId": self.key.id, "secretAccessKey": self.key.secret});
        if let Some(token) = &self.key.session_token {
            entries["sessionToken"] = token.as_str().into();
        }
        entries.to_string()
    }

    /// Only its signatures are wrong.
    fn wrong_credential(&self) -> String {
        json!({"accessKeyId": self.key.id, "secretAccessKey": "hunter2"}).to_string()
    }

    async fn put(&self, name: &str, value: &[u8]) {
        self.aws.put_parameter(name, str::from_utf8(value).unwrap()).await.unwrap();
    }

    async fn remove(&self, name: &str) {
        self.aws.delete_parameter(name).await.unwrap();
    }

    async fn spoil(&self, name: &str, fault: Fault) {
        self.aws.fail_item(name, injected(fault));
    }

    async fn mend(&self, name: &str, _: Fault) {
        self.aws.heal_item(name);
    }

    async fn break_down(&self) {
        self.aws.fail_all(aws::Fault::Unavailable);
    }

    async fn recover(&self) {
        self.aws.heal();
    }
}

fn injected(fault: Fault) -> aws::Fault {
    match fault {
        Fault::Denied => aws::Fault::Denied,
        Fault::Throttled => aws::Fault::Throttled,
        Fault::Disabled | Fault::Deleted => {
            panic!("{fault:?} is not an error that AWS can be made to give")
        }
    }
}

/// Reads each of the `items`, for a later routine poll.
pub async fn read_all(
    opened: &mut Opened,
    items: impl IntoIterator<Item = ItemRef>,
) -> Vec<(ItemRef, Metadata)> {
    let mut known = Vec::new();
    for item in items {
        let metadata = opened.read(&item).await.unwrap().metadata;
        known.push((item, metadata));
    }
    known
}

/// Makes a routine poll, and gives what it has fetched and the calls that AWS has seen of it.
pub async fn watch_poll(
    aws: &Aws,
    opened: &Opened,
    known: &[(ItemRef, Metadata)],
) -> (Vec<Fetched>, Vec<aws::Call>) {
    let earlier = aws.calls().len();
    let fetched = poll_all(opened, known).await.unwrap();
    (fetched, aws.calls().split_off(earlier))
}

pub fn operations(calls: &[aws::Call]) -> Vec<&str> {
    calls.iter().map(|call| call.operation.as_str()).collect()
}
