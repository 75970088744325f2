//! The exec credential protocol, from both ends. No I/O.

use k8s_openapi::jiff::Timestamp;
use lanyard_api::multicluster::{EXEC_EXTENSION, Endpoint, Extension};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize};

use crate::credential::{ClientCertificate, Credential, parse_token};

/// The variable that carries a [`ExecRequest`].
pub const REQUEST_VARIABLE: &str = "KUBERNETES_EXEC_INFO";

/// The protocol's versions, which differ only in name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum ApiVersion {
    /// `client.authentication.k8s.io/v1`.
    #[serde(rename = "client.authentication.k8s.io/v1")]
    V1,
    /// `client.authentication.k8s.io/v1beta1`.
    #[serde(rename = "client.authentication.k8s.io/v1beta1")]
    V1Beta1,
}

/// What a caller asks of a plugin.
#[derive(Clone, Debug, PartialEq)]
pub struct ExecRequest {
    /// The version that the reply must have.
    pub api_version: ApiVersion,
    /// Where the credential will be sent, with the plugin's settings as its exec extension. Only
    /// callers with `provideClusterInfo` say.
    pub cluster: Option<Endpoint>,
}

/// A request or a reply that breaks the protocol. It quotes nothing of either.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(&'static str);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    api_version: ApiVersion,
    kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spec: Option<Spec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

#[derive(Deserialize, Serialize)]
enum Kind {
    ExecCredential,
}

#[derive(Deserialize, Serialize)]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    interactive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<ClusterInfo>,
}

#[derive(Deserialize, Serialize)]
struct ClusterInfo {
    #[serde(flatten)]
    endpoint: Endpoint,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    config: Option<serde_json::Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(skip_serializing_if = "Option::is_none")]
    expiration_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    token: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    client_certificate_data: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    client_key_data: String,
}

/// Go reads `null` as a field that is left out.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

impl ExecRequest {
    /// Reads the value of [`REQUEST_VARIABLE`].
    pub fn parse(json: &str) -> Result<Self, Malformed> {
        let message: Message = serde_json::from_str(json).map_err(|_| {
            Malformed("KUBERNETES_EXEC_INFO is not an ExecCredential of client.authentication.k8s.io/v1 or v1beta1")
        })?;
        let cluster =
            message.spec.and_then(|spec| spec.cluster).map(|ClusterInfo { endpoint, config }| {
                let extension = config
                    .map(|extension| Extension { name: EXEC_EXTENSION.to_owned(), extension });
                Endpoint { extensions: Vec::from_iter(extension), ..endpoint }
            });
        Ok(Self { api_version: message.api_version, cluster })
    }

    /// The value of [`REQUEST_VARIABLE`].
    pub fn to_json(&self) -> serde_json::Result<String> {
        let cluster = self.cluster.as_ref().map(|endpoint| ClusterInfo {
            config: endpoint.extension(EXEC_EXTENSION).cloned(),
            endpoint: Endpoint {
                extensions: Vec::new(),
                certificate_authority: None,
                ..endpoint.clone()
            },
        });
        self.message(Some(Spec { interactive: false, cluster }), None)
    }

    /// The one line that a plugin prints.
    pub fn reply(&self, credential: &Credential) -> serde_json::Result<String> {
        let certificate = credential.certificate.as_ref();
        let status = Status {
            // Go's parser takes fractions too, but whole seconds are what every client is used to.
            expiration_timestamp: credential
                .expires
                .and_then(|end| Timestamp::from_second(end.as_second()).ok()),
            token: credential
                .token
                .as_ref()
                .map(ExposeSecret::expose_secret)
                .unwrap_or_default()
                .to_owned(),
            client_certificate_data: certificate
                .map(|client| client.chain.clone())
                .unwrap_or_default(),
            client_key_data: certificate
                .map(|client| client.key.expose_secret())
                .unwrap_or_default()
                .to_owned(),
        };
        self.message(None, Some(status))
    }

