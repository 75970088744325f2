//! Certificate requests (PKCS#10).
//!
//! Kubernetes signs a request as its own parser reads it, and takes every organisation for a
//! group. So a request passes only in a form that no two parsers can read differently.

use lanyard_net::pem::{self, Label};
use yasna::models::TaggedDerValue;
use yasna::tags::{TAG_PRINTABLESTRING, TAG_UTF8STRING};
use yasna::{ASN1Result, BERReader, PCBit};

use super::der::{self, read_bits, sequence, write_bits};
use super::key_pair::KeyPair;
use super::public_key::PublicKey;
use crate::names::{CONTROL_PLANE_GROUP, slice_user};

const LABEL: &str = "CERTIFICATE REQUEST";
/// In bytes of PEM. A request with the largest RSA key has about 3,000.
const LARGEST: usize = 8192;
const LONGEST_QUOTE: usize = 64;

/// The object identifier 2.5.4.3, in DER.
const COMMON_NAME: &[u8] = &[6, 3, 0x55, 4, 3];
/// 2.5.4.10.
const ORGANISATION: &[u8] = &[6, 3, 0x55, 4, 10];
/// An empty `[0]`, where a request would ask for extensions.
const NO_ATTRIBUTES: &[u8] = &[0xa0, 0];

/// Whom a certificate speaks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// The common name.
    pub user: String,
    /// The one organisation.
    pub group: String,
}

impl Subject {
    /// The control plane of the cluster `consumer`.
    pub fn control_plane(consumer: &str) -> Self {
        Self { user: consumer.to_owned(), group: CONTROL_PLANE_GROUP.to_owned() }
    }

    /// One slice of the cluster `consumer`.
    pub fn slice(consumer: &str, slice: &str) -> Self {
        Self { user: slice_user(consumer, slice), group: consumer.to_owned() }
    }
}

/// The key of a request that asks for `subject` and nothing more, and that the key has signed.
pub fn check_request(pem: &[u8], subject: &Subject) -> Result<PublicKey, String> {
    const MALFORMED: &str = "the request is not exactly one PKCS#10 structure in DER";
    if pem.len() > LARGEST {
        return Err(format!("the request has {} bytes, more than {LARGEST}", pem.len()));
    }
    let der = pem::only_block(Label::CertificateRequest, pem).ok_or_else(|| {
        format!("the request is not exactly one {LABEL} block in PEM form, with nothing around it")
    })?;
    let request = der::parse(&der, Request::read).ok_or(MALFORMED)?;
    // Whatever the reader overlooked or forgave is missing when it is written again.
    if request.der() != der {
        return Err(MALFORMED.to_owned());
    }
    let Request { body, method, signature } = request;
    if body.attributes != NO_ATTRIBUTES {
        return Err("the request has an extension or another attribute".to_owned());
    }
    check_name(&body.name, subject)?;
    let key = PublicKey::from_der(&body.key)?;
    match key.verifies_as(&method, &body.der(), &signature) {
        Some(true) => Ok(key),
        Some(false) => Err("the request's signature was not made by its key".to_owned()),
        None => Err("the request's signature algorithm is not accepted for its key".to_owned()),
    }
}

impl KeyPair {
    /// A certificate request for `subject` in PEM form, in Go's order and string types.
    pub fn request(&self, subject: &Subject) -> Result<Vec<u8>, String> {
        let part = |oid: &[u8], text: &str| {
            let tag = if is_printable(text) { TAG_PRINTABLESTRING } else { TAG_UTF8STRING };
            let value = TaggedDerValue::from_tag_and_bytes(tag, text.into());
            vec![(oid.to_vec(), value)]
        };
        let body = Body {
            name: vec![part(ORGANISATION, &subject.group), part(COMMON_NAME, &subject.user)],
            key: self.public().der(),
            attributes: NO_ATTRIBUTES.to_vec(),
        };
        let signature = self.sign(&body.der())?;
        let method = self.public().algorithm.signature_identifier();
        Ok(pem::encode(Label::CertificateRequest, &Request { body, method, signature }.der())
            .into_bytes())
    }
}

/// A relative distinguished name, which can hold several values.
type NamePart = Vec<(Vec<u8>, TaggedDerValue)>;

