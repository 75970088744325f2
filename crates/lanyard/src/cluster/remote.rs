//! The other cluster, reached as its administrator.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Config;
use lanyard_access::enrolment::{Account, Enrolment, access_namespace, check_endpoint};
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::{Key, Kind, Kube, hub_id};
use pem::{EncodeConfig, LineEnding, Pem};

use crate::args::{load_config, read_merged};
use crate::install::wanted::commas;

/// A cluster that answers, at an address to which a token may be sent.
pub struct Remote {
    /// Its API server.
    pub kube: Kube,
    /// How the administrator reaches it.
    pub config: Config,
    /// The same without the administrator, this machine's files and its environment.
    pub endpoint: Endpoint,
    /// The UID of its `kube-system`.
    pub id: String,
}

impl Remote {
    /// Connects with what [`read_kubeconfig`] found.
    pub async fn open(config: Config, endpoint: Endpoint) -> Result<Self> {
        let kube = Kube::new(config.clone())?;
        let id = hub_id(&kube, None).await.with_context(|| format!("at {}", endpoint.server))?;
        Ok(Self { kube, config, endpoint, id })
    }

    /// Refuses namespaces that are missing, and objects of ours that are someone else's.
    pub async fn check(&self, enrolment: &Enrolment) -> Result<()> {
        let Enrolment { account, namespaces, .. } = enrolment;
        let mut missing = Vec::new();
        for name in namespaces {
            let namespace = self.kube.get::<Namespace>(&Key::cluster_scoped(name)).await?;
            if namespace.is_none_or(|it| it.metadata.deletion_timestamp.is_some()) {
                missing.push(name);
            }
        }
        ensure!(
            missing.is_empty(),
            "there is no namespace {}, and Lanyard creates none; create it, or leave it out of \
             --namespaces",
            commas(missing)
        );
        for (policy, enforcement) in account.policies() {
            self.ours(&policy).await?;
            self.ours(&enforcement).await?;
        }
        for role in enrolment.roles() {
            self.ours(&role).await?;
        }
        for binding in enrolment.bindings() {
            self.ours(&binding).await?;
        }
        let (role, binding) = account.revocation();
        self.ours(&account.service_account()).await?;
        self.ours(&role).await?;
        self.ours(&binding).await.map(drop)
    }

    /// Makes the account, with the enrolment's bindings alone. Returns the namespaces that it lost.
    pub async fn grant(&self, enrolment: &Enrolment) -> Result<BTreeSet<String>> {
        let Enrolment { account, namespaces, .. } = enrolment;
        // The policies come first and narrowing before widening, so that wherever this is cut short
        // the account has no more than it had or was asked to have.
        for (policy, enforcement) in account.policies() {
            self.kube.apply(&policy).await?;
            self.kube.apply(&enforcement).await?;
        }
        let bindings = enrolment.bindings();
        let narrowed = self.unbind(account, &bindings).await?;

        let home = access_namespace();
        if self.kube.get::<Namespace>(&Key::of(&home)).await?.is_none() {
            self.kube.apply(&home).await?;
        }
        let (role, binding) = account.revocation();
        self.kube.apply(&account.service_account()).await?;
        self.kube.apply(&role).await?;
        self.kube.apply(&binding).await?;
        for role in enrolment.roles() {
            self.kube.apply(&role).await?;
        }
        for binding in &bindings {
            self.kube.apply(binding).await?;
        }
        Ok(&narrowed - namespaces)
    }

    /// Deletes the account, which ends all its tokens, and the rights made for it.
    pub async fn revoke(&self, account: &Account) -> Result<()> {
        let (role, binding) = account.revocation();
        self.delete(&account.service_account()).await?;
        self.unbind(account, &[]).await?;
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

    /// Deletes the bindings made earlier that are not in `keep`, and returns their namespaces.
    async fn unbind(&self, account: &Account, keep: &[RoleBinding]) -> Result<BTreeSet<String>> {
        let keep = BTreeSet::from_iter(keep.iter().map(Key::of));
        let mut narrowed = BTreeSet::new();
        for binding in self.kube.list::<RoleBinding>(None, &account.selector()).await? {
            let key = Key::of(&binding);
            if account.made(&binding) && !keep.contains(&key) {
                self.kube.delete(&binding).await?;
                narrowed.insert(key.namespace);
            }
        }
        Ok(narrowed)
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

/// One context of a kubeconfig and its endpoint, unless that is unsafe. The cluster is not called.
pub async fn read_kubeconfig(path: &Path, context: Option<&str>) -> Result<(Config, Endpoint)> {
    let config = load_config(Some(path), context).await?;
    let unusable = || format!("cannot use kubeconfig {}", path.display());
    let endpoint = endpoint(path, context, &config).with_context(unusable)?;
    check_endpoint(&endpoint).with_context(unusable)?;
    Ok((config, endpoint))
}

/// `config` may have taken its proxy from this machine's environment, so the file is asked too.
fn endpoint(path: &Path, context: Option<&str>, config: &Config) -> Option<Endpoint> {
    let file = read_merged(&[path.to_owned()]).ok()?;
    let context = context.or(file.current_context.as_deref())?;
    let context = file.contexts.iter().find(|it| it.name == context)?.context.as_ref()?;
    let cluster = file.clusters.iter().find(|it| it.name == context.cluster)?.cluster.clone()?;
    Some(Endpoint {
        server: cluster.server?,
        certificate_authority_data: config.root_cert.as_deref().map(bundle),
        tls_server_name: cluster.tls_server_name.filter(|name| !name.is_empty()),
        proxy_url: cluster.proxy_url.filter(|url| !url.is_empty()),
        insecure_skip_tls_verify: cluster.insecure_skip_tls_verify.filter(|&skip| skip),
        ..Default::default()
    })
}

/// Encoded afresh, so that a private key kept in the CA's file is not published with it.
fn bundle(certificates: &[Vec<u8>]) -> ByteString {
    let blocks = certificates.iter().map(|der| Pem::new("CERTIFICATE", der.as_slice()));
    let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
    ByteString(blocks.flat_map(|block| pem::encode_config(&block, style).into_bytes()).collect())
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

        let proxy = |context| endpoint(file.path(), context, &config).unwrap().proxy_url;
        assert_eq!(proxy(None), None);
        assert_eq!(proxy(Some("proxied")).as_deref(), Some("socks5://proxy.example"));
    }
}
