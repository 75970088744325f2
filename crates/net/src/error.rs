//! Why a call gave no reply, and the limits that those reasons name.

use std::fmt;
use std::time::Duration;

use crate::guard::AddressError;
use crate::tls::{TlsFault, TrustError};

/// How long a server may be silent: while a connection is made, before its reply, and within it.
pub(crate) const SILENCE_LIMIT: Duration = Duration::from_secs(10);
/// How long a whole call may take, from its wait for a turn to the end of its reply.
pub(crate) const CALL_LIMIT: Duration = Duration::from_secs(60);
pub(crate) const REPLY_LIMIT: usize = 32 << 20;

/// Why a call gave no reply. It never holds a header or a body.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The name resolves to an address that may not be called.
    Refused(AddressError),
    /// The CA bundle cannot be used.
    BadCaBundle,
    /// The client certificate or its key cannot be used, and why.
    BadIdentity(String),
    /// A credential or another part of the request holds what HTTP cannot carry.
    BadHeader(&'static str),
    /// No connection, or a broken one.
    Unreachable(String),
    /// The two sides do not agree on TLS.
    Tls(TlsFault),
    /// The proxy gives no connection.
    Proxy(ProxyFault),
    /// The server was silent for too long.
    TimedOut,
    /// The call took too long, though the server was not silent.
    TooSlow,
    /// The server says that it has moved.
    Redirected,
    /// The server passes requests to another for now, as a Vault standby does, and that other may
    /// not be called.
    Standby,
    /// The reply is over the limit.
    TooLarge,
}

/// Why the administrator's proxy gives no connection.
#[derive(Clone, Debug, PartialEq)]
pub enum ProxyFault {
    /// There is no connection to the proxy itself, for this reason.
    Unreachable(String),
    /// The file with the proxy's credentials cannot be used.
    BadCredentialsFile,
    /// It asks for credentials, or for other ones.
    LoginRefused,
    /// It answers the request for a tunnel with this status.
    TunnelRefused(u16),
    /// The name does not resolve here, and the proxy may not be asked to resolve it.
    UnknownName,
}

impl Error {
    /// What went wrong, without the fix.
    pub fn cause(&self) -> String {
        match self {
            Self::Refused(error) => error.cause(),
            Self::BadCaBundle => "caBundle must hold certificates in PEM, or base64 of that".into(),
            Self::BadIdentity(why) => why.clone(),
            Self::BadHeader(name) => {
                format!("the value for {name} holds characters that HTTP cannot carry")
            }
            Self::Unreachable(cause) => format!("the server cannot be reached: {cause}"),
            Self::Tls(fault) => fault.cause(),
            Self::Proxy(fault) => fault.cause(),
            Self::TimedOut => {
                format!("the server did not answer within {} s", SILENCE_LIMIT.as_secs())
            }
            Self::TooSlow => format!(
                "the server or the link to it is too slow to finish a call within {} s",
                CALL_LIMIT.as_secs()
            ),
            Self::Redirected => "the server redirects to an address that is not followed".into(),
            Self::Standby => {
                "the server redirects to another host or port for now, as a standby does".into()
            }
            Self::TooLarge => format!("the reply is over the limit of {} MiB", REPLY_LIMIT >> 20),
        }
    }

    /// What to do about it, where the cause does not say.
    pub fn fix(&self) -> Option<&'static str> {
        match self {
            Self::Refused(error) => error.fix(),
            Self::Tls(fault) => fault.fix(),
            Self::Proxy(fault) => Some(fault.fix()),
            Self::Redirected => Some("use the address that it redirects to"),
            Self::Standby => Some(
                "if this lasts, use an address that leads to the active node, or have every node \
                 listed in the operator's --allowed-hosts",
            ),
            _ => None,
        }
    }
}

impl ProxyFault {
    fn cause(&self) -> String {
        match self {
            Self::Unreachable(cause) => format!("the proxy cannot be reached: {cause}"),
            Self::BadCredentialsFile => {
                "the proxy's credentials cannot be read, or are not user:password".into()
            }
            Self::LoginRefused => "the proxy asks for a valid user and password".into(),
            Self::TunnelRefused(status) => {
                format!("the proxy does not connect to the server (status {status})")
            }
            Self::UnknownName => "the server's name does not resolve from the operator".into(),
        }
    }

    fn fix(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "ask the administrator to check --proxy",
            Self::BadCredentialsFile | Self::LoginRefused => {
                "ask the administrator to check --proxy-credentials-secret or \
                 --proxy-credentials-file"
            }
            Self::TunnelRefused(500..) => {
                "check the address, and that the server is up and can be reached from the proxy"
            }
            Self::TunnelRefused(_) => {
                "check the address, and that the proxy allows CONNECT to its host and port. The \
                 proxy sees the host's name only if --allowed-hosts has it with no wildcard, and is \
                 skipped for hosts in --no-proxy"
            }
            Self::UnknownName => {
                "check the address. If only the proxy can resolve it, ask the administrator to \
                 name it in --allowed-hosts, with no wildcard"
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        self.fix().map_or(Ok(()), |fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Error {}

impl From<AddressError> for Error {
    fn from(error: AddressError) -> Self {
        Self::Refused(error)
    }
}

impl From<TrustError> for Error {
    fn from(error: TrustError) -> Self {
        match error {
            TrustError::BadBundle => Self::BadCaBundle,
            TrustError::NoSystemCertificates => Self::Tls(TlsFault::UnknownCa),
        }
    }
}

impl From<ProxyFault> for Error {
    fn from(fault: ProxyFault) -> Self {
        Self::Proxy(fault)
    }
}

/// The innermost error's words. The outer ones only say which layer passed it on.
pub(crate) fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(deeper) = error.source() {
        error = deeper;
    }
    error.to_string()
}

/// Gives up on `step` if it lasts as long as a server may be silent.
pub(crate) async fn unless_silent<T>(step: impl Future<Output = T>) -> Result<T, Error> {
    tokio::time::timeout(SILENCE_LIMIT, step).await.map_err(|_| Error::TimedOut)
}
