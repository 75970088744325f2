//! The links of one peering, in the order in which they come to be. No I/O.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::credential::value;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::liqo::{AuthParams, AuthzPolicy, Identity, Tenant, TenantCondition};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_authority::peers::is_peer_profile;
use lanyard_peering::crypto::Certificate;
use lanyard_peering::names::{self, is_marked, label};
use lanyard_runtime::Key;

use super::report::{Link, Peering, State};
use super::slices;
use super::snapshot::{SET_UP, Snapshot, within};
use crate::peering::objects::{
    self, NONCE, SIGNATURE, is_control_plane, is_credential, is_running,
};
use crate::peering::side::Role;

const ESTABLISH: &str = "run `lanyard peering establish`";

/// What a link is, or else the cause of its absence and the fix.
pub type Finding = Result<String, String>;

/// A side that can be seen, and its tenant namespace.
#[derive(Clone)]
pub struct Place<'a> {
    pub seen: &'a Snapshot,
    /// Empty, and so home to nothing, if there is not exactly one.
    pub namespace: String,
}

/// A peering, as far as it can be seen.
pub struct Chain<'a> {
    pub consumer: Option<Place<'a>>,
    pub provider: Option<Place<'a>>,
    pub now: Timestamp,
    pub peering: Peering,
}

impl<'a> Place<'a> {
    fn marked(&self, mark: &str) -> Option<&'a Secret> {
        within(&self.seen.secrets, &self.namespace).find(|it| is_marked(*it, mark))
    }

    fn nonce(&self) -> Option<&'a [u8]> {
        value(self.marked(names::NONCE_LABEL)?, NONCE)
    }

    fn identity(&self) -> Option<&'a Identity> {
        within(&self.seen.identities, &self.namespace).find(|it| is_control_plane(it))
    }

    fn tenant(&self) -> Option<&'a Tenant> {
        within(&self.seen.tenants, &self.namespace).next()
    }

    /// A link on this side.
    pub fn link(&self, name: &str, finding: Finding) -> Link {
        let state = if finding.is_ok() { State::Ok } else { State::Missing };
        let (Ok(detail) | Err(detail)) = finding;
        Link { name: name.to_owned(), on: self.seen.id.clone(), state, detail }
    }

    /// A link that is in a list which may not have been readable.
    pub fn link_if_seen(&self, name: &str, finding: Option<Finding>) -> Link {
        let unseen = || Link { state: State::Unseen, ..self.link(name, Ok(String::new())) };
        finding.map_or_else(unseen, |finding| self.link(name, finding))
    }
}

