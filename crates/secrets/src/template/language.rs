//! The template language. No I/O, and no bound on memory: that is the child process's job.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::value::{Rest, ValueKind};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, UndefinedBehavior, Value, filters,
};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::data::{self, Data};

/// The variable that holds every key, for those whose names are no identifiers.
const ALL_KEYS: &str = "data";

const STEP_LIMIT: u64 = 1_000_000;

/// What RFC 3986 reserves anywhere, so that a value is safe in every part of a URL.
const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A failure of ours, whose words are known to hold no value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Plain(&'static str);

/// Renders one template. The error names a line and a cause, and never a value.
pub fn render(source: &str, data: &Data) -> Result<Vec<u8>, String> {
    let binary = Arc::new(Mutex::new(Vec::new()));
    let environment = environment(binary.clone());
    let template = environment.template_from_str(source).map_err(|error| {
        // The parser has seen only the template, so its words are safe.
        located(&error, error.detail().unwrap_or("it cannot be parsed"))
    })?;
    let keys: BTreeMap<_, _> =
        data.iter().map(|(key, value)| (key.as_str(), value_of(value.expose().to_vec()))).collect();
    let mut context = keys.clone();
    context.entry(ALL_KEYS).or_insert_with(|| Value::from_iter(keys));
    let text = template.render(Value::from_iter(context)).map_err(|error| {
        let plain =
            std::error::Error::source(&error).and_then(|source| source.downcast_ref::<Plain>());
        let cause = match (plain, error.kind()) {
            (Some(plain), _) => plain.to_string(),
            (_, ErrorKind::UndefinedError) => {
                format!("it uses a name that is not defined; the keys are {}", data::listed(data))
            }
            (_, ErrorKind::OutOfFuel) => format!("it takes over the limit of {STEP_LIMIT} steps"),
            (_, kind) => match data
                .keys()
                .find(|key| key.contains(['-', '.']) && source.contains(&format!(" {key}")))
            {
                Some(key) => format!("{kind}; write that key as {ALL_KEYS}[\"{key}\"]"),
                None => kind.to_string(),
            },
        };
        located(&error, &cause)
    })?;
    match &mut binary.lock()[..] {
        [] => Ok(text.into_bytes()),
        [bytes] if text.is_empty() => Ok(std::mem::take(bytes)),
        _ => {
            Err("a value that is not UTF-8 must be the whole output; or pass it through b64encode"
                .to_owned())
        }
    }
}

/// The engine writes only text, so values that are not UTF-8 are put aside in `binary`.
fn environment(binary: Arc<Mutex<Vec<Vec<u8>>>>) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_keep_trailing_newline(true);
    environment.set_fuel(Some(STEP_LIMIT));
    environment.set_formatter(move |output, state, value| {
        if matches!(value.kind(), ValueKind::Map | ValueKind::Seq) {
            defined(value)?;
        }
        if value.kind() != ValueKind::Bytes {
            return minijinja::escape_formatter(output, state, value);
        }
        binary.lock().push(bytes_of(value)?);
        Ok(())
    });
    environment
        .add_filter("b64encode", |value: &Value| Ok(BASE64_STANDARD.encode(bytes_of(value)?)));
    environment.add_filter("b64decode", |value: &Value| {
        let mut text = bytes_of(value)?;
        text.retain(|byte| !byte.is_ascii_whitespace());
        BASE64_STANDARD
            .decode(text)
            .map(value_of)
            .map_err(|_| failure("b64decode was given what is not base64"))
    });
    environment.add_filter("urlencode", |value: &Value| {
        Ok(percent_encode(&bytes_of(value)?, URL_RESERVED).to_string())
    });
    environment.add_filter("tojson", |value: &Value| {
        defined(value)?;
        serde_json::to_string(value).map_err(|_| failure("tojson was given what JSON cannot hold"))
    });
    environment.add_filter("fromjson", |value: &Value| {
        let parsed = serde_json::from_slice::<serde_json::Value>(&bytes_of(value)?);
        parsed
            .map(Value::from_serialize)
            .map_err(|_| failure("fromjson was given what is not JSON"))
    });
    // These would take a name that is not defined for an empty string.
    for (name, lenient) in [
        ("join", Value::from_function(filters::join)),
        ("format", Value::from_function(filters::format)),
    ] {
        environment.add_filter(name, move |state: &State, arguments: Rest<Value>| {
            arguments.iter().try_for_each(defined)?;
            lenient.call(state, &arguments)
        });
    }
    environment
}

fn value_of(bytes: Vec<u8>) -> Value {
    String::from_utf8(bytes).map_or_else(|error| Value::from_bytes(error.into_bytes()), Value::from)
}

