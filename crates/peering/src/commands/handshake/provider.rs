//! The provider's steps: the invitation and the grant.

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::value;
use lanyard_api::liqo::{AuthzPolicy, Tenant, TenantCondition, TenantSpec};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::HubFlags;

use super::checks::{check_addressee, fingerprint, usable};
use super::terms::Terms;
use crate::commands::messages::{Grant, Invitation, Message, Request};
use crate::crypto::{PublicKey, Subject, check_request, is_nonce};
use crate::names;
use crate::objects::{self, NONCE};
use crate::side::{Role, Side, check_distinct};
use crate::wait::{Deadline, Progress};

/// Makes the tenant namespace and the nonce for `consumer`.
pub async fn invite(
    side: &Side,
    consumer: &str,
    namespace: Option<&str>,
    deadline: Deadline,
) -> Result<Message<Invitation>> {
    check_distinct(consumer, &side.id)?;
    let namespace = side.ensure_namespace(consumer, namespace, deadline).await?;
    let key = Key::new(&namespace, names::NONCE_SECRET);
    if let Some(tenant) = side.tenant(&namespace).await? {
        check_open(&tenant, consumer, &side.flags())?;
    }
    let look = async || {
        let secret = match side.kube.get::<Secret>(&key).await? {
            Some(secret) => secret,
            None => {
                let empty = objects::secret(&key, consumer, (names::NONCE_LABEL, "true"), &[]);
                side.kube.create(&empty).await?
            }
        };
        Ok(match nonce_in(&secret)? {
            Some(nonce) => Progress::Done(nonce),
            None => side.why(&secret, Role::Provider).await,
        })
    };
    let nonce = side.wait_for(deadline, "the nonce", look).await?;
    Ok(Message::new(consumer, &side.id, Invitation { nonce }))
}

/// The nonce in `secret`, once the operator has filled it in.
pub(super) fn nonce_in(secret: &Secret) -> Result<Option<String>> {
    let Some(nonce) = value(secret, NONCE).filter(|nonce| !nonce.is_empty()) else {
        return Ok(None);
    };
    let key = Key::of(secret);
    ensure!(is_nonce(nonce), "Secret {key} holds no nonce; delete it, and run this again");
    Ok(Some(String::from_utf8(nonce.to_vec())?))
}

/// The tenant namespace and the nonce of the invitation that `request` answers.
pub async fn invitation_of(side: &Side, request: &Message<Request>) -> Result<(String, Vec<u8>)> {
    check_addressee(request, side, Role::Provider)?;
    let consumer = &request.consumer;
    let uninvited = || {
        let invite = side.flags().lanyard(&format!("peering establish invite {consumer}"));
        format!("{consumer} has no invitation; run {invite}")
    };
    let namespace = side.tenant_namespace(consumer).await?.with_context(uninvited)?.name_any();
    let secret = side.kube.get::<Secret>(&Key::new(&namespace, names::NONCE_SECRET)).await?;
    let nonce = secret.as_ref().and_then(|secret| value(secret, NONCE)).with_context(uninvited)?;
    Ok((namespace, nonce.to_vec()))
}

/// Puts a request into the consumer's Tenant, and waits for its certificate.
pub async fn grant(
    side: &Side,
    request: &Message<Request>,
    terms: &Terms,
    deadline: Deadline,
) -> Result<Message<Grant>> {
    let (consumer, (namespace, nonce)) = (&request.consumer, invitation_of(side, request).await?);
    let write = async || {
        let existing = side.tenant(&namespace).await?;
        let (tenant, key) =
            wanted(existing.as_ref(), &namespace, request, &nonce, terms, &side.flags())?;
        match (&existing, change(existing.as_ref(), &tenant)) {
            (None, _) => drop(side.kube.create(&tenant).await?),
            (Some(existing), Some(change)) => {
                side.kube.replace(&tenant).await?;
                side.console.note(&format!("Done on {}: {change}.", side.id));
                if key_of(existing).is_some_and(|old| old != key) {
                    side.console.note(
                        "Certificates of the old key work until they expire; `drain` shuts out both keys.",
                    );
                }
            }
            (Some(_), None) => {}
        }
        Ok(Progress::Done(key))
    };
    let key = side.wait_for(deadline, "the Tenant", write).await?;

    let look = async || {
        let tenant = side.tenant(&namespace).await?;
        let tenant = tenant.context("the Tenant was deleted meanwhile; run this again")?;
        Ok(match granted(&tenant, consumer, &key) {
            Some(grant) => Progress::Done(grant),
            None => side.why(&tenant, Role::Provider).await,
        })
    };
    Ok(Message::new(consumer, &side.id, side.wait_for(deadline, "the certificate", look).await?))
}

