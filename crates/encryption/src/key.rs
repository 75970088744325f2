//! Keys, and the labels by which stored values name them.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

/// One way to write and read stored values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// No encryption.
    Identity,
    /// A key that is in the file.
    Local(LocalKey),
    /// A plugin that holds the key elsewhere.
    Kms(Kms),
}

/// A key that is in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalKey {
    /// What it is used with.
    pub cipher: Cipher,
    /// Its name, which is stored with each value.
    pub name: String,
    /// The secret bytes.
    pub secret: Material,
}

/// The bytes of a key. They are never printed, and wiped when dropped.
#[derive(Clone, PartialEq, Eq)]
pub struct Material(pub(crate) Zeroizing<Vec<u8>>);

/// A provider whose keys are in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cipher {
    /// XSalsa20 and Poly1305.
    Secretbox,
    /// AES in CBC mode, with no authentication.
    AesCbc,
    /// AES in GCM mode, which must be rotated every 200,000 writes.
    AesGcm,
}

/// A KMS provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kms {
    /// The protocol that its plugin speaks.
    pub version: KmsVersion,
    /// Its name, which is stored with each value.
    pub name: String,
    /// Its plugin's socket, as `unix:///path`.
    pub endpoint: String,
    /// How long the API server waits for the plugin, if the file says.
    pub timeout: Option<Duration>,
    /// The size of the first protocol's cache, if the file says.
    pub cache_size: Option<i32>,
}

/// A version of the KMS protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KmsVersion {
    /// Deprecated, and behind a feature gate since Kubernetes 1.29.
    V1,
    /// The current one.
    V2,
}

/// What a stored value says about its key. It holds nothing secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    /// It is not encrypted.
    Identity,
    /// It is under the local key of this name.
    Local(Cipher, String),
    /// It is under the KMS provider of this name.
    Kms(KmsVersion, String),
    /// It is encrypted in a form that is not known here.
    Foreign,
}

impl Key {
    /// A new random key, whose name is the date and a random suffix.
    pub fn generate(cipher: Cipher) -> anyhow::Result<Self> {
        let (mut secret, mut suffix) = (Zeroizing::new(vec![0; 32]), [0; 4]);
        let random = SystemRandom::new();
        let filled = random.fill(&mut secret).and_then(|()| random.fill(&mut suffix));
        filled.map_err(|_| anyhow::anyhow!("the system gives no random numbers"))?;
        let day = jiff::Timestamp::now().strftime("%Y%m%d");
        let name = format!("lanyard-{day}-{}", hex::encode(suffix));
        Ok(Self::Local(LocalKey { cipher, name, secret: Material(secret) }))
    }

    /// What values written with this key say about it.
    pub fn label(&self) -> Label {
        match self {
            Self::Identity => Label::Identity,
            Self::Local(key) => Label::Local(key.cipher, key.name.clone()),
            Self::Kms(kms) => Label::Kms(kms.version, kms.name.clone()),
        }
    }

    /// Whether this is the key of the manual's examples, which everybody knows.
    pub fn is_example(&self) -> bool {
        let mark = BASE64_STANDARD.decode("EXAMPLE/ONLY");
        matches!((self, mark), (Self::Local(key), Ok(mark)) if key.secret.0.starts_with(&mark))
    }

    /// Whether `other` has this key's label, yet may be unable to read its values.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.label() == other.label()
            && match (self, other) {
                (Self::Kms(one), Self::Kms(other)) => one.endpoint != other.endpoint,
                _ => self != other,
            }
    }
}

impl Kms {
    /// The file of the plugin's socket. An abstract socket has none.
    pub fn socket(&self) -> Option<PathBuf> {
        let rest = self.endpoint.strip_prefix("unix:")?;
        // The server ignores a URL's host.
        let path = rest.strip_prefix("//").map_or(Some(rest), |url| url.get(url.find('/')?..))?;
        (!path.starts_with("/@")).then(|| path.into())
    }
}

impl Label {
    /// The name of the key or of the KMS provider.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Local(_, name) | Self::Kms(_, name) => Some(name),
            Self::Identity | Self::Foreign => None,
        }
    }
}

impl Cipher {
    /// The choices for `--provider`.
    pub const ALL: [Self; 3] = [Self::Secretbox, Self::AesCbc, Self::AesGcm];

    /// The provider's name in a file and in a stored value.
    pub fn name(self) -> &'static str {
        match self {
            Self::Secretbox => "secretbox",
            Self::AesCbc => "aescbc",
            Self::AesGcm => "aesgcm",
        }
    }
}

impl From<Vec<u8>> for Material {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Zeroizing::new(bytes))
    }
}

impl fmt::Debug for Material {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Material(..)")
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (provider, name) = match self {
            Self::Identity => return f.write_str("identity"),
            Self::Foreign => return f.write_str("an unknown provider"),
            Self::Local(cipher, name) => (cipher.name(), name),
            Self::Kms(KmsVersion::V1, name) => ("kms-v1", name),
            Self::Kms(KmsVersion::V2, name) => ("kms", name),
        };
        write!(f, "{provider}:{}", name.replace(char::is_control, "\u{fffd}"))
    }
}
