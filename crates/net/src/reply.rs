//! Reading a reply, within the limits on silence and size.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use zeroize::Zeroizing;

use crate::error::{Error, REPLY_LIMIT, root_cause, unless_silent};
use crate::meter::Room;

/// What Go's servers and nginx answer to plain HTTP on a TLS port.
const TLS_PORT_REPLIES: [&str; 2] =
    ["Client sent an HTTP request to an HTTPS server", "plain HTTP request was sent to HTTPS port"];

/// A whole reply, whatever its status.
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The wait that the server asks for, in seconds or by a date. It may be zero, or very long.
    pub retry_after: Option<Duration>,
    /// The body.
    pub body: Zeroizing<Vec<u8>>,
}

impl Reply {
    pub(crate) async fn read(response: http::Response<Incoming>) -> Result<Self, Error> {
        let (head, mut incoming) = response.into_parts();
        let announced = usize::try_from(incoming.size_hint().lower()).ok();
        let announced = announced.filter(|&size| size <= REPLY_LIMIT).ok_or(Error::TooLarge)?;
        let mut room = Room::default();
        room.grow_to(announced).await;
        let mut body = Zeroizing::new(Vec::with_capacity(announced));
        while let Some(frame) = unless_silent(incoming.frame()).await? {
            let frame = frame.map_err(|error| Error::Unreachable(root_cause(&error)))?;
            let chunk = frame.into_data().unwrap_or_default();
            if body.len() + chunk.len() > REPLY_LIMIT {
                return Err(Error::TooLarge);
            }
            room.grow_to(body.len() + chunk.len()).await;
            body.extend_from_slice(&chunk);
        }
        let retry_after = retry_after(&head.headers, SystemTime::now());
        Ok(Self { status: head.status.as_u16(), retry_after, body })
    }

    /// Whether the server says that this port wants TLS.
    pub(crate) fn asks_for_tls(&self) -> bool {
        let says = |words: &&str| str::from_utf8(&self.body).is_ok_and(|body| body.contains(words));
        self.status == 400 && TLS_PORT_REPLIES.iter().any(says)
    }
}

/// A date is compared with the server's own clock, where it gives that.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    match text(RETRY_AFTER)?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => {
            Some(date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or(now)).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_in_seconds_or_until_a_date() {
        let at = |second: u8| format!("Thu, 01 Jan 1970 00:00:{second} GMT");
        let cases = [
            ("3".to_owned(), None, Some(3)),
            (at(50), None, Some(30)),
            (at(50), Some(at(45)), Some(5)),
            (at(10), None, Some(0)),
            ("-1".to_owned(), None, None),
            ("soon".to_owned(), None, None),
        ];
        for (asked, date, expected) in cases {
            let mut headers = HeaderMap::from_iter([(RETRY_AFTER, asked.parse().unwrap())]);
            headers.extend(date.map(|date| (DATE, date.parse().unwrap())));
            let wait = retry_after(&headers, SystemTime::UNIX_EPOCH + Duration::from_secs(20));
            assert_eq!(wait, expected.map(Duration::from_secs), "{asked}");
        }
    }
}
