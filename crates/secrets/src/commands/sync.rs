//! `lanyard sync`: has the store read now, and waits until what was read is everywhere.

use std::collections::BTreeSet;
use std::time::Duration;

use lanyard_api::lanyard::REFRESH;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::inspect::ReportedStatus;

use super::advice::{Advice, NextStep};
use super::error::CommandError;
use super::health::Health;
use super::layout::fold;
use super::object::{Hold, Observed};
use super::progress::progress;
use super::target::{Target, unique_id};
use super::wait::{Deadline, Until, Verdict, follow};

/// Gives the annotation `lanyard.dev/refresh` a new value.
pub async fn sync(
    target: &Target,
    until: Until,
    timeout: Duration,
    mode: Mode,
    output: &dyn Output,
) -> Result<(), CommandError> {
    let (deadline, advice, key) = (Deadline::after(timeout), &target.advice, target.key());
    let check = |object: &Observed| match object.hold() {
        Some(hold @ Hold::Suspended) => Err(CommandError::Failed(advice.stopped_by(hold, object))),
        _ if object.is_pinned() => {
            Err(CommandError::Failed(advice.stopped_by(Hold::Undone, object)))
        }
        _ => Ok(()),
    };
    let object = deadline.bound(target.find()).await?;
    check(&object)?;
    if mode == Mode::DryRun {
        return Ok(output.line(&format!("Would ask the operator to read the items of {key} now."))?);
    }
    let value = unique_id();
    let before = deadline.bound(target.annotate(object, (REFRESH, value.as_str()), check)).await?;
    output.line(&format!("Asked the operator to read the items of {key} now."))?;
    if until == Until::Asked {
        let step = NextStep::new("see the result", &advice.lanyard("status", ""));
        return Ok(output.line(&step)?);
    }
    let mut refresh = Refresh::new(&before, value);
    let judge = |object: &Observed| refresh.judge(object, advice);
    let done = follow(target, &before, deadline, output, judge).await?;
    let revision = done.revision().unwrap_or_default();
    let news = if done.revision() == before.revision() { "unchanged" } else { "new" };
    let message = Health::of(&done).message;
    Ok(output.line(&fold("", &format!("Revision {revision} ({news}) of {key}: {message}.")))?)
}

/// Tells from the readings of an object whether one refresh has been carried out. No I/O.
struct Refresh {
    /// Its value, and those that others wrote later. Any of them proves a read that began after ours
    /// was asked for.
    values: BTreeSet<String>,
    /// The values from before. A GitOps tool may put one back, which proves nothing.
    earlier: BTreeSet<String>,
    /// The revision that was halted before. It does not end the wait, since the refresh may bring a
    /// newer one, and no status tells when a read has found nothing new.
    old_halt: Option<u64>,
    is_observed: bool,
}

impl Refresh {
    fn new(before: &Observed, value: String) -> Self {
        let earlier = [before.annotation(REFRESH), before.status.observed_refresh.as_deref()];
        Self {
            values: [value].into(),
            earlier: earlier.into_iter().flatten().map(String::from).collect(),
            old_halt: before.revision().filter(|_| before.hold() == Some(Hold::Halted)),
            is_observed: false,
        }
    }

    fn judge(&mut self, object: &Observed, advice: &Advice) -> Verdict {
        let asked = object.annotation(REFRESH).filter(|value| !self.earlier.contains(*value));
        self.values.extend(asked.map(String::from));
        let observed = object.status.observed_refresh.as_ref();
        self.is_observed |= observed.is_some_and(|value| self.values.contains(value));

        let (hold, reported) = (object.hold(), object.reported());
        self.old_halt.take_if(|old| hold != Some(Hold::Halted) || Some(*old) != object.revision());
        match hold {
            // A halt under an earlier spec may be what the edit fixes.
            Some(Hold::Halted) if self.old_halt.is_some() || reported == ReportedStatus::Silent => {
            }
            Some(hold) => return Verdict::Failed(advice.stopped_by(hold, object)),
            None if self.is_observed && reported.is_ready() => return Verdict::Done,
            None => {}
        }
        if asked.is_none() && !self.is_observed {
            return Verdict::Failed(advice.about(format_args!(
                "somebody removed or reverted the annotation {REFRESH}; leave it out of the \
                 manifest in Git, and sync again"
            )));
        }
        if reported.is_ready() {
            let waiting = "Waiting for the operator to read the items and to check every copy";
            return Verdict::Waiting(vec![waiting.to_owned()]);
        }
        let old_halt = self.old_halt.map(|revision| {
            format!("Revision {revision} had halted before; waiting for other data in the store")
        });
        Verdict::Waiting(old_halt.into_iter().chain(progress(object, advice)).collect())
    }
}

#[cfg(test)]
mod tests {
    use lanyard_fakekube::{Injected, Network, Verb};
    use serde_json::{Value, json};
    use tokio::time::sleep;

    use super::*;
    use crate::commands::fixture::{
        Hub, Transcript, advice, changed_after_undo, failing, group, observed, rolling, suspended,
        undone, west_fails,
    };

    const TIMEOUT: Duration = Duration::from_secs(60);

    fn refresh(asked: Option<&str>, observed: &str) -> Value {
        json!({"metadata": {"annotations": {REFRESH: asked}}, "status": {"observedRefresh": observed}})
    }

