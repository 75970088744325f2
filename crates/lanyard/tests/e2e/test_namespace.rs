//! Acting on and waiting for the objects of one namespace.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::status::Reported;
use lanyard_sandbox::{Cluster, wait};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::fixture::{password, ready};
use crate::fleet::EVENTUALLY;

/// A kind that lives in a namespace.
pub trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned
{
}

impl<K> Namespaced for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
{
}

/// One namespace of one cluster, as its administrator sees it.
pub struct TestNamespace<'a> {
    pub cluster: &'a Cluster,
    pub namespace: String,
    client: kube::Client,
}

impl<'a> TestNamespace<'a> {
    pub fn new(cluster: &'a Cluster, namespace: &str) -> Self {
        Self { cluster, namespace: namespace.to_owned(), client: cluster.client().unwrap() }
    }

    /// The namespace of the same name on another cluster.
    pub fn on<'b>(&self, cluster: &'b Cluster) -> TestNamespace<'b> {
        TestNamespace::new(cluster, &self.namespace)
    }

    pub fn api<K: Namespaced>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Applies an object of kind `K` with the top-level `fields`.
    pub async fn apply<K: Namespaced>(&self, name: &str, mut fields: Value) -> Result<K> {
        fields["apiVersion"] = K::api_version(&()).into();
        fields["kind"] = K::kind(&()).into();
        fields["metadata"]["name"] = name.into();
        self.patch(name, &PatchParams::apply("test").force(), Patch::Apply(fields)).await
    }

    pub async fn merge<K: Namespaced>(&self, name: &str, patch: Value) -> Result<K> {
        self.patch(name, &PatchParams::default(), Patch::Merge(patch)).await
    }

    pub async fn delete<K: Namespaced>(&self, name: &str) -> Result<()> {
        self.api::<K>().delete(name, &Default::default()).await?;
        self.in_force::<K>().await
    }

    async fn patch<K: Namespaced>(
        &self,
        name: &str,
        params: &PatchParams,
        patch: Patch<Value>,
    ) -> Result<K> {
        let object = self.api().patch(name, params, &patch).await?;
        self.in_force::<K>().await?;
        Ok(object)
    }

    /// Waits for the authorizer, if `K` is a role or a binding.
    async fn in_force<K: Namespaced>(&self) -> Result<()> {
        if K::group(&()) == RoleBinding::group(&()) {
            self.cluster.authorizer_synced().await?;
        }
        Ok(())
    }

    pub async fn secret(&self, name: &str) -> Result<Secret> {
        Ok(self.api().get(name).await?)
    }

    /// A Secret's data as text, or `None` if there is no such Secret.
    pub async fn data(&self, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        let secret: Option<Secret> = self.api().get_opt(name).await?;
        let pairs = secret.map(|secret| secret.data.unwrap_or_default().into_iter());
        Ok(pairs.map(|data| {
            data.map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into())).collect()
        }))
    }

    /// Waits until a Secret holds exactly `expected`.
    pub async fn holds(
        &self,
        name: &str,
        expected: &[(&str, &str)],
        within: Duration,
    ) -> Result<()> {
        let expected =
            expected.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        let expected = Some(expected);
        wait::until(&self.describe(name), within, async || {
            let found = self.data(name).await?;
            ensure!(found == expected, "it holds {found:?}, not {expected:?}");
            Ok(())
        })
        .await
    }

    /// Waits until a Secret holds just the password that `Fixture::rotate` wrote as `version`.
    pub async fn has_password(&self, name: &str, version: u32, within: Duration) -> Result<()> {
        self.holds(name, &[("password", &password(version))], within).await
    }

    /// Checks that a Secret holds that password now.
    pub async fn still_has_password(&self, name: &str, version: u32) -> Result<()> {
        let found = self.data(name).await?.and_then(|mut data| data.remove("password"));
        ensure!(found == Some(password(version)), "{} holds {found:?}", self.describe(name));
        Ok(())
    }

    /// Waits until every restart that a Secret's last change calls for has been done.
    pub async fn settled(&self, name: &str) -> Result<Secret> {
        self.sees(name, EVENTUALLY, |secret: &Secret| {
            !secret.annotations().contains_key("lanyard.dev/restart-pending")
        })
        .await
    }

    /// Waits until an object does not exist.
    pub async fn lacks<K: Namespaced>(&self, name: &str, within: Duration) -> Result<()> {
        wait::until(&format!("the end of {}", self.describe(name)), within, async || {
            ensure!(self.api::<K>().get_opt(name).await?.is_none(), "it exists");
            Ok(())
        })
        .await
    }

    /// Waits until `check` accepts an object.
    pub async fn sees<K: Namespaced>(
        &self,
        name: &str,
        within: Duration,
        check: impl Fn(&K) -> bool,
    ) -> Result<K> {
        wait::until(&self.describe(name), within, async || {
            let object = self.api::<K>().get(name).await?;
            ensure!(check(&object), "it is {object:#?}");
            Ok(object)
        })
        .await
    }

    /// Waits until an object's `Ready` condition gives `reason` for its present generation.
    pub async fn reports<K: Namespaced + Reported>(
        &self,
        name: &str,
        reason: &str,
        within: Duration,
    ) -> Result<K> {
        let object = self
            .sees(name, within, |object: &K| {
                condition::find(object.conditions(), READY).is_some_and(|ready| {
                    ready.reason.as_deref() == Some(reason)
                        && ready.observed_generation == object.meta().generation
                })
            })
            .await?;
        let succeeded = ["Synced", "Available"].contains(&reason);
        ensure!((ready(&object).status == ConditionStatus::True) == succeeded, "{object:?}");
        Ok(object)
    }

    /// [`TestNamespace::reports`] for a SyncedSecret.
    pub async fn synced(&self, name: &str, reason: &str, within: Duration) -> Result<SyncedSecret> {
        self.reports(name, reason, within).await
    }

    /// Applies a SyncedSecret that reads `db` through the source `vault`, with more of a `spec`.
    pub async fn ask(&self, name: &str, mut spec: Value) -> Result<SyncedSecret> {
        if spec["from"].is_null() {
            spec["from"] = json!([{"sourceRef": {"name": "vault"}, "path": "db"}]);
        }
        self.apply(name, json!({"spec": spec})).await
    }

    /// Lets the SyncedSecrets of `tenant` refer to `to` here.
    pub async fn grant(&self, tenant: &TestNamespace<'_>, to: Value) -> Result<()> {
        let from = json!([{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": tenant.namespace}]);
        let spec = json!({"spec": {"from": from, "to": [to]}});
        self.apply::<ReferenceGrant>(&tenant.namespace, spec).await.map(drop)
    }

    pub async fn withdraw(&self, tenant: &TestNamespace<'_>) -> Result<()> {
        self.delete::<ReferenceGrant>(&tenant.namespace).await
    }

    fn describe(&self, name: &str) -> String {
        format!("{}/{name} on {}", self.namespace, self.cluster.name())
    }
}
