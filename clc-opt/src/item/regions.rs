//! Cuts a kernel at its barriers. A region is all the code that can run from one barrier to the next, and the
//! whole group finishes a region before any of it starts another.
//!
//! Where every barrier is under control that the group agrees on, the group has one next region. Otherwise each
//! work-item notes its own, and a region runs for those that are waiting for it, so one that has returned
//! simply takes no further part.

use clc_ir::cfg::{Cfg, LoopId, Loops};
use clc_ir::ssa::{Ssa, Variable};
use clc_ir::{Access, Binary, BlockId, Builder, Cond, Convert, Edge, Function, Op, Scalar, Space, Type};
use clc_ir::{Value, Values, Width};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::bounds::Bounds;
use super::context::{Cell, Context};
use super::cuts;
use super::grid::Grid;
use super::pointers::SOURCE_ALIGN;
use super::{Body, Input, Parameter, Parameters, Scratch};
use crate::scalar;
use crate::vector::analysis::{Among, Analysis};
use crate::vector::order::{Order, definitions};

pub struct Region {
    pub body: Body,
    /// The regions that may follow.
    pub next: Vec<usize>,
    /// Whether a work-item may return.
    pub returns: bool,
}

/// How regions tell the code that runs them what comes next. The offsets are in scratch.
#[derive(Clone, Copy)]
pub enum Schedule {
    /// An `I32` that a region sets to the number of the next, or leaves alone if it returns.
    Together { next: u32 },
    /// An `I32` for each region, which is set when some work-item waits for it.
    Apart { wanted: u32 },
}

pub fn split(mut body: Body, grid: &Grid, scratch: &mut Scratch) -> (Vec<Region>, Schedule) {
    let mut starts = cuts::at_barriers(&mut body.function);
    if starts.len() == 1 {
        return (vec![Region { body, next: Vec::new(), returns: true }], Schedule::Together { next: 0 });
    }
    let analyse = |body: &mut Body| {
        let order = Order::new(&mut body.function);
        (Analysis::new(body, &order, &Bounds::new(body, &order.blocks), Among::Group, None), order)
    };
    let (mut analysis, mut order) = analyse(&mut body);
    if cuts::share_inductions(&mut body.function, &order, &analysis, &starts) {
        (analysis, order) = analyse(&mut body);
    }
    let apart = starts.iter().any(|&start| analysis.steps[order.positions[start] as usize].partial);
    cuts::at_crowded_joins(&mut body.function, &order, &analysis, &mut starts);

    let function = &body.function;
    let cfg = Cfg::new(function);
    starts.sort_by_key(|&start| cfg.position(start));
    let context = Context::new(function, &cfg, &starts, &analysis);
    let control = scratch.reserve(4 * starts.len() as u64, 4) as u32;
    let schedule = if apart { Schedule::Apart { wanted: control } } else { Schedule::Together { next: control } };
    let whole = Whole {
        function,
        inputs: body.parameters.iter(function).collect(),
        loops: Loops::new(function, &cfg),
        homes: definitions(function, &cfg.order),
        regions: starts.iter().copied().zip(0..).collect(),
        layout: Layout::new(&context, grid, apart, scratch),
        context: &context,
        grid,
        schedule,
    };
    let mut local = SecondaryMap::with_capacity(function.values.len());
    let regions =
        starts.iter().enumerate().map(|(number, &start)| Copier::new(&whole, &mut local).region(number, start));
    (regions.collect(), schedule)
}

/// Where the cells are in scratch. Wide cells come first.
struct Layout {
    shared: u32,
    shared_wide_bytes: u32,
    own: u32,
    own_wide_bytes: u32,
    own_bytes: u32,
    /// Holds the region that a work-item is waiting for.
    state: Cell,
}

impl Layout {
    fn new(context: &Context, grid: &Grid, apart: bool, scratch: &mut Scratch) -> Self {
        let (shared_wide_bytes, own_wide_bytes) = (8 * context.cell_count(true, 8), 8 * context.cell_count(false, 8));
        let state = Cell { shared: false, size: 4, number: context.cell_count(false, 4) };
        let own_bytes = own_wide_bytes + 4 * (state.number + u32::from(apart));
        let shared = scratch.reserve((shared_wide_bytes + 4 * context.cell_count(true, 4)).into(), 8) as u32;
        let own = scratch.reserve(u64::from(own_bytes) * grid.homes(0), 8) as u32;
        Self { shared, shared_wide_bytes, own, own_wide_bytes, own_bytes, state }
    }

    /// For a shared cell, the offset in scratch; for another, among the bytes of one work-item.
    fn offset(&self, cell: Cell) -> u32 {
        let (start, wide_bytes) =
            if cell.shared { (self.shared, self.shared_wide_bytes) } else { (0, self.own_wide_bytes) };
        start + cell.number * cell.size + if cell.size == 4 { wide_bytes } else { 0 }
    }
}

struct Whole<'a> {
    function: &'a Function,
    inputs: FxHashMap<Value, Parameter>,
    loops: Loops,
    homes: SecondaryMap<Value, PackedOption<BlockId>>,
    regions: FxHashMap<BlockId, usize>,
    context: &'a Context,
    layout: Layout,
    grid: &'a Grid,
    schedule: Schedule,
}

