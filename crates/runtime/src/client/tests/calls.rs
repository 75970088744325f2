use std::future::pending;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use h2::Reason;
use k8s_openapi::api::core::v1::ConfigMap;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use crate::client::fake::{Answer, Fake, gate, reply, server, streamed};
use crate::client::wire::Protocol::{Http1, Http2};
use crate::client::{Kube, plain_get};
use crate::lease::{Election, Fence};
use crate::{Fault, Key};

const SECOND: Duration = Duration::from_secs(1);

fn client(fake: &Fake) -> Kube {
    Kube::to(server(fake.dial(), gate()))
}

/// How a write ends, and after how many seconds.
async fn write(kube: &Kube) -> (Result<(), String>, u64) {
    let object = ConfigMap { metadata: Key::new("a", "b").metadata(), ..Default::default() };
    let started = Instant::now();
    let written = kube.create(&object).await;
    (written.map(drop).map_err(|error| error.fault.to_string()), started.elapsed().as_secs())
}

fn later(status: u16, seconds: u32) -> Answer {
    let mut response = reply(status, r#"{"message":"busy"}"#)?;
    response.headers_mut().insert("retry-after", seconds.into());
    Ok(response)
}

fn silent(seconds: u64) -> (Result<(), String>, u64) {
    (Err(format!("the API server did not answer within {seconds} s")), seconds)
}

#[tokio::test(start_paused = true)]
async fn a_write_outlasts_a_webhook_and_a_probe_does_not_wait() {
    for protocol in [Http1, Http2] {
        let fake = Fake::new(protocol, 100, async |_, earlier| {
            sleep(if earlier == 0 { 30 * SECOND } else { 100 * SECOND }).await;
            reply(201, "{}")
        });
        let kube = client(&fake);
        assert_eq!(write(&kube).await, (Ok(()), 30));
        assert_eq!(fake.queries(), ["&fieldManager=lanyard&timeout=34s"]);
        assert_eq!(write(&kube).await, silent(35));
        assert_eq!(Err(kube.touch("/readyz").await.unwrap_err().fault.to_string()), silent(10).0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_to_a_dead_server_fails_as_soon_as_a_probe() {
    let fake = Fake::new(Http2, 100, async |_, _| reply(201, "{}"));
    let kube = client(&fake);
    assert_eq!(write(&kube).await, (Ok(()), 0));
    fake.silence();
    assert_eq!(write(&kube).await, silent(10));
    assert_eq!(write(&kube).await, (Ok(()), 0));
}

#[tokio::test(start_paused = true)]
async fn a_reply_may_be_slow_but_not_silent_or_endless() {
    let fake = Fake::new(Http2, 100, async |_, earlier| {
        let (chunks, pause) = [(20, 9), (2, 11), (1000, 9)][earlier];
        streamed(stream::iter(0..chunks).then(move |_| async move {
            sleep(pause * SECOND).await;
            Ok(Bytes::from("x"))
        }))
    });
    let kube = client(&fake);
    assert_eq!(kube.get_bytes("/metrics").await.unwrap().len(), 20);
    for expected in ["did not answer within 10 s", "took over 300 s"] {
        let error = kube.get_bytes("/metrics").await.unwrap_err().to_string();
        assert!(error.ends_with(expected), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn writes_lists_and_watches_wait_as_long_as_they_are_told() {
    let fake = Fake::new(Http2, 100, async |_, earlier| match earlier {
        0 | 4 => later(429, 2),
        2 => later(503, 2),
        _ => reply(200, r#"{"metadata":{},"items":[]}"#),
    });
    let kube = client(&fake);
    assert_eq!(write(&kube).await, (Ok(()), 2));
    assert_eq!(kube.list::<ConfigMap>(None, "").await, Ok(vec![]));
    assert!(kube.stream(plain_get("/?watch=true")).await.is_ok());
    assert_eq!(fake.times(), [0, 2, 2, 4, 4, 6]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_stays_busy_is_reported_and_not_asked_again_at_once() {
    let fake = Fake::new(Http2, 100, async |_, _| later(429, 3600));
    assert_eq!(write(&client(&fake)).await, (Err("busy".to_owned()), 30));
    assert_eq!(fake.times(), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_write_is_not_repeated_once_the_fence_has_shut() {
    let fake = Fake::new(Http2, 100, async |_, _| later(429, 4));
    let kube = client(&fake).fenced(Some(Fence::until(Instant::now() + 6 * SECOND)));
    assert_eq!(write(&kube).await, (Err(Fault::NotLeader.to_string()), 6));
    sleep(60 * SECOND).await;
    assert_eq!(fake.times(), [0, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_waits_in_a_webhook_is_cancelled_when_the_fence_shuts() {
    for protocol in [Http1, Http2] {
        let (working, cancelled) = oneshot::channel::<()>();
        let working = parking_lot::Mutex::new(Some(working));
        let fake = Fake::new(protocol, 100, move |_, _| {
            let working = working.lock().take();
            async move {
                let _working = working;
                pending().await
            }
        });
        let started = Instant::now();
        let kube = client(&fake).fenced(Some(Fence::until(started + 6 * SECOND)));
        assert_eq!(write(&kube).await, (Err(Fault::NotLeader.to_string()), 6));
        assert!(cancelled.await.is_err());
        assert_eq!(started.elapsed().as_secs(), 6, "{protocol:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_write_that_was_never_processed_is_sent_again() {
    // The reason, how many requests get it, and how many a write and a read then make.
    for (reason, failing, expected) in [
        (Reason::REFUSED_STREAM, 2, [(true, 3), (true, 3)]),
        (Reason::REFUSED_STREAM, 99, [(false, 6), (false, 6)]),
        (Reason::INTERNAL_ERROR, 1, [(false, 1), (true, 2)]),
        (Reason::INTERNAL_ERROR, 99, [(false, 1), (false, 2)]),
    ] {
        let [writes, reads] = [(); 2].map(|()| {
            Fake::new(Http2, 100, move |_, earlier| async move {
                if earlier < failing { Err(reason.into()) } else { reply(200, "{}") }
            })
        });
        let found = [
            (write(&client(&writes)).await.0.is_ok(), writes.times().len()),
            (client(&reads).touch("/").await.is_ok(), reads.times().len()),
        ];
        assert_eq!(found, expected, "{reason:?} {failing}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_lease_outlives_its_connection() {
    for protocol in [Http1, Http2] {
        let lease = r#"{"metadata":{"name":"b","namespace":"a"}}"#;
        let fake = Fake::new(protocol, 100, move |_, _| async move { reply(200, lease) });
        let mut election =
            Election::new(client(&fake), Key::new("a", "b"), 15 * SECOND, Default::default());
        election.acquire().await;
        fake.silence();
        assert!(tokio::time::timeout(60 * SECOND, election.hold()).await.is_err(), "{protocol:?}");
        assert_eq!(fake.opened(), 2);
    }
}
