//! What a person would write: clone, copy, commit and push, for one variant after another.
//!
//! It renders and injects nothing, and tells the API server nothing.

use std::time::Instant;

use anyhow::Result;

use super::cost::Cost;
use super::remote;
use super::rig::{REPOSITORIES, Rig, blueprint};

/// Takes the blueprint's folder, a repository's URL, and the packages to make there.
const SCRIPT: &str = r#"set -e
blueprint=$1 url=$2
shift 2
for package; do
    git clone --quiet "$url" work
    cp -R "$blueprint" "work/$package"
    git -C work add "$package"
    git -C work commit --quiet --message "Add $package"
    git -C work push --quiet origin "HEAD:refs/heads/drafts/$package/packagevariant-1"
    rm -rf work
done"#;

/// Runs the script on fresh repositories, and blocks until it has ended.
pub fn measure(rig: &Rig<'_>) -> Result<Cost> {
    eprintln!("packages: the script");
    let repositories = (0..REPOSITORIES).map(|index| rig.remote.create(&format!("script-{index}")));
    let repositories = repositories.collect::<Result<Vec<_>>>()?;
    let blueprint = blueprint().to_string_lossy().into_owned();

    let started = Instant::now();
    for repository in &repositories {
        let mut args = vec!["-c", SCRIPT, "script", &blueprint, repository.url()];
        args.extend(rig.packages.iter().map(String::as_str));
        rig.remote.run("sh", &args)?;
    }
    let time = started.elapsed();

    repositories.iter().try_for_each(|repository| rig.verify_refs(repository))?;
    Ok(Cost { time, git: remote::take_counts(&repositories) })
}
