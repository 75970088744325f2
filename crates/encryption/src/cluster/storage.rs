//! The cluster's etcd, reached the way that its first host reaches it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{Stream, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use lanyard_runtime::{Key, Kube};
use url::Url;

use super::catalog::Catalog;
use crate::control_plane::{ControlPlaneHosts, Host};
use crate::etcd::{Etcd, EtcdError, Stored, Tls};
use crate::hosts::EtcdSpec;
use crate::key::Label;
use crate::kubeadm::Manifest;
use crate::resource::Resource;
use crate::shell::Tunnel;
use crate::stored::{Census, ENCRYPTED, Form, Stray};

/// Folders in which the API server keeps no objects, and which it never encrypts.
const BOOKKEEPING: [&str; 3] = ["masterleases", "peerserverleases", "ranges"];

/// etcd, and where in it the cluster's objects are.
pub struct EtcdStorage {
    pub etcd: Etcd,
    /// Ends in a slash.
    prefix: String,
    /// Resources that `--etcd-servers-overrides` sends to another etcd.
    pub(super) elsewhere: Vec<Resource>,
    _tunnel: Option<Tunnel>,
}

/// An object, as etcd has it.
pub struct Object {
    pub key: Key,
    pub form: Form,
    pub stored: Stored,
}

impl EtcdStorage {
    pub async fn open(control_plane: &ControlPlaneHosts) -> Result<Self> {
        let mut found = None;
        for host in &control_plane.hosts {
            if found.is_none() {
                found = host.manifest().await?.map(|manifest| (host, manifest.parsed));
            }
        }
        let elsewhere =
            found.as_ref().map(|(_, manifest)| overridden(manifest)).unwrap_or_default();
        let (host, spec) =
            match (control_plane.hosts.first().zip(control_plane.hosts_file.etcd.clone()), found) {
                (Some(given), _) => given,
                (None, Some((host, manifest))) => (host, described(&manifest)?),
                (None, None) => {
                    bail!("no static pod says where etcd is; add `etcd` to the hosts file")
                }
            };
        let mut failure = anyhow!("no endpoint is given");
        for endpoint in &spec.endpoints {
            match connect(host, &spec, endpoint).await {
                Ok((etcd, tunnel)) => {
                    let prefix = format!("/{}/", spec.prefix.trim_matches('/')).replace("//", "/");
                    return Ok(Self { etcd, prefix, elsewhere, _tunnel: tunnel });
                }
                Err(error) => failure = error.context(endpoint.to_string()),
            }
        }
        Err(failure.context(format!("cannot reach etcd from {}", host.name)))
    }

    /// Checks that this is the etcd behind `kube`. In an empty or a foreign one, no value would
    /// ever be found under an old key.
    pub async fn require_behind(&self, kube: &Kube) -> Result<()> {
        let served = kube.get::<Namespace>(&Key::cluster_scoped("kube-system")).await?;
        let served = served.map(|namespace| namespace.metadata).unwrap_or_default();
        let stored = self.etcd.get(&format!("{}namespaces/kube-system", self.prefix)).await?;
        let same = |stored: Stored| {
            let uid = served.uid.unwrap_or_default();
            Some(stored.modified.to_string()) == served.resource_version
                && (stored.value.starts_with(ENCRYPTED)
                    || String::from_utf8_lossy(&stored.value).contains(&uid))
        };
        ensure!(
            stored.is_some_and(same),
            "its objects are not those under {} in this etcd; check `etcd` in the hosts file",
            self.prefix
        );
        Ok(())
    }

    /// Counts every value, at one revision. `known` are the keys that the servers have.
    pub async fn census(&self, catalog: &Catalog, known: &BTreeSet<Label>) -> Result<Census> {
        let counted = match self.count(catalog, known).await {
            Err(EtcdError::Compacted) => self.count(catalog, known).await,
            other => other,
        };
        counted.context("cannot count the values in etcd")
    }

