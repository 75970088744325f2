//! Lanyard and a real API server judge the same EncryptionConfiguration files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use lanyard_encryption::file::Configuration;
use lanyard_sandbox::{Folder, Port, Process, Program, program, tuning, wait};

use crate::fleet::{EVENTUALLY, reserve_core, upstream_path};

const EXAMPLE: &str = include_str!("../../../../../examples/encryption/custom.yaml");
const JSON: &str = r#"{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
	"resources": [{"resources": ["secrets"], "providers": [{"identity": {}}]}]}"#;
const IDENTITY: &str = "identity: {}";

enum Expectation {
    Valid,
    Invalid,
    /// The server takes it. Lanyard refuses it with these words.
    Stricter(&'static str),
    /// The same for a new file, but Lanyard reads it where it is in force.
    InForce(&'static str),
}

#[tokio::test]
async fn upstreams_files_are_judged_alike() -> Result<()> {
    let _core = reserve_core().await;
    let Some(folder) = upstream_path("encryption") else { return Ok(()) };
    let mut cases = Vec::new();
    for (name, valid) in [("valid-configs", true), ("invalid-configs", false)] {
        let paths = files(&folder.join(name))?;
        assert!(!paths.is_empty(), "{name} is empty");
        for path in paths {
            // The server waits this long for a plugin that is not there.
            let text = fs::read_to_string(&path)?.replace(" 15s", " 15ms");
            cases.push((text, if valid { Expectation::Valid } else { Expectation::Invalid }));
        }
    }
    compare(cases).await
}

#[tokio::test]
async fn variants_are_judged_alike_or_for_a_stated_reason() -> Result<()> {
    let _core = reserve_core().await;
    use Expectation::{InForce, Invalid, Stricter, Valid};
    let edit = |from, to: &str| EXAMPLE.replace(from, to);
    let kms = |fields| format!("kms: {{name: a, endpoint: unix:///run/a.sock, {fields}}}");
    let entry = |name| format!("  - {{resources: ['{name}'], providers: [{{{IDENTITY}}}]}}\n");
    let again = "secretbox: {keys: [{name: example, secret: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=}]}";
    let odd = edit("name: example", "name: 'on é'").replace(IDENTITY, &kms("timeout: 1.5ms"));
    let written = Configuration::new(Configuration::parse(odd.as_bytes())?.entries().to_vec())?;
    compare(vec![
        (format!("\u{feff}---\n{}---\n", EXAMPLE.replace('\n', "\r\n")), Valid),
        (format!("\u{feff}{JSON}"), Valid),
        (written.text().to_owned(), Valid),
        (edit("secret: ", "secret: |\n                ").replace("A=", "B="), Valid),
        (EXAMPLE.to_owned() + &entry("secrets") + &entry("*.") + &entry("*.*"), Valid),
        (EXAMPLE.to_owned() + &entry("*.apps") + &entry("*.apps"), Invalid),
        (format!("{JSON} # note"), Invalid),
        (format!("{EXAMPLE}kind: EncryptionConfiguration\n"), Invalid),
        (edit("name: example", "name: on"), Invalid),
        (edit("name: example", "name: 1_0"), Invalid),
        (edit("name: example", r#"name: "a\/b""#), Invalid),
        (edit("public.", "public.\u{2028}"), Invalid),
        (edit(IDENTITY, &kms("timeout: 1d")), Invalid),
        (format!("{EXAMPLE}---\n{EXAMPLE}"), InForce("a second document")),
        (edit(IDENTITY, again), Stricter("an earlier key")),
        (edit("name: example", "name: a:b"), InForce("a colon")),
        (edit("configmaps]", "config maps]"), InForce("no resource can have this name")),
        (edit(IDENTITY, "<<: {identity: {}}"), InForce("may merge differently")),
        (edit("name: example", "name: \texample\t"), InForce("tabs")),
        (edit(IDENTITY, &kms("")).replace("unix:///", "unix:/"), InForce("three slashes")),
    ])
    .await
}

async fn compare(cases: Vec<(String, Expectation)>) -> Result<()> {
    let judged = stream::iter(cases).map(async |(text, expectation)| {
        let folder = Folder::new("encryption-file")?;
        let text = text.replace("/run/", &format!("{}/", folder.path().display()));
        let ours = Configuration::parse(text.as_bytes());
        let theirs =
            server_accepts(&folder, ours.as_ref().map_or(&text, |parsed| parsed.text())).await?;
        let in_force = Configuration::parse_installed(text.as_bytes()).is_ok();
        let expected = match (expectation, &ours, in_force) {
            (Expectation::Valid, Ok(_), true) => theirs,
            (Expectation::Invalid, Err(_), false) => !theirs,
            (Expectation::Stricter(reason), Err(error), false)
            | (Expectation::InForce(reason), Err(error), true) => {
                theirs && error.to_string().contains(reason)
            }
            _ => false,
        };
        let report = format!("{text}\nLanyard: {:?}; accepted by the server: {theirs}", ours.err());
        anyhow::Ok((!expected).then_some(report))
    });
    let surprises: Vec<_> = judged.buffer_unordered(2).try_collect().await?;
    let surprises: Vec<_> = surprises.into_iter().flatten().collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n\n"));
    Ok(())
}

/// The server loads this file before its token file, which is absent, so it exits either way and
/// needs no etcd.
async fn server_accepts(folder: &Folder, text: &str) -> Result<bool> {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    folder.write("server.crt", identity.cert.pem())?;
    folder.write("server.key", identity.signing_key.serialize_pem())?;
    folder.write("judged", text)?;
    let (port, etcd) = (Port::reserve()?, Port::reserve()?);
    let mut command = folder.command(program(Program::KubeApiServer).await?);
    command.current_dir(folder.path()).envs(tuning::go_variables()).args([
        "--encryption-provider-config=judged",
        "--feature-gates=KMSv1=true",
        "--token-auth-file=absent-tokens",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--service-account-issuer=https://localhost",
        "--service-account-key-file=server.crt",
        "--service-account-signing-key-file=server.key",
        &format!("--secure-port={}", port.number()),
        &format!("--etcd-servers=http://{}", etcd.address()),
    ]);
    let server = Process::spawn(command, folder.path().join("server.log"))?;
    wait::until("the server to exit", EVENTUALLY, async || server.exit_status().context("it runs"))
        .await?;
    let log = server.log();
    let refusals = ["error while parsing file", "error while building transformers"];
    match (log.contains("absent-tokens"), refusals.iter().any(|refusal| log.contains(refusal))) {
        (accepted, refused) if accepted != refused => Ok(accepted),
        _ => bail!("the server gave no verdict:\n{log}"),
    }
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        found.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    Ok(found)
}
