//! The plugin that stores nothing: a token of the hub's, for a cluster that trusts the hub.

use anyhow::{Context, Result, ensure};
use lanyard_authority::Token;
use lanyard_runtime::Key;
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, is_dns_subdomain};

use super::call::PluginCall;
use crate::credential::Credential;
use crate::pin::Pin;
use crate::route::Pinning;
use crate::validate::check_endpoint;

/// What common distributions give their API server as an audience, without any `https://`.
const DEFAULT_AUDIENCES: [&str; 7] =
    ["", "api", "k3s", "rke2", "kubernetes", "kubernetes.default", "kubernetes.default.svc"];

/// Those that go on with a cluster's domain or name.
const DEFAULT_AUDIENCE_PREFIXES: [&str; 2] =
    ["kubernetes.default.svc.", "container.googleapis.com/"];

/// Which token `credential token` asks the hub for.
pub struct HubTokenOptions {
    /// The ServiceAccount, in the identity's namespace.
    pub service_account: String,
    /// The audience that the other cluster accepts, and no other does.
    pub audience: String,
    /// The only server for which a request is answered.
    pub server: Option<String>,
}

/// A new token. The request's config is not read, so no profile chooses the account or audience.
pub async fn mint(call: PluginCall<'_>, options: &HubTokenOptions) -> Result<Credential> {
    check_audience(&options.audience, &call.identity.server())?;
    ensure!(
        is_dns_subdomain(&options.service_account),
        "--service-account is not a name: {DNS_SUBDOMAIN_RULE}"
    );
    check_destination(&call, options.server.as_deref())?;
    let account = Key::new(&call.identity.namespace, &options.service_account);
    let hub = call.identity.connect()?;
    let token = Token::request(&hub, &account, Some(&options.audience), Token::SHORTEST).await?;
    Ok(Credential { expires: Some(token.end()), token: Some(token.value), certificate: None })
}

/// Refuses an audience whose tokens would evidently let their receiver into the hub.
pub fn check_audience(audience: &str, hub: &str) -> Result<()> {
    let bare = |url: &str| {
        url.trim().trim_start_matches("https://").trim_end_matches('/').to_ascii_lowercase()
    };
    let name = bare(audience);
    let is_default = name == bare(hub)
        || DEFAULT_AUDIENCES.contains(&name.as_str())
        || DEFAULT_AUDIENCE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    ensure!(
        !is_default,
        "the audience {audience:?} is an API server's default, so its tokens may open the hub; \
         choose one for the other cluster alone, such as lanyard:east"
    );
    Ok(())
}

fn check_destination(call: &PluginCall<'_>, pinned: Option<&str>) -> Result<()> {
    if let Some(asked) = &call.request.cluster {
        check_endpoint(asked).context("a token goes only over https with checked TLS")?;
    }
    let Some(server) = pinned else {
        ensure!(
            call.pinning == Pinning::Optional,
            "the token is not pinned, so it would go to any server; add --server with the \
             cluster's URL"
        );
        return Ok(());
    };
    let pin = Pin { server: server.to_owned(), ca_sha256: None, proxy_url: None };
    ensure!(
        pin.admit(call.destination()?).is_ok(),
        "the request is for another server than --server {server}, or goes through a proxy"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_servers_own_audience_is_refused() {
        let cases = [
            ("lanyard:east", true),
            ("https://east.example", true),
            ("", false),
            ("api", false),
            ("https://kubernetes.default.svc", false),
            ("https://kubernetes.default.svc.cluster.local", false),
            ("https://HUB.example:6443", false),
        ];
        for (audience, allowed) in cases {
            let checked = check_audience(audience, "https://hub.example:6443/");
            assert_eq!(checked.is_ok(), allowed, "{audience}");
        }
    }
}
