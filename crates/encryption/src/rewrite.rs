//! Storing objects again under their writer, and changing nothing else in them.
//!
//! A rewrite is an update, so the API server converts the object, prunes it by its schema and runs
//! admission. Each is therefore tried as a dry run first, and made only if the result is the object
//! that is there.

mod difference;
mod route;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::command::Mode;
use lanyard_runtime::{ApiError, Fault, Key, Kube};
use serde_json::Value;

use self::difference::Difference;
use self::route::RewriteRoute;
use crate::cluster::{ClusterState, Object, ObjectErrors, retrying};
use crate::console;
use crate::layout::Layout;
use crate::resource::{Resource, Selector};
use crate::stored::Form;

/// The rewriting of one resource.
struct Rewriter<'a> {
    resource: &'a Resource,
    route: RewriteRoute,
    /// Whether the user accepts changes to its objects.
    may_change: bool,
    mode: Mode,
}

impl ClusterState<'_> {
    /// Refuses a layout under which a resource is stale, and cannot be rewritten as it is stored.
    pub async fn require_rewritable(&self, layout: &Layout) -> Result<()> {
        let objects = self.objects()?;
        for resource in self.observed.census.stale(layout, &self.observed.remote_keys).keys() {
            RewriteRoute::find(&objects, resource).await?;
        }
        Ok(())
    }

    /// Rewrites what is not under its writer in `layout`. An object that this would change is left
    /// as it is and named, unless `may_change` covers its resource.
    pub async fn rewrite(
        &self,
        layout: &Layout,
        may_change: &[Selector],
        mode: Mode,
    ) -> Result<()> {
        let (objects, remote_keys) = (self.objects()?, &self.observed.remote_keys);
        let stale = self.observed.census.stale(layout, remote_keys);
        let title = if mode == Mode::Apply { "Rewriting" } else { "Checking" };
        let bar = console::bar(title, stale.values().sum());
        let mut failures = ObjectErrors::default();
        for resource in stale.keys() {
            let Some(route) = RewriteRoute::find(&objects, resource).await? else {
                failures.0.push(format!("cannot reach {resource}: no version of it is served"));
                continue;
            };
            let may_change = may_change.iter().any(|selector| selector.includes(resource));
            let rewriter = Rewriter { resource, route, may_change, mode };
            let writer = layout.ring_of(resource).writer();
            // A dry run has loaded no file, so a server may still lack the key of a value.
            let is_readable = |form: &Form| {
                let mut loaded = self.observed.servers.iter().flat_map(|server| &server.loaded);
                mode == Mode::Apply
                    || loaded.all(|layout| layout.ring_of(resource).reads(&form.label))
            };
            let is_stale = |form: &Form| !form.is_under(writer, remote_keys) && is_readable(form);
            let rewrite = async |kube: &Kube, object: &Object| rewriter.rewrite(kube, object).await;
            // Objects that are not reached now are found when the cluster is observed again.
            objects.for_each(resource, is_stale, rewrite, &bar, &mut failures).await?;
        }
        if failures.0.is_empty() {
            return Ok(());
        }
        let verb = if mode == Mode::Apply { "are still" } else { "would stay" };
        bail!(
            "some objects {verb} under their old key, which is kept; let these be updated as they \
             are, or delete them, and run this again:\n  {}",
            failures.0.join("\n  ")
        )
    }
}

impl Rewriter<'_> {
    async fn rewrite(&self, kube: &Kube, object: &Object) -> Result<(), String> {
        let (resource, key) = (self.resource, &object.key);
        if !self.may_change {
            let visible = self.route.require_all_fields_visible(resource, &object.stored.value);
            visible.map_err(|error| format!("cannot check {resource} {key}: {error}"))?;
        }
        match retrying(async || self.attempt(kube, object).await).await {
            Ok(difference) if difference.is_empty() => Ok(()),
            Ok(difference) => Err(format!(
                "admission or pruning would change {resource} {key}: {difference}; to accept that, \
                 pass --allow-changes {resource}"
            )),
            Err(error) if Selector::secrets().includes(resource) => {
                Err(redacted(error, kube, key).await.to_string())
            }
            Err(error) => Err(error.to_string()),
        }
    }

    /// Rewrites `object`, or else returns what that would change.
    async fn attempt(&self, kube: &Kube, object: &Object) -> Result<Difference, ApiError> {
        // Every request names this version, so what is stored is what was compared.
        let version = object.stored.modified.to_string();
        let attempt = async {
            if self.mode == Mode::DryRun || self.route.can_change && !self.may_change {
                let difference = self.preview(kube, object, &version).await?;
                if !difference.is_empty() && !self.may_change {
                    return Ok(difference);
                }
            }
            if self.mode == Mode::Apply {
                kube.rewrite(&self.route.api, &object.key, &version).await?;
            }
            Ok(Difference::default())
        };
        match attempt.await {
            // Somebody else has stored it since, and the next census shows under which key.
            Err(ApiError { fault: Fault::Conflict(_), .. }) => Ok(Difference::default()),
            outcome => outcome,
        }
    }

    async fn preview(
        &self,
        kube: &Kube,
        object: &Object,
        version: &str,
    ) -> Result<Difference, ApiError> {
        let RewriteRoute { api, older, .. } = &self.route;
        // The dry run comes last: it fails if the object has changed since any of the reads.
        let Some(served) = kube.get_as::<Value>(api, &object.key).await? else {
            return Ok(Difference::default());
        };
        let mut fuller = Vec::from_iter(self.route.in_clear(&object.stored.value));
        if fuller.is_empty() {
            for api in older {
                fuller.extend(kube.get_as::<Value>(api, &object.key).await?);
            }
        }
        let rewritten = kube.preview_rewrite::<Value>(api, &object.key, version).await?;
        Ok(rewritten
            .map(|rewritten| Difference::of(&served, &fuller, &rewritten))
            .unwrap_or_default())
    }
}

/// An admission policy or webhook can quote the Secret that it refuses.
async fn redacted(error: ApiError, kube: &Kube, object: &Key) -> ApiError {
    let secret = kube.get::<Secret>(object).await.ok().flatten();
    let values = secret.and_then(|secret| secret.data).unwrap_or_default().into_values();
    error.redacting(values.flat_map(|value| {
        [BASE64_STANDARD.encode(&value.0), String::from_utf8_lossy(&value.0).into_owned()]
    }))
}
