//! What a DeliveryRecord should say next. No I/O.
//!
//! A copy is delivered only once its entry is stored, and removed only once that entry is stored as
//! `leaving`. The second write is conditional, so it also proves that the record is not a stale
//! memory from before the hub was restored.

use std::collections::BTreeSet;

use lanyard_api::lanyard::{DeletionPolicy, DeliveryRecordSpec, RecordedCopy, RecordedOwner};
use lanyard_runtime::Key;

use crate::delivery::Destination;

/// What a SyncedSecret asks for now.
pub struct Wish<'a> {
    pub owner: RecordedOwner,
    pub policy: DeletionPolicy,
    pub secret: &'a str,
    pub selected: &'a BTreeSet<Key>,
    /// Whether there is data to deliver.
    pub deliverable: bool,
    /// Whether a cluster holds the Secret under its present name.
    pub succeeded: &'a dyn Fn(&Key) -> bool,
    /// Whether the owner could have selected a cluster. If not, leaving it out is not their act.
    pub selectable: &'a dyn Fn(&Key) -> bool,
}

/// The record while its SyncedSecret exists.
pub fn revise(before: Option<&DeliveryRecordSpec>, wish: Wish) -> DeliveryRecordSpec {
    let mut revived = before.is_some_and(|before| before.synced_secret.uid != wish.owner.uid);
    let mut copies = before.map(|before| before.copies.clone()).unwrap_or_default();
    let mut missing = wish.selected.clone();
    for copy in &mut copies {
        let cluster = Destination::of(copy).cluster;
        if !wish.selected.contains(&cluster) {
            copy.leaving |= (wish.selectable)(&cluster);
        } else if copy.secret == wish.secret {
            revived |= std::mem::take(&mut copy.leaving);
            missing.remove(&cluster);
        } else {
            // A renamed Secret goes only when its successor has come.
            copy.leaving |= (wish.succeeded)(&cluster);
        }
    }
    let new = missing.into_iter().filter(|_| wish.deliverable);
    copies.extend(new.map(|Key { namespace, name }| RecordedCopy {
        inventory: namespace,
        cluster: name,
        secret: wish.secret.to_owned(),
        leaving: false,
    }));
    let epoch = before.map_or(1, |before| before.epoch.saturating_add(revived.into()));
    retaining(DeliveryRecordSpec {
        synced_secret: wish.owner,
        deletion_policy: wish.policy,
        epoch,
        copies,
    })
}

/// The record once its SyncedSecret has answered 404.
pub fn close(mut record: DeliveryRecordSpec) -> DeliveryRecordSpec {
    record.copies.iter_mut().for_each(|copy| copy.leaving = true);
    retaining(record)
}

/// A copy that is to be retained is forgotten instead of removed.
fn retaining(mut record: DeliveryRecordSpec) -> DeliveryRecordSpec {
    if record.deletion_policy == DeletionPolicy::Retain {
        record.copies.retain(|copy| !copy.leaving);
    }
    record
}

#[cfg(test)]
mod tests {
    use DeletionPolicy::{Delete, Retain};
    use proptest::prelude::*;

    use super::*;
    use crate::data::tests::seeded;

    #[derive(Clone, Debug)]
    struct Situation {
        uid: &'static str,
        policy: DeletionPolicy,
        secret: &'static str,
        selected: Vec<&'static str>,
        selectable: Vec<&'static str>,
        deliverable: bool,
        succeeded: bool,
    }

    fn both() -> Situation {
        let clusters = vec!["east", "west"];
        Situation {
            uid: "1",
            policy: Delete,
            secret: "db",
            selected: clusters.clone(),
            selectable: clusters,
            deliverable: true,
            succeeded: false,
        }
    }

    fn after(before: Option<&DeliveryRecordSpec>, now: &Situation) -> DeliveryRecordSpec {
        let wish = Wish {
            owner: RecordedOwner {
                namespace: "team-a".into(),
                name: "db".into(),
                uid: now.uid.into(),
            },
            policy: now.policy,
            secret: now.secret,
            selected: &now.selected.iter().map(|&name| Key::new("fleet", name)).collect(),
            deliverable: now.deliverable,
            succeeded: &|_| now.succeeded,
            selectable: &|cluster| now.selectable.contains(&cluster.name.as_str()),
        };
        revise(before, wish)
    }

    fn summary(record: &DeliveryRecordSpec) -> String {
        let copies = record.copies.iter();
        copies
            .map(|it| format!("{}{}/{}", if it.leaving { "-" } else { "" }, it.cluster, it.secret))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn only_the_owners_act_makes_a_copy_leave() {
        let east = || vec!["east"];
        let cases = [
            ("nothing changed", both(), "east/db west/db"),
            ("deselected", Situation { selected: east(), ..both() }, "east/db -west/db"),
            (
                "deselected in an outage",
                Situation { selected: east(), deliverable: false, ..both() },
                "east/db -west/db",
            ),
            (
                "deselected and retained",
                Situation { selected: east(), policy: Retain, ..both() },
                "east/db",
            ),
            (
                "grant or profile gone",
                Situation { selected: east(), selectable: east(), ..both() },
                "east/db west/db",
            ),
            (
                "being renamed",
                Situation { secret: "new", ..both() },
                "east/db west/db east/new west/new",
            ),
            (
                "renamed",
                Situation { secret: "new", succeeded: true, ..both() },
                "-east/db -west/db east/new west/new",
            ),
            (
                "renamed in an outage",
                Situation { secret: "new", deliverable: false, ..both() },
                "east/db west/db",
            ),
        ];
        let before = after(None, &both());
        for (case, now, expected) in cases {
            assert_eq!(summary(&after(Some(&before), &now)), expected, "{case}");
        }
    }

    #[test]
    fn deletion_follows_the_policy() {
        assert_eq!(summary(&close(after(None, &both()))), "-east/db -west/db");
        assert_eq!(summary(&close(after(None, &Situation { policy: Retain, ..both() }))), "");
    }

    #[test]
    fn asking_again_for_a_leaving_copy_starts_a_new_epoch() {
        let first = after(None, &both());
        assert_eq!(after(Some(&first), &both()).epoch, 1);
        assert_eq!(after(Some(&close(first.clone())), &both()).epoch, 2);
        assert_eq!(after(Some(&first), &Situation { uid: "2", ..both() }).epoch, 2);
    }

    fn any_situation() -> impl Strategy<Value = Situation> {
        let clusters = || prop::sample::subsequence(vec!["a", "b", "c"], 0..=3);
        let pick = |options: [&'static str; 2]| prop::sample::select(options.to_vec());
        (pick(["1", "2"]), pick(["db", "new"]), clusters(), clusters(), any::<bool>()).prop_map(
            |(uid, secret, selected, selectable, deliverable)| Situation {
                uid,
                policy: Delete,
                secret,
                selected,
                selectable,
                deliverable,
                succeeded: deliverable,
            },
        )
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_copy_is_forgotten_and_a_second_pass_writes_nothing(history in prop::collection::vec(any_situation(), 1..6)) {
            let mut record: Option<DeliveryRecordSpec> = None;
            for now in &history {
                let next = after(record.as_ref(), now);
                let listed: BTreeSet<_> = next.copies.iter().map(Destination::of).collect();
                prop_assert_eq!(listed.len(), next.copies.len());
                prop_assert!(record.iter().flat_map(|it| &it.copies).all(|copy| listed.contains(&Destination::of(copy))));
                prop_assert_eq!(&after(Some(&next), now), &next);
                record = Some(next);
            }
        }
    }
}
