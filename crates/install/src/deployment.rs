//! The operator's Deployment. The chart's `templates/deployment.yaml` renders the same one.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, HTTPGetAction,
    KeyToPath, PodSecurityContext, PodSpec, PodTemplateSpec, Probe, ResourceRequirements,
    SeccompProfile, SecretVolumeSource, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use lanyard_runtime::module::{Modules, Requirement};
use lanyard_runtime::scope::WATCH_VARIABLE;
use lanyard_runtime::settings::{
    Declared, Flag, Form, IMAGE, MountedFile, Passing, Values, VolumeSource,
};
use lanyard_runtime::text::commas;
use lanyard_runtime::{Scope, UsageError};

use crate::flags::{DEPLOYMENT, REPLICAS};
use crate::memory::{self, REQUEST_MEBIBYTES};
use crate::owner::Instance;

/// The name of the operator's container.
pub const CONTAINER: &str = "lanyard";

const ADMIN_PORT: i32 = 8081;
const ADMIN_PORT_NAME: &str = "admin";
const NON_ROOT_ID: i64 = 65532;

/// All that tells the operator's container its settings.
#[derive(Default)]
struct Inputs {
    arguments: Vec<String>,
    variables: Vec<EnvVar>,
    volumes: Vec<Volume>,
    mounts: Vec<VolumeMount>,
}

/// The Deployment, if there is an image to run.
pub fn deployment(
    modules: &Modules,
    scope: &Scope,
    values: &Values,
) -> Result<Option<Deployment>, UsageError> {
    let Some(image) = values.optional(&IMAGE)? else { return Ok(None) };
    let Inputs { arguments, variables, volumes, mounts } = Inputs::of(modules, scope, values);
    let memory_limit = memory::limit(modules, scope, values)?.map(|limit| limit.quantity);
    let container = Container {
        args: Some(arguments),
        env: Some(variables),
        volume_mounts: (!mounts.is_empty()).then_some(mounts),
        resources: Some(resources(memory_limit)),
        ..container(image)
    };
    let labels = Some(Instance::of(scope).selector());
    let pod = PodSpec {
        service_account_name: Some(scope.name.clone()),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(NON_ROOT_ID),
            run_as_group: Some(NON_ROOT_ID),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..Default::default()
        }),
        containers: vec![container],
        volumes: (!volumes.is_empty()).then_some(volumes),
        ..Default::default()
    };
    let spec = DeploymentSpec {
        replicas: Some(values.get(&REPLICAS)?.into()),
        selector: LabelSelector { match_labels: labels.clone(), match_expressions: None },
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels, ..Default::default() }),
            spec: Some(pod),
        },
        ..Default::default()
    };
    Ok(Some(Deployment { metadata: scope.key().metadata(), spec: Some(spec), status: None }))
}

impl Inputs {
    fn of(modules: &Modules, scope: &Scope, values: &Values) -> Self {
        let mut inputs = Self::default();
        inputs.arguments.extend([
            "run".into(),
            "--leader-elect".into(),
            format!("--admin-address=:{ADMIN_PORT}"),
        ]);
        inputs.arguments.extend(scope.arguments());
        // Not a flag, which would win over a later `kubectl set env`.
        inputs.set_variable(WATCH_VARIABLE, &commas(scope.watch.listed()));

        let running = modules.of(scope);
        let settings = [DEPLOYMENT, &modules.settings_of(&running)].concat();
        for flag in settings.into_iter().map(Declared::flag) {
            if flag.needs.is_none_or(|needed| values.has(needed)) {
                inputs.pass(flag, values);
            }
        }
        // The root file system is read-only.
        if running.iter().any(|module| module.requires.contains(&Requirement::TemporaryFolder)) {
            let name = || "tmp".to_owned();
            inputs.volumes.push(Volume {
                name: name(),
                empty_dir: Some(Default::default()),
                ..Default::default()
            });
            inputs.mounts.push(VolumeMount {
                name: name(),
                mount_path: "/tmp".into(),
                ..Default::default()
            });
        }
        inputs
    }

    fn pass(&mut self, flag: &Flag, values: &Values) {
        let (name, Some(text)) = (flag.name, values.text(flag)) else { return };
        match (flag.passing, flag.form) {
            (Passing::Argument, Form::Switch) => {
                self.arguments.extend((text == "true").then(|| format!("--{name}")))
            }
            (Passing::Argument, Form::Repeated(_)) => {
                self.arguments
                    .extend(values.given(name).iter().map(|text| format!("--{name}={text}")));
            }
            (Passing::Argument, _) => self.arguments.push(format!("--{name}={text}")),
            (Passing::Variable(variable), _) => self.set_variable(variable, text),
            (Passing::File(file), _) => {
                let key = file.key_flag.and_then(|flag| values.text(flag));
                self.mount(file, text, key.unwrap_or(file.name));
            }
            (
                Passing::Scope
                | Passing::InstallOnly
                | Passing::RunOnly
                | Passing::LocalFile
                | Passing::ChartOnly,
                _,
            ) => {}
        }
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.push(EnvVar {
            name: name.into(),
            value: Some(value.into()),
            value_from: None,
        });
    }

