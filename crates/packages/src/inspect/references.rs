//! The references in the specs of variants and sets. No I/O.

use kube::core::ApiResource;
use lanyard_api::porch::{Injector, PackageVariant, PackageVariantSet};
use lanyard_authority::Target;
use lanyard_authority::inspect::{ReferencePolicy, ResourceReference};
use lanyard_runtime::Key;

use crate::references::{key, repositories};
use crate::variants::spec;

/// The part that a Repository plays for a set.
#[derive(Clone, Copy, PartialEq)]
pub enum RepositoryRole {
    Upstream,
    Selected,
    /// A template reads its downstream Repository.
    Downstream,
}

/// A variant's references to Repositories. What it injects is not among them, since only the API
/// server knows those kinds.
pub fn of_variant(variant: &PackageVariant) -> Vec<ResourceReference> {
    vec![upstream(variant), downstream(variant)]
}

/// A set's references to Repositories.
pub fn of_set(set: &PackageVariantSet) -> Vec<ResourceReference> {
    with_roles(set).into_iter().map(|(_, reference)| reference).collect()
}

pub fn upstream(variant: &PackageVariant) -> ResourceReference {
    from_variant(variant, "upstream", &repositories(), &spec::upstream(&Key::of(variant), variant))
}

pub fn downstream(variant: &PackageVariant) -> ResourceReference {
    from_variant(
        variant,
        "downstream",
        &repositories(),
        &spec::downstream(&Key::of(variant), variant),
    )
}

/// The reference that `injector`, in `field`, makes if it is used for `kind`.
pub fn injected(
    variant: &PackageVariant,
    field: &str,
    injector: &Injector,
    kind: &ApiResource,
) -> ResourceReference {
    from_variant(
        variant,
        field,
        kind,
        &key(&Key::of(variant).namespace, &injector.namespace, &injector.name),
    )
}

/// The selection of objects of `kind` that `field` of a set makes in `namespace`.
pub fn selection(
    set: &PackageVariantSet,
    field: &str,
    kind: &ApiResource,
    namespace: &str,
) -> ResourceReference {
    from_set(set, field, Target { kind, namespace, name: None })
}

/// [`of_set`], each with its role. Where only a selector or an expression gives the names of the
/// downstream Repositories, that counts as a selection.
pub fn with_roles(set: &PackageVariantSet) -> Vec<(RepositoryRole, ResourceReference)> {
    let kind = &repositories();
    let repository = |field: &str, namespace: &str, name: Option<&str>| {
        from_set(set, field, Target { kind, namespace, name })
    };
    let upstream = &set.spec.upstream;
    let mut found = vec![(
        RepositoryRole::Upstream,
        repository("upstream", &upstream.namespace, Some(&upstream.repo)),
    )];
    for (index, target) in set.spec.targets.iter().enumerate() {
        let selected = target.repository_selector.as_ref().map(|among| among.namespace.as_str());
        let field = format!("targets[{index}].repositorySelector");
        found.extend(
            selected
                .map(|namespace| (RepositoryRole::Selected, repository(&field, namespace, None))),
        );

        let Some(downstream) = target.template.as_ref().map(|template| &template.downstream) else {
            continue;
        };
        let field = format!("targets[{index}].template.downstream");
        let listed = target
            .repositories
            .iter()
            .map(|listed| (listed.namespace.as_str(), Some(listed.name.as_str())));
        let chosen = selected.into_iter().chain(target.object_selector.as_ref().map(|_| ""));
        for (namespace, name) in listed.chain(chosen.map(|namespace| (namespace, None))) {
            let namespace =
                if downstream.namespace.is_empty() { namespace } else { &downstream.namespace };
            let name = match downstream.repo.as_str() {
                "" => name.filter(|_| downstream.repo_expr.is_empty()),
                fixed => Some(fixed),
            };
            let new = repository(&field, namespace, name);
            if !found
                .iter()
                .any(|(_, known)| (&known.namespace, &known.name) == (&new.namespace, &new.name))
            {
                found.push((RepositoryRole::Downstream, new));
            }
        }
    }
    found
}

fn from_variant(
    variant: &PackageVariant,
    field: &str,
    kind: &ApiResource,
    to: &Key,
) -> ResourceReference {
    let policy = ReferencePolicy::GrantOrDelegate(variant.spec.service_account_name.clone());
    ResourceReference::new(
        variant,
        field,
        policy,
        Target { kind, namespace: &to.namespace, name: Some(&to.name) },
    )
}

fn from_set(set: &PackageVariantSet, field: &str, target: Target) -> ResourceReference {
    let policy = ReferencePolicy::GrantOrDelegate(set.spec.service_account_name.clone());
    ResourceReference::new(set, field, policy, target)
}
