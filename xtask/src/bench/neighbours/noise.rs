//! The noisy tenants. Each stays within the limits on any one object.

use std::time::Duration;

use anyhow::Result;
use lanyard_runtime::Key;
use lanyard_sandbox::relay::{Link, Relay, Verdict};
use serde_json::{Value, json};

use super::package;
use super::plan::{NOISY, Plan, SHARED};
use crate::bench::rig::Rig;
use crate::bench::table::number;
use crate::bench::team::{self, SOURCE};
use crate::example;

const MINUTE: Duration = Duration::from_mins(1);

/// The size of a large value. With its neighbours it fits a Secret, and a request to Vault.
const LARGE: usize = 1_000_000;

/// A template that works until it is stopped.
const SPINNING: &str = "{% set s = 'a ' * 400000 %}{% for i in range(9999) %}\
                        {% set t = s | upper | lower | title %}{% endfor %}";

/// A kind of noisy tenant.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Noise {
    /// 200 SyncedSecrets over the same ten items of 9,000 keys
    ManyKeys,
    /// 20 sources, through each of which one key is taken from 64 items of 1 MB
    LargeItems,
    /// A package with 12 MiB of YAML
    LargePackage,
    /// 250 Secrets of 1 MB
    LargeSecrets,
    /// One item that changes behind 3,000 SyncedSecrets
    FanOut,
    /// 2,000 sources that are polled each second
    ManySources,
    /// Eight namespaces whose templates reach the limit on processor time
    Templates,
    /// 1,500 items in a source that both tenants share, 100 ms away
    SharedSource,
    /// 300 sources whose server never answers
    HungSources,
}

/// Builds the plans.
struct Planner<'a> {
    rig: &'a Rig<'a>,
    percent: usize,
    password: String,
}

impl Noise {
    /// The further flags that Lanyard is installed with.
    pub fn scope(self) -> &'static [&'static str] {
        match self {
            Self::LargePackage => &["--modules=secrets,access,packages"],
            _ => &[],
        }
    }

    /// Prepares this tenant, at `percent` of its size.
    pub async fn plan(self, rig: &Rig<'_>, percent: usize) -> Result<Plan> {
        rig.add_teams(&[NOISY]).await?;
        let planner = Planner { rig, percent, password: example::password() };
        let plan = match self {
            Self::ManyKeys => planner.many_keys().await,
            Self::LargeItems => planner.large_items().await,
            Self::LargePackage => package::plan(planner.scaled(12 << 10)),
            Self::LargeSecrets => planner.large_secrets().await,
            Self::FanOut => planner.fan_out().await,
            Self::ManySources => planner.many_sources().await,
            Self::Templates => planner.templates().await,
            Self::SharedSource => planner.shared_source().await,
            Self::HungSources => planner.hung_sources().await,
        };
        Ok(Plan { password: planner.password, ..plan? })
    }
}

