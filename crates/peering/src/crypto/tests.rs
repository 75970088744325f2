use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use lanyard_net::pem::{self, Label};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rcgen::{CertificateParams, DistinguishedName, DnType};
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair};
use yasna::models::ObjectIdentifier;

use super::*;

/// Made for these tests, since ring cannot generate RSA keys. It guards nothing.
const RSA: &str = include_str!("testdata/rsa.pem");
const REQUEST: Label = Label::CertificateRequest;

const CN: u64 = 3;
const O: u64 = 10;
const OU: u64 = 11;
const UTF8: u8 = 0x0c;

fn keys() -> [KeyPair; 3] {
    let generated = [KeyType::Ed25519, KeyType::Ecdsa].map(KeyPair::generate);
    let [ed25519, ecdsa] = generated.map(Result::unwrap);
    [ed25519, ecdsa, KeyPair::parse(RSA.as_bytes()).unwrap()]
}

fn subject() -> Subject {
    Subject::control_plane("c")
}

fn params(alternative_names: &[String]) -> CertificateParams {
    let mut params = CertificateParams::new(alternative_names).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, "c");
    params.distinguished_name.push(DnType::OrganizationName, "liqo.io");
    params
}

fn tagged(tag: u8, contents: &[&[u8]]) -> Vec<u8> {
    let mut der = yasna::construct_der(|writer| writer.write_bytes(&contents.concat()));
    der[0] = tag;
    der
}

fn field(oid: u64, tag: u8, text: &str) -> Vec<u8> {
    let oid = ObjectIdentifier::from_slice(&[2, 5, 4, oid]);
    let oid = yasna::construct_der(|writer| writer.write_oid(&oid));
    tagged(0x30, &[&oid, &tagged(tag, &[text.as_bytes()])])
}

fn part(oid: u64, text: &str) -> Vec<u8> {
    tagged(0x31, &[&field(oid, UTF8, text)])
}

/// A correctly signed request with any version and name, and anything after its key.
fn forge(version: u8, name: &[&[u8]], rest: &[u8]) -> String {
    let key = KeyPair::generate(KeyType::Ed25519).unwrap();
    let body = tagged(0x30, &[&[2, 1, version], &tagged(0x30, name), &key.public().der(), rest]);
    let signature = tagged(0x03, &[&[0], &key.sign(&body).unwrap()]);
    let method = key.public().algorithm.signature_identifier();
    pem::encode(REQUEST, &tagged(0x30, &[&body, &method, &signature]))
}

fn named(name: &[&[u8]]) -> String {
    forge(0, name, &[0xa0, 0])
}

