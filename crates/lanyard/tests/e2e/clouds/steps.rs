//! What every cloud's store must do, in one run of the operator.

use std::cell::Cell;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::tokens::{Issuer, Trust, subject};
use lanyard_sandbox::{Operator, wait};
use serde_json::{Value, json};

use super::cloud::{Access, Cloud, Fault};
use crate::fixture::{Fixture, all_clusters, message, password};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

const DELEGATE: &str = "lanyard-delegate";

/// The source of team a that most steps read through.
const SOURCE: &str = "cloud";

/// The name of a second source, its SyncedSecret and its secret, which is throttled.
const BUSY: &str = "busy";

/// Takes one cloud through all the steps.
pub async fn run<C: Cloud>() -> Result<()> {
    let rig = Rig::<C>::start().await?;
    rig.a_refused_login_names_what_to_trust().await?;
    rig.deliver_the_busy_secret().await?;
    if C::THROTTLES_ONE_SECRET {
        rig.cloud.spoil(&name_of::<C>(BUSY), Fault::Throttled).await?;
    }
    rig.a_change_arrives_and_is_undone_by_its_version().await?;
    rig.a_folder_arrives().await?;
    if C::LIST_CAN_LAG {
        rig.sync_reads_past_a_lagging_list().await?;
    }
    for &(fault, words) in C::FAULTS {
        rig.a_fault_keeps_the_data_and_says_why(fault, words)
            .await
            .with_context(|| format!("{fault:?}"))?;
    }
    rig.another_tenant_gets_nothing().await?;
    rig.an_audience_that_the_administrator_has_not_named_is_refused().await?;
    if !C::THROTTLES_ONE_SECRET {
        rig.cloud.spoil(&name_of::<C>(BUSY), Fault::Throttled).await?;
    }
    rig.fixture.a.synced(BUSY, Fault::Throttled.reason(), EVENTUALLY).await?;
    rig.both_hold(BUSY, 0).await?;
    rig.fixture.finish(rig.operator).await
}

struct Rig<C> {
    cloud: C,
    fixture: Fixture<'static>,
    /// Team a's namespace on the member cluster.
    member: TestNamespace<'static>,
    operator: Operator,
    issuer: Issuer,
    /// Team a's role or client.
    identity: String,
    /// The number of the latest password in `db`.
    latest: Cell<u32>,
}

/// The steps.
impl<C: Cloud> Rig<C> {
    /// The cloud is then told to trust just what the command has printed.
    async fn a_refused_login_names_what_to_trust(&self) -> Result<()> {
        let team = &self.fixture.a;
        self.rotate().await?;
        self.source(team, SOURCE, self.settings(&self.identity)).await?;
        self.deliver("db", SOURCE).await?;
        let source = team.reports::<SecretSource>(SOURCE, "SourceDenied", EVENTUALLY).await?;

        let printed = team.lanyard(&format!("source trust {SOURCE} -o json")).await?.success()?;
        let printed: Value = serde_json::from_str(&printed)?;
        let [issuer, account, audience] = ["issuer", "subject", "audience"]
            .map(|claim| printed[claim].as_str().unwrap_or_default());
        assert_eq!(issuer, self.issuer.url());
        assert_eq!(account, subject(&team.namespace, DELEGATE));
        let claims = format!("issuer {issuer}, subject {account} and audience {audience}");
        assert!(message(&source).contains(&claims), "{}", message(&source));
        assert!(message(&source).contains("lanyard source trust"), "{}", message(&source));
        assert_eq!(team.data("db").await?, None);

        self.trust(&self.identity, team, audience);
        self.sync_and_wait().await?;
        self.both_hold("db", self.latest.get()).await
    }

    /// It has a source of its own, since throttling pauses all the reads of a source.
    async fn deliver_the_busy_secret(&self) -> Result<()> {
        self.put(BUSY, 0).await?;
        self.source(&self.fixture.a, BUSY, self.settings(&self.identity)).await?;
        self.deliver(BUSY, BUSY).await?;
        self.fixture.a.synced(BUSY, "Synced", EVENTUALLY).await.map(drop)
    }

