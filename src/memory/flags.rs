//! The rules for `cl_mem_flags`.

use cl_api::*;

use crate::{HostAddress, Result};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const STORAGE: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub fn check(flags: cl_mem_flags) -> Result<()> {
    ensure!(flags & !(KERNEL_ACCESS | HOST_ACCESS | STORAGE) == 0, CL_INVALID_VALUE, "{flags:#x} has unknown flags");
    let at_most_one = |group: cl_mem_flags| (flags & group).count_ones() <= 1;
    let agree = at_most_one(KERNEL_ACCESS)
        && at_most_one(HOST_ACCESS)
        && (flags & CL_MEM_USE_HOST_PTR == 0 || at_most_one(STORAGE));
    ensure!(agree, CL_INVALID_VALUE, "the memory flags {flags:#x} contradict each other");
    Ok(())
}

pub fn check_host_pointer(flags: cl_mem_flags, host: Option<HostAddress>) -> Result<()> {
    let wanted = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    let rule = "a host pointer goes with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, and only with them";
    ensure!(wanted == host.is_some(), CL_INVALID_HOST_PTR, "{rule}");
    Ok(())
}

/// The flags of a sub-buffer, or of an image that shares another object's storage.
pub fn inherit(flags: cl_mem_flags, parent: cl_mem_flags) -> Result<cl_mem_flags> {
    check(flags)?;
    ensure!(flags & STORAGE == 0, CL_INVALID_VALUE, "an object made from another cannot have host-pointer flags");
    let narrow = |group, widest, narrowest| match (flags & group, parent & group) {
        (0, inherited) => Ok(inherited),
        (own, inherited) if own == inherited || own == narrowest || inherited == 0 || inherited == widest => Ok(own),
        _ => Err(error!(CL_INVALID_VALUE, "the flags {flags:#x} allow more than the parent's, {parent:#x}")),
    };
    Ok(narrow(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)? | narrow(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)? | parent & STORAGE)
}

/// Fails unless the host may use an object with `flags` as the `cl_map_flags` in `access` say.
pub fn check_host_access(flags: cl_mem_flags, access: cl_map_flags) -> Result<()> {
    let reads = access & CL_MAP_READ != 0 && flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) != 0;
    ensure!(!reads, CL_INVALID_OPERATION, "the memory object's flags forbid the host to read it");
    let writes = access & !CL_MAP_READ != 0 && flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) != 0;
    ensure!(!writes, CL_INVALID_OPERATION, "the memory object's flags forbid the host to write it");
    Ok(())
}

pub fn check_map(access: cl_map_flags) -> Result<()> {
    let is_valid = access & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || access == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(is_valid, CL_INVALID_VALUE, "{access:#x} are not valid map flags");
    Ok(())
}

pub fn check_migration(flags: cl_mem_migration_flags) -> Result<()> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} are not migration flags");
    Ok(())
}
