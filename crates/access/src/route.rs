//! From a ClusterProfile to an endpoint that is safe to call, and the name of its credential.

use kube::Config;
use kube::config::AuthInfo;
use lanyard_api::multicluster::{ClusterProfile, EXEC_EXTENSION, Endpoint};
use lanyard_runtime::names::is_dns_subdomain;
use lanyard_runtime::{Problem, Reason};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

/// The access provider that reads a token from a Secret.
pub const SECRET_READER: &str = "secretreader";

/// The payload of a `secretreader` entry's exec extension.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretReaderConfig {
    /// The name of the credential Secret.
    pub cluster_name: String,
}

/// How a profile says its cluster is reached.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Where the cluster is.
    pub endpoint: Endpoint,
    /// The name of the credential Secret, in the operator's namespace.
    pub credential: String,
}

impl Route {
    /// The route of `profile`, unless it has none or asks for something unsafe.
    pub fn of(profile: &ClusterProfile) -> Result<Self, Problem> {
        let endpoint =
            profile.provider(SECRET_READER).and_then(|provider| provider.cluster.clone());
        let endpoint = endpoint.ok_or_else(|| {
            invalid(format!(
                "its status has no access provider {SECRET_READER}; run `lanyard cluster add`"
            ))
        })?;
        let config = endpoint
            .extension(EXEC_EXTENSION)
            .and_then(|it| SecretReaderConfig::deserialize(it).ok());
        let credential =
            config.map(|config| config.cluster_name).filter(|name| is_dns_subdomain(name));
        let credential = credential.ok_or_else(|| {
            invalid(format!(
                "its extension {EXEC_EXTENSION} needs a clusterName that names a Secret"
            ))
        })?;
        if endpoint.insecure_skip_tls_verify == Some(true) {
            return Err(invalid(
                "it sets insecure-skip-tls-verify; give certificate-authority-data instead",
            ));
        }
        let plain = |url: &Url| {
            url.username().is_empty() && url.password().is_none() && url.query().is_none()
        };
        if !Url::parse(&endpoint.server).is_ok_and(|url| url.scheme() == "https" && plain(&url)) {
            return Err(invalid("its server must be an https URL with no user and no query"));
        }
        Ok(Self { endpoint, credential })
    }

    /// A client configuration, built field by field so that a profile can name no program or file.
    pub fn config(&self, token: SecretString) -> Result<Config, Problem> {
        // The pin was checked on the parsed URL, so the connection uses that parser's reading too.
        let uri = |field: &str, url: &str| {
            let parsed =
                Url::parse(url).ok().and_then(|url| url.as_str().parse::<http::Uri>().ok());
            parsed.ok_or_else(|| invalid(format!("its {field} is not a URL")))
        };
        let Endpoint { server, certificate_authority_data, tls_server_name, proxy_url, .. } =
            &self.endpoint;
        let proxy_url = proxy_url.as_deref().filter(|url| !url.is_empty());
        let mut config = Config::new(uri("server", server)?);
        config.root_cert =
            certificate_authority_data.as_ref().map(|pem| certificates(&pem.0)).transpose()?;
        config.tls_server_name = tls_server_name.clone().filter(|name| !name.is_empty());
        config.proxy_url = proxy_url.map(|url| uri("proxy-url", url)).transpose()?;
        config.auth_info = AuthInfo { token: Some(token), ..Default::default() };
        Ok(config)
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, Problem> {
    let parsed: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(pem).map(|der| der.map(|der| der.to_vec())).collect();
    let found = parsed.ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| invalid("its certificate-authority-data is not a certificate in PEM"))
}

fn invalid(why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::InvalidProfile, format!("the ClusterProfile cannot be used: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn provider(server: &str, credential: &str) -> Value {
        let extensions =
            json!([{"name": EXEC_EXTENSION, "extension": {"clusterName": credential}}]);
        json!({"name": SECRET_READER, "cluster": {"server": server, "extensions": extensions}})
    }

    fn route(status: Value) -> Result<Route, Problem> {
        let profile =
            json!({"metadata": {}, "spec": {"clusterManager": {"name": "m"}}, "status": status});
        Route::of(&serde_json::from_value(profile).unwrap())
    }

    #[test]
    fn access_providers_win_over_credential_providers() {
        let (old, new) =
            (provider("https://a.example", "old"), provider("https://a.example", "new"));
        assert_eq!(route(json!({"credentialProviders": [old]})).unwrap().credential, "old");
        let both = json!({"credentialProviders": [old], "accessProviders": [new]});
        assert_eq!(route(both).unwrap().credential, "new");
    }

    #[test]
    fn an_unsafe_profile_is_refused() {
        let mut unchecked = provider("https://a.example", "a");
        unchecked["cluster"]["insecure-skip-tls-verify"] = json!(true);
        let cases = [
            (json!({"name": "another"}), "no access provider"),
            (json!({"name": SECRET_READER}), "no access provider"),
            (provider("http://a.example", "a"), "https"),
            (provider("https://user@a.example", "a"), "no user"),
            (provider("https://a.example", "../../kube-system/secrets/x"), "clusterName"),
            (unchecked, "insecure-skip-tls-verify"),
        ];
        for (provider, expected) in cases {
            let problem = route(json!({"accessProviders": [provider]})).unwrap_err();
            assert!(problem.to_string().contains(expected), "{problem}");
        }
    }
}
