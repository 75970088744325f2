//! A valid `spec.azure`, with its defaults applied and its endpoints past the guard.

use lanyard_net::Client;

pub struct Settings {
    pub client: Client,
    pub api_version: String,
    /// Microsoft Entra ID, without the tenant.
    pub authority: Client,
    pub tenant: String,
    pub client_id: String,
    /// What a token is asked for. It comes from the spec, and never from a server's challenge.
    pub scope: String,
    pub login: LoginMethod,
}

/// What the credential is.
pub enum LoginMethod {
    /// The delegate's token.
    Assertion,
    ClientSecret,
}
