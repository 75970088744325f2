//! Parsing kubeconfigs, and vetting one from a Secret, which may name no program or file. No I/O.

mod format;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Config;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::{Problem, Reason};
use secrecy::ExposeSecret;

pub use self::format::parse;
use crate::credential::{self, ClientCertificate, Credential, clean_token};
use crate::{Pin, endpoint};

/// One context of a stored kubeconfig.
#[derive(Debug)]
pub struct StoredContext {
    /// Its cluster.
    pub endpoint: Endpoint,
    credential: Credential,
}

impl StoredContext {
    /// Reads `context`, or else the current one, of the kubeconfig under `key`.
    pub fn read(secret: &Secret, key: &str, context: Option<&str>) -> Result<Self, Problem> {
        let bytes = credential::value(secret, key).ok_or("is missing, or is not text".into());
        let read = bytes.and_then(|bytes| vet(bytes, context));
        read.map_err(|why| {
            Problem::new(
                Reason::CredentialUnavailable,
                format!("the kubeconfig under its key {key} {why}"),
            )
        })
    }

    /// The credential that it holds.
    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    /// A configuration that shows the credential to the kubeconfig's own server, over checked TLS.
    pub fn config(&self) -> Result<Config, Problem> {
        let unusable = |why| Problem::new(Reason::CredentialUnavailable, why);
        crate::enrolment::check_endpoint(&self.endpoint).map_err(unusable)?;
        let mut config = endpoint::config(&self.endpoint)?;
        config.auth_info.token = self.credential.token.clone();
        self.credential.certificate.iter().for_each(|it| it.show_in(&mut config));
        Ok(config)
    }

    /// The credential, if `asked` is the kubeconfig's own server, with its own CA and proxy.
    pub fn release(self, asked: &Endpoint) -> Result<Credential, Problem> {
        // Tools wrap PEM differently, so the certificates are compared and not their text.
        let roots = |endpoint: &Endpoint| {
            endpoint.certificate_authority_data.as_ref().map(|pem| endpoint::certificates(&pem.0))
        };
        let same_place = Pin { ca_sha256: None, ..Pin::to(&self.endpoint) }.admit(asked).is_ok();
        if same_place && roots(&self.endpoint) == roots(asked) {
            return Ok(self.credential);
        }
        let message = "its kubeconfig is for another server, certificate authority or proxy than the one that is asked for";
        Err(Problem::new(Reason::PinMismatch, message))
    }
}

