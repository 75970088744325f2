//! CustomResourceDefinitions, which instances share with each other and with other projects.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion,
};
use kube::ResourceExt;
use lanyard_runtime::module::{Module, Modules, Requirement};
use lanyard_runtime::permissions::Declaration;
use lanyard_runtime::text::distinct;
use lanyard_runtime::{Scope, UsageError};

use crate::error::PlanError;
use crate::owner::{self, Owner};
use crate::pruning::missing_fields;

/// The API group of ReferenceGrant.
pub const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

/// The CRDs of `declarations`, except those in `skipped_groups`.
pub fn wanted(declarations: &[Declaration], skipped_groups: &[String]) -> Vec<Crd> {
    let mut crds =
        distinct(declarations.iter().flat_map(|declaration| declaration.crds).map(|crd| crd()));
    crds.retain(|crd| !skipped_groups.contains(&crd.spec.group));
    crds.iter_mut().for_each(|crd| owner::mark_shared(&mut crd.metadata));
    crds
}

/// What `lanyard install` does about a CRD that Helm or another project installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignCrds {
    /// It is left as it is.
    Leave,
    /// It is replaced with Lanyard's.
    TakeOver,
}

impl ForeignCrds {
    pub(crate) fn allows_replacing(self, installed: &Crd) -> bool {
        self == Self::TakeOver || is_ours(installed)
    }
}

/// Checks the `groups` of `--skip-crds` or `--include-crds`, where a typo would go unnoticed.
pub(crate) fn check_groups(
    modules: &Modules,
    flag: &str,
    groups: &[String],
) -> Result<(), UsageError> {
    // Making every CRD takes a while.
    if groups.is_empty() {
        return Ok(());
    }
    let crds = modules.all.iter().flat_map(|module| wanted(module.declarations, &[]));
    let known = distinct(crds.map(|crd| crd.spec.group));
    match groups.iter().find(|group| !known.contains(group)) {
        None => Ok(()),
        Some(group) => Err(UsageError(format!(
            "--{flag}: there is no group {group:?}; Lanyard has CRDs in the groups {}",
            known.join(", ")
        ))),
    }
}

/// The CRDs that must keep every field whoever installs them, each with the module that needs it.
pub fn needed_whole(modules: &Modules, scope: &Scope) -> Vec<(&'static Module, Crd)> {
    let needy = modules
        .of(scope)
        .into_iter()
        .filter(|module| module.requires.contains(&Requirement::WholeCrds));
    needy.flat_map(|module| own_crds(module).into_iter().map(move |crd| (module, crd))).collect()
}

/// The CRDs of a module's own kinds, which its first declaration has.
pub(crate) fn own_crds(module: &Module) -> Vec<Crd> {
    wanted(module.declarations.get(..1).unwrap_or_default(), &[])
}

/// The cause and the fix, if the `installed` CRD would drop a field of the `wanted` one.
pub(crate) fn drops_a_field(module: &Module, wanted: &Crd, installed: &Crd) -> Option<String> {
    let field = missing_fields(wanted, installed).into_iter().next()?;
    Some(format!(
        "CRD {} belongs to {} and would drop the field {field}, which the {module} module needs; pass \
         --take-over-crds to replace it",
        installed.name_any(),
        Owner::of(&installed.metadata),
    ))
}

/// Whether a CRD came with a release of the Gateway API. Gateways rely on that definition, and it
/// has all that Lanyard needs, so nothing replaces it.
pub fn is_from_gateway_api(crd: &Crd) -> bool {
    crd.annotations().contains_key("gateway.networking.k8s.io/bundle-version")
}

/// Whether an installed CRD may be updated without `--take-over-crds`.
pub fn is_ours(crd: &Crd) -> bool {
    if crd.spec.group == lanyard_api::GROUP {
        return !matches!(Owner::of(&crd.metadata), Owner::Helm(_));
    }
    owner::is_managed(&crd.metadata) && last_written_by_lanyard(crd)
}

/// Our label survives when a project applies its own definition over ours, so it is not enough.
fn last_written_by_lanyard(crd: &Crd) -> bool {
    let writes = crd.managed_fields().iter().filter(|entry| {
        entry.fields_v1.as_ref().is_some_and(|fields| fields.0.get("f:spec").is_some())
    });
    // Times are in whole seconds, and a tie goes to the other writer.
    let last = writes.map(|entry| (&entry.time, entry.manager.as_deref() != Some("lanyard"))).max();
    last.is_some_and(|(_, by_another)| !by_another)
}

/// `installed` with the definition in `wanted`.
///
/// A version that objects are still stored in stays, since without it they could not be read.
pub fn replacement(wanted: &Crd, installed: &Crd) -> Result<Crd, PlanError> {
    let stored = installed.status.iter().flat_map(|status| status.stored_versions.iter().flatten());
    let unknown =
        stored.filter(|&name| !wanted.spec.versions.iter().any(|version| version.name == *name));
    let kept = unknown
        .filter_map(|name| installed.spec.versions.iter().find(|version| version.name == *name));

    let mut crd =
        Crd { metadata: installed.metadata.clone(), spec: wanted.spec.clone(), status: None };
    crd.labels_mut().extend(wanted.labels().clone());
    crd.annotations_mut().extend(wanted.annotations().clone());
    for version in kept {
        if installed
            .spec
            .conversion
            .as_ref()
            .is_some_and(|conversion| conversion.strategy == "Webhook")
        {
            return Err(PlanError(format!(
                "CRD {} stores objects as {}, which only its conversion webhook can read; migrate \
                 them first, or keep that CRD with --skip-crds {}",
                installed.name_any(),
                version.name,
                installed.spec.group,
            )));
        }
        crd.spec
            .versions
            .push(CustomResourceDefinitionVersion { storage: false, ..version.clone() });
    }
    Ok(crd)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn ours() -> Crd {
        wanted(&[lanyard_authority::DECLARATION], &[]).remove(0)
    }

    fn parsed<T: serde::de::DeserializeOwned>(value: Value) -> Option<T> {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn another_projects_crd_is_ours_until_someone_else_writes_its_spec() {
        let write = |manager, second, field: &str| json!({"manager": manager, "time": format!("2026-01-01T00:00:0{second}Z"), "fieldsV1": {field: {}}});
        let lanyard = write("lanyard", 5, "f:spec");
        let cases = [
            (json!([lanyard, write("kube-apiserver", 6, "f:status")]), true),
            (json!([write("kubectl", 4, "f:spec"), lanyard]), true),
            (json!([write("kubectl", 5, "f:spec"), lanyard]), false),
            (json!([lanyard, write("kubectl", 6, "f:spec")]), false),
            (json!([]), false),
        ];
        for (writes, expected) in cases {
            let mut crd = ours();
            crd.metadata.managed_fields = parsed(writes.clone());
            assert_eq!(is_ours(&crd), expected, "{writes}");
        }
    }

    #[test]
    fn a_stored_version_is_kept_unless_it_needs_a_webhook() {
        let mut installed = ours();
        installed.spec.versions[0].name = "v0".into();
        installed.status = parsed(json!({"storedVersions": ["v0", "v1"]}));
        let versions = replacement(&ours(), &installed).unwrap().spec.versions;
        let versions: Vec<_> =
            versions.iter().map(|version| (&*version.name, version.storage)).collect();
        assert_eq!(versions, [("v1beta1", true), ("v1", false), ("v0", false)]);

        installed.spec.conversion = parsed(json!({"strategy": "Webhook"}));
        assert!(replacement(&ours(), &installed).unwrap_err().0.contains("stores objects as v0"));
    }
}
