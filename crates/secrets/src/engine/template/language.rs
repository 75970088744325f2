//! The template language. No I/O, and no bound on memory: that is the child process's job.

mod error;
mod explain;
mod mentions;
mod variables;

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

pub use self::error::TemplateError;
use self::error::{Plain, STEP_LIMIT};
use self::explain::{FailedRender, bare_cluster, syntax_error};
use self::variables::{Variables, value_of};
use crate::data::Data;
use crate::engine::per_cluster::{CLUSTER_VARIABLE, ClusterFacts};

/// A template for each key.
pub type Templates = BTreeMap<String, String>;

/// What RFC 3986 reserves anywhere, so that a value is safe in every part of a URL.
const URL_RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn render(
    source: &str,
    data: &Data,
    cluster: Option<&ClusterFacts>,
) -> Result<Vec<u8>, TemplateError> {
    let binary = Arc::new(Mutex::new(Vec::new()));
    let environment = environment(binary.clone());
    let template =
        environment.template_from_str(source).map_err(|error| syntax_error(&error, source))?;
    let variables = Variables::new(data, cluster);
    // The facts are only those that some template or path names, so the whole would be incomplete.
    if variables.cluster.is_some() && template.undeclared_variables(true).contains(CLUSTER_VARIABLE)
    {
        return Err(bare_cluster());
    }
    let text = template
        .render(variables.context())
        .map_err(|error| FailedRender::new(&error, &template, variables).explain())?;
    match &mut binary.lock()[..] {
        [] => Ok(text.into_bytes()),
        [bytes] if text.is_empty() => Ok(std::mem::take(bytes)),
        _ => Err(TemplateError::new("a value that is not UTF-8 must be the whole output")
            .fix("or pass it through b64encode")),
    }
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
    use lanyard_runtime::{Problem, Reason};
    use proptest::prelude::*;

    use super::*;
    use crate::data::tests::{data, seeded};

    fn render(source: &str, data: &Data) -> Result<Vec<u8>, TemplateError> {
        super::render(source, data, None)
    }

    fn render_for_east(source: &str, data: &Data) -> Result<String, Problem> {
        let labels = [("region", "eu"), ("example.com/zone", "b")];
        let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let east = ClusterFacts { name: Some("east".to_owned()), labels };
        Ok(String::from_utf8(super::render(source, data, Some(&east))?).unwrap())
    }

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
            ("{{ '%s' | format(data.pasword) }}", ": data.pasword is not defined"),
            ("{{ data['tls.key'] }}", ": data['tls.key'] is not defined"),
            ("{{ pasword + 'a' }}", ": pasword is not defined"),
            ("{{ pasword[:3] }}", ": pasword is not defined"),
            ("{{ other | default(1) ~ pasword }}", ": pasword is not defined"),
            ("{% if pasword %}{% endif %}", ": pasword is not defined"),
            ("{% set p = pasword %}\n{{ p }}", "2: pasword is not defined"),
            ("{{ (config | fromjson).prot }}", ": .prot is not defined"),
            ("{% set c = config | fromjson %}{{ c.prot }}", ": c.prot is not defined"),
            ("{{ tls.crt }}", r#"tls is not defined; write that key as data["tls.crt"]"#),
            ("{{ cluster }}", ": cluster is not defined; write cluster.name or"),
            (
                "{{ cluster.label.region }}",
                "cluster.label.region is not defined; cluster has only name and labels",
            ),
            ("{{ password + 1 }}", "invalid operation with password"),
            ("{{ password.lower() }}", "no method named lower"),
            ("{{ password is divisibleby }}", "missing argument in test divisibleby"),
            ("{{ range(password) }}", "in function range"),
            ("{{ {'p': pasword} }}", ": pasword is not defined"),
            ("{{ password", "line 1: unexpected end of input"),
            ("{{ password | int }}", "invalid operation in filter int"),
            ("{{ [1] | map(password) | list }}", "unknown filter in filter map"),
            ("{{ [1] | select(password) | list }}", "unknown test in filter select"),
            ("{{ data[password] }}", ": an entry of data is not defined"),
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
    fn the_cluster_is_no_key_and_gives_way_to_one() {
        let cases = [
            ("{{ cluster.name }}.{{ cluster.labels.region }}", "east.eu"),
            ("{{ cluster.labels['example.com/zone'] }}", "b"),
            ("{{ cluster.labels.tier | default('none') }}", "none"),
            ("{{ cluster.labels | length }} {{ data | length }}", "2 4"),
        ];
        for (template, expected) in cases {
            assert_eq!(render_for_east(template, &sample()).unwrap(), expected, "{template}");
        }
        let own = data(&[("cluster", "own")]);
        assert_eq!(render_for_east("{{ cluster }}", &own).unwrap(), "own");
        let hidden = render_for_east("{{ cluster.labels.tier }}", &own).unwrap_err();
        assert_eq!(hidden.reason, Reason::TemplateFailed);
        assert!(hidden.to_string().contains("rename that key"), "{hidden}");
    }

    #[test]
    fn a_missing_label_is_told_from_a_mistake_in_the_template() {
        use Reason::{ClusterLabelMissing, TemplateFailed};
        let cases = [
            ("{{ cluster.labels.tier }}", ClusterLabelMissing, "no label tier;"),
            ("{{ cluster.labels['a/b'] | upper }}", ClusterLabelMissing, "no label a/b;"),
            ("{{ cluster.labels.tier + 'a' }}", ClusterLabelMissing, "no label tier;"),
            ("{% if cluster.labels.tier == 'a' %}{% endif %}", ClusterLabelMissing, "label tier;"),
            ("{% set t = cluster.labels.tier %}{{ t }}", ClusterLabelMissing, "no label tier;"),
            (
                "{{ a if a is defined else cluster.labels.tier }}",
                ClusterLabelMissing,
                "label tier;",
            ),
            ("{{ cluster.labels.tier | default(pasword) }}", TemplateFailed, ": pasword is not"),
            ("{{ cluster.labels.my-zone }}", TemplateFailed, r#"cluster.labels["KEY"]"#),
            ("{{ cluster.labels[password] }}", TemplateFailed, "an entry of cluster.labels is"),
            ("{{ cluster.nme }}", TemplateFailed, "cluster.nme is not defined"),
            ("{{ cluster | tojson }}", TemplateFailed, "cluster cannot be used as a whole"),
        ];
        for (template, reason, words) in cases {
            let problem = render_for_east(template, &sample()).expect_err(template);
            let message = problem.to_string();
            assert_eq!(problem.reason, reason, "{template}: {message}");
            assert!(
                message.contains(words) && !message.contains("hunter2"),
                "{template}: {message}"
            );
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