    /// The verdict on the last of `readings`, after the value `ours` has replaced `old`.
    fn verdict(before: &[Value], readings: &[Vec<Value>]) -> String {
        let before = [&[refresh(Some("old"), "older")][..], before].concat();
        let mut wait = Refresh::new(&observed(&before), "ours".into());
        let mut verdict = String::new();
        for reading in readings {
            let reading = [&[refresh(Some("ours"), "older")][..], &reading[..]].concat();
            verdict = format!("{:?}", wait.judge(&observed(&reading), &advice()));
        }
        verdict
    }

    #[test]
    fn only_ready_after_this_refresh_or_a_later_one_ends_the_wait_well() {
        let ours = || refresh(Some("ours"), "ours");
        let edited = json!({"metadata": {"generation": 2}});
        let cases = [
            (vec![vec![]], "Waiting"),
            (vec![vec![refresh(Some("ours"), "old")]], "Waiting"),
            (vec![vec![ours()]], "Done"),
            (vec![vec![ours(), edited]], "Waiting"),
            (vec![vec![ours(), west_fails()]], "Waiting"),
            (vec![vec![refresh(Some("later"), "older")]], "Waiting"),
            (vec![vec![refresh(Some("later"), "later")]], "Done"),
            (vec![vec![refresh(Some("later"), "ours")]], "Done"),
            (vec![vec![refresh(Some("old"), "old")]], "Failed"),
            (vec![vec![refresh(Some("older"), "older")]], "Failed"),
            (vec![vec![refresh(None, "older")]], "Failed"),
            (vec![vec![ours(), west_fails()], vec![refresh(Some("old"), "old")]], "Done"),
            (vec![vec![ours(), suspended()]], "Failed"),
            (vec![vec![undone()]], "Failed"),
            (vec![vec![rolling(1, "AwaitingApproval")]], "Waiting"),
        ];
        for (readings, expected) in cases {
            let verdict = verdict(&[], &readings);
            assert!(verdict.starts_with(expected), "{readings:?}: {verdict}");
        }
    }

    #[test]
    fn the_clusters_that_are_being_updated_are_named() {
        let mut status = failing("RolloutInProgress");
        let groups = [group("Current", 8, 1, "east"), group("Updating", 7, 2, "west")];
        status["clusters"] = json!({"current": 1, "revisions": groups});
        let verdict = verdict(&[], &[vec![json!({"status": status})]]);
        assert!(verdict.contains("Updating at revision 7: west"), "{verdict}");
        assert!(!verdict.contains("east"), "{verdict}");
    }

    #[test]
    fn only_a_new_halt_ends_the_wait() {
        let (halted, going) = (|| rolling(1, "Halted"), || rolling(1, "Progressing"));
        let newer = || json!({"status": {"revision": 9}});
        let edited = json!({"metadata": {"generation": 2}});
        let cases = [
            (going(), vec![vec![halted()]], "Failed"),
            (going(), vec![vec![halted(), edited]], "Waiting"),
            (halted(), vec![vec![halted()]], "Waiting"),
            (halted(), vec![vec![halted(), newer()]], "Failed"),
            (halted(), vec![vec![going()], vec![halted()]], "Failed"),
            (halted(), vec![vec![halted()], vec![newer(), refresh(Some("ours"), "ours")]], "Done"),
        ];
        for (before, readings, expected) in cases {
            let verdict = verdict(&[before], &readings);
            assert!(verdict.starts_with(expected), "{readings:?}: {verdict}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_wait_outlasts_a_lost_reply_and_an_outage_and_shows_each_line_once() {
        let (hub, said) = (Hub::with(&[west_fails()]), Transcript::default());
        hub.server.fail_next(Verb::Patch, "syncedsecrets", Injected::Status(409));
        hub.server.fail_next(Verb::Patch, "syncedsecrets", Injected::LostReply);
        let operator = async {
            sleep(Duration::from_secs(5)).await;
            hub.server.set_network(Network::Down);
            sleep(Duration::from_secs(20)).await;
            hub.server.set_network(Network::Up);
            hub.report(&[json!({"status": {"observedRefresh": hub.annotation(REFRESH)}})]);
        };
        let command = sync(&hub.target, Until::Everywhere, TIMEOUT, Mode::Apply, &said);
        tokio::join!(command, operator).0.unwrap();
        assert_eq!(hub.server.take_writes().len(), 1);
        for line in ["Failing at revision 7: west", "west: denied", "warning: ", "Revision 8 (unch"]
        {
            assert_eq!(said.text().matches(line).count(), 1, "{line}: {}", said.text());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_timeout_names_the_clusters_and_a_deletion_ends_the_wait() {
        let (hub, said) = (Hub::with(&[west_fails()]), Transcript::default());
        let command = || sync(&hub.target, Until::Everywhere, TIMEOUT, Mode::Apply, &said);
        let error = command().await.unwrap_err().to_string();
        assert!(error.contains("timed out after 1m") && error.contains(": west"), "{error}");

        for (is_made_again, expected) in [(true, "was replaced"), (false, "has been deleted")] {
            let change = async {
                sleep(Duration::from_secs(2)).await;
                hub.remove();
                if is_made_again {
                    hub.report(&[]);
                }
            };
            let error = tokio::join!(command(), change).0.unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_dry_run_and_a_refusal_write_nothing() {
        for (changes, mode, succeeds) in [
            (json!({}), Mode::DryRun, true),
            (suspended(), Mode::Apply, false),
            (undone(), Mode::Apply, false),
            (changed_after_undo(), Mode::Apply, false),
        ] {
            let (hub, said) = (Hub::with(&[changes]), Transcript::default());
            let result = sync(&hub.target, Until::Everywhere, TIMEOUT, mode, &said).await;
            assert_eq!((result.is_ok(), hub.server.take_writes().len()), (succeeds, 0));
        }
    }
}
