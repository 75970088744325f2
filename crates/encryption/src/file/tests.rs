use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::key::{Cipher, Kms, KmsVersion, LocalKey};
use crate::resource::{Resource, Selector};

/// 32 bytes, in letters alone so that it could pass for a name.
const SECRET: &str = "SECRETSECRETSECRETSECRETSECRETSECRETSECRETA=";
const HEADER: &str = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n";
const AES: &str = "{aescbc: {keys: [{name: a, secret: $KEY}]}}";
const IDENTITY: &str = "{identity: {}}";

/// A file with an entry for each pair of lists.
fn file(entries: &[(&str, &str)]) -> String {
    let entries = entries.iter().map(|(names, providers)| {
        format!("- resources: [{names}]\n  providers: [{providers}]\n").replace("$KEY", SECRET)
    });
    format!("{HEADER}resources:\n{}", entries.collect::<String>())
}

fn providers(list: &str) -> String {
    file(&[("secrets", list)])
}

fn kms(fields: &str) -> String {
    providers(&format!("{{kms: {{name: a, endpoint: 'unix:///a', {fields}}}}}"))
}

fn local(cipher: Cipher, name: &str) -> Key {
    Key::Local(LocalKey { cipher, name: name.into(), secret: vec![0; 32].into() })
}

#[test]
fn a_parsed_file_keeps_its_text_and_shows_no_key() {
    let text =
        format!("# Ours.\n{}", providers(&format!("{AES}, {IDENTITY}"))).replace('\n', "\r\n");
    let parsed = Configuration::parse(format!("\u{feff}{text}").as_bytes()).unwrap();
    assert_eq!(parsed.text(), text);
    let labels = parsed.entries()[0].keys.iter().map(|key| key.label().to_string());
    assert_eq!(labels.collect::<Vec<_>>(), ["aescbc:a", "identity"]);
    assert!(!format!("{parsed:?}").contains("SECRET"));
}

#[test]
fn written_text_is_fixed() {
    let plugin = Kms {
        version: KmsVersion::V1,
        name: "vault".into(),
        endpoint: "unix:///run/kms.sock".into(),
        timeout: Some(Duration::from_millis(1500)),
        cache_size: Some(-1),
    };
    let keys = vec![
        local(Cipher::AesCbc, "on"),
        local(Cipher::AesCbc, "1"),
        Key::Kms(plugin),
        Key::Identity,
    ];
    let written = Configuration::new(vec![Entry { selectors: vec![Selector::All], keys }]).unwrap();
    let expected = r#"resources:
- resources:
  - "*.*"
  providers:
  - aescbc:
      keys:
      - name: "on"
        secret: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=
      - name: "1"
        secret: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=
  - kms:
      apiVersion: v1
      name: vault
      endpoint: unix:///run/kms.sock
      timeout: 1500ms
      cachesize: -1
  - identity: {}
"#;
    assert_eq!(written.text(), format!("{HEADER}{expected}"));
}

#[test]
fn entries_are_judged_before_they_are_written() {
    let new = |selector, keys| {
        Configuration::new(vec![Entry { selectors: vec![selector], keys }]).unwrap_err().to_string()
    };
    assert!(Configuration::new(Vec::new()).is_err());
    assert!(
        new(Selector::All, Vec::new()).starts_with("resources[0].providers: the list is empty")
    );
    let namesakes = ["a", "a'"].map(crate::fixture::key);
    assert!(new(Selector::All, namesakes.into()).contains("an earlier key"));
    assert!(new(Selector::Exact(Resource::new("", "a.b")), vec![Key::Identity]).contains("a dot"));
}

#[test]
fn legitimate_oddities_are_accepted() {
    let other = AES.replace("$KEY", "AAAAAAAAAAAAAAAAAAAAAA==");
    let cases = [
        providers(&format!("{AES}, {}", AES.replace("aescbc", "aesgcm"))),
        providers(&format!("{IDENTITY}, {IDENTITY}")),
        providers("{identity: {}, aescbc: null}"),
        providers(&AES.replace("$KEY", "\"AAAAAAAAAAAA\\nAAAAAAAAAB==\\n\"")),
        file(&[("secrets", AES), ("configmaps", &other)]),
        file(&[("secrets", AES), ("'*.'", &other), ("'*.*'", AES)]),
        file(&[("configmaps", IDENTITY), ("secrets, configmaps", AES)]),
        file(&[("secrets", &format!("&a {AES}")), ("pods", "*a")]),
        providers(AES).replace(HEADER, "apiVersion: v1\nkind: EncryptionConfig\n"),
        kms("cachesize: -1, timeout: 1m0.5s"),
    ];
    for text in cases {
        assert_eq!(Configuration::parse(text.as_bytes()).err(), None, "{text}");
    }
}

