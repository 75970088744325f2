//! Whether an object is Ready, as the commands judge it. No I/O.

use lanyard_runtime::Reason;
use lanyard_runtime::inspect::ReportedStatus;
use serde::Serialize;

use super::object::{Hold, Observed};

/// The reason of an object that was last Ready, and whose operator no longer runs.
pub const OPERATOR_STOPPED: &str = "OperatorStopped";

/// How an object is doing, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    Failing,
    /// No status describes the object as it is now.
    Unknown,
    /// It waits as its spec asks.
    Waiting,
    Ready,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Health {
    pub state: State,
    pub reason: String,
    pub message: String,
}

impl Health {
    pub fn of(object: &Observed) -> Self {
        match (object.reported(), object.ready_condition()) {
            (ReportedStatus::Ready(message), ready) => {
                let reason = ready.and_then(|ready| ready.reason.clone()).unwrap_or_default();
                Self { state: State::Ready, reason, message }
            }
            (ReportedStatus::Failing { reason, message }, _) => {
                let known = reason.parse::<Reason>().ok();
                let is_intended = known.is_some_and(Reason::is_intended);
                let reworded = known.and_then(|known| reworded(object, known, &message));
                Self {
                    state: if is_intended { State::Waiting } else { State::Failing },
                    message: reworded.unwrap_or(message),
                    reason,
                }
            }
            (ReportedStatus::Silent, None) => {
                Self::unknown("NoStatus", "no operator has reported on it yet")
            }
            (ReportedStatus::Silent, Some(_)) => {
                Self::unknown("StatusOutdated", "no operator has reported on its present spec yet")
            }
        }
    }

    /// The same, given that the object's operator has stopped.
    pub fn without_operator(self) -> Self {
        match self.state {
            State::Ready | State::Waiting => {
                Self::unknown(OPERATOR_STOPPED, "nothing keeps it current, and its status is old")
            }
            State::Failing | State::Unknown => self,
        }
    }

    fn unknown(reason: &str, message: &str) -> Self {
        Self { state: State::Unknown, reason: reason.to_owned(), message: message.to_owned() }
    }
}

/// The operator's messages for these reasons name a command, but cannot know the caller's
/// `--kubeconfig` and `--context`. These name none, and the advice follows separately.
fn reworded(object: &Observed, reason: Reason, message: &str) -> Option<String> {
    match (reason, object.hold()) {
        (Reason::Suspended, Some(hold @ Hold::Suspended))
        | (Reason::RolloutUndone, Some(hold @ Hold::Undone))
        | (Reason::RolloutHalted, Some(hold @ Hold::Halted)) => Some(object.describe(hold)),
        (Reason::AwaitingApproval, _) => {
            let (revision, wave) = (object.revision()?, object.rollout()?.wave.saturating_add(1));
            // The approver needs the operator's warning about the wave before.
            let warning = message.split_once(" (").and_then(|(_, rest)| rest.split_once(')'));
            let warning = warning.map(|(text, _)| format!(" ({text})")).unwrap_or_default();
            Some(format!("revision {revision} needs approval to start wave {wave}{warning}"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::commands::fixture::{failing, observed, rolling};

    #[test]
    fn only_a_true_condition_for_the_present_spec_under_a_running_operator_is_ready() {
        use State::*;
        let cases = [
            (json!({}), Ready, "Synced", Unknown),
            (json!({"status": null}), Unknown, "NoStatus", Unknown),
            (json!({"metadata": {"generation": 2}}), Unknown, "StatusOutdated", Unknown),
            (json!({"status": failing("Suspended")}), Waiting, "Suspended", Unknown),
            (json!({"status": failing("SourceDenied")}), Failing, "SourceDenied", Failing),
            (json!({"status": failing("FromTheFuture")}), Failing, "FromTheFuture", Failing),
            (json!({"status": {"revision": "seven"}}), Failing, "Unreadable", Failing),
        ];
        for (changes, state, reason, without_operator) in cases {
            let health = Health::of(&observed(&[changes]));
            assert_eq!((health.state, health.reason.as_str()), (state, reason));
            assert_eq!(health.without_operator().state, without_operator, "{reason}");
        }
    }

    #[test]
    fn rewording_drops_the_command_and_keeps_the_warning() {
        let mut awaiting = rolling(1, "AwaitingApproval");
        awaiting["status"]["conditions"][0]["message"] =
            json!("revision 8 waits before wave 2 of 3 (no workload was restarted); run `approve`");
        let expected = "revision 8 needs approval to start wave 2 (no workload was restarted)";
        assert_eq!(Health::of(&observed(&[awaiting])).message, expected);
    }
}
