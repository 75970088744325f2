//! Engines that make a credential for each request, such as database and PKI.

use std::collections::BTreeMap;
use std::time::Duration;

use lanyard_net::{Reply, Transports};
use serde::Deserialize;
use serde_json::value::RawValue;
use zeroize::Zeroizing;

use crate::client::{Vault, decode, succeeded};
use crate::error::Error;
use crate::kv::text;
use crate::path::Path;
use crate::token::{Grant, Token};

/// Several times the size of a certificate with its key and a long chain.
const LONGEST_REPLY: usize = 64 << 10;

/// What an engine has given.
pub struct Credential {
    /// Its keys and values. Strings are as sent, nulls are left out, and anything else is JSON.
    pub pairs: BTreeMap<String, Zeroizing<String>>,
    /// The ID of its lease and the terms of that, if it has one.
    pub lease: Option<(String, Grant)>,
    /// What Vault changed or ignored in the request.
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
struct CredentialReply<'a> {
    lease_id: Option<String>,
    #[serde(default)]
    lease_duration: u32,
    #[serde(default)]
    renewable: bool,
    #[serde(borrow)]
    data: BTreeMap<String, &'a RawValue>,
    warnings: Option<Vec<String>>,
}

impl Vault {
    /// The same server, with no connection yet. It trusts `ca_bundle`, or else the system's store.
    ///
    /// A GET is sent again if a connection that was used before breaks. The first call of this client,
    /// with a token from its own [`token`](Self::token), is therefore sent at most once.
    pub fn unconnected(&self, ca_bundle: Option<&str>) -> Result<Self, Error> {
        let client = Transports::default().client(self.address().clone(), ca_bundle)?;
        Ok(Self::new(client, self.namespace().map(str::to_owned)))
    }

    /// Reads `path`. Most engines make a new credential for each such call, so for those use an
    /// [`unconnected`](Self::unconnected) client.
    pub async fn read_credential(&self, token: &Token, path: &Path) -> Result<Credential, Error> {
        let request = self.client_for(token).get(["v1"].into_iter().chain(path.segments()));
        credential_in(&self.send(request, Some(token)).await?, token)
    }

    /// Has a PKI engine make a key and its certificate, at a `path` such as `pki/issue/web`.
    pub async fn issue_certificate(
        &self,
        token: &Token,
        path: &Path,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Credential, Error> {
        let reply = self.post(token, path.as_str(), serde_json::json!(parameters)).await?;
        credential_in(&reply, token)
    }

    /// Revokes a certificate of the PKI engine at `mount`.
    pub async fn revoke_certificate(
        &self,
        token: &Token,
        mount: &Path,
        serial: &str,
    ) -> Result<(), Error> {
        let body = serde_json::json!({"serial_number": serial});
        let reply = self.post(token, &format!("{mount}/revoke"), body).await?;
        succeeded(&reply).map_err(|error| error.without(&token.value))
    }
}

fn credential_in(reply: &Reply, token: &Token) -> Result<Credential, Error> {
    if reply.status == 200 && reply.body.len() > LONGEST_REPLY {
        return Err(Error::NotVault(200));
    }
    let decoded = decode::<CredentialReply>(reply);
    let reply = decoded.map_err(|error| error.without(&token.value).without_varying_words())?;
    let grant = Grant {
        lifetime: Some(Duration::from_secs(reply.lease_duration.into())),
        is_renewable: reply.renewable,
        uses: None,
    };
    let pairs = reply.data.into_iter().filter(|(_, value)| value.get() != "null");
    Ok(Credential {
        pairs: pairs.map(|(key, value)| (key, Zeroizing::new(text(value)))).collect(),
        lease: reply.lease_id.filter(|id| !id.is_empty()).map(|id| (id, grant)),
        warnings: reply.warnings.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parsed(status: u16, body: Value) -> Result<Credential, Error> {
        let reply = Reply { status, retry_after: None, body: body.to_string().into_bytes().into() };
        credential_in(&reply, &Token::new("hvs.token".into()))
    }

    #[test]
    fn a_reply_gives_its_values_as_text_and_a_lease_only_if_it_has_an_id() {
        let data = json!({"username": "v-1", "port": 5432, "session": null});
        let body = json!({"lease_id": "a/b", "lease_duration": 9, "renewable": true, "data": data});
        let leased = parsed(200, body).unwrap();
        let pairs = leased.pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        assert_eq!(Vec::from_iter(pairs), [("port", "5432"), ("username", "v-1")]);
        let (id, grant) = leased.lease.unwrap();
        assert_eq!((&*id, grant.lifetime), ("a/b", Some(Duration::from_secs(9))));

        let stored = json!({"lease_id": "", "lease_duration": 9, "data": data, "warnings": null});
        assert!(parsed(200, stored).unwrap().lease.is_none());
    }

    #[test]
    fn a_refusal_reads_the_same_on_each_try_and_a_long_reply_is_not_parsed() {
        let refusal =
            json!({"errors": ["hvs.token: notAfter of 2030-01-01T10:00:07Z is too late"]});
        let words = "[redacted]: notAfter of ... is too late".to_owned();
        assert_eq!(parsed(400, refusal).err(), Some(Error::Refused(words)));
        let long = json!({"data": {"password": "x".repeat(LONGEST_REPLY)}});
        assert_eq!(parsed(200, long).err(), Some(Error::NotVault(200)));
    }
}
