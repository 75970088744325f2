//! What a noisy tenant does.

use std::any::Any;

use serde_json::Value;

/// The noisy tenant's namespace, and the start of the names of any others.
pub const NOISY: &str = "noisy";

/// The namespace of a SecretSource that both tenants read through.
pub const SHARED: &str = "shared";

/// A noisy tenant whose namespaces and items exist already.
#[derive(Default)]
pub struct Plan {
    /// What it has, in words.
    pub description: String,
    /// What it creates.
    pub objects: Vec<Value>,
    /// The item to which it then gives a new password, if any.
    pub changed_item: Option<String>,
    /// What each of its Secrets must hold under the key `password`.
    pub password: String,
    /// How many of those Secrets are read back, if they are too large for all to be.
    pub sample: Option<u32>,
    /// The SecretSource in [`SHARED`], if the quiet tenant reads through one.
    pub shared_source: Option<Value>,
    /// A server that it needs, which stops when this is dropped.
    pub _server: Option<Box<dyn Any>>,
}
