//! The Repositories and injected objects on the map, and the variants and sets that use them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::future::LocalBoxFuture;
use kube::core::ApiResource;
use lanyard_api::porch::{self, PackageVariant, PackageVariantSet, Repository};
use lanyard_authority::INJECTABLE_KINDS;
use lanyard_authority::inspect::{
    Denial, Mapper, ReferenceRule, ReferenceUse, ResourceReference, Topology, qualified,
};
use lanyard_runtime::inspect::{AccessKind, AllowedBy, Lister, MapNode, NodeRole, Visible};
use lanyard_runtime::{AnyMetadata, Key};

use super::injection::KindHint;
use super::references::{self, RepositoryRole};
use crate::declaration::MODULE;
use crate::references::repositories;
use crate::repositories::spec::{permit_push, place_of};
use crate::sets::{is_child, selector};

/// The packages module's part of a map.
#[derive(Default)]
pub struct PackagesMapper {
    /// Each reads its upstream and what it injects, and pushes to its downstream.
    pub variants: Vec<PackageVariant>,
    /// Each reads its upstream and what it selects.
    pub sets: Vec<PackageVariantSet>,
    /// Each becomes a node.
    pub repositories: Visible<Repository>,
    /// The kinds that injectors, selectors and grants can stand for.
    pub kinds: BTreeMap<KindHint, Vec<ApiResource>>,
    /// The objects of those kinds, unless another module has them on the map.
    pub objects: Vec<(ApiResource, Visible<AnyMetadata>)>,
}

impl Mapper for PackagesMapper {
    fn read_referrers<'a>(&'a mut self, lister: &'a Lister) -> LocalBoxFuture<'a, Vec<String>> {
        Box::pin(async move {
            let (variants, sets) = futures::join!(lister.all(), lister.all());
            (self.variants, self.sets) = (variants.objects, sets.objects);
            let of_variants = self.variants.iter().flat_map(references::of_variant);
            let all = of_variants.chain(self.sets.iter().flat_map(references::of_set));
            let injectors = self.variants.iter().flat_map(|variant| &variant.spec.injectors);
            let injected = injectors.map(|injector| injector.namespace.clone());
            all.map(|reference| reference.namespace).chain(injected).collect()
        })
    }

    fn read_targets<'a>(
        &'a mut self,
        lister: &'a Lister,
        topology: &'a Topology,
    ) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            self.repositories = lister.all().await;
            let is_run = topology.scopes().iter().any(|scope| scope.runs(&MODULE));
            if is_run || !self.variants.is_empty() || !self.sets.is_empty() {
                self.read_injected(lister, topology).await;
            }
        })
    }

    fn add_to(self: Box<Self>, topology: &mut Topology) {
        topology.add_targets(
            repositories(),
            NodeRole::Repository,
            &self.repositories,
            |repository, node| {
                // An address that the operator would refuse may hold a password.
                node.address = place_of(repository, "").map(|place| place.url).unwrap_or_default();
                node.description.clone_from(&repository.spec.description);
            },
        );
        for (kind, objects) in &self.objects {
            topology.add_targets(kind.clone(), NodeRole::Object, objects, |_, _| {});
        }

        let by_key = BTreeMap::from_iter(
            self.repositories
                .objects
                .iter()
                .map(|repository| (Key::of(repository), repository.clone())),
        );
        let is_readable = |role| !matches!(role, NodeRole::Source | NodeRole::Secret);
        let read = topology.add_rule(ReferenceRule {
            delegate_verb: Some("get"),
            ..ReferenceRule::new::<PackageVariant>(&MODULE, AccessKind::Read, is_readable)
        });
        let push = topology.add_rule(ReferenceRule {
            delegate_verb: Some("get"),
            check_target: Box::new(move |team, target| check_push(&by_key, team, target)),
            ..ReferenceRule::new::<PackageVariant>(&MODULE, AccessKind::Push, |role| {
                role == NodeRole::Repository
            })
        });
        let select = topology.add_rule(ReferenceRule {
            delegate_verb: Some("list"),
            ..ReferenceRule::new::<PackageVariantSet>(&MODULE, AccessKind::Read, is_readable)
        });
        topology.add_health(&self.variants);
        topology.add_health(&self.sets);
        for variant in &self.variants {
            topology.uses.push(ReferenceUse::new(references::upstream(variant), &read));
            topology.uses.push(ReferenceUse::new(references::downstream(variant), &push));
            let injected = self.injected_by(variant, topology);
            topology
                .uses
                .extend(injected.into_iter().map(|reference| ReferenceUse::new(reference, &read)));
        }
        topology.uses.extend(self.sets.iter().flat_map(|set| self.uses_of_set(set, &select)));
    }
}

