//! The Git repositories of a recording, as input for `git fast-import`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::GitRepository;

use super::variables::Variables;
use super::world::World;

pub fn save(world: &World, folder: &Path, variables: &mut Variables) -> Result<()> {
    for (file, repository) in files(world) {
        let stream = String::from_utf8(repository.git_with_input(&["fast-export", "--all"], &[])?)?;
        fs::write(folder.join(file), variables.hide(&without_lengths(&stream)?)?)?;
    }
    name_commits(world, variables)
}

pub fn load(world: &World, folder: &Path, variables: &mut Variables) -> Result<()> {
    for (file, repository) in files(world) {
        let stream = variables.fill(&fs::read_to_string(folder.join(file))?)?;
        repository.git_with_input(&["fast-import", "--quiet"], stream.as_bytes())?;
    }
    name_commits(world, variables)
}

fn files(world: &World) -> [(&str, &GitRepository); 2] {
    [("blueprints.git.txt", &world.blueprints), ("sites.git.txt", &world.sites)]
}

/// A Kptfile holds its blueprint's URL, so the downstream commits have other IDs in each run.
fn name_commits(world: &World, variables: &mut Variables) -> Result<()> {
    for (reference, commit) in world.sites.refs()? {
        variables.set(&format!("commit:{reference}"), &commit);
    }
    Ok(())
}

/// Turns each `data LENGTH` into `data <<END`, since a variable changes the length.
fn without_lengths(mut stream: &str) -> Result<String> {
    let mut result = String::new();
    while let Some((line, rest)) = stream.split_once('\n') {
        stream = rest;
        let Some(length) = line.strip_prefix("data ") else {
            result.extend([line, "\n"]);
            continue;
        };
        let (data, rest) =
            rest.split_at_checked(length.parse()?).context("the stream breaks off")?;
        ensure!(data.ends_with('\n') && !data.contains("END\n"), "cannot delimit {data:?}");
        result.extend(["data <<END\n", data, "END\n"]);
        stream = rest;
    }
    Ok(result)
}
