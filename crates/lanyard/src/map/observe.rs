//! Reading a hub: one list for each kind, or else one for each namespace that the caller knows of.

use std::collections::BTreeSet;

use futures::{StreamExt, join, stream};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_api::liqo::{TenantCondition, Verdict};
use lanyard_api::porch::{self, Injector};
use lanyard_peering::names;
use lanyard_runtime::scope::Module;
use lanyard_runtime::{AnyMetadata, Key, Kind, Scope};

use super::model::{Access, Means, Node, Reach, Role, State};
use super::reaches;
use super::world::{self, KindHint, World, hint, qualified};
use crate::peering;
use crate::survey::rbac::Rbac;
use crate::survey::{Survey, Unseen};

/// How many requests are in flight.
const WIDTH: usize = 16;

/// Objects, and the namespaces that they were looked for in, unless that is all.
type Listed<K> = (Vec<K>, Option<BTreeSet<String>>);

struct Observer<'a> {
    survey: &'a Survey,
    /// Where to look for a kind that cannot be listed across the cluster.
    namespaces: BTreeSet<String>,
}

/// Reads all that the caller may. `known` are namespaces to try even if none can be listed.
pub async fn observe(survey: &Survey, known: BTreeSet<String>) -> World {
    let (namespaces, instances) = join!(survey.list::<Namespace>(None), survey.instances());
    let namespaces = namespaces.unwrap_or_default();
    let mut observer = Observer { survey, namespaces: known };
    observer.namespaces.extend(namespaces.iter().map(ResourceExt::name_any));
    if instances.is_err() {
        survey
            .miss("the instances, so the map leaves out peers and what an instance's flags refuse");
    }

    let ((synced, _), (items, _), (variants, _), (sets, _)) =
        join!(observer.all(), observer.all(), observer.all(), observer.all());
    let mut world = World {
        hub: survey.flags.clone(),
        instances: instances.ok(),
        synced,
        items,
        variants,
        sets,
        ..World::default()
    };
    let injected =
        world.variants.iter().flat_map(|it| &it.spec.injectors).map(|it| it.namespace.clone());
    let referred = world.uses().into_iter().map(|it| it.reference.namespace).chain(injected);
    observer.namespaces.extend(referred.filter(|it| !it.is_empty()));

    let (grants, sources, repositories, clusters) =
        join!(observer.all(), observer.all(), observer.all(), observer.all());
    world.add_grants(grants.0);
    world.grants_seen = grants.1;
    world.add_sources(sources.0, sources.1);
    world.add_repositories(repositories.0, repositories.1);
    world.add_clusters(clusters.0, clusters.1);

    let instances = world.instances.clone().unwrap_or_else(|| vec![Scope::default()]);
    let has_packages = !world.variants.is_empty() || !world.sets.is_empty();
    if has_packages || instances.iter().any(|it| it.modules.contains(&Module::Packages)) {
        observer.add_injected(&mut world, &instances).await;
        observer.add_delegates(&mut world, &instances).await;
    }
    for scope in
        instances.iter().filter(|it| Module::PEERING.iter().any(|side| it.modules.contains(side)))
    {
        world.peers.extend(peers(survey, scope, &namespaces).await);
    }
    world
}

