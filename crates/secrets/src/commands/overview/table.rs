//! An overview for people: what is wrong first, and the rest summed up. No I/O.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::Key;
use lanyard_runtime::text::{distinct, shell_word};

use super::report::{ObjectRow, Overview};
use crate::commands::advice::{Advice, NextStep};
use crate::commands::granted::Granted;
use crate::commands::groups::GroupState;
use crate::commands::health::{OPERATOR_STOPPED, State};
use crate::commands::layout::{cell, count, first_of, fold, paragraphs, relative, table};

/// How many objects with one reason get a row.
const ROWS: usize = 10;

/// How many things a sentence names.
const NAMED: usize = 8;

impl Overview {
    /// The text for a terminal, with times counted from `now`.
    pub fn table(&self, now: Timestamp) -> String {
        let stopped = self.stopped_operators.iter().map(|operator| fold("", &operator.message));
        let unread = self.unread.iter().map(|what| fold("Not read: ", what));
        paragraphs(&[
            stopped.chain(unread).collect(),
            self.problems(),
            self.summary(now),
            self.granted_clusters.iter().flat_map(Granted::lines).collect(),
            self.footer(),
        ])
    }

    /// A row for each object that is not Ready, with its message beneath. Those that only lack their
    /// operator have a line at the top instead.
    fn problems(&self) -> Vec<String> {
        let rows =
            Vec::from_iter(self.not_ready().filter(|it| it.health.reason != OPERATOR_STOPPED));
        if rows.is_empty() {
            return Vec::new();
        }
        let groups = Vec::from_iter(rows.chunk_by(|one, other| one.group() == other.group()));
        let shown = groups.iter().flat_map(|group| group.iter().take(ROWS));
        let header = ["KIND", "OBJECT", "REASON", "REVISION", "CURRENT", "NOT CURRENT ON"];
        let mut aligned = table(header, shown.map(|row| cells(row)).collect()).into_iter();
        let mut lines = Vec::from_iter(aligned.next());
        for group in groups {
            let (shown, rest) = group.split_at(group.len().min(ROWS));
            for alike in shown.chunk_by(|one, other| one.health.message == other.health.message) {
                lines.extend(aligned.by_ref().take(alike.len()));
                lines.extend(alike.first().map(|row| fold("  ", &row.health.message)));
            }
            lines.extend(rest.first().map(|row| {
                let (more, reason) = (rest.len(), &row.health.reason);
                let namespaces = distinct(rest.iter().map(|row| &row.namespace));
                let namespaces = first_of(NAMED, namespaces);
                fold(
                    "  ",
                    &format!("and {more} more with {reason}, in {namespaces}; -o json has all"),
                )
            }));
        }
        lines
    }

    fn summary(&self, now: Timestamp) -> Vec<String> {
        let mut kinds = BTreeMap::<&str, (usize, usize)>::new();
        for row in &self.objects {
            let (ready, all) = kinds.entry(&row.kind).or_default();
            (*ready, *all) = (*ready + usize::from(row.health.state == State::Ready), *all + 1);
        }
        let counts = kinds.iter().rev();
        let counts = counts.map(|(kind, (ready, all))| format!("{ready} of {}", count(*all, kind)));
        let place = self.namespace.as_ref().map(|name| format!(" in namespace {name}"));
        let place = place.unwrap_or_default();
        let total = match Vec::from_iter(counts).join(", ") {
            counts if !counts.is_empty() => format!("Ready{place}: {counts}"),
            _ if self.unread.is_empty() => format!("There is no SyncedSecret{place}"),
            _ => "Nothing was found in what could be read".to_owned(),
        };
        let changes =
            self.objects.iter().filter_map(|row| Some((row.last_change_time.as_ref()?.0, row)));
        let last_change = changes.max_by_key(|(time, _)| *time).map(|(time, row)| {
            let (revision, when) = (cell(row.revision), relative(time, now));
            fold("Last change: ", &format!("{} to revision {revision}, {when}", row.key()))
        });
        let removing = self.objects.iter().filter(|row| !row.pending_removal.is_empty());
        let removing = first_of(NAMED, removing.map(ObjectRow::key));
        let removing =
            (!removing.is_empty()).then(|| fold("Removals are pending for: ", &removing));
        let lines = [self.failing_clusters(), removing, Some(fold("", &total)), last_change];
        lines.into_iter().flatten().collect()
    }

