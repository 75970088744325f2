//! From a profile's endpoint to a client configuration that is safe to use. No I/O.

use kube::Config;
use lanyard_api::multicluster::Endpoint;
use lanyard_net::pem::{self, PemError};
use lanyard_runtime::{Problem, Reason};
use url::Url;

use crate::validate::{check_endpoint, is_plain_url};

/// Refuses an endpoint at which anyone on the path could take a credential.
pub(crate) fn check_secure(endpoint: &Endpoint) -> Result<(), Problem> {
    if endpoint.insecure_skip_tls_verify == Some(true) {
        return Err(invalid("it sets insecure-skip-tls-verify")
            .fix("give certificate-authority-data instead"));
    }
    if !is_plain_url(&endpoint.server, &["https"]) {
        return Err(invalid("its server must be an https URL with no user and no query"));
    }
    Ok(())
}

/// A configuration with no identity, built field by field so that a profile can name no program or
/// file, and so that no proxy comes from the environment.
pub(crate) fn config(endpoint: &Endpoint) -> Result<Config, Problem> {
    // A pin is checked on the parsed URL, so the connection uses that parser's reading too.
    let uri = |field: &str, url: &str| {
        let parsed = Url::parse(url).ok().and_then(|url| url.as_str().parse::<http::Uri>().ok());
        parsed.ok_or_else(|| invalid(format!("its {field} is not a URL")))
    };
    let roots = |bundle: &[u8]| {
        pem::certificates(bundle).map_err(|error| match error {
            PemError::ByteOrderMark => {
                invalid("its certificate-authority-data starts with a byte order mark")
                    .fix("store it again as UTF-8 without one")
            }
            _ => invalid("its certificate-authority-data is not a certificate in PEM"),
        })
    };
    let proxy_url = endpoint.proxy_url.as_deref().filter(|url| !url.is_empty());
    let mut config = Config::new(uri("server", &endpoint.server)?);
    config.root_cert =
        endpoint.certificate_authority_data.as_ref().map(|bundle| roots(&bundle.0)).transpose()?;
    config.tls_server_name = endpoint.tls_server_name.clone().filter(|name| !name.is_empty());
    config.proxy_url = proxy_url.map(|url| uri("proxy-url", url)).transpose()?;
    config.accept_invalid_certs = endpoint.insecure_skip_tls_verify == Some(true);
    config.default_retry = false;
    Ok(config)
}

/// Refuses an endpoint that would put a password or a key where every reader of profiles sees it.
pub(crate) fn publishable(endpoint: Endpoint) -> Result<Endpoint, Problem> {
    check_endpoint(&endpoint).map_err(|error| error.into_problem(invalid))?;
    let bundle = endpoint.certificate_authority_data.as_ref();
    if bundle.is_some_and(|bundle| String::from_utf8_lossy(&bundle.0).contains("PRIVATE KEY")) {
        return Err(invalid("its CA would be published with a private key in it")
            .fix("keep only the certificates"));
    }
    Ok(endpoint)
}

pub(crate) fn invalid(why: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::InvalidProfile, format!("the ClusterProfile cannot be used: {why}"))
}
