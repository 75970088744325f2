//! Lets a caller bound the memory of the replies that are in flight.
//!
//! A reply waits for room only once it is known to be large, so a server that hangs takes none. The
//! meter goes with the caller's future, because one client can serve callers that pay separately.

use std::pin::Pin;
use std::sync::Arc;

tokio::task_local! {
    static METER: Arc<dyn ReplyMeter>;
}

/// How large a reply has turned out to be. A large one has been a medium one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplySize {
    /// Over 64 KiB.
    Medium,
    /// Over 2 MiB.
    Large,
}

/// Each size, and the bytes above which it begins.
const SIZES: [(ReplySize, usize); 2] = [(ReplySize::Medium, 64 << 10), (ReplySize::Large, 2 << 20)];

/// Decides when a reply may be read further.
pub trait ReplyMeter: Send + Sync {
    /// Waits for room for a reply of `size`. The result is dropped when that reply has been read.
    fn admit(&self, size: ReplySize) -> Pin<Box<dyn Future<Output = Box<dyn Send>> + Send + '_>>;
}

/// Has `meter` admit the replies to the requests that `calls` sends.
pub fn metered<F: Future>(meter: Arc<dyn ReplyMeter>, calls: F) -> impl Future<Output = F::Output> {
    METER.scope(meter, calls)
}

/// What one reply has been admitted to.
#[derive(Default)]
pub(crate) struct Room(Vec<Box<dyn Send>>);

impl Room {
    /// Waits until the reply may have so many `bytes`.
    pub async fn grow_to(&mut self, bytes: usize) {
        while let Some(&(size, _)) = SIZES.get(self.0.len()).filter(|(_, above)| bytes > *above) {
            let Ok(meter) = METER.try_with(Arc::clone) else { return };
            let admitted = meter.admit(size).await;
            self.0.push(admitted);
        }
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::ReplySize::{Large, Medium};
    use super::*;

    impl ReplyMeter for Mutex<Vec<ReplySize>> {
        fn admit(
            &self,
            size: ReplySize,
        ) -> Pin<Box<dyn Future<Output = Box<dyn Send>> + Send + '_>> {
            self.lock().push(size);
            Box::pin(std::future::ready(Box::new(()) as Box<dyn Send>))
        }
    }

    #[tokio::test]
    async fn a_reply_is_admitted_once_to_each_size_that_it_reaches() {
        let cases: [(&[usize], &[ReplySize]); 3] = [
            (&[0, 64 << 10], &[]),
            (&[0, (64 << 10) + 1, 2 << 20], &[Medium]),
            (&[32 << 20, 1, 32 << 20], &[Medium, Large]),
        ];
        for (growth, expected) in cases {
            let (asked, mut room) =
                (Arc::new(Mutex::new(Vec::<ReplySize>::new())), Room::default());
            for &bytes in growth {
                metered(asked.clone(), room.grow_to(bytes)).await;
            }
            assert_eq!(*asked.lock(), expected);
        }
    }
}
