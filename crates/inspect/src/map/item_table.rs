//! The answer to `--path` for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_runtime::inspect::{EVERY, Holding, ItemAccess, ItemSource, ItemTrace, spoken};
use lanyard_runtime::text::plain;

use super::columns::{self, Lists, lines, paragraphs, sentences};
use super::model::ItemMap;

pub fn table(map: &ItemMap) -> String {
    let ItemMap { heading, path, trace: ItemTrace { sources, held_by, may_ask }, unseen } = map;
    let lists = if heading.namespace.is_some() { Lists::Whole } else { Lists::Cut };
    let unseen = sentences(unseen.iter().map(|what| format!("Not seen: {what}")));
    let heading = sentences([format!("{heading}.")]);
    if sources.is_empty() && held_by.is_empty() {
        let nothing = sentences([
            format!(
                "Nothing matches {path}: no spec asks for it, and it starts with no source's mount \
                 or prefix."
            ),
            "To see who may ask for an item that no spec uses yet, write it as the store does, such \
             as MOUNT/PREFIX/PATH. `lanyard map` lists the sources."
                .to_owned(),
        ]);
        return paragraphs([heading, nothing, unseen]);
    }
    let holders = columns::table(
        ["STATE", "OBJECT", "THROUGH", "SECRET", "NAMESPACES", "ON"],
        held_by.iter().map(|holding| holding_row(holding, lists)).collect(),
    );
    let askers = columns::table(
        ["NAMESPACE", "THROUGH", "AND DELIVER TO", "AND WRITE INTO"],
        may_ask.iter().map(|access| access_row(access, lists)).collect(),
    );
    let title = |table: &str, some: &str, none: &str| {
        sentences([if table.is_empty() {
            format!("{none} {path}.")
        } else {
            format!("{some} {path}:")
        }])
    };
    paragraphs([
        heading,
        title(&holders, "These Secrets hold", "No Secret is seen to hold"),
        holders,
        title(
            &askers,
            "These namespaces may ask for",
            "No namespace is seen to be able to ask for",
        ),
        askers,
        columns::table(
            ["SOURCE", "ADDRESS", "ITEM", "PATH IN A SPEC"],
            sources.iter().map(source_row).collect(),
        ),
        unseen,
    ])
}

fn holding_row(holding: &Holding, lists: Lists) -> [String; 6] {
    let selected = holding.namespace_selector.as_deref().map(|selector| match selector {
        "" => "any".to_owned(),
        _ => format!("any with {selector}"),
    });
    let named = (!holding.namespaces.is_empty()).then(|| lists.of(&holding.namespaces));
    let hub = holding.hub.then(|| "the hub".to_owned());
    [
        holding.state.words().to_owned(),
        plain(&spoken(&holding.object)),
        lines(holding.through.iter().map(|id| spoken(id))),
        plain(&holding.secret),
        lines(named.into_iter().chain(selected)),
        lines(hub.into_iter().chain(by_inventory(&holding.clusters, lists))),
    ]
}

fn access_row(access: &ItemAccess, lists: Lists) -> [String; 4] {
    let others = match access.other_namespaces.contains(EVERY) {
        true => "any namespace".to_owned(),
        false => lists.of(&access.other_namespaces),
    };
    [
        plain(&access.namespace),
        lines(access.through.iter().map(|id| spoken(id))),
        lines(by_inventory(&access.clusters, lists)),
        others,
    ]
}

fn source_row(source: &ItemSource) -> [String; 4] {
    [&spoken(&source.id), &source.address, &source.item, &source.path].map(|cell| plain(cell))
}

/// Such as `fleet/east, west`, for each inventory.
fn by_inventory(clusters: &BTreeSet<String>, lists: Lists) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (inventory, name) in clusters.iter().filter_map(|cluster| cluster.split_once('/')) {
        groups.entry(inventory).or_default().push(name);
    }
    let listed = |(inventory, names): (&str, Vec<&str>)| format!("{inventory}/{}", lists.of(names));
    groups.into_iter().map(listed).collect()
}
