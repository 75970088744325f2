//! `lanyard package diff`, `propose`, `approve` and `reject`.

use std::fmt::Display;

use anyhow::{Context, Result, bail, ensure};
use lanyard_api::porch::Lifecycle::{self, DeletionProposed, Draft, Proposed};
use lanyard_packages::{Review, Revision};

use super::TenantArgs;
use crate::output;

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

pub async fn diff(args: DraftArgs) -> Result<()> {
    let (mut review, work) = args.open(&[&[Proposed], &[Draft]], "draft or proposal").await?;
    eprintln!("{} at {}", work.short_reference(), work.commit);
    Ok(output::line(output::printable(review.diff(&work).await?.trim_end_matches('\n')))?)
}

pub async fn propose(args: DecisionArgs) -> Result<()> {
    let (mut review, draft) = args.open(&[&[Draft]], "draft").await?;
    let proposal = review.propose(&draft).await?;
    args.report(["Proposed", "Would propose"], proposal.short_reference())
}

pub async fn approve(args: DecisionArgs) -> Result<()> {
    let (mut review, work) = args.open(&[&[Proposed], &[Draft]], "draft or proposal").await?;
    let published = review.approve(&work).await?;
    args.report(["Published", "Would publish"], published.short_reference())
}

pub async fn reject(args: DecisionArgs) -> Result<()> {
    let (mut review, proposal) = args.open(&[&[Proposed], &[DeletionProposed]], "proposal").await?;
    let now = review.reject(&proposal).await?;
    let result = format_args!("{} is {:?} again", now.short_reference(), now.lifecycle);
    args.report(["Rejected;", "Would reject, so that"], result)
}

pub async fn discard(args: DecisionArgs) -> Result<()> {
    // This deletes, so it never chooses between a draft and a proposal of different workspaces.
    let ranks: &[&[_]] = if args.draft.workspace.is_some() {
        &[&[Draft], &[Proposed]]
    } else {
        &[&[Draft, Proposed]]
    };
    let (mut review, work) = args.open(ranks, "draft or proposal").await?;
    review.discard(&work).await?;
    let result = format_args!("{}, at commit {}", work.short_reference(), work.commit);
    args.report(["Deleted", "Would delete"], result)
}

impl DecisionArgs {
    async fn open(&self, ranks: &[&[Lifecycle]], wanted: &str) -> Result<(Review, Revision)> {
        let (review, revision) = self.draft.open(ranks, wanted).await?;
        Ok((if self.dry_run { review.without_pushing() } else { review }, revision))
    }

    fn report(&self, [did, would]: [&str; 2], what: impl Display) -> Result<()> {
        Ok(output::line(format_args!("{} {what}", if self.dry_run { would } else { did }))?)
    }
}

impl DraftArgs {
    /// The revision in the first of `ranks` that has any.
    async fn open(&self, ranks: &[&[Lifecycle]], wanted: &str) -> Result<(Review, Revision)> {
        let tenant = self.tenant.connect().await?;
        let variant = tenant.variant(&self.variant).await?;
        let place = tenant.place(&variant).await?;
        let mut review = Review::open(&place)
            .await
            .with_context(|| format!("cannot fetch {} with your own Git access", place.url))?;
        let mut revisions = super::revisions_of(&mut review, &variant, &place).await?;
        revisions.retain(|it| self.workspace.as_ref().is_none_or(|name| it.workspace == *name));
        let first =
            ranks.iter().find(|rank| revisions.iter().any(|it| rank.contains(&it.lifecycle)));
        revisions.retain(|it| first.is_some_and(|rank| rank.contains(&it.lifecycle)));
        let chosen = match &revisions[..] {
            [] => bail!(
                "package {} has no such {wanted}; see `lanyard package list {}`",
                place.package,
                self.variant
            ),
            [only] => only.clone(),
            [latest, ..] if !latest.is_work() => latest.clone(),
            several => {
                let names =
                    Vec::from_iter(several.iter().map(|it| it.workspace.as_str())).join(", ");
                bail!("package {} has several: {names}; choose one with --workspace", place.package)
            }
        };
        ensure!(
            self.commit
                .as_ref()
                .is_none_or(|commit| commit.len() >= 7 && chosen.commit.starts_with(commit)),
            "{} is at {}, and not at --commit; look at it again",
            chosen.short_reference(),
            chosen.commit
        );
        Ok((review, chosen))
    }
}
