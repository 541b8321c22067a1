//! Fast Fourier transforms of any size on any OpenCL device.
//!
//! A [`Transform`] says what to compute. A [`Plan`] holds the kernels that were generated for it, and runs
//! them on OpenCL buffers or on slices.
//!
//! ```no_run
//! use brolga_fft::{Complex, Direction, Kind, Plan, Precision, Queue, Transform};
//!
//! let queue = Queue::on_first_device()?;
//! let plan = Plan::new(&queue, &Transform::packed(Kind::Complex, Precision::Single, &[1000], 1))?;
//! let signal = vec![Complex::new(1.0f32, 0.0); 1000];
//! let mut spectrum = vec![Complex::new(0.0f32, 0.0); 1000];
//! plan.run(&queue, Direction::Forward, &signal, &mut spectrum)?;
//! assert!((spectrum[0].re - 1000.0).abs() < 1e-3);
//! # Ok::<(), brolga_fft::Error>(())
//! ```

mod cost;
mod error;
mod factors;
mod generate;
mod host;
mod machine;
mod plan;
mod planner;
mod schedule;
mod tables;
mod transform;

pub use cl_api::client::{Buffer, Context, Device, Event, Queue};
pub use error::{Error, Result};
pub use host::Sample;
pub use machine::Style;
pub use num_complex::Complex;
pub use plan::{Execution, Options, Plan};
pub use transform::{Callback, Direction, Kind, Layout, Precision, Transform};
