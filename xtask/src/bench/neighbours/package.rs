//! A tenant with one blueprint that is costly to parse.

use anyhow::Result;
use lanyard_sandbox::GitServer;
use lanyard_sandbox::git::{Access, Change};
use serde_json::json;

use super::plan::{NOISY, Plan};
use crate::bench::table::number;
use crate::example;

const KPTFILE: &str = "\
apiVersion: kpt.dev/v1
kind: Kptfile
metadata: {name: large}
pipeline: {mutators: [{image: apply-setters, configMap: {colour: grey}}]}
";

const LIST: &str = "apiVersion: example.com/v1\nkind: Letters\nmetadata: {name: letters}\nspec:\n";

/// A variant of a package whose YAML is a list of one-letter values, `kib` long.
pub fn plan(kib: usize) -> Result<Plan> {
    let (server, password) = (GitServer::start()?, example::password());
    let (blueprints, site) = (server.create("blueprints")?, server.create("site")?);
    let letters = format!("{LIST}{}", "- a\n".repeat((kib << 10) / 4));
    let files =
        [Change::write("large/Kptfile", KPTFILE), Change::write("large/letters.yaml", letters)];
    blueprints.tag("large/v1", &blueprints.commit("main", None, "Add a package", &files)?)?;

    let object = |kind, name, spec| {
        let metadata = json!({"namespace": NOISY, "name": name});
        json!({"apiVersion": "config.porch.kpt.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let mut objects = vec![json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": NOISY, "name": "git"},
        "stringData": {"username": NOISY, "password": password},
    })];
    for (name, repository) in [("blueprints", &blueprints), ("site", &site)] {
        repository.set_user(NOISY, &password, Access::ReadWrite);
        let git = json!({"repo": repository.url(), "secretRef": {"name": "git"}});
        objects.push(object("Repository", name, json!({"type": "git", "git": git})));
    }
    let spec = json!({
        "upstream": {"repo": "blueprints", "package": "large", "revision": 1},
        "downstream": {"repo": "site", "package": "large"},
    });
    objects.push(object("PackageVariant", "large", spec));
    let description = format!("A package with {} KiB of one-letter values", number(kib));
    Ok(Plan {
        description,
        objects,
        _server: Some(Box::new((blueprints, site, server))),
        ..Plan::default()
    })
}