impl<'a> Chain<'a> {
    /// Starts from each side's ID and, if it was seen, its objects.
    pub fn new(
        consumer: (&str, Option<&'a Snapshot>),
        provider: (&str, Option<&'a Snapshot>),
        now: Timestamp,
    ) -> Self {
        let mut peering = Peering {
            consumer: consumer.0.into(),
            provider: provider.0.into(),
            ..Default::default()
        };
        let mut place = |seen: Option<&'a Snapshot>, peer| {
            let (seen, found) = seen.map(|seen| (seen, seen.tenant_namespace(peer)))?;
            let place = Place { seen, namespace: found.clone().unwrap_or_default() };
            peering.links.push(place.link("tenant namespace", found));
            let unreadable =
                seen.unreadable.iter().filter(|it| it.key.namespace == place.namespace);
            peering.links.extend(unreadable.map(|it| place.link("object", Err(it.why.clone()))));
            Some(place)
        };
        let (consumer, provider) = (place(consumer.1, provider.0), place(provider.1, consumer.0));
        Self { consumer, provider, now, peering }
    }

    /// Looks at each link.
    pub fn follow(mut self) -> Peering {
        let (here, there) = (self.consumer.clone(), self.provider.clone());
        let tenant = there.as_ref().and_then(Place::tenant);
        let has_begun = there.iter().any(|it| it.marked(names::NONCE_LABEL).is_some())
            || here.iter().any(|it| it.identity().is_some())
            || here.iter().any(|it| it.marked(names::SIGNED_NONCE_LABEL).is_some());
        let handshake =
            tenant.map_or(has_begun, |it| it.spec.authz_policy == AuthzPolicy::KeysExchange);

        let mut links = Vec::new();
        if handshake {
            links.extend(there.iter().map(|it| it.link("nonce", nonce(it))));
            // With the Identity made, a consumer has no more use for it.
            let here = here.iter().filter(|it| it.identity().is_none());
            links.extend(here.map(|it| it.link("signed nonce", signed_nonce(it, there.as_ref()))));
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
                let identity = here.identity().map(|it| Key::of(it).to_string());
                links.push(
                    here.link("identity", identity.ok_or(format!("there is none; {ESTABLISH}"))),
                );
            }
            links.push(here.link("credential", self.credential(here, there.as_ref())));
            let profiles = here.seen.profiles.as_deref();
            links.push(here.link_if_seen("connection", profiles.map(|it| self.connection(it))));
        }

        let (slices, mut peering) = (slices::follow(&self), self.peering);
        peering.links.extend(links);
        let missing = peering.links.iter().filter(|link| link.state == State::Missing);
        peering.first_missing =
            missing.chain(slices.iter().filter_map(|it| it.missing.as_ref())).next().cloned();
        Peering {
            policy: tenant.map(|it| it.spec.authz_policy),
            condition: tenant.map(|it| it.spec.tenant_condition),
            ceiling: tenant.and_then(|it| it.annotations().get(names::CEILING).cloned()),
            slices,
            ..peering
        }
    }

    fn tenant(&self, there: &Place, tenant: Option<&Tenant>) -> Finding {
        let consumer = &self.peering.consumer;
        let tenant = tenant.ok_or(format!("namespace {} has none; {SET_UP}", there.namespace))?;
        let (policy, condition) = (tenant.spec.authz_policy, tenant.spec.tenant_condition);
        if condition == TenantCondition::Drained {
            return Err(format!("it is drained; run `lanyard peering activate {consumer}`"));
        }
        lanyard_peering::verify(tenant, consumer, there.nonce()).map_err(|it| it.to_string())?;
        // The operator may write no status until the certificate is signed, which is the next link.
        let admitted = tenant.status.as_ref().is_some_and(|it| it.tenant_namespace.is_some());
        if !admitted && there.seen.unsigned(&there.namespace, None).is_none() {
            return Err(there.seen.why(tenant, Role::Provider));
        }
        let ceiling = tenant.annotations().get(names::CEILING).map(|it| format!(", ceiling {it}"));
        Ok(format!("{policy:?}, {condition:?}{}", ceiling.unwrap_or_default()))
    }

    fn certificate(&mut self, there: &Place, tenant: Option<&Tenant>) -> Finding {
        let tenant = tenant.ok_or("there is no Tenant")?;
        self.peering.expires =
            expiry(tenant.status.as_ref().and_then(|it| it.auth_params.as_ref()));
        let why = || {
            let unsigned = there.seen.unsigned(&there.namespace, None);
            unsigned.unwrap_or_else(|| there.seen.why(tenant, Role::Provider))
        };
        match self.peering.expires {
            Some(end) if end > self.now => Ok(format!("until {end}")),
            Some(end) => Err(format!("it expired at {end}, and its renewal is held up: {}", why())),
            None => Err(why()),
        }
    }

    fn binding(&self, there: &Place, tenant: Option<&Tenant>) -> Option<Finding> {
        let user = match tenant {
            Some(it) if it.spec.authz_policy == AuthzPolicy::TolerateNoHandshake => {
                it.annotations().get(names::PEER_USER)
            }
            _ => Some(&self.peering.consumer),
        };
        let mut bindings = within(there.seen.bindings.as_deref()?, &there.namespace);
        let binding = bindings.find(|it| it.role_ref.name == names::CONTROL_PLANE_ROLE);
        let fix = match (user, tenant) {
            (Some(_), Some(tenant)) => there.seen.why(tenant, Role::Provider),
            _ => {
                format!("name the consumer's user in the Tenant's annotation {}", names::PEER_USER)
            }
        };
        let missing = format!("nobody is bound to {}; {fix}", names::CONTROL_PLANE_ROLE);
        Some(binding.map(|it| Key::of(it).to_string()).ok_or(missing))
    }

