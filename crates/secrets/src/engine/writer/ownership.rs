//! Whether an existing Secret may be written, and whether that is a change of data. No I/O.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason};

use super::desired::{DesiredSecret, Fingerprint};
use super::history::History;
use super::marks::{ADOPT, InstanceId, OWNER, Placement};

/// Why an owner may write a Secret that exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ownership {
    /// The Secret names this owner.
    Ours,
    /// A person has annotated it for adoption, or the spec asks for that.
    HandedOver,
    /// Another owner of the same kind has it, and no longer wants it.
    Released,
    /// Another operator made it for this owner. See [`super::Adoption::inherits`].
    Inherited,
}

impl Ownership {
    /// What `found` itself shows. That is never [`Ownership::Released`], which only the present
    /// owner can say.
    pub fn of(
        instance: &InstanceId,
        found: &Secret,
        desired: &DesiredSecret,
        placement: Placement,
    ) -> Result<Self, Problem> {
        let holder = instance.owner(found.annotations());
        if holder.as_ref() == Some(&desired.meta.owner) {
            return Ok(Self::Ours);
        }
        if found.annotations().get(ADOPT).is_some_and(|adopt| adopt == "true") {
            return Ok(Self::HandedOver);
        }
        let conflict = |state: String| {
            Problem::new(Reason::SecretConflict, format!("Secret {} {state}", found.name_any()))
        };
        if let Some((holder, (successor, fix))) = holder.as_ref().zip(desired.adoption.successor)
            && holder.kind == successor
        {
            return Err(conflict(holder.describe_ownership()).fix(fix));
        }
        let whose = match (holder, placement) {
            (Some(holder), _) if holder.key.namespace != desired.meta.owner.key.namespace => {
                format!("belongs to a {} in another namespace", holder.kind)
            }
            (Some(holder), _) => holder.describe_ownership(),
            (None, _) if found.annotations().contains_key(OWNER) => {
                "belongs to another hub or instance".to_owned()
            }
            (None, Placement::Hub(references))
                if (desired.adoption.inherits)(found, references) =>
            {
                return Ok(Self::Inherited);
            }
            (None, _) => "was not made by Lanyard".to_owned(),
        };
        Err(conflict(format!("exists and {whose}"))
            .fix(format!("choose another name, or annotate it {ADOPT}=true to hand it over")))
    }
}

/// Whether writing `desired` gives pods other data than they were last given.
///
/// `before_drift` is the data that the Secret had before somebody else edited or deleted it.
pub fn changes_data(
    found: Option<(&Secret, Ownership)>,
    before_drift: Option<Digest>,
    history: History,
    desired: &DesiredSecret,
) -> bool {
    let before = match found {
        _ if desired.keeps_existing_data() => None,
        // Nobody saw what it held, and a needless restart is better than a lost one.
        None if before_drift.is_none() => return history == History::Written,
        None => before_drift,
        Some((found, Ownership::Ours | Ownership::Released)) => {
            before_drift.or_else(|| Some(Fingerprint::of(found).data))
        }
        // New keys alone are no change for pods that run without them.
        Some((found, Ownership::HandedOver)) => {
            let mut had = found.data.iter().flatten();
            return had
                .any(|(key, old)| desired.data.get(key).is_some_and(|new| new.expose() != old.0));
        }
        // The other operator may have made other keys from the same item. So it is a change only
        // if the item itself has changed since that operator wrote the Secret.
        Some((found, Ownership::Inherited)) => {
            let differs = |key: &&str| {
                let theirs = found.annotations().get(*key);
                theirs.is_some() && theirs != desired.meta.annotations.get(*key)
            };
            let annotations = desired.adoption.source_annotations;
            annotations.iter().any(differs).then(|| Fingerprint::of(found).data)
        }
    };
    before.is_some_and(|before| before != desired.fingerprint.data)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::data::{self, tests::data};
    use crate::engine::writer::{Adoption, DataPolicy, SecretMeta, meta};

    const ITEM_PATH: &str = "example.com/item-path";
    const ITEM_VERSION: &str = "example.com/item-version";
    const ADOPTION: Adoption =
        Adoption { source_annotations: &[ITEM_PATH, ITEM_VERSION], ..Adoption::BY_ANNOTATION_ONLY };

    fn secret(metadata: Value) -> Secret {
        serde_json::from_value(json!({"metadata": metadata, "data": {"password": "b2xk"}})).unwrap()
    }

    #[test]
    fn only_new_data_from_the_source_is_a_change() {
        use Ownership::*;
        let found = secret(json!({"annotations": {ITEM_VERSION: "1"}}));
        let digest = |password| Some(data::digest(&data(&[("password", password)])));
        let desired = |password, version: &str| {
            let annotations = [(ITEM_VERSION.to_owned(), version.to_owned())].into();
            DesiredSecret::new(
                SecretMeta { annotations, ..meta() },
                data(&[("password", password)]),
            )
            .unwrap()
            .with_adoption(ADOPTION)
        };
        let cases = [
            ("deleted unseen", None, None, desired("new", "1"), true),
            ("new data", Some(Ours), None, desired("new", "2"), true),
            ("a new tag only", Some(Ours), None, desired("old", "2"), false),
            (
                "frozen",
                Some(Ours),
                None,
                desired("new", "2").with_policy(DataPolicy::KeepExisting),
                false,
            ),
            ("an edit undone", Some(Ours), digest("new"), desired("new", "1"), false),
            ("a deletion undone", None, digest("new"), desired("new", "1"), false),
            ("deleted and changed", None, digest("old"), desired("new", "2"), true),
            ("taken over, with other data", Some(Released), None, desired("new", "2"), true),
            ("taken over, with the same data", Some(Released), None, desired("old", "2"), false),
            ("handed over, with the same data", Some(HandedOver), None, desired("old", "2"), false),
            ("handed over, with other data", Some(HandedOver), None, desired("new", "2"), true),
            ("inherited, with other keys", Some(Inherited), None, desired("new", "1"), false),
            ("inherited after a change", Some(Inherited), None, desired("new", "2"), true),
        ];
        for (case, ownership, before_drift, desired, expected) in cases {
            assert_eq!(
                changes_data(
                    ownership.map(|ownership| (&found, ownership)),
                    before_drift,
                    History::Written,
                    &desired
                ),
                expected,
                "{case}"
            );
        }
        let of_a_deleted_item =
            secret(json!({"annotations": {ITEM_VERSION: "1", ITEM_PATH: "gone"}}));
        let inherited = Some((&of_a_deleted_item, Inherited));
        assert!(changes_data(inherited, None, History::New, &desired("new", "1")));
        for first in [History::New, History::Unwritten] {
            assert!(!changes_data(None, None, first, &desired("new", "1")), "first creation");
        }
    }
}
