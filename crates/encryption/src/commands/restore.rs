//! `restore-keys`. It needs no API server and no etcd, but asks the servers that answer.

mod unparsed;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use kube::Config;

use super::backup::Backup;
use crate::cluster::{ApiServer, HostState, signs_of_owners};
use crate::console::{Console, joined};
use crate::control_plane::{ControlPlaneHosts, Disk, Hash, Host, Operation, Push, Stage};
use crate::file::Configuration;
use crate::goal::Verb;
use crate::key::{Key, Label};
use crate::layout::{Layout, Ring};
use crate::owner::Owner;
use crate::plan::PlanError;

const NO_KEYS: &str =
    "the hosts have archived no keys; name a file from `lanyard encryption export`";

type Files = BTreeMap<Hash, Configuration>;

/// Adds every key of the hosts' archives, and of `given`, to each host's file as a reader. No
/// writer changes, no key is dropped, and no server that has keys is restarted.
pub async fn restore(
    control_plane: &ControlPlaneHosts,
    identity: Option<&Config>,
    given: Backup,
    console: &dyn Console,
    overridden: &[Owner],
) -> Result<()> {
    control_plane.require_all()?;
    require_known_paths(control_plane).await?;
    control_plane.require_no_owner_but(overridden).await?;
    let mut archive = control_plane.archive().await?;
    archive.extend(given.archive);
    for (hash, file) in &archive.unparsed {
        console.say(&format!(
            "The archived or exported file {hash} is left out, because Lanyard cannot read it \
             ({}). If it holds a key that you need, correct a copy and run `restore-keys` with \
             that.",
            file.why
        ));
    }
    ensure!(!archive.files.is_empty(), NO_KEYS);
    let _locks = if console.is_dry_run() { None } else { Some(control_plane.lock().await?) };
    let host_states = observe_hosts(control_plane, identity, overridden).await?;
    let disks = Vec::from_iter(host_states.iter().map(|host_state| &host_state.disk));
    for (host, disk) in control_plane.hosts.iter().zip(&disks) {
        require_unaltered(host, disk, &archive.files)?;
    }
    disks.iter().filter_map(|disk| disk.configuration()).for_each(|file| archive.add(file));
    let files = &archive.files;
    for (host, host_state) in control_plane.hosts.iter().zip(&host_states) {
        unparsed::require_replaceable(host_state, &host_states, files.values()).with_context(
            || format!("{} on {} is not replaced", host.config_file.display(), host.name),
        )?;
    }
    let own: Vec<_> = disks.iter().map(|disk| in_force(disk, files)).collect();
    let usual = own.iter().flatten().next().cloned().or(given.current.as_ref().map(Layout::from));
    let usual = usual.context(
        "no host has a file, or a record of one, that says which keys write; name the last file \
         that was in force, or one from `lanyard encryption export`",
    )?;

    let (mut plan, mut changes) = (Vec::new(), Vec::new());
    for ((host, disk), own) in control_plane.hosts.iter().zip(&disks).zip(own) {
        let base = own.unwrap_or(usual.clone());
        let (restored, left_out) = widened(host, disk, base.clone(), files).await?;
        for (label, why) in left_out {
            console.say(&format!("On {}, {label} is left out: {why}.", host.name));
        }
        let intact = disk.configuration().is_some() || disk.is_unconfigured();
        if restored != base || !intact {
            let had = if intact { base } else { Layout::default() };
            let added =
                BTreeSet::from_iter(restored.beyond(&had).into_iter().map(|(_, label)| label));
            let (name, path) = (&host.name, host.config_file.display());
            let mut step = format!("On {name}, let {path} read {}.", joined(added));
            if let Some(hash) = disk.hash().filter(|_| !intact) {
                let kept = host.ledger().path_of(&hash);
                step +=
                    &format!("\nThe file there cannot be read, and is kept as {}.", kept.display());
            }
            plan.push(step);
            changes.push((host, disk, restored));
        }
    }

    if changes.is_empty() {
        console.say("Nothing to do: every host's file has all the keys that it can take.");
        return Ok(());
    }
    if !console.propose(&plan)? {
        return Ok(());
    }
    control_plane.archive_everywhere(&archive).await?;
    keep_encrypting(control_plane, &disks, &usual, given.current).await?;
    for (host, disk, layout) in &changes {
        put(host, disk, layout).await?;
    }
    console.say(
        "The files are written. Start the API servers if they are down, and then run \
         `lanyard encryption apply`, which has them load the keys and rewrites what is old.",
    );
    Ok(())
}

/// Each host's files, and what its API server says if that can be asked. Refuses a cluster whose
/// Nodes show that another tool owns the keys.
async fn observe_hosts(
    control_plane: &ControlPlaneHosts,
    identity: Option<&Config>,
    overridden: &[Owner],
) -> Result<Vec<HostState>> {
    let scrape = async |host| {
        let api = ApiServer::of(host, identity?).await.ok()??;
        let scrape = api.scrape().await.ok().filter(|scrape| scrape.metrics().is_some())?;
        Some((scrape, signs_of_owners(&api.kube).await.unwrap_or_default()))
    };
    let mut host_states = Vec::new();
    for (asked, disk) in join_all(control_plane.hosts.iter().map(scrape))
        .await
        .into_iter()
        .zip(control_plane.disks().await?)
    {
        let (scrape, signs) = asked.unzip();
        signs.unwrap_or_default().require_none_but(overridden)?;
        host_states.push(HostState { disk, scrape, known: None, uses_file: true });
    }
    Ok(host_states)
}

