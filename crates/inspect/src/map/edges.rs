//! From what was seen to who reaches what, and what would stop. No I/O.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use kube::core::{ApiResource, SelectorExt};
use lanyard_authority::Coverage;
use lanyard_authority::inspect::{
    Denial, ReferencePolicy, ReferenceRule, ReferenceUse, ResourceReference, Topology, qualified,
};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{
    AccessKind, AllowedBy, EVERY, EdgeState, MapEdge, MapNode, NodeRole,
};

use super::model::{AffectedObject, Effect, HubMap, Without};
use super::observed::ObservedHub;
use super::resolver::{AccessResolver, Allowances, cluster_grant_id, grant_id};

/// The targets of one reference, each with what allows it.
type AllowedTargets<'a> = Vec<(Cow<'a, MapNode>, BTreeSet<AllowedBy>)>;

/// The nodes and edges of a hub, each once.
#[derive(Default)]
struct Graph {
    nodes: BTreeMap<String, MapNode>,
    /// By team, target, access and state. An edge that is only permitted is kept under
    /// [`EdgeState::InUse`] too, so that a use merges with it.
    edges: BTreeMap<(String, String, AccessKind, EdgeState), MapEdge>,
}

/// The map of `hub`. `removed` is the ID of the grant or binding to do without.
pub fn map(hub: &ObservedHub, removed: Option<&str>) -> HubMap {
    let before = AccessResolver::new(hub, None);
    let mut graph = Graph::of(&before);
    let without = removed.map(|removed| {
        let after = AccessResolver::new(hub, Some(removed));
        let left = Graph::of(&after).edges;
        for (key, edge) in graph.edges.iter_mut().filter(|(_, edge)| edge.is_allowed()) {
            edge.lost = !left.contains_key(key);
        }
        graph.add_node(&MapNode::grant(removed));
        Without { removed: removed.to_owned(), objects: graph.mark_affected(&before, &after) }
    });
    for (id, remarks) in &hub.topology.remarks {
        graph.nodes.entry(id.clone()).and_modify(|node| node.remarks.clone_from(remarks));
    }
    let (nodes, edges) = (graph.nodes.into_values().collect(), graph.edges.into_values().collect());
    let mut health = hub.topology.health.clone();
    health.sort();
    HubMap { health, nodes, edges, without, ..HubMap::default() }
}

impl Graph {
    fn of(resolver: &AccessResolver) -> Self {
        let (topology, mut graph) = (&resolver.hub.topology, Self::default());
        for (kind, by_namespace) in topology.targets() {
            for node in by_namespace.values().flatten().filter(|node| node.role != NodeRole::Object)
            {
                graph.add_node(node);
            }
            for namespace in BTreeSet::from_iter(by_namespace.keys().chain(topology.grants.keys()))
            {
                graph.add_permitted(resolver, kind, namespace);
            }
        }
        // The Gateway API's own grants are none of ours.
        let is_ours =
            |group: &String| topology.rules.iter().any(|rule| rule.from_kind.group == *group);
        for grant in topology.grants.values().flatten() {
            if grant.spec.from.iter().any(|from| is_ours(&from.group)) {
                graph.add_node(&MapNode::grant(&grant_id(grant)));
            }
        }
        for grant in topology.cluster_grants.values().flatten() {
            graph.add_node(&MapNode::grant(&cluster_grant_id(grant)));
        }
        for (used, users) in alike(&topology.uses) {
            graph.add_use(resolver, used, users);
        }
        for (target, edge) in &topology.edges {
            graph.add_edge(target, edge.clone());
        }
        graph
    }

