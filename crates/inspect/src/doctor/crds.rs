//! Whether the kinds that an instance needs are served, with all their fields.

use futures::future::join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::ResourceExt;
use lanyard_install::{crds, missing_fields};
use lanyard_modules::ALL;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{Check, Finding, HubReader};
use lanyard_runtime::text::{commas, some_of};

use super::instance::InstalledInstance;

pub async fn check(reader: &HubReader, instance: &InstalledInstance) -> Vec<Finding> {
    let wanted = crds::wanted(&ALL.declarations(&instance.scope), &[]);
    let check_one =
        async |crd: &Crd| compare(instance, crd, reader.get(&Key::of(crd)).await.ok()?.as_ref());
    join_all(wanted.iter().map(check_one)).await.into_iter().flatten().collect()
}

fn compare(instance: &InstalledInstance, wanted: &Crd, found: Option<&Crd>) -> Option<Finding> {
    let name = wanted.name_any();
    let Some(found) = found else {
        let message = format!("there is no CRD {name}");
        return Some(Finding::missing(Check::Crds, message, instance.reinstall()));
    };
    let mut conditions = found.status.iter().flat_map(|status| status.conditions.iter().flatten());
    if !conditions.any(|condition| condition.type_ == "Established" && condition.status == "True") {
        let fix = format!("see why with {}", instance.hub.kubectl(&format!("describe crd {name}")));
        return Some(Finding::missing(Check::Crds, format!("CRD {name} is not established"), fix));
    }
    let fields = missing_fields(wanted, found);
    if fields.is_empty() {
        return None;
    }
    let message = format!("CRD {name} drops the fields {}", some_of(&fields));
    let fix = match instance.by_helm {
        true => format!(
            "apply the CRD that `lanyard manifests --modules={}` prints",
            commas(&instance.scope.modules)
        ),
        false => format!("{}, adding --take-over-crds", instance.reinstall()),
    };
    // Another project's own CRD lacks only Lanyard's additions, which most modules can do without.
    let is_vital = wanted.spec.group == lanyard_api::GROUP
        || fields.iter().any(|field| field == "spec")
        || crds::needed_whole(&ALL, &instance.scope).iter().any(|(_, crd)| crd == wanted);
    let finding = if is_vital { Finding::missing } else { Finding::warning };
    Some(finding(Check::Crds, message, fix))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;
    use lanyard_runtime::inspect::Severity::{Missing, Warning};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dropped_field_is_missing_only_where_the_module_needs_it() {
        let modules = ALL.all.iter().map(|module| module.name).collect();
        let instance = InstalledInstance::of(Scope { modules, ..ALL.default_scope() });
        let all = crds::wanted(&ALL.declarations(&instance.scope), &[]);
        let cases =
            [("SyncedSecret", Missing), ("PackageVariant", Missing), ("OnePasswordItem", Warning)];
        for (kind, expected) in cases {
            let wanted = all.iter().find(|crd| crd.spec.names.kind == kind).unwrap();
            let severity = |found: Option<&Crd>| {
                compare(&instance, wanted, found).map(|finding| finding.severity)
            };
            assert_eq!([severity(None), severity(Some(wanted))], [Some(Missing); 2]);

            let mut found = wanted.clone();
            let status = json!({"conditions": [{"type": "Established", "status": "True"}]});
            found.status = serde_json::from_value(status).unwrap();
            assert_eq!(severity(Some(&found)), None);
            let root = found.spec.versions[0].schema.as_mut().unwrap().open_api_v3_schema.as_mut();
            root.unwrap().properties.as_mut().unwrap().remove("status");
            assert_eq!(severity(Some(&found)), Some(expected), "{kind}");
        }
    }
}
