//! The checks that both sides make on a handshake's messages. No I/O.

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use lanyard_runtime::digest::Digest;

use crate::commands::messages::{Message, Request};
use crate::crypto::{Certificate, PublicKey};
use crate::side::{Role, Side, check_distinct};

/// A line that two administrators can compare, to see that a request came through unaltered.
pub fn describe_key(request: &Message<Request>) -> Result<String> {
    let key = PublicKey::parse(request.spec.public_key.as_bytes())
        .map_err(|why| anyhow!("the request's key cannot be used: {why}"))?;
    Ok(format!("The key of {} has the fingerprint {}.", request.consumer, fingerprint(&key)))
}

/// A digest of a key that is short enough to read aloud.
pub fn fingerprint(key: &PublicKey) -> String {
    format!("{:.32}", Digest::of(key.pem().as_bytes()).hex())
}

/// Refuses a message that is meant for another cluster.
pub fn check_addressee<B>(message: &Message<B>, side: &Side, role: Role) -> Result<()> {
    let meant = if matches!(role, Role::Consumer) { &message.consumer } else { &message.provider };
    ensure!(
        *meant == side.id,
        "the file is for the {role} {meant}, and this cluster is {}; check --kubeconfig",
        side.id
    );
    check_distinct(&message.consumer, &message.provider)
}

/// Reads a certificate that is of use to `consumer`, which holds `key`.
pub fn usable(pem: &[u8], consumer: &str, key: &PublicKey) -> Result<Certificate, String> {
    let certificate = Certificate::parse(pem)?;
    if certificate.key != *key || certificate.user != consumer {
        return Err("it is for another key or cluster".to_owned());
    }
    if certificate.not_after <= Timestamp::now() {
        return Err(format!("it expired at {}", certificate.not_after));
    }
    Ok(certificate)
}
