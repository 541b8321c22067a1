//! The functions that OpenCL has and the reference libraries lack, or define differently.

use crate::arguments::Arguments;
use crate::format::Format;

/// A double would round a float's sum twice, though not a half's.
pub fn fma(Arguments { x, y, z, .. }: Arguments, format: Format) -> f64 {
    if format == Format::Float { (x as f32).mul_add(y as f32, z as f32).into() } else { x.mul_add(y, z) }
}

pub fn pown(x: f64, n: i32) -> f64 {
    core_math::pow(x, n.into())
}

pub fn powr(x: f64, y: f64) -> f64 {
    let indeterminate = (y == 0.0 && (x == 0.0 || x.is_infinite())) || (x == 1.0 && y.is_infinite());
    if x < 0.0 || x.is_nan() || y.is_nan() || indeterminate { f64::NAN } else { core_math::pow(x.abs(), y) }
}

pub fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || (x < 0.0 && n % 2 == 0) {
        return f64::NAN;
    }
    let y = 1.0 / f64::from(n);
    let mut root = core_math::pow(x.abs(), y);
    if root.is_normal() {
        // Makes up for the rounding of 1 / n.
        root += root * ((-y).mul_add(n.into(), 1.0) * y * x.abs().ln());
    }
    if n % 2 == 0 { root } else { root.copysign(x) }
}

pub fn fract(x: f64, below_one: f64) -> f64 {
    if x == 0.0 || x.is_infinite() { 0.0f64.copysign(x) } else { (x - x.floor()).clamp(0.0, below_one) }
}

pub fn ilogb(x: f64) -> f64 {
    // OpenCL lets a NaN give the largest or the smallest int. Brolga's FP_ILOGBNAN is the largest.
    (if x.is_nan() { i32::MAX } else { libm::ilogb(x) }).into()
}

pub fn logb(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { x.abs().ln() } else { ilogb(x) }
}

/// The last seven bits of the quotient, with its sign.
pub fn quotient(x: f64, y: f64) -> f64 {
    (libm::remquo(x, y).1 % 128).into()
}

pub fn gamma_sign(x: f64) -> f64 {
    if x > 0.0 {
        1.0
    } else if x.is_nan() || x == x.floor() {
        0.0
    } else {
        core_math::sinpi(x).signum()
    }
}

/// The argument of greater or of lesser magnitude, or else the one that `tie` picks.
pub fn by_magnitude(x: f64, y: f64, greater: bool, tie: fn(f64, f64) -> f64) -> f64 {
    match x.abs().partial_cmp(&y.abs()) {
        Some(order) if order.is_ne() && order.is_gt() == greater => x,
        Some(order) if order.is_ne() => y,
        _ => tie(x, y),
    }
}

pub fn nextafter(x: f64, y: f64, format: Format) -> f64 {
    if x.is_nan() || y.is_nan() {
        f64::NAN
    } else if x == y {
        y
    } else if x == 0.0 {
        format.ulp(0.0).copysign(y)
    } else if (y > x) == (x > 0.0) {
        format.round(x.abs() + format.ulp(x)).copysign(x)
    } else {
        (x.abs() - format.ulp(x.abs().next_down())).min(format.max()).copysign(x)
    }
}
