//! What a Deployment tells its operator: the arguments and the variables. No I/O.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, EnvVar};
use lanyard_runtime::Scope;

/// The settings of a Deployment's pods, given the scope that was installed. Only the binary has the
/// parser of `lanyard run`.
pub type ReadPod = fn(&Deployment, &Scope) -> PodSettings;

/// The operator's settings in a pod.
#[derive(Debug)]
pub struct PodSettings {
    /// The scope that the pod would run with.
    pub scope: Result<Scope, UnknownScope>,
    /// Whether it has `--leader-elect`.
    pub elects: bool,
    /// The variables that matter, and whose values the Deployment does not show.
    pub unread: Vec<&'static str>,
}

/// Why a pod's scope is not known.
#[derive(Debug, PartialEq)]
pub enum UnknownScope {
    /// This version cannot read its arguments, though the pod's own might.
    Unreadable(String),
    /// The operator refuses to start with it.
    Refused(String),
}

/// The container of a Deployment that runs `lanyard run`.
pub struct OperatorContainer<'a> {
    container: &'a Container,
    namespace: &'a str,
}

/// What a Deployment shows of one variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableValue<'a> {
    /// The pod does not have it.
    Unset,
    /// It is not listed, but `envFrom` may bring it.
    MaybeImported,
    /// It is taken from a Secret or a ConfigMap.
    Elsewhere,
    /// Its value, without blanks around it.
    Known(&'a str),
}

impl<'a> OperatorContainer<'a> {
    /// Among several that run the operator, this is the one called `lanyard`.
    pub fn of(deployment: &'a Deployment) -> Result<Self, String> {
        let pod = deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
        let containers = pod.into_iter().flat_map(|pod| &pod.containers);
        let container = containers
            .filter(|container| words_from_run(container).next().is_some())
            .min_by_key(|container| container.name != "lanyard")
            .ok_or("no container runs `lanyard run`")?;
        Ok(Self {
            container,
            namespace: deployment.metadata.namespace.as_deref().unwrap_or_default(),
        })
    }

    /// The words from `run` on, with `$(NAME)` replaced as the kubelet does. The variable called
    /// `secret` is never put in, so that no error can quote it.
    pub fn arguments(&self, secret: &str) -> Result<Vec<String>, String> {
        let expand = |word: &String| {
            let variables = self
                .container
                .env
                .iter()
                .flatten()
                .rev()
                .filter(|variable| variable.name != secret);
            variables.fold(word.clone(), |word, variable| match self.value(variable) {
                VariableValue::Known(value) => {
                    word.replace(&format!("$({})", variable.name), value)
                }
                _ => word,
            })
        };
        let words = Vec::from_iter(words_from_run(self.container).map(expand));
        if words.iter().any(|word| word.contains("$(")) {
            return Err("an argument takes its value from a Secret or a ConfigMap".into());
        }
        Ok(words)
    }

    /// The variable called `name`. The last entry of that name counts.
    pub fn variable(&self, name: &str) -> VariableValue<'a> {
        match self.container.env.iter().flatten().rfind(|variable| variable.name == name) {
            Some(variable) => self.value(variable),
            None if self.container.env_from.iter().flatten().next().is_some() => {
                VariableValue::MaybeImported
            }
            None => VariableValue::Unset,
        }
    }

    fn value(&self, variable: &'a EnvVar) -> VariableValue<'a> {
        let Some(source) = &variable.value_from else {
            return VariableValue::Known(variable.value.as_deref().unwrap_or_default().trim());
        };
        match &source.field_ref {
            Some(field) if field.field_path == "metadata.namespace" => {
                VariableValue::Known(self.namespace)
            }
            _ => VariableValue::Elsewhere,
        }
    }
}

fn words_from_run(container: &Container) -> impl Iterator<Item = &String> {
    container.command.iter().chain(&container.args).flatten().skip_while(|word| *word != "run")
}
