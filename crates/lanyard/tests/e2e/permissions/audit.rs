//! One instance's installed roles and its requests, both as the API server has them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::{Result, ensure};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding, Subject};
use kube::api::Patch;
use kube::{Api, Resource, ResourceExt};
use lanyard_runtime::scope::Namespaces;
use lanyard_sandbox::{AuditEvent, Cluster, Instance, wait};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::comparison::{Action, Role, Usage, compare, succeeded};
use crate::fleet::{self, EVENTUALLY};

pub struct Audit<'a> {
    cluster: &'a Cluster,
    user: String,
    pub roles: Vec<Role>,
    /// Uses of the verbs that the server checks on the side, and that no request has.
    pub implied: Vec<Usage>,
}

impl<'a> Audit<'a> {
    /// Reads every role that the instance's ServiceAccount is bound to, which must be just `parts`.
    pub async fn of(cluster: &'a Cluster, instance: &Instance<'_>, parts: &[&str]) -> Result<Self> {
        let is_operator = |subject: &Subject| {
            subject.name == instance.name()
                && subject.namespace.as_deref() == Some(instance.namespace())
        };
        // A role with no namespace listed is bound cluster-wide.
        let mut bound = BTreeMap::<String, Vec<String>>::new();
        for binding in all::<RoleBinding>(cluster).await? {
            if binding.subjects.iter().flatten().any(is_operator) {
                bound.entry(binding.role_ref.name).or_default().extend(binding.metadata.namespace);
            }
        }
        for binding in all::<ClusterRoleBinding>(cluster).await? {
            if binding.subjects.iter().flatten().any(is_operator) {
                bound.insert(binding.role_ref.name, Vec::new());
            }
        }
        let expected = parts.iter().map(|part| format!("{}:{part}", instance.name()));
        ensure!(bound.keys().cloned().eq(expected), "it is bound to {bound:?}");

        let mut audit = Self { cluster, user: instance.user(), roles: vec![], implied: vec![] };
        for (name, namespaces) in bound {
            let actions = audit.actions_of(&name).await?;
            let bound = Namespaces::or_all(namespaces);
            audit.roles.push(Role { name, bound, actions });
        }
        Ok(audit)
    }

    /// All that the ClusterRole `name` grants.
    pub async fn actions_of(&self, name: &str) -> Result<BTreeSet<Action>> {
        let role = Api::<ClusterRole>::all(self.cluster.client()?).get(name).await?;
        let actions = Action::granted_by(&role.rules.unwrap_or_default());
        ensure!(!actions.is_empty(), "{name} grants nothing");
        Ok(actions)
    }

    /// The objects that are there now, and on which the operator has used `verb` with success.
    pub async fn written<K: Listed>(
        &self,
        verb: &str,
        subresource: Option<&str>,
    ) -> Result<Vec<K>> {
        let mut writes = self.requests()?;
        writes.retain(|request| {
            succeeded(request)
                && (&*request.verb, request.subresource.as_deref()) == (verb, subresource)
                && request.group == K::group(&())
                && request.resource.as_deref() == Some(&K::plural(&()))
        });
        let mut objects = all::<K>(self.cluster).await?;
        objects.retain(|object| {
            writes.iter().any(|request| {
                request.name == object.meta().name && request.namespace == object.namespace()
            })
        });
        Ok(objects)
    }

    /// The refusals so far, and the permissions that have not been used yet.
    pub fn findings(&self) -> Result<Vec<String>> {
        Ok(compare(&self.roles, &self.requests()?, &self.implied))
    }

    /// Waits until every permission has been used. One refusal is enough to fail.
    pub async fn agrees(&self) -> Result<()> {
        wait::until(&format!("{} to use each permission", self.user), EVENTUALLY, async || {
            let findings = self.findings()?;
            ensure!(findings.is_empty(), "\n{}", findings.join("\n"));
            Ok(())
        })
        .await
    }

    fn requests(&self) -> Result<Vec<AuditEvent>> {
        self.cluster.requests_by(&self.user)
    }
}

/// A kind that can be listed across the cluster.
pub trait Listed: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> Listed for K {}

async fn all<K: Listed>(cluster: &Cluster) -> Result<Vec<K>> {
    Ok(Api::all(cluster.client()?).list(&Default::default()).await?.items)
}

#[tokio::test]
async fn a_missing_permission_and_a_spare_one_are_both_found() -> Result<()> {
    let hub = super::hub().await;
    let scope = ["--modules=access", "--watch-namespaces=default"];
    let instance = Instance::install(fleet::binary(), hub, "askew", &scope).await?;
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]});
    let swap = Patch::Merge(json!({"rules": [rule]}));
    Api::<ClusterRole>::all(hub.client()?)
        .patch("askew:inventory", &Default::default(), &swap)
        .await?;
    let _operator = instance.spawn(&[], &[]).await?;

    let audit = Audit::of(hub, &instance, &["hub-id", "inventory", "own", "watched"]).await?;
    wait::until("both findings", EVENTUALLY, async || {
        let found = audit.findings()?.join("\n");
        let both =
            ["refused: list /apis/multicluster.x-k8s.io/", "unused in askew:inventory: get pods"];
        ensure!(both.iter().all(|finding| found.contains(finding)), "{found}");
        Ok(())
    })
    .await
}
