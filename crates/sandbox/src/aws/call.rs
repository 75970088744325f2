//! What a client asked for.

use serde::Deserialize;

/// A call that a client made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// For example `GetSecretValue` or `AssumeRoleWithWebIdentity`.
    pub operation: String,
    /// The ARN of the role or user that the call claimed, if that is known.
    pub caller: Option<String>,
    /// The secrets, parameters or path that it named, as it wrote them.
    pub names: Vec<String>,
    /// Whether it asked Parameter Store to decrypt, which AWS bills.
    pub decrypted: bool,
    /// Whether the status was a success. A batch may still hold errors.
    pub succeeded: bool,
}

/// The members of a request that the front reads, of whichever operation.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Input {
    secret_id: Option<String>,
    secret_id_list: Vec<String>,
    name: Option<String>,
    names: Vec<String>,
    path: Option<String>,
    pub(super) with_decryption: bool,
    pub(super) filters: Vec<Filter>,
    pub(super) max_results: Option<usize>,
    pub(super) next_token: Option<String>,
}

/// A filter of `ListSecrets`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Filter {
    pub(super) key: String,
    pub(super) values: Vec<String>,
}

impl Input {
    pub(super) fn names(&self) -> Vec<String> {
        let single = self.secret_id.iter().chain(&self.name).chain(&self.path);
        single.chain(&self.secret_id_list).chain(&self.names).cloned().collect()
    }
}
