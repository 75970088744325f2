//! `lanyard package diff`, `propose`, `approve` and `reject`.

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

pub async fn diff(args: DraftArgs) -> Result<()> {
    let (mut review, work) = args.open(&[Proposed, Draft], "draft or proposal").await?;
    eprintln!("{} at {}", work.short_reference(), work.commit);
    Ok(output::line(output::printable(review.diff(&work).await?.trim_end_matches('\n')))?)
}

pub async fn propose(args: DraftArgs) -> Result<()> {
    let (mut review, draft) = args.open(&[Draft], "draft").await?;
    Ok(output::line(format!("Proposed {}", review.propose(&draft).await?.short_reference()))?)
}

pub async fn approve(args: DraftArgs) -> Result<()> {
    let (mut review, work) = args.open(&[Proposed, Draft], "draft or proposal").await?;
    Ok(output::line(format!("Published {}", review.approve(&work).await?.short_reference()))?)
}

pub async fn reject(args: DraftArgs) -> Result<()> {
    let (mut review, proposal) = args.open(&[Proposed, DeletionProposed], "proposal").await?;
    let now = review.reject(&proposal).await?;
    Ok(output::line(format!("Rejected; {} is {:?} again", now.short_reference(), now.lifecycle))?)
}

pub async fn discard(args: DraftArgs) -> Result<()> {
    let (mut review, work) = args.open(&[Draft, Proposed], "draft or proposal").await?;
    review.discard(&work).await?;
    Ok(output::line(format!("Deleted {}, which was at {}", work.short_reference(), work.commit))?)
}

impl DraftArgs {
    /// The revision in the first of `lifecycles` that has any.
    async fn open(&self, lifecycles: &[Lifecycle], wanted: &str) -> Result<(Review, Revision)> {
        let tenant = self.tenant.connect().await?;
        let variant = tenant.variant(&self.variant).await?;
        let place = tenant.place(&variant).await?;
        let mut review = Review::open(&place)
            .await
            .with_context(|| format!("cannot fetch {} with your own Git access", place.url))?;
        let mut revisions = super::revisions_of(&mut review, &variant, &place).await?;
        revisions.retain(|it| self.workspace.as_ref().is_none_or(|name| it.workspace == *name));
        let first = lifecycles
            .iter()
            .find(|&&lifecycle| revisions.iter().any(|it| it.lifecycle == lifecycle));
        revisions.retain(|it| Some(&it.lifecycle) == first);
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
