//! Bringing one variant's package up to date, whole and in memory.

use std::sync::Arc;

use lanyard_api::porch::{Function, Lifecycle};
use lanyard_kpt::{Gate, Package, Summary, Variant};
use lanyard_runtime::{Blocked, Problem, Reason};

use super::job::VariantJob;
use super::lookups::Lookups;
use super::merge_base;
use super::outcome::{InjectedInputs, PackageState};
use super::ownership::{PackageClaim, WORKSPACE_PREFIX, is_operators};
use super::spec::{self, Approval};
use super::state::Variants;
use crate::catalog::{Catalog, invalid};
use crate::edit::Edit;
use crate::layout::{CommitTask, Revision};
use crate::publishing::require_rendered;
use crate::repositories::OpenRepository;
use crate::upstream::LoadedBlueprint;

/// Writes one variant's drafts into the batch's [`Edit`].
pub struct Drafter<'a, 'b> {
    pub variants: &'a Variants,
    pub job: &'a VariantJob,
    pub upstream: &'a OpenRepository,
    pub source: Arc<LoadedBlueprint>,
    pub lookups: &'a mut Lookups<'b>,
    pub catalog: &'a mut Catalog,
    pub edit: &'a mut Edit,
    /// Set once the objects to inject have been read, whatever comes of it.
    pub injected: &'a mut Option<InjectedInputs>,
}

/// A revision to start from, and its files.
struct BaseRevision {
    revision: Revision,
    files: Package,
}

impl Drafter<'_, '_> {
    pub async fn run(mut self) -> Result<PackageState, Blocked> {
        let (job, claim) = (self.job, PackageClaim::new(self.variants, self.job));
        let (pool, namespace) = (&self.variants.render_pool, &job.key.namespace);
        let all = self.catalog.revisions(&job.package).await?;
        let mut ours = Vec::new();
        for revision in claim.take(self.catalog, self.edit, &all).await? {
            // Publishing a draft publishes the proposal below it.
            if revision.lifecycle != Lifecycle::Proposed
                || !self.catalog.is_merged(&revision).await?
            {
                ours.push(revision);
            }
        }
        let starts = self.starts(&ours).await?;
        let variant = Arc::new(self.variant(&claim, &starts).await?);

        // Everything is made before anything is saved, so that a failure saves nothing.
        let mut made = Vec::new();
        for start in &starts {
            made.push(self.update(&variant, start).await?);
        }
        if starts.is_empty() {
            let source = self.source.clone();
            let files = pool
                .run(namespace, move |programs| {
                    variant.create(&source.blueprint, &source.origin, programs)
                })
                .await?;
            made.push((files, CommitTask::Clone { upstream: self.source.name.clone() }));
        }
        let gates =
            made.first().map(|(files, _)| Summary::of(files)).transpose().map_err(invalid)?;
        let mut gates = gates.map(|summary| summary.unmet_gates).unwrap_or_default();
        let approves = match spec::approval(&job.variant.spec)? {
            Approval::Never => false,
            Approval::Initial => all.iter().all(Revision::is_unpublished),
            Approval::Always => true,
        };
        // A person's own draft may be unfinished, even if it has been adopted.
        let work = starts.first().filter(|start| start.revision.is_unpublished());
        let approves =
            approves && gates.is_empty() && work.is_none_or(|start| is_operators(&start.revision));
        if let Some(start) = work.filter(|_| approves) {
            self.catalog.require_fresh(&start.revision).await?;
            if made.first().is_some_and(|(files, _)| *files == start.files) {
                // A person may have pushed what no function has seen.
                require_rendered(pool, namespace, &start.revision, start.files.clone()).await?;
            }
        } else if let Some(start) =
            work.filter(|_| all.iter().any(|revision| !revision.is_unpublished()))
        {
            let stale = self.catalog.require_fresh(&start.revision).await.err();
            gates.extend(stale.map(|problem| Gate {
                condition: "UpToDate".into(),
                message: problem.to_string(),
            }));
        }

        let mut targets = Vec::new();
        for (index, (files, task)) in made.into_iter().enumerate() {
            targets.extend(self.save(&all, starts.get(index), &files, task).await?);
        }
        targets.extend(
            ours.iter().filter(|revision| revision.lifecycle == Lifecycle::Proposed).cloned(),
        );
        if let Some(first) = targets.first_mut().filter(|_| approves) {
            *first = self.edit.publish(first).await?;
        }
        if targets.is_empty() {
            targets.extend(ours.into_iter().next());
        }
        Ok(PackageState { targets, gates })
    }

    /// Every draft; or else the latest proposal; or else what is published. That is the branch's
    /// tip, which has people's own commits, and not a tag.
    async fn starts(&mut self, ours: &[Revision]) -> Result<Vec<BaseRevision>, Problem> {
        let mut chosen: Vec<_> =
            ours.iter().filter(|revision| revision.lifecycle == Lifecycle::Draft).collect();
        match ours.first() {
            Some(latest) if latest.lifecycle == Lifecycle::DeletionProposed => {
                let cause = format!(
                    "the deletion of {} is proposed, so it is left alone",
                    latest.short_reference()
                );
                return Err(Problem::new(Reason::DeletionProposed, cause)
                    .fix("carry that out, or take it back with `lanyard package reject`"));
            }
            Some(latest) if latest.lifecycle == Lifecycle::Proposed => chosen.push(latest),
            Some(latest) if !latest.is_unpublished() => {
                let cause = format!(
                    "{} has been removed from the branch, so it is left alone",
                    latest.package
                );
                let on_branch = ours.iter().find(|revision| !revision.is_tagged());
                chosen.push(on_branch.ok_or_else(|| {
                    Problem::new(Reason::DeletionProposed, cause)
                        .fix("put it back, or delete its tags to start again")
                })?);
            }
            _ => {}
        }
        let mut starts = Vec::new();
        for revision in chosen {
            starts.push(BaseRevision {
                files: self.catalog.content(revision).await?,
                revision: revision.clone(),
            });
        }
        Ok(starts)
    }

