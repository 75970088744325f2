//! Finding every item below a folder, within limits that hold for all stores.

use std::collections::BTreeSet;
use std::time::Duration;

use lanyard_runtime::{Problem, Reason, text};
use tokio::time::{sleep, timeout};

use crate::error::{ErrorScope, StoreError};
use crate::store::{Child, Folders, Store};

const MEMBER_LIMIT: usize = 256;

/// The most names in a member's path, its own included.
const LEVEL_LIMIT: usize = 8;

/// The most requests for one listing: one for the folder, and one for each subfolder.
const REQUEST_LIMIT: usize = 128;

/// The longest path of a member, in bytes.
const PATH_LIMIT: usize = 1024;

const DEADLINE: Duration = Duration::from_secs(60);

/// Most quotas fill again each second.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// A longer pause is left to the poller, which keeps it for all reads.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The items below a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// Their paths from the folder, sorted. None of them leads out of it.
    pub members: Vec<String>,
    /// How many requests it takes to find them.
    pub requests: usize,
}

/// Lists `folder` and its subfolders, one request at a time. Before each, `afford` is told how many
/// requests the listing is known to need, and may refuse.
pub async fn list(
    store: &dyn Store,
    folder: &str,
    afford: &(dyn Fn(usize) -> Result<(), Problem> + Sync),
) -> Result<Listing, StoreError> {
    let Some(folders) = store.folders() else {
        let cause = format!("a folder cannot be read from {}", store.product());
        let fix = "give each item an entry with its path";
        return Err(Problem::new(Reason::InvalidSpec, cause).fix(fix).into());
    };
    timeout(DEADLINE, walk(folders, folder, afford)).await.unwrap_or_else(|_| {
        let cause = format!("listing it takes over {} s", DEADLINE.as_secs());
        let problem = Problem::new(Reason::SourceUnavailable, cause)
            .fix("check the store's load and quota, or name a folder with fewer subfolders");
        Err(StoreError::outage(problem.about(format!("folder {folder}"))))
    })
}

