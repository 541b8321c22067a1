//! Where the objects of one watched launch are.

use std::sync::Arc;

use clc_ir::abi::{DataLayout, frame};
use clc_ir::{Module, Space};
use clc_opt::check::ObjectKind;

use super::Watched;
use super::shadow::Cells;
use super::worker::Worker;
use crate::{Arg, Range, Result};

/// What the runtime knows of a buffer argument beyond its address and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    ReadWrite,
    ReadOnly,
    /// It points somewhere into a larger allocation.
    Unbounded,
}

/// The start of a local object is known only to the thread that runs a group, and that of a slot counts as zero.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub start: u64,
    pub size: u64,
    pub permission: Permission,
    /// For memory that the launch may write.
    pub shadow: Option<Shadowing>,
}

/// The byte at `offset` has cell `(offset + skipped) >> shift` of shadow `index`.
#[derive(Clone, Copy)]
pub(super) struct Shadowing {
    pub index: usize,
    pub skipped: u64,
    pub shift: u32,
}

pub(crate) struct Launch {
    pub(super) watched: Arc<Watched>,
    pub(super) range: Range,
    pub(super) extents: Vec<Extent>,
    pub(super) shadows: Vec<Cells>,
}

impl Launch {
    /// `words` is the frame of the launch without checks.
    pub fn new(watched: Arc<Watched>, range: &Range, args: &[Arg<'_>], words: &[u64]) -> Result<Self> {
        let mut launch = Self { watched: watched.clone(), range: *range, extents: Vec::new(), shadows: Vec::new() };
        let Some(checks) = &watched.checks else { return Ok(launch) };
        let (objects, variables) = (&checks.layout.objects, DataLayout::new(watched.compiled.module()));
        for object in objects {
            let (start, size) = match object.kind {
                ObjectKind::Arg(index) => match args[index as usize] {
                    Arg::Memory { address: 0, .. } => (0, Some(0)),
                    Arg::Memory { address, size } => (address, size),
                    Arg::Local(size) => (0, Some(size)),
                    _ => (words[frame::ARGS + index as usize], object.size),
                },
                ObjectKind::Variable(id) if object.space != Space::Local => {
                    (words[frame::DATA] + variables.offsets[id], object.size)
                }
                ObjectKind::Variable(_) | ObjectKind::Slot => (0, object.size),
            };
            let permission = match size {
                None => Permission::Unbounded,
                Some(_) if object.space == Space::Constant => Permission::ReadOnly,
                Some(_) => Permission::ReadWrite,
            };
            launch.extents.push(Extent { start, size: size.unwrap_or(0), permission, shadow: None });
        }

        // Arguments that overlap share a shadow.
        let mut shared: Vec<usize> = (0..objects.len()).filter(|&index| launch.extents[index].start != 0).collect();
        shared.sort_unstable_by_key(|&index| launch.extents[index].start);
        while let Some(&first) = shared.first() {
            let (start, mut end) = (launch.extents[first].start, u64::MAX);
            let overlaps = |&&index: &&usize| {
                let Extent { start: own, size, .. } = launch.extents[index];
                let inside = own < end;
                end = if index == first {
                    own + size
                } else if inside {
                    end.max(own + size)
                } else {
                    end
                };
                inside
            };
            let count = shared.iter().take_while(overlaps).count();
            let run: Vec<usize> = shared.drain(..count).collect();
            if !checks.layout.has_locks && run.iter().any(|&index| objects[index].is_written) {
                let edges = run
                    .iter()
                    .map(|&index| u64::from(objects[index].cell_bytes) | (launch.extents[index].start - start));
                let shift = edges.fold(0, |all, edge| all | edge).trailing_zeros();
                for index in run {
                    let extent = &mut launch.extents[index];
                    extent.shadow =
                        Some(Shadowing { index: launch.shadows.len(), skipped: extent.start - start, shift });
                }
                launch.shadows.push(Cells::new(((end - start) >> shift) + 1)?);
            }
        }
        Ok(launch)
    }

    pub fn module(&self) -> &Module {
        self.watched.compiled.module()
    }

    pub fn set_permission(&mut self, arg: usize, permission: Permission) {
        let objects = self.watched.checks.iter().flat_map(|checks| &checks.layout.objects);
        for (_, extent) in
            objects.zip(&mut self.extents).filter(|(object, _)| object.kind == ObjectKind::Arg(arg as u32))
        {
            extent.permission = permission;
        }
    }

    pub fn forget_accesses(&self) {
        self.shadows.iter().for_each(Cells::clear);
    }

    /// Lends `run` a frame for the instrumented kernel, made from the plain one, for this thread alone.
    pub fn with_frame<T>(&self, plain: &[u64], run: impl FnOnce(&[u64]) -> T) -> T {
        let result = match &self.watched.checks {
            Some(checks) => Worker::new(self, checks, plain).serve(run),
            None => run(plain),
        };
        if let Some(coverage) = &self.watched.coverage {
            coverage.flush();
        }
        result
    }
}
