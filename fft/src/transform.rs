//! What to compute, and where the data lies.

use cl_api::client::Buffer;

use crate::{Error, Result};

/// Up to three axes, the fastest first, and then the batch.
pub(crate) const DIMENSIONS: usize = 4;
pub(crate) const BATCH: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Complex,
    /// Forward. Of the first axis, only the `n / 2 + 1` bins that are not redundant are stored.
    RealToComplex,
    /// Backward, from the output of [`Kind::RealToComplex`].
    ComplexToReal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The size of one real number.
    pub fn bytes(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }
}

/// The sign of the exponent. Neither direction is normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// `exp(-2πi jk/n)`
    Forward,
    /// `exp(+2πi jk/n)`
    Backward,
}

/// Where the elements of one side lie, counted in that side's own elements, real or complex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// One for each axis.
    pub strides: Vec<usize>,
    /// From one transform of the batch to the next.
    pub distance: usize,
    /// Real and imaginary parts are in two buffers.
    pub planar: bool,
}

impl Layout {
    /// An array of these extents with no gaps.
    pub fn packed(extents: &[usize]) -> Self {
        let mut distance = 1usize;
        let mut strides = Vec::new();
        for &extent in extents {
            strides.push(distance);
            distance = distance.saturating_mul(extent);
        }
        Self { strides, distance, planar: false }
    }

    /// The stride of each dimension.
    pub(crate) fn steps(&self) -> [usize; DIMENSIONS] {
        dimensions(&self.strides, 0, self.distance)
    }
}

fn dimensions(axes: &[usize], absent: usize, batch: usize) -> [usize; DIMENSIONS] {
    std::array::from_fn(|index| if index == BATCH { batch } else { axes.get(index).copied().unwrap_or(absent) })
}

/// OpenCL C that loads each input element or stores each output element, with clFFT's prototypes.
#[derive(Clone, Debug)]
pub struct Callback {
    pub name: String,
    pub source: String,
    /// If not zero, the function's last parameter points to this much local memory.
    pub local_bytes: usize,
    pub data: Option<Buffer>,
}

/// A batch of transforms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transform {
    pub kind: Kind,
    pub precision: Precision,
    /// One to three, **the fastest first**. For real transforms these are the lengths of the real side.
    pub lengths: Vec<usize>,
    pub batch: usize,
    pub input: Layout,
    pub output: Layout,
    /// The output overwrites the input.
    pub in_place: bool,
}

/// The input or the output of a transform.
pub(crate) struct Side<'a> {
    pub name: &'static str,
    pub layout: &'a Layout,
    pub real: bool,
    pub extents: [usize; DIMENSIONS],
}

impl Side<'_> {
    pub fn buffers(&self) -> usize {
        if self.layout.planar { 2 } else { 1 }
    }

    /// The real numbers that one element takes in one buffer.
    pub fn width(&self) -> usize {
        if self.real || self.layout.planar { 1 } else { 2 }
    }

    /// The real numbers from the start of a buffer to the end of the last element. Saturates.
    pub fn span(&self) -> usize {
        let reaches = self.extents.iter().zip(self.layout.steps()).map(|(n, step)| step.saturating_mul(n.max(&1) - 1));
        reaches.fold(1, usize::saturating_add).saturating_mul(self.width())
    }
}

impl Transform {
    /// Out of place, interleaved, with no gaps.
    pub fn packed(kind: Kind, precision: Precision, lengths: &[usize], batch: usize) -> Self {
        let layout = Layout::packed(lengths);
        let (input, output, lengths) = (layout.clone(), layout, lengths.to_vec());
        let mut transform = Self { kind, precision, lengths, batch, input, output, in_place: false };
        let half = Layout::packed(&transform.complex_extents()[..transform.lengths.len().min(BATCH)]);
        match kind {
            Kind::Complex => {}
            Kind::RealToComplex => transform.output = half,
            Kind::ComplexToReal => transform.input = half,
        }
        transform
    }

    /// In place, interleaved, with each real row padded to the size of its `n / 2 + 1` bins.
    pub fn packed_in_place(kind: Kind, precision: Precision, lengths: &[usize], batch: usize) -> Self {
        let mut transform = Self { in_place: true, ..Self::packed(kind, precision, lengths, batch) };
        let mut padded = transform.complex_extents();
        padded[0] = padded[0].saturating_mul(2);
        let padded = Layout::packed(&padded[..lengths.len().min(BATCH)]);
        match kind {
            Kind::Complex => {}
            Kind::RealToComplex => transform.input = padded,
            Kind::ComplexToReal => transform.output = padded,
        }
        transform
    }

    /// The bytes that each input buffer must have.
    pub fn input_bytes(&self) -> usize {
        self.sides()[0].span().saturating_mul(self.precision.bytes())
    }

    /// The bytes that each output buffer must have.
    pub fn output_bytes(&self) -> usize {
        self.sides()[1].span().saturating_mul(self.precision.bytes())
    }

    pub(crate) fn extents(&self) -> [usize; DIMENSIONS] {
        dimensions(&self.lengths, 1, self.batch)
    }

    pub(crate) fn complex_extents(&self) -> [usize; DIMENSIONS] {
        let mut extents = self.extents();
        if self.kind != Kind::Complex {
            extents[0] = extents[0] / 2 + 1;
        }
        extents
    }

    pub(crate) fn sides(&self) -> [Side<'_>; 2] {
        let sides = [("input", &self.input, Kind::RealToComplex), ("output", &self.output, Kind::ComplexToReal)];
        sides.map(|(name, layout, real_if)| {
            let real = self.kind == real_if;
            Side { name, layout, real, extents: if real { self.extents() } else { self.complex_extents() } }
        })
    }

    /// Checks the description, for a device whose buffers hold at most `max_bytes`.
    pub fn validate(&self, max_bytes: usize) -> Result<()> {
        let rank = self.lengths.len();
        if !(1..=BATCH).contains(&rank) {
            return Err(Error::Layout(format!("a transform has 1 to 3 lengths, not {rank}")));
        }
        if self.extents().contains(&0) {
            return Err(Error::Size(format!(
                "a zero among the lengths {:?} and the batch {}",
                self.lengths, self.batch
            )));
        }
        let [input, output] = self.sides();
        for side in [&input, &output] {
            let name = side.name;
            if side.layout.strides.len() != rank {
                return Err(Error::Layout(format!("the {name} needs one stride for each of {rank} lengths")));
            }
            if side.real && side.layout.planar {
                return Err(Error::Layout(format!("the {name} is real, so it cannot be planar")));
            }
            let packed = side.extents.into_iter().fold(side.width(), usize::saturating_mul);
            if side.span().max(packed).saturating_mul(self.precision.bytes()) > max_bytes {
                return Err(Error::Size(format!(
                    "the {name} is larger than the {max_bytes} bytes that a buffer can hold"
                )));
            }
        }
        if output.layout.steps().iter().zip(output.extents).any(|(&step, extent)| step == 0 && extent > 1) {
            return Err(Error::Layout(
                "an output stride or distance is zero, so results would overwrite each other".into(),
            ));
        }
        if self.in_place && input.buffers() != output.buffers() {
            return Err(Error::Layout("in place, either both sides are planar or neither is".into()));
        }
        Ok(())
    }
}
