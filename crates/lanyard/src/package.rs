//! `lanyard package`: the drafts of PackageVariants, and kpt packages in a folder.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use lanyard_packages::commands::{self, Decision, HubNamespace, ListScope, RevisionQuery};
use lanyard_runtime::Kube;
use lanyard_runtime::command::Mode;

use crate::args::{FunctionArgs, KubeArgs};
use crate::output::{self, Format};

/// The subcommands of `lanyard package`. They reach Git as you do, never with a Repository's Secret.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each variant's drafts and latest revision, and the gates that hold them
    List(ListArgs),
    /// Show what publishing a variant's draft would change
    Diff(DraftArgs),
    /// Put a draft that meets its gates up for approval
    Propose(DecisionArgs),
    /// Publish a proposal, or a draft, that meets its gates
    Approve(DecisionArgs),
    /// Make a draft of a proposal again, or take back a proposed deletion
    Reject {
        /// Delete the draft or proposal instead; the operator starts again from what is published
        #[arg(long)]
        discard: bool,
        #[command(flatten)]
        draft: DecisionArgs,
    },
    /// Run a package's functions on its files, with no cluster and no container
    Render(RenderArgs),
}

/// The flags of `lanyard package list`.
#[derive(clap::Args)]
pub struct ListArgs {
    /// Show every revision of this PackageVariant's package
    #[arg(value_name = "VARIANT")]
    variant: Option<String>,
    /// Show every revision in this Repository, whoever made it
    #[arg(long, value_name = "NAME", conflicts_with = "variant")]
    repository: Option<String>,
    /// How to print
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    tenant: TenantArgs,
}

/// The flags that choose one revision of a variant's package.
#[derive(clap::Args)]
pub struct DraftArgs {
    /// The PackageVariant
    #[arg(value_name = "VARIANT")]
    variant: String,
    /// The workspace, if the package has several drafts or proposals
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// Go on only if it is still at this commit, as `list` and `diff` showed it
    #[arg(long, value_name = "ID")]
    commit: Option<String>,
    #[command(flatten)]
    tenant: TenantArgs,
}

/// The flags of the commands that push.
#[derive(clap::Args)]
pub struct DecisionArgs {
    /// Check and print what would be done, and push nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    draft: DraftArgs,
}

/// The flags of `lanyard package render`.
#[derive(clap::Args)]
pub struct RenderArgs {
    /// The folder with the Kptfile
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Print the files that would change, and write none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    functions: FunctionArgs,
}

/// The flags that choose the namespace of variants.
#[derive(clap::Args)]
struct TenantArgs {
    /// The namespace [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::List(args) => list(args).await,
        Command::Diff(draft) => diff(draft).await,
        Command::Propose(draft) => decide(draft, Decision::Propose).await,
        Command::Approve(draft) => decide(draft, Decision::Approve).await,
        Command::Reject { draft, discard: false } => decide(draft, Decision::Reject).await,
        Command::Reject { draft, discard: true } => decide(draft, Decision::Discard).await,
        Command::Render(RenderArgs { folder, dry_run, functions }) => {
            commands::render(&folder, &functions.functions, Mode::of_flag(dry_run), &output::Stdio)
                .await
        }
    }
}

async fn list(args: ListArgs) -> Result<()> {
    let tenant = args.tenant.connect().await?;
    let scope = match (&args.repository, &args.variant) {
        (Some(name), _) => ListScope::Repository(name),
        (None, Some(name)) => ListScope::Variant(name),
        (None, None) => ListScope::AllVariants,
    };
    let list = commands::list(&tenant, scope, &|skipped| eprintln!("{skipped}")).await?;
    match args.output {
        Format::Json => output::line(serde_json::to_string_pretty(&list.rows)?)?,
        Format::Table if list.rows.is_empty() => {
            eprintln!("No revisions in namespace {}.", tenant.namespace)
        }
        Format::Table => output::line(&list)?,
    }
    ensure!(list.is_complete, "some variants or repositories could not be read");
    Ok(())
}

async fn diff(args: DraftArgs) -> Result<()> {
    let (revision, patch) = commands::diff(&args.tenant.connect().await?, &args.query()).await?;
    eprintln!("{} at {}", revision.short_reference(), revision.commit);
    Ok(output::line(lanyard_runtime::text::printable(patch.trim_end_matches('\n')))?)
}

async fn decide(DecisionArgs { dry_run, draft }: DecisionArgs, decision: Decision) -> Result<()> {
    let (tenant, mode) = (draft.tenant.connect().await?, Mode::of_flag(dry_run));
    Ok(output::line(commands::decide(&tenant, &draft.query(), decision, mode).await?)?)
}

impl DraftArgs {
    fn query(&self) -> RevisionQuery<'_> {
        RevisionQuery {
            variant: &self.variant,
            workspace: self.workspace.as_deref(),
            commit: self.commit.as_deref(),
        }
    }
}

impl TenantArgs {
    async fn connect(&self) -> Result<HubNamespace> {
        let config = self.kube.config().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        Ok(HubNamespace { hub: Kube::new(config)?, namespace })
    }
}
