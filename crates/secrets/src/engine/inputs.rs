//! From a request's entries to the items that make one variant of its Secret. No I/O: it takes what
//! the pollers last read.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, LazyLock};

use lanyard_api::lanyard::SourceStatus;
use lanyard_runtime::{Blocked, Problem, Reason};
use lanyard_stores::{ItemRef, Version};

use super::compose::Input;
use super::per_cluster::ClusterFacts;
use super::problem::ComposeError;
use super::request::{IfEmpty, IfMissing, ItemRequest, Origin};
use super::sources::{Item, Keys, Poller, Reading, ValueForm, Wanted};

/// How many items one owner may read. Its status lists each twice, and has to fit in etcd.
const ITEM_LIMIT: usize = 2048;

/// The most text that their paths may have together, for the same reason.
const PATH_BYTES_LIMIT: usize = 256 << 10;

/// Stands for a folder that is allowed to be empty.
static NO_ITEM: LazyLock<Arc<Item>> = LazyLock::new(Arc::default);

/// Stands for an optional entry that is skipped.
static MISSING: LazyLock<Arc<Item>> =
    LazyLock::new(|| Arc::new(Item::of([].into(), SourceStatus::MISSING.to_owned())));

/// The versions that one revision was made from, by source and path, and then by entry.
pub struct Pins<'a>(BTreeMap<(&'a str, &'a str), BTreeMap<usize, Option<&'a str>>>);

/// Reads for one owner, in one reconcile.
pub struct InputReader<'a, 'r> {
    pub entries: &'a [ItemRequest],
    /// By the entry's index, for those in a store.
    pub pollers: &'a BTreeMap<usize, Arc<Poller>>,
    /// By the entry's index, for the others.
    pub local: &'a BTreeMap<usize, Result<Arc<Item>, Blocked>>,
    /// The items that have been delivered.
    pub delivered: &'a [SourceStatus],
    pub reading: &'a mut Reading<'r>,
    pub tally: ItemTally,
}

/// The distinct items that an owner has asked for.
#[derive(Default)]
pub struct ItemTally {
    seen: HashSet<(usize, String)>,
    bytes: usize,
}

impl<'a> Pins<'a> {
    pub fn of(sources: &'a [SourceStatus]) -> Self {
        let mut pins = Self(BTreeMap::new());
        for item in sources.iter().filter(|item| !item.is_missing()) {
            let entries = pins.0.entry((&*item.source, &*item.path)).or_default();
            entries.insert(item.entry as usize, item.version.as_deref());
        }
        pins
    }

    /// `None` if the revision had no such item. Two entries may have read two versions of one item.
    fn version(&self, entry: usize, source: &str, path: &str) -> Option<Option<Version>> {
        let entries = self.0.get(&(source, path))?;
        let version = entries.get(&entry).or_else(|| entries.values().next_back())?;
        Some(version.map(|version| Version(version.to_owned())))
    }

    fn members(&self, source: &str, folder: &str) -> Vec<String> {
        let paths = self.0.keys().filter(|(known, _)| *known == source);
        paths.filter_map(|(_, path)| member_of(folder, path)).map(str::to_owned).collect()
    }
}

impl InputReader<'_, '_> {
    /// All the items, or else the first problem. Waiting for one item hides no other's problem, and
    /// every item stays subscribed either way.
    pub fn read(
        &mut self,
        cluster: Option<&ClusterFacts>,
        pins: Option<&Pins>,
    ) -> Result<Vec<Input>, ComposeError> {
        let entries = self.entries.iter().enumerate();
        let reads = Vec::from_iter(entries.map(|entry| self.entry(entry, cluster, pins)));
        let failed = reads.iter().position(|read| matches!(read, Err(Blocked::By(_))));
        let reads =
            Blocked::all(reads).map_err(|blocked| ComposeError { blocked, item: failed })?;
        Ok(reads.into_iter().flatten().collect())
    }

