//! Making many writes.

use anyhow::{Context, Result};
use futures::{TryStreamExt, stream};
use kube::api::PostParams;
use kube::core::Request;
use kube::{Client, Resource};
use serde::Serialize;

/// How many requests are in flight.
pub const WIDTH: usize = 16;

/// A request that is ready to be sent.
pub type Write = http::Request<Vec<u8>>;

/// The requests for objects of kind `K` in `namespace`.
pub fn requests<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Request {
    Request::new(K::url_path(&(), namespace))
}

/// The request that creates `object`.
pub fn create<K: Resource<DynamicType = ()> + Serialize>(object: &K) -> Result<Write> {
    let requests = requests::<K>(object.meta().namespace.as_deref());
    Ok(requests.create(&PostParams::default(), serde_json::to_vec(object)?)?)
}

/// Sends `writes`, [`WIDTH`] at once. Replies are read but not parsed.
pub async fn send(client: &Client, writes: impl Iterator<Item = Result<Write>>) -> Result<()> {
    let send = async |write| {
        client.request_text(write).await.map(drop).context("the API server refused a write")
    };
    stream::iter(writes).try_for_each_concurrent(WIDTH, send).await
}
