//! The calls that keep and end one lease. They need only Vault's default policy.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_vault::{Error, Token, TokenApi, Vault};

use super::lifetime::Lifetime;
use super::receipt::{Lease, LeaseToken, TokenOrigin};

/// More than Vault grants, so that its answer tells the limit.
const TEN_YEARS: Duration = Duration::from_hours(10 * 365 * 24);

/// A server, and the token of one lease.
pub struct LeaseCalls<'a> {
    pub vault: &'a Vault,
    pub token: &'a Token,
}

impl LeaseCalls<'_> {
    /// Finds out how long a new lease can be renewed. Vault tells that only by granting it, so the
    /// lease and its token are extended and shortened again. That is done for one at a time, so that
    /// after a crash the other still ends the credential soon.
    pub async fn learn_limits(&self, lease: &mut Lease) {
        let (vault, token, id) = (self.vault, self.token, lease.id.as_str());
        let renew = |wanted| async move {
            vault.renew_lease(token, id, wanted).await.map(Option::unwrap_or_default)
        };
        lease.lifetime = probe(lease.lifetime, renew).await;
        if let (TokenOrigin::Login, Some(lifetime)) = (lease.token.origin, lease.token.lifetime) {
            let extend = |wanted| vault.extend_token(token, Some(wanted));
            lease.token.lifetime = Some(probe(lifetime.serving(lease.lifetime), extend).await);
        }
    }

    /// Renews the token and then the lease. Returns whether both are still there.
    pub async fn renew(&self, lease: &mut Lease) -> Result<bool, Error> {
        match self.renew_both(lease).await {
            Err(error) => self.unless_token_is_dead(error).await.map(|()| false),
            settled => settled,
        }
    }

    pub async fn is_alive(&self, lease: &Lease) -> Result<bool, Error> {
        let found = match self.vault.has_lease(self.token, &lease.id).await {
            // Without that permission, the token is all that can be asked about.
            Err(Error::Denied) => self.vault.check(self.token).await.map(|()| true),
            settled => settled,
        };
        if found == Err(Error::BadToken) { Ok(false) } else { found }
    }

    pub async fn revoke(&self, lease: &Lease) -> Result<(), Error> {
        match self.end(lease).await {
            Err(error) => self.unless_token_is_dead(error).await,
            Ok(()) => Ok(()),
        }
    }

    /// Revokes a token from a login, with its leases. Returns whether it is gone.
    pub async fn give_up(&self, token: &LeaseToken) -> bool {
        token.origin == TokenOrigin::Login && self.vault.revoke(self.token).await.is_ok()
    }

    async fn renew_both(&self, lease: &mut Lease) -> Result<bool, Error> {
        if let Some(lifetime) = lease.token.lifetime.filter(|it| it.increment().is_some()) {
            let wanted = lifetime.increment().filter(|_| lease.token.origin == TokenOrigin::Login);
            let sent = Timestamp::now();
            let granted = self.vault.extend_token(self.token, wanted).await?;
            lease.token.lifetime = Some(lifetime.renewed(granted, sent));
        }
        if let Some(wanted) = lease.lifetime.increment() {
            let sent = Timestamp::now();
            let Some(granted) = self.vault.renew_lease(self.token, &lease.id, wanted).await? else {
                return Ok(false);
            };
            lease.lifetime = lease.lifetime.renewed(granted, sent);
        }
        Ok(true)
    }

    /// Only the first way tells whether the engine has removed the credential. After the others,
    /// Vault goes on trying by itself.
    async fn end(&self, lease: &Lease) -> Result<(), Error> {
        match self.vault.revoke_lease(self.token, &lease.id).await {
            Ok(()) => _ = self.give_up(&lease.token).await,
            Err(Error::Denied) => {
                // A stored token stays, and a batch token cannot be revoked.
                if !self.give_up(&lease.token).await {
                    self.vault.renew_lease(self.token, &lease.id, Duration::from_secs(1)).await?;
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Succeeds if `error` comes from a dead token. Many servers answer for one as for a denial.
    async fn unless_token_is_dead(&self, error: Error) -> Result<(), Error> {
        let is_dead = error == Error::BadToken
            || (error == Error::Denied
                && self.vault.check(self.token).await == Err(Error::BadToken));
        if is_dead { Ok(()) } else { Err(error) }
    }
}

/// What `renew` shows of the limit. After an outage that stays unknown, until a renewal is cut short.
async fn probe<F>(lifetime: Lifetime, renew: impl Fn(Duration) -> F) -> Lifetime
where
    F: Future<Output = Result<Duration, Error>>,
{
    let Some(usual) = lifetime.increment() else { return lifetime };
    let sent = Timestamp::now();
    let probed = match renew(TEN_YEARS).await {
        Ok(most) if most <= usual => return lifetime.probed(most, sent),
        Ok(most) => lifetime.probed(most, sent),
        Err(error) if error.is_outage() => return lifetime,
        Err(_) => return lifetime.last(),
    };
    let sent = Timestamp::now();
    // If the answer is lost, Vault may still have shortened it.
    probed.renewed(renew(usual).await.unwrap_or(usual), sent)
}
