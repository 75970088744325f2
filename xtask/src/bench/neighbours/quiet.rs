//! The quiet tenant, who changes one item after another and asks for one new Secret each time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kube::Api;
use kube::api::DeleteParams;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::Key;
use serde_json::{Value, json};

use super::plan::SHARED;
use crate::bench::rig::Rig;
use crate::bench::team::{self, Arrivals, Login};
use crate::example;

const QUIET: &str = "quiet";

/// The name of the item that changes, and of the SyncedSecret that takes it as it is.
const PLAIN: &str = "plain";

/// The name of the SyncedSecret that takes the same item through a template.
const TEMPLATED: &str = "templated";

/// How often the tenant's own source is polled.
const INTERVAL: Duration = Duration::from_secs(1);

/// The delays of the plain Secret, the templated one and the new one.
pub type Round = [Duration; 3];

pub struct Quiet<'a> {
    rig: &'a Rig<'a>,
    /// The namespace of the source, which is also the prefix of the items.
    source: &'static str,
    /// What the plain and the templated Secret should hold.
    logins: [Login; 2],
    arrivals: Arrivals,
}

impl<'a> Quiet<'a> {
    /// Sets the tenant up, to read through a source of its own or else through a `shared` one.
    pub async fn new(rig: &'a Rig<'a>, shared: Option<Value>) -> Result<Self> {
        rig.add_teams(&[QUIET]).await?;
        let (source, mut objects) = match shared {
            Some(source) => {
                (SHARED, vec![source, team::grant(SHARED, QUIET, ("lanyard.dev", "SecretSource"))])
            }
            None => (QUIET, vec![team::source(QUIET, rig.vault.address(), INTERVAL)]),
        };
        let arrivals = Arrivals::watch(&rig.admin, QUIET).await?;
        let quiet = Self { rig, source, logins: logins(), arrivals };
        let [plain, mut templated] = quiet.logins.each_ref().map(|login| quiet.resource(login));
        templated["spec"]["from"][0]["path"] = PLAIN.into();
        let template = json!({"username": "{{ username }}", "password": "{{ password }}"});
        templated["spec"]["target"] = json!({"templateOnly": true, "template": template});
        objects.extend([plain, templated]);
        rig.put([quiet.item(&quiet.logins[0])]).await?;
        rig.create(objects).await?;
        Ok(quiet)
    }

    /// Waits until both standing Secrets and their statuses are right.
    pub async fn verify(&self) -> Result<()> {
        team::verified(&self.rig.admin, &self.logins).await.map(drop)
    }

    /// Changes the item and asks for a new one, and waits for all three Secrets.
    pub async fn round(&mut self) -> Result<Round> {
        let api = Api::<SyncedSecret>::namespaced(self.rig.admin.clone(), QUIET);
        let new = Login::new(Key::new(QUIET, format!("new-{}", fastrand::u32(..))));
        self.logins = logins();
        self.rig.put([self.item(&self.logins[0]), self.item(&new)]).await?;

        let (started, mut arrived) = (Instant::now(), HashMap::new());
        let resource = serde_json::from_value(self.resource(&new))?;
        let ask = async {
            // Nobody polls a large shared source each second.
            if self.source == SHARED {
                self.rig.refresh::<SyncedSecret>(&self.logins[0].key).await?;
            }
            anyhow::Ok(api.create(&Default::default(), &resource).await?)
        };
        let awaited = [self.logins[0].clone(), self.logins[1].clone(), new.clone()];
        tokio::try_join!(ask, self.arrivals.of(&awaited, &mut arrived))?;
        api.delete(&new.key.name, &DeleteParams::default()).await?;
        let delay =
            |name: &str| arrived.get(name).map(|at| *at - started).context("a Secret is missing");
        Ok([delay(PLAIN)?, delay(TEMPLATED)?, delay(&new.key.name)?])
    }

    fn item(&self, login: &Login) -> (String, Value) {
        (format!("{}/{}", self.source, login.key.name), login.item().1)
    }

    fn resource(&self, login: &Login) -> Value {
        let mut resource = login.resource();
        resource["spec"]["from"][0]["sourceRef"]["namespace"] = self.source.into();
        resource
    }
}

/// The two standing Secrets, with one new password.
fn logins() -> [Login; 2] {
    let password = example::password();
    [PLAIN, TEMPLATED].map(|name| Login { key: Key::new(QUIET, name), password: password.clone() })
}
