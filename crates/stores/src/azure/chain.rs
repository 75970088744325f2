//! Putting a certificate's chain in the order that TLS needs. No I/O.
//!
//! Key Vault keeps the order in which the chain was uploaded, which may be any.

use lanyard_net::{Identity, IdentityError, pem};
use lanyard_runtime::{Problem, Reason};
use x509_parser::parse_x509_certificate;

/// Far more than any real chain has. It bounds the work of finding the key's certificate.
const CHAIN_LIMIT: usize = 32;

struct Certificate {
    der: Vec<u8>,
    subject: Vec<u8>,
    issuer: Vec<u8>,
    is_ca: bool,
}

/// The certificates in `text` as PEM: that of `key` first, then its issuers, then any others.
pub fn in_order(text: &str, key: Option<&str>) -> Result<String, Problem> {
    let mut rest = parse(text)?;
    let mut next = Some(position_of_leaf(&rest, key)?);
    let mut ordered = Vec::new();
    while let Some(position) = next {
        let certificate = rest.remove(position);
        next = rest.iter().position(|other| other.subject == certificate.issuer);
        ordered.push(certificate.der);
    }
    ordered.extend(rest.into_iter().map(|certificate| certificate.der));
    Ok(pem::encode_certificates(&ordered))
}

/// At least one, and none twice.
fn parse(text: &str) -> Result<Vec<Certificate>, Problem> {
    let blocks = pem::certificates(text.as_bytes());
    let blocks =
        blocks.map_err(|error| Problem::new(Reason::InvalidData, format!("its value {error}")))?;
    if blocks.len() > CHAIN_LIMIT {
        return Err(unusable(&format!("its chain has more than {CHAIN_LIMIT} certificates")));
    }
    let mut certificates = Vec::<Certificate>::new();
    for der in &blocks {
        let (_, parsed) = parse_x509_certificate(der)
            .map_err(|_| unusable("a certificate in it is not valid X.509"))?;
        if certificates.iter().all(|known| known.der != *der) {
            certificates.push(Certificate {
                der: der.clone(),
                subject: parsed.subject().as_raw().to_vec(),
                issuer: parsed.issuer().as_raw().to_vec(),
                is_ca: parsed.is_ca(),
            });
        }
    }
    Ok(certificates)
}

/// The key decides. With none, or one of a kind that cannot be compared such as P-521, the leaf is the
/// certificate that has issued no other.
fn position_of_leaf(certificates: &[Certificate], key: Option<&str>) -> Result<usize, Problem> {
    let pairing = |it: &Certificate| {
        let text = pem::encode(pem::Label::Certificate, &it.der);
        key.map(|key| Identity::from_pem(text.as_bytes(), key.as_bytes()).map(drop))
    };
    if let Some(position) = certificates.iter().position(|it| pairing(it) == Some(Ok(()))) {
        return Ok(position);
    }
    let has_issued = |it: &Certificate| {
        certificates.iter().any(|other| other.issuer == it.subject && other.der != it.der)
    };
    match certificates.iter().enumerate().min_by_key(|&(_, it)| (has_issued(it), it.is_ca)) {
        Some((position, leaf)) if pairing(leaf) != Some(Err(IdentityError::Mismatch)) => {
            Ok(position)
        }
        _ => Err(unusable("its key belongs to none of its certificates")),
    }
}

fn unusable(cause: &str) -> Problem {
    Problem::new(Reason::InvalidData, cause)
        .fix("import the certificate again, with its key and its issuers")
}

#[cfg(test)]
mod tests {
    use lanyard_sandbox::azure::Chain;

    use super::*;

    #[test]
    fn any_order_becomes_the_leaf_and_then_its_issuers() {
        let Chain { key, leaf, intermediate, root } = Chain::new("web.example").unwrap();
        let chain = [leaf.as_str(), intermediate.as_str(), root.as_str()];
        let unknown_kind = pem::encode(pem::Label::PrivateKey, b"of another kind");
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let uploaded = order.map(|index| chain[index]).concat();
            for key in [Some(key.as_str()), Some(unknown_kind.as_str()), None] {
                assert_eq!(in_order(&uploaded, key), Ok(chain.concat()), "{order:?}");
            }
        }
    }

    #[test]
    fn the_key_chooses_among_leaves_and_no_certificate_is_lost_or_repeated() {
        let [own, other] = ["own.example", "other.example"].map(|host| Chain::new(host).unwrap());
        let (leaf, issuer, stranger) =
            (own.leaf.as_str(), own.intermediate.as_str(), other.leaf.as_str());
        let uploaded = [stranger, issuer, leaf, issuer].concat();
        assert_eq!(
            in_order(&uploaded, Some(own.key.as_str())),
            Ok([leaf, issuer, stranger].concat())
        );

        let damaged = pem::encode(pem::Label::Certificate, b"x");
        for (text, words) in [
            (stranger.to_owned(), "belongs to none"),
            (damaged, "not valid X.509"),
            (String::new(), "holds no certificate"),
            (leaf.repeat(CHAIN_LIMIT + 1), "more than 32"),
        ] {
            let problem = in_order(&text, Some(own.key.as_str())).unwrap_err();
            assert!(problem.cause().contains(words), "{problem}");
        }
    }
}
