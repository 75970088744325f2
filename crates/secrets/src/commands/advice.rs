//! The commands that a user can paste next, for one SyncedSecret. No I/O.

use std::fmt;

use lanyard_api::lanyard::RolloutPhase;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::text::shell_word;
use serde::Serialize;

use super::object::{Hold, Observed};

#[derive(Clone)]
pub struct Advice {
    pub key: Key,
    pub flags: HubFlags,
}

/// A whole command, and what it is for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NextStep {
    purpose: String,
    command: String,
}

impl NextStep {
    /// `command` is as [`HubFlags`] writes it.
    pub fn new(purpose: impl Into<String>, command: &str) -> Self {
        Self { purpose: purpose.into(), command: command.trim_matches('`').to_owned() }
    }
}

impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "To {}, run `{}`", self.purpose, self.command)
    }
}

impl Advice {
    /// `lanyard VERB NAME -n NAMESPACE` with more `flags`, in backticks.
    pub fn lanyard(&self, verb: &str, flags: &str) -> String {
        self.flags.lanyard(format!("{verb} {} {flags}", self.object()).trim_end())
    }

    /// `kubectl VERB syncedsecret NAME -n NAMESPACE` with more `arguments`, in backticks.
    pub fn kubectl(&self, verb: &str, arguments: &str) -> String {
        self.flags.kubectl(&format!("{verb} syncedsecret {} {arguments}", self.object()))
    }

    /// For the object of `kind` with this key.
    pub fn explain(&self, kind: &str) -> NextStep {
        let arguments = format!("explain {}/{}", kind.to_lowercase(), self.object());
        NextStep::new("find the cause", &self.flags.lanyard(&arguments))
    }

    pub fn follow(&self) -> NextStep {
        NextStep::new("follow the rollout", &self.lanyard("rollout status", "--wait"))
    }

    pub fn approve(&self, revision: u64, wave: u32) -> NextStep {
        let flags = format!("--revision {revision} --wave {wave}");
        NextStep::new(format!("approve wave {wave}"), &self.lanyard("rollout approve", &flags))
    }

    /// The commands for which `object` waits. Each names the revision, so that it does no harm if it
    /// is pasted late.
    pub fn awaited(&self, object: &Observed) -> Vec<NextStep> {
        let revision = object.revision().unwrap_or_default();
        let guarded = |purpose: &str, verb: &str| {
            NextStep::new(purpose, &self.lanyard(verb, &format!("--revision {revision}")))
        };
        let revisions = &object.status.revisions;
        let undo = revisions.previous.as_ref().filter(|_| revisions.can_undo()).map(|previous| {
            guarded(&format!("return to revision {}", previous.revision), "rollout undo")
        });
        let release = object
            .is_pinned()
            .then(|| guarded("roll out the store's latest version", "rollout resume"));
        match (object.hold(), object.rollout()) {
            (Some(Hold::Suspended), _) => {
                let patch =
                    self.kubectl("patch", r#"--type=merge -p '{"spec":{"suspend":false}}'"#);
                vec![NextStep::new("unsuspend it, unless its spec comes from Git", &patch)]
            }
            (Some(Hold::Halted), _) => {
                // One command ends both the halt and the hold of an earlier undo.
                let resume =
                    release.unwrap_or_else(|| guarded("try the wave again", "rollout resume"));
                undo.into_iter().chain([resume]).collect()
            }
            (None, Some(rollout)) if rollout.phase == RolloutPhase::AwaitingApproval => {
                let approve = self.approve(revision, rollout.wave.saturating_add(1));
                [approve].into_iter().chain(undo).chain(release).collect()
            }
            (Some(Hold::Undone) | None, _) => Vec::from_iter(release),
        }
    }

    /// The error of a command that `hold` stops.
    pub fn stopped_by(&self, hold: Hold, object: &Observed) -> String {
        let steps =
            String::from_iter(self.awaited(object).iter().map(|step| format!("\n  {step}")));
        self.about(format_args!("{}{steps}", object.describe(hold)))
    }

    /// `text`, after the object that it is about.
    pub fn about(&self, text: impl fmt::Display) -> String {
        format!("SyncedSecret {}: {text}", self.key)
    }

    fn object(&self) -> String {
        format!("{} -n {}", shell_word(&self.key.name), shell_word(&self.key.namespace))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::commands::fixture::{
        advice, changed_after_undo, observed, rolling, suspended, undone,
    };

    #[test]
    fn each_state_that_waits_for_a_person_has_whole_commands() {
        let undo = "lanyard rollout undo db -n a --revision 8 --context blue";
        let resume = "lanyard rollout resume db -n a --revision 8 --context blue";
        let approve = "lanyard rollout approve db -n a --revision 8 --wave 2 --context blue";
        let patch = r#"kubectl patch syncedsecret db -n a --type=merge -p '{"spec":{"suspend":false}}' --context blue"#;
        let no_previous = json!({"status": {"previous": null}});
        let cases = [
            (vec![], vec![]),
            (vec![rolling(1, "Pausing")], vec![]),
            (vec![rolling(1, "AwaitingApproval")], vec![approve, undo]),
            (vec![rolling(1, "Halted")], vec![undo, resume]),
            (vec![rolling(1, "Halted"), no_previous], vec![resume]),
            (vec![undone()], vec!["lanyard rollout resume db -n a --revision 7 --context blue"]),
            (vec![rolling(1, "Halted"), suspended()], vec![patch]),
            (
                vec![rolling(1, "AwaitingApproval"), changed_after_undo()],
                vec![approve, undo, resume],
            ),
        ];
        for (changes, expected) in cases {
            let steps = advice().awaited(&observed(&changes));
            assert_eq!(Vec::from_iter(steps.iter().map(|step| step.command.as_str())), expected);
        }
    }

    #[test]
    fn an_undo_that_would_be_refused_is_not_suggested() {
        let item = |source: &str, version: Option<&str>, written: Option<&str>| json!({"source": source, "path": "db", "version": version, "written": written, "keys": 1});
        let (old, new) = (item("vault", Some("1"), Some("a")), item("vault", Some("2"), Some("b")));
        let on_hub = |version| item("(secretRef)", Some(version), None);
        let cases = [
            (json!([old, on_hub("7")]), json!([new, on_hub("7")]), true),
            (json!([item("vault", Some("(missing)"), None)]), json!([new]), true),
            (json!([old, on_hub("7")]), json!([new, on_hub("9")]), false),
            (json!([old, item("kv1", None, None)]), json!([new, item("kv1", None, None)]), false),
            (
                json!([item("connect", Some("1"), None)]),
                json!([item("connect", Some("2"), None)]),
                false,
            ),
            (json!([old]), json!([item("vault", Some("1"), Some("b"))]), false),
            (json!([old]), json!([old]), false),
        ];
        let is_suggested = |status: serde_json::Value| {
            let object = observed(&[rolling(1, "Halted"), json!({"status": status})]);
            advice().awaited(&object).iter().any(|step| step.command.contains("undo"))
        };
        for (before, now, expected) in cases {
            let status = json!({"sources": now, "previous": {"sources": before}});
            assert_eq!(is_suggested(status), expected, "{before} {now}");
        }
        assert!(!is_suggested(json!({"specDigest": "edited"})));
    }
}
