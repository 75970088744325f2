//! A file that the pod reads from a Secret or a ConfigMap.

use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, KeyToPath, SecretVolumeSource, Volume, VolumeMount,
};

/// One key, mounted alone and read-only: a TLS Secret holds the server's private key too.
pub struct MountedKey {
    /// The volume's name, which also names its folder.
    pub volume: &'static str,
    pub key: &'static str,
}

impl MountedKey {
    /// Where the operator finds it.
    pub fn path(&self) -> String {
        format!("{}/{}", self.folder(), self.key)
    }

    /// The volume and the mount that take it from the Secret `name`.
    pub fn of_secret(&self, name: String) -> (Volume, VolumeMount) {
        let source = SecretVolumeSource {
            secret_name: Some(name),
            items: Some(self.items()),
            ..Default::default()
        };
        self.mounted(Volume { secret: Some(source), ..Default::default() })
    }

    /// The volume and the mount that take it from the ConfigMap `name`.
    pub fn of_config_map(&self, name: String) -> (Volume, VolumeMount) {
        let source =
            ConfigMapVolumeSource { name, items: Some(self.items()), ..Default::default() };
        self.mounted(Volume { config_map: Some(source), ..Default::default() })
    }

    fn folder(&self) -> String {
        format!("/etc/lanyard/{}", self.volume)
    }

    fn items(&self) -> Vec<KeyToPath> {
        vec![KeyToPath { key: self.key.into(), path: self.key.into(), mode: None }]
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