    async fn a_change_arrives_and_is_undone_by_its_version(&self) -> Result<()> {
        let team = &self.fixture.a;
        for _ in 0..2 {
            let version = self.rotate().await?;
            self.latest_arrives().await?;
            team.has_status("db", json!({"sources": [{"path": "db", "version": version}]})).await?;
        }
        team.lanyard("rollout undo db --wait").await?.success()?;
        self.both_hold("db", self.latest.get() - 1).await?;
        team.lanyard("rollout resume db").await?.success()?;
        self.latest_arrives().await
    }

    async fn a_folder_arrives(&self) -> Result<()> {
        for path in ["web/api", "web/queue", "web2/api"] {
            self.cloud.put(&name_of::<C>(path), path).await?;
        }
        let from = json!([{"sourceRef": {"name": SOURCE}, "folder": "web"}]);
        self.fixture.a.ask("web", json!({"from": from})).await?;
        let expected = [("api_value", "web/api"), ("queue_value", "web/queue")];
        self.fixture.a.holds("web", &expected, EVENTUALLY).await
    }

    /// With the folder's secrets, the source has enough of them for a list to save calls.
    async fn sync_reads_past_a_lagging_list(&self) -> Result<()> {
        wait::until("a poll that reads no value", EVENTUALLY, async || {
            let before = self.calls("read").await?;
            self.a_poll_passes().await?;
            ensure!(self.calls("read").await? == before, "it has read one");
            Ok(())
        })
        .await?;
        self.cloud.freeze_list().await?;
        self.rotate().await?;
        self.a_poll_passes().await?;
        self.both_hold("db", self.latest.get() - 1).await?;
        self.sync_and_wait().await?;
        self.both_hold("db", self.latest.get()).await
    }

    async fn a_fault_keeps_the_data_and_says_why(&self, fault: Fault, words: &str) -> Result<()> {
        let (team, name) = (&self.fixture.a, name_of::<C>("db"));
        self.cloud.spoil(&name, fault).await?;
        // A list may go on showing the secret as it was, until the hourly read.
        team.lanyard("sync db").await?.success()?;
        team.synced("db", fault.reason(), EVENTUALLY).await?;
        team.says("db", words).await?;
        self.both_hold("db", self.latest.get()).await?;

        self.cloud.mend(&name, fault).await?;
        self.rotate().await?;
        self.latest_arrives().await
    }

    /// Meanwhile the operator holds team a's login and value.
    async fn another_tenant_gets_nothing(&self) -> Result<()> {
        let Fixture { a: team, b: other, .. } = &self.fixture;
        let own = self.cloud.identity(&other.namespace, Access::Nothing).await?;
        self.trust(&own, other, &self.cloud.audience());
        self.source(other, SOURCE, self.settings(&self.identity)).await?;
        self.source(other, "own", self.settings(&own)).await?;
        let cases = [
            ("role", json!({"name": SOURCE}), "SourceDenied", subject(&other.namespace, DELEGATE)),
            (
                "value",
                json!({"name": "own"}),
                "SourceDenied",
                format!("cannot read {}", name_of::<C>("db")),
            ),
            (
                "login",
                json!({"name": SOURCE, "namespace": team.namespace}),
                "RefNotPermitted",
                "ReferenceGrant".to_owned(),
            ),
        ];
        for (name, source, reason, words) in cases {
            other.ask(name, json!({"from": [{"sourceRef": source, "path": "db"}]})).await?;
            other.synced(name, reason, EVENTUALLY).await?;
            other.says(name, &words).await?;
            assert_eq!(other.data(name).await?, None, "{name}");
        }
        // Nor have the refusals ended team a's login.
        self.rotate().await?;
        self.latest_arrives().await
    }

    /// The cloud would accept it.
    async fn an_audience_that_the_administrator_has_not_named_is_refused(&self) -> Result<()> {
        let (team, audience) = (&self.fixture.a, format!("{}2", self.cloud.audience()));
        self.trust(&self.identity, team, &audience);
        let mut settings = self.settings(&self.identity);
        settings["auth"]["serviceAccount"]["audience"] = audience.into();
        self.source(team, "unnamed", settings).await?;
        let source = team.reports::<SecretSource>("unnamed", "RefNotPermitted", EVENTUALLY).await?;
        assert!(message(&source).contains("--token-audiences"), "{}", message(&source));
        let printed = team.lanyard("source trust unnamed").await?.success()?;
        assert!(printed.contains("--token-audiences"), "{printed}");
        Ok(())
    }
}

