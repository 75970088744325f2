//! `lanyard doctor`: what an installed instance needs, against what it has.
//!
//! Each check reads through the [`Survey`], and hands what it saw to a function without I/O that
//! gives [`Finding`]s.

mod clusters;
mod copies;
mod crds;
mod credentials;
mod excess;
mod finding;
mod instance;
mod operator;
mod pod;
mod policies;
mod report;
mod rights;
mod secrets;

use anyhow::{Result, bail};
use futures::stream::{self, StreamExt};
use jiff::Timestamp;
use lanyard_runtime::Kube;
use lanyard_runtime::scope::{Module, Namespaces};

use self::clusters::Clusters;
use self::finding::{Check, Finding, Severity};
pub use self::finding::{shell_word, some_of};
use self::instance::Installed;
use self::policies::Admission;
use self::report::{Checked, Report, Verdict};
use self::rights::Needs;
pub use self::rights::own_rights;
use crate::args::{GivenScope, KubeArgs};
use crate::cluster::diagnosis::CallArgs;
use crate::cluster::statuses::{self, Statuses};
use crate::install::neighbours::Neighbour;
use crate::output::{self, Format};
use crate::survey::rbac::Rbac;
use crate::survey::{HubFlags, Survey, Unseen};

/// How many namespaces or instances are read at once.
const WIDTH: usize = 8;

/// The flags of `lanyard doctor`.
#[derive(clap::Args)]
pub struct DoctorArgs {
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    calls: CallArgs,
    #[command(flatten)]
    scope: GivenScope,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Prints the findings, and fails if something is wrong or could not be checked.
pub async fn doctor(args: DoctorArgs) -> Result<()> {
    let survey = Survey::new(Kube::new(args.kube.config().await?)?).chosen_by(args.kube.flags());
    let lost = instance::without_account(&survey, &args.scope).await;
    let (instances, findings) = match instance::find(&survey, &args.scope).await {
        Ok((chosen, others)) if chosen.is_empty() && lost.is_empty() => {
            (Vec::new(), vec![none_among(&others, &survey.flags)])
        }
        Ok((mut chosen, others)) => {
            chosen.iter_mut().try_for_each(|it| it.overrule(&args.scope))?;
            (check_all(&survey, &chosen, &others, args.calls).await, lost)
        }
        Err(Unseen) => (Vec::new(), Vec::new()),
    };
    let report = Report::new(instances, findings, survey.unseen());
    output::line(match args.output {
        Format::Json => serde_json::to_string_pretty(&report)?,
        Format::Table => output::printable(&format!("{report}Verdict: {}", report.summary())),
    })?;
    match report.verdict {
        Verdict::Healthy => Ok(()),
        Verdict::Incomplete => bail!("not everything could be checked"),
        Verdict::Unknown => bail!("the hub could not be checked"),
        Verdict::Unhealthy => bail!("something is wrong; each finding has its fix"),
    }
}

fn none_among(others: &[Installed], hub: &HubFlags) -> Finding {
    let install = format!("run {}", hub.lanyard("install"));
    if others.is_empty() {
        return Finding::missing(Check::Instance, "no instance is installed", install);
    }
    let choices = some_of(others.iter().map(|it| format!("`{}`", it.identity())));
    let fix = format!("{install}, or choose one of {choices}");
    Finding::missing(Check::Instance, "no such instance is installed", fix)
}

/// What all instances on a hub are checked against.
struct Hub<'a> {
    survey: &'a Survey,
    rbac: Option<Rbac>,
    admission: Option<Admission>,
    instances: Vec<Neighbour>,
    calls: CallArgs,
}

async fn check_all(
    survey: &Survey,
    chosen: &[Installed],
    others: &[Installed],
    calls: CallArgs,
) -> Vec<Checked> {
    let (rbac, admission) = futures::join!(survey.rbac(), Admission::read(survey));
    let instances = chosen.iter().chain(others).map(|it| Neighbour(it.scope.clone())).collect();
    let hub = Hub { survey, rbac: rbac.ok(), admission: admission.ok(), instances, calls };
    stream::iter(chosen).map(|it| hub.check(it)).buffered(2).collect().await
}

impl Hub<'_> {
    async fn check(&self, it: &Installed) -> Checked {
        let (survey, scope, needs) = (self.survey, &it.scope, Needs::of(&it.scope));
        let (operator, stopped) = operator::check(survey, it);
        let ((rights, lacking), crds, (beyond, not_called)) = futures::join!(
            rights::check(survey, it, &needs, self.rbac.as_ref()),
            crds::check(survey, it),
            self.deliveries(it),
        );
        let mut findings = [lacking, stopped, crds, beyond].concat();
        findings.extend(self.rbac.iter().flat_map(|rbac| excess::check(rbac, it, &needs)));
        findings.extend(self.admission.iter().flat_map(|admission| admission.check(it)));
        for other in self.instances.iter().filter(|other| other.0.name != scope.name) {
            let clashes =
                other.check(scope).err().map(|it| it.0).into_iter().chain(other.overlap(scope));
            findings.extend(
                clashes.map(|it| Finding::told(Severity::Missing, Check::Overlap, &it, "")),
            );
        }
        findings.sort();
        Checked {
            name: scope.name.clone(),
            namespace: scope.namespace.clone(),
            modules: scope.modules.iter().map(|module| module.name()).collect(),
            watch_namespaces: (scope.watch != Namespaces::All)
                .then(|| scope.watch.listed().cloned().collect()),
            scope_from: it.source,
            operator,
            rights,
            not_called,
            findings,
        }
    }

    /// The findings on Secrets, clusters and peerings, and the clusters that were not called.
    async fn deliveries(&self, it: &Installed) -> (Vec<Finding>, Vec<String>) {
        let (survey, runs) = (self.survey, |module| it.scope.modules.contains(&module));
        let (statuses, items) =
            futures::join!(Statuses::read(survey, &it.scope), statuses::watched(survey, &it.scope));
        let (mut findings, mut not_called) =
            (secrets::check(&statuses.synced, &items, &it.hub), Vec::new());
        if runs(Module::Secrets) {
            let records = survey.list(Some(&it.scope.namespace)).await;
            findings.extend(secrets::check_records(
                &records.unwrap_or_default(),
                &it.scope,
                &it.hub,
            ));
        }
        if runs(Module::Access)
            && let Ok(clusters) = Clusters::read(survey, it).await
        {
            let checked = clusters.check(survey, &statuses, self.calls).await;
            findings.extend(checked.findings);
            not_called = checked.not_called;
            findings.extend(credentials::check(&clusters, it, Timestamp::now()));
            if runs(Module::Secrets) {
                let strays = copies::check(survey, it, &clusters, &checked.answering).await;
                findings.extend(strays.unwrap_or_default());
            }
        }
        if Module::PEERING.into_iter().any(runs) {
            findings.extend(credentials::peerings(survey, it).await);
        }
        (findings, not_called)
    }
}
