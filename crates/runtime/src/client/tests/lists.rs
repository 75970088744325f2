use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::core::ApiResource;
use serde_json::json;
use tokio::time::sleep;

use crate::client::fake::{Answer, Fake, gate, reply, server, streamed};
use crate::client::wire::Protocol::Http2;
use crate::client::{Kube, Listing};

const SECOND: Duration = Duration::from_secs(1);

fn client(fake: &Fake) -> Kube {
    Kube::to(server(fake.dial(), gate()))
}

fn listing() -> Listing {
    Listing::of::<ConfigMap>(&ApiResource::erase::<ConfigMap>(&()), "v1", None, "")
}

fn number(query: &str, name: &str) -> usize {
    let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    value.map_or(0, |value| value.parse().unwrap())
}

fn limits(fake: &Fake) -> Vec<usize> {
    fake.queries().iter().map(|query| number(query, "limit")).collect()
}

/// A page of 100 objects over a link that carries one a second, cut off after a minute.
fn slow_page(query: &str) -> Answer {
    let first = number(query, "continue");
    let end = (first + number(query, "limit")).min(100);
    let items = stream::iter(first..end).then(move |index| async move {
        sleep(SECOND).await;
        if index - first == 60 {
            return Err(h2::Reason::INTERNAL_ERROR.into());
        }
        let comma = if index == first { "" } else { "," };
        Ok(format!(r#"{comma}{{"metadata":{{"name":"{index}"}}}}"#))
    });
    let metadata = json!({"continue": (end < 100).then(|| end.to_string())});
    let [start, end] = [format!(r#"{{"metadata":{metadata},"items":["#), "]}".to_owned()]
        .map(|text| stream::iter([Ok(text)]));
    streamed(start.chain(items).chain(end).map(|text| text.map(Bytes::from)))
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_cut_off_shrinks_and_each_object_arrives_once() {
    let fake =
        Fake::new(Http2, 100, |head, _| std::future::ready(slow_page(head.uri.query().unwrap())));
    let listed = client(&fake).list::<ConfigMap>(None, "").await.unwrap();
    let names = Vec::from_iter(listed.iter().map(ResourceExt::name_any));
    assert_eq!(names, Vec::from_iter((0..100).map(|index| index.to_string())));
    let limits = limits(&fake);
    assert!(
        limits[0] == 250 && limits[1..].iter().all(|limit| (13..=15).contains(limit)),
        "{limits:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn the_list_after_one_that_timed_out_asks_for_less() {
    let fake = Fake::new(Http2, 100, async |_, earlier| {
        sleep([100, 50, 0][earlier] * SECOND).await;
        reply(200, r#"{"metadata":{"resourceVersion":"7"},"items":[]}"#)
    });
    let (kube, listing) = (client(&fake), listing());
    let list = async || kube.pages(&listing, |_| Ok(Some(()))).await;
    assert!(list().await.unwrap_err().to_string().ends_with("did not answer within 60 s"));
    for _ in 0..2 {
        assert_eq!(list().await, Ok((vec![], "7".to_owned())));
    }
    assert_eq!(limits(&fake), [250, 125, 250]);
    assert!(fake.queries()[0].ends_with("&timeout=59s"));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_ignores_the_limit_is_read_as_it_sends_and_other_tasks_run() {
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    let fake = Fake::new(Http2, 100, move |_, _| {
        let counter = counter.clone();
        let hundred = Bytes::from(format!(r#"{{"data":"{}"}},"#, "x".repeat(100)).repeat(100));
        let items = stream::repeat(hundred).take(400).inspect(move |_| {
            counter.fetch_add(100, Ordering::Relaxed);
        });
        let [start, end] =
            [r#"{"metadata":{},"items":["#, "{}]}"].map(|text| stream::iter([Bytes::from(text)]));
        std::future::ready(streamed(start.chain(items).chain(end).map(Ok)))
    });
    let unbroken = Arc::new(AtomicUsize::new(0));
    let other = unbroken.clone();
    let _other = crate::spawn(async move {
        loop {
            other.store(0, Ordering::Relaxed);
            tokio::task::yield_now().await;
        }
    });
    let listed = tokio::spawn(async move {
        let (mut read, mut most_ahead, mut longest_turn) = (0, 0, 0);
        let keep = |_: &[u8]| {
            read += 1;
            most_ahead = sent.load(Ordering::Relaxed).saturating_sub(read).max(most_ahead);
            longest_turn = unbroken.fetch_add(1, Ordering::Relaxed).max(longest_turn);
            Ok(None::<()>)
        };
        client(&fake).pages(&listing(), keep).await.unwrap();
        (read, most_ahead, longest_turn)
    });
    let (read, most_ahead, longest_turn) = listed.await.unwrap();
    assert_eq!(read, 40_001);
    assert!(most_ahead < 10_000 && longest_turn < 500, "{most_ahead} {longest_turn}");
}
