//! Sending one command in the annotation `lanyard.dev/rollout`, and getting the operator's answer.

use std::pin::pin;
use std::time::Duration;

use futures::future::{FusedFuture, FutureExt};
use lanyard_api::lanyard::{CommandStatus, ROLLOUT_COMMAND, RolloutCommand, RolloutVerb};
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::conflict::{self, COMMAND_ATTEMPTS};

use super::plan::{Plan, RolloutAction, effect, plan};
use super::watch::judge_undo;
use crate::commands::advice::{Advice, NextStep};
use crate::commands::error::CommandError;
use crate::commands::layout::fold;
use crate::commands::object::Observed;
use crate::commands::target::{Target, unique_id};
use crate::commands::wait::{Deadline, Until, Verdict, follow};

/// How long taking a command back may take, after its own timeout.
const WITHDRAWAL: Duration = Duration::from_secs(15);

/// One `lanyard rollout` command that changes something.
#[derive(Clone, Copy, Debug)]
pub struct RolloutRequest {
    /// What to do.
    pub action: RolloutAction,
    /// The revision that the object must have.
    pub revision: Option<u64>,
    /// Only an undo can be waited for until it is everywhere.
    pub until: Until,
    /// How long the whole command may take.
    pub timeout: Duration,
    /// Whether to do it.
    pub mode: Mode,
}

/// Checks a command, sends it and waits for the answer. A command that has none when the time is up,
/// or when `interrupted` ends, is taken back.
pub async fn send_command(
    target: &Target,
    request: RolloutRequest,
    interrupted: impl Future<Output = ()>,
    output: &dyn Output,
) -> Result<(), CommandError> {
    let (deadline, advice) = (Deadline::after(request.timeout), &target.advice);
    let mut interrupted = pin!(interrupted.fuse());
    let object = unless(&mut interrupted, deadline.bound(target.find())).await?;
    let planned = plan(&object, request.action, request.revision, advice);
    let mut object = match planned.map_err(CommandError::Failed)? {
        Plan::AlreadyDone(done) => output.line(&fold("", &done)).map(|()| object)?,
        Plan::Send(verb, revision) => {
            let opening = if request.mode == Mode::DryRun { "Would ask" } else { "Asking" };
            let effect = effect(&object, verb);
            output.line(&fold("", &format!("{opening} the operator to {effect}.")))?;
            if request.mode == Mode::DryRun {
                return Ok(());
            }
            let command = RolloutCommand { verb, revision, id: unique_id() };
            let exchange = exchange(target, &object, request.action, &command, deadline, output);
            let (ended, text) = (unless(&mut interrupted, exchange).await, command.to_string());
            let object = match ended {
                Ok(answered) => answered,
                Err(error) => withdraw(target, &text, error).await?,
            };
            if let Some(refusal) = answer(&object, &text).and_then(|it| it.refusal.as_ref()) {
                return Err(target.failure(format_args!("the operator refused: {refusal}")));
            }
            output.line(&confirmation(&command))?;
            object
        }
    };
    let is_undo = request.action == RolloutAction::Undo;
    if is_undo && request.until == Until::Everywhere && request.mode == Mode::Apply {
        let judge = |object: &Observed| judge_undo(object, advice);
        object = unless(&mut interrupted, follow(target, &object, deadline, output, judge)).await?;
        let revision = object.revision().unwrap_or_default();
        output.line(&format!("Revision {revision} is back everywhere."))?;
    }
    for step in afterwards(&object, request.action, advice) {
        output.line(&fold("", &step.to_string()))?;
    }
    Ok(())
}

/// Runs `work`, unless the command is interrupted or has been.
async fn unless<T>(
    interrupted: impl FusedFuture<Output = ()>,
    work: impl Future<Output = Result<T, CommandError>>,
) -> Result<T, CommandError> {
    if !interrupted.is_terminated() {
        tokio::select! {
            done = work => return done,
            () = interrupted => {}
        }
    }
    Err(CommandError::Failed("interrupted".to_owned()))
}

