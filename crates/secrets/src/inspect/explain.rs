//! The chains of SyncedSecrets, OnePasswordItems and DeliveryRecords.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::{ApiResource, PartialObjectMeta};
use lanyard_api::lanyard::{DeliveryRecord, SecretSource, SyncedSecret};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_authority::inspect::{Explainer, ServedIn};
use lanyard_runtime::inspect::{ChainLink, ReportedStatus, Unseen};
use lanyard_runtime::{Key, Reason};

use super::{clusters, references, sources};
use crate::engine::writer::RESTART_PENDING;
use crate::kinds::onepassword::{DefaultTokenScope, item_source, onepassword_source};
use crate::kinds::synced::synced_request;

/// The reasons for which an item, and not its destination, is at fault.
const OF_ITEMS: [Reason; 8] = [
    Reason::SourceNotFound,
    Reason::SourceUnavailable,
    Reason::RateLimited,
    Reason::SourceDenied,
    Reason::ItemNotFound,
    Reason::KeyNotFound,
    Reason::AddressNotAllowed,
    Reason::CredentialUnavailable,
];

/// The reasons that arise only once every item has been read.
const AFTER_ITEMS: [Reason; 5] = [
    Reason::ClustersNotCurrent,
    Reason::NoClusterSelected,
    Reason::RestartFailed,
    Reason::SecretConflict,
    Reason::TemplateFailed,
];

const DEFAULT_TOKEN: &str = "The default Connect token";

pub async fn synced(explainer: &Explainer, synced: &SyncedSecret) -> ChainLink {
    let (request, references) = (synced_request(synced), references::of_synced(synced));
    let (status, details) = (ReportedStatus::of(synced), synced.status.clone().unwrap_or_default());
    let mut chain = ChainLink::ok(format!("SyncedSecret {}", Key::of(synced)), "");
    for (index, (from, reference)) in (0..).zip(synced.spec.from.iter().zip(&references)) {
        let (mut link, _) = explainer.reference(reference, |refusal| status.is(refusal)).await;
        if let Some(source) = reference.key() {
            link.links.extend(sources::links_at(explainer, &source).await);
        }
        let name = format!("Item {}", from.path);
        let item = match details.failing_item {
            Some(failing) if failing != index && status.is_for(&OF_ITEMS) => {
                ChainLink::waiting(name)
            }
            _ => item(name, &status),
        };
        chain.links.push(link.with([item]));
    }

    let secret = request.secret_key();
    let has_failing_cluster = details.clusters.is_some_and(|clusters| !clusters.failing.is_empty());
    let fails_elsewhere = status.is_for(&[Reason::NoClusterSelected])
        || (has_failing_cluster && status.is_for(&[Reason::ClustersNotCurrent]))
        || (has_failing_cluster
            && status.is_for(&[Reason::RestartFailed])
            && !owes_restarts(explainer, &secret).await);
    let name =
        if request.is_on_hub() { format!("Secret {secret}") } else { "The Secret's data".into() };
    chain.links.extend(budget(&secret.namespace, &status));
    chain.links.push(if fails_elsewhere {
        ChainLink::ok(name, "")
    } else if status.is_for(&[Reason::BudgetExceeded]) {
        ChainLink::waiting(name)
    } else if request.is_on_hub() {
        written(explainer, &secret, &status).await
    } else {
        ChainLink::reported(name, &status)
    });
    if let Some((selection, reference)) = request.clusters().zip(references.last()) {
        chain.links.push(clusters::explain(explainer, synced, selection, reference).await);
    }
    chain.with(details.pending_removal.iter().map(|pending| {
        let cluster = pending.cluster.as_deref().unwrap_or("the hub");
        let detail =
            format!("it is no longer wanted, and will be removed at {}", pending.remove_at.0);
        ChainLink::ok(format!("Secret {} on {cluster}", pending.secret), detail)
    }))
}

