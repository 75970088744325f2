//! The flags that shape an instance, as data, so that they can be recorded and merged. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use serde::{Deserialize, Serialize};

use super::Contents;
use crate::args::UsageError;

/// Each flag, and the flags that mean nothing without it.
const DEPENDENTS: [(&str, &[&str]); 2] = [
    (
        "image",
        &[
            "replicas",
            "allowed-hosts",
            "log-level",
            "removal-delay",
            "connect-token-secret",
            "polling-interval",
            "auto-restart",
            "enable-annotations",
            "allow-empty-values",
            "advertise-ca-configmap",
        ],
    ),
    (
        "connect-token-secret",
        &["connect-token-key", "connect-host", "connect-ca-secret", "default-token-namespaces"],
    ),
];

/// The flags that say which instance it is, and so have no default to return to.
const IDENTITY: [&str; 3] = ["name", "namespace", "hub-id"];

/// Values by flag. A list is one value with commas, and a switch that is on is `true`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flags(BTreeMap<String, Vec<String>>);

impl Flags {
    /// The flags among `words` that `install` has too. Other words are skipped.
    pub fn among<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut flags, known, mut words) = (Self::default(), definitions(), words.into_iter());
        while let Some(word) = words.next() {
            let Some(word) = word.strip_prefix("--") else { continue };
            let (name, value) = word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            let Some(definition) = known.get(name) else { continue };
            let value =
                value.or_else(|| if is_switch(definition) { Some("true") } else { words.next() });
            flags.push(name, definition, value.unwrap_or_default());
        }
        flags
    }

    /// Gives `flag` this one value.
    pub fn set(&mut self, flag: &str, value: impl ToString) {
        self.0.insert(flag.to_owned(), vec![value.to_string()]);
    }

    /// Takes `flag` out.
    pub fn unset(&mut self, flag: &str) {
        self.0.remove(flag);
    }

    /// Whether `flag` is among them.
    pub fn has(&self, flag: &str) -> bool {
        self.0.contains_key(flag)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These flags, with those of `later` in their place.
    pub fn overlaid(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// Those that are not part of the scope, which has a record of its own.
    pub fn beyond_scope(mut self) -> Self {
        let known = definitions();
        let is_scope = |it: &Arg| it.get_help_heading() == Some("Scope");
        self.0.retain(|flag, _| !known.get(flag).is_some_and(is_scope));
        self
    }

    /// Those that say something else than their default.
    pub fn without_defaults(mut self) -> Self {
        let known = definitions();
        self.0.retain(|flag, values| known.get(flag).and_then(default_of).as_ref() != Some(values));
        self
    }

    /// What is left after `--reset` with `names`, of which none stands for all.
    pub fn reset(mut self, names: &[String]) -> Self {
        let is_reset = |flag: &String| names.is_empty() || names.contains(flag);
        self.0.retain(|flag, _| IDENTITY.contains(&flag.as_str()) || !is_reset(flag));
        self
    }

    /// These flags, and for those that they leave out, the `recorded` ones that still apply.
    pub fn over(&self, recorded: Self) -> Result<Self, UsageError> {
        let mut merged = recorded.overlaid(self.clone());
        for (needed, dependents) in DEPENDENTS {
            if merged.has(needed) {
                continue;
            }
            if let Some(flag) = dependents.iter().find(|flag| self.has(flag)) {
                return Err(UsageError(format!(
                    "--{flag} has no effect without --{needed}; set both"
                )));
            }
            dependents.iter().for_each(|flag| merged.unset(flag));
        }
        Ok(merged)
    }

    /// The flags, parsed.
    pub(super) fn contents(&self) -> Result<Contents, UsageError> {
        let known = definitions();
        let words = self.0.iter().flat_map(|(flag, values)| {
            let is_switch = known.get(flag).is_some_and(is_switch);
            values.iter().filter_map(move |value| match is_switch {
                true => (value == "true").then(|| format!("--{flag}")),
                false => Some(format!("--{flag}={value}")),
            })
        });
        let parsed = command().no_binary_name(true).try_get_matches_from(words);
        parsed.and_then(|matches| Contents::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            UsageError(text.lines().next().unwrap_or_default().trim_start_matches("error: ").into())
        })
    }

    /// A line for each flag that `after` has otherwise.
    pub fn changes(&self, after: &Self) -> Vec<String> {
        let known = definitions();
        let shown = |flags: &Self, flag: &String| {
            let values = flags.0.get(flag).cloned().or_else(|| default_of(known.get(flag)?));
            match values.map(|values| values.join(" ")) {
                None if flag == "watch-namespaces" => "all namespaces".to_owned(),
                None => "not set".to_owned(),
                Some(text) if text.is_empty() => "none".to_owned(),
                Some(text) => text,
            }
        };
        let flags = BTreeSet::from_iter(self.0.keys().chain(after.0.keys())).into_iter();
        let changed = flags.filter(|flag| self.0.get(*flag) != after.0.get(*flag));
        changed
            .map(|flag| format!("change --{flag}: {} -> {}", shown(self, flag), shown(after, flag)))
            .collect()
    }

    fn push(&mut self, flag: &str, definition: &Arg, value: &str) {
        let values = self.0.entry(flag.to_owned()).or_default();
        match values.first_mut() {
            Some(list) if definition.get_value_delimiter().is_some() => {
                *list += &format!(",{value}")
            }
            _ => values.push(value.to_owned()),
        }
    }
}

