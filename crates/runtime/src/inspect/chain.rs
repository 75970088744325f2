//! What one object depends on, as `explain` shows it. No I/O.

use std::fmt::Display;

use kube::core::ApiResource;
use lanyard_api::gateway::SecretAccess;
use serde::Serialize;

use super::reported::ReportedStatus;
use crate::Key;
use crate::permissions::Privilege;
use crate::text::plain;

/// One thing that an object depends on. The fields are keys of the JSON output.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChainLink {
    /// The object, field or step that the link stands for.
    pub name: String,
    /// The state of this link alone, and not of those below it.
    pub state: LinkState,
    /// What it is, or the cause and the fix.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The identity under which the operator uses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// The grants and bindings that allow it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_by: Vec<String>,
    /// What it depends on in turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<ChainLink>,
    /// The objects that would mend it.
    #[serde(skip)]
    pub fixes: Vec<ManifestFix>,
    /// Whether only a status says that it is broken. Another link may then be the real cause.
    #[serde(skip)]
    pub from_status: bool,
    /// Whether it is broken only in that the operator has reported nothing.
    #[serde(skip)]
    pub is_unanswered: bool,
    /// Whether it fails or holds whatever the links beside it do, as each cluster does.
    #[serde(skip)]
    pub is_independent: bool,
}

/// Whether a link holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum LinkState {
    /// It holds.
    #[default]
    Ok,
    /// It does not, and the detail says why.
    Broken,
    /// It waits as the spec asks: for its wave, for an approval, or until it is unsuspended.
    Held,
    /// It cannot be told before an earlier link is mended.
    Waiting,
    /// The caller's permissions do not show it.
    Unseen,
}

/// Something that a broken link lacks, and that a manifest can supply.
#[derive(Clone, Debug, PartialEq)]
pub enum ManifestFix {
    /// An entry in a ReferenceGrant.
    Grant(Box<MissingGrant>),
    /// A ServiceAccount.
    Account(Key),
    /// A permission of a ServiceAccount, in a namespace.
    Permission(Key, String, Privilege),
    /// An object, whole.
    Object(serde_json::Value),
}

/// What a ReferenceGrant would have to allow.
#[derive(Clone, Debug, PartialEq)]
pub struct MissingGrant {
    /// The kind that refers.
    pub from_kind: ApiResource,
    /// The namespace of the object that refers.
    pub from_namespace: String,
    /// The kind that is referred to.
    pub kind: ApiResource,
    /// The namespace of the target, which must hold the grant.
    pub namespace: String,
    /// One target, or with `None` all of the kind.
    pub name: Option<String>,
    /// What is done with the target, if that is a Secret.
    pub secret_access: Option<SecretAccess>,
}

impl ChainLink {
    /// A link that holds.
    pub fn ok(name: impl Display, detail: impl Display) -> Self {
        Self {
            name: plain(&name.to_string()),
            detail: plain(&detail.to_string()),
            ..Self::default()
        }
    }

    /// A link that was seen to be broken.
    pub fn broken(name: impl Display, cause: impl Display) -> Self {
        Self { state: LinkState::Broken, ..Self::ok(name, cause) }
    }

    /// A link that waits as the spec asks.
    pub fn held(name: impl Display, detail: impl Display) -> Self {
        Self { state: LinkState::Held, ..Self::ok(name, detail) }
    }

    /// A link that only a status says is broken.
    pub fn failing(name: impl Display, cause: impl Display) -> Self {
        Self { from_status: true, ..Self::broken(name, cause) }
    }

    /// A link that the caller could not read.
    pub fn unseen(name: impl Display) -> Self {
        Self { state: LinkState::Unseen, ..Self::ok(name, "") }
    }

    /// A link that the operator has not come to yet.
    pub fn waiting(name: impl Display) -> Self {
        Self { state: LinkState::Waiting, ..Self::ok(name, "") }
    }

    /// A link that is known only by the operator's report.
    pub fn reported(name: impl Display, status: &ReportedStatus) -> Self {
        let silent = "the operator has not answered this spec: it is stopped, or does not watch this \
                      namespace, or is not bound in it, or is in its first minute of waiting for a server";
        match status {
            ReportedStatus::Ready(message) => Self::ok(name, message),
            ReportedStatus::Failing { message, .. } if status.is_intended() => {
                Self::held(name, message)
            }
            ReportedStatus::Failing { message, .. } => Self::failing(name, message),
            ReportedStatus::Silent => Self { is_unanswered: true, ..Self::failing(name, silent) },
        }
    }

    /// Says under which identity the operator uses the link.
    pub fn by(self, identity: impl Display) -> Self {
        Self { identity: Some(identity.to_string()), ..self }
    }

    /// Keeps a failure beside this link from hiding one within it.
    pub fn independent(self) -> Self {
        Self { is_independent: true, ..self }
    }

    /// Adds what would mend the link.
    pub fn fixed_by(mut self, fixes: impl IntoIterator<Item = ManifestFix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    /// Adds `links` below this one.
    pub fn with(mut self, links: impl IntoIterator<Item = Self>) -> Self {
        self.links.extend(links);
        self
    }

    /// Whether this link itself is broken.
    pub fn is_broken(&self) -> bool {
        self.state == LinkState::Broken
    }

    /// This link and all below it, in the order in which they are printed.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.links.iter().flat_map(Self::all)).collect()
    }

    /// The first of [`Self::all`] that is broken.
    pub fn first_broken(&self) -> Option<&Self> {
        self.all().into_iter().find(|link| link.is_broken())
    }

    /// What would mend this link and all below it.
    pub fn all_fixes(&self) -> Vec<ManifestFix> {
        self.all().into_iter().flat_map(|link| link.fixes.clone()).collect()
    }
}