struct Request {
    body: Body,
    method: Vec<u8>,
    signature: Vec<u8>,
}

/// What the signature covers.
struct Body {
    name: Vec<NamePart>,
    key: Vec<u8>,
    attributes: Vec<u8>,
}

impl Request {
    fn read(reader: BERReader) -> ASN1Result<Self> {
        reader.read_sequence(|fields| {
            Ok(Self {
                body: Body::read(fields.next())?,
                method: fields.next().read_der()?,
                signature: read_bits(fields.next())?,
            })
        })
    }

    fn der(&self) -> Vec<u8> {
        sequence(|fields| {
            fields.next().write_der(&self.body.der());
            fields.next().write_der(&self.method);
            write_bits(fields.next(), &self.signature);
        })
    }
}

impl Body {
    fn read(reader: BERReader) -> ASN1Result<Self> {
        let pair = |pair: BERReader| {
            pair.read_sequence(|pair| Ok((pair.next().read_der()?, pair.next().read_tagged_der()?)))
        };
        reader.read_sequence(|fields| {
            let _version = fields.next().read_u8()?;
            Ok(Self {
                name: fields.next().collect_sequence_of(|part| part.collect_set_of(pair))?,
                key: fields.next().read_der()?,
                attributes: fields.next().read_der()?,
            })
        })
    }

    fn der(&self) -> Vec<u8> {
        let part = |part: &NamePart| {
            yasna::construct_der(|writer| {
                writer.write_set_of(|pairs| {
                    for (oid, value) in part {
                        pairs.next().write_sequence(|pair| {
                            pair.next().write_der(oid);
                            pair.next().write_tagged_der(value);
                        });
                    }
                });
            })
        };
        sequence(|fields| {
            fields.next().write_u8(0);
            fields.next().write_sequence(|parts| {
                self.name.iter().for_each(|each| parts.next().write_der(&part(each)));
            });
            fields.next().write_der(&self.key);
            fields.next().write_der(&self.attributes);
        })
    }
}

fn check_name(name: &[NamePart], subject: &Subject) -> Result<(), String> {
    let (mut users, mut groups) = (Vec::new(), Vec::new());
    for (oid, value) in name.iter().flatten() {
        let found = match oid.as_slice() {
            COMMON_NAME => &mut users,
            ORGANISATION => &mut groups,
            _ => {
                let oid = der::parse(oid, |oid| oid.read_oid());
                let field = quoted(&oid.map(|oid| oid.to_string()).unwrap_or_default());
                return Err(format!("the request's subject has a field besides CN and O: {field}"));
            }
        };
        found.push(text(value).ok_or(
            "the request's subject has a value that is not a valid PrintableString or UTF8String",
        )?);
    }
    check_only("name (CN)", &users, &subject.user)?;
    check_only("group (O)", &groups, &subject.group)?;
    if name.iter().any(|part| part.len() != 1) {
        return Err("the request's subject has an empty or multi-valued part".to_owned());
    }
    Ok(())
}

fn check_only(what: &str, found: &[&str], expected: &str) -> Result<(), String> {
    let fault = match found {
        [only] if *only == expected => return Ok(()),
        [] => format!("no {what}"),
        [other] => format!("another {what}, {}", quoted(other)),
        [first, second, ..] => {
            format!("a second {what}, {}", quoted(if *first == expected { second } else { first }))
        }
    };
    Err(format!("the request has {fault}; it must have only {}", quoted(expected)))
}

fn text(value: &TaggedDerValue) -> Option<&str> {
    let text = str::from_utf8(value.value()).ok()?;
    let valid = match value.tag() {
        TAG_UTF8STRING => true,
        TAG_PRINTABLESTRING => is_printable(text),
        _ => false,
    };
    (valid && value.pcbit() == PCBit::Primitive).then_some(text)
}

fn is_printable(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || " '()+,-./:=?".contains(c))
}

/// A peer's text, made fit for a log or an Event.
fn quoted(text: &str) -> String {
    let mut escaped = text.escape_default();
    let start: String = escaped.by_ref().take(LONGEST_QUOTE).collect();
    format!("\"{start}{}\"", if escaped.next().is_some() { "..." } else { "" })
}
