//! Runs that are killed or obstructed, and then finished by the same command.

mod gate;

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::admissionregistration::v1::ValidatingAdmissionPolicyBinding;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, Patch, PatchParams};
use lanyard_sandbox::{ControlPlane, Port, Sshd, wait};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use self::gate::Gate;
use super::keys::{OLD, OLD_LABEL, PRUNE, ROTATE, file, key, reads_seeds, refused, secrets};
use super::rig::{Rig, SECRETS, Traffic};

const PATIENCE: Duration = Duration::from_secs(240);
const SEEDS: usize = 40;
const UNFINISHED: &str = "`lanyard encryption rotate` has not finished";

/// The value of the Secret `guarded`, in clear and in base64.
const GUARDED: [&str; 2] = ["open-sesame!", "b3Blbi1zZXNhbWUh"];

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {guarded: "true"}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]
  validations:
  - {expression: "false", messageExpression: "'frozen at ' + string(object.data.value)"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}
"#;

/// Keeps an update of `guarded` waiting for as long as something listens at `ADDRESS`.
const WEBHOOK: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: slow}
webhooks:
- name: slow.example.com
  admissionReviewVersions: [v1]
  clientConfig: {url: "https://ADDRESS"}
  failurePolicy: Ignore
  objectSelector: {matchLabels: {guarded: "true"}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]
  sideEffects: None
  timeoutSeconds: 30
"#;

#[tokio::test]
async fn a_rotation_that_is_killed_in_every_phase_ends_with_one_new_key() -> Result<()> {
    let (mut rig, gate, port) = (start().await?, Gate::new()?, Port::reserve()?);
    let hosts = rig.plane.hosts(None);
    gate.install(&mut rig, hosts)?;
    let webhook = TcpListener::bind(port.address()).await?;
    rig.plane.apply(&WEBHOOK.replace("ADDRESS", &port.address().to_string())).await?;
    let (traffic, original) = (Traffic::start(&rig.plane)?, rig.files());
    let [first, second] = rig.plane.servers() else { unreachable!() };
    // Dropping a run would end what it left behind, such as the holders of its locks.
    let mut killed = Vec::new();
    let mut kill_at = async |point, args| {
        let (hold, run) = (gate.hold(point)?, gate.spawn(&rig, args)?);
        run.reaches(&hold).await?;
        killed.push_mut(run).kill().await
    };

    kill_at("push.json", ROTATE).await?;
    let keys = rig.keys();
    assert!(rig.files() == original && keys.len() == 2);
    assert_next(&rig, Some("Widen the readers")).await?;

    kill_at("config.yaml", ROTATE).await?;
    assert!(rig.files() == original);
    assert_next(&rig, Some("Widen the readers")).await?;

    kill_at("cp-1", ROTATE).await?;
    let status = assert_next(&rig, Some("Widen the readers")).await?;
    assert_ne!(status["hosts"][0]["diskHash"], status["hosts"][0]["loadedHash"]);

    kill_at("cp-1", ROTATE).await?;
    first.stop();
    let status = assert_next(&rig, None).await?;
    assert!(status["drift"].to_string().contains("cp-1: its API server does not answer"));

    kill_at("cp-2", ROTATE).await?;
    let status = assert_next(&rig, Some("Widen the readers")).await?;
    let readers = |host: usize| &status["hosts"][host]["resources"][0]["readers"];
    assert_eq!([0, 1].map(|host| readers(host).as_array().unwrap().len()), [2, 1]);
    // As if the restart had been set off just before the kill.
    second.start().await?;
    assert_next(&rig, Some("Switch the writer")).await?;

    kill_at("cp-2", ROTATE).await?;
    let status = assert_next(&rig, Some("Switch the writer")).await?;
    let is_old = |host: usize| status["hosts"][host]["resources"][0]["writer"] == "secretbox:old";
    assert_eq!([0, 1].map(is_old), [false, true]);
    assert_eq!(rig.labels("/registry/secrets/default/seed-").await?[OLD_LABEL], SEEDS);

    let run = gate.spawn(&rig, ROTATE)?;
    let call = run.until(async { Ok(webhook.accept().await?) }).await?;
    run.until(wait::until("a rewritten value", PATIENCE, async || {
        let labels = rig.labels("/registry/secrets/default/seed-").await?;
        ensure!(labels.get(OLD_LABEL) != Some(&SEEDS));
        Ok(())
    }))
    .await?;
    run.kill().await?;
    assert_next(&rig, Some("Rewrite ")).await?;
    refused(&rig, PRUNE, UNFINISHED).await?;
    drop((webhook, call));
    assert_finishes(&rig).await?;
    assert_eq!(rig.restarts(), [2, 1]);

    kill_at("cp-2", PRUNE).await?;
    refused(&rig, &["status"], "Unfinished: prune").await?;
    rig.run(PRUNE).await?.success()?;
    assert!(rig.files().iter().flatten().all(|file| !file.contains(OLD)));
    assert!(rig.keys() == keys);
    rig.run(&["status"]).await?.success()?;
    reads_seeds(&rig, SEEDS).await?;
    traffic.finish().await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn an_obstacle_stops_a_rotation_and_costs_no_key() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let (mut rig, gate) = (start().await?, Gate::new()?);
    let mut hosts = rig.plane.hosts(Some(&sshd));
    hosts["hosts"][0].as_object_mut().unwrap().remove("ssh");
    gate.install(&mut rig, hosts)?;
    rig.plane.apply(POLICY).await?;
    let (traffic, original) = (Traffic::start(&rig.plane)?, rig.files());
    let [first, second] = rig.plane.servers() else { unreachable!() };

    second.stop();
    assert_blocked(&rig, "cp-2: its API server does not answer").await?;
    second.start().await?;

    // A restart that does nothing.
    gate.once("cp-1", "exit 0")?;
    let run = gate.spawn(&rig, &["rotate", "--yes", "--timeout=5s"])?;
    run.fails(&["waited 5s for the API server of cp-1", "it runs as before"]).await?;
    assert!(rig.files() == original && rig.restarts() == [0, 0]);

    // A restart that fails, and leaves the server down.
    let (hold, run) = (gate.hold("cp-1")?, gate.spawn(&rig, ROTATE)?);
    run.reaches(&hold).await?;
    first.stop();
    drop(hold);
    run.fails(&["restartCommand of cp-1 failed", "exit status 7", "it runs as before"]).await?;
    assert!(rig.files() == original && rig.restarts() == [1, 0]);
    let status = assert_next(&rig, Some("Widen the readers")).await?;
    assert_eq!(status["drift"], json!([]));
    refused(&rig, PRUNE, UNFINISHED).await?;

    let (widening, run) = (gate.hold("cp-2")?, gate.spawn(&rig, ROTATE)?);
    run.reaches(&widening).await?;
    let switching = gate.hold("cp-1")?;
    widening.pass()?;
    run.reaches(&switching).await?;
    assert_blocked(&rig, "another run holds the lock").await?;

    let widened = rig.files().remove(1);
    sshd.stop();
    switching.pass()?;
    run.fails(&["connection"]).await?;
    assert!(rig.files()[1] == widened);
    assert_blocked(&rig, "cannot use host cp-2").await?;
    sshd.restart().await?;

    let exit = rig.run(ROTATE).await?;
    let named = ["default/guarded", "frozen at [redacted]"].map(|word| exit.stderr.contains(word));
    assert!(exit.code == Some(1) && named == [true; 2], "{exit:?}");
    assert!(!GUARDED.iter().any(|value| format!("{exit:?}").contains(value)), "{exit:?}");
    assert_eq!(rig.labels(SECRETS).await?[OLD_LABEL], 1);
    assert!(rig.files().iter().flatten().all(|file| file.contains(OLD)));
    refused(&rig, PRUNE, UNFINISHED).await?;
    refused(&rig, &["verify"], "1 of the secrets are under secretbox:old").await?;

    let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(first.client()?);
    bindings.delete("frozen", &Default::default()).await?;
    for server in [first, second] {
        let (secrets, dry): (Api<Secret>, _) = (secrets(server)?, PatchParams::default().dry_run());
        let patch = async || Ok(secrets.patch("guarded", &dry, &Patch::Merge(json!({}))).await?);
        wait::until("the policy to go", PATIENCE, patch).await?;
    }
    assert_finishes(&rig).await?;
    traffic.finish().await
}

