//! The value in a reply to an access, once its checksum holds. No I/O.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::cloud::{decode, unexpected};
use crate::error::StoreError;
use crate::value::Value;

/// Castagnoli's polynomial, with its bits reversed.
const POLYNOMIAL: u32 = 0x82f6_3b78;

#[derive(Deserialize)]
struct Accessed {
    name: String,
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    /// An empty value has none.
    data: Option<SecretString>,
    #[serde(rename = "dataCrc32c")]
    checksum: Option<String>,
}

/// The version's number and its value.
pub fn accessed(reply: &Reply) -> Result<(u64, Value), StoreError> {
    let Accessed { name, payload } = decode(reply)?;
    let number = version_in(&name).ok_or_else(|| unexpected(reply))?;
    let data =
        BASE64_STANDARD.decode(payload.data.as_ref().map_or("", |data| data.expose_secret()));
    let value = Value::from(data.map_err(|_| unexpected(reply))?);
    if payload.checksum.is_some_and(|stated| stated.parse::<u32>() != Ok(crc32c(value.expose()))) {
        let cause = "the value does not match its checksum (dataCrc32c)";
        let problem = Problem::new(Reason::SourceUnavailable, cause);
        return Err(problem.fix("if this lasts, check any proxy before the endpoint").into());
    }
    Ok((number, value))
}

/// The number at the end of a version's resource name.
pub fn version_in(name: &str) -> Option<u64> {
    name.rsplit_once("/versions/")?.1.parse().ok()
}

fn crc32c(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _: u8| (crc >> 1) ^ ((crc & 1) * POLYNOMIAL);
    !bytes.iter().fold(u32::MAX, |crc, byte| (0..8_u8).fold(crc ^ u32::from(*byte), shift))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const NAME: &str = "projects/1/secrets/versions/versions/7";

    fn read(body: serde_json::Value) -> Result<(u64, Vec<u8>), StoreError> {
        let reply =
            Reply { status: 200, retry_after: None, body: body.to_string().into_bytes().into() };
        accessed(&reply).map(|(number, value)| (number, value.expose().to_vec()))
    }

    #[test]
    fn the_checksum_is_that_of_rfc_3720() {
        assert_eq!(
            [crc32c(&[0; 32]), crc32c(&[0xff; 32]), crc32c(&[])],
            [0x8a91_36aa, 0x62a8_ab43, 0]
        );
    }

    #[test]
    fn only_a_whole_value_is_taken() {
        let with = |payload: serde_json::Value| read(json!({"name": NAME, "payload": payload}));
        let digits = "MTIzNDU2Nzg5";
        assert_eq!(
            with(json!({"data": digits, "dataCrc32c": "3808858755"})),
            Ok((7, b"123456789".to_vec()))
        );
        assert_eq!(with(json!({"dataCrc32c": "0"})), Ok((7, Vec::new())));
        for payload in [
            json!({"data": digits, "dataCrc32c": "1"}),
            json!({"data": digits, "dataCrc32c": "x"}),
            json!({"dataCrc32c": "3808858755"}),
        ] {
            assert!(with(payload).unwrap_err().problem.cause().contains("checksum"));
        }
        for foreign in [
            json!({"name": NAME}),
            json!({"name": NAME, "payload": {"data": "!"}}),
            json!({"name": "projects/1/secrets/db/versions/latest", "payload": {}}),
        ] {
            assert!(read(foreign).unwrap_err().is_outage());
        }
    }
}
