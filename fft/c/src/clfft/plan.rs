//! A clFFT plan: its settings, and what they mean as a [`Transform`].

use std::ffi::c_int;
use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use brolga_fft::{Context, Device, Error, Kind, Layout, Options, Precision, Queue, Transform};
use cl_api::*;

use crate::boundary::{Failure, Result, Status, failure, require};

pub const BUGCHECK: Status = 4096;
pub const NOT_IMPLEMENTED: Status = 4097;
const TRANSPOSED_NOT_IMPLEMENTED: Status = 4098;
const FILE_CREATE_FAILURE: Status = 4100;
pub const INVALID_PLAN: Status = 4102;
const DEVICE_NO_DOUBLE: Status = 4103;
const DEVICE_MISMATCH: Status = 4104;

pub const COMPLEX_INTERLEAVED: c_int = 1;
pub const COMPLEX_PLANAR: c_int = 2;
pub const HERMITIAN_INTERLEAVED: c_int = 3;
pub const HERMITIAN_PLANAR: c_int = 4;
pub const REAL: c_int = 5;

/// Whether the source of each new program is written to the current folder.
pub static DUMP_PROGRAMS: AtomicBool = AtomicBool::new(false);

pub fn from_opencl(error: client::Error) -> Failure {
    failure(error.code, error.context)
}

pub fn from_engine(error: Error) -> Failure {
    let status = match &error {
        Error::Size(_) | Error::Layout(_) => CL_INVALID_ARG_VALUE,
        Error::TooSmall { .. } => CL_INVALID_BUFFER_SIZE,
        Error::NoDoublePrecision => DEVICE_NO_DOUBLE,
        Error::OtherDevice => DEVICE_MISMATCH,
        Error::OpenCl(error) => error.code,
    };
    failure(status, error)
}

/// The kind of transform that leads from one layout to another.
pub fn kind(layouts: [c_int; 2]) -> Result<Kind> {
    match layouts {
        [COMPLEX_INTERLEAVED | COMPLEX_PLANAR, COMPLEX_INTERLEAVED | COMPLEX_PLANAR] => Ok(Kind::Complex),
        [REAL, HERMITIAN_INTERLEAVED | HERMITIAN_PLANAR] => Ok(Kind::RealToComplex),
        [HERMITIAN_INTERLEAVED | HERMITIAN_PLANAR, REAL] => Ok(Kind::ComplexToReal),
        [from, to] => Err(failure(NOT_IMPLEMENTED, format_args!("no transform leads from layout {from} to {to}"))),
    }
}

/// Each pair is for the input and the output. As in clFFT, changing one setting recomputes no other.
#[derive(Clone)]
pub struct Settings {
    pub lengths: Vec<usize>,
    pub batch: usize,
    pub precision: Precision,
    pub layouts: [c_int; 2],
    pub strides: [Vec<usize>; 2],
    pub distances: [usize; 2],
    pub in_place: bool,
    pub transposed: bool,
    pub forward_scale: f64,
    pub backward_scale: f64,
}

impl Settings {
    pub fn new(lengths: Vec<usize>) -> Self {
        let packed = Layout::packed(&lengths);
        Self {
            lengths,
            batch: 1,
            precision: Precision::Single,
            layouts: [COMPLEX_INTERLEAVED; 2],
            strides: [packed.strides.clone(), packed.strides],
            distances: [packed.distance; 2],
            in_place: true,
            transposed: false,
            forward_scale: 1.0,
            backward_scale: 1.0 / packed.distance as f64,
        }
    }

    pub fn is_planar(&self, side: usize) -> bool {
        matches!(self.layouts[side], COMPLEX_PLANAR | HERMITIAN_PLANAR)
    }

    fn transform(&self) -> Result<Transform> {
        let (kind, rank) = (kind(self.layouts)?, self.lengths.len());
        let [input, mut output] = [0, 1].map(|side| Layout {
            strides: self.strides[side].iter().copied().take(rank).collect(),
            distance: self.distances[side],
            planar: self.is_planar(side),
        });
        if self.in_place {
            require(
                !self.layouts.contains(&HERMITIAN_PLANAR),
                INVALID_PLAN,
                "Hermitian planar data cannot be in place",
            )?;
            let alike = input.strides == output.strides && input.distance == output.distance;
            require(alike || kind != Kind::Complex, INVALID_PLAN, "in place, both sides need the same strides")?;
        }
        if self.transposed {
            let packed = Layout::packed(&self.lengths).strides;
            let supported = kind == Kind::Complex && rank == 2 && output.strides == packed;
            require(supported, TRANSPOSED_NOT_IMPLEMENTED, "a transposed result must be complex, 2D and packed")?;
            output.strides = vec![self.lengths[1], 1];
        }
        let Self { precision, batch, in_place, .. } = *self;
        Ok(Transform { kind, precision, lengths: self.lengths.clone(), batch, input, output, in_place })
    }
}

pub struct Baked {
    pub device: Device,
    pub scratch_bytes: usize,
}

pub struct Plan {
    pub context: Context,
    pub settings: Settings,
    pub baked: Option<Baked>,
    options: Options,
    /// Kept across bakes, so that a new scale compiles nothing.
    built: Option<(Device, brolga_fft::Plan)>,
}

impl Plan {
    pub fn new(context: Context, settings: Settings) -> Self {
        Self { context, settings, baked: None, options: Options::default(), built: None }
    }

    pub fn options(&mut self) -> &mut Options {
        self.built = None;
        &mut self.options
    }

    pub fn bake(&mut self, queue: &Queue) -> Result<()> {
        if self.baked.is_none() {
            let scratch_bytes = self.build(queue, false)?.scratch_bytes();
            self.baked = Some(Baked { device: queue.device().map_err(from_opencl)?, scratch_bytes });
        }
        Ok(())
    }

    /// The kernels for the present settings. `overwrites` makes them safe for one buffer on both sides.
    pub fn build(&mut self, queue: &Queue, overwrites: bool) -> Result<&brolga_fft::Plan> {
        let device = queue.device().map_err(from_opencl)?;
        let is_baked_elsewhere = self.baked.as_ref().is_some_and(|baked| baked.device != device);
        require(!is_baked_elsewhere, DEVICE_MISMATCH, "the plan was baked for another device")?;
        let context = queue.context().map_err(from_opencl)?;
        require(context == self.context, CL_INVALID_CONTEXT, "the queue is not in the plan's context")?;
        let mut transform = self.settings.transform()?;
        transform.in_place |= overwrites;
        let built = match self.built.take().filter(|(old, plan)| *old == device && *plan.transform() == transform) {
            Some(built) => built,
            None => {
                // SAFETY: clFFT's contract leaves what a callback touches to the caller.
                let plan = unsafe { brolga_fft::Plan::with_options(queue, &transform, self.options.clone()) };
                let plan = plan.map_err(from_engine)?;
                dump(plan.source())?;
                (device, plan)
            }
        };
        Ok(&self.built.insert(built).1)
    }
}

fn dump(source: &str) -> Result<()> {
    static COUNT: AtomicUsize = AtomicUsize::new(1);
    if !DUMP_PROGRAMS.load(Ordering::Relaxed) {
        return Ok(());
    }
    let path = format!("clfft.kernel.Brolga{}.cl", COUNT.fetch_add(1, Ordering::Relaxed));
    fs::write(&path, source).map_err(|error| failure(FILE_CREATE_FAILURE, format_args!("{path}: {error}")))
}
