//! The one parser of kubeconfigs, wherever they are kept.

use kube::config::{AuthInfo, Cluster, Context, Kubeconfig, KubeconfigError};
use lanyard_document::{Error, check_comments, reword, text};

/// Parses a kubeconfig. It may be empty, or several documents, of which the first to set something
/// wins. An error quotes no value, and leaves naming the file to the caller.
pub fn parse(bytes: &[u8]) -> Result<Kubeconfig, Error> {
    let text = text(bytes)?;
    check_comments(&text)?;
    Kubeconfig::from_yaml(&text).map_err(|error| match error {
        KubeconfigError::Parse(error) => reword(&error, &text),
        mismatch => Error::new(mismatch),
    })
}

pub(crate) fn context_named<'a>(file: &'a Kubeconfig, name: &str) -> Option<&'a Context> {
    file.contexts.iter().find(|entry| entry.name == name)?.context.as_ref()
}

pub(crate) fn cluster_of<'a>(file: &'a Kubeconfig, context: &Context) -> Option<&'a Cluster> {
    file.clusters.iter().find(|entry| entry.name == context.cluster)?.cluster.as_ref()
}

pub(crate) fn user_of<'a>(file: &'a Kubeconfig, context: &Context) -> Option<&'a AuthInfo> {
    file.auth_infos
        .iter()
        .find(|entry| Some(&entry.name) == context.user.as_ref())?
        .auth_info
        .as_ref()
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
            ("kind: Config\nusers: hunter2", "line 2, column 8: expected a list"),
            ("kind: a\nkind: hunter2", "line 2, column 1: the field kind is given twice"),
            ("{\n// hunter2\n\"users\": []}", "line 2, column 1: this is not a comment"),
            ("kind: a\n---\nkind: a\n\n\nusers: hunter2", "line 6, column 8: expected a list"),
            (
                "users:\n- name: a\n  user:\n    as-groups: hunter2",
                "line 4, column 16: expected a list",
            ),
            ("users:\n- user: {token: hunter2}", "line 2, column 3: the field name is missing"),
            ("users: [hunter2\nkind: a", "line 2, column 5: this is neither JSON nor YAML"),
        ];
        for (text, expected) in cases {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
