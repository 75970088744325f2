//! The objects that an instance stops serving, and that no operator will reconcile again.

use anyhow::Result;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use kube::core::ApiResource;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::module::{Module, Modules, Unserved};
use lanyard_runtime::{
    AnyMetadata, ApiError, Fault, Key, Kube, Problem, Reason, Scope, conflict, status,
    unless_unserved,
};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::server;

/// The change from one instance's scope to those that are `serving` afterwards.
pub struct Handover<'a> {
    pub modules: &'a Modules,
    pub hub: &'a Kube,
    pub serving: &'a [Scope],
    pub mode: Mode,
    pub output: &'a dyn Output,
}

impl Handover<'_> {
    /// Carries out each [`Unserved::MarkNotReady`] of the modules that ran `before`.
    pub async fn mark_not_ready(&self, before: &Scope) -> Result<()> {
        for (module, rule) in self.rules(before) {
            let Unserved::MarkNotReady { kinds, for_one, for_all } = rule else { continue };
            let problem = Problem::new(
                Reason::NamespaceNotWatched,
                format!("no instance serves this namespace, so {for_one}"),
            )
            .fix("add it to --watch-namespaces, or label it to match --watch-selector");
            let mut count = 0;
            for kind in kinds.iter().map(|kind| kind()) {
                for object in self.left_behind(module, before, &kind).await? {
                    if self.mode == Mode::Apply {
                        self.report(&kind, &object.metadata, &problem).await?;
                    }
                    self.output.line(&format_args!(
                        "stop serving {} {}",
                        kind.kind,
                        Key::of(&object)
                    ))?;
                    count += 1;
                }
            }
            if count > 0 {
                self.output.warning(&format_args!(
                    "no instance serves {count} objects after this, so {for_all}; --watch-namespaces and \
                     --modules replace the recorded lists, so name all that you want, and check \
                     any --watch-selector against the namespaces' labels"
                ));
            }
        }
        Ok(())
    }

    /// Carries out each [`Unserved::RemoveFinalizer`] of the modules that ran `before`.
    pub async fn remove_finalizers(&self, before: &Scope) -> Result<()> {
        for (module, rule) in self.rules(before) {
            let Unserved::RemoveFinalizer { kind, finalizer, consequence } = rule else { continue };
            let kind = kind();
            let mut objects = self.left_behind(module, before, &kind).await?;
            objects.retain(|object| object.finalizers().iter().any(|held| held == finalizer));
            for key in objects.iter().map(Key::of) {
                if self.mode == Mode::Apply {
                    self.remove_finalizer(&kind, &key, finalizer).await?;
                }
                self.output.line(&format_args!("release {} {key}", kind.kind))?;
            }
            if !objects.is_empty() {
                self.output.note(&format_args!(
                    "a released {} has no finalizer {finalizer}, so deleting it {consequence}",
                    kind.kind
                ));
            }
        }
        Ok(())
    }

    fn rules(&self, scope: &Scope) -> Vec<(&'static Module, &'static Unserved)> {
        let modules = self.modules.of(scope).into_iter();
        modules
            .flat_map(|module| module.when_unserved.iter().map(move |rule| (module, rule)))
            .collect()
    }

    /// Only the metadata is read, so that a malformed object is found too.
    async fn left_behind(
        &self,
        module: &Module,
        before: &Scope,
        kind: &ApiResource,
    ) -> Result<Vec<AnyMetadata>, ApiError> {
        let serving = Vec::from_iter(self.serving.iter().filter(|scope| scope.runs(module)));
        let scopes = Vec::from_iter(serving.iter().copied().chain([before]));
        let namespaces = server::namespaces_for(self.hub, &scopes).await?;
        let watched = Vec::from_iter(serving.iter().map(|scope| scope.served(&namespaces)));
        let watched_before = before.served(&namespaces);
        let is_served = |namespace: &str| watched.iter().any(|watch| watch.contains(namespace));
        let mut objects: Vec<AnyMetadata> = Vec::new();
        if watched.iter().any(|watch| watch.covers(&watched_before)) {
            return Ok(objects);
        }
        for namespace in watched_before.to_list() {
            if !namespace.is_some_and(is_served) {
                objects.extend(unless_unserved(self.hub.list_as(kind, namespace, "").await)?);
            }
        }
        objects.retain(|object| !is_served(&object.namespace().unwrap_or_default()));
        Ok(objects)
    }

    async fn report(
        &self,
        kind: &ApiResource,
        meta: &ObjectMeta,
        problem: &Problem,
    ) -> Result<(), ApiError> {
        let ready = status::ready(&[], meta.generation, &Err(problem.clone()));
        // Whatever the status has become since the list, it is about to be out of date.
        let unconditional = ObjectMeta { resource_version: None, ..meta.clone() };
        unless_gone(self.hub.set_conditions_as(kind, &unconditional, &[ready]).await)
    }

    async fn remove_finalizer(
        &self,
        kind: &ApiResource,
        key: &Key,
        finalizer: &str,
    ) -> Result<(), ApiError> {
        let write = async || {
            let Some(object) = self.hub.get_as::<AnyMetadata>(kind, key).await? else {
                return Ok(());
            };
            let kept = Vec::from_iter(object.finalizers().iter().filter(|held| *held != finalizer));
            let changes = json!({"metadata": {"finalizers": kept}});
            self.hub.merge_as::<IgnoredAny>(kind, &object.metadata, changes).await.map(drop)
        };
        unless_gone(conflict::retry(conflict::COMMAND_ATTEMPTS, |_| write()).await)
    }
}

fn unless_gone(written: Result<(), ApiError>) -> Result<(), ApiError> {
    match written {
        Err(ApiError { fault: Fault::NotFound(_), .. }) => Ok(()),
        other => other,
    }
}
