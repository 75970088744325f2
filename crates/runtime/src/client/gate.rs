//! The process's bound on connections that are being opened.
//!
//! A thousand handshakes at once would share one thread, all miss their deadline and all start
//! again. So they take turns, and a deadline starts only with its turn.

use std::pin::pin;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

pub(super) static GATE: Gate = Gate::new();

/// Which queue a connection waits in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    /// None. This is for the hub, on which all else depends.
    Now,
    /// That of servers that are not known to fail.
    Ordinary,
    /// That of servers whose last connection could not be opened. However many they are, they delay
    /// only each other.
    AfterFailure,
}

pub(super) struct Gate {
    ordinary: Line,
    after_failure: Line,
}

struct Line {
    turns: Semaphore,
    /// A connection that takes longer is waiting for the network, which costs us nothing. It goes
    /// on, and the next one starts.
    longest_turn: Duration,
}

impl Gate {
    pub const fn new() -> Self {
        Self {
            ordinary: Line {
                turns: Semaphore::const_new(64),
                longest_turn: Duration::from_millis(500),
            },
            after_failure: Line {
                turns: Semaphore::const_new(32),
                longest_turn: Duration::from_secs(1),
            },
        }
    }

    /// Runs `opening` once it has its turn.
    pub async fn pass<T>(&self, turn: Turn, opening: impl Future<Output = T>) -> T {
        let mut opening = pin!(opening);
        let line = match turn {
            Turn::Now => return opening.await,
            Turn::Ordinary => &self.ordinary,
            Turn::AfterFailure => &self.after_failure,
        };
        let held = line.turns.acquire().await;
        if let Ok(opened) = timeout(line.longest_turn, &mut opening).await {
            return opened;
        }
        drop(held);
        opening.await
    }
}
