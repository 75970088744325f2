use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Sample {
    name: String,
    #[serde(default)]
    ports: Vec<u16>,
}

fn value(text: &str) -> Result<Value, Error> {
    Document::parse(text.as_bytes())?.decode()
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let yaml = "# é\nname: a # b\nports:\n- 1\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{yaml}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let variants = [
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into_bytes(),
        format!("---\n{yaml}---\n").into_bytes(),
        format!("{yaml}...\n").into_bytes(),
        b"\t{\n\t\"name\":\"\\u0061\",\n\t\"ports\"\n:[1]}".to_vec(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in variants {
        let document = Document::parse(&bytes).unwrap();
        assert_eq!(document.decode(), Ok(Sample { name: "a".into(), ports: vec![1] }));
        assert_eq!(document.check_portable(), Ok(()));
        assert!(!document.text().contains('\u{feff}'));
    }
}

#[test]
fn unquoted_words_mean_what_they_mean_to_kubernetes() {
    let words = "[on, N, 010, 0x1f, -1_000, 1e3, 08, ~, 'on', !!str 1, 1:30, 2024-01-02, +inf, oN]";
    let meanings = json!([
        true,
        false,
        8,
        31,
        -1000,
        1e3,
        8.0,
        null,
        "on",
        "1",
        "1:30",
        "2024-01-02",
        "+inf",
        "oN"
    ]);
    assert_eq!(value(words), Ok(meanings));
}

#[test]
fn a_merge_yields_to_later_fields_and_earlier_sources() {
    let merged = value("- &a {p: 1, q: 1}\n- &b {p: 2, r: 2}\n- {<<: [*a, *b], q: 3}").unwrap();
    assert_eq!(merged[2], json!({"p": 1, "q": 3, "r": 2}));
}

#[test]
fn a_mistake_is_located_and_not_quoted() {
    let cases = [
        ("# nothing\n", "it is empty"),
        ("hunter2", "line 1, column 1: expected a mapping, found text"),
        ("[hunter2]", "line 1, column 1: expected a mapping, found a list"),
        ("name: a\nports: [1, hunter2]", "line 2, column 12: ports[1]: expected a whole number"),
        ("name: a\nports: [70000]", "line 2, column 9: ports[0]: expected a whole number from"),
        ("name: 70000", "name: expected a string, found a number; put it in quotes"),
        ("name: a\nprots: []", "line 2, column 1: unknown field prots; the fields here are name,"),
        ("name: a\nk8s.io/part-of: b", "line 2, column 1: unknown field k8s.io/part-of"),
        ("name: a\nhunter2: b", "line 2, column 1: unknown field (name withheld)"),
        ("ports: []", "line 1, column 1: the field name is missing"),
        ("name: a\n'name': hunter2", "line 2, column 1: the field name is given twice"),
        (r#"{"name": "a", "name": "hunter2"}"#, "line 1, column 15: the field name is given twice"),
        ("name: a\n<<: {name: hunter2}", "line 2, column 1: the field name is given twice"),
        ("name: a\n---\nname: hunter2", "line 3, column 1: a second document"),
        ("name: a\n  ports: hunter2", "check the indentation"),
        ("name: *hunter2", "line 1, column 7: this is neither JSON nor YAML: an alias has no"),
        ("```yaml\nname: hunter2\n```", "Markdown fence"),
        ("name:\u{a0}hunter2\nports: []", "no-break space"),
        ("// hunter2\n{\n\"name\": \"a\"}", "JSON has no comments"),
        (
            "{\"name\": \"a\",\n// hunter2\n\"ports\": []}",
            "line 2, column 1: this is not a comment",
        ),
        ("name: a\nports: [/* hunter2 */ 1]", "line 2, column 9: this is not a comment"),
        ("name: !hunter2 a", "tags are not supported"),
        ("name: &a [*a]", "inside its own anchor"),
        ("name: a\0hunter2", "line 1, column 8: this is not Unicode"),
        (
            "{\"name\":\n\"hunter2\"",
            "line 2, column 9: a file that opens with a brace must be JSON",
        ),
    ];
    for (text, expected) in cases {
        let decoded =
            Document::parse(text.as_bytes()).and_then(|document| document.decode::<Sample>());
        let error = decoded.unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
        assert!(!error.contains("hunter2") && !error.contains("70000"), "{error}");
    }
    let latin = Document::parse(b"name: a\n# caf\xe9").err().unwrap();
    assert!(latin.to_string().starts_with("line 2, column 6: this is not Unicode"), "{latin}");
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let nested = |depth, core| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(value(&nested(128, "")).is_ok());
    let through_alias = format!("- &a {}\n- {}", nested(100, ""), nested(100, "*a"));
    for text in [nested(129, ""), nested(100_000, ""), through_alias] {
        assert!(value(&text).unwrap_err().to_string().contains("more than 128 deep"));
    }
    let doubling = (0..40).map(|n| format!("- &a{} [*a{n}, *a{n}]\n", n + 1));
    let error = value(&format!("- &a0 x\n{}", doubling.collect::<String>())).unwrap_err();
    assert!(error.to_string().contains("aliases expand"), "{error}");
}

#[test]
fn what_kubernetes_reads_differently_is_readable_but_not_portable() {
    let cases = [
        ("{\"a\": 1} # b", "must be JSON"),
        ("{a: 1}", "must be JSON"),
        ("a: 1 # b\u{2028}c: 2", "line 1, column 9: Kubernetes may misread this invisible"),
        ("a: 1\r\n\t\r\nb: 2", "line 2, column 1: Kubernetes refuses some tabs"),
        ("%YAML 1.2\n---\na: 1", "directives"),
        ("...\na: 1", "end marker"),
        ("a: &b.c 1", "anchor"),
        ("a: [b?c]", "between brackets"),
        ("a: \"b\\/c\"", "escape"),
        ("<<: {a: 1}", "merge"),
    ];
    for (text, expected) in cases {
        let error = Document::parse(text.as_bytes()).unwrap().check_portable().unwrap_err();
        assert!(error.to_string().contains(expected), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn quoted_text_reads_back(text in "(?s).{0,8}|[yYnN~]|o(n|ff)|null|[0-9a-fx_.:+-]{1,5}") {
        prop_assert_eq!(value(&format!("a: {}\n", quote(&text))), Ok(json!({"a": text})));
    }
}

#[test]
fn an_installed_file_is_read_as_kubernetes_reads_it() {
    let read = |text: &str| {
        let document = Document::parse_installed(text.as_bytes())?;
        document.check_portable()?;
        Ok::<_, Error>(document.decode::<serde_json::Value>()?["a"].clone())
    };
    for text in ["a: 1\n---\na: 2\n", "<<: {a: 1}\n", "a: \t1\t# note\n"] {
        assert_eq!(read(text), Ok(1.into()), "{text}");
        let given = Document::parse(text.as_bytes()).and_then(|document| document.check_portable());
        assert!(given.is_err(), "{text}");
    }
    for text in ["a:\n-\t1\n", "a: 1\n\t\n", "a: 1\na: 2\n", "a: 1 # \u{2028}b: 2\n"] {
        assert!(read(text).is_err(), "{text}");
    }
}

#[test]
fn a_stored_value_is_utf8_and_nothing_else() {
    assert_eq!(utf8("é".as_bytes()), Ok("é"));
    assert_eq!(utf8("\u{feff}é".as_bytes()).unwrap_err().cause, "starts with a byte order mark");
    assert!(utf8(b"\xff\xfea\0").is_err());
}