/// Refuses to undo what the provider's administrator chose.
pub(super) fn check_open(tenant: &Tenant, consumer: &str, flags: &HubFlags) -> Result<()> {
    let key = Key::of(tenant);
    ensure!(
        tenant.spec.tenant_condition != TenantCondition::Drained,
        "Tenant {key} is drained; run {} first",
        flags.lanyard(&format!("peering activate {consumer}"))
    );
    ensure!(
        tenant.spec.authz_policy == AuthzPolicy::KeysExchange,
        "Tenant {key} has the policy TolerateNoHandshake, and needs no handshake; to have one, \
         run {} first",
        flags.lanyard(&format!("peering remove --consumer {consumer}"))
    );
    Ok(())
}

/// The Tenant as it should be, and its key.
pub(super) fn wanted(
    existing: Option<&Tenant>,
    namespace: &str,
    request: &Message<Request>,
    nonce: &[u8],
    terms: &Terms,
    flags: &HubFlags,
) -> Result<(Tenant, PublicKey)> {
    let (consumer, Request { public_key, csr, signature }) = (&request.consumer, &request.spec);
    let refused = |why| anyhow!("the request cannot be used: {why}");
    let key = PublicKey::parse(public_key.as_bytes()).map_err(refused)?;
    let asking =
        check_request(csr.as_bytes(), &Subject::control_plane(consumer)).map_err(refused)?;
    ensure!(asking == key, "the request's CSR is for another key than its own; ask for a new one");
    ensure!(
        key.verifies(nonce, &signature.0),
        "the request does not sign today's nonce; start again with a new invitation"
    );

    let mut tenant = match existing {
        Some(existing) => existing.clone(),
        None => Tenant {
            metadata: Key::new(namespace, consumer).metadata(),
            spec: TenantSpec::default(),
            status: None,
        },
    };
    check_open(&tenant, consumer, flags)?;
    if let Some(old) = key_of(&tenant).filter(|old| *old != key && !terms.replace_key) {
        bail!(
            "Tenant {} has the key {}, and the request has {}; if {consumer} really has a new \
             key, pass --replace-key",
            Key::of(&tenant),
            fingerprint(&old),
            fingerprint(&key)
        );
    }
    tenant.labels_mut().insert(names::PEER.to_owned(), consumer.clone());
    if let Some(ceiling) = objects::ceiling(existing, terms.ceiling.as_ref()) {
        tenant.annotations_mut().insert(names::CEILING.to_owned(), ceiling);
    }
    tenant.spec = TenantSpec {
        cluster_id: Some(consumer.clone()),
        public_key: Some(ByteString(public_key.clone().into())),
        csr: Some(ByteString(csr.clone().into())),
        signature: Some(signature.clone()),
        proxy_url: terms.proxy_url.clone().or(tenant.spec.proxy_url),
        ..tenant.spec
    };
    Ok((tenant, key))
}

/// The write that makes `wanted` of `existing`, in words, unless none is needed.
pub(super) fn change(existing: Option<&Tenant>, wanted: &Tenant) -> Option<String> {
    let terms = |tenant: &Tenant| {
        [
            ("key", key_of(tenant).as_ref().map(fingerprint)),
            ("ceiling", tenant.annotations().get(names::CEILING).cloned()),
            ("proxy", tenant.spec.proxy_url.clone()),
        ]
    };
    let (verb, before) = match existing {
        Some(found) if found.spec == wanted.spec && found.metadata == wanted.metadata => {
            return None;
        }
        Some(existing) => ("update", terms(existing).map(|(_, value)| value)),
        None => ("create", Default::default()),
    };
    let differences = terms(wanted).into_iter().zip(before).filter_map(|((term, new), old)| {
        let new = new.filter(|new| Some(new) != old.as_ref())?;
        let was = old.map(|old| format!(" (was {old})")).unwrap_or_default();
        Some(format!(", {term} {new}{was}"))
    });
    Some(format!("{verb} Tenant {}{}", Key::of(wanted), String::from_iter(differences)))
}

fn key_of(tenant: &Tenant) -> Option<PublicKey> {
    PublicKey::parse(&tenant.spec.public_key.as_ref()?.0).ok()
}

