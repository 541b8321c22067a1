//! Shared virtual memory. Any of the host's memory will do; an allocation only has a known size and some slack.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cl_api::*;
use parking_lot::RwLock;

use super::{Allocation, flags};
use crate::command::Place;
use crate::{Command, Context, HostAddress, Result, host, limits};

/// A context's allocations, by address.
#[derive(Default)]
pub struct SharedMemory(RwLock<BTreeMap<usize, Allocation>>);

impl SharedMemory {
    pub fn allocate(&self, flags: cl_svm_mem_flags, size: usize, alignment: usize) -> Result<usize> {
        let access = flags & (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
        flags::check(access)?;
        let grains = [0, CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS];
        ensure!(grains.contains(&(flags ^ access)), CL_INVALID_VALUE, "{flags:#x} are not flags for shared memory");
        let most = host::max_allocation();
        ensure!((1..=most).contains(&size), CL_INVALID_VALUE, "an allocation has 1 to {most} bytes, not {size}");
        let is_offered = alignment == 0 || alignment.is_power_of_two() && alignment <= limits::BASE_ALIGNMENT;
        ensure!(is_offered, CL_INVALID_VALUE, "the alignment {alignment} is not a power of two up to 128");
        let allocation = Allocation::new(size)?;
        let address = allocation.address;
        self.0.write().insert(address, allocation);
        Ok(address)
    }

    pub fn free(&self, address: usize) -> Result<()> {
        let allocation = self.0.write().remove(&address);
        ensure!(allocation.is_some() || address == 0, CL_INVALID_VALUE, "{address:#x} did not come from clSVMAlloc");
        Ok(())
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: usize) -> Option<Range<usize>> {
        let allocations = self.0.read();
        let (&start, allocation) = allocations.range(..=address).next_back()?;
        Some(start..start + allocation.size).filter(|range| range.contains(&address))
    }

    fn place(&self, address: HostAddress, size: usize) -> Result<Place> {
        let end = self.find(address.0).map_or(isize::MAX as usize, |allocation| allocation.end);
        ensure!(size <= end.saturating_sub(address.0), CL_INVALID_VALUE, "{size} bytes run past the allocation's end");
        Ok(Place::in_host(address, [0; 2]))
    }
}

impl Command {
    pub fn copy_shared(context: &Context, from: HostAddress, to: HostAddress, size: usize) -> Result<Self> {
        ensure!(from.0.abs_diff(to.0) >= size, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let (from, to) = (context.shared_memory.place(from, size)?, context.shared_memory.place(to, size)?);
        Ok(Self::copy(CL_COMMAND_SVM_MEMCPY, from, to, [size, 1, 1]))
    }

    pub fn fill_shared(context: &Context, pattern: &[u8], to: HostAddress, size: usize) -> Result<Self> {
        let fill = Self::fill(CL_COMMAND_SVM_MEMFILL, pattern, context.shared_memory.place(to, size)?, [size, 1, 1])?;
        ensure!(
            to.0.is_multiple_of(pattern.len()),
            CL_INVALID_VALUE,
            "the address is not aligned to the pattern's size"
        );
        Ok(fill)
    }

    pub fn map_shared(context: &Context, access: cl_map_flags, address: HostAddress, size: usize) -> Result<Self> {
        flags::check_map(access)?;
        ensure!(size > 0, CL_INVALID_VALUE, "the region to map is empty");
        context.shared_memory.place(address, size)?;
        Ok(Self::ordering(CL_COMMAND_SVM_MAP))
    }

    pub fn unmap_shared() -> Self {
        Self::ordering(CL_COMMAND_SVM_UNMAP)
    }

    pub fn migrate_shared(
        context: &Context,
        ranges: &[(HostAddress, usize)],
        flags: cl_mem_migration_flags,
    ) -> Result<Self> {
        ensure!(!ranges.is_empty(), CL_INVALID_VALUE, "there is nothing to migrate");
        flags::check_migration(flags)?;
        ranges.iter().try_for_each(|&(address, size)| context.shared_memory.place(address, size).map(drop))?;
        Ok(Self::ordering(CL_COMMAND_SVM_MIGRATE_MEM))
    }

    pub fn free_shared(context: &Arc<Context>, addresses: Vec<usize>) -> Self {
        let context = context.clone();
        Self::free_shared_by(move || {
            for error in addresses.into_iter().filter_map(|address| context.shared_memory.free(address).err()) {
                context.report(&error);
            }
        })
    }

    pub fn free_shared_by(function: impl FnOnce() + Send + 'static) -> Self {
        Self::call(CL_COMMAND_SVM_FREE, Vec::new(), function)
    }
}
