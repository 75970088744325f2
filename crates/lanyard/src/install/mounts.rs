//! A file that the pod reads from a Secret or a ConfigMap.

use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, KeyToPath, PodSpec, SecretVolumeSource, Volume, VolumeMount,
};

/// One key, mounted alone and read-only: a TLS Secret holds the server's private key too.
pub struct MountedKey {
    /// The volume's name, which also names its folder.
    pub volume: &'static str,
    /// The file's name, and the key that it comes from unless another is named.
    pub key: &'static str,
}

impl MountedKey {
    /// Where the operator finds it.
    pub fn path(&self) -> String {
        format!("{}/{}", self.folder(), self.key)
    }

    /// The volume and the mount that take it from the Secret `name`.
    pub fn of_secret(&self, name: String) -> (Volume, VolumeMount) {
        self.of_secret_key(name, self.key)
    }

    /// [`MountedKey::of_secret`] for a Secret that has the file under another `key`.
    pub fn of_secret_key(&self, name: String, key: &str) -> (Volume, VolumeMount) {
        let source = SecretVolumeSource {
            secret_name: Some(name),
            items: Some(self.items(key)),
            ..Default::default()
        };
        self.mounted(Volume { secret: Some(source), ..Default::default() })
    }

    /// The volume and the mount that take it from the ConfigMap `name`.
    pub fn of_config_map(&self, name: String) -> (Volume, VolumeMount) {
        let source =
            ConfigMapVolumeSource { name, items: Some(self.items(self.key)), ..Default::default() };
        self.mounted(Volume { config_map: Some(source), ..Default::default() })
    }

    /// The Secret that `pod` takes it from, and the key there.
    pub fn secret_in<'a>(&self, pod: &'a PodSpec) -> Option<(&'a str, &'a str)> {
        let source = self.volume_in(pod)?.secret.as_ref()?;
        Some((source.secret_name.as_deref()?, &source.items.as_ref()?.first()?.key))
    }

    /// The ConfigMap that `pod` takes it from.
    pub fn config_map_in<'a>(&self, pod: &'a PodSpec) -> Option<&'a str> {
        Some(&self.volume_in(pod)?.config_map.as_ref()?.name)
    }

    fn volume_in<'a>(&self, pod: &'a PodSpec) -> Option<&'a Volume> {
        pod.volumes.iter().flatten().find(|volume| volume.name == self.volume)
    }

    fn folder(&self) -> String {
        format!("/etc/lanyard/{}", self.volume)
    }

    fn items(&self, key: &str) -> Vec<KeyToPath> {
        vec![KeyToPath { key: key.into(), path: self.key.into(), mode: None }]
    }

    fn mounted(&self, source: Volume) -> (Volume, VolumeMount) {
        let mount = VolumeMount {
            name: self.volume.into(),
            mount_path: self.folder(),
            read_only: Some(true),
            ..Default::default()
        };
        (Volume { name: self.volume.into(), ..source }, mount)
    }
}
