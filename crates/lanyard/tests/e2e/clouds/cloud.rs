//! What a cloud supplies for the steps in `steps.rs`.

use anyhow::Result;
use lanyard_sandbox::tokens::Trust;
use serde_json::Value;

/// A running cloud that one test has to itself. A `name` is a secret's whole name in the store.
pub trait Cloud: Sized {
    /// The name of the test's instance, which no other test may use.
    const INSTANCE: &'static str;
    /// The store's field in a SecretSource's spec.
    const FIELD: &'static str;
    /// Its name in `lanyard_store_calls_total`.
    const PROVIDER: &'static str;
    /// What [`Cloud::settings`] puts before every name, such as `team/` or `team-`.
    const PREFIX: &'static str;
    /// Each fault that the store has, but for throttling, with some words of its message.
    const FAULTS: &'static [(Fault, &'static str)];
    /// Whether throttling one secret spares the others, so that the other steps can run meanwhile.
    const THROTTLES_ONE_SECRET: bool;
    /// Whether a poll goes by a list, which [`Cloud::freeze_list`] can make lag.
    const LIST_CAN_LAG: bool = false;

    async fn start() -> Result<Self>;
    /// The audience that a source with these [`Cloud::settings`] asks for.
    fn audience(&self) -> String;
    /// Makes the role or the client of `namespace`, which trusts no token yet, and returns its ID.
    async fn identity(&self, namespace: &str, access: Access) -> Result<String>;
    /// Lets more tokens log in as `identity`.
    fn trust(&self, identity: &str, trust: Trust);
    /// The store's part of a spec that logs in as `identity`. The steps add the delegate's name to
    /// `auth.serviceAccount`.
    fn settings(&self, identity: &str) -> Value;
    /// Creates the secret or adds a version, and returns the version's ID or number.
    async fn put(&self, name: &str, value: &str) -> Result<String>;
    /// Makes reads of the secret fail in that way.
    async fn spoil(&self, name: &str, fault: Fault) -> Result<()>;
    /// Does what is needed for the next [`Cloud::put`] to be read. Throttling is never mended.
    async fn mend(&self, name: &str, fault: Fault) -> Result<()>;
    /// From now on, the list shows the secrets as they are now.
    async fn freeze_list(&self) -> Result<()> {
        anyhow::bail!("the list of {} cannot lag", Self::PROVIDER)
    }
}

/// What an identity may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read and list every secret.
    Read,
    /// Only log in.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Denied,
    /// The latest version is disabled.
    Disabled,
    /// The key that encrypts the secret is disabled.
    KeyDisabled,
    Deleted,
    /// Status says so after about half a minute, or at once if `Retry-After` is over a minute.
    Throttled,
}

impl Fault {
    /// The reason that a SyncedSecret gives for it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Denied | Self::KeyDisabled => "SourceDenied",
            Self::Disabled => "ItemDisabled",
            Self::Deleted => "ItemNotFound",
            Self::Throttled => "RateLimited",
        }
    }
}
