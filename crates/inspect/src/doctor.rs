//! `lanyard doctor`: what an installed instance needs, against what it has.
//!
//! The checks here are of the installation. Each reads the hub, and hands what it saw to a function
//! without I/O that gives the findings. The modules add theirs.

mod container;
mod crds;
mod excess;
mod grants;
mod instance;
mod manifest;
mod operator;
mod permissions;
mod policies;
mod report;
mod search;

use futures::future::join_all;
use futures::stream::{self, StreamExt};
use lanyard_authority::inspect::Inspector;
use lanyard_install::neighbours::Neighbour;
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{Check, Finding, HubReader, Unseen};
use lanyard_runtime::scope::{Namespaces, ScopeFlags};
use lanyard_runtime::{Scope, UsageError};

pub use self::container::{OperatorContainer, PodSettings, ReadPod, UnknownScope, VariableValue};
use self::instance::InstalledInstance;
use self::permissions::RequiredPermissions;
use self::policies::AdmissionPolicies;
use self::report::InstanceReport;
pub use self::report::{DoctorReport, HubHealth};
use crate::inspectors::{self, Probing};
use crate::rbac::Rbac;

/// How many instances are checked at once.
const CONCURRENCY: usize = 2;

/// What to check.
pub struct DoctorOptions {
    /// Chooses the instances, and replaces parts of their scopes.
    pub scope: ScopeFlags,
    /// Whether other clusters are called.
    pub probing: Probing,
    /// Reads a Deployment as `lanyard run` would.
    pub read_pod: ReadPod,
}

/// What all instances on a hub are checked against.
struct Checkup<'a> {
    reader: &'a HubReader,
    rbac: Option<Rbac>,
    policies: Option<AdmissionPolicies>,
    scopes: Vec<&'a Scope>,
    inspectors: Vec<Box<dyn Inspector>>,
}

/// Checks the chosen instances. This fails only if the flags do not fit one of them.
pub async fn doctor(
    reader: &HubReader,
    options: DoctorOptions,
) -> Result<DoctorReport, UsageError> {
    let lost = search::without_account(reader, &options.scope).await;
    let (instances, findings) =
        match search::instances(reader, &options.scope, options.read_pod).await {
            Ok((chosen, others)) if chosen.is_empty() && lost.is_empty() => {
                (Vec::new(), vec![search::none_chosen(&others, &reader.flags)])
            }
            Ok((mut chosen, others)) => {
                chosen.iter_mut().try_for_each(|instance| instance.apply(&options.scope))?;
                let (rbac, policies) =
                    futures::join!(Rbac::read(reader), AdmissionPolicies::read(reader));
                let checkup = Checkup {
                    reader,
                    rbac: rbac.ok(),
                    policies: policies.ok(),
                    scopes: chosen.iter().chain(&others).map(|instance| &instance.scope).collect(),
                    inspectors: inspectors::all(options.probing),
                };
                let reports = stream::iter(&chosen).map(|instance| checkup.check(instance));
                (reports.buffered(CONCURRENCY).collect().await, lost)
            }
            Err(Unseen) => (Vec::new(), Vec::new()),
        };
    Ok(DoctorReport::new(instances, findings, reader.unseen()))
}

impl Checkup<'_> {
    async fn check(&self, instance: &InstalledInstance) -> InstanceReport {
        let (reader, scope) = (self.reader, &instance.scope);
        let required = RequiredPermissions::of(scope);
        let (operator, stopped) = operator::check(reader, instance);
        let ((permissions, lacking), crds, grants, of_modules) = futures::join!(
            permissions::check(reader, instance, &required, self.rbac.as_ref()),
            crds::check(reader, instance),
            grants::check(reader, scope, &self.scopes),
            join_all(self.inspectors.iter().map(|inspector| inspector.check(reader, scope))),
        );
        let (mut findings, mut not_called) =
            ([lacking, stopped, crds, grants].concat(), Vec::new());
        let mut notes = Vec::from_iter(excess::cluster_wide(scope));
        for of_module in of_modules {
            findings.extend(of_module.findings);
            not_called.extend(of_module.not_called);
            notes.extend(of_module.notes);
        }
        findings.extend(self.rbac.iter().flat_map(|rbac| excess::check(rbac, instance, &required)));
        findings.extend(self.policies.iter().flat_map(|policies| policies.check(instance)));
        for other in self.scopes.iter().filter(|other| other.name != scope.name) {
            let neighbour = Neighbour { modules: &ALL, scope: other };
            let problems = neighbour.check(scope).err().into_iter().chain(neighbour.overlap(scope));
            findings
                .extend(problems.map(|problem| Finding::of_problem(Check::Overlap, &problem, "")));
        }
        findings.sort();
        InstanceReport {
            name: scope.name.clone(),
            namespace: scope.namespace.clone(),
            modules: scope.modules.clone(),
            watch_namespaces: (scope.watch != Namespaces::All)
                .then(|| scope.watch.listed().cloned().collect()),
            watch_selector: scope.watch_selector().map(|selector| selector.to_string()),
            scope_from: instance.scope_from,
            operator,
            permissions,
            not_called,
            findings,
            notes,
        }
    }
}
