//! The boundary with the loader: the layer's table, and the one that it forwards to.

use std::env;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use cl_api::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use cl_api::*;
use once_cell::sync::OnceCell;

use crate::call::{Call, Forward, reply};
use crate::entry::ENTRY_POINTS;
use crate::{Layer, Place};

const SLOT_SIZE: usize = size_of::<usize>();

struct Tables {
    next: Dispatch,
    own: Dispatch,
}

static TABLES: OnceCell<Tables> = OnceCell::new();
static FINISHED: AtomicBool = AtomicBool::new(false);

/// The table below this layer. A layer calls OpenCL through it, never through the loader's exports.
pub fn next() -> &'static Dispatch {
    &TABLES.get().expect("calls arrive only through the table that `initialise` returns").next
}

/// The bits of an integer or a pointer, zero-extended.
fn to_word<T: Copy>(value: T) -> u64 {
    const { assert!(size_of::<T>() <= 8 && cfg!(target_endian = "little")) };
    let mut word = 0u64;
    // SAFETY: a `T` fits in the word, and the API's types have no padding.
    unsafe { (&raw mut word).cast::<T>().write(value) };
    word
}

/// # Safety
/// `T` is an integer, a raw pointer or an optional function.
unsafe fn from_word<T: Copy>(word: u64) -> T {
    // SAFETY: such a type fits in the word, and any bits make one.
    unsafe { (&raw const word).cast::<T>().read() }
}

/// # Safety
/// The arguments keep the contract of the entry point in `slot`, which `forward` calls.
unsafe fn dispatch<L: Layer>(slot: usize, arguments: &mut [u64], forward: Forward) -> u64 {
    // SAFETY: the caller's promise.
    let mut call = unsafe { Call::new(&ENTRY_POINTS[slot], arguments, forward) };
    if !FINISHED.load(Ordering::Relaxed) {
        // A fault in the layer must not cost the application its call. The panic has been printed.
        let _ = catch_unwind(AssertUnwindSafe(|| L::intercept(&mut call)));
    }
    call.forward();
    call.result()
}

macro_rules! own_table {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        /// Fills the slots that `next` fills.
        fn own_table<L: Layer>(next: &Dispatch) -> Dispatch {
            Dispatch {$($name: next.$name.and({
                unsafe fn forward(words: &[u64]) -> u64 {
                    let (&[$($arg),*], Some(function)) = (words, self::next().$name) else {
                        unreachable!("`entry` passes one word an argument, and exists only if the next table has it");
                    };
                    // SAFETY: the words were made from these types, and `Call` keeps the entry point's contract.
                    to_word(unsafe { function($(from_word::<$type>($arg)),*) })
                }

                unsafe extern "C" fn entry<L: Layer>($($arg: $type),*) -> $result {
                    let slot = offset_of!(Dispatch, $name) / SLOT_SIZE;
                    // SAFETY: the application keeps the entry point's contract, and results are integers or pointers.
                    unsafe { from_word::<$result>(dispatch::<L>(slot, &mut [$(to_word($arg)),*], forward)) }
                }

                Some(entry::<L> as _)
            }),)*}
        }
    };
}

for_each_entry_point!(own_table);

/// `clGetLayerInfo`.
///
/// # Safety
/// `value` is null or has `room` bytes, and `size` is null or writable.
pub unsafe fn describe<L: Layer>(name: u32, room: usize, value: *mut u8, size: *mut usize) -> cl_int {
    let answer = match name {
        CL_LAYER_API_VERSION => CL_LAYER_API_VERSION_100.to_ne_bytes().to_vec(),
        CL_LAYER_NAME => [L::NAME.as_bytes(), b"\0"].concat(),
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the caller's promise.
    unsafe { reply(&answer, room, value, size) }
}

/// `clInitLayerWithProperties`. The loader's table may be shorter or longer than this layer's.
///
/// # Safety
/// Each pointer is null or valid, `target` for `entries` slots.
pub unsafe fn initialise<L: Layer>(
    entries: u32,
    target: *const Dispatch,
    entries_ret: *mut u32,
    table_ret: *mut *const Dispatch,
    properties: *const u64,
) -> cl_int {
    if target.is_null() || entries_ret.is_null() || table_ret.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: a list has at least its terminator.
    if unsafe { properties.as_ref() }.is_some_and(|&first| first != 0) {
        return CL_INVALID_PROPERTY;
    }
    let (mut next, entries) = (Dispatch::default(), Dispatch::NAMES.len().min(entries as usize));
    // SAFETY: both tables have at least `entries` slots.
    unsafe { (&raw mut next).cast::<u8>().copy_from(target.cast(), entries * SLOT_SIZE) };
    // A second loader in the process goes without: its calls must not end up in the first one's table.
    let Ok(tables) = TABLES.try_insert(Tables { next, own: own_table::<L>(&next) }) else {
        return CL_INVALID_OPERATION;
    };
    stay_in_environment();
    // SAFETY: neither is null, so both are writable.
    unsafe {
        entries_ret.write(entries as u32);
        table_ret.write(&tables.own);
    }
    CL_SUCCESS
}

/// ocl-icd cuts `OPENCL_LAYERS` at each colon as it reads it, so child processes would get only the first layer.
fn stay_in_environment() {
    let (Some(listed), Some(own)) = (env::var_os("OPENCL_LAYERS"), Place::of(&raw const TABLES as usize)) else {
        return;
    };
    if !env::split_paths(&listed).any(|path| path == own.file)
        && let Ok(mended) = env::join_paths(env::split_paths(&listed).chain([own.file]))
    {
        // SAFETY: the variable exists, so the C library only swaps one pointer and frees nothing that others may read.
        unsafe { env::set_var("OPENCL_LAYERS", mended) };
    }
}

/// Ends the layer's work. Later calls pass straight through.
pub extern "C" fn finish<L: Layer>() {
    if TABLES.get().is_some() && !FINISHED.swap(true, Ordering::Relaxed) {
        // The panic has been printed, and the process is ending.
        let _ = catch_unwind(L::finish);
    }
}
