//! One SyncedSecret for people. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{ClustersStatus, HUB, IssuedStatus, PendingRemoval, SourceStatus};
use lanyard_runtime::text::wrap;

use super::report::Detail;
use super::waves::WaveRow;
use crate::commands::groups::{self, Group};
use crate::commands::layout::{cell, first_of, fold, paragraphs, relative, table};

/// How many rows a table of items, groups or removals has at most.
const ROWS: usize = 20;

/// How many clusters of one group are named, and how wide their column is.
const NAMED: usize = 50;
const NAMES_WIDTH: usize = 80;

impl Detail {
    /// The text of `lanyard status NAME`, with times counted from `now`.
    pub fn table(&self, now: Timestamp) -> String {
        let (sources, removals) = (self.source_table(), self.removal_table(now));
        let (copies, waves) = (self.copy_table(), self.wave_table());
        paragraphs(&[
            self.heading(now),
            self.causes(),
            copies,
            waves,
            sources,
            self.issued_table(now),
            removals,
            self.footer(),
        ])
    }

    /// The text of `lanyard rollout status`.
    pub fn rollout_table(&self, now: Timestamp) -> String {
        let mut waves = self.wave_table();
        if waves.is_empty() {
            waves.push("It has no waves, so each change goes to every cluster at once.".to_owned());
        }
        paragraphs(&[self.heading(now), self.causes(), waves, self.footer()])
    }

    fn heading(&self, now: Timestamp) -> Vec<String> {
        let verdict = if self.ready {
            "Ready".to_owned()
        } else {
            format!("not Ready ({})", self.health.reason)
        };
        let revision = self.revision.map(|revision| {
            let changed = self.last_change_time.as_ref();
            let changed =
                changed.map(|time| format!(", changed {} ({})", relative(time.0, now), time.0));
            let previous =
                self.previous_revision.map(|number| format!("; the previous one is {number}"));
            format!("{revision}{}{}", changed.unwrap_or_default(), previous.unwrap_or_default())
        });
        let fields = [
            ("Status:    ", Some(self.health.message.clone()).filter(|text| !text.is_empty())),
            ("Revision:  ", revision),
            ("Hub:       ", self.hub_revision.map(|revision| format!("revision {revision}"))),
            ("Clusters:  ", self.clusters.as_ref().map(counts)),
            ("Waits for: ", self.awaiting.clone()),
        ];
        let mut lines =
            Vec::from_iter(self.stopped_operators.iter().map(|it| fold("", &it.message)));
        lines
            .push(fold("", &format!("SyncedSecret {}/{} is {verdict}", self.namespace, self.name)));
        lines.extend(fields.into_iter().filter_map(|(name, text)| Some(fold(name, &text?))));
        lines
    }

    /// Why clusters fail. Neighbours with one cause share a line.
    fn causes(&self) -> Vec<String> {
        let failing = self.clusters.as_ref().map_or(&[][..], |clusters| &clusters.failing[..]);
        let alike = failing.chunk_by(|one, other| one.message == other.message);
        let lines = alike.filter_map(|clusters| {
            let (first, names) = (clusters.first()?, clusters.iter().map(|cluster| &cluster.name));
            let text = format!("{} ({}): {}", first_of(NAMED, names), first.reason, first.message);
            let is_waiting = groups::waits(first, self.phase);
            Some(fold(if is_waiting { "Waiting:   " } else { "Failing:   " }, &text))
        });
        lines.collect()
    }

    fn copy_table(&self) -> Vec<String> {
        let rows = |group: &Group| {
            let mut names = Vec::from_iter(group.clusters.iter().take(NAMED).map(String::as_str));
            let rest = format!("and {} more in -o json", group.clusters.len() - names.len());
            names.extend((group.clusters.len() > NAMED).then_some(rest.as_str()));
            let (state, count) = (format!("{:?}", group.state), group.clusters.len().to_string());
            let mut first = Some([state, cell(group.revision), cell(group.wave), count]);
            let rows = wrap(names, NAMES_WIDTH).into_iter().map(|names| {
                // An empty cell would be shown as a dash.
                let [state, revision, wave, count] =
                    first.take().unwrap_or([" "; 4].map(String::from));
                [state, revision, wave, count, names]
            });
            Vec::from_iter(rows)
        };
        bounded(["STATE", "REVISION", "WAVE", "COUNT", "CLUSTERS"], &self.groups, rows)
    }

