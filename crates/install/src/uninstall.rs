//! `lanyard uninstall`.

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::installed::{instances, scope_of};
use lanyard_runtime::module::Modules;
use lanyard_runtime::{Key, Kube, Scope};

use crate::object::Object;
use crate::owner::Instance;
use crate::unserved::Handover;
use crate::{hub_id, plan, recorded, server};

/// Removes the instance that is `asked` for, unless `check` refuses its installed scope.
pub async fn uninstall(
    modules: &Modules,
    hub: &Kube,
    asked: &Scope,
    mode: Mode,
    check: impl AsyncFnOnce(&Scope) -> Result<()>,
    output: &dyn Output,
) -> Result<()> {
    let instance = Instance::of(asked);
    let remove = async |chosen: fn(&Object) -> bool| {
        let make_plan = async || {
            let mut plan = plan::uninstall(&instance, &server::labelled(hub, &instance).await?)?;
            plan.steps.retain(|step| chosen(&step.object));
            Ok(plan)
        };
        server::converge(hub, mode, make_plan, output).await
    };
    let observed = server::labelled(hub, &instance).await?;
    if plan::uninstall(&instance, &observed)?.steps.is_empty() {
        return remove(|_| true).await;
    }
    let installed =
        recorded::account(&instance, &observed).map(|account| scope_of(modules, account));
    check(installed.as_ref().unwrap_or(asked)).await?;
    let Some(installed) = installed else { return remove(|_| true).await };
    if mode == Mode::Apply {
        hub_id::keep(modules, hub, &installed).await?;
    }

    // Without its permissions, a pod that is still stopping cannot put a finalizer back. The account
    // goes last, since it tells a second try where the finalizers are.
    remove(|object| !matches!(object, Object::ServiceAccount(_))).await?;
    delete_lease(hub, &installed.key(), mode, output).await?;
    let serving = server::other_instances(modules, hub, &instance).await?;
    Handover { modules, hub, serving: &serving, mode, output }
        .remove_finalizers(&installed)
        .await?;
    remove(|object| matches!(object, Object::ServiceAccount(_))).await
}

/// Takes the modules' finalizers off the objects in the namespaces of `asked` that no instance serves.
pub async fn release_unserved(
    modules: &Modules,
    hub: &Kube,
    asked: &Scope,
    mode: Mode,
    output: &dyn Output,
) -> Result<()> {
    let serving = instances(modules, hub).await?;
    let any_module =
        Scope { modules: modules.all.iter().map(|module| module.name).collect(), ..asked.clone() };
    Handover { modules, hub, serving: &serving, mode, output }.remove_finalizers(&any_module).await
}

/// A later instance of this name must not be taken to run with the scope that is published there.
async fn delete_lease(hub: &Kube, key: &Key, mode: Mode, output: &dyn Output) -> Result<()> {
    let Some(mut lease) = hub.get::<Lease>(key).await? else { return Ok(()) };
    // A leader may renew it until the API server sees that its permissions are gone.
    lease.metadata.resource_version = None;
    if mode == Mode::Apply {
        hub.delete(&lease).await?;
    }
    Ok(output.line(&format_args!("delete Lease {key}"))?)
}