/// What the steps are made of.
impl<C: Cloud> Rig<C> {
    async fn start() -> Result<Self> {
        let (hub, vault, east) = tokio::join!(fleet::hub(), fleet::vault(), fleet::east());
        let cloud = C::start().await?;
        let audiences = format!("--token-audiences=vault,{}", cloud.audience());
        let fixture = Fixture::new(C::INSTANCE, hub, vault, &[&audiences]).await?;
        let member = fixture.join(east).await?;
        fixture.fleet.grant(&fixture.a, all_clusters()).await?;
        for team in [&fixture.a, &fixture.b] {
            team.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
        }
        let identity = cloud.identity(&fixture.a.namespace, Access::Read).await?;
        let (operator, issuer) = (fixture.run().await?, Issuer::of(hub)?);
        Ok(Self { cloud, fixture, member, operator, issuer, identity, latest: Cell::new(0) })
    }

    fn trust(&self, identity: &str, team: &TestNamespace<'_>, audience: &str) {
        self.cloud.trust(identity, Trust::new(&self.issuer, &team.namespace, DELEGATE, audience));
    }

    fn settings(&self, identity: &str) -> Value {
        let mut settings = self.cloud.settings(identity);
        settings["auth"]["serviceAccount"]["name"] = DELEGATE.into();
        settings
    }

    async fn source(&self, team: &TestNamespace<'_>, name: &str, settings: Value) -> Result<()> {
        let mut spec = json!({"refreshInterval": "1s"});
        spec[C::FIELD] = settings;
        team.apply::<SecretSource>(name, json!({"spec": spec})).await.map(drop)
    }

    /// Asks for the secret at `path` on the hub and the member, in a Secret of that name.
    async fn deliver(&self, path: &str, source: &str) -> Result<()> {
        let from = json!([{"sourceRef": {"name": source}, "path": path, "extract": true}]);
        let spec = json!({"from": from, "clusters": self.fixture.prod()});
        self.fixture.a.ask(path, spec).await.map(drop)
    }

    async fn put(&self, path: &str, number: u32) -> Result<String> {
        let value = json!({"password": password(number)}).to_string();
        self.cloud.put(&name_of::<C>(path), &value).await
    }

    /// Writes the next password to `db`, and returns its version.
    async fn rotate(&self) -> Result<String> {
        self.latest.set(self.latest.get() + 1);
        self.put("db", self.latest.get()).await
    }

    async fn latest_arrives(&self) -> Result<()> {
        for place in [&self.fixture.a, &self.member] {
            place.has_password("db", self.latest.get(), EVENTUALLY).await?;
        }
        self.fixture.a.synced("db", "Synced", EVENTUALLY).await.map(drop)
    }

    async fn both_hold(&self, name: &str, number: u32) -> Result<()> {
        self.fixture.a.still_has_password(name, number).await?;
        self.member.still_has_password(name, number).await
    }

    async fn sync_and_wait(&self) -> Result<()> {
        self.fixture.a.lanyard("sync db --wait --timeout 60s").await?.success().map(drop)
    }

    /// Waits until one list has been followed by another.
    async fn a_poll_passes(&self) -> Result<()> {
        let wanted = self.calls("list").await? + 2;
        wait::until("a whole poll", EVENTUALLY, async || {
            ensure!(self.calls("list").await? >= wanted, "there are too few lists");
            Ok(())
        })
        .await
    }

    /// How many calls of one kind the operator has counted.
    async fn calls(&self, operation: &str) -> Result<u64> {
        let series = format!(
            "lanyard_store_calls_total{{provider=\"{}\",operation=\"{operation}\"}} ",
            C::PROVIDER
        );
        let page = self.operator.get("/metrics").await?;
        let count = page.lines().find_map(|line| line.strip_prefix(series.as_str()));
        Ok(count.with_context(|| format!("there is no {series}"))?.parse()?)
    }
}

/// The secret at `path`. In a store with no subfolders, `/` stands for `-`.
fn name_of<C: Cloud>(path: &str) -> String {
    let path = if C::PREFIX.ends_with('/') { path.to_owned() } else { path.replace('/', "-") };
    format!("{}{path}", C::PREFIX)
}
