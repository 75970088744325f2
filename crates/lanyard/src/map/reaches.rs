//! From what was seen to who reaches what, and what would stop. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{ApiResource, SelectorExt};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::porch::{PackageVariant, PackageVariantSet};
use lanyard_authority::Coverage;
use lanyard_packages::inspect;
use lanyard_runtime::Key;

use super::judge::{Denial, Judge, Ways, grant_id};
use super::model::{Access, EVERY, Effect, Map, Means, Node, Reach, Role, State, Stop, Without};
use super::world::{self, Question, Use, World, kind};
use crate::survey::Reference;

/// The targets of one reference, each with what allows it.
type Found = Vec<(Node, BTreeSet<Means>)>;

/// The reaches of a hub, each once.
#[derive(Default)]
struct Ledger {
    nodes: BTreeMap<String, Node>,
    /// By team, target and access. What is allowed is filed under [`State::InUse`].
    reaches: BTreeMap<(String, String, Access, State), Reach>,
}

/// The map of `world`. `removed` is the ID of the grant or binding to do without.
pub fn map(world: &World, removed: Option<&str>) -> Map {
    let (uses, now) = (world.uses(), Judge::new(world, None));
    let mut ledger = Ledger::of(&now, &uses);
    let without = removed.map(|removed| {
        let then = Judge::new(world, Some(removed));
        let left = Ledger::of(&then, &uses).reaches;
        for (key, reach) in ledger.reaches.iter_mut().filter(|(_, it)| it.is_allowed()) {
            reach.lost = !left.contains_key(key);
        }
        ledger.note(&Node::grant(removed));
        Without { removed: removed.to_owned(), objects: ledger.stops(&now, &then, &uses) }
    });
    let Ledger { nodes, reaches } = ledger;
    let (nodes, reaches) = (nodes.into_values().collect(), reaches.into_values().collect());
    Map { nodes, reaches, without, unseen: Vec::new() }
}

/// What the API server must be asked about the delegates that specs name.
pub fn questions(world: &World) -> BTreeSet<Question> {
    let judge = Judge::new(world, None);
    let uses = world.uses();
    let delegated =
        uses.iter().filter(|it| it.reference.delegate.as_ref().is_some_and(|it| !it.is_empty()));
    delegated.for_each(|it| _ = judge.ways(&it.reference, None));
    judge.questions.into_inner()
}

impl Ledger {
    fn of(judge: &Judge, uses: &[Use]) -> Self {
        let (world, mut ledger) = (judge.world, Self::default());
        for targets in world.targets.values() {
            let nodes = targets.nodes.values().flatten();
            nodes.filter(|it| it.role != Role::Object).for_each(|it| ledger.note(it));
            for namespace in BTreeSet::from_iter(targets.nodes.keys().chain(world.grants.keys())) {
                ledger.add_permitted(judge, &targets.kind, namespace);
            }
        }
        // The Gateway API's own grants are none of ours.
        let groups = referrers().map(|kind| kind.group);
        let ours = world.grants.values().flatten();
        let ours = ours.filter(|it| it.spec.from.iter().any(|from| groups.contains(&from.group)));
        ours.for_each(|grant| ledger.note(&Node::grant(&grant_id(grant))));

        uses.iter().for_each(|it| ledger.add_use(judge, it));
        let items = world.items.iter().map(|item| world.reach_of(item));
        items.chain(world.peers.clone()).for_each(|(node, reach)| ledger.add(&node, reach));
        ledger
    }

