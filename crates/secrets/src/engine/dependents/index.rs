//! Finding the owners that a change concerns, without looking at the others. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::{ApiResource, Selector, SelectorExt};
use lanyard_api::gateway::SecretAccess;
use lanyard_api::lanyard::{ClusterSelection, RecordedCopy, SecretSource};
use lanyard_api::multicluster::{AccessProvider, ClusterProfile};
use lanyard_authority::peers::is_peer_profile;
use lanyard_authority::{ClusterAccess, ClusterGrantChange, GrantChange, Party};
use lanyard_runtime::cache::Edit;
use lanyard_runtime::{Change, Key};

use crate::engine::delivery::selection::cluster_selector;

#[derive(Default)]
pub struct Index {
    /// In the order of their namespaces, which is how a grant names them.
    owners: BTreeMap<Key, Needs>,
    by_source: Subscribers<Key>,
    by_inventory: Subscribers<(String, Interest)>,
    /// The owners that deliver to a namespace other than their own, by that namespace.
    by_other_namespace: Subscribers<String>,
}

#[derive(Default)]
struct Needs {
    data: DataNeeds,
    clusters: ClusterNeeds,
}

#[derive(Default)]
pub struct DataNeeds {
    pub sources: Vec<Key>,
    /// The Secrets in other namespaces that the owner reads or writes, each by a grant.
    pub secrets: Vec<Key>,
    /// The owner has to wait while DeliveryRecords cannot be read.
    pub may_need_record: bool,
}

#[derive(Default)]
pub struct ClusterNeeds {
    /// Each with its inventory namespace.
    interests: Vec<(String, Interest)>,
    selector: Option<Selector>,
    other_namespaces: Vec<String>,
}

/// What an owner asks of an inventory.
pub struct Selection<'a> {
    pub clusters: &'a ClusterSelection,
    /// `None` if the selection failed.
    pub selected: Option<&'a BTreeSet<Key>>,
    /// Each gets a copy only on the clusters that it is granted itself.
    pub other_namespaces: Vec<String>,
    /// Whether a cluster's labels decide its value or its wave.
    pub depends_on_labels: bool,
}

/// What an owner needs to hear about the profiles of an inventory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    /// Which clusters exist, where they are and whether they are granted, for an owner with copies
    /// that it no longer wants.
    Addresses,
    /// Every label of a granted cluster. The message of a failed selection lists them, and they can
    /// decide a cluster's value, its wave, or whether another namespace is granted it.
    Labels,
    /// Which granted clusters match this selector. It is JSON, since a label's value in a selector
    /// can hold any separator.
    Matches(String),
}

struct Subscribers<T>(BTreeMap<T, BTreeSet<Key>>);

