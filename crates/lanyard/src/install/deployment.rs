//! The Deployment that runs the operator. Its twin is the chart's `templates/deployment.yaml`.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, ContainerPort, EnvVar, HTTPGetAction, PodSecurityContext, PodSpec,
    PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile, SecurityContext,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use lanyard_net::HostPattern;
use lanyard_runtime::{Key, Scope};

use super::onepassword::OnePassword;
use super::owner::Instance;
use super::packages;
use super::peering::Peering;
use super::wanted::commas;
use crate::args::{PackagesArgs, UsageError};

/// The name of the operator's container.
pub const CONTAINER: &str = "lanyard";

/// The variable that holds the watch list.
pub const WATCH_VARIABLE: &str = "WATCH_NAMESPACE";

const ADMIN_PORT: i32 = 8081;
const ADMIN_PORT_NAME: &str = "admin";
const NON_ROOT_ID: i64 = 65532;

/// The flags that shape the Deployment, beyond the scope.
#[derive(clap::Args)]
#[command(next_help_heading = "Deployment")]
pub struct Settings {
    /// The operator's image [default: no Deployment, for running `lanyard run` yourself]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// How many pods to run; one acts and the others stand by
    #[arg(long, value_name = "COUNT", default_value_t = 2)]
    replicas: u16,
    /// The only hosts that tenants' addresses may name, as for `lanyard run`
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = host_pattern)]
    allowed_hosts: Vec<String>,
    /// How much the operator logs
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = ["error", "warn", "info", "debug"])]
    log_level: String,
    /// How long a Secret stays once it is deselected or renamed, where its SyncedSecret does not say
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = removal_delay)]
    removal_delay: String,
    #[command(flatten)]
    one_password: OnePassword,
    #[command(flatten)]
    peering: Peering,
    #[command(flatten)]
    packages: PackagesArgs,
}

impl Settings {
    /// Refuses a Deployment that could not do its work.
    pub fn check(&self, scope: &Scope) -> Result<(), UsageError> {
        self.one_password.check(scope)?;
        if self.image.is_some() { self.peering.check(scope) } else { Ok(()) }
    }
}

/// The Deployment, if there is an image to run.
pub fn deployment(scope: &Scope, settings: &Settings) -> Option<Deployment> {
    let volumes = [
        settings.one_password.token_volume(),
        settings.one_password.ca_volume(),
        settings.peering.ca_volume(scope),
        packages::clones_volume(scope),
    ];
    let (volumes, mounts): (Vec<_>, Vec<_>) = volumes.into_iter().flatten().unzip();
    let container = Container {
        volume_mounts: (!mounts.is_empty()).then_some(mounts),
        ..container(settings.image.clone()?, scope, settings)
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
        replicas: Some(settings.replicas.into()),
        selector: LabelSelector { match_labels: labels.clone(), match_expressions: None },
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels, ..Default::default() }),
            spec: Some(pod),
        },
        ..Default::default()
    };
    let metadata = Key::new(&scope.namespace, &scope.name).metadata();
    Some(Deployment { metadata, spec: Some(spec), status: None })
}

/// The scope flags that every Deployment has.
pub fn scope_arguments(scope: &Scope) -> [String; 8] {
    [
        format!("--name={}", scope.name),
        format!("--namespace={}", scope.namespace),
        format!("--modules={}", commas(&scope.modules)),
        format!("--rbac-scope={}", scope.rbac),
        format!("--inventory-namespaces={}", commas(&scope.inventory)),
        format!("--delegate-accounts={}", commas(&scope.delegate_accounts)),
        format!("--token-audiences={}", commas(&scope.token_audiences)),
        format!("--injectable-kinds={}", commas(&scope.injectable_kinds)),
    ]
}

fn arguments(scope: &Scope, settings: &Settings) -> Vec<String> {
    let mut arguments = vec![
        "run".to_owned(),
        "--leader-elect".to_owned(),
        format!("--admin-address=:{ADMIN_PORT}"),
    ];
    arguments.extend(scope_arguments(scope));
    arguments.push(format!("--log-level={}", settings.log_level));
    arguments.push(format!("--removal-delay={}", settings.removal_delay));
    arguments.extend(scope.hub_id.iter().map(|id| format!("--hub-id={id}")));
    if !settings.allowed_hosts.is_empty() {
        arguments.push(format!("--allowed-hosts={}", commas(&settings.allowed_hosts)));
    }
    arguments.extend(settings.one_password.arguments());
    arguments.extend(settings.peering.arguments(scope));
    arguments.extend(packages::arguments(scope, &settings.packages));
    arguments
}