    /// The clusters that hold back the most objects, since one cluster is often the cause of many rows.
    fn failing_clusters(&self) -> Option<String> {
        let mut clusters = BTreeMap::<(&str, GroupState), usize>::new();
        let groups = self.not_ready().flat_map(|row| &row.clusters).flat_map(|it| &it.behind);
        for group in groups.filter(|group| group.state <= GroupState::Unreachable) {
            for name in &group.clusters {
                *clusters.entry((name.as_str(), group.state)).or_default() += 1;
            }
        }
        let mut clusters = Vec::from_iter(clusters);
        clusters.sort_by_key(|(_, objects)| std::cmp::Reverse(*objects));
        let named = clusters.iter().map(|((name, state), objects)| {
            format!("{name} ({state:?} for {})", count(*objects, "object"))
        });
        (!clusters.is_empty()).then(|| fold("Clusters: ", &first_of(NAMED, named)))
    }

    fn footer(&self) -> Vec<String> {
        let first = self.not_ready().find(|row| row.health.reason != OPERATOR_STOPPED);
        let details = first.map(|row| {
            let key = Key::new(&row.namespace, &row.name);
            let advice = Advice { key, flags: self.flags.clone() };
            match row.revision {
                Some(_) => NextStep::new("see more of the first", &advice.lanyard("status", "")),
                None => advice.explain(&row.kind),
            }
        });
        let own =
            self.objects.first().filter(|_| self.namespace.is_none() && !self.unread.is_empty());
        let own = own.map(|row| {
            let status = self.flags.lanyard(&format!("status -n {}", shell_word(&row.namespace)));
            NextStep::new("check one namespace", &status)
        });
        let steps = details.into_iter().chain(own).map(|step| fold("", &step.to_string()));
        self.notes.iter().map(|note| fold("Note: ", note)).chain(steps).collect()
    }
}

