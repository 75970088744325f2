//! Whether an existing Secret may be written, and whether that is a change of data. No I/O.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::onepassword::{ITEM_PATH, ITEM_VERSION};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason};

use super::draft::Fingerprint;
use super::marks::{ADOPT, OWNER};
use super::{Draft, History, Instance, Owner, OwnerKind, Placement};

/// Why a draft's owner may write a Secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It has the owner's mark.
    Ours,
    /// A person has annotated it for adoption.
    HandedOver,
    /// Another SyncedSecret has it, and no longer wants it.
    Released,
    /// The 1Password operator made it.
    Inherited,
}

impl Standing {
    pub fn of(
        instance: &Instance,
        found: &Secret,
        owner: &Owner,
        placement: Placement,
    ) -> Result<Self, Problem> {
        let marked = instance.owner(found.annotations());
        if marked.as_ref() == Some(owner) {
            return Ok(Self::Ours);
        }
        if found.annotations().get(ADOPT).is_some_and(|adopt| adopt == "true") {
            return Ok(Self::HandedOver);
        }
        if owner.kind == OwnerKind::OnePasswordItem
            && let Some(heir @ Owner { kind: OwnerKind::SyncedSecret, .. }) = &marked
        {
            let message = format!(
                "Secret {} belongs to {heir}; if it was handed over, delete this item",
                found.name_any()
            );
            return Err(Problem::new(Reason::SecretConflict, message));
        }
        let whose = match marked {
            Some(Owner { kind: OwnerKind::Deployment, .. }) => {
                "is asked for by a Deployment".to_owned()
            }
            Some(other) => format!("belongs to {other}"),
            None if found.annotations().contains_key(OWNER) => {
                "belongs to another hub or instance".to_owned()
            }
            None if is_inherited(found, owner.kind, placement) => return Ok(Self::Inherited),
            None => "was not made by Lanyard".to_owned(),
        };
        let name = found.name_any();
        let message = format!(
            "Secret {name} exists and {whose}; choose another name, or annotate it {ADOPT}=true to hand it over"
        );
        Err(Problem::new(Reason::SecretConflict, message))
    }
}

/// Early versions of that operator set no owner reference, so its two annotations are proof too.
fn is_inherited(found: &Secret, kind: OwnerKind, placement: Placement) -> bool {
    let (OwnerKind::OnePasswordItem | OwnerKind::Deployment, Placement::Local(ours)) =
        (kind, placement)
    else {
        return false;
    };
    let references = found.owner_references();
    let annotated =
        [ITEM_PATH, ITEM_VERSION].iter().all(|key| found.annotations().contains_key(*key));
    references.iter().any(|theirs| ours.iter().any(|ours| ours.uid == theirs.uid))
        || (annotated && references.iter().all(|it| OwnerKind::named(&it.kind) == Some(kind)))
}

/// Whether writing `draft` gives pods other data than they were last given.
///
/// `before_drift` is the data that the Secret had before somebody else edited or deleted it.
pub fn changes_data(
    found: Option<(&Secret, Standing)>,
    before_drift: Option<Digest>,
    history: History,
    draft: &Draft,
) -> bool {
    let before = match found {
        _ if draft.frozen => None,
        // Nobody saw what it held, and a needless restart is better than a lost one.
        None if before_drift.is_none() => return history == History::Written,
        None => before_drift,
        Some((found, Standing::Ours | Standing::Released)) => {
            before_drift.or_else(|| Some(Fingerprint::of(found).data))
        }
        // New keys alone are no change for pods that run without them.
        Some((found, Standing::HandedOver)) => {
            let mut had = found.data.iter().flatten();
            return had
                .any(|(key, old)| draft.data.get(key).is_some_and(|new| new.expose() != old.0));
        }
        // Keys can differ for the same item, since older versions made fewer. Only an item that
        // has moved on since that operator last looked is a change, which it would have acted on.
        Some((found, Standing::Inherited)) => {
            let moved = |key| {
                found
                    .annotations()
                    .get(key)
                    .is_some_and(|theirs| Some(theirs) != draft.shape.annotations.get(key))
            };
            (moved(ITEM_VERSION) || moved(ITEM_PATH)).then(|| Fingerprint::of(found).data)
        }
    };
    before.is_some_and(|before| before != draft.fingerprint.data)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
    use serde_json::{Value, json};

    use super::*;
    use crate::data::{self, tests::data};
    use crate::engine::writer::Shape;
    use crate::engine::writer::draft::tests::shape;

    fn secret(metadata: Value) -> Secret {
        serde_json::from_value(json!({"metadata": metadata, "data": {"password": "b2xk"}})).unwrap()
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
            let owner = Owner { kind, ..shape().owner };
            let standing = Standing::of(
                &Instance::new("hub", "lanyard"),
                &secret(metadata.clone()),
                &owner,
                Placement::Local(&ours),
            );
            assert_eq!(
                standing.ok(),
                inherited.then_some(Standing::Inherited),
                "{metadata} {kind:?}"
            );
        }
    }

    #[test]
    fn only_new_data_from_the_source_is_a_change() {
        use Standing::*;
        let found = secret(json!({"annotations": {ITEM_VERSION: "1"}}));
        let digest = |password| Some(data::digest(&data(&[("password", password)])));
        let draft = |password, version: &str| {
            let annotations = [(ITEM_VERSION.to_owned(), version.to_owned())].into();
            Draft::new(Shape { annotations, ..shape() }, data(&[("password", password)])).unwrap()
        };
        let cases = [
            ("deleted unseen", None, None, draft("new", "1"), true),
            ("new data", Some(Ours), None, draft("new", "2"), true),
            ("a new tag only", Some(Ours), None, draft("old", "2"), false),
            ("frozen", Some(Ours), None, draft("new", "2").frozen(true), false),
            ("an edit undone", Some(Ours), digest("new"), draft("new", "1"), false),
            ("a deletion undone", None, digest("new"), draft("new", "1"), false),
            ("deleted and changed", None, digest("old"), draft("new", "2"), true),
            ("taken over, with other data", Some(Released), None, draft("new", "2"), true),
            ("taken over, with the same data", Some(Released), None, draft("old", "2"), false),
            ("handed over, with the same data", Some(HandedOver), None, draft("old", "2"), false),
            ("handed over, with other data", Some(HandedOver), None, draft("new", "2"), true),
            ("inherited, with other keys", Some(Inherited), None, draft("new", "1"), false),
            ("inherited after a change", Some(Inherited), None, draft("new", "2"), true),
        ];
        for (case, standing, before_drift, draft, expected) in cases {
            assert_eq!(
                changes_data(
                    standing.map(|it| (&found, it)),
                    before_drift,
                    History::Written,
                    &draft
                ),
                expected,
                "{case}"
            );
        }
        let of_a_deleted_item =
            secret(json!({"annotations": {ITEM_VERSION: "1", ITEM_PATH: "gone"}}));
        let inherited = Some((&of_a_deleted_item, Inherited));
        assert!(changes_data(inherited, None, History::New, &draft("new", "1")));
        for first in [History::New, History::Unwritten] {
            assert!(!changes_data(None, None, first, &draft("new", "1")), "first creation");
        }
    }
}
