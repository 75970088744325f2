//! What a set's variants are called. No I/O.

use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::is_dns_subdomain;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::destination::Destination;

const LONGEST: usize = 63;
const KEPT: usize = 54;

/// Porch's name for the variant if that is valid, and then one that no other destination has.
pub fn candidates(set: &str, destination: &Destination) -> impl Iterator<Item = String> + use<> {
    let identifier = format!("{set}-{}-{}", destination.repository.name, destination.package);
    let start = &identifier[..identifier.floor_char_boundary(KEPT)];
    let porchs = match identifier.len() {
        ..=LONGEST => identifier.clone(),
        _ => format!(
            "{start}-{}",
            hex::encode(&digest(&SHA1_FOR_LEGACY_USE_ONLY, identifier.as_bytes()).as_ref()[..4])
        ),
    };
    let plain = start.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let hash =
        Digest::of_parts([set, &destination.repository.to_string(), &destination.package]).hex();
    [porchs, format!("{plain}-{}", &hash[..8])].into_iter().filter(|name| is_dns_subdomain(name))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Key;

    use super::*;

    fn names(repository: &str, package: &str) -> Vec<String> {
        candidates(
            "set",
            &Destination { repository: Key::new("ns", repository), package: package.into() },
        )
        .collect()
    }

    #[test]
    fn destinations_that_share_porchs_name_have_others_of_their_own() {
        let (one, other) = (names("a-b", "c"), names("a", "b-c"));
        assert_eq!([&one[0], &other[0]], ["set-a-b-c"; 2]);
        assert_ne!(one[1], other[1]);
        assert!(matches!(&names("a", "B/c")[..], [only] if only.starts_with("set-a-b-c-")));
    }

    #[test]
    fn a_long_name_ends_in_porchs_hash() {
        assert_eq!(names("r", &"p".repeat(58))[0], format!("set-r-{}-8c955ebc", "p".repeat(48)));
    }
}
