use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::error::Error;

fn tree(text: &str) -> Node {
    parse(text).unwrap().unwrap().0
}

fn patch(text: &str, wanted: &Node) -> Result<String, Error> {
    let document = Document::read(text.to_owned(), &mut Default::default())
        .map_err(|parse_error| Error::new(parse_error.cause))?;
    document.patch(wanted).map(String::from)
}

/// Each case is a document, the data that it is to hold, and the text that then results.
#[test]
fn only_what_differs_is_written() {
    for (before, data, after) in [
        ("# top\na:   1   # one\n\nb: x\n", "{a: 2, b: x}", "# top\na:   2   # one\n\nb: x\n"),
        ("a: 'x'\nb: \"x\"\n", "{a: it's, b: z}", "a: 'it''s'\nb: \"z\"\n"),
        ("a: 40G\n", "{a: 60G}", "a: 60G\n"),
        ("a: x\n", "{a: 'no'}", "a: \"no\"\n"),
        (
            "a:\n    b: 1\n# c\nc: 2\n",
            "{a: {b: 1, d: [e]}, c: 2}",
            "a:\n    b: 1\n    d:\n    - e\n# c\nc: 2\n",
        ),
        ("a: 1\nb:\n  c: 2\nd: 3\n", "{a: 1, d: 3}", "a: 1\nd: 3\n"),
        ("l:\n  - a # first\n  - c\n", "{l: [z, a, c]}", "l:\n  - z\n  - a # first\n  - c\n"),
        ("l:\n- a: 1\n  b: 2\n- c\n", "{l: [{b: 2}, c]}", "l:\n- b: 2\n- c\n"),
        ("a: {} # none\nb: [1, 2]\n", "{a: {k: v}, b: [1]}", "a: # none\n  k: v\nb: [1]\n"),
        ("a:\nb: ~\n", "{a: 1, b: null}", "a: 1\nb: ~\n"),
        (
            "a: |\n  x\n  y\n\nb: 1\n",
            "{a: \"z\\nw\\n\", c: 2, b: 1}",
            "a: |\n  z\n  w\nc: 2\n\nb: 1\n",
        ),
        ("---\né: ü # ö\nm: 0644\n", "{é: u, m: 420}", "---\né: u # ö\nm: 0644\n"),
        (
            "a: &x {k: 1}\nb: *x\nc: 1\n",
            "{a: {k: 1}, b: {k: 1}, c: 2}",
            "a: &x {k: 1}\nb: *x\nc: 2\n",
        ),
    ] {
        assert_eq!(patch(before, &tree(data)).as_deref(), Ok(after), "{before:?}");
    }
}

#[test]
fn what_is_shared_is_not_edited() {
    let error = patch("a: &x\n  k: 1\nb: *x\n", &tree("{a: {k: 2}, b: {k: 1}}")).unwrap_err();
    assert!(error.to_string().contains("anchor"), "{error}");
}

#[test]
fn a_parse_error_has_its_line() {
    let bomb = (1..9).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    for (text, line, cause) in [
        ("a: 1\nb: c: d\n".to_owned(), 2, ""),
        ("a: 1\n\na: 2\n".to_owned(), 3, "given twice"),
        (format!("a: {}{}\n", "[".repeat(130), "]".repeat(130)), 1, "limit of 128"),
        (format!("a0: &a0 x\n{}", bomb.collect::<String>()), 7, "aliases expand"),
    ] {
        let parse_error = parse(&text).err().unwrap();
        assert!(
            parse_error.line == line && parse_error.cause.contains(cause),
            "{text}: {parse_error:?}"
        );
    }
}

const PIECES: [&str; 16] = [
    "a: ", "\nb: ", "\né:", "\n  a: ", "\n- ", "- ", "\n? é", "é", "[é: 1]", "{a}", "|\n  é",
    " # é", "&x ", "*x", "!t ", "'é\n  '",
];

fn any_node() -> impl Strategy<Value = Node> {
    let texts =
        ["a", "no", "1", "", "a: b", "- x", "é #", "x\ny\n", " x\n\n", "a\n\n# b", "it's", "a:b"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        (-1..3_i128).prop_map(Value::Integer),
        prop::sample::select(texts.to_vec()).prop_map(Value::from),
    ];
    let noted =
        |(value, noted): (Value, bool)| Node { note: noted.then(|| "n".into()), ..value.into() };
    (leaf, prop::bool::weighted(0.2)).prop_map(noted).prop_recursive(3, 24, 3, |inner| {
        let list =
            prop::collection::vec(inner.clone(), 0..4).prop_map(|items| Value::List(items).into());
        prop_oneof![list, any_map(inner, 0)]
    })
}

fn any_map(values: impl Strategy<Value = Node>, least: usize) -> impl Strategy<Value = Node> {
    let names = prop::sample::select(vec!["a", "b", "y", "c d"]).prop_map(str::to_owned);
    prop::collection::vec((names, values), least..4)
        .prop_map(|fields| Value::Map(fields.into_iter().collect()).into())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn odd_text_is_edited_faithfully_or_refused(
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 1..9),
        new in any_map(any_node(), 1),
    ) {
        if let Ok(patched) = patch(&format!("{}\n", pieces.concat()), &new) {
            prop_assert_eq!(tree(&patched), new);
        }
    }

    #[test]
    fn any_tree_becomes_any_other(old in any_map(any_node(), 1), new in any_map(any_node(), 1)) {
        let text = format!("# top\nkept:  'as it is' # here\n{}# end\n", emit(&old));
        let with_kept = |mut node: Node| {
            node.field("kept", IfMissing::Create).unwrap().value = "as it is".into();
            node
        };
        prop_assert_eq!(patch(&text, &with_kept(old)), Ok(text.clone()));
        let patched = patch(&text, &with_kept(new.clone())).map_err(|error| TestCaseError::fail(format!("{error}\n{text}\n{}", emit(&new))))?;
        prop_assert!(patched.starts_with("# top\nkept:  'as it is' # here\n") && patched.ends_with("# end\n"));
        // Read with other code than the editor checks itself with.
        let other = lanyard_document::Document::parse(patched.as_bytes()).unwrap();
        prop_assert_eq!(other.decode::<serde_json::Value>().unwrap(), with_kept(new).json());
    }
}
