//! RBAC's rules, taken apart.

use std::fmt;

use k8s_openapi::api::authorization::v1::{SelfSubjectRulesReview, SelfSubjectRulesReviewSpec};
use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Serialize;

use crate::client::Kube;
use crate::error::ApiError;

/// The verbs that read.
pub const READ: &[&str] = &["get", "list", "watch"];

/// The verbs that read and write.
pub const WRITE: &[&str] =
    &["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

/// One verb on one resource: the smallest part of a permission, which the API server can be asked
/// about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Privilege {
    /// The API group; the core group is the empty string.
    pub group: String,
    /// The plural name, with its subresource if any.
    pub resource: String,
    /// The object that it is narrowed to.
    pub name: Option<String>,
    /// In lower case, such as `get`.
    pub verb: String,
}

impl Privilege {
    /// Each privilege that `rule` gives.
    pub fn all_in(rule: &PolicyRule) -> Vec<Self> {
        let names = rule.resource_names.iter().flatten().cloned().map(Some);
        let mut names = Vec::from_iter(names);
        if names.is_empty() {
            names.push(None);
        }
        let mut privileges = Vec::new();
        for group in rule.api_groups.iter().flatten() {
            for resource in rule.resources.iter().flatten() {
                for name in &names {
                    let privilege = |verb: &String| Self {
                        group: group.clone(),
                        resource: resource.clone(),
                        name: name.clone(),
                        verb: verb.clone(),
                    };
                    privileges.extend(rule.verbs.iter().map(privilege));
                }
            }
        }
        privileges
    }

    /// Whether whoever has this has `privilege` too, by RBAC's rules for wildcards.
    pub fn covers(&self, privilege: &Privilege) -> bool {
        let fits = |held: &str, asked: &str| held == "*" || held == asked;
        let part = privilege.resource.split_once('/').map(|(_, part)| part);
        fits(&self.verb, &privilege.verb)
            && fits(&self.group, &privilege.group)
            && (fits(&self.resource, &privilege.resource)
                || (part.is_some() && self.resource.strip_prefix("*/") == part))
            && (self.name.is_none() || self.name == privilege.name)
    }

    /// The rule that gives just this.
    pub fn rule(&self) -> PolicyRule {
        PolicyRule {
            resource_names: self.name.clone().map(|name| vec![name]),
            ..rule(&self.group, &self.resource, &[&self.verb])
        }
    }
}

impl fmt::Display for Privilege {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resource, part) =
            self.resource.split_at(self.resource.find('/').unwrap_or(self.resource.len()));
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{} {resource}{dot}{}{part}", self.verb, self.group)?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))
    }
}

/// A rule for one resource.
pub fn rule(group: &str, resource: &str, verbs: &[impl ToString]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.to_owned()]),
        resources: Some(vec![resource.to_owned()]),
        verbs: verbs.iter().map(ToString::to_string).collect(),
        ..Default::default()
    }
}

/// What the API server says that the caller may do in one namespace.
#[derive(Debug, Default)]
pub struct OwnPrivileges {
    /// The privileges that it listed.
    pub listed: Vec<Privilege>,
    /// Whether those are all. An authorizer other than RBAC may be unable to list its own.
    pub is_complete: bool,
}

/// Asks what the identity of `kube` may do in `namespace`.
pub async fn own_privileges(kube: &Kube, namespace: &str) -> Result<OwnPrivileges, ApiError> {
    let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace.to_owned()) };
    let review = kube.create(&SelfSubjectRulesReview { spec, ..Default::default() }).await?;
    let Some(status) = review.status else { return Ok(OwnPrivileges::default()) };
    let listed = status.resource_rules.into_iter().flat_map(|rule| {
        Privilege::all_in(&PolicyRule {
            api_groups: rule.api_groups,
            resources: rule.resources,
            resource_names: rule.resource_names,
            verbs: rule.verbs,
            ..Default::default()
        })
    });
    Ok(OwnPrivileges { listed: listed.collect(), is_complete: !status.incomplete })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `verb resource [name]`, in the core group.
    fn privilege(text: &str) -> Privilege {
        let mut words = text.split(' ').map(str::to_owned);
        let (verb, resource) = (words.next().unwrap(), words.next().unwrap());
        Privilege { group: String::new(), resource, name: words.next(), verb }
    }

    #[test]
    fn wildcards_cover_as_in_rbac() {
        let cases = [
            ("get secrets", "get secrets db", true),
            ("get secrets db", "get secrets", false),
            ("get secrets *", "get secrets db", false),
            ("* *", "patch pods/status", true),
            ("patch */status", "patch pods/status", true),
            ("patch */status", "patch pods", false),
            ("patch pods", "patch pods/status", false),
            ("get secrets", "* secrets", false),
        ];
        for (held, asked, expected) in cases {
            assert_eq!(privilege(held).covers(&privilege(asked)), expected, "{held} for {asked}");
        }
        assert!(
            !privilege("* *").covers(&Privilege { group: "apps".into(), ..privilege("get a") })
        );
    }
}
