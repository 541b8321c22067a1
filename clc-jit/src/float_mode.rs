//! The thread's floating-point mode: a host may have changed it, and must get it back.

use std::arch::asm;

/// Rounds to nearest and masks every trap for as long as it lives.
pub(crate) struct FloatMode {
    saved: u32,
}

impl FloatMode {
    pub fn enter(denormals_are_zero: bool) -> Self {
        let saved = read();
        let wanted = if denormals_are_zero { STANDARD | FLUSH } else { STANDARD };
        if saved & !STICKY != wanted {
            write(wanted);
        }
        Self { saved }
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        if read() != self.saved {
            write(self.saved);
        }
    }
}

cfg_select! {
    target_arch = "x86_64" => {
        const STANDARD: u32 = 0x1f80;
        const FLUSH: u32 = 0x8040;
        /// The flags that record past exceptions.
        const STICKY: u32 = 0x3f;

        fn read() -> u32 {
            let mut mode = 0;
            // SAFETY: this only writes `mode`.
            unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack)) };
            mode
        }

        fn write(mode: u32) {
            // SAFETY: no reserved bit is set, and the mode is restored before the host's code runs again.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const mode, options(nostack)) };
        }
    }
    target_arch = "aarch64" => {
        const STANDARD: u32 = 0;
        const FLUSH: u32 = 1 << 24;
        const STICKY: u32 = 0;

        fn read() -> u32 {
            let mode: u64;
            // SAFETY: this only reads a control register.
            unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack)) };
            mode as u32
        }

        fn write(mode: u32) {
            // SAFETY: no reserved bit is set, and the mode is restored before the host's code runs again.
            unsafe { asm!("msr fpcr, {}", in(reg) u64::from(mode), options(nostack)) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    #[test]
    fn modes_nest_and_are_restored() {
        let keeps_denormals = || black_box(black_box(f32::MIN_POSITIVE) * black_box(0.5)).to_bits() != 0;
        let outer = FloatMode::enter(true);
        assert!(!keeps_denormals());
        let inner = FloatMode::enter(false);
        assert!(keeps_denormals());
        drop(inner);
        assert!(!keeps_denormals());
        drop(outer);
        assert!(keeps_denormals());
    }
}
