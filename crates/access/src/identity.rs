//! Whether two ClusterProfiles name one cluster. No I/O.

use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::digest::Digest;
use url::Url;

/// What tells a cluster from others, whatever its profile is called. Any part may be unknown.
#[derive(Clone, Debug, Default)]
pub struct ClusterIdentity {
    /// The UID of its `kube-system`, which `cluster add` records.
    id: Option<String>,
    /// Of its URL and its proxy, since private addresses repeat.
    address: Option<Digest>,
    /// One gateway can serve several clusters, each under a TLS server name of its own.
    server_name: Option<String>,
    ca: Option<Digest>,
}

/// How two identities compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// They have one ID or one address.
    Same,
    /// Their IDs differ.
    Different,
    /// Their CAs differ. A cluster behind a gateway can still have two.
    ProbablyDifferent,
    /// Nothing tells.
    Unknown,
}

impl ClusterIdentity {
    /// The identity of the cluster with `id` at `endpoint`.
    pub fn new(id: Option<&str>, endpoint: Option<&Endpoint>) -> Self {
        let address = endpoint.and_then(|endpoint| {
            let server = Url::parse(&endpoint.server).ok()?;
            let proxy = endpoint.proxy_url.as_deref().unwrap_or_default();
            Some(Digest::of_parts([server.as_str(), proxy].map(|url| url.trim_end_matches('/'))))
        });
        let ca = endpoint.and_then(|endpoint| endpoint.certificate_authority_data.as_ref());
        Self {
            id: id.map(str::to_owned),
            address,
            server_name: endpoint.and_then(|endpoint| endpoint.tls_server_name.clone()),
            ca: ca.map(|pem| Digest::of(pem.0.trim_ascii())),
        }
    }

    /// How this compares with `other`.
    pub fn likeness(&self, other: &Self) -> Likeness {
        let ids = agree(&self.id, &other.id);
        let same_address = agree(&self.address, &other.address) == Some(true)
            && agree(&self.server_name, &other.server_name) != Some(false);
        if ids == Some(true) || same_address {
            Likeness::Same
        } else if ids == Some(false) {
            Likeness::Different
        } else if agree(&self.ca, &other.ca) == Some(false) {
            Likeness::ProbablyDifferent
        } else {
            Likeness::Unknown
        }
    }
}

fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> Option<bool> {
    Some(one.as_ref()? == other.as_ref()?)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    fn endpoint(server: &str, ca: &str) -> Endpoint {
        let certificate_authority_data = Some(ByteString(ca.into()));
        Endpoint { server: server.into(), certificate_authority_data, ..Default::default() }
    }

    #[test]
    fn a_cluster_is_known_by_its_id_or_its_address() {
        use Likeness::*;
        let east = ClusterIdentity::new(Some("1"), Some(&endpoint("https://east.example", "ca")));
        let proxied = Endpoint {
            proxy_url: Some("https://proxy.example".into()),
            ..endpoint("https://east.example", "other")
        };
        let cases = [
            ("moved", Some("1"), Some(endpoint("https://new.example", "other")), Same),
            ("respelled", None, Some(endpoint("https://EAST.example:443/", "ca")), Same),
            ("another ID", Some("2"), Some(endpoint("https://west.example", "ca")), Different),
            (
                "another CA",
                None,
                Some(endpoint("https://west.example", "other")),
                ProbablyDifferent,
            ),
            ("another network", None, Some(proxied), ProbablyDifferent),
            ("one CA", None, Some(endpoint("https://10.0.0.1", "ca\n")), Unknown),
            ("nothing known", None, None, Unknown),
        ];
        for (case, id, endpoint, expected) in cases {
            let other = ClusterIdentity::new(id, endpoint.as_ref());
            assert_eq!(
                (east.likeness(&other), other.likeness(&east)),
                (expected, expected),
                "{case}"
            );
        }
        let [one, other] = ["one", "other"].map(|name| {
            let gateway = endpoint("https://gateway.example", "ca");
            ClusterIdentity::new(
                None,
                Some(&Endpoint { tls_server_name: Some(name.into()), ..gateway }),
            )
        });
        assert_eq!(one.likeness(&other), Unknown);
        assert_eq!(ClusterIdentity::default().likeness(&ClusterIdentity::default()), Unknown);
    }
}
