//! The three calls of the KMS v2 protocol.

use std::sync::Mutex;
use std::time::Duration;

use lanyard_runtime::digest::Digest;
use lanyard_vault::{Hmac, Path as VaultPath, Session, Token, TransitKey, Vault};

use super::credentials::{Credentials, LastGood};
use super::error::Error;
use super::wire::{
    DecryptRequest, DecryptResponse, EncryptRequest, EncryptResponse, StatusResponse,
};

/// How often the credential's files are read when no call comes.
const TICK: Duration = Duration::from_millis(500);

/// Key ids are derived from this, so changing it makes every stored value stale.
const PROBE: &[u8] = b"lanyard kms key id";

/// Wraps and unwraps seeds with one transit key.
pub struct Plugin {
    vault: Vault,
    key: TransitKey,
    session: Session<LastGood>,
    deadline: Duration,
    /// The last outcome of `Status`, so that only changes are logged.
    reported: Mutex<Option<Result<String, Error>>>,
}

impl Plugin {
    /// A plugin whose every call ends within `deadline`. This does not contact Vault.
    pub fn new(vault: Vault, key: TransitKey, login: Credentials, deadline: Duration) -> Self {
        let session = Session::new(vault.clone(), LastGood::new(login));
        Self { vault, key, session, deadline, reported: Mutex::default() }
    }

    /// Renews the token, or logs in again, until the future is dropped.
    pub(super) async fn keep_token_alive(&self) {
        loop {
            // The session logs a failed refresh, and the next call reports what is still wrong.
            _ = self.session.prepare().await;
            tokio::time::sleep(TICK).await;
        }
    }

    /// Revokes the token, if it came from a login.
    pub(super) async fn give_back_token(&self) {
        _ = tokio::time::timeout(self.deadline, self.session.close()).await;
    }

    /// Healthy means that a whole round trip works: a token that may encrypt but not decrypt would
    /// otherwise go unnoticed until an API server restarts.
    pub(super) async fn status(&self) -> Result<StatusResponse, Error> {
        let outcome = self.call("status", |token| async move {
            let (key_id, ciphertext) = self.wrap(&token, PROBE).await?;
            let plaintext = self.vault.decrypt(&token, &self.key, &ciphertext).await?;
            Ok((*plaintext == PROBE).then_some(key_id))
        });
        let outcome = outcome.await.and_then(|key_id| key_id.ok_or(Error::Garbled));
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

    pub(super) async fn encrypt(&self, request: EncryptRequest) -> Result<EncryptResponse, Error> {
        let EncryptRequest { plaintext, uid } = request;
        let plaintext = &zeroize::Zeroizing::new(plaintext);
        let outcome =
            self.call("encrypt", |token| async move { self.wrap(&token, plaintext).await }).await;
        let (key_id, ciphertext) =
            outcome.inspect_err(|error| tracing::warn!(uid, %error, "cannot encrypt"))?;
        tracing::debug!(uid, key_id, "encrypted");
        Ok(EncryptResponse { ciphertext: ciphertext.into(), key_id })
    }

    /// The ciphertext names its version, so the key id only goes into the log.
    pub(super) async fn decrypt(&self, request: DecryptRequest) -> Result<DecryptResponse, Error> {
        let DecryptRequest { ciphertext, uid, key_id } = &request;
        let outcome = self.call("decrypt", |token| async move {
            let text = str::from_utf8(ciphertext).ok().filter(|text| text.starts_with("vault:v"));
            let Some(text) = text else { return Ok(None) };
            self.vault.decrypt(&token, &self.key, text).await.map(Some)
        });
        let outcome = outcome.await.and_then(|plaintext| plaintext.ok_or(Error::Foreign));
        let mut plaintext =
            outcome.inspect_err(|error| tracing::warn!(uid, key_id, %error, "cannot decrypt"))?;
        tracing::debug!(uid, key_id, "decrypted");
        Ok(DecryptResponse { plaintext: std::mem::take(&mut plaintext) })
    }

    /// The latest version's id, and `plaintext` under that very version even if the key is being
    /// rotated.
    async fn wrap(
        &self,
        token: &Token,
        plaintext: &[u8],
    ) -> Result<(String, String), lanyard_vault::Error> {
        let hmac = self.vault.hmac(token, &self.key, PROBE).await?;
        let ciphertext = self.vault.encrypt(token, &self.key, hmac.version, plaintext).await?;
        Ok((key_id(&self.key.name, &hmac), ciphertext))
    }

    /// Runs `work` with a valid token, within the deadline.
    async fn call<T, F>(&self, name: &str, work: impl Fn(Token) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, lanyard_vault::Error>>,
    {
        let call = async {
            // A replaced file takes effect at once. If it is refused, the old token may still serve.
            _ = self.session.prepare().await;
            self.session.call(name, work).await
        };
        let outcome = tokio::time::timeout(self.deadline, call).await;
        Ok(outcome.map_err(|_| Error::TimedOut(self.deadline))??)
    }
}

/// Each version of a key has an HMAC key of its own. So the id is the same on every host and after
/// a restore of Vault, and differs for a key that was made anew under the same name.
fn key_id(name: &VaultPath, hmac: &Hmac) -> String {
    format!("{name}:v{}:{:.16}", hmac.version, Digest::of(hmac.value.as_bytes()).hex())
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
