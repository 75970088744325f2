//! The copies that an owner asks for now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lanyard_api::lanyard::{DeletionPolicy, RecordedCopy, RecordedNamespaces, RecordedOwner};
use lanyard_runtime::Key;

use super::choice::NamespaceChoice;
use super::job::{Destination, cluster_of};

pub struct DesiredCopies<'a> {
    pub owner: RecordedOwner,
    pub policy: DeletionPolicy,
    pub secret: &'a str,
    /// `None` if the selection is refused or matches no cluster. That is taken for a mistake, so
    /// every Secret stays.
    pub selected: Option<&'a BTreeSet<Key>>,
    /// The namespaces of each selected cluster. A cluster that is not here gets the owner's own.
    pub choices: &'a BTreeMap<Key, Arc<NamespaceChoice>>,
    /// Whether there is new data to deliver, or the clusters have to be looked at for it.
    pub deliverable: bool,
    /// Whether nothing counts as unwanted, whatever is selected.
    pub is_suspended: bool,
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

    /// Whether a Secret that is not wanted may be removed in time.
    pub fn lets_go(&self) -> bool {
        self.selected.is_some() && !self.is_suspended
    }

    /// A record's entry for a copy that is wanted and new.
    pub fn entry(&self, copy: Destination) -> RecordedCopy {
        let namespaces = self.choices.contains_key(&copy.cluster).then(Box::default);
        let mut entry = RecordedCopy { namespaces, ..copy.recorded() };
        self.widen(&mut entry);
        entry
    }

    /// Makes the entry of a wanted copy cover the namespaces that are wanted now.
    pub fn widen(&self, copy: &mut RecordedCopy) {
        if self.choices.is_empty() && copy.namespaces.is_none() {
            return;
        }
        let own = || [self.owner.namespace.clone()].into();
        let choice = self.choices.get(&cluster_of(copy));
        let recorded = copy
            .namespaces
            .get_or_insert_with(|| Box::new(RecordedNamespaces { names: own(), any: false }));
        match choice {
            Some(choice) => choice.record_in(recorded),
            None => recorded.names.append(&mut own()),
        }
    }
}
