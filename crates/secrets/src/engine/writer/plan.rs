//! From the Secret that exists and the desired one, to the write that makes them match. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_runtime::{Key, Problem, Reason};

use super::desired::{DesiredSecret, OPAQUE, managed_keys};
use super::marks::{
    self, ADOPT, GENERATED, INSTANCE_LABEL, InstanceId, MANAGED_ANNOTATIONS, MANAGED_LABELS, OWNER,
    Placement, RECORD_EPOCH, UNWANTED_SINCE,
};
use super::ownership::Ownership;
use crate::engine::owner::OwnerKind;

/// The Secret to create at `key`.
pub fn create(
    instance: &InstanceId,
    key: &Key,
    desired: &DesiredSecret,
    placement: Placement,
) -> Secret {
    let secret = Secret {
        metadata: key.metadata(),
        type_: Some(desired.meta.type_().to_owned()),
        data: desired.secret_data(),
        ..Default::default()
    };
    with_metadata(secret, instance, desired, placement)
}

/// `found` as it should be. No write is needed if the result equals `found`.
pub fn update(
    instance: &InstanceId,
    found: &Secret,
    ownership: Ownership,
    desired: &DesiredSecret,
    placement: Placement,
) -> Result<Secret, Problem> {
    let refuse = |why: String| {
        let cause = format!("Secret {} {why}", desired.meta.name);
        Err(Problem::new(Reason::SecretConflict, cause).fix("delete it to have it made anew"))
    };
    let (type_, wanted) = (found.type_.as_deref().unwrap_or(OPAQUE), desired.meta.type_());
    if type_ != wanted {
        return refuse(format!("has type {type_}, which cannot change to {wanted}"));
    }
    check_keeps_generated(found, ownership, desired)?;
    let mut secret = found.clone();
    if ownership == Ownership::HandedOver {
        check_adoptable(found, desired)?;
        disown(&mut secret, desired);
    }
    if !desired.keeps_existing_data() {
        desired
            .check_loses_none(found.data.iter().flatten().map(|(key, value)| (key, &*value.0)))?;
        secret.data = desired.secret_data();
    }
    if found.immutable == Some(true) && secret.data != found.data {
        return refuse("is immutable".to_owned());
    }
    Ok(with_metadata(secret, instance, desired, placement))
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
fn check_adoptable(found: &Secret, desired: &DesiredSecret) -> Result<(), Problem> {
    let keys = found.data.iter().flat_map(BTreeMap::keys).map(String::as_str);
    let lost = Vec::from_iter(keys.filter(|key| !desired.data.contains_key(*key)));
    if lost.is_empty() || desired.keeps_existing_data() {
        return Ok(());
    }
    let cause =
        format!("adopting Secret {} would drop its keys [{}]", desired.meta.name, lost.join(", "));
    Err(Problem::new(Reason::SecretConflict, cause)
        .fix("add them to the item, or remove them from the Secret"))
}

/// A generated value must not replace what may be the only copy of a password.
fn check_keeps_generated(
    found: &Secret,
    ownership: Ownership,
    desired: &DesiredSecret,
) -> Result<(), Problem> {
    let Some(mark) = &desired.generated else { return Ok(()) };
    let is_foreign = match found.annotations().get(GENERATED) {
        Some(id) => *id != mark.id && !mark.replaces_others,
        None => ownership != Ownership::Ours,
    };
    let differs = found
        .data
        .iter()
        .flatten()
        .any(|(key, old)| desired.data.get(key).is_none_or(|new| new.expose() != old.0));
    if !(is_foreign && differs) {
        return Ok(());
    }
    let cause = format!(
        "Secret {} holds values that the newly generated ones would replace, and may be their only copy",
        desired.meta.name
    );
    Err(Problem::new(Reason::GeneratedValueLost, cause).fix(format!(
        "to keep them, put them in the hub's Secret lanyard-generated-{}; to replace them, delete this Secret",
        desired.meta.owner.key.name
    )))
}

/// Removes what refers to a former owner, whose deletion would otherwise delete the Secret.
fn disown(secret: &mut Secret, desired: &DesiredSecret) {
    secret.metadata.owner_references = None;
    for key in [ADOPT, RECORD_EPOCH].iter().chain(desired.adoption.source_annotations) {
        secret.annotations_mut().remove(*key);
    }
}

/// Sets our part of the metadata, and leaves the rest.
fn with_metadata(
    mut secret: Secret,
    instance: &InstanceId,
    desired: &DesiredSecret,
    placement: Placement,
) -> Secret {
    let meta = &desired.meta;
    let managed = |list| managed_keys(&secret, list).map(str::to_owned).collect::<Vec<_>>();
    let (old_labels, old_annotations) = (managed(MANAGED_LABELS), managed(MANAGED_ANNOTATIONS));

    replace_keys(secret.labels_mut(), &old_labels, &meta.labels);
    secret.labels_mut().insert(INSTANCE_LABEL.to_owned(), instance.label().to_owned());

    marks::set(&mut secret, GENERATED, desired.generated.as_ref().map(|mark| &mark.id));
    let annotations = secret.annotations_mut();
    annotations.remove(UNWANTED_SINCE);
    replace_keys(annotations, &old_annotations, &meta.annotations);
    annotations.insert(OWNER.to_owned(), instance.mark(&meta.owner));
    for (list, metadata) in
        [(MANAGED_LABELS, &meta.labels), (MANAGED_ANNOTATIONS, &meta.annotations)]
    {
        annotations.remove(list);
        if !metadata.is_empty() {
            annotations
                .insert(list.to_owned(), metadata.keys().cloned().collect::<Vec<_>>().join(","));
        }
    }
    match placement {
        Placement::Copy(epoch) => {
            _ = annotations.insert(RECORD_EPOCH.to_owned(), epoch.to_string())
        }
        Placement::Hub(references) => set_references(&mut secret, meta.owner.kind, references),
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
    use proptest::prelude::*;

    use super::*;
    use crate::data::tests::{data, seeded};
    use crate::engine::owner::SecretOwner;
    use crate::engine::writer::desired::Fingerprint;
    use crate::engine::writer::{DataPolicy, SecretMeta, emptied, meta};

    const ON_HUB: Placement = Placement::Hub(&[]);

    fn instance() -> InstanceId {
        InstanceId::new("hub", "lanyard")
    }

    fn create(instance: &InstanceId, desired: &DesiredSecret, placement: Placement) -> Secret {
        super::create(instance, &desired.meta.key(), desired, placement)
    }

    fn update(
        instance: &InstanceId,
        found: &Secret,
        desired: &DesiredSecret,
        placement: Placement,
    ) -> Result<Option<Secret>, Problem> {
        let ownership = Ownership::of(instance, found, desired, placement)?;
        Ok(Some(super::update(instance, found, ownership, desired, placement)?)
            .filter(|secret| secret != found))
    }

    fn desired(meta: SecretMeta) -> DesiredSecret {
        DesiredSecret::new(meta, data(&[("password", "new")])).unwrap()
    }

    #[test]
    fn a_secret_that_is_not_ours_is_refused_until_it_is_handed_over() {
        let sibling = SecretMeta {
            owner: SecretOwner::new(OwnerKind::SyncedSecret, Key::new("team-a", "other")),
            ..meta()
        };
        let cases = [
            (Secret::default(), "was not made by Lanyard"),
            (create(&instance(), &desired(sibling), ON_HUB), "belongs to SyncedSecret other"),
            (
                create(&InstanceId::new("other-hub", "lanyard"), &desired(meta()), ON_HUB),
                "another hub",
            ),
        ];
        for (mut found, whose) in cases {
            let problem = update(&instance(), &found, &desired(meta()), ON_HUB).unwrap_err();
            assert!(problem.to_string().contains(whose), "{problem}");

            found.annotations_mut().insert(ADOPT.into(), "true".into());
            found.owner_references_mut().push(OwnerReference::default());
            let adopted = update(&instance(), &found, &desired(meta()), ON_HUB).unwrap().unwrap();
            assert_eq!(instance().owner(adopted.annotations()), Some(meta().owner));
            assert!(!adopted.annotations().contains_key(ADOPT), "nobody can take it back");
            assert_eq!(adopted.owner_references(), []);
        }
    }

    #[test]
    fn adoption_drops_no_key() {
        let theirs =
            DesiredSecret::new(meta(), data(&[("password", "old"), ("only", "copy")])).unwrap();
        let mut found = create(&InstanceId::new("other-hub", "lanyard"), &theirs, ON_HUB);
        found.annotations_mut().insert(ADOPT.into(), "true".into());
        let problem = update(&instance(), &found, &desired(meta()), ON_HUB).unwrap_err();
        assert!(problem.to_string().contains("its keys [only]"), "{problem}");
    }

    #[test]
    fn a_type_is_never_changed_by_recreating() {
        let found = create(&instance(), &desired(meta()), ON_HUB);
        let retyped = desired(SecretMeta { type_: Some("example.com/own".into()), ..meta() });
        assert_eq!(
            update(&instance(), &found, &retyped, ON_HUB).unwrap_err().reason,
            Reason::SecretConflict
        );
    }

    #[test]
    fn an_empty_item_costs_a_secret_no_value() {
        let found = create(&instance(), &desired(meta()), ON_HUB);
        let cases = [
            (emptied(&[]), false),
            (emptied(&[("password", "")]), false),
            (emptied(&[("from-another-item", "x")]), false),
            (emptied(&[("password", "from another item")]), true),
            (emptied(&[]).with_policy(DataPolicy::KeepExisting), true),
            (DesiredSecret::new(meta(), data(&[])).unwrap(), true),
        ];
        for (desired, allowed) in cases {
            assert_eq!(
                update(&instance(), &found, &desired, ON_HUB).is_ok(),
                allowed,
                "{desired:?}"
            );
        }
    }

    fn any_desired() -> impl Strategy<Value = DesiredSecret> {
        let map = || prop::collection::btree_map("[a-c]", "[x-z]", 0..3);
        (map(), map(), map()).prop_map(|(labels, annotations, values)| {
            let data = values.into_iter().map(|(key, value)| (key, value.into())).collect();
            DesiredSecret::new(SecretMeta { labels, annotations, ..meta() }, data).unwrap()
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn one_write_reaches_the_desired_secret_and_keeps_what_others_added(old in any_desired(), new in any_desired()) {
            let add_theirs = |mut secret: Secret| {
                secret.labels_mut().insert("theirs".into(), "1".into());
                secret.annotations_mut().insert("theirs".into(), "2".into());
                secret.owner_references_mut().push(OwnerReference::default());
                secret
            };
            let found = add_theirs(create(&instance(), &old, ON_HUB));
            let written = update(&instance(), &found, &new, ON_HUB).unwrap();
            prop_assert_eq!(written.is_none(), Fingerprint::of(&found) == new.fingerprint);

            let written = written.unwrap_or(found);
            prop_assert_eq!(&written, &add_theirs(create(&instance(), &new, ON_HUB)));
            prop_assert_eq!(Fingerprint::of(&written), new.fingerprint);
        }
    }
}