fn bytes_of(value: &Value) -> Result<Vec<u8>, Error> {
    defined(value)?;
    Ok(value.as_bytes().map_or_else(|| value.to_string().into_bytes(), <[u8]>::to_vec))
}

/// A misspelt key must fail, and not become an empty password or a `null`.
fn defined(value: &Value) -> Result<(), Error> {
    let members: Vec<_> = match value.kind() {
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        ValueKind::Map => {
            value.try_iter()?.map(|key| value.get_item(&key)).collect::<Result<_, _>>()?
        }
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.collect(),
        _ => Vec::new(),
    };
    members.iter().try_for_each(defined)
}

fn failure(cause: &'static str) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(Plain(cause))
}

fn located(error: &Error, cause: &str) -> String {
    error.line().map_or(cause.to_owned(), |line| format!("line {line}: {cause}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::tests::{data, seeded};

    fn sample() -> Data {
        data(&[
            ("password", "hunter2 /@\"<"),
            ("tls.crt", "cert"),
            ("config", r#"{"port": 5432}"#),
            ("blob", "/w\nA="),
        ])
    }

    #[test]
    fn values_are_quoted_only_as_asked() {
        let cases: [(&str, &[u8]); 9] = [
            ("{{ password }}\n", b"hunter2 /@\"<\n"),
            ("db://app:{{ password | urlencode }}@db", b"db://app:hunter2%20%2F%40%22%3C@db"),
            ("{{ {'p': password} | tojson }}", br#"{"p":"hunter2 /@\"<"}"#),
            ("{{ data['tls.crt'] | b64encode }}", b"Y2VydA=="),
            ("{{ (config | fromjson).port + 1 }}", b"5433"),
            ("{{ ['%s' | format(1), 2] | join(':') }}", b"1:2"),
            ("{{ blob | b64decode }}", b"\xff\x00"),
            ("{{ absent | default('none') }}", b"none"),
            ("{% for key in data %}{{ key }} {% endfor %}", b"blob config password tls.crt "),
        ];
        for (template, expected) in cases {
            assert_eq!(render(template, &sample()).as_deref(), Ok(expected), "{template}");
        }
    }

    #[test]
    fn an_error_names_its_cause_and_no_value() {
        let cases = [
            (
                "\n{{ pasword }}",
                "line 2: it uses a name that is not defined; the keys are [blob, config, password, tls.crt]",
            ),
            ("{{ pasword | urlencode }}", "not defined"),
            ("{{ pasword | b64encode }}", "not defined"),
            ("{{ pasword | upper }}", "not defined"),
            ("{{ 'a' ~ pasword }}", "not defined"),
            ("{{ {'p': [pasword]} | tojson }}", "not defined"),
            ("{{ [password, pasword] | join(':') }}", "not defined"),
            ("{{ '%s' | format(data.pasword) }}", "not defined"),
            ("{{ {'p': pasword} }}", "not defined"),
            ("{{ password", "line 1: unexpected end of input"),
            ("{{ password | int }}", "invalid operation"),
            ("{{ [1] | map(password) | list }}", "unknown filter"),
            ("{{ password | b64decode }}", "not base64"),
            ("{{ password | fromjson }}", "not JSON"),
            ("x{{ blob | b64decode }}", "whole output"),
            ("{% include 'other' %}", "line 1"),
            (
                "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
                "steps",
            ),
        ];
        for (template, expected) in cases {
            let error = render(template, &sample()).expect_err(template);
            assert!(error.contains(expected) && !error.contains("hunter2"), "{template}: {error}");
        }
    }

    #[test]
    fn awkward_key_names_can_be_used() {
        assert_eq!(
            render("{{ data }}", &data(&[("data", "own"), ("other", "x")])).unwrap(),
            b"own"
        );
        let error = render("{{ API-Key }}", &data(&[("API-Key", "k")])).unwrap_err();
        assert!(error.contains(r#"data["API-Key"]"#), "{error}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_survive_the_encodings(bytes in prop::collection::vec(any::<u8>(), 0..24)) {
            let data = [("v".to_owned(), bytes.clone().into())].into();
            prop_assert_eq!(&render("{{ v }}", &data).unwrap(), &bytes);
            prop_assert_eq!(&render("{{ v | b64encode | b64decode }}", &data).unwrap(), &bytes);
            let quoted = render("{{ v | urlencode }}", &data).unwrap();
            prop_assert_eq!(percent_encoding::percent_decode(&quoted).collect::<Vec<_>>(), bytes);
        }
    }
}
