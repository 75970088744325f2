//! `lanyard package`: the drafts of PackageVariants, and kpt packages in a folder.

mod decide;
mod folder;
mod list;
mod render;

use anyhow::{Context, Result};
use lanyard_api::porch::{DownstreamPlace, PackageVariant, Repository};
use lanyard_packages::{Review, Revision};
use lanyard_runtime::{Key, Kube};

use self::decide::{DecisionArgs, DraftArgs};
use crate::args::KubeArgs;

/// The subcommands of `lanyard package`. They reach Git as you do, never with a Repository's Secret.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each variant's drafts and latest revision, and the gates that hold them
    List(list::ListArgs),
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
    Render(render::RenderArgs),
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

/// One namespace of the hub, with the caller's rights.
struct Tenant {
    hub: Kube,
    namespace: String,
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::List(args) => list::list(args).await,
        Command::Diff(draft) => decide::diff(draft).await,
        Command::Propose(draft) => decide::propose(draft).await,
        Command::Approve(draft) => decide::approve(draft).await,
        Command::Reject { draft, discard: false } => decide::reject(draft).await,
        Command::Reject { draft, discard: true } => decide::discard(draft).await,
        Command::Render(args) => render::render(args).await,
    }
}

impl TenantArgs {
    async fn connect(&self) -> Result<Tenant> {
        let config = self.kube.config().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        Ok(Tenant { hub: Kube::new(config)?, namespace })
    }
}

impl Tenant {
    async fn variant(&self, name: &str) -> Result<PackageVariant> {
        let key = Key::new(&self.namespace, name);
        let found = self.hub.get(&key).await?;
        found.with_context(|| {
            format!("there is no PackageVariant {key}; see `lanyard package list`")
        })
    }

    async fn repository(&self, key: &Key) -> Result<Repository> {
        self.hub.get(key).await?.with_context(|| format!("there is no Repository {key}"))
    }

    /// The status comes first, since a tenant may have no right to read a shared Repository.
    async fn place(&self, variant: &PackageVariant) -> Result<DownstreamPlace> {
        if let Some(place) = variant.status.as_ref().and_then(|status| status.downstream.clone()) {
            return Ok(place);
        }
        let wanted = &variant.spec.downstream;
        let namespace =
            if wanted.namespace.is_empty() { &self.namespace } else { &wanted.namespace };
        let repository = self.repository(&Key::new(namespace, &wanted.repo)).await;
        let repository = repository.context("the operator has made no package for it yet")?;
        Ok(lanyard_packages::place_of(&repository, &wanted.package)?)
    }
}

/// The revisions at `place` that are those of `variant`. Until its status names the place, that may
/// hold another's package.
async fn revisions_of(
    review: &mut Review,
    variant: &PackageVariant,
    place: &DownstreamPlace,
) -> Result<Vec<Revision>> {
    let is_confirmed = variant.status.as_ref().is_some_and(|status| status.downstream.is_some());
    let mut revisions = Vec::new();
    for revision in review.revisions(&place.package).await? {
        if is_confirmed || review.is_made_by(&revision, &Key::of(variant)).await {
            revisions.push(revision);
        }
    }
    Ok(revisions)
}
