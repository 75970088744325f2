//! The settings of the packages module.

use std::path::PathBuf;
use std::time::Duration;

use lanyard_authority::INJECTABLE_KINDS;
use lanyard_net::Guard;
use lanyard_runtime::UsageError;
use lanyard_runtime::duration::{DurationRange, hours, seconds};
use lanyard_runtime::settings::{Declared, Form, Setting, Values};

use crate::settings::Settings;

pub(crate) const ALL: &[&dyn Declared] = &[&INJECTABLE_KINDS, &REPOSITORY_INTERVAL, &FUNCTION];

/// `--repository-interval`
static REPOSITORY_INTERVAL: Setting<Duration> = Setting::new(
    "repository-interval",
    Form::One("DURATION"),
    "How often each Repository's refs are listed, from 1s to 24h",
    interval,
)
.default("30s")
.in_chart(
    "packages.repositoryInterval",
    r#"{"type": "string", "pattern": "^[1-9][0-9]{0,4}[smh]$"}"#,
);

/// `--function`
static FUNCTION: Setting<(String, PathBuf)> = Setting::new(
    "function",
    Form::Repeated("IMAGE=PATH"),
    "A program that speaks the KRM function protocol and stands in for an image, as IMAGE=PATH; may \
     be repeated",
    |text| function(text).map_err(str::to_owned),
)
.in_chart("packages.functions", r#"{"type": "array", "items": {"type": "string", "pattern": "^[!-<>-~]+=.+$"}}"#);

/// The settings that the flags of `lanyard run` give.
pub fn settings(
    values: &Values,
    guard: Guard,
    removal_delay: Duration,
) -> Result<Settings, UsageError> {
    let (interval, functions) = (values.get(&REPOSITORY_INTERVAL)?, values.each(&FUNCTION)?);
    Ok(Settings { guard, interval, removal_delay, functions })
}

fn interval(text: &str) -> Result<Duration, String> {
    DurationRange::new(seconds(1), hours(24)).parse(text).map_err(|error| error.to_string())
}

/// Reads a value of `--function`.
pub fn function(text: &str) -> Result<(String, PathBuf), &'static str> {
    let is_image = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic());
    match text.split_once('=') {
        Some((image, path)) if is_image(image) && !path.is_empty() => {
            Ok((image.into(), path.into()))
        }
        _ => Err("write it as IMAGE=PATH, such as example.com/check=/usr/local/bin/check"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_from_a_second_to_a_day() {
        let cases = [("1s", true), ("24h", true), ("999ms", false), ("25h", false), ("30", false)];
        for (text, usable) in cases {
            assert_eq!(interval(text).is_ok(), usable, "{text}");
        }
    }

    #[test]
    fn a_function_is_an_image_and_a_path() {
        assert_eq!(function("a:5000/b:v1=/c=d"), Ok(("a:5000/b:v1".into(), "/c=d".into())));
        for bad in ["", "a", "a=", "=/b", "a b=/c"] {
            assert!(function(bad).is_err(), "{bad}");
        }
    }
}
