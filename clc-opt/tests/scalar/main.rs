//! The scalar optimiser: what its results look like, and that they mean what its inputs did.

mod differential;
mod generator;
mod shapes;