/// Writes `command`, and returns the object once that has the answer.
async fn exchange(
    target: &Target,
    object: &Observed,
    action: RolloutAction,
    command: &RolloutCommand,
    deadline: Deadline,
    output: &dyn Output,
) -> Result<Observed, CommandError> {
    let (text, advice) = (command.to_string(), &target.advice);
    let status = advice.lanyard("rollout status", "");
    let check = |changed: &Observed| match plan(changed, action, Some(command.revision), advice) {
        Ok(plan) if plan == Plan::Send(command.verb, command.revision) => Ok(()),
        Ok(_) => Err(target.failure(format_args!("its rollout has just changed; see {status}"))),
        Err(refusal) => Err(CommandError::Failed(refusal)),
    };
    let annotation = (ROLLOUT_COMMAND, text.as_str());
    deadline.bound(target.annotate(object.clone(), annotation, check)).await?;
    let judge = |found: &Observed| {
        if answer(found, &text).is_some() {
            Verdict::Done
        } else if found.annotation(ROLLOUT_COMMAND) == Some(text.as_str()) {
            Verdict::Waiting(vec!["The operator has not answered yet".to_owned()])
        } else {
            Verdict::Failed(advice.about(format_args!(
                "somebody changed the annotation {ROLLOUT_COMMAND} before the operator's answer \
                 was seen; see {status}"
            )))
        }
    };
    follow(target, object, deadline, output, judge).await
}

/// Removes a command that has no answer, so that an operator which returns later does not carry it
/// out. Fails with `error` and what became of the command, unless the answer has come meanwhile.
async fn withdraw(
    target: &Target,
    command: &str,
    error: CommandError,
) -> Result<Observed, CommandError> {
    enum Found {
        Answered(Box<Observed>),
        Removed,
        Absent,
    }
    // The write is conditional, so either it or the operator's answer is stored, and never both.
    let attempt = |_| async move {
        match target.read().await? {
            Some(object) if answer(&object, command).is_some() => {
                Ok(Found::Answered(object.into()))
            }
            Some(object) if object.annotation(ROLLOUT_COMMAND) == Some(command) => {
                target.patch(&object, ROLLOUT_COMMAND, None).await.map(|()| Found::Removed)
            }
            _ => Ok(Found::Absent),
        }
    };
    let attempts = async { Ok(conflict::retry(COMMAND_ATTEMPTS, attempt).await?) };
    let fate = match Deadline::after(WITHDRAWAL).bound(attempts).await {
        Ok(Found::Answered(object)) => return Ok(*object),
        Ok(Found::Absent) => return Err(error),
        Ok(Found::Removed) => {
            let doctor =
                NextStep::new("check the operator", &target.advice.flags.lanyard("doctor"));
            format!("The command was taken back, so it will not be carried out later. {doctor}")
        }
        Err(failure) => {
            let remove = target.advice.kubectl("annotate", &format!("{ROLLOUT_COMMAND}-"));
            let remove = NextStep::new("take it back", &remove);
            format!("The command may still be carried out later: {failure}. {remove}")
        }
    };
    Err(CommandError::Failed(format!("{error}\n{}", fold("  ", &fate))))
}

fn answer<'a>(object: &'a Observed, command: &str) -> Option<&'a CommandStatus> {
    object.status.revisions.last_command.as_ref().filter(|last| last.command == command)
}

fn confirmation(command: &RolloutCommand) -> String {
    let revision = command.revision;
    match command.verb {
        RolloutVerb::Approve(wave) => format!("Approved wave {wave} of revision {revision}."),
        RolloutVerb::Promote => format!("Promoted revision {revision}."),
        RolloutVerb::Undo => format!("Undid revision {revision}."),
        RolloutVerb::Resume => "Resumed.".to_owned(),
    }
}

