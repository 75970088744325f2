//! The links of a peering's slices. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceQuota;
use kube::ResourceExt;
use lanyard_api::liqo::{Aspect, ResourceSlice, Verdict};
use lanyard_runtime::Key;

use super::defect::{Defect, LinkResult};
use super::report::{LinkState, PeeringLink, SliceStatus};
use super::snapshot::within;
use super::view::{PeeringView, SideView, expiry};
use crate::names::{self, label};
use crate::objects::{self, is_copy, is_original, operator_hint};
use crate::side::Role;

/// A slice on each side that has it.
#[derive(Clone, Copy, Default)]
struct Pair<'a> {
    original: Option<&'a ResourceSlice>,
    copy: Option<&'a ResourceSlice>,
}

/// Each slice, with its first missing link.
pub fn follow(chain: &PeeringView) -> Vec<SliceStatus> {
    let mut pairs = BTreeMap::<String, Pair>::new();
    if let Some(here) = &chain.consumer {
        let meant = here.seen.slices.iter().filter(|slice| {
            is_original(*slice, &chain.peering.provider)
                || (!is_copy(*slice) && slice.namespace().as_ref() == Some(&here.namespace))
        });
        meant.for_each(|slice| pairs.entry(slice.name_any()).or_default().original = Some(slice));
    }
    if let Some(there) = &chain.provider {
        let copies = within(&there.seen.slices, &there.namespace).filter(|slice| is_copy(*slice));
        copies.for_each(|slice| pairs.entry(slice.name_any()).or_default().copy = Some(slice));
    }
    let rows = pairs.into_iter().map(|(name, pair)| {
        let status =
            pair.copy.or(pair.original).and_then(|slice| slice.status.clone()).unwrap_or_default();
        let missing =
            links(chain, &name, pair).into_iter().find(|link| link.state == LinkState::Missing);
        SliceStatus {
            authentication: status.verdict(Aspect::Authentication),
            resources: status.verdict(Aspect::Resources),
            namespace: status.node_labels.get(names::SLICE_NAMESPACE).cloned(),
            expires: expiry(status.auth_params.as_ref()),
            granted: status.resources,
            missing: missing
                .map(|link| PeeringLink { name: format!("{} of slice {name}", link.name), ..link }),
            name,
        }
    });
    rows.collect()
}