pub async fn onepassword_item(explainer: &Explainer, object: &OnePasswordItem) -> ChainLink {
    let (key, status) = (Key::of(object), ReportedStatus::of(object));
    let own = onepassword_source(&key.namespace);
    let token = match explainer.reader.get::<SecretSource>(&own).await {
        Ok(Some(source)) => {
            match item_source(&key.namespace, Some(&source), DefaultTokenScope::Serves) {
                Ok(_) => sources::explain(explainer, &source).await,
                Err(_) => ChainLink::broken(
                    format!("SecretSource {own}"),
                    "by its name it serves this namespace's 1Password items, so it needs \
                 onePasswordConnect; set that, or give the SecretSource another name",
                ),
            }
        }
        Ok(None) => default_token(&own, &status),
        Err(Unseen) => ChainLink::unseen(format!("SecretSource {own}")),
    };
    let path = format!("Item {}", object.spec.item_path.as_deref().unwrap_or("(none)"));
    let chain = ChainLink::ok(format!("OnePasswordItem {key}"), "");
    let chain = chain.with([token.with([item(path, &status)])]);
    match budget(&key.namespace, &status) {
        Some(budget) => chain.with([budget, ChainLink::waiting(format!("Secret {key}"))]),
        None => chain.with([written(explainer, &key, &status).await]),
    }
}

/// A link only for an object that is refused, since neither its item nor its Secret is at fault.
fn budget(namespace: &str, status: &ReportedStatus) -> Option<ChainLink> {
    let is_refused = status.is_for(&[Reason::BudgetExceeded]);
    is_refused.then(|| ChainLink::reported(format!("The budget of namespace {namespace}"), status))
}

/// Only an item's status says whether the operator has a default token for its namespace.
fn default_token(own_source: &Key, status: &ReportedStatus) -> ChainLink {
    if *status == ReportedStatus::Silent || status.is_for(&[Reason::InvalidSpec]) {
        ChainLink::waiting(DEFAULT_TOKEN)
    } else if status.is_for(&[Reason::SourceNotFound, Reason::RefNotPermitted]) {
        ChainLink::reported(DEFAULT_TOKEN, status)
    } else {
        ChainLink::ok(DEFAULT_TOKEN, format!("there is no SecretSource {own_source} for Connect"))
            .by("the operator's default token")
    }
}

pub async fn record(explainer: &Explainer, record: &DeliveryRecord) -> ChainLink {
    let owner = Key::new(&record.spec.synced_secret.namespace, &record.spec.synced_secret.name);
    let kind = ApiResource::erase::<SyncedSecret>(&());
    let (explainer, operator) = explainer.for_object(&kind, ServedIn::Watched, &owner).await;
    let name = format!("SyncedSecret {owner}");
    let owner = match explainer.reader.get::<SyncedSecret>(&owner).await {
        Ok(Some(found)) => synced(&explainer, &found).await,
        Ok(None) => ChainLink::ok(name, "it has been deleted, so its copies are withdrawn"),
        Err(Unseen) => ChainLink::unseen(name),
    };
    let leaving = record.spec.copies.iter().filter(|copy| copy.leaving).map(|copy| {
        let explain = format!("explain clusterprofile/{} -n {}", copy.cluster, copy.inventory);
        let cause =
            format!("it is due for removal; see {}", explainer.reader.flags.lanyard(&explain));
        ChainLink::broken(format!("Copy {} on {}", copy.secret, copy.cluster), cause)
    });
    ChainLink::ok(format!("DeliveryRecord {}", Key::of(record)), "")
        .with([operator, owner])
        .with(leaving)
}

/// An item in a store, which has been read unless the operator reports that it could not be.
fn item(name: String, status: &ReportedStatus) -> ChainLink {
    if status.is_for(&OF_ITEMS) {
        ChainLink::reported(name, status)
    } else if status.is_ready() || status.is_for(&AFTER_ITEMS) {
        ChainLink::ok(name, "")
    } else {
        ChainLink::waiting(name)
    }
}

/// A Secret on the hub. A status outlives the operator that wrote it, so the Secret is looked for.
async fn written(explainer: &Explainer, key: &Key, status: &ReportedStatus) -> ChainLink {
    let (name, reader) = (format!("Secret {key}"), &explainer.reader);
    if status.is_ready() && matches!(reader.get::<PartialObjectMeta<Secret>>(key).await, Ok(None)) {
        let doctor = reader.flags.lanyard("doctor");
        return ChainLink::broken(
            name,
            format!("it is gone, and the operator has not put it back; see {doctor}"),
        );
    }
    ChainLink::reported(name, status)
}

async fn owes_restarts(explainer: &Explainer, secret: &Key) -> bool {
    let found = explainer.reader.get::<PartialObjectMeta<Secret>>(secret).await.ok().flatten();
    found.is_some_and(|secret| secret.annotations().contains_key(RESTART_PENDING))
}
