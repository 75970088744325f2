//! Whether the kinds that an instance needs are served, with all their fields.

use futures::future::join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::ResourceExt;
use lanyard_runtime::Key;

use super::finding::{Check, Finding, some_of};
use super::instance::Installed;
use crate::install::{crds, missing_fields, wanted};
use crate::survey::Survey;

/// What is wrong with the instance's CRDs.
pub async fn check(survey: &Survey, it: &Installed) -> Vec<Finding> {
    let wanted = crds::wanted(&wanted::declarations(&it.scope), &[]);
    let look = async |crd: &Crd| judge(it, crd, survey.get(&Key::of(crd)).await.ok()?.as_ref());
    join_all(wanted.iter().map(look)).await.into_iter().flatten().collect()
}

fn judge(it: &Installed, wanted: &Crd, found: Option<&Crd>) -> Option<Finding> {
    let name = wanted.name_any();
    let Some(found) = found else {
        return Some(Finding::missing(
            Check::Crds,
            format!("there is no CRD {name}"),
            it.reinstall(),
        ));
    };
    let mut conditions = found.status.iter().flat_map(|it| it.conditions.iter().flatten());
    if !conditions.any(|it| it.type_ == "Established" && it.status == "True") {
        let fix = format!("see why with {}", it.hub.kubectl(&format!("describe crd {name}")));
        return Some(Finding::missing(Check::Crds, format!("CRD {name} is not established"), fix));
    }
    let fields = missing_fields(wanted, found);
    if fields.is_empty() {
        return None;
    }
    let message = format!("CRD {name} drops the fields {}", some_of(&fields));
    let fix = match it.by_helm {
        true => format!(
            "apply the CRD that `lanyard manifests --modules={}` prints",
            wanted::commas(&it.scope.modules)
        ),
        false => format!("{}, adding --take-over-crds", it.reinstall()),
    };
    // With another project's own CRD, the other modules only go without Lanyard's additions.
    let is_vital = wanted.spec.group == lanyard_api::GROUP
        || fields.iter().any(|field| field == "spec")
        || crds::needed_whole(&it.scope).contains(wanted);
    let finding = if is_vital { Finding::missing } else { Finding::warning };
    Some(finding(Check::Crds, message, fix))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;
    use lanyard_runtime::scope::Module;
    use serde_json::json;

    use super::*;
    use crate::doctor::finding::Severity::{Missing, Warning};

    #[test]
    fn a_dropped_field_is_missing_only_where_the_module_needs_it() {
        let it = Installed::of(Scope { modules: Module::ALL.into(), ..Scope::default() });
        let all = crds::wanted(&wanted::declarations(&it.scope), &[]);
        let cases =
            [("SyncedSecret", Missing), ("PackageVariant", Missing), ("OnePasswordItem", Warning)];
        for (kind, expected) in cases {
            let wanted = all.iter().find(|it| it.spec.names.kind == kind).unwrap();
            let severity = |found: Option<&Crd>| judge(&it, wanted, found).map(|it| it.severity);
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
