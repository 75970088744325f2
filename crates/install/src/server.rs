//! Observing a cluster, and taking the steps of a plan on it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::bail;
use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBinding;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::installed::{NAME_LABEL, instances};
use lanyard_runtime::module::Modules;
use lanyard_runtime::{ApiError, Key, Kind, Kube, Scope, conflict};
use tokio::time::{Instant, sleep};

use crate::object::{Object, typed};
use crate::owner::Instance;
use crate::plan::{Observed, Operation, Plan, Step};

const ESTABLISH_WITHIN: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What an install of `wanted` must take into account.
pub async fn observe(
    hub: &Kube,
    instance: &Instance,
    wanted: &[Object],
) -> Result<Observed, ApiError> {
    let mut objects = labelled(hub, instance).await?;
    let seen: BTreeSet<_> = objects.iter().map(Object::id).collect();
    for object in wanted.iter().filter(|object| !seen.contains(&object.id())) {
        objects.extend(typed!(object, |_, wrap| hub.get(&object.key()).await?.map(wrap)));
    }
    let others = others(instance);
    objects.extend(list(hub, Some(&instance.namespace), &others, Object::ServiceAccount).await?);

    let namespaces = hub.list::<Namespace>(None, "").await?;
    let open =
        namespaces.iter().filter(|namespace| namespace.metadata.deletion_timestamp.is_none());
    Ok(Observed { objects, namespaces: open.map(ResourceExt::name_any).collect() })
}

/// Whether the Gateway API's admission policy is in force, which denies any CRD but its own.
pub async fn gateway_api_guards_its_crds(hub: &Kube) -> Result<bool, ApiError> {
    let key = Key::cluster_scoped("safe-upgrades.gateway.networking.k8s.io");
    Ok(hub.get::<ValidatingAdmissionPolicyBinding>(&key).await?.is_some())
}

/// The scopes of the other instances.
pub async fn other_instances(
    modules: &Modules,
    hub: &Kube,
    instance: &Instance,
) -> Result<Vec<Scope>, ApiError> {
    let mut scopes = instances(modules, hub).await?;
    scopes.retain(|scope| scope.name != instance.name);
    Ok(scopes)
}

/// The hub's namespaces, for [`Scope::served`]. They are read only if one of `scopes` has a selector.
pub async fn namespaces_for(hub: &Kube, scopes: &[&Scope]) -> Result<Vec<Namespace>, ApiError> {
    if scopes.iter().all(|scope| scope.watch_selector().is_none()) {
        return Ok(Vec::new());
    }
    hub.list(None, "").await
}

/// The label selector for the objects of all other instances.
fn others(instance: &Instance) -> String {
    format!("{NAME_LABEL},{NAME_LABEL}!={}", instance.name)
}

/// The objects, in any namespace, that are labelled with the instance's name.
pub async fn labelled(hub: &Kube, instance: &Instance) -> Result<Vec<Object>, ApiError> {
    let labels = &format!("{NAME_LABEL}={}", instance.name);
    let own = Some(instance.namespace.as_str());
    let kinds = [
        list(hub, own, labels, Object::ServiceAccount).await?,
        list(hub, None, labels, Object::Policy).await?,
        list(hub, None, labels, Object::PolicyBinding).await?,
        list(hub, None, labels, Object::ClusterRole).await?,
        list(hub, None, labels, Object::ClusterRoleBinding).await?,
        list(hub, None, labels, Object::RoleBinding).await?,
        list(hub, own, labels, Object::Deployment).await?,
    ];
    Ok(kinds.concat())
}

async fn list<K: Kind>(
    hub: &Kube,
    namespace: Option<&str>,
    labels: &str,
    wrap: fn(K) -> Object,
) -> Result<Vec<Object>, ApiError> {
    Ok(hub.list(namespace, labels).await?.into_iter().map(wrap).collect())
}

/// Prints and takes each step of a plan. Instances share CRDs, so an install that runs at the same time
/// can undo a plan, which is then made again.
pub async fn converge(
    hub: &Kube,
    mode: Mode,
    make_plan: impl AsyncFn() -> anyhow::Result<Plan>,
    output: &dyn Output,
) -> anyhow::Result<()> {
    let write = async || {
        let plan = make_plan().await?;
        for step in &plan.steps {
            if mode == Mode::Apply {
                take(hub, step).await?;
            }
            output.line(step)?;
        }
        plan.notes.iter().for_each(|note| output.note(note));
        anyhow::Ok(())
    };
    let is_conflict =
        |error: &anyhow::Error| error.downcast_ref().is_some_and(conflict::is_conflict);
    conflict::retry_if(conflict::COMMAND_ATTEMPTS, is_conflict, |_| write()).await
}

async fn take(hub: &Kube, step: &Step) -> Result<(), ApiError> {
    match (step.action, &step.object) {
        // CRDs are shared, so each write is conditional on what was observed.
        (Operation::Create, Object::Crd(crd)) => hub.create(crd).await.map(drop),
        (Operation::Update, Object::Crd(crd)) => hub.replace(crd).await.map(drop),
        // Applying from the start is what lets a later install drop a field.
        (Operation::Create | Operation::Update, object) => {
            typed!(object, |typed| hub.apply(typed).await.map(drop))
        }
        (Operation::Delete, object) => typed!(object, |typed| hub.delete(typed).await),
    }
}

/// Waits until the API server serves each CRD among `objects`.
pub async fn wait_for_crds(hub: &Kube, objects: &[Object], flags: &HubFlags) -> anyhow::Result<()> {
    let deadline = Instant::now() + ESTABLISH_WITHIN;
    for crd in objects.iter().filter(|object| matches!(object, Object::Crd(_))).map(Object::key) {
        while !is_established(hub, &crd).await? {
            if Instant::now() >= deadline {
                bail!(
                    "CRD {crd} is not established; {} says why",
                    flags.kubectl(&format!("describe crd {crd}"))
                );
            }
            sleep(POLL_INTERVAL).await;
        }
    }
    Ok(())
}

async fn is_established(hub: &Kube, key: &Key) -> Result<bool, ApiError> {
    let crd = hub.get::<CustomResourceDefinition>(key).await?;
    let conditions = crd.and_then(|crd| crd.status?.conditions).unwrap_or_default();
    Ok(conditions
        .iter()
        .any(|condition| condition.type_ == "Established" && condition.status == "True"))
}
