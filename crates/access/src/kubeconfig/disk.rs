//! Kubeconfigs on disk, and the files that they name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{AuthInfo, ExecAuthCluster, Kubeconfig};
use lanyard_net::pem::{self, PemError};
use secrecy::ExposeSecret;
use secrecy::zeroize::Zeroizing;

use super::parse::{cluster_of, context_named, parse, user_of};
use super::proxy;
use crate::credential;

/// Kubeconfig files as one, in which the first to set something wins.
pub fn read_merged(paths: &[PathBuf]) -> Result<Kubeconfig> {
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        let merged = read(path).and_then(|file| Ok(merged.merge(file)?));
        merged.with_context(|| format!("cannot read kubeconfig {}", path.display()))
    })
}

/// The configuration of one context, or else of the current one. kube's own loader is not used: it
/// reads the proxy variables differently from kubectl, and fails on some that kubectl takes.
pub async fn configure(file: Kubeconfig, context: Option<&str>) -> Result<Config> {
    let name = context.or(file.current_context.as_deref()).context("it has no current context")?;
    for (field, path) in pem_files(&file, Some(name)) {
        check_encoding(field, Path::new(path))?;
    }
    let context =
        context_named(&file, name).with_context(|| format!("it has no context {name}"))?;
    let cluster = cluster_of(&file, context)
        .with_context(|| format!("it has no cluster {}", context.cluster))?;
    let server = cluster.server.as_deref().context("its cluster has no server")?;
    let mut config = Config::new(server.parse().ok().context("its cluster's server is not a URL")?);
    // This reads the CA. Each of kube's messages repeats its cause.
    let loaded = ExecAuthCluster::try_from(cluster).map_err(|error| anyhow!(error.to_string()))?;
    let roots =
        loaded.certificate_authority_data.as_deref().map(|ca| match pem::certificates(ca) {
            Err(PemError::Missing(_)) => Ok(Vec::new()),
            found => found.map_err(|error| anyhow!("its certificate authority {error}")),
        });
    config.root_cert = roots.transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = cluster.tls_server_name.clone();
    let variable = |name: &str| std::env::var(name).ok();
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), variable)?;
    if let Some(namespace) = &context.namespace {
        config.default_namespace = namespace.clone();
    }
    // As for kubectl, a context needs no user.
    config.auth_info = user_of(&file, context).cloned().unwrap_or_default();
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(loaded);
    }
    check_client_certificate(&config.auth_info).await?;
    Ok(config)
}

/// Explains a certificate that kubectl takes and Lanyard cannot.
async fn check_client_certificate(user: &AuthInfo) -> Result<()> {
    let chain = pem_of(user.client_certificate_data.as_deref(), user.client_certificate.as_deref());
    let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    match chain.await.zip(pem_of(key, user.client_key.as_deref()).await) {
        Some((chain, key)) => Ok(credential::check_pair(&chain, &key)?),
        None => Ok(()),
    }
}

/// What cannot be read is left for kube to report, and so is a pipe, which can be read only once.
async fn pem_of(inline: Option<&str>, path: Option<&str>) -> Option<Zeroizing<Vec<u8>>> {
    let bytes = match inline {
        Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
        None => tokio::fs::read(path.filter(|path| Path::new(path).is_file())?).await.ok(),
    };
    bytes.map(Zeroizing::new)
}

/// Reads one file, and makes the paths in it relative to its folder, as kubectl does.
fn read(path: &Path) -> Result<Kubeconfig> {
    let bytes = Zeroizing::new(fs::read(path)?);
    let mut file = parse(&bytes).context("it is not a valid kubeconfig")?;

    let clusters = file.clusters.iter_mut().filter_map(|entry| entry.cluster.as_mut());
    let mut named: Vec<_> = clusters.map(|cluster| &mut cluster.certificate_authority).collect();
    for user in file.auth_infos.iter_mut().filter_map(|entry| entry.auth_info.as_mut()) {
        named.extend([&mut user.client_certificate, &mut user.client_key, &mut user.token_file]);
        // A bare name is looked up in PATH.
        let command = user.exec.as_mut().map(|exec| &mut exec.command);
        named.extend(
            command.filter(|command| command.as_ref().is_some_and(|name| name.contains('/'))),
        );
    }
    let folder = path.parent().unwrap_or(path);
    for name in named.into_iter().flatten() {
        if let Some(joined) = folder.join(&*name).to_str() {
            *name = joined.to_owned();
        }
    }
    for user in file.auth_infos.iter_mut().filter_map(|entry| entry.auth_info.as_mut()) {
        // As for kubectl, the file wins: it is the one that gets renewed.
        if user.token_file.as_ref().is_some_and(|path| Path::new(path).is_file()) {
            user.token = None;
        }
    }
    Ok(file)
}

