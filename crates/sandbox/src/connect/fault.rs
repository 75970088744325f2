//! Failures on demand.

use http::StatusCode;
use http::header::RETRY_AFTER;
use tokio::sync::watch;

use super::reply::{self, ErrorReply, Reply};

/// A way for a request to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This status, with Connect's JSON error.
    Status(u16),
    /// This status, with the HTML page of a proxy.
    Html(u16),
    /// 429, with Connect's JSON error.
    RateLimit {
        /// The value of `Retry-After`.
        seconds: u32,
    },
    /// No answer while the fault lasts.
    Hang,
}

/// The faults in force, each with the part of a path that it applies to.
#[derive(Default)]
pub(super) struct Faults(watch::Sender<Vec<(String, Fault)>>);

impl Faults {
    pub(super) fn add(&self, path_part: &str, fault: Fault) {
        self.0.send_modify(|faults| faults.push((path_part.to_owned(), fault)));
    }

    pub(super) fn clear(&self) {
        self.0.send_modify(Vec::clear);
    }

    /// The failure that a request for `path` meets, if any, once it no longer hangs.
    pub(super) async fn reply(&self, path: &str) -> Option<Reply> {
        let mut faults = self.0.subscribe();
        loop {
            let fault = faults.borrow_and_update().iter().rfind(|(part, _)| path.contains(part))?.1;
            match fault {
                Fault::Status(status) => {
                    return Some(ErrorReply::new(status, reason(status)).into());
                }
                Fault::Html(status) => return Some(proxy_page(status)),
                Fault::RateLimit { seconds } => return Some(rate_limit(seconds)),
                Fault::Hang => faults.changed().await.ok()?,
            }
        }
    }
}

fn proxy_page(status: u16) -> Reply {
    let page = format!("<html><body><h1>{status} {}</h1></body></html>\n", reason(status));
    reply::with_status(status, reply::ok("text/html", page))
}

fn rate_limit(seconds: u32) -> Reply {
    let mut reply = Reply::from(ErrorReply::new(429, "rate limit exceeded"));
    reply.headers_mut().insert(RETRY_AFTER, seconds.into());
    reply
}

fn reason(status: u16) -> &'static str {
    StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()).unwrap_or("Error")
}