/// A block, and how many of the loops around the region's start have not yet gone round. Keeping those first,
/// partial trips apart from later ones leaves each loop of the region with one entry.
type Place = (BlockId, usize);

struct Copier<'a> {
    whole: &'a Whole<'a>,
    b: Builder,
    parameters: Parameters,
    ssa: Ssa,
    variables: FxHashMap<Value, Variable>,
    /// The copy of each value of the block being copied.
    local: &'a mut SecondaryMap<Value, PackedOption<Value>>,
    /// The loops around the region's start, outermost first.
    around: SmallVec<LoopId, 4>,
    blocks: FxHashMap<Place, BlockId>,
    waiting: Vec<Place>,
    /// The blocks that leave for other regions.
    exits: Vec<(usize, BlockId)>,
    /// The address of this work-item's first narrow cell, and of its first wide one.
    own_cells: [Value; 2],
}

impl<'a> Copier<'a> {
    fn new(whole: &'a Whole<'a>, local: &'a mut SecondaryMap<Value, PackedOption<Value>>) -> Self {
        let mut b = Builder::new(Function::new(whole.function.name.clone(), &[], &[]));
        let mut parameters = Parameters::default();
        let home = whole.grid.home(&mut b, &mut parameters);
        let scratch = parameters.get(&mut b, Input::Scratch, Type::I64);
        let own_cells = [4, 8].map(|size| {
            let block = b.binary_with(Binary::Mul, home.first, whole.layout.own_bytes.into());
            let lane = b.binary_with(Binary::Mul, home.lane, size);
            let offset = b.binary(Binary::Add, block, lane);
            let offset = b.convert(Convert::SExt, Scalar::I64, offset);
            b.binary(Binary::PtrAdd, scratch, offset)
        });
        let (ssa, variables, around, blocks, waiting, exits) = Default::default();
        Self { whole, b, parameters, ssa, variables, local, around, blocks, waiting, exits, own_cells }
    }

    fn region(mut self, number: usize, start: BlockId) -> Region {
        let Whole { function, loops, .. } = self.whole;
        self.around = std::iter::successors(loops.innermost(start), |&id| loops.parent(id)).collect();
        self.around.reverse();
        self.enter(number);
        let first = self.block((start, self.around.len()));
        self.b.jump(first, &[]);

        let mut returns = false;
        let mut copied = Vec::new();
        while let Some(place) = self.waiting.pop() {
            self.copy_block(place);
            returns |= function[place.0].terminator.edges().is_empty();
            copied.push((place.0, self.b.block));
        }
        let next: Vec<usize> = self.exits.iter().map(|&(region, _)| region).collect();
        for (region, block) in std::mem::take(&mut self.exits) {
            self.b.block = block;
            self.leave(region, returns || next.len() > 1);
        }
        self.publish(&copied);
        self.ssa.finish(&mut self.b.function);
        scalar::clean(&mut self.b.function);
        let mut body = Body { function: self.b.function, parameters: self.parameters };
        cuts::shorten_cell_traffic(&mut body);
        Region { body, next, returns }
    }

    /// Brings back the values that the region starts with.
    fn enter(&mut self, number: usize) {
        let Whole { function, context, layout, schedule, .. } = self.whole;
        if let Schedule::Apart { .. } = schedule {
            if number > 0 {
                let state = self.load(layout.state, Type::I32);
                let this = self.b.constant(Type::I32, number as u64);
                let (here, elsewhere) = (self.b.function.add_block(), self.b.function.add_block());
                let is_here = self.b.compare(Cond::Eq, state, this);
                self.b.branch(is_here, here, elsewhere);
                self.b.block = here;
            }
            let nowhere = self.b.constant(Type::I32, 0);
            self.store(layout.state, nowhere);
        }
        for &value in &context.carried[number].stored {
            let loaded = self.load(context.cells[&value], function.ty(value));
            self.define(value, loaded);
        }
        for &value in &context.carried[number].recomputed {
            let copy = self.copy_inst(value, None);
            self.define(value, copy);
        }
    }

    fn leave(&mut self, region: usize, must_tell: bool) {
        let Whole { context, layout, schedule, .. } = self.whole;
        for &value in &context.carried[region].stored {
            let current = self.read(value, None);
            self.store(context.cells[&value], current);
        }
        let number = self.b.constant(Type::I32, region as u64);
        match *schedule {
            Schedule::Together { next } if must_tell => self.store_shared(next, number),
            Schedule::Together { .. } => {}
            Schedule::Apart { wanted } => {
                self.store(layout.state, number);
                self.store_shared(wanted + 4 * region as u32, number);
            }
        }
    }

    fn own_cell(&self, cell: Cell) -> (Access, Value) {
        let offset = self.whole.layout.own + self.whole.layout.offset(cell) * self.whole.grid.lanes();
        (cell_access(offset), self.own_cells[usize::from(cell.size == 8)])
    }