    async fn variant(
        &mut self,
        claim: &PackageClaim<'_>,
        starts: &[BaseRevision],
    ) -> Result<Variant, Blocked> {
        let (VariantJob { key, variant, .. }, mut points) =
            (self.job, self.source.blueprint.points().to_vec());
        for BaseRevision { revision, files } in starts {
            let files = files.clone();
            let pool = &self.variants.render_pool;
            let found = pool.run(&key.namespace, move |_| lanyard_kpt::points(&files)).await;
            points.extend(found.map_err(|problem| problem.about(revision.short_reference()))?);
        }
        points.sort();
        points.dedup_by(|one, other| {
            (&one.api_version, &one.kind) == (&other.api_version, &other.kind)
        });
        let injection = self.lookups.inject(key, variant, &points).await?;
        *self.injected = Some(InjectedInputs { points, digest: injection.digest });

        let entries = |functions: &[Function]| {
            functions.iter().map(|function| serde_json::json!(function).into()).collect()
        };
        Ok(Variant {
            name: key.name.clone(),
            package: self.job.package.clone(),
            deployment: self.job.downstream.object.spec.deployment,
            context: variant.spec.package_context.data.clone(),
            remove_keys: variant.spec.package_context.remove_keys.clone(),
            mutators: entries(&variant.spec.pipeline.mutators),
            validators: entries(&variant.spec.pipeline.validators),
            injected: injection.objects,
            annotations: claim.annotations(),
        })
    }

    async fn update(
        &mut self,
        variant: &Arc<Variant>,
        start: &BaseRevision,
    ) -> Result<(Package, CommitTask), Blocked> {
        let about = |problem: Problem| problem.about(start.revision.short_reference());
        let lock = Summary::of(&start.files).map_err(invalid).map_err(about)?.lock;
        let base = merge_base::find(
            self.variants,
            self.lookups,
            (self.job, self.upstream),
            &self.source,
            lock.as_ref(),
        )
        .await?;
        let local = start.revision.name(&self.job.downstream.key.name);
        let task = match (&base, start.revision.lifecycle) {
            (Some(_), _) => {
                let old = lock.map(|lock| {
                    format!("{}.{}", self.upstream.key.name, lock.reference.replace('/', "."))
                });
                CommitTask::Upgrade {
                    old: old.unwrap_or_default(),
                    new: self.source.name.clone(),
                    local,
                }
            }
            (None, Lifecycle::Draft) => CommitTask::Render,
            (None, _) => CommitTask::Edit { source: local },
        };
        let (variant, source, files) = (variant.clone(), self.source.clone(), start.files.clone());
        let (pool, namespace) = (&self.variants.render_pool, &self.job.key.namespace);
        let updated = pool.run(namespace, move |programs| match &base {
            Some(base) => variant
                .upgrade([base, source.blueprint.package(), &files], &source.origin, programs)
                .map(|upgraded| upgraded.0),
            None => variant.refresh(&files, programs),
        });
        Ok((updated.await.map_err(about)?, task))
    }

    /// The draft that holds `files`, unless a proposal or what is published does.
    async fn save(
        &mut self,
        all: &[Revision],
        start: Option<&BaseRevision>,
        files: &Package,
        task: CommitTask,
    ) -> Result<Option<Revision>, Problem> {
        let draft = start
            .map(|start| &start.revision)
            .filter(|revision| revision.lifecycle == Lifecycle::Draft);
        if start.is_some_and(|start| start.files == *files) {
            return Ok(draft.cloned());
        }
        let workspace =
            draft.map_or_else(|| self.next_workspace(all), |draft| draft.workspace.clone());
        // A draft on top of a proposal is still fresh once the proposal is published.
        let parent = start
            .map(|start| &start.revision)
            .filter(|revision| revision.is_unpublished())
            .map(|revision| &revision.commit);
        let parent = parent.unwrap_or(self.catalog.snapshot.tip()?);
        self.edit.save((&self.job.package, &workspace), parent, files, task).await.map(Some)
    }

    /// A ref whose Kptfile is gone is no revision, but its name is taken all the same.
    fn next_workspace(&self, all: &[Revision]) -> String {
        let named =
            self.catalog.snapshot.layout.revisions(&self.edit.refs, Some(&self.job.package));
        let numbers = all.iter().chain(&named).filter_map(|revision| {
            revision.workspace.strip_prefix(WORKSPACE_PREFIX)?.parse::<u32>().ok()
        });
        format!("{WORKSPACE_PREFIX}{}", u64::from(numbers.max().unwrap_or_default()) + 1)
    }
}
