//! Random values, from the system's secure source.

use lanyard_runtime::{Problem, Reason, Retry};
use ring::rand::{SecureRandom, SystemRandom};

const ALPHABET: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/// `length` letters and digits, each as likely as any other.
pub fn characters(length: usize) -> Result<Vec<u8>, Problem> {
    let mut value = Vec::with_capacity(length);
    while value.len() < length {
        let mut bytes = [0; 64];
        SystemRandom::new().fill(&mut bytes).map_err(|_| {
            Problem::new(Reason::SourceUnavailable, "the system gives no secure random numbers")
                .fix("allow the operator's container the getrandom system call")
                .retry(Retry::Backoff)
        })?;
        let missing = length - value.len();
        value.extend(bytes.into_iter().filter_map(character).take(missing));
    }
    Ok(value)
}

/// Six bits choose among 64. The two that name no character are skipped, which favours none.
fn character(byte: u8) -> Option<u8> {
    ALPHABET.get(usize::from(byte & 0b11_1111)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_comes_from_as_many_bytes() {
        let drawn = Vec::from_iter((0..=u8::MAX).filter_map(character));
        for wanted in (0..=u8::MAX).filter(u8::is_ascii_alphanumeric) {
            assert_eq!(drawn.iter().filter(|drawn| **drawn == wanted).count(), 4);
        }
        assert_eq!(drawn.len(), 4 * 62);
    }

    #[test]
    fn a_value_has_the_length_that_was_asked_for_and_is_new() {
        for length in [8, 64, 1024] {
            let value = characters(length).unwrap();
            assert_eq!(value.len(), length);
            assert_ne!(value, characters(length).unwrap());
        }
    }
}