    fn entry(
        &mut self,
        (entry, request): (usize, &ItemRequest),
        cluster: Option<&ClusterFacts>,
        pins: Option<&Pins>,
    ) -> Result<Vec<Input>, Blocked> {
        let (origin, source) = (&request.origin, request.origin.source_name());
        let path = origin
            .in_store()
            .map_or_else(|| Ok(origin.path()), |(_, path)| path.resolve(cluster))?;
        let single = |item| vec![Input { entry, path: path.clone(), member: None, item }];
        let is_optional = request.if_missing == IfMissing::SkipIfNew;
        let is_folder = matches!(origin, Origin::Folder { .. });
        let pinned = pins.and_then(|pins| pins.version(entry, source, &path));
        let pinned_exists = pinned.is_some();
        let has_members =
            is_folder && pins.is_some_and(|pins| !pins.members(source, &path).is_empty());
        let read = match origin {
            _ if is_optional && pins.is_some() && pinned.is_none() && !has_members => {
                Ok(single(MISSING.clone()))
            }
            Origin::Folder { form, .. } => self.folder(entry, source, &path, *form, pins),
            Origin::Item { version, form, .. } => {
                // A number always names one version, but a stage or an alias may have moved.
                let number = version.clone().filter(|version| version.0.parse::<u64>().is_ok());
                let item = match number.or(pinned.flatten()).or_else(|| version.clone()) {
                    Some(version) => ItemRef::at(&path, version),
                    None => ItemRef::latest(&path),
                };
                self.item(entry, item, Keys::named(request.keys.keys()).of(*form)).map(single)
            }
            Origin::Issued { .. } | Origin::HubSecret(_) | Origin::Generated(_) => {
                self.local.get(&entry).cloned().unwrap_or(Err(Blocked::Waiting)).map(single)
            }
        };
        let problem = match read {
            Err(Blocked::By(problem)) if problem.reason == Reason::ItemNotFound => problem,
            other => return other,
        };
        let was_delivered = self.delivered.iter().any(|item| {
            item.source == source
                && !item.is_missing()
                && (item.path == path || (is_folder && member_of(&path, &item.path).is_some()))
        });
        match (was_delivered, is_optional) {
            // A version that is gone is no reason to take keys away.
            _ if has_members || (pinned_exists && !is_folder) => Err(problem.into()),
            (true, _) if is_folder && matches!(request.if_empty, IfEmpty::Accept) => {
                Ok(single(NO_ITEM.clone()))
            }
            (false, true) => Ok(single(MISSING.clone())),
            (true, true) => Err(problem
                .fix("it has been delivered, so its keys stay; restore it, or remove its entry")
                .into()),
            (_, false) => Err(problem.into()),
        }
    }

    fn folder(
        &mut self,
        entry: usize,
        source: &str,
        folder: &str,
        form: ValueForm,
        pins: Option<&Pins>,
    ) -> Result<Vec<Input>, Blocked> {
        let pinned = pins.map(|pins| pins.members(source, folder)).filter(|all| !all.is_empty());
        let is_listed = pinned.is_none();
        let members = match pinned {
            Some(members) => members,
            None => self.item(entry, ItemRef::folder(folder), Keys::All)?.members().to_vec(),
        };
        let read = members.into_iter().filter_map(|member| {
            let path = format!("{folder}/{member}");
            let item = match pins.and_then(|pins| pins.version(entry, source, &path)).flatten() {
                Some(version) => ItemRef::at(&path, version),
                None => ItemRef::latest(&path),
            };
            match self.item(entry, item, Keys::All.of(form)) {
                // Vault still lists an item whose latest version is deleted.
                Err(Blocked::By(gone)) if is_listed && gone.reason == Reason::ItemNotFound => None,
                read => Some(read.map(|item| Input { entry, path, member: Some(member), item })),
            }
        });
        let inputs = Blocked::all(read.collect())?;
        if inputs.is_empty() {
            let problem =
                Problem::new(Reason::ItemNotFound, format!("every item in {folder} is deleted"));
            return Err(problem.fix("restore one, or set target.allowEmpty: true").into());
        }
        Ok(inputs)
    }

    fn item(&mut self, entry: usize, item: ItemRef, keys: Keys) -> Result<Arc<Item>, Blocked> {
        self.tally.count(entry, &item.path)?;
        let poller = self.pollers.get(&entry).ok_or(Blocked::Waiting)?.clone();
        self.reading.read(Wanted { poller, item, keys })
    }
}

impl ItemTally {
    fn count(&mut self, entry: usize, path: &str) -> Result<(), Problem> {
        let item = (entry, path.to_owned());
        if self.seen.contains(&item) {
            return Ok(());
        }
        if self.seen.len() >= ITEM_LIMIT || self.bytes + path.len() > PATH_BYTES_LIMIT {
            let cause = format!(
                "the clusters and folders give over the limit of {ITEM_LIMIT} items, or of {} KiB of paths",
                PATH_BYTES_LIMIT >> 10
            );
            return Err(Problem::new(Reason::LimitExceeded, cause).fix("split the SyncedSecret"));
        }
        self.bytes += path.len();
        self.seen.insert(item);
        Ok(())
    }
}

fn member_of<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}
