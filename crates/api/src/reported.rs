//! The kinds on whose status the operator reports.

use kube::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::condition::Condition;

/// A kind whose status has conditions.
pub trait Reported: Resource<DynamicType = ()> + DeserializeOwned + Send + Sync + 'static {
    /// The type of the kind's `status`.
    type Status: Serialize + PartialEq + Sync;

    /// The status as stored.
    fn status(&self) -> Option<&Self::Status>;

    /// The conditions as stored.
    fn conditions(&self) -> &[Condition];
}

macro_rules! reported {
    ($($kind:ty => $status:ty),* $(,)?) => {$(
        impl Reported for $kind {
            type Status = $status;

            fn status(&self) -> Option<&$status> {
                self.status.as_ref()
            }

            fn conditions(&self) -> &[Condition] {
                self.status.as_ref().map_or(&[], |status| &status.conditions)
            }
        }
    )*};
}

reported! {
    crate::onepassword::OnePasswordItem => crate::onepassword::OnePasswordItemStatus,
    crate::lanyard::SecretSource => crate::lanyard::SecretSourceStatus,
    crate::lanyard::SyncedSecret => crate::lanyard::SyncedSecretStatus,
    crate::porch::Repository => crate::porch::RepositoryStatus,
    crate::porch::PackageVariant => crate::porch::PackageVariantStatus,
    crate::porch::PackageVariantSet => crate::porch::PackageVariantSetStatus,
}
