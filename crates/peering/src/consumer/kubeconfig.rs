//! The kubeconfig Secret that an Identity yields. No I/O.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::config::{
    AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};
use lanyard_access::credential::KUBECONFIG_KEY;
use lanyard_api::liqo::{AuthParams, Identity, IdentityType};
use lanyard_runtime::{Key, Problem, Reason};

use crate::crypto::{Certificate, KeyPair};
use crate::names::{self, IDENTITY_TYPE, PEER, REMOTE_NAMESPACE, SLICE_NAME};

const CONTEXT: &str = "default-context";

/// The certificate of `params`, if it is for our key.
pub fn certificate(params: &AuthParams, keys: &KeyPair) -> Result<Certificate, Problem> {
    let pem = params.signed_crt.as_ref().ok_or_else(|| match params.aws_config {
        Some(_) => unusable("it is an IAM identity, which is not supported")
            .fix("peer under TolerateNoHandshake"),
        None => unusable("it has no signedCRT"),
    })?;
    let certificate = Certificate::parse(&pem.0).map_err(|why| unusable(&why))?;
    if certificate.key != *keys.public() {
        return Err(unusable("its certificate is for another key than this cluster's"));
    }
    Ok(certificate)
}

pub fn secret(identity: &Identity, provider: &str, keys: &KeyPair) -> Result<Secret, Problem> {
    let (spec, name) = (&identity.spec, identity.name_any());
    if spec.cluster_id.as_deref() != Some(provider) {
        let message = format!("its namespace is for {provider}, so spec.clusterID must say so too");
        return Err(Problem::new(Reason::InvalidTenant, message));
    }
    let type_ = spec.type_.ok_or_else(|| unusable("it has no type"))?;
    let params = spec.auth_params.as_ref().ok_or_else(|| unusable("it has no authParams"))?;
    certificate(params, keys)?;
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    // Some providers pad the CA with NULs.
    let ca = params.ca.iter().flat_map(|ca| ca.0.split(|&byte| byte == 0).take(1));
    let cluster = Cluster {
        server: Some(given(&params.api_server).ok_or_else(|| unusable("it has no apiServer"))?),
        certificate_authority_data: ca
            .filter(|ca| !ca.is_empty())
            .map(|ca| BASE64_STANDARD.encode(ca))
            .next(),
        proxy_url: given(&params.proxy_url),
        ..Default::default()
    };
    let user = AuthInfo {
        client_certificate_data: params
            .signed_crt
            .as_ref()
            .map(|pem| BASE64_STANDARD.encode(&pem.0)),
        client_key_data: Some(BASE64_STANDARD.encode(keys.private_pem()).into()),
        ..Default::default()
    };
    let context = Context {
        cluster: provider.to_owned(),
        user: Some(name.clone()),
        namespace: given(&spec.namespace),
        ..Default::default()
    };
    let file = Kubeconfig {
        api_version: Some("v1".into()),
        kind: Some("Config".into()),
        clusters: vec![NamedCluster {
            name: provider.into(),
            cluster: Some(cluster),
            ..Default::default()
        }],
        auth_infos: vec![NamedAuthInfo {
            name: name.clone(),
            auth_info: Some(user),
            ..Default::default()
        }],
        contexts: vec![NamedContext {
            name: CONTEXT.into(),
            context: Some(context),
            ..Default::default()
        }],
        current_context: Some(CONTEXT.into()),
        ..Default::default()
    };
    let text =
        serde_saphyr::to_string(&file).map_err(|_| unusable("it cannot be written as YAML"))?;

    let key = Key::new(Key::of(identity).namespace, names::kubeconfig_secret(&name));
    let type_name = format!("{type_:?}");
    let mut labels = vec![(PEER, provider), (IDENTITY_TYPE, &type_name)];
    labels.extend(names::label(identity, SLICE_NAME).map(|slice| (SLICE_NAME, slice)));
    let mut metadata = names::owned(&key, &labels, identity);
    let remote = spec.namespace.as_ref().filter(|_| type_ == IdentityType::ControlPlane);
    metadata.annotations = remote.map(|namespace| names::map(&[(REMOTE_NAMESPACE, namespace)]));
    let data = [(KUBECONFIG_KEY.to_owned(), ByteString(text.into_bytes()))];
    Ok(Secret { metadata, data: Some(data.into()), ..Default::default() })
}

fn unusable(why: &str) -> Problem {
    Problem::new(Reason::AuthParamsFailed, why)
}

#[cfg(test)]
mod tests {
    use lanyard_access::kubeconfig::StoredContext;
    use lanyard_api::liqo::IdentitySpec;

    use super::*;
    use crate::crypto::KeyType;

    #[test]
    fn a_padded_ca_is_read_and_another_keys_certificate_is_not() {
        let keys = KeyPair::generate(KeyType::Ed25519).unwrap();
        let signer = rcgen::KeyPair::from_pem(keys.private_pem()).unwrap();
        let pem = rcgen::CertificateParams::default().self_signed(&signer).unwrap().pem();
        let auth_params = Some(AuthParams {
            api_server: Some("https://p.example".into()),
            ca: Some(ByteString(format!("{pem}\0\0").into())),
            signed_crt: Some(ByteString(pem.clone().into())),
            ..Default::default()
        });
        let (cluster_id, type_) = (Some("p".into()), Some(IdentityType::ControlPlane));
        let identity =
            Identity::new("i", IdentitySpec { cluster_id, type_, auth_params, namespace: None });

        let stored =
            StoredContext::read(&secret(&identity, "p", &keys).unwrap(), KUBECONFIG_KEY, None);
        assert_eq!(stored.unwrap().endpoint.certificate_authority_data.unwrap().0, pem.as_bytes());
        let other = KeyPair::generate(KeyType::Ed25519).unwrap();
        assert_eq!(secret(&identity, "p", &other).unwrap_err().reason, Reason::AuthParamsFailed);
        assert_eq!(secret(&identity, "q", &keys).unwrap_err().reason, Reason::InvalidTenant);
    }
}
