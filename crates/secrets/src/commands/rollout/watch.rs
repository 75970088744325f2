//! Waiting until a revision has passed every wave, or an undo is everywhere.

use std::time::Duration;

use lanyard_runtime::Reason;
use lanyard_runtime::command::Output;
use lanyard_runtime::inspect::ReportedStatus;

use crate::commands::advice::Advice;
use crate::commands::error::CommandError;
use crate::commands::object::{Hold, Observed};
use crate::commands::progress::{obstacles, progress};
use crate::commands::target::Target;
use crate::commands::wait::{Deadline, Verdict, follow};

/// Waits until the object is Ready. Fails as soon as it is halted, undone or suspended.
pub async fn wait_for_rollout(
    target: &Target,
    timeout: Duration,
    output: &dyn Output,
) -> Result<(), CommandError> {
    let deadline = Deadline::after(timeout);
    let first = deadline.bound(target.find()).await?;
    let judge = |object: &Observed| judge_rollout(object, &target.advice);
    follow(target, &first, deadline, output, judge).await.map(drop)
}

fn judge_rollout(object: &Observed, advice: &Advice) -> Verdict {
    match (object.hold(), object.reported()) {
        (None, ReportedStatus::Ready(_)) => Verdict::Done,
        // A halt under an earlier spec may be what the edit fixes.
        (None, _) | (Some(Hold::Halted), ReportedStatus::Silent) => {
            Verdict::Waiting(progress(object, advice))
        }
        (Some(hold), _) => Verdict::Failed(advice.stopped_by(hold, object)),
    }
}

/// For an object whose undo the operator has accepted.
pub fn judge_undo(object: &Observed, advice: &Advice) -> Verdict {
    match object.hold() {
        Some(Hold::Undone) if object.reported().is_for(&[Reason::RolloutUndone]) => Verdict::Done,
        Some(hold @ Hold::Suspended) => Verdict::Failed(advice.stopped_by(hold, object)),
        Some(hold @ Hold::Halted) if object.is_pinned() => {
            Verdict::Failed(advice.stopped_by(hold, object))
        }
        _ if object.is_pinned() => Verdict::Waiting(obstacles(object)),
        _ => Verdict::Failed(advice.about(format_args!(
            "the hold was ended before the undo was everywhere; see {}",
            advice.lanyard("rollout status", "")
        ))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::commands::fixture::{advice, observed, rolling, suspended, undone, west_fails};

    #[test]
    fn each_wait_ends_at_its_goal_or_once_that_is_out_of_reach() {
        let edited = || json!({"metadata": {"generation": 2}});
        // The object, the verdict of a wait for the rollout, and that of a wait for an undo.
        let cases = [
            (vec![], "Done", "Failed"),
            (vec![edited()], "Waiting", "Failed"),
            (vec![west_fails()], "Waiting", "Failed"),
            (vec![rolling(1, "AwaitingApproval")], "Waiting", "Failed"),
            (vec![rolling(1, "Blocked")], "Waiting", "Failed"),
            (vec![rolling(1, "Halted")], "Failed", "Failed"),
            (vec![rolling(1, "Halted"), edited()], "Waiting", "Failed"),
            (vec![undone()], "Failed", "Done"),
            (vec![undone(), west_fails()], "Failed", "Waiting"),
            (vec![undone(), suspended()], "Failed", "Failed"),
        ];
        for (changes, rollout, undo) in cases {
            let object = observed(&changes);
            let verdict = format!("{:?}", judge_rollout(&object, &advice()));
            assert!(verdict.starts_with(rollout), "{changes:?}: {verdict}");
            let verdict = format!("{:?}", judge_undo(&object, &advice()));
            assert!(verdict.starts_with(undo), "{changes:?}: {verdict}");
        }
    }
}
