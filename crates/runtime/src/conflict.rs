//! Repeating a conditional write that met somebody else's.
//!
//! There is no pause between attempts: a conflict means that the other write is already done.

use crate::error::{ApiError, Fault};

/// The attempts that a command makes, since nothing tries again after it has ended.
pub const COMMAND_ATTEMPTS: usize = 10;

/// Tells a write whether it may use an object that was read before the first attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// Nothing is known to have changed.
    First,
    /// The object has changed, and has to be read again.
    AfterConflict,
}

/// Whether the API server refused a write because the object had changed, or already existed.
pub fn is_conflict(error: &ApiError) -> bool {
    matches!(error.fault, Fault::Conflict(_))
}

/// Runs `write` until it ends in anything but a conflict, at most `attempts` times.
pub async fn retry<T, F>(attempts: usize, write: impl FnMut(Attempt) -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    retry_if(attempts, is_conflict, write).await
}

/// [`retry`], for a write with an error type of its own.
pub async fn retry_if<T, E, F>(
    attempts: usize,
    is_conflict: impl Fn(&E) -> bool,
    mut write: impl FnMut(Attempt) -> F,
) -> Result<T, E>
where
    F: Future<Output = Result<T, E>>,
{
    let mut attempt = Attempt::First;
    for _ in 1..attempts {
        match write(attempt).await {
            Err(error) if is_conflict(&error) => attempt = Attempt::AfterConflict,
            result => return result,
        }
    }
    write(attempt).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_conflict_is_repeated_and_only_so_often() {
        let failure = |fault| Err(ApiError { action: "write".into(), fault });
        let conflict = || failure(Fault::Conflict("changed".into()));
        let cases = [
            vec![Ok(())],
            vec![failure(Fault::NotLeader)],
            vec![conflict(), failure(Fault::NotFound("gone".into()))],
            vec![conflict(), conflict(), Ok(())],
            vec![conflict(), conflict(), conflict()],
        ];
        for replies in cases {
            let mut seen = Vec::new();
            let result = retry(3, |attempt| {
                seen.push(attempt);
                std::future::ready(replies[seen.len() - 1].clone())
            });
            assert_eq!(Some(&result.await), replies.last());
            let expected = [Attempt::First, Attempt::AfterConflict, Attempt::AfterConflict];
            assert_eq!(seen, expected[..replies.len()]);
        }
    }
}
