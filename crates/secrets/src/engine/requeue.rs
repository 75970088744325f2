//! When to reconcile again after a step that is not reported in a status of its own.

use lanyard_runtime::{Action, Blocked};

/// What the problem in `result` asks for. Whatever is being waited for requeues by itself.
pub fn after<T>(result: Result<T, &Blocked>) -> Action {
    match result {
        Err(Blocked::By(problem)) => problem.retry.into(),
        Ok(_) | Err(Blocked::Waiting) => Action::AwaitChange,
    }
}
