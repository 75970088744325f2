//! Why a command failed.

use lanyard_runtime::ApiError;
use lanyard_runtime::text::printable;

/// Why a command failed. Its text is safe for a terminal.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// A call to the hub failed.
    #[error("{}", printable(&ToString::to_string(.0)))]
    Api(ApiError),
    /// The output could not be written.
    #[error(transparent)]
    Output(#[from] std::io::Error),
    /// The command was refused, or did not reach its goal. This has the cause and the fix.
    #[error("{}", printable(.0))]
    Failed(String),
}

/// Not as a source, which would be printed a second time.
impl From<ApiError> for CommandError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}