async fn walk(
    folders: &dyn Folders,
    folder: &str,
    afford: &(dyn Fn(usize) -> Result<(), Problem> + Sync),
) -> Result<Listing, StoreError> {
    let about = |problem: Problem| problem.about(format!("folder {folder}"));
    let mut walk = Walk { members: BTreeSet::new(), unlisted: Vec::new(), requests: 1 };
    walk.add(None, folders.children(folder).await?).map_err(about)?;
    while let Some(subfolder) = walk.unlisted.pop() {
        afford(walk.requests).map_err(about)?;
        match children_of_subfolder(folders, &format!("{folder}/{subfolder}")).await {
            Ok(children) => walk.add(Some(&subfolder), children).map_err(about)?,
            // Its last item has been removed since its parent was listed.
            Err(error) if error.problem.reason == Reason::ItemNotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Listing { members: Vec::from_iter(walk.members), requests: walk.requests })
}

/// Waits out one short pause. A listing that began again after each would never end under a quota
/// that is smaller than it needs.
async fn children_of_subfolder(
    folders: &dyn Folders,
    path: &str,
) -> Result<Vec<Child>, StoreError> {
    let error = match folders.children(path).await {
        Err(error) if error.scope == ErrorScope::RateLimit => error,
        outcome => return outcome,
    };
    let pause = error.retry_after.unwrap_or_default().max(SHORTEST_PAUSE);
    if pause > LONGEST_PAUSE {
        return Err(error);
    }
    sleep(pause).await;
    folders.children(path).await
}

/// What has been found so far, by paths from the folder.
struct Walk {
    members: BTreeSet<String>,
    unlisted: Vec<String>,
    /// One for each folder that has been found, listed or not.
    requests: usize,
}

impl Walk {
    fn add(&mut self, parent: Option<&str>, mut children: Vec<Child>) -> Result<(), Problem> {
        // The order decides which problem is reported, and that must be the same on every try.
        children.sort();
        children.dedup();
        for child in children {
            match child {
                Child::Item(name) => self.add_member(path_of(parent, &name)?)?,
                Child::Folder(name) => self.add_subfolder(path_of(parent, &name)?)?,
            }
        }
        Ok(())
    }

    fn add_member(&mut self, path: String) -> Result<(), Problem> {
        self.members.insert(path);
        if self.members.len() > MEMBER_LIMIT {
            return Err(over_limit(format!("{MEMBER_LIMIT} items")));
        }
        Ok(())
    }

    fn add_subfolder(&mut self, path: String) -> Result<(), Problem> {
        if path.split('/').count() >= LEVEL_LIMIT {
            return Err(over_limit(format!("{LEVEL_LIMIT} levels")));
        }
        if self.requests >= REQUEST_LIMIT {
            return Err(over_limit(format!("{} subfolders", REQUEST_LIMIT - 1)));
        }
        self.requests += 1;
        self.unlisted.push(path);
        Ok(())
    }
}

/// A name comes from the store, and must add exactly one level to a path.
fn path_of(parent: Option<&str>, name: &str) -> Result<String, Problem> {
    let path = parent.map_or_else(|| name.to_owned(), |parent| format!("{parent}/{name}"));
    let is_odd =
        matches!(name, "" | "." | "..") || name.contains(|c: char| c == '/' || c.is_control());
    if is_odd || path.len() > PATH_LIMIT {
        let cause = format!("its entry {:?} gives no valid path", text::clip(&path, 100));
        return Err(
            Problem::new(Reason::InvalidData, cause).fix("remove that entry from the store")
        );
    }
    Ok(path)
}

fn over_limit(limit: String) -> Problem {
    Problem::new(Reason::LimitExceeded, format!("it is over the limit of {limit}"))
        .fix("name smaller folders, or single items")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::{Call, FakeStore};
    use crate::store::Poll;

    fn holding(paths: impl IntoIterator<Item = String>) -> FakeStore {
        let store = FakeStore::default();
        paths.into_iter().for_each(|path| store.put(&format!("top/{path}"), &[]));
        store
    }

    async fn list_top(store: &FakeStore) -> Result<Listing, Problem> {
        let client = store.connect();
        client.begin_poll(Poll::scheduled(DEADLINE)).await.unwrap();
        list(&*client, "top", &|_| Ok(())).await.map_err(|error| error.problem)
    }

    #[tokio::test]
    async fn a_folder_is_listed_up_to_each_limit_and_refused_past_it() {
        type Paths = fn(usize) -> Vec<String>;
        let cases: [(Paths, usize, &str); 3] = [
            (|count| (0..count).map(|n| format!("{}/{n}", n % 2)).collect(), 256, "256 items"),
            (|count| vec![vec!["a"; count].join("/")], 8, "8 levels"),
            (|count| (0..count).map(|n| format!("{n}/a")).collect(), 127, "127 subfolders"),
        ];
        for (paths, most, limit) in cases {
            let mut expected = paths(most);
            expected.sort();
            assert_eq!(list_top(&holding(paths(most))).await.unwrap().members, expected);
            let refusal = list_top(&holding(paths(most + 1))).await.unwrap_err();
            assert_eq!(refusal.reason, Reason::LimitExceeded);
            assert!(refusal.to_string().contains(limit), "{refusal}");
        }
    }

    #[tokio::test]
    async fn too_many_subfolders_are_refused_before_one_is_listed() {
        let store = holding((0..500).map(|n| format!("{n}/a")));
        list_top(&store).await.unwrap_err();
        assert!((0..500).all(|n| store.calls(&Call::list(&format!("top/{n}"))).is_empty()));
    }

    #[test]
    fn no_name_leads_out_of_the_folder() {
        for name in ["", ".", "..", "../other", "/other", "a/b", ".\t.", &"a".repeat(1025)] {
            assert_eq!(path_of(None, name).unwrap_err().reason, Reason::InvalidData, "{name:?}");
        }
        assert_eq!(path_of(Some("a"), "..b c").unwrap(), "a/..b c");
    }

    #[tokio::test]
    async fn a_subfolder_that_has_gone_is_skipped_and_one_that_is_denied_is_not() {
        let store = holding(["a/1", "b/2"].map(str::to_owned));
        store.fail(Call::list("top/a"), Problem::new(Reason::ItemNotFound, "gone").into());
        assert_eq!(list_top(&store).await.unwrap().members, ["b/2"]);
        store.fail(Call::list("top/a"), Problem::new(Reason::SourceDenied, "denied").into());
        assert_eq!(list_top(&store).await.unwrap_err().reason, Reason::SourceDenied);
    }

    #[tokio::test(start_paused = true)]
    async fn a_listing_outlasts_a_small_quota_but_not_its_deadline() {
        let store = holding((0..100).map(|n| format!("{n}/a")));
        store.limit(5);
        assert_eq!(list_top(&store).await.unwrap().requests, 101);
        store.limit(1);
        assert_eq!(list_top(&store).await.unwrap_err().reason, Reason::SourceUnavailable);
    }
}