fn links(chain: &PeeringView, name: &str, Pair { original, copy }: Pair) -> Vec<PeeringLink> {
    let (here, there) = (chain.consumer.as_ref(), chain.provider.as_ref());
    let mut links = Vec::new();
    if let Some(here) = here {
        links.push(here.link("original", placed(here, original, &chain.peering.provider)));
        if let (Some(there), Some(original), None) = (there, original, copy) {
            links.push(there.link("copy", Err(here.seen.why(original, Role::Consumer))));
        }
    }
    // The original's status is a delayed copy of the provider's, so the provider's comes first.
    let judged = there.zip(copy).map(|found| (found, Role::Provider));
    let Some(((view, slice), role)) =
        judged.or(here.zip(original).map(|found| (found, Role::Consumer)))
    else {
        return links;
    };
    let unsigned = || there.and_then(|there| there.seen.unsigned(&there.namespace, Some(name)));
    let silence = || view.seen.why(slice, role);
    let unsigned_or_silence = || unsigned().unwrap_or_else(silence);
    let authenticated = verdict(slice, Aspect::Authentication).unwrap_or_else(|| Err(silence()));
    let certified =
        match expiry(slice.status.as_ref().and_then(|status| status.auth_params.as_ref())) {
            _ if authenticated.is_err() => authenticated.map_err(|why| unsigned().unwrap_or(why)),
            Some(end) if end > chain.now => authenticated,
            Some(end) => Err(unsigned_or_silence().about(format!("it expired at {end}"))),
            None => Err(unsigned_or_silence()),
        };
    let granted = verdict(slice, Aspect::Resources);
    let namespace = names::slice_namespace(&chain.peering.consumer, name);
    let key = Key::new(namespace, names::SLICE_OBJECTS);
    let quotas = there.and_then(|there| there.seen.quotas.as_deref());
    let quota = quotas.map(|all| all.iter().find(|quota| Key::of(*quota) == key));

    let on_provider = |link| PeeringLink { on: chain.peering.provider.clone(), ..link };
    links.push(on_provider(view.link("certificate", certified)));
    // The provider may be waiting for the quota, which then is the better explanation.
    if let Some((there, Some(quota))) = there.zip(quota) {
        links.push(there.link("quota", in_force(quota)));
    }
    links.push(on_provider(view.link("grant", granted.unwrap_or_else(|| Err(silence())))));

    // Another class's controller, or Liqo, keeps no namespace for a slice.
    let has_namespace = slice
        .status
        .as_ref()
        .is_some_and(|status| status.node_labels.contains_key(names::SLICE_NAMESPACE));
    if let Some(there) = there.filter(|_| has_namespace) {
        let found = |kind: &str, exists: bool| {
            let hint = operator_hint(Role::Provider.module());
            exists.then(String::new).ok_or(Defect::new(format!("there is no {kind} {key}"), hint))
        };
        let bound = there
            .seen
            .bindings
            .as_ref()
            .map(|all| all.iter().any(|binding| Key::of(binding) == key));
        links.push(
            there.link_if_seen("quota", quota.map(|quota| found("ResourceQuota", quota.is_some()))),
        );
        links.push(there.link_if_seen("binding", bound.map(|exists| found("RoleBinding", exists))));
    }
    if let Some((here, original)) = here.zip(original) {
        links.push(here.link("kubeconfig", kubeconfig(here, original)));
    }
    links
}

fn placed(here: &SideView, original: Option<&ResourceSlice>, provider: &str) -> LinkResult {
    let original =
        original.ok_or(Defect::new("only the provider has this slice", "delete it there"))?;
    if original.namespace().as_ref() != Some(&here.namespace) {
        return Err(Defect::new(
            "it is outside the tenant namespace",
            format!("move it to {}", here.namespace),
        ));
    }
    let fix = format!("label it {}=true and {}={provider}", names::REPLICATION, names::REMOTE_ID);
    is_original(original, provider).then(String::new).ok_or(Defect::new("it is not sent", fix))
}

fn verdict(slice: &ResourceSlice, aspect: Aspect) -> Option<LinkResult> {
    let condition = slice.status.as_ref()?.condition(aspect)?;
    let why = condition.message.as_ref().or(condition.reason.as_ref()).cloned().unwrap_or_default();
    Some(match condition.status {
        Verdict::Accepted => Ok(why),
        Verdict::Denied => Err(Defect::without_fix(format!("it is denied: {why}"))),
    })
}

fn in_force(quota: &ResourceQuota) -> LinkResult {
    let wanted = quota.spec.as_ref().and_then(|spec| spec.hard.as_ref());
    let enforced = quota.status.as_ref().and_then(|status| status.hard.as_ref());
    (wanted == enforced).then(String::new).ok_or(Defect::new(
        format!("ResourceQuota {} is not in force yet", Key::of(quota)),
        "see that kube-controller-manager runs its resourcequota controller",
    ))
}

fn kubeconfig(here: &SideView, slice: &ResourceSlice) -> LinkResult {
    let name = names::kubeconfig_secret(&names::slice_identity(&slice.name_any()));
    let mut secrets = within(&here.seen.secrets, &here.namespace);
    let secret = secrets
        .find(|secret| secret.name_any() == name && label(*secret, names::IDENTITY_TYPE).is_some());
    let secret = secret.ok_or_else(|| here.seen.why(slice, Role::Consumer))?;
    objects::credential(secret)
        .map(|_| String::new())
        .map_err(|problem| problem.about(format!("Secret {name}")).into())
}
