//! From what is wanted and what is there to the steps between them, with no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::installed::NAME_LABEL;

use crate::crds::{self, ForeignCrds};
use crate::error::PlanError;
use crate::object::Object;
use crate::owner::{self, Instance, Owner};

/// What a cluster holds.
#[derive(Debug, Default)]
pub struct Observed {
    /// The objects that bear a wanted one's name or the instance's label, and the ServiceAccounts
    /// of any other instance in its namespace.
    pub objects: Vec<Object>,
    /// The namespaces in which objects can be created.
    pub namespaces: BTreeSet<String>,
}

/// What to do, and what the user should know about what is not done.
#[derive(Debug, Default)]
pub struct Plan {
    /// The writes, in order.
    pub steps: Vec<Step>,
    /// One sentence for each thing left undone.
    pub notes: Vec<String>,
}

/// One write.
#[derive(Debug)]
pub struct Step {
    /// How to write.
    pub action: Operation,
    /// What to write, or to delete.
    pub object: Object,
}

/// A way to write an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Create it.
    Create,
    /// Make it match, which may change nothing.
    Update,
    /// Delete it, unless it has changed since it was observed.
    Delete,
}

/// The plan that makes `instance` consist of `wanted`, which is in the order of application.
pub fn install(
    instance: &Instance,
    wanted: &[Object],
    observed: &Observed,
    foreign_crds: ForeignCrds,
    hub: &HubFlags,
) -> Result<Plan, PlanError> {
    check_name(instance, &observed.objects)?;
    check_namespace(instance, &observed.objects)?;

    let mut plan = Plan::default();
    let mut unwanted: BTreeMap<_, _> =
        observed.objects.iter().map(|object| (object.id(), object)).collect();
    for object in wanted {
        let namespace = object.key().namespace;
        let elsewhere = !namespace.is_empty() && namespace != instance.namespace;
        match (object, unwanted.remove(&object.id())) {
            (_, None) if elsewhere && !observed.namespaces.contains(&namespace) => {
                plan.notes.push(how_to_bind_later(instance, object));
            }
            (_, None) => plan.push(Operation::Create, object),
            (Object::Namespace(_), Some(_)) => {}
            (Object::Crd(crd), Some(Object::Crd(found))) => {
                plan.update_crd(crd, found, foreign_crds)?
            }
            (Object::ClusterRole(_), Some(found)) if !instance.owns(object.meta()) => {
                plan.update_shared(object, found)
            }
            (_, Some(found)) if instance.owns(found.meta()) => plan.update(object, found),
            // It may be the binding from Git; and if not, one tenant must not block an install.
            (_, Some(found)) if elsewhere => plan.notes.push(format!(
                "{found} belongs to {} and is left as it is; if it does not bind this instance, \
                 delete it and install again",
                Owner::of(found.meta())
            )),
            (_, Some(found)) => return Err(taken(found)),
        }
    }

    let stale: Vec<_> =
        unwanted.into_values().filter(|object| instance.owns(object.meta())).collect();
    if let Some(Object::Deployment(running)) =
        stale.iter().find(|object| matches!(object, Object::Deployment(_)))
    {
        return Err(image_left_out(instance, running, hub));
    }
    plan.remove(stale);
    Ok(plan)
}

/// The plan that removes what `instance` owns among `observed`.
pub fn uninstall(instance: &Instance, observed: &[Object]) -> Result<Plan, PlanError> {
    check_name(instance, observed)?;
    let mut plan = Plan::default();
    plan.remove(observed.iter().filter(|object| instance.owns(object.meta())).collect());
    if plan.steps.is_empty() {
        plan.notes.push(format!("no instance called {} is installed", instance.name));
    }
    Ok(plan)
}

/// Refuses to install with defaults over an instance that has lost its ServiceAccount, and with it
/// the record of its scope.
pub fn check_record(instance: &Instance, observed: &[Object]) -> Result<(), PlanError> {
    let is_left =
        |object: &Object| matches!(object, Object::ClusterRole(_)) && instance.owns(object.meta());
    if !observed.iter().any(is_left) {
        return Ok(());
    }
    let Instance { name, namespace } = instance;
    Err(PlanError(format!(
        "instance {name} has lost ServiceAccount {namespace}/{name}, which recorded its flags; pass \
         all the flags that it had, and --reset"
    )))
}

impl Plan {
    fn push(&mut self, action: Operation, object: &Object) {
        self.steps.push(Step { action, object: object.clone() });
    }