    /// Reads what a plugin printed, as JSON or YAML.
    pub fn read_reply(&self, output: &[u8]) -> Result<Credential, Malformed> {
        let message = serde_json::from_slice::<Message>(output)
            .ok()
            .or_else(|| serde_saphyr::from_slice(output).ok());
        let message =
            message.ok_or(Malformed("its output is not an ExecCredential of v1 or v1beta1"))?;
        if message.api_version != self.api_version {
            return Err(Malformed("it answers in another apiVersion than the provider file names"));
        }
        let Status { expiration_timestamp, token, client_certificate_data, client_key_data } =
            message.status.unwrap_or_default();
        let certificate = match (client_certificate_data.is_empty(), client_key_data.is_empty()) {
            (true, true) => None,
            (false, false) => Some(ClientCertificate {
                chain: client_certificate_data,
                key: SecretString::from(client_key_data),
            }),
            _ => {
                return Err(Malformed(
                    "it gives a certificate without its key, or a key without its certificate",
                ));
            }
        };
        let token = parse_token(token.as_bytes(), "its token")
            .map_err(|_| Malformed("its token holds characters that no token has"))?;
        if token.is_none() && certificate.is_none() {
            return Err(Malformed("it gives neither a token nor a certificate"));
        }
        Ok(Credential { token, certificate, expires: expiration_timestamp })
    }

    fn message(&self, spec: Option<Spec>, status: Option<Status>) -> serde_json::Result<String> {
        serde_json::to_string(&Message {
            api_version: self.api_version,
            kind: Kind::ExecCredential,
            spec,
            status,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const V1: ExecRequest = ExecRequest { api_version: ApiVersion::V1, cluster: None };

    #[test]
    fn a_request_carries_the_exec_extension_as_its_config() {
        let cluster = json!({"server": "https://a.example", "certificate-authority-data": "Y2E=", "config": {"clusterName": "a"}});
        let wire = json!({
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "kind": "ExecCredential",
            "spec": {"interactive": false, "cluster": cluster},
        });
        let request = ExecRequest::parse(&wire.to_string()).unwrap();
        assert_eq!(
            request.cluster.as_ref().unwrap().extension(EXEC_EXTENSION),
            Some(&json!({"clusterName": "a"}))
        );
        assert_eq!(serde_json::from_str::<Value>(&request.to_json().unwrap()).unwrap(), wire);
        assert!(ExecRequest::parse(&wire.to_string().replace("v1beta1", "v1alpha1")).is_err());
    }

    #[test]
    fn a_reply_must_match_and_hold_a_whole_credential() {
        let reply = |version: &str, status| {
            json!({"apiVersion": format!("client.authentication.k8s.io/{version}"), "kind": "ExecCredential", "status": status}).to_string()
        };
        let cases = [
            (reply("v1beta1", json!({"token": "hunter2"})), "another apiVersion"),
            (reply("v1", json!({})), "neither"),
            (reply("v1", json!({"token": "hunter2", "clientKeyData": "k"})), "without its"),
            (reply("v1", json!({"token": "hunter2\nx"})), "characters"),
            (
                reply("v1", json!({"token": "hunter2"})).replace("ExecCredential", "Other"),
                "not an ExecCredential",
            ),
            ("hunter2".to_owned(), "not an ExecCredential"),
        ];
        for (output, expected) in cases {
            let error = V1.read_reply(output.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn null_is_a_field_that_is_left_out() {
        let reply = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
            "spec": {"interactive": null, "cluster": null},
            "status": {"token": "t", "clientCertificateData": null, "clientKeyData": null, "expirationTimestamp": null},
        });
        let credential = V1.read_reply(reply.to_string().as_bytes()).unwrap();
        assert_eq!(credential.token.unwrap().expose_secret(), "t");
        assert!(credential.certificate.is_none() && credential.expires.is_none());
    }

    #[test]
    fn a_token_and_a_certificate_survive_together_in_either_syntax() {
        let yaml = "apiVersion: client.authentication.k8s.io/v1\nkind: ExecCredential\nstatus:\n  token: t\n  \
                    clientCertificateData: c\n  clientKeyData: k\n  expirationTimestamp: \"2030-01-01T00:00:00.5Z\"";
        let line = V1.reply(&V1.read_reply(yaml.as_bytes()).unwrap()).unwrap();
        let expected = json!({"expirationTimestamp": "2030-01-01T00:00:00Z", "token": "t", "clientCertificateData": "c", "clientKeyData": "k"});
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["status"], expected);
    }
}