impl ClusterNeeds {
    /// For an owner that asks for `secret` on the clusters of `selection`, and has the `copies`.
    pub fn of(selection: Option<Selection>, secret: &str, copies: &[RecordedCopy]) -> Self {
        let selected = selection.as_ref().and_then(|selection| selection.selected);
        let is_wanted = |copy: &RecordedCopy| {
            let cluster = Key::new(&copy.inventory, &copy.cluster);
            copy.secret == secret && selected.is_some_and(|selected| selected.contains(&cluster))
        };
        // The hub is recorded with no inventory, and has no profile.
        let unwanted = copies.iter().filter(|copy| !copy.inventory.is_empty() && !is_wanted(copy));
        let mut inventories = BTreeSet::from_iter(unwanted.map(|copy| &copy.inventory));
        if !inventories.is_empty() {
            // Any other profile of the owner's may turn out to name the same cluster.
            inventories.extend(selection.as_ref().map(|selection| &selection.clusters.namespace));
        }
        let addresses = inventories.into_iter().map(|name| (name.clone(), Interest::Addresses));
        let mut needs = Self { interests: addresses.collect(), ..Self::default() };
        if let Some(Selection { clusters, other_namespaces, depends_on_labels, .. }) = selection {
            if selected.is_some() && !depends_on_labels && other_namespaces.is_empty() {
                needs.selector = cluster_selector(clusters).ok();
            }
            let json = needs.selector.as_ref().and(serde_json::to_string(&clusters.selector).ok());
            let interest = json.map_or(Interest::Labels, Interest::Matches);
            needs.interests.push((clusters.namespace.clone(), interest));
            needs.other_namespaces = other_namespaces;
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
        self.by_other_namespace.replace(owner, &old.other_namespaces, &new.other_namespaces);
        *old = new;
    }

    pub fn remove(&mut self, owner: &Key) {
        if let Some(Needs { data, clusters }) = self.owners.remove(owner) {
            self.by_source.replace(owner, &data.sources, &[]);
            self.by_inventory.replace(owner, &clusters.interests, &[]);
            self.by_other_namespace.replace(owner, &clusters.other_namespaces, &[]);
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
        let mut affected = Vec::new();
        for namespace in change.referrers() {
            let owners = Key::within(&self.owners, namespace).filter(|(owner, needs)| {
                let from = Party::of_kind(referrer, &owner.namespace);
                needs.data.sources.iter().any(|source| {
                    let to = Party::of::<SecretSource>(&source.namespace);
                    change.affects(&from, &to, Some(&source.name))
                }) || needs.data.secrets.iter().any(|secret| {
                    [SecretAccess::Read, SecretAccess::Write].into_iter().any(|access| {
                        let to = Party::secrets(&secret.namespace, access);
                        change.affects(&from, &to, Some(&secret.name))
                    })
                })
            });
            affected.extend(owners.map(|(owner, _)| owner.clone()));
            affected.extend(self.granted_as(namespace, |grantee, inventory| {
                let from = Party::of_kind(referrer, grantee);
                change.affects(&from, &Party::of::<ClusterProfile>(inventory), None)
            }));
        }
        affected
    }

    pub fn of_cluster_grant(&self, change: &ClusterGrantChange) -> Vec<Key> {
        let changed = change.inventory();
        let is_affected = |_: &str, inventory: &str| changed.is_none_or(|only| only == inventory);
        let grantees = change.grantees().into_iter();
        grantees.flat_map(|grantee| self.granted_as(grantee, is_affected)).collect()
    }

    /// The owners that depend on the clusters of `grantee`, or with `None` of any namespace, where
    /// `is_affected` accepts that namespace and an inventory.
    fn granted_as(
        &self,
        grantee: Option<&str>,
        is_affected: impl Fn(&str, &str) -> bool,
    ) -> Vec<Key> {
        let depends = |namespace: &str, needs: &Needs| {
            needs.clusters.interests.iter().any(|(inventory, _)| is_affected(namespace, inventory))
        };
        let mut affected = Vec::new();
        for (owner, needs) in Key::within(&self.owners, grantee) {
            let others = if grantee.is_none() { &needs.clusters.other_namespaces[..] } else { &[] };
            if depends(&owner.namespace, needs) || others.iter().any(|name| depends(name, needs)) {
                affected.push(owner.clone());
            }
        }
        if let Some(grantee) = grantee {
            for owner in self.by_other_namespace.0.get(grantee).into_iter().flatten() {
                if self.owners.get(owner).is_some_and(|needs| depends(grantee, needs)) {
                    affected.push(owner.clone());
                }
            }
        }
        affected
    }

    /// `access_of` says what a namespace is granted in an inventory, if that can be known just now.
    pub fn of_profile(
        &self,
        edit: &Edit<ClusterProfile>,
        access_of: impl Fn(&str, &str) -> Option<ClusterAccess>,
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
        // Whether an owner is granted the cluster before and after. A label can change that.
        let granted = |owner: &Key| {
            let access = access_of(&owner.namespace, &cluster.namespace)?;
            Some([old, new].map(|labels| labels.is_some_and(|it| access.covers(&cluster.name, it))))
        };
        let matched = |owners: &BTreeSet<Key>| {
            let selector = self.owners.get(owners.first()?)?.clusters.selector.as_ref()?;
            Some([old, new].map(|labels| labels.is_some_and(|labels| selector.matches(labels))))
        };
        let mut affected = Vec::new();
        for (interest, owners) in self.groups(Some(&cluster.namespace)) {
            let mut wake_if = |is_news: &dyn Fn([bool; 2]) -> bool| {
                let woken = owners.iter().filter(|owner| granted(owner).is_none_or(is_news));
                affected.extend(woken.cloned());
            };
            match (interest, matched(owners)) {
                (Interest::Addresses, _) if was_at != is_at => wake_if(&|_| true),
                _ if old == new => {}
                (Interest::Addresses, _) => wake_if(&|[was, is]| was != is),
                (Interest::Labels, _) => wake_if(&|[was, is]| was || is),
                (Interest::Matches(_), None | Some([false, false])) => {}
                (Interest::Matches(_), Some([matched, matches])) => {
                    wake_if(&|[was, is]| (was && matched) != (is && matches));
                }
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
        self.owners.is_empty()
            && self.by_source.0.is_empty()
            && self.by_inventory.0.is_empty()
            && self.by_other_namespace.0.is_empty()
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
