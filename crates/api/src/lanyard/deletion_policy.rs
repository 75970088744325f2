use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What happens to a Secret that is no longer asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    /// It is removed.
    #[default]
    Delete,
    /// It stays, and is no longer updated.
    Retain,
}
