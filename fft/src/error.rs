use std::fmt;

use cl_api::client;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// A length or the batch is zero, or the data is larger than the device can hold.
    Size(String),
    /// The strides or the buffers are not those that the transform needs.
    Layout(String),
    /// A buffer or slice is shorter than its layout.
    TooSmall {
        what: &'static str,
        bytes: usize,
        needed: usize,
    },
    NoDoublePrecision,
    /// The queue is on another device than the one that the plan was made for.
    OtherDevice,
    OpenCl(client::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        Self::OpenCl(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(reason) | Self::Layout(reason) => f.write_str(reason),
            Self::TooSmall { what, bytes, needed } => {
                write!(f, "the {what} has {bytes} bytes, but its layout needs {needed}")
            }
            Self::NoDoublePrecision => f.write_str("the device has no double precision"),
            Self::OtherDevice => f.write_str("the queue is not on the device that the plan was made for"),
            Self::OpenCl(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
