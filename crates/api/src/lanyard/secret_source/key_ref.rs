use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One value of a Secret in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The Secret's name. Whoever writes this field must be allowed to `get` it.
    pub name: String,
    /// The key. The default is `token`. It is `secretId` for a secret ID, `key.json` for a Google
    /// key, and `clientSecret` for a client secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}
