//! Slices, on the consumer and on the provider.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Pod, ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Api;
use lanyard_api::liqo::ResourceSlice;
use lanyard_peering::names::{self, SLICE_OBJECTS};
use lanyard_sandbox::Cluster;

use crate::example::HUB_ID;
use crate::slice;
use crate::soak::model::{ClusterName, Model, slice_name};
use crate::soak::names::PROVIDER;
use crate::soak::world::World;

/// Succeeds if each slice that is asked for works, and each that is not has been taken away.
pub async fn check(world: &World<'_>, model: &Model) -> Result<()> {
    for (index, cpu) in model.slices.into_iter().enumerate() {
        let name = slice_name(index);
        let checked = check_slice(world, &name, cpu).await;
        checked.with_context(|| format!("the slice {name} is to have {cpu:?} processors"))?;
    }
    Ok(())
}

async fn check_slice(world: &World<'_>, name: &str, cpu: Option<u32>) -> Result<()> {
    let (hub, east) = (world.client(ClusterName::Hub), world.client(ClusterName::East));
    let [here, there] = [PROVIDER, HUB_ID].map(names::tenant_namespace);
    let slice_namespace = names::slice_namespace(HUB_ID, name);

    let quota = Api::<ResourceQuota>::namespaced(east.clone(), &slice_namespace)
        .get_opt(SLICE_OBJECTS)
        .await?;
    let allowed = quota.and_then(|quota| quota.status?.hard?.remove("cpu"));
    let allowed = allowed.map_or("0".into(), |amount| amount.0);
    ensure!(allowed == cpu.unwrap_or_default().to_string(), "its quota allows {allowed}");

    let copy = Api::<ResourceSlice>::namespaced(east.clone(), &there).get_opt(name).await?;
    let binding =
        Api::<RoleBinding>::namespaced(east, &slice_namespace).get_opt(SLICE_OBJECTS).await?;
    let secret = names::kubeconfig_secret(&names::slice_identity(name));
    let secret = Api::<Secret>::namespaced(hub.clone(), &here).get_opt(&secret).await?;
    let found = [copy.is_some(), binding.is_some(), secret.is_some()];
    ensure!(
        found == [cpu.is_some(); 3],
        "whether it has a copy, a binding and a kubeconfig: {found:?}"
    );

    let Some(secret) = secret else { return Ok(()) };
    let original = Api::<ResourceSlice>::namespaced(hub, &here).get(name).await?;
    ensure!(slice::is_accepted(&original), "it is not accepted");
    let granted = |slice: Option<ResourceSlice>| Some(slice?.status?.resources);
    ensure!(granted(Some(original)) == granted(copy), "the two sides show different amounts");
    let client = Cluster::client_from(slice::kubeconfig(&secret).unwrap_or_default()).await?;
    ensure!(
        client.default_namespace() == slice_namespace,
        "its kubeconfig is for another namespace"
    );
    let pods = Api::<Pod>::default_namespaced(client).list(&Default::default()).await;
    pods.map(drop).context("its kubeconfig does not work")
}
