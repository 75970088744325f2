use std::fmt;
use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The annotation that holds the last [`RolloutCommand`].
pub const ROLLOUT_COMMAND: &str = "lanyard.dev/rollout";

/// How far a revision has come through the waves.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The last wave that has started, from 1. It is 0 before the first.
    pub wave: u32,
    /// What the rollout waits for.
    pub phase: RolloutPhase,
    /// Why it has halted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halt_cause: Option<String>,
    /// The last wave that was approved for this revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_wave: Option<u32>,
    /// Since when every wave that has started has been healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Time>,
    /// Since when one of them has been unhealthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unhealthy_since: Option<Time>,
    /// How often they have turned unhealthy again since `wave` started. The third time halts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relapses: Option<u32>,
    /// Whether the revision changed nothing in `wave`, whose pause is then skipped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wave_unchanged: bool,
    /// A digest of `spec.rollout.waves`. If they change, the rollout starts again.
    pub waves_digest: String,
}

impl RolloutStatus {
    /// The first wave, from 1, that needs an approval and has neither started nor been given one.
    /// `needs_approval` is that setting of each wave, in order.
    pub fn next_approval(&self, needs_approval: impl IntoIterator<Item = bool>) -> Option<u32> {
        let passed = self.wave.max(self.approved_wave.unwrap_or_default());
        let mut waves = (1_u32..).zip(needs_approval);
        waves.find(|&(number, is_gate)| is_gate && number > passed).map(|(number, _)| number)
    }
}

/// What a rollout waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum RolloutPhase {
    /// Copies are being written or checked, or workloads are restarting.
    #[default]
    Progressing,
    /// The last wave is healthy, and its pause has not passed.
    Pausing,
    /// The next wave needs `lanyard rollout approve`.
    AwaitingApproval,
    /// A wave has no cluster, or none that can be reached. The rollout goes on when it has one.
    Blocked,
    /// A wave did not recover. Nothing more is written until a newer revision or a command.
    Halted,
}

/// A request to the operator, written `VERB/REVISION/ID` in the annotation `lanyard.dev/rollout`.
///
/// The operator answers each value once, in `status.lastCommand`. It refuses a command for another
/// revision than the present one, so that nobody approves what they have not seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RolloutCommand {
    /// What to do.
    pub verb: RolloutVerb,
    /// The `status.revision` that the sender saw.
    pub revision: u64,
    /// Any text that tells this command from an earlier one.
    pub id: String,
}

/// What a [`RolloutCommand`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RolloutVerb {
    /// `approve-N`: lets wave N start, from 1, once the waves ahead of it are healthy.
    Approve(u32),
    /// `promote`: sends the revision to all remaining clusters now, with no check.
    Promote,
    /// `undo`: returns to the previous revision everywhere, and holds it.
    Undo,
    /// `resume`: ends that hold, or tries a halted rollout again.
    Resume,
}

/// The text is no [`RolloutCommand`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidCommand;

impl FromStr for RolloutCommand {
    type Err = InvalidCommand;

    fn from_str(text: &str) -> Result<Self, InvalidCommand> {
        let (verb, rest) = text.split_once('/').ok_or(InvalidCommand)?;
        let (revision, id) = rest.split_once('/').ok_or(InvalidCommand)?;
        let verb = match (verb, verb.strip_prefix("approve-")) {
            (_, Some(wave)) => RolloutVerb::Approve(wave.parse().map_err(|_| InvalidCommand)?),
            ("promote", _) => RolloutVerb::Promote,
            ("undo", _) => RolloutVerb::Undo,
            ("resume", _) => RolloutVerb::Resume,
            _ => return Err(InvalidCommand),
        };
        Ok(Self {
            verb,
            revision: revision.parse().map_err(|_| InvalidCommand)?,
            id: id.to_owned(),
        })
    }
}

impl fmt::Display for RolloutCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verb {
            RolloutVerb::Approve(wave) => write!(f, "approve-{wave}"),
            RolloutVerb::Promote => f.write_str("promote"),
            RolloutVerb::Undo => f.write_str("undo"),
            RolloutVerb::Resume => f.write_str("resume"),
        }?;
        write!(f, "/{}/{}", self.revision, self.id)
    }
}

impl fmt::Display for InvalidCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "write it as VERB/REVISION/ID, where VERB is approve-N, promote, undo or resume",
        )
    }
}

impl std::error::Error for InvalidCommand {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_approval_is_for_a_wave_that_has_neither_started_nor_been_approved() {
        for (wave, approved_wave, expected) in
            [(0, None, Some(2)), (2, None, Some(4)), (1, Some(2), Some(4)), (1, Some(4), None)]
        {
            let rollout = RolloutStatus { wave, approved_wave, ..RolloutStatus::default() };
            assert_eq!(rollout.next_approval([false, true, false, true]), expected);
        }
    }

    #[test]
    fn a_command_reads_back_as_it_was_written() {
        for text in ["approve-2/7/a", "promote/7/a/b", "undo/1/", "resume/12/x"] {
            assert_eq!(text.parse::<RolloutCommand>().unwrap().to_string(), text);
        }
        for text in ["", "approve/7/a", "approve-x/7/a", "undo/7", "undo/seven/a", "Undo/7/a"] {
            assert_eq!(text.parse::<RolloutCommand>(), Err(InvalidCommand), "{text}");
        }
    }
}
