//! `lanyard map`: which team reaches which vault, repository, cluster and peer, and by what.
//!
//! ```text
//! observe -> World -> reaches -> Map -> table, JSON, or Diagram -> layout -> SVG -> HTML
//! ```
//!
//! Only `observe` does any I/O.

mod delegates;
mod diagram;
mod html;
mod judge;
mod layout;
mod model;
mod observe;
mod reaches;
mod svg;
mod table;
#[cfg(test)]
mod tests;
mod world;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::core::ApiResource;
use lanyard_runtime::{AnyMetadata, Key, Kube};

use self::diagram::Diagram;
use self::model::Map;
use crate::args::KubeArgs;
use crate::explain::{Named, Served};
use crate::output;
use crate::survey::Survey;
use crate::text;

/// The arguments of `lanyard map`.
#[derive(clap::Args)]
pub struct MapArgs {
    /// Show what would stop if this ReferenceGrant, or this RoleBinding of a delegate, were removed
    #[arg(long, value_name = "KIND/NAME", value_parser = removable)]
    without: Option<(ApiResource, String)>,
    /// The namespace of --without, and one to read if you may list none [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: Form,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Form {
    /// For people
    #[default]
    Table,
    /// For programs
    Json,
    /// A picture
    Svg,
    /// One page, with search and highlighting
    Html,
}

/// Prints the map. A refused reference is a part of it, and no failure.
pub async fn map(args: MapArgs) -> Result<()> {
    let config = args.kube.config().await?;
    let own = config.default_namespace.clone();
    let namespace = args.namespace.unwrap_or_else(|| own.clone());
    let survey = Survey::new(Kube::new(config)?).chosen_by(args.kube.flags());
    // A hub that does not answer is an error, and not an empty map.
    survey.hub.touch("/api").await?;

    let mut removed = None;
    if let Some((kind, name)) = &args.without {
        let key = Key::new(&namespace, name);
        let found = survey.get_as::<AnyMetadata>(kind, &key).await;
        let found = found.ok().with_context(|| survey.unseen().join("; "))?;
        ensure!(found.is_some(), "there is no {} {key}; check its name, and -n", kind.kind);
        removed = Some(model::id(&kind.kind, &key));
    }
    let world = observe::observe(&survey, [own, namespace.clone()].into()).await;
    // Otherwise the answer would be that nothing stops.
    ensure!(
        removed.is_none() || world::is_among(&world.grants_seen, &namespace),
        "you cannot list the ReferenceGrants of namespace {namespace}, so what would stop is not known; \
         ask for that right"
    );
    let map = Map { unseen: survey.unseen(), ..reaches::map(&world, removed.as_deref()) };
    Ok(output::line(render(&map, args.output)?)?)
}

fn render(map: &Map, form: Form) -> serde_json::Result<String> {
    match form {
        Form::Table => Ok(table::table(map)),
        Form::Json => text::json(map, true),
        Form::Svg => Ok(svg::svg(map, &Diagram::of(map), true)),
        Form::Html => html::html(map),
    }
}

fn removable(text: &str) -> Result<(ApiResource, String), String> {
    let bindings = world::kind::<RoleBinding>();
    let is_binding = |kind: &str| {
        let bare = kind.strip_suffix(&format!(".{}", bindings.group)).unwrap_or(kind);
        [&bindings.kind, &bindings.plural].iter().any(|it| it.eq_ignore_ascii_case(bare))
    };
    match (text.split_once('/'), text.parse()) {
        (_, Ok(Named { kind: kind @ Served::ReferenceGrant, name })) => Ok((kind.resource(), name)),
        (Some((kind, name)), _) if is_binding(kind) && !name.is_empty() => {
            Ok((bindings, name.into()))
        }
        _ => Err("write it as referencegrant/NAME or rolebinding/NAME".into()),
    }
}
