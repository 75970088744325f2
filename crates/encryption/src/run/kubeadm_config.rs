//! The ConfigMap from which kubeadm rebuilds the static pod at every upgrade.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use lanyard_runtime::{Key, Kube};

use crate::cluster::{Member, running};
use crate::kubeadm::cluster_configuration;

const FIELD: &str = "ClusterConfiguration";

/// A change to `kubeadm-config` without which an upgrade would drop encryption's flags or mounts.
pub struct KubeadmConfigChange {
    kube: Kube,
    amended: ConfigMap,
}

impl KubeadmConfigChange {
    /// The change that the static pods call for, once they all have their flags.
    pub async fn find(members: &[Member<'_>]) -> Result<Option<Self>> {
        let pod = running(members).find_map(|(member, kube)| {
            let disk = &member.host_state.disk;
            let needs = member.host.needs(&disk.configuration()?.into());
            Some((&disk.manifest.as_ref()?.parsed, needs, kube))
        });
        let flagged = members.iter().all(|member| !member.host_state.disk.is_unconfigured());
        let Some((manifest, needs, kube)) = pod.filter(|_| flagged) else { return Ok(None) };
        let key = Key::new("kube-system", "kubeadm-config");
        let Some(mut amended) = kube.get::<ConfigMap>(&key).await? else { return Ok(None) };
        let Some(text) = amended.data.as_mut().and_then(|data| data.get_mut(FIELD)) else {
            return Ok(None);
        };
        let new = cluster_configuration(text, manifest, &needs);
        let Some(new) = new.with_context(|| format!("ConfigMap {key}"))? else { return Ok(None) };
        *text = new;
        Ok(Some(Self { kube: kube.clone(), amended }))
    }

    pub async fn apply(self) -> Result<()> {
        self.kube.replace(&self.amended).await?;
        Ok(())
    }
}
