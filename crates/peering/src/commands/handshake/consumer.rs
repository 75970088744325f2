//! The consumer's steps: the request, and putting the grant to use.

use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_access::credential::value;
use lanyard_access::enrolment::check_endpoint;
use lanyard_access::kubeconfig;
use lanyard_api::liqo::{AuthParams, Identity, IdentitySpec, IdentityType, ResourceSlice};
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::names::is_dns_label;
use lanyard_runtime::{Key, Kube};

use super::checks::{check_addressee, usable};
use crate::commands::messages::{Grant, Invitation, Message, Request};
use crate::crypto::{KeyPair, Subject, is_nonce};
use crate::names;
use crate::objects::{self, CONTROL_PLANE, KUBECONFIG, NONCE, SIGNATURE};
use crate::side::{Role, STARTING, Side, check_distinct};
use crate::wait::{Deadline, Progress};

/// The cluster's keys, unless it cannot have a handshake with `provider`.
pub async fn check(side: &Side, provider: &str) -> Result<KeyPair> {
    check_distinct(&side.id, provider)?;
    let labels = format!("{}={CONTROL_PLANE},{}={provider}", names::IDENTITY_TYPE, names::PEER);
    for secret in side.list::<Secret>(None, &labels).await? {
        if !secret.owner_references().iter().any(|owner| owner.kind == Identity::kind(&())) {
            bail!(
                "Secret {} is a credential for {provider} already, and a second would block both; \
                 delete it to have a handshake",
                Key::of(&secret)
            );
        }
    }
    let key = Key::new(&side.namespace, names::KEYS_SECRET);
    let look = async || {
        let Some(secret) = side.kube.get::<Secret>(&key).await? else {
            let hint = objects::operator_hint(Role::Consumer.module());
            return Ok(Progress::Pending(format!("there is no Secret {key}; {hint}")));
        };
        let keys = KeyPair::parse(value(&secret, "privateKey").unwrap_or_default());
        keys.map(Progress::Done).map_err(|why| anyhow!("Secret {key} cannot be used: {why}"))
    };
    side.wait_for(Deadline::after(STARTING), "the cluster's keys", look).await
}

/// How far the operator is with signing one nonce.
pub(super) enum Signing {
    /// The Secret is for another nonce or key.
    Stale,
    Pending,
    Signed(ByteString),
}

impl Signing {
    pub(super) fn of(secret: &Secret, nonce: &[u8], keys: &KeyPair) -> Self {
        match value(secret, SIGNATURE) {
            _ if value(secret, NONCE) != Some(nonce) => Self::Stale,
            None => Self::Pending,
            Some(signature) if keys.public().verifies(nonce, signature) => {
                Self::Signed(ByteString(signature.to_vec()))
            }
            Some(_) => Self::Stale,
        }
    }
}

/// The cluster's keys, unless it cannot answer `invitation`.
pub(super) async fn check_invitation(
    side: &Side,
    invitation: &Message<Invitation>,
) -> Result<KeyPair> {
    check_addressee(invitation, side, Role::Consumer)?;
    let nonce = invitation.spec.nonce.as_bytes();
    ensure!(is_nonce(nonce), "the invitation holds no nonce; ask for a new one");
    check(side, &invitation.provider).await
}

/// Has the operator sign an invitation's nonce.
pub async fn request(
    side: &Side,
    invitation: &Message<Invitation>,
    namespace: Option<&str>,
    deadline: Deadline,
) -> Result<Message<Request>> {
    let keys = check_invitation(side, invitation).await?;
    let (provider, nonce) = (&invitation.provider, invitation.spec.nonce.as_bytes());
    let namespace = side.ensure_namespace(provider, namespace, deadline).await?;

    let key = Key::new(namespace, names::SIGNED_NONCE_SECRET);
    let mark = (names::SIGNED_NONCE_LABEL, "true");
    let unsigned = objects::secret(&key, provider, mark, &[(NONCE, nonce)]);
    let look = async || {
        let Some(mut secret) = side.kube.get::<Secret>(&key).await? else {
            return Ok(side.why(&side.kube.create(&unsigned).await?, Role::Consumer).await);
        };
        match Signing::of(&secret, nonce, &keys) {
            Signing::Signed(signature) => return Ok(Progress::Done(signature)),
            Signing::Pending => {}
            Signing::Stale => {
                secret.labels_mut().extend(unsigned.labels().clone());
                secret.data.clone_from(&unsigned.data);
                side.kube.replace(&secret).await?;
            }
        }
        Ok(side.why(&secret, Role::Consumer).await)
    };
    let signature = side.wait_for(deadline, "the nonce to be signed", look).await?;
    request_of(side, provider, &keys, signature)
}

pub(super) fn request_of(
    side: &Side,
    provider: &str,
    keys: &KeyPair,
    signature: ByteString,
) -> Result<Message<Request>> {
    let csr = keys.request(&Subject::control_plane(&side.id)).map_err(anyhow::Error::msg)?;
    let request =
        Request { public_key: keys.public().pem(), csr: String::from_utf8(csr)?, signature };
    Ok(Message::new(&side.id, provider, request))
}

