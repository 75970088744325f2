//! The map for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Map, Means, Node, Reach, Role, Without, spoken};
use crate::output;
use crate::text::{plain, wrap};

/// The width at which a list of names is folded.
const NAMES: usize = 44;

pub fn table(map: &Map) -> String {
    let mut parts = map.without.as_ref().map_or_else(|| whole(map), |it| without(map, it));
    parts.push(lines(map.unseen.iter().map(|what| format!("Not seen: {what}"))));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn whole(map: &Map) -> Vec<String> {
    let none = "No namespace is seen to reach anything.";
    let places = map.nodes.iter().filter(|it| matches!(it.role, Role::Source | Role::Repository));
    let places = Vec::from_iter(
        places.map(|it| [&spoken(&it.id), &it.address, &it.description].map(|it| plain(it))),
    );
    let reasons = map.reaches.iter().flat_map(|reach| {
        let Reach { team, target, state, .. } = reach;
        reach
            .reasons
            .iter()
            .map(move |it| format!("{team} to {} is {}: {it}", spoken(target), state.words()))
    });
    let used =
        BTreeSet::from_iter(map.reaches.iter().flat_map(|it| &it.by).filter_map(Means::node));
    let idle = map.nodes.iter().filter(|it| it.role == Role::Grant && !used.contains(&*it.id));
    vec![
        reaches(map, |_| true).unwrap_or(none.into()),
        if places.is_empty() {
            String::new()
        } else {
            output::table(["PLACE", "ADDRESS", "DESCRIPTION"], places)
        },
        lines(reasons),
        lines(idle.map(|it| format!("{} is not seen to open anything.", spoken(&it.id)))),
    ]
}

fn without(map: &Map, Without { removed, objects }: &Without) -> Vec<String> {
    let (removed, nodes) = (plain(&spoken(removed)), map.index());
    let rows = objects.iter().map(|it| {
        let loses = it.loses.iter().filter_map(|id| nodes.get(id.as_str()).copied());
        let (object, effect) = (format!("{}/{}", it.kind, it.name), format!("{:?}", it.effect));
        [plain(&it.namespace), plain(&object), effect.to_lowercase(), names(loses)]
    });
    let stopped = match objects.is_empty() {
        true => format!("Without {removed}, no object would lose anything."),
        false => format!(
            "Without {removed}, these objects would lose something:\n\n{}",
            output::table(["NAMESPACE", "OBJECT", "EFFECT", "LOSES"], rows)
        ),
    };
    let lost = reaches(map, |it| it.lost)
        .map(|table| format!("Nothing else allows these reaches:\n\n{table}"));
    vec![stopped, lost.unwrap_or("No reach would be lost.".into())]
}

/// Targets that differ only in name share a row.
fn reaches(map: &Map, is_shown: fn(&Reach) -> bool) -> Option<String> {
    let (nodes, mut rows) = (map.index(), BTreeMap::<_, Vec<_>>::new());
    for it in map.reaches.iter().filter(|it| is_shown(it)) {
        let node = *nodes.get(it.target.as_str())?;
        let row = (
            &it.team,
            node.role,
            &node.kind,
            &node.namespace,
            it.state,
            it.access,
            &it.by,
            &it.used_by,
        );
        rows.entry(row).or_default().push(node);
    }
    let is_empty = rows.is_empty();
    let rows = rows.into_iter().map(|((team, .., state, access, by, used_by), targets)| {
        let access = format!("{access:?}").to_lowercase();
        [plain(team), access, names(targets), state.words().into(), lines(by), lines(used_by)]
    });
    (!is_empty)
        .then(|| output::table(["NAMESPACE", "ACCESS", "TARGET", "STATE", "BY", "USED BY"], rows))
}

/// Such as `cluster fleet/east, west`, on as many lines as it takes.
fn names<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> String {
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
    Vec::from_iter(texts.into_iter().map(|it| plain(&it.to_string()))).join("\n")
}
