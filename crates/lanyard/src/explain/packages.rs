//! The chains of PackageVariants, their sets and their Repositories.

use kube::ResourceExt;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::porch::{GATES_MET, Injector, PackageVariant, PackageVariantSet, Repository};
use lanyard_packages::inspect;
use lanyard_runtime::names::LAST_APPLIED;
use lanyard_runtime::{AnyMetadata, Key, Reason};
use serde_json::json;

use super::fix::Fix;
use super::link::{Link, Said, State};
use super::{Inquiry, authority};
use crate::survey::{Reference, Refers, Unseen};

const VARIANTS_SHOWN: usize = 5;

pub async fn repository(inquiry: &Inquiry, repository: &Repository) -> Link {
    let key = Key::of(repository);
    let chain = Link::ok(format!("Repository {key}"), "");
    let place = match lanyard_packages::place_of(repository, "") {
        Ok(place) => place,
        Err(problem) => return chain.with([Link::broken("Its spec", problem)]),
    };
    let server = inquiry.reported_if_watched(
        format!("Branch {} of {}", place.branch, place.url),
        &key,
        &Said::of(repository),
    );
    let Some(secret) = repository.spec.git.as_ref().and_then(|it| it.secret_ref.as_ref()) else {
        return chain.with([server.by("nobody: it has no credential")]);
    };
    let name = format!("Secret {}/{}", key.namespace, secret.name);
    let credential = match inspect::check_credential(&inquiry.survey.hub, repository).await {
        Ok(()) => Link::ok(&name, ""),
        Err(problem) if matches!(problem.reason, Reason::Forbidden | Reason::ApiError) => {
            inquiry.survey.miss(format!("you cannot read {name}"));
            Link::unseen(&name)
        }
        Err(problem) => Link::broken(&name, problem),
    };
    chain.with([credential, server.by(format!("the login in {name}"))])
}

pub async fn variant(inquiry: &Inquiry, variant: &PackageVariant) -> Link {
    let (said, mut chain) =
        (Said::of(variant), Link::ok(format!("PackageVariant {}", Key::of(variant)), ""));
    if let Err(problem) = inspect::check_variant(&variant.spec) {
        return chain.with([Link::broken("Its spec", problem)]);
    }
    for reference in variant.references() {
        let (link, found) = to_repository(inquiry, &reference, &said).await;
        let is_upstream = reference.field == "upstream";
        let writable =
            found.filter(|_| !is_upstream).map(|found| writable(&found, &reference.from.namespace));
        chain.links.push(link.with(writable));
        for (index, injector) in variant.spec.injectors.iter().enumerate().filter(|_| is_upstream) {
            chain.links.extend(injected(inquiry, variant, index, injector).await);
        }
    }
    chain.links.push(Link::reported(format!("Package {}", variant.spec.downstream.package), &said));
    // A gate holds a package back, and the variant is ready all the same.
    let gates = variant.status.as_ref().and_then(|it| condition::find(&it.conditions, GATES_MET));
    let unmet =
        gates.filter(|it| it.status != ConditionStatus::True && matches!(said, Said::Ready(_)));
    chain.with(unmet.map(|it| {
        Link::broken(
            "Readiness gates",
            format!(
                "it cannot be published until these are met: {}",
                it.message.clone().unwrap_or_default()
            ),
        )
    }))
}

pub async fn set(inquiry: &Inquiry, set: &PackageVariantSet) -> Link {
    let (key, said) = (Key::of(set), Said::of(set));
    let mut chain = Link::ok(format!("PackageVariantSet {key}"), "");
    for reference in set.references() {
        chain.links.push(match reference.field.as_str() {
            "upstream" => to_repository(inquiry, &reference, &said).await.0,
            _ => authority::reference(inquiry, &reference, &said).await.0,
        });
    }
    for (index, target) in set.spec.targets.iter().enumerate() {
        let Some(selector) = &target.object_selector else { continue };
        if let Ok(Some(kind)) =
            inspect::find_kind(&inquiry.survey.hub, &selector.api_version, &selector.kind).await
        {
            let reference = set.reference(
                format!("targets[{index}].objectSelector"),
                kind,
                &selector.among.namespace,
                None,
            );
            chain.links.push(authority::reference(inquiry, &reference, &said).await.0);
        }
    }

    let mut variants = Link::reported("Its variants", &said);
    let mut children =
        inquiry.survey.list::<PackageVariant>(Some(&key.namespace)).await.unwrap_or_default();
    children.retain(|it| inspect::is_child(set, it) && !matches!(Said::of(it), Said::Ready(_)));
    for (index, child) in children.iter().enumerate() {
        let link = variant(inquiry, child).await;
        // The others count towards the fix, though they are not shown.
        if index < VARIANTS_SHOWN {
            variants.links.push(link)
        } else {
            variants.fixes.extend(link.fixes())
        }
    }
    let more = children.len().saturating_sub(VARIANTS_SHOWN);
    chain
        .with([variants
            .with((more > 0).then(|| Link::waiting(format!("{more} more that are not ready"))))])
}

