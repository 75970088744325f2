//! `lanyard map`: which team reaches which store, repository, cluster and peer, and by what.
//!
//! ```text
//! read -> ObservedHub -> edges -+-> HubMap -> table, JSON, or Diagram -> layout -> SVG -> HTML
//!                               +-> a module's Tracer -> ItemMap -> table or JSON
//! ```
//!
//! Nearly all I/O is in `read`. The modules supply the targets and the references. Which grants and
//! delegates allow each is worked out here.

mod columns;
mod delegates;
mod diagram;
mod edges;
mod html;
mod item_table;
mod layout;
mod model;
mod observed;
mod read;
mod resolver;
mod svg;
mod table;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::core::ApiResource;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_runtime::inspect::{HubReader, ItemTrace, Unseen, node_id};
use lanyard_runtime::{AnyMetadata, Key, text};

use self::diagram::Diagram;
use self::model::Heading;
pub use self::model::{HubMap, ItemMap};
use crate::kinds::ObjectName;

/// What to put on the map.
pub struct MapOptions {
    /// The address of the hub's API server, fit to print.
    pub hub: String,
    /// The one namespace to show, or that of the object to do without. It is read even if the caller
    /// may list no namespaces.
    pub namespace: Option<String>,
    /// The namespace of the caller's context, which is read too.
    pub default_namespace: String,
}

/// A ReferenceGrant, a ClusterGrant or a RoleBinding, as `KIND/NAME`.
#[derive(Clone, Debug)]
pub struct Removable(ObjectName);

/// The forms in which a map is printed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapFormat {
    /// For a terminal.
    Table,
    /// For programs.
    Json,
    /// A picture.
    Svg,
    /// One page, with search and highlighting.
    Html,
}

/// Maps the hub. A refused reference is a part of the map, and no failure.
pub async fn map(
    reader: &HubReader,
    options: MapOptions,
    without: Option<Removable>,
) -> Result<HubMap> {
    let namespace = options.namespace.as_ref().unwrap_or(&options.default_namespace);
    // A hub that does not answer is an error, and not an empty map.
    reader.hub.touch("/api").await?;

    let mut removed = None;
    if let Some(Removable(ObjectName { kind, name })) = without {
        let key = Key::new(namespace, name);
        let found = reader.get_as::<AnyMetadata>(&kind, &key).await;
        let found = found.map_err(|Unseen| anyhow!(reader.unseen().join("; ")))?;
        ensure!(found.is_some(), "there is no {} {key}; check its name, and -n", kind.kind);
        removed = Some(node_id(&kind.kind, &key));
    }
    let hub = read::hub(reader, options.known_namespaces()).await;
    // Otherwise the answer would be that nothing stops.
    ensure!(
        removed.is_none() || hub.grants_seen_in.contains(namespace),
        "you cannot list the ReferenceGrants of namespace {namespace}, so what would stop is not known; \
         ask for that right"
    );
    let mut map = edges::map(&hub, removed.as_deref());
    let shown = options.namespace.clone().filter(|_| removed.is_none());
    if let Some(namespace) = &shown {
        map.narrow(namespace);
    }
    Ok(HubMap { heading: heading(options.hub, shown), unseen: reader.unseen(), ..map })
}

/// Finds who holds the item at `path`, and who may ask for it. That nobody does is no failure.
pub async fn map_item(reader: &HubReader, options: MapOptions, path: String) -> Result<ItemMap> {
    reader.hub.touch("/api").await?;
    let mut hub = read::hub(reader, options.known_namespaces()).await;
    let reaches = edges::map(&hub, None).edges;
    let mut trace = ItemTrace::default();
    if let Some(mut tracer) = hub.topology.tracer.take() {
        trace = tracer.trace(&path, &hub.topology, &reaches);
        if tracer.read_more(reader, &hub.topology, &trace).await {
            trace = tracer.trace(&path, &hub.topology, &reaches);
        }
    }
    let heading = heading(options.hub, options.namespace.clone());
    let mut map = ItemMap { heading, path, trace, unseen: reader.unseen() };
    if let Some(namespace) = &options.namespace {
        map.narrow(namespace);
    }
    Ok(map)
}

fn heading(hub: String, namespace: Option<String>) -> Heading {
    let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    Heading { hub, time, namespace }
}

impl MapOptions {
    fn known_namespaces(&self) -> Vec<String> {
        self.namespace.iter().chain([&self.default_namespace]).cloned().collect()
    }
}

/// `map` as text that is safe to print or to serve.
pub fn render(map: &HubMap, format: MapFormat) -> serde_json::Result<String> {
    match format {
        MapFormat::Table => Ok(table::table(map)),
        MapFormat::Json => Ok(text::safe_json(&serde_json::to_string_pretty(map)?)),
        MapFormat::Svg => Ok(svg::svg(map, &Diagram::of(map), svg::Styled::ByItself)),
        MapFormat::Html => html::html(map),
    }
}

/// The same for one item, of which there is no picture.
pub fn render_item(map: &ItemMap, format: MapFormat) -> Result<String> {
    match format {
        MapFormat::Table => Ok(item_table::table(map)),
        MapFormat::Json => Ok(text::safe_json(&serde_json::to_string_pretty(map)?)),
        MapFormat::Svg | MapFormat::Html => {
            bail!("--path has no picture; use -o table or -o json, or leave out --path")
        }
    }
}

impl FromStr for Removable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bindings = ApiResource::erase::<RoleBinding>(&());
        let is_binding = |word: &str| {
            let bare = word.strip_suffix(&format!(".{}", bindings.group)).unwrap_or(word);
            [&bindings.kind, &bindings.plural].iter().any(|name| name.eq_ignore_ascii_case(bare))
        };
        let grants =
            [ApiResource::erase::<ReferenceGrant>(&()), ApiResource::erase::<ClusterGrant>(&())];
        match (text.split_once('/'), text.parse::<ObjectName>()) {
            (_, Ok(object)) if grants.contains(&object.kind) => Ok(Self(object)),
            (Some((word, name)), _) if is_binding(word) && !name.is_empty() => {
                Ok(Self(ObjectName { kind: bindings, name: name.into() }))
            }
            _ => Err("write it as referencegrant/NAME, clustergrant/NAME or rolebinding/NAME"),
        }
    }
}
