//! Entra ID: identities, and the access tokens that they are given.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;

use super::call::Parameters;
use super::reply::{self, LoginError, Reply};
use crate::tokens::{Refusal, Verifier};

pub(super) const TENANT: &str = "00000000-0000-4000-8000-00000000da7a";

const JWT_BEARER: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// What an identity may do in the key vault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Nothing.
    #[default]
    Nothing,
    /// Key Vault Reader, which lists secrets and reads no value.
    Reader,
    /// Key Vault Secrets User, which lists and reads them all.
    SecretsUser,
    /// The same role on these secrets alone, which allows no list.
    SecretsUserOf(Vec<String>),
}

impl Role {
    pub(super) fn may_list(&self) -> bool {
        matches!(self, Self::Reader | Self::SecretsUser)
    }

    pub(super) fn may_read(&self, name: &str) -> bool {
        match self {
            Self::Nothing | Self::Reader => false,
            Self::SecretsUser => true,
            Self::SecretsUserOf(names) => names.iter().any(|it| it.eq_ignore_ascii_case(name)),
        }
    }
}

#[derive(Default)]
pub(super) struct Identity {
    pub(super) role: Role,
    client_secret: Option<String>,
}

pub(super) struct Entra {
    pub(super) verifier: Verifier,
    pub(super) lifetime: Duration,
    /// The tenant's URL.
    url: String,
    /// What the key vaults of this cloud are called in a scope.
    resource: String,
    identities: BTreeMap<String, Identity>,
    /// The client ID and the end of each access token.
    tokens: BTreeMap<String, (String, Instant)>,
}

impl Entra {
    pub(super) fn new(authority: &str, vault_suffix: &str) -> Self {
        Self {
            verifier: Verifier::default(),
            lifetime: Duration::from_secs(3599),
            url: format!("{authority}/{TENANT}"),
            resource: format!("https://{vault_suffix}"),
            identities: BTreeMap::new(),
            tokens: BTreeMap::new(),
        }
    }

    pub(super) fn register(&mut self, role: Role) -> String {
        let client_id =
            format!("{:08x}-0000-4000-8000-{:012x}", fastrand::u32(..), self.identities.len());
        self.identity(&client_id).role = role;
        client_id
    }

    /// An unknown one is created.
    pub(super) fn identity(&mut self, client_id: &str) -> &mut Identity {
        self.identities.entry(client_id.to_owned()).or_default()
    }

    pub(super) fn new_client_secret(&mut self, client_id: &str) -> String {
        // With characters that a form has to encode.
        let secret = format!("~+&={:032x}", fastrand::u128(..));
        self.identity(client_id).client_secret = Some(secret.clone());
        secret
    }

    pub(super) fn expire_tokens(&mut self) {
        self.tokens.clear();
    }

    /// The client ID and the role behind an access token that is still valid.
    pub(super) fn holder(&self, token: &str) -> Option<(&str, &Role)> {
        let (client_id, _) = self.tokens.get(token).filter(|(_, ends)| Instant::now() < *ends)?;
        Some((client_id.as_str(), &self.identities.get(client_id)?.role))
    }

    /// The value of `WWW-Authenticate` by which a key vault tells a client where to log in.
    pub(super) fn challenge(&self) -> String {
        format!(r#"Bearer authorization="{}", resource="{}""#, self.url, self.resource)
    }

    /// The part of OpenID's discovery document that Microsoft's library asks for.
    pub(super) fn configuration(&self) -> Reply {
        let url = &self.url;
        reply::ok(&json!({
            "issuer": format!("{url}/v2.0"),
            "authorization_endpoint": format!("{url}/oauth2/v2.0/authorize"),
            "token_endpoint": format!("{url}/oauth2/v2.0/token"),
        }))
    }

    pub(super) fn log_in(&mut self, tenant: &str, form: &Parameters) -> Result<Reply, LoginError> {
        if tenant != TENANT {
            return Err(LoginError::invalid_request(90002, "There is no such tenant"));
        }
        if form.get("grant_type") != Some("client_credentials") {
            return Err(LoginError::new(400, "unsupported_grant_type", 70003, "Use another grant"));
        }
        let client_id = form.get("client_id").unwrap_or_default();
        self.authenticate(client_id, form)?;
        if form.get("scope") != Some(format!("{}/.default", self.resource).as_str()) {
            return Err(LoginError::new(
                400,
                "invalid_resource",
                500_011,
                "There is no such resource",
            ));
        }
        let (token, seconds) =
            (format!("access-{:032x}", fastrand::u128(..)), self.lifetime.as_secs());
        self.tokens.insert(token.clone(), (client_id.to_owned(), Instant::now() + self.lifetime));
        Ok(reply::ok(&json!({
            "token_type": "Bearer",
            "expires_in": seconds,
            "ext_expires_in": seconds,
            "access_token": token,
        })))
    }

    fn authenticate(&self, client_id: &str, form: &Parameters) -> Result<(), LoginError> {
        let Some(identity) = self.identities.get(client_id) else {
            return Err(LoginError::new(
                400,
                "unauthorized_client",
                700_016,
                "There is no such client",
            ));
        };
        let is_jwt = form.get("client_assertion_type") == Some(JWT_BEARER);
        match (form.get("client_assertion"), form.get("client_secret")) {
            (Some(token), None) if is_jwt => {
                self.verifier.verify(client_id, token).map(drop).map_err(refuse)
            }
            (None, Some(secret)) if identity.client_secret.as_deref() == Some(secret) => Ok(()),
            (None, Some(_)) => Err(LoginError::invalid_client(7_000_215, "The secret is wrong")),
            _ => Err(LoginError::invalid_client(7_000_216, "Send one assertion or one secret")),
        }
    }
}

fn refuse(refusal: Refusal) -> LoginError {
    let (code, message) = match refusal {
        Refusal::Malformed => (50027, "The assertion is not a JWT with RS256"),
        Refusal::UnknownIdentity => (70025, "The client has no federated credential"),
        Refusal::UnknownIssuer => (700_211, "No federated credential has the issuer"),
        Refusal::BadSignature => (700_027, "The assertion's signature is not valid"),
        Refusal::Expired => (700_024, "The assertion is outside its time of validity"),
        Refusal::WrongAudience => (700_212, "No federated credential has the audience"),
        Refusal::UntrustedSubject => (700_213, "No federated credential has the subject"),
    };
    LoginError::invalid_client(code, message)
}
