//! Finding the owners that a change concerns, without looking at the others. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::{ApiResource, Selector, SelectorExt};
use lanyard_api::lanyard::{ClusterSelection, RecordedCopy, SecretSource};
use lanyard_api::multicluster::{AccessProvider, ClusterProfile};
use lanyard_authority::peers::is_peer_profile;
use lanyard_authority::{GrantChange, Party};
use lanyard_runtime::cache::Edit;
use lanyard_runtime::{Change, Key};

use crate::engine::delivery::selection::cluster_selector;

#[derive(Default)]
pub struct Index {
    /// In the order of their namespaces, which is how a grant names them.
    owners: BTreeMap<Key, Needs>,
    by_source: Subscribers<Key>,
    by_inventory: Subscribers<(String, Interest)>,
}

#[derive(Default)]
struct Needs {
    data: DataNeeds,
    clusters: ClusterNeeds,
}

#[derive(Default)]
pub struct DataNeeds {
    pub sources: Vec<Key>,
    /// The owner has to wait while DeliveryRecords cannot be read.
    pub may_need_record: bool,
}

#[derive(Default)]
pub struct ClusterNeeds {
    /// Each with its inventory namespace.
    interests: Vec<(String, Interest)>,
    selector: Option<Selector>,
}

/// What an owner needs to hear about the profiles of an inventory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    /// Which clusters exist and where they are, for an owner with copies that it no longer wants.
    Addresses,
    /// Every label of a granted cluster, for a selection that failed. Its message lists them.
    Labels,
    /// Which granted clusters match this selector. It is JSON, since a label's value in a selector
    /// can hold any separator.
    Matches(String),
}

struct Subscribers<T>(BTreeMap<T, BTreeSet<Key>>);

impl ClusterNeeds {
    /// For an owner that asks for `secret` on the clusters of `selection`, and has the `copies`.
    pub fn of(
        selection: Option<&ClusterSelection>,
        selected: Option<&BTreeSet<Key>>,
        secret: &str,
        copies: &[RecordedCopy],
    ) -> Self {
        let is_wanted = |copy: &RecordedCopy| {
            let cluster = Key::new(&copy.inventory, &copy.cluster);
            copy.secret == secret && selected.is_some_and(|selected| selected.contains(&cluster))
        };
        let unwanted = copies.iter().filter(|copy| !is_wanted(copy));
        let mut inventories = BTreeSet::from_iter(unwanted.map(|copy| &copy.inventory));
        if !inventories.is_empty() {
            // Any other profile of the owner's may turn out to name the same cluster.
            inventories.extend(selection.map(|selection| &selection.namespace));
        }
        let addresses = inventories.into_iter().map(|name| (name.clone(), Interest::Addresses));
        let mut needs = Self { interests: addresses.collect(), selector: None };
        if let Some(selection) = selection {
            needs.selector = selected.and_then(|_| cluster_selector(selection).ok());
            let json = needs.selector.as_ref().and(serde_json::to_string(&selection.selector).ok());
            let interest = json.map_or(Interest::Labels, Interest::Matches);
            needs.interests.push((selection.namespace.clone(), interest));
        }
        needs
    }
}

impl Index {
    pub fn set_data(&mut self, owner: &Key, new: DataNeeds) {
        let old = &mut self.owners.entry(owner.clone()).or_default().data;
        self.by_source.replace(owner, &old.sources, &new.sources);
        *old = new;
    }

    pub fn set_clusters(&mut self, owner: &Key, new: ClusterNeeds) {
        let old = &mut self.owners.entry(owner.clone()).or_default().clusters;
        self.by_inventory.replace(owner, &old.interests, &new.interests);
        *old = new;
    }

    pub fn remove(&mut self, owner: &Key) {
        if let Some(Needs { data, clusters }) = self.owners.remove(owner) {
            self.by_source.replace(owner, &data.sources, &[]);
            self.by_inventory.replace(owner, &clusters.interests, &[]);
        }
    }

    /// The owners in one namespace, or with `None` all.
    pub fn within(&self, namespace: Option<&str>) -> Vec<Key> {
        Key::within(&self.owners, namespace).map(|(owner, _)| owner.clone()).collect()
    }

    pub fn of_records(&self) -> Vec<Key> {
        let owners = self.owners.iter().filter(|(_, needs)| needs.data.may_need_record);
        owners.map(|(owner, _)| owner.clone()).collect()
    }

