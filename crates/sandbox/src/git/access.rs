//! Who may read and write a repository.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, StatusCode};

/// What a credential allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Listing and fetching.
    ReadOnly,
    /// Pushing too.
    ReadWrite,
}

/// The credentials that one repository takes.
#[derive(Default)]
pub(super) struct Credentials {
    /// Each name's password and access.
    pub(super) users: HashMap<String, (String, Access)>,
    pub(super) tokens: HashMap<String, Access>,
    pub(super) public: bool,
}

impl Credentials {
    /// Judges a request by its `Authorization`. A wrong one fails even on a public repository.
    pub(super) fn check(
        &self,
        authorization: Option<&HeaderValue>,
        needed: Access,
    ) -> Result<(), StatusCode> {
        if authorization.is_none() && self.public && needed == Access::ReadOnly {
            return Ok(());
        }
        match authorization.and_then(|header| self.access(header)) {
            Some(access) if access >= needed => Ok(()),
            Some(_) => Err(StatusCode::FORBIDDEN),
            None => Err(StatusCode::UNAUTHORIZED),
        }
    }

    fn access(&self, authorization: &HeaderValue) -> Option<Access> {
        let (scheme, value) = authorization.to_str().ok()?.split_once(' ')?;
        match scheme.to_ascii_lowercase().as_str() {
            "bearer" => self.tokens.get(value).copied(),
            "basic" => {
                let pair = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
                let (name, offered) = pair.split_once(':')?;
                let (password, access) = self.users.get(name)?;
                (offered == password).then_some(*access)
            }
            _ => None,
        }
    }
}
