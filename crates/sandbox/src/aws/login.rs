//! `AssumeRoleWithWebIdentity`, and the credentials that exist.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::StatusCode;
use parking_lot::Mutex;

use super::moto::Moto;
use super::wire::Answer;
use crate::tokens::{Refusal, Verifier};

pub(super) const ACTION: &str = "AssumeRoleWithWebIdentity";
pub(super) const VERSION: &str = "2011-06-15";

const SHORTEST_SECONDS: u64 = 900;
/// The default, and also the most that a role allows unless it is changed.
const LONGEST_SECONDS: u64 = 3600;

/// Whose an access key is.
#[derive(Clone)]
pub(super) struct Holder {
    pub(super) arn: String,
    /// When a session ends, which moto does not check. A user's key has no end.
    pub(super) ends: Option<Instant>,
}

/// Who may log in, and who has.
#[derive(Default)]
pub(super) struct Logins {
    pub(super) verifier: Verifier,
    /// By access key ID.
    pub(super) holders: Mutex<BTreeMap<String, Holder>>,
    /// What sessions last, in place of what is asked for.
    pub(super) lifetime: Mutex<Option<Duration>>,
}

impl Logins {
    /// Answers a login with a session of moto's, if the role trusts the token.
    pub(super) async fn answer(
        &self,
        moto: &Moto,
        form: &BTreeMap<String, String>,
    ) -> Result<Answer> {
        let field = |name: &str| form.get(name).map_or("", String::as_str);
        let (role, session) = (field("RoleArn"), field("RoleSessionName"));
        let invalid = |code: &str, message: &str| -> Result<Answer> {
            Ok(Answer::xml_error(StatusCode::BAD_REQUEST, code, message))
        };
        if (field("Action"), field("Version")) != (ACTION, VERSION) {
            return invalid("InvalidAction", "The sandbox has no such action in that version");
        }
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
        if !(2..=64).contains(&session.len()) || !session.chars().all(is_allowed) {
            return invalid("ValidationError", "RoleSessionName failed to satisfy a constraint");
        }
        let asked: u64 =
            form.get("DurationSeconds").map_or(LONGEST_SECONDS, |text| text.parse().unwrap_or(0));
        if !(SHORTEST_SECONDS..=LONGEST_SECONDS).contains(&asked) {
            return invalid("ValidationError", "DurationSeconds is outside what the role allows");
        }
        let token = field("WebIdentityToken");
        if let Err(refusal) = self.verifier.verify(role, token) {
            return Ok(refuse(refusal));
        }

        let lifetime = self.lifetime.lock().unwrap_or(Duration::from_secs(asked));
        let seconds = lifetime.as_secs().to_string();
        let fields = [
            ("Action", ACTION),
            ("Version", VERSION),
            ("RoleArn", role),
            ("RoleSessionName", session),
            ("WebIdentityToken", token),
            ("DurationSeconds", seconds.as_str()),
        ];
        let answer = moto.sts(&fields).await?.success()?;
        let holder = Holder { arn: role.to_owned(), ends: Some(Instant::now() + lifetime) };
        self.holders.lock().insert(answer.element("AccessKeyId")?.to_owned(), holder);
        Ok(answer)
    }
}

fn refuse(refusal: Refusal) -> Answer {
    let invalid =
        |message: &str| Answer::xml_error(StatusCode::BAD_REQUEST, "InvalidIdentityToken", message);
    match refusal {
        Refusal::Malformed => invalid("The ID Token provided is not a valid JWT"),
        Refusal::UnknownIssuer => invalid("No OpenIDConnect provider found in your account"),
        Refusal::BadSignature => invalid("Couldn't verify the token's signature"),
        Refusal::WrongAudience => invalid("Incorrect token audience"),
        Refusal::Expired => {
            Answer::xml_error(StatusCode::BAD_REQUEST, "ExpiredTokenException", "Token expired")
        }
        Refusal::UnknownIdentity | Refusal::UntrustedSubject => {
            let message = format!("Not authorized to perform sts:{ACTION}");
            Answer::xml_error(StatusCode::FORBIDDEN, "AccessDenied", &message)
        }
    }
}
