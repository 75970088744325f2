//! `lanyard credential trust`: what another cluster needs in order to accept the hub's tokens.

use anyhow::{Context, Result};
use lanyard_net::pem::{self, Label};
use lanyard_runtime::names::{account_user, is_dns_label, is_dns_subdomain};
use lanyard_runtime::{Kube, UsageError};
use serde::{Deserialize, Serialize};

use super::token::check_audience;
use crate::kubeconfig::KubeconfigChoice;

/// Kubernetes reads this version from 1.30 on. With `v1`, a server before 1.34 does not start.
const API_VERSION: &str = "apiserver.config.k8s.io/v1beta1";

const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

/// The claim that holds a ServiceAccount's user name.
const SUBJECT: &str = "sub";

/// Which of the hub's tokens the other cluster is to accept.
pub struct TrustOptions {
    /// The audience that they must have.
    pub audience: String,
    /// What the other cluster puts before the hub's user names.
    pub username_prefix: String,
    /// The only user to accept. With `None`, every ServiceAccount of the hub.
    pub subject: Option<String>,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AuthenticationConfiguration {
    api_version: &'static str,
    kind: &'static str,
    jwt: [Authenticator; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Authenticator {
    issuer: Issuer,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    claim_validation_rules: Vec<ClaimRule>,
    claim_mappings: ClaimMappings,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Issuer {
    url: String,
    #[serde(rename = "discoveryURL", skip_serializing_if = "Option::is_none")]
    discovery_url: Option<String>,
    audiences: [String; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate_authority: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClaimRule {
    claim: &'static str,
    required_value: String,
}

#[derive(Serialize)]
struct ClaimMappings {
    username: PrefixedClaim,
}

#[derive(Serialize)]
struct PrefixedClaim {
    claim: &'static str,
    prefix: String,
}

/// The other cluster's AuthenticationConfiguration, under a comment that says how to use it.
pub async fn trust(hub: &KubeconfigChoice, options: TrustOptions) -> Result<String> {
    let TrustOptions { audience, username_prefix, subject } = options;
    let config = hub.config().await?;
    let server = config.cluster_url.to_string();
    let certificate_authority = config.root_cert.as_deref().map(to_pem);
    let discovery = Kube::new(config)?.get_path::<Discovery>(DISCOVERY_PATH).await;
    let Discovery { issuer, jwks_uri } = discovery.context("the hub's issuer is not known")?;
    for own in [&server, &issuer] {
        check_audience(&audience, own).map_err(|error| UsageError(error.to_string()))?;
    }

    let advice = advice(&jwks_uri, &username_prefix, subject.as_deref(), &hub.flags());
    let rule = subject.map(|required_value| ClaimRule { claim: SUBJECT, required_value });
    let authenticator = Authenticator {
        issuer: Issuer {
            discovery_url: discovery_url(&issuer, &server),
            url: issuer,
            audiences: [audience],
            certificate_authority,
        },
        claim_validation_rules: Vec::from_iter(rule),
        claim_mappings: ClaimMappings {
            username: PrefixedClaim { claim: SUBJECT, prefix: username_prefix },
        },
    };
    let yaml = serde_saphyr::to_string(&AuthenticationConfiguration {
        api_version: API_VERSION,
        kind: "AuthenticationConfiguration",
        jwt: [authenticator],
    })?;
    let comment = String::from_iter(advice.lines().map(|line| format!("# {line}\n")));
    Ok(comment + yaml.trim_end())
}

fn advice(jwks_uri: &str, prefix: &str, subject: Option<&str>, hub_flags: &[String]) -> String {
    let hub_flags = String::from_iter(hub_flags.iter().map(|flag| format!(" {flag}")));
    let subject = subject.unwrap_or("system:serviceaccount:NAMESPACE:NAME");
    format!(
        "Give this file to the other cluster's kube-apiserver with --authentication-config,\n\
         and bind roles there to the user {prefix}{subject}.\n\
         That server reads the hub's public keys with no credential, so run on the hub:\n  \
         kubectl create clusterrolebinding issuer-discovery \\\n    \
         --clusterrole=system:service-account-issuer-discovery --group=system:unauthenticated{hub_flags}\n\
         It must reach {jwks_uri} and trust its certificate.\n\
         If it cannot, set --service-account-jwks-uri on the hub's kube-apiserver."
    )
}

/// An issuer such as `https://kubernetes.default.svc` would lead the other cluster to itself.
fn discovery_url(issuer: &str, server: &str) -> Option<String> {
    let server = server.trim_end_matches('/');
    (issuer.trim_end_matches('/') != server).then(|| format!("{server}{DISCOVERY_PATH}"))
}

fn to_pem(certificates: &[Vec<u8>]) -> String {
    Vec::from_iter(certificates.iter().map(|der| pem::encode(Label::Certificate, der))).join("\n")
}

/// Reads the prefix of the hub's user names.
///
/// Without a prefix of its own, an account of the hub would pass for the other cluster's.
pub fn parse_username_prefix(text: &str) -> Result<String, &'static str> {
    let distinct = !text.is_empty() && !text.starts_with("system:");
    distinct.then(|| text.to_owned()).ok_or("it must not be empty, or start with system:")
}

/// Reads a ServiceAccount as `NAMESPACE/NAME`, and gives its user name.
pub fn parse_subject(account: &str) -> Result<String, &'static str> {
    let parts = account
        .split_once('/')
        .filter(|(namespace, name)| is_dns_label(namespace) && is_dns_subdomain(name));
    let (namespace, name) = parts.ok_or("write it as NAMESPACE/NAME")?;
    Ok(account_user(namespace, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discovery_is_at_the_hub_when_the_issuer_is_not() {
        let hub = "https://hub.example/";
        assert_eq!(discovery_url("https://hub.example", hub), None);
        let url = discovery_url("https://kubernetes.default.svc", hub).unwrap();
        assert_eq!(url, "https://hub.example/.well-known/openid-configuration");
    }

    #[test]
    fn the_hubs_users_cannot_pass_for_local_ones() {
        assert_eq!(
            ["hub:", "", "system:"].map(|prefix| parse_username_prefix(prefix).is_ok()),
            [true, false, false]
        );
    }
}