impl PackagesMapper {
    /// Finds the kinds that packages inject, select or are granted, and lists their metadata.
    async fn read_injected(&mut self, lister: &Lister<'_>, topology: &Topology) {
        let injectors = self.variants.iter().flat_map(|variant| &variant.spec.injectors);
        let targets = self.sets.iter().flat_map(|set| &set.spec.targets);
        let selectors = targets.flat_map(|target| &target.object_selector);
        let grants = topology.grants.values().flatten().map(|grant| &grant.spec);
        let granted =
            grants.filter(|grant| grant.from.iter().any(|from| from.group == porch::GROUP));
        let hints: BTreeSet<_> = injectors
            .map(KindHint::of_injector)
            .chain(
                selectors.map(|selector| {
                    KindHint::of_api_version(&selector.api_version, &selector.kind)
                }),
            )
            .chain(granted.flat_map(|grant| &grant.to).map(|to| KindHint::new(&to.group, &to.kind)))
            .collect();
        let injectable = topology
            .scopes()
            .into_iter()
            .flat_map(|scope| scope.items(&INJECTABLE_KINDS.flag))
            .collect();
        // A package never reads a Secret, so neither does its map.
        let mut done = BTreeSet::from(["secrets".to_owned(), qualified(&repositories())]);
        for hint in hints {
            let kinds = hint.candidates(lister.reader, &injectable).await;
            for kind in &kinds {
                if !topology.has_targets(kind) && done.insert(qualified(kind)) {
                    self.objects.push((kind.clone(), lister.metadata(kind).await));
                }
            }
            self.kinds.insert(hint, kinds);
        }
    }

    /// Only Git knows which kinds a package asks for. So an injector that names no kind counts for
    /// each kind that has an object of its name.
    fn injected_by(&self, variant: &PackageVariant, topology: &Topology) -> Vec<ResourceReference> {
        let mut found = Vec::new();
        for injector in &variant.spec.injectors {
            for kind in self.kinds.get(&KindHint::of_injector(injector)).into_iter().flatten() {
                let reference = references::injected(variant, "injectors", injector, kind);
                let objects = topology.objects(kind, &reference.namespace).unwrap_or_default();
                if injector.kind.is_some() || objects.iter().any(|node| node.name == injector.name)
                {
                    found.push(reference);
                }
            }
        }
        found
    }

    fn uses_of_set(&self, set: &PackageVariantSet, rule: &Rc<ReferenceRule>) -> Vec<ReferenceUse> {
        let mut uses = Vec::new();
        for (role, reference) in references::with_roles(set) {
            if reference.name.is_some() {
                uses.push(ReferenceUse::new(reference, rule));
            } else if role == RepositoryRole::Downstream {
                // An expression or a selector names these, and the set's variants show which.
                let children = self.variants.iter().filter(|variant| is_child(set, variant));
                let named = children
                    .map(references::downstream)
                    .filter(|named| named.namespace == reference.namespace);
                let named =
                    named.map(|named| ResourceReference { name: named.name, ..reference.clone() });
                uses.extend(named.map(|named| ReferenceUse::new(named, rule)));
            }
        }
        for target in &set.spec.targets {
            let of_repositories =
                target.repository_selector.iter().map(|among| (repositories(), among, None));
            let of_objects = target.object_selector.iter().filter_map(|objects| {
                let kinds = self
                    .kinds
                    .get(&KindHint::of_api_version(&objects.api_version, &objects.kind))?;
                let only = Some(objects.name.clone()).filter(|name| !name.is_empty());
                Some((kinds.first()?.clone(), &objects.among, only))
            });
            uses.extend(of_repositories.chain(of_objects).map(|(kind, among, only)| {
                ReferenceUse {
                    selector: selector(among).ok(),
                    only,
                    ..ReferenceUse::new(
                        references::selection(set, "targets", &kind, &among.namespace),
                        rule,
                    )
                }
            }));
        }
        uses
    }
}

/// A push from another namespace needs the Repository's `writableFrom` too.
fn check_push(
    repositories: &BTreeMap<Key, Repository>,
    team: &str,
    target: &MapNode,
) -> Result<Option<AllowedBy>, Denial> {
    if target.namespace == team {
        return Ok(None);
    }
    let Some(repository) = repositories.get(&Key::new(&target.namespace, &target.name)) else {
        return Err(Denial::Unknown(format!(
            "its writableFrom is not known: {}",
            target.description
        )));
    };
    permit_push(repository, team).map_err(|problem| Denial::Refused(problem.to_string()))?;
    Ok(Some(AllowedBy::WritableFrom))
}
