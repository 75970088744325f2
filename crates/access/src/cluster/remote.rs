//! The other cluster, reached as its administrator.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding};
use kube::{Config, ResourceExt};
use lanyard_api::multicluster::Endpoint;
use lanyard_net::pem;
use lanyard_runtime::command::Output;
use lanyard_runtime::text::commas;
use lanyard_runtime::{Key, Kind, Kube, cluster_uid};

use crate::enrolment::{
    ARGO_RESTARTS_ROLE, Account, Enrolment, EnrolmentRequest, RESTARTS_ROLE, RemotePermissions,
    access_namespace,
};
use crate::kubeconfig::{self, cluster_of, context_named};
use crate::validate::check_endpoint;

/// An administrator's kubeconfig for a cluster. Its credential is used once and not stored.
#[derive(Clone, Debug)]
pub struct RemoteKubeconfig {
    /// The one file to read.
    pub path: PathBuf,
    /// Without it, the file's current context.
    pub context: Option<String>,
}

/// What to do about a namespace that is asked for and does not exist on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingNamespaces {
    /// Stop, since the name may be a typo.
    Refuse,
    /// Create it.
    Create,
}

/// Whether the hub has a cluster already.
#[derive(Clone, Copy, PartialEq)]
pub enum Membership {
    New,
    Known,
}

/// A cluster that answers, at an address to which a token may be sent.
pub struct RemoteCluster {
    /// A client with the administrator's credential.
    pub kube: Kube,
    /// How the administrator reaches it.
    pub config: Config,
    /// The same without the administrator, this machine's files and its environment.
    pub endpoint: Endpoint,
    /// The UID of its `kube-system`.
    pub id: String,
}

/// What is to be done on a cluster.
pub struct RemotePlan {
    /// The enrolment without the namespaces that are `gone`.
    pub bound: Enrolment,
    /// The ClusterRoles to apply.
    roles: Vec<ClusterRole>,
    /// The namespaces to create.
    create: BTreeSet<String>,
    /// The namespaces that were bound earlier, and no longer exist.
    gone: BTreeSet<String>,
    /// The bindings that the account gains, each as its kind and key.
    added: Vec<String>,
    /// The bindings to delete.
    stale: Vec<RoleBinding>,
    stale_cluster_wide: Vec<ClusterRoleBinding>,
    /// Whether the account stays bound in all namespaces, though the hub does not say so.
    is_wider_than_recorded: bool,
}

impl RemotePlan {
    pub fn warn(&self, output: &dyn Output) {
        if !self.gone.is_empty() {
            let gone = commas(&self.gone);
            output.warning(&format!(
                "the cluster no longer has the namespace {gone}; to drop it, add \
                 --remove-namespaces {gone}"
            ));
        }
        if self.is_wider_than_recorded {
            output.warning(
                &"the account is bound in all namespaces, as after an interrupted run, but the hub \
                  does not record that; run this again with --all-namespaces to keep it, or with \
                  --all-namespaces=false to end it",
            );
        }
    }

    /// The namespaces that are created and the bindings that come and go, under a heading.
    pub fn describe(&self) -> String {
        let created = self.create.iter().map(|name| format!("  + Namespace {name}\n"));
        let added = self.added.iter().map(|binding| format!("  + {binding}\n"));
        let deleted = self.stale.iter().map(label).chain(self.stale_cluster_wide.iter().map(label));
        let deleted = deleted.map(|binding| format!("  - {binding}\n"));
        let lines = String::from_iter(created.chain(added).chain(deleted));
        if lines.is_empty() { lines } else { format!("\nOn the cluster:\n{lines}") }
    }
}

impl RemoteCluster {
    /// Connects with what [`RemoteKubeconfig::read`] found.
    pub async fn open(config: Config, endpoint: Endpoint) -> Result<Self> {
        let kube = Kube::new(config.clone())?;
        let id = cluster_uid(&kube).await.with_context(|| format!("at {}", endpoint.server))?;
        Ok(Self { kube, config, endpoint, id })
    }

    /// Finds what `request` takes, and changes nothing. Only a cluster that is new to the hub
    /// loses bindings that the request does not name: those are left from an earlier removal.
    pub async fn plan(
        &self,
        enrolment: &Enrolment,
        request: &EnrolmentRequest,
        permissions: &RemotePermissions,
        membership: Membership,
        missing: MissingNamespaces,
    ) -> Result<RemotePlan> {
        let mut absent = BTreeSet::new();
        for name in &enrolment.namespaces {
            let namespace = self.kube.get::<Namespace>(&Key::cluster_scoped(name)).await?;
            let is_ending = namespace
                .as_ref()
                .is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_some());
            ensure!(
                !(is_ending && request.namespaces.contains(name)),
                "the namespace {name} is being deleted; wait for that, or leave it out of --namespaces"
            );
            absent.extend((is_ending || namespace.is_none()).then(|| name.clone()));
        }
        let (create, gone) = (&absent & &request.namespaces, &absent - &request.namespaces);
        ensure!(
            missing == MissingNamespaces::Create || create.is_empty(),
            "there is no namespace {}; check the name, or add --create-namespaces",
            commas(&create)
        );
        let bound = Enrolment { namespaces: &enrolment.namespaces - &gone, ..enrolment.clone() };
        let roles = bound.roles(permissions);
        self.check(&bound, &roles).await?;

