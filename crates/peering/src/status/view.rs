//! What is known of the two sides of one peering. No I/O.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::value;
use lanyard_api::liqo::{AuthParams, Identity, Tenant};

use super::defect::LinkResult;
use super::report::{LinkState, PeeringLink, PeeringStatus};
use super::snapshot::{Snapshot, within};
use crate::crypto::Certificate;
use crate::names::{self, is_marked};
use crate::objects::{NONCE, is_control_plane};

/// A side that can be seen, and its tenant namespace.
#[derive(Clone)]
pub struct SideView<'a> {
    pub seen: &'a Snapshot,
    /// Empty if there is not exactly one, and then no object is found in it.
    pub namespace: String,
}

/// A peering, as far as it can be seen.
pub struct PeeringView<'a> {
    pub consumer: Option<SideView<'a>>,
    pub provider: Option<SideView<'a>>,
    pub now: Timestamp,
    pub peering: PeeringStatus,
}

impl<'a> SideView<'a> {
    pub fn marked(&self, mark: &str) -> Option<&'a Secret> {
        within(&self.seen.secrets, &self.namespace).find(|secret| is_marked(*secret, mark))
    }

    pub fn nonce(&self) -> Option<&'a [u8]> {
        value(self.marked(names::NONCE_LABEL)?, NONCE)
    }

    pub fn identity(&self) -> Option<&'a Identity> {
        within(&self.seen.identities, &self.namespace).find(|identity| is_control_plane(identity))
    }

    pub fn tenant(&self) -> Option<&'a Tenant> {
        within(&self.seen.tenants, &self.namespace).next()
    }

    /// A link on this side.
    pub fn link(&self, name: &str, result: LinkResult) -> PeeringLink {
        let (state, detail, defect) = match result {
            Ok(detail) => (LinkState::Ok, detail, None),
            Err(defect) => (LinkState::Missing, defect.to_string(), Some(defect)),
        };
        PeeringLink { name: name.to_owned(), on: self.seen.id.clone(), state, detail, defect }
    }

    /// A link that is in a list which may not have been readable.
    pub fn link_if_seen(&self, name: &str, result: Option<LinkResult>) -> PeeringLink {
        let unseen =
            || PeeringLink { state: LinkState::Unseen, ..self.link(name, Ok(String::new())) };
        result.map_or_else(unseen, |result| self.link(name, result))
    }
}

impl<'a> PeeringView<'a> {
    /// Starts from each side's ID and, if it was seen, its objects.
    pub fn new(
        consumer: (&str, Option<&'a Snapshot>),
        provider: (&str, Option<&'a Snapshot>),
        now: Timestamp,
    ) -> Self {
        let mut peering = PeeringStatus {
            consumer: consumer.0.into(),
            provider: provider.0.into(),
            ..Default::default()
        };
        let mut view_of = |seen: Option<&'a Snapshot>, peer| {
            let (seen, found) = seen.map(|seen| (seen, seen.tenant_namespace(peer)))?;
            let view = SideView { seen, namespace: found.clone().unwrap_or_default() };
            peering.links.push(view.link("tenant namespace", found));
            let unreadable =
                seen.unreadable.iter().filter(|object| object.key.namespace == view.namespace);
            peering
                .links
                .extend(unreadable.map(|object| view.link("object", Err(object.why.clone()))));
            Some(view)
        };
        let (consumer, provider) =
            (view_of(consumer.1, provider.0), view_of(provider.1, consumer.0));
        Self { consumer, provider, now, peering }
    }
}

/// When the certificate in `params` ends.
pub fn expiry(params: Option<&AuthParams>) -> Option<Timestamp> {
    Some(Certificate::parse(&params?.signed_crt.as_ref()?.0).ok()?.not_after)
}
