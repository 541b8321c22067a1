//! The C interfaces of libclFFT, libcufft and libcudart.
//!
//! Every entry point has the contract of the library that it stands in for. A pointer to one value is taken as an
//! optional reference, which that contract makes sound and which turns a null pointer into an error code.

// The names are those of the C interfaces.
#![allow(non_snake_case)]

mod boundary;
mod clfft;
mod cudart;
mod cufft;
