//! Roles, users and logins.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Aws;
use super::login::{ACTION, Holder, VERSION};
use super::sign::AccessKey;
use crate::tokens::Trust;

impl Aws {
    /// Creates a role, or replaces its policy, and returns its ARN. It trusts nobody at first.
    ///
    /// It may do `actions`, such as `secretsmanager:GetSecretValue` or `ssm:*`, to every resource.
    pub async fn role(&self, name: &str, actions: &[&str]) -> Result<String> {
        self.front.moto.role(name, actions).await?;
        Ok(format!("arn:aws:iam::{}:role/{name}", Self::ACCOUNT))
    }

    /// Lets more tokens assume a role.
    pub fn trust(&self, role_arn: &str, trust: Trust) {
        self.front.logins.verifier.trust(role_arn, trust);
    }

    /// Lets no token assume a role. Its sessions go on.
    pub fn distrust(&self, role_arn: &str) {
        self.front.logins.verifier.distrust(role_arn);
    }

    /// Creates a user, or replaces its policy, and returns a new key. A user has two at most.
    pub async fn user(&self, name: &str, actions: &[&str]) -> Result<AccessKey> {
        let key = self.front.moto.user(name, actions).await?;
        let arn = format!("arn:aws:iam::{}:user/{name}", Self::ACCOUNT);
        self.front.logins.holders.lock().insert(key.id.clone(), Holder { arn, ends: None });
        Ok(key)
    }

    /// Assumes a role with a web identity token, as a client does.
    pub async fn log_in(&self, role_arn: &str, token: &str) -> Result<AccessKey> {
        let fields = [
            ("Action", ACTION),
            ("Version", VERSION),
            ("RoleArn", role_arn),
            ("RoleSessionName", "sandbox"),
            ("WebIdentityToken", token),
        ];
        AccessKey::in_answer(&self.endpoint.form(None, "sts", &fields).await?.success()?)
    }

    /// Makes later sessions last `lifetime`, whatever is asked for. The answer says so.
    pub fn set_session_lifetime(&self, lifetime: Duration) {
        *self.front.logins.lifetime.lock() = Some(lifetime);
    }

    /// Ends every session now, so that its next call gets `ExpiredTokenException`.
    pub fn expire_sessions(&self) {
        for holder in self.front.logins.holders.lock().values_mut() {
            holder.ends = holder.ends.map(|_| Instant::now());
        }
    }
}
