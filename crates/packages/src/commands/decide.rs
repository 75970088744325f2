//! `lanyard package diff`, `propose`, `approve` and `reject`.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use lanyard_api::porch::Lifecycle::{self, DeletionProposed, Draft, Proposed};
use lanyard_runtime::command::Mode;

use super::namespace::{HubNamespace, revisions_of};
use crate::layout::Revision;
use crate::review::Review;

/// The lifecycles that a command accepts, in order of preference, and their name in an error.
type Accepted = (&'static [&'static [Lifecycle]], &'static str);

const PROPOSAL_OR_DRAFT: Accepted = (&[&[Proposed], &[Draft]], "draft or proposal");

/// Chooses one revision of a variant's package.
pub struct RevisionQuery<'a> {
    /// The name of the PackageVariant.
    pub variant: &'a str,
    /// Needed only if the package has several drafts or proposals.
    pub workspace: Option<&'a str>,
    /// At least seven digits of the commit that the revision must still be at.
    pub commit: Option<&'a str>,
}

/// What a reviewer does with a revision.
#[derive(Clone, Copy)]
pub enum Decision {
    /// Makes a proposal of a draft.
    Propose,
    /// Publishes a proposal or a draft.
    Approve,
    /// Makes a draft of a proposal, or takes back a proposed deletion.
    Reject,
    /// Deletes a draft or a proposal.
    Discard,
}

/// A decision that was carried out, or in a dry run checked. It is shown as one line.
pub struct Decided {
    decision: Decision,
    mode: Mode,
    revision: Revision,
}

/// The chosen draft or proposal, and the patch that publishing it would apply to the branch.
pub async fn diff(tenant: &HubNamespace, query: &RevisionQuery<'_>) -> Result<(Revision, String)> {
    let (mut review, revision) = query.open(tenant, PROPOSAL_OR_DRAFT, Mode::DryRun).await?;
    let patch = review.diff(&revision).await?;
    Ok((revision, patch))
}

/// Applies `decision` to the chosen revision, with one push.
pub async fn decide(
    tenant: &HubNamespace,
    query: &RevisionQuery<'_>,
    decision: Decision,
    mode: Mode,
) -> Result<Decided> {
    let accepted: Accepted = match (decision, query.workspace) {
        (Decision::Propose, _) => (&[&[Draft]], "draft"),
        (Decision::Approve, _) => PROPOSAL_OR_DRAFT,
        (Decision::Reject, _) => (&[&[Proposed], &[DeletionProposed]], "proposal"),
        (Decision::Discard, Some(_)) => (&[&[Draft], &[Proposed]], "draft or proposal"),
        // This deletes, so it never chooses between a draft and a proposal of different workspaces.
        (Decision::Discard, None) => (&[&[Draft, Proposed]], "draft or proposal"),
    };
    let (mut review, chosen) = query.open(tenant, accepted, mode).await?;
    let revision = match decision {
        Decision::Propose => review.propose(&chosen).await?,
        Decision::Approve => review.approve(&chosen).await?,
        Decision::Reject => review.reject(&chosen).await?,
        Decision::Discard => review.discard(&chosen).await.map(|()| chosen)?,
    };
    Ok(Decided { decision, mode, revision })
}

impl fmt::Display for Decided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = |done, dry_run| if self.mode == Mode::Apply { done } else { dry_run };
        let (name, Revision { lifecycle, commit, .. }) =
            (self.revision.short_reference(), &self.revision);
        match self.decision {
            Decision::Propose => write!(f, "{} {name}", verb("Proposed", "Would propose")),
            Decision::Approve => write!(f, "{} {name}", verb("Published", "Would publish")),
            Decision::Reject => write!(
                f,
                "{} {name} is {lifecycle:?} again",
                verb("Rejected;", "Would reject, so that")
            ),
            Decision::Discard => {
                write!(f, "{} {name}, at commit {commit}", verb("Deleted", "Would delete"))
            }
        }
    }
}

impl RevisionQuery<'_> {
    /// Fetches the repository, and finds the revision in the first of `ranks` that has any.
    async fn open(
        &self,
        tenant: &HubNamespace,
        (ranks, wanted): Accepted,
        mode: Mode,
    ) -> Result<(Review, Revision)> {
        let variant = tenant.variant(self.variant).await?;
        let place = tenant.place(&variant).await?;
        let mut review = Review::open(&place, mode)
            .await
            .with_context(|| format!("cannot fetch {} with your own Git access", place.url))?;
        let mut revisions = revisions_of(&mut review, &variant, &place).await?;
        revisions.retain(|revision| self.workspace.is_none_or(|name| revision.workspace == name));
        let first = ranks
            .iter()
            .find(|rank| revisions.iter().any(|revision| rank.contains(&revision.lifecycle)));
        revisions.retain(|revision| first.is_some_and(|rank| rank.contains(&revision.lifecycle)));
        let chosen = match &revisions[..] {
            [] => bail!(
                "package {} has no such {wanted}; see `lanyard package list {}`",
                place.package,
                self.variant
            ),
            [only] => only.clone(),
            [latest, ..] if !latest.is_unpublished() => latest.clone(),
            several => {
                let names =
                    Vec::from_iter(several.iter().map(|revision| revision.workspace.as_str()))
                        .join(", ");
                bail!("package {} has several: {names}; choose one with --workspace", place.package)
            }
        };
        ensure!(
            self.commit.is_none_or(|commit| commit.len() >= 7 && chosen.commit.starts_with(commit)),
            "{} is at {}, and not at --commit; look at it again",
            chosen.short_reference(),
            chosen.commit
        );
        Ok((review, chosen))
    }
}
