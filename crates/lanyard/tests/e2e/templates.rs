//! Templates, several sources in one Secret, and the ready forms.

use anyhow::Result;
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::connect::Item;
use lanyard_sandbox::wait;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::fixture::{Fixture, MARKER, all_clusters, message, password};
use crate::fleet::{self, EVENTUALLY};
use crate::limits::cap;
use crate::onepassword::Account;

#[tokio::test]
async fn a_template_joins_two_vaults_and_follows_both() -> Result<()> {
    let (fixture, account) = (Fixture::shared("template").await?, Account::start()?);
    let east = fixture.join(fleet::east().await).await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    account.put(&Item::new("user").field("User Name", "app@shop"));
    fixture
        .a
        .apply::<k8s_openapi::api::core::v1::Secret>(
            "connect",
            json!({"stringData": {"token": account.token}}),
        )
        .await?;
    let connect =
        json!({"address": account.connect.address(), "tokenSecretRef": {"name": "connect"}});
    fixture
        .a
        .apply::<SecretSource>(
            "connect",
            json!({"spec": {"refreshInterval": "1s", "onePasswordConnect": connect}}),
        )
        .await?;
    let from = json!([
        {"sourceRef": {"name": "vault"}, "path": "db", "keys": {"password": "DB_PASSWORD"}},
        {"sourceRef": {"name": "connect"}, "path": "vaults/Team/items/user", "keys": {"User Name": "user"}},
    ]);
    let template =
        json!({"url": "postgres://{{ user | urlencode }}:{{ DB_PASSWORD | urlencode }}@db"});
    let spec = |only| json!({"from": from, "target": {"template": template, "templateOnly": only}, "clusters": fixture.prod()});
    fixture.a.ask("db", spec(false)).await?;
    let operator = fixture.run().await?;
    let url = format!("postgres://app%40shop:{}@db", password(1));
    east.holds(
        "db",
        &[("DB_PASSWORD", &password(1)), ("user", "app@shop"), ("url", &url)],
        EVENTUALLY,
    )
    .await?;

    fixture.a.ask("db", spec(true)).await?;
    fixture.rotate(2).await?;
    account.put(&Item::new("user").field("User Name", "new"));
    for ns in [&fixture.a, &east] {
        ns.holds("db", &[("url", &format!("postgres://new:{}@db", password(2)))], EVENTUALLY)
            .await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_bad_or_greedy_template_fails_alone_and_keeps_the_last_good_secret() -> Result<()> {
    let _core = fleet::reserve_core().await;
    let fixture = Fixture::shared("greedy").await?;
    let operator = fixture.run().await?;
    cap::operator(&operator, cap::SMALL)?;
    let with = |template: &str| json!({"target": {"templateOnly": true, "template": {"password": template}}});
    fixture.a.ask("db", with("{{ password }}")).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;

    // The password has 15 bytes, so 20 doublings give 15 MiB, and 22 give 60 MiB.
    let doubled = |times| {
        format!(
            "{{% set s = password %}}{}{{{{ s | length }}}}",
            "{% set s = s ~ s %}".repeat(times)
        )
    };
    let spinning = "{% set s = 'a ' * 400000 %}{% for i in range(9999) %}{% set t = s | upper | lower | title %}{% endfor %}";
    let cases = [
        ("{{ pasword }}", "TemplateFailed", "template password: line 1: pasword is not defined"),
        ("{{ cluster }}", "TemplateFailed", "cluster is not defined"),
        ("{{ password | int }}", "TemplateFailed", "invalid operation in filter int"),
        ("{{ password * 100000 }}", "LimitExceeded", "1 MiB"),
        ("{{ 'x' * 1048577 }}", "LimitExceeded", "1 MiB"),
        (&doubled(22), "LimitExceeded", "64 MiB"),
        (&doubled(40), "LimitExceeded", "64 MiB"),
        (spinning, "LimitExceeded", "2 s"),
    ];
    for (template, reason, hint) in cases {
        fixture.a.ask("db", with(template)).await?;
        let failing = fixture.a.synced("db", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{template}: {}", message(&failing));
        fixture.a.still_has_password("db", 1).await?;
    }

    fixture.a.ask("db", with(&doubled(20))).await?;
    fixture.a.holds("db", &[("password", &(15 << 20).to_string())], EVENTUALLY).await?;
    fixture.a.ask("full", with("{{ 'x' * 1048576 }}")).await?;
    fixture.a.synced("full", "Synced", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_template_whose_process_is_killed_is_rendered_again() -> Result<()> {
    let fixture = Fixture::shared("killed-child").await?;
    let operator = fixture.run().await?;
    let slow = "{% for i in range(30000) %}{% endfor %}{{ password }}";
    let template = |attempt: u32| json!({"password": format!("{{# {attempt} #}}{slow}")});
    let children = format!("/proc/{0}/task/{0}/children", operator.process.pid());
    let mut attempt = 0;
    wait::until("a render to be killed", EVENTUALLY, async || {
        if operator.process.log().contains("was killed") {
            return Ok(());
        }
        // Each attempt is a new input, since a child may end before the signal.
        attempt += 1;
        fixture.a.ask("db", json!({"target": {"template": template(attempt)}})).await?;
        // A child may live for less than the time between two attempts, so this looks more often.
        let appears = async {
            loop {
                if let Some(child) = std::fs::read_to_string(&children)?.split_whitespace().next() {
                    return anyhow::Ok(child.parse()?);
                }
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            }
        };
        let child = tokio::time::timeout(EVENTUALLY / 10, appears).await??;
        kill_process(Pid::from_raw(child).unwrap(), Signal::KILL)?;
        anyhow::bail!("{}", operator.process.log())
    })
    .await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.a.still_has_password("db", 1).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn registry_credentials_and_tls_secrets_have_a_ready_form() -> Result<()> {
    let fixture = Fixture::shared("forms").await?;
    let [old, new] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["a.example".to_owned()]).unwrap());
    let (certificate, key) = (old.cert.pem(), old.signing_key.serialize_pem());
    fixture.put("registry", json!({"username": "robot", "password": MARKER})).await?;
    fixture.put("tls", json!({"certificate": certificate, "key": key})).await?;
    let from = |path, keys| json!([{"sourceRef": {"name": "vault"}, "path": path, "keys": keys}]);
    let registries = json!({"registries": [{"server": "registry.example"}]});
    fixture
        .a
        .ask("pull", json!({"from": from("registry", json!({})), "target": registries}))
        .await?;
    let pair = from("tls", json!({"certificate": "tls.crt", "key": "tls.key"}));
    fixture.a.ask("tls", json!({"from": pair, "target": {"type": "kubernetes.io/tls"}})).await?;
    let operator = fixture.run().await?;

    fixture.a.synced("pull", "Synced", EVENTUALLY).await?;
    assert_eq!(
        fixture.a.secret("pull").await?.type_.as_deref(),
        Some("kubernetes.io/dockerconfigjson")
    );
    let data = fixture.a.data("pull").await?.unwrap();
    assert_eq!(data.keys().collect::<Vec<_>>(), [".dockerconfigjson"]);
    assert_eq!(
        serde_json::from_str::<Value>(&data[".dockerconfigjson"])?["auths"]["registry.example"]["password"],
        MARKER
    );

    let good = [("tls.crt", certificate.as_str()), ("tls.key", &key)];
    fixture.a.holds("tls", &good, EVENTUALLY).await?;
    fixture.put("tls", json!({"certificate": new.cert.pem(), "key": key})).await?;
    fixture.a.synced("tls", "InvalidData", EVENTUALLY).await?;
    assert_eq!(fixture.a.data("tls").await?.unwrap()["tls.crt"], certificate);
    fixture.finish(operator).await
}
