//! From a 1Password item to a Secret's keys. No I/O.

use secrecy::{ExposeSecret, SecretString};

use super::wire::Item;
use crate::data::{Noted, Value, key_for};

/// `files` holds the contents of `item.files`, in order.
///
/// For one key a field beats a URL, which beats a file. Among fields the last wins, among URLs the
/// last primary one, and among files the first; so entries are added from weakest to strongest.
pub fn content(item: &Item, files: Vec<Value>, allow_empty: bool) -> Noted {
    let text = |value: &Option<SecretString>| {
        Value::from(value.as_ref().map_or("", ExposeSecret::expose_secret))
    };
    let files = item.files.iter().map(|file| &file.name).zip(files).rev();
    let (primary, other): (Vec<_>, Vec<_>) =
        item.urls.iter().partition(|url| url.primary == Some(true));
    let urls = other.into_iter().chain(primary).map(|url| (&url.label, text(&url.href)));
    let fields = item.fields.iter().map(|field| (&field.label, text(&field.value)));

    let mut content = Noted::default();
    for (label, value) in files.chain(urls).chain(fields) {
        // URLs often have no label, which is not worth a note.
        let Some(label) = label.as_deref().filter(|label| !label.is_empty()) else { continue };
        if allow_empty || value.size() > 0 {
            content.add(label, value);
        } else {
            content.skipped_empty.extend(key_for(label));
        }
    }
    content.bounded()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data::tests::data;

    #[test]
    fn collisions_are_settled_on_the_final_key() {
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
        let item = serde_json::from_value(item).unwrap();
        let files = || vec!["file".into(), "first file".into(), "second file".into()];
        let common =
            [("a-b", "last field"), ("site", "primary"), ("x-y", "last"), ("f.txt", "first file")];

        let skipping = content(&item, files(), false);
        assert_eq!(skipping.data, data(&[&common[..], &[("empty", "url")]].concat()));
        assert_eq!(skipping.skipped_empty, ["absent".to_owned(), "empty".to_owned()].into());
        assert_eq!(skipping.notes.len(), 4, "{:?}", skipping.notes);
        let keeping = content(&item, files(), true);
        assert_eq!(keeping.data, data(&[&common[..], &[("empty", ""), ("absent", "")]].concat()));
    }
}
