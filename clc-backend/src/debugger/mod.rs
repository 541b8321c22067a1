//! Tells gdb and lldb about compiled code, through their JIT interface.
//!
//! A debugger keeps a breakpoint on [`__jit_debug_register_code`], and there reads a small object file
//! that names the code, maps it to source lines and describes its frame.

mod dwarf;
mod elf;

use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use clc_ir::Location;

/// What a code generator knows about its code.
#[derive(Debug)]
pub(crate) struct Description {
    /// By rising offset: where the code from there on came from.
    pub lines: Vec<(usize, Location)>,
    pub frame: Frame,
}

/// How to find the caller once the prologue has run.
#[derive(Debug)]
pub(crate) enum Frame {
    /// The frame pointer points to the caller's, and the return address follows it.
    Linked,
    /// These x86 registers were pushed, by their numbers in instructions. If the stack pointer was then
    /// `moved`, it points to its own earlier value.
    Pushed { registers: Vec<u8>, moved: bool },
}

#[repr(C)]
#[derive(Debug)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

/// Guards the descriptor and every entry.
static LIST: Mutex<()> = Mutex::new(());

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor = Descriptor { version: 1, action: 0, relevant: null_mut(), first: null_mut() };

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const DESCRIPTOR);
}

/// Known to debuggers for as long as it lives.
#[derive(Debug)]
pub(crate) struct Registration {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under `LIST`.
unsafe impl Send for Registration {}
// SAFETY: it has no methods.
unsafe impl Sync for Registration {}

impl Registration {
    /// `files` has a path for each file that locations refer to.
    pub fn new(name: &str, code: &[u8], description: &Description, files: &[String]) -> Self {
        let object = elf::object(name, code, &dwarf::sections(name, code, description, files));
        let entry =
            Entry { next: null_mut(), previous: null_mut(), object: object.as_ptr(), size: object.len() as u64 };
        let entry = Box::into_raw(Box::new(entry));
        let _alone = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and an entry is live for as long as it is in the list.
        unsafe {
            (*entry).next = DESCRIPTOR.first;
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
        }
        __jit_debug_register_code();
        Self { entry, _object: object }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _alone = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and the entry, which came from a box, is freed after it has left the list.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (self.entry, UNREGISTER);
            __jit_debug_register_code();
            drop(Box::from_raw(self.entry));
        }
    }
}