#[track_caller]
fn assert_refused(request: &str, cause: &str) {
    let error = check_request(request.as_bytes(), &subject()).unwrap_err();
    assert!(error.contains(cause), "{error:?} lacks {cause:?}");
    assert!(error.len() < 200 && error.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{error}");
}

#[test]
fn every_key_signs_the_same_bytes_after_it_is_stored() {
    for (key, other) in keys().iter().zip(keys().iter().cycle().skip(1)) {
        let stored = KeyPair::parse(key.private_pem().as_bytes()).unwrap();
        let signature = key.sign(b"text").unwrap();
        assert_eq!(stored.sign(b"text").unwrap(), signature);
        let public = PublicKey::parse(key.public().pem().as_bytes()).unwrap();
        assert!(public.verifies(b"text", &signature));
        assert!(!public.verifies(b"texts", &signature) && !public.verifies(b"text", b""));
        assert!(!other.public().verifies(b"text", &signature));

        for subject in [subject(), Subject::slice("c", "a.b"), Subject::control_plane("é_")] {
            let request = key.request(&subject).unwrap();
            assert_eq!(stored.request(&subject).unwrap(), request);
            assert!(!request.contains(&b'\r'));
            assert_eq!(check_request(&request, &subject).as_ref(), Ok(&public));
        }
        assert_eq!(format!("{key:?}"), "KeyPair { .. }");
    }
}

/// An upgrade that signed differently would change every stored request. The key and the signature
/// are RFC 6979's test vector for P-256 and SHA-256.
#[test]
fn p256_signs_the_same_bytes_in_every_release() {
    let der = "MEECAQAwEwYHKoZIzj0CAQYIKoZIzj0DAQcEJzAlAgEBBCDJ\
               r6nYRbp1FmtcIVdnsdaTTlDD2zbomxJ7imIrEg9nIQ==";
    let signature = "MEYCIQDv1IsqrLao/RFA3ZzUXoHWnSyHe1aq+ZHDTQ6oTq83\
                     FgIhAPfLHJQtZXxB1DbHobbin2Xz6QDbua/0Bk3Eqy+EOs2o";
    let pem = pem::encode(Label::PrivateKey, &BASE64_STANDARD.decode(der).unwrap());
    let key = KeyPair::parse(pem.as_bytes()).unwrap();
    assert_eq!(BASE64_STANDARD.encode(key.sign(b"sample").unwrap()), signature);
}

#[test]
fn another_library_agrees_on_keys_and_requests() {
    for key in keys() {
        let theirs = rcgen::KeyPair::from_pem(key.private_pem()).unwrap();
        assert_eq!(theirs.public_key_pem(), key.public().pem());
        let request = params(&[]).serialize_request(&theirs).unwrap().pem().unwrap();
        for request in [&request, &request.replace('\n', "\r\n"), request.trim_end()] {
            assert_eq!(check_request(request.as_bytes(), &subject()).as_ref(), Ok(key.public()));
        }
    }
}

#[test]
fn a_peer_may_have_a_p384_key() {
    let theirs = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let request = params(&[]).serialize_request(&theirs).unwrap().pem().unwrap();
    let key = check_request(request.as_bytes(), &subject()).unwrap();
    assert_eq!(key.pem(), theirs.public_key_pem());

    // Outside a request the digest is SHA-256 on every curve.
    let (curve, random) = (&signature::ECDSA_P384_SHA384_ASN1_SIGNING, SystemRandom::new());
    let signer = EcdsaKeyPair::from_pkcs8(curve, theirs.serialized_der(), &random).unwrap();
    assert!(!key.verifies(b"text", signer.sign(&random, b"text").unwrap().as_ref()));
    let key = PublicKey::parse(include_bytes!("testdata/p384.pub")).unwrap();
    let signature = BASE64_STANDARD.decode(include_str!("testdata/p384.sig").trim()).unwrap();
    assert!(key.verifies(b"text", &signature));
}

#[test]
fn older_and_newer_forms_of_ed25519_are_read() {
    let v2 = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
    let key = KeyPair::parse(pem::encode(Label::PrivateKey, v2.as_ref()).as_bytes()).unwrap();
    assert_eq!(pem::first(Label::PrivateKey, key.private_pem().as_bytes()).unwrap().len(), 48);
    assert_eq!(KeyPair::parse(key.private_pem().as_bytes()).unwrap().public(), key.public());
    assert_eq!(PublicKey::parse(&key.public().bytes).as_ref(), Ok(key.public()));
}

#[test]
fn unusable_keys_are_refused_with_the_cause() {
    let p384 = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    for (key, cause) in [
        (String::new(), "not unencrypted PKCS#8"),
        (RSA.replace("PRIVATE", "RSA PRIVATE"), "not unencrypted PKCS#8"),
        (pem::encode(Label::PrivateKey, b"nonsense"), "malformed"),
        (p384.serialize_pem(), "not one of"),
    ] {
        assert!(KeyPair::parse(key.as_bytes()).unwrap_err().contains(cause), "{cause}");
    }
    let short = PublicKey { bytes: vec![1; 31], algorithm: public_key::Algorithm::Ed25519 };
    for (key, cause) in [(RSA.to_owned(), "neither"), (short.pem(), "malformed")] {
        assert!(PublicKey::parse(key.as_bytes()).unwrap_err().contains(cause), "{cause}");
    }
    let endless = [&[0x30, 0x88][..], &[0xff; 8]].concat();
    for fields in [&endless[..], &[0x30, 0, 3, 1, 5], &[0x30, 0, 3, 0]] {
        let key = pem::encode(Label::PublicKey, &tagged(0x30, &[fields]));
        assert!(PublicKey::parse(key.as_bytes()).unwrap_err().contains("malformed"));
    }
    assert_refused(include_str!("testdata/rsa-1024.csr"), "1024 bits");
}

#[test]
fn a_request_names_one_user_and_one_group() {
    let (user, group) = (&part(CN, "c")[..], &part(O, "liqo.io")[..]);
    assert!(check_request(named(&[user, group]).as_bytes(), &subject()).is_ok());
    let both = |first: Vec<u8>, second: Vec<u8>| tagged(0x31, &[&first, &second]);
    let hidden = both(field(O, UTF8, "liqo.io"), field(O, UTF8, "system:masters"));
    let joined = both(field(CN, UTF8, "c"), field(O, UTF8, "liqo.io"));
    for (name, cause) in [
        (&[group][..], "no name"),
        (&[user], "no group"),
        (&[group, &part(CN, "admin")], "another name (CN), \"admin\""),
        (&[group, &part(CN, "C")], "another name"),
        (&[group, &part(CN, "c\0\n\u{202e}")], r#""c\u{0}\n\u{202e}""#),
        (&[group, &part(CN, &"x".repeat(2000))], "xx...\""),
        (&[group, user, &part(CN, "admin")], "a second name (CN), \"admin\""),
        (&[user, &part(O, "admins")], "another group"),
        (&[user, &part(O, "admins"), group], "a second group (O), \"admins\""),
        (&[user, group, group], "a second group"),
        (&[user, &hidden], "a second group (O), \"system:masters\""),
        (&[&joined], "multi-valued"),
        (&[user, group, &tagged(0x31, &[])], "empty"),
        (&[user, group, &part(OU, "x")], "besides CN and O: \"2.5.4.11\""),
    ] {
        assert_refused(&named(name), cause);
    }
    // OCTET STRING, T61String, IA5String, BMPString, and a UTF8String in pieces.
    for (tag, text) in [(0x04, "c"), (0x14, "c"), (0x16, "c"), (0x1e, "\0c"), (0x2c, "\x0c\x01c")] {
        let user = tagged(0x31, &[&field(CN, tag, text)]);
        assert_refused(&named(&[&user, group]), "not a valid PrintableString");
    }
}

#[test]
fn a_request_holds_nothing_else() {
    let name = [&part(CN, "c")[..], &part(O, "liqo.io")];
    let good = named(&name);
    let der = pem::first(REQUEST, good.as_ref()).unwrap();
    let changed = |from_end: usize, byte: u8| {
        let mut der = der.clone();
        *der.iter_mut().nth_back(from_end).unwrap() ^= byte;
        pem::encode(REQUEST, &der)
    };
    let huge_oid = tagged(0x06, &[&[0x81], &[0xff; 8], &[0x7f]]);
    let extended = params(&["example.com".to_owned()]);
    let extended = extended.serialize_request(&rcgen::KeyPair::generate().unwrap()).unwrap();
    for (request, cause) in [
        (String::new(), "PEM"),
        (format!("text\n{good}"), "PEM"),
        (format!("{good}\n"), "PEM"),
        (format!("{good}\0"), "PEM"),
        (good.repeat(2), "PEM"),
        (good.replace("CERTIFICATE REQUEST", "CERTIFICATE"), "PEM"),
        (good.replacen('\n', "\nName: value\n\n", 1), "PEM"),
        (good.repeat(100), "more than 8192"),
        (pem::encode(REQUEST, &[&der[..], &[0]].concat()), "DER"),
        (pem::encode(REQUEST, &[&[0x30, 0x82, 0], &der[2..]].concat()), "DER"),
        (forge(1, &name, &[0xa0, 0]), "DER"),
        (forge(0, &name, &[]), "DER"),
        (forge(0, &name, &[0xa0, 0, 0xa0, 0]), "DER"),
        (forge(0, &name, &tagged(0xa0, &[&field(OU, UTF8, "x")])), "attribute"),
        (forge(0, &name, &[&[0xa0, 0x88][..], &[0xff; 8]].concat()), "DER"),
        (forge(0, &name, &[0xbf, 0, 0]), "DER"),
        (named(&[&tagged(0x31, &[&tagged(0x30, &[&huge_oid, &[UTF8, 0]])])]), "besides"),
        (extended.pem().unwrap(), "extension"),
        (changed(10, 1), "not made by its key"),
        (changed(67, 1), "signature algorithm"),
    ] {
        assert_refused(&request, cause);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_request_with_any_byte_changed_is_refused(at: prop::sample::Index, flip in 1..=u8::MAX) {
        let good = named(&[&part(CN, "c"), &part(O, "liqo.io")]);
        let mut der = pem::first(REQUEST, good.as_ref()).unwrap();
        *at.get_mut(&mut der) ^= flip;
        prop_assert!(check_request(pem::encode(REQUEST, &der).as_bytes(), &subject()).is_err());
    }
}

#[test]
fn a_certificates_life_leaves_out_the_backdating() {
    let key = rcgen::KeyPair::generate().unwrap();
    let other = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    for (span, life) in [(900, 600), (301, 1), (300, 300), (20, 20), (0, 0)] {
        let mut params = params(&[]);
        params.not_before = rcgen::date_time_ymd(2030, 1, 1);
        params.not_after = params.not_before + Duration::from_secs(span);
        let chain = format!("{}{other}\0", params.self_signed(&key).unwrap().pem());
        let certificate = Certificate::parse(chain.as_bytes()).unwrap();
        assert_eq!(certificate.lifetime(), Duration::from_secs(life));
        assert_eq!(certificate.not_before.to_string(), "2030-01-01T00:00:00Z");
        assert_eq!((certificate.user.as_str(), certificate.key.pem()), ("c", key.public_key_pem()));
    }
    for text in [RSA, &pem::encode(Label::Certificate, b"nonsense")] {
        assert!(Certificate::parse(text.as_bytes()).is_err());
    }
}

#[test]
fn only_the_exact_form_is_a_nonce() {
    let nonce = new_nonce().unwrap();
    assert!(is_nonce(nonce.as_bytes()));
    assert_ne!(new_nonce().unwrap(), nonce);
    let unpadded = "A".repeat(88);
    let (loose, url) = (format!("{}B==", &nonce[..85]), format!("-{}", &nonce[1..]));
    for text in ["", &nonce[..86], &format!("{nonce}\n"), &unpadded, &loose, &url] {
        assert!(!is_nonce(text.as_bytes()), "{text}");
    }
}

#[test]
fn key_types_are_read_as_they_are_shown() {
    for (text, key_type) in [("ed25519", KeyType::default()), ("ecdsa", KeyType::Ecdsa)] {
        assert_eq!((text.parse(), key_type.to_string()), (Ok(key_type), text.to_owned()));
    }
    assert!("rsa".parse::<KeyType>().is_err());
}
