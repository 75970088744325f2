//! Each file that people write gives the same result however it was saved, and a mistake in it is
//! named by file, line and cause.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use lanyard_access::consumer::HUB_KUBECONFIG;
use lanyard_sandbox::{Cli, Exit, Instance, Port, Process, wait};
use serde_json::{Value, json};

use crate::fixture::MARKER;
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, Cleanup, EVENTUALLY};
use crate::kms::rig::Plugin;
use crate::plugins::rig::{CredentialNamespace, bind, endpoint, kubeconfig};
use crate::test_namespace::TestNamespace;

const BOM: &str = "\u{feff}";

/// One way of saving a file.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Lf,
    Crlf,
    Bom,
    Comments,
    Json,
    /// JSON with comments, CRLF and a byte order mark.
    All,
    /// As PowerShell's `>` writes it.
    Utf16,
}

const FORMS: [Form; 7] =
    [Form::Lf, Form::Crlf, Form::Bom, Form::Comments, Form::Json, Form::All, Form::Utf16];

/// A file, what a command says when it has read it, and a mistake that it must find there.
struct Case<'a> {
    name: &'a str,
    content: Value,
    forms: &'a [Form],
    says: &'a [&'a str],
    /// A JSON pointer to the field that is given a secret of the wrong type.
    field: &'a str,
    cause: &'a str,
}

impl Form {
    fn text(self, content: &Value) -> Result<String> {
        let text = match self {
            Self::Json | Self::All => serde_json::to_string_pretty(content)?,
            _ => {
                let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
                serde_saphyr::to_string_with_options(content, options)?
            }
        };
        Ok(match self {
            Self::Comments | Self::All => {
                format!("# Café\n\n{}\n", text.replace('\n', " # a: b\n"))
            }
            _ => text,
        })
    }

    fn bytes(self, text: &str) -> Vec<u8> {
        let crlf = text.replace('\n', "\r\n");
        match self {
            Self::Lf | Self::Comments | Self::Json => text.into(),
            Self::Crlf => crlf.into(),
            Self::Bom => format!("{BOM}{text}").into(),
            Self::All => format!("{BOM}{crlf}").into(),
            Self::Utf16 => {
                format!("{BOM}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
        }
    }
}

impl Case<'_> {
    /// Gives `run` the file in each form, whole and then broken.
    async fn check(&self, run: impl AsyncFn(Vec<u8>) -> Result<Exit>) -> Result<()> {
        let mut broken = self.content.clone();
        let field = broken.pointer_mut(self.field).context("no such field")?;
        *field = if field.is_string() { json!(-24680) } else { json!(MARKER) };
        let secret = field.to_string().replace('"', "");
        for &form in self.forms {
            let what = format!("{} as {form:?}", self.name);
            let exit = run(form.bytes(&form.text(&self.content)?)).await?;
            let said = format!("{}{}", exit.stdout, exit.stderr);
            ensure!(self.says.iter().all(|words| said.contains(words)), "{what}: {said}");

            let text = form.text(&broken)?;
            let line =
                text.lines().position(|line| line.contains(&secret)).context("no mistake")?;
            let Exit { code, stderr, .. } = run(form.bytes(&text)).await?;
            let expected = [self.name, &format!("line {},", line + 1), self.cause];
            ensure!(code != Some(0) && !stderr.contains(&secret), "{what}: {stderr}");
            ensure!(
                expected.iter().all(|words| stderr.contains(words)),
                "{what}: {expected:?}: {stderr}"
            );
        }
        Ok(())
    }

    /// [`check`](Self::check), for a command that finds the file in the folder of `cli`.
    async fn check_command(&self, cli: &Cli, command: impl Fn() -> Command) -> Result<()> {
        self.check(async |bytes| {
            cli.folder().write(self.name, bytes)?;
            Exit::of(command()).await
        })
        .await
    }
}

fn lanyard(cli: &Cli, line: &str) -> Command {
    cli.command(&Vec::from_iter(line.split(' ')))
}

fn encryption(key: &str, byte: u8) -> Value {
    let keys = json!([{"name": key, "secret": ByteString(vec![byte; 32])}]);
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": keys}}]}],
    })
}

