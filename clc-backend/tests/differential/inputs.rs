//! Values that find faults, and the memory that generated functions read them from.

use clc_ir::Scalar;
use fastrand::Rng;

/// The bytes that hold values of each of `I32`, `I64`, `F32` and `F64`, in that order.
pub const REGION: usize = 1024;

pub fn region(scalar: Scalar) -> usize {
    REGION * (scalar as usize - Scalar::I32 as usize)
}

pub fn interesting(rng: &mut Rng, scalar: Scalar) -> u64 {
    let bits = scalar.bits();
    let near_power = (1u64 << rng.u32(..bits)).wrapping_add_signed(rng.i64(-1..=1));
    let integer = match rng.u8(..8) {
        0 | 1 => rng.i64(-2..6) as u64,
        2 => near_power,
        3 => near_power.wrapping_neg(),
        4 => [1 << (bits - 1), u64::MAX >> (65 - bits).min(63), 0xff, 0xffff, 0xffff_ffff][rng.usize(..5)],
        5 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    if !scalar.is_float() {
        return scalar.truncate(integer);
    }
    let float = match rng.u8(..8) {
        0 => [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 65504.0, 65520.0, 6e-8][rng.usize(..8)],
        1 | 2 => rng.i32(-9..9) as f64 / 2.0,
        3 => integer as i64 as f64,
        4 | 5 => (rng.f64() - 0.4) * 2f64.powi(rng.i32(-28..34)),
        _ => return scalar.truncate(integer),
    };
    if scalar == Scalar::F32 { (float as f32).to_bits().into() } else { float.to_bits() }
}

pub struct Inputs(Vec<u64>);

impl Inputs {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scalars = [Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64];
        let word = |scalar: Scalar| match [(); 2].map(|()| interesting(&mut rng, scalar)) {
            [low, high] if scalar.bits() == 32 => high << 32 | low,
            [whole, _] => whole,
        };
        Self(scalars.into_iter().flat_map(|scalar| [scalar; REGION / 8]).map(word).collect())
    }

    pub fn frame(&self) -> *const u64 {
        self.0.as_ptr()
    }

    pub fn scratch(&self, bytes: usize) -> Vec<u64> {
        self.0.iter().copied().cycle().take(bytes.div_ceil(8)).collect()
    }
}
