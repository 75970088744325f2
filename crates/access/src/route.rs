//! The providers that find a credential in a Secret, shared by the operator and by the plugins.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::{Config, ResourceExt};
use lanyard_api::multicluster::{
    AccessProvider, ClusterProfile, ClusterProfileStatus, EXEC_EXTENSION, Endpoint, Extension,
};
use lanyard_runtime::names::{is_dns_label, is_dns_subdomain};
use lanyard_runtime::{Problem, Reason};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::credential::{self, Credential};
use crate::endpoint::{self, invalid};
use crate::kubeconfig::StoredContext;
use crate::pin::Pin;

/// The access provider that reads a token from a Secret.
pub const SECRET_READER: &str = "secretreader";

/// The access provider that reads a kubeconfig from a Secret.
pub const KUBECONFIG_READER: &str = "kubeconfig-secretreader";

/// The access provider that shows a short-lived token of the hub's.
pub const HUB_TOKEN: &str = "lanyard-token";

/// The providers that the operator has built in, in the order in which it prefers them.
pub const BUILT_IN: [&str; 3] = [SECRET_READER, KUBECONFIG_READER, HUB_TOKEN];

/// How a profile says its cluster is reached, by one of the [`BUILT_IN`] providers.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Where the cluster is.
    pub endpoint: Endpoint,
    /// The name of the credential Secret.
    pub credential: String,
    /// What is in that Secret.
    pub kind: CredentialKind,
}

/// What a credential Secret holds.
#[derive(Clone, Debug, PartialEq)]
pub enum CredentialKind {
    /// A token.
    Token,
    /// A kubeconfig.
    Kubeconfig {
        /// The Secret's namespace, if the profile asks for another than the caller's own.
        namespace: Option<String>,
        /// The key of the Secret's data that holds the kubeconfig.
        key: String,
        /// The context, if another than the current one.
        context: Option<String>,
    },
    /// Nothing secret: a pin, and the audience for a token of the hub's.
    HubToken,
}

/// Whether a token with no pin may be released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinning {
    /// A token with no pin is refused.
    Required,
    /// It is released, as by the stock plugin. A pin that is there is still obeyed.
    Optional,
}

/// The payload of the exec extension, for any of the three providers.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ExecSettings {
    #[serde(skip_serializing_if = "String::is_empty")]
    cluster_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    context: String,
}

impl Route {
    /// The route of `profile`, unless it has none or asks for something unsafe.
    pub fn of(profile: &ClusterProfile) -> Result<Self, Problem> {
        let offered = BUILT_IN
            .into_iter()
            .find_map(|name| Some((name, profile.provider(name)?.cluster.as_ref()?)));
        let (provider, endpoint) = offered.ok_or_else(|| {
            invalid(format!(
                "its status has no access provider among {} and those of the provider file",
                BUILT_IN.join(", ")
            ))
            .fix("have its manager publish one, or add its provider to that file")
        })?;
        Self::secure(provider, endpoint)
    }

    /// [`Route::by`], refusing an endpoint without checked TLS.
    pub(crate) fn secure(provider: &str, endpoint: &Endpoint) -> Result<Self, Problem> {
        endpoint::check_secure(endpoint)?;
        Self::by(provider, endpoint)
    }

    /// The route that `endpoint`'s exec extension describes for the provider called `provider`.
    pub fn by(provider: &str, endpoint: &Endpoint) -> Result<Self, Problem> {
        let settings = endpoint
            .extension(EXEC_EXTENSION)
            .and_then(|value| ExecSettings::deserialize(value).ok());
        let ExecSettings { cluster_name, name, key, namespace, context } =
            settings.unwrap_or_default();
        let needs = |what: &str| invalid(format!("its extension {EXEC_EXTENSION} needs {what}"));
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let (field, credential, kind) = match provider {
            KUBECONFIG_READER if key.is_empty() => return Err(needs("a key")),
            KUBECONFIG_READER if !namespace.is_empty() && !is_dns_label(&namespace) => {
                return Err(needs("a valid namespace, or none"));
            }
            KUBECONFIG_READER => (
                "name",
                name,
                CredentialKind::Kubeconfig {
                    namespace: given(namespace),
                    key,
                    context: given(context),
                },
            ),
            HUB_TOKEN => ("clusterName", cluster_name, CredentialKind::HubToken),
            _ => ("clusterName", cluster_name, CredentialKind::Token),
        };
        if !is_dns_subdomain(&credential) {
            return Err(needs(&format!("a {field} that names a Secret")));
        }
        Ok(Self { endpoint: endpoint.clone(), credential, kind })
    }