    fn update(&mut self, wanted: &Object, found: &Object) {
        if wanted.role() == found.role() {
            self.push(Operation::Update, wanted);
        } else {
            // A binding's role cannot be changed.
            self.push(Operation::Delete, found);
            self.push(Operation::Create, wanted);
        }
    }

    fn update_shared(&mut self, wanted: &Object, found: &Object) {
        if owner::is_managed(found.meta()) {
            return self.push(Operation::Update, wanted);
        }
        self.notes.push(format!(
            "{found} belongs to {} and is left as it is, so peers get what it grants; to use \
             Lanyard's, delete it and install again",
            Owner::of(found.meta())
        ));
    }

    fn update_crd(
        &mut self,
        wanted: &CustomResourceDefinition,
        found: &CustomResourceDefinition,
        foreign_crds: ForeignCrds,
    ) -> Result<(), PlanError> {
        if crds::is_from_gateway_api(found) {
            self.notes.push(format!(
                "CRD {} is the Gateway API's and is left as it is",
                found.name_any()
            ));
        } else if foreign_crds.allows_replacing(found) {
            self.push(Operation::Update, &Object::Crd(crds::replacement(wanted, found)?));
        } else {
            self.notes.push(format!(
                "CRD {} belongs to {} and is left as it is; --take-over-crds replaces it",
                found.name_any(),
                Owner::of(&found.metadata)
            ));
        }
        Ok(())
    }

    fn remove(&mut self, mut objects: Vec<&Object>) {
        objects.sort_by_key(|object| Reverse(object.stage()));
        objects.into_iter().for_each(|object| self.push(Operation::Delete, object));
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.action {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        };
        write!(f, "{verb} {}", self.object)
    }
}

/// Only cluster-scoped objects count, since a tenant can put any label on its own.
fn check_name(instance: &Instance, observed: &[Object]) -> Result<(), PlanError> {
    let metas = observed.iter().map(Object::meta).filter(|meta| meta.namespace.is_none());
    for meta in metas.filter(|meta| owner::label(meta, NAME_LABEL) == Some(&instance.name)) {
        let owner = Owner::of(meta);
        let fix = match &owner {
            Owner::Helm(_) => "manage it with helm".to_owned(),
            Owner::Instance(other) if other != instance => {
                format!("pass --namespace {}", other.namespace)
            }
            Owner::Instance(_) | Owner::Stranger => continue,
        };
        return Err(PlanError(format!(
            "the name {} belongs to {owner}; {fix}, or choose another --name",
            instance.name
        )));
    }
    Ok(())
}

/// Two instances in one namespace could read each other's cluster credentials.
fn check_namespace(instance: &Instance, observed: &[Object]) -> Result<(), PlanError> {
    let accounts = observed.iter().filter(|object| matches!(object, Object::ServiceAccount(_)));
    let mut names = accounts
        .filter(|account| account.key().namespace == instance.namespace)
        .filter_map(|account| owner::label(account.meta(), NAME_LABEL));
    match names.find(|name| *name != instance.name) {
        None => Ok(()),
        Some(other) => Err(PlanError(format!(
            "namespace {} belongs to instance {other}; give each instance a --namespace of its own",
            instance.namespace
        ))),
    }
}

fn taken(found: &Object) -> PlanError {
    let owner = Owner::of(found.meta());
    PlanError(format!("{found} exists and belongs to {owner}; remove it, or choose another --name"))
}

fn image_left_out(instance: &Instance, running: &Deployment, hub: &HubFlags) -> PlanError {
    let Instance { name, namespace } = instance;
    let pod = running.spec.as_ref().and_then(|spec| spec.template.spec.as_ref());
    let image = pod.and_then(|pod| pod.containers.first()?.image.as_deref()).unwrap_or("IMAGE");
    PlanError(format!(
        "instance {name} has a Deployment, but --reset drops --image; pass --image {image} to keep \
         it, or first run {}",
        hub.kubectl(&format!("delete deployment {name} -n {namespace}"))
    ))
}

fn how_to_bind_later(instance: &Instance, binding: &Object) -> String {
    let Key { namespace, name: role } = binding.key();
    format!(
        "namespace {namespace} does not exist, so it is not bound; once it does, install again, or \
         give it a RoleBinding of ClusterRole {role} to ServiceAccount {}/{}",
        instance.namespace, instance.name
    )
}

#[cfg(test)]
mod tests;