    /// Tries the widest reference that each team could make to one kind in one namespace.
    fn add_permitted(&mut self, resolver: &AccessResolver, kind: &ApiResource, namespace: &str) {
        let topology = &resolver.hub.topology;
        let grants = topology.grants.get(namespace).into_iter().flatten();
        let granted = grants.flat_map(|grant| &grant.spec.from).map(|from| from.namespace.as_str());
        let cluster_grants = topology.cluster_grants.get(namespace).into_iter().flatten();
        let granted = granted
            .chain(cluster_grants.flat_map(|grant| &grant.spec.namespaces).map(String::as_str));
        let has_objects = topology.objects(kind, namespace).is_some_and(|nodes| !nodes.is_empty());
        let without_delegate =
            granted.chain(has_objects.then_some(namespace)).map(|team| (team, ""));
        let delegates = resolver.delegates_reading(kind, namespace).into_iter();
        let with_delegate = delegates.map(|account| (&*account.namespace, &*account.name));

        let role = topology.role(kind);
        for (team, delegate) in BTreeSet::from_iter(without_delegate.chain(with_delegate)) {
            if role == NodeRole::Secret && team == namespace {
                continue;
            }
            for rule in topology.rules.iter().filter(|rule| (rule.can_target)(role)) {
                let reference = ResourceReference {
                    field: String::new(),
                    from_kind: rule.from_kind.clone(),
                    from: Key::new(team, ""),
                    policy: match rule.delegate_verb {
                        Some(_) => ReferencePolicy::GrantOrDelegate(delegate.to_owned()),
                        None => rule.policy.clone(),
                    },
                    kind: kind.clone(),
                    namespace: namespace.to_owned(),
                    name: None,
                };
                let Ok(allowances) = resolver.allowances(rule, &reference, rule.delegate_verb)
                else {
                    continue;
                };
                for (node, by) in covered(topology, &reference, &allowances, |_| true) {
                    if let Ok(by) = with_targets_consent(rule, team, &node, by) {
                        let edge = MapEdge::new(team, &node.id, rule.access, EdgeState::Permitted);
                        self.add_edge(&node, MapEdge { by, ..edge });
                    }
                }
            }
        }
    }

    fn add_use(
        &mut self,
        resolver: &AccessResolver,
        used: &ReferenceUse,
        used_by: BTreeSet<String>,
    ) {
        let (team, access) = (&used.reference.from.namespace, used.rule.access);
        match follow(resolver, used) {
            Ok(targets) => {
                for (node, by) in targets {
                    let edge = MapEdge::new(team, &node.id, access, EdgeState::InUse);
                    self.add_edge(&node, MapEdge { by, used_by: used_by.clone(), ..edge });
                }
            }
            Err(denial) => {
                let node = named(&resolver.hub.topology, &used.reference);
                self.add_edge(&node, MapEdge { used_by, ..denial.edge(team, &node, access) });
            }
        }
    }

    fn add_edge(&mut self, target: &MapNode, edge: MapEdge) {
        // A namespace's use of its own ConfigMaps would only crowd the map.
        if target.role == NodeRole::Object && target.namespace == edge.team && edge.is_allowed() {
            return;
        }
        self.add_node(target);
        for id in edge.by.iter().filter_map(AllowedBy::node) {
            if !self.nodes.contains_key(id) {
                self.add_node(&MapNode::grant(id));
            }
        }
        let state = if edge.is_allowed() { EdgeState::InUse } else { edge.state };
        let key = (edge.team.clone(), edge.target.clone(), edge.access, state);
        match self.edges.get_mut(&key) {
            None => {
                self.add_node(&MapNode::team(&edge.team));
                self.edges.insert(key, edge);
            }
            Some(known) => {
                known.state = known.state.min(edge.state);
                known.by.extend(edge.by);
                known.used_by.extend(edge.used_by);
                known.reasons.extend(edge.reasons);
            }
        }
    }

    fn add_node(&mut self, node: &MapNode) {
        if !self.nodes.contains_key(&node.id) {
            self.nodes.insert(node.id.clone(), node.clone());
        }
    }

    /// The objects that lose something between `before` and `after`. Names them on their edges too.
    fn mark_affected(
        &mut self,
        before: &AccessResolver,
        after: &AccessResolver,
    ) -> Vec<AffectedObject> {
        let mut affected = BTreeMap::new();
        for used in &before.hub.topology.uses {
            let Ok(had) = follow(before, used) else { continue };
            let mut loses = BTreeSet::from_iter(had.into_iter().map(|(node, _)| node.id.clone()));
            let effect = match follow(after, used) {
                Ok(kept) => {
                    for (node, _) in &kept {
                        loses.remove(&node.id);
                    }
                    if loses.is_empty() {
                        continue;
                    }
                    Effect::Narrowed
                }
                Err(Denial::Refused(_)) => Effect::Refused,
                Err(Denial::Unknown(_)) => Effect::Unknown,
            };
            let Key { namespace, name } = used.reference.from.clone();
            for target in &loses {
                let key = (namespace.clone(), target.clone(), used.rule.access, EdgeState::InUse);
                self.edges.entry(key).and_modify(|edge| _ = edge.stops.insert(user(used)));
            }
            let kind = used.reference.from_kind.kind.clone();
            let object = affected.entry((namespace.clone(), user(used)));
            let object = object.or_insert(AffectedObject {
                kind,
                namespace,
                name,
                effect,
                loses: [].into(),
            });
            object.effect = object.effect.max(effect);
            object.loses.extend(loses);
        }
        affected.into_values().collect()
    }
}

