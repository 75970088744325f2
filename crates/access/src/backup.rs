//! The second Secret that holds a cluster's token.
//!
//! Git may own a credential Secret, and a tool that replaces or prunes it erases the token that was
//! renewed inside it. So each renewed token also has a backup, which Git knows nothing of, and the
//! operator puts a lost token back. The credential stays the Secret that profiles name and that
//! plugins read.
//!
//! A backup has its own copy of the pin, and no owner reference: a restore changes every UID.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use kube::{Resource, ResourceExt};
use lanyard_api::is_own_key;
use lanyard_runtime::{ApiError, Key, Kube, Problem, Reason};

use crate::credential::{
    self, AUDIENCE_ANNOTATION, BACKUP_LABEL, CA_KEY, CLUSTER_LABEL, INVENTORY_LABEL,
    KUBECONFIG_KEY, REMOVING_ANNOTATION, TOKEN_KEY,
};
use crate::enrolment::Account;
use crate::entry::Entry;
use crate::pin::Pin;
use crate::renewal::{self, EXPIRES_ANNOTATION, RENEW_AT_ANNOTATION};

const PREFIX: &str = "token-backup.";

/// The write that brings a credential and its backup into agreement.
#[derive(Debug, PartialEq)]
pub enum BackupWrite {
    /// Store this as the backup.
    Save(Secret),
    /// Store this as the credential.
    Restore(Secret),
}

/// Where the backup of the credential at `credential` is.
pub fn key_for(credential: &Key) -> Key {
    Key::new(&credential.namespace, format!("{PREFIX}{}", credential.name))
}

/// The name of the credential that `secret` is the backup of, if it is a backup.
pub fn credential_of(secret: &impl Resource) -> Option<&str> {
    let name = secret.meta().name.as_deref()?.strip_prefix(PREFIX)?;
    secret.labels().contains_key(BACKUP_LABEL).then_some(name)
}

/// Whether `credential` gets a backup. A token that is not renewed is never written by Lanyard, so
/// whoever stored it still has it.
pub fn is_needed(credential: &Secret) -> bool {
    credential.labels().contains_key(CLUSTER_LABEL)
        && renewal::is_asked_for(credential.annotations())
        && !credential.annotations().contains_key(AUDIENCE_ANNOTATION)
        && credential::value(credential, KUBECONFIG_KEY).is_none()
}

/// What to write, if anything.
pub fn plan(credential: &Secret, backup: Option<&Secret>) -> Result<Option<BackupWrite>, Problem> {
    if !is_needed(credential) {
        return Ok(None);
    }
    if let Some(stranger) = backup.filter(|found| credential_of(*found).is_none()) {
        let cause =
            format!("Secret {} has the name that the token's backup needs", Key::of(stranger));
        return Err(Problem::new(Reason::SecretConflict, cause).fix("rename it"));
    }
    if let Some(restored) = backup.and_then(|backup| restored(credential, backup)) {
        return Ok(Some(BackupWrite::Restore(restored)));
    }
    // A placeholder from Git must not take the place of a real token.
    let is_doubtful = issued(credential).is_none() && backup.and_then(issued).is_some();
    let wanted = of(credential, backup);
    let is_due = credential::token(credential).is_ok() && !is_doubtful && backup != Some(&wanted);
    Ok(is_due.then_some(BackupWrite::Save(wanted)))
}

/// The backup of `credential`, written over the one that was `found`.
pub fn of(credential: &Secret, found: Option<&Secret>) -> Secret {
    let metadata = key_for(&Key::of(credential)).metadata();
    let mut backup = found.cloned().unwrap_or(Secret { metadata, ..Default::default() });
    backup.labels_mut().insert(BACKUP_LABEL.to_owned(), "true".to_owned());

    let mut facts = credential.annotations().clone();
    facts.retain(|key, _| is_own_key(key) && key != REMOVING_ANNOTATION);
    backup.annotations_mut().retain(|key, _| !is_own_key(key));
    backup.annotations_mut().extend(facts);

    let mut data = credential.data.clone().unwrap_or_default();
    data.retain(|key, _| [TOKEN_KEY, CA_KEY].contains(&key.as_str()));
    Secret { data: Some(data), ..backup }
}

/// `credential` as it will be once the operator has put back a token that it lost.
pub fn complete(credential: Secret, backup: Option<&Secret>) -> Secret {
    backup.and_then(|backup| restored(&credential, backup)).unwrap_or(credential)
}

/// Each of one namespace's `secrets`, [completed](complete) from the backups among them.
pub fn complete_all(secrets: &[Secret]) -> impl Iterator<Item = Secret> {
    let backups = BTreeMap::from_iter(
        secrets.iter().filter_map(|secret| Some((credential_of(secret)?, secret))),
    );
    secrets
        .iter()
        .map(move |secret| complete(secret.clone(), backups.get(&*secret.name_any()).copied()))
}

/// Reads the credential at `key`, and [completes](complete) it from its backup.
pub async fn read_credential(hub: &Kube, key: &Key) -> Result<Option<Secret>, ApiError> {
    match hub.get::<Secret>(key).await? {
        Some(credential) if is_needed(&credential) => {
            Ok(Some(complete(credential, hub.get(&key_for(key)).await?.as_ref())))
        }
        other => Ok(other),
    }
}

