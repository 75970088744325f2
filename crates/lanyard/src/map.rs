//! `lanyard map`.

use anyhow::Result;
use lanyard_inspect::map::{self, MapFormat, MapOptions, Removable};
use lanyard_runtime::Kube;
use lanyard_runtime::inspect::HubReader;

use crate::args::KubeArgs;
use crate::output;

/// The arguments of `lanyard map`.
#[derive(clap::Args)]
pub struct MapArgs {
    /// Show which namespaces and clusters hold this item of a store, and which may ask for it.
    /// Write it as the store does, such as secret/team-a/db, or as a spec does
    #[arg(long, conflicts_with = "without", value_parser = item_path)]
    path: Option<String>,
    /// Show what would stop if this ReferenceGrant, ClusterGrant or delegate's RoleBinding were removed
    #[arg(long, value_name = "KIND/NAME")]
    without: Option<Removable>,
    /// Show only what concerns this namespace. With --without, it is that object's namespace
    #[arg(long, short)]
    namespace: Option<String>,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: FormatFlag,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FormatFlag {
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
    // An address may start with a user's name and password.
    let url = &config.cluster_url;
    let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    let options = MapOptions {
        hub: format!("{}{}", host.unwrap_or_default(), url.path().trim_end_matches('/')),
        namespace: args.namespace,
        default_namespace: config.default_namespace.clone(),
    };
    let reader = HubReader::new(Kube::new(config)?).chosen_by(args.kube.flags());
    let format = match args.output {
        FormatFlag::Table => MapFormat::Table,
        FormatFlag::Json => MapFormat::Json,
        FormatFlag::Svg => MapFormat::Svg,
        FormatFlag::Html => MapFormat::Html,
    };
    let printed = match args.path {
        Some(path) => map::render_item(&map::map_item(&reader, options, path).await?, format)?,
        None => map::render(&map::map(&reader, options, args.without).await?, format)?,
    };
    Ok(output::line(printed)?)
}

/// Paths are often copied with a slash at either end.
fn item_path(text: &str) -> Result<String, &'static str> {
    match text.trim_matches('/') {
        "" => Err("name an item, such as secret/team-a/db"),
        path => Ok(path.to_owned()),
    }
}
