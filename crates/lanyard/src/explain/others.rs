//! The chains of grants, delivery records and peering's kinds.

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{DeliveryRecord, SyncedSecret};
use lanyard_api::porch::{PackageVariant, PackageVariantSet};
use lanyard_peering::names;
use lanyard_runtime::{Key, Kind, Scope};

use super::link::Link;
use super::{Inquiry, Served, secrets};
use crate::peering::{self as handshake, LinkState};
use crate::survey::{Judgement, Refers, Unseen};

/// Each entry of `from`, with the references that it allows.
pub async fn grant(inquiry: &Inquiry, grant: &ReferenceGrant) -> Link {
    let key = Key::of(grant);
    let targets = grant.spec.to.iter().map(|it| {
        it.name.as_ref().map_or(format!("every {}", it.kind), |name| format!("{} {name}", it.kind))
    });
    let mut chain = Link::ok(
        format!("ReferenceGrant {key}"),
        format!("it opens {}", Vec::from_iter(targets).join(", ")),
    );
    let instances = inquiry.survey.instances().await;
    if instances.is_ok_and(|all| !all.iter().any(|it| it.readable().contains(&key.namespace))) {
        let cause = format!(
            "no instance reads namespace {}; add it to --inventory-namespaces",
            key.namespace
        );
        chain.links.push(Link::broken("Operator", cause));
    }
    for from in &grant.spec.from {
        let name = format!("From each {} in {}", from.kind, from.namespace);
        let kinds = [Served::SyncedSecret, Served::PackageVariant, Served::PackageVariantSet];
        let kind = kinds
            .into_iter()
            .find(|it| format!("{it:?}").eq_ignore_ascii_case(from.kind.trim_end_matches('s')));
        let users = match kind.map(|kind| (kind, kind.resource())) {
            None => {
                chain.links.push(Link::ok(name, "that is no kind of Lanyard's"));
                continue;
            }
            Some((_, its)) if (&its.group, &its.kind) != (&from.group, &from.kind) => {
                chain.links.push(Link::broken(
                    name,
                    format!("that names nothing; write group: {}, kind: {}", its.group, its.kind),
                ));
                continue;
            }
            Some((Served::SyncedSecret, _)) => {
                users::<SyncedSecret>(inquiry, grant, &from.namespace).await
            }
            Some((Served::PackageVariant, _)) => {
                users::<PackageVariant>(inquiry, grant, &from.namespace).await
            }
            Some(_) => users::<PackageVariantSet>(inquiry, grant, &from.namespace).await,
        };
        chain.links.push(
            users
                .map_or_else(|Unseen| Link::unseen(&name), |users| Link::ok(&name, "").with(users)),
        );
    }
    chain
}

async fn users<K: Kind + Refers>(
    inquiry: &Inquiry,
    grant: &ReferenceGrant,
    namespace: &str,
) -> Result<Vec<Link>, Unseen> {
    let references = Vec::from_iter(
        inquiry.survey.list::<K>(Some(namespace)).await?.iter().flat_map(Refers::references),
    );
    let allowed = references.into_iter().filter(|it| {
        matches!(it.judge(&Scope::default(), std::slice::from_ref(grant)), Judgement::Granted(..))
    });
    Ok(allowed
        .map(|it| {
            Link::ok(
                format!("{} {}", it.from_kind.kind, it.from),
                format!("uses it for {}", it.field),
            )
        })
        .collect())
}

pub async fn record(inquiry: &mut Inquiry, record: &DeliveryRecord) -> Link {
    let owner = Key::new(&record.spec.synced_secret.namespace, &record.spec.synced_secret.name);
    let operator = inquiry.find_operator(Served::SyncedSecret, &owner).await;
    let synced = match inquiry.survey.get::<SyncedSecret>(&owner).await {
        Ok(Some(synced)) => secrets::synced(inquiry, &synced).await,
        Ok(None) => Link::ok(
            format!("SyncedSecret {owner}"),
            "it has been deleted, so its copies are withdrawn",
        ),
        Err(Unseen) => Link::unseen(format!("SyncedSecret {owner}")),
    };
    let leaving = record.spec.copies.iter().filter(|it| it.leaving).map(|it| {
        let explain = format!("explain clusterprofile/{} -n {}", it.cluster, it.inventory);
        let cause =
            format!("it is due for removal; see {}", inquiry.survey.flags.lanyard(&explain));
        Link::broken(format!("Copy {} on {}", it.secret, it.cluster), cause)
    });
    Link::ok(format!("DeliveryRecord {}", Key::of(record)), "")
        .with(operator)
        .with([synced])
        .with(leaving)
}

/// The peering that an object in a tenant namespace belongs to, as `lanyard peering status` sees it.
pub async fn peering(inquiry: &Inquiry, kind: Served, key: &Key) -> Link {
    let chain = Link::ok(format!("{kind:?} {key}"), "");
    let Ok(Some(namespace)) =
        inquiry.survey.get::<Namespace>(&Key::cluster_scoped(&key.namespace)).await
    else {
        return chain.with([Link::unseen("The peering")]);
    };
    let Some(peer) = names::peer_of(&namespace) else {
        let cause = format!(
            "{} is no peer's tenant namespace; move it to the one that {} shows",
            namespace.name_any(),
            inquiry.survey.flags.lanyard("peering status")
        );
        return chain.with([Link::broken("Tenant namespace", cause)]);
    };
    let Some(scope) = &inquiry.scope else { return chain.with([Link::unseen("The peering")]) };
    let report = match handshake::report(&inquiry.survey.hub, &scope.namespace, Some(peer)).await {
        Ok(report) => report,
        Err(error) => return chain.with([Link::broken("The peering", format!("{error:#}"))]),
    };
    report.unseen.iter().for_each(|what| _ = inquiry.survey.miss(what));
    let converted = |link: &handshake::Link| {
        let name = format!("The {}, on {}", link.name, link.on);
        match link.state {
            LinkState::Ok => Link::ok(name, &link.detail),
            LinkState::Missing => Link::broken(name, &link.detail),
            LinkState::Unseen => Link::unseen(name),
        }
    };
    chain.with(report.peerings.iter().map(|it| {
        let slices = it
            .slices
            .iter()
            .filter(|slice| kind == Served::ResourceSlice && slice.name == key.name);
        let slices = slices.map(|slice| {
            slice.missing.as_ref().map_or_else(
                || Link::ok(format!("Slice {}", slice.name), "it is accepted"),
                converted,
            )
        });
        let name = format!("The peering of consumer {} with provider {}", it.consumer, it.provider);
        Link::ok(name, "")
            .by(format!("cluster {}", it.consumer))
            .with(it.links.iter().map(converted))
            .with(slices)
    }))
}