/// The PEM files that kube will read for `context`, each with the field that names it.
fn pem_files<'a>(file: &'a Kubeconfig, context: Option<&str>) -> Vec<(&'static str, &'a str)> {
    let Some(context) = context.and_then(|name| context_named(file, name)) else {
        return Vec::new();
    };
    let mut named = Vec::new();
    if let Some(cluster) = cluster_of(file, context) {
        let is_inline = cluster.certificate_authority_data.is_some();
        named.push(("certificate-authority", &cluster.certificate_authority, is_inline));
    }
    if let Some(user) = user_of(file, context) {
        named.push((
            "client-certificate",
            &user.client_certificate,
            user.client_certificate_data.is_some(),
        ));
        named.push(("client-key", &user.client_key, user.client_key_data.is_some()));
    }
    let used = named.into_iter().filter(|(_, _, is_inline)| !is_inline);
    used.filter_map(|(field, path, _)| Some((field, path.as_deref()?))).collect()
}

/// kube takes a file byte for byte, and would not say why it finds no certificate or key in one
/// with another encoding. A file that cannot be read is left for kube to report.
fn check_encoding(field: &str, path: &Path) -> Result<()> {
    // A pipe can be read only once.
    if path.is_file()
        && let Ok(bytes) = fs::read(path).map(Zeroizing::new)
        && let Err(error) = lanyard_document::utf8(&bytes)
    {
        bail!("its {field} file {} {error}", path.display());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_named_file_in_another_encoding_is_refused_with_cause_and_fix() {
        let folder = tempfile::tempdir().unwrap();
        let (path, ca) = (folder.path().join("config"), folder.path().join("ca"));
        let kubeconfig = "
current-context: a
contexts: [{name: a, context: {cluster: a}}]
clusters: [{name: a, cluster: {server: 'https://a.example', certificate-authority: ca}}]";
        fs::write(&path, kubeconfig).unwrap();
        let pem = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let marked = format!("\u{feff}{pem}");
        let cases = [
            (pem.replace('\n', "\r\n").into_bytes(), None),
            (
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                Some("is not UTF-8 text; store it again as UTF-8"),
            ),
            (
                marked.into_bytes(),
                Some("starts with a byte order mark; store it again as UTF-8 without one"),
            ),
        ];
        for (bytes, why) in cases {
            fs::write(&ca, bytes).unwrap();
            let found = configure(read(&path).unwrap(), None).await;
            let expected =
                why.map(|why| format!("its certificate-authority file {} {why}", ca.display()));
            assert_eq!(found.err().map(|error| error.to_string()), expected);
        }
    }

    #[tokio::test]
    async fn a_context_gives_its_cluster_user_and_namespace() {
        let kubeconfig = "
contexts: [{name: a, context: {cluster: c, user: u, namespace: n}}]
clusters: [{name: c, cluster: {server: 'https://[::1]:6443', tls-server-name: c.example}}]
users: [{name: u, user: {exec: {command: plugin, provideClusterInfo: true}}}]";
        let config = configure(parse(kubeconfig.as_bytes()).unwrap(), Some("a")).await.unwrap();
        let told = config.auth_info.exec.unwrap().cluster.unwrap().server;
        assert_eq!(told.unwrap(), "https://[::1]:6443");
        assert_eq!(config.cluster_url, "https://[::1]:6443/");
        assert_eq!(config.tls_server_name.unwrap(), "c.example");
        assert_eq!(config.default_namespace, "n");
    }

    #[tokio::test]
    async fn a_client_key_that_tls_cannot_use_is_explained() {
        let chain = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let [chain, key] = [chain, pem::encode(pem::Label::PrivateKey, b"another curve")]
            .map(|text| BASE64_STANDARD.encode(text));
        let kubeconfig = format!(
            "
contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
clusters: [{{name: a, cluster: {{server: 'https://a.example'}}}}]
users: [{{name: a, user: {{client-certificate-data: {chain}, client-key-data: {key}}}}}]"
        );
        let refusal =
            configure(parse(kubeconfig.as_bytes()).unwrap(), Some("a")).await.unwrap_err();
        assert!(refusal.to_string().contains("such as P-521; issue"), "{refusal}");
    }
}
