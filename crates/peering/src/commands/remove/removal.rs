//! Deleting the objects of a peering, or in a dry run listing them.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_runtime::{Key, Kind};

use crate::commands::plan::{Execution, Plan};
use crate::side::Side;
use crate::wait::{Console, Progress};

/// An object's metadata. Nothing more is read, so an object that cannot be decoded goes too.
pub type Meta<K> = PartialObjectMeta<K>;

/// One run of `lanyard peering remove`.
pub struct Removal {
    pub execution: Execution,
    console: Arc<dyn Console>,
    /// In a dry run, what would be done.
    plan: Option<Plan>,
    /// The UIDs of the objects that a dry run has listed.
    listed: HashSet<String>,
    /// An object that the sweep's present round has deleted.
    deleted: Option<String>,
}

impl Removal {
    pub fn new(execution: Execution, console: Arc<dyn Console>) -> Self {
        let plan = matches!(execution, Execution::DryRun).then(Plan::default);
        Self { execution, console, plan, listed: HashSet::new(), deleted: None }
    }

    pub fn is_dry_run(&self) -> bool {
        self.plan.is_some()
    }

    /// Whether `object` is still there only because this is a dry run.
    pub fn would_delete(&self, object: &impl ResourceExt) -> bool {
        object.uid().is_some_and(|uid| self.listed.contains(&uid))
    }

    /// Deletes until a round finds nothing, since an operator may be a moment behind.
    pub async fn sweep(
        &mut self,
        what: &str,
        round: impl AsyncFn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Execution::Apply(deadline) = self.execution else { return round(self).await };
        let console = self.console.clone();
        let look = async || {
            round(self).await?;
            Ok(self.deleted.take().map_or(Progress::Done(()), |object| {
                Progress::Pending(format!("{object} has a finalizer, or something puts it back"))
            }))
        };
        deadline.wait_for(&*console, what, look).await
    }

    /// Deletes the objects that match, as a part of a sweep.
    pub async fn delete<K: Kind>(
        &mut self,
        side: &Side,
        namespace: Option<&str>,
        labels: &str,
        matches: impl Fn(&Meta<K>) -> bool,
    ) -> Result<()> {
        for object in side.list(namespace, labels).await?.iter().filter(|object| matches(object)) {
            let name = format!("{} {}", K::kind(&()), Key::of(object));
            match &mut self.plan {
                Some(plan) if self.listed.insert(object.uid().unwrap_or_default()) => {
                    plan.add(side, format_args!("delete {name}"));
                }
                Some(_) => {}
                None => {
                    side.kube.delete(object).await?;
                    self.deleted.get_or_insert(name);
                }
            }
        }
        Ok(())
    }

    /// Deletes a namespace. `which` says what it is.
    pub async fn delete_namespace(
        &mut self,
        side: &Side,
        namespace: &impl Kind,
        which: &str,
    ) -> Result<()> {
        if !self.is_dry_run() {
            side.kube.delete(namespace).await?;
        }
        self.report(
            side,
            ["Deleted", "delete"],
            format!("namespace {}{which}", namespace.name_any()),
        )
    }

    /// Says why a namespace stays.
    pub fn keep_namespace(&mut self, side: &Side, name: &str, why: &str) -> Result<()> {
        self.report(side, ["Kept", "keep"], format!("namespace {name}{why}"))
    }

    /// Reports what has been done. A dry run has done nothing.
    pub fn say(&self, text: String) -> Result<()> {
        if !self.is_dry_run() {
            self.console.result(&text)?;
        }
        Ok(())
    }

    pub fn into_plan(self) -> Option<Plan> {
        self.plan
    }

    fn report(&mut self, side: &Side, [did, would]: [&str; 2], what: String) -> Result<()> {
        match &mut self.plan {
            Some(plan) => plan.add(side, format_args!("{would} {what}")),
            None => self.console.result(&format!("{did} {what}."))?,
        }
        Ok(())
    }
}
