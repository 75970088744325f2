//! Taking a test's instance off the shared clusters.

use std::fmt::Debug;
use std::thread;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use lanyard_sandbox::Cluster;
use serde::de::DeserializeOwned;

use super::{EAST, HUB, WEST};

/// Deletes an instance's policies, roles and bindings from the shared clusters when it is dropped,
/// whether or not the test has passed.
///
/// The API server evaluates every policy on every write, and `install`, `doctor`, `explain` and
/// `map` read every instance. So each one that stayed would slow all later tests.
#[must_use = "the instance goes as soon as this is dropped"]
pub struct Cleanup(String);

impl Cleanup {
    /// For the instance `name`, which no other test may use on any hub.
    pub fn of(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // The test's own runtime cannot run anything while its thread is here.
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(remove(&self.0))
        };
        if let Ok(Err(error)) = thread::scope(|scope| scope.spawn(run).join()) {
            eprintln!("cannot clean up after instance {}: {error:#}", self.0);
        }
    }
}

async fn remove(instance: &str) -> Result<()> {
    if let Some(hub) = HUB.get() {
        remove_from_hub(hub, instance).await?;
    }
    for member in [EAST.get(), WEST.get()].into_iter().flatten() {
        let client = member.client()?;
        delete_for_account::<ValidatingAdmissionPolicyBinding>(&client, instance).await?;
        delete_for_account::<ValidatingAdmissionPolicy>(&client, instance).await?;
    }
    Ok(())
}

async fn remove_from_hub(hub: &Cluster, instance: &str) -> Result<()> {
    let client = hub.client()?;
    let labelled = ListParams::default().labels(&format!("lanyard.dev/install={instance}"));
    // Commands find an instance by its ClusterRoles, so with these gone none sees half of it.
    delete_all::<ClusterRole>(&client, &labelled).await?;
    delete_all::<ClusterRoleBinding>(&client, &labelled).await?;
    delete_all::<ValidatingAdmissionPolicyBinding>(&client, &labelled).await?;
    delete_all::<ValidatingAdmissionPolicy>(&client, &labelled).await?;
    for binding in Api::<RoleBinding>::all(client.clone()).list_metadata(&labelled).await? {
        let namespace = binding.namespace().unwrap_or_default();
        let bindings = Api::<RoleBinding>::namespaced(client.clone(), &namespace);
        bindings.delete(&binding.name_any(), &Default::default()).await?;
    }
    Ok(())
}

async fn delete_all<K>(client: &Client, selection: &ListParams) -> Result<()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    Api::<K>::all(client.clone()).delete_collection(&Default::default(), selection).await?;
    Ok(())
}

/// `cluster add` names its objects `<purpose>.<instance>.<hub ID>`.
async fn delete_for_account<K>(client: &Client, instance: &str) -> Result<()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let api = Api::<K>::all(client.clone());
    for name in api.list_metadata(&Default::default()).await?.iter().map(ResourceExt::name_any) {
        if name.split('.').nth(1) == Some(instance) {
            api.delete(&name, &Default::default()).await?;
        }
    }
    Ok(())
}