    fn wave_table(&self) -> Vec<String> {
        let rows = |wave: &WaveRow| {
            let approval = wave.approval.then(|| "approval".to_owned());
            let pause = wave.pause.as_ref().map(|pause| format!("pause {pause}"));
            let has_hub = wave.wave.is_none() && self.hub_revision.is_some();
            let others =
                wave.clusters.iter().map(String::as_str).filter(|name| !has_hub || *name != HUB);
            vec![[
                wave.wave.map_or("last".to_owned(), |number| number.to_string()),
                wave.selector.clone().unwrap_or_default(),
                Vec::from_iter(approval.into_iter().chain(pause)).join(", "),
                format!("{:?}", wave.state),
                cell(
                    (!wave.clusters.is_empty())
                        .then(|| format!("{}/{}", wave.current, wave.clusters.len())),
                ),
                first_of(4, has_hub.then_some(HUB).into_iter().chain(others)),
            ]]
        };
        bounded(["WAVE", "SELECTOR", "GATES", "STATE", "CURRENT", "CLUSTERS"], &self.waves, rows)
    }

    fn source_table(&self) -> Vec<String> {
        let rows = |item: &SourceStatus| {
            let (version, keys) = (cell(item.version.as_ref()), item.keys.to_string());
            vec![[item.source.clone(), item.path.clone(), version, keys]]
        };
        bounded(["SOURCE", "PATH", "VERSION", "KEYS"], &self.sources, rows)
    }

    fn issued_table(&self, now: Timestamp) -> Vec<String> {
        let rows = |issued: &IssuedStatus| {
            let ends = issued
                .expires_at
                .as_ref()
                .map(|Time(time)| format!("{} ({time})", relative(*time, now)));
            let replaced = issued.replace_at.as_ref().map(|time| relative(time.0, now));
            vec![[issued.path.clone(), issued.version.clone(), cell(replaced), cell(ends)]]
        };
        bounded(["ISSUED", "VERSION", "REPLACEMENT DUE", "ENDS"], &self.issued, rows)
    }

    fn removal_table(&self, now: Timestamp) -> Vec<String> {
        let rows = |removal: &PendingRemoval| {
            let time = removal.remove_at.0;
            let when = if time > now { relative(time, now) } else { "due".to_owned() };
            vec![[
                removal.secret.clone(),
                removal.cluster.as_deref().unwrap_or(HUB).to_owned(),
                cell(removal.namespace.as_ref()),
                format!("{when} ({time})"),
            ]]
        };
        bounded(["SECRET TO REMOVE", "CLUSTER", "NAMESPACE", "WHEN"], &self.pending_removal, rows)
    }

    fn footer(&self) -> Vec<String> {
        let steps = self.next.iter().map(|step| fold("", &step.to_string()));
        self.notes.iter().map(|note| fold("Note: ", note)).chain(steps).collect()
    }
}

