//! A source's session with Vault, and asking Vault why a login failed.

use lanyard_runtime::Problem;
use lanyard_vault::{Error, Path, Session, SessionError, Vault};

use super::auth::{AuthMethod, Authenticator};
use super::login_problems::{dead_token, no_auth_method, refused_login};
use super::memo::Memo;
use super::problems::classify;
use crate::error::StoreError;

/// Shared by the source's reads and its issuer.
pub struct Logins {
    pub vault: Vault,
    pub method: AuthMethod,
    pub session: Session<Authenticator>,
    lacks_auth_method: Memo<bool>,
}

impl Logins {
    pub fn new(vault: Vault, auth: Authenticator) -> Self {
        let (method, lacks_auth_method) = (auth.method.clone(), Memo::new());
        Self { session: Session::new(vault.clone(), auth), vault, method, lacks_auth_method }
    }

    /// For a person who has mended something in Vault.
    pub async fn retry_now(&self) {
        self.lacks_auth_method.forget();
        self.session.retry_now().await;
    }

    /// A refused credential reads the same whatever `action` it stopped.
    pub async fn explain(&self, action: &str, error: SessionError<Problem>) -> StoreError {
        let (address, namespace) = (self.vault.address(), self.vault.namespace());
        let refusal = match error {
            SessionError::Credential(problem) => return problem.into(),
            SessionError::Login(mount, error) => {
                let action = format!("cannot log in to auth/{mount}");
                match self.login_problem(&mount, error).await {
                    Ok(problem) => problem.about(action),
                    Err(outage) => return classify(outage).during(action, address),
                }
            }
            SessionError::Call(Error::BadToken) => {
                dead_token(&self.method, namespace).about(address)
            }
            SessionError::Call(error) => return classify(error).during(action, address),
        };
        StoreError::refused(refusal, self.session.retry_in().await)
    }

    /// The mistake behind a failed login, or else the outage.
    async fn login_problem(&self, mount: &Path, error: Error) -> Result<Problem, Error> {
        let is_unmounted = match error {
            _ if error.is_outage() => return Err(error),
            Error::Denied => {
                self.lacks_auth_method.get(self.vault.lacks_auth_method(mount)).await?
            }
            Error::NoMount => true,
            _ => false,
        };
        Ok(if is_unmounted {
            no_auth_method(self.vault.namespace())
        } else {
            refused_login(&self.method, error)
        })
    }
}
