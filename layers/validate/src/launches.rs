//! Checks the objects that a kernel is launched with: that they are alive, and not mapped.

use std::collections::BTreeMap;
use std::ops::Range;

use brolga_layers::{Call, Object, next, query, query_text};
use cl_api::*;
use parking_lot::Mutex;

use crate::objects::{Identity, invalid};
use crate::report;
use crate::site::Site;

#[derive(Clone)]
struct Mapping {
    memory: u64,
    pointer: u64,
    /// Within the buffer that `memory` is or is part of.
    bytes: Range<u64>,
    for_writing: bool,
    site: Site,
}

/// For each kernel, its arguments that are objects.
static ARGUMENTS: Mutex<BTreeMap<u64, BTreeMap<u32, Identity>>> = Mutex::new(BTreeMap::new());

/// For each buffer that is not part of another, the mappings that no unmap has been enqueued for.
static MAPPINGS: Mutex<BTreeMap<u64, Vec<Mapping>>> = Mutex::new(BTreeMap::new());

pub fn check(call: &Call<'_>) -> Result<(), cl_int> {
    let kernel = call.get("kernel");
    let refuse_if_released = |index: u32, identity: &Identity, status| {
        let Some(fate) = identity.fate() else { return Ok(()) };
        report::error(call, "use after release", || format!("kernel argument {index} is {fate}"));
        Err(status)
    };
    if let Some(identity) = argument(call) {
        return refuse_if_released(call.get("arg_index") as u32, &identity, invalid(identity.handle.0));
    }
    let launches = matches!(call.entry.name, "clEnqueueNDRangeKernel" | "clEnqueueTask");
    if launches && Identity::of((Object::Kernel, kernel)).is_some_and(|kernel| kernel.fate().is_none()) {
        let arguments = ARGUMENTS.lock().get(&kernel).cloned().unwrap_or_default();
        for (index, identity) in arguments {
            refuse_if_released(index, &identity, CL_INVALID_KERNEL_ARGS)?;
            if let (Object::Memory, memory) = identity.handle {
                // SAFETY: the application has released neither.
                unsafe { check_mappings(call, kernel, index, memory) };
            }
        }
    }
    Ok(())
}

/// The object that this call makes a kernel's argument.
fn argument(call: &Call<'_>) -> Option<Identity> {
    let word = call.kernel_argument_word()?;
    // A released object's address may now be another kind's.
    let candidates = [Object::Memory, Object::Sampler].into_iter().filter_map(|object| Identity::of((object, word)));
    candidates.min_by_key(|identity| identity.fate().is_some())
}

/// # Safety
/// The kernel and the memory object are alive.
unsafe fn check_mappings(call: &Call<'_>, kernel: u64, index: u32, memory: u64) {
    if MAPPINGS.lock().is_empty() {
        return;
    }
    // SAFETY: the caller's promise.
    let (root, bytes) = unsafe { extent(memory) };
    let mappings = MAPPINGS.lock().get(&root).cloned().unwrap_or_default();
    let mut overlapping = mappings.iter().filter(|map| map.bytes.start < bytes.end && bytes.start < map.bytes.end);
    // SAFETY: the caller's promise.
    if let Some(mapping) = overlapping.find(|map| map.for_writing || unsafe { may_write(kernel, index, memory) }) {
        report::error(call, "kernel launched on mapped memory", || {
            // SAFETY: the caller's promise.
            let name = unsafe { query_text(next().clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME) };
            let state =
                if mapping.for_writing { "is mapped for writing" } else { "is writable, and mapped for reading" };
            format!("argument {index} of {} {state}\n  mapped by {}", name.unwrap_or_default(), mapping.site)
        });
    }
}

/// The buffer that an object is or is part of, and its bytes there.
///
/// # Safety
/// The object is alive.
unsafe fn extent(memory: u64) -> (u64, Range<u64>) {
    // SAFETY: the caller's promise, and an object keeps its parent alive.
    let ask = |object, name| unsafe { query::<u64>(next().clGetMemObjectInfo, object, name) }.unwrap_or(0);
    let (mut root, mut start) = (memory, 0);
    while let parent @ 1.. = ask(root, CL_MEM_ASSOCIATED_MEMOBJECT) {
        start += ask(root, CL_MEM_OFFSET);
        root = parent;
    }
    (root, start..start + ask(memory, CL_MEM_SIZE))
}

/// False where the driver keeps no information on the argument.
///
/// # Safety
/// The kernel and the memory object are alive.
unsafe fn may_write(kernel: u64, index: u32, memory: u64) -> bool {
    let ask = |name| {
        let (function, mut value) = (next().clGetKernelArgInfo?, 0u64);
        // SAFETY: the kernel is alive, and `value` has eight bytes.
        let status = unsafe { function(kernel as _, index, name, 8, (&raw mut value).cast(), std::ptr::null_mut()) };
        (status == CL_SUCCESS).then_some(value as u32)
    };
    // SAFETY: the object is alive.
    let flags = unsafe { query::<u64>(next().clGetMemObjectInfo, memory, CL_MEM_FLAGS) };
    flags.is_some_and(|flags| flags & CL_MEM_READ_ONLY == 0)
        && ask(CL_KERNEL_ARG_TYPE_QUALIFIER).is_some_and(|qualifiers| qualifiers & CL_KERNEL_ARG_TYPE_CONST == 0)
        && ask(CL_KERNEL_ARG_ACCESS_QUALIFIER) != Some(CL_KERNEL_ARG_ACCESS_READ_ONLY)
}

/// Notes what a call that has been passed down did.
pub fn record(call: &Call<'_>) {
    if !call.succeeded() {
        return;
    }
    for (object, address) in call.created() {
        if object == Object::Kernel {
            let mut kernels = ARGUMENTS.lock();
            let inherited = kernels.get(&call.get("source_kernel")).cloned().unwrap_or_default();
            kernels.insert(address, inherited);
        } else if object == Object::Memory {
            MAPPINGS.lock().remove(&address);
        }
    }
    match call.entry.name {
        "clSetKernelArg" | "clSetKernelArgSVMPointer" => {
            let (index, identity) = (call.get("arg_index") as u32, argument(call));
            let mut kernels = ARGUMENTS.lock();
            let arguments = kernels.entry(call.get("kernel")).or_default();
            arguments.remove(&index);
            arguments.extend(identity.map(|identity| (index, identity)));
        }
        "clEnqueueMapBuffer" | "clEnqueueMapImage" => {
            let memory = call.get("buffer") | call.get("image");
            // SAFETY: the driver has just accepted the object.
            let (root, mut bytes) = unsafe { extent(memory) };
            if call.get("buffer") != 0 {
                let start = bytes.start + call.get("offset");
                bytes = start..start + call.get("size");
            }
            let for_writing = call.get("map_flags") != CL_MAP_READ;
            let mapping = Mapping { memory, pointer: call.result(), bytes, for_writing, site: Site::of(call) };
            MAPPINGS.lock().entry(root).or_default().push(mapping);
        }
        "clEnqueueUnmapMemObject" => {
            let unmapped = (call.get("memobj"), call.get("mapped_ptr"));
            // SAFETY: the driver has just accepted the object.
            let (root, _) = unsafe { extent(unmapped.0) };
            let mut all = MAPPINGS.lock();
            let mappings = all.entry(root).or_default();
            if let Some(position) = mappings.iter().position(|map| (map.memory, map.pointer) == unmapped) {
                mappings.remove(position);
            }
            if mappings.is_empty() {
                all.remove(&root);
            }
        }
        _ => {}
    }
}
