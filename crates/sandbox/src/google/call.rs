//! What a client asked for.

/// A method of Google's APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The login at STS with a ServiceAccount's token.
    ExchangeToken,
    /// The login with a service account's key.
    GrantJwt,
    /// Impersonation.
    GenerateAccessToken,
    /// Reading a value, which Google bills.
    AccessSecretVersion,
    /// Reading a version's state, which is free.
    GetSecretVersion,
    /// One page of the list.
    ListSecrets,
}

impl Operation {
    /// The IAM permission that it needs. A login needs none.
    pub(super) fn permission(self) -> Option<&'static str> {
        match self {
            Self::ExchangeToken | Self::GrantJwt => None,
            Self::GenerateAccessToken => Some("iam.serviceAccounts.getAccessToken"),
            Self::AccessSecretVersion => Some("secretmanager.versions.access"),
            Self::GetSecretVersion => Some("secretmanager.versions.get"),
            Self::ListSecrets => Some("secretmanager.secrets.list"),
        }
    }
}

/// A call that a client made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// What it asked for.
    pub operation: Operation,
    /// The principal whose valid token it had.
    pub caller: Option<String>,
    /// The ID of the secret, or the service account to impersonate. It is otherwise empty.
    pub name: String,
    /// Whether the status was a success.
    pub succeeded: bool,
}
