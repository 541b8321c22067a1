//! Builds the function that runs tasks: the loops over tasks, over regions and over the tiles of a group.

use std::iter::repeat_n;

use clc_ir::abi::frame;
use clc_ir::{
    Access, Binary, BlockId, Builder, Cond, Edge, Function, Op, Scalar, Space, Type, Value, VectorUnit, Width,
};
use rustc_hash::FxHashMap;

use crate::Remark;
use crate::item::Input;
use crate::item::grid::{self, Grid};
use crate::item::inputs::{local_size, resize};
use crate::item::regions::{Schedule, cell_access};
use crate::vector::choice::{Choice, Plan};
use crate::vector::tile::Tile;
use crate::vector::{self, Entry, Parts, Prepared};

/// A region, ready to be emitted.
pub struct Stage {
    pub prepared: Prepared,
    pub choice: Choice,
    pub next: Vec<usize>,
    pub returns: bool,
}

pub struct Driver<'a> {
    b: Builder,
    grid: &'a Grid,
    unit: VectorUnit,
    may_copy: bool,
    tables: &'a [(Input, u64)],
    remarks: &'a mut Vec<Remark>,
    frame: Value,
    scratch: Value,
    /// What is the same for all tasks, loaded once at the top.
    fixed: FxHashMap<(Input, Type), Value>,
    /// The place of the current task.
    task: [Value; 3],
}

impl<'a> Driver<'a> {
    pub fn new(
        name: &str,
        grid: &'a Grid,
        unit: VectorUnit,
        may_copy: bool,
        tables: &'a [(Input, u64)],
        remarks: &'a mut Vec<Remark>,
    ) -> Self {
        let b = Builder::new(Function::new(name, &[Type::I64; 4], &[]));
        let [frame, scratch] = [0, 1].map(|n| b.function.params()[n]);
        Self { b, grid, unit, may_copy, tables, remarks, frame, scratch, fixed: FxHashMap::default(), task: [frame; 3] }
    }

    pub fn build(mut self, stages: &mut [Stage], schedule: Schedule) -> Function {
        let [first, end] = [2, 3].map(|n| self.b.function.params()[n]);
        // Consecutive tasks follow the direction of the vectors.
        let axes = if matches!(self.grid.space, grid::Space::Range(_)) { self.grid.axes() } else { [0, 1, 2] };
        let [columns, rows] = [0, 1].map(|n| self.fixed(Input::Word(frame::TASK_COUNT + axes[n]), Type::I64));
        let b = &mut self.b;
        let line = b.binary(Binary::UDiv, first, columns);
        let start = [
            b.binary(Binary::Sub, end, first),
            b.binary(Binary::URem, first, columns),
            b.binary(Binary::URem, line, rows),
            b.binary(Binary::UDiv, line, rows),
        ];
        let each_row = b.function.add_block();
        b.jump(each_row, &start);
        b.block = each_row;
        let [left, x, y, z] = start.map(|_| b.function.add_param(each_row, Type::I64));
        let rest_of_row = b.binary(Binary::Sub, columns, x);
        let count = b.binary(Binary::UMin, left, rest_of_row);
        let row_end = b.binary(Binary::Add, x, count);
        self.count_up(x, row_end, 1, |this, x| {
            axes.into_iter().zip([x, y, z]).for_each(|(d, place)| this.task[d] = place);
            match this.grid.space {
                grid::Space::Range(_) => this.range_tile(&mut stages[0]),
                _ => this.group(stages, schedule),
            }
        });

        let b = &mut self.b;
        let (left, zero) = (b.binary(Binary::Sub, left, count), b.constant(Type::I64, 0));
        let (next_y, next_z) = (b.binary_with(Binary::Add, y, 1), b.binary_with(Binary::Add, z, 1));
        let wraps = b.compare(Cond::Eq, next_y, rows);
        let next = [left, zero, b.select(wraps, zero, next_y), b.select(wraps, next_z, z)];
        let (more, done) = (b.compare(Cond::Ne, left, zero), b.function.add_block());
        b.branch(more, Edge { to: each_row, args: next.into() }, done);
        self.b.function
    }

    /// Runs `body` at least once.
    fn count_up(&mut self, from: Value, to: Value, step: u32, body: impl FnOnce(&mut Self, Value)) {
        if self.b.function.as_constant(to).is_some_and(|to| to <= step.into()) {
            return body(self, from);
        }
        let [header, done] = [(); 2].map(|()| self.b.function.add_block());
        let counter = self.b.function.add_param(header, self.b.function.ty(from));
        self.b.jump(header, &[from]);
        self.b.block = header;
        body(self, counter);
        let next = self.b.binary_with(Binary::Add, counter, step.into());
        let more = self.b.compare(Cond::ULt, next, to);
        self.b.branch(more, Edge { to: header, args: [next][..].into() }, done);
        self.b.block = done;
    }

