//! The map for a terminal. What is wrong comes first.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_runtime::inspect::{AllowedBy, HealthNote, MapEdge, MapNode, NodeRole, spoken};
use lanyard_runtime::text::plain;

use super::columns::{self, Lists, lines, paragraphs, sentences};
use super::model::{HubMap, Without};

pub fn table(map: &HubMap) -> String {
    let parts = map.without.as_ref().map_or_else(|| whole(map), |removal| without(map, removal));
    let unseen = sentences(map.unseen.iter().map(|what| format!("Not seen: {what}")));
    paragraphs(parts.into_iter().chain([unseen]))
}

fn whole(map: &HubMap) -> Vec<String> {
    let lists = if map.heading.namespace.is_some() { Lists::Whole } else { Lists::Cut };
    let reasons = map.edges.iter().flat_map(|reach| {
        let MapEdge { team, target, state, .. } = reach;
        reach.reasons.iter().map(move |reason| {
            format!("{team} to {} is {}: {reason}", spoken(target), state.words())
        })
    });
    let (reasons, more_reasons) = lists.cut(reasons.collect());
    let (notes, more_notes) = lists.cut(map.health.iter().collect());
    let used =
        BTreeSet::from_iter(map.edges.iter().flat_map(|edge| &edge.by).filter_map(AllowedBy::node));
    let idle =
        map.nodes.iter().filter(|node| node.role == NodeRole::Grant && !used.contains(&*node.id));
    let places = map
        .nodes
        .iter()
        .filter(|node| matches!(node.role, NodeRole::Source | NodeRole::Repository))
        .map(|node| [&spoken(&node.id), &node.address, &node.description].map(|cell| plain(cell)));
    let mut remarked = BTreeMap::<&str, Vec<&MapNode>>::new();
    for node in &map.nodes {
        node.remarks.iter().for_each(|remark| remarked.entry(remark).or_default().push(node));
    }
    let remarks =
        remarked.into_iter().map(|(remark, nodes)| [remark.to_owned(), names(nodes, lists)]);
    vec![
        sentences([format!("{}. {}", map.heading, map.health_in_words())]),
        sentences(reasons.into_iter().chain(more_reasons)),
        columns::table(["NOT READY", "REASON", "MESSAGE"], notes.into_iter().map(note).collect()),
        sentences(more_notes),
        sentences(idle.map(|node| format!("{} is not seen to open anything.", spoken(&node.id)))),
        reaches(map, lists, |_| true).unwrap_or("No namespace is seen to reach anything.".into()),
        columns::table(["PLACE", "ADDRESS", "DESCRIPTION"], places.collect()),
        columns::table(["REMARK", "APPLIES TO"], remarks.collect()),
    ]
}

fn note(note: &HealthNote) -> [String; 3] {
    [&spoken(&note.object), &note.reason, &note.message].map(|cell| plain(cell))
}

fn without(map: &HubMap, Without { removed, objects }: &Without) -> Vec<String> {
    let (removed, nodes) = (spoken(removed), map.index());
    let rows = objects.iter().map(|affected| {
        let loses = affected.loses.iter().filter_map(|id| nodes.get(id.as_str()).copied());
        let (object, effect) =
            (format!("{}/{}", affected.kind, affected.name), format!("{:?}", affected.effect));
        let loses = names(loses, Lists::Whole);
        [plain(&affected.namespace), plain(&object), effect.to_lowercase(), loses]
    });
    let stopped = match objects.is_empty() {
        true => format!("Without {removed}, no object would lose anything."),
        false => format!("Without {removed}, these objects would lose something:"),
    };
    let lost = reaches(map, Lists::Whole, |edge| edge.lost)
        .map(|table| format!("Nothing else allows these reaches:\n\n{table}"));
    vec![
        sentences([stopped]),
        columns::table(["NAMESPACE", "OBJECT", "EFFECT", "LOSES"], rows.collect()),
        lost.unwrap_or("No reach would be lost.".into()),
    ]
}

/// Targets that differ only in name share a row. Those that are not allowed come first.
fn reaches(map: &HubMap, lists: Lists, is_shown: fn(&MapEdge) -> bool) -> Option<String> {
    let (nodes, mut rows) = (map.index(), BTreeMap::<_, Vec<_>>::new());
    for edge in map.edges.iter().filter(|edge| is_shown(edge)) {
        let node = *nodes.get(edge.target.as_str())?;
        let row = (
            edge.is_allowed(),
            &edge.team,
            node.role,
            &node.kind,
            node.listed_in(),
            edge.state,
            edge.access,
            &edge.by,
            &edge.used_by,
        );
        rows.entry(row).or_default().push(node);
    }
    let rows = rows.into_iter().map(|((_, team, .., state, access, by, used_by), targets)| {
        let access = format!("{access:?}").to_lowercase();
        let (users, more) = lists.cut(Vec::from_iter(used_by.iter().cloned()));
        let users = lines(users.into_iter().chain(more));
        [plain(team), access, names(targets, lists), state.words().into(), lines(by), users]
    });
    let header = ["NAMESPACE", "ACCESS", "TARGET", "STATE", "BY", "USED BY"];
    Some(columns::table(header, rows.collect())).filter(|table| !table.is_empty())
}

/// Such as `cluster fleet/east, west`, with a line for each kind and namespace.
fn names<'a>(nodes: impl IntoIterator<Item = &'a MapNode>, lists: Lists) -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        groups.entry((node.noun(), node.listed_in())).or_default().push(node.listed_as());
    }
    lines(groups.into_iter().map(|((noun, namespace), names)| match namespace {
        "" => format!("{noun} {}", lists.of(names)),
        _ => format!("{noun} {namespace}/{}", lists.of(names)),
    }))
}
