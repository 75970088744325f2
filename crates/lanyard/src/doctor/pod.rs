//! A Deployment's settings, read by the parser of `lanyard run`. No I/O.

use clap::{Args, Command, FromArgMatches};
use k8s_openapi::api::apps::v1::Deployment;
use lanyard_inspect::doctor::{OperatorContainer, PodSettings, UnknownScope, VariableValue};
use lanyard_runtime::Scope;
use lanyard_runtime::scope::flags::WATCH_NAMESPACES;
use lanyard_runtime::scope::{Namespaces, WATCH_VARIABLE};
use lanyard_secrets::flags::{TOKEN_VARIABLE, check_run};

use crate::args::{Given, GivenScope, RunSettings};
use crate::run::RunArgs;

/// The settings of the pods of the instance that `recorded` its scope.
pub fn read(deployment: &Deployment, recorded: &Scope) -> PodSettings {
    parse(deployment, recorded).unwrap_or_else(|why| PodSettings {
        scope: Err(UnknownScope::Unreadable(why)),
        elects: false,
        unread: Vec::new(),
    })
}

fn parse(deployment: &Deployment, recorded: &Scope) -> Result<PodSettings, String> {
    let container = OperatorContainer::of(deployment)?;
    // The caller's variables are not the pod's.
    let run = RunArgs::augment_args(Command::new("run")).mut_args(|arg| arg.env(None));
    let matches =
        run.try_get_matches_from(container.arguments(TOKEN_VARIABLE)?).map_err(without_values)?;
    let given = GivenScope::from_arg_matches(&matches).map_err(without_values)?;
    let settings = Given::<RunSettings>::from_arg_matches(&matches).map_err(without_values)?;

    let (watch, is_watch_hidden) = match container.variable(WATCH_VARIABLE) {
        VariableValue::Known(list) => (Namespaces::or_all(list.split(',')), false),
        other => (recorded.watch.clone(), other != VariableValue::Unset),
    };
    let is_set = |name: &str| match container.variable(name) {
        VariableValue::Known(value) => !value.is_empty(),
        other => other == VariableValue::Elsewhere,
    };
    let mut scope = given.scope_flags().over(&Scope { watch, ..recorded.clone() });
    // A watch list that cannot be seen may be what makes the settings valid.
    if !is_watch_hidden {
        scope = scope.and_then(|scope| check_run(&scope, &settings.values, is_set).map(|()| scope));
    }
    let is_unread = is_watch_hidden && !given.values.has(WATCH_NAMESPACES.flag.name);
    Ok(PodSettings {
        scope: scope.map_err(|error| UnknownScope::Refused(error.0)),
        elects: matches.get_flag("leader_elect"),
        unread: Vec::from_iter(is_unread.then_some(WATCH_VARIABLE)),
    })
}

/// Clap's own message quotes values, and a pod's arguments may hold a secret.
fn without_values(error: clap::Error) -> String {
    let flag = error.get(clap::error::ContextKind::InvalidArg).map(ToString::to_string);
    let flag = flag.filter(|word| word.starts_with("--")).map(|flag| format!(" ({flag})"));
    format!("{}{}", error.kind(), flag.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use lanyard_modules::ALL;

    use super::*;

    /// A Deployment whose one container has `fields`.
    fn deployment(fields: &str) -> Deployment {
        serde_saphyr::from_str(&format!(
            "{{metadata: {{name: lanyard, namespace: lanyard-system}}, spec: {{selector: {{}}, \
             template: {{spec: {{containers: [{{name: lanyard, {fields}}}]}}}}}}}}"
        ))
        .unwrap()
    }

    fn pod(fields: &str) -> PodSettings {
        read(&deployment(fields), &Scope { watch: Namespaces::one("old"), ..ALL.default_scope() })
    }

    #[test]
    fn the_watch_list_is_the_one_that_the_operator_would_take() {
        let from =
            |source| format!("args: [run], env: [{{name: {WATCH_VARIABLE}, valueFrom: {source}}}]");
        let plain = format!("env: [{{name: {WATCH_VARIABLE}, value: 'a, b'}}]");
        let cases: [(String, &[&str], bool); 7] = [
            ("args: [run]".into(), &["old"], false),
            (format!("args: [run], {plain}"), &["a", "b"], false),
            (
                format!("command: [lanyard, run], args: [--watch-namespaces, c], {plain}"),
                &["c"],
                false,
            ),
            (
                format!("args: [run, '--watch-namespaces=c,$({WATCH_VARIABLE})'], {plain}"),
                &["a", "b", "c"],
                false,
            ),
            (from("{fieldRef: {fieldPath: metadata.namespace}}"), &["lanyard-system"], false),
            (from("{configMapKeyRef: {name: c, key: k}}"), &["old"], true),
            ("args: [run], envFrom: [{configMapRef: {name: c}}]".into(), &["old"], true),
        ];
        for (fields, watched, is_unread) in cases {
            let pod = pod(&fields);
            assert_eq!(pod.scope.unwrap().watch, Namespaces::or_all(watched), "{fields}");
            assert_eq!(pod.unread.contains(&WATCH_VARIABLE), is_unread, "{fields}");
        }
    }

    #[test]
    fn a_scope_that_cannot_run_is_told_from_one_that_cannot_be_read() {
        let scope = |fields| pod(fields).scope.unwrap_err();
        assert!(matches!(scope("args: [run, --modules=peering]"), UnknownScope::Refused(_)));
        for fields in ["args: [sleep]", "args: [run, --token=hidden]", "args: [run, hidden]"] {
            assert!(
                matches!(scope(fields), UnknownScope::Unreadable(why) if !why.contains("hidden"))
            );
        }
    }

    #[test]
    fn a_default_token_with_no_list_of_either_kind_stops_the_start() {
        let cases = [
            ("", "value: t", true),
            ("", "valueFrom: {secretKeyRef: {name: s, key: k}}", true),
            ("", "value: ''", false),
            (", --default-token-namespaces=a", "value: t", false),
            (", --default-token-namespaces=", "value: t", false),
            (", --watch-namespaces=a", "value: t", false),
            (", --connect-token-file=f", "value: ''", true),
        ];
        for (flag, value, expected) in cases {
            let fields = format!("args: [run{flag}], env: [{{name: {TOKEN_VARIABLE}, {value}}}]");
            assert_eq!(
                read(&deployment(&fields), &ALL.default_scope()).scope.is_err(),
                expected,
                "{fields}"
            );
        }
    }
}
