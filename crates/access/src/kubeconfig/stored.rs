//! A kubeconfig from a Secret, which may name no program or file. No I/O.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use lanyard_api::multicluster::Endpoint;
use lanyard_net::pem;
use lanyard_runtime::{Problem, Reason};
use secrecy::ExposeSecret;

use super::parse::{cluster_of, context_named, parse, user_of};
use crate::credential::{self, ClientCertificate, Credential, parse_token, unavailable};
use crate::endpoint;
use crate::pin::Pin;
use crate::validate::check_endpoint;

/// One context of a stored kubeconfig.
#[derive(Debug)]
pub struct StoredContext {
    /// Where its cluster is.
    pub endpoint: Endpoint,
    credential: Credential,
}

impl StoredContext {
    /// Reads `context`, or else the current one, of the kubeconfig under `key`.
    pub fn read(secret: &Secret, key: &str, context: Option<&str>) -> Result<Self, Problem> {
        let vetting = Vetting { subject: format!("the kubeconfig under its key {key}") };
        let bytes = credential::value(secret, key);
        vetting.read(bytes.ok_or_else(|| vetting.flaw("is missing, or is not text"))?, context)
    }

    /// The credential that it holds.
    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    /// A configuration that shows the credential to the kubeconfig's own server, over checked TLS.
    pub fn config(&self) -> Result<Config, Problem> {
        check_endpoint(&self.endpoint).map_err(|error| error.into_problem(unavailable))?;
        let mut config = endpoint::config(&self.endpoint)?;
        let Credential { token, certificate, .. } = self.credential.clone().usable_here()?;
        config.auth_info.token = token;
        certificate.iter().for_each(|certificate| certificate.show_in(&mut config));
        Ok(config)
    }

    /// The credential, if `asked` is the kubeconfig's own server, with its own CA and proxy.
    pub fn release(self, asked: &Endpoint) -> Result<Credential, Problem> {
        // Tools wrap PEM differently, so the certificates are compared and not their text.
        let roots = |endpoint: &Endpoint| {
            endpoint
                .certificate_authority_data
                .as_ref()
                .map(|bundle| pem::certificates(&bundle.0).ok())
        };
        let same_address = Pin { ca_sha256: None, ..Pin::to(&self.endpoint) }.admit(asked).is_ok();
        if same_address && roots(&self.endpoint) == roots(asked) {
            return Ok(self.credential);
        }
        let message = "its kubeconfig is for another server, certificate authority or proxy than the one that is asked for";
        Err(Problem::new(Reason::PinMismatch, message))
    }
}

/// The checks of one stored kubeconfig.
struct Vetting {
    /// The words that start the cause of each problem.
    subject: String,
}

impl Vetting {
    fn read(&self, bytes: &[u8], context: Option<&str>) -> Result<StoredContext, Problem> {
        let file =
            parse(bytes).map_err(|error| self.flaw(&format!("cannot be parsed: {error}")))?;
        let (cluster, user) = self.choose(&file, context)?;
        self.check_settings(cluster, user)?;
        let ca = cluster.certificate_authority_data.as_deref();
        let ca = self.pem("certificate-authority", ca, cluster.certificate_authority.as_deref())?;
        let credential = self.credential(user)?;
        let endpoint = Endpoint {
            server: cluster.server.clone().ok_or_else(|| self.flaw("names no server"))?,
            certificate_authority_data: ca.map(|bundle| ByteString(bundle.into())),
            tls_server_name: cluster.tls_server_name.clone(),
            proxy_url: cluster.proxy_url.clone(),
            ..Default::default()
        };
        Ok(StoredContext { endpoint, credential })
    }

    /// The cluster and the user of `context`, or else of the current one.
    fn choose<'a>(
        &self,
        file: &'a Kubeconfig,
        context: Option<&str>,
    ) -> Result<(&'a Cluster, &'a AuthInfo), Problem> {
        if file.extensions.as_ref().is_some_and(|extensions| !extensions.is_empty()) {
            return Err(self.flaw("has extensions, which are not supported"));
        }
        let name = context.or(file.current_context.as_deref()).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| self.flaw("has no current context"))?;
        let context = context_named(file, name)
            .ok_or_else(|| self.flaw(&format!("has no context {name}")))?;
        Ok((
            cluster_of(file, context).ok_or_else(|| self.flaw("lacks its context's cluster"))?,
            user_of(file, context).ok_or_else(|| self.flaw("lacks its context's user"))?,
        ))
    }

    fn check_settings(&self, cluster: &Cluster, user: &AuthInfo) -> Result<(), Problem> {
        if cluster.insecure_skip_tls_verify == Some(true) {
            return Err(self
                .flaw("sets insecure-skip-tls-verify")
                .fix("give certificate-authority-data instead"));
        }
        if user.exec.is_some() || user.auth_provider.is_some() || user.token_file.is_some() {
            return Err(self
                .flaw("names a program or a file")
                .fix("exec, auth-provider and tokenFile are never followed"));
        }
        // Ignoring it would give the connection more permissions than the file means to.
        let has_groups = user.impersonate_groups.as_ref().is_some_and(|groups| !groups.is_empty());
        if user.impersonate.is_some() || has_groups {
            return Err(self
                .flaw("impersonates, which a credential cannot carry")
                .fix("store the other user's own"));
        }
        Ok(())
    }

    fn credential(&self, user: &AuthInfo) -> Result<Credential, Problem> {
        let chain = user.client_certificate_data.as_deref();
        let chain = self.pem("client-certificate", chain, user.client_certificate.as_deref())?;
        let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let certificate = match (chain, self.pem("client-key", key, user.client_key.as_deref())?) {
            (Some(chain), Some(key)) => Some(ClientCertificate { chain, key: key.into() }),
            (None, None) => None,
            _ => {
                return Err(self
                    .flaw("has a certificate without its key, or a key without its certificate"));
            }
        };
        let token = user.token.as_ref().map(ExposeSecret::expose_secret).unwrap_or_default();
        let token = parse_token(token.as_bytes(), &format!("{} has a token that", self.subject))?;
        if token.is_none() && certificate.is_none() {
            return Err(self.flaw("has no token and no certificate"));
        }
        Ok(Credential::new(token, certificate))
    }

    /// The text in `data`, the value of `<field>-data`. A `path` in its place is refused.
    fn pem(
        &self,
        field: &str,
        data: Option<&str>,
        path: Option<&str>,
    ) -> Result<Option<String>, Problem> {
        match data.filter(|data| !data.is_empty()) {
            Some(data) => {
                let flaw = |why| self.flaw(&format!("has a {field}-data that {why}"));
                let bytes = BASE64_STANDARD.decode(data.trim());
                let bytes = bytes.map_err(|_| flaw("is not base64 of PEM in UTF-8"))?;
                let text = lanyard_document::utf8(&bytes);
                Ok(Some(text.map_err(|error| flaw(error.cause).fix(error.fix))?.to_owned()))
            }
            None if path.is_some() => Err(self
                .flaw(&format!("names a file as its {field}"))
                .fix("store it inline, as `kubectl config view --flatten` does")),
            None => Ok(None),
        }
    }

    fn flaw(&self, why: &str) -> Problem {
        unavailable(format!("{} {why}", self.subject))
    }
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
        let vetting = Vetting { subject: "it".to_owned() };
        vetting.read(file.to_string().as_bytes(), None).map_err(|problem| problem.to_string())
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
            (
                json!({"certificate-authority-data": BASE64_STANDARD.encode("\u{feff}ca")}),
                token(),
                "byte order mark; store",
            ),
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
