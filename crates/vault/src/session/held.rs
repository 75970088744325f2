//! The timetable of one token: when to renew it, replace it and give it up. No I/O.

use std::time::Duration;

use lanyard_runtime::backoff::{Backoff, jitter};
use lanyard_runtime::digest::Digest;
use tokio::time::Instant;

use crate::auth::Login;
use crate::error::Error;
use crate::token::{Grant, Token};

/// Vault lets a token outlive its role and its credential. So that withdrawing either takes effect
/// within the hour, a token from a login is renewed, replaced and given up after at most these
/// times since Vault last confirmed its role.
const RENEW_WITHIN: Duration = Duration::from_mins(30);
const REPLACE_WITHIN: Duration = Duration::from_mins(45);
const GIVE_UP_WITHIN: Duration = Duration::from_mins(55);

/// A token is replaced when this much of its life is left, or a third if that is less.
const LONGEST_MARGIN: Duration = Duration::from_hours(1);

const RENEWAL_RETRY: Backoff =
    Backoff { first: Duration::from_millis(250), most: Duration::from_secs(60) };

/// The token that a session has.
pub struct Held {
    pub token: Token,
    /// The fingerprint of the credential that gave it.
    pub credential: Digest,
    /// Whether Vault has been seen to accept it.
    pub was_accepted: bool,
    /// When Vault was last asked whether it is alive, and said yes.
    pub checked_at: Option<Instant>,
    renew_at: Option<Instant>,
    renewal: Renewal,
    /// `None` for a stored token. That is somebody else's, and only Vault knows when it ends.
    issue: Option<Issue>,
}

/// How the latest renewal went.
#[derive(Clone, Copy, PartialEq)]
enum Renewal {
    Works,
    /// This many in a row met an outage.
    Fails(u32),
    Refused,
}

/// What is known of a token from the session's own login.
struct Issue {
    ends: Option<Instant>,
    margin: Duration,
    uses_left: Option<u32>,
    confirmed_by: Confirmation,
    /// When Vault last confirmed the role.
    confirmed_at: Instant,
    is_outdated: bool,
}

/// What shows that the role, and the right to it, still exist.
#[derive(Clone, Copy, PartialEq)]
enum Confirmation {
    Login,
    /// A secret ID may have few uses, or a short life. Vault renews no token of a deleted AppRole.
    Renewal,
}

impl Held {
    /// A stored token. Its first renewal tells how long it lives.
    pub fn stored(token: Token, credential: Digest) -> Self {
        Self {
            token,
            credential,
            was_accepted: false,
            checked_at: None,
            renew_at: Some(Instant::now()),
            renewal: Renewal::Works,
            issue: None,
        }
    }

    /// The token from a `login` that was `sent` at that time.
    pub fn issued(
        (token, grant): (Token, Grant),
        login: &Login,
        credential: Digest,
        sent: Instant,
    ) -> Self {
        let issue = Issue {
            ends: grant.lifetime.map(|lifetime| sent + lifetime),
            margin: (grant.lifetime.unwrap_or_default() / 3).min(LONGEST_MARGIN),
            uses_left: grant.uses,
            confirmed_by: match login {
                Login::AppRole { .. } => Confirmation::Renewal,
                Login::Jwt { .. } | Login::Certificate { .. } => Confirmation::Login,
            },
            confirmed_at: sent,
            is_outdated: false,
        };
        Self {
            renew_at: grant.is_renewable.then(|| sent + renewal_wait(grant)),
            renewal: if grant.is_renewable { Renewal::Works } else { Renewal::Refused },
            issue: Some(issue),
            ..Self::stored(token, credential)
        }
    }

    /// Whether it came from the session's own login, and so is the session's to revoke.
    pub fn is_own(&self) -> bool {
        self.issue.is_some()
    }

    /// Whether its time or its uses have run out.
    pub fn is_spent(&self) -> bool {
        self.issue.as_ref().is_some_and(|issue| {
            issue.uses_left == Some(0) || issue.ends.is_some_and(|end| end <= Instant::now())
        })
    }

    pub fn renew_at(&self) -> Option<Instant> {
        self.renew_at
    }

    /// When to log in for another token.
    pub fn replace_at(&self) -> Option<Instant> {
        let issue = self.issue.as_ref()?;
        if issue.is_outdated {
            return Some(issue.confirmed_at);
        }
        let needs_login =
            issue.confirmed_by == Confirmation::Login || self.renewal == Renewal::Refused;
        let unconfirmed = needs_login.then(|| issue.confirmed_at + REPLACE_WITHIN);
        issue.ends.map(|end| end - issue.margin).into_iter().chain(unconfirmed).min()
    }

    /// When to stop using it, if its credential is gone or refused.
    pub fn give_up_at(&self) -> Option<Instant> {
        Some(self.issue.as_ref()?.confirmed_at + GIVE_UP_WITHIN)
    }

    /// Has it replaced now, unless a login could spend something.
    pub fn outdate(&mut self) {
        if let Some(issue) = &mut self.issue {
            issue.is_outdated = issue.confirmed_by == Confirmation::Login;
        }
    }

    pub fn spend_use(&mut self) {
        self.change_uses(|uses| uses.saturating_sub(1));
    }

    /// For a call that Vault turned away before it looked at the token.
    pub fn refund_use(&mut self) {
        self.change_uses(|uses| uses.saturating_add(1));
    }

    fn change_uses(&mut self, change: impl FnOnce(u32) -> u32) {
        if let Some(issue) = &mut self.issue {
            issue.uses_left = issue.uses_left.map(change);
        }
    }

    /// Takes up the `grant` of a renewal that was `sent` at that time.
    pub fn renewed(&mut self, grant: Grant, sent: Instant) {
        (self.renewal, self.was_accepted) = (Renewal::Works, true);
        self.renew_at = Some(sent + renewal_wait(grant));
        self.token.has_limited_uses = grant.uses.is_some();
        self.spend_use();
        if let Some(issue) = &mut self.issue {
            // In its last second a token is granted 0 s, which does not mean for ever.
            issue.ends = grant.lifetime.map(|lifetime| sent + lifetime).or(issue.ends);
            if issue.confirmed_by == Confirmation::Renewal {
                issue.confirmed_at = sent;
            }
        }
    }

    /// Plans the next renewal after one that failed. Returns whether this kind of failure is new.
    pub fn renewal_failed(&mut self, error: &Error) -> bool {
        let earlier = self.renewal;
        let wait = if error.is_outage() {
            let failures = if let Renewal::Fails(count) = earlier { count + 1 } else { 1 };
            self.renewal = Renewal::Fails(failures);
            RENEWAL_RETRY.after(failures).max(error.asked_pause())
        } else {
            self.renewal = Renewal::Refused;
            self.spend_use();
            // Somebody may add the permission to the policy.
            RENEW_WITHIN
        };
        self.renew_at = Some(Instant::now() + wait);
        std::mem::discriminant(&earlier) != std::mem::discriminant(&self.renewal)
    }
}

fn renewal_wait(grant: Grant) -> Duration {
    let longest = jitter(RENEW_WITHIN);
    grant.lifetime.map_or(longest, |lifetime| (lifetime / 2).min(longest))
}