    /// Mounts `key` of the Secret or ConfigMap `object` as `file`.
    fn mount(&mut self, file: &MountedFile, object: &str, key: &str) {
        let items = Some(vec![KeyToPath { key: key.into(), path: file.name.into(), mode: None }]);
        let mut volume = Volume { name: file.volume.into(), ..Default::default() };
        match file.source {
            VolumeSource::Secret => {
                volume.secret = Some(SecretVolumeSource {
                    secret_name: Some(object.into()),
                    items,
                    ..Default::default()
                });
            }
            VolumeSource::ConfigMap => {
                volume.config_map = Some(ConfigMapVolumeSource {
                    name: object.into(),
                    items,
                    ..Default::default()
                });
            }
        }
        self.volumes.push(volume);
        self.mounts.push(VolumeMount {
            name: file.volume.into(),
            mount_path: file.folder(),
            read_only: Some(true),
            ..Default::default()
        });
        self.arguments.push(format!("--{}={}", file.path_flag.name, file.path()));
    }
}

fn resources(memory_limit: Option<String>) -> ResourceRequirements {
    let requests = [("cpu", "10m".to_owned()), ("memory", format!("{REQUEST_MEBIBYTES}Mi"))];
    ResourceRequirements {
        requests: Some(requests.map(|(name, amount)| (name.into(), Quantity(amount))).into()),
        limits: memory_limit.map(|amount| [("memory".into(), Quantity(amount))].into()),
        ..Default::default()
    }
}

fn container(image: String) -> Container {
    Container {
        name: CONTAINER.into(),
        image: Some(image),
        ports: Some(vec![ContainerPort {
            name: Some(ADMIN_PORT_NAME.into()),
            container_port: ADMIN_PORT,
            ..Default::default()
        }]),
        liveness_probe: Some(probe("/healthz")),
        readiness_probe: Some(probe("/readyz")),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn probe(path: &str) -> Probe {
    let port = IntOrString::String(ADMIN_PORT_NAME.into());
    let get = HTTPGetAction { path: Some(path.into()), port, ..Default::default() };
    Probe { http_get: Some(get), timeout_seconds: Some(5), ..Default::default() }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::ScopeFlags;

    use super::*;
    use crate::testing::{ALL, given, scope};

    #[test]
    fn the_pod_gets_the_scope_that_was_installed() {
        let installed = scope(
            "--name=a --namespace=b --hub-id=c --modules=access,peering-provider --watch-namespaces=d,e \
             --rbac-scope=cluster --inventory-namespaces=f --delegate-accounts= --token-audiences=h,g \
             --injectable-kinds= --slice-role=i",
        );
        let inputs = Inputs::of(&ALL, &installed, &given("--image=i"));
        let mut flags = given(&inputs.arguments.join(" "));
        flags.set("watch-namespaces", inputs.variables[0].value.as_ref().unwrap());
        assert_eq!(ScopeFlags::new(&ALL, flags).scope().unwrap(), installed);
    }

    #[test]
    fn the_memory_limit_follows_the_modules_unless_it_is_given() {
        let cases = [
            ("--image=i", "1Gi"),
            ("--image=i --modules=packages", "4Gi"),
            ("--image=i --modules=packages --memory-limit=1Gi", "1Gi"),
        ];
        for (line, limit) in cases {
            let made = deployment(&ALL, &scope(line), &given(line)).unwrap().unwrap();
            let pod = made.spec.unwrap().template.spec.unwrap();
            assert_eq!(pod.containers[0].resources, Some(resources(Some(limit.into()))), "{line}");
        }
    }

    #[test]
    fn a_setting_is_passed_only_if_its_module_runs_and_what_it_needs_is_set() {
        let passed = |line: &str| {
            let inputs = Inputs::of(&ALL, &scope(line), &given(line));
            let variables = inputs.variables.into_iter().map(|variable| variable.name);
            Vec::from_iter(inputs.arguments.into_iter().chain(variables))
        };
        let cases = [
            ("--image=i --repository-interval=1m", "--repository-interval=1m", false),
            (
                "--image=i --repository-interval=1m --modules=packages",
                "--repository-interval=1m",
                true,
            ),
            ("--image=i", "OP_CONNECT_HOST", false),
            ("--image=i --connect-token-secret=t", "OP_CONNECT_HOST", true),
            ("--image=i", "--enable-annotations", false),
            ("--image=i --enable-annotations", "--enable-annotations", true),
        ];
        for (line, word, expected) in cases {
            assert_eq!(passed(line).iter().any(|passed| passed == word), expected, "{line}");
        }
    }
}
