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
    /// Show what would stop if this ReferenceGrant, or this RoleBinding of a delegate, were removed
    #[arg(long, value_name = "KIND/NAME")]
    without: Option<Removable>,
    /// The namespace of --without, and one to read if you may list none [default: the context's]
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
    let default_namespace = config.default_namespace.clone();
    let namespace = args.namespace.unwrap_or_else(|| default_namespace.clone());
    let reader = HubReader::new(Kube::new(config)?).chosen_by(args.kube.flags());
    let options = MapOptions { without: args.without, namespace, default_namespace };
    let format = match args.output {
        FormatFlag::Table => MapFormat::Table,
        FormatFlag::Json => MapFormat::Json,
        FormatFlag::Svg => MapFormat::Svg,
        FormatFlag::Html => MapFormat::Html,
    };
    Ok(output::line(map::render(&map::map(&reader, options).await?, format)?)?)
}