    fn fixed(&mut self, input: Input, ty: Type) -> Value {
        if let Some(&value) = self.fixed.get(&(input, ty)) {
            return value;
        }
        let (access, base) = match input {
            Input::Field(word, access) => (access, self.fixed(Input::Word(word), Type::I64)),
            Input::Word(word) => {
                (Access { offset: 8 * word as i32, ..Access::new(Space::Constant, Width::Full, 8) }, self.frame)
            }
            _ => unreachable!("only the frame is fixed"),
        };
        let block = std::mem::replace(&mut self.b.block, Function::ENTRY);
        let value = self.b.load(access, ty, base);
        self.b.block = block;
        self.fixed.insert((input, ty), value);
        value
    }

    fn local_size(&mut self, d: usize) -> Value {
        let [enqueued, global] =
            [frame::LOCAL_SIZE, frame::GLOBAL_SIZE].map(|word| self.fixed(Input::Word(word + d), Type::I64));
        let size = local_size(&mut self.b, self.task[d], enqueued, global);
        resize(&mut self.b, size, Type::I32)
    }

    /// The inputs that are the same for every tile of a task; the others are left for [`Self::placed`].
    fn inputs(&mut self, stage: &Stage) -> Vec<Value> {
        let function = &stage.prepared.body.function;
        let input = |(value, parameter): (Value, crate::item::Parameter)| {
            let ty = function.ty(value);
            match parameter.input {
                Input::Scratch => self.scratch,
                input @ (Input::Word(_) | Input::Field(..)) => self.fixed(input, ty),
                Input::Group(d) => resize(&mut self.b, self.task[usize::from(d)], ty),
                Input::LocalSize(d) => self.local_size(d.into()),
                Input::Item(_) | Input::Lane | Input::Width => self.b.constant(ty, 0),
                Input::Saved(offset) => self.b.load(cell_access(offset), ty, self.scratch),
            }
        };
        stage.prepared.body.parameters.iter(function).map(input).collect()
    }

    /// Runs the tile whose first work-item is at `origin`, without the lanes that reach a limit.
    fn run_tile(&mut self, stage: &mut Stage, inputs: &[Value], origin: [Value; 3], limits: [Option<Value>; 3]) {
        let (prepared, Choice { main, edge, .. }) = (&stage.prepared, &mut stage.choice);
        let Some(edge) = edge else { return self.emit(prepared, main, inputs, origin, limits) };
        let placed = self.placed(prepared, &main.tile, inputs, origin);
        let mut is_interior = vector::edges::is_interior(&mut self.b, prepared, self.grid, &main.analysis, &placed);
        let (size, cuts) = (main.tile.size, self.grid.cuts(main.tile.size));
        let mut extents = [0, 1, 2].map(|d| self.b.constant(self.b.ty(origin[d]), size[d].into()));
        for (d, limit) in (0..3).filter_map(|d| Some((d, limits[d]?))) {
            let left = self.b.binary(Binary::Sub, limit, origin[d]);
            if cuts[d] {
                let is_whole = self.b.compare(Cond::ULe, extents[d], left);
                is_interior = self.b.binary(Binary::And, is_interior, is_whole);
            }
            extents[d] = self.b.binary(Binary::UMin, left, extents[d]);
        }
        let [inside, outside, done] = [(); 3].map(|()| self.b.function.add_block());
        self.b.function.blocks[outside].cold = !prepared.has_loop();
        self.b.branch(is_interior, inside, outside);

        self.b.block = inside;
        self.emit(prepared, main, inputs, origin, [0, 1, 2].map(|d| limits[d].filter(|_| !cuts[d])));
        self.b.jump(done, &[]);

        self.b.block = outside;
        let step = edge.tile.size;
        let ends =
            [0, 1, 2].map(|d| if step[d] < size[d] { extents[d] } else { self.b.constant(self.b.ty(origin[d]), 1) });
        self.each_tile(ends, step, |this, within| {
            let origin = [0, 1, 2].map(|d| this.b.binary(Binary::Add, origin[d], within[d]));
            this.emit(prepared, edge, inputs, origin, limits);
        });
        self.b.jump(done, &[]);
        self.b.block = done;
    }

