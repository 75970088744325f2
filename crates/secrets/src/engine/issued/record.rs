//! The record of the credentials that were issued for one entry of one owner. This is a stored format.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use lanyard_api::lanyard::{DeletionPolicy, SyncedSecret};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem, Retry};
use lanyard_stores::{IssueRequest, Issued, IssuerId, Term};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{Value, key_footprint};
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::request::{IssuedItem, SecretRequest};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The SyncedSecret.
    pub owner: Name,
    pub owner_uid: String,
    /// With `secret`, what tells whether a deletion that the operator did not see revokes.
    pub deletion_policy: DeletionPolicy,
    pub secret: String,
    pub source: Name,
    pub request: IssueRequest,
    #[serde(default)]
    pub attempts: Attempts,
    /// The oldest first.
    #[serde(default)]
    pub credentials: Vec<Credential>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

/// The tries that may each have made a credential, since the last replacement that went as planned.
/// A try is recorded before it is made, so that not even a crash loop can make many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Attempts {
    pub count: u32,
    pub last: Option<Timestamp>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    /// What a status calls it. It is random, and so says nothing about a value.
    pub version: String,
    /// That of its issuer.
    pub identity: IssuerId,
    pub issued_at: Timestamp,
    /// A renewal is not stored, unless it changes the limit.
    pub term: Term,
    pub is_leased: bool,
    pub stage: Stage,
    pub receipt: Bytes,
    /// Dropped once it has a successor.
    #[serde(default)]
    pub fields: BTreeMap<String, Bytes>,
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub upkeep: Upkeep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Stage {
    /// A Secret may hold it.
    Held,
    /// None does, so it is not renewed. It stays on record until its end, in case of a deletion.
    Lapsing,
    Revoking,
}

/// What this process knows of a credential.
#[derive(Clone, Debug, Default)]
pub struct Upkeep {
    /// Until the store has answered for a lease, its term is only the most that it can have left.
    pub is_confirmed: bool,
    /// It works, and cannot be relied on to last.
    pub is_outdated: bool,
    /// Whether an event has said that it is ending while a Secret may hold it.
    pub is_announced: bool,
    pub checked_at: Option<Timestamp>,
    pub failure: Option<Failure>,
}

/// The last of some failures in a row.
#[derive(Clone, Debug)]
pub struct Failure {
    pub blocked: Blocked,
    pub count: u32,
    pub retry_at: Timestamp,
}

/// A value, which is stored in base64.
#[derive(Clone, Debug)]
pub struct Bytes(pub Value);

/// The name of a record's Secret. With the UID in it, no other object can take the credentials over.
pub fn name(instance: &str, owner: &Key, owner_uid: &str, item: &IssuedItem) -> String {
    let parts: [&str; 5] = [instance, &owner.namespace, &owner.name, owner_uid, &item.digest];
    format!("lanyard-issued-{}", Digest::of_parts(parts).short())
}

impl Record {
    pub fn new(request: &SecretRequest, item: &IssuedItem) -> Self {
        let name = |key: &Key| Name { namespace: key.namespace.clone(), name: key.name.clone() };
        Self {
            owner: name(&request.owner().key),
            owner_uid: request.owner_uid().to_owned(),
            deletion_policy: request.deletion_policy,
            secret: request.secret.name.clone(),
            source: name(&item.source),
            request: item.request.clone(),
            attempts: Attempts::default(),
            credentials: Vec::new(),
        }
    }

    pub fn name(&self, instance: &str) -> String {
        name(instance, &self.owner.key(), &self.owner_uid, &self.item())
    }

    pub fn item(&self) -> IssuedItem {
        IssuedItem::new(self.source.key(), self.request.clone())
    }

    pub fn secret_owner(&self) -> SecretOwner {
        SecretOwner::new(OwnerKind::SyncedSecret, self.owner.key())
    }

    /// For events, which can be listed even after the owner is gone.
    pub fn owner_reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(SyncedSecret::api_version(&()).into()),
            uid: Some(self.owner_uid.clone()),
            ..self.owner.key().reference(&SyncedSecret::kind(&()))
        }
    }

    /// What the metric of objects that are not ready calls a revocation that fails.
    pub fn revocation(&self, instance: &str) -> ObjectReference {
        Key::new(&self.owner.namespace, self.name(instance)).reference("Revocation")
    }

    /// The index of the credential to deliver.
    pub fn current(&self) -> Option<usize> {
        self.credentials.iter().rposition(|credential| credential.stage == Stage::Held)
    }

    /// The memory that its credentials hold.
    pub fn footprint(&self) -> usize {
        let fields = self.credentials.iter().flat_map(|credential| &credential.fields);
        let fields = fields.map(|(key, value)| 3 * key_footprint(key) + value.0.size());
        let receipts = self.credentials.iter().map(|credential| credential.receipt.0.size());
        fields.chain(receipts).sum()
    }
}

impl Name {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

impl Credential {
    pub fn new(issued: Issued, identity: IssuerId, now: Timestamp) -> Self {
        let Issued { fields, warnings, term, is_leased, receipt } = issued;
        Self {
            // With its letter, no part of a rollout takes it for a number that counts up.
            version: format!("c{:08x}", fastrand::u32(..)),
            identity,
            issued_at: term.starts_at,
            term,
            is_leased,
            stage: Stage::Held,
            receipt: Bytes(receipt),
            fields: fields.into_iter().map(|(key, value)| (key, Bytes(value))).collect(),
            warnings,
            upkeep: Upkeep { is_confirmed: true, checked_at: Some(now), ..Upkeep::default() },
        }
    }

    pub fn has_ended(&self, now: Timestamp) -> bool {
        now >= self.term.ends_at
    }
}

impl Failure {
    /// The task retries, so the owner need not.
    pub fn problem(&self) -> Option<Problem> {
        match &self.blocked {
            Blocked::By(problem) => Some(problem.clone().retry(Retry::OnChange)),
            Blocked::Waiting => None,
        }
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ByteString(self.0.expose().to_vec()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ByteString::deserialize(deserializer).map(|bytes| Self(bytes.0.into()))
    }
}