    fn credential(&mut self, here: &Place, there: Option<&Place>) -> Finding {
        let provider = self.peering.provider.as_str();
        let secrets = here.seen.secrets.iter();
        let found =
            secrets.filter(|it| is_credential(it) && label(*it, names::PEER) == Some(provider));
        let secret = match (&Vec::from_iter(found)[..], here.identity()) {
            ([], Some(identity)) => return Err(here.seen.why(identity, Role::Consumer)),
            ([], None) => return Err(format!("there is no Secret for {provider}; {SET_UP}")),
            (&[only], _) => only,
            (several, _) => {
                let keys = Vec::from_iter(several.iter().map(|it| Key::of(*it).to_string()));
                return Err(format!("there are several: {}; delete all but one", keys.join(", ")));
            }
        };
        let key = Key::of(secret);
        if key.namespace != here.namespace {
            return Err(format!("Secret {key} is outside the tenant namespace; move it there"));
        }
        let remote = secret.annotations().get(names::REMOTE_NAMESPACE);
        if remote.is_none_or(|remote| there.is_some_and(|it| it.namespace != *remote)) {
            return Err(format!(
                "Secret {key} does not name the provider's tenant namespace; put that in its \
                 annotation {}",
                names::REMOTE_NAMESPACE
            ));
        }
        let credential =
            objects::credential(secret).map_err(|why| format!("Secret {key}: {why}"))?;
        self.peering.expires = credential.expires;
        let fix = if here.identity().is_some() { ESTABLISH } else { "replace it" };
        match credential.expires {
            Some(end) if end <= self.now => Err(format!("Secret {key} expired at {end}; {fix}")),
            Some(end) => Ok(format!("{key}, until {end}")),
            None => Ok(key.to_string()),
        }
    }

    fn connection(&self, profiles: &[ClusterProfile]) -> Finding {
        let profile = profiles
            .iter()
            .find(|it| it.name_any() == self.peering.provider && is_peer_profile(it));
        let status = profile.and_then(|it| it.status.as_ref());
        let health = status.and_then(|it| condition::find(&it.conditions, CONTROL_PLANE_HEALTHY));
        match (profile, health) {
            (Some(profile), Some(health)) if health.status == ConditionStatus::True => {
                Ok(format!("ClusterProfile {} is healthy", Key::of(profile)))
            }
            (_, Some(health)) => {
                let why = health.message.clone().or(health.reason.clone());
                Err(why.unwrap_or("the provider is not healthy".to_owned()))
            }
            (_, None) => {
                Err(format!("nothing is reported yet; {}", is_running(Role::Consumer.module())))
            }
        }
    }
}

/// When the certificate in `params` ends.
pub fn expiry(params: Option<&AuthParams>) -> Option<Timestamp> {
    Some(Certificate::parse(&params?.signed_crt.as_ref()?.0).ok()?.not_after)
}

fn nonce(there: &Place) -> Finding {
    let secret = there.marked(names::NONCE_LABEL).ok_or(format!("there is none; {ESTABLISH}"))?;
    there.nonce().map(|_| Key::of(secret).to_string()).ok_or(there.seen.why(secret, Role::Provider))
}

fn signed_nonce(here: &Place, there: Option<&Place>) -> Finding {
    let secret =
        here.marked(names::SIGNED_NONCE_LABEL).ok_or(format!("there is none; {ESTABLISH}"))?;
    if there.is_some_and(|there| there.nonce() != value(secret, NONCE)) {
        return Err(format!("it is not the provider's nonce; {ESTABLISH}"));
    }
    let signed = value(secret, SIGNATURE).map(|_| Key::of(secret).to_string());
    signed.ok_or_else(|| here.seen.why(secret, Role::Consumer))
}
