//! The annotations that tie a stored credential to one server.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::multicluster::Endpoint;
use lanyard_net::pem::certificates;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason};
use url::Url;

use crate::credential::{self, BACKUP_LABEL, CA_KEY, CLUSTER_LABEL, TLS_SERVER_NAME_ANNOTATION};

const SERVER: &str = "lanyard.dev/server";
const CA_SHA256: &str = "lanyard.dev/ca-sha256";
const PROXY_URL: &str = "lanyard.dev/proxy-url";

/// Where a credential may be sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    /// The server's URL.
    pub server: String,
    /// The SHA-256 of the CA's PEM text. Without it, [`Pin::check`] goes by the Secret's own CA.
    pub ca_sha256: Option<String>,
    /// The proxy. Without it there must be none: a proxy and a CA of the profile's choosing would
    /// put its author in the middle of the connection.
    pub proxy_url: Option<String>,
}

impl Pin {
    /// The tightest pin that admits `endpoint`.
    pub fn to(endpoint: &Endpoint) -> Self {
        Self {
            server: endpoint.server.clone(),
            ca_sha256: endpoint
                .certificate_authority_data
                .as_ref()
                .map(|pem| Digest::of(&pem.0).hex()),
            proxy_url: endpoint.proxy_url.clone().filter(|url| !url.is_empty()),
        }
    }

    /// The pin in a Secret's annotations.
    pub fn read(annotations: &BTreeMap<String, String>) -> Result<Self, Problem> {
        let value = |key| annotations.get(key).map(|value: &String| value.trim().to_owned());
        let server = value(SERVER).ok_or_else(|| {
            mismatch("it is not pinned")
                .fix(format!("annotate it {SERVER}=<the URL of its cluster>"))
        })?;
        Ok(Self { server, ca_sha256: value(CA_SHA256), proxy_url: value(PROXY_URL) })
    }

    /// Whether a Secret's annotations hold any part of a pin.
    pub fn is_stated(annotations: &BTreeMap<String, String>) -> bool {
        [SERVER, CA_SHA256, PROXY_URL].iter().any(|key| annotations.contains_key(*key))
    }

    /// The endpoint that `secret` is pinned to, with the CA that it keeps beside its token.
    pub fn endpoint(secret: &Secret) -> Result<Endpoint, Problem> {
        let pin = Self::read(secret.annotations())?;
        let endpoint = Endpoint {
            server: pin.server.clone(),
            proxy_url: pin.proxy_url.clone(),
            certificate_authority_data: credential::value(secret, CA_KEY)
                .map(|pem| ByteString(pem.into())),
            tls_server_name: secret.annotations().get(TLS_SERVER_NAME_ANNOTATION).cloned(),
            ..Default::default()
        };
        if !pin.server.starts_with("https://") || Url::parse(&pin.server).is_err() {
            return Err(mismatch(format!("its annotation {SERVER} must be an https URL")));
        }
        let differs = |_| {
            mismatch(format!("its annotation {CA_SHA256} must be the SHA-256 of its key {CA_KEY}"))
        };
        pin.admit(&endpoint).map_err(differs)?;
        Ok(endpoint)
    }

