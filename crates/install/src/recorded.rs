//! The flags that an installed instance has, read back from its objects. No I/O.
//!
//! The ServiceAccount records them. The Deployment has the last word on its own settings, so that
//! an edit with kubectl is kept, and so is an instance whose ServiceAccount records only its scope.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec, ServiceAccount};
use kube::ResourceExt;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::installed::scope_of;
use lanyard_runtime::module::Modules;
use lanyard_runtime::scope::flags::WATCH_NAMESPACES;
use lanyard_runtime::scope::{Namespaces, WATCH_VARIABLE};
use lanyard_runtime::settings::{Flag, IMAGE, MountedFile, Passing, Values};
use lanyard_runtime::{Key, Scope};

use crate::deployment::CONTAINER;
use crate::error::PlanError;
use crate::flags::{self, REPLICAS};
use crate::memory::{self, MEMORY_LIMIT};
use crate::object::Object;
use crate::owner::Instance;

/// The flags beyond the scope, as JSON.
const SETTINGS: &str = "lanyard.dev/settings";

/// How an instance is installed.
pub struct Recorded {
    /// With the watch list as the Deployment has it, if that was edited.
    pub scope: Scope,
    /// The flags that give that scope and its other settings.
    pub flags: Values,
}

impl Recorded {
    /// What `instance` has recorded among `objects`, if its ServiceAccount is one of them.
    pub fn among(
        modules: &Modules,
        instance: &Instance,
        objects: &[Object],
        hub: &HubFlags,
    ) -> Result<Option<Self>, PlanError> {
        let Some(account) = account(instance, objects) else { return Ok(None) };
        let deployment = objects.iter().find_map(|object| match object {
            Object::Deployment(deployment) if instance.owns(&deployment.metadata) => {
                Some(deployment)
            }
            _ => None,
        });
        let (mut scope, mut settings) = (scope_of(modules, account), settings_of(account, hub)?);
        let known = flags::all(modules);
        if let Some((deployment, pod, container)) = deployment.and_then(operator_in) {
            let mut found = deployed(&known, deployment, pod, container);
            // A limit that nobody chose must go on following the modules.
            let limit = MEMORY_LIMIT.flag.name;
            let default = memory::default_limit(modules, &scope).quantity;
            if !settings.has(limit) && found.given(limit) == [default] {
                found.retain(|name, _| name != limit);
            }
            settings = settings.overlaid(found);
            let edited = plain_value(container, WATCH_VARIABLE).map(|list| list.split(','));
            // An edit that reaches past the bindings has never been in force.
            let edited = edited.map(Namespaces::or_all).filter(|watch| scope.bound().covers(watch));
            scope.watch = edited.unwrap_or(scope.watch);
        }
        let flags = flags::without_defaults(&known, flags_of(&scope).overlaid(settings));
        Ok(Some(Self { scope, flags }))
    }
}

/// The ServiceAccount of `instance`.
pub fn account<'a>(instance: &Instance, objects: &'a [Object]) -> Option<&'a ServiceAccount> {
    objects.iter().find_map(|object| match object {
        Object::ServiceAccount(account) if instance.owns(&account.metadata) => Some(account),
        _ => None,
    })
}

/// Records `values` on the ServiceAccount among `objects`, which already has their scope.
pub fn record(known: &[&Flag], values: &Values, objects: &mut [Object]) -> serde_json::Result<()> {
    let settings = flags::without_defaults(known, flags::only(known, values.clone(), is_recorded));
    let account = objects.iter_mut().find(|object| matches!(object, Object::ServiceAccount(_)));
    if let Some(account) = account.filter(|_| settings != Values::default()) {
        let annotations = account.meta_mut().annotations.get_or_insert_default();
        annotations.insert(SETTINGS.into(), serde_json::to_string(&settings)?);
    }
    Ok(())
}

fn settings_of(account: &ServiceAccount, hub: &HubFlags) -> Result<Values, PlanError> {
    let Some(json) = account.annotations().get(SETTINGS) else { return Ok(Values::default()) };
    serde_json::from_str(json).map_err(|_| {
        let Key { namespace, name } = Key::of(account);
        PlanError(format!(
            "the recorded flags of instance {name} cannot be read; remove them with {}, and install again",
            hub.kubectl(&format!("annotate serviceaccount {name} -n {namespace} {SETTINGS}-"))
        ))
    })
}

