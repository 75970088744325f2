//! The template language. No I/O, and no bound on memory: that is the child process's job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lanyard_runtime::{Problem, Reason};
use minijinja::value::{Rest, ValueKind};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, Template, UndefinedBehavior, Value, filters,
};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::{Deserialize, Serialize};

use crate::data::{self, Data};

/// A template for each key.
pub type Templates = BTreeMap<String, String>;

/// The variable that holds every key, for those whose names are no identifiers.
const ALL_KEYS: &str = "data";

const STEP_LIMIT: u64 = 1_000_000;

/// What RFC 3986 reserves anywhere, so that a value is safe in every part of a URL.
const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const GO_SYNTAX_FIX: &str = "templates are Jinja, not Go: write {{ password }} for {{ .password }}";

/// A failure of ours, whose words are known to hold no value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Plain(&'static str);

/// Why a template cannot be rendered. It holds no value.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct TemplateError {
    cause: String,
    fix: Option<String>,
}

impl TemplateError {
    fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), fix: None }
    }

    fn fix(self, fix: impl ToString) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }

    fn on_line_of(self, error: &Error) -> Self {
        let Some(line) = error.line() else { return self };
        Self { cause: format!("line {line}: {}", self.cause), ..self }
    }
}

impl From<TemplateError> for Problem {
    fn from(TemplateError { cause, fix }: TemplateError) -> Self {
        let problem = Self::new(Reason::TemplateFailed, cause);
        match fix {
            Some(fix) => problem.fix(fix),
            None => problem,
        }
    }
}

pub fn render(source: &str, data: &Data) -> Result<Vec<u8>, TemplateError> {
    let binary = Arc::new(Mutex::new(Vec::new()));
    let environment = environment(binary.clone());
    let template = environment.template_from_str(source).map_err(|error| {
        // The parser has seen only the template, so its words are safe.
        let cause = error.detail().unwrap_or("it cannot be parsed");
        let fix = if looks_like_go(source) { GO_SYNTAX_FIX } else { "correct the Jinja syntax" };
        TemplateError::new(cause).fix(fix).on_line_of(&error)
    })?;
    let keys: BTreeMap<_, _> =
        data.iter().map(|(key, value)| (key.as_str(), value_of(value.expose().to_vec()))).collect();
    let mut context = keys.clone();
    context.entry(ALL_KEYS).or_insert_with(|| Value::from_iter(keys));
    let text = template
        .render(Value::from_iter(context))
        .map_err(|error| explain(&error, &template, data).on_line_of(&error))?;
    match &mut binary.lock()[..] {
        [] => Ok(text.into_bytes()),
        [bytes] if text.is_empty() => Ok(std::mem::take(bytes)),
        _ => Err(TemplateError::new("a value that is not UTF-8 must be the whole output")
            .fix("or pass it through b64encode")),
    }
}

/// The cause of a failed render, and its fix. MiniJinja's own details can quote a value, so they are
/// shown only for the kinds of error whose detail is a name from the template's text.
fn explain(error: &Error, template: &Template, data: &Data) -> TemplateError {
    let source = std::error::Error::source(error);
    if let Some(plain) = source.and_then(|source| source.downcast_ref::<Plain>()) {
        return TemplateError::new(plain);
    }
    let kind = error.kind();
    // `map` and `select` take a name as an argument, which may be a value. They give no detail.
    let unknown = error.detail().map_or_else(|| kind.to_string(), str::to_owned);
    match kind {
        ErrorKind::UndefinedError => {
            let names = Vec::from_iter(undefined_names(error, template, data));
            let which = if names.is_empty() { "a name" } else { &names.join(" or ") };
            TemplateError::new(format!("{which} is not defined"))
                .fix(format!("use one of the keys {}", data::listed(data)))
        }
        ErrorKind::UnknownFilter => TemplateError::new(unknown).fix(
            "use one of Jinja's filters, or b64encode, b64decode, tojson, fromjson or urlencode",
        ),
        ErrorKind::UnknownTest => {
            TemplateError::new(unknown).fix("use one of Jinja's tests, such as defined")
        }
        ErrorKind::UnknownFunction => TemplateError::new(format!("function {unknown}"))
            .fix("a filter is applied as {{ key | filter }}"),
        ErrorKind::OutOfFuel => {
            TemplateError::new(format!("it takes over the limit of {STEP_LIMIT} steps"))
        }
        _ => {
            let is_used = |key: &str| template.source().contains(&format!(" {key}"));
            let key = data.keys().find(|key| key.contains(['-', '.']) && is_used(key));
            let fix = key.map(|key| format!("write that key as {ALL_KEYS}[\"{key}\"]"));
            TemplateError { cause: kind.to_string(), fix }
        }
    }
}

