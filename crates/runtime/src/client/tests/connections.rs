use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{FutureExt, join_all, try_join_all};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::client::dial::Dial;
use crate::client::fake::{Answer, Fake, Head, gate, reply, server, streamed};
use crate::client::wire::Protocol::{Http1, Http2};
use crate::client::{Chunks, Kube, plain_get};

const SECOND: Duration = Duration::from_secs(1);

async fn answer(head: Head, _earlier: usize) -> Answer {
    match head.uri.path() {
        "/quiet" => streamed(stream::pending()),
        "/flood" => streamed(stream::repeat_with(|| Ok(Bytes::from(vec![0; 16 << 10])))),
        _ => reply(200, "{}"),
    }
}

fn client(fake: &Fake) -> Kube {
    Kube::to(server(fake.dial(), gate()))
}

async fn watches(kube: &Kube, path: &str, count: usize) -> Vec<Chunks> {
    let path = format!("{path}?watch=true");
    try_join_all((0..count).map(|_| kube.stream(plain_get(&path)))).await.unwrap()
}

async fn burst(kube: &Kube, count: usize) {
    try_join_all((0..count).map(|_| kube.touch("/"))).await.unwrap();
}

fn black_hole() -> Dial {
    Arc::new(|| pending().boxed())
}

#[tokio::test(start_paused = true)]
async fn first_requests_and_watches_share_one_connection() {
    let fake = Fake::new(Http2, 100, answer);
    let kube = client(&fake);
    let (_watches, ()) = tokio::join!(watches(&kube, "/quiet", 20), burst(&kube, 70));
    burst(&kube.impersonating("other").unwrap(), 70).await;
    assert_eq!(fake.opened(), 1);

    kube.for_lease().touch("/").await.unwrap();
    assert_eq!(fake.opened(), 2);
}

