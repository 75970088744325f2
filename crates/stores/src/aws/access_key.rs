//! An access key, and the signatures that it makes. No I/O.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SigningParams, SigningSettings, sign,
};
use aws_sigv4::sign::v4;

/// A user's key, or the temporary one of a role's session. It is wiped when it is dropped.
pub struct AccessKey(Credentials);

/// All that the signature of a POST covers.
pub struct Post<'a> {
    pub region: &'a str,
    /// The service's name in signatures, such as `ssm`.
    pub service: &'a str,
    pub url: &'a str,
    pub headers: &'a [(&'static str, &'a str)],
    pub body: &'a [u8],
    pub time: SystemTime,
}

impl AccessKey {
    /// `None` if a part is empty, or has a character that no key has.
    pub fn new(id: &str, secret: &str, session_token: Option<&str>) -> Option<Self> {
        let is_plain =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        let is_valid = is_plain(id) && is_plain(secret) && session_token.is_none_or(is_plain);
        is_valid.then(|| {
            Self(Credentials::new(id, secret, session_token.map(str::to_owned), None, "lanyard"))
        })
    }

    /// The headers to add to `post`, by Signature Version 4. `None` if its URL cannot be signed.
    pub fn sign(&self, post: &Post<'_>) -> Option<Vec<(&'static str, String)>> {
        let identity = self.0.clone().into();
        let params = v4::SigningParams::builder()
            .identity(&identity)
            .region(post.region)
            .name(post.service)
            .time(post.time)
            .settings(SigningSettings::default())
            .build();
        let params = SigningParams::from(params.ok()?);
        let headers = post.headers.iter().map(|header| (header.0, header.1));
        let request =
            SignableRequest::new("POST", post.url, headers, SignableBody::Bytes(post.body)).ok()?;
        let (instructions, _signature) = sign(request, &params).ok()?.into_parts();
        let (added, _query) = instructions.into_parts();
        Some(added.iter().map(|header| (header.name(), header.value().to_owned())).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use super::*;

    /// The case `post-vanilla` of AWS's test suite. Nothing is sent.
    #[test]
    fn the_signature_is_the_one_that_aws_publishes_and_covers_a_session_token() {
        let post = Post {
            region: "us-east-1",
            service: "service",
            url: "https://example.amazonaws.com/",
            headers: &[],
            body: b"",
            time: SystemTime::UNIX_EPOCH + Duration::from_secs(1_440_938_160),
        };
        let signed = |token: Option<&str>| {
            let key =
                AccessKey::new("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", token);
            BTreeMap::from_iter(key.unwrap().sign(&post).unwrap())
        };
        let expected = "Signature=5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b";
        assert!(signed(None)["authorization"].ends_with(expected));

        let temporary = signed(Some("token"));
        assert_eq!(temporary["x-amz-security-token"], "token");
        assert!(
            temporary["authorization"]
                .contains("SignedHeaders=host;x-amz-date;x-amz-security-token,")
        );
    }

    #[test]
    fn no_part_of_a_key_can_break_a_header() {
        for (id, secret, token) in [("a\nb", "s", None), ("a", "", None), ("a", "s", Some("t t"))] {
            assert!(AccessKey::new(id, secret, token).is_none(), "{id:?} {secret:?} {token:?}");
        }
    }
}
