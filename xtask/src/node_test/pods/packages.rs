//! The image's `git` and `ssh`, as its user, on a read-only root.

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{GitServer, Sshd};
use serde_json::json;

use super::hub::{Hub, exposed};
use crate::checkout;
use crate::example::{self, GIT_ADDRESS, GIT_SECRET, INVENTORY, TEAM};

pub async fn test(hub: &Hub<'_>) -> Result<()> {
    let git = GitServer::start_tls()?;
    let sshd = Sshd::start().await?.context("this needs sshd; apt-get install openssh-server")?;
    let (blueprints, east) = (git.create("blueprints")?, git.create("east")?);
    example::publish(&blueprints, "dns", &checkout::root().join("examples/packages/dns"))?;
    let (ssh, password) = (blueprints.over_ssh(&sshd)?, example::password());
    east.set_user("lanyard", &password, Access::ReadWrite);
    let _forwards = [hub.node.expose(git.url())?, hub.node.expose(&ssh.url)?];

    let by_ssh =
        json!({"ssh-privatekey": ssh.private_key, "known_hosts": exposed(&ssh.known_hosts)});
    let by_https = json!({"username": "lanyard", "password": password, "ca.crt": git.ca_pem()});
    for (name, data) in [("ssh", by_ssh), (GIT_SECRET, by_https)] {
        let metadata = json!({"name": name, "namespace": INVENTORY});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
        hub.apply(&secret.to_string()).await?;
    }
    let inventory = example::text("packages/inventory.yaml")?
        .replace(&format!("{GIT_ADDRESS}/blueprints.git"), &ssh.url)
        .replacen(&format!("{{name: {GIT_SECRET}}}"), "{name: ssh}", 1)
        .replace(GIT_ADDRESS, git.url());
    let files = [
        exposed(&inventory),
        example::text("packages/grant.yaml")?,
        example::text("packages/variant.yaml")?,
    ];
    hub.apply(&files.join("---\n")).await?;

    let ready = ["wait", "--for=condition=Ready", "--timeout=120s", "-n", TEAM];
    hub.node.kubectl(&[&ready[..], &["packagevariant/dns-trial"]].concat()).await?;
    let draft = east.refs()?.into_keys().find(|name| name.contains("/drafts/dns-trial/"));
    let settings = east.read(&draft.context("east has no draft")?, "dns-trial/settings.yaml")?;
    let settings = String::from_utf8(settings)?;
    ensure!(settings.contains("zone: eu-east.internal"), "the draft holds:\n{settings}");

    // The servers go now, and `doctor` would later report what depends on them.
    for kind in ["packagevariants", "repositories.config.porch.kpt.dev"] {
        hub.node.kubectl(&["delete", kind, "--all", "--all-namespaces", "--timeout=120s"]).await?;
    }
    Ok(())
}
