//! The kinds whose objects ask for a Secret and have a status.

use kube::core::ApiResource;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::onepassword::OnePasswordItem;

/// `doctor` reads the status of each, and `install` marks those that it stops serving.
pub const WITH_STATUS: &[fn() -> ApiResource] =
    &[|| ApiResource::erase::<SyncedSecret>(&()), || ApiResource::erase::<OnePasswordItem>(&())];

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::engine::owner::OwnerKind;

    #[test]
    fn every_owner_with_a_status_is_listed_and_has_an_alert() {
        let owners = OwnerKind::iter().filter(|kind| *kind != OwnerKind::Deployment);
        let owners = Vec::from_iter(owners.map(|kind| kind.to_string()));
        assert_eq!(Vec::from_iter(WITH_STATUS.iter().map(|kind| kind().kind)), owners);
        let alerts = include_str!("../../../../charts/lanyard/alerts.yaml");
        assert!(
            alerts.contains(&format!("kind=~\"{}|", owners.join("|"))),
            "add it to LanyardSecretStale"
        );
    }
}
