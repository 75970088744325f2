//! Keeps the chart's `generated` folder equal to what the modules declare.
//!
//! The files hold placeholders, such as `$name`, for what the chart's templates take from values.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicySpec;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::ResourceExt;
use lanyard_authority::admission::Policy;
use lanyard_runtime::Scope;
use lanyard_runtime::permissions::{Declaration, RUNTIME};
use lanyard_runtime::scope::{Module, Namespaces};
use serde::Serialize;

use super::rbac::Role;
use super::{crds, shared, wanted};
use crate::generated::{self, BLESS};
use crate::modules;

/// What one module needs, or with no `module` what every instance does.
#[derive(Serialize)]
struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    crds: Vec<String>,
    roles: BTreeMap<&'static str, Vec<PolicyRule>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shared: Vec<ClusterRole>,
    policies: BTreeMap<String, Option<ValidatingAdmissionPolicySpec>>,
}

impl Part {
    fn new(
        module: Option<Module>,
        scope: &Scope,
        declarations: &[Declaration],
        policies: impl IntoIterator<Item = Policy>,
    ) -> Self {
        let roles = Role::ALL.map(|role| (role.part(), role.rules(scope, declarations)));
        Self {
            module: module.map(|module| module.to_string()),
            crds: crds::wanted(declarations, &[]).iter().map(ResourceExt::name_any).collect(),
            roles: roles.into_iter().filter(|(_, rules)| !rules.is_empty()).collect(),
            shared: module.into_iter().flat_map(shared::roles).collect(),
            policies: policies
                .into_iter()
                .map(|(policy, _)| (policy.name_any(), policy.spec))
                .collect(),
        }
    }
}

/// The text of each generated file, by name.
fn generated() -> BTreeMap<String, String> {
    let scope = Scope {
        name: "$name".into(),
        namespace: "$namespace".into(),
        delegate_accounts: ["$delegateAccounts".into()].into(),
        token_audiences: vec!["$tokenAudiences".into()],
        injectable_kinds: ["$injectableKinds".into()].into(),
        slice_role: "$sliceRole".into(),
        watch: Namespaces::one("$boundNamespaces"),
        ..Scope::default()
    };
    let mut files = BTreeMap::new();
    let mut parts = vec![Part::new(None, &scope, &[RUNTIME], wanted::operator_policies(&scope))];
    for module in Module::ALL {
        let declarations = modules::declarations(module);
        parts.push(Part::new(
            Some(module),
            &scope,
            declarations,
            wanted::module_policies(&scope, module),
        ));
        for crd in crds::wanted(declarations, &[]) {
            files.insert(format!("{}.yaml", crd.name_any()), yaml(&crd));
        }
    }
    files.insert("declarations.yaml".into(), yaml(&BTreeMap::from([("parts", parts)])));
    files
}

fn yaml(value: &impl Serialize) -> String {
    format!("# Do not edit. Written by: {BLESS}\n{}", serde_saphyr::to_string(value).unwrap())
}

fn chart() -> PathBuf {
    generated::root().join("charts/lanyard")
}

#[test]
fn the_generated_files_are_current() {
    let expected = generated();
    let found = fs::read_dir(chart().join("generated")).unwrap();
    let found = Vec::from_iter(found.map(|it| it.unwrap().file_name().into_string().unwrap()));
    for name in wanted::distinct(expected.keys().chain(&found)) {
        let text = expected.get(name).map(String::as_str);
        generated::check(&format!("charts/lanyard/generated/{name}"), text);
    }
}

#[test]
fn the_chart_deploys_this_version() {
    let text = fs::read_to_string(chart().join("Chart.yaml")).unwrap();
    let chart: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}
