//! Deleting the objects of a peering, or in a dry run listing them.

use std::collections::HashSet;

use anyhow::Result;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_runtime::{Key, Kind};

use crate::output;
use crate::peering::plan::Plan;
use crate::peering::side::Side;
use crate::peering::wait::{Progress, Wait};

/// An object's metadata. Nothing more is read, so an object that cannot be decoded goes too.
pub type Meta<K> = PartialObjectMeta<K>;

/// One run of `lanyard peering remove`.
pub struct Removal {
    pub wait: Wait,
    /// In a dry run, what would be done.
    plan: Option<Plan>,
    /// The UIDs of the objects that a dry run has listed.
    listed: HashSet<String>,
    /// An object that the sweep's present round has deleted.
    deleted: Option<String>,
}

impl Removal {
    pub fn new(wait: Wait, plan: Option<Plan>) -> Self {
        Self { wait, plan, listed: HashSet::new(), deleted: None }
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
        let wait = self.wait;
        let look = async || {
            round(self).await?;
            Ok(self.deleted.take().map_or(Progress::Done(()), |object| {
                Progress::Pending(format!("{object} has a finalizer, or something puts it back"))
            }))
        };
        wait.until(what, look).await
    }

    /// Deletes the objects that match, as a part of a sweep.
    pub async fn delete<K: Kind>(
        &mut self,
        side: &Side,
        namespace: Option<&str>,
        labels: &str,
        matches: impl Fn(&Meta<K>) -> bool,
    ) -> Result<()> {
        for object in side.list(namespace, labels).await?.iter().filter(|it| matches(it)) {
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

    /// Prints what has been done. A dry run has done nothing.
    pub fn say(&self, text: String) -> Result<()> {
        if !self.is_dry_run() {
            output::line(text)?;
        }
        Ok(())
    }

    /// Prints a dry run's plan.
    pub fn finish(self) -> Result<()> {
        self.plan.map_or(Ok(()), Plan::print)
    }

    fn report(&mut self, side: &Side, [did, would]: [&str; 2], what: String) -> Result<()> {
        match &mut self.plan {
            Some(plan) => plan.add(side, format_args!("{would} {what}")),
            None => output::line(format_args!("{did} {what}."))?,
        }
        Ok(())
    }
}
