//! The chart's `generated` folder.
//!
//! The files hold placeholders, such as `$name`, for what the chart's templates take from values.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicySpec;
use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::ResourceExt;
use lanyard_runtime::Scope;
use lanyard_runtime::module::{Module, Modules, Policy, Requirement};
use lanyard_runtime::permissions::{Declaration, Names, RUNTIME};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::settings::{Declared, Flag, Form, Passing, VolumeSource};
use serde::Serialize;

use crate::rbac::Role;
use crate::{crds, flags, wanted};

/// The file `declarations.yaml`.
#[derive(Serialize)]
struct Declarations {
    /// By flag.
    settings: BTreeMap<&'static str, ChartSetting>,
    parts: Vec<Part>,
}

/// What the templates need to know of a [`Flag`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChartSetting {
    path: &'static str,
    form: &'static str,
    default: &'static str,
    guarded: bool,
    /// The flag that it needs, unless that is the image.
    #[serde(skip_serializing_if = "Option::is_none")]
    needs: Option<&'static str>,
    #[serde(flatten)]
    passing: ChartPassing,
}

#[derive(Serialize)]
#[serde(tag = "passing", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum ChartPassing {
    None,
    Scope,
    Argument,
    Variable {
        variable: &'static str,
    },
    File {
        source: &'static str,
        volume: &'static str,
        folder: String,
        file: &'static str,
        key_flag: &'static str,
        path_flag: &'static str,
        variable: &'static str,
    },
}

/// What one module needs, or with no `module` what every instance does.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writes: Option<&'static str>,
    requires: &'static [Requirement],
    memory_limit_gibibytes: u64,
    settings: Vec<&'static str>,
    crds: Vec<String>,
    /// Those of `crds` that must keep every field, whoever installs them.
    whole_crds: Vec<String>,
    roles: BTreeMap<&'static str, Vec<ChartRule>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shared: Vec<ClusterRole>,
    policies: BTreeMap<String, Option<ValidatingAdmissionPolicySpec>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChartRule {
    #[serde(flatten)]
    rule: PolicyRule,
    /// The flag without whose value the rule is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    if_set: Option<&'static str>,
}

/// The YAML of each file, by name.
pub fn generated_files(modules: &Modules) -> Result<BTreeMap<String, String>> {
    let known = Vec::from_iter(flags::settings(modules).into_iter().map(Declared::flag));
    let scope = placeholders(&known);
    let common = [flags::DEPLOYMENT, modules.common].concat();
    let mut parts = vec![Part::new(&scope, &[RUNTIME], &common, wanted::operator_policies(&scope))];
    let mut files = BTreeMap::new();
    for module in modules.all {
        parts.push(Part::of_module(&scope, module));
        for crd in crds::wanted(module.declarations, &[]) {
            files.insert(format!("{}.yaml", crd.name_any()), serde_saphyr::to_string(&crd)?);
        }
    }
    let settings = known
        .iter()
        .filter_map(|flag| Some((flag.name, ChartSetting::of(flag, &known)?)))
        .collect();
    files.insert(
        "declarations.yaml".into(),
        serde_saphyr::to_string(&Declarations { settings, parts })?,
    );
    Ok(files)
}

fn placeholders(known: &[&'static Flag]) -> Scope {
    let of_modules = known.iter().filter(|flag| flag.passing == Passing::Scope);
    Scope {
        name: "$name".into(),
        namespace: "$namespace".into(),
        delegate_accounts: ["$delegateAccounts".into()].into(),
        token_audiences: vec!["$tokenAudiences".into()],
        watch: Namespaces::one("$boundNamespaces"),
        settings: of_modules.map(|flag| (flag.name, format!("$flag:{}", flag.name))).collect(),
        ..Scope::default()
    }
}

impl Part {
    fn new(
        scope: &Scope,
        declarations: &[Declaration],
        settings: &[&'static dyn Declared],
        policies: Vec<Policy>,
    ) -> Self {
        let roles = Role::ALL.map(|role| (role.part(), ChartRule::all(role, scope, declarations)));
        let in_chart =
            settings.iter().map(|setting| setting.flag()).filter(|flag| flag.chart.is_some());
        Self {
            settings: in_chart.map(|flag| flag.name).collect(),
            crds: crds::wanted(declarations, &[]).iter().map(ResourceExt::name_any).collect(),
            roles: roles.into_iter().filter(|(_, rules)| !rules.is_empty()).collect(),
            policies: policies
                .into_iter()
                .map(|(policy, _)| (policy.name_any(), policy.spec))
                .collect(),
            ..Self::default()
        }
    }

    fn of_module(scope: &Scope, module: &Module) -> Self {
        let whole =
            module.requires.contains(&Requirement::WholeCrds).then(|| crds::own_crds(module));
        Self {
            module: Some(module.name),
            alias: module.alias,
            writes: module.writes,
            requires: module.requires,
            memory_limit_gibibytes: module.memory_limit_gibibytes,
            whole_crds: whole.iter().flatten().map(ResourceExt::name_any).collect(),
            shared: wanted::shared_roles(module),
            ..Self::new(
                scope,
                module.declarations,
                module.settings,
                wanted::module_policies(scope, module),
            )
        }
    }
}

impl ChartRule {
    fn all(role: Role, scope: &Scope, declarations: &[Declaration]) -> Vec<Self> {
        let permissions = declarations.iter().flat_map(|declaration| declaration.permissions);
        let without_flag = Vec::from_iter(permissions.filter_map(|permission| {
            let Names::AnyIfSet(flag) = permission.names else { return None };
            let mut unset = scope.clone();
            unset.settings.remove(flag.name);
            Some((flag.name, role.rules(&unset, declarations)))
        }));
        let with_flag = |rule: PolicyRule| {
            let needed = without_flag.iter().find(|(_, rules)| !rules.contains(&rule));
            Self { if_set: needed.map(|(flag, _)| *flag), rule }
        };
        role.rules(scope, declarations).into_iter().map(with_flag).collect()
    }
}

impl ChartSetting {
    fn of(flag: &Flag, known: &[&Flag]) -> Option<Self> {
        let is_in_chart =
            |name: &&str| known.iter().any(|flag| flag.name == *name && flag.chart.is_some());
        let form = match flag.form {
            Form::Switch => "switch",
            Form::One(_) | Form::OneOf(..) => "one",
            Form::List => "list",
            Form::Repeated(_) => "repeated",
        };
        let passing = match flag.passing {
            Passing::Scope => ChartPassing::Scope,
            Passing::Argument => ChartPassing::Argument,
            Passing::Variable(variable) => ChartPassing::Variable { variable },
            Passing::File(file) => ChartPassing::File {
                source: match file.source {
                    VolumeSource::Secret => "secret",
                    VolumeSource::ConfigMap => "configMap",
                },
                volume: file.volume,
                folder: file.folder(),
                file: file.name,
                key_flag: file.key_flag.map_or("", |flag| flag.name),
                path_flag: file.path_flag.name,
                variable: file.variable.unwrap_or_default(),
            },
            Passing::InstallOnly | Passing::RunOnly | Passing::LocalFile | Passing::ChartOnly => {
                ChartPassing::None
            }
        };
        let (default, needs) = (flag.default.unwrap_or_default(), flag.needs.filter(is_in_chart));
        Some(Self {
            path: flag.chart?.path,
            form,
            default,
            guarded: flag.is_guarded,
            needs,
            passing,
        })
    }
}
