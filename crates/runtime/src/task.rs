//! Background tasks, and what happens when one panics.

use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

static PANICKED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// A background task that ends when its handle is dropped. Every task has an owner, so a replica
/// that loses the lease stops by dropping its modules.
pub type Task = tokio_util::task::AbortOnDropHandle<()>;

/// Starts a [`Task`]. If it panics, [`task_panic`] ends.
pub fn spawn(future: impl Future<Output = ()> + Send + 'static) -> Task {
    let watched = AssertUnwindSafe(future).catch_unwind();
    Task::new(tokio::spawn(watched.map(|ended| ended.unwrap_or_else(|_| PANICKED.cancel()))))
}

/// Ends once any [`Task`] has panicked. The operator must then exit: a dead watch or poller would
/// leave its objects `Ready` for ever, and a restart derives everything again.
pub async fn task_panic() {
    PANICKED.cancelled().await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_noticed_and_an_ordinary_end_is_not() {
        spawn(async {}).await.unwrap();
        drop(spawn(std::future::pending()));
        assert_eq!(task_panic().now_or_never(), None);

        spawn(async { panic!("on purpose") }).await.unwrap();
        assert_eq!(task_panic().now_or_never(), Some(()));
    }
}
