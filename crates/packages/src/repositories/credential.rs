//! A Repository's credential, which is always in its own namespace.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::porch::GitSource;
use lanyard_net::Transport;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, is_dns_subdomain};
use lanyard_runtime::{Key, Kube, Problem, Reason};

use crate::git::{GitCredential, Login};

const CA_KEY: &str = "ca.crt";

/// Reads the credential afresh, with a digest that tells it from any other. Watching for it would
/// mean watching every Secret.
pub async fn read(
    hub: &Kube,
    namespace: &str,
    git: &GitSource,
    transport: Transport,
) -> Result<(GitCredential, Digest), Problem> {
    let mut secret = Secret::default();
    let name = git
        .secret_ref
        .as_ref()
        .map(|reference| reference.name.as_str())
        .filter(|name| !name.is_empty());
    let login = match name {
        None if transport == Transport::Ssh => {
            return Err(Problem::new(Reason::InvalidSpec, "an ssh address needs a key")
                .fix("set spec.git.secretRef"));
        }
        None => Login::Anonymous,
        Some(name) if !is_dns_subdomain(name) => {
            return Err(Problem::new(
                Reason::InvalidSpec,
                format!("{name:?} cannot name a Secret"),
            )
            .fix(DNS_SUBDOMAIN_RULE));
        }
        Some(name) => {
            let key = Key::new(namespace, name);
            let unavailable = |message| Problem::new(Reason::CredentialUnavailable, message);
            secret = hub
                .get(&key)
                .await?
                .ok_or_else(|| unavailable(format!("there is no Secret {key}")).fix("create it"))?;
            login(&secret, transport)
                .map_err(|cause| unavailable(format!("Secret {key} {cause}")))?
        }
    };
    let mut ca = value(&secret, CA_KEY).map(Vec::from);
    if ca.is_none() && transport == Transport::Https {
        let bundle = hub.get(&Key::new(namespace, format!("{namespace}-ca-bundle"))).await?;
        ca = bundle.and_then(|bundle| value(&bundle, CA_KEY).map(Vec::from));
    }
    let data = secret.data.iter().flatten().flat_map(|(key, value)| [key.as_bytes(), &value.0]);
    let digest = Digest::of_parts(data.chain(ca.as_deref()));
    Ok((GitCredential { login, ca }, digest))
}

fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0[..]).filter(|bytes| !bytes.is_empty())
}

fn login(secret: &Secret, transport: Transport) -> Result<Login, &'static str> {
    let text = |key| value(secret, key).and_then(|bytes| str::from_utf8(bytes).ok());
    // A value that was saved with `echo` ends in a newline.
    let line = |key| text(key).map(|text| text.trim_end_matches(['\r', '\n']));
    if transport == Transport::Ssh {
        let (key, hosts) = text("ssh-privatekey")
            .zip(text("known_hosts"))
            .ok_or("needs ssh-privatekey and known_hosts")?;
        return Ok(Login::Key {
            private_key: key.replace('\r', "").into(),
            known_hosts: hosts.replace('\r', ""),
        });
    }
    match (line("username"), line("password"), line("bearerToken")) {
        (user, Some(password), _) => {
            let pair = BASE64_STANDARD.encode(format!("{}:{password}", user.unwrap_or_default()));
            Ok(Login::Header(format!("Basic {pair}").into()))
        }
        (.., Some(token)) if token.contains(char::is_control) => {
            Err("has a bearerToken that HTTP cannot carry")
        }
        (.., Some(token)) => Ok(Login::Header(format!("Bearer {token}").into())),
        (None, ..) if value(secret, CA_KEY).is_some() => Ok(Login::Anonymous),
        _ => Err("needs username and password, or bearerToken"),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_secret_gives_one_header_or_says_what_it_lacks() {
        let cases: [(&[(&str, &str)], _); 5] = [
            (&[("username", "u"), ("password", "p\n")], Ok("Basic dTpw")),
            (&[("bearerToken", "t\r\n")], Ok("Bearer t")),
            (&[("ca.crt", "pem")], Ok("")),
            (&[("bearerToken", "t\nHost: other")], Err("has a bearerToken that HTTP cannot carry")),
            (
                &[("username", "u"), ("token", "t")],
                Err("needs username and password, or bearerToken"),
            ),
        ];
        for (data, expected) in cases {
            let data = data.iter().map(|&(key, value)| (key.into(), ByteString(value.into())));
            let header = login(
                &Secret { data: Some(data.collect()), ..Secret::default() },
                Transport::Https,
            )
            .map(|login| match login {
                Login::Header(value) => value.expose_secret().to_owned(),
                _ => String::new(),
            });
            assert_eq!(header, expected.map(str::to_owned));
        }
    }
}
