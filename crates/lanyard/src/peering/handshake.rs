//! The four steps of a handshake. Each writes only what differs, so any can be run again.

pub mod consumer;
pub mod preview;
pub mod provider;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use lanyard_peering::Amounts;
use lanyard_peering::crypto::{Certificate, PublicKey};
use lanyard_runtime::digest::Digest;

use super::documents::{Message, Request};
use super::objects::parse_ceiling;
use super::side::{Role, Side, check_distinct};

/// What a provider's administrator chooses for a consumer.
#[derive(clap::Args)]
pub struct Terms {
    /// The most that the consumer gets across its slices, as cpu=8,memory=32Gi; a resource that is
    /// left out keeps the limit that the Tenant has
    #[arg(long, value_name = "AMOUNTS", value_parser = parse_ceiling)]
    ceiling: Option<Amounts>,
    /// A proxy through which the consumer reaches the provider [default: as it is]
    #[arg(long, value_name = "URL", value_parser = parse_proxy)]
    proxy_url: Option<String>,
    /// Accept another key than the one that the provider has for this consumer
    #[arg(long)]
    replace_key: bool,
}

/// A line that two administrators can compare, to see that a request came through unaltered.
pub fn describe_key(request: &Message<Request>) -> Result<String> {
    let key = PublicKey::parse(request.spec.public_key.as_bytes())
        .map_err(|why| anyhow!("the request's key cannot be used: {why}"))?;
    Ok(format!("The key of {} has the fingerprint {}.", request.consumer, fingerprint(&key)))
}

fn fingerprint(key: &PublicKey) -> String {
    format!("{:.32}", Digest::of(key.pem().as_bytes()).hex())
}

/// Refuses a message that is meant for another cluster.
fn check_addressee<B>(message: &Message<B>, side: &Side, role: Role) -> Result<()> {
    let meant = if matches!(role, Role::Consumer) { &message.consumer } else { &message.provider };
    ensure!(
        *meant == side.id,
        "the file is for the {role} {meant}, and this cluster is {}; check --kubeconfig",
        side.id
    );
    check_distinct(&message.consumer, &message.provider)
}

/// Reads a certificate that is of use to `consumer`, which holds `key`.
fn usable(pem: &[u8], consumer: &str, key: &PublicKey) -> Result<Certificate, String> {
    let certificate = Certificate::parse(pem)?;
    if certificate.key != *key || certificate.user != consumer {
        return Err("it is for another key or cluster".to_owned());
    }
    if certificate.not_after <= Timestamp::now() {
        return Err(format!("it expired at {}", certificate.not_after));
    }
    Ok(certificate)
}

/// The URL ends up in a Tenant and a grant, so it may hold no password.
fn parse_proxy(text: &str) -> Result<String, &'static str> {
    let rest = ["http://", "https://", "socks5://"].iter().find_map(|it| text.strip_prefix(it));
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