    /// The entry of a profile's status that gives this route.
    pub fn provider(&self) -> AccessProvider {
        let named = ExecSettings { cluster_name: self.credential.clone(), ..Default::default() };
        let (name, settings) = match self.kind.clone() {
            CredentialKind::Token => (SECRET_READER, named),
            CredentialKind::HubToken => (HUB_TOKEN, named),
            CredentialKind::Kubeconfig { namespace, key, context } => {
                let (namespace, context) =
                    (namespace.unwrap_or_default(), context.unwrap_or_default());
                (
                    KUBECONFIG_READER,
                    ExecSettings {
                        name: self.credential.clone(),
                        key,
                        namespace,
                        context,
                        ..Default::default()
                    },
                )
            }
        };
        let extension =
            Extension { name: EXEC_EXTENSION.to_owned(), extension: serde_json::json!(settings) };
        AccessProvider {
            name: name.to_owned(),
            cluster: Some(Endpoint { extensions: vec![extension], ..self.endpoint.clone() }),
        }
    }

    /// `status` with this route as its only built-in provider, and all else as it was.
    pub fn offered_in(&self, mut status: ClusterProfileStatus) -> ClusterProfileStatus {
        status.access_providers.retain(|provider| !BUILT_IN.contains(&provider.name.as_str()));
        status.access_providers.push(self.provider());
        status
    }

    /// The namespace of the credential Secret: `own`, or one of `allowed` if the profile asks.
    pub fn namespace<'a>(&'a self, own: &'a str, allowed: &[String]) -> Result<&'a str, Problem> {
        match &self.kind {
            CredentialKind::Kubeconfig { namespace: Some(asked), .. }
                if asked == own || allowed.contains(asked) =>
            {
                Ok(asked)
            }
            CredentialKind::Kubeconfig { namespace: Some(asked), .. } => Err(Problem::new(
                Reason::RefNotPermitted,
                format!("the profile asks for a Secret in namespace {asked}"),
            )
            .fix(format!("credentials are read from {own}, so move it there"))),
            _ => Ok(own),
        }
    }

    /// The credential in `secret`, if it may go to this route's endpoint and has not expired.
    ///
    /// For [`CredentialKind::HubToken`] the pin is checked and the credential is empty.
    pub fn release(
        &self,
        secret: &Secret,
        pinning: Pinning,
        now: Timestamp,
    ) -> Result<Credential, Problem> {
        let pins_itself = matches!(self.kind, CredentialKind::Kubeconfig { .. });
        if Pin::is_stated(secret.annotations()) || (pinning == Pinning::Required && !pins_itself) {
            Pin::check(secret, &self.endpoint)?;
        }
        let credential = match &self.kind {
            CredentialKind::Token => Credential::new(Some(credential::token(secret)?), None),
            CredentialKind::Kubeconfig { key, context, .. } => {
                StoredContext::read(secret, key, context.as_deref())?.release(&self.endpoint)?
            }
            CredentialKind::HubToken => Credential::default(),
        };
        credential.valid_at(now)
    }

    /// What the operator would [release](Self::release), even if it has expired. For reports, which
    /// show its end.
    pub fn inspect(&self, secret: &Secret) -> Result<Credential, Problem> {
        self.release(secret, Pinning::Required, Timestamp::MIN)
    }