#[tokio::test(start_paused = true)]
async fn watches_starve_no_request_and_spare_connections_close() {
    let fake = Fake::new(Http2, 4, answer);
    let kube = client(&fake);
    let mut watches = watches(&kube, "/quiet", 12).await;
    assert_eq!(fake.opened(), 3);
    timeout(SECOND, burst(&kube, 4)).await.unwrap();
    assert_eq!(fake.opened(), 4);

    sleep(60 * SECOND).await;
    assert_eq!(fake.open(), 3);
    assert!(watches.iter_mut().all(|watch| watch.next().now_or_never().is_none()));
    drop(watches);
    sleep(60 * SECOND).await;
    assert_eq!(fake.open(), 1);
    sleep(300 * SECOND).await;
    assert_eq!((fake.open(), fake.opened()), (0, 4));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_client_and_its_watches_closes_its_connections() {
    for protocol in [Http1, Http2] {
        let fake = Fake::new(protocol, 4, answer);
        drop(watches(&client(&fake), "/quiet", 6).await);
        sleep(SECOND).await;
        assert_eq!(fake.open(), 0, "{protocol:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn replies_that_nobody_reads_hold_up_no_other() {
    let fake = Fake::new(Http2, 100, answer);
    let kube = client(&fake);
    let _unread = watches(&kube, "/flood", 40).await;
    // The clock moves only once they have all filled their windows.
    sleep(SECOND).await;
    let read = watches(&kube, "/flood", 1).await.remove(0).take(200).count();
    assert_eq!((timeout(SECOND, read).await, fake.opened()), (Ok(200), 1));
}

#[tokio::test(start_paused = true)]
async fn after_a_goaway_watches_go_on_and_requests_use_a_new_connection() {
    let fake = Fake::new(Http2, 100, answer);
    let kube = client(&fake);
    let mut watch = watches(&kube, "/quiet", 1).await.remove(0);
    fake.send_away();
    for _ in 0..5 {
        burst(&kube, 10).await;
    }
    assert!(timeout(60 * SECOND, watch.next()).await.is_err());
    assert_eq!((fake.opened(), fake.open(), fake.times().len()), (2, 2, 51));
    drop(watch);
    sleep(SECOND).await;
    assert_eq!(fake.open(), 1);
}

#[tokio::test(start_paused = true)]
async fn silence_ends_watches_and_pooled_connections_within_30_s() {
    for (protocol, healthy) in [(Http1, 0), (Http1, 106), (Http2, 0), (Http2, 106)] {
        let fake = Fake::new(protocol, 4, answer);
        let kube = client(&fake);
        let mut watches = watches(&kube, "/quiet", 6).await;
        burst(&kube, 3).await;
        sleep(healthy * SECOND).await;
        assert!(watches.iter_mut().all(|watch| watch.next().now_or_never().is_none()));

        fake.silence();
        let ends = join_all(watches.iter_mut().map(StreamExt::next));
        let ends = timeout(30 * SECOND, ends).await.unwrap();
        assert!(ends.iter().all(|end| matches!(end, Some(Err(_)))), "{protocol:?} {ends:?}");
        timeout(SECOND, burst(&kube, 10)).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn http1_uses_a_connection_again_unless_its_reply_was_abandoned() {
    let fake = Fake::new(Http1, 1, answer);
    let kube = client(&fake);
    for _ in 0..3 {
        kube.touch("/").await.unwrap();
    }
    assert_eq!(fake.opened(), 1);
    drop(kube.stream(plain_get("/quiet")).await.unwrap());
    kube.touch("/").await.unwrap();
    assert_eq!((fake.opened(), fake.times().len()), (2, 5));
}

#[tokio::test(start_paused = true)]
async fn all_who_wait_for_a_dead_server_fail_with_one_attempt() {
    let (kube, started) = (Kube::to(server(black_hole(), gate())), Instant::now());
    for failed in join_all((0..20).map(|_| kube.touch("/"))).await {
        let expected = "cannot get /: the API server did not answer within 10 s";
        assert_eq!(failed.unwrap_err().to_string(), expected);
    }
    assert_eq!(started.elapsed().as_secs(), 10);
}

#[tokio::test(start_paused = true)]
async fn black_holes_starve_neither_the_hub_nor_a_healthy_cluster() {
    let (gate, fake) = (gate(), Fake::new(Http2, 100, answer));
    for _ in 0..500 {
        let kube = Kube::to(server(black_hole(), gate));
        tokio::spawn(async move { while kube.touch("/").await.is_err() {} });
    }
    let wait = async |kube: Kube| {
        let started = Instant::now();
        kube.touch("/").await.unwrap();
        started.elapsed().as_secs()
    };
    let healthy = || Kube::to(server(fake.dial(), gate));
    sleep(SECOND / 10).await;
    assert_eq!(wait(healthy().urgent()).await, 0);
    assert_eq!(wait(healthy().for_lease()).await, 0);
    assert_eq!(wait(healthy()).await, 3);
    // Once they have failed, they wait in a queue of their own.
    for _ in 0..10 {
        sleep(7 * SECOND).await;
        assert_eq!(wait(healthy()).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn openings_are_bounded_and_their_queue_uses_up_no_deadline() {
    let (gate, started) = (gate(), Instant::now());
    let fake = Fake::new(Http1, 1, answer);
    let (dial, opening) = (fake.dial(), Arc::new(Mutex::new((0, 0))));
    let counts = opening.clone();
    let slow: Dial = Arc::new(move || {
        let (dial, counts) = (dial.clone(), counts.clone());
        let handshake = async move {
            let (now, most) = *counts.lock();
            *counts.lock() = (now + 1, i32::max(most, now + 1));
            sleep(SECOND * 2 / 5).await;
            counts.lock().0 -= 1;
            dial().await
        };
        handshake.boxed()
    });
    let calls = (0..2000).map(|_| {
        let kube = Kube::to(server(slow.clone(), gate));
        tokio::spawn(async move { kube.touch("/").await.unwrap() })
    });
    try_join_all(calls).await.unwrap();
    assert!(started.elapsed() > 10 * SECOND);
    assert_eq!((opening.lock().1, fake.opened()), (64, 2000));
}