    fn each_tile(&mut self, ends: [Value; 3], step: [u32; 3], body: impl FnOnce(&mut Self, [Value; 3])) {
        let zero = self.b.constant(self.b.ty(ends[0]), 0);
        self.count_up(zero, ends[2], step[2], |this, z| {
            this.count_up(zero, ends[1], step[1], |this, y| {
                this.count_up(zero, ends[0], step[0], |this, x| body(this, [x, y, z]));
            });
        });
    }

    /// Completes the inputs for one tile.
    fn placed(&mut self, prepared: &Prepared, tile: &Tile, inputs: &[Value], origin: [Value; 3]) -> Vec<Value> {
        let parameters = prepared.body.parameters.iter(&prepared.body.function).zip(inputs);
        let input = |((_, parameter), &input): ((Value, crate::item::Parameter), &Value)| match parameter.input {
            Input::Item(d) => origin[usize::from(d)],
            Input::Width => self.b.constant(self.b.ty(input), tile.width() as u64),
            _ => input,
        };
        parameters.map(input).collect()
    }

    fn emit(
        &mut self,
        prepared: &Prepared,
        Plan { tile, analysis }: &mut Plan,
        inputs: &[Value],
        origin: [Value; 3],
        limits: [Option<Value>; 3],
    ) {
        let (body, inputs) = (&prepared.body, self.placed(prepared, tile, inputs, origin));
        let size = |input| self.tables.iter().find(|table| table.0 == input).map(|table| table.1);
        let tables = body
            .parameters
            .iter(&body.function)
            .filter_map(|(root, parameter)| Some((root, size(parameter.input)?)))
            .collect();
        let mask = self.mask(tile, origin, limits);
        let entry = Entry {
            inputs,
            tables,
            mask,
            frame: self.frame,
            scratch: self.scratch,
            cheap_masks: self.unit.cheap_masks,
            may_copy: self.may_copy,
        };
        vector::emit(&mut self.b, prepared, analysis, tile, entry, self.remarks);
        self.b.location = Default::default();
    }

    fn mask(&mut self, tile: &Tile, origin: [Value; 3], limits: [Option<Value>; 3]) -> Parts {
        let (b, ty) = (&mut self.b, Type::new(Scalar::I32, tile.lanes as u8));
        let mut mask = repeat_n(b.constant(ty.with_scalar(Scalar::Bool), 1), tile.parts).collect::<Parts>();
        for d in (0..3).filter(|&d| tile.size[d] > 1) {
            let Some(limit) = limits[d] else { continue };
            let known = b
                .function
                .as_constant(limit)
                .zip(b.function.as_constant(origin[d]))
                .map(|(limit, origin)| limit - origin);
            let left = b.binary(Binary::Sub, limit, origin[d]);
            let left = b.binary_with(Binary::UMin, left, tile.size[d].into());
            let left = resize(b, left, Type::I32);
            let left = b.inst(Op::Splat, ty, &[left]);
            for (mask, places) in mask.iter_mut().zip(tile.places.chunks(tile.lanes)) {
                let places: Vec<u64> = places.iter().map(|place| place[d].into()).collect();
                // Accesses are chosen by what is known of the mask before any folding.
                let inside = if let Some(left) = known {
                    let lanes: Vec<u64> = places.iter().map(|&place| (place < left).into()).collect();
                    b.function.constant_lanes(b.ty(*mask), &lanes)
                } else {
                    let places = b.function.constant_lanes(ty, &places);
                    b.compare(Cond::SLt, places, left)
                };
                *mask = if b.function.as_constant(*mask) == Some(1) {
                    inside
                } else {
                    b.binary(Binary::And, *mask, inside)
                };
            }
        }
        mask
    }

    fn range_tile(&mut self, stage: &mut Stage) {
        let (ty, size) = (self.grid.item_type, stage.choice.main.tile.size);
        let origin = [0, 1, 2].map(|d| {
            let task = resize(&mut self.b, self.task[d], ty);
            self.b.binary_with(Binary::Mul, task, size[d].into())
        });
        let cuts = self.grid.cuts(size);
        let limits = [0, 1, 2].map(|d| cuts[d].then(|| self.fixed(Input::Word(frame::GLOBAL_SIZE + d), ty)));
        let inputs = self.inputs(stage);
        self.run_tile(stage, &inputs, origin, limits);
    }