        let is_new = membership == Membership::New;
        let is_withdrawn = |role: &str| {
            request.allow_restarts == Some(false)
                && [RESTARTS_ROLE, ARGO_RESTARTS_ROLE].contains(&role)
        };
        let (wanted, found) = (bound.bindings(), self.bindings(&bound.account).await?);
        let mut stale = without(&found, &wanted);
        stale.retain(|binding| {
            let is_unbound =
                binding.namespace().is_some_and(|name| request.remove_namespaces.contains(&name));
            is_new || is_unbound || is_withdrawn(&binding.role_ref.name)
        });
        // For a new cluster the summary's list of namespaces says the same.
        let mut added =
            if is_new { Vec::new() } else { without(&wanted, &found).iter().map(label).collect() };

        let (wanted, found) =
            (bound.cluster_bindings(), self.cluster_bindings(&bound.account).await?);
        let (stale_cluster_wide, kept): (Vec<_>, Vec<_>) =
            without(&found, &wanted).into_iter().partition(|binding| {
                is_new
                    || request.all_namespaces == Some(false)
                    || is_withdrawn(&binding.role_ref.name)
            });
        added.extend(without(&wanted, &found).iter().map(label));
        let is_wider_than_recorded = !bound.all_namespaces && !kept.is_empty();
        Ok(RemotePlan {
            bound,
            roles,
            create,
            gone,
            added,
            stale,
            stale_cluster_wide,
            is_wider_than_recorded,
        })
    }

    /// Refuses objects of our names that are someone else's.
    async fn check(&self, enrolment: &Enrolment, roles: &[ClusterRole]) -> Result<()> {
        let account = &enrolment.account;
        for (policy, enforcement) in account.policies() {
            self.ours(&policy).await?;
            self.ours(&enforcement).await?;
        }
        for role in roles {
            self.ours(role).await?;
        }
        for binding in enrolment.bindings() {
            self.ours(&binding).await?;
        }
        for binding in enrolment.cluster_bindings() {
            self.ours(&binding).await?;
        }
        let (role, binding) = account.revocation();
        self.ours(&account.service_account()).await?;
        self.ours(&role).await?;
        self.ours(&binding).await.map(drop)
    }

    /// Makes the account and its bindings.
    pub async fn grant(&self, plan: &RemotePlan) -> Result<()> {
        let (enrolment, account) = (&plan.bound, &plan.bound.account);
        // The policies come first and narrowing before widening, so that wherever this is cut short
        // the account has no more than it had or was asked to have.
        for (policy, enforcement) in account.policies() {
            self.kube.apply(&policy).await?;
            self.kube.apply(&enforcement).await?;
        }
        self.unbind(&plan.stale_cluster_wide).await?;
        self.unbind(&plan.stale).await?;
        for name in &plan.create {
            let metadata = Key::cluster_scoped(name).metadata();
            self.kube.create(&Namespace { metadata, ..Default::default() }).await?;
        }

        let home = access_namespace();
        if self.kube.get::<Namespace>(&Key::of(&home)).await?.is_none() {
            self.kube.apply(&home).await?;
        }
        let (role, binding) = account.revocation();
        self.kube.apply(&account.service_account()).await?;
        self.kube.apply(&role).await?;
        self.kube.apply(&binding).await?;
        for role in &plan.roles {
            self.kube.apply(role).await?;
        }
        for binding in enrolment.bindings() {
            self.kube.apply(&binding).await?;
        }
        for binding in enrolment.cluster_bindings() {
            self.kube.apply(&binding).await?;
        }
        Ok(())
    }

    /// Deletes the account, which ends all its tokens, and the permissions made for it.
    pub async fn revoke(&self, account: &Account) -> Result<()> {
        let (role, binding) = account.revocation();
        self.delete(&account.service_account()).await?;
        self.unbind(&self.cluster_bindings(account).await?).await?;
        self.unbind(&self.bindings(account).await?).await?;
        self.delete(&binding).await?;
        self.delete(&role).await
    }

    /// Deletes the account's admission policies.
    pub async fn delete_policies(&self, account: &Account) -> Result<()> {
        for (policy, enforcement) in account.policies() {
            self.delete(&enforcement).await?;
            self.delete(&policy).await?;
        }
        Ok(())
    }

    /// The bindings that `cluster add` has made for the account in teams' namespaces.
    pub async fn bindings(&self, account: &Account) -> Result<Vec<RoleBinding>> {
        let mut bindings = self.kube.list(None, &account.selector()).await?;
        bindings.retain(|binding| account.made(binding));
        Ok(bindings)
    }

    /// Those that it has made in all namespaces.
    async fn cluster_bindings(&self, account: &Account) -> Result<Vec<ClusterRoleBinding>> {
        let mut bindings: Vec<ClusterRoleBinding> =
            self.kube.list(None, &account.selector()).await?;
        bindings.retain(|binding| account.made_cluster_wide(binding));
        Ok(bindings)
    }

    /// Whether anything that was made for the account is left.
    pub async fn has_any_of(&self, account: &Account) -> Result<bool> {
        let mut found = self.ours(&account.service_account()).await?.is_some()
            || self.ours(&account.revocation().0).await?.is_some()
            || !self.bindings(account).await?.is_empty()
            || !self.cluster_bindings(account).await?.is_empty();
        for (policy, _) in account.policies() {
            found |= self.ours(&policy).await?.is_some();
        }
        Ok(found)
    }

    async fn unbind<K: Kind>(&self, bindings: &[K]) -> Result<()> {
        for binding in bindings {
            self.kube.delete(binding).await?;
        }
        Ok(())
    }

    async fn delete<K: Kind>(&self, object: &K) -> Result<()> {
        if let Some(existing) = self.ours(object).await? {
            self.kube.delete(&existing).await?;
        }
        Ok(())
    }

    /// The object that has the name of `wanted`. This fails if it is someone else's.
    async fn ours<K: Kind>(&self, wanted: &K) -> Result<Option<K>> {
        let key = Key::of(wanted);
        let existing = self.kube.get::<K>(&key).await?;
        ensure!(
            existing.as_ref().is_none_or(|existing| Account::may_replace(existing, wanted)),
            "{} {key} was not made by `lanyard cluster add`, so it is left alone; rename or delete it",
            K::kind(&())
        );
        Ok(existing)
    }
}

