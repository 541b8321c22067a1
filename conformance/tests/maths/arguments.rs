//! Arguments: every pair of special values, then random ones from the ranges where functions go wrong.

use std::f64::consts::{FRAC_PI_2, LN_2};

use fastrand::Rng;

use crate::format::Format;

#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub n: i32,
}

const RANDOM_COUNT: usize = 2500;

pub fn arguments(format: Format) -> Vec<Arguments> {
    let mut rng = Rng::with_seed(format as u64);
    let specials = specials(format);
    let integers = [0, 1, -1, 2, 3, -2, -3, 4, 127, -149, 1023, -1074, 2000, (1 << 29) + 33, i32::MAX, i32::MIN];
    let mut all = Vec::new();
    for &x in &specials {
        let partners = specials.iter().zip(integers.iter().cycle());
        all.extend(partners.map(|(&y, &n)| Arguments { x, y, z: specials[rng.usize(..specials.len())], n }));
    }
    all.extend((0..RANDOM_COUNT).map(|index| {
        let [x, mut y, mut z] = [(); 3].map(|()| format.round(random(&mut rng, format)));
        if index % 4 == 0 {
            // A power near the ends of the range, and a sum that cancels.
            y = format.round((2.0 * rng.f64() - 1.0) * f64::from(format.max_exponent()) / x.abs().log2());
            z = format.round(-x * y);
        }
        Arguments { x, y, z, n: y as i32 }
    }));
    all
}

fn specials(format: Format) -> Vec<f64> {
    let (tiny, epsilon, range) = (format.ulp(0.0), format.ulp(1.0), f64::from(format.max_exponent() + 1));
    // The numbers nearest to a multiple of pi / 2, of all floats and of all doubles.
    let hardest = [libm::scalbn(16_367_173.0, 72), libm::scalbn(6_381_956_970_095_103.0, 797)];
    let plain = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, FRAC_PI_2, range * LN_2, f64::INFINITY, f64::NAN];
    let edges = [tiny, tiny / epsilon, 0.5 - epsilon / 4.0, 1.0 + epsilon, 1.0 / epsilon + 1.0, format.max()];
    let magnitudes = plain.into_iter().chain(edges).chain(hardest).map(|value| format.round(value));
    magnitudes.flat_map(|value| [value, -value]).collect()
}

fn random(rng: &mut Rng, format: Format) -> f64 {
    let (unit, range) = (rng.f64(), format.max_exponent());
    let magnitude = match rng.u8(..10) {
        0 | 1 => libm::scalbn(1.0 + unit, rng.i32(-range - format.fraction_bits()..=range)),
        2 | 3 => 2.0 * unit,
        4 => 10.0 * unit,
        5 => 45.0 * unit,
        6 => unit * f64::from(range + format.fraction_bits()),
        7 => 1.0 + libm::scalbn(unit - 0.5, -rng.i32(0..format.fraction_bits())),
        8 => libm::scalbn(unit, rng.i32(0..44)).round() * FRAC_PI_2,
        _ => libm::scalbn(1.0 + unit, rng.i32(-25..45)),
    };
    if rng.bool() { magnitude } else { -magnitude }
}
