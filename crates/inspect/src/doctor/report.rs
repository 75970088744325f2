//! What `doctor` prints. The fields are the keys of the JSON output.

use std::collections::BTreeMap;
use std::fmt;

use lanyard_runtime::inspect::{Finding, Severity};
use lanyard_runtime::text::{self, some_of};
use serde::Serialize;

use super::instance::ScopeOrigin;
use super::permissions::NamespacePermissions;

/// How many of the things that could not be seen are printed for people.
const UNSEEN_SHOWN: usize = 12;

/// The findings on one hub.
#[derive(Serialize)]
pub struct DoctorReport {
    /// Decides the exit status.
    pub verdict: HubHealth,
    instances: Vec<InstanceReport>,
    /// The findings that are about no one instance.
    findings: Vec<Finding>,
    unseen: Vec<String>,
}

/// The findings on one instance.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceReport {
    pub name: String,
    pub namespace: String,
    pub modules: Vec<&'static str>,
    /// `None` for all.
    pub watch_namespaces: Option<Vec<String>>,
    /// Narrows all namespaces to those that match.
    pub watch_selector: Option<String>,
    pub scope_from: ScopeOrigin,
    /// The state of its Deployment and its Lease.
    pub operator: String,
    #[serde(rename = "rights")]
    pub permissions: Vec<NamespacePermissions>,
    /// The clusters that are known only by what the operator reports, each with the reason.
    pub not_called: Vec<String>,
    pub findings: Vec<Finding>,
    /// What is as it was asked for and worth knowing. No note changes the verdict.
    pub notes: Vec<String>,
}

/// The report in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum HubHealth {
    /// All was seen, and nothing is missing.
    Healthy,
    /// Nothing is missing in what could be seen.
    Incomplete,
    /// Not one permission could be checked.
    Unknown,
    /// Something is missing.
    Unhealthy,
}

impl DoctorReport {
    pub(super) fn new(
        instances: Vec<InstanceReport>,
        findings: Vec<Finding>,
        unseen: Vec<String>,
    ) -> Self {
        let mut report = Self { verdict: HubHealth::Healthy, instances, findings, unseen };
        let mut namespaces = report.instances.iter().flat_map(|instance| &instance.permissions);
        if report.count(Severity::Missing) > 0 {
            report.verdict = HubHealth::Unhealthy;
        } else if namespaces.all(|namespace| namespace.has.is_none()) {
            report.verdict = HubHealth::Unknown;
        } else if !report.unseen.is_empty() {
            report.verdict = HubHealth::Incomplete;
        }
        report
    }

    /// The verdict, and a sentence that explains it.
    fn summary(&self) -> String {
        let problems = counted(self.count(Severity::Missing), "problem");
        let warnings = counted(self.count(Severity::Warning), "warning");
        let unchecked = counted(self.unseen.len(), "thing");
        match self.verdict {
            HubHealth::Healthy if self.count(Severity::Warning) == 0 => "healthy".to_owned(),
            HubHealth::Healthy => format!("healthy, with {warnings}"),
            HubHealth::Incomplete => {
                format!(
                    "incomplete. Found no problem, but could not check {unchecked}, listed above."
                )
            }
            HubHealth::Unknown => {
                "unknown. Could not check the operator's permissions; run this as \
                                 someone who may read RBAC and create SubjectAccessReviews."
                    .to_owned()
            }
            HubHealth::Unhealthy => format!("unhealthy. Found {problems} and {warnings}."),
        }
    }

    fn count(&self, severity: Severity) -> usize {
        let all =
            self.instances.iter().flat_map(|instance| &instance.findings).chain(&self.findings);
        all.filter(|finding| finding.severity == severity).count()
    }
}

impl fmt::Display for DoctorReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instances.iter().try_for_each(|instance| write!(f, "{instance}"))?;
        self.findings.iter().try_for_each(|finding| write_finding(f, finding))?;
        let (shown, rest) = self.unseen.split_at(self.unseen.len().min(UNSEEN_SHOWN));
        shown.iter().try_for_each(|what| writeln!(f, "Could not check: {}", one_line(what)))?;
        if !rest.is_empty() {
            writeln!(f, "Could not check: {} more things, which -o json lists", rest.len())?;
        }
        if !shown.is_empty() {
            writeln!(f)?;
        }
        write!(f, "Verdict: {}", self.summary())
    }
}

