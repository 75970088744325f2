//! What a provider's administrator chooses for a consumer.

use crate::amounts::Amounts;

/// The provider's choices in a handshake. What is left out stays as the Tenant has it.
pub struct Terms {
    /// The most that the consumer gets across its slices.
    pub ceiling: Option<Amounts>,
    /// A proxy through which the consumer reaches the provider.
    pub proxy_url: Option<String>,
    /// Whether to accept another key than the one that the Tenant has.
    pub replace_key: bool,
}

/// Reads a proxy's URL. It ends up in a Tenant and a grant, so it may hold no password.
pub fn parse_proxy(text: &str) -> Result<String, &'static str> {
    let rest =
        ["http://", "https://", "socks5://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let plain = rest.is_some_and(|rest| !rest.is_empty() && !rest.contains(['@', '?', ' ']));
    plain.then(|| text.to_owned()).ok_or("use an http, https or socks5 URL with no user or query")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_a_url_without_a_password() {
        assert!(parse_proxy("socks5://proxy.example:1080").is_ok());
        for text in ["proxy.example", "http://", "ftp://a.example", "http://me:secret@a.example"] {
            assert!(parse_proxy(text).is_err(), "{text}");
        }
    }
}
