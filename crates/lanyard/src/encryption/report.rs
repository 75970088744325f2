//! Printing what `status` and `verify` found.

use anyhow::{Result, ensure};
use lanyard_encryption::commands::{HostStatus, Status, Verdict};

use crate::output::{self, Format};

pub fn status(status: &Status, format: Format) -> Result<()> {
    output::line(match format {
        Format::Json => serde_json::to_string_pretty(status)?,
        Format::Table => status_text(status),
    })?;
    ensure!(status.healthy, "the control plane has drifted, or a command has not finished");
    Ok(())
}

pub fn verdict(verdict: &Verdict, format: Format) -> Result<()> {
    output::line(match format {
        Format::Json => serde_json::to_string_pretty(verdict)?,
        Format::Table => verdict_text(verdict),
    })?;
    ensure!(verdict.verified, "it is not proven that every value is readable and under its writer");
    Ok(())
}

fn status_text(status: &Status) -> String {
    let short = |hash: &Option<String>| format!("{:.19}", hash.as_deref().unwrap_or("-"));
    let files = status.hosts.iter().map(|host| {
        [
            host.name.clone(),
            host.config_file.as_ref().map_or("none".to_owned(), |it| it.display().to_string()),
            short(&host.disk_hash),
            short(&host.loaded_hash) + if host.inferred { " (inferred)" } else { "" },
            yes_or_no(host.ready),
        ]
    });
    let keys = status.hosts.iter().flat_map(|HostStatus { name, resources, in_force, .. }| {
        let name = if *in_force { name.clone() } else { format!("{name} (on disk)") };
        resources.iter().map(move |it| {
            [name.clone(), it.resource.clone(), it.writer.clone(), it.readers.join(", ")]
        })
    });
    let mut parts = vec![
        output::table(["HOST", "FILE", "ON DISK", "LOADED", "READY"], files),
        output::table(["HOST", "RESOURCE", "WRITER", "READERS"], keys),
    ];
    parts.extend(status.drift.iter().map(|drift| format!("Drift: {drift}")));
    parts.extend(status.unfinished.iter().map(|unfinished| {
        let next = unfinished.next_step.as_deref().unwrap_or("unknown until every host is clear");
        format!("Unfinished: {}; run it again. Next step: {next}.", unfinished.command)
    }));
    if status.healthy {
        parts.push("No drift, and nothing unfinished.".to_owned());
    }
    parts.join("\n\n")
}

fn verdict_text(verdict: &Verdict) -> String {
    let rows = verdict.counts.iter().map(|it| {
        let remote = it.remote_key.as_ref().map_or(String::new(), |key| format!(" ({key})"));
        [it.resource.clone(), it.key.clone() + &remote, it.count.to_string(), yes_or_no(it.current)]
    });
    let mut parts = vec![output::table(["RESOURCE", "KEY", "VALUES", "WRITER"], rows)];
    parts.extend(verdict.problems.iter().map(|problem| format!("Problem: {problem}")));
    if verdict.verified {
        parts.push(format!(
            "At etcd revision {}, every current value is under its writer and can be read. Older \
             revisions, etcd's log and snapshots are not covered.",
            verdict.revision
        ));
    }
    parts.join("\n\n")
}

fn yes_or_no(yes: bool) -> String {
    if yes { "yes" } else { "no" }.to_owned()
}
