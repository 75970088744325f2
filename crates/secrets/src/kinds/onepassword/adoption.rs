//! Taking over what the 1Password operator left behind. No I/O.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_api::onepassword::{FINALIZER, ITEM_PATH, ITEM_VERSION};

use crate::engine::ForeignFinalizer;
use crate::engine::owner::OwnerKind;
use crate::engine::writer::Adoption;

/// Where that operator notes, on a Secret, which item it was made from.
pub const SOURCE_ANNOTATIONS: &[&str] = &[ITEM_PATH, ITEM_VERSION];

pub const OLD_FINALIZER: ForeignFinalizer =
    ForeignFinalizer { name: FINALIZER, operator: "the 1Password operator" };

pub const FOR_ITEMS: Adoption = Adoption {
    inherits: |found, ours| was_made_for(OwnerKind::OnePasswordItem, found, ours),
    source_annotations: SOURCE_ANNOTATIONS,
    successor: Some((OwnerKind::SyncedSecret, "if it was handed over, delete this item")),
};

pub const FOR_DEPLOYMENTS: Adoption = Adoption {
    inherits: |found, ours| was_made_for(OwnerKind::Deployment, found, ours),
    source_annotations: SOURCE_ANNOTATIONS,
    successor: None,
};

/// Early versions of that operator set no owner reference, so its two annotations are proof too.
fn was_made_for(kind: OwnerKind, found: &Secret, ours: &[OwnerReference]) -> bool {
    let theirs = found.owner_references();
    let is_annotated = SOURCE_ANNOTATIONS.iter().all(|key| found.annotations().contains_key(*key));
    let is_of_kind = |reference: &OwnerReference| OwnerKind::named(&reference.kind) == Some(kind);
    theirs.iter().any(|theirs| ours.iter().any(|ours| ours.uid == theirs.uid))
        || (is_annotated && theirs.iter().all(is_of_kind))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Problem;
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::SecretKind;
    use crate::engine::writer::{DesiredSecret, InstanceId, OWNER, Ownership, Placement, meta};
    use crate::kinds::synced::SyncedSecrets;

    fn ownership(
        kind: OwnerKind,
        metadata: Value,
        ours: &[OwnerReference],
    ) -> Result<Ownership, Problem> {
        let adoption = match kind {
            OwnerKind::OnePasswordItem => FOR_ITEMS,
            OwnerKind::Deployment => FOR_DEPLOYMENTS,
            _ => SyncedSecrets::ADOPTION,
        };
        let mut meta = meta();
        meta.owner.kind = kind;
        let desired = DesiredSecret::new(meta, [].into()).unwrap().with_adoption(adoption);
        let found = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        Ownership::of(&InstanceId::new("hub", "lanyard"), &found, &desired, Placement::Hub(ours))
    }

    fn reference(kind: &str, uid: &str) -> OwnerReference {
        OwnerReference { kind: kind.into(), uid: uid.into(), ..Default::default() }
    }

    #[test]
    fn only_the_old_operators_secrets_are_inherited_and_only_by_its_kinds() {
        use OwnerKind::*;
        let both = json!({ITEM_PATH: "p", ITEM_VERSION: "1"});
        let ours = [reference("OnePasswordItem", "1")];
        let cases = [
            (json!({"ownerReferences": ours}), OnePasswordItem, true),
            (json!({"annotations": both}), OnePasswordItem, true),
            (
                json!({"annotations": both, "ownerReferences": [reference("Deployment", "2")]}),
                Deployment,
                true,
            ),
            (
                json!({"annotations": both, "ownerReferences": [reference("Deployment", "2")]}),
                OnePasswordItem,
                false,
            ),
            (
                json!({"annotations": both, "ownerReferences": [reference("SealedSecret", "2")]}),
                OnePasswordItem,
                false,
            ),
            (json!({"annotations": {ITEM_PATH: "p"}}), OnePasswordItem, false),
            (
                json!({"annotations": {ITEM_PATH: "p", ITEM_VERSION: "1", OWNER: "other/x"}}),
                OnePasswordItem,
                false,
            ),
            (json!({"annotations": both}), SyncedSecret, false),
        ];
        for (metadata, kind, inherited) in cases {
            let ownership = ownership(kind, metadata.clone(), &ours);
            assert_eq!(
                ownership.ok(),
                inherited.then_some(Ownership::Inherited),
                "{metadata} {kind:?}"
            );
        }
    }

    #[test]
    fn an_item_whose_secret_went_to_a_synced_secret_is_told_to_go() {
        let owner = "hub/lanyard/SyncedSecret/team-a/new";
        let metadata = json!({"name": "db", "annotations": {OWNER: owner}});
        assert_eq!(
            ownership(OwnerKind::OnePasswordItem, metadata, &[]).unwrap_err().to_string(),
            "Secret db belongs to SyncedSecret new; if it was handed over, delete this item"
        );
    }
}