/// Two servers with the key `old`, the seeds, and the Secret `guarded`.
async fn start() -> Result<Rig> {
    let rig = Rig::start(ControlPlane::builder().config(file("secrets", &[&key("old", OLD)])));
    let rig = rig.await?;
    rig.seed(SEEDS).await?;
    let metadata =
        json!({"name": "guarded", "namespace": "default", "labels": {"guarded": "true"}});
    let data = json!({"value": GUARDED[1]});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    rig.plane.apply(&secret.to_string()).await?;
    Ok(rig)
}

/// Sees that `status` fails for an unfinished rotation with this next step, and returns its report.
async fn assert_next(rig: &Rig, step: Option<&str>) -> Result<Value> {
    let exit = rig.run(&["status", "--output=json"]).await?;
    ensure!(exit.code == Some(1) && !exit.stdout.is_empty(), "{exit:?}");
    let status: Value = serde_json::from_str(&exit.stdout)?;
    let (unfinished, next) = (&status["unfinished"], status["unfinished"]["nextStep"].as_str());
    let expected = next.zip(step).map_or(next == step, |(next, step)| next.starts_with(step));
    ensure!(unfinished["command"] == "rotate" && expected, "not {step:?}: {status:#}");
    Ok(status)
}

async fn assert_blocked(rig: &Rig, cause: &str) -> Result<()> {
    refused(rig, ROTATE, cause).await?;
    refused(rig, PRUNE, cause).await?;
    refused(rig, &["verify"], "").await
}

/// Finishes the rotation, and sees that all its runs together made one key.
async fn assert_finishes(rig: &Rig) -> Result<()> {
    for args in [ROTATE, &["verify"], &["status"]] {
        rig.run(args).await?.success()?;
    }
    let labels = rig.labels(SECRETS).await?;
    ensure!(labels.len() == 1 && !labels.contains_key(OLD_LABEL), "{labels:?}");
    ensure!(rig.keys().len() == 2, "there are {} keys", rig.keys().len());
    reads_seeds(rig, SEEDS).await
}