async fn to_repository(
    inquiry: &Inquiry,
    reference: &Reference,
    said: &Said,
) -> (Link, Option<Repository>) {
    let (link, _) = authority::reference(inquiry, reference, said).await;
    let Some(key) = reference.key() else { return (link, None) };
    let name = format!("Repository {key}");
    match inquiry.survey.get(&key).await {
        Ok(Some(found)) => (link.with(repository(inquiry, &found).await.links), Some(found)),
        Ok(None) => (
            link.with([Link::broken(
                name,
                format!("it does not exist; create it, or correct {}.repo", reference.field),
            )]),
            None,
        ),
        Err(Unseen) => (link.with([Link::unseen(name)]), None),
    }
}

fn writable(repository: &Repository, namespace: &str) -> Link {
    let (name, key) = ("Pushing", Key::of(repository));
    match inspect::permit_push(repository, namespace) {
        Ok(()) if key.namespace == namespace => Link::ok(name, "in the same namespace"),
        Ok(()) => Link {
            allowed_by: vec![format!("spec.writableFrom of Repository {key}")],
            ..Link::ok(name, "")
        },
        // An address that is refused may hold a password.
        Err(problem) if lanyard_packages::place_of(repository, "").is_err() => {
            Link::broken(name, problem)
        }
        // Whole, since `kubectl apply` removes what an earlier manifest had and this one has not.
        Err(problem) => {
            let mut mended = Repository {
                metadata: key.metadata(),
                spec: repository.spec.clone(),
                status: None,
            };
            mended.spec.writable_from.push(namespace.to_owned());
            mended.metadata.labels = repository.metadata.labels.clone();
            let kept =
                repository.annotations().clone().into_iter().filter(|(key, _)| key != LAST_APPLIED);
            mended.metadata.annotations =
                Some(kept.collect()).filter(|it: &std::collections::BTreeMap<_, _>| !it.is_empty());
            Link::broken(name, problem).fixed_by([Fix::Object(json!(mended))])
        }
    }
}

/// One link for each kind that `injector` is used as. Only Git knows the package's points, so that
/// is each kind which has such an object, or for which the operator says that it is refused.
async fn injected(
    inquiry: &Inquiry,
    variant: &PackageVariant,
    index: usize,
    injector: &Injector,
) -> Vec<Link> {
    let (said, field) = (Said::of(variant), format!("injectors[{index}]"));
    let mut links = Vec::new();
    let injectable = inquiry.scope.clone().unwrap_or_default().injectable_kinds;
    for kind in inquiry.survey.candidates(&injectable, injector).await {
        let reference =
            variant.reference(&field, kind.clone(), &injector.namespace, Some(&injector.name));
        let Some(key) = reference.key() else { continue };
        let found = inquiry.survey.get_as::<AnyMetadata>(&kind, &key).await;
        let (link, _) = authority::reference(inquiry, &reference, &said).await;
        let is_blamed = link.state == State::Broken
            && said.failure().is_some_and(|it| it.contains(&link.detail));
        let is_unused = link.state == State::Broken && matches!(said, Said::Ready(_));
        match found {
            _ if is_unused => {}
            Ok(None) if injector.kind.is_some() => links.push(link.with([Link::ok(
                "The object",
                "it does not exist, so the next injector is tried",
            )])),
            Ok(Some(_)) => links.push(link),
            _ if is_blamed || injector.kind.is_some() => links.push(link),
            _ => {}
        }
    }
    if links.is_empty() {
        links.push(Link::ok(
            format!("{field}: {}", injector.name),
            "no object of that name is seen to be used",
        ));
    }
    links
}
