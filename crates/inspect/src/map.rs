//! `lanyard map`: which team reaches which store, repository, cluster and peer, and by what.
//!
//! ```text
//! read -> ObservedHub -> edges -> HubMap -> table, JSON, or Diagram -> layout -> SVG -> HTML
//! ```
//!
//! Only `read` does any I/O. The modules supply the targets and the references. Which grants and
//! delegates allow each is worked out here.

mod delegates;
mod diagram;
mod edges;
mod html;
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

use anyhow::{Result, anyhow, ensure};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::core::ApiResource;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_runtime::inspect::{HubReader, Unseen, node_id};
use lanyard_runtime::{AnyMetadata, Key, text};

use self::diagram::Diagram;
pub use self::model::HubMap;
use crate::kinds::ObjectName;

/// What to put on the map.
pub struct MapOptions {
    /// Shows what would stop without this.
    pub without: Option<Removable>,
    /// The namespace of `without`. It is read even if the caller may list no namespaces.
    pub namespace: String,
    /// The namespace of the caller's context, which is read too.
    pub default_namespace: String,
}

/// A ReferenceGrant or a RoleBinding, as `KIND/NAME`.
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
pub async fn map(reader: &HubReader, options: MapOptions) -> Result<HubMap> {
    let MapOptions { without, namespace, default_namespace } = options;
    // A hub that does not answer is an error, and not an empty map.
    reader.hub.touch("/api").await?;

    let mut removed = None;
    if let Some(Removable(ObjectName { kind, name })) = without {
        let key = Key::new(&namespace, name);
        let found = reader.get_as::<AnyMetadata>(&kind, &key).await;
        let found = found.map_err(|Unseen| anyhow!(reader.unseen().join("; ")))?;
        ensure!(found.is_some(), "there is no {} {key}; check its name, and -n", kind.kind);
        removed = Some(node_id(&kind.kind, &key));
    }
    let hub = read::hub(reader, [default_namespace, namespace.clone()]).await;
    // Otherwise the answer would be that nothing stops.
    ensure!(
        removed.is_none() || hub.grants_seen_in.contains(&namespace),
        "you cannot list the ReferenceGrants of namespace {namespace}, so what would stop is not known; \
         ask for that right"
    );
    Ok(HubMap { unseen: reader.unseen(), ..edges::map(&hub, removed.as_deref()) })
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

impl FromStr for Removable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bindings = ApiResource::erase::<RoleBinding>(&());
        let is_binding = |word: &str| {
            let bare = word.strip_suffix(&format!(".{}", bindings.group)).unwrap_or(word);
            [&bindings.kind, &bindings.plural].iter().any(|name| name.eq_ignore_ascii_case(bare))
        };
        match (text.split_once('/'), text.parse::<ObjectName>()) {
            (_, Ok(object)) if object.kind == ApiResource::erase::<ReferenceGrant>(&()) => {
                Ok(Self(object))
            }
            (Some((word, name)), _) if is_binding(word) && !name.is_empty() => {
                Ok(Self(ObjectName { kind: bindings, name: name.into() }))
            }
            _ => Err("write it as referencegrant/NAME or rolebinding/NAME"),
        }
    }
}
