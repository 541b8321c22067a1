//! Operations on a whole register of bytes or shorts, and what they mean.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    Byte,
    Short,
}

impl Element {
    pub const fn bytes(self) -> usize {
        1 << self as usize
    }
}

/// Element by element on `(a, b)`, unless it says otherwise. The element is the result's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Narrow {
    /// `(a)`
    Abs,
    Add,
    Sub,
    SAddSat,
    UAddSat,
    SSubSat,
    USubSat,
    SMin,
    SMax,
    UMin,
    UMax,
    /// These two give all ones or zero.
    Eq,
    SLt,
    /// These five are for shorts. A count is a constant below 16 in each `I32`.
    Mul,
    UMulHigh,
    Shl,
    LShr,
    AShr,
    /// The signed elements of twice the size in `a` and then `b`, saturated as signed or as unsigned.
    SPack,
    UPack,
    /// `(a)`: its low half of bytes, as shorts.
    SExt,
    ZExt,
    /// For bytes: byte `b` of the same 16 of `a`, or zero if `b` is 128 or more. Unspecified from 16 to 127.
    Pick,
}

impl Narrow {
    pub const fn operands(self) -> usize {
        if matches!(self, Self::Abs | Self::SExt | Self::ZExt) { 1 } else { 2 }
    }

    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    pub fn takes(self, element: Element) -> bool {
        match element {
            Element::Byte => !self.is_shift() && !matches!(self, Self::Mul | Self::UMulHigh | Self::SExt | Self::ZExt),
            Element::Short => self != Self::Pick,
        }
    }

    pub(crate) fn apply(self, element: Element, a: &[u8], b: &[u8]) -> Vec<u8> {
        let (size, both) = (element.bytes(), [a, b].concat());
        let limit = 1i64 << (8 * size);
        let (signed_clamp, unsigned_clamp) =
            (|x: i64| x.clamp(-limit / 2, limit / 2 - 1), |x: i64| x.clamp(0, limit - 1));
        let result = |n: usize| {
            let (x, y) = (signed(a, n, size), signed(b, n, size));
            let (u, v) = (x & (limit - 1), y & (limit - 1));
            match self {
                Self::Abs => x.abs(),
                Self::Add => x + y,
                Self::Sub => x - y,
                Self::SAddSat => signed_clamp(x + y),
                Self::UAddSat => unsigned_clamp(u + v),
                Self::SSubSat => signed_clamp(x - y),
                Self::USubSat => unsigned_clamp(u - v),
                Self::SMin => x.min(y),
                Self::SMax => x.max(y),
                Self::UMin => u.min(v),
                Self::UMax => u.max(v),
                Self::Eq => -i64::from(x == y),
                Self::SLt => -i64::from(x < y),
                Self::Mul => x * y,
                Self::UMulHigh => u * v / limit,
                Self::Shl => x << b[0],
                Self::LShr => u >> b[0],
                Self::AShr => x >> b[0],
                Self::SPack => signed_clamp(signed(&both, n, 2 * size)),
                Self::UPack => unsigned_clamp(signed(&both, n, 2 * size)),
                Self::SExt => signed(a, n, 1),
                Self::ZExt => a[n].into(),
                Self::Pick if y < 0 => 0,
                Self::Pick => a[n / 16 * 16 + y as usize % 16].into(),
            }
        };
        (0..a.len() / size).flat_map(|n| result(n).to_le_bytes().into_iter().take(size)).collect()
    }
}

/// The `n`th integer of `size` bytes.
fn signed(bytes: &[u8], n: usize, size: usize) -> i64 {
    let (&top, rest) = bytes[n * size..][..size].split_last().expect("an element has bytes");
    rest.iter().rev().fold((top as i8).into(), |number, &byte| number << 8 | i64::from(byte))
}
