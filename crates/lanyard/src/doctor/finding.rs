//! One thing that is wrong, with its fix.

use serde::Serialize;

/// How many items of a long list are named.
const NAMED: usize = 4;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// The instance lacks something that it needs, or does not do its work.
    Missing,
    /// It works, for now or with more than it needs.
    Warning,
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    Instance,
    Rights,
    Crds,
    Policies,
    Operator,
    Excess,
    Overlap,
    Credentials,
    Clusters,
    Secrets,
    Copies,
}

/// Its fields are the keys of the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub check: Check,
    pub message: String,
    pub fix: String,
    /// The YAML that the fix speaks of.
    pub manifest: Option<String>,
}

impl Finding {
    pub fn missing(check: Check, message: impl ToString, fix: impl ToString) -> Self {
        let (message, fix) = (message.to_string(), fix.to_string());
        Self { severity: Severity::Missing, check, message, fix, manifest: None }
    }

    pub fn warning(check: Check, message: impl ToString, fix: impl ToString) -> Self {
        Self { severity: Severity::Warning, ..Self::missing(check, message, fix) }
    }

    /// From an error that reads "cause; fix". The fix is `otherwise` if it names none.
    pub fn told(severity: Severity, check: Check, error: &str, otherwise: &str) -> Self {
        let (message, fix) = error.split_once("; ").unwrap_or((error, otherwise));
        Self { severity, ..Self::missing(check, message, fix) }
    }

    pub fn with_manifest(self, objects: &[impl Serialize]) -> Self {
        Self { manifest: serde_saphyr::to_string_multiple(objects).ok(), ..self }
    }
}

/// The first few of `items`, and the count of the rest.
pub fn some_of(items: impl IntoIterator<Item: ToString>) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    match items.split_at_checked(NAMED) {
        Some((named, rest @ [_, _, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// `word` quoted for a shell, where it needs to be. RBAC allows nearly anything in a name.
pub fn shell_word(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@=,".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_short() {
        let cases = [(1, "1"), (5, "1, 2, 3, 4, 5"), (200, "1, 2, 3, 4 and 196 more")];
        for (count, expected) in cases {
            assert_eq!(some_of(1..=count), expected);
        }
    }

    #[test]
    fn a_name_stays_one_word_in_a_shell() {
        for name in ["lanyard:watched", "two words", "it's", "$(date)"] {
            assert_eq!(shlex::split(&shell_word(name)).unwrap(), [name]);
        }
    }
}