/// The scope has a record of its own.
fn is_recorded(flag: &Flag) -> bool {
    !matches!(flag.passing, Passing::Scope | Passing::LocalFile)
}

fn flags_of(scope: &Scope) -> Values {
    let mut values = Values::default();
    for (name, value) in scope.values() {
        if name != WATCH_NAMESPACES.flag.name || scope.watch != Namespaces::All {
            values.set(name, value);
        }
    }
    values
}

fn operator_in(deployment: &Deployment) -> Option<(&Deployment, &PodSpec, &Container)> {
    let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
    Some((deployment, pod, pod.containers.iter().find(|container| container.name == CONTAINER)?))
}

/// The settings that a Deployment passes to its operator.
fn deployed(
    known: &[&Flag],
    deployment: &Deployment,
    pod: &PodSpec,
    container: &Container,
) -> Values {
    let arguments = container.args.iter().flatten().map(String::as_str);
    let mut values = flags::only(known, Values::among(known, arguments), is_recorded);
    if let Some(image) = &container.image {
        values.set(IMAGE.flag.name, image);
    }
    if let Some(replicas) = deployment.spec.as_ref().and_then(|spec| spec.replicas) {
        values.set(REPLICAS.flag.name, replicas);
    }
    let limits = container.resources.as_ref().and_then(|resources| resources.limits.as_ref());
    if let Some(limit) = limits.and_then(|limits| limits.get("memory")) {
        values.set(MEMORY_LIMIT.flag.name, &limit.0);
    }
    for flag in known {
        match flag.passing {
            Passing::Variable(name) => {
                if let Some(text) = plain_value(container, name).filter(|text| !text.is_empty()) {
                    values.set(flag.name, text);
                }
            }
            Passing::File(file) => {
                if let Some((object, key)) =
                    mounted(file, pod).or_else(|| in_variable(file, container))
                {
                    values.set(flag.name, object);
                    file.key_flag.inspect(|key_flag| values.set(key_flag.name, key));
                }
            }
            _ => {}
        }
    }
    values
}

/// The Secret or ConfigMap from which `pod` mounts `file`, and the key there.
fn mounted<'a>(file: &MountedFile, pod: &'a PodSpec) -> Option<(&'a str, &'a str)> {
    let volume = pod.volumes.iter().flatten().find(|volume| volume.name == file.volume)?;
    let (object, items) = match (&volume.secret, &volume.config_map) {
        (Some(secret), _) => (secret.secret_name.as_ref()?, &secret.items),
        (None, config_map) => config_map.as_ref().map(|source| (&source.name, &source.items))?,
    };
    Some((object, items.iter().flatten().next().map_or(file.name, |item| &item.key)))
}

fn in_variable<'a>(file: &MountedFile, container: &'a Container) -> Option<(&'a str, &'a str)> {
    let source =
        variable(container, file.variable?)?.value_from.as_ref()?.secret_key_ref.as_ref()?;
    Some((&source.name, &source.key))
}

fn plain_value<'a>(container: &'a Container, name: &str) -> Option<&'a str> {
    let variable = variable(container, name)?;
    variable.value_from.is_none().then(|| variable.value.as_deref().unwrap_or_default())
}

