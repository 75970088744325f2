//! `lanyard peering establish`: the handshake at once, or in four steps that exchange files.

use anyhow::{Context, Result};
use lanyard_runtime::Key;

use super::handshake::checks::describe_key;
pub use super::handshake::consumer::Established;
pub use super::handshake::terms::{Terms, parse_proxy};
use super::handshake::{consumer, preview, provider};
use super::messages::{Grant, Invitation, Message, Request};
use super::plan::{Execution, Outcome, Plan};
use crate::names;
use crate::side::Side;

const ON_CONSUMER: &str = "on the consumer";
const ON_PROVIDER: &str = "on the provider";

/// One of the two clusters of a handshake.
#[derive(Clone, Copy)]
pub struct Party<'a> {
    /// The connection to the cluster.
    pub side: &'a Side,
    /// The name for the tenant namespace to make there, if not the usual one.
    pub tenant_namespace: Option<&'a str>,
}

/// Takes all four steps, as an administrator of the consumer (`here`) and the provider (`there`).
pub async fn all_steps(
    here: Party<'_>,
    there: Party<'_>,
    terms: &Terms,
    execution: Execution,
) -> Result<Outcome<Established>> {
    // What the consumer's side would refuse is found before the provider's is touched.
    consumer::check(here.side, &there.side.id).await.context(ON_CONSUMER)?;
    let Execution::Apply(deadline) = execution else {
        return plan_all_steps(here, there, terms).await.map(Outcome::Planned);
    };
    let invitation = provider::invite(there.side, &here.side.id, there.tenant_namespace, deadline);
    let invitation = invitation.await.context(ON_PROVIDER)?;
    let request = consumer::request(here.side, &invitation, here.tenant_namespace, deadline);
    let request = request.await.context(ON_CONSUMER)?;
    let grant =
        provider::grant(there.side, &request, terms, deadline).await.context(ON_PROVIDER)?;
    consumer::accept(here.side, &grant, deadline).await.context(ON_CONSUMER).map(Outcome::Done)
}

async fn plan_all_steps(here: Party<'_>, there: Party<'_>, terms: &Terms) -> Result<Plan> {
    let mut plan = Plan::default();
    let invited = preview::invite(&mut plan, there.side, &here.side.id, there.tenant_namespace);
    let (provider_namespace, invitation) = invited.await.context(ON_PROVIDER)?;
    let requested = preview::request(&mut plan, here.side, &invitation, here.tenant_namespace);
    let (consumer_namespace, request) = requested.await.context(ON_CONSUMER)?;
    let invited = (provider_namespace.as_str(), invitation.spec.nonce.as_bytes());
    let grant = preview::grant(&mut plan, there.side, invited, &request, terms);
    let grant = grant.await.context(ON_PROVIDER)?;
    let identity = Key::new(consumer_namespace, names::control_plane_identity(&there.side.id));
    preview::accept(&mut plan, here.side, &identity, grant.as_ref()).await.context(ON_CONSUMER)?;
    Ok(plan)
}

/// Step 1, on the provider: makes a nonce for `consumer` to sign.
pub async fn invite(
    Party { side, tenant_namespace }: Party<'_>,
    consumer: &str,
    execution: Execution,
) -> Result<Outcome<Message<Invitation>>> {
    let Execution::Apply(deadline) = execution else {
        let mut plan = Plan::default();
        preview::invite(&mut plan, side, consumer, tenant_namespace).await?;
        return Ok(Outcome::Planned(plan));
    };
    provider::invite(side, consumer, tenant_namespace, deadline).await.map(Outcome::Done)
}

/// Step 2, on the consumer: signs the nonce, and asks for a certificate.
pub async fn request(
    Party { side, tenant_namespace }: Party<'_>,
    invitation: &Message<Invitation>,
    execution: Execution,
) -> Result<Outcome<Message<Request>>> {
    let Execution::Apply(deadline) = execution else {
        let mut plan = Plan::default();
        preview::request(&mut plan, side, invitation, tenant_namespace).await?;
        return Ok(Outcome::Planned(plan));
    };
    let request = consumer::request(side, invitation, tenant_namespace, deadline).await?;
    side.console.note(&describe_key(&request)?);
    Ok(Outcome::Done(request))
}

/// Step 3, on the provider: admits the consumer as a Tenant, and has its certificate issued.
pub async fn grant(
    side: &Side,
    request: &Message<Request>,
    terms: &Terms,
    execution: Execution,
) -> Result<Outcome<Message<Grant>>> {
    let Execution::Apply(deadline) = execution else {
        let mut plan = Plan::default();
        let (namespace, nonce) = provider::invitation_of(side, request).await?;
        preview::grant(&mut plan, side, (&namespace, &nonce), request, terms).await?;
        return Ok(Outcome::Planned(plan));
    };
    side.console.note(&describe_key(request)?);
    provider::grant(side, request, terms, deadline).await.map(Outcome::Done)
}

/// Step 4, on the consumer: stores the certificate, and checks that the provider accepts it.
pub async fn accept(
    side: &Side,
    grant: &Message<Grant>,
    execution: Execution,
) -> Result<Outcome<Established>> {
    let Execution::Apply(deadline) = execution else {
        let mut plan = Plan::default();
        let identity = consumer::check_grant(side, grant).await?.key;
        preview::accept(&mut plan, side, &identity, Some(grant)).await?;
        return Ok(Outcome::Planned(plan));
    };
    consumer::accept(side, grant, deadline).await.map(Outcome::Done)
}
