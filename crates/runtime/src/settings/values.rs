//! The values that settings were given, as text, so that they can be recorded and merged.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::flag::{Declared, Flag, Form, Setting};
use crate::error::UsageError;

/// Values by the name of their flag. A list is one value with commas, and a switch that is on is
/// `true`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Values(BTreeMap<String, Vec<String>>);

impl Values {
    /// The `known` flags among the words of a command line. Other words are skipped.
    pub fn among<'a>(known: &[&Flag], words: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut values, mut words) = (Self::default(), words.into_iter());
        while let Some(word) = words.next() {
            let Some(word) = word.strip_prefix("--") else { continue };
            let (name, inline) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let Some(flag) = known.iter().find(|flag| flag.name == name) else { continue };
            let value = match flag.form {
                Form::Switch => inline.or(Some("true")),
                _ => inline.or_else(|| words.next()),
            };
            values.push(flag, value.unwrap_or_default());
        }
        values
    }

    /// Adds a value, as giving the flag once more does.
    pub fn push(&mut self, flag: &Flag, value: &str) {
        let values = self.0.entry(flag.name.to_owned()).or_default();
        match values.first_mut() {
            Some(list) if flag.form == Form::List => *list += &format!(",{value}"),
            _ => values.push(value.to_owned()),
        }
    }

    /// Gives the flag this one value.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), vec![value.to_string()]);
    }

    /// Keeps the flags that `keep` accepts, given a flag's name and values.
    pub fn retain(&mut self, keep: impl Fn(&str, &[String]) -> bool) {
        self.0.retain(|name, values| keep(name, values));
    }

    /// These values, with those of `later` in their place.
    pub fn overlaid(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// Whether the flag was given.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The names of the flags that were given.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// What the flag was given. Only a [`Form::Repeated`] flag has more than one value.
    pub fn given(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The flag's value as text, or else its default.
    pub fn text<'a>(&'a self, flag: &Flag) -> Option<&'a str> {
        self.given(flag.name).last().map(String::as_str).or(flag.default)
    }

    /// The value of a setting that has no default, if it was given.
    pub fn optional<T>(&self, setting: &Setting<T>) -> Result<Option<T>, UsageError> {
        self.text(&setting.flag).map(|text| parse(setting, text)).transpose()
    }

    /// The value of a setting, or else its default.
    pub fn get<T>(&self, setting: &Setting<T>) -> Result<T, UsageError> {
        self.optional(setting)?.ok_or_else(|| refusal(&setting.flag, "it needs a value"))
    }

    /// Each value of a [`Form::Repeated`] setting.
    pub fn each<T>(&self, setting: &Setting<T>) -> Result<Vec<T>, UsageError> {
        self.given(setting.flag.name).iter().map(|text| parse(setting, text)).collect()
    }

    /// Refuses the first value that its setting cannot read.
    pub fn check(&self, settings: &[&dyn Declared]) -> Result<(), UsageError> {
        for setting in settings {
            for text in self.given(setting.flag().name) {
                setting.check(text).map_err(|why| refusal(setting.flag(), &why))?;
            }
        }
        Ok(())
    }
}

/// Reads the value of a [`Form::Switch`].
pub fn switch(text: &str) -> Result<bool, String> {
    text.parse().map_err(|_| "use true or false".to_owned())
}

/// Reads each item of a [`Form::List`].
pub fn each_in_list<T, E: ToString>(
    text: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Vec<T>, String> {
    text.split(',').map(|item| parse(item).map_err(|why| why.to_string())).collect()
}

fn parse<T>(setting: &Setting<T>, text: &str) -> Result<T, UsageError> {
    (setting.parse)(text).map_err(|why| refusal(&setting.flag, &why))
}

/// The value is not quoted: an address may hold a password.
fn refusal(flag: &Flag, why: &str) -> UsageError {
    UsageError(format!("--{}: {why}", flag.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    static PORTS: Setting<Vec<u16>> =
        Setting::new("ports", Form::List, "", |text| each_in_list(text, str::parse)).default("80");
    static LOUD: Setting<bool> = Setting::new("loud", Form::Switch, "", switch);
    static PAIR: Setting<String> =
        Setting::new("pair", Form::Repeated("A=B"), "", |text| Ok(text.to_owned()));

    fn given(line: &str) -> Values {
        Values::among(&[&PORTS.flag, &LOUD.flag, &PAIR.flag], line.split_whitespace())
    }

    #[test]
    fn each_form_is_read_from_a_command_line() {
        let values = given("run --ports 1,2 --loud --other x --pair a=b,c --ports=3 --pair=d");
        assert_eq!(values.get(&PORTS), Ok(vec![1, 2, 3]));
        assert_eq!(values.get(&LOUD), Ok(true));
        assert_eq!(values.each(&PAIR), Ok(vec!["a=b,c".to_owned(), "d".to_owned()]));
    }

    #[test]
    fn a_flag_that_is_left_out_has_its_default() {
        let values = given("");
        assert_eq!((values.get(&PORTS), values.get(&LOUD)), (Ok(vec![80]), Ok(false)));
        assert_eq!(values.optional(&PAIR), Ok(None));
    }

    #[test]
    fn a_bad_or_empty_value_is_refused_by_the_name_of_its_flag() {
        for line in ["--ports=1,hunter2", "--ports="] {
            let UsageError(message) = given(line).check(&[&LOUD, &PORTS]).unwrap_err();
            assert!(message.starts_with("--ports: ") && !message.contains("hunter2"), "{message}");
        }
    }
}
