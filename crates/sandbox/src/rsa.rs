//! New RSA keys. ring signs with them, but cannot make them.

use anyhow::{Context, Result, anyhow};
use num_bigint::BigUint;
use rcgen::{KeyPair, PKCS_RSA_SHA256};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::pki_types::PrivatePkcs8KeyDer;
use yasna::models::ObjectIdentifier;

const PUBLIC_EXPONENT: u32 = 65_537;
const PRIME_BYTES: usize = 128;
const RSA_ENCRYPTION: &[u64] = &[1, 2, 840, 113_549, 1, 1, 1];

/// A new key of 2,048 bits that signs with SHA-256. It is for tests, and takes about 0.2 s.
pub(crate) fn new_rsa_key() -> Result<KeyPair> {
    let mut primes = [prime()?, prime()?];
    primes.sort();
    let [q, p] = primes;
    let (p_less_one, q_less_one) = (&p - 1_u32, &q - 1_u32);
    let e = BigUint::from(PUBLIC_EXPONENT);
    let d = e.modinv(&(&p_less_one * &q_less_one)).context("the exponent has no inverse")?;
    let coefficient = q.modinv(&p).context("the primes are equal")?;
    let (n, dp, dq) = (&p * &q, &d % &p_less_one, &d % &q_less_one);

    // RFC 8017, appendix A.1.2, inside RFC 5208, section 5.
    let key = yasna::construct_der(|der| {
        der.write_sequence(|key| {
            for number in [&BigUint::ZERO, &n, &e, &d, &p, &q, &dp, &dq, &coefficient] {
                key.next().write_bigint_bytes(&number.to_bytes_be(), true);
            }
        });
    });
    let pkcs8 = yasna::construct_der(|der| {
        der.write_sequence(|info| {
            info.next().write_u8(0);
            info.next().write_sequence(|algorithm| {
                algorithm.next().write_oid(&ObjectIdentifier::from_slice(RSA_ENCRYPTION));
                algorithm.next().write_null();
            });
            info.next().write_bytes(&key);
        });
    });
    Ok(KeyPair::from_pkcs8_der_and_sign_algo(&PrivatePkcs8KeyDer::from(pkcs8), &PKCS_RSA_SHA256)?)
}

fn prime() -> Result<BigUint> {
    let random = SystemRandom::new();
    loop {
        let mut bytes = [0_u8; PRIME_BYTES];
        random.fill(&mut bytes).map_err(|_| anyhow!("the system gave no random bytes"))?;
        // With their top two bits set, the product of two primes has its full length.
        bytes[0] |= 0xc0;
        bytes[PRIME_BYTES - 1] |= 1;
        let candidate = BigUint::from_bytes_be(&bytes);
        if is_prime(&candidate) && &candidate % PUBLIC_EXPONENT != BigUint::from(1_u32) {
            return Ok(candidate);
        }
    }
}

/// Fermat's test, which is enough for a large number that was drawn at random.
fn is_prime(candidate: &BigUint) -> bool {
    let passes = |base: u32| {
        BigUint::from(base).modpow(&(candidate - 1_u32), candidate) == BigUint::from(1_u32)
    };
    (3..1000_u32).step_by(2).all(|divisor| candidate % divisor != BigUint::ZERO)
        && passes(2)
        && passes(3)
}
