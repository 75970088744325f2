use k8s_openapi::api::core::v1::ConfigMap;
use lanyard_fakekube::{FakeKube, Injected, Network, Verb};
use tokio::time::advance;

use super::*;

const DURATION: Duration = Duration::from_secs(15);

/// The longest that a candidate sleeps between two looks at the lease, with its jitter.
const ONE_LOOK: Duration = Duration::from_secs(4);

fn candidate(server: &FakeKube) -> Election {
    let published = [("lanyard.dev/modules".to_owned(), "secrets".to_owned())].into();
    Election::new(server.client().into(), Key::new("system", "lanyard"), DURATION, published)
}

fn stored(server: &FakeKube) -> Lease {
    server.get("system", "lanyard").unwrap()
}

/// The fence of a candidate that was first, and so leads.
async fn leader(server: &FakeKube) -> (Election, Fence) {
    let mut election = candidate(server);
    let fence = election.acquire().await;
    (election, fence)
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_renews_is_never_replaced() {
    let server = FakeKube::default();
    let ((mut first, fence), mut second) = (leader(&server).await, candidate(&server));
    tokio::select! {
        () = first.hold() => panic!("the leader stepped down"),
        _ = second.acquire() => panic!("there are two leaders"),
        () = sleep(DURATION * 20) => {}
    }
    assert!(!fence.is_shut());
    assert_eq!(stored(&server).spec.unwrap().lease_transitions, Some(0));
}

#[tokio::test(start_paused = true)]
async fn a_frozen_leader_cannot_write_by_the_time_another_leads() {
    let server = FakeKube::default();
    let (mut frozen, fence) = leader(&server).await;
    let since = Instant::now();
    let mut second = candidate(&server);
    second.acquire().await;
    assert!((DURATION..DURATION + ONE_LOOK).contains(&since.elapsed()), "{:?}", since.elapsed());

    let kube = Kube::from(server.client()).fenced(Some(fence));
    let object = ConfigMap { metadata: Key::new("a", "b").metadata(), ..Default::default() };
    assert_eq!(kube.create(&object).await.unwrap_err().fault, Fault::NotLeader);
    frozen.hold().await;
    frozen.release().await;
    assert_eq!(stored(&server).spec.unwrap().holder_identity, Some(second.identity));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_after_two_thirds_of_the_duration() {
    for network in [Network::Down, Network::Silent] {
        let server = FakeKube::default();
        let (mut election, fence) = leader(&server).await;
        let since = Instant::now();
        server.set_network(network);
        election.hold().await;
        assert_eq!((since.elapsed(), fence.is_shut()), (DURATION * 2 / 3, true), "{network:?}");

        // What still runs of the old term must not wake up in the new one.
        server.set_network(Network::Up);
        let new_term = election.acquire().await;
        assert_eq!((fence.is_shut(), new_term.is_shut()), (true, false), "{network:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_fails_or_whose_reply_is_lost_ends_no_term() {
    let server = FakeKube::default();
    let (mut election, fence) = leader(&server).await;
    for failure in [Injected::Status(500), Injected::LostReply, Injected::Status(409)] {
        server.fail_next(Verb::Update, "leases", failure);
    }
    assert!(timeout(DURATION * 3, election.hold()).await.is_err());
    assert!(!fence.is_shut());
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_lease_is_taken_stops_at_its_next_renewal() {
    let server = FakeKube::default();
    let (mut election, fence) = leader(&server).await;
    let mut lease = stored(&server);
    lease.spec.as_mut().unwrap().holder_identity = Some("another".into());
    server.put(&lease);
    timeout(ONE_LOOK, election.hold()).await.unwrap();
    assert!(fence.is_shut());
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_is_taken_without_waiting_for_it_to_lapse() {
    let server = FakeKube::default();
    let (first, fence) = leader(&server).await;
    first.release().await;
    assert!(fence.is_shut());
    timeout(Duration::from_millis(1), candidate(&server).acquire()).await.unwrap();
    assert_eq!(stored(&server).spec.unwrap().lease_transitions, Some(1));
}

#[tokio::test(start_paused = true)]
async fn the_time_in_a_lease_is_not_trusted() {
    let server = FakeKube::default();
    let spec = LeaseSpec {
        holder_identity: Some("with a wrong clock".into()),
        lease_duration_seconds: Some(60),
        renew_time: Some(MicroTime(Timestamp::UNIX_EPOCH)),
        ..Default::default()
    };
    server.put(&Lease { metadata: Key::new("system", "lanyard").metadata(), spec: Some(spec) });
    let mut election = candidate(&server);
    assert_eq!(election.claim().await, Ok(None));
    advance(Duration::from_secs(59)).await;
    assert_eq!(election.claim().await, Ok(None));
    advance(Duration::from_secs(1)).await;
    assert_eq!(election.claim().await, Ok(Some(Instant::now() + DURATION * 2 / 3)));
}

#[tokio::test(start_paused = true)]
async fn publishing_replaces_only_our_own_annotations() {
    let server = FakeKube::default();
    let (kube, key) = (Kube::from(server.client()), Key::new("system", "lanyard"));
    let mut lease = Lease { metadata: key.metadata(), spec: None };
    lease
        .annotations_mut()
        .extend([("lanyard.dev/old", ""), ("note", "kept")].map(|(a, b)| (a.into(), b.into())));
    server.put(&lease);
    publish(&kube, &key, &[("lanyard.dev/new".into(), String::new())].into()).await.unwrap();
    assert_eq!(Vec::from_iter(stored(&server).annotations().keys()), ["lanyard.dev/new", "note"]);
    withdraw(&kube, &key).await;
    assert_eq!(Vec::from_iter(stored(&server).annotations().keys()), ["note"]);
}