/// Checks an entry of `--reset`.
pub fn resettable(name: &str) -> Result<String, &'static str> {
    let name = name.trim_start_matches('-');
    let known = definitions().contains_key(name) && !IDENTITY.contains(&name);
    known.then(|| name.to_owned()).ok_or(
        "name a flag of this command, such as allowed-hosts; name, namespace and hub-id cannot be reset",
    )
}

fn command() -> Command {
    Contents::augment_args(Command::new("lanyard install"))
}

fn definitions() -> BTreeMap<String, Arg> {
    let command = command();
    command.get_arguments().filter_map(|it| Some((it.get_long()?.to_owned(), it.clone()))).collect()
}

fn is_switch(definition: &Arg) -> bool {
    !definition.get_action().takes_values()
}

fn default_of(definition: &Arg) -> Option<Vec<String>> {
    if is_switch(definition) {
        return Some(vec!["false".to_owned()]);
    }
    let values =
        Vec::from_iter(definition.get_default_values().iter().map(|it| it.to_string_lossy()));
    (!values.is_empty()).then(|| vec![values.join(",")])
}

/// As a command's arguments, they are just the flags on its command line.
impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self::default();
        for (flag, definition) in definitions() {
            let id = definition.get_id().as_str();
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                for value in matches.get_raw(id).into_iter().flatten() {
                    flags.push(&flag, &definition, &value.to_string_lossy());
                }
            }
        }
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        Contents::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// The flags on a command line.
    pub fn given(line: &str) -> Flags {
        let matches = command().no_binary_name(true).get_matches_from(line.split_whitespace());
        Flags::from_arg_matches(&matches).unwrap()
    }

    #[test]
    fn a_flag_keeps_its_recorded_value_unless_it_is_given_or_reset() {
        let recorded = "--hub-id h --watch-namespaces a,b --image i:1 --auto-restart \
                        --connect-token-secret t --connect-ca-secret c";
        let cases: [(&str, Option<&[&str]>, &str); 6] = [
            ("", None, recorded),
            ("--image i:2", None, &recorded.replace("i:1", "i:2")),
            ("--watch-namespaces c --watch-namespaces d", None, &recorded.replace("a,b", "c,d")),
            ("--image i:2", Some(&[]), "--hub-id h --image i:2"),
            ("", Some(&["image"]), "--hub-id h --watch-namespaces a,b"),
            (
                "",
                Some(&["connect-token-secret", "auto-restart"]),
                "--hub-id h --watch-namespaces a,b --image i:1",
            ),
        ];
        for (line, reset, expected) in cases {
            let reset = reset.map(|names| Vec::from_iter(names.iter().map(ToString::to_string)));
            let kept = reset.map_or(given(recorded), |names| given(recorded).reset(&names));
            assert_eq!(given(line).over(kept).unwrap(), given(expected), "{line}");
        }
    }

    #[test]
    fn a_flag_that_would_have_no_effect_is_refused() {
        let known = definitions();
        for (needed, dependents) in DEPENDENTS {
            assert!(dependents.iter().chain([&needed]).all(|flag| known.contains_key(*flag)));
        }
        let error = given("--log-level debug").over(Flags::default()).unwrap_err();
        assert_eq!(error.0, "--log-level has no effect without --image; set both");
        assert!(given("--log-level debug").over(given("--image i")).is_ok());
    }

    #[test]
    fn a_change_shows_both_values() {
        let before = given("--watch-namespaces a --image i --auto-restart");
        let after = given("--image i --replicas 3 --delegate-accounts=");
        let expected = [
            "change --auto-restart: true -> false",
            "change --delegate-accounts: lanyard-delegate -> none",
            "change --replicas: 2 -> 3",
            "change --watch-namespaces: a -> all namespaces",
        ];
        assert_eq!(before.changes(&after), expected);
    }
}
