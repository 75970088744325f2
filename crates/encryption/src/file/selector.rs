//! The rules for a name in a file's `resources`.

use std::str::FromStr;

use lanyard_runtime::names::{is_dns_label, is_dns_subdomain};

use super::entry::Rules;
use crate::resource::{Resource, Selector};

/// What the API server stores for itself, with no API through which to rewrite it.
const INTERNAL: [&str; 3] =
    ["apiserveripinfo", "serviceipallocations", "servicenodeportallocations"];

/// Why some text names no resource. It does not quote the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SelectorError(&'static str);

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        Self::read(text, Rules::Strict)
    }
}

impl Selector {
    pub(super) fn read(text: &str, rules: Rules) -> Result<Self, SelectorError> {
        let (plural, group) = text.split_once('.').unwrap_or((text, ""));
        let spelled = match rules {
            Rules::Strict => {
                (plural == "*" || is_dns_label(plural))
                    && (group.is_empty() || is_dns_subdomain(group))
            }
            Rules::Lenient => text.to_lowercase() == text,
        };
        Err(SelectorError(match (plural, group) {
            _ if text == "*" => "a bare * is ambiguous; write *. for the core group or *.* for all",
            ("*", "*") => return Ok(Self::All),
            (_, "*") => "one resource cannot be named across all groups; name its group",
            (_, "events.k8s.io") => "this group is stored as the core group's events; write events",
            (_, "extensions") => "the group extensions was removed; name the resource's own group",
            (_, "") if INTERNAL.contains(&plural) => {
                "this is internal to the API server and cannot be encrypted; leave it out"
            }
            _ if !spelled => {
                "no resource can have this name; write plural, plural.group, *.group, *. or *.* \
                 in lower case"
            }
            ("*", _) => return Ok(Self::Group(group.to_owned())),
            _ => return Ok(Self::Exact(Resource::new(group, plural))),
        }))
    }
}