    /// The objects of one resource, a page in memory at a time.
    pub fn objects<'a>(
        &'a self,
        catalog: &'a Catalog,
        known: &'a BTreeSet<Label>,
        resource: &Resource,
    ) -> impl Stream<Item = Result<Object, EtcdError>> + use<'a> {
        let scan = self.etcd.scan(&self.folder(catalog, resource));
        let pages = stream::try_unfold(scan, async |mut scan| {
            Ok::<_, EtcdError>(scan.page().await?.map(|page| (page, scan)))
        });
        let object = move |stored: Stored| {
            let (_, key) = self.locate(catalog, &stored)?;
            Some(Ok(Object { key, form: Form::of(&stored.value, known), stored }))
        };
        pages.map_ok(move |page| stream::iter(page.into_iter().filter_map(object))).try_flatten()
    }

    /// What the keys of the objects of `resource` start with.
    pub(super) fn folder(&self, catalog: &Catalog, resource: &Resource) -> String {
        format!("{}{}/", self.prefix, catalog.folder(resource))
    }

    async fn count(&self, catalog: &Catalog, known: &BTreeSet<Label>) -> Result<Census, EtcdError> {
        let (mut census, mut scan) = (Census::default(), self.etcd.scan(&self.prefix));
        while let Some(page) = scan.page().await? {
            for stored in page {
                let form = Form::of(&stored.value, known);
                match self.locate(catalog, &stored) {
                    Some((resource, object)) => census.count(resource, form, object),
                    None => {
                        let path = String::from_utf8_lossy(&stored.key[self.prefix.len()..]);
                        let folder = path.split('/').next().unwrap_or_default().to_owned();
                        if form.label != Label::Identity || !BOOKKEEPING.contains(&&*folder) {
                            *census
                                .strays
                                .entry(Stray { folder, label: form.label })
                                .or_default() += 1;
                        }
                    }
                }
            }
        }
        Ok(Census { revision: scan.revision(), ..census })
    }

    fn locate(&self, catalog: &Catalog, stored: &Stored) -> Option<(Resource, Key)> {
        catalog.locate(str::from_utf8(&stored.key).ok()?.strip_prefix(&self.prefix)?)
    }
}

async fn connect(host: &Host, spec: &EtcdSpec, endpoint: &Url) -> Result<(Etcd, Option<Tunnel>)> {
    let read = async |path: &Option<PathBuf>| {
        let Some(path) = path else { return Ok(None) };
        let file = host.shell.read(path).await?;
        anyhow::Ok(Some(file.with_context(|| format!("there is no {}", path.display()))?.bytes))
    };
    let name = endpoint.host_str().context("it names no host")?;
    let port = endpoint.port_or_known_default().context("it names no port")?;
    let mut tls = None;
    if endpoint.scheme() == "https" {
        let (ca, certificate, key) =
            futures::try_join!(read(&spec.ca_file), read(&spec.cert_file), read(&spec.key_file))?;
        tls = Some(Tls {
            server_name: name.trim_matches(['[', ']']).to_owned(),
            ca: ca.context("no caFile is given")?.to_vec(),
            identity: certificate.map(|pem| pem.to_vec()).zip(key),
        });
    }
    let tunnel = host.tunnel(name, port).await?;
    let address =
        tunnel.as_ref().map_or(format!("{name}:{port}"), |tunnel| tunnel.address().to_string());
    match Etcd::connect(&address, tls).await {
        Ok(etcd) => Ok((etcd, tunnel)),
        Err(error) => {
            Err(tunnel.and_then(|tunnel| tunnel.refusal()).map_or(error, anyhow::Error::msg))
        }
    }
}

fn described(manifest: &Manifest) -> Result<EtcdSpec> {
    let unusable = "the static pod has no usable --etcd-servers; add `etcd` to the hosts file";
    let servers = manifest.flag("etcd-servers").context(unusable)?.split(',');
    let file = |flag| manifest.on_host(manifest.flag(flag)?.as_ref());
    Ok(EtcdSpec {
        endpoints: servers.map(Url::parse).collect::<Result<_, _>>().context(unusable)?,
        ca_file: file("etcd-cafile"),
        cert_file: file("etcd-certfile"),
        key_file: file("etcd-keyfile"),
        prefix: manifest.flag("etcd-prefix").unwrap_or("/registry").to_owned(),
    })
}

/// The flag reads `group/resource#server;server,group/resource#server`.
fn overridden(manifest: &Manifest) -> Vec<Resource> {
    let overrides = manifest.flag("etcd-servers-overrides").unwrap_or_default().split(',');
    let names = overrides.filter_map(|entry| entry.split_once('#')?.0.split_once('/'));
    names.map(|(group, plural)| Resource::new(group, plural)).collect()
}
