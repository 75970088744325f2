//! A short notation for tests: `secrets,configmaps=a,-; *.*=K`.
//!
//! `-` is `identity`, a capital starts a KMS provider, and any other name is a local key, whose
//! secret changes with each `'` after it.

use crate::file::{Configuration, Entry};
use crate::key::{Cipher, Key, Kms, KmsVersion, LocalKey};
use crate::layout::Layout;

pub fn key(text: &str) -> Key {
    let name = text.trim_end_matches('\'').to_owned();
    if text == "-" {
        Key::Identity
    } else if text.starts_with(char::is_uppercase) {
        let endpoint = format!("unix:///run/kms/{}.sock", text.len());
        Key::Kms(Kms { version: KmsVersion::V2, name, endpoint, timeout: None, cache_size: None })
    } else {
        let secret = format!("{text:_<32}").into_bytes().into();
        Key::Local(LocalKey { cipher: Cipher::Secretbox, name, secret })
    }
}

pub fn file(text: &str) -> Option<Configuration> {
    let entry = |text: &str| {
        let (selectors, keys) = text.trim().split_once('=').unwrap();
        let selectors = selectors.split(',').map(|selector| selector.parse().unwrap()).collect();
        Entry { selectors, keys: keys.split(',').map(key).collect() }
    };
    Configuration::new(text.split(';').map(entry).collect()).ok()
}

pub fn layout(text: &str) -> Layout {
    Layout::from(&file(text).unwrap())
}
