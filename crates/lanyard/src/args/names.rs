//! Parsers for flags that take a Kubernetes name.

use lanyard_runtime::names::{DNS_LABEL_RULE, DNS_SUBDOMAIN_RULE, is_dns_label, is_dns_subdomain};

/// A name such as a namespace has.
pub fn dns_label(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.to_owned()).ok_or(DNS_LABEL_RULE)
}

/// A name such as a Secret or a ConfigMap has.
pub fn dns_subdomain(text: &str) -> Result<String, &'static str> {
    is_dns_subdomain(text).then(|| text.to_owned()).ok_or(DNS_SUBDOMAIN_RULE)
}
