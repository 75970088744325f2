//! The links of one peering, in the order in which they come to be. No I/O.

use kube::ResourceExt;
use lanyard_access::credential::value;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::liqo::{AuthzPolicy, Tenant, TenantCondition};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::Key;

use super::defect::{Defect, LinkResult};
use super::report::{LinkState, PeeringStatus};
use super::slices;
use super::snapshot::{SET_UP, within};
use super::view::{PeeringView, SideView, expiry};
use crate::names::{self, label};
use crate::objects::{self, NONCE, SIGNATURE, is_credential, operator_hint};
use crate::provider::verify;
use crate::side::Role;

const ESTABLISH: &str = "run `lanyard peering establish`";

impl PeeringView<'_> {
    /// Checks each link.
    pub fn follow(mut self) -> PeeringStatus {
        let (here, there) = (self.consumer.clone(), self.provider.clone());
        let tenant = there.as_ref().and_then(SideView::tenant);
        let has_begun = there.iter().any(|side| side.marked(names::NONCE_LABEL).is_some())
            || here.iter().any(|side| side.identity().is_some())
            || here.iter().any(|side| side.marked(names::SIGNED_NONCE_LABEL).is_some());
        let handshake = tenant
            .map_or(has_begun, |tenant| tenant.spec.authz_policy == AuthzPolicy::KeysExchange);

        let mut links = Vec::new();
        if handshake {
            links.extend(there.iter().map(|side| side.link("nonce", nonce(side))));
            // With the Identity made, a consumer has no more use for it.
            let here = here.iter().filter(|side| side.identity().is_none());
            links.extend(
                here.map(|side| side.link("signed nonce", signed_nonce(side, there.as_ref()))),
            );
        }
        if let Some(there) = &there {
            links.push(there.link("tenant", self.tenant(there, tenant)));
            if handshake {
                links.push(there.link("certificate", self.certificate(there, tenant)));
            }
            links.push(there.link_if_seen("binding", self.binding(there, tenant)));
        }
        if let Some(here) = &here {
            if handshake {
                let identity = here.identity().map(|identity| Key::of(identity).to_string());
                links.push(
                    here.link("identity", identity.ok_or(Defect::new("there is none", ESTABLISH))),
                );
            }
            links.push(here.link("credential", self.credential(here, there.as_ref())));
            let profiles = here.seen.profiles.as_deref();
            links.push(
                here.link_if_seen("connection", profiles.map(|profiles| self.connection(profiles))),
            );
        }

        let (slices, mut peering) = (slices::follow(&self), self.peering);
        peering.links.extend(links);
        let missing = peering.links.iter().filter(|link| link.state == LinkState::Missing);
        peering.first_missing =
            missing.chain(slices.iter().filter_map(|slice| slice.missing.as_ref())).next().cloned();
        PeeringStatus {
            policy: tenant.map(|tenant| tenant.spec.authz_policy),
            condition: tenant.map(|tenant| tenant.spec.tenant_condition),
            ceiling: tenant.and_then(|tenant| tenant.annotations().get(names::CEILING).cloned()),
            slices,
            ..peering
        }
    }

    fn tenant(&self, there: &SideView, tenant: Option<&Tenant>) -> LinkResult {
        let consumer = &self.peering.consumer;
        let tenant =
            tenant.ok_or(Defect::new(format!("namespace {} has none", there.namespace), SET_UP))?;
        let (policy, condition) = (tenant.spec.authz_policy, tenant.spec.tenant_condition);
        if condition == TenantCondition::Drained {
            return Err(Defect::new(
                "it is drained",
                format!("on the provider, run `lanyard peering activate {consumer}`"),
            ));
        }
        verify(tenant, consumer, there.nonce())?;
        // The operator may write no status until the certificate is signed, which is the next link.
        let admitted =
            tenant.status.as_ref().is_some_and(|status| status.tenant_namespace.is_some());
        if !admitted && there.seen.unsigned(&there.namespace, None).is_none() {
            return Err(there.seen.why(tenant, Role::Provider));
        }
        let ceiling =
            tenant.annotations().get(names::CEILING).map(|ceiling| format!(", ceiling {ceiling}"));
        Ok(format!("{policy:?}, {condition:?}{}", ceiling.unwrap_or_default()))
    }

    fn certificate(&mut self, there: &SideView, tenant: Option<&Tenant>) -> LinkResult {
        let tenant = tenant.ok_or(Defect::without_fix("there is no Tenant"))?;
        self.peering.expires =
            expiry(tenant.status.as_ref().and_then(|status| status.auth_params.as_ref()));
        let why = || {
            let unsigned = there.seen.unsigned(&there.namespace, None);
            unsigned.unwrap_or_else(|| there.seen.why(tenant, Role::Provider))
        };
        match self.peering.expires {
            Some(end) if end > self.now => Ok(format!("until {end}")),
            Some(end) => {
                Err(why().about(format!("it expired at {end}, and its renewal is held up")))
            }
            None => Err(why()),
        }
    }

    fn binding(&self, there: &SideView, tenant: Option<&Tenant>) -> Option<LinkResult> {
        let user = match tenant {
            Some(tenant) if tenant.spec.authz_policy == AuthzPolicy::TolerateNoHandshake => {
                tenant.annotations().get(names::PEER_USER)
            }
            _ => Some(&self.peering.consumer),
        };
        let mut bindings = within(there.seen.bindings.as_deref()?, &there.namespace);
        let binding = bindings.find(|binding| binding.role_ref.name == names::CONTROL_PLANE_ROLE);
        let fix = match (user, tenant) {
            (Some(_), Some(tenant)) => there.seen.why(tenant, Role::Provider).to_string(),
            _ => {
                format!("name the consumer's user in the Tenant's annotation {}", names::PEER_USER)
            }
        };
        let missing = Defect::new(format!("nobody is bound to {}", names::CONTROL_PLANE_ROLE), fix);
        Some(binding.map(|binding| Key::of(binding).to_string()).ok_or(missing))
    }

    fn credential(&mut self, here: &SideView, there: Option<&SideView>) -> LinkResult {
        let provider = self.peering.provider.as_str();
        let secrets = here.seen.secrets.iter();
        let found = secrets.filter(|secret| {
            is_credential(secret) && label(*secret, names::PEER) == Some(provider)
        });
        let secret = match (&Vec::from_iter(found)[..], here.identity()) {
            ([], Some(identity)) => return Err(here.seen.why(identity, Role::Consumer)),
            ([], None) => {
                return Err(Defect::new(format!("there is no Secret for {provider}"), SET_UP));
            }
            (&[only], _) => only,
            (several, _) => {
                let keys =
                    Vec::from_iter(several.iter().map(|secret| Key::of(*secret).to_string()));
                return Err(Defect::new(
                    format!("there are several: {}", keys.join(", ")),
                    "delete all but one",
                ));
            }
        };
        let key = Key::of(secret);
        if key.namespace != here.namespace {
            return Err(Defect::new(
                format!("Secret {key} is outside the tenant namespace"),
                "move it there",
            ));
        }
        let remote = secret.annotations().get(names::REMOTE_NAMESPACE);
        if remote.is_none_or(|remote| there.is_some_and(|side| side.namespace != *remote)) {
            return Err(Defect::new(
                format!("Secret {key} does not name the provider's tenant namespace"),
                format!("put that in its annotation {}", names::REMOTE_NAMESPACE),
            ));
        }
        let credential = objects::credential(secret)
            .map_err(|problem| problem.about(format!("Secret {key}")))?;
        self.peering.expires = credential.expires;
        let fix = if here.identity().is_some() { ESTABLISH } else { "replace it" };
        match credential.expires {
            Some(end) if end <= self.now => {
                Err(Defect::new(format!("Secret {key} expired at {end}"), fix))
            }
            Some(end) => Ok(format!("{key}, until {end}")),
            None => Ok(key.to_string()),
        }
    }

    fn connection(&self, profiles: &[ClusterProfile]) -> LinkResult {
        let profile = profiles.iter().find(|profile| {
            profile.name_any() == self.peering.provider && is_peer_profile(profile)
        });
        let status = profile.and_then(|profile| profile.status.as_ref());
        let health =
            status.and_then(|status| condition::find(&status.conditions, CONTROL_PLANE_HEALTHY));
        match (profile, health) {
            (Some(profile), Some(health)) if health.status == ConditionStatus::True => {
                Ok(format!("ClusterProfile {} is healthy", Key::of(profile)))
            }
            (_, Some(health)) => {
                let why = health.message.clone().or(health.reason.clone());
                Err(Defect::without_fix(why.as_deref().unwrap_or("the provider is not healthy")))
            }
            (_, None) => {
                Err(Defect::new("nothing is reported yet", operator_hint(Role::Consumer.module())))
            }
        }
    }
}

fn nonce(there: &SideView) -> LinkResult {
    let secret = there.marked(names::NONCE_LABEL).ok_or(Defect::new("there is none", ESTABLISH))?;
    there.nonce().map(|_| Key::of(secret).to_string()).ok_or(there.seen.why(secret, Role::Provider))
}

fn signed_nonce(here: &SideView, there: Option<&SideView>) -> LinkResult {
    let secret =
        here.marked(names::SIGNED_NONCE_LABEL).ok_or(Defect::new("there is none", ESTABLISH))?;
    if there.is_some_and(|there| there.nonce() != value(secret, NONCE)) {
        return Err(Defect::new("it is not the provider's nonce", ESTABLISH));
    }
    let signed = value(secret, SIGNATURE).map(|_| Key::of(secret).to_string());
    signed.ok_or_else(|| here.seen.why(secret, Role::Consumer))
}