impl Planner<'_> {
    async fn many_keys(&self) -> Result<Plan> {
        let (count, keys) = (self.scaled(200), self.scaled(9000));
        let pairs = |item| Value::from_iter((0..keys).map(|key| (format!("k{item}_{key}"), "a")));
        self.rig.put((0..10).map(|item| self.item(NOISY, item, pairs(item)))).await?;
        let spec = json!({
            "from": Vec::from_iter((0..10).map(|item| from(SOURCE, item))),
            "target": {"templateOnly": true, "template": {"password": "{{ password }}"}},
        });
        let description =
            format!("{count} SyncedSecrets over the same ten items of {} keys", number(keys));
        Ok(Plan {
            description,
            objects: self.behind_one_source(NOISY, count, &spec),
            ..Plan::default()
        })
    }

    async fn large_items(&self) -> Result<Plan> {
        let (count, items) = (self.scaled(20), self.scaled(64));
        let item = |item| self.item(NOISY, item, json!({"large": "x".repeat(LARGE)}));
        self.rig.put((0..items).map(item)).await?;
        let objects = (0..count).flat_map(|number| {
            let (name, source) = self.numbered_source(number, self.rig.vault.address(), MINUTE);
            let mut from = Vec::from_iter((0..items).map(|item| from(&name, item)));
            for (item, from) in from.iter_mut().enumerate().skip(1) {
                from["keys"] = json!({"password": format!("password-{item}")});
            }
            from[0]["keys"] = json!({"password": "password"});
            [source, synced(NOISY, number, json!({"from": from}))]
        });
        let description = format!("{count} sources, each for one key of {items} items of 1 MB");
        Ok(Plan { description, objects: objects.collect(), ..Plan::default() })
    }

    async fn large_secrets(&self) -> Result<Plan> {
        let count = self.scaled(250);
        self.rig.put([self.item(NOISY, 0, json!({"large": "x".repeat(LARGE)}))]).await?;
        let objects = self.behind_one_source(NOISY, count, &json!({"from": [from(SOURCE, 0)]}));
        Ok(Plan {
            description: format!("{count} Secrets of 1 MB"),
            objects,
            sample: Some(3),
            ..Plan::default()
        })
    }

    async fn fan_out(&self) -> Result<Plan> {
        let (count, item) = (self.scaled(3000), self.item(NOISY, 0, json!({})));
        let changed_item = Some(item.0.clone());
        self.rig.put([item]).await?;
        let description = format!("One item that changes behind {} SyncedSecrets", number(count));
        let objects = self.behind_one_source(NOISY, count, &json!({"from": [from(SOURCE, 0)]}));
        Ok(Plan { description, objects, changed_item, ..Plan::default() })
    }

    async fn many_sources(&self) -> Result<Plan> {
        let count = self.scaled(2000);
        let source = |number| {
            self.numbered_source(number, self.rig.vault.address(), Duration::from_secs(1)).1
        };
        self.store_token().await?;
        let objects = (0..count).map(source).map(with_stored_token).collect();
        Ok(Plan {
            description: format!("{} sources at 1 s", number(count)),
            objects,
            ..Plan::default()
        })
    }

    async fn templates(&self) -> Result<Plan> {
        let teams = Vec::from_iter((0..self.scaled(8)).map(|number| format!("{NOISY}-{number}")));
        self.rig.add_teams(&teams).await?;
        self.rig.put(teams.iter().map(|team| self.item(team, 0, json!({})))).await?;
        let spec = json!({"from": [from(SOURCE, 0)], "target": {"template": {"spin": SPINNING}}});
        let objects =
            teams.iter().flat_map(|team| self.behind_one_source(team, 2, &spec)).collect();
        let description =
            format!("{} namespaces, each with two templates at the limit", teams.len());
        Ok(Plan { description, objects, ..Plan::default() })
    }

    async fn shared_source(&self) -> Result<Plan> {
        let (count, link) = (self.scaled(1500), Link::to(self.rig.vault.address())?);
        link.delay(Duration::from_millis(100));
        self.rig.add_teams(&[SHARED]).await?;
        self.rig.put((0..count).map(|item| self.item(SHARED, item, json!({})))).await?;
        self.rig.create([team::grant(SHARED, NOISY, ("lanyard.dev", "SecretSource"))]).await?;
        let items = Vec::from_iter((0..count).map(|item| {
            let mut from = from(SOURCE, item);
            from["sourceRef"]["namespace"] = SHARED.into();
            from
        }));
        let objects = items
            .chunks(50)
            .enumerate()
            .map(|(number, from)| synced(NOISY, number, json!({"from": from})));
        Ok(Plan {
            description: format!("{} items in a shared source, 100 ms away", number(count)),
            objects: objects.collect(),
            // Shorter than it takes to read them all, so that a poll is always under way.
            shared_source: Some(team::source(SHARED, link.url(), Duration::from_secs(10))),
            _server: Some(Box::new(link)),
            ..Plan::default()
        })
    }

    async fn hung_sources(&self) -> Result<Plan> {
        let (count, relay) = (self.scaled(300), Relay::to(self.rig.vault.address())?);
        relay.decide(|_| Verdict::Hold);
        self.store_token().await?;
        let objects = (0..count).flat_map(|number| {
            let (name, source) = self.numbered_source(number, relay.url(), Duration::from_secs(1));
            [with_stored_token(source), synced(NOISY, number, json!({"from": [from(&name, 0)]}))]
        });
        let (description, objects) = (format!("{count} hung sources"), objects.collect());
        Ok(Plan { description, objects, _server: Some(Box::new(relay)), ..Plan::default() })
    }

    fn scaled(&self, full: usize) -> usize {
        (full * self.percent).div_ceil(100)
    }

    /// The path of an item of `team`, and `pairs` with the password among them.
    fn item(&self, team: &str, number: usize, mut pairs: Value) -> (String, Value) {
        pairs["password"] = self.password.as_str().into();
        (format!("{team}/item-{number}"), pairs)
    }

    /// The source of `team`, and `count` SyncedSecrets with one `spec`.
    fn behind_one_source(&self, team: &str, count: usize, spec: &Value) -> Vec<Value> {
        let source = team::source(team, self.rig.vault.address(), MINUTE);
        [source]
            .into_iter()
            .chain((0..count).map(|number| synced(team, number, spec.clone())))
            .collect()
    }

    /// One of many sources, after its name.
    fn numbered_source(&self, number: usize, address: &str, interval: Duration) -> (String, Value) {
        let (name, mut source) =
            (format!("source-{number}"), team::source(NOISY, address, interval));
        source["metadata"]["name"] = name.as_str().into();
        (name, source)
    }

    /// Creates the Secret that [`with_stored_token`] names.
    async fn store_token(&self) -> Result<()> {
        let data = json!({"token": self.rig.vault.token(&[NOISY]).await?});
        let metadata = Key::new(NOISY, "token").metadata();
        self.rig.create([json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})]).await
    }
}

fn with_stored_token(mut source: Value) -> Value {
    source["spec"]["vault"]["auth"] = json!({"tokenSecretRef": {"name": "token", "key": "token"}});
    source
}

fn from(source: &str, item: usize) -> Value {
    json!({"sourceRef": {"name": source}, "path": format!("item-{item}")})
}

fn synced(team: &str, number: usize, spec: Value) -> Value {
    team::object("SyncedSecret", &Key::new(team, format!("secret-{number}")), spec)
}
