//! `lanyard explain`.

use anyhow::{Result, bail};
use lanyard_inspect::{ObjectName, explain};
use lanyard_runtime::Kube;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::text::printable;

use crate::args::KubeArgs;
use crate::output;

/// The arguments of `lanyard explain`.
#[derive(clap::Args)]
pub struct ExplainArgs {
    /// The object, such as syncedsecret/db
    #[arg(value_name = "KIND/NAME")]
    object: ObjectName,
    /// Its namespace [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// How to print
    #[arg(long, short, value_name = "FORMAT", value_enum, default_value_t)]
    output: ExplainFormat,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum ExplainFormat {
    /// The chain, for people
    #[default]
    Tree,
    /// The chain, for programs
    Json,
    /// Only the manifest that mends it, for `kubectl apply -f -`
    Fix,
}

/// Prints an object's chain, and fails if a link is broken.
pub async fn explain(args: ExplainArgs) -> Result<()> {
    let config = args.kube.config().await?;
    let namespace = args.namespace.unwrap_or_else(|| config.default_namespace.clone());
    let reader = HubReader::new(Kube::new(config)?).chosen_by(args.kube.flags());
    let explanation = explain::explain(reader, &args.object, &namespace).await?;
    output::line(match args.output {
        ExplainFormat::Tree => explanation.tree()?,
        ExplainFormat::Json => serde_json::to_string_pretty(&explanation)?,
        ExplainFormat::Fix => {
            return print_fix(explanation.manifest()?, explanation.first_unmended());
        }
    })?;
    match explanation.first_broken {
        Some(link) => bail!("the first broken link is {}", printable(&link.name)),
        None => Ok(()),
    }
}

fn print_fix(manifest: Option<String>, unmended: Option<String>) -> Result<()> {
    match (&manifest, unmended) {
        (None, Some(link)) => bail!("no manifest mends this; {link}"),
        (None, None) => eprintln!("note: nothing is broken"),
        (Some(_), Some(link)) => eprintln!("note: this is not all; {link}"),
        (Some(_), None) => {}
    }
    Ok(manifest.into_iter().try_for_each(output::line)?)
}