    /// Tries the widest reference that each team could make to one kind in one namespace.
    fn add_permitted(&mut self, judge: &Judge, kind: &ApiResource, namespace: &str) {
        let role = world::node(kind, Key::new(namespace, EVERY)).role;
        let grants = judge.world.grants.get(namespace).into_iter().flatten();
        let named = grants.flat_map(|it| &it.spec.from).map(|it| it.namespace.as_str());
        let own = Some(namespace)
            .filter(|it| judge.world.objects(kind, it).is_some_and(|it| !it.is_empty()));
        let teams = named.chain(own).map(|team| (team, ""));
        let delegates = judge.readers(kind, namespace).into_iter();
        let teams =
            BTreeSet::from_iter(teams.chain(delegates.map(|it| (&*it.namespace, &*it.name))));

        let [synced, variant, set] = referrers();
        for (team, delegate) in teams {
            let tries = [
                (&synced, None, Access::Read, role == Role::Source),
                (&synced, None, Access::Deliver, role == Role::Cluster),
                (&variant, Some("get"), Access::Read, role != Role::Source),
                (&variant, Some("get"), Access::Push, role == Role::Repository),
                (&set, Some("list"), Access::Read, role != Role::Source),
            ];
            for (from_kind, verb, access, _) in tries.into_iter().filter(|it| it.3) {
                let reference = Reference {
                    field: String::new(),
                    from_kind: from_kind.clone(),
                    from: Key::new(team, ""),
                    delegate: verb.map(|_| delegate.to_owned()),
                    kind: kind.clone(),
                    namespace: namespace.to_owned(),
                    name: None,
                };
                let Ok(ways) = judge.ways(&reference, verb) else { continue };
                for (node, by) in covered(judge.world, &reference, &ways, |_| true) {
                    if let Ok(by) = for_access(judge.world, access, team, &node, by) {
                        self.add(
                            &node,
                            Reach { by, ..Reach::new(team, &node.id, access, State::Permitted) },
                        );
                    }
                }
            }
        }
    }

    fn add_use(&mut self, judge: &Judge, used: &Use) {
        let (team, used_by) = (&used.reference.from.namespace, BTreeSet::from([user(used)]));
        match follow(judge, used) {
            Ok(found) => {
                for (node, by) in found {
                    let reach = Reach::new(team, &node.id, used.access, State::InUse);
                    self.add(&node, Reach { by, used_by: used_by.clone(), ..reach });
                }
            }
            Err((state, reason)) => {
                let node = named(judge.world, &used.reference);
                let reach = Reach::new(team, &node.id, used.access, state);
                self.add(&node, Reach { used_by, reasons: [reason].into(), ..reach });
            }
        }
    }

    fn add(&mut self, target: &Node, reach: Reach) {
        // A namespace's own ConfigMaps are nobody else's business.
        if target.role == Role::Object && target.namespace == reach.team && reach.is_allowed() {
            return;
        }
        self.note(target);
        let filed = if reach.is_allowed() { State::InUse } else { reach.state };
        let key = (reach.team.clone(), reach.target.clone(), reach.access, filed);
        self.note(&Node::team(&reach.team));
        for id in reach.by.iter().filter_map(Means::node) {
            if !self.nodes.contains_key(id) {
                self.note(&Node::grant(id));
            }
        }
        match self.reaches.get_mut(&key) {
            None => _ = self.reaches.insert(key, reach),
            Some(known) => {
                known.state = known.state.min(reach.state);
                known.by.extend(reach.by);
                known.used_by.extend(reach.used_by);
                known.reasons.extend(reach.reasons);
            }
        }
    }

    fn note(&mut self, node: &Node) {
        if !self.nodes.contains_key(&node.id) {
            self.nodes.insert(node.id.clone(), node.clone());
        }
    }

    /// The objects that lose something between `now` and `then`. Marks their reaches too.
    fn stops(&mut self, now: &Judge, then: &Judge, uses: &[Use]) -> Vec<Stop> {
        let mut stops = BTreeMap::new();
        for used in uses {
            let Ok(before) = follow(now, used) else { continue };
            let mut loses = BTreeSet::from_iter(before.into_iter().map(|(node, _)| node.id));
            let effect = match follow(then, used) {
                Ok(after) => {
                    after.iter().for_each(|(node, _)| _ = loses.remove(&node.id));
                    if loses.is_empty() {
                        continue;
                    }
                    Effect::Narrowed
                }
                Err((State::Refused, _)) => Effect::Refused,
                Err(_) => Effect::Unknown,
            };
            let (Key { namespace, name }, kind) =
                (used.reference.from.clone(), used.reference.from_kind.kind.clone());
            for target in &loses {
                let key = (namespace.clone(), target.clone(), used.access, State::InUse);
                self.reaches.entry(key).and_modify(|reach| _ = reach.stops.insert(user(used)));
            }
            let stop = stops.entry((namespace.clone(), user(used)));
            let stop = stop.or_insert(Stop { kind, namespace, name, effect, loses: [].into() });
            stop.effect = stop.effect.max(effect);
            stop.loses.extend(loses);
        }
        stops.into_values().collect()
    }
}

