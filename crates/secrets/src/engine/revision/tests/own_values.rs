//! The revisions of an owner whose clusters each have their own value.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::{Blocked, Key, Problem, Reason};
use serde_json::json;

use super::fixture::{composition, item, request};
use crate::engine::composition::Composed;
use crate::engine::request::SecretRequest;
use crate::engine::revision::{Ledger, Sighting};

const NOW: Time = Time(Timestamp::UNIX_EPOCH);
const MISSING: [Sighting; 2] = [Sighting::Missing; 2];

/// For the clusters staging, which is the one wave, and prod. Each pair is in that order.
struct Owner {
    request: SecretRequest,
    ledger: Box<Ledger>,
    clusters: [Key; 2],
}

impl Owner {
    fn new() -> Self {
        let request = asking_for("{{ cluster.name }}");
        let clusters = ["staging", "prod"].map(|name| Key::new("fleet", name));
        Self { ledger: Ledger::resume(None, &request).unwrap(), request, clusters }
    }

    fn take(&mut self, composed: &[Composed; 2], seen: [Sighting; 2]) {
        let [staging, prod] = &self.clusters;
        self.ledger.take(
            &self.request,
            &[(Some(staging), &composed[0]), (Some(prod), &composed[1])],
            |cluster, _| {
                vec![if cluster == Some(staging) { (Some(0), seen[0]) } else { (None, seen[1]) }]
            },
            |_| Sighting::Missing,
            NOW,
        );
    }

    fn restart(&mut self) {
        self.request.revisions.as_mut().unwrap().stored = self.ledger.state.clone();
        self.ledger = Ledger::resume(None, &self.request).unwrap();
    }

    /// The revision, and whether it is in the waves.
    fn state(&self) -> (Option<u64>, bool) {
        (self.ledger.state.revision, self.ledger.state.rollout.is_some())
    }
}

fn asking_for(path: &str) -> SecretRequest {
    request(path, json!({"local": false}), json!({"waves": [{"selector": {}}]}))
}

/// Each version of each item has another password.
fn versions(staging: usize, prod: usize) -> [Composed; 2] {
    [("staging", staging), ("prod", prod)].map(|(path, version)| {
        Ok(composition(&format!("{path}-{version}"), item(path, Some(version))))
    })
}

fn found(revision: u64, has_the_data: bool) -> Sighting {
    Sighting::Found { revision: Some(revision), has_the_data }
}

#[test]
fn values_that_change_together_are_one_revision() {
    let mut owner = Owner::new();
    owner.take(&versions(1, 1), MISSING);
    let [staging, _] = versions(2, 2);
    owner.take(&[staging, Err(Blocked::Waiting.into())], MISSING);
    assert_eq!(owner.state(), (Some(1), false));
    owner.take(&versions(2, 2), MISSING);
    assert_eq!(owner.state(), (Some(2), true));
    assert_eq!(owner.ledger.state.sources, [item("prod", Some(2)), item("staging", Some(2))]);
}

#[test]
fn a_copy_that_has_kept_an_earlier_number_is_no_change_after_a_restart() {
    let unversioned = |staging: &str| {
        [Ok(composition(staging, item("staging", None))), Ok(composition("p", item("prod", None)))]
    };
    let mut owner = Owner::new();
    owner.take(&unversioned("one"), MISSING);
    owner.take(&unversioned("two"), MISSING);
    owner.restart();
    owner.take(&unversioned("two"), [found(2, true), found(1, true)]);
    assert_eq!(owner.state(), (Some(2), true));

    owner.ledger.state.rollout = None;
    owner.restart();
    owner.take(&unversioned("two"), [found(2, true), found(1, true)]);
    assert_eq!(owner.state(), (Some(2), false));
}

#[test]
fn the_first_revision_waits_for_a_slow_cluster_and_not_for_one_that_is_away() {
    let mut owner = Owner::new();
    owner.take(&versions(1, 1), [Sighting::Away; 2]);
    owner.take(&versions(1, 1), [found(1, true), Sighting::Pending]);
    assert_eq!(owner.state(), (None, false));
    owner.take(&versions(1, 1), [found(1, true), Sighting::Away]);
    assert_eq!(owner.state(), (Some(1), false));
}

#[test]
fn giving_every_cluster_the_value_of_one_is_a_staged_change() {
    let mut owner = Owner::new();
    let composed = versions(1, 1);
    owner.take(&composed, MISSING);
    owner.ledger.take(
        &asking_for("staging"),
        &[(None, &composed[0])],
        |_, _| vec![(Some(0), found(1, true)), (None, found(1, false))],
        |_| Sighting::Missing,
        NOW,
    );
    assert_eq!(owner.state(), (Some(2), true));
}

#[test]
fn an_undo_that_can_read_nothing_is_refused_after_a_restart_too() {
    let mut owner = Owner::new();
    owner.take(&versions(1, 1), MISSING);
    owner.take(&versions(2, 2), MISSING);
    owner.restart();
    owner.request.revisions.as_mut().unwrap().command = Some("undo/2/a".into());
    owner.ledger.follow(&owner.request, None);

    let destroyed: Composed = Err(Problem::new(Reason::ItemNotFound, "it is destroyed").into());
    let read = owner.clusters.each_ref().map(|cluster| (Some(cluster), &destroyed));
    assert_eq!(owner.ledger.take_previous(&owner.request, &read, NOW), None);
    assert_eq!(owner.state(), (Some(2), true));
    assert!(owner.ledger.state.last_command.as_ref().unwrap().refusal.is_some());
}
