//! What a Deployment's pods are told to do, read by the parser of `lanyard run`. No I/O.

use clap::{ArgMatches, Args, Command, FromArgMatches};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, EnvVar};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope};

use crate::args::{GivenScope, SecretsArgs};
use crate::run::RunArgs;

const WATCH: &str = "WATCH_NAMESPACE";
const TOKEN: &str = "OP_CONNECT_TOKEN";

/// The operator's settings in a pod.
#[derive(Debug)]
pub struct Pod {
    pub scope: Result<Scope, NoScope>,
    pub elects: bool,
    /// The variables whose values are kept somewhere else.
    pub unread: Vec<&'static str>,
}

/// Why a pod's scope is not known.
#[derive(Debug, PartialEq)]
pub enum NoScope {
    /// This version cannot read its arguments, though the pod's own might.
    Unreadable(String),
    /// The operator refuses to start with it.
    Refused(String),
}

impl Pod {
    /// The pods of the instance that `recorded` its scope.
    pub fn of(deployment: &Deployment, recorded: &Scope) -> Self {
        let (container, matches) = match arguments(deployment) {
            Ok(found) => found,
            Err(why) => {
                let scope = Err(NoScope::Unreadable(why));
                return Self { scope, elects: false, unread: Vec::new() };
            }
        };
        let variable = |name| container.env.iter().flatten().rfind(|it| it.name == name);
        let imports = container.env_from.as_ref().is_some_and(|it| !it.is_empty());
        let mut unread = Vec::new();

        let list = variable(WATCH).and_then(|it| value(it, &recorded.namespace));
        let is_hidden = list.is_none() && (imports || variable(WATCH).is_some());
        if is_hidden && !matches.contains_id("watch_namespaces") {
            unread.push(WATCH);
        }
        let base = Scope {
            watch: list.map_or(recorded.watch.clone(), |it| Namespaces::or_all(it.split(','))),
            ..recorded.clone()
        };
        let scope = GivenScope::from_arg_matches(&matches)
            .map_err(|error| NoScope::Unreadable(first_line(&error)))
            .and_then(|given| given.over(&base).map_err(|error| NoScope::Refused(error.0)));

        let has_token = matches.contains_id("connect_token_file")
            || variable(TOKEN).is_some_and(|it| value(it, "") != Some(""));
        let token_is_unlisted = has_token && !matches.contains_id("default_token_namespaces");
        let scope = scope.and_then(|scope| match SecretsArgs::check_unlisted_token(&scope) {
            Err(error) if token_is_unlisted && !is_hidden => Err(NoScope::Refused(error.0)),
            _ => Ok(scope),
        });
        Self { scope, elects: matches.get_flag("leader_elect"), unread }
    }
}

/// The container that runs the operator, and its flags.
fn arguments(deployment: &Deployment) -> Result<(&Container, ArgMatches), String> {
    let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    let operators = pod.into_iter().flat_map(|pod| &pod.containers).filter_map(|container| {
        let words = container.command.iter().chain(&container.args).flatten();
        let words = Vec::from_iter(words.skip_while(|word| *word != "run"));
        (!words.is_empty()).then_some((container, words))
    });
    let (container, words) = operators
        .min_by_key(|(container, _)| container.name != "lanyard")
        .ok_or("no container runs `lanyard run`")?;
    let namespace = Key::of(deployment).namespace;
    let expand = |word: &String| {
        let variables = container.env.iter().flatten().rev().filter(|it| it.name != TOKEN);
        variables.fold(word.clone(), |word, it| match value(it, &namespace) {
            Some(value) => word.replace(&format!("$({})", it.name), value),
            None => word,
        })
    };
    let words = Vec::from_iter(words.into_iter().map(expand));
    if words.iter().any(|word| word.contains("$(")) {
        return Err("an argument takes its value from a Secret or a ConfigMap".into());
    }
    // The caller's variables are not the pod's.
    let run = RunArgs::augment_args(Command::new("run")).mut_args(|arg| arg.env(None));
    Ok((container, run.try_get_matches_from(words).map_err(|error| first_line(&error))?))
}

/// A variable's value, if the Deployment itself tells it.
fn value<'a>(variable: &'a EnvVar, namespace: &'a str) -> Option<&'a str> {
    match &variable.value_from {
        None => Some(variable.value.as_deref().unwrap_or_default().trim()),
        Some(source) => {
            (source.field_ref.as_ref()?.field_path == "metadata.namespace").then_some(namespace)
        }
    }
}

/// Clap's own words quote values, and a pod's arguments may hold what they should not.
fn first_line(error: &clap::Error) -> String {
    let flag = error.get(clap::error::ContextKind::InvalidArg).map(ToString::to_string);
    let flag = flag.filter(|it| it.starts_with("--")).map(|it| format!(" ({it})"));
    format!("{}{}", error.kind(), flag.unwrap_or_default())
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A Deployment whose one container has `fields`.
    pub fn deployment(fields: &str) -> Deployment {
        serde_saphyr::from_str(&format!(
            "{{metadata: {{name: lanyard, namespace: lanyard-system}}, spec: {{selector: {{}}, \
             template: {{spec: {{containers: [{{name: lanyard, {fields}}}]}}}}}}}}"
        ))
        .unwrap()
    }

    fn pod(fields: &str) -> Pod {
        Pod::of(&deployment(fields), &Scope { watch: Namespaces::one("old"), ..Scope::default() })
    }

    #[test]
    fn the_watch_list_is_the_one_that_the_operator_would_take() {
        let from = |source| format!("args: [run], env: [{{name: {WATCH}, valueFrom: {source}}}]");
        let plain = format!("env: [{{name: {WATCH}, value: 'a, b'}}]");
        let cases: [(String, &[&str], bool); 7] = [
            ("args: [run]".into(), &["old"], false),
            (format!("args: [run], {plain}"), &["a", "b"], false),
            (
                format!("command: [lanyard, run], args: [--watch-namespaces, c], {plain}"),
                &["c"],
                false,
            ),
            (
                format!("args: [run, '--watch-namespaces=c,$({WATCH})'], {plain}"),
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
            assert_eq!(pod.unread.contains(&WATCH), is_unread, "{fields}");
        }
    }

    #[test]
    fn a_scope_that_cannot_run_is_told_from_one_that_cannot_be_read() {
        let scope = |fields| pod(fields).scope.unwrap_err();
        assert!(matches!(scope("args: [run, --modules=peering]"), NoScope::Refused(_)));
        for fields in ["args: [sleep]", "args: [run, --token=hidden]", "args: [run, hidden]"] {
            assert!(matches!(scope(fields), NoScope::Unreadable(why) if !why.contains("hidden")));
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
            let fields = format!("args: [run{flag}], env: [{{name: {TOKEN}, {value}}}]");
            assert_eq!(
                Pod::of(&deployment(&fields), &Scope::default()).scope.is_err(),
                expected,
                "{fields}"
            );
        }
    }
}