/// What stands in for `entry`'s credential after that was deleted. It lacks the user's labels.
pub fn stand_in(entry: &Entry, backup: &Secret) -> Secret {
    let Key { namespace, name } = entry.profile.clone();
    let mut metadata = entry.credential().metadata();
    metadata.labels =
        Some([(CLUSTER_LABEL.into(), name), (INVENTORY_LABEL.into(), namespace)].into());
    metadata.annotations = backup.metadata.annotations.clone();
    Secret { metadata, data: backup.data.clone(), ..Default::default() }
}

/// `credential` with the token of `backup`, if its own is gone or is an earlier one.
fn restored(credential: &Secret, backup: &Secret) -> Option<Secret> {
    let token = backup.data.as_ref()?.get(TOKEN_KEY)?;
    let is_lost = credential::token(credential).is_err()
        || issued(credential).zip(issued(backup)).is_some_and(|(own, kept)| own < kept);
    // The name may have come to stand for another cluster, which must not be sent this token.
    let is_for_it = credential_of(backup).is_some()
        && Account::named_in(credential) == Account::named_in(backup)
        && Pin::endpoint(credential).is_ok_and(|endpoint| Pin::check(backup, &endpoint).is_ok());
    (is_needed(credential) && is_lost && is_for_it).then(|| {
        let mut restored = credential.clone();
        restored.data.get_or_insert_default().insert(TOKEN_KEY.to_owned(), token.clone());
        for key in [EXPIRES_ANNOTATION, RENEW_AT_ANNOTATION] {
            restored.annotations_mut().remove(key);
            let time = backup.annotations().get(key).map(|time| (key.to_owned(), time.clone()));
            restored.annotations_mut().extend(time);
        }
        restored
    })
}

fn issued(secret: &Secret) -> Option<f64> {
    credential::claims(&credential::token(secret).ok()?)?.iat
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    use k8s_openapi::ByteString;
    use serde_json::json;

    use super::*;

    fn jwt(issued: u32) -> String {
        format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(json!({"iat": issued}).to_string()))
    }

    fn holding(token: &str) -> Secret {
        let annotations = json!({
            "lanyard.dev/server": "https://east.example", "lanyard.dev/account": "lanyard.hub",
            "lanyard.dev/token-lifetime": "30d", "argocd.argoproj.io/tracking-id": "hub",
        });
        let labels = json!({CLUSTER_LABEL: "east", "kustomize.toolkit.fluxcd.io/name": "hub"});
        let metadata = json!({"name": "east", "labels": labels, "annotations": annotations});
        let data = json!({CA_KEY: ByteString("ca".into()), TOKEN_KEY: ByteString(token.into())});
        serde_json::from_value(json!({"metadata": metadata, "data": data})).unwrap()
    }

    #[test]
    fn the_later_token_wins_and_none_is_lost() {
        let (early, late) = (jwt(1), jwt(2));
        let save = |token: &str| Some(BackupWrite::Save(of(&holding(token), None)));
        let restore = |token: &str| Some(BackupWrite::Restore(holding(token)));
        // The credential's token, the backup's, and the step.
        let cases = [
            ("", None, None),
            (&early, None, save(&early)),
            ("opaque", None, save("opaque")),
            (&early, Some(&*early), None),
            (&late, Some(&early), save(&late)),
            (&early, Some(&late), restore(&late)),
            ("", Some(&late), restore(&late)),
            ("PLACEHOLDER", Some(&late), None),
        ];
        for (own, kept, expected) in cases {
            let backup = kept.map(|token| of(&holding(token), None));
            assert_eq!(plan(&holding(own), backup.as_ref()), Ok(expected), "{own} and {kept:?}");
        }
    }

    #[test]
    fn a_token_is_put_back_only_for_the_cluster_that_it_is_pinned_to() {
        let backup = of(&holding(&jwt(1)), None);
        let changes = [
            ("lanyard.dev/server", "https://west.example"),
            ("lanyard.dev/proxy-url", "http://proxy.example"),
            ("lanyard.dev/account", "lanyard.other"),
        ];
        for (key, value) in changes {
            let mut other = holding("");
            other.annotations_mut().insert(key.into(), value.into());
            assert_eq!(plan(&other, Some(&backup)), Ok(None), "{key}");
        }
        let mut other = holding("");
        other.data = Some([(CA_KEY.to_owned(), ByteString("another".into()))].into());
        assert_eq!(plan(&other, Some(&backup)), Ok(None));
    }

    #[test]
    fn no_tool_and_no_profile_can_claim_a_backup() {
        let backup = of(&holding(&jwt(1)), None);
        assert_eq!(json!(backup.labels()), json!({BACKUP_LABEL: "true"}));
        assert!(backup.annotations().keys().all(|key| key.starts_with("lanyard.dev/")));
        assert_eq!(credential_of(&backup), Some("east"));
    }

    #[test]
    fn somebody_elses_secret_and_token_are_left_alone() {
        let mut stranger = of(&holding(&jwt(2)), None);
        stranger.metadata.labels = None;
        let refusal = plan(&holding(&jwt(1)), Some(&stranger)).unwrap_err();
        assert_eq!(refusal.reason, Reason::SecretConflict);

        let mut unrenewed = holding(&jwt(1));
        unrenewed.annotations_mut().remove("lanyard.dev/token-lifetime");
        assert_eq!(plan(&unrenewed, None), Ok(None));
    }
}