#[tokio::test]
async fn a_provider_file() -> Result<()> {
    let (cli, hub) = (fleet::cli(), fleet::hub().await);
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "a", "args": []});
    let provider = |name| json!({"name": name, "execConfig": exec});
    let case = Case {
        name: "providers",
        content: json!({"providers": (["cloud", "secretreader", "cloud"].map(provider))}),
        forms: &FORMS,
        says: &[r#""provider":"secretreader""#, "provider cloud is listed again", "cannot listen"],
        field: "/providers/1/execConfig/args",
        cause: "args of providers[1].execConfig must be a list of strings",
    };
    // The operator reads the file, and then stops since its port is taken.
    let taken = TcpListener::bind("127.0.0.1:0")?;
    let line = format!(
        "run --name=files-providers --watch-namespaces=files-providers --admin-address={} \
         --clusterprofile-provider-file=providers",
        taken.local_addr()?
    );
    case.check_command(&cli, || {
        let mut command = lanyard(&cli, &line);
        command.arg("--kubeconfig").arg(hub.kubeconfig());
        command
    })
    .await
}

#[tokio::test]
async fn a_hosts_file_and_an_encryption_configuration() -> Result<()> {
    let cli = fleet::cli();
    let current = cli.folder().write("current", encryption("current", 1).to_string())?;
    // Neither server is called.
    let nobody = TcpListener::bind("127.0.0.1:0")?;
    let url = |scheme| nobody.local_addr().map(|address| format!("{scheme}://{address}"));
    let host =
        json!({"name": "cp-1", "apiServer": url("https")?, "configFile": current, "reload": true});
    let hosts = json!({
        "apiVersion": "lanyard.dev/v1alpha1",
        "kind": "ControlPlane",
        "hosts": [host],
        "etcd": {"endpoints": [url("http")?]},
    });
    let plan = format!("On cp-1, let {} read secretbox:retired.", current.display());
    let cases = [
        Case {
            name: "hosts.yaml",
            content: hosts,
            forms: &FORMS,
            says: &[&plan],
            field: "/hosts/0/reload",
            cause: "hosts[0].reload: expected true or false",
        },
        Case {
            name: "retired.yaml",
            content: encryption("retired", 2),
            forms: &FORMS,
            says: &[&plan],
            field: "/resources/0/providers/0/secretbox/keys/0/secret",
            cause: "keys[0].secret: expected a",
        },
    ];
    for case in &cases {
        for other in &cases {
            cli.folder().write(other.name, other.content.to_string())?;
        }
        let line = "encryption restore-keys retired.yaml --hosts=hosts.yaml --dry-run";
        case.check_command(&cli, || lanyard(&cli, line)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_kubeone_manifest() -> Result<()> {
    let cli = fleet::cli();
    let host = json!({
        "hostname": "cp-1",
        "publicAddress": "cp.invalid",
        "sshPort": 2222,
        "sshUsername": "admin",
    });
    let case = Case {
        name: "kubeone.yaml",
        content: json!({
            "apiVersion": "kubeone.k8c.io/v1beta2",
            "kind": "KubeOneCluster",
            "controlPlane": {"hosts": [host]},
        }),
        forms: &FORMS,
        says: &["host cp-1", "admin@cp.invalid"],
        field: "/controlPlane/hosts/0/sshPort",
        cause: "sshPort: expected a whole number",
    };
    // KubeOne's paths are this machine's own, so the only ssh is one that fails.
    symlink("/bin/false", cli.folder().path().join("ssh"))?;
    case.check_command(&cli, || {
        let mut command = lanyard(&cli, "encryption export --hosts=kubeone.yaml");
        command.env("PATH", cli.folder().path());
        command
    })
    .await
}

#[tokio::test]
async fn a_kptfile() -> Result<()> {
    let cli = fleet::cli();
    let function = json!({
        "image": "set-namespace:v0.4.1",
        "configMap": {"namespace": "team-a"},
        "selectors": [{"kind": "ConfigMap"}],
    });
    let case = Case {
        name: "Kptfile",
        content: json!({
            "apiVersion": "kpt.dev/v1",
            "kind": "Kptfile",
            "metadata": {"name": "web"},
            "pipeline": {"mutators": [function]},
        }),
        // A package's files are UTF-8.
        forms: &Vec::from_iter(FORMS.into_iter().filter(|form| *form != Form::Utf16)),
        says: &["Changed map.yaml\n", "namespace: team-a\n"],
        field: "/pipeline/mutators",
        cause: "pipeline.mutators: expected a list",
    };
    case.check(async |bytes| {
        let map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: example\n";
        let map = cli.folder().write("map.yaml", map)?;
        let kptfile = cli.folder().write("Kptfile", &bytes)?;
        let mut exit = Exit::of(lanyard(&cli, "package render")).await?;
        ensure!(fs::read(kptfile)? == bytes, "the Kptfile was changed");
        exit.stdout += &fs::read_to_string(map)?;
        Ok(exit)
    })
    .await
}

#[tokio::test]
async fn a_kubeconfig_wherever_it_is_given() -> Result<()> {
    let _cleanup = Cleanup::of("files-given");
    let (cli, credentials) = (fleet::cli(), CredentialNamespace::new("files").await?);
    let hub = credentials.ns.cluster;
    let flags = ["--watch-namespaces=files"];
    let instance = Instance::install(fleet::binary(), hub, "files-given", &flags).await?;
    let mut content: Value = serde_saphyr::from_str(&fs::read_to_string(hub.kubeconfig())?)?;
    content["users"][0]["user"]["as-groups"] = json!([]);
    let case = |says| Case {
        name: "given",
        content: content.clone(),
        forms: &FORMS,
        says,
        field: "/users/0/user/as-groups",
        cause: "expected a list",
    };
    cli.folder().write("empty", "")?;
    fs::copy(hub.kubeconfig(), cli.folder().path().join("hub"))?;
    let add = format!(
        "cluster add far --namespaces=files --print=hub --name={} --namespace={}",
        instance.name(),
        instance.namespace()
    );
    let ways = [
        (format!("{add} --kubeconfig=given --remote-kubeconfig=hub"), None),
        (format!("{add} --kubeconfig=hub --remote-kubeconfig=given"), None),
        (format!("{add} --remote-kubeconfig=hub"), Some(("KUBECONFIG", "empty:given"))),
        ("credential whoami".to_owned(), Some((HUB_KUBECONFIG, "given"))),
    ];
    let server = [hub.server()];
    for (line, variable) in ways {
        let command = || {
            let mut command = lanyard(&cli, &line);
            command.envs(variable);
            command
        };
        case(&server).check_command(&cli, command).await.with_context(|| line.clone())?;
    }

    let user = json!({"token": credentials.token, "as-groups": []});
    let content = serde_json::from_str(&kubeconfig(endpoint(credentials.east), user))?;
    let token = [credentials.token.as_str()];
    let stored = Case { content, ..case(&token) };
    let run = async |bytes| {
        credentials
            .ns
            .apply::<Secret>("file", json!({"data": {"given": ByteString(bytes)}}))
            .await?;
        credentials
            .plugin(&["kubeconfig-secret"], json!({"name": "file", "key": "given"}))
            .run()
            .await
    };
    stored.check(run).await
}

#[tokio::test]
async fn the_files_that_a_kubeconfig_names() -> Result<()> {
    let (cli, credentials) = (fleet::cli(), CredentialNamespace::new("files-named").await?);
    let east = credentials.east;
    let file = fs::read_to_string(east.user_kubeconfig("ada", &[])?)?;
    let file: Value = serde_saphyr::from_str(&file)?;
    let pem = |field: &str| -> Result<String> {
        let data = file["users"][0]["user"][field].as_str().context("no such field")?;
        Ok(String::from_utf8(BASE64_STANDARD.decode(data)?)?)
    };
    let files = [
        ("ca", east.ca_pem().to_owned()),
        ("certificate", pem("client-certificate-data")?),
        ("key", pem("client-key-data")?),
        ("token", format!("{}\n", credentials.token)),
    ];
    let users = [
        (json!({"tokenFile": "token"}), credentials.guest()),
        (json!({"client-certificate": "certificate", "client-key": "key"}), "ada".to_owned()),
    ];
    for (form, refusal) in [
        (Form::Lf, None),
        (Form::Crlf, None),
        (Form::All, Some("starts with a byte order mark; store it again as UTF-8 without one")),
        (Form::Utf16, Some("is not UTF-8 text; store it again as UTF-8")),
    ] {
        for (name, text) in &files {
            cli.folder().write(name, form.bytes(text))?;
        }
        for (user, expected) in &users {
            let cluster = json!({"server": east.server(), "certificate-authority": "ca"});
            let file = cli.folder().write("config", kubeconfig(cluster, user.clone()))?;
            // The names are relative to the kubeconfig, and not to the working directory.
            let mut command = lanyard(&cli, "credential whoami -o json --kubeconfig");
            command.arg(file).current_dir("/");
            let exit = Exit::of(command).await?;
            if let Some(why) = refusal {
                let first = cli.folder().path().join("ca");
                assert_refused(
                    &exit,
                    1,
                    &format!("certificate-authority file {}", first.display()),
                );
                assert_refused(&exit, 1, why);
                continue;
            }
            let said = exit.success().with_context(|| format!("{form:?}"))?;
            assert_eq!(serde_json::from_str::<Value>(&said)?["user"], **expected, "{form:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_token_file_that_ends_in_a_newline_is_followed() -> Result<()> {
    let _cleanup = Cleanup::of("files-token");
    let (cli, hub, name) = (fleet::cli(), fleet::hub().await, "files-token");
    let watched = format!("--watch-namespaces={name}");
    fleet::create_namespaces(hub, &[name]).await?;
    let instance = Instance::install(fleet::binary(), hub, name, &[&watched]).await?;
    let home = TestNamespace::new(hub, instance.namespace());
    let successor = format!("system:serviceaccount:{}:successor", instance.namespace());
    home.apply::<ServiceAccount>("successor", json!({})).await?;
    bind(&home, "cluster-admin", &successor).await?;
    let write_token = async |account| {
        let token = hub.service_account_token(instance.namespace(), account, &[]).await?;
        cli.folder().write("token", format!("{token}\n"))
    };
    write_token(name).await?;
    cli.folder().write("config", kubeconfig(endpoint(hub), json!({"tokenFile": "token"})))?;

    let port = Port::reserve()?;
    let line = format!(
        "run --leader-elect --kubeconfig=config --name={name} --namespace={} {watched} \
         --admin-address={}",
        instance.namespace(),
        port.address()
    );
    let operator = Process::spawn(lanyard(&cli, &line), cli.folder().path().join("log"))?;
    let renews_its_lease_as = async |user: &str| {
        wait::until("the Lease to be renewed", EVENTUALLY, async || {
            let renewed = hub.requests_by(user)?.iter().any(|request| request.verb == "update");
            ensure!(renewed, "not by {user}: {}", operator.log());
            Ok(())
        })
        .await
    };
    renews_its_lease_as(&instance.user()).await?;
    write_token("successor").await?;
    renews_its_lease_as(&successor).await
}

#[tokio::test]
async fn the_token_and_ca_files_of_the_kms_plugin() -> Result<()> {
    let (cli, vault) = (fleet::cli(), fleet::vault().await);
    let mut plugin = Plugin::prepare(vault, "files").await?;
    let token = format!("{}\n", vault.token(&["files"]).await?);
    let ca = rcgen::generate_simple_self_signed([])?.cert.pem();
    for form in [Form::All, Form::Utf16] {
        let flag = |name, text: &str| -> Result<String> {
            Ok(format!("--{name}={}", cli.folder().write(name, form.bytes(text))?.display()))
        };
        let (token, ca) = (flag("token-file", &token)?, flag("ca-file", &ca)?);
        plugin.spawn(&[&token], &[])?;
        plugin.healthy().await?;
        plugin.stop().await?;

        // Only https needs the CA, and with no certificate in its file the plugin does not start.
        let https = vault.address().replace("http:", "https:");
        plugin.spawn(&[&token, &ca], &[("VAULT_ADDR", &https)])?;
        wait::until("the plugin's socket", EVENTUALLY, async || {
            UnixStream::connect(plugin.socket()).with_context(|| plugin.process().log())
        })
        .await?;
        plugin.stop().await?;
    }
    Ok(())
}
