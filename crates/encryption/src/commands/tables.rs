//! The results of `status` and `verify`, as tables for people.

use std::fmt;

use lanyard_runtime::text::table;

use super::status::{HostStatus, Status};
use super::verify::Verification;

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |hash: &Option<String>| format!("{:.19}", hash.as_deref().unwrap_or("-"));
        let files = self.hosts.iter().map(|host| {
            [
                host.name.clone(),
                host.config_file
                    .as_ref()
                    .map_or("none".to_owned(), |path| path.display().to_string()),
                short(&host.disk_hash),
                short(&host.loaded_hash) + if host.inferred { " (inferred)" } else { "" },
                yes_or_no(host.ready),
            ]
        });
        let keys =
            self.hosts.iter().flat_map(|HostStatus { name, resources, in_force, .. }| {
                let name = if *in_force { name.clone() } else { format!("{name} (on disk)") };
                resources.iter().map(move |ring| {
                    [
                        name.clone(),
                        ring.resource.clone(),
                        ring.writer.clone(),
                        ring.readers.join(", "),
                    ]
                })
            });
        let mut parts = vec![
            table(["HOST", "FILE", "ON DISK", "LOADED", "READY"], files),
            table(["HOST", "RESOURCE", "WRITER", "READERS"], keys),
        ];
        parts.extend(self.drift.iter().map(|drift| format!("Drift: {drift}")));
        parts.extend(self.unfinished.iter().map(|unfinished| {
            let next =
                unfinished.next_step.as_deref().unwrap_or("unknown until every host is clear");
            format!("Unfinished: {}; run it again. Next step: {next}.", unfinished.command)
        }));
        if self.healthy {
            parts.push("No drift, and nothing unfinished.".to_owned());
        }
        f.write_str(&parts.join("\n\n"))
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.counts.iter().map(|count| {
            let remote = count.remote_key.as_ref().map_or(String::new(), |key| format!(" ({key})"));
            [
                count.resource.clone(),
                count.key.clone() + &remote,
                count.count.to_string(),
                yes_or_no(count.current),
            ]
        });
        let mut parts = vec![table(["RESOURCE", "KEY", "VALUES", "WRITER"], rows)];
        parts.extend(self.problems.iter().map(|problem| format!("Problem: {problem}")));
        if self.verified {
            parts.push(format!(
            "At etcd revision {}, every current value is under its writer and can be read. Older \
             revisions, etcd's log and snapshots are not covered.",
            self.revision
        ));
        }
        f.write_str(&parts.join("\n\n"))
    }
}

fn yes_or_no(yes: bool) -> String {
    if yes { "yes" } else { "no" }.to_owned()
}
