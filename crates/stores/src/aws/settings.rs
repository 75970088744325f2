//! A valid `spec.aws`, with its defaults applied and its endpoints past the guard.

use lanyard_api::lanyard::AwsService;
use lanyard_net::Client;

/// The keys of the Secret that `accessKeySecretRef` names.
pub const ACCESS_KEY_ID: &str = "accessKeyId";
pub const SECRET_ACCESS_KEY: &str = "secretAccessKey";
pub const SESSION_TOKEN: &str = "sessionToken";

pub struct Settings {
    pub service: AwsService,
    /// Requests are signed for it, whatever the endpoint.
    pub region: String,
    pub client: Client,
    pub login: LoginMethod,
}

pub enum LoginMethod {
    /// The credential is the delegate's token.
    WebIdentity { sts: Client, role_arn: String },
    /// The credential has the Secret's entries.
    AccessKey,
}