impl fmt::Display for InstanceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let watched = self.watch_namespaces.as_ref().map_or("every namespace".into(), some_of);
        let selected = self.watch_selector.as_ref().map(|it| format!(" that matches {it}"));
        let watched = format!("{watched}{}", selected.unwrap_or_default());
        writeln!(f, "Instance {} in namespace {}", self.name, self.namespace)?;
        let modules = self.modules.join(", ");
        writeln!(f, "Scope:    {modules} in {watched}, {}", self.scope_from)?;
        writeln!(f, "Operator: {}\n", self.operator)?;

        // Namespaces that have the same counts share a row.
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for NamespacePermissions { namespace, roles, needs, has, .. } in &self.permissions {
            let names = rows.entry((namespace.is_some(), roles, needs, has)).or_default();
            names.push(namespace.as_deref().unwrap_or("(cluster-wide)"));
        }
        let rows = rows.into_iter().map(|((_, roles, needs, has), names)| {
            let has = has.map_or("not checked".to_owned(), |count| count.to_string());
            [some_of(names), roles.join(", "), needs.to_string(), has]
        });
        writeln!(f, "{}\n", text::table(["NAMESPACE", "ROLES", "NEEDS", "HAS"], rows))?;
        if let Some(first) = self.not_called.first() {
            let count = counted(self.not_called.len(), "cluster");
            writeln!(
                f,
                "Not called, and judged by the operator's reports: {count}, such as {}\n",
                one_line(first)
            )?;
        }
        self.findings.iter().try_for_each(|finding| write_finding(f, finding))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {}\n", one_line(note)))
    }
}

/// Writes `finding`, followed by an empty line.
fn write_finding(f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
    let word = match finding.severity {
        Severity::Missing => "Problem",
        Severity::Warning => "Warning",
    };
    writeln!(f, "{word}: {}", one_line(&finding.message))?;
    writeln!(f, "    Fix: {}", one_line(&finding.fix))?;
    for line in finding.manifest.iter().flat_map(|manifest| manifest.lines()) {
        writeln!(f, "{line}")?;
    }
    writeln!(f)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A name may hold a line break, and must not pass for a line of ours.
fn one_line(text: &str) -> String {
    text.replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::inspect::Check;

    use super::*;

    fn checked(has: Option<usize>, findings: Vec<Finding>) -> InstanceReport {
        let namespace = |index| NamespacePermissions {
            namespace: Some(format!("team-{index}")),
            roles: vec!["lanyard:watched".into()],
            needs: 3,
            has,
            lacks: [].into(),
            is_absent: false,
        };
        InstanceReport {
            name: "lanyard".into(),
            namespace: "own".into(),
            modules: vec!["secrets"],
            watch_namespaces: None,
            watch_selector: None,
            scope_from: ScopeOrigin::Record,
            operator: String::new(),
            permissions: (0..200).map(namespace).collect(),
            not_called: Vec::new(),
            findings,
            notes: vec!["it gives much away".into()],
        }
    }

    #[test]
    fn only_what_was_seen_whole_is_healthy() {
        let missing = || vec![Finding::missing(Check::Crds, "", "")];
        let cases = [
            (Some(3), vec![], false, HubHealth::Healthy),
            (Some(3), vec![Finding::warning(Check::Excess, "", "")], false, HubHealth::Healthy),
            (Some(3), vec![], true, HubHealth::Incomplete),
            (None, vec![], true, HubHealth::Unknown),
            (Some(3), missing(), false, HubHealth::Unhealthy),
            (None, missing(), true, HubHealth::Unhealthy),
        ];
        for (has, findings, is_blind, expected) in cases {
            let unseen = Vec::from_iter(is_blind.then(String::new));
            assert_eq!(
                DoctorReport::new(vec![checked(has, findings)], vec![], unseen).verdict,
                expected
            );
        }
    }

    #[test]
    fn namespaces_that_have_the_same_counts_take_one_line() {
        let text = checked(Some(3), vec![]).to_string();
        assert!(text.lines().count() < 12 && text.contains("and 196 more"), "{text}");
    }
}
