//! From a SecretSource's credential to what Vault is shown.

use lanyard_runtime::Problem;
use lanyard_vault::{Auth, AuthSource, Login, Path};

use crate::certificate::halves;
use crate::credential::CredentialHandle;

pub struct Authenticator {
    pub method: AuthMethod,
    /// The token, the delegate's token, the secret ID or the certificate, according to the method.
    pub credential: CredentialHandle,
}

#[derive(Clone)]
pub enum AuthMethod {
    Token,
    Jwt { mount: Path, role: String },
    AppRole { mount: Path, role_id: String },
    Certificate { mount: Path, role: Option<String> },
}

impl AuthSource for Authenticator {
    type Error = Problem;

    async fn read(&self) -> Result<Auth, Problem> {
        let secret = self.credential.read().await?;
        Ok(match self.method.clone() {
            AuthMethod::Token => Auth::Token(secret),
            AuthMethod::Jwt { mount, role } => Auth::Login(mount, Login::Jwt { role, jwt: secret }),
            AuthMethod::AppRole { mount, role_id } => {
                Auth::Login(mount, Login::AppRole { role_id: role_id.into(), secret_id: secret })
            }
            AuthMethod::Certificate { mount, role } => {
                let (chain, key) = halves(&secret);
                Auth::Login(
                    mount,
                    Login::Certificate { role, chain: chain.into(), key: key.into() },
                )
            }
        })
    }

    fn is_stored(&self) -> bool {
        !matches!(self.method, AuthMethod::Jwt { .. })
    }
}
