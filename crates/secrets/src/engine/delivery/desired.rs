//! The copies that an owner asks for now.

use std::collections::BTreeSet;

use lanyard_api::lanyard::{DeletionPolicy, RecordedOwner};
use lanyard_runtime::Key;

use super::job::Destination;

pub struct DesiredCopies<'a> {
    pub owner: RecordedOwner,
    pub policy: DeletionPolicy,
    pub secret: &'a str,
    /// `None` if the selection is refused or matches no cluster. That is taken for a mistake, so
    /// every Secret stays.
    pub selected: Option<&'a BTreeSet<Key>>,
    /// Whether there is new data to deliver.
    pub deliverable: bool,
    /// The Secrets that the owner has on the hub and no longer asks for there.
    pub unwanted_on_hub: &'a BTreeSet<String>,
}

impl DesiredCopies<'_> {
    pub fn selects(&self, cluster: &Key) -> bool {
        self.selected.is_some_and(|selected| selected.contains(cluster))
    }

    pub fn wants(&self, copy: &Destination) -> bool {
        copy.secret == self.secret && self.selects(&copy.cluster)
    }
}
