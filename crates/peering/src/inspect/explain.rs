//! The chain of an object in a tenant namespace: the peering that it belongs to.

use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use lanyard_api::liqo::ResourceSlice;
use lanyard_authority::inspect::Explainer;
use lanyard_runtime::inspect::ChainLink;
use lanyard_runtime::{Key, Kind};

use crate::names;
use crate::status::{LinkState, PeeringLink, report};

/// Only the metadata is read, so an object that cannot be decoded is explained too.
pub async fn object<K: Kind>(explainer: &Explainer, object: &PartialObjectMeta<K>) -> ChainLink {
    let key = Key::of(object);
    ChainLink::ok(format!("{} {key}", K::kind(&())), "")
        .with(peerings(explainer, &key.namespace, None).await)
}

pub async fn slice(explainer: &Explainer, slice: &PartialObjectMeta<ResourceSlice>) -> ChainLink {
    let key = Key::of(slice);
    ChainLink::ok(format!("ResourceSlice {key}"), "")
        .with(peerings(explainer, &key.namespace, Some(&key.name)).await)
}

/// The peerings of the tenant `namespace`, each with the slice called `slice_name`.
async fn peerings(
    explainer: &Explainer,
    namespace: &str,
    slice_name: Option<&str>,
) -> Vec<ChainLink> {
    let reader = &explainer.reader;
    let Ok(Some(found)) = reader.get::<Namespace>(&Key::cluster_scoped(namespace)).await else {
        return vec![ChainLink::unseen("The peering")];
    };
    let Some(peer) = names::peer_of(&found) else {
        let status = reader.flags.lanyard("peering status");
        let cause = format!(
            "{namespace} is no peer's tenant namespace; move it to the one that {status} shows"
        );
        return vec![ChainLink::broken("Tenant namespace", cause)];
    };
    let Some(scope) = &explainer.scope else { return vec![ChainLink::unseen("The peering")] };
    let report = match report(&reader.hub, &scope.namespace, Some(peer)).await {
        Ok(report) => report,
        Err(error) => return vec![ChainLink::broken("The peering", format!("{error:#}"))],
    };
    for what in &report.unseen {
        reader.miss(what);
    }
    let chains = report.peerings.iter().map(|peering| {
        let slices = peering.slices.iter().filter(|slice| Some(slice.name.as_str()) == slice_name);
        let slices = slices.map(|slice| match &slice.missing {
            Some(link) => converted(link),
            None => ChainLink::ok(format!("Slice {}", slice.name), "it is accepted"),
        });
        let name = format!(
            "The peering of consumer {} with provider {}",
            peering.consumer, peering.provider
        );
        ChainLink::ok(name, "")
            .by(format!("cluster {}", peering.consumer))
            .with(peering.links.iter().map(converted))
            .with(slices)
    });
    chains.collect()
}

fn converted(link: &PeeringLink) -> ChainLink {
    let name = format!("The {}, on {}", link.name, link.on);
    match link.state {
        LinkState::Ok => ChainLink::ok(name, &link.detail),
        LinkState::Missing => ChainLink::broken(name, &link.detail),
        LinkState::Unseen => ChainLink::unseen(name),
    }
}
