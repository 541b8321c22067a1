//! An OpenCL error code with the reason for it.

use std::fmt;

use cl_api::*;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: cl_int,
    pub reason: Box<str>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub fn new(code: cl_int, reason: fmt::Arguments<'_>) -> Self {
        Self { code, reason: reason.to_string().into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", status_name(self.code).unwrap_or("error"), self.reason)
    }
}

impl std::error::Error for Error {}

impl From<clc_jit::Error> for Error {
    fn from(error: clc_jit::Error) -> Self {
        let code = match error {
            clc_jit::Error::InvalidBinary(_) => CL_INVALID_BINARY,
            _ => CL_OUT_OF_RESOURCES,
        };
        Self::new(code, format_args!("{error}"))
    }
}

/// An [`Error`] from a code and a formatted reason.
#[macro_export]
macro_rules! error {
    ($code:expr, $($reason:tt)+) => { $crate::Error::new($code, format_args!($($reason)+)) };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $code:expr, $($reason:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::Error::new($code, format_args!($($reason)+))),
        }
    };
}
