//! The one parser of kubeconfigs, wherever they are kept.

use kube::config::{Kubeconfig, KubeconfigError};
use lanyard_document::{Document, Error, check_comments, text};

/// Parses a kubeconfig. It may be empty, or several documents, of which the first to set something
/// wins. An error quotes no value, and leaves naming the file to the caller.
pub fn parse(bytes: &[u8]) -> Result<Kubeconfig, Error> {
    let text = text(bytes)?;
    check_comments(&text)?;
    Kubeconfig::from_yaml(&text).map_err(|error| match error {
        KubeconfigError::Parse(error) => explain(bytes, &error),
        mismatch => Error::new(mismatch),
    })
}

/// kube's parser quotes the lines around a mistake, and those may hold a credential.
fn explain(bytes: &[u8], error: &serde_saphyr::Error) -> Error {
    let ours = Document::parse(bytes).and_then(|it| it.decode::<Kubeconfig>()).err();
    let Some(at) = error.location() else {
        return ours.unwrap_or_else(|| Error::new("it is too large or nested too deep"));
    };
    // Ours is the stricter, and may stop earlier at something that does no harm.
    let line = usize::try_from(at.line()).unwrap_or(usize::MAX);
    let cause = "check the syntax here, and the field's name and type";
    match ours {
        Some(ours) if ours.line().is_some_and(|it| it.abs_diff(line) <= 1) => ours,
        Some(ours) => Error::new(format_args!("line {line}: {cause}; also {ours}")),
        None => Error::new(format_args!("line {line}: {cause}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_may_be_empty_or_several_documents_and_have_numbers_for_names() {
        let cases = [
            ("", None),
            ("# nothing yet\n", None),
            ("current-context: 2024\n", Some("2024")),
            ("kind: Config\n---\ncurrent-context: a\n---\ncurrent-context: b\n", Some("a")),
        ];
        for (text, expected) in cases {
            assert_eq!(parse(text.as_bytes()).unwrap().current_context.as_deref(), expected);
        }
    }

    #[test]
    fn a_mistake_is_located_and_not_quoted() {
        let cases = [
            ("kind: Config\nusers: hunter2", "line 2, column 8: users: expected a list"),
            ("kind: a\nkind: hunter2", "line 2, column 1: the field kind is given twice"),
            ("{\n// hunter2\n\"users\": []}", "line 2, column 1: this is not a comment"),
            ("kind: a\n---\nkind: a\n\n\nusers: hunter2", "line 6: check the syntax"),
        ];
        for (text, expected) in cases {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
