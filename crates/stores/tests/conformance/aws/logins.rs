//! Sessions of roles, and keys that are kept in a Secret.

use lanyard_runtime::Reason;
use lanyard_sandbox::Aws;
use lanyard_sandbox::tokens::{TestIssuer, Trust};
use lanyard_stores::{ErrorScope, Poll, PollCause};

use super::rig::{Parameters, Secrets, TEAM};
use crate::cloud_suite::{AsBackend, Cloud, value_of};
use crate::suite::{INTERVAL, Opened, class};

const LOGIN: &str = "AssumeRoleWithWebIdentity";

#[tokio::test]
async fn a_session_is_shared_and_replaced_when_it_ends_and_a_refusal_can_pass() {
    let cloud = AsBackend(Secrets::start().await);
    let (Secrets { aws, role, trust, .. }, mut opened) = (&cloud.0, Opened::new(&cloud));
    let db = cloud.put_value("db", b"1").await;
    for _ in 0..2 {
        opened.read(&db).await.unwrap();
    }
    assert_eq!(aws.count(LOGIN), 1);
    aws.expire_sessions();
    opened.read(&db).await.unwrap();
    assert_eq!(aws.count(LOGIN), 2);
    assert!(aws.calls().iter().all(|call| call.caller.as_ref() == Some(role)));

    aws.distrust(role);
    aws.expire_sessions();
    let error = opened.read(&db).await.unwrap_err();
    assert_eq!((error.problem.reason, error.scope), (Reason::SourceDenied, ErrorScope::Credential));
    let message = error.problem.to_string();
    let subject = "subject system:serviceaccount:team:lanyard-delegate";
    for part in [
        role.as_str(),
        "AccessDenied",
        "issuer https://",
        subject,
        "audience sts.amazonaws.com",
        "trust policy",
    ] {
        assert!(message.contains(part), "{message}");
    }

    aws.trust(role, trust.clone());
    opened.store.begin_poll(Poll { interval: INTERVAL, cause: PollCause::Refresh }).await.unwrap();
    assert_eq!(value_of(&opened.read(&db).await.unwrap()), b"1");
}

#[tokio::test]
async fn a_temporary_key_in_a_secret_needs_its_token_and_says_when_it_has_ended() {
    let (mut cloud, issuer) = (AsBackend(Parameters::start().await), TestIssuer::new().unwrap());
    let db = cloud.put_value("db", b"1").await;
    let role = cloud.0.aws.role(TEAM, &["ssm:GetParameters"]).await.unwrap();
    cloud.0.aws.trust(&role, Trust::new(issuer.issuer(), TEAM, "job", Aws::AUDIENCE));
    let token = issuer.token(TEAM, "job", Aws::AUDIENCE).unwrap();
    cloud.0.key = cloud.0.aws.log_in(&role, &token).await.unwrap();
    let mut opened = Opened::new(&cloud);
    assert_eq!(value_of(&opened.read(&db).await.unwrap()), b"1");

    cloud.0.key.session_token = None;
    let refused = Some((Reason::SourceDenied, ErrorScope::Credential));
    assert_eq!(class(Opened::new(&cloud).read(&db).await), refused);

    cloud.0.aws.expire_sessions();
    let problem = opened.read(&db).await.unwrap_err().problem;
    assert!(problem.to_string().contains("replace the temporary key"), "{problem}");
    assert_eq!(cloud.0.aws.count(LOGIN), 1, "only the test has logged in");
}
