//! The code generators, and which of them this CPU can use.

use std::fmt;

use clc_ir::VectorUnit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// x86-64-v4.
    Avx512,
    /// x86-64-v3.
    Avx2,
    /// 128-bit vectors, on every CPU that Cranelift supports.
    Cranelift,
}

impl Target {
    /// Fastest first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Cranelift];

    /// The targets that this CPU can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(|target| target.is_available())
    }

    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Cranelift)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.name() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Cranelift => "cranelift",
        }
    }

    #[cfg(all(target_arch = "x86_64", unix))]
    pub fn is_available(self) -> bool {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Self::Avx512 => Self::Avx2.is_available() && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
            Self::Avx2 => has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt"),
            Self::Cranelift => true,
        }
    }

    #[cfg(not(all(target_arch = "x86_64", unix)))]
    pub fn is_available(self) -> bool {
        self == Self::Cranelift
    }

    pub const fn vector_unit(self) -> VectorUnit {
        match self {
            Self::Avx512 => VectorUnit { lanes: 16, registers: 32, cheap_masks: true },
            Self::Avx2 => VectorUnit { lanes: 8, registers: 16, cheap_masks: false },
            Self::Cranelift => VectorUnit {
                lanes: 4,
                registers: if cfg!(target_arch = "x86_64") { 16 } else { 32 },
                cheap_masks: false,
            },
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
