//! Remembering the answer to a question that is asked only to explain a failure.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

/// Long enough that retries cost no second request, and short enough that a message follows Vault.
const LIFETIME: Duration = Duration::from_mins(5);

/// An answer that callers share.
pub struct Memo<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> Memo<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The answer, from `ask` unless there is a recent one. A failure is not remembered.
    pub async fn get<E>(&self, ask: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let mut known = self.0.lock().await;
        if let Some((_, answer)) = known.as_ref().filter(|(at, _)| at.elapsed() < LIFETIME) {
            return Ok(answer.clone());
        }
        let answer = ask.await?;
        *known = Some((Instant::now(), answer.clone()));
        Ok(answer)
    }

    /// Has the next caller ask again, unless one is asking now.
    pub fn forget(&self) {
        if let Ok(mut known) = self.0.try_lock() {
            *known = None;
        }
    }
}
