//! Reading and writing DER.

use yasna::tags::TAG_BITSTRING;
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, BERReader, DERWriter, DERWriterSeq};

/// Reads `der`, which may be anything that a peer sent.
pub(super) fn parse<T>(der: &[u8], read: impl FnOnce(BERReader) -> ASN1Result<T>) -> Option<T> {
    check_lengths(der)?;
    yasna::parse_der(der, read).ok()
}

/// A SEQUENCE.
pub(super) fn sequence(fields: impl FnOnce(&mut DERWriterSeq)) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(fields))
}

/// Reads a BIT STRING of whole bytes.
pub(super) fn read_bits(reader: BERReader) -> ASN1Result<Vec<u8>> {
    let bits = reader.read_tagged_der()?;
    match bits.value() {
        [0, bytes @ ..] if bits.tag() == TAG_BITSTRING => Ok(bytes.to_vec()),
        _ => Err(ASN1Error::new(ASN1ErrorKind::Invalid)),
    }
}

/// Writes a BIT STRING of whole bytes.
pub(super) fn write_bits(writer: DERWriter, bytes: &[u8]) {
    writer.write_bitvec_bytes(bytes, bytes.len() * 8);
}

/// Requires of every element a one-byte tag, and a length that is short and fits in its parent.
fn check_lengths(der: &[u8]) -> Option<()> {
    const LONG_TAG: u8 = 0x1f;
    const CONSTRUCTED: u8 = 0x20;
    let mut pending = vec![der];
    while let Some(elements) = pending.pop() {
        let (tag, length, rest) = match *elements {
            [] => continue,
            [tag, ..] if tag & LONG_TAG == LONG_TAG => return None,
            [tag, low @ 0..=0x7f, ref rest @ ..]
            | [tag, 0x81, low @ 0x80..=0xff, ref rest @ ..] => (tag, [0, low], rest),
            [tag, 0x82, high @ 1..=0xff, low, ref rest @ ..] => (tag, [high, low], rest),
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(u16::from_be_bytes(length).into())?;
        pending.push(rest);
        if tag & CONSTRUCTED != 0 {
            pending.push(contents);
        }
    }
    Some(())
}
