//! The four steps as a dry run: the same checks and decisions, and no write.
//!
//! Where a real step would wait for an operator's answer, the next one goes on with a stand-in.

use anyhow::{Error, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::liqo::Identity;
use lanyard_runtime::Key;

use super::consumer::{self, Signing};
use super::provider;
use super::terms::Terms;
use crate::commands::messages::{Grant, Invitation, Message, Request};
use crate::commands::plan::Plan;
use crate::crypto::new_nonce;
use crate::names;
use crate::side::{Side, TenantNamespace, check_distinct};

/// See [`provider::invite`]. Also gives the tenant namespace.
pub async fn invite(
    plan: &mut Plan,
    side: &Side,
    consumer: &str,
    namespace: Option<&str>,
) -> Result<(String, Message<Invitation>)> {
    check_distinct(consumer, &side.id)?;
    let namespace = tenant_namespace(plan, side, consumer, namespace).await?;
    if let Some(tenant) = side.tenant(&namespace).await? {
        provider::check_open(&tenant, consumer, &side.flags())?;
    }
    let key = Key::new(&namespace, names::NONCE_SECRET);
    let stored = match side.kube.get::<Secret>(&key).await? {
        Some(secret) => provider::nonce_in(&secret)?,
        None => {
            plan.add(side, format_args!("create Secret {key}, with a new nonce"));
            None
        }
    };
    let nonce = stored.map_or_else(new_nonce, Ok).map_err(Error::msg)?;
    Ok((namespace, Message::new(consumer, &side.id, Invitation { nonce })))
}

/// See [`consumer::request`]. Also gives the tenant namespace.
pub async fn request(
    plan: &mut Plan,
    side: &Side,
    invitation: &Message<Invitation>,
    namespace: Option<&str>,
) -> Result<(String, Message<Request>)> {
    let keys = consumer::check_invitation(side, invitation).await?;
    let (provider, nonce) = (&invitation.provider, invitation.spec.nonce.as_bytes());
    let namespace = tenant_namespace(plan, side, provider, namespace).await?;
    let key = Key::new(&namespace, names::SIGNED_NONCE_SECRET);
    let signing =
        side.kube.get::<Secret>(&key).await?.map(|secret| Signing::of(&secret, nonce, &keys));
    match signing {
        None => plan.add(side, format_args!("create Secret {key}, to sign the nonce")),
        Some(Signing::Stale) => {
            plan.add(side, format_args!("update Secret {key}, to sign the nonce"))
        }
        Some(Signing::Pending | Signing::Signed(_)) => {}
    }
    let signature = match signing {
        Some(Signing::Signed(signature)) => signature,
        _ => ByteString(keys.sign(nonce).map_err(Error::msg)?),
    };
    Ok((namespace, consumer::request_of(side, provider, &keys, signature)?))
}

/// See [`provider::grant`]. Gives the grant only if the provider has issued it already.
pub async fn grant(
    plan: &mut Plan,
    side: &Side,
    (namespace, nonce): (&str, &[u8]),
    request: &Message<Request>,
    terms: &Terms,
) -> Result<Option<Message<Grant>>> {
    let existing = side.tenant(namespace).await?;
    let (tenant, key) =
        provider::wanted(existing.as_ref(), namespace, request, nonce, terms, &side.flags())?;
    if let Some(change) = provider::change(existing.as_ref(), &tenant) {
        plan.add(side, change);
    }
    let grant = provider::granted(&tenant, &request.consumer, &key);
    Ok(grant.map(|grant| Message::new(&request.consumer, &side.id, grant)))
}

/// See [`consumer::accept`]. Without a `grant`, the provider is yet to issue one.
pub async fn accept(
    plan: &mut Plan,
    side: &Side,
    identity: &Key,
    grant: Option<&Message<Grant>>,
) -> Result<()> {
    let spec = grant.map(consumer::identity_spec).transpose()?;
    let verb = match side.kube.get::<Identity>(identity).await? {
        None => "create",
        Some(found) if Some(&found.spec) != spec.as_ref() => "update",
        Some(_) => return Ok(()),
    };
    plan.add(side, format_args!("{verb} Identity {identity}, with the provider's certificate"));
    Ok(())
}

async fn tenant_namespace(
    plan: &mut Plan,
    side: &Side,
    peer: &str,
    asked: Option<&str>,
) -> Result<String> {
    Ok(match side.choose_namespace(peer, asked).await? {
        TenantNamespace::Usable(name) => name,
        TenantNamespace::Terminating(name) => {
            plan.add(side, format_args!("wait until Namespace {name} is gone, and start afresh"));
            name
        }
        TenantNamespace::Missing(name) => {
            plan.add(side, format_args!("create Namespace {name}"));
            name
        }
    })
}
