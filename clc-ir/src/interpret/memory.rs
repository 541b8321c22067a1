//! Loads, stores and atomics at raw addresses.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use crate::{Atomic, Scalar, Width, eval};

/// # Safety
/// The bytes must be readable.
pub(super) unsafe fn load(address: u64, width: Width, scalar: Scalar) -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the caller vouches for the source, and no value is wider than `bytes`.
    unsafe { bytes.as_mut_ptr().copy_from(address as *const u8, width.bytes(scalar) as usize) };
    let bits = u64::from_le_bytes(bytes);
    match width {
        Width::S8 => scalar.truncate(bits as i8 as u64),
        Width::S16 => scalar.truncate(bits as i16 as u64),
        _ => bits,
    }
}

/// # Safety
/// The bytes must be writable.
pub(super) unsafe fn store(address: u64, width: Width, scalar: Scalar, bits: u64) {
    // SAFETY: the caller vouches for the target, and no value is wider than `bits`.
    unsafe { (address as *mut u8).copy_from(bits.to_le_bytes().as_ptr(), width.bytes(scalar) as usize) };
}

/// # Safety
/// The word must be aligned and writable.
pub(super) unsafe fn atomic(address: u64, op: Atomic, scalar: Scalar, operands: &[u64]) -> u64 {
    let next = |old| eval::atomic(op, scalar, old, operands);
    if scalar == Scalar::I32 {
        // SAFETY: the caller vouches for the word.
        unsafe { AtomicU32::from_ptr(address as *mut u32) }.update(SeqCst, SeqCst, |old| next(old.into()) as u32).into()
    } else {
        // SAFETY: the caller vouches for the word.
        unsafe { AtomicU64::from_ptr(address as *mut u64) }.update(SeqCst, SeqCst, next)
    }
}
