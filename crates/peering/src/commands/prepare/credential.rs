//! A kubeconfig that the provider's administrator made for a consumer.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use lanyard_access::credential::Credential;
use lanyard_access::kubeconfig;
use lanyard_document::read_text;
use lanyard_runtime::Key;
use secrecy::{ExposeSecret, SecretString};

use crate::crypto::Certificate;
use crate::names;
use crate::objects::{self, CONTROL_PLANE, KUBECONFIG};

/// How the user of every ServiceAccount starts.
pub const SERVICE_ACCOUNT: &str = "system:serviceaccount:";

/// A kubeconfig that an operator would accept.
pub struct SuppliedKubeconfig {
    /// Its current context, without whatever else the file holds.
    pub kubeconfig: SecretString,
    credential: Credential,
}

impl SuppliedKubeconfig {
    /// Reads and vets a file.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&read_text(path)?);
        read().with_context(|| format!("cannot use {} as the credential", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let (key, mark) = (Key::new("", ""), (names::IDENTITY_TYPE, CONTROL_PLANE));
        let secret = objects::secret(&key, "", mark, &[(KUBECONFIG, text.as_bytes())]);
        let credential = objects::credential(&secret)?.valid_at(jiff::Timestamp::now());
        let credential = credential.map_err(|_| anyhow!("it has expired; make a new one"))?;

        let mut file = kubeconfig::parse(text.as_bytes())?;
        file.contexts.retain(|context| Some(&context.name) == file.current_context.as_ref());
        let context =
            file.contexts.first().and_then(|named| named.context.clone()).unwrap_or_default();
        file.clusters.retain(|cluster| cluster.name == context.cluster);
        file.auth_infos.retain(|user| Some(&user.name) == context.user.as_ref());
        Ok(Self { kubeconfig: serde_saphyr::to_string(&file)?.into(), credential })
    }

    /// Whom the provider will take it for.
    pub fn user(&self) -> Result<String> {
        let user = match &self.credential {
            // An API server looks at a certificate before a token.
            Credential { certificate: Some(client), .. } => {
                Certificate::parse(client.chain.as_bytes()).ok().map(|parsed| parsed.user)
            }
            Credential { token, .. } => token.as_ref().and_then(service_account),
        };
        let user = user.and_then(|user| parse_user(&user).ok());
        user.context("the credential does not tell whose it is; pass --user")
    }
}

/// Reads a user's name.
pub fn parse_user(text: &str) -> Result<String, &'static str> {
    let valid = !text.is_empty() && !text.contains(char::is_control);
    valid.then(|| text.to_owned()).ok_or("use a name on one line")
}

/// The subject of any other token is mapped to a user by rules that only the API server knows.
fn service_account(token: &SecretString) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Claims {
        sub: String,
    }
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.expose_secret().split('.').nth(1)?).ok()?;
    let Claims { sub } = serde_json::from_slice(&claims).ok()?;
    sub.starts_with(SERVICE_ACCOUNT).then_some(sub)
}