fn afterwards(object: &Observed, action: RolloutAction, advice: &Advice) -> Vec<NextStep> {
    match action {
        RolloutAction::Undo if judge_undo(object, advice) == Verdict::Done => {
            advice.awaited(object)
        }
        RolloutAction::Undo => {
            let undone = object.status.revisions.undone_revision.unwrap_or_default();
            let wait = advice.lanyard("rollout undo", &format!("--revision {undone} --wait"));
            let wait = NextStep::new("wait until the undo is everywhere", &wait);
            [wait].into_iter().chain(advice.awaited(object)).collect()
        }
        _ => vec![advice.follow()],
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use lanyard_fakekube::{Injected, Network, Verb};
    use serde_json::{Value, json};
    use tokio::time::sleep;

    use super::*;
    use crate::commands::fixture::{Hub, Transcript, rolling, undone, west_fails};

    const UNDO: RolloutRequest = RolloutRequest {
        action: RolloutAction::Undo,
        revision: None,
        until: Until::Everywhere,
        timeout: Duration::from_secs(30),
        mode: Mode::Apply,
    };

    const SOON: Duration = Duration::from_secs(2);

    fn answered(hub: &Hub, refusal: Option<&str>) -> Value {
        let last = json!({"command": hub.annotation(ROLLOUT_COMMAND), "refusal": refusal});
        json!({"status": {"lastCommand": last}})
    }

    #[tokio::test(start_paused = true)]
    async fn an_undo_is_sent_once_and_awaited_until_it_is_everywhere() {
        let (hub, said) = (Hub::with(&[rolling(1, "Halted")]), Transcript::default());
        let dry_run = RolloutRequest { mode: Mode::DryRun, ..UNDO };
        send_command(&hub.target, dry_run, pending(), &said).await.unwrap();
        assert_eq!(hub.annotation(ROLLOUT_COMMAND), None);

        hub.server.fail_next(Verb::Patch, "syncedsecrets", Injected::Status(409));
        let operator = async {
            sleep(SOON).await;
            hub.report(&[undone(), west_fails(), answered(&hub, None)]);
            sleep(SOON).await;
            assert!(!said.text().contains("back everywhere"));
            hub.report(&[undone(), answered(&hub, None)]);
        };
        tokio::join!(send_command(&hub.target, UNDO, pending(), &said), operator).0.unwrap();
        send_command(&hub.target, UNDO, pending(), &said).await.unwrap();
        assert_eq!(hub.server.take_writes().len(), 1);
        assert!(hub.annotation(ROLLOUT_COMMAND).unwrap().starts_with("undo/8/"));
        for line in ["Undid revision 8.", "west: denied", "Revision 7 is back", "undone already"] {
            assert!(said.text().contains(line), "{line}: {}", said.text());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_is_the_error() {
        let (hub, said) = (Hub::with(&[]), Transcript::default());
        let operator = async {
            sleep(SOON).await;
            hub.report(&[answered(&hub, Some("version 11 is destroyed\x1b"))]);
        };
        let (ended, ()) = tokio::join!(send_command(&hub.target, UNDO, pending(), &said), operator);
        assert!(
            ended.unwrap_err().to_string().ends_with(r"refused: version 11 is destroyed\u{1b}")
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_command_without_an_answer_is_taken_back_or_else_that_is_said() {
        let (hub, said) = (Hub::with(&[]), Transcript::default());
        for (patience, why) in [(SOON * 100, "timed out after 30s"), (SOON, "interrupted")] {
            let ended = send_command(&hub.target, UNDO, sleep(patience), &said).await;
            let error = ended.unwrap_err().to_string();
            assert!(error.contains(why) && error.contains("was taken back"), "{error}");
            assert_eq!(hub.annotation(ROLLOUT_COMMAND), None);
        }

        let outage = async {
            sleep(SOON).await;
            hub.server.set_network(Network::Down);
        };
        let (ended, ()) = tokio::join!(send_command(&hub.target, UNDO, pending(), &said), outage);
        let remove = "`kubectl annotate syncedsecret db -n a lanyard.dev/rollout- --context blue`";
        assert!(ended.unwrap_err().to_string().contains(remove));
    }

    #[tokio::test(start_paused = true)]
    async fn a_revision_that_came_after_the_check_is_left_alone() {
        let (hub, said) = (Hub::with(&[]), Transcript::default());
        hub.server.fail_next(Verb::Patch, "syncedsecrets", Injected::Status(503));
        let rotation = async {
            sleep(Duration::from_millis(100)).await;
            hub.report(&[json!({"status": {"revision": 9}})]);
        };
        let (ended, ()) = tokio::join!(send_command(&hub.target, UNDO, pending(), &said), rotation);
        assert!(ended.unwrap_err().to_string().contains("at revision 9, and not at 8"));
        assert_eq!(hub.server.take_writes(), []);
    }
}
