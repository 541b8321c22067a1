//! The passes, in order.

use clc_ir::abi::{ImageDescriptor, MAX_GROUP_SIZE, frame};
use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Function, Kernel, MathFlags, Module, Op, ParamKind, Query, Type, Value, VectorUnit, Width};

use crate::item::grid::{Grid, Space};
use crate::item::{Input, Scratch, inputs, pointers, regions, tallies};
use crate::scalar::{self, TooLarge};
use crate::tasks::{Driver, Stage};
use crate::vector::choice::{Advice, Chooser};
use crate::vector::{self, Prepared};
use crate::{ArgWord, Constants, KnownArg, Lanes, SMALL_LIMIT, Style, Tasks, Variant};

/// With more private memory than this, a vector of work-items would overflow the cache.
const VECTOR_PRIVATE_LIMIT: u64 = 1 << 20;

pub fn lower(module: &Module, kernel: &Kernel, variant: &Variant, unit: VectorUnit) -> Result<Tasks, TooLarge> {
    let mut advice = Advice::default();
    let mut function = optimised(module, kernel, variant, &mut advice)?;
    let mut ops = function.blocks.values().flat_map(|block| &block.insts).map(|&value| function[value].op);
    let sub_groups = ops.any(Op::is_sub_group);
    let private_bytes = function.slots.values().fold(0u64, |sum, slot| sum.saturating_add(slot.size));
    let lanes = if private_bytes > VECTOR_PRIVATE_LIMIT && !sub_groups { 1 } else { unit.lanes.into() };
    let mut grid =
        Grid::new(variant, crate::usage(module, kernel).cooperates, sub_groups.then(|| kernel.sub_group_size()), lanes);

    // A few work-items may do better in one vector than spread over the cores.
    if matches!(grid.space, Space::Range(_)) && grid.lanes() < lanes && variant.constants.global_size[0] >= Some(4) {
        advice.alternatives.push(Style { lanes: Lanes::Many, ..variant.style });
    }

    let mut scratch = Scratch { used: vector::SPILL_BYTES };
    let tallies = tallies::claim(&mut function, scalar::Origin { module, kernel }, variant, &mut scratch);
    let source = inputs::Source { module, kernel, variant, grid: &grid, tallies: &tallies };
    let (body, roots) = inputs::lower(function, &source, &mut scratch);
    let (mut body, private) = pointers::lower(body, &roots, &grid, &mut scratch);
    scalar::clean(&mut body.function);
    scratch.reserve(private.item_bytes.saturating_mul(grid.homes(0)), 1);
    let (regions, schedule) = regions::split(body, &grid, &mut scratch);

    let may_copy = !variant.for_debugging;
    let stage = |region: regions::Region| {
        let prepared = Prepared::new(region.body);
        let mut chooser =
            Chooser { unit, style: variant.style, private_bytes: private.item_bytes, may_copy, advice: &mut advice };
        grid = chooser.direction(&prepared, &grid, lanes);
        let (prepared, choice) = chooser.choose(prepared, &grid);
        Stage { prepared, choice, next: region.next, returns: region.returns }
    };
    let mut stages: Vec<Stage> = regions.into_iter().map(stage).collect();
    let width = stages.iter().map(|stage| stage.choice.main.tile.width() as u32).max().unwrap_or(1);
    let tile = matches!(grid.space, Space::Range(_)).then_some(stages[0].choice.main.tile.size);
    if tile.is_some() {
        scratch.used = scratch.used.saturating_add(private.item_bytes.saturating_mul(width.into()));
    }
    let repeats = stages.iter().enumerate().any(|(number, stage)| stage.next.iter().any(|&next| next <= number));
    let item_cost = stages.iter().map(|stage| stage.choice.cycles).sum::<Option<f32>>().filter(|_| !repeats);

    let is_table = |&&(ArgWord { arg, .. }, bytes): &&(ArgWord, u64)| {
        bytes > 0 && matches!(kernel.params[arg as usize].kind, ParamKind::Buffer(_))
    };
    let tables = variant.constants.words.iter().filter(is_table);
    let tables: Vec<_> = tables.map(|&(word, bytes)| (Input::Word(frame::ARGS + word.arg as usize), bytes)).collect();
    let Advice { mut remarks, alternatives } = advice;
    let mut function =
        Driver::new(&kernel.name, &grid, unit, may_copy, &tables, &mut remarks).build(&mut stages, schedule);
    crate::regroup::run(&mut function, unit);
    scalar::finish(&mut function);
    if stages.iter().any(|stage| stage.choice.main.tile.width() == 1) && crate::pack::run(&mut function, unit.lanes) {
        scalar::finish(&mut function);
    }
    let mut cfg = Cfg::new(&function);
    let mut loops = Loops::new(&function, &cfg);
    // Beyond the cache, memory is the limit, and the back end looks for stores to stream by their bases.
    if variant.uncached == 0 && crate::strides::run(&mut function, &cfg, &loops) {
        scalar::sweep(&mut function, &cfg);
    }
    if crate::short_circuit::run(&mut function, &cfg) {
        cfg = Cfg::new(&function);
        loops = Loops::new(&function, &cfg);
        scalar::sweep(&mut function, &cfg);
    }
    crate::sink::run(&mut function, &cfg, &loops);
    remarks.sort_unstable();
    remarks.dedup();
    // Offsets into scratch are 32 bits, so more than that must fail to be allocated.
    let scratch_bytes = if scratch.used < SMALL_LIMIT / 2 { scratch.used } else { 1 << 60 };
    Ok(Tasks { function, tile, scratch_bytes, item_cost, width, remarks, alternatives, tallies })
}

