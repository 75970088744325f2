//! From a Secret as it is and a draft, to the one write that reconciles them. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_api::onepassword::{ITEM_PATH, ITEM_VERSION};
use lanyard_runtime::{Problem, Reason};

use super::draft::{OPAQUE, managed_keys};
use super::marks::{ADOPT, INSTANCE_LABEL, MANAGED_ANNOTATIONS, MANAGED_LABELS, OWNER, STAMP};
use super::standing::Standing;
use super::{Draft, Instance, OwnerKind, Stamp};

/// What ties a Secret's life to its owner's.
#[derive(Clone, Copy, Debug)]
pub enum Placement<'a> {
    /// On the hub: owner references, which are none if it is to be retained.
    Local(&'a [OwnerReference]),
    /// On another cluster: the record.
    Copy(&'a Stamp),
}

/// The Secret to create.
pub fn create(instance: &Instance, draft: &Draft, placement: Placement) -> Secret {
    let secret = Secret {
        metadata: draft.shape.key().metadata(),
        type_: Some(draft.shape.type_().to_owned()),
        data: draft.secret_data(),
        ..Default::default()
    };
    describe(secret, instance, draft, placement)
}

/// `found` as it should be, which may be as it is.
pub fn update(
    instance: &Instance,
    found: &Secret,
    standing: Standing,
    draft: &Draft,
    placement: Placement,
) -> Result<Secret, Problem> {
    let refuse = |why: String| {
        let message = format!("Secret {} {why}; delete it to have it made anew", draft.shape.name);
        Err(Problem::new(Reason::SecretConflict, message))
    };
    let (type_, wanted) = (found.type_.as_deref().unwrap_or(OPAQUE), draft.shape.type_());
    if type_ != wanted {
        return refuse(format!("has type {type_}, which cannot change to {wanted}"));
    }
    let mut secret = found.clone();
    if standing == Standing::HandedOver {
        check_adoptable(found, draft)?;
        disown(&mut secret);
    }
    if !draft.frozen {
        draft.check_loses_none(found.data.iter().flatten().map(|(key, value)| (key, &*value.0)))?;
        secret.data = draft.secret_data();
    }
    if found.immutable == Some(true) && secret.data != found.data {
        return refuse("is immutable".to_owned());
    }
    Ok(describe(secret, instance, draft, placement))
}

/// Sets the references to owners of `kind`, leaving all others.
pub fn set_references(secret: &mut Secret, kind: OwnerKind, wanted: &[OwnerReference]) {
    let references = secret.owner_references_mut();
    references.retain(|reference| {
        wanted.contains(reference) || OwnerKind::named(&reference.kind) != Some(kind)
    });
    let missing: Vec<_> =
        wanted.iter().filter(|reference| !references.contains(reference)).cloned().collect();
    references.extend(missing);
    secret.metadata.owner_references.take_if(|references| references.is_empty());
}

/// A Secret that Lanyard did not make may hold the only copy of a value.
fn check_adoptable(found: &Secret, draft: &Draft) -> Result<(), Problem> {
    let keys = found.data.iter().flat_map(BTreeMap::keys).map(String::as_str);
    let lost = Vec::from_iter(keys.filter(|key| !draft.data.contains_key(*key)));
    if lost.is_empty() || draft.frozen {
        return Ok(());
    }
    let message = format!(
        "adopting Secret {} would drop its keys [{}]; add them to the item, or remove them from the Secret",
        draft.shape.name,
        lost.join(", ")
    );
    Err(Problem::new(Reason::SecretConflict, message))
}

/// Cuts the ties to a former owner, whose deletion would otherwise take the Secret along.
fn disown(secret: &mut Secret) {
    secret.metadata.owner_references = None;
    secret
        .annotations_mut()
        .retain(|key, _| ![ADOPT, STAMP, ITEM_PATH, ITEM_VERSION].contains(&key.as_str()));
}

/// Sets our part of the metadata, and leaves the rest.
fn describe(
    mut secret: Secret,
    instance: &Instance,
    draft: &Draft,
    placement: Placement,
) -> Secret {
    let shape = &draft.shape;
    let managed = |list| managed_keys(&secret, list).map(str::to_owned).collect::<Vec<_>>();
    let (old_labels, old_annotations) = (managed(MANAGED_LABELS), managed(MANAGED_ANNOTATIONS));

    replace_keys(secret.labels_mut(), &old_labels, &shape.labels);
    secret.labels_mut().insert(INSTANCE_LABEL.to_owned(), instance.label().to_owned());

    let annotations = secret.annotations_mut();
    replace_keys(annotations, &old_annotations, &shape.annotations);
    annotations.insert(OWNER.to_owned(), instance.mark(&shape.owner));
    for (list, metadata) in
        [(MANAGED_LABELS, &shape.labels), (MANAGED_ANNOTATIONS, &shape.annotations)]
    {
        annotations.remove(list);
        if !metadata.is_empty() {
            annotations
                .insert(list.to_owned(), metadata.keys().cloned().collect::<Vec<_>>().join(","));
        }
    }
    match placement {
        Placement::Copy(stamp) => _ = annotations.insert(STAMP.to_owned(), stamp.to_string()),
        Placement::Local(references) => set_references(&mut secret, shape.owner.kind, references),
    }
    secret
}

fn replace_keys(
    metadata: &mut BTreeMap<String, String>,
    old: &[String],
    new: &BTreeMap<String, String>,
) {
    metadata.retain(|key, _| !old.contains(key));
    metadata.extend(new.clone());
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;
    use proptest::prelude::*;

    use super::*;
    use crate::data::tests::{data, seeded};
    use crate::engine::writer::draft::Fingerprint;
    use crate::engine::writer::draft::tests::{emptied, shape};
    use crate::engine::writer::{Owner, Shape};

    const LOCAL: Placement = Placement::Local(&[]);

    fn instance() -> Instance {
        Instance::new("hub", "lanyard")
    }

    fn update(
        instance: &Instance,
        found: &Secret,
        draft: &Draft,
        placement: Placement,
    ) -> Result<Option<Secret>, Problem> {
        let standing = Standing::of(instance, found, &draft.shape.owner, placement)?;
        Ok(Some(super::update(instance, found, standing, draft, placement)?)
            .filter(|secret| secret != found))
    }

    fn draft(shape: Shape) -> Draft {
        Draft::new(shape, data(&[("password", "new")])).unwrap()
    }

    #[test]
    fn a_secret_that_is_not_ours_is_refused_until_it_is_handed_over() {
        let sibling = Shape { owner: Owner::synced(Key::new("team-a", "other")), ..shape() };
        let cases = [
            (Secret::default(), "was not made by Lanyard"),
            (create(&instance(), &draft(sibling), LOCAL), "belongs to SyncedSecret other"),
            (create(&Instance::new("other-hub", "lanyard"), &draft(shape()), LOCAL), "another hub"),
        ];
        for (mut found, whose) in cases {
            let problem = update(&instance(), &found, &draft(shape()), LOCAL).unwrap_err();
            assert!(problem.to_string().contains(whose), "{problem}");

            found.annotations_mut().insert(ADOPT.into(), "true".into());
            found.owner_references_mut().push(OwnerReference::default());
            let adopted = update(&instance(), &found, &draft(shape()), LOCAL).unwrap().unwrap();
            assert_eq!(instance().owner(adopted.annotations()), Some(shape().owner));
            assert!(!adopted.annotations().contains_key(ADOPT), "nobody can take it back");
            assert_eq!(adopted.owner_references(), []);
        }
    }

    #[test]
    fn adoption_drops_no_key() {
        let theirs = Draft::new(shape(), data(&[("password", "old"), ("only", "copy")])).unwrap();
        let mut found = create(&Instance::new("other-hub", "lanyard"), &theirs, LOCAL);
        found.annotations_mut().insert(ADOPT.into(), "true".into());
        let problem = update(&instance(), &found, &draft(shape()), LOCAL).unwrap_err();
        assert!(problem.to_string().contains("its keys [only]"), "{problem}");
    }

    #[test]
    fn a_type_is_never_changed_by_recreating() {
        let found = create(&instance(), &draft(shape()), LOCAL);
        let retyped = draft(Shape { type_: Some("example.com/own".into()), ..shape() });
        assert_eq!(
            update(&instance(), &found, &retyped, LOCAL).unwrap_err().reason,
            Reason::SecretConflict
        );
    }

    #[test]
    fn an_empty_item_costs_a_secret_no_value() {
        let found = create(&instance(), &draft(shape()), LOCAL);
        let cases = [
            (emptied(&[]), false),
            (emptied(&[("password", "")]), false),
            (emptied(&[("from-another-item", "x")]), false),
            (emptied(&[("password", "from another item")]), true),
            (emptied(&[]).frozen(true), true),
            (Draft::new(shape(), data(&[])).unwrap(), true),
        ];
        for (draft, allowed) in cases {
            assert_eq!(update(&instance(), &found, &draft, LOCAL).is_ok(), allowed, "{draft:?}");
        }
    }

    fn any_draft() -> impl Strategy<Value = Draft> {
        let map = || prop::collection::btree_map("[a-c]", "[x-z]", 0..3);
        (map(), map(), map()).prop_map(|(labels, annotations, values)| {
            let data = values.into_iter().map(|(key, value)| (key, value.into())).collect();
            Draft::new(Shape { labels, annotations, ..shape() }, data).unwrap()
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn one_write_reaches_the_draft_and_keeps_what_others_added(old in any_draft(), new in any_draft()) {
            let add_theirs = |mut secret: Secret| {
                secret.labels_mut().insert("theirs".into(), "1".into());
                secret.annotations_mut().insert("theirs".into(), "2".into());
                secret.owner_references_mut().push(OwnerReference::default());
                secret
            };
            let found = add_theirs(create(&instance(), &old, LOCAL));
            let written = update(&instance(), &found, &new, LOCAL).unwrap();
            prop_assert_eq!(written.is_none(), Fingerprint::of(&found) == new.fingerprint);

            let written = written.unwrap_or(found);
            prop_assert_eq!(&written, &add_theirs(create(&instance(), &new, LOCAL)));
            prop_assert_eq!(Fingerprint::of(&written), new.fingerprint);
        }
    }
}
