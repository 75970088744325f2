//! TLS failures in plain words. No I/O.

use rustls::{AlertDescription, CertificateError, InvalidMessage};

/// Why the two sides do not agree on TLS.
#[derive(Clone, Debug, PartialEq)]
pub enum TlsFault {
    /// Nothing that is trusted vouches for the server's certificate.
    UnknownCa,
    /// The certificate is not for the host in the address.
    WrongName,
    /// The certificate, or one that vouches for it, has ended.
    Expired,
    /// The certificate, or one that vouches for it, has not begun.
    NotValidYet,
    /// The address says https, and the port speaks something else.
    NotTls,
    /// The address says http, and the port speaks TLS or something else.
    NotPlainHttp,
    /// The server wants a client certificate, and there is none.
    CertificateDemanded,
    /// The server does not accept the client certificate.
    CertificateRefused,
    /// The server ends the handshake without saying why.
    NoAgreement,
    /// Anything else, in the library's words.
    Other(String),
}

/// What a client shows of itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shown {
    Nothing,
    Certificate,
}

impl TlsFault {
    /// The fault behind an error of a TLS stream, unless the connection below it failed.
    pub(super) fn behind(error: &std::io::Error, shown: Shown) -> Option<Self> {
        use AlertDescription as Alert;
        use CertificateError::*;
        use rustls::Error::{AlertReceived, InvalidCertificate};
        Some(match error.get_ref()?.downcast_ref::<rustls::Error>()? {
            // A CA with the right name and another key gives a bad signature.
            InvalidCertificate(UnknownIssuer | BadSignature) => Self::UnknownCa,
            InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => Self::WrongName,
            InvalidCertificate(Expired | ExpiredContext { .. }) => Self::Expired,
            InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => Self::NotValidYet,
            rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => Self::NotTls,
            AlertReceived(
                Alert::CertificateRequired
                | Alert::BadCertificate
                | Alert::UnknownCA
                | Alert::DecryptError
                | Alert::CertificateExpired
                | Alert::CertificateRevoked
                | Alert::CertificateUnknown
                | Alert::UnsupportedCertificate,
            ) => match shown {
                Shown::Nothing => Self::CertificateDemanded,
                Shown::Certificate => Self::CertificateRefused,
            },
            AlertReceived(Alert::HandshakeFailure | Alert::ProtocolVersion) => Self::NoAgreement,
            other => Self::Other(other.to_string()),
        })
    }

    pub(crate) fn cause(&self) -> String {
        match self {
            Self::UnknownCa => "the server's certificate is not signed by a trusted CA",
            Self::WrongName => "the server's certificate is not for the host in the address",
            Self::Expired => "the server's certificate, or its CA's, has expired",
            Self::NotValidYet => "the server's certificate, or its CA's, is not valid yet",
            Self::NotTls => {
                "the address says https, but the server does not speak TLS on that port"
            }
            Self::NotPlainHttp => {
                "the address says http, but the server does not speak plain HTTP on that port"
            }
            Self::CertificateDemanded => "the server demands a client certificate",
            Self::CertificateRefused => "the server refuses the client certificate",
            Self::NoAgreement => "the server refuses the TLS handshake",
            Self::Other(words) => return format!("TLS with the server fails: {words}"),
        }
        .into()
    }

    pub(crate) fn fix(&self) -> Option<&'static str> {
        Some(match self {
            Self::UnknownCa => {
                "put that CA's certificate, or the server's own if it is self-signed, in caBundle \
                 or the CA file"
            }
            Self::WrongName => {
                "use a host from its subject alternative names, or issue it again with this one"
            }
            Self::Expired => "renew it",
            Self::NotValidYet => "check the clocks of its issuer and of this machine",
            Self::NotTls => "use its TLS port, or http:// if it has none",
            Self::NotPlainHttp => "use https://, or check the port",
            Self::CertificateDemanded => {
                "log in with a certificate, or use a listener that demands none"
            }
            Self::CertificateRefused => {
                "check that it has not expired, and that the server trusts its CA"
            }
            Self::NoAgreement => {
                "check whether it demands a client certificate, and that it offers TLS 1.3, or 1.2 \
                 with ECDHE"
            }
            Self::Other(_) => return None,
        })
    }
}