/// The kind and the key of `object`.
fn label<K: Kind>(object: &K) -> String {
    format!("{} {}", K::kind(&()), Key::of(object))
}

/// Those of `objects` that have no namesake in `others`.
fn without<K: Kind + Clone>(objects: &[K], others: &[K]) -> Vec<K> {
    let keys = BTreeSet::from_iter(others.iter().map(Key::of));
    objects.iter().filter(|object| !keys.contains(&Key::of(*object))).cloned().collect()
}

impl RemoteKubeconfig {
    /// The chosen context and its endpoint, unless that is unsafe. The cluster is not called.
    pub(super) async fn read(&self) -> Result<(Config, Endpoint)> {
        let config = kubeconfig::load(Some(&self.path), self.context.as_deref()).await?;
        let unusable = || format!("cannot use kubeconfig {}", self.path.display());
        let endpoint = self.endpoint(&config).with_context(unusable)?;
        check_endpoint(&endpoint).with_context(unusable)?;
        Ok((config, endpoint))
    }

    /// `config` may have taken its proxy from this machine's environment, so the file is asked too.
    fn endpoint(&self, config: &Config) -> Option<Endpoint> {
        let file = kubeconfig::read_merged(std::slice::from_ref(&self.path)).ok()?;
        let context =
            context_named(&file, self.context.as_ref().or(file.current_context.as_ref())?)?;
        let cluster = cluster_of(&file, context)?.clone();
        // Encoded afresh, so that a private key kept in the CA's file is not published with it.
        let bundle = config.root_cert.as_deref().map(pem::encode_certificates);
        Some(Endpoint {
            server: cluster.server?,
            certificate_authority_data: bundle.map(|bundle| ByteString(bundle.into())),
            tls_server_name: cluster.tls_server_name.filter(|name| !name.is_empty()),
            proxy_url: cluster.proxy_url.filter(|url| !url.is_empty()),
            insecure_skip_tls_verify: cluster.insecure_skip_tls_verify.filter(|&skip| skip),
            ..Default::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proxy_from_the_chosen_context_is_carried_over() {
        let kubeconfig = "
current-context: direct
contexts: [{name: direct, context: {cluster: a}}, {name: proxied, context: {cluster: b}}]
clusters:
- {name: a, cluster: {server: 'https://a.example'}}
- {name: b, cluster: {server: 'https://b.example', proxy-url: 'socks5://proxy.example'}}";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig).unwrap();
        let mut config = Config::new("https://a.example".parse().unwrap());
        config.proxy_url = Some("http://from-the-environment.example".parse().unwrap());

        let proxy = |context: Option<&str>| {
            let chosen =
                RemoteKubeconfig { path: file.path().into(), context: context.map(Into::into) };
            chosen.endpoint(&config).unwrap().proxy_url
        };
        assert_eq!(proxy(None), None);
        assert_eq!(proxy(Some("proxied")).as_deref(), Some("socks5://proxy.example"));
    }
}