/// The grant in a Tenant's status, unless that answers an earlier spec or has expired.
pub(super) fn granted(tenant: &Tenant, consumer: &str, key: &PublicKey) -> Option<Grant> {
    let status = tenant.status.clone()?;
    let params = status.auth_params.filter(|params| params.proxy_url == tenant.spec.proxy_url)?;
    let certificate = params.signed_crt.filter(|pem| usable(&pem.0, consumer, key).is_ok())?;
    let text = |pem: ByteString| String::from_utf8_lossy(&pem.0).trim_end_matches('\0').to_owned();
    Some(Grant {
        namespace: status.tenant_namespace?,
        api_server: params.api_server?,
        proxy_url: params.proxy_url,
        ca: params.ca.map(text),
        certificate: text(certificate),
    })
}

#[cfg(test)]
mod tests {
    use crate::crypto::{KeyPair, KeyType};

    use super::*;

    const NO_TERMS: Terms = Terms { ceiling: None, proxy_url: None, replace_key: false };

    fn request(nonce: &[u8]) -> Message<Request> {
        let keys = KeyPair::generate(KeyType::default()).unwrap();
        let csr = String::from_utf8(keys.request(&Subject::control_plane("c")).unwrap()).unwrap();
        let signature = ByteString(keys.sign(nonce).unwrap());
        Message::new("c", "p", Request { public_key: keys.public().pem(), csr, signature })
    }

    #[test]
    fn a_rerun_keeps_what_the_provider_chose() {
        let (request, proxy_url) = (request(b"n"), Some("http://proxy.example".to_owned()));
        let terms = Terms { ceiling: "cpu=8".parse().ok(), proxy_url, ..NO_TERMS };
        let (mut tenant, _) =
            wanted(None, "t", &request, b"n", &terms, &HubFlags::default()).unwrap();
        assert_eq!(tenant.annotations()[names::CEILING], "cpu=8");
        tenant.spec.tenant_condition = TenantCondition::Cordoned;
        let (again, _) =
            wanted(Some(&tenant), "t", &request, b"n", &NO_TERMS, &HubFlags::default()).unwrap();
        assert_eq!(change(Some(&tenant), &again), None);
    }

    #[test]
    fn a_ceiling_keeps_the_limits_that_it_does_not_name() {
        let (request, terms) =
            (request(b"n"), |text: &str| Terms { ceiling: text.parse().ok(), ..NO_TERMS });
        let (old, _) =
            wanted(None, "t", &request, b"n", &terms("cpu=8,memory=32Gi"), &HubFlags::default())
                .unwrap();
        let (new, _) =
            wanted(Some(&old), "t", &request, b"n", &terms("cpu=16"), &HubFlags::default())
                .unwrap();
        assert_eq!(
            change(Some(&old), &new).unwrap(),
            "update Tenant t/c, ceiling cpu=16,memory=32Gi (was cpu=8,memory=32Gi)"
        );
        assert!(objects::parse_ceiling(" ").is_err());
    }

    #[test]
    fn a_request_that_would_break_or_reopen_a_tenant_is_refused() {
        let (first, second) = (request(b"n"), request(b"n"));
        let (tenant, _) = wanted(None, "t", &first, b"n", &NO_TERMS, &HubFlags::default()).unwrap();
        let (mut drained, mut declared) = (tenant.clone(), tenant.clone());
        drained.spec.tenant_condition = TenantCondition::Drained;
        declared.spec.authz_policy = AuthzPolicy::TolerateNoHandshake;
        let mut mixed = request(b"n");
        mixed.spec.csr.clone_from(&first.spec.csr);
        for (tenant, request, why) in [
            (&tenant, &second, "--replace-key"),
            (&tenant, &request(b"old"), "new invitation"),
            (&tenant, &mixed, "CSR is for another key"),
            (&drained, &first, "is drained"),
            (&declared, &first, "TolerateNoHandshake"),
        ] {
            let error = wanted(Some(tenant), "t", request, b"n", &NO_TERMS, &HubFlags::default())
                .unwrap_err();
            assert!(error.to_string().contains(why), "{error}");
        }
        let replacing = Terms { replace_key: true, ..NO_TERMS };
        let (replaced, key) =
            wanted(Some(&tenant), "t", &second, b"n", &replacing, &HubFlags::default()).unwrap();
        assert_eq!((key_of(&replaced), key.pem()), (Some(key), second.spec.public_key));
    }
}
