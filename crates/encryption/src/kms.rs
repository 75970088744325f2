//! A KMS v2 plugin on Vault's transit engine.
//!
//! The API server encrypts objects itself, with keys derived from a seed, and asks the plugin only
//! to wrap and unwrap that seed. So calls are rare, and each one goes to Vault.

mod server;
mod session;
mod socket;
pub mod wire;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lanyard_runtime::digest::Digest;
use lanyard_vault::Hmac;
pub use lanyard_vault::{Path as VaultPath, TransitKey, Vault};
use secrecy::SecretString;

pub use self::session::Credentials;
use self::session::Session;
pub use self::socket::{Socket, socket_path};
use self::wire::{
    DecryptRequest, DecryptResponse, EncryptRequest, EncryptResponse, StatusResponse,
};

/// Key ids are derived from this, so changing it makes every stored value stale.
const PROBE: &[u8] = b"lanyard kms key id";

/// The plugin.
pub struct Plugin {
    vault: Vault,
    key: TransitKey,
    session: Session,
    deadline: Duration,
    /// The last outcome of `Status`, so that only changes are logged.
    reported: Mutex<Option<Result<String, Error>>>,
}

/// Why a call failed. It holds no token, plaintext or ciphertext.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Error {
    #[error("{}", describe(.0))]
    Vault(#[from] lanyard_vault::Error),
    #[error("cannot log in: {}", describe(.0))]
    Login(lanyard_vault::Error),
    #[error("{0}")]
    File(String),
    #[error("Vault did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("the ciphertext is not from Vault's transit engine; another plugin wrote it")]
    Foreign,
    #[error("Vault does not decrypt to what it encrypted; check --vault-address")]
    Garbled,
}

impl Plugin {
    /// A plugin whose every call ends within `deadline`. This does not contact Vault.
    pub fn new(vault: Vault, key: TransitKey, login: Credentials, deadline: Duration) -> Self {
        let session = Session::new(vault.clone(), login);
        Self { vault, key, session, deadline, reported: Mutex::default() }
    }

    /// Answers on `socket` and keeps the token alive, until the future is dropped.
    pub async fn serve(self, socket: Socket) {
        let plugin = Arc::new(self);
        // The first status is for the log, which then shows a wrong setting at once.
        _ = tokio::join!(plugin.status(), plugin.session.keep(), server::serve(&plugin, &socket));
    }

    /// Healthy means that a whole round trip works: a token that may encrypt but not decrypt would
    /// otherwise go unnoticed until an API server restarts.
    async fn status(&self) -> Result<StatusResponse, Error> {
        let outcome = self.call(|token| async move {
            let (key_id, ciphertext) = self.wrap(&token, PROBE).await?;
            let plaintext = self.vault.decrypt(&token, &self.key, &ciphertext).await?;
            if *plaintext == PROBE { Ok(key_id) } else { Err(Error::Garbled) }
        });
        let outcome = outcome.await;
        if let Ok(mut reported) = self.reported.lock()
            && reported.replace(outcome.clone()).as_ref() != Some(&outcome)
        {
            match &outcome {
                Ok(key_id) => tracing::info!(key_id, "healthy"),
                Err(error) => tracing::warn!(%error, "unhealthy"),
            }
        }
        Ok(StatusResponse { version: "v2".into(), healthz: "ok".into(), key_id: outcome? })
    }

    async fn encrypt(&self, request: EncryptRequest) -> Result<EncryptResponse, Error> {
        let EncryptRequest { plaintext, uid } = request;
        let plaintext = &zeroize::Zeroizing::new(plaintext);
        let outcome = self.call(|token| async move { self.wrap(&token, plaintext).await }).await;
        let (key_id, ciphertext) =
            outcome.inspect_err(|error| tracing::warn!(uid, %error, "cannot encrypt"))?;
        tracing::debug!(uid, key_id, "encrypted");
        Ok(EncryptResponse { ciphertext: ciphertext.into(), key_id })
    }

    /// The ciphertext names its version, so the key id only goes into the log.
    async fn decrypt(&self, request: DecryptRequest) -> Result<DecryptResponse, Error> {
        let DecryptRequest { ciphertext, uid, key_id } = &request;
        let outcome = self.call(|token| async move {
            let ciphertext = str::from_utf8(ciphertext).ok().filter(|it| it.starts_with("vault:v"));
            Ok(self.vault.decrypt(&token, &self.key, ciphertext.ok_or(Error::Foreign)?).await?)
        });
        let outcome = outcome.await;
        let mut plaintext =
            outcome.inspect_err(|error| tracing::warn!(uid, key_id, %error, "cannot decrypt"))?;
        tracing::debug!(uid, key_id, "decrypted");
        Ok(DecryptResponse { plaintext: std::mem::take(&mut plaintext) })
    }

    /// The latest version's id, and `plaintext` under that very version even if the key is being
    /// rotated.
    async fn wrap(
        &self,
        token: &SecretString,
        plaintext: &[u8],
    ) -> Result<(String, String), Error> {
        let hmac = self.vault.hmac(token, &self.key, PROBE).await?;
        let ciphertext = self.vault.encrypt(token, &self.key, hmac.version, plaintext).await?;
        Ok((key_id(&self.key.name, &hmac), ciphertext))
    }

    /// Runs `work` within the deadline, and once more if a denial leads to another token.
    async fn call<T, F>(&self, work: impl Fn(SecretString) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let attempts = async {
            let token = self.session.token().await?;
            match work(token.clone()).await {
                Err(denied @ Error::Vault(lanyard_vault::Error::Denied)) => {
                    work(self.session.replace(&token).await?.ok_or(denied)?).await
                }
                other => other,
            }
        };
        let outcome = tokio::time::timeout(self.deadline, attempts).await;
        outcome.unwrap_or(Err(Error::TimedOut(self.deadline)))
    }
}

/// Each version of a key has an HMAC key of its own. So the id is the same on every host and after
/// a restore of Vault, and differs for a key that was made anew under the same name.
fn key_id(name: &VaultPath, hmac: &Hmac) -> String {
    format!("{name}:v{}:{:.16}", hmac.version, Digest::of(hmac.value.as_bytes()).hex())
}

/// Some of the client's messages speak of fields that only a `SecretSource` has.
fn describe(error: &lanyard_vault::Error) -> String {
    use lanyard_vault::Error::{NoMount, NoSecret, RateLimited};
    match error {
        RateLimited(_) => "Vault limits the rate of requests; raise its quota".into(),
        NoMount | NoSecret => "Vault has no such path; check --mount and --key".into(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_form_of_a_key_id_is_fixed() {
        let hmac = Hmac { version: 3, value: "abc".into() };
        assert_eq!(key_id(&"prod".parse().unwrap(), &hmac), "prod:v3:ba7816bf8f01cfea");
    }
}
