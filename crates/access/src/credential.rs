//! The Secret in the operator's namespace that holds one cluster's credential.

use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::{Problem, Reason};
use secrecy::SecretString;

/// The data key of the bearer token.
pub const TOKEN_KEY: &str = "token";

/// The label that marks a credential, with its cluster's name as the value.
pub const CLUSTER_LABEL: &str = "lanyard.dev/cluster";

/// The annotation that lists, with commas, the namespaces that `cluster add` bound.
pub const NAMESPACES_ANNOTATION: &str = "lanyard.dev/namespaces";

/// The annotation that says, with `true`, that the credential may restart workloads.
pub const RESTARTS_ANNOTATION: &str = "lanyard.dev/allow-restarts";

/// The bearer token in `secret`, without the newline that editors add.
pub fn token(secret: &Secret) -> Result<SecretString, Problem> {
    token_under(secret, TOKEN_KEY)
}

/// [`token`], for a Secret that keeps it under another key.
pub fn token_under(secret: &Secret, key: &str) -> Result<SecretString, Problem> {
    let unusable =
        |why| Problem::new(Reason::CredentialUnavailable, format!("its key {key} {why}"));
    let bytes = secret.data.as_ref().and_then(|data| data.get(key));
    let token = bytes.map(|bytes| bytes.0.trim_ascii()).unwrap_or_default();
    if token.is_empty() {
        return Err(unusable("is missing or empty"));
    }
    let text =
        str::from_utf8(token).ok().filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
    text.map(SecretString::from).ok_or_else(|| unusable("holds characters that no token has"))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_token_is_trimmed_and_checked() {
        let cases = [
            ("abc", Some("abc")),
            (" abc\r\n", Some("abc")),
            ("\n", None),
            ("a\nb", None),
            ("ä", None),
        ];
        for (stored, expected) in cases {
            let data = [(TOKEN_KEY.to_owned(), ByteString(stored.into()))];
            let found = token(&Secret { data: Some(data.into()), ..Default::default() }).ok();
            assert_eq!(found.as_ref().map(ExposeSecret::expose_secret), expected, "{stored:?}");
        }
    }
}