#[test]
fn a_file_in_force_need_not_meet_the_rules_for_a_new_one() {
    let plugin = "{kms: {name: 'a:b', endpoint: 'unix://run/a'}}";
    let named = |name| AES.replace("name: a", &format!("name: '{name}'"));
    for text in [
        providers(&format!("{}, {AES}", named("a-2030-01-01T00:00:00Z"))),
        providers(&format!("{AES}, {AES}")),
        providers(&format!("{{<<: {AES}}}")),
        format!("{}---\nnote: more\n", providers(AES)),
        file(&[("secrets, 'config maps'", AES)]),
        file(&[("secrets", plugin), ("pods", plugin)]),
    ] {
        assert!(Configuration::parse(text.as_bytes()).is_err(), "{text}");
        let installed = Configuration::parse_installed(text.as_bytes()).unwrap();
        assert!(installed.text() == text && installed.require_strict().is_err(), "{text}");
        let layout = crate::layout::Layout::from(&installed);
        assert!(layout.compose().is_some(), "its keys cannot be carried over: {text}");
    }
    for text in [
        providers(&format!("{AES}, {}", AES.replace("$KEY", "AAAAAAAAAAAAAAAAAAAAAA=="))),
        providers(&format!("{AES}, {}", named("a:b"))),
        providers(&plugin.replace("name:", "apiVersion: v2, name:")),
        file(&[("secrets", plugin), ("pods", &plugin.replace("run/a", "run/b"))]),
        file(&[("Secrets", AES)]),
    ] {
        assert!(Configuration::parse_installed(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn a_refusal_says_where_and_why_and_holds_no_key() {
    let aes = |from, to| providers(&AES.replace(from, to));
    let block = |keys: &str| {
        format!(
            "{HEADER}resources:\n- resources: [secrets]\n  providers:\n  - aescbc:\n      keys:\n{keys}"
        )
    };
    let plugin = "{kms: {name: a, endpoint: 'unix:///a'}}";
    let cases = [
        (SECRET.to_owned(), "line 1, column 1: expected a mapping"),
        (providers(AES).replace("/v1", "/v2"), "line 1, column 13: apiVersion: expected"),
        (providers(AES).replace("kind", "kinds"), "kind: expected EncryptionConfiguration"),
        (file(&[]), "resources: the list is empty"),
        (file(&[("", AES)]), "resources[0].resources: the list is empty"),
        (file(&[("$KEY", AES)]), "line 4, column 15: resources[0].resources[0]: no resource"),
        (file(&[("secrets, secrets.", AES)]), "twice in one list"),
        (file(&[("secrets, '*.'", AES)]), "resources[1]: a wildcard shares"),
        (file(&[("'*.*'", AES), ("secrets", AES)]), "masks"),
        (file(&[("'*.apps'", AES), ("'*.apps'", IDENTITY)]), "masks"),
        (file(&[("secrets", AES), ("pods, secrets", AES)]), "an earlier key"),
        (file(&[("secrets", plugin), ("pods", plugin)]), "an earlier KMS provider"),
        (providers(&format!("{AES}, {AES}")), "providers[1].aescbc.keys[0].name: an earlier key"),
        (providers("{identity: null}"), "no provider"),
        (providers("{identity: {a: $KEY}}"), "unknown field a"),
        (providers("{aescbc: $KEY}"), "aescbc: expected a mapping"),
        (providers("{aescbc: {keys: [$KEY]}}"), "keys[0]: expected a mapping"),
        (providers("{aescbc: {keys: [[a, $KEY]]}}"), "keys[0]: expected a mapping"),
        (aes("{aescbc", "{identity: {}, aescbc"), "providers[0]: this item has several providers"),
        (aes("a, secret: $KEY", "$KEY, secret: a"), "secret: this is not standard base64"),
        (aes("secret: ", "secret:"), "unknown field (name withheld)"),
        (aes("secret: ", "secret: a, secret: "), "secret is given twice"),
        (aes("$KEY", "$KEY="), "not standard base64"),
        (aes("$KEY", "SECRETSECRET"), "the key has 9 bytes and aescbc needs 16, 24 or 32"),
        (aes("$KEY", "*$KEY"), "no anchor"),
        (aes("name: a", "name: ''"), "the name is empty"),
        (aes("name: a", "name: 'a:$KEY'"), "a colon"),
        (aes("name: a", "name: no"), "put it in quotes"),
        (aes("name: a", "name: 0x10"), "put it in quotes"),
        (aes("aescbc", "secretbox").replace(SECRET, &SECRET[..32]), "secretbox needs 32"),
        (block(&format!("      - name: a\n          secret: {SECRET}")), "line 9, "),
        (block(&format!("      - name: a\n      secret: {SECRET}")), "the field secret is missing"),
        (block(&format!("      - name: a\n        secret: '{SECRET}")), "neither JSON nor YAML"),
        (format!("{0}---\n{0}", providers(AES)), "a second document"),
        (kms("apiVersion: $KEY"), "apiVersion: expected v2 or v1"),
        (kms("apiVersion: v2, cachesize: 1"), "cachesize: v2 has no"),
        (kms("cachesize: 0"), "zero is refused"),
        (kms("cachesize: $KEY"), "expected a whole number"),
        (kms("timeout: $KEY"), "timeout: expected a duration"),
        (kms("").replace("///a", "//run/a"), "three slashes"),
    ];
    for (text, expected) in cases {
        let error = Configuration::parse(text.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(expected), "{text}\n{error}");
        assert!(!format!("{error} {error:?}").contains("SECRET"), "{error}");
    }
}

#[test]
fn no_slip_of_one_character_shows_a_key() {
    let entries = Configuration::parse(providers(AES).as_bytes()).unwrap().entries().to_vec();
    let text = Configuration::new(entries).unwrap().text().to_owned();
    for at in 0..text.len() {
        for slip in ["", " ", "\n", ": ", "\"", "- ", "*", "!", "{", "\n        "] {
            let slipped = format!("{}{slip}{}", &text[..at], &text[at + 1..]);
            let error = Configuration::parse(slipped.as_bytes()).err();
            assert!(!format!("{error:?}").contains("SECRET"), "{error:?}");
        }
    }
}

#[test]
fn selectors_follow_the_api_servers_rules() {
    for name in ["secrets", "deployments.apps", "a.b.example.com", "*.", "*.apps", "*.*", "events"]
    {
        assert_eq!(name.parse::<Selector>().unwrap().to_string(), name);
    }
    let refused = "|*|Secrets|secrets.*|*.events.k8s.io|a.extensions|apiserveripinfo|.apps|a b|s*";
    for name in refused.split('|') {
        assert!(name.parse::<Selector>().is_err(), "{name}");
    }
}

#[test]
fn a_timeout_is_a_go_duration_above_zero() {
    for (text, millis) in [("3s", 3000), ("1m30s", 90_000), (".5s", 500), ("+1.h", 3_600_000)] {
        assert_eq!(read::parse_timeout(text), Some(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "3", "0s", "-1s", "3 s", "1d", "s", ".s", "1.2.3s", "3sec", "9999999h"] {
        assert_eq!(read::parse_timeout(text), None, "{text}");
    }
}

fn key() -> impl Strategy<Value = Key> {
    let name = "[^:\\p{Cc}]{1,6}|[yn~]|off|null|[0-9][0-9ex_.]{0,3}";
    let cipher = prop::sample::select(Cipher::ALL.to_vec());
    let local = (cipher, name, any::<[u8; 32]>()).prop_map(|(cipher, name, secret)| {
        Key::Local(LocalKey { cipher, name, secret: secret.to_vec().into() })
    });
    let numbers = (prop::option::of(1..u64::MAX / 2), prop::option::of(1..i32::MAX));
    let kms = (name, "unix:///[a-z@ ]{1,5}", numbers).prop_map(|(name, endpoint, numbers)| {
        let (timeout, cache_size) = (numbers.0.map(Duration::from_nanos), numbers.1);
        let version = if cache_size.is_some() { KmsVersion::V1 } else { KmsVersion::V2 };
        Key::Kms(Kms { version, name, endpoint, timeout, cache_size })
    });
    prop_oneof![1 => Just(Key::Identity), 4 => local, 1 => kms]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(
        lists in prop::collection::vec(prop::collection::vec(key(), 1..5), 1..4),
    ) {
        let labels: Vec<_> = lists.iter().flatten().filter(|key| **key != Key::Identity).collect();
        let names = labels.iter().map(|key| key.label().to_string().replace("kms-v1", "kms"));
        prop_assume!(names.collect::<std::collections::BTreeSet<_>>().len() == labels.len());
        let selectors = [["secrets", "no"], ["*.", "1.apps"], ["*.apps", "*.batch"]];
        let entries: Vec<_> = std::iter::zip(selectors, lists)
            .map(|(names, keys)| Entry { selectors: names.map(|name| name.parse().unwrap()).into(), keys })
            .collect();
        let written = Configuration::new(entries.clone()).unwrap();
        let parsed = Configuration::parse(written.text().as_bytes()).unwrap();
        prop_assert_eq!(parsed.entries(), entries);
    }
}
