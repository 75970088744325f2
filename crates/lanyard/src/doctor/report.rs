//! What `doctor` prints. The fields are the keys of the JSON output.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::finding::{Finding, Severity, some_of};
use super::instance::Source;
use super::rights::Place;
use crate::output;

/// How many of the things that could not be seen are printed for people.
const UNSEEN_SHOWN: usize = 12;

/// One hub.
#[derive(Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub instances: Vec<Checked>,
    /// The findings that are about no one instance.
    pub findings: Vec<Finding>,
    pub unseen: Vec<String>,
}

/// One instance.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub name: String,
    pub namespace: String,
    pub modules: Vec<&'static str>,
    /// `None` for all.
    pub watch_namespaces: Option<Vec<String>>,
    pub scope_from: Source,
    /// The state of its Deployment and its Lease.
    pub operator: String,
    pub rights: Vec<Place>,
    /// The clusters that are known only by what the operator reports, each with the reason.
    pub not_called: Vec<String>,
    pub findings: Vec<Finding>,
}

/// The report in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// All was seen, and nothing is missing.
    Healthy,
    /// Nothing is missing in what could be seen.
    Incomplete,
    /// Not one right could be checked.
    Unknown,
    /// Something is missing.
    Unhealthy,
}

impl Report {
    pub fn new(instances: Vec<Checked>, findings: Vec<Finding>, unseen: Vec<String>) -> Self {
        let mut report = Self { verdict: Verdict::Healthy, instances, findings, unseen };
        let mut places = report.instances.iter().flat_map(|it| &it.rights);
        if report.count(Severity::Missing) > 0 {
            report.verdict = Verdict::Unhealthy;
        } else if places.all(|place| place.has.is_none()) {
            report.verdict = Verdict::Unknown;
        } else if !report.unseen.is_empty() {
            report.verdict = Verdict::Incomplete;
        }
        report
    }

    /// The verdict, and a sentence that explains it.
    pub fn summary(&self) -> String {
        let problems = counted(self.count(Severity::Missing), "problem");
        let warnings = counted(self.count(Severity::Warning), "warning");
        let unchecked = counted(self.unseen.len(), "thing");
        match self.verdict {
            Verdict::Healthy if self.count(Severity::Warning) == 0 => "healthy".to_owned(),
            Verdict::Healthy => format!("healthy, with {warnings}"),
            Verdict::Incomplete => {
                format!(
                    "incomplete. Found no problem, but could not check {unchecked}, listed above."
                )
            }
            Verdict::Unknown => "unknown. Could not check the operator's permissions; run this as \
                                 someone who may read RBAC and create SubjectAccessReviews."
                .to_owned(),
            Verdict::Unhealthy => format!("unhealthy. Found {problems} and {warnings}."),
        }
    }

    fn count(&self, severity: Severity) -> usize {
        let all = self.instances.iter().flat_map(|it| &it.findings).chain(&self.findings);
        all.filter(|it| it.severity == severity).count()
    }
}

/// All but the verdict, each part followed by an empty line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instances.iter().try_for_each(|instance| write!(f, "{instance}"))?;
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        let (shown, rest) = self.unseen.split_at(self.unseen.len().min(UNSEEN_SHOWN));
        shown.iter().try_for_each(|what| writeln!(f, "Could not check: {}", one_line(what)))?;
        if !rest.is_empty() {
            writeln!(f, "Could not check: {} more things, which -o json lists", rest.len())?;
        }
        if shown.is_empty() { Ok(()) } else { writeln!(f) }
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let watched = self.watch_namespaces.as_ref().map_or("every namespace".into(), some_of);
        writeln!(f, "Instance {} in namespace {}", self.name, self.namespace)?;
        let modules = self.modules.join(", ");
        writeln!(f, "Scope:    {modules} in {watched}, {}", self.scope_from)?;
        writeln!(f, "Operator: {}\n", self.operator)?;

        // Namespaces that fare alike share a row.
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for Place { namespace, roles, needs, has, .. } in &self.rights {
            let names = rows.entry((namespace.is_some(), roles, needs, has)).or_default();
            names.push(namespace.as_deref().unwrap_or("(cluster-wide)"));
        }
        let rows = rows.into_iter().map(|((_, roles, needs, has), names)| {
            let has = has.map_or("not checked".to_owned(), |count| count.to_string());
            [some_of(names), roles.join(", "), needs.to_string(), has]
        });
        writeln!(f, "{}\n", output::table(["NAMESPACE", "ROLES", "NEEDS", "HAS"], rows))?;
        if let Some(first) = self.not_called.first() {
            let count = counted(self.not_called.len(), "cluster");
            writeln!(
                f,
                "Not called, and judged by the operator's reports: {count}, such as {}\n",
                one_line(first)
            )?;
        }
        self.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.severity {
            Severity::Missing => "Problem",
            Severity::Warning => "Warning",
        };
        writeln!(f, "{word}: {}", one_line(&self.message))?;
        writeln!(f, "    Fix: {}", one_line(&self.fix))?;
        let mut manifest = self.manifest.iter().flat_map(|it| it.lines());
        manifest.try_for_each(|line| writeln!(f, "{line}"))
    }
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
    use super::*;
    use crate::doctor::finding::Check;

    fn checked(has: Option<usize>, findings: Vec<Finding>) -> Checked {
        let place = |index| Place {
            namespace: Some(format!("team-{index}")),
            roles: vec!["lanyard:watched".into()],
            needs: 3,
            has,
            lacks: [].into(),
        };
        Checked {
            name: "lanyard".into(),
            namespace: "own".into(),
            modules: vec!["secrets"],
            watch_namespaces: None,
            scope_from: Source::Record,
            operator: String::new(),
            rights: (0..200).map(place).collect(),
            not_called: Vec::new(),
            findings,
        }
    }

    #[test]
    fn only_what_was_seen_whole_is_healthy() {
        let missing = || vec![Finding::missing(Check::Crds, "", "")];
        let cases = [
            (Some(3), vec![], false, Verdict::Healthy),
            (Some(3), vec![Finding::warning(Check::Excess, "", "")], false, Verdict::Healthy),
            (Some(3), vec![], true, Verdict::Incomplete),
            (None, vec![], true, Verdict::Unknown),
            (Some(3), missing(), false, Verdict::Unhealthy),
            (None, missing(), true, Verdict::Unhealthy),
        ];
        for (has, findings, is_blind, expected) in cases {
            let unseen = Vec::from_iter(is_blind.then(String::new));
            assert_eq!(Report::new(vec![checked(has, findings)], vec![], unseen).verdict, expected);
        }
    }

    #[test]
    fn namespaces_that_fare_alike_take_one_line() {
        let text = checked(Some(3), vec![]).to_string();
        assert!(text.lines().count() < 10 && text.contains("and 196 more"), "{text}");
    }
}
