//! Reading a range in pages of bounded size.

use super::client::Etcd;
use super::error::{CallError, EtcdError};
use super::wire::{RangeRequest, Stored, VALUE_LIMIT};

/// etcd limits a page only by its number of keys, so that number follows the values' sizes.
const PAGE_BYTES: usize = 3 << 19;
const PAGE_KEYS: usize = 1000;
const FIRST_PAGE_KEYS: usize = 32;
/// A larger reply is dropped unread and asked for again with fewer keys.
const REPLY_LIMIT: usize = 8 << 20;

/// A walk through the keys under a prefix.
pub struct Scan {
    etcd: Etcd,
    /// Where the next page starts; `None` after the last.
    next: Option<Vec<u8>>,
    end: Vec<u8>,
    revision: i64,
    limit: usize,
}

impl Etcd {
    /// Every key that starts with `prefix`, in order and at one revision.
    pub fn scan(&self, prefix: &str) -> Scan {
        let (start, end) = bounds(prefix);
        Scan { etcd: self.clone(), next: Some(start), end, revision: 0, limit: FIRST_PAGE_KEYS }
    }
}

impl Scan {
    /// The next keys, at least one, or `None` at the end. After an error it may be called again.
    pub async fn page(&mut self) -> Result<Option<Vec<Stored>>, EtcdError> {
        let Some(start) = &self.next else { return Ok(None) };
        let reply = loop {
            let request = RangeRequest {
                key: start.clone(),
                range_end: self.end.clone(),
                limit: self.limit as i64,
                revision: self.revision,
                count_only: false,
            };
            let cap = if self.limit == 1 { VALUE_LIMIT } else { REPLY_LIMIT };
            match self.etcd.range(request, cap).await {
                Err(CallError::TooLarge) if self.limit > 1 => self.limit = self.limit.div_ceil(8),
                other => break other?,
            }
        };
        if self.revision == 0 {
            self.revision = reply.revision();
        }
        let page: Vec<_> = reply.kvs.into_iter().map(Stored::from).collect();
        self.next = page.last().filter(|_| reply.more).map(|last| [&last.key[..], &[0]].concat());
        let bytes = page.iter().map(|stored| stored.key.len() + stored.value.len()).sum();
        self.limit = next_limit(page.len(), bytes);
        Ok(Some(page).filter(|page| !page.is_empty()))
    }

    /// The revision that all pages are read at; 0 until [`page`](Self::page) has succeeded.
    pub fn revision(&self) -> i64 {
        self.revision
    }
}

/// It grows by steps, since etcd builds a whole reply in memory even if we then drop it.
fn next_limit(keys: usize, bytes: usize) -> usize {
    (PAGE_BYTES * keys / bytes.max(1)).min(keys * 4).clamp(1, PAGE_KEYS)
}

/// The first key with `prefix`, and the first one after all of those.
fn bounds(prefix: &str) -> (Vec<u8>, Vec<u8>) {
    match prefix.as_bytes() {
        // As an end, a zero byte means that there is none.
        [] => (vec![0], vec![0]),
        // UTF-8 has no byte 0xff, so nothing carries over.
        [head @ .., last] => (prefix.into(), [head, &[last + 1]].concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_size_of_the_values() {
        let cases = [
            (32, 32 << 10, 128),
            (512, 512 << 10, 1000),
            (1000, 6 << 20, 250),
            (4, 6 << 20, 1),
            (1, 10 << 20, 1),
            (0, 0, 1),
        ];
        for (keys, bytes, expected) in cases {
            assert_eq!(next_limit(keys, bytes), expected, "{keys} keys in {bytes} bytes");
        }
    }

    #[test]
    fn a_range_ends_after_its_prefix() {
        assert_eq!(bounds("/a/"), (b"/a/".to_vec(), b"/a0".to_vec()));
        assert_eq!(bounds(""), (vec![0], vec![0]));
    }
}
