//! The shared store against a cloud in memory, on a paused clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all, ready};
use lanyard_runtime::{Problem, Reason};
use parking_lot::Mutex;
use secrecy::SecretString;
use tokio::time::sleep;

use super::*;
use crate::calls::{CallCounter, Operation};
use crate::credential::CredentialHandle;
use crate::error::{ErrorScope, StoreError};
use crate::item::{Fields, ItemRef, Metadata, Version};
use crate::store::{Cached, Fetched, Poll, PollCause, Store};

const MINUTE: Duration = Duration::from_secs(60);
const PAGE: usize = 25;
const CLAIMS: &str = r#"{"iss": "https://hub", "sub": "team", "aud": ["cloud"]}"#;

#[derive(Clone, Default)]
struct Cloud(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The number of each secret's latest version, which is also its value.
    secrets: BTreeMap<String, u64>,
    /// What lists show, while they lag.
    old_list: Option<BTreeMap<String, u64>>,
    /// What a read of the latest version gives, while that lags.
    old_latest: Option<u64>,
    denies_lists: bool,
    has_batches: bool,
    refuses_logins: bool,
    /// Only the latest session is valid.
    session: u32,
    credential: String,
    calls: Vec<Operation>,
}

fn stamp(number: u64) -> Stamp {
    Stamp(number.to_string())
}

impl Cloud {
    fn answer<T: Send + 'static>(
        &self,
        session: u32,
        answer: impl FnOnce(&State) -> Result<T, Problem>,
    ) -> BoxFuture<'_, Result<T, CallError>> {
        let state = self.0.lock();
        let outcome = if session == state.session {
            answer(&state).map_err(CallError::from)
        } else {
            Err(CallError::Rejected(Problem::new(Reason::SourceDenied, "expired")))
        };
        ready(outcome).boxed()
    }
}

impl CloudApi for Cloud {
    type Session = u32;
    const FILTERS_LISTS: bool = false;

    fn log_in<'a>(&'a self, _: &'a SecretString) -> BoxFuture<'a, Result<Granted<u32>, CallError>> {
        async {
            sleep(Duration::from_millis(10)).await;
            let mut state = self.0.lock();
            if state.refuses_logins {
                return Err(CallError::Rejected(Problem::new(Reason::SourceDenied, "not trusted")));
            }
            state.session += 1;
            Ok(Granted { session: state.session, lifetime: Some(MINUTE * 9) })
        }
        .boxed()
    }

    fn read<'a>(
        &'a self,
        session: &'a u32,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Found, CallError>> {
        self.answer(*session, |state| {
            let absent = || Problem::new(Reason::ItemNotFound, "absent");
            let latest = *state.secrets.get(&target.name).ok_or_else(absent)?;
            let pinned = target.version.as_ref().map(|version| version.0.parse::<u64>().unwrap());
            let number = pinned.or(state.old_latest).unwrap_or(latest);
            if number > latest {
                return Err(absent());
            }
            let fields = Fields::Single(number.to_string().into());
            Ok(Found { fields, version: number.into(), stamp: Some(stamp(number)), warning: None })
        })
    }

    fn list<'a>(
        &'a self,
        session: &'a u32,
        _: &'a str,
        page: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Page, CallError>> {
        self.answer(*session, |state| {
            if state.denies_lists {
                return Err(Problem::new(Reason::SourceDenied, "no lists"));
            }
            let all = state.old_list.as_ref().unwrap_or(&state.secrets);
            let first = page.map_or(0, |page| page.parse::<usize>().unwrap());
            let secrets = all.iter().skip(first).take(PAGE).map(|(name, number)| Listed {
                name: name.clone(),
                stamps: vec![(Target { name: name.clone(), version: None }, stamp(*number))],
            });
            let next = (first + PAGE < all.len()).then(|| (first + PAGE).to_string());
            Ok(Page { secrets: secrets.collect(), next })
        })
    }

    fn lists_stamps(&self) -> bool {
        true
    }

    fn batching(&self, _: Duration) -> Option<Batching> {
        self.0.lock().has_batches.then_some(Batching {
            quota: Quota::Own,
            size: 10,
            fewest: 2,
            most_calls: usize::MAX,
        })
    }

    fn batch<'a>(
        &'a self,
        session: &'a u32,
        targets: &'a [Target],
    ) -> BoxFuture<'a, Result<Vec<Option<Stamp>>, CallError>> {
        self.answer(*session, |state| {
            Ok(Vec::from_iter(
                targets.iter().map(|it| state.secrets.get(&it.name).copied().map(stamp)),
            ))
        })
    }
}