fn cells(row: &ObjectRow) -> [String; 6] {
    let clusters = row.clusters.as_ref();
    let behind = clusters.iter().flat_map(|it| &it.behind).flat_map(|group| &group.clusters);
    [
        row.kind.clone(),
        row.key(),
        row.health.reason.clone(),
        cell(row.revision),
        cell(clusters.map(|it| {
            let stranded = it.stranded.map(|count| format!(" ({count} stranded)"));
            format!("{}/{}{}", it.current, it.selected, stranded.unwrap_or_default())
        })),
        first_of(3, behind),
    ]
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;
    use lanyard_runtime::scope::Namespaces;
    use serde_json::{Value, json};

    use super::*;
    use crate::commands::fixture::{advice, failing, observed, rolling, west_fails};
    use crate::commands::layout::WIDTH;
    use crate::commands::object::Observed;
    use crate::commands::operators::{Instance, Operators};

    fn named(namespace: &str, name: &str, changes: Value) -> Observed {
        observed(&[changes, json!({"metadata": {"namespace": namespace, "name": name}})])
    }

    /// Under one instance, which watches `a` and has the inventory `fleet`.
    fn judged(objects: Vec<(&str, Observed)>, is_stopped: bool) -> Overview {
        let (watch, inventory) = (Namespaces::one("a"), ["fleet".to_owned()].into());
        let instance =
            Instance { scope: Scope { watch, inventory, ..Scope::default() }, is_stopped };
        let operators = Operators { instances: vec![instance], unseen: None };
        Overview { flags: advice().flags, ..Overview::default() }.judge(objects, &operators)
    }

    #[test]
    fn what_is_wrong_comes_first_and_the_rest_is_counted() {
        let objects = vec![
            (
                "SyncedSecret",
                named("a", "fine", json!({"status": {"lastChangeTime": "1970-01-01T00:01:00Z"}})),
            ),
            ("SyncedSecret", named("a", "api", rolling(2, "AwaitingApproval"))),
            ("SyncedSecret", named("a", "db", west_fails())),
            ("SecretSource", named("a", "vault", json!({"status": null}))),
            ("SecretSource", named("fleet", "shared", json!({"status": null}))),
        ];
        let overview = judged(objects, false);
        let expected = "\
KIND          OBJECT   REASON              REVISION  CURRENT  NOT CURRENT ON
SyncedSecret  a/db     ClustersNotCurrent  8         2/3      west
  why
SecretSource  a/vault  NoStatus            -         -        -
  no operator has reported on it yet
SyncedSecret  a/api    AwaitingApproval    8         2/3      north
  revision 8 needs approval to start wave 3

Clusters: west (Failing for 1 object)
Ready: 1 of 3 SyncedSecrets, 0 of 1 SecretSource
Last change: a/fine to revision 8, 4m ago

Note: left out 1 SecretSource";
        let text = overview.table(Timestamp::from_second(300).unwrap());
        assert!(text.starts_with(expected), "{text}");
        assert!(text.ends_with("`lanyard status db -n a --context blue`"), "{text}");
        assert_eq!(overview.check().unwrap_err().to_string(), "3 objects are not Ready");
    }

    #[test]
    fn a_halt_and_stale_copies_come_before_what_was_never_delivered() {
        let mut new = failing("ClustersNotCurrent");
        (new["revision"], new["clusters"]) = (Value::Null, Value::Null);
        let mut withdrawn = failing("RefNotPermitted");
        let groups = json!([{"state": "Current", "clusters": ["east", "north", "west"]}]);
        withdrawn["clusters"] = json!({"stranded": 3, "revisions": groups});
        let objects = [
            named("a", "new", json!({"status": new})),
            named("a", "withdrawn", json!({"status": withdrawn})),
            named("a", "halted", rolling(1, "Halted")),
        ];
        let overview = judged(objects.map(|object| ("SyncedSecret", object)).into(), false);
        let names = Vec::from_iter(overview.objects.iter().map(|row| row.name.as_str()));
        assert_eq!(names, ["halted", "withdrawn", "new"]);
        let text = overview.table(Timestamp::UNIX_EPOCH);
        assert!(text.contains("0/3 (3 stranded)  east, north, west"), "{text}");
    }

    #[test]
    fn a_ready_status_is_not_enough_under_a_stopped_operator_or_beside_unread_objects() {
        let fine = || vec![("SyncedSecret", observed(&[]))];
        assert!(judged(fine(), false).ready);

        let stopped = judged(fine(), true);
        let text = stopped.table(Timestamp::UNIX_EPOCH);
        assert!(!stopped.ready && text.contains("Ready: 0 of 1 SyncedSecret\n"), "{text}");
        assert!(text.starts_with("The operator lanyard-system/lanyard is not running"), "{text}");

        let blind = Overview { unread: vec!["you may not".into()], ..Overview::default() };
        let blind = blind.judge([], &Operators::default());
        let text = blind.table(Timestamp::UNIX_EPOCH);
        assert!(!blind.ready && text.starts_with("Not read: you may not\n\nNothing was"), "{text}");
    }

    #[test]
    fn thousands_of_failures_with_long_names_fit_a_screen() {
        let mut status = failing("SourceUnavailable");
        status["conditions"][0]["message"] = json!(format!("sealed\x1b[2J {}", "x".repeat(900)));
        let name = |index: u32| format!("{index}-{}", "n".repeat(240));
        let objects = (0..3000).map(|index| {
            let namespace = format!("team-{}", index % 60);
            ("SyncedSecret", named(&namespace, &name(index), json!({"status": status})))
        });
        let text = judged(objects.collect(), false).table(Timestamp::UNIX_EPOCH);
        assert!(text.lines().count() < 40 && text.contains("and 2990 more"), "{text}");
        assert!(!text.contains('\x1b'));
        for line in text.lines().filter(|line| !line.contains('`')) {
            assert!(line.chars().count() <= WIDTH, "{line}");
        }
    }
}
