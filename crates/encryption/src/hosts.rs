//! The hosts file: where the API servers run, and how to reach them.

mod kubeone;
mod native;
mod spec;
mod ssh;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::Context;
use lanyard_document::{Document, Error};
use serde::Deserialize;

pub use self::spec::{ControlPlane, EtcdSpec, HostSpec, KubeOne, Load, Runs, Wanted};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
}

impl ControlPlane {
    /// Reads a `ControlPlane` or a `KubeOneCluster`, and any configuration that it names.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let absolute = std::path::absolute(path).map_err(Error::new)?;
            Self::from_document(&Document::read(path)?, absolute.parent().unwrap_or(&absolute))
        };
        read().with_context(|| format!("hosts file {}", path.display()))
    }

    /// This machine alone, laid out by kubeadm.
    pub fn this_machine() -> Self {
        let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let host =
            HostSpec { name, ssh: None, sudo: None, api_server: None, runs: Runs::kubeadm() };
        Self { hosts: vec![host], etcd: None, wanted: None, kubeone: None }
    }

    fn from_document(document: &Document, folder: &Path) -> Result<Self, Error> {
        let header: Header = document.decode()?;
        let (field, expected) = match (header.kind, header.api_version.unwrap_or_default()) {
            (Some("ControlPlane"), "lanyard.dev/v1alpha1") => {
                return native::read(document, folder);
            }
            (Some("KubeOneCluster"), "kubeone.k8c.io/v1beta2" | "kubeone.k8c.io/v1beta3") => {
                return kubeone::read(document);
            }
            (Some("ControlPlane"), _) => ("apiVersion", "lanyard.dev/v1alpha1"),
            (Some("KubeOneCluster"), _) => ("apiVersion", "kubeone.k8c.io/v1beta2 or v1beta3"),
            _ => ("kind", "ControlPlane or KubeOneCluster"),
        };
        Err(document.error(field, format_args!("expected {expected}")))
    }
}
