//! The pod's ServiceAccount. kube's own loader knows one folder only.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kube::Config;
use lanyard_net::pem;

use super::process::variable;

const HOST: &str = "KUBERNETES_SERVICE_HOST";
const PORT: &str = "KUBERNETES_SERVICE_PORT";
const FOLDER: &str = "LANYARD_SERVICE_ACCOUNT_DIR";
const DEFAULT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Whether this is a pod with a ServiceAccount mounted, whole or not.
pub fn is_present() -> bool {
    variable(HOST).is_some() && folder().exists()
}

/// The pod's API server, token and namespace.
pub fn config() -> Result<Config> {
    let text = |name| {
        let value = variable(name).and_then(|value| value.into_string().ok());
        value.with_context(|| format!("{name} is not set, as it would be in a pod"))
    };
    let (host, port) = (text(HOST)?, text(PORT)?);
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let server = format!("https://{host}:{port}").parse();
    let mut config = Config::new(server.with_context(|| format!("{HOST} and {PORT} give no URL"))?);
    let roots = pem::certificates(read("ca.crt")?.as_bytes()).ok();
    let roots = roots.context("the ServiceAccount's ca.crt is not a certificate in PEM")?;
    config.root_cert = Some(roots);
    config.auth_info.token = Some(read("token")?.into());
    config.default_namespace = read("namespace")?;
    Ok(config)
}

fn folder() -> PathBuf {
    variable(FOLDER).map_or(DEFAULT_FOLDER.into(), PathBuf::from)
}

fn read(name: &str) -> Result<String> {
    let path = folder().join(name);
    let text =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!text.trim().is_empty(), "{} is empty", path.display());
    Ok(text.trim().to_owned())
}