/// The Identity to make from a grant that has been checked.
pub struct Acceptance {
    /// The control-plane Identity.
    pub key: Key,
    spec: IdentitySpec,
    expires: Timestamp,
}

/// Refuses a grant that answers no request of this cluster.
pub async fn check_grant(side: &Side, grant: &Message<Grant>) -> Result<Acceptance> {
    check_addressee(grant, side, Role::Consumer)?;
    let provider = &grant.provider;
    let keys = check(side, provider).await?;
    let expires = usable(grant.spec.certificate.as_bytes(), &side.id, keys.public())
        .map_err(|why| {
            anyhow!("the grant's certificate is of no use, as {why}; ask for a new one")
        })?
        .not_after;
    let spec = identity_spec(grant).context("the grant cannot be used")?;
    let namespace = side.tenant_namespace(provider).await?.with_context(|| {
        format!("this cluster made no request to {provider}; start with an invitation from there")
    })?;
    let key = Key::new(namespace.name_any(), names::control_plane_identity(provider));
    Ok(Acceptance { key, spec, expires })
}

/// Makes the Identity, waits until its kubeconfig works on the provider.
pub async fn accept(
    side: &Side,
    grant: &Message<Grant>,
    deadline: Deadline,
) -> Result<Established> {
    let Acceptance { key, spec, expires } = check_grant(side, grant).await?;
    let (provider, api_server) = (&grant.provider, &grant.spec.api_server);
    let write = async || {
        Ok(Progress::Done(match side.kube.get::<Identity>(&key).await? {
            Some(identity) if identity.spec == spec => identity,
            Some(identity) => {
                side.kube.replace(&Identity { spec: spec.clone(), ..identity }).await?
            }
            None => {
                let metadata = names::labelled(&key, &[(names::PEER, provider)]);
                side.kube.create(&Identity { metadata, spec: spec.clone(), status: None }).await?
            }
        }))
    };
    let identity = side.wait_for(deadline, "the Identity", write).await?;

    let secret = Key::new(&key.namespace, names::kubeconfig_secret(&key.name));
    let look = async || {
        let secret = side.kube.get::<Secret>(&secret).await?;
        let Some(secret) = secret.filter(|secret| objects::credential(secret).is_ok()) else {
            return Ok(side.why(&identity, Role::Consumer).await);
        };
        let (kube, namespace) = connect(&secret).await?;
        Ok(match kube.list::<PartialObjectMeta<ResourceSlice>>(Some(&namespace), "").await {
            Ok(_) => Progress::Done(()),
            Err(error) => Progress::Pending(format!(
                "it does not work at {api_server}: {error}; `lanyard peering status` tells more"
            )),
        })
    };
    side.wait_for(deadline, "the kubeconfig", look).await?;
    Ok(Established {
        consumer: side.id.clone(),
        provider: provider.clone(),
        api_server: api_server.clone(),
        expires,
        namespace: key.namespace,
    })
}

/// A peering whose credential has been seen to work. Shown as what the user can do next.
pub struct Established {
    consumer: String,
    provider: String,
    api_server: String,
    expires: Timestamp,
    /// The tenant namespace on the consumer.
    namespace: String,
}

impl fmt::Display for Established {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { consumer, provider, api_server, expires, namespace } = self;
        write!(
            f,
            "{consumer} is a consumer of {provider}, at {api_server}. Its certificate lasts until \
             {expires}, and renews itself.\nAsk for slices in namespace {namespace}."
        )
    }
}

/// A client with the consumer's own credential, and the namespace in which it has permissions.
pub async fn connect(secret: &Secret) -> Result<(Kube, String)> {
    let unusable = || format!("Secret {} cannot be used", Key::of(secret));
    // Vetted first, since loading a kubeconfig follows the programs and files that it names.
    objects::credential(secret).with_context(unusable)?;
    let file = kubeconfig::parse(value(secret, KUBECONFIG).unwrap_or_default());
    let file = file.with_context(unusable)?;
    let config = kubeconfig::configure(file, None).await;
    let namespace = secret.annotations().get(names::REMOTE_NAMESPACE);
    let namespace = namespace.filter(|name| is_dns_label(name)).with_context(unusable)?;
    Ok((Kube::new(config.ok().with_context(unusable)?)?, namespace.clone()))
}

pub(super) fn identity_spec(grant: &Message<Grant>) -> Result<IdentitySpec> {
    let Grant { namespace, api_server, proxy_url, ca, certificate } = &grant.spec;
    let bytes = |pem: &String| ByteString(pem.clone().into());
    ensure!(is_dns_label(namespace), "its namespace is not a valid name");
    check_endpoint(&Endpoint {
        server: api_server.clone(),
        proxy_url: proxy_url.clone(),
        certificate_authority_data: ca.as_ref().map(bytes),
        ..Default::default()
    })?;
    Ok(IdentitySpec {
        cluster_id: Some(grant.provider.clone()),
        type_: Some(IdentityType::ControlPlane),
        namespace: Some(namespace.clone()),
        auth_params: Some(AuthParams {
            api_server: Some(api_server.clone()),
            ca: ca.as_ref().map(bytes),
            signed_crt: Some(bytes(certificate)),
            proxy_url: proxy_url.clone(),
            aws_config: None,
        }),
    })
}