    /// The annotations that state this pin.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        let fields = self.fields().into_iter();
        fields.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    /// Each annotation that a pin can have, with its value in this one.
    pub(crate) fn fields(&self) -> [(&'static str, Option<String>); 3] {
        [
            (SERVER, Some(self.server.clone())),
            (CA_SHA256, self.ca_sha256.clone()),
            (PROXY_URL, self.proxy_url.clone()),
        ]
    }

    /// Allows or refuses sending the credential in `secret` to `endpoint`.
    ///
    /// A Secret that has a CA and no digest is pinned to that CA. One from which Lanyard publishes
    /// a profile, and which has neither, is pinned to the system's CAs.
    pub fn check(secret: &Secret, endpoint: &Endpoint) -> Result<(), Problem> {
        let pin = Self::read(secret.annotations())?;
        pin.admit(endpoint)?;
        let own = credential::value(secret, CA_KEY).filter(|pem| !pem.trim_ascii().is_empty());
        let asked = endpoint.certificate_authority_data.as_ref();
        let is_published =
            [CLUSTER_LABEL, BACKUP_LABEL].iter().any(|label| secret.labels().contains_key(*label));
        match own.filter(|_| pin.ca_sha256.is_none()) {
            Some(own) if !asked.is_some_and(|asked| is_within(&asked.0, own)) => {
                Err(mismatch(format!(
                    "the profile names another certificate authority than the key {CA_KEY} holds"
                ))
                .fix("correct the profile, or the credential if the cluster's CA has changed"))
            }
            None if pin.ca_sha256.is_none() && is_published && asked.is_some() => Err(mismatch(
                "the profile names a certificate authority, and the credential has none",
            )
            .fix(format!("add it under the key {CA_KEY}"))),
            _ => Ok(()),
        }
    }

    /// Allows or refuses sending the credential to `endpoint`.
    pub fn admit(&self, endpoint: &Endpoint) -> Result<(), Problem> {
        if endpoint.insecure_skip_tls_verify == Some(true) {
            return Err(mismatch("a pinned credential is not sent with insecure-skip-tls-verify")
                .fix("give the cluster's CA"));
        }
        let asked = Self::to(endpoint);
        let differing = if !same_url(&self.server, &asked.server) {
            Some(("server", SERVER))
        } else if self
            .ca_sha256
            .as_ref()
            .is_some_and(|ca| Some(ca.to_ascii_lowercase()) != asked.ca_sha256)
        {
            Some(("certificate authority", CA_SHA256))
        } else if self.proxy_url != asked.proxy_url {
            Some(("proxy", PROXY_URL))
        } else {
            None
        };
        differing.map_or(Ok(()), |(what, annotation)| {
            Err(mismatch(format!(
                "the profile names another {what} than the annotation {annotation} does"
            ))
            .fix("correct the profile, or the credential if the cluster has moved"))
        })
    }
}

/// Whether each certificate of one PEM text is in `bundle`, however the two are laid out.
fn is_within(pem: &[u8], bundle: &[u8]) -> bool {
    let parsed = certificates(pem).ok().zip(certificates(bundle).ok());
    pem == bundle
        || parsed
            .is_some_and(|(some, all)| some.iter().all(|certificate| all.contains(certificate)))
}

fn same_url(one: &str, other: &str) -> bool {
    let parse = |url: &str| Url::parse(url.trim_end_matches('/')).ok();
    parse(one).is_some_and(|one| Some(one) == parse(other))
}

fn mismatch(cause: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::PinMismatch, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(server: &str, ca: Option<&str>) -> Endpoint {
        let certificate_authority_data = ca.map(|ca| ByteString(ca.into()));
        Endpoint { server: server.into(), certificate_authority_data, ..Default::default() }
    }

    #[test]
    fn a_credential_goes_only_where_it_is_pinned() {
        let east = endpoint("https://east.example", Some("ca"));
        let pin = Pin::read(&Pin::to(&east).annotations()).unwrap();
        let cases = [
            (east.clone(), true),
            (endpoint("https://EAST.example:443/", Some("ca")), true),
            (endpoint("https://east.example:6443", Some("ca")), false),
            (endpoint("https://east.example.evil.example", Some("ca")), false),
            (endpoint("https://east.example@evil.example", Some("ca")), false),
            (endpoint("https://east.example/other/cluster", Some("ca")), false),
            (endpoint("https://east.example", Some("another ca")), false),
            (endpoint("https://east.example", None), false),
            (Endpoint { proxy_url: Some("http://proxy.example".into()), ..east }, false),
        ];
        for (asked, admitted) in cases {
            assert_eq!(pin.admit(&asked).is_ok(), admitted, "{asked:?}");
        }
    }

    #[test]
    fn a_secret_with_a_ca_and_no_digest_is_pinned_to_that_ca() {
        let [old, new, other] = [(); 3].map(|()| {
            let key = rcgen::KeyPair::generate().unwrap();
            rcgen::CertificateParams::default().self_signed(&key).unwrap().pem()
        });
        let data = [(CA_KEY.to_owned(), ByteString(format!("{old}{new}").into()))];
        let mut secret = Secret { data: Some(data.into()), ..Default::default() };
        secret.annotations_mut().insert(SERVER.into(), "https://east.example".into());
        let cases = [
            (Some(format!("{old}{new}")), true),
            (Some(format!("\n{new}\n")), true),
            (Some(format!("{new}{other}")), false),
            (Some(other), false),
            (None, false),
        ];
        for (ca, admitted) in cases {
            let asked = endpoint("https://east.example", ca.as_deref());
            assert_eq!(Pin::check(&secret, &asked).is_ok(), admitted, "{ca:?}");
        }

        secret.data = None;
        let with_ca = endpoint("https://east.example", Some(&old));
        assert_eq!(Pin::check(&secret, &with_ca), Ok(()));
        secret.labels_mut().insert(CLUSTER_LABEL.into(), "east".into());
        assert!(Pin::check(&secret, &with_ca).is_err());
        assert_eq!(Pin::check(&secret, &endpoint("https://east.example", None)), Ok(()));
    }

    #[test]
    fn the_ca_pin_is_optional_and_the_server_pin_is_not() {
        let pin = Pin::read(&[(SERVER.into(), "https://east.example".into())].into()).unwrap();
        assert_eq!(pin.admit(&endpoint("https://east.example", Some("any"))), Ok(()));
        assert_eq!(Pin::read(&BTreeMap::new()).unwrap_err().reason, Reason::PinMismatch);
    }
}
