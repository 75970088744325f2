//! Downloading a package from conda-forge.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use reqwest::{Client, Url};

use super::pins::Package;
use crate::http;

const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(9)];
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// A client for downloads, which trusts the system's authorities.
pub(super) fn client() -> Result<Client> {
    http::install_tls_provider();
    Client::builder()
        .connect_timeout(STALL_TIMEOUT)
        .read_timeout(STALL_TIMEOUT)
        .build()
        .context("cannot set up HTTPS; install the system's CA certificates")
}

/// The package's archive, not yet verified.
pub(super) async fn fetch(client: &Client, package: &Package, subdir: Subdir) -> Result<Vec<u8>> {
    let config = ChannelConfig::default_with_root_dir(PathBuf::from("/"));
    let channel = Channel::from_name("conda-forge", &config);
    let url = channel.platform_url(subdir).join(&package.file_name())?;
    if !io::stderr().is_terminal() {
        announce(&format!("Downloading {}", package.name));
    }
    for delay in RETRY_DELAYS {
        match attempt(client, &url, package).await {
            Ok(archive) => return Ok(archive),
            Err(error) => announce(&format!("Retrying {}: {error:#}", package.name)),
        }
        tokio::time::sleep(delay).await;
    }
    let other_fix = match package.programs {
        [] => "",
        _ => ", or set KUBEBUILDER_ASSETS to a folder that holds the programs",
    };
    let archive = attempt(client, &url, package).await;
    archive.with_context(|| format!("cannot download {url}; check the network{other_fix}"))
}

async fn attempt(client: &Client, url: &Url, package: &Package) -> Result<Vec<u8>> {
    let mut response = client.get(url.clone()).send().await?.error_for_status()?;
    let style = ProgressStyle::with_template("Downloading {msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::new(response.content_length().unwrap_or(0))
        .with_style(style)
        .with_message(package.name)
        .with_finish(ProgressFinish::AndClear);
    let mut archive = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        archive.extend_from_slice(&chunk);
        bar.inc(chunk.len() as u64);
    }
    Ok(archive)
}

/// The test harness would capture `eprintln!`, and a first run would seem to hang.
fn announce(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
