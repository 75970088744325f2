//! Destinations and host keys, checked before they come near ssh's command line.

use std::net::Ipv6Addr;
use std::num::NonZeroU16;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::shell::Ssh;

pub(super) const DEFAULT_PORT: u16 = 22;

/// Reads `[ssh://][user@]host[:port]`.
pub(super) fn parse(text: &str) -> Result<Ssh, &'static str> {
    let text = text.strip_prefix("ssh://").map_or(text, |rest| rest.trim_end_matches('/'));
    let (user, address) = text.rsplit_once('@').map_or((None, text), |(a, b)| (Some(a), b));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') && address.parse::<Ipv6Addr>().is_err() => {
            let port: NonZeroU16 = port.parse().map_err(|_| "expected a port from 1 to 65535")?;
            (host, Some(port.get()))
        }
        _ => (address, None),
    };
    Ok(Ssh { destination: destination(user, host)?, port, ..Ssh::default() })
}

/// `[user@]host`, with nothing that ssh could take for an option or hand to a shell.
pub(super) fn destination(user: Option<&str>, host: &str) -> Result<String, &'static str> {
    let is_word = |text: &str, others: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let host = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    if !(is_word(host, "-_.") || host.parse::<Ipv6Addr>().is_ok())
        || user.is_some_and(|user| !is_word(user, "-_.@"))
    {
        return Err("expected a user and a host of letters, digits, '-', '_' and '.', neither \
                    starting with '-'; options belong in an ssh configuration");
    }
    Ok(user.map_or_else(|| host.to_owned(), |user| format!("{user}@{host}")))
}

/// The machines on the way to a host, whoever logs in. A private address can repeat behind
/// different bastions.
pub(super) fn route(ssh: &Ssh) -> Vec<(String, u16)> {
    let hops = std::iter::successors(Some(ssh), |hop| hop.bastion.as_deref());
    hops.map(|hop| {
        let host = hop.destination.rsplit('@').next().unwrap_or_default();
        (host.to_ascii_lowercase(), hop.port.unwrap_or(DEFAULT_PORT))
    })
    .collect()
}

/// `type base64`, from that form with any comment, or from base64 of the wire form or of a line.
pub(super) fn host_key(text: &str) -> Result<String, &'static str> {
    let encoded = || {
        let bytes = STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?;
        from_wire(&bytes).or_else(|| from_line(str::from_utf8(&bytes).ok()?))
    };
    from_line(text).or_else(encoded).ok_or("expected a public key, such as ssh-ed25519 AAAA...")
}

fn from_line(line: &str) -> Option<String> {
    let mut words = line.split_whitespace();
    let (kind, wire) = (words.next()?, STANDARD.decode(words.next()?).ok()?);
    from_wire(&wire).filter(|key| key.split(' ').next() == Some(kind))
}

/// The wire form is a row of strings, each after its length. The first is the key's type.
fn from_wire(wire: &[u8]) -> Option<String> {
    let (mut parts, mut rest) = (Vec::new(), wire);
    while !rest.is_empty() {
        let (length, tail) = rest.split_first_chunk()?;
        let (part, tail) = tail.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        parts.push(part);
        rest = tail;
    }
    let [kind, _, ..] = parts[..] else { return None };
    let kind = str::from_utf8(kind).ok()?;
    let plain =
        !kind.is_empty() && kind.chars().all(|c| c.is_ascii_alphanumeric() || "-@.".contains(c));
    plain.then(|| format!("{kind} {}", STANDARD.encode(wire)))
}
