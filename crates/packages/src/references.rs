//! The names in a spec, checked before they enter a URL or a ref. No I/O.

use std::fmt::Display;

use kube::core::ApiResource;
use lanyard_api::porch::{Repository, Upstream};
use lanyard_runtime::names::{DNS_LABEL_RULE, DNS_SUBDOMAIN_RULE, is_dns_label, is_dns_subdomain};
use lanyard_runtime::{Key, Problem, Reason};

use crate::layout;

/// The key of what an object in `own` refers to. An empty `namespace` stands for its own.
pub fn key(own: &str, namespace: &str, name: &str) -> Key {
    Key::new(if namespace.is_empty() { own } else { namespace }, name)
}

pub fn repositories() -> ApiResource {
    ApiResource::erase::<Repository>(&())
}

pub fn invalid(cause: impl Display) -> Problem {
    Problem::new(Reason::InvalidSpec, cause)
}

pub fn ensure(holds: bool, cause: impl Display) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(invalid(cause)) }
}

/// [`ensure`], for a cause whose fix is known.
pub fn ensure_or(holds: bool, cause: impl Display, fix: impl Display) -> Result<(), Problem> {
    ensure(holds, cause).map_err(|problem| problem.fix(fix))
}

pub fn check_namespace(field: &str, namespace: &str) -> Result<(), Problem> {
    let valid = namespace.is_empty() || is_dns_label(namespace);
    ensure_or(valid, format_args!("{field}.namespace: {namespace:?} is not valid"), DNS_LABEL_RULE)
}

pub fn check_name(field: impl Display, name: &str) -> Result<(), Problem> {
    ensure_or(!name.is_empty(), format_args!("{field} is missing"), "set it")?;
    ensure_or(
        is_dns_subdomain(name),
        format_args!("{field}: {name:?} is not valid"),
        DNS_SUBDOMAIN_RULE,
    )
}

pub fn check_upstream(upstream: &Upstream) -> Result<(), Problem> {
    let Upstream { repo, namespace, package, revision, workspace_name } = upstream;
    check_name("upstream.repo", repo)?;
    check_namespace("upstream", namespace)?;
    ensure_or(
        layout::is_path(package),
        format_args!("upstream.package: {package:?} is not valid"),
        layout::PACKAGE_RULE,
    )?;
    ensure_or(
        *revision >= -1 && (*revision != 0 || !workspace_name.is_empty()),
        "upstream names no revision",
        "set revision to its number, or workspaceName to the branch for its tip",
    )
}