/// Refuses a file with a key that `files` know only with another secret.
fn require_unaltered(host: &Host, disk: &Disk, files: &Files) -> Result<()> {
    let layout = disk.configuration().map(Layout::from).unwrap_or_default();
    let known = |key: &&Key| {
        files.values().any(|file| Layout::from(file).keys().any(|listed| listed == *key))
    };
    let altered = BTreeSet::from_iter(layout.keys().filter(|key| !known(key)).map(Key::label));
    for (hash, file) in files {
        if let Some(label) = layout.clashes(&file.into()).intersection(&altered).next() {
            bail!(
                "{label} is not restored: the file on {} gives that name another secret or socket; \
                 restart no API server, and copy back the file that you named, or else {}",
                host.name,
                host.ledger().path_of(hash).display()
            );
        }
    }
    Ok(())
}

/// A manifest is often moved aside for a restore, and then the file's path would be a guess.
async fn require_known_paths(control_plane: &ControlPlaneHosts) -> Result<()> {
    let traces = |disk: &Disk| disk.config.is_some() || disk.push.is_some();
    if control_plane.hosts_file.kubeone.is_some() || control_plane.disks().await?.iter().any(traces)
    {
        return Ok(());
    }
    control_plane.require_any().await.context("put back any manifest that you have moved aside")
}

/// A rebuilt host writes in clear. With the earlier goal on record, `apply` goes back to that
/// instead of decrypting what was restored.
async fn keep_encrypting(
    control_plane: &ControlPlaneHosts,
    disks: &[&Disk],
    now: &Layout,
    exported: Option<Configuration>,
) -> Result<()> {
    let recorded = Operation::latest(disks.iter().filter_map(|disk| disk.operation.as_ref()));
    let last = control_plane.goal_of(recorded).await?.map(|goal| goal.file);
    let Some(goal) = last.or(exported) else { return Ok(()) };
    let clear = |layout: &Layout, class| *layout.ring(class).writer() == Key::Identity;
    let meant = Layout::from(&goal);
    if !Layout::classes([&meant, now])
        .iter()
        .any(|class| clear(now, class) && !clear(&meant, class))
    {
        return Ok(());
    }
    control_plane.record(&control_plane.operation_after(recorded, Verb::Apply, &goal)).await
}

async fn put(host: &Host, disk: &Disk, layout: &Layout) -> Result<()> {
    let file = layout.compose().context(PlanError::Inexpressible)?;
    let bytes = file.text().as_bytes();
    let pod = disk.manifest.as_ref().filter(|_| disk.is_unconfigured());
    let pod =
        pod.map(|manifest| manifest.parsed.provide(&host.needs(layout))).transpose()?.flatten();
    let wrote = Some(Hash::of(bytes));
    let push = Push { stage: Stage::Settled, wrote, replaced: None, before: None, manifest: None };
    host.put(disk, &push, Some(bytes), pod.as_deref()).await
}

/// What a host would start with or, if its file is lost or invalid, what it was last given.
fn in_force(disk: &Disk, files: &Files) -> Option<Layout> {
    if disk.is_unconfigured() {
        return Some(Layout::default());
    }
    let last = || files.get(disk.push.as_ref()?.wrote.as_ref()?);
    disk.configuration().or_else(last).map(Layout::from)
}

/// `layout` with each key of `files` that it can take, and why it cannot take the others.
async fn widened(
    host: &Host,
    disk: &Disk,
    mut layout: Layout,
    files: &Files,
) -> Result<(Layout, BTreeMap<Label, String>)> {
    let mut left_out = BTreeMap::new();
    for file in files.values() {
        let source = Layout::from(file);
        let labels = BTreeSet::from_iter(source.keys().map(Key::label).chain([Label::Identity]));
        for label in labels {
            let only = Layout::build(Layout::classes([&layout, &source]), |class| {
                let keys = source.ring(class).keys().filter(|key| key.label() == label);
                Ring::new(layout.ring(class).writer(), keys)
            });
            let wider = layout.reading_all_of([&only]);
            let new =
                only.plugins().filter(|plugin| layout.plugins().all(|old| old.name != plugin.name));
            let obstacle = if layout.clashes(&source).contains(&label) {
                "its name belongs to another key now".to_owned()
            } else if wider == layout {
                continue;
            } else if let Some(socket) = host.missing_socket(disk, new).await? {
                format!("there is no {}; start its plugin, and run this again", socket.display())
            } else if wider.compose().is_none() {
                "no file can list it for both the old and the new resources".to_owned()
            } else {
                layout = wider;
                continue;
            };
            left_out.insert(label, obstacle);
        }
    }
    Ok((layout, left_out))
}
