//! Kubeconfigs on disk, and the files that they name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use lanyard_access::kubeconfig::parse;
use secrecy::zeroize::Zeroizing;

/// Kubeconfig files as one, in which the first to set something wins.
pub fn read_merged(paths: &[PathBuf]) -> Result<Kubeconfig> {
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        let merged = read(path).and_then(|file| Ok(merged.merge(file)?));
        merged.with_context(|| format!("cannot read kubeconfig {}", path.display()))
    })
}

/// The configuration of one context, or else of the current one.
pub async fn configure(mut file: Kubeconfig, context: Option<&str>) -> Result<Config> {
    let chosen = context.or(file.current_context.as_deref());
    let entry = file.contexts.iter().find(|it| Some(it.name.as_str()) == chosen);
    if let Some(entry) = entry.and_then(|it| it.context.clone()) {
        inline_marked_pem(&mut file, &entry.cluster, entry.user.as_deref());
    }
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
    // Each of kube's messages repeats its cause.
    Config::from_custom_kubeconfig(file, &options).await.map_err(|it| anyhow!(it.to_string()))
}

fn read(path: &Path) -> Result<Kubeconfig> {
    let bytes = Zeroizing::new(fs::read(path)?);
    let mut file = parse(&bytes).context("it is not a valid kubeconfig")?;

    let clusters = file.clusters.iter_mut().filter_map(|it| it.cluster.as_mut());
    let mut named: Vec<_> = clusters.map(|it| &mut it.certificate_authority).collect();
    for user in file.auth_infos.iter_mut().filter_map(|it| it.auth_info.as_mut()) {
        named.extend([&mut user.client_certificate, &mut user.client_key, &mut user.token_file]);
        // A bare name is looked up in PATH.
        let command = user.exec.as_mut().map(|exec| &mut exec.command);
        named.extend(command.filter(|it| it.as_ref().is_some_and(|it| it.contains('/'))));
    }
    let folder = path.parent().unwrap_or(path);
    for name in named.into_iter().flatten() {
        if let Some(joined) = folder.join(&*name).to_str() {
            *name = joined.to_owned();
        }
    }
    for user in file.auth_infos.iter_mut().filter_map(|it| it.auth_info.as_mut()) {
        // As for kubectl, the file wins: it is the one that gets renewed.
        if user.token_file.as_ref().is_some_and(|path| Path::new(path).is_file()) {
            user.token = None;
        }
    }
    Ok(file)
}

/// kube takes a named file byte for byte, so a byte order mark hides a certificate or a key. It gets
/// the text of such a file instead.
fn inline_marked_pem(file: &mut Kubeconfig, cluster: &str, user: Option<&str>) {
    let pem = |path: &Option<String>| Some(BASE64_STANDARD.encode(unmarked(path.as_deref()?)?));
    let cluster = file.clusters.iter_mut().find(|it| it.name == cluster);
    if let Some(it) = cluster.and_then(|it| it.cluster.as_mut()) {
        it.certificate_authority_data =
            it.certificate_authority_data.take().or_else(|| pem(&it.certificate_authority));
    }
    let user = file.auth_infos.iter_mut().find(|it| Some(it.name.as_str()) == user);
    if let Some(it) = user.and_then(|it| it.auth_info.as_mut()) {
        it.client_certificate_data =
            it.client_certificate_data.take().or_else(|| pem(&it.client_certificate));
        it.client_key_data =
            it.client_key_data.take().or_else(|| Some(pem(&it.client_key)?.into()));
    }
}

/// The text of a file that has a byte order mark. kube reports a file that cannot be read.
fn unmarked(path: &str) -> Option<Zeroizing<String>> {
    // A pipe can be read only once.
    let path = Some(Path::new(path)).filter(|path| path.is_file())?;
    let bytes = Zeroizing::new(fs::read(path).ok()?);
    lanyard_document::text(&bytes).ok().filter(|text| text.as_bytes() != *bytes)
}
