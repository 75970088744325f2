//! A valid `spec.gcp`, with its defaults applied and its endpoints past the guard.

use lanyard_net::Client;

use crate::context::Context;

/// The domain of Google's own cloud.
pub const PUBLIC_UNIVERSE: &str = "googleapis.com";

/// The only OAuth scope that Secret Manager takes. It is the same in every universe.
pub const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub struct Settings {
    pub client: Client,
    /// The segments of `projects/P`, or of `projects/P/locations/L`.
    pub parent: Vec<String>,
    /// See [`GcpProvider::poll_versions`](lanyard_api::lanyard::GcpProvider::poll_versions).
    pub polls_versions: bool,
    pub login: LoginMethod,
    pub impersonation: Option<Impersonation>,
}

pub enum LoginMethod {
    /// The credential is the delegate's token. `audience` is the one for the form.
    Federation {
        sts: Client,
        audience: String,
    },
    Key(KeyLogin),
}

pub struct KeyLogin {
    /// The credential's entry that has the JSON key.
    pub entry: String,
    /// The key must be of this universe, from which the endpoints are derived.
    pub universe: String,
    /// The key names where it is exchanged, and that address has to pass the guard too.
    pub context: Context,
    pub ca_bundle: Option<String>,
}

pub struct Impersonation {
    pub client: Client,
    pub email: String,
}
