//! The flags that an installed instance has, read back from its objects. No I/O.
//!
//! The ServiceAccount records them. The Deployment has the last word on its own settings, so that
//! an edit with kubectl is kept, and so is an instance whose ServiceAccount records only its scope.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Container, PodSpec, ServiceAccount};
use kube::ResourceExt;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope};

use super::deployment::{CONTAINER, WATCH_VARIABLE, value_of};
use super::flags::Flags;
use super::object::Object;
use super::owner::Instance;
use super::plan::Refusal;
use super::wanted::commas;
use super::{onepassword, peering, scope_arguments, scope_of};

/// The flags beyond the scope, as JSON.
const SETTINGS: &str = "lanyard.dev/settings";

/// How an instance is installed.
pub struct Recorded {
    /// Its scope.
    pub scope: Scope,
    /// The flags that give that scope and its other settings.
    pub flags: Flags,
}

impl Recorded {
    /// What `instance` has recorded among `objects`, if its ServiceAccount is one of them.
    pub fn among(instance: &Instance, objects: &[Object]) -> Result<Option<Self>, Refusal> {
        let Some(account) = account(instance, objects) else { return Ok(None) };
        let deployment = objects.iter().find_map(|object| match object {
            Object::Deployment(it) if instance.owns(&it.metadata) => Some(it),
            _ => None,
        });
        let (mut scope, mut settings) = (scope_of(account), settings_of(account)?);
        if let Some((deployment, pod, container)) = deployment.and_then(operator_in) {
            settings = settings.overlaid(deployed(deployment, pod, container));
            let edited = value_of(container, WATCH_VARIABLE).map(|it| it.split(','));
            // An edit that reaches past the bindings has never been in force.
            let edited = edited.map(Namespaces::or_all).filter(|it| scope.bound().covers(it));
            scope.watch = edited.unwrap_or(scope.watch);
        }
        let flags = flags_of(&scope).overlaid(settings).without_defaults();
        Ok(Some(Self { scope, flags }))
    }
}

/// The ServiceAccount of `instance`.
pub fn account<'a>(instance: &Instance, objects: &'a [Object]) -> Option<&'a ServiceAccount> {
    objects.iter().find_map(|object| match object {
        Object::ServiceAccount(it) if instance.owns(&it.metadata) => Some(it),
        _ => None,
    })
}

/// Records `flags` on the ServiceAccount among `objects`, which already has their scope.
pub fn record(flags: &Flags, objects: &mut [Object]) -> serde_json::Result<()> {
    let mut settings = flags.clone().beyond_scope().without_defaults();
    settings.unset(peering::LOCAL_FLAG);
    let account = objects.iter_mut().find(|it| matches!(it, Object::ServiceAccount(_)));
    if let Some(account) = account.filter(|_| !settings.is_empty()) {
        let annotations = account.meta_mut().annotations.get_or_insert_default();
        annotations.insert(SETTINGS.into(), serde_json::to_string(&settings)?);
    }
    Ok(())
}

fn settings_of(account: &ServiceAccount) -> Result<Flags, Refusal> {
    let Some(json) = account.annotations().get(SETTINGS) else { return Ok(Flags::default()) };
    serde_json::from_str(json).map_err(|_| {
        let Key { namespace, name } = Key::of(account);
        Refusal(format!(
            "the recorded flags of instance {name} cannot be read; remove them with `kubectl \
             annotate serviceaccount {name} -n {namespace} {SETTINGS}-`, and install again"
        ))
    })
}

fn flags_of(scope: &Scope) -> Flags {
    let mut flags = Flags::among(scope_arguments(scope).iter().map(String::as_str));
    flags.set("slice-role", &scope.slice_role);
    if let Some(id) = &scope.hub_id {
        flags.set("hub-id", id);
    }
    if let Namespaces::Only(names) = &scope.watch {
        flags.set("watch-namespaces", commas(names));
    }
    flags
}

fn operator_in(deployment: &Deployment) -> Option<(&Deployment, &PodSpec, &Container)> {
    let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
    Some((deployment, pod, pod.containers.iter().find(|it| it.name == CONTAINER)?))
}

fn deployed(deployment: &Deployment, pod: &PodSpec, container: &Container) -> Flags {
    let mut flags =
        Flags::among(container.args.iter().flatten().map(String::as_str)).beyond_scope();
    if let Some(image) = &container.image {
        flags.set("image", image);
    }
    if let Some(replicas) = deployment.spec.as_ref().and_then(|spec| spec.replicas) {
        flags.set("replicas", replicas);
    }
    onepassword::read_back(pod, container, &mut flags);
    peering::read_back(pod, &mut flags);
    flags
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::EnvVar;

    use super::*;
    use crate::install::flags::tests::given;

    const EVERYTHING: &str = "--name=n --namespace=ns --hub-id=h --rbac-scope=cluster \
        --modules=secrets,peering-consumer,peering-provider,packages --watch-namespaces=a,b \
        --inventory-namespaces=f --delegate-accounts= --token-audiences=z,y --injectable-kinds=k \
        --slice-role=r --image=i:1 --replicas=3 --allowed-hosts=*.example,v:8200 --log-level=debug \
        --removal-delay=2h --connect-token-secret=t --connect-token-key=k --connect-ca-secret=c \
        --connect-host=https://op.example --default-token-namespaces=* --polling-interval=5 \
        --auto-restart --enable-annotations --allow-empty-values --cluster-id=c --key-type=ecdsa \
        --advertise-address=https://a.example --advertise-ca-configmap=m --tenant-ceiling=cpu=8,pods=9 \
        --slice-defaults=cpu=1 --certificate-lifetime=12h --repository-interval=90s \
        --function=a=/a --function=b=/b,c";

    fn objects(flags: &Flags) -> (Instance, Vec<Object>) {
        let (scope, objects) = flags.contents().unwrap().objects().unwrap();
        (Instance::of(&scope), objects)
    }

    fn variables(objects: &mut [Object]) -> &mut Vec<EnvVar> {
        let Some(Object::Deployment(deployment)) = objects.last_mut() else { unreachable!() };
        let pod = deployment.spec.as_mut().unwrap().template.spec.as_mut().unwrap();
        pod.containers[0].env.as_mut().unwrap()
    }

    fn read(instance: &Instance, objects: &[Object]) -> Flags {
        Recorded::among(instance, objects).unwrap().unwrap().flags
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
        record(&flags, &mut objects).unwrap();
        objects.retain(|it| !matches!(it, Object::Deployment(_)));
        assert_eq!(read(&instance, &objects), flags);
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
            let recorded = Recorded::among(&instance, &objects).unwrap().unwrap();
            assert_eq!(recorded.scope.watch, Namespaces::or_all(expected), "{rbac} {edit}");
        }
    }
}
