//! team-a makes packages for the clusters from a shared blueprint.

use anyhow::{Context, Result, ensure};
use kube::Api;
use lanyard_api::condition::{self, READY};
use lanyard_api::porch::PackageVariant;
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{Cli, Cluster, Exit, GitRepository, GitServer, wait};

use super::observe::PATIENCE;
use super::print::{heading, say};
use crate::checkout;
use crate::example::{self, GIT_ADDRESS, TEAM};

/// The variant in `examples/packages/variant.yaml`, and its package.
const VARIANT: &str = "dns-trial";
/// The blueprint, and the package that the set makes of it.
const BLUEPRINT: &str = "dns";

/// Takes each step, and prints what is then observed. Returns the Git server, which the hub's
/// Repositories go on using.
pub async fn tell(hub: &Cluster, cli: &Cli) -> Result<GitServer> {
    let git = GitServer::start()?;
    let [operators, persons] = [(); 2].map(|()| example::password());
    let create = |name| {
        let repository = git.create(name)?;
        repository.set_user("lanyard", &operators, Access::ReadWrite);
        repository.set_user("ada", &persons, Access::ReadWrite);
        anyhow::Ok(repository)
    };
    let (blueprints, east, west) = (create("blueprints")?, create("east")?, create("west")?);
    example::publish(&blueprints, BLUEPRINT, &checkout::root().join("examples/packages/dns"))?;
    example::git_secret(hub, "lanyard", &operators).await?;
    let apply = async |file: &str| {
        say(format!("$ kubectl --context hub apply -f examples/packages/{file}"));
        hub.apply(&example::text(&format!("packages/{file}"))?.replace(GIT_ADDRESS, git.url()))
            .await
    };
    let as_ada = async |verb: &str| {
        say(format!("$ lanyard package {verb} {VARIANT} -n {TEAM}"));
        let mut command = cli.command(&["package", verb, VARIANT, "-n", TEAM, "--kubeconfig"]);
        command.arg(hub.kubeconfig()).envs(git.environment("ada", &persons));
        Exit::of(command).await?.success()
    };

    heading("12. Refused: team-a asks for a package for east, from the fleet's blueprint");
    apply("inventory.yaml").await?;
    apply("variant.yaml").await?;
    say(status(hub, VARIANT, "RefNotPermitted").await?);
    ensure!(east.refs()?.len() == 1, "east's repository was pushed to with no grant");

    heading("13. Drafted: with a grant, east's description is injected and the functions run");
    apply("grant.yaml").await?;
    say(status(hub, VARIANT, "NoErrors").await?);
    let diff = as_ada("diff").await?;
    let is_injected = |line: &&str| line.contains("eu-east") || line.contains("10.1.0.53");
    ensure!(diff.contains("+  zone: eu-east.internal"), "the draft lacks east's data:\n{diff}");
    let shown = diff.lines().filter(|line| line.starts_with("+++") || is_injected(line));
    shown.for_each(say);
    say("(These are only the files' names, and the lines with east's data.)");

    heading("14. Published: a person approves it, with her own Git password");
    say(as_ada("approve").await?);
    say(published(&east, "east", VARIANT)?);

    heading("15. Fanned out: a set makes a package for each production cluster, and publishes it");
    apply("set.yaml").await?;
    for (name, repository) in [("east", &east), ("west", &west)] {
        status(hub, &format!("{BLUEPRINT}-{name}-{BLUEPRINT}"), "NoErrors").await?;
        say(published(repository, name, BLUEPRINT)?);
    }
    Ok(git)
}

/// Waits for the `reason` of a variant's `Ready` condition, and describes what it found.
async fn status(hub: &Cluster, name: &str, reason: &str) -> Result<String> {
    let api = Api::<PackageVariant>::namespaced(hub.client()?, TEAM);
    wait::until(&format!("the PackageVariant {name} to be {reason}"), PATIENCE, async || {
        let conditions = api.get(name).await?.status.unwrap_or_default().conditions;
        let found = condition::find(&conditions, READY).context("it has no condition yet")?;
        let [its, message] =
            [&found.reason, &found.message].map(|text| text.as_deref().unwrap_or_default());
        let seen =
            format!("PackageVariant {TEAM}/{name}: Ready={:?}, {its}\n{message}", found.status);
        ensure!(its == reason, seen);
        Ok(seen)
    })
    .await
}

/// Makes sure that the branch and the tag of `package` have the zone of `cluster`, and says so.
fn published(repository: &GitRepository, cluster: &str, package: &str) -> Result<String> {
    let (zone, tag) = (format!("zone: eu-{cluster}.internal"), format!("{package}/v1"));
    for revision in ["main", &tag] {
        let text =
            String::from_utf8(repository.read(revision, &format!("{package}/settings.yaml"))?)?;
        ensure!(text.contains(&zone), "{revision} of {cluster} holds:\n{text}");
    }
    Ok(format!("{cluster:<6}main and the tag {tag} hold {zone}"))
}
