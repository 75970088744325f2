//! Requests, data and Secrets for the ledger's tests.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use lanyard_api::lanyard::{REVISION, SourceStatus};
use serde_json::{Value, json};

use crate::data::tests::data;
use crate::engine::composition::{Composition, DataOutcome};
use crate::engine::request::SecretRequest;
use crate::engine::writer::{
    DataPolicy, DesiredSecret, InstanceId, OWNER, ObservedSecret, Snapshot, meta,
};
use crate::kinds::synced::synced_request;

/// The request of the SyncedSecret `db`, which reads `path` and has no status.
pub fn request(path: &str, target: Value, rollout: Value) -> SecretRequest {
    let metadata = json!({"namespace": "team-a", "name": "db", "uid": "1"});
    let spec = json!({
        "from": [{"sourceRef": {"name": "store"}, "path": path}],
        "target": target,
        "clusters": {"namespace": "fleet"},
        "rollout": rollout,
    });
    let synced = serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
    let request = synced_request(&synced);
    assert_eq!(request.invalid, None);
    request
}

/// A store without versions gives `None`.
pub fn item(path: &str, version: Option<usize>) -> SourceStatus {
    let version = version.map(|number| number.to_string());
    SourceStatus {
        entry: 0,
        source: "store".into(),
        path: path.into(),
        version,
        written: None,
        keys: 1,
    }
}

pub fn composition(password: &str, item: SourceStatus) -> Arc<Composition> {
    let desired = Arc::new(DesiredSecret::new(meta(), data(&[("password", password)])).unwrap());
    let outcome = DataOutcome {
        policy: DataPolicy::Update,
        warnings: Vec::new(),
        is_in_doubt: false,
        failure: None,
    };
    Arc::new(Composition { desired, outcome, sources: vec![item], _items: Vec::new() })
}

/// What a watch shows once `desired` has been written as `revision`.
pub fn snapshot(desired: &DesiredSecret, revision: u64) -> Snapshot {
    let owner = &desired.meta.owner;
    let annotations = [
        (OWNER.to_owned(), InstanceId::new("hub", "lanyard").mark(owner)),
        (REVISION.to_owned(), revision.to_string()),
    ];
    let metadata = ObjectMeta { annotations: Some(annotations.into()), ..ObjectMeta::default() };
    let secret = Secret { metadata, data: desired.secret_data(), ..Secret::default() };
    ObservedSecret::of(&secret).unwrap().snapshot_for(owner)
}
