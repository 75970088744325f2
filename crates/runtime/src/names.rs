//! Kubernetes' rules for names, checked before a name enters a URL or an object.

/// How to spell a namespace's name, for error messages.
pub const DNS_LABEL_RULE: &str =
    "use at most 63 lower-case letters, digits and '-', with a letter or digit at each end";

/// How to spell most objects' names, for error messages.
pub const DNS_SUBDOMAIN_RULE: &str =
    "use at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end";

/// The user name of a ServiceAccount.
pub fn account_user(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// The annotation in which `kubectl apply` repeats a whole object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Keys, or prefixes of keys, by which a deployment tool claims an object.
const OWNERSHIP: [&str; 12] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "config.k8s.io/owning-inventory",
    "helm.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    LAST_APPLIED,
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
];

/// Reads a flag that takes a name such as a namespace has.
pub fn dns_label(text: &str) -> Result<String, String> {
    is_dns_label(text).then(|| text.to_owned()).ok_or_else(|| DNS_LABEL_RULE.to_owned())
}

/// Reads a flag that takes a name such as a Secret or a ConfigMap has.
pub fn dns_subdomain(text: &str) -> Result<String, String> {
    is_dns_subdomain(text).then(|| text.to_owned()).ok_or_else(|| DNS_SUBDOMAIN_RULE.to_owned())
}

/// Whether `name` can name a namespace.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_lower_case_word(name)
}

/// Whether `name` can name a Secret, or most other objects.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_lower_case_word)
}

/// Whether `key` can be the key of a label or an annotation.
pub fn is_metadata_key(key: &str) -> bool {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return false,
        None => key,
    };
    !name.is_empty() && is_label_value(name)
}

/// Whether `value` can be the value of a label.
pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, |c| c.is_ascii_alphanumeric(), "-_."))
}

/// Whether a deployment tool claims objects by this label or annotation. Copied to an object that
/// the tool did not make, it invites pruning.
pub fn claims_ownership(key: &str) -> bool {
    OWNERSHIP.iter().any(|claim| key == *claim || (claim.ends_with('/') && key.starts_with(claim)))
}

fn is_lower_case_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_word(text: &str, letter: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(letter)
        && text.ends_with(letter)
        && text.chars().all(|c| letter(c) || inner.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_api_servers_rules() {
        // The text, then whether it is a DNS label, a DNS subdomain, a metadata key, a label value.
        let cases = [
            ("team-a", [true, true, true, true]),
            ("a.b", [false, true, true, true]),
            ("Team_A", [false, false, true, true]),
            ("", [false, false, false, true]),
            ("-a", [false, false, false, false]),
            ("..", [false, false, false, false]),
            ("a..b", [false, false, true, true]),
            ("example.com/a", [false, false, true, false]),
            ("Example.com/a", [false, false, false, false]),
            ("a/b/c", [false, false, false, false]),
            ("a?watch=1", [false, false, false, false]),
            (&"a".repeat(64), [false, true, false, false]),
            (&"a".repeat(254), [false, false, false, false]),
        ];
        for (text, expected) in cases {
            let checks = [is_dns_label, is_dns_subdomain, is_metadata_key, is_label_value];
            assert_eq!(checks.map(|check| check(text)), expected, "{text:?}");
        }
    }
}
