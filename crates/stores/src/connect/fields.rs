//! The fields, URLs and files of a 1Password item as one list. No I/O.

use secrecy::{ExposeSecret, SecretString};

use super::wire::FullItem;
use crate::item::Fields;
use crate::value::Value;

/// `files` holds the contents of `item.files`, in order.
///
/// For one name a field beats a URL, which beats a file. Among fields the last wins, among URLs the
/// last primary one, and among files the first; so entries are listed from weakest to strongest.
pub fn ranked(item: &FullItem, files: Vec<Value>) -> Fields {
    let text = |value: &Option<SecretString>| {
        Value::from(value.as_ref().map_or("", ExposeSecret::expose_secret))
    };
    let files = item.files.iter().map(|file| &file.name).zip(files).rev();
    let (primary, other): (Vec<_>, Vec<_>) =
        item.urls.iter().partition(|url| url.primary == Some(true));
    let urls = other.into_iter().chain(primary).map(|url| (&url.label, text(&url.href)));
    let fields = item.fields.iter().map(|field| (&field.label, text(&field.value)));

    let entries = files.chain(urls).chain(fields).filter_map(|(label, value)| {
        // URLs often have no label, which is not worth a warning.
        let label = label.clone().filter(|label| !label.is_empty())?;
        Some((label, Some(value).filter(|value| value.size() > 0)))
    });
    Fields::Ranked(entries.collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn entries_keep_their_labels_and_run_from_weakest_to_strongest() {
        let field = |label, value| json!({"label": label, "value": value});
        let url = |label, href, primary| json!({"label": label, "href": href, "primary": primary});
        let file = |name| json!({"id": "f", "name": name});
        let item = json!({
            "fields": [field("a b", "first field"), field("a:b", "last field"), field("empty", ""), {"label": "absent"}],
            "urls": [
                url("a-b", "url", true),
                url("site", "primary", true), url("site", "later", false),
                url("x y", "earlier", false), url("x:y", "last", false),
                url("empty", "url", false), {"href": "unlabelled"},
            ],
            "files": [file("site"), file("f.txt"), file("f.txt")],
        });
        let files = vec!["file".into(), "first file".into(), "second file".into()];
        let expected = [
            ("f.txt", Some("second file")),
            ("f.txt", Some("first file")),
            ("site", Some("file")),
            ("site", Some("later")),
            ("x y", Some("earlier")),
            ("x:y", Some("last")),
            ("empty", Some("url")),
            ("a-b", Some("url")),
            ("site", Some("primary")),
            ("a b", Some("first field")),
            ("a:b", Some("last field")),
            ("empty", None),
            ("absent", None),
        ];
        let expected = expected.map(|(label, value)| (label.to_owned(), value.map(Value::from)));
        let item = serde_json::from_value(item).unwrap();
        assert_eq!(ranked(&item, files), Fields::Ranked(expected.into()));
    }
}