/// The variables on the line of `error` that are neither keys nor built in. MiniJinja does not say
/// which of them it failed on.
fn undefined_names(error: &Error, template: &Template, data: &Data) -> BTreeSet<String> {
    let line = error.line().and_then(|line| template.source().lines().nth(line.saturating_sub(1)));
    let words = line.unwrap_or_default().split(|c: char| !c.is_alphanumeric() && c != '_');
    let words = BTreeSet::from_iter(words);
    let built_in = template.new_state();
    let undefined = |path: &str| {
        let name = match Vec::from_iter(path.split('.'))[..] {
            [ALL_KEYS, key, ..] if !data.contains_key(ALL_KEYS) => key,
            [ALL_KEYS] | [] => return None,
            [name, ..] => name,
        };
        let is_defined = data.contains_key(name) || built_in.lookup(name).is_some();
        (words.contains(name) && !is_defined).then(|| name.to_owned())
    };
    template.undeclared_variables(true).iter().filter_map(|path| undefined(path)).collect()
}

/// Whether a tag has `.key` or `$variable`, as the Go templates of other operators do.
fn looks_like_go(source: &str) -> bool {
    let tags = source.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    tags.flat_map(str::split_whitespace).any(|word| word.starts_with(['.', '$']))
}

/// MiniJinja writes only text, so values that are not UTF-8 are put aside in `binary`.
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
                "line 2: pasword is not defined; use one of the keys [blob, config, password, tls.crt]",
            ),
            ("{{ pasword | urlencode }}", ": pasword is not defined"),
            ("{{ pasword | b64encode }}", ": pasword is not defined"),
            ("{{ pasword | upper }}", ": pasword is not defined"),
            ("{{ 'a' ~ pasword }}", ": pasword is not defined"),
            ("{{ {'p': [pasword]} | tojson }}", ": pasword is not defined"),
            ("{{ [password, pasword] | join(':') }}", ": pasword is not defined"),
            ("{{ '%s' | format(data.pasword) }}", ": pasword is not defined"),
            ("{{ {'p': pasword} }}", ": pasword is not defined"),
            ("{{ password", "line 1: unexpected end of input"),
            ("{{ password | int }}", "invalid operation"),
            ("{{ [1] | map(password) | list }}", "unknown filter"),
            ("{{ [1] | select(password) | list }}", "unknown test"),
            ("{{ data[password] }}", ": a name is not defined"),
            ("{{ other | default(1) }}\n{{ range(1)[0] ~ pasword }}", "2: pasword is not defined"),
            (
                "{{ password | b64enc }}",
                "filter b64enc is unknown; use one of Jinja's filters, or b64encode",
            ),
            ("{{ password is strong }}", "test strong is unknown; use"),
            (
                "{{ toJson(password) }}",
                "function toJson is unknown; a filter is applied as {{ key | filter }}",
            ),
            ("{{ .password }}", "unexpected `.`; templates are Jinja, not Go"),
            ("{{- range $key := . }}", "templates are Jinja, not Go"),
            ("{{ password | }} .", "; correct the Jinja syntax"),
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
            let error = Problem::from(render(template, &sample()).expect_err(template)).to_string();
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
        let error = Problem::from(error).to_string();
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