fn vet(bytes: &[u8], context: Option<&str>) -> Result<StoredContext, String> {
    let file = parse(bytes).map_err(|error| format!("cannot be parsed: {error}"))?;
    if file.extensions.as_ref().is_some_and(|extensions| !extensions.is_empty()) {
        return Err("has extensions, which are not supported".into());
    }
    let name = context
        .or(file.current_context.as_deref())
        .filter(|name| !name.is_empty())
        .ok_or("has no current context")?;
    let context =
        file.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
    let context = context.ok_or_else(|| format!("has no context {name}"))?;
    let cluster = file
        .clusters
        .iter()
        .find(|it| it.name == context.cluster)
        .and_then(|it| it.cluster.clone());
    let cluster = cluster.ok_or("lacks its context's cluster")?;
    let user = file
        .auth_infos
        .iter()
        .find(|it| Some(&it.name) == context.user.as_ref())
        .and_then(|it| it.auth_info.as_ref());
    let user = user.ok_or("lacks its context's user")?;

    let decode = |field: &str, data: Option<&str>, path: &Option<String>| match data
        .filter(|data| !data.is_empty())
    {
        Some(data) => {
            let decoded = BASE64_STANDARD
                .decode(data.trim())
                .ok()
                .and_then(|pem| Some(lanyard_document::utf8(&pem).ok()?.to_owned()));
            decoded
                .map(Some)
                .ok_or(format!("has a {field}-data that is not base64 of PEM in UTF-8"))
        }
        None if path.is_some() => Err(format!(
            "names a file as its {field}; store it inline, as `kubectl config view --flatten` does"
        )),
        None => Ok(None),
    };
    if cluster.insecure_skip_tls_verify == Some(true) {
        return Err("sets insecure-skip-tls-verify; give certificate-authority-data instead".into());
    }
    if user.exec.is_some() || user.auth_provider.is_some() || user.token_file.is_some() {
        return Err(
            "names a program or a file; exec, auth-provider and tokenFile are never followed"
                .into(),
        );
    }
    // Dropping it would give the connection more rights than the file means to.
    if user.impersonate.is_some()
        || user.impersonate_groups.as_ref().is_some_and(|it| !it.is_empty())
    {
        return Err(
            "impersonates, which a credential cannot carry; store the other user's own".into()
        );
    }
    let ca = decode(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        &cluster.certificate_authority,
    )?;
    let chain = decode(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        &user.client_certificate,
    )?;
    let key = decode(
        "client-key",
        user.client_key_data.as_ref().map(ExposeSecret::expose_secret),
        &user.client_key,
    )?;
    let certificate = match (chain, key) {
        (Some(chain), Some(key)) => Some(ClientCertificate { chain, key: key.into() }),
        (None, None) => None,
        _ => {
            return Err(
                "has a certificate without its key, or a key without its certificate".into()
            );
        }
    };
    let token = user.token.as_ref().map(ExposeSecret::expose_secret).unwrap_or_default();
    let token = clean_token(token.as_bytes()).map_err(|why| format!("has a token that {why}"))?;
    if token.is_none() && certificate.is_none() {
        return Err("has no token and no certificate".into());
    }
    let endpoint = Endpoint {
        server: cluster.server.ok_or("names no server")?,
        certificate_authority_data: ca.map(|pem| ByteString(pem.into())),
        tls_server_name: cluster.tls_server_name,
        proxy_url: cluster.proxy_url,
        ..Default::default()
    };
    Ok(StoredContext { endpoint, credential: Credential::new(token, certificate) })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored(mut cluster: Value, user: Value) -> Result<StoredContext, String> {
        cluster["server"] = "https://a.example".into();
        let file = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
        });
        vet(file.to_string().as_bytes(), None)
    }

    #[test]
    fn only_inline_credentials_and_checked_tls_are_accepted() {
        let token = || json!({"token": "hunter2"});
        let cases = [
            (json!({}), json!({"token": "hunter2", "exec": {"command": "sh"}}), "never followed"),
            (json!({}), json!({"token": "hunter2", "as": "nobody"}), "impersonates"),
            (json!({}), json!({"tokenFile": "/etc/passwd"}), "never followed"),
            (json!({}), json!({"client-certificate": "/a", "client-key": "/b"}), "names a file"),
            (
                json!({}),
                json!({"token": "hunter2", "client-key-data": "aHVudGVyMg=="}),
                "without its",
            ),
            (json!({}), json!({"token": ["hunter2"]}), "cannot be parsed"),
            (json!({"certificate-authority": "/ca"}), token(), "names a file"),
            (json!({"insecure-skip-tls-verify": true}), token(), "insecure"),
        ];
        for (cluster, user, expected) in cases {
            let error = stored(cluster, user).unwrap_err();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_kubeconfig_is_pinned_by_its_own_server_and_ca() {
        let [ours, theirs] =
            [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
        let asking = |server: &str, ca: Option<String>| Endpoint {
            server: server.into(),
            certificate_authority_data: ca.map(|ca| ByteString(ca.into())),
            ..Default::default()
        };
        let same = asking("https://a.example/", Some(ours.replace('\n', "\r\n")));
        let cases = [
            (same.clone(), true),
            (asking("https://b.example", Some(ours.clone())), false),
            (asking("https://a.example", Some(theirs)), false),
            (asking("https://a.example", None), false),
            (Endpoint { insecure_skip_tls_verify: Some(true), ..same.clone() }, false),
            (Endpoint { proxy_url: Some("http://proxy.example".into()), ..same }, false),
        ];
        for (asked, released) in cases {
            let context = stored(
                json!({"certificate-authority-data": BASE64_STANDARD.encode(&ours)}),
                json!({"token": "t"}),
            );
            assert_eq!(context.unwrap().release(&asked).is_ok(), released, "{asked:?}");
        }
    }
}
