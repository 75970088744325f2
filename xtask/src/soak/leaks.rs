//! Looking for secret values wherever they must not be.

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use lanyard_sandbox::{Exit, GitRepository};

use super::marker::{self, MARK};
use super::model::ClusterName;
use super::names::{GIT_USER, GUEST, STRANGER};
use super::progress::say;
use super::waves::STAGED;
use super::world::World;
use crate::example::TEAM;

/// Built-in kinds that the operators write, apart from Secrets.
const BUILT_IN: [&str; 4] =
    ["/api/v1/events", "/api/v1/configmaps", "/api/v1/namespaces", "/apis/apps/v1/deployments"];

/// Fails if `text`, which was found in `source`, holds a marker or a tenant's token.
pub fn scan(world: &World<'_>, source: &str, text: &str) -> Result<()> {
    let tokens = world.tokens.borrow();
    let mut secrets = tokens.iter().map(String::as_str).chain([MARK]);
    match secrets.find_map(|secret| marker::line_with(text, secret)) {
        Some(line) => bail!("a secret value is in {source}: {line:.500}"),
        None => Ok(()),
    }
}

/// [`scan`] for what a command printed.
pub fn scan_exit(world: &World<'_>, args: &[&str], exit: &Exit) -> Result<()> {
    let source = format!("the output of `{}`", args.join(" "));
    scan(world, &source, &format!("{}\n{}", exit.stdout, exit.stderr))
}

/// Scans the operators' logs and metrics, the clusters and Git.
pub async fn check_servers(world: &World<'_>) -> Result<()> {
    let mut bytes = 0;
    let mut look = |source: String, text: String| {
        bytes += text.len();
        scan(world, &source, &text)
    };
    for operators in world.operators() {
        for log in operators.logs() {
            ensure!(!log.contains("panicked at"), "a {} panicked; see its log", operators.name);
            look(format!("a {}'s log", operators.name), log)?;
        }
        for operator in operators.running() {
            look(format!("a {}'s metrics", operators.name), operator.get("/metrics").await?)?;
        }
    }
    for site in ClusterName::ALL {
        let (client, name) = (world.client(site), site.name());
        let crds =
            Api::<CustomResourceDefinition>::all(client.clone()).list(&Default::default()).await?;
        let custom = crds.into_iter().filter_map(|CustomResourceDefinition { spec, .. }| {
            let version = spec.versions.iter().find(|version| version.storage)?;
            Some(format!("/apis/{}/{}/{}", spec.group, version.name, spec.names.plural))
        });
        for path in custom.chain(BUILT_IN.map(String::from)) {
            let request = http::Request::get(format!("{path}?pretty=true")).body(Vec::new())?;
            look(format!("{path} on {name}"), client.request_text(request).await?)?;
        }
        let secrets = Api::<Secret>::all(client).list_metadata(&Default::default()).await?;
        look(
            format!("a Secret's metadata on {name}"),
            serde_json::to_string_pretty(&secrets.items)?,
        )?;
        let repository = world.servers.repository(site);
        look(repository.url().to_owned(), history(repository)?)?;
    }
    say(format!("No secret value in {} KiB of logs, metrics, objects and Git", bytes / 1024));
    Ok(())
}

/// Runs the commands that report, and scans what they print.
pub async fn check_commands(world: &World<'_>) -> Result<()> {
    let own = world.hub_operators.instance.namespace();
    // With the status that each must end with. `doctor` and `status` have the stranger to report.
    let commands: [(&[&str], &[i32]); 12] = [
        (&["doctor"], &[0, 1]),
        (&["status"], &[1]),
        (&["status", "item-0", "-n", TEAM, "-o", "json"], &[0]),
        (&["rollout", "status", STAGED, "-n", TEAM], &[0]),
        (&["map", "-o", "json"], &[0]),
        (&["cluster", "list", "-o", "json"], &[0]),
        (&["peering", "status", "-n", own, "-o", "json"], &[0]),
        (&["explain", "syncedsecret/item-0", "-n", TEAM], &[0]),
        (&["explain", "syncedsecret/borrowed", "-n", STRANGER], &[1]),
        (&["explain", "packagevariant/trial", "-n", STRANGER], &[1]),
        (&["package", "list", "-n", TEAM], &[0]),
        (&["package", "diff", "trial", "-n", GUEST], &[0]),
    ];
    let each = commands.map(async |(args, codes)| {
        let mut command = world.cli.command(args);
        command.arg("--kubeconfig").arg(world.servers.hub.kubeconfig());
        command.envs(world.servers.git.environment(GIT_USER, MARK));
        let exit = Exit::of(command).await?;
        scan_exit(world, args, &exit)?;
        let as_expected = exit.code.is_some_and(|code| codes.contains(&code));
        ensure!(as_expected && !exit.stdout.is_empty(), "`{}` gave {exit:?}", args.join(" "));
        Ok(())
    });
    try_join_all(each).await?;
    say(format!("No secret value in the output of {} commands", commands.len()));
    Ok(())
}

/// Every object that was ever pushed to `repository`, since the server collects no garbage.
pub fn history(repository: &GitRepository) -> Result<String> {
    let objects =
        repository.git_with_input(&["cat-file", "--batch-all-objects", "--batch"], &[])?;
    Ok(String::from_utf8_lossy(&objects).into_owned())
}
