//! The map for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_runtime::inspect::{AllowedBy, MapEdge, MapNode, NodeRole, spoken};
use lanyard_runtime::text::{self, plain, wrap};

use super::model::{HubMap, Without};

/// The width at which a list of names is folded.
const NAMES: usize = 44;

pub fn table(map: &HubMap) -> String {
    let mut parts =
        map.without.as_ref().map_or_else(|| whole(map), |removal| without(map, removal));
    parts.push(lines(map.unseen.iter().map(|what| format!("Not seen: {what}"))));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn whole(map: &HubMap) -> Vec<String> {
    let none = "No namespace is seen to reach anything.";
    let places = map
        .nodes
        .iter()
        .filter(|node| matches!(node.role, NodeRole::Source | NodeRole::Repository));
    let places =
        Vec::from_iter(places.map(|node| {
            [&spoken(&node.id), &node.address, &node.description].map(|cell| plain(cell))
        }));
    let reasons = map.edges.iter().flat_map(|reach| {
        let MapEdge { team, target, state, .. } = reach;
        reach.reasons.iter().map(move |reason| {
            format!("{team} to {} is {}: {reason}", spoken(target), state.words())
        })
    });
    let used =
        BTreeSet::from_iter(map.edges.iter().flat_map(|edge| &edge.by).filter_map(AllowedBy::node));
    let idle =
        map.nodes.iter().filter(|node| node.role == NodeRole::Grant && !used.contains(&*node.id));
    vec![
        reaches(map, |_| true).unwrap_or(none.into()),
        if places.is_empty() {
            String::new()
        } else {
            text::table(["PLACE", "ADDRESS", "DESCRIPTION"], places)
        },
        lines(reasons),
        lines(idle.map(|node| format!("{} is not seen to open anything.", spoken(&node.id)))),
    ]
}

fn without(map: &HubMap, Without { removed, objects }: &Without) -> Vec<String> {
    let (removed, nodes) = (plain(&spoken(removed)), map.index());
    let rows = objects.iter().map(|affected| {
        let loses = affected.loses.iter().filter_map(|id| nodes.get(id.as_str()).copied());
        let (object, effect) =
            (format!("{}/{}", affected.kind, affected.name), format!("{:?}", affected.effect));
        [plain(&affected.namespace), plain(&object), effect.to_lowercase(), names(loses)]
    });
    let stopped = match objects.is_empty() {
        true => format!("Without {removed}, no object would lose anything."),
        false => format!(
            "Without {removed}, these objects would lose something:\n\n{}",
            text::table(["NAMESPACE", "OBJECT", "EFFECT", "LOSES"], rows)
        ),
    };
    let lost = reaches(map, |edge| edge.lost)
        .map(|table| format!("Nothing else allows these reaches:\n\n{table}"));
    vec![stopped, lost.unwrap_or("No reach would be lost.".into())]
}

/// Targets that differ only in name share a row.
fn reaches(map: &HubMap, is_shown: fn(&MapEdge) -> bool) -> Option<String> {
    let (nodes, mut rows) = (map.index(), BTreeMap::<_, Vec<_>>::new());
    for edge in map.edges.iter().filter(|edge| is_shown(edge)) {
        let node = *nodes.get(edge.target.as_str())?;
        let row = (
            &edge.team,
            node.role,
            &node.kind,
            &node.namespace,
            edge.state,
            edge.access,
            &edge.by,
            &edge.used_by,
        );
        rows.entry(row).or_default().push(node);
    }
    let is_empty = rows.is_empty();
    let rows = rows.into_iter().map(|((team, .., state, access, by, used_by), targets)| {
        let access = format!("{access:?}").to_lowercase();
        [plain(team), access, names(targets), state.words().into(), lines(by), lines(used_by)]
    });
    (!is_empty)
        .then(|| text::table(["NAMESPACE", "ACCESS", "TARGET", "STATE", "BY", "USED BY"], rows))
}

/// Such as `cluster fleet/east, west`, on as many lines as it takes.
fn names<'a>(nodes: impl IntoIterator<Item = &'a MapNode>) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        let group = groups.entry((node.noun(), &node.namespace)).or_default();
        group.push(match (group.is_empty(), node.namespace.is_empty()) {
            (true, true) => format!("{} {}", node.noun(), node.name),
            (true, false) => format!("{} {}/{}", node.noun(), node.namespace, node.name),
            (false, _) => node.name.clone(),
        });
    }
    lines(groups.values().flat_map(|names| wrap(names.iter().map(String::as_str), NAMES)))
}

fn lines(texts: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(texts.into_iter().map(|text| plain(&text.to_string()))).join("\n")
}