impl Observer<'_> {
    async fn all<K: Kind>(&self) -> Listed<K> {
        self.everywhere(&K::kind(&()), async |survey, namespace| survey.list(namespace).await).await
    }

    async fn metadata(&self, kind: &ApiResource) -> Listed<AnyMetadata> {
        self.everywhere(&kind.kind, async |survey, namespace| {
            survey.seen(survey.hub.list_as(kind, namespace, "").await)
        })
        .await
    }

    /// What is missed makes one note for the kind, and not one for each namespace.
    async fn everywhere<K>(
        &self,
        kind: &str,
        list: impl AsyncFn(&Survey, Option<&str>) -> Result<Vec<K>, Unseen>,
    ) -> Listed<K> {
        let aside = Survey::new(self.survey.hub.clone());
        if let Ok(all) = list(&aside, None).await {
            return (all, None);
        }
        let cause = aside.unseen().join("; ");
        let valid = self.namespaces.iter().filter(|it| lanyard_runtime::names::is_dns_label(it));
        let lists = stream::iter(valid).map(async |it| (it, list(&aside, Some(it)).await));
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        for (namespace, list) in lists.buffered(WIDTH).collect::<Vec<_>>().await {
            if let Ok(objects) = list {
                all.extend(objects);
                seen.insert(namespace.clone());
            }
        }
        self.survey.miss(match Vec::from_iter(seen.iter().map(String::as_str)).join(", ") {
            none if none.is_empty() => format!("any {kind}: {cause}"),
            some => format!("any {kind} outside {some}: {cause}"),
        });
        (all, Some(seen))
    }

    /// Finds the kinds that packages inject, select or are granted, and lists their metadata.
    async fn add_injected(&self, world: &mut World, instances: &[Scope]) {
        let injectors = world.variants.iter().flat_map(|it| &it.spec.injectors);
        let selectors =
            world.sets.iter().flat_map(|it| &it.spec.targets).flat_map(|it| &it.object_selector);
        let grants = world.grants.values().flatten().map(|it| &it.spec);
        let granted = grants.filter(|it| it.from.iter().any(|from| from.group == porch::GROUP));
        let hints: BTreeSet<KindHint> = injectors
            .map(|it| (it.group.clone(), it.kind.clone()))
            .chain(selectors.map(|it| hint(&it.api_version, &it.kind)))
            .chain(
                granted
                    .flat_map(|it| &it.to)
                    .map(|it| (Some(it.group.clone()), Some(it.kind.clone()))),
            )
            .collect();
        let injectable = instances.iter().flat_map(|it| it.injectable_kinds.clone()).collect();
        for (group, kind) in hints {
            let injector = Injector { group, kind, ..Injector::default() };
            let kinds = self.survey.candidates(&injectable, &injector).await;
            for kind in &kinds {
                // A package never reads a Secret, so neither does its map.
                if qualified(kind) != "secrets" && !world.targets.contains_key(&qualified(kind)) {
                    let (objects, seen) = self.metadata(kind).await;
                    let nodes = objects.iter().map(|it| world::labelled(kind, it));
                    world.add_targets(kind.clone(), nodes.collect(), seen);
                }
            }
            world.kinds.insert((injector.group, injector.kind), kinds);
        }
    }

    async fn add_delegates(&self, world: &mut World, instances: &[Scope]) {
        let (accounts, seen) = self.metadata(&world::kind::<ServiceAccount>()).await;
        let in_specs = world.uses().into_iter().filter_map(|it| it.reference.delegate);
        let names = instances.iter().flat_map(|it| it.delegate_accounts.clone());
        let names = BTreeSet::from_iter(names.chain(in_specs));
        let delegates =
            Vec::from_iter(accounts.iter().map(Key::of).filter(|it| names.contains(&it.name)));
        world.accounts_seen = seen;
        if !delegates.is_empty() {
            let ((roles, _), (bindings, _), cluster_roles, cluster_bindings) =
                join!(self.all(), self.all(), self.survey.list(None), self.survey.list(None));
            let (cluster_roles, cluster_bindings) =
                (cluster_roles.unwrap_or_default(), cluster_bindings.unwrap_or_default());
            let rbac = Rbac::new((roles, bindings), (cluster_roles, cluster_bindings));
            world.delegates = super::delegates::bindings(&rbac, delegates);
        }
        let answers = stream::iter(reaches::questions(world)).map(async |question| {
            let answer = self.survey.may(&question.0, Some(&question.1), &question.2).await;
            answer.ok().map(|answer| (question, answer))
        });
        world.answers =
            answers.buffered(WIDTH).collect::<Vec<_>>().await.into_iter().flatten().collect();
    }
}

/// A peering starts from the peer's tenant namespace. A slice that is lent opens one more.
async fn peers(survey: &Survey, scope: &Scope, namespaces: &[Namespace]) -> Vec<(Node, Reach)> {
    let report = match peering::report(&survey.hub, &scope.namespace, None).await {
        Ok(report) => report,
        Err(error) => {
            survey.miss(format!("the peers: {error:#}"));
            return Vec::new();
        }
    };
    // The peer's own side is no part of this hub's map.
    let here =
        report.unseen.iter().filter(|it| it.starts_with(&format!("on {}:", report.cluster_id)));
    here.for_each(|what| _ = survey.miss(what));
    let mut found = Vec::new();
    for it in &report.peerings {
        let (peer, access) = match it.consumer == report.cluster_id {
            true => (&it.provider, Access::Borrow),
            false => (&it.consumer, Access::Lend),
        };
        let node = Node::new(Role::Peer, "Peer", Key::cluster_scoped(peer));
        let home = namespaces.iter().find(|it| names::peer_of(*it) == Some(peer));
        let home = home.map_or_else(|| names::tenant_namespace(peer), ResourceExt::name_any);
        let mut reach = Reach::new(&home, &node.id, access, State::Permitted);
        let drained =
            (it.condition == Some(TenantCondition::Drained)).then(|| "it is drained".into());
        let missing = it.first_missing.as_ref().map(|it| format!("{}: {}", it.name, it.detail));
        let slices = it.slices.iter().filter(|it| it.authentication == Some(Verdict::Accepted));
        let slices = Vec::from_iter(slices);
        if let Some(reason) = drained.or(missing.filter(|_| slices.is_empty())) {
            (reach.state, reach.reasons) = (State::Refused, [reason].into());
            found.push((node, reach));
            continue;
        }
        reach.by.insert(Means::Peering);
        for slice in slices {
            let lent = slice.namespace.clone().filter(|_| access == Access::Lend);
            let used_by = [format!("ResourceSlice/{}", slice.name)].into();
            let team = lent.unwrap_or_else(|| home.clone());
            found.push((
                node.clone(),
                Reach { team, used_by, state: State::InUse, ..reach.clone() },
            ));
        }
        found.push((node, reach));
    }
    found
}
