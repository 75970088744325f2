//! `export` and `restore-keys`. Neither needs an API server or etcd.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use lanyard_runtime::document::Document;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::console::{Console, joined};
use crate::file::Configuration;
use crate::key::{Key, Label};
use crate::layout::{Layout, Ring};
use crate::plan::Refusal;
use crate::site::{Disk, Hash, Host, Push, Site, Stage};

const API_VERSION: &str = "lanyard.dev/v1alpha1";
const KIND: &str = "EncryptionKeys";

/// Every key that a cluster has had, as the files that held them.
#[derive(Default)]
pub struct Backup {
    current: Option<Configuration>,
    others: BTreeMap<Hash, Configuration>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Wire<Text> {
    api_version: String,
    kind: String,
    current: Option<Text>,
    archived: Vec<Text>,
}

impl Backup {
    /// The files and archives of all hosts.
    pub async fn take(site: &Site) -> Result<Self> {
        site.require_all()?;
        let mut backup = Self { current: None, others: site.archive().await? };
        for (host, disk) in site.hosts.iter().zip(site.disks().await?) {
            let Some(file) = disk.config else { continue };
            let file =
                file.parsed.with_context(|| format!("the file on {} is invalid", host.name))?;
            backup.current.get_or_insert(file.clone());
            backup.add(file);
        }
        ensure!(!backup.others.is_empty(), "the hosts have no EncryptionConfiguration");
        Ok(backup)
    }

    /// Reads what [`text`](Self::text) gave, or one EncryptionConfiguration.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            kind: String,
        }

        let mut backup = Self::default();
        let document = Document::parse(bytes)?;
        if document.decode::<Header>()?.kind == KIND {
            let wire: Wire<String> = document.decode()?;
            ensure!(wire.api_version == API_VERSION, "it is from a newer Lanyard");
            let parse = |text: String| Configuration::parse(Zeroizing::new(text).as_bytes());
            backup.current = wire.current.map(parse).transpose()?;
            wire.archived.into_iter().try_for_each(|text| parse(text).map(|it| backup.add(it)))?;
        } else {
            backup.current = Some(Configuration::parse(bytes)?);
        }
        backup.current.clone().into_iter().for_each(|file| backup.add(file));
        Ok(backup)
    }

    /// The backup as JSON, with the keys in clear.
    pub fn text(&self) -> Result<Zeroizing<String>> {
        let current = self.current.as_ref().map(Configuration::text);
        let archived = self.others.values().map(Configuration::text);
        let archived = archived.filter(|text| Some(*text) != current).collect();
        let wire = Wire { api_version: API_VERSION.into(), kind: KIND.into(), current, archived };
        Ok(Zeroizing::new(serde_json::to_string_pretty(&wire)? + "\n"))
    }

    fn add(&mut self, file: Configuration) {
        self.others.insert(Hash::of(file.text().as_bytes()), file);
    }
}

/// Adds every key of the hosts' archives, and of `given`, to each host's file as a reader. No writer
/// changes, no key is dropped, and no server that has keys is restarted.
pub async fn restore(site: &Site, given: Backup, console: &dyn Console) -> Result<()> {
    site.require_all()?;
    let mut all = Backup { current: None, others: site.archive().await? };
    all.others.extend(given.others);
    let nothing = "the hosts have archived no keys; name a file from `lanyard encryption export`";
    ensure!(!all.others.is_empty(), nothing);
    let _locks = if console.is_dry_run() { None } else { Some(site.lock().await?) };
    let disks = site.disks().await?;
    let own: Vec<_> = disks.iter().map(|disk| in_force(disk, &all)).collect();
    let usual = own.iter().flatten().next().cloned().or(given.current.as_ref().map(Layout::from));
    let mut sources: Vec<_> = own.iter().flatten().cloned().collect();
    sources.extend(all.others.values().map(Layout::from));

    let (mut plan, mut files) = (Vec::new(), Vec::new());
    for ((host, disk), own) in site.hosts.iter().zip(&disks).zip(own) {
        let base = own.or(usual.clone()).context(nothing)?;
        let restored = widened(host, disk, base.clone(), &sources, console).await?;
        let intact = disk.configuration().is_some() || disk.is_unconfigured();
        if restored == base && intact {
            continue;
        }
        let had = if intact { base } else { Layout::default() };
        let added = BTreeSet::from_iter(restored.beyond(&had).into_iter().map(|(_, it)| it));
        plan.push(format!(
            "On {}, let {} read {}.",
            host.name,
            host.config_file.display(),
            joined(added)
        ));
        files.push((host, disk, restored));
    }
    if files.is_empty() {
        console.say("Nothing to do: every host's file has all the keys that it can take.");
        return Ok(());
    }
    if !console.propose(&plan)? {
        return Ok(());
    }
    site.spread(&all.others).await?;
    for (host, disk, layout) in files {
        let file = layout.compose().context(Refusal::Inexpressible)?;
        let bytes = file.text().as_bytes();
        let pod = disk.manifest.as_ref().filter(|_| disk.is_unconfigured());
        let pod = pod.map(|it| it.parsed.provide(&host.needs(&layout))).transpose()?.flatten();
        let wrote = Some(Hash::of(bytes));
        let push =
            Push { stage: Stage::Settled, wrote, replaced: None, before: None, manifest: None };
        host.put(disk, &push, Some(bytes), pod.as_deref()).await?;
    }
    console.say(
        "The keys are back on disk. Start the API servers if they are down, and then run \
         `lanyard encryption apply`, which has them load the keys and rewrites what is old.",
    );
    Ok(())
}

/// What a host would start with or, if its file is lost or invalid, what it was last given.
fn in_force(disk: &Disk, all: &Backup) -> Option<Layout> {
    if disk.is_unconfigured() {
        return Some(Layout::default());
    }
    let last = || all.others.get(disk.push.as_ref()?.wrote.as_ref()?);
    disk.configuration().or_else(last).map(Layout::from)
}

/// `layout` with each key of `sources` that it can take. The others are named.
async fn widened(
    host: &Host,
    disk: &Disk,
    mut layout: Layout,
    sources: &[Layout],
    console: &dyn Console,
) -> Result<Layout> {
    let mut left_out = BTreeMap::new();
    for source in sources {
        let labels = BTreeSet::from_iter(source.keys().map(Key::label).chain([Label::Identity]));
        for label in labels {
            let only = Layout::build(Layout::classes([&layout, source]), |class| {
                let keys = source.ring(class).keys().filter(|key| key.label() == label);
                Ring::new(layout.ring(class).writer(), keys)
            });
            let wider = layout.reading_all_of([&only]);
            let new = only.plugins().filter(|it| layout.plugins().all(|old| old.name != it.name));
            let obstacle = if layout.clash(&only).is_some() {
                "its name belongs to another key now".to_owned()
            } else if wider == layout {
                continue;
            } else if let Some(socket) = host.missing_socket(disk, new).await? {
                format!("there is no {}; start its plugin, and run this again", socket.display())
            } else if wider.compose().is_none() {
                "one file cannot list it for both the old and the new resources".to_owned()
            } else {
                layout = wider;
                continue;
            };
            left_out.insert(label, obstacle);
        }
    }
    for (label, obstacle) in left_out {
        console.say(&format!("On {}, {label} is left out: {obstacle}.", host.name));
    }
    Ok(layout)
}