    /// Runs a region for the whole group.
    fn region(&mut self, stage: &mut Stage) {
        let (known, step) = (self.grid.size(), stage.choice.main.tile.size);
        let ends = match known {
            Some(size) => size.map(|size| self.b.constant(Type::I32, size.into())),
            None => {
                let [x, y, z] = [0, 1, 2].map(|d| self.local_size(d));
                let (plane, one) = (self.b.binary(Binary::Mul, x, y), self.b.constant(Type::I32, 1));
                [self.b.binary(Binary::Mul, plane, z), one, one]
            }
        };
        let limits = [0, 1, 2].map(|d| known.is_none_or(|size| size[d] % step[d] != 0).then_some(ends[d]));
        let inputs = self.inputs(stage);
        let leaders = vector::leaders::count(&stage.prepared);
        let row_end = match known {
            Some(size) => self.b.constant(Type::I32, size[0].min(leaders).into()),
            None => self.b.binary_with(Binary::UMin, ends[0], leaders.into()),
        };
        self.each_tile([row_end, ends[1], ends[2]], step, |this, origin| this.run_tile(stage, &inputs, origin, limits));
    }

    fn group(&mut self, stages: &mut [Stage], schedule: Schedule) {
        match schedule {
            Schedule::Together { next } => self.regions_together(stages, next),
            Schedule::Apart { wanted } => self.regions_apart(stages, wanted),
        }
    }

    /// Forward steps are direct. Backward ones go through one block, which keeps the control flow reducible.
    fn regions_together(&mut self, stages: &mut [Stage], next: u32) {
        let starts: Vec<BlockId> = stages.iter().map(|_| self.b.function.add_block()).collect();
        let [again, done] = [(); 2].map(|()| self.b.function.add_block());
        let wanted = self.b.function.add_param(again, Type::I32);
        let repeated: Vec<usize> =
            (0..stages.len()).filter(|&n| stages[n..].iter().any(|stage| stage.next.contains(&n))).collect();
        let looped = repeated.first().copied().unwrap_or(stages.len());
        let mut entered: Vec<usize> = Vec::new();
        let mut edge = |b: &mut Builder, from: usize, to: usize| {
            if to > from && (to < looped || from >= looped) {
                return Edge::from(starts[to]);
            }
            entered.push(to);
            Edge { to: again, args: [b.constant(Type::I32, to as u64)][..].into() }
        };
        self.b.jump(starts[0], &[]);
        for (number, stage) in stages.iter_mut().enumerate() {
            self.b.block = starts[number];
            let has_choice = stage.next.len() + usize::from(stage.returns) > 1;
            let none = self.b.constant(Type::I32, 0);
            if has_choice && stage.returns {
                self.b.store(cell_access(next), self.scratch, none);
            }
            self.region(stage);
            let chosen = if has_choice { self.b.load(cell_access(next), Type::I32, self.scratch) } else { none };
            let mut cases: Vec<(usize, Edge)> =
                stage.next.iter().map(|&to| (to, edge(&mut self.b, number, to))).collect();
            if stage.returns || cases.is_empty() {
                cases.push((0, done.into()));
            }
            self.switch(chosen, cases);
        }
        entered.sort_unstable();
        entered.dedup();
        if !entered.is_empty() {
            self.b.block = again;
            self.switch(wanted, entered.into_iter().map(|number| (number, starts[number].into())).collect());
        }
        self.b.block = done;
    }

    /// The last case is taken if no other is.
    fn switch(&mut self, value: Value, mut cases: Vec<(usize, Edge)>) {
        let (_, otherwise) = cases.pop().expect("a switch has a case");
        for (number, edge) in cases {
            let (number, rest) = (self.b.constant(Type::I32, number as u64), self.b.function.add_block());
            let matches = self.b.compare(Cond::Eq, value, number);
            self.b.branch(matches, edge, rest);
            self.b.block = rest;
        }
        self.b.terminate(clc_ir::Terminator::Jump(otherwise));
    }

    /// Keeps running the first region that some work-item waits for.
    fn regions_apart(&mut self, stages: &mut [Stage], wanted: u32) {
        let (zero, again) = (self.b.constant(Type::I32, 0), self.b.function.add_block());
        let flag = |number: usize| cell_access(wanted + 4 * number as u32);
        (1..stages.len()).for_each(|number| self.b.store(flag(number), self.scratch, zero));
        self.region(&mut stages[0]);
        self.b.jump(again, &[]);
        self.b.block = again;
        for (number, stage) in stages.iter_mut().enumerate().skip(1) {
            let [run, skip] = [(); 2].map(|()| self.b.function.add_block());
            let flagged = self.b.load(flag(number), Type::I32, self.scratch);
            let is_wanted = self.b.compare(Cond::Ne, flagged, zero);
            self.b.branch(is_wanted, run, skip);
            self.b.block = run;
            self.b.store(flag(number), self.scratch, zero);
            self.region(stage);
            self.b.jump(again, &[]);
            self.b.block = skip;
        }
    }
}
