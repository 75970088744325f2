//! The chains of PackageVariants and their sets.

use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::porch::{
    GATES_MET, Injector, PackageVariant, PackageVariantSet, RefusedReference, Repository,
};
use lanyard_authority::INJECTABLE_KINDS;
use lanyard_authority::inspect::{Explainer, ResourceReference};
use lanyard_runtime::inspect::{ChainLink, ReportedStatus, Unseen};
use lanyard_runtime::{AnyMetadata, Key};

use super::injection::KindHint;
use super::references::{self, RepositoryRole};
use super::repository;
use crate::kinds::find_kind;
use crate::sets::is_child;
use crate::variants::spec::check as check_variant;

const VARIANTS_SHOWN: usize = 5;

/// Explains the references of one variant or set.
struct ReferenceExplainer<'a> {
    explainer: &'a Explainer,
    status: ReportedStatus,
    /// The target that the status says is refused.
    refused: Option<&'a RefusedReference>,
}

pub async fn variant(explainer: &Explainer, variant: &PackageVariant) -> ChainLink {
    let key = Key::of(variant);
    let mut chain = ChainLink::ok(format!("PackageVariant {key}"), "");
    if let Err(problem) = check_variant(&variant.spec) {
        return chain.with([ChainLink::broken("Its spec", problem)]);
    }
    let refused = variant.status.as_ref().and_then(|status| status.refused_reference.as_ref());
    let links = ReferenceExplainer { explainer, status: ReportedStatus::of(variant), refused };

    chain.links.push(links.to_repository(&references::upstream(variant)).await.0);
    for (index, injector) in variant.spec.injectors.iter().enumerate() {
        chain.links.extend(links.injected(variant, &format!("injectors[{index}]"), injector).await);
    }
    let (downstream, found) = links.to_repository(&references::downstream(variant)).await;
    chain
        .links
        .push(downstream.with(found.map(|found| repository::explain_push(&found, &key.namespace))));
    let package = format!("Package {}", variant.spec.downstream.package);
    chain.links.push(ChainLink::reported(package, &links.status));

    // A gate holds a package back, and the variant is ready all the same.
    let gates =
        variant.status.as_ref().and_then(|status| condition::find(&status.conditions, GATES_MET));
    let unmet =
        gates.filter(|gates| gates.status != ConditionStatus::True && links.status.is_ready());
    chain.with(unmet.map(|gates| {
        let unmet = gates.message.as_deref().unwrap_or_default();
        ChainLink::broken(
            "Readiness gates",
            format!("it cannot be published until these are met: {unmet}"),
        )
    }))
}

pub async fn set(explainer: &Explainer, set: &PackageVariantSet) -> ChainLink {
    let (key, reader) = (Key::of(set), &explainer.reader);
    let refused = set.status.as_ref().and_then(|status| status.refused_reference.as_ref());
    let links = ReferenceExplainer { explainer, status: ReportedStatus::of(set), refused };
    let mut chain = ChainLink::ok(format!("PackageVariantSet {key}"), "");
    for (role, reference) in references::with_roles(set) {
        chain.links.push(match role {
            RepositoryRole::Upstream => links.to_repository(&reference).await.0,
            RepositoryRole::Selected | RepositoryRole::Downstream => links.to(&reference).await,
        });
    }
    for (index, target) in set.spec.targets.iter().enumerate() {
        let Some(selector) = &target.object_selector else { continue };
        if let Ok(Some(kind)) = find_kind(&reader.hub, &selector.api_version, &selector.kind).await
        {
            let field = format!("targets[{index}].objectSelector");
            let reference = references::selection(set, &field, &kind, &selector.among.namespace);
            chain.links.push(links.to(&reference).await);
        }
    }

    let mut variants = ChainLink::reported("Its variants", &links.status);
    let mut children =
        reader.list::<PackageVariant>(Some(&key.namespace)).await.unwrap_or_default();
    children.retain(|child| is_child(set, child) && !ReportedStatus::of(child).is_ready());
    for (index, child) in children.iter().enumerate() {
        let link = variant(explainer, child).await;
        if index < VARIANTS_SHOWN {
            variants.links.push(link);
        } else {
            // It is not shown, but the manifest must mend it too.
            variants.fixes.extend(link.all_fixes());
        }
    }
    let more = children.len().saturating_sub(VARIANTS_SHOWN);
    let more = (more > 0).then(|| ChainLink::waiting(format!("{more} more that are not ready")));
    chain.with([variants.with(more)])
}

impl ReferenceExplainer<'_> {
    async fn to(&self, reference: &ResourceReference) -> ChainLink {
        self.explainer.reference(reference, |_| self.is_reported_refused(reference)).await.0
    }

    /// The link for `reference` with the Repository's own links below it, and that Repository.
    async fn to_repository(
        &self,
        reference: &ResourceReference,
    ) -> (ChainLink, Option<Repository>) {
        let link = self.to(reference).await;
        let Some(key) = reference.key() else { return (link, None) };
        let name = format!("Repository {key}");
        match self.explainer.reader.get(&key).await {
            Ok(Some(found)) => {
                (link.with(repository::explain(self.explainer, &found).await.links), Some(found))
            }
            Ok(None) => {
                let cause =
                    format!("it does not exist; create it, or correct {}.repo", reference.field);
                (link.with([ChainLink::broken(name, cause)]), None)
            }
            Err(Unseen) => (link.with([ChainLink::unseen(name)]), None),
        }
    }

    /// One link for each kind that `injector` is used as. Only Git knows the package's injection
    /// points, so that is each kind which has such an object, or which the operator reports as refused.
    async fn injected(
        &self,
        variant: &PackageVariant,
        field: &str,
        injector: &Injector,
    ) -> Vec<ChainLink> {
        let (reader, mut links) = (&self.explainer.reader, Vec::new());
        let injectable =
            self.explainer.scope.clone().unwrap_or_default().items(&INJECTABLE_KINDS.flag);
        for kind in KindHint::of_injector(injector).candidates(reader, &injectable).await {
            let reference = references::injected(variant, field, injector, &kind);
            let Some(key) = reference.key() else { continue };
            let found = reader.get_as::<AnyMetadata>(&kind, &key).await;
            let link = self.to(&reference).await;
            let is_blamed = link.is_broken() && self.is_reported_refused(&reference);
            match found {
                // A variant that is ready cannot have needed it.
                _ if link.is_broken() && self.status.is_ready() => {}
                Ok(None) if injector.kind.is_some() => {
                    let absent = "it does not exist, so the next injector is tried";
                    links.push(link.with([ChainLink::ok("The object", absent)]));
                }
                Ok(Some(_)) => links.push(link),
                _ if is_blamed || injector.kind.is_some() => links.push(link),
                _ => {}
            }
        }
        if links.is_empty() {
            let name = format!("{field}: {}", injector.name);
            links.push(ChainLink::ok(name, "no object of that name is seen to be used"));
        }
        links
    }

    fn is_reported_refused(&self, reference: &ResourceReference) -> bool {
        let target =
            (&reference.kind.group, &reference.kind.kind, &reference.namespace, &reference.name);
        matches!(self.status, ReportedStatus::Failing { .. })
            && self.refused.is_some_and(|refused| {
                (&refused.group, &refused.kind, &refused.namespace, &refused.name) == target
            })
    }
}
