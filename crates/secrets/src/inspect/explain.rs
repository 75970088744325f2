//! The chains of SyncedSecrets, OnePasswordItems and DeliveryRecords.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::{ApiResource, PartialObjectMeta};
use lanyard_api::lanyard::{DeliveryRecord, HUB, SecretSource, SyncedSecret, SyncedSecretStatus};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_authority::inspect::{Explainer, ServedIn};
use lanyard_runtime::inspect::{ChainLink, ReportedStatus, Unseen};
use lanyard_runtime::{Key, Reason};

use super::entries::{Entry, item};
use super::references::References;
use super::rollout::{self, OF_ROLLOUTS};
use super::{clusters, namespaces, sources};
use crate::engine::request::SecretRequest;
use crate::engine::writer::RESTART_PENDING;
use crate::kinds::onepassword::{DefaultTokenScope, item_source, onepassword_source};
use crate::kinds::synced::synced_request;

const DEFAULT_TOKEN: &str = "The default Connect token";

pub async fn synced(explainer: &Explainer, synced: &SyncedSecret) -> ChainLink {
    let (request, references) = (synced_request(synced), References::of(synced));
    let (status, details) = (ReportedStatus::of(synced), synced.status.clone().unwrap_or_default());
    let chain = ChainLink::ok(format!("SyncedSecret {}", Key::of(synced)), "");
    let mut chain = chain.with(rollout::suspension(synced));
    for (index, (request, reference)) in (0..).zip(request.items.iter().zip(&references.entries)) {
        let entry = Entry { index, request, status: &status, details: &details };
        chain.links.push(entry.explain(explainer, reference.as_ref()).await);
    }
    chain.links.extend(budget(&request.secret_key().namespace, &status));
    chain.links.push(own_secret(explainer, synced, &request, &details).await);
    chain.links.extend(rollout::explain(synced, &status, &details));

    let mut selected = None;
    if let Some((selection, reference)) = request.clusters().zip(references.clusters.as_ref()) {
        let link;
        (link, selected) = clusters::explain(explainer, synced, selection, reference).await;
        chain.links.push(link);
    }
    if let Some(selection) = &synced.spec.namespaces {
        let (names, selected) = (&references.namespaces, selected.as_ref());
        chain.links.push(namespaces::explain(explainer, synced, selection, names, selected).await);
    }
    chain.with(details.pending_removal.iter().map(|pending| {
        let cluster = pending.cluster.as_deref().filter(|name| *name != HUB).unwrap_or("the hub");
        let namespace =
            pending.namespace.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        let detail =
            format!("it is no longer wanted, and will be removed at {}", pending.remove_at.0);
        ChainLink::ok(format!("Secret {namespace}{} on {cluster}", pending.secret), detail)
    }))
}

/// The Secret in the object's own namespace on the hub, or else its data. It gets every status that
/// no other link is about.
async fn own_secret(
    explainer: &Explainer,
    synced: &SyncedSecret,
    request: &SecretRequest,
    details: &SyncedSecretStatus,
) -> ChainLink {
    let (secret, status) = (request.secret_key(), ReportedStatus::of(synced));
    let name =
        if request.is_on_hub() { format!("Secret {secret}") } else { "The Secret's data".into() };
    let has_failing_cluster = details.clusters.as_ref().is_some_and(|it| !it.failing.is_empty());
    let of_clusters =
        [Reason::ClustersNotCurrent, Reason::ClusterLabelMissing, Reason::WorkloadUnavailable];
    let fails_elsewhere = status.is_for(&[Reason::NoClusterSelected, Reason::NoNamespaceSelected])
        || status.is_for(&OF_ROLLOUTS)
        || (has_failing_cluster && status.is_for(&of_clusters))
        || (has_failing_cluster
            && status.is_for(&[Reason::RestartFailed])
            && !owes_restarts(explainer, &secret).await);
    let is_refused_elsewhere = namespaces::is_at_fault(synced, &status);
    let revision = details.hub_revision.map(|it| format!("revision {it}")).unwrap_or_default();
    let is_behind = details.hub_revision.is_some_and(|it| Some(it) != details.revisions.revision);
    let link = if status.is_for(&[Reason::Suspended]) {
        ChainLink::held(name, revision)
    } else if fails_elsewhere && is_behind && details.revisions.rollout.is_some() {
        ChainLink::held(name, format!("{revision}; the hub goes after the last wave"))
    } else if fails_elsewhere || (is_refused_elsewhere && !is_behind && !revision.is_empty()) {
        ChainLink::ok(name, revision)
    } else if status.is_for(&[Reason::BudgetExceeded]) || is_refused_elsewhere {
        ChainLink::waiting(name)
    } else if request.is_on_hub() {
        written(explainer, &secret, &status).await
    } else {
        ChainLink::reported(name, &status)
    };
    let adoption =
        "a Secret of this name that Lanyard did not make is taken over, unless it would lose a key";
    link.with(
        (request.adopts && request.is_on_hub()).then(|| ChainLink::ok("target.adopt", adoption)),
    )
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
        let command = match copy.cluster.as_str() {
            HUB => "doctor".to_owned(),
            cluster => format!("explain clusterprofile/{cluster} -n {}", copy.inventory),
        };
        let cause =
            format!("it is due for removal; see {}", explainer.reader.flags.lanyard(&command));
        ChainLink::broken(format!("Copy {} on {}", copy.secret, copy.cluster), cause)
    });
    ChainLink::ok(format!("DeliveryRecord {}", Key::of(record)), "")
        .with([operator, owner])
        .with(leaving)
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