fn optimised(module: &Module, kernel: &Kernel, variant: &Variant, advice: &mut Advice) -> Result<Function, TooLarge> {
    let mut kernel = kernel.clone();
    kernel.params.iter_mut().for_each(|param| param.is_restrict |= variant.buffers_apart);
    // Relaxed maths rounds differently with constants, so it is done before they are seen.
    let strict = MathFlags { denormals_are_zero: kernel.math.denormals_are_zero, ..MathFlags::default() };
    let defers = kernel.math != strict && (variant.constants != Constants::default() || variant.style.unrolled);
    let constant = |function: &Function, op, ty, args: &[Value]| constant(&kernel, variant, function, op, ty, args);
    let mut function = scalar::inline_kernel(module, &kernel, &|function, op, ty, args| {
        known(variant, function, op, args).or_else(|| constant(function, op, ty, args).filter(|_| !defers))
    })?;
    drop_private_volatile(&mut function);
    let optimize = |function: &mut Function, kernel: &Kernel, sizes: [Option<u64>; 3], unrolled| {
        let limits = |query, d: usize| most(variant, sizes[d], query, d);
        scalar::optimize(function, module, kernel, scalar::Launch { limits: Some(&limits), unrolled })
    };
    let mut last = kernel.clone();
    if defers {
        optimize(&mut function, &kernel, [None; 3], false);
        scalar::substitute(&mut function, &constant);
        last.math = strict;
    }
    if optimize(&mut function, &last, variant.constants.global_size, variant.style.unrolled) {
        advice.alternatives.push(Style { unrolled: true, ..variant.style });
    }
    Ok(function)
}

/// Nothing else can see a work-item's own memory. Kernels mark it volatile only to steer GPU compilers.
fn drop_private_volatile(function: &mut Function) {
    for inst in function.values.values_mut() {
        if let Op::Load(access) | Op::Store(access) = &mut inst.op {
            access.volatile &= access.space != clc_ir::Space::Private;
        }
    }
}

/// The value of an instruction that the variant fixes.
fn known(variant: &Variant, function: &Function, op: Op, args: &[Value]) -> Option<u64> {
    let argument = |index: u32| variant.args.iter().find(|(known, _)| *known == index).map(|&(_, argument)| argument);
    match op {
        Op::WorkItem(Query::LocalSize | Query::EnqueuedLocalSize, d) => {
            Some(variant.local_size?[usize::from(d)].into())
        }
        Op::WorkItem(Query::LocalId, d) => (variant.local_size?[usize::from(d)] == 1).then_some(0),
        Op::WorkItem(Query::GlobalOffset, _) => variant.zero_offset.then_some(0),
        Op::Arg(index) => match argument(index)? {
            KnownArg::Word(word) => Some(word),
            KnownArg::Image(_) | KnownArg::SmallBuffer(_) => None,
        },
        Op::Load(access) => {
            let Op::Arg(index) = function[args[0]].op else { return None };
            let KnownArg::Image(format) = argument(index)? else { return None };
            let fields = [
                (std::mem::offset_of!(ImageDescriptor, channel_order), format.channel_order),
                (std::mem::offset_of!(ImageDescriptor, channel_type), format.channel_type),
                (std::mem::offset_of!(ImageDescriptor, pixel_size), format.pixel_size),
            ];
            fields.iter().find(|(offset, _)| *offset as i32 == access.offset).map(|&(_, value)| value.into())
        }
        _ => None,
    }
}

/// The value of an instruction that the variant's constants fix.
fn constant(kernel: &Kernel, variant: &Variant, function: &Function, op: Op, ty: Type, args: &[Value]) -> Option<u64> {
    let Constants { global_size, words } = &variant.constants;
    let word = |arg, word| words.iter().find(|known| known.0 == ArgWord { arg, word }).map(|known| known.1);
    let kind = |arg: u32| kernel.params[arg as usize].kind;
    match op {
        Op::WorkItem(Query::GlobalSize, d) => global_size[usize::from(d)],
        Op::WorkItem(Query::GroupCount, d) => {
            Some(global_size[usize::from(d)]? / u64::from(variant.local_size?[usize::from(d)]))
        }
        Op::Arg(arg) if matches!(kind(arg), ParamKind::Scalar { .. }) => word(arg, 0),
        Op::Load(access) if function.as_constant(args[1]) == Some(0) => {
            let (Op::Arg(arg), Ok(offset)) = (function[args[0]].op, u32::try_from(access.offset)) else { return None };
            let (skipped, width) = (8 * (offset % 8), 8 * access.width.bytes(ty.scalar));
            let top = word(arg, offset / 8).filter(|_| matches!(kind(arg), ParamKind::Bytes { .. }))?
                << 64u32.checked_sub(skipped + width)?;
            let is_signed = matches!(access.width, Width::S8 | Width::S16);
            Some(if is_signed { (top as i64 >> (64 - width)) as u64 } else { top >> (64 - width) })
        }
        _ => None,
    }
}

/// The most that a query can answer in dimension `d`.
fn most(variant: &Variant, global_size: Option<u64>, query: Query, d: usize) -> Option<u64> {
    let (global, local) =
        (global_size.or(variant.small.then_some(SMALL_LIMIT)), variant.local_size.map(|size| size[d].into()));
    match query {
        Query::GlobalId if variant.zero_offset => global?.checked_sub(1),
        Query::GlobalId | Query::GlobalOffset => variant.small.then_some(SMALL_LIMIT),
        Query::GlobalSize | Query::GroupCount => global,
        Query::GroupId => (global? / local.unwrap_or(1)).checked_sub(1),
        Query::LocalId => Some(local.unwrap_or(MAX_GROUP_SIZE) - 1),
        Query::LocalSize | Query::EnqueuedLocalSize => Some(MAX_GROUP_SIZE),
        Query::WorkDim => Some(3),
    }
}
