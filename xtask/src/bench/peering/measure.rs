//! The measurements of a peering, in their order.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lanyard_sandbox::{AuditEvent, Cli, Cluster, Instance, Operator};
use tokio::time::sleep;

use super::{floor, slices};
use crate::bench::arrivals::Batch;
use crate::bench::logs::tail;
use crate::example::INSTANCE;
use crate::proc;

/// How long the operators are watched at rest.
pub const REST: Duration = Duration::from_secs(60);

/// The controller manager regains its burst of 30 requests at 20 a second, and shows no sign of it.
const REFILL: Duration = Duration::from_secs(2);

/// The operators of two clusters.
pub struct Rig<'a> {
    consumer: Side<'a>,
    provider: Side<'a>,
    cli: Cli,
}

struct Side<'a> {
    operator: Operator,
    at_start: u64,
    cluster: &'a Cluster,
    // Its folder holds the operator's log.
    _instance: Instance<'a>,
}

/// The times of one run. Of a pair, Lanyard's comes first and then the floor's.
pub struct Times {
    /// The time that `lanyard peering establish` takes.
    pub establish: Duration,
    /// The first slice.
    pub one: [Duration; 2],
    /// The rest, all at once.
    pub many: [Duration; 2],
}

/// One operator at rest.
pub struct Rest {
    /// Consumer or provider.
    pub role: String,
    /// Its requests for a change, other than `renewals`.
    pub writes: usize,
    /// Its writes to a Lease.
    pub renewals: usize,
    /// Its resident memory at the end, in KiB.
    pub resident: u64,
    /// Its resident memory when it had just started, in KiB.
    pub at_start: u64,
}

/// Starts a consumer and a provider. A cluster's name is also its role and its ID.
pub async fn clusters() -> Result<(Cluster, Cluster)> {
    eprintln!("peering: starting two clusters");
    let provider = Cluster::builder("provider").provider().default_rate_limits();
    tokio::try_join!(Cluster::builder("consumer").audit_log().start(), provider.audit_log().start())
}

impl<'a> Rig<'a> {
    /// Installs and starts both operators.
    pub async fn start(
        binary: &Path,
        consumer: &'a Cluster,
        provider: &'a Cluster,
    ) -> Result<Self> {
        let (consumer, provider) =
            tokio::try_join!(Side::start(binary, consumer), Side::start(binary, provider))?;
        Ok(Self { consumer, provider, cli: Cli::new(binary)? })
    }

    /// Establishes the peering, and asks for one slice and then for `count` more.
    pub async fn times(&self, count: usize) -> Result<Times> {
        let times = async {
            // The controllers are still starting until they have served somebody.
            floor::time(self.provider.cluster, Batch { word: "warm-up", count: 1 }).await?;
            Ok(Times {
                establish: self.establish().await?,
                one: self.beside_floor(["single", "floor-one"], 1).await?,
                many: self.beside_floor(["several", "floor-many"], count).await?,
            })
        };
        let times: Result<_> = times.await;
        times.with_context(|| self.last_words())
    }

    /// Leaves both operators alone for [`REST`].
    pub async fn rest(&self) -> Result<[Rest; 2]> {
        eprintln!("peering: at rest");
        let (here, there) = (self.consumer.cluster, self.provider.cluster);
        sleep(REFILL).await;
        let before = (here.audit_events()?.len(), there.audit_events()?.len());
        sleep(REST).await;
        let mut ours = here.audit_events()?.split_off(before.0);
        // On the provider, the user of a consumer's certificate is its ID.
        let (remote, theirs): (Vec<_>, _) =
            there.audit_events()?.drain(before.1..).partition(|event| event.user == here.name());
        ours.extend(remote);
        let rests = self
            .consumer
            .rest(&ours)
            .and_then(|consumer| Ok([consumer, self.provider.rest(&theirs)?]));
        rests.with_context(|| self.last_words())
    }

    async fn establish(&self) -> Result<Duration> {
        eprintln!("peering: establishing");
        let remote = self.provider.cluster.kubeconfig().display();
        let args = ["peering", "establish", &format!("--remote-kubeconfig={remote}")];
        sleep(REFILL).await;
        let started = Instant::now();
        self.cli.run_on(self.consumer.cluster, &args).await?.success()?;
        Ok(started.elapsed())
    }

    async fn beside_floor(&self, words: [&'static str; 2], count: usize) -> Result<[Duration; 2]> {
        eprintln!("peering: slices, {count} at once");
        let [ours, floor] = words.map(|word| Batch { word, count });
        // The floor goes first, since the slices' pods leave work for the controller manager.
        sleep(REFILL).await;
        let floor = floor::time(self.provider.cluster, floor).await?;
        sleep(REFILL).await;
        Ok([slices::time(self.consumer.cluster, self.provider.cluster, ours).await?, floor])
    }

    fn last_words(&self) -> String {
        let words = [&self.consumer, &self.provider].map(|side| {
            format!("the {}'s log ends:\n{}", side.cluster.name(), tail(&side.operator.process))
        });
        words.join("\n")
    }
}

impl<'a> Side<'a> {
    async fn start(binary: &Path, cluster: &'a Cluster) -> Result<Self> {
        let modules = format!("--modules=peering-{}", cluster.name());
        let instance = Instance::install(binary, cluster, INSTANCE, &[&modules]).await?;
        // Or they would pause for the new kinds in the middle of a measurement.
        cluster.restart_controllers().await?;
        let operator = instance.run(&[&format!("--cluster-id={}", cluster.name())]).await?;
        Ok(Self {
            at_start: proc::memory(operator.process.pid())?.resident,
            operator,
            cluster,
            _instance: instance,
        })
    }

    fn rest(&self, events: &[AuditEvent]) -> Result<Rest> {
        let is_kubernetes =
            |user: &str| matches!(user, "system:apiserver" | "system:kube-controller-manager");
        let (renewals, writes): (Vec<_>, Vec<_>) = events
            .iter()
            .filter(|event| !is_kubernetes(&event.user))
            .filter(|event| !matches!(&*event.verb, "get" | "list" | "watch"))
            .partition(|event| event.resource.as_deref() == Some("leases"));
        if let Some(AuditEvent { user, verb, uri, .. }) = writes.first() {
            eprintln!("peering: the first write at rest was by {user}: {verb} {uri}");
        }
        Ok(Rest {
            role: self.cluster.name().to_owned(),
            writes: writes.len(),
            renewals: renewals.len(),
            resident: proc::memory(self.operator.process.pid())?.resident,
            at_start: self.at_start,
        })
    }
}
