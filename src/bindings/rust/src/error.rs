use std::fmt;

use crate::{ffi, sys};

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A wrong length, an unknown name or the like.
    Argument,
    /// An allocation failed.
    Memory,
    /// A file could not be read or written.
    Io,
    /// The file is damaged, or is not a model.
    Format,
    /// A valid model that ffnn cannot run.
    Unsupported,
    /// Past one of the documented limits.
    Limit,
    /// A status that this crate does not know.
    Other,
}

/// A failure, with a message that names its cause.
///
/// ```
/// let error = ffnn::Model::load("no-such-model.onnx").unwrap_err();
/// assert_eq!(error.kind(), ffnn::ErrorKind::Io);
/// assert!(error.to_string().contains("no-such-model.onnx"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn argument(message: String) -> Self {
        let kind = ErrorKind::Argument;
        Self { kind, message }
    }

    #[cold]
    fn latest(status: sys::ffnn_status) -> Self {
        let kind = match status {
            sys::FFNN_ERR_ARGUMENT => ErrorKind::Argument,
            sys::FFNN_ERR_MEMORY => ErrorKind::Memory,
            sys::FFNN_ERR_IO => ErrorKind::Io,
            sys::FFNN_ERR_FORMAT => ErrorKind::Format,
            sys::FFNN_ERR_UNSUPPORTED => ErrorKind::Unsupported,
            sys::FFNN_ERR_LIMIT => ErrorKind::Limit,
            _ => ErrorKind::Other,
        };
        // SAFETY: the message lasts until this thread's next failure.
        let message = unsafe { ffi::text(sys::ffnn_last_error()) };
        Self { kind, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[inline]
pub(crate) fn check(status: sys::ffnn_status) -> Result<()> {
    match status {
        sys::FFNN_OK => Ok(()),
        _ => Err(Error::latest(status)),
    }
}

/// Checks that a slice holds exactly `rows` x `width` numbers.
#[inline]
pub(crate) fn check_length(what: &str, length: usize, rows: usize, width: usize) -> Result<()> {
    if rows.checked_mul(width) == Some(length) {
        return Ok(());
    }
    let message = format!("{what} has {length} numbers, but must have {rows} x {width}");
    Err(Error::argument(message))
}

/// How many rows of `width` a slice holds.
#[inline]
pub(crate) fn count_rows(what: &str, length: usize, width: usize) -> Result<usize> {
    if length.checked_rem(width) == Some(0) {
        return Ok(length / width);
    }
    let message = format!("{what} has {length} numbers, which is not whole rows of {width}");
    Err(Error::argument(message))
}
