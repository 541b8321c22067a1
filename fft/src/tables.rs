//! The constants that kernels read, computed on the host in double precision.

use std::f64::consts::FRAC_PI_4;
use std::ops::Range;

use num_complex::Complex64;

use crate::factors;

/// The reals that fill whole cache lines in either precision.
const LINE: usize = 16;

/// `exp(-2πi k/n)`, to about half a unit in the last place.
pub fn root(k: usize, n: usize) -> Complex64 {
    const QUARTER_PI_REST: f64 = 3.061616997868383e-17;
    let eighths = 8 * (k % n);
    let (octant, rest) = (eighths / n, eighths % n);
    let (part, whole) = ((if octant % 2 == 0 { rest } else { n - rest }) as f64, n as f64);
    // The angle is kept as a sum of two numbers, since its rounding would double the error.
    let ratio = part / whole;
    let angle = ratio * FRAC_PI_4;
    let lost =
        ratio.mul_add(FRAC_PI_4, -angle) + ratio * QUARTER_PI_REST + ratio.mul_add(-whole, part) / whole * FRAC_PI_4;
    let (sin, cos) = angle.sin_cos();
    let (sin, cos) = if part == whole { (0.5f64.sqrt(), 0.5f64.sqrt()) } else { (sin + lost * cos, cos - lost * sin) };
    let (cos, sin) = match octant {
        0 => (cos, sin),
        1 => (sin, cos),
        2 => (-sin, cos),
        3 => (-cos, sin),
        4 => (-cos, -sin),
        5 => (-sin, -cos),
        6 => (sin, -cos),
        _ => (cos, -sin),
    };
    Complex64::new(cos, -sin)
}

/// Rows of complex numbers. Each row is stored as its real parts and then its imaginary parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Table {
    /// `root(row * step * column, order)`
    Roots { order: usize, rows: Range<usize>, step: usize, columns: usize },
    /// One row of `exp(-πi j²/length)`.
    Chirp { length: usize },
    /// One row: the conjugated spectrum of the conjugated chirp, wrapped around `padded` points and divided by that.
    ChirpSpectrum { length: usize, padded: usize },
}

impl Table {
    fn columns(&self) -> usize {
        match *self {
            Self::Roots { columns, .. } | Self::Chirp { length: columns } => columns,
            Self::ChirpSpectrum { padded, .. } => padded,
        }
    }

    /// From a real part to its imaginary part. Rows that are read by the vector start on a cache line.
    pub fn gap(&self) -> usize {
        if self.columns() < LINE { self.columns() } else { self.columns().next_multiple_of(LINE) }
    }

    /// From one row to the next. The extra line spreads the rows over the cache's sets.
    pub fn pitch(&self) -> usize {
        2 * self.gap() + if self.columns() > LINE { LINE } else { 0 }
    }

    /// The real numbers that the table takes. Whole cache lines keep the next table aligned.
    pub fn reals(&self) -> usize {
        let rows = if let Self::Roots { rows, .. } = self { rows.len() } else { 1 };
        (rows * self.pitch()).next_multiple_of(LINE)
    }

    /// Writes the table at the start of `reals`.
    pub fn fill<T>(&self, reals: &mut [T], narrow: impl Fn(f64) -> T) {
        let mut rows = reals.chunks_exact_mut(self.pitch());
        let mut push_row = |value: &dyn Fn(usize) -> Complex64| {
            let (re, im) = rows.next().expect("the caller leaves room").split_at_mut(self.gap());
            for (column, (re, im)) in re.iter_mut().zip(im).take(self.columns()).enumerate() {
                let value = value(column);
                (*re, *im) = (narrow(value.re), narrow(value.im));
            }
        };
        match *self {
            Self::Roots { order, ref rows, step, .. } => {
                rows.clone().for_each(|row| push_row(&|column| root(row * step * column, order)));
            }
            Self::Chirp { length } => push_row(&|j| chirp(j, length)),
            Self::ChirpSpectrum { length, padded } => {
                let mut wrapped = vec![Complex64::ZERO; padded];
                for j in 0..length {
                    wrapped[j] = chirp(j, length).conj();
                    wrapped[(padded - j) % padded] = wrapped[j];
                }
                let spectrum = spectrum(wrapped);
                push_row(&|k| spectrum[k].conj() / padded as f64);
            }
        }
    }
}

fn chirp(j: usize, length: usize) -> Complex64 {
    root((j as u128 * j as u128 % (2 * length as u128)) as usize, 2 * length)
}

/// A plain Stockham transform of a smooth length.
fn spectrum(mut data: Vec<Complex64>) -> Vec<Complex64> {
    let n = data.len();
    let roots: Vec<_> = (0..n).map(|k| root(k, n)).collect();
    let mut next = vec![Complex64::ZERO; n];
    // `data` holds `count` interleaved transforms of length `n / count`.
    let mut count = n;
    for radix in factors::primes(n) {
        let done = n / count;
        count /= radix;
        for (k, sums) in next.chunks_exact_mut(count).enumerate() {
            let mut parts = data[k % done * radix * count..].chunks_exact(count);
            sums.copy_from_slice(parts.next().expect("a radix is at least 2"));
            for (t, part) in (1..radix).zip(parts) {
                let twiddle = roots[t * k * count % n];
                sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += twiddle * value);
            }
        }
        std::mem::swap(&mut data, &mut next);
    }
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_with_short_forms_are_exact() {
        assert_eq!(root(0, 7), Complex64::new(1.0, 0.0));
        assert_eq!(root(3, 12), Complex64::new(0.0, -1.0));
        assert_eq!(root(1, 12).im, -0.5);
        assert_eq!(root(4, 12).re, -0.5);
        assert_eq!(root(5, 8), Complex64::new(-0.5f64.sqrt(), 0.5f64.sqrt()));
    }

    #[test]
    fn the_host_transform_turns_an_impulse_into_roots() {
        let mut impulse = vec![Complex64::ZERO; 120];
        impulse[7] = Complex64::ONE;
        for (k, bin) in spectrum(impulse).into_iter().enumerate() {
            assert!((bin - root(7 * k, 120)).norm() < 1e-15, "bin {k}");
        }
    }
}
