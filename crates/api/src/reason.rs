//! Why an object is not ready, as one word.

use std::fmt;

/// The `reason` of a condition that is not true. Programs rely on these words, and each one's
/// doc comment is its entry in the reference.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter, strum::EnumMessage, strum::EnumString,
)]
pub enum Reason {
    /// The spec cannot be carried out as written.
    InvalidSpec,
    /// No grant or setting allows the reference.
    RefNotPermitted,
    /// The reference points into a namespace that this instance does not read.
    NamespaceNotWatched,
    /// The operator lacks a permission that it needs.
    Forbidden,
    /// The API server failed a call for another reason.
    ApiError,
    /// The operator has been unable to list something that the object depends on for over a minute.
    CacheUnavailable,
    /// The object, or one that it depends on, cannot be decoded. Nothing is changed or removed.
    Unreadable,
    /// A stated limit was exceeded.
    LimitExceeded,
    /// The namespace has used its budget of memory, sources or reads. The object recovers when there is room.
    BudgetExceeded,
    /// The address is not one that the operator may call.
    AddressNotAllowed,
    /// The Secret or ServiceAccount that should give a credential is missing or unusable.
    CredentialUnavailable,
    /// The SecretSource does not exist.
    SourceNotFound,
    /// The store does not answer, or is sealed.
    SourceUnavailable,
    /// The store asks for fewer requests.
    RateLimited,
    /// The store refuses the login or the read.
    SourceDenied,
    /// The store has nothing at the path.
    ItemNotFound,
    /// The store has the item, and has been told not to serve it. The last good data stays.
    ItemDisabled,
    /// The item lacks a key that the spec selects.
    KeyNotFound,
    /// A template cannot be rendered.
    TemplateFailed,
    /// The data cannot make a Secret of the requested type.
    InvalidData,
    /// A Secret of that name exists and is not ours, or cannot be changed as asked.
    SecretConflict,
    /// `clusters` is set, and selects no granted cluster. Nothing is removed.
    NoClusterSelected,
    /// `namespaces.selector` matches no namespace on any cluster. Nothing is removed.
    NoNamespaceSelected,
    /// A cluster lacks a namespace that is to get a copy.
    NamespaceNotFound,
    /// A cluster lacks a label that a path or a template needs.
    ClusterLabelMissing,
    /// Copies hold a generated value that the hub no longer has. Nothing is replaced.
    GeneratedValueLost,
    /// `suspend` is true, so nothing is written, repaired or removed.
    Suspended,
    /// A revision is on its way through the waves.
    RolloutInProgress,
    /// The next wave starts only after `lanyard rollout approve`.
    AwaitingApproval,
    /// A wave has no cluster, or none that can be reached, so later waves wait.
    RolloutBlocked,
    /// A wave did not recover, so the revision goes no further.
    RolloutHalted,
    /// The previous revision is back everywhere, and stays until `lanyard rollout resume`.
    RolloutUndone,
    /// A workload that was restarted for a revision is not available again.
    WorkloadUnavailable,
    /// At least one selected cluster does not hold the current data.
    ClustersNotCurrent,
    /// The data has changed, and a workload that uses it could not be restarted.
    RestartFailed,
    /// The ClusterProfile offers no usable way to its cluster.
    InvalidProfile,
    /// The stored credential is not pinned to the server that the ClusterProfile names.
    PinMismatch,
    /// The cluster does not answer.
    ClusterUnreachable,
    /// The cluster's API server answers, and says that it is not ready.
    ClusterUnhealthy,
    /// The stored credential is past its own end.
    CredentialExpired,
    /// A credential plugin failed, hung or broke the protocol.
    PluginFailed,
    /// The cluster does not accept the stored credential.
    CredentialRejected,
    /// A certificate is near its end, and has not been renewed.
    CredentialExpiring,
    /// An object of that name exists and is not ours, or two objects claim one place.
    NameConflict,
    /// The object is not in its peer's tenant namespace, or the Tenant cannot be admitted.
    InvalidTenant,
    /// The tenant namespace has no nonce.
    NonceNotFound,
    /// The signature is not that of the nonce by the Tenant's key.
    SignatureVerificationFailed,
    /// The certificate request is not exactly the one that may be signed.
    InvalidCSR,
    /// No certificate could be had, or the one given cannot be used.
    AuthParamsFailed,
    /// A drained tenant still has access, by a binding that is not ours.
    AccessRemains,
    /// A copy on another cluster is not on record, and is left alone.
    UnrecordedCopy,
    /// The Repository does not exist.
    RepositoryNotFound,
    /// The Git server does not answer, refuses the credential, or lacks the branch.
    RepositoryUnavailable,
    /// The Git server refuses a push.
    PushRefused,
    /// The blueprint has no such revision.
    UpstreamNotFound,
    /// A package cannot be read, merged or rendered.
    InvalidPackage,
    /// Somebody has proposed to delete the package, so it is left alone.
    DeletionProposed,
    /// A set has no target, or selects a kind that the API server does not serve. Nothing is removed.
    NoMatchingTargets,
}

impl Reason {
    /// Whether an object waits as its spec asks, so that nothing is wrong.
    pub fn is_intended(self) -> bool {
        matches!(self, Self::Suspended | Self::RolloutInProgress | Self::AwaitingApproval)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
