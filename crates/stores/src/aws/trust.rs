//! An IAM role, and what lets a delegate assume it. No I/O.

use lanyard_runtime::Problem;
use lanyard_runtime::text::{clip, shell_word};
use serde_json::json;

use crate::cloud::invalid;
use crate::trust::{TrustStep, TrustSteps, TrustedToken};

pub struct Role<'a> {
    partition: &'a str,
    account: &'a str,
    /// With a `/` at each end.
    path: &'a str,
    name: &'a str,
}

impl<'a> Role<'a> {
    pub fn parse(arn: &'a str) -> Result<Self, Problem> {
        Self::split(arn).ok_or_else(|| {
            invalid(format!("roleArn {:?} is not a role's ARN", clip(arn, 100)))
                .fix("write it as arn:aws:iam::123456789012:role/NAME")
        })
    }

    fn split(arn: &'a str) -> Option<Self> {
        let (partition, rest) = arn.strip_prefix("arn:")?.split_once(":iam::")?;
        let (account, resource) = rest.split_once(":role")?;
        let (path, name) = resource.split_at(resource.rfind('/')? + 1);
        let is_account = account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit());
        let is_plain = arn.bytes().all(|byte| byte.is_ascii_graphic());
        let is_whole = partition.starts_with("aws") && path.starts_with('/') && !name.is_empty();
        (is_account && is_plain && is_whole).then_some(Self { partition, account, path, name })
    }

    pub fn trust(&self, token: &TrustedToken) -> TrustSteps {
        let Self { partition, account, path, name } = self;
        let provider = token.issuer.trim_start_matches("https://");
        let (subject, audience) = (format!("{provider}:sub"), format!("{provider}:aud"));
        let policy = json!({
            "Version": "2012-10-17",
            "Statement": [{
                "Effect": "Allow",
                "Principal": {"Federated": format!("arn:{partition}:iam::{account}:oidc-provider/{provider}")},
                "Action": "sts:AssumeRoleWithWebIdentity",
                "Condition": {"StringEquals": {subject: token.subject(), audience: token.audience}},
            }],
        });
        let register = TrustStep {
            purpose: "Register the hub, once for each account",
            command: format!(
                "aws iam create-open-id-connect-provider --url {} --client-id-list {}",
                shell_word(&token.issuer),
                shell_word(&token.audience)
            ),
        };
        let create = TrustStep {
            purpose: "Create the role. If it exists, add the statement to its trust policy instead",
            command: format!(
                "aws iam create-role --role-name {} --path {} --assume-role-policy-document {}",
                shell_word(name),
                shell_word(path),
                shell_word(&policy.to_string())
            ),
        };
        let notes = [
            "AWS fetches the hub's keys from the issuer, which must be a public https URL.",
            "The role also needs a permissions policy that lets it read the secrets.",
        ];
        TrustSteps {
            policy: Some(policy),
            steps: vec![register, create],
            notes: notes.map(String::from).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;

    use super::*;

    #[test]
    fn the_policy_trusts_one_subject_and_one_audience() {
        let token = TrustedToken {
            issuer: "https://hub.example/id".into(),
            account: Key::new("team-a", "lanyard-delegate"),
            audience: "sts.amazonaws.com".into(),
        };
        let trust = Role::parse("arn:aws-cn:iam::123456789012:role/teams/a").unwrap().trust(&token);
        let policy = trust.policy.unwrap();
        let statement = &policy["Statement"][0];
        assert_eq!(
            statement["Principal"]["Federated"],
            "arn:aws-cn:iam::123456789012:oidc-provider/hub.example/id"
        );
        let expected = json!({
            "hub.example/id:sub": "system:serviceaccount:team-a:lanyard-delegate",
            "hub.example/id:aud": "sts.amazonaws.com",
        });
        assert_eq!(statement["Condition"]["StringEquals"], expected);
        assert!(trust.steps[1].command.contains("--role-name a --path /teams/ "));
    }
}
