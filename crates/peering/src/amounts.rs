//! Quantities of resources, as Kubernetes writes them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use lanyard_runtime::names::is_metadata_key;

const DECIMAL: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A quantity in thousandths, which is as fine as a quota goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Milli(pub(crate) u128);

/// A quantity for each of some resources, written as `cpu=2,memory=4Gi`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Amounts(pub(crate) BTreeMap<String, Milli>);

impl Amounts {
    /// Reads names and quantities. Only what a pod or a claim can ask for may be named.
    pub fn read(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl fmt::Display)>,
    ) -> Result<Self, String> {
        let mut amounts = BTreeMap::new();
        for (name, quantity) in pairs {
            let name = name.as_ref();
            if !is_resource(name) {
                return Err(format!(
                    "{name:.64} is no resource; use cpu, memory, pods, ephemeral-storage, storage, \
                     hugepages-SIZE, or an extended one such as example.com/gpu"
                ));
            }
            let quantity = quantity.to_string().parse().map_err(|why| format!("{name}: {why}"))?;
            if amounts.insert(name.to_owned(), quantity).is_some() {
                return Err(format!("{name} is named twice"));
            }
        }
        Ok(Self(amounts))
    }

    /// Each resource and its quantity.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Milli)> {
        self.0.iter().map(|(name, quantity)| (name.as_str(), *quantity))
    }

    /// One quantity; zero if the resource is not named.
    pub(crate) fn of(&self, name: &str) -> Milli {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// These, with `defaults` for the resources that they do not name.
    #[must_use]
    pub fn or(self, defaults: &Self) -> Self {
        Self(defaults.0.clone().into_iter().chain(self.0).collect())
    }

    /// `combine` of the two quantities, for each resource that either names.
    pub(crate) fn zip(&self, other: &Self, combine: fn(u128, u128) -> u128) -> Self {
        let names = self.0.keys().chain(other.0.keys());
        Self(
            names
                .map(|name| (name.clone(), Milli(combine(self.of(name).0, other.of(name).0))))
                .collect(),
        )
    }
}

fn is_resource(name: &str) -> bool {
    match name.split_once('/') {
        Some((domain, _)) => {
            let reserved = domain.ends_with("kubernetes.io") || domain.ends_with("k8s.io");
            let of_quotas = domain.starts_with("requests.") || domain.starts_with("limits.");
            is_metadata_key(name) && domain.contains('.') && !reserved && !of_quotas
        }
        None => match name.strip_prefix("hugepages-") {
            Some(size) => is_metadata_key(name) && size.parse::<Milli>().is_ok(),
            None => ["cpu", "memory", "pods", "ephemeral-storage", "storage"].contains(&name),
        },
    }
}

impl FromStr for Milli {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.strip_prefix('+').unwrap_or(text);
        let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, suffix) = text.split_at(digits);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let value = || {
            let level =
                |suffixes: [&'static str; 7]| (0..).zip(suffixes).find(|entry| entry.1 == suffix);
            let (twos, tens): (i32, i32) = match (suffix, level(DECIMAL), level(BINARY)) {
                ("n", ..) => (0, -9),
                ("u", ..) => (0, -6),
                ("m", ..) => (0, -3),
                (_, Some((level, _)), _) => (0, 3 * level),
                (_, _, Some((level, _))) => (10 * level, 0),
                _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
            };
            let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
            let scaled =
                format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(1 << twos)?;
            let power = 10_u128.checked_pow(tens.unsigned_abs())?;
            if tens < 0 { Some(scaled.div_ceil(power)) } else { scaled.checked_mul(power) }
        };
        let within = |milli: &u128| i64::try_from(milli / 1000).is_ok();
        value().filter(within).map(Self).ok_or("write a quantity from 0 up, such as 2, 500m or 4Gi")
    }
}

impl fmt::Display for Milli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_multiple_of(1000) {
            return write!(f, "{}m", self.0);
        }
        let shortest = |base: u128, suffixes: [&'static str; 7]| {
            let units = (0..).zip(suffixes).map(|(level, suffix)| (1000 * base.pow(level), suffix));
            let whole = units.filter(|(unit, _)| self.0 >= *unit && self.0.is_multiple_of(*unit));
            whole.last().map_or((0, ""), |(unit, suffix)| (self.0 / unit, suffix))
        };
        let (number, suffix) = shortest(1024, BINARY).min(shortest(1000, DECIMAL));
        write!(f, "{number}{suffix}")
    }
}

impl FromStr for Amounts {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pairs = text.split(',').map(str::trim).filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').map(|(a, b)| (a.trim(), b.trim())));
        Self::read(pairs.collect::<Option<Vec<_>>>().ok_or("write it as cpu=8,memory=32Gi")?)
    }
}

impl fmt::Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(name, amount)| format!("{name}={amount}")).collect();
        f.write_str(&pairs.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_as_kubernetes_reads_them() {
        for (text, same) in [
            ("0", "0"),
            ("+2", "2"),
            ("0.5", "500m"),
            (".25Ki", "256"),
            ("1.", "1"),
            ("1024Mi", "1Gi"),
            ("8589934592", "8Gi"),
            ("1e3", "1k"),
            ("2E", "2E"),
            ("12E-1", "1200m"),
            ("1n", "1m"),
        ] {
            assert_eq!(
                text.parse::<Milli>().map(|amount| amount.to_string()).as_deref(),
                Ok(same),
                "{text}"
            );
        }
        for text in ["", "-1", "1.2.3", "1K", "1 Gi", "Gi", "8Ei", "1e99", "1e999999", "NaN"] {
            assert!(text.parse::<Milli>().is_err(), "{text}");
        }
    }

    #[test]
    fn only_resources_can_be_named() {
        let text = "cpu=500m,example.com/gpu=1,hugepages-2Mi=1Gi";
        assert_eq!(text.parse::<Amounts>().unwrap().to_string(), text);
        for text in
            ["cpus=1", "cpu", "cpu=1,cpu=2", "count/pods=1", "limits.cpu=1", "requests.a/b=1"]
        {
            assert!(text.parse::<Amounts>().is_err(), "{text}");
        }
    }
}