/// The object that makes the reference, as `KIND/NAME`.
fn user(used: &ReferenceUse) -> String {
    format!("{}/{}", used.reference.from_kind.kind, used.reference.from.name)
}

/// One of each set of uses that lead to the same targets, with the objects that make them. A team's
/// objects mostly select the same clusters, and there may be a thousand of those.
fn alike(uses: &[ReferenceUse]) -> Vec<(&ReferenceUse, BTreeSet<String>)> {
    let mut groups = BTreeMap::new();
    for used in uses {
        let ReferenceUse { reference, rule, selector, only } = used;
        let from = (&reference.from.namespace, reference.delegate(), Rc::as_ptr(rule));
        let to = (qualified(&reference.kind), &reference.namespace, &reference.name, only);
        let key = (from, to, selector.as_ref().map(ToString::to_string));
        groups.entry(key).or_insert_with(|| (used, BTreeSet::new())).1.insert(user(used));
    }
    groups.into_values().collect()
}

fn follow<'a>(
    resolver: &AccessResolver<'a>,
    used: &ReferenceUse,
) -> Result<AllowedTargets<'a>, Denial> {
    let (topology, reference) = (&resolver.hub.topology, &used.reference);
    let allowances = resolver.allowances(&used.rule, reference, None)?;
    if reference.name.is_none() {
        return Ok(covered(topology, reference, &allowances, |node| {
            used.only.as_ref().is_none_or(|name| *name == node.name)
                && used.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels))
        }));
    }
    let (node, by) =
        (named(topology, reference), allowances.into_iter().map(|(by, _)| by).collect());
    let by = with_targets_consent(&used.rule, &reference.from.namespace, &node, by)?;
    Ok(vec![(Cow::Owned(node), by)])
}

/// The node that a reference names, whether or not there is such an object.
fn named(topology: &Topology, reference: &ResourceReference) -> MapNode {
    let key = Key::new(&reference.namespace, reference.name.as_deref().unwrap_or(EVERY));
    let objects = topology.objects(&reference.kind, &key.namespace);
    let description = match objects.map(|nodes| nodes.iter().find(|node| node.name == key.name)) {
        Some(Some(node)) => return node.clone(),
        _ if topology.role(&reference.kind) == NodeRole::Secret => "",
        _ if reference.name.is_none() => "those that a selector chooses",
        Some(None) => "it does not exist",
        None => "it could not be seen",
    };
    MapNode { description: description.into(), ..topology.node(&reference.kind, key) }
}

/// The chosen objects that `allowances` cover. Where the objects cannot be listed, the names in the
/// allowances stand for them.
fn covered<'a>(
    topology: &'a Topology,
    reference: &ResourceReference,
    allowances: &Allowances,
    is_chosen: impl Fn(&MapNode) -> bool,
) -> AllowedTargets<'a> {
    let nodes = match topology.objects(&reference.kind, &reference.namespace) {
        Some(nodes) => {
            Vec::from_iter(nodes.iter().filter(|node| is_chosen(node)).map(Cow::Borrowed))
        }
        None => {
            let names = allowances.iter().flat_map(|(_, coverage)| match coverage {
                Coverage::All => vec![None],
                Coverage::Named(names) => names.iter().cloned().map(Some).collect(),
            });
            names
                .map(|name| named(topology, &ResourceReference { name, ..reference.clone() }))
                .map(Cow::Owned)
                .collect()
        }
    };
    let targets = nodes.into_iter().map(|node| {
        let covering = allowances.iter().filter(|(_, coverage)| coverage.covers(&node.name));
        let by = BTreeSet::from_iter(covering.map(|(by, _)| by.clone()));
        (node, by)
    });
    targets.filter(|(_, by)| !by.is_empty()).collect()
}

/// Adds to `by`, which allows the reference, what `rule` needs from the target itself.
fn with_targets_consent(
    rule: &ReferenceRule,
    team: &str,
    target: &MapNode,
    mut by: BTreeSet<AllowedBy>,
) -> Result<BTreeSet<AllowedBy>, Denial> {
    by.extend((rule.check_target)(team, target)?);
    Ok(by)
}
