//! `verify`: the proof, from etcd itself. It changes nothing.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use lanyard_runtime::Kube;
use serde::Serialize;

use crate::cluster::{
    Cluster, Member, Object, ObjectErrors, Objects, agreed_remote_keys, read, running,
};
use crate::console;
use crate::key::Label;
use crate::layout::Layout;
use crate::resource::Resource;
use crate::stored::{Census, Form, RemoteKeys};

/// What etcd holds, and whether that is right. Its fields are the keys of the JSON output.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// Whether every covered value is under its writer, and can be read.
    pub verified: bool,
    /// The revision that was counted.
    pub revision: i64,
    /// The values of Secrets, and of every resource that is covered or has encrypted values.
    pub counts: Vec<Count>,
    /// What is wrong.
    pub problems: Vec<String>,
}

/// The values of one resource under one key.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    /// As an EncryptionConfiguration spells it, such as `secrets`.
    pub resource: String,
    /// The key's provider and name, never its secret.
    pub key: String,
    /// Under KMS v2, the start of the digest of the remote key's ID.
    pub remote_key: Option<String>,
    /// How many values there are.
    pub count: u64,
    /// Whether every server writes with this key.
    pub current: bool,
}

/// A layout that a server runs with or would start with, and words for which that is.
type View = (String, Layout);

impl Verification {
    /// Counts every value in etcd, and has the API servers read every one that is covered.
    pub async fn of(cluster: &Cluster) -> Result<Self> {
        cluster.control_plane.require_all()?;
        let members = cluster.members().await?;
        let (catalog, storage) = (cluster.catalog(&members).await?, cluster.storage().await?);
        let objects = Objects::new(storage, &catalog, &members)?;
        let census = objects.census().await?;
        let views: Vec<_> = members.iter().flat_map(views_of).collect();
        let clear = Layout::default();
        let widest = clear.reading_all_of(views.iter().map(|(_, layout)| layout));
        objects.require_in_this_etcd(&widest, &census).await?;
        let mut verification = Self::of_census(&census, &views, &agreed_remote_keys(&members));
        for Member { host, host_state, .. } in &members {
            verification
                .problems
                .extend(host_state.server().err().map(|why| format!("{}: {why}", host.name)));
        }

        let covered =
            || census.tallies().filter(|(resource, _, _)| is_covered(resource, &census, &views));
        let mut failures = ObjectErrors::default();
        for (member, kube) in running(&members) {
            for (resource, _, tally) in covered() {
                let read = read(kube, &catalog, resource, &tally.sample).await;
                failures.0.extend(read.err().map(|why| format!("{}: {why}", member.host.name)));
            }
        }
        if failures.0.is_empty() {
            let bar = console::bar("Reading", covered().map(|(_, _, tally)| tally.count).sum());
            for resource in BTreeSet::from_iter(covered().map(|(resource, _, _)| resource)) {
                let read = async |kube: &Kube, object: &Object| {
                    read(kube, &catalog, resource, &object.key).await
                };
                if !objects.for_each(resource, |_| true, read, &bar, &mut failures).await? {
                    failures
                        .0
                        .push(format!("etcd was compacted while {resource} were read; try again"));
                }
            }
        }
        verification.problems.extend(failures.0);
        Ok(Self { verified: verification.problems.is_empty(), ..verification })
    }

    /// Fails if there is any problem.
    pub fn require_verified(&self) -> Result<()> {
        ensure!(
            self.verified,
            "it is not proven that every value is readable and under its writer"
        );
        Ok(())
    }

    fn of_census(census: &Census, views: &[View], remote_keys: &RemoteKeys) -> Self {
        let (mut counts, mut problems) = (Vec::new(), Vec::new());
        let secrets = Resource::new("", "secrets");
        for (resource, form, tally) in census.tallies() {
            if *resource != secrets && !is_covered(resource, census, views) {
                continue;
            }
            let Form { label, remote_key } = form;
            let rings = || views.iter().map(|(whose, layout)| (whose, layout.ring_of(resource)));
            let current = rings().all(|(_, ring)| form.is_under(ring.writer(), remote_keys));
            let values = format!("{} of the {resource} are under {label}", tally.count);
            if let Some((whose, _)) = rings().find(|(_, ring)| !ring.reads(label)) {
                problems.push(format!(
                    "{values}, which {whose} lacks; restart no API server, and run \
                     `lanyard encryption restore-keys`"
                ));
            } else if remote_key.is_some() && !remote_keys.contains_key(label) {
                problems.push(format!("{values}, whose plugins do not all name the same key"));
            } else if !current {
                problems.push(format!(
                    "{values}, not under the key that writes them now; run `lanyard encryption apply`"
                ));
            }
            counts.push(Count {
                resource: resource.to_string(),
                key: label.to_string(),
                remote_key: remote_key.as_ref().map(ToString::to_string),
                count: tally.count,
                current,
            });
        }
        problems.extend(views.iter().take(1).flat_map(|(_, layout)| census.stale_strays(layout)));
        Self { verified: false, revision: census.revision, counts, problems }
    }
}

fn views_of(Member { host, host_state, .. }: &Member) -> impl Iterator<Item = View> + use<> {
    let loaded =
        host_state.server().ok().and_then(|server| server.loaded).or(host_state.known.clone());
    let loaded = loaded.map(|layout| (format!("the API server of {}", host.name), layout));
    let disk = host_state
        .on_disk()
        .ok()
        .flatten()
        .map(|layout| (format!("the file on {}", host.name), layout));
    loaded.into_iter().chain(disk)
}

fn is_covered(resource: &Resource, census: &Census, views: &[View]) -> bool {
    let keyed = |layout: &Layout| layout.ring_of(resource).has_keys();
    let mut forms = census.resources.get(resource).into_iter().flat_map(|forms| forms.keys());
    views.iter().any(|(_, layout)| keyed(layout)) || forms.any(|form| form.label != Label::Identity)
}
