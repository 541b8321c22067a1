//! The three floating-point formats, with their values held in `f64`.

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Half,
    Float,
    Double,
}

impl Format {
    pub fn name(self) -> &'static str {
        ["half", "float", "double"][self as usize]
    }

    pub fn bytes(self) -> usize {
        2 << self as usize
    }

    pub fn fraction_bits(self) -> i32 {
        [10, 23, 52][self as usize]
    }

    pub fn max_exponent(self) -> i32 {
        [15, 127, 1023][self as usize]
    }

    pub fn max(self) -> f64 {
        libm::scalbn(2.0 - self.ulp(1.0), self.max_exponent())
    }

    /// The distance from `value` to the next number away from zero.
    pub fn ulp(self, value: f64) -> f64 {
        let exponent = libm::ilogb(value).clamp(1 - self.max_exponent(), self.max_exponent());
        libm::scalbn(1.0, exponent - self.fraction_bits())
    }

    /// To nearest, in one step.
    pub fn round(self, value: f64) -> f64 {
        let rounded = (value / self.ulp(value)).round_ties_even() * self.ulp(value);
        if rounded.abs() > self.max() { f64::INFINITY.copysign(value) } else { rounded }
    }

    pub fn encode(self, values: impl Iterator<Item = f64>) -> Vec<u8> {
        match self {
            Self::Half => values.flat_map(|value| f16::from_f64(value).to_le_bytes()).collect(),
            Self::Float => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
            Self::Double => values.flat_map(f64::to_le_bytes).collect(),
        }
    }

    /// The value at the start of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        match self {
            Self::Half => f16::from_le_bytes(*bytes.first_chunk().unwrap()).into(),
            Self::Float => f32::from_le_bytes(*bytes.first_chunk().unwrap()).into(),
            Self::Double => f64::from_le_bytes(*bytes.first_chunk().unwrap()),
        }
    }

    /// In ULP. `exact` is correctly rounded to a double, so a double's error may be half a ULP more.
    /// Zeros, infinities and NaNs that the reference gives, and all results with a bound of zero, must match.
    pub fn error(self, result: f64, exact: f64, bound: f64) -> f64 {
        let rounded = self.round(exact);
        if result.to_bits() == rounded.to_bits() || (result.is_nan() && exact.is_nan()) {
            return 0.0;
        }
        // A double reference may itself have underflowed or overflowed, but then not to the other sign.
        let prescribed = !exact.is_finite() || (exact == 0.0 && (self != Self::Double || result == 0.0));
        if bound == 0.0 || prescribed || result.is_nan() {
            return f64::INFINITY;
        }
        let beyond = if result.is_infinite() { 1.0 } else { 0.0 };
        let error = (result.clamp(-self.max(), self.max()) - exact).abs() / self.ulp(exact) + beyond;
        if self == Self::Double { error + 0.5 } else { error }
    }
}