/// The kinds that a grant can be from.
fn referrers() -> [ApiResource; 3] {
    [kind::<SyncedSecret>(), kind::<PackageVariant>(), kind::<PackageVariantSet>()]
}

fn user(used: &Use) -> String {
    format!("{}/{}", used.reference.from_kind.kind, used.reference.from.name)
}

fn follow(judge: &Judge, used: &Use) -> Result<Found, Denial> {
    let (world, reference) = (judge.world, &used.reference);
    let ways = judge.ways(reference, None)?;
    if reference.name.is_none() {
        return Ok(covered(world, reference, &ways, |node| {
            (used.only.is_empty() || used.only == node.name)
                && used.selector.as_ref().is_some_and(|it| it.matches(&node.labels))
        }));
    }
    let (node, by) = (named(world, reference), ways.into_iter().map(|it| it.0).collect());
    let by = for_access(world, used.access, &reference.from.namespace, &node, by)?;
    Ok(vec![(node, by)])
}

/// The node that a reference names, whether or not there is such an object.
fn named(world: &World, reference: &Reference) -> Node {
    let key = Key::new(&reference.namespace, reference.name.as_deref().unwrap_or(EVERY));
    let objects = world.objects(&reference.kind, &key.namespace);
    let description = match objects.map(|all| all.iter().find(|it| it.name == key.name)) {
        Some(Some(node)) => return node.clone(),
        _ if reference.name.is_none() => "those that a selector chooses",
        Some(None) => "it does not exist",
        None => "it could not be seen",
    };
    Node { description: description.into(), ..world::node(&reference.kind, key) }
}

/// The chosen objects that `ways` cover. Where they cannot be seen, the ways say which they can be.
fn covered(
    world: &World,
    reference: &Reference,
    ways: &Ways,
    is_chosen: impl Fn(&Node) -> bool,
) -> Found {
    let nodes = match world.objects(&reference.kind, &reference.namespace) {
        Some(nodes) => Vec::from_iter(nodes.iter().filter(|it| is_chosen(it)).cloned()),
        None => {
            let names = ways.iter().flat_map(|(_, coverage)| match coverage {
                Coverage::All => vec![None],
                Coverage::Named(names) => names.iter().cloned().map(Some).collect(),
            });
            names.map(|name| named(world, &Reference { name, ..reference.clone() })).collect()
        }
    };
    let found = nodes.into_iter().map(|node| {
        let by = ways.iter().filter(|it| it.1.covers(&node.name)).map(|it| it.0.clone());
        let by = BTreeSet::from_iter(by);
        (node, by)
    });
    found.filter(|(_, by)| !by.is_empty()).collect()
}

/// What allows `access`, given that `by` allows the reference. A push needs the Repository's leave.
fn for_access(
    world: &World,
    access: Access,
    team: &str,
    target: &Node,
    mut by: BTreeSet<Means>,
) -> Result<BTreeSet<Means>, Denial> {
    if access != Access::Push || target.namespace == team {
        return Ok(by);
    }
    let Some(repository) = world.repositories.get(&Key::new(&target.namespace, &target.name))
    else {
        return Err((
            State::Unknown,
            format!("its writableFrom is not known: {}", target.description),
        ));
    };
    inspect::permit_push(repository, team).map_err(|it| (State::Refused, it.to_string()))?;
    by.insert(Means::WritableFrom);
    Ok(by)
}
