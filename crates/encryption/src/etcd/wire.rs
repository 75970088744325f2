//! The fields that we use of etcd's `KV` service.

use bytes::Bytes;
use prost::Message;

pub const RANGE: &str = "/etcdserverpb.KV/Range";
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";

/// The cap on a reply that holds one value. etcd's own limit is 1.5 MiB unless it was raised.
pub const VALUE_LIMIT: usize = 64 << 20;

/// A key and its value.
#[derive(Clone)]
pub struct Stored {
    /// The whole key.
    pub key: Vec<u8>,
    /// The value. It shares its memory with the rest of its page, so copy what you keep.
    pub value: Bytes,
    /// The revision of the last write to it.
    pub modified: i64,
}

#[derive(Clone, Message)]
pub struct RangeRequest {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub range_end: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub limit: i64,
    /// Zero means the current one.
    #[prost(int64, tag = "4")]
    pub revision: i64,
    #[prost(bool, tag = "9")]
    pub count_only: bool,
}

#[derive(Message)]
#[prost(skip_debug)]
pub struct RangeResponse {
    #[prost(message, optional, tag = "1")]
    header: Option<Header>,
    #[prost(message, repeated, tag = "2")]
    pub kvs: Vec<KeyValue>,
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Message)]
struct Header {
    #[prost(int64, tag = "3")]
    revision: i64,
}

#[derive(Message)]
#[prost(skip_debug)]
pub struct KeyValue {
    #[prost(bytes = "vec", tag = "1")]
    key: Vec<u8>,
    #[prost(int64, tag = "3")]
    mod_revision: i64,
    #[prost(bytes = "bytes", tag = "5")]
    value: Bytes,
}

#[derive(Clone, Message)]
pub struct CompactionRequest {
    #[prost(int64, tag = "1")]
    pub revision: i64,
}

impl RangeRequest {
    /// The cheapest read at `revision`.
    pub fn probe(revision: i64) -> Self {
        Self { key: "/registry/health".into(), revision, count_only: true, ..Self::default() }
    }
}

impl RangeResponse {
    /// The store's revision when it answered, whichever was asked for.
    pub fn revision(&self) -> i64 {
        self.header.as_ref().map_or(0, |header| header.revision)
    }
}

impl From<KeyValue> for Stored {
    fn from(pair: KeyValue) -> Self {
        Self { key: pair.key, value: pair.value, modified: pair.mod_revision }
    }
}

impl std::fmt::Debug for Stored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let key = String::from_utf8_lossy(&self.key);
        write!(f, "{key} ({} bytes, revision {})", self.value.len(), self.modified)
    }
}