    pub fn of_source<T>(&self, change: &Change<T>) -> Vec<Key> {
        match *change {
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                self.by_source.0.get(key).into_iter().flatten().cloned().collect()
            }
            Change::Availability(place) => Key::within(&self.by_source.0, place)
                .flat_map(|(_, users)| users)
                .cloned()
                .collect(),
        }
    }

    /// `referrer` is the owners' kind.
    pub fn of_grant(&self, change: &GrantChange, referrer: &ApiResource) -> Vec<Key> {
        let is_affected = |(owner, needs): &(&Key, &Needs)| {
            let from = Party::of_kind(referrer, &owner.namespace);
            needs.data.sources.iter().any(|source| {
                let to = Party::of::<SecretSource>(&source.namespace);
                change.affects(&from, &to, Some(&source.name))
            }) || needs.clusters.interests.iter().any(|(inventory, _)| {
                change.affects(&from, &Party::of::<ClusterProfile>(inventory), None)
            })
        };
        let named = change.referrers().into_iter();
        let named = named.flat_map(|namespace| Key::within(&self.owners, namespace));
        named.filter(is_affected).map(|(owner, _)| owner.clone()).collect()
    }

    /// `may_select` says whether a namespace may be granted a cluster.
    pub fn of_profile(
        &self,
        edit: &Edit<ClusterProfile>,
        may_select: impl Fn(&str, &Key) -> bool,
    ) -> Vec<Key> {
        let (cluster, versions) = match *edit {
            Edit::Known { key, old, new } => (key, [old, new]),
            Edit::Unknown(place) => {
                return self.groups(place).flat_map(|(_, owners)| owners).cloned().collect();
            }
        };
        let [was_at, is_at] = versions.map(|profile| profile.map(whereabouts));
        // A peer's profile is never selected, whatever its labels.
        let [old, new] = versions.map(|profile| {
            profile.filter(|profile| !is_peer_profile(profile)).map(ResourceExt::labels)
        });
        if was_at == is_at && old == new {
            return Vec::new();
        }
        let changes_match = |owners: &BTreeSet<Key>| {
            let selector = self.owners.get(owners.first()?)?.clusters.selector.as_ref()?;
            let matches = |labels: Option<_>| labels.is_some_and(|labels| selector.matches(labels));
            Some(matches(old) != matches(new))
        };
        let mut affected = Vec::new();
        for (interest, owners) in self.groups(Some(&cluster.namespace)) {
            let granted = owners.iter().filter(|owner| may_select(&owner.namespace, cluster));
            match interest {
                Interest::Addresses if was_at != is_at => affected.extend(owners.iter().cloned()),
                Interest::Labels if old != new => affected.extend(granted.cloned()),
                Interest::Matches(_) if changes_match(owners) == Some(true) => {
                    affected.extend(granted.cloned());
                }
                Interest::Addresses | Interest::Labels | Interest::Matches(_) => {}
            }
        }
        affected
    }

    /// The owners that share each interest in one inventory, or with `None` in any.
    fn groups<'a>(
        &'a self,
        inventory: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a Interest, &'a BTreeSet<Key>)> {
        let first = (inventory.unwrap_or_default().to_owned(), Interest::Addresses);
        let groups = self.by_inventory.0.range(first..);
        groups
            .take_while(move |((name, _), _)| inventory.is_none_or(|only| only == name))
            .map(|((_, interest), owners)| (interest, owners))
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.owners.is_empty() && self.by_source.0.is_empty() && self.by_inventory.0.is_empty()
    }
}

/// All of a profile that says which cluster it is, and whether copies there can be reached.
fn whereabouts(profile: &ClusterProfile) -> (bool, [&[AccessProvider]; 2]) {
    let providers = profile
        .status
        .as_ref()
        .map(|status| [status.access_providers.as_slice(), status.credential_providers.as_slice()]);
    (is_peer_profile(profile), providers.unwrap_or_default())
}

impl<T: Clone + Ord> Subscribers<T> {
    fn replace(&mut self, owner: &Key, old: &[T], new: &[T]) {
        if old == new {
            return;
        }
        for topic in old {
            let Some(owners) = self.0.get_mut(topic) else { continue };
            owners.remove(owner);
            if owners.is_empty() {
                self.0.remove(topic);
            }
        }
        for topic in new {
            self.0.entry(topic.clone()).or_default().insert(owner.clone());
        }
    }
}

impl<T> Default for Subscribers<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}
