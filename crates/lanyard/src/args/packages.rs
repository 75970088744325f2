//! The settings of the packages module, which `install` hands on to `run`.

use std::path::PathBuf;
use std::time::Duration;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

/// The flags of the packages module.
#[derive(clap::Args)]
#[command(next_help_heading = "Packages")]
pub struct PackagesArgs {
    /// How often each Repository's refs are listed
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval)]
    pub repository_interval: Duration,
    /// The programs that stand in for images.
    #[command(flatten)]
    pub functions: FunctionArgs,
}

/// The programs that stand in for functions' images.
#[derive(clap::Args)]
pub struct FunctionArgs {
    /// A program that speaks the KRM function protocol and stands in for an image; may be repeated
    #[arg(long = "function", value_name = "IMAGE=PATH", value_parser = function)]
    pub functions: Vec<(String, PathBuf)>,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let value = humantime::parse_duration(text).ok();
    value
        .filter(|it| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(it))
        .ok_or("use a duration from 1s to 24h")
}

fn function(text: &str) -> Result<(String, PathBuf), &'static str> {
    let is_image = |it: &str| !it.is_empty() && it.chars().all(|c| c.is_ascii_graphic());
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