fn counts(clusters: &ClustersStatus) -> String {
    let skipped = groups::skipped(clusters);
    let parts = [
        Some(format!(
            "{} of {} current",
            clusters.current.saturating_sub(skipped),
            clusters.selected
        )),
        (skipped > 0).then(|| format!("{skipped} skipped, where no namespace gets the Secret")),
        clusters.copies.map(|copies| match copies {
            1 => "1 copy in all".to_owned(),
            _ => format!("{copies} copies in all"),
        }),
        clusters.stranded.map(|count| format!("{count} stranded and no longer updated")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

/// A table of the first of `items`, or no lines if there are none.
fn bounded<T, const N: usize>(
    header: [&str; N],
    items: &[T],
    rows: impl Fn(&T) -> Vec<[String; N]>,
) -> Vec<String> {
    if items.is_empty() {
        return Vec::new();
    }
    let mut lines = table(header, items.iter().take(ROWS).flat_map(rows).collect());
    let rest = items.len().saturating_sub(ROWS);
    lines.extend((rest > 0).then(|| format!("and {rest} more in -o json")));
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::commands::fixture::{advice, observed, rolling, west_fails};
    use crate::commands::layout::WIDTH;
    use crate::commands::operators::Operators;

    fn detail(changes: &[Value]) -> Detail {
        Detail::new(observed(changes), &Operators::default(), &advice())
    }

    #[test]
    fn a_rollout_shows_its_waves_and_the_next_command() {
        let awaiting = detail(&[rolling(1, "AwaitingApproval")]);
        let expected = "\
SyncedSecret a/db is not Ready (AwaitingApproval)
Status:    revision 8 needs approval to start wave 2
Revision:  8, changed 5m ago (1970-01-01T00:00:00Z); the previous one is 7
Hub:       revision 7
Clusters:  1 of 3 current
Waits for: approval of wave 2

WAVE  SELECTOR     GATES     STATE             CURRENT  CLUSTERS
1     env=test     -         Done              1/1      east
2     env=staging  approval  AwaitingApproval  0/1      west
3     env=prod     approval  Pending           0/1      north
last  -            -         Pending           -        (hub)

To approve wave 2, run `lanyard rollout approve db -n a --revision 8 --wave 2 --context blue`
To return to revision 7, run `lanyard rollout undo db -n a --revision 8 --context blue`";
        assert_eq!(awaiting.rollout_table(Timestamp::from_second(300).unwrap()), expected);
        assert!(awaiting.check_ready().is_err() && awaiting.check_not_halted().is_ok());
        assert!(detail(&[rolling(1, "Halted")]).check_not_halted().is_err());
        assert!(detail(&[]).check_ready().is_ok());
    }

    #[test]
    fn a_cluster_whose_only_copies_are_stranded_is_not_shown_as_current() {
        let groups = json!([
            {"state": "Current", "revision": 8, "clusters": ["east"]},
            {"state": "Current", "clusters": ["north", "west"]},
        ]);
        let clusters = json!({"copies": 1, "stranded": 2, "revisions": groups});
        let text =
            detail(&[json!({"status": {"clusters": clusters}})]).table(Timestamp::UNIX_EPOCH);
        for part in ["1 of 3 current; 2 skipped", "1 copy in all; 2 stranded", "Skipped  -"] {
            assert!(text.contains(part), "{part}: {text}");
        }
    }

    #[test]
    fn a_thousand_clusters_fit_a_screen_with_the_failing_one_first() {
        let many = Vec::from_iter((0..999).map(|index| format!("cluster-{index:03}")));
        let groups = json!([
            {"state": "Current", "revision": 8, "clusters": many},
            {"state": "Failing", "revision": 7, "clusters": ["west"]},
        ]);
        let removal =
            json!({"cluster": "south", "secret": "db", "removeAt": "1970-01-01T01:00:00Z"});
        let fleet = json!({
            "spec": {"rollout": null},
            "status": {"clusters": {"revisions": groups}, "pendingRemoval": vec![removal; 25]},
        });
        let detail = detail(&[west_fails(), fleet]);
        let text = detail.table(Timestamp::UNIX_EPOCH);
        let expected = [
            "Failing:   west (Forbidden): denied",
            "Failing  7         -     1      west",
            "Current  8         -     999    cluster-000, ",
            "and 949 more in -o json",
            "vault   apps/db  12",
            "in 60m (1970-01-01T01:00:00Z)",
            "and 5 more in -o json",
            "`lanyard explain syncedsecret/db -n a --context blue`",
        ];
        let places = expected.map(|part| text.find(part));
        assert!(places[0].is_some() && places.is_sorted(), "{places:?}\n{text}");
        assert!(
            text.lines().count() < 50 && text.lines().all(|line| line.len() <= WIDTH),
            "{text}"
        );
        assert_eq!(json!(detail)["clusters"]["revisions"][0]["clusters"][998], "cluster-998");
    }
}