/// A store, used as a poller uses it.
struct Rig {
    cloud: Cloud,
    store: CloudStore<Cloud>,
    items: Vec<Arc<ItemRef>>,
    known: HashMap<String, Metadata>,
}

impl Rig {
    /// A cloud with `stored` secrets, of which the last are `wanted`.
    fn new(stored: usize, wanted: usize, is_delegate: bool) -> Self {
        let (cloud, name) = (Cloud::default(), |index: usize| format!("web-{index:04}"));
        cloud.0.lock().secrets = (0..stored).map(|index| (name(index), 1)).collect();
        cloud.0.lock().credential =
            format!("head.{}.hunter2", BASE64_URL_SAFE_NO_PAD.encode(CLAIMS));
        let (counted, asked) = (cloud.clone(), cloud.clone());
        let rules = NameRules {
            separator: '-',
            others: "-",
            longest: 99,
            ignores_case: false,
            takes_arns: false,
        };
        let setup = Setup {
            product: "Cloud",
            label: "cloud",
            names: Names { rules, prefix: String::new() },
            server: "server".to_owned(),
            login_server: "login".to_owned(),
            credential: CredentialHandle::new(move || {
                ready(Ok(asked.0.lock().credential.as_str().into()))
            }),
            is_delegate,
            calls: CallCounter::new(move |_, operation| counted.0.lock().calls.push(operation)),
        };
        let items =
            (stored - wanted..stored).map(|index| Arc::new(ItemRef::latest(name(index)))).collect();
        Self { store: CloudStore::new(setup, cloud.clone()), cloud, items, known: HashMap::new() }
    }

    /// The same, a minute after every wanted secret has been read.
    async fn synced(stored: usize, wanted: usize) -> Self {
        let mut rig = Self::new(stored, wanted, true);
        rig.poll().await.unwrap();
        rig.take_calls();
        rig
    }

    async fn poll(&mut self) -> Result<(), StoreError> {
        self.store.announce(self.items.clone());
        self.store.begin_poll(Poll::scheduled(MINUTE)).await?;
        for item in &self.items {
            let cached = self.known.get(&item.path).map_or(Cached::Nothing, Cached::Item);
            let fetched = self.store.get(item, cached).await?;
            if let Fetched::Item(read) = fetched {
                self.known.insert(item.path.clone(), read.metadata);
            }
        }
        sleep(MINUTE).await;
        Ok(())
    }

    /// How many lists, batches, reads, hourly reads and logins there have been since the last time.
    fn take_calls(&self) -> [usize; 5] {
        use Operation::{Batch, HourlyRead, List, Login, Read};
        let calls = std::mem::take(&mut self.cloud.0.lock().calls);
        [List, Batch, Read, HourlyRead, Login]
            .map(|kind| calls.iter().filter(|call| **call == kind).count())
    }

    async fn calls_of_poll(&mut self) -> [usize; 5] {
        self.poll().await.unwrap();
        self.take_calls()
    }

    fn put(&self, name: &str, number: u64) {
        self.cloud.0.lock().secrets.insert(name.to_owned(), number);
    }

    fn freeze_list(&self) {
        let mut state = self.cloud.0.lock();
        state.old_list = Some(state.secrets.clone());
    }

