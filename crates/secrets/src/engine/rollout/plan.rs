//! The waves that a spec asks for.

use std::collections::BTreeMap;
use std::time::Duration;

use kube::core::{Selector, SelectorExt};
use lanyard_api::lanyard::{Rollout, Wave};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::duration::{DurationRange, hours, seconds};
use lanyard_runtime::{Problem, Reason};

const PAUSES: DurationRange = DurationRange::new(seconds(0), hours(720)).such_as("10m");
const TIMEOUTS: DurationRange = DurationRange::new(seconds(1), hours(24)).such_as("10m");

/// The same as a Deployment's progress deadline.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub struct RolloutPlan {
    pub waves: Vec<WavePlan>,
    pub timeout: Duration,
    /// Of the waves, as they are understood.
    pub digest: String,
}

#[derive(Debug)]
pub struct WavePlan {
    pub selector: Selector,
    pub pause: Duration,
    pub needs_approval: bool,
}

impl RolloutPlan {
    pub fn of(rollout: &Rollout) -> Result<Self, Problem> {
        let waves = rollout.waves.iter().enumerate().map(|(index, wave)| {
            WavePlan::of(wave).map_err(|problem| problem.about(format!("rollout.waves[{index}]")))
        });
        let waves = waves.collect::<Result<Vec<_>, _>>()?;
        let timeout = duration("rollout.timeout", rollout.timeout.as_deref(), TIMEOUTS)?;
        let texts = waves.iter().map(|WavePlan { selector, pause, needs_approval }| {
            format!("{selector} {} {needs_approval}", pause.as_millis())
        });
        let digest = Digest::of_parts(texts).short();
        Ok(Self { waves, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), digest })
    }

    /// The index of the wave of a cluster with `labels`, or `None` if it goes last.
    pub fn wave_of(&self, labels: &BTreeMap<String, String>) -> Option<usize> {
        self.waves.iter().position(|wave| wave.selector.matches(labels))
    }
}

impl WavePlan {
    fn of(wave: &Wave) -> Result<Self, Problem> {
        let selector = Selector::try_from(wave.selector.clone()).map_err(|error| {
            Problem::new(Reason::InvalidSpec, format!("selector is not valid: {}", error.0))
        })?;
        let pause = duration("pause", wave.pause.as_deref(), PAUSES)?.unwrap_or_default();
        Ok(Self { selector, pause, needs_approval: wave.approval.unwrap_or(false) })
    }
}

fn duration(
    field: &str,
    text: Option<&str>,
    range: DurationRange,
) -> Result<Option<Duration>, Problem> {
    let parse = |text| {
        range.parse(text).map_err(|fix| {
            Problem::new(Reason::InvalidSpec, format!("{field} {text:?} is not valid")).fix(fix)
        })
    };
    text.map(parse).transpose()
}
