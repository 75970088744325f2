//! Which of a OnePasswordItem's labels and annotations go on its Secret. No I/O.

use kube::ResourceExt;
use lanyard_api::lanyard::REFRESH;
use lanyard_api::onepassword::{AUTO_RESTART, OnePasswordItem};
use lanyard_runtime::Key;
use lanyard_runtime::names::claims_ownership;

use crate::engine::auto_restart::OWN_AUTO_RESTART;
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::writer::{SecretMeta, StringMap};
use crate::settings::parse_switch;

pub struct MetadataRules {
    /// Whether all annotations are copied, and not only the one about restarts.
    pub copy_annotations: bool,
    pub operator_namespace: String,
}

impl MetadataRules {
    /// The Secret's metadata, and warnings about what was left out. No label or annotation of the
    /// item can block the Secret.
    pub fn secret_for(&self, item: &OnePasswordItem) -> (SecretMeta, Vec<String>) {
        let mut secret = SecretMeta {
            owner: SecretOwner::new(OwnerKind::OnePasswordItem, Key::of(item)),
            name: item.name_any(),
            type_: item.type_.clone(),
            labels: StringMap::new(),
            annotations: StringMap::new(),
        };
        let mut warnings = Vec::new();
        let mut filter = |mut entries: StringMap| {
            entries.retain(|key, _| {
                key != REFRESH && key != OWN_AUTO_RESTART && !claims_ownership(key)
            });
            let reserved =
                entries.extract_if(.., |key, _| !secret.may_set(key, &self.operator_namespace));
            warnings
                .extend(reserved.map(|(key, _)| format!("{key} is reserved and is not copied")));
            entries
        };
        let mut annotations = item.annotations().clone();
        annotations.retain(|key, _| self.copy_annotations || key == AUTO_RESTART);
        (secret.labels, secret.annotations) = (filter(item.labels().clone()), filter(annotations));

        // A tenant's Secret may not carry Lanyard's own key, so the 1Password operator's stands in.
        if let Some(value) = item.annotations().get(OWN_AUTO_RESTART) {
            secret.annotations.insert(AUTO_RESTART.to_owned(), value.clone());
        }
        let auto_restart = secret.annotations.get(AUTO_RESTART);
        if auto_restart.is_some_and(|value| !value.is_empty() && parse_switch(value).is_none()) {
            warnings.push(format!("{AUTO_RESTART} is neither true nor false, and counts as false"));
        }
        (secret, warnings)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tracking_and_reserved_keys_stay_behind() {
        let metadata = json!({
            "name": "db",
            "namespace": "team-a",
            "labels": {
                "app": "shop",
                "argocd.argoproj.io/secret-type": "repository",
                "app.kubernetes.io/instance": "shop",
                "applyset.kubernetes.io/part-of": "set",
                "lanyard.dev/cluster": "east",
            },
            "annotations": {AUTO_RESTART: "yes", REFRESH: "1", "note": "kept", "argocd.argoproj.io/tracking-id": "x"},
        });
        let item = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        let keys = |metadata: StringMap| metadata.into_keys().collect::<Vec<_>>();

        let rules = MetadataRules { copy_annotations: false, operator_namespace: "system".into() };
        let (plain, notes) = rules.secret_for(&item);
        assert_eq!(plain.check("system"), Ok(()));
        assert_eq!(keys(plain.labels), ["app", "argocd.argoproj.io/secret-type"]);
        assert_eq!(keys(plain.annotations), [AUTO_RESTART]);
        assert!(
            notes[0].contains("lanyard.dev/cluster") && notes[1].contains("counts as false"),
            "{notes:?}"
        );

        let rules = MetadataRules { copy_annotations: true, operator_namespace: "team-a".into() };
        let (trusted, _) = rules.secret_for(&item);
        assert!(trusted.labels.contains_key("lanyard.dev/cluster"));
        assert_eq!(keys(trusted.annotations), ["note", AUTO_RESTART]);
    }
}
