//! What a draft's files and history say about publishing or removing it.

use lanyard_kpt::Package;
use lanyard_runtime::{Problem, Reason};

use crate::catalog::Catalog;
use crate::layout::Revision;
use crate::programs::RenderPool;

/// Refuses `files` of `work` that its pipeline rejects or would change, as after a person's edit.
pub async fn require_rendered(
    render_pool: &RenderPool,
    namespace: &str,
    work: &Revision,
    files: Package,
) -> Result<(), Problem> {
    let name = work.short_reference();
    let stale = render_pool.run(namespace, move |programs| {
        let mut once = files.clone();
        // Half a pipeline shows nothing, and the gate `Rendered` covers that case.
        if !lanyard_kpt::render(&mut once, programs)?.is_empty() || once == files {
            return Ok(false);
        }
        // A pipeline that changes its own output every time could never be satisfied.
        let mut twice = once.clone();
        lanyard_kpt::render(&mut twice, programs)?;
        Ok(twice == once)
    });
    if !stale.await.map_err(|problem| problem.about(name))? {
        return Ok(());
    }
    let cause = format!("{name} has an edit that is not rendered");
    Err(Problem::new(Reason::InvalidPackage, cause).fix(
        "in a clone of that branch, run `lanyard package \
         render` in the package's folder, and commit and push the result",
    ))
}

impl Catalog {
    /// Refuses work whose publication would lose something: what has reached the package on the
    /// branch since it began, or its own changes outside the package.
    pub async fn require_fresh(&mut self, work: &Revision) -> Result<(), Problem> {
        let (bare, layout) = (self.snapshot.bare.clone(), self.snapshot.layout.clone());
        let (tip, full) = (self.snapshot.tip()?.clone(), layout.full(&work.package));
        let (branch, name) = (&layout.branch, work.short_reference());
        let published = self.objects.id(&tip, &full).await?;
        for base in bare.local(&["merge-base", "--all", &tip, &work.commit]).await?.lines() {
            if published.is_some() && self.objects.id(base, &full).await? != published {
                continue;
            }
            let changed =
                bare.local(&["diff-tree", "-r", "-z", "--name-only", base, &work.commit]).await?;
            let inside = format!("{full}/");
            for path in changed.split_terminator('\0').filter(|path| !path.starts_with(&inside)) {
                if self.objects.id(&tip, path).await? != self.objects.id(&work.commit, path).await?
                {
                    let cause =
                        format!("{name} also changes {path}, and only {full} would be published");
                    return Err(Problem::new(Reason::PushRefused, cause)
                        .fix(format!("make that change on {branch}, or undo it")));
                }
            }
            return Ok(());
        }
        let cause = format!(
            "{full} has changed on {branch} since {name} began, and publishing would undo that"
        );
        Err(Problem::new(Reason::PushRefused, cause).fix(format!(
            "merge {branch} into it, or start again with `lanyard package reject --discard --workspace {}`",
            work.workspace
        )))
    }

    /// Whether all of `work` has reached the branch, as a part of later work.
    pub async fn is_merged(&self, work: &Revision) -> Result<bool, Problem> {
        self.has_unmerged(work, &[]).await.map(|found| !found)
    }

    /// Whether `work` has a commit that a person made, which nothing else holds.
    pub async fn has_been_edited(&self, work: &Revision) -> Result<bool, Problem> {
        self.has_unmerged(work, &["--invert-grep", "--grep=^kpt:"]).await
    }

    async fn has_unmerged(&self, work: &Revision, filters: &[&str]) -> Result<bool, Problem> {
        let range = format!("{}..{}", self.snapshot.tip()?, work.commit);
        let found = self
            .snapshot
            .bare
            .local(&[&["rev-list", "--max-count=1"], filters, &[&range]].concat())
            .await?;
        Ok(!found.is_empty())
    }
}