fn environment(scope: &Scope, settings: &Settings) -> Vec<EnvVar> {
    // Not a flag, which would win over a later `kubectl set env`.
    let watched = variable(WATCH_VARIABLE, commas(scope.watch.listed()));
    [watched].into_iter().chain(settings.one_password.environment()).collect()
}

/// A variable with a plain value.
pub fn variable(name: &str, value: impl ToString) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.to_string()), value_from: None }
}

/// The plain value of a container's variable.
pub fn value_of<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    let variable = container.env.iter().flatten().rfind(|it| it.name == name)?;
    variable.value_from.is_none().then(|| variable.value.as_deref().unwrap_or_default())
}

fn container(image: String, scope: &Scope, settings: &Settings) -> Container {
    let requests = [("cpu", "10m"), ("memory", "64Mi")];
    Container {
        name: CONTAINER.into(),
        image: Some(image),
        args: Some(arguments(scope, settings)),
        env: Some(environment(scope, settings)),
        ports: Some(vec![ContainerPort {
            name: Some(ADMIN_PORT_NAME.into()),
            container_port: ADMIN_PORT,
            ..Default::default()
        }]),
        liveness_probe: Some(probe("/healthz")),
        readiness_probe: Some(probe("/readyz")),
        // No limit: memory follows what is managed, which is not known here.
        resources: Some(ResourceRequirements {
            requests: Some(
                requests.map(|(name, amount)| (name.into(), Quantity(amount.into()))).into(),
            ),
            ..Default::default()
        }),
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

/// Refuses now what would otherwise stop the pod from starting.
fn host_pattern(text: &str) -> Result<String, String> {
    text.parse::<HostPattern>().map(|_| text.to_owned()).map_err(|error| error.to_string())
}

fn removal_delay(text: &str) -> Result<String, &'static str> {
    lanyard_secrets::parse_removal_delay(text).map(|_| text.to_owned())
}

#[cfg(test)]
pub mod tests {
    use clap::Parser;
    use lanyard_runtime::scope::{Module, Namespaces, RbacScope};

    use super::*;
    use crate::args::ScopeArgs;

    #[derive(Parser)]
    struct Flags<T: clap::Args> {
        #[command(flatten)]
        args: T,
    }

    /// The settings that `flags` give.
    pub fn settings(flags: &[&str]) -> Settings {
        Flags::try_parse_from(["lanyard"].iter().chain(flags)).unwrap().args
    }

    #[test]
    fn run_accepts_the_arguments() {
        let scope =
            Scope { hub_id: Some("hub".into()), modules: Module::ALL.into(), ..Scope::default() };
        let settings = settings(&[
            "--image=i",
            "--allowed-hosts=*.example,b:8200",
            "--log-level=debug",
            "--connect-token-secret=t",
            "--connect-ca-secret=c",
            "--default-token-namespaces=a,b",
            "--enable-annotations",
            "--allow-empty-values",
            "--cluster-id=c",
            "--advertise-address=a.example",
            "--advertise-ca-configmap=c",
            "--tenant-ceiling=cpu=8,memory=32Gi",
            "--repository-interval=1500ms",
            "--function=a.example/b:v1=/bin/b",
        ]);
        let command = ["lanyard".to_owned()].into_iter().chain(arguments(&scope, &settings));
        assert!(matches!(
            crate::Cli::try_parse_from(command).unwrap().command,
            crate::Command::Run(_)
        ));
    }

    #[test]
    fn the_pod_gets_the_scope_that_was_installed() {
        let scope = Scope {
            name: "a".into(),
            namespace: "b".into(),
            hub_id: Some("c".into()),
            modules: [Module::Access, Module::PeeringProvider].into(),
            watch: Namespaces::or_all(["d", "e"]),
            rbac: RbacScope::Cluster,
            inventory: ["f".into()].into(),
            delegate_accounts: [].into(),
            token_audiences: vec!["h".into(), "g".into()],
            injectable_kinds: [].into(),
            slice_role: "i".into(),
        };
        let mut flags = arguments(&scope, &settings(&[]));
        let others = [
            "--leader-elect",
            "--admin-address",
            "--log-level",
            "--removal-delay",
            "--key-type",
            "--slice-defaults",
            "--certificate-lifetime",
        ];
        flags.retain(|flag| !others.iter().any(|other| flag.starts_with(other)));
        let watched = environment(&scope, &settings(&[])).remove(0).value.unwrap();
        flags.push(format!("--watch-namespaces={watched}"));
        assert_eq!(Flags::<ScopeArgs>::try_parse_from(flags).unwrap().args.scope().unwrap(), scope);
    }
}