    /// A client configuration for this route's endpoint, with `token` as its identity.
    pub fn config(&self, token: SecretString) -> Result<Config, Problem> {
        let mut config = endpoint::config(&self.endpoint)?;
        config.auth_info.token = Some(token);
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn provider(name: &str, server: &str, settings: Value) -> Value {
        let extensions = json!([{"name": EXEC_EXTENSION, "extension": settings}]);
        json!({"name": name, "cluster": {"server": server, "extensions": extensions}})
    }

    fn token(server: &str, credential: &str) -> Value {
        provider(SECRET_READER, server, json!({"clusterName": credential}))
    }

    fn route(status: Value) -> Result<Route, Problem> {
        let profile = json!({"metadata": {"name": "a"}, "spec": {"clusterManager": {"name": "m"}}, "status": status});
        Route::of(&serde_json::from_value(profile).unwrap())
    }

    #[test]
    fn access_providers_win_over_credential_providers() {
        let (old, new) = (token("https://a.example", "old"), token("https://a.example", "new"));
        assert_eq!(route(json!({"credentialProviders": [old]})).unwrap().credential, "old");
        let both = json!({"credentialProviders": [old], "accessProviders": [new]});
        assert_eq!(route(both).unwrap().credential, "new");
    }

    #[test]
    fn an_unsafe_profile_is_refused() {
        let mut unchecked = token("https://a.example", "a");
        unchecked["cluster"]["insecure-skip-tls-verify"] = json!(true);
        let kubeconfig = |settings| provider(KUBECONFIG_READER, "https://a.example", settings);
        let cases = [
            (json!({"name": "another"}), "no access provider"),
            (json!({"name": SECRET_READER}), "no access provider"),
            (token("http://a.example", "a"), "https"),
            (token("https://user@a.example", "a"), "no user"),
            (token("https://a.example", "../../kube-system/secrets/x"), "clusterName"),
            (token("https://a.example", ""), "clusterName"),
            (kubeconfig(json!({"name": "a"})), "a key"),
            (kubeconfig(json!({"name": "a", "key": "k", "namespace": "../x"})), "namespace"),
            (unchecked, "insecure-skip-tls-verify"),
        ];
        for (provider, expected) in cases {
            let problem = route(json!({"accessProviders": [provider]})).unwrap_err();
            assert!(problem.to_string().contains(expected), "{problem}");
        }
    }

    #[test]
    fn another_namespace_must_be_on_the_readers_own_list() {
        let entry = provider(
            KUBECONFIG_READER,
            "https://a.example",
            json!({"name": "a", "key": "k", "namespace": "other"}),
        );
        let route = route(json!({"accessProviders": [entry]})).unwrap();
        assert_eq!(json!(route.provider()), entry);
        assert_eq!(route.namespace("own", &[]).unwrap_err().reason, Reason::RefNotPermitted);
        assert_eq!(route.namespace("own", &["other".into()]), Ok("other"));
    }

    #[test]
    fn a_pin_is_always_obeyed_and_may_be_demanded() {
        let route = route(json!({"accessProviders": [token("https://a.example", "a")]})).unwrap();
        // The annotations, then whether the token is released where a pin is optional and required.
        let cases = [
            (json!({}), [true, false]),
            (json!({"lanyard.dev/server": "https://a.example"}), [true, true]),
            (json!({"lanyard.dev/server": "https://b.example"}), [false, false]),
            (json!({"lanyard.dev/ca-sha256": "half a pin"}), [false, false]),
        ];
        for (annotations, expected) in cases {
            let secret = serde_json::from_value(
                json!({"metadata": {"annotations": annotations}, "data": {"token": "dA=="}}),
            )
            .unwrap();
            let released = [Pinning::Optional, Pinning::Required]
                .map(|pinning| route.release(&secret, pinning, Timestamp::MIN).is_ok());
            assert_eq!(released, expected, "{annotations}");
        }
    }
}
