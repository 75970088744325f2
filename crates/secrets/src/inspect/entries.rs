//! The links for what an object reads: items, folders, Secrets on the hub and generated values.

use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::{SourceStatus, SyncedSecretStatus};
use lanyard_authority::inspect::{Explainer, ResourceReference};
use lanyard_runtime::Reason;
use lanyard_runtime::inspect::{ChainLink, LinkState, ReportedStatus};
use lanyard_runtime::text::some_of;

use super::references::check_secret_ref;
use super::sources;
use crate::engine::request::{IfMissing, ItemRequest, Origin};

/// The reasons for which an item, and not its destination, is at fault.
const OF_ITEMS: [Reason; 9] = [
    Reason::SourceNotFound,
    Reason::SourceUnavailable,
    Reason::RateLimited,
    Reason::SourceDenied,
    Reason::ItemNotFound,
    Reason::ItemDisabled,
    Reason::KeyNotFound,
    Reason::AddressNotAllowed,
    Reason::CredentialUnavailable,
];

/// The reasons that arise only once every item has been read.
const AFTER_ITEMS: [Reason; 12] = [
    Reason::ClustersNotCurrent,
    Reason::NoClusterSelected,
    Reason::NoNamespaceSelected,
    Reason::RestartFailed,
    Reason::SecretConflict,
    Reason::TemplateFailed,
    Reason::RolloutInProgress,
    Reason::AwaitingApproval,
    Reason::RolloutBlocked,
    Reason::RolloutHalted,
    Reason::RolloutUndone,
    Reason::WorkloadUnavailable,
];

/// One entry of a SyncedSecret's `from`.
pub struct Entry<'a> {
    pub index: u32,
    pub request: &'a ItemRequest,
    pub status: &'a ReportedStatus,
    pub details: &'a SyncedSecretStatus,
}

impl Entry<'_> {
    /// `reference` is the entry's own. A generated value has none.
    pub async fn explain(
        &self,
        explainer: &Explainer,
        reference: Option<&ResourceReference>,
    ) -> ChainLink {
        let Some(reference) = reference else { return self.read() };
        let is_secret = matches!(self.request.origin, Origin::HubSecret(_));
        let scope = explainer.scope.as_ref().filter(|_| is_secret);
        if let Some(Err(cause)) = scope.map(|scope| check_secret_ref(scope, reference)) {
            return ChainLink::broken(format!("{}: Secret", reference.field), cause);
        }
        let (link, _) = explainer.reference(reference, |refusal| self.status.is(refusal)).await;
        let Some(key) = reference.key() else { return link };
        if !is_secret {
            return link.with(sources::links_at(explainer, &key).await).with([self.read()]);
        }
        // Whether the Secret exists is asked with the caller's permissions, and only of a reference
        // that the operator may follow.
        let is_needed = self.request.if_missing == IfMissing::Refuse;
        if is_needed
            && link.state == LinkState::Ok
            && matches!(explainer.reader.get::<PartialObjectMeta<Secret>>(&key).await, Ok(None))
        {
            let cause = "it does not exist; create it on the hub, or correct secretRef";
            return link.with([ChainLink::broken(self.name(), cause)]);
        }
        link.with([self.read()])
    }

    fn name(&self) -> String {
        let path = self.request.origin.path();
        match self.request.origin {
            Origin::Item { .. } => format!("Item {path}"),
            Origin::Folder { .. } => format!("Folder {path}"),
            Origin::Issued { .. } => format!("Issued credential {path}"),
            Origin::HubSecret(_) => format!("The keys of Secret {path}"),
            Origin::Generated(_) => format!("from[{}]: the generated key {path}", self.index),
        }
    }

    /// What the operator reports of reading it.
    fn read(&self) -> ChainLink {
        let (name, status) = (self.name(), self.status);
        let is_generated = matches!(self.request.origin, Origin::Generated(_));
        let is_failing = matches!(status, ReportedStatus::Failing { .. })
            && !status.is_intended()
            && !status.is_for(&[Reason::BudgetExceeded]);
        let link = match self.details.failing_item {
            _ if is_generated && status.is_for(&[Reason::GeneratedValueLost]) => {
                ChainLink::reported(name, status)
            }
            Some(failing) if is_failing && failing == self.index => {
                ChainLink::reported(name, status)
            }
            Some(_) if status.is_for(&OF_ITEMS) => ChainLink::waiting(name),
            _ if status.is_for(&[Reason::Suspended]) => ChainLink::held(name, "it is not read"),
            _ => item(name, status),
        };
        match link.state {
            LinkState::Ok => ChainLink::ok(&link.name, self.accepted()),
            _ => link,
        }
    }

    /// What the revision has of it.
    fn accepted(&self) -> String {
        let ItemRequest { origin, if_missing, .. } = self.request;
        let all = self.details.revisions.sources.iter();
        let is_own =
            |item: &&SourceStatus| item.entry == self.index && item.source == origin.source_name();
        let items = Vec::from_iter(all.filter(is_own).filter(|item| !item.is_missing()));
        let paths = || some_of(items.iter().map(|item| &item.path));
        let version = items.first().and_then(|item| item.version.as_deref());
        match origin {
            _ if items.is_empty() && *if_missing == IfMissing::SkipIfNew => {
                "it is optional and has never been found, so it is skipped".to_owned()
            }
            _ if items.is_empty() => String::new(),
            Origin::Folder { .. } => format!("it gives {}", paths()),
            Origin::Item { path, .. } if path.fields().next().is_some() => {
                format!("each cluster has its own: {}", paths())
            }
            Origin::Item { .. } => version.map(|it| format!("version {it}")).unwrap_or_default(),
            Origin::Issued { .. } => {
                let issued =
                    self.details.issued.iter().find(|it| Some(it.version.as_str()) == version);
                let times =
                    issued.and_then(|it| it.replace_at.as_ref().zip(it.expires_at.as_ref()));
                times.map_or(
                    "it is renewed for as long as the store allows".to_owned(),
                    |(next, end)| {
                        format!("its replacement is due at {}, and it ends by {}", next.0, end.0)
                    },
                )
            }
            Origin::HubSecret(_) => "a change is followed at once".to_owned(),
            Origin::Generated(_) => {
                format!("value number {}, which is kept on the hub", version.unwrap_or("1"))
            }
        }
    }
}

/// An item in a store, which has been read unless the operator reports that it could not be.
pub fn item(name: String, status: &ReportedStatus) -> ChainLink {
    if status.is_for(&OF_ITEMS) {
        ChainLink::reported(name, status)
    } else if status.is_ready() || status.is_for(&AFTER_ITEMS) {
        ChainLink::ok(name, "")
    } else {
        ChainLink::waiting(name)
    }
}