    fn version(&self, name: &str) -> Option<Version> {
        self.known[name].version.clone()
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_poll_is_one_list_and_a_change_one_read_more() {
    let mut rig = Rig::synced(1000, 1000).await;
    assert_eq!(rig.calls_of_poll().await, [40, 0, 0, 0, 0]);
    rig.put("web-0007", 2);
    assert_eq!(rig.calls_of_poll().await, [40, 0, 1, 0, 0]);
    assert_eq!(rig.version("web-0007"), Some(2.into()));
}

#[tokio::test(start_paused = true)]
async fn a_list_with_more_pages_than_secrets_wanted_is_given_up() {
    let mut rig = Rig::synced(1000, 5).await;
    assert_eq!(rig.calls_of_poll().await, [4, 0, 5, 0, 0]);
    assert_eq!(rig.calls_of_poll().await, [0, 0, 5, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_denied_list_gives_way_to_batches_and_is_tried_again_after_an_hour() {
    let mut rig = Rig::synced(30, 30).await;
    rig.cloud.0.lock().denies_lists = true;
    assert_eq!(rig.calls_of_poll().await, [1, 0, 30, 0, 0]);
    rig.cloud.0.lock().has_batches = true;
    assert_eq!(rig.calls_of_poll().await, [0, 3, 0, 0, 0]);

    rig.cloud.0.lock().denies_lists = false;
    for _ in 0..62 {
        rig.calls_of_poll().await;
    }
    assert_eq!(rig.calls_of_poll().await[..4], [2, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_lags_hides_a_change_for_an_hour_at_most_and_never_from_a_refresh() {
    let mut rig = Rig::synced(10, 10).await;
    rig.freeze_list();
    rig.put("web-0001", 2);
    rig.put("web-0002", 2);
    rig.poll().await.unwrap();
    assert_eq!(rig.version("web-0001"), Some(1.into()));

    rig.store.announce(rig.items.clone());
    rig.store.begin_poll(Poll::scheduled(MINUTE)).await.unwrap();
    let Ok(Fetched::Item(refreshed)) = rig.store.get(&rig.items[1], Cached::Bypass).await else {
        panic!("a refresh gives no item");
    };
    rig.known.insert("web-0001".to_owned(), refreshed.metadata);
    for _ in 0..60 {
        rig.poll().await.unwrap();
        assert_eq!(rig.version("web-0001"), Some(2.into()));
    }
    assert_eq!((rig.version("web-0002"), rig.take_calls()[3]), (Some(2.into()), 9));
}

#[tokio::test(start_paused = true)]
async fn a_secret_leaves_its_folder_only_once_a_read_does_not_find_it() {
    let mut rig = Rig::synced(2, 2).await;
    let members = async |rig: &Rig| {
        rig.store.begin_poll(Poll::scheduled(MINUTE)).await.unwrap();
        crate::list(&rig.store, "web", &|_| Ok(())).await.unwrap().members
    };
    rig.cloud.0.lock().old_list = Some([("web-0000".to_owned(), 1)].into());
    rig.poll().await.unwrap();
    assert_eq!(members(&rig).await, ["0000", "0001"]);

    rig.cloud.0.lock().secrets.remove("web-0001");
    assert_eq!(rig.poll().await.unwrap_err().problem.reason, Reason::ItemNotFound);
    assert_eq!(members(&rig).await, ["0000"]);
}

#[tokio::test(start_paused = true)]
async fn a_lower_number_is_taken_only_if_the_higher_is_gone() {
    let mut rig = Rig::synced(1, 1).await;
    rig.put("web-0000", 5);
    rig.poll().await.unwrap();
    rig.cloud.0.lock().old_latest = Some(1);
    rig.poll().await.unwrap();
    assert_eq!(rig.version("web-0000"), Some(5.into()));
    rig.put("web-0000", 1);
    rig.poll().await.unwrap();
    assert_eq!(rig.version("web-0000"), Some(1.into()));
}

#[tokio::test(start_paused = true)]
async fn one_caller_logs_in_again_at_two_thirds_of_the_lifetime_or_when_rejected() {
    let rig = Rig::synced(10, 10).await;
    let logins = async || {
        let reads =
            join_all(rig.items.iter().map(|item| rig.store.get(item, Cached::Nothing))).await;
        assert!(reads.iter().all(Result::is_ok), "{reads:?}");
        rig.take_calls()[4]
    };
    sleep(MINUTE * 4).await;
    assert_eq!(logins().await, 0);
    sleep(MINUTE).await;
    assert_eq!(logins().await, 1);
    rig.cloud.0.lock().session += 1;
    assert_eq!(logins().await, 1);

    // The old session serves until its end.
    rig.cloud.0.lock().refuses_logins = true;
    sleep(MINUTE * 7).await;
    assert_eq!(logins().await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_claims_and_is_tried_again_slowly_or_for_a_refresh() {
    let mut rig = Rig::new(1, 1, true);
    rig.cloud.0.lock().refuses_logins = true;
    let error = rig.poll().await.unwrap_err();
    let message = error.problem.to_string();
    assert_eq!(error.scope, ErrorScope::Credential);
    assert!(message.contains("issuer https://hub, subject team and audience cloud"), "{message}");
    assert!(!message.contains("hunter2"), "{message}");

    for _ in 0..3600 {
        sleep(Duration::from_secs(1)).await;
        assert_eq!(rig.poll().await.unwrap_err().problem, error.problem);
    }
    assert!((12..=22).contains(&rig.take_calls()[4]));
    rig.cloud.0.lock().refuses_logins = false;
    rig.store.begin_poll(Poll { interval: MINUTE, cause: PollCause::Refresh }).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_changed_credential_logs_in_and_reads_everything_again() {
    let mut rig = Rig::new(10, 10, false);
    rig.calls_of_poll().await;
    assert_eq!(rig.calls_of_poll().await, [1, 0, 0, 0, 0]);
    rig.cloud.0.lock().credential = "another".to_owned();
    assert_eq!(rig.calls_of_poll().await, [0, 0, 10, 0, 1]);
}