    fn load(&mut self, cell: Cell, ty: Type) -> Value {
        let stored = if ty == Type::BOOL { Type::I32 } else { ty };
        let value = if cell.shared {
            self.parameters.get(&mut self.b, Input::Saved(self.whole.layout.offset(cell)), stored)
        } else {
            let (access, address) = self.own_cell(cell);
            self.b.load(access, stored, address)
        };
        let zero = self.b.constant(Type::I32, 0);
        if ty == Type::BOOL { self.b.compare(Cond::Ne, value, zero) } else { value }
    }

    fn store(&mut self, cell: Cell, value: Value) {
        let value =
            if self.b.ty(value) == Type::BOOL { self.b.convert(Convert::ZExt, Scalar::I32, value) } else { value };
        if cell.shared {
            return self.store_shared(self.whole.layout.offset(cell), value);
        }
        let (access, address) = self.own_cell(cell);
        self.b.store(access, address, value);
    }

    fn store_shared(&mut self, offset: u32, value: Value) {
        let scratch = self.parameters.get(&mut self.b, Input::Scratch, Type::I64);
        self.b.store(cell_access(offset), scratch, value);
    }

    fn variable(&mut self, value: Value) -> Variable {
        *self.variables.entry(value).or_insert_with(|| self.ssa.declare(self.whole.function.ty(value)))
    }

    fn define(&mut self, value: Value, copy: Value) {
        let variable = self.variable(value);
        self.ssa.set(self.b.block, variable, copy);
    }

    /// Assigns the variables that other blocks turned out to read. Each copy of a block lists its values in
    /// the original's order.
    fn publish(&mut self, copied: &[(BlockId, BlockId)]) {
        for &(original, copy) in copied {
            let (original, block) = (&self.whole.function[original], &self.b.function[copy]);
            let params = original.params.iter().zip(&block.params);
            for (value, &copied) in params.chain(original.insts.iter().zip(&block.insts)) {
                if let Some(&variable) = self.variables.get(value) {
                    self.ssa.set(copy, variable, copied);
                }
            }
        }
    }

    /// The value as seen from a copy of `block`.
    fn read(&mut self, value: Value, block: Option<BlockId>) -> Value {
        let inst = &self.whole.function[value];
        if let Op::Const(bits) = inst.op {
            return self.b.constant(inst.ty, bits);
        }
        if let Some(parameter) = self.whole.inputs.get(&value) {
            return self.parameters.bounded(&mut self.b, parameter.input, inst.ty, parameter.bound);
        }
        if self.whole.homes[value].expand() == block {
            return self.local[value].unwrap();
        }
        let variable = self.variable(value);
        self.ssa.get(&mut self.b.function, self.b.block, variable)
    }

    fn copy_inst(&mut self, value: Value, block: Option<BlockId>) -> Value {
        let inst = &self.whole.function[value];
        let args: Values = inst.args.iter().map(|&arg| self.read(arg, block)).collect();
        self.b.location = inst.location;
        self.b.inst(inst.op, inst.ty, &args)
    }

    fn block(&mut self, place: Place) -> BlockId {
        *self.blocks.entry(place).or_insert_with(|| {
            let (original, block) = (&self.whole.function[place.0], self.b.function.add_block());
            self.b.function.blocks[block].cold = original.cold;
            // The entry's parameters are inputs, which `read` finds for itself.
            for &param in &original.params {
                self.b.function.add_param(block, self.whole.function.ty(param));
            }
            if place.0 == Function::ENTRY {
                self.b.function.blocks[block].params.clear();
            }
            self.waiting.push(place);
            block
        })
    }

    fn copy_block(&mut self, place @ (block, first_trips): Place) {
        let original = &self.whole.function[block];
        self.b.block = self.blocks[&place];
        for (&param, &copy) in original.params.iter().zip(&self.b.function[self.b.block].params) {
            self.local[param] = copy.into();
        }
        for &value in &original.insts {
            self.local[value] = self.copy_inst(value, Some(block)).into();
        }
        let mut terminator = original.terminator.clone();
        terminator.map_uses(|used| self.read(used, Some(block)));
        for edge in terminator.edges_mut() {
            *edge = Edge { to: self.target(edge.to, first_trips), args: std::mem::take(&mut edge.args) };
        }
        self.b.terminate(terminator);
    }

    fn target(&mut self, to: BlockId, first_trips: usize) -> BlockId {
        if let Some(&region) = self.whole.regions.get(&to) {
            if self.exits.iter().all(|&(known, _)| known != region) {
                self.exits.push((region, self.b.function.add_block()));
            }
            return self
                .exits
                .iter()
                .find(|&&(known, _)| known == region)
                .map(|&(_, block)| block)
                .expect("it was just added");
        }
        let loops = &self.whole.loops;
        let still_first = |&&id: &&LoopId| loops.contains(id, to) && loops.header(id) != to;
        self.block((to, self.around[..first_trips].iter().take_while(still_first).count()))
    }
}

/// No access in the source looks like this, since none is aligned beyond [`SOURCE_ALIGN`] by now.
pub fn cell_access(offset: u32) -> Access {
    Access { offset: offset as i32, ..Access::new(Space::Private, Width::Full, 2 * SOURCE_ALIGN) }
}
