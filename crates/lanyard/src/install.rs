//! `lanyard manifests`, `install` and `uninstall`.

use lanyard_access::{WhenAttached, check_detached};
use lanyard_install::{ForeignCrds, InstallOptions, flags};
use lanyard_modules::ALL;
use lanyard_runtime::command::Mode;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::{Kube, Scope};

use crate::args::{Given, InstallSettings, KubeArgs, ScopeArgs};
use crate::output::{self, Stdio};

/// The flags of `lanyard manifests`.
#[derive(clap::Args)]
pub struct ManifestsArgs {
    /// How to print the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Syntax,
    /// Other projects' API groups whose CRDs to print too. Applying one overwrites the CRD that its
    /// own project installed
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    include_crds: Vec<String>,
    #[command(flatten)]
    settings: Given<InstallSettings>,
}

/// The flags of `lanyard install`.
#[derive(clap::Args)]
pub struct InstallArgs {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace the CRDs that another project or Helm installed with Lanyard's
    #[arg(long)]
    take_over_crds: bool,
    /// Return the flags that are left out to their defaults, and not to their recorded values: all
    /// of them, or those named, as in --reset=allowed-hosts. The hub ID stays
    #[arg(long, value_name = "FLAGS", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', value_parser = |name: &str| flags::resettable(&ALL, name))]
    reset: Option<Vec<String>>,
    #[command(flatten)]
    settings: Given<InstallSettings>,
    #[command(flatten)]
    kube: KubeArgs,
}

/// The flags of `lanyard uninstall`.
#[derive(clap::Args)]
pub struct UninstallArgs {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go ahead though clusters are attached. Their credentials, accounts and copies stay, and
    /// `lanyard cluster remove` still works
    #[arg(long)]
    keep_clusters: bool,
    /// Remove no instance; only take the finalizer off the PackageVariants in --watch-namespaces
    /// that no instance serves
    #[arg(long, conflicts_with = "keep_clusters")]
    variants_only: bool,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Syntax {
    /// A document for each object
    Yaml,
    /// One List
    Json,
}

/// Prints an instance's objects, in the order in which to apply them.
pub fn manifests(args: ManifestsArgs) -> anyhow::Result<()> {
    let objects =
        lanyard_install::manifests(&ALL, &args.settings.values, &args.include_crds, &Stdio)?;
    let text = match args.output {
        Syntax::Yaml => serde_saphyr::to_string_multiple(&objects)?,
        Syntax::Json => serde_json::to_string_pretty(
            &serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}),
        )?,
    };
    Ok(output::line(text.trim_end())?)
}

/// Brings an instance in line with the flags, and keeps the settings that they leave out.
pub async fn install(args: InstallArgs) -> anyhow::Result<()> {
    let options = InstallOptions {
        given: args.settings.values,
        reset: args.reset,
        foreign_crds: if args.take_over_crds { ForeignCrds::TakeOver } else { ForeignCrds::Leave },
        mode: Mode::of_flag(args.dry_run),
        hub_flags: HubFlags(args.kube.flags()),
    };
    let connect = async || Ok(Kube::new(args.kube.config().await?)?);
    lanyard_install::install(&ALL, options, connect, &Stdio).await
}

/// Removes an instance.
pub async fn uninstall(args: UninstallArgs) -> anyhow::Result<()> {
    let (asked, mode) = (args.scope.scope_flags().scope()?, Mode::of_flag(args.dry_run));
    let hub = Kube::new(args.kube.config().await?)?;
    if args.variants_only {
        return lanyard_install::release_unserved(&ALL, &hub, &asked, mode, &Stdio).await;
    }
    let when_attached = if args.keep_clusters { WhenAttached::Keep } else { WhenAttached::Refuse };
    let check = async |scope: &Scope| {
        check_detached(&hub, scope, when_attached, &args.kube.flags(), &Stdio).await
    };
    lanyard_install::uninstall(&ALL, &hub, &asked, mode, check, &Stdio).await
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use lanyard_install::Object;
    use lanyard_runtime::settings::Values;

    use super::*;
    use crate::cli::{Cli, Command};

    #[test]
    fn run_accepts_the_arguments_of_the_deployment() {
        let line = "--image=i --hub-id=hub --modules=secrets,access,peering,packages \
            --allowed-hosts=*.example,b:8200 --log-level=debug --connect-token-secret=t \
            --connect-ca-secret=c --default-token-namespaces=a,b --enable-annotations \
            --allow-empty-values --cluster-id=c --advertise-address=a.example \
            --advertise-ca-configmap=c --tenant-ceiling=cpu=8,memory=32Gi \
            --repository-interval=1500ms --function=a.example/b:v1=/bin/b";
        let given = Values::among(&flags::all(&ALL), line.split_whitespace());
        let Some(Object::Deployment(deployment)) =
            lanyard_install::manifests(&ALL, &given, &[], &Stdio).unwrap().pop()
        else {
            unreachable!("the Deployment comes last");
        };
        let arguments = deployment.spec.unwrap().template.spec.unwrap().containers.remove(0).args;
        let command = ["lanyard".to_owned()].into_iter().chain(arguments.unwrap());
        assert!(matches!(Cli::try_parse_from(command).unwrap().command, Command::Run(_)));
    }
}