fn variable<'a>(container: &'a Container, name: &str) -> Option<&'a EnvVar> {
    container.env.iter().flatten().rfind(|variable| variable.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{ALL, given};
    use crate::wanted;

    const EVERYTHING: &str = "--name=n --namespace=ns --hub-id=h --rbac-scope=cluster \
        --modules=secrets,peering-consumer,peering-provider,packages --watch-namespaces=a,b \
        --inventory-namespaces=f --delegate-accounts= --token-audiences=z,y --injectable-kinds=k \
        --slice-role=r --platform-namespaces=a --image=i:1 --replicas=3 --allowed-hosts=*.example,v:8200 --log-level=debug \
        --removal-delay=2h --connect-token-secret=t --connect-token-key=k --connect-ca-secret=c \
        --connect-host=https://op.example --default-token-namespaces=* --polling-interval=5 \
        --auto-restart --enable-annotations --allow-empty-values --cluster-id=c --key-type=ecdsa \
        --advertise-address=https://a.example --advertise-ca-configmap=m --tenant-ceiling=cpu=8,pods=9 \
        --slice-defaults=cpu=1 --certificate-lifetime=12h --repository-interval=90s \
        --memory-limit=2Gi --namespace-memory-budget=1 --total-memory-budget=2 \
        --namespace-source-budget=3 --namespace-read-budget=4 --function=a=/a --function=b=/b,c";

    fn objects(flags: &Values) -> (Instance, Vec<Object>) {
        let (scope, objects) = wanted::from_flags(&ALL, flags).unwrap();
        (Instance::of(&scope), objects)
    }

    fn variables(objects: &mut [Object]) -> &mut Vec<EnvVar> {
        let Some(Object::Deployment(deployment)) = objects.last_mut() else { unreachable!() };
        let pod = deployment.spec.as_mut().unwrap().template.spec.as_mut().unwrap();
        pod.containers[0].env.as_mut().unwrap()
    }

    fn read(instance: &Instance, objects: &[Object]) -> Values {
        Recorded::among(&ALL, instance, objects, &HubFlags::default()).unwrap().unwrap().flags
    }

    #[test]
    fn every_flag_is_read_back_from_a_deployment_with_no_record_of_its_settings() {
        let (instance, objects) = objects(&given(EVERYTHING));
        assert_eq!(read(&instance, &objects), given(EVERYTHING));
    }

    #[test]
    fn every_flag_outlives_the_deployment() {
        let flags = given(&format!("{EVERYTHING} --skip-crds=onepassword.com"));
        let (instance, mut objects) = objects(&flags);
        record(&flags::all(&ALL), &flags, &mut objects).unwrap();
        objects.retain(|object| !matches!(object, Object::Deployment(_)));
        assert_eq!(read(&instance, &objects), flags);
    }

    #[test]
    fn a_selector_is_kept_until_it_is_reset() {
        let (instance, installed) = objects(&given("--image=i --watch-selector=team,shard=a"));
        let known = flags::all(&ALL);
        let selector = |kept: Values| {
            let merged = flags::merge(&known, &given("--image=j"), kept).unwrap();
            let (scope, _) = wanted::from_flags(&ALL, &merged).unwrap();
            scope.watch_selector().map(|selector| selector.to_string())
        };
        let recorded = read(&instance, &installed);
        assert_eq!(selector(recorded.clone()).as_deref(), Some("team,shard=a"));
        assert_eq!(selector(flags::reset(recorded, &["watch-selector".to_owned()])), None);
    }

    #[test]
    fn a_memory_limit_is_read_back_only_if_it_was_chosen() {
        for (more, is_chosen) in
            [("", false), ("--modules=packages", false), ("--memory-limit=1Gi", true)]
        {
            let flags = given(&format!("--image=i {more}"));
            let (instance, mut objects) = objects(&flags);
            record(&flags::all(&ALL), &flags, &mut objects).unwrap();
            assert_eq!(read(&instance, &objects).has("memory-limit"), is_chosen, "{more}");
        }
    }

    #[test]
    fn a_token_that_is_passed_as_a_variable_is_kept() {
        let first = "--image=i --inventory-namespaces=f";
        let (instance, mut objects) = objects(&given(first));
        let token = "{name: OP_CONNECT_TOKEN, valueFrom: {secretKeyRef: {name: t, key: k}}}";
        variables(&mut objects).push(serde_saphyr::from_str(token).unwrap());
        let expected = given(&format!("{first} --connect-token-secret=t --connect-token-key=k"));
        assert_eq!(read(&instance, &objects), expected);
    }

    #[test]
    fn an_edited_watch_list_is_kept_only_within_the_bindings() {
        let cases = [
            ("cluster", "a,b,c", &["a", "b", "c"][..]),
            ("auto", "a", &["a"]),
            ("auto", "a,b,c", &["a", "b"]),
            ("auto", "", &["a", "b"]),
        ];
        for (rbac, edit, expected) in cases {
            let flags = given(&format!("--image=i --watch-namespaces=a,b --rbac-scope={rbac}"));
            let (instance, mut objects) = objects(&flags);
            variables(&mut objects)[0].value = Some(edit.into());
            let recorded =
                Recorded::among(&ALL, &instance, &objects, &HubFlags::default()).unwrap().unwrap();
            assert_eq!(recorded.scope.watch, Namespaces::or_all(expected), "{rbac} {edit}");
        }
    }
}
