//! Secrets whose data has a set form: registry credentials and TLS. No I/O.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lanyard_api::lanyard::Registry;
use lanyard_net::pem;
use lanyard_runtime::{Problem, Reason};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::sign::CertifiedKey;
use rustls::{Error, InconsistentKeys};
use serde::Serialize;

use crate::data::{self, Data, SIZE_LIMIT, Value};

pub const REGISTRY_TYPE: &str = "kubernetes.io/dockerconfigjson";
pub const REGISTRY_KEY: &str = ".dockerconfigjson";
pub const TLS_TYPE: &str = "kubernetes.io/tls";

#[derive(Serialize)]
struct DockerConfig<'a> {
    auths: BTreeMap<&'a str, Login<'a>>,
}

#[derive(Serialize)]
struct Login<'a> {
    username: &'a str,
    password: &'a str,
    auth: String,
}

/// The value of [`REGISTRY_KEY`].
pub fn docker_config(registries: &[Registry], data: &Data) -> Result<Value, Problem> {
    let text = |key: &Option<String>, default| {
        let key = key.as_deref().unwrap_or(default);
        let value =
            data::select(data, key).map_err(|problem| problem.about("target.registries"))?;
        str::from_utf8(value.expose()).map_err(|_| {
            Problem::new(Reason::InvalidData, format!("the value of {key} is not text"))
        })
    };
    let (mut auths, mut size) = (BTreeMap::new(), 0);
    for registry in registries {
        let (username, password) =
            (text(&registry.username_key, "username")?, text(&registry.password_key, "password")?);
        // Each registry gets its own copy of the login, so many of them could take any memory.
        size += username.len() + password.len();
        if size > SIZE_LIMIT {
            let cause = "the registries' logins are over a Secret's limit of 1 MiB";
            return Err(Problem::new(Reason::LimitExceeded, cause).fix("list fewer registries"));
        }
        let auth = BASE64_STANDARD.encode(format!("{username}:{password}"));
        auths.insert(registry.server.as_str(), Login { username, password, auth });
    }
    let json = serde_json::to_vec(&DockerConfig { auths });
    json.map(Value::from).map_err(|_| {
        Problem::new(Reason::InvalidData, "the registry credentials cannot be written as JSON")
    })
}

/// Refuses a certificate with another's key, as when only one of the two has been rotated so far.
/// What cannot be checked passes, with a note if it is not even PEM.
pub fn check_tls(data: &Data) -> Result<Option<String>, Problem> {
    let value = |key| data.get(key).map(Value::expose).unwrap_or_default();
    let (Ok(certificate), Ok(key)) =
        (pem::first(pem::Label::Certificate, value("tls.crt")), pem::private_key(value("tls.key")))
    else {
        return Ok(Some("tls.crt or tls.key is not PEM".to_owned()));
    };
    match any_supported_type(&key)
        .and_then(|key| CertifiedKey::new(vec![certificate.into()], key).keys_match())
    {
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(Problem::new(
            Reason::InvalidData,
            "tls.key is not the key of the first certificate in tls.crt",
        )
        .fix("update both")),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data::tests::data;

    #[test]
    fn each_registry_gets_a_login_with_its_quoting_done() {
        let registries =
            json!([{"server": "a.example"}, {"server": "b.example", "passwordKey": "API Key"}]);
        let registries: Vec<_> = serde_json::from_value(registries).unwrap();
        let config = docker_config(
            &registries,
            &data(&[("username", "u"), ("password", "p\""), ("API-Key", "k")]),
        )
        .unwrap();
        let expected = json!({"auths": {
            "a.example": {"username": "u", "password": "p\"", "auth": "dTpwIg=="},
            "b.example": {"username": "u", "password": "k", "auth": "dTpr"},
        }});
        assert_eq!(serde_json::from_slice::<serde_json::Value>(config.expose()).unwrap(), expected);
        assert_eq!(
            docker_config(&registries, &data(&[("username", "u")])).unwrap_err().reason,
            Reason::KeyNotFound
        );
    }

    #[test]
    fn logins_that_fit_no_secret_are_refused_before_they_are_all_made() {
        let registries = (0..10_000).map(|number| json!({"server": format!("r{number}")}));
        let registries: Vec<_> = serde_json::from_value(registries.collect()).unwrap();
        let login = data(&[("username", "u"), ("password", &"p".repeat(SIZE_LIMIT / 2))]);
        assert_eq!(docker_config(&registries, &login).unwrap_err().reason, Reason::LimitExceeded);
    }

    #[test]
    fn a_half_rotated_pair_is_refused() {
        let [old, new] =
            [(); 2].map(|()| rcgen::generate_simple_self_signed(["a.example".to_owned()]).unwrap());
        let check = |certificate: String, key: String| {
            check_tls(&data(&[("tls.crt", &certificate), ("tls.key", &key)]))
        };
        assert_eq!(check(new.cert.pem(), new.signing_key.serialize_pem()), Ok(None));
        assert_eq!(
            check(new.cert.pem(), old.signing_key.serialize_pem()).unwrap_err().reason,
            Reason::InvalidData
        );
        assert!(check("one line".into(), "another".into()).unwrap().is_some());
    }
}
