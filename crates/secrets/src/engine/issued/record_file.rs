//! The Secret in the operator's namespace that keeps one record.
//!
//! It has no owner reference and none of the writer's marks, so only its task removes it.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use lanyard_api::lanyard::DeletionPolicy;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{ApiError, Blocked, Key, Operator, Problem, Reason};

use super::record::Record;
use crate::engine::writer::redacted;

const TYPE: &str = "lanyard.dev/issued";

/// A digest of the instance's name.
const INSTANCE_LABEL: &str = "lanyard.dev/issued-by";

/// Names the SyncedSecret, for people.
const OWNER: &str = "lanyard.dev/issued-for";

/// The UID of the Secret itself, which a copy from a backup no longer has.
const OWN_UID: &str = "lanyard.dev/record-uid";

/// The key of the record, which is JSON.
const KEY: &str = "record";

pub struct RecordFile {
    pub key: Key,
    /// As it was last read or written.
    stored: Option<ObjectMeta>,
    /// Also true after a write whose answer was lost.
    pub may_exist: bool,
}

impl RecordFile {
    /// One that has not been written.
    pub fn of(operator: &Operator, record: &Record) -> Self {
        let key = Key::new(&operator.scope.namespace, record.name(&operator.scope.name));
        Self { key, stored: None, may_exist: false }
    }

    /// All of the instance's. One that cannot be decoded is left as it is.
    pub async fn list(operator: &Operator) -> Result<Vec<(Self, Record)>, ApiError> {
        let labels = format!("{INSTANCE_LABEL}={}", label(operator));
        let secrets = operator.hub.list::<Secret>(Some(&operator.scope.namespace), &labels).await?;
        let files = secrets.into_iter().filter(|secret| secret.type_.as_deref() == Some(TYPE));
        let files = files.filter_map(|secret| {
            let key = Key::of(&secret);
            let Some(mut record) = decode(operator, &secret) else {
                tracing::warn!(secret = %key, "cannot decode the record of an issued credential");
                return None;
            };
            // A restored owner has a new UID and so looks deleted, while clusters use its credential.
            if is_restored(&secret.metadata) {
                record.deletion_policy = DeletionPolicy::Retain;
            }
            Some((Self { key, stored: Some(secret.metadata), may_exist: true }, record))
        });
        Ok(files.collect())
    }

    /// One conditional write. If that loses a race, it returns what is stored in its place, and the
    /// next write can succeed.
    pub async fn write(
        &mut self,
        operator: &Operator,
        record: &Record,
    ) -> Result<Written, Blocked> {
        let (secret, hub) = (self.encode(operator, record), &operator.hub);
        self.may_exist = true;
        let written = if self.stored.is_some() {
            hub.replace(&secret).await
        } else {
            hub.create(&secret).await
        };
        match written {
            Ok(written) => {
                self.stored = Some(written.metadata);
                return Ok(Written::Done);
            }
            Err(error) if error.lost_race() => {}
            Err(error) => return Err(failed(redacted(error, [&secret]))),
        }
        let found = hub.get::<Secret>(&self.key).await.map_err(failed)?;
        let other =
            found.as_ref().map(|found| decode(operator, found).ok_or_else(|| self.unreadable()));
        let other = other.transpose()?;
        self.stored = found.map(|found| found.metadata);
        Ok(Written::Overtaken(other.map(Box::new)))
    }

    pub async fn remove(&mut self, operator: &Operator) -> Result<(), Blocked> {
        let found = operator.hub.get::<Secret>(&self.key).await.map_err(failed)?;
        if let Some(found) = found.filter(|found| decode(operator, found).is_some()) {
            operator.hub.delete(&found).await.map_err(|error| failed(redacted(error, [&found])))?;
        }
        (self.stored, self.may_exist) = (None, false);
        Ok(())
    }

    fn encode(&self, operator: &Operator, record: &Record) -> Secret {
        let new = || ObjectMeta {
            labels: Some([(INSTANCE_LABEL.to_owned(), label(operator))].into()),
            annotations: Some([(OWNER.to_owned(), record.owner.key().to_string())].into()),
            ..self.key.metadata()
        };
        // Strings, numbers and times always serialise.
        let json = serde_json::to_vec(record).unwrap_or_default();
        let mut metadata = self.stored.clone().unwrap_or_else(new);
        if let Some(uid) = &metadata.uid {
            metadata.annotations.get_or_insert_default().insert(OWN_UID.to_owned(), uid.clone());
        }
        Secret {
            metadata,
            type_: Some(TYPE.to_owned()),
            data: Some([(KEY.to_owned(), ByteString(json))].into()),
            ..Secret::default()
        }
    }

    fn unreadable(&self) -> Problem {
        let Key { namespace, name } = &self.key;
        let cause =
            format!("the Secret {}, which records the credential, cannot be decoded", self.key);
        Problem::new(Reason::Unreadable, cause).fix(format!(
            "restore it, or have a new credential issued with `kubectl delete secret {name} -n {namespace}`"
        ))
    }
}

pub enum Written {
    Done,
    /// Somebody else has written that record, or has deleted the Secret.
    Overtaken(Option<Box<Record>>),
}

/// A record counts only under its own name, which binds it to its owner and its request.
fn decode(operator: &Operator, secret: &Secret) -> Option<Record> {
    let record: Record = serde_json::from_slice(&secret.data.as_ref()?.get(KEY)?.0).ok()?;
    (secret.metadata.name == Some(record.name(&operator.scope.name))).then_some(record)
}

fn is_restored(metadata: &ObjectMeta) -> bool {
    let written_to = metadata.annotations.as_ref().and_then(|all| all.get(OWN_UID));
    written_to.is_some() && written_to != metadata.uid.as_ref()
}

fn label(operator: &Operator) -> String {
    Digest::of(operator.scope.name.as_bytes()).short()
}

fn failed(error: ApiError) -> Blocked {
    Problem::from(error).about("the record of the credential").into()
}
