//! Unrolls loops in which each work-item walks along its own row of memory.
//!
//! One step of such a walk is a gather. Several steps are neighbouring fields of one address, which can be read
//! a row at a time and transposed. Where work-items run one at a time, the steps can be packed into vectors
//! instead. The original loop stays, for the steps that are left over.

use clc_ir::{Binary, BlockId, Builder, Cond, Convert, Edge, Function, Op, Terminator, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Prepared;
use super::analysis::Analysis;
use super::clusters::Site;
use super::order::Position;
use super::tile::Tile;

/// The bytes of a row that one trip of the unrolled loop should cover.
const STRETCH: u32 = 32;
const MOST_STEPS: u32 = 16;
const MOST_INSTS: usize = 400;

/// A loop of a test and a body, which goes round `while counter < limit`.
struct Walk {
    entering: BlockId,
    header: BlockId,
    body: BlockId,
    /// The counter's place among the header's parameters.
    counter: usize,
    cond: Cond,
    limit: Value,
    /// How much each value grows in a trip, modulo 2^32, where that is constant.
    growth: FxHashMap<Value, Option<u32>>,
    steps: u32,
}

/// Says whether it changed anything.
pub fn unroll(prepared: &mut Prepared, analysis: &Analysis, tile: &Tile, machine_lanes: u32) -> bool {
    let walks: Vec<Walk> = (0..prepared.order.end())
        .filter_map(|header| Walk::find(prepared, analysis, tile, header, machine_lanes))
        .collect();
    let mut b = Builder::new(std::mem::replace(&mut prepared.body.function, Function::new("", &[], &[])));
    walks.iter().for_each(|walk| walk.unroll(&mut b));
    prepared.body.function = b.function;
    !walks.is_empty()
}

impl Walk {
    fn find(
        prepared: &Prepared,
        analysis: &Analysis,
        tile: &Tile,
        position: Position,
        machine_lanes: u32,
    ) -> Option<Self> {
        let (function, order) = (&prepared.body.function, &prepared.order);
        order.node(position).latch.filter(|&latch| latch == position + 1)?;
        let [entering, header, body] = [position - 1, position, position + 1].map(|at| order.blocks[at as usize]);
        let Terminator::Branch(test, [Edge { to, .. }, _]) = function[header].terminator else { return None };
        let (Op::Compare(cond @ (Cond::SLt | Cond::ULt | Cond::SLe | Cond::ULe)), &[counter, limit]) =
            (function[test].op, &function[test].args[..])
        else {
            return None;
        };
        let insts = || function[header].insts.iter().chain(&function[body].insts).copied();
        let inside: FxHashSet<Value> = insts().chain(function[header].params.iter().copied()).collect();
        let is_simple = to == body
            && function[body].params.is_empty()
            && function[header].insts.iter().all(|&value| function[value].op.is_pure());
        if !is_simple || inside.contains(&limit) || !analysis.shape(test).is_uniform() {
            return None;
        }

        let mut growth = FxHashMap::default();
        for (&param, &next) in function[header].params.iter().zip(&function[body].terminator.edges()[0].args) {
            let is_stepped = function[next].op == Op::Binary(Binary::Add) && function[next].args[0] == param;
            let step = is_stepped.then(|| function.as_constant(function[next].args[1])).flatten();
            let step =
                step.map(|step| function.ty(param).scalar.signed(step)).filter(|step| step.unsigned_abs() <= 1 << 12);
            growth.insert(param, step.map(|step| step as u32));
        }
        growth.get(&counter).copied().flatten().filter(|&step| step as i32 > 0)?;
        insts().for_each(|value| _ = growth.insert(value, growth_of(function, &growth, value)));

        let counter = function[header].params.iter().position(|&param| param == counter)?;
        let mut walk = Self { entering, header, body, counter, cond, limit, growth, steps: 0 };
        if tile.width() == 1 {
            walk.steps = machine_lanes;
            return (inside.len() <= MOST_INSTS / 4 && walk.maps_elements(function)).then_some(walk);
        }
        let gathers = insts()
            .filter_map(|value| Site::new(function, value))
            .filter(|site| site.stored.is_none() && !site.access.volatile);
        let gathers = gathers.filter(|site| !(site.shape(analysis).is_exact() && site.is_plain(analysis, tile)));
        let gathers = gathers.filter(|site| site.shape(analysis).trust != super::shape::Trust::Likely);
        let stride =
            gathers.filter_map(|site| walk.stride(&site)).map(i32::unsigned_abs).filter(|&stride| stride > 0).min()?;
        walk.steps = (STRETCH / stride).min(MOST_STEPS).min((MOST_INSTS / inside.len()) as u32);
        (walk.steps * stride >= 16 && walk.steps > 1).then_some(walk)
    }

    /// Whether each trip stores the next element of something, from the next elements of others.
    fn maps_elements(&self, function: &Function) -> bool {
        let impure = function[self.body].insts.iter().filter(|&&value| !function[value].op.is_pure());
        let Some(sites) = impure.map(|&value| Site::new(function, value)).collect::<Option<Vec<Site>>>() else {
            return false;
        };
        let advances = |site: &Site| {
            self.stride(site)
                .is_some_and(|stride| stride == site.size() as i32 || (stride == 0 && site.stored.is_none()))
        };
        sites.iter().all(advances) && sites.iter().any(|site| site.stored.is_some())
    }

    /// How many bytes an access moves in a trip.
    fn stride(&self, site: &Site) -> Option<i32> {
        let growth = |value| self.growth.get(&value).copied().unwrap_or(Some(0));
        site.root.filter(|root| !self.growth.contains_key(root))?;
        growth(site.place).map(|bytes| bytes as i32).filter(|bytes| bytes.unsigned_abs() <= 1 << 16)
    }

    fn unroll(&self, b: &mut Builder) {
        let params = b.function[self.header].params.clone();
        let [test, body, rest] = [(); 3].map(|()| b.function.add_block());
        let mut state: Values = params.iter().map(|&param| b.function.add_param(test, b.function.ty(param))).collect();
        b.function.blocks[self.entering].terminator.edges_mut()[0].to = test;
        b.block = rest;
        b.jump(self.header, &state);

        b.block = test;
        let counter = state[self.counter];
        let reach = u64::from(self.growth[&params[self.counter]].unwrap_or(0) * (self.steps - 1));
        let (starts, left, reach) = (
            b.compare(self.cond, counter, self.limit),
            b.binary(Binary::Sub, self.limit, counter),
            b.constant(b.ty(counter), reach),
        );
        let lasts =
            b.compare(if matches!(self.cond, Cond::SLt | Cond::ULt) { Cond::ULt } else { Cond::ULe }, reach, left);
        let fits = b.binary(Binary::And, starts, lasts);
        b.branch(fits, body, rest);

        b.block = body;
        let insts = [&b.function[self.header].insts[..], &b.function[self.body].insts].concat();
        let mut first_places = FxHashMap::default();
        for step in 0..self.steps as i32 {
            let mut copies: FxHashMap<Value, Value> = params.iter().copied().zip(state).collect();
            for &value in &insts {
                let mut inst = b.function[value].clone();
                let stride = Site::new(&b.function, value).and_then(|site| self.stride(&site));
                inst.args.iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
                if let (Op::Load(access) | Op::Store(access), Some(stride)) = (&mut inst.op, stride) {
                    inst.args[1] = *first_places.entry(value).or_insert(inst.args[1]);
                    access.offset += step * stride;
                }
                b.location = inst.location;
                copies.insert(value, b.inst(inst.op, inst.ty, &inst.args));
            }
            let next = &b.function[self.body].terminator.edges()[0].args;
            state = next.iter().map(|arg| copies.get(arg).copied().unwrap_or(*arg)).collect();
        }
        b.jump(test, &state);
    }
}

fn growth_of(function: &Function, growth: &FxHashMap<Value, Option<u32>>, value: Value) -> Option<u32> {
    let inst = &function[value];
    let of = |n: usize| growth.get(&inst.args[n]).copied().unwrap_or(Some(0));
    let constant = || function.as_constant(inst.args[1]).map(|bits| bits as u32);
    match inst.op {
        op if op.is_pure() && inst.args.iter().all(|arg| !growth.contains_key(arg)) => Some(0),
        Op::Binary(Binary::Add) => Some(of(0)?.wrapping_add(of(1)?)),
        Op::Binary(Binary::Sub) => Some(of(0)?.wrapping_sub(of(1)?)),
        Op::Binary(Binary::Mul) => Some(of(0)?.wrapping_mul(constant()?)),
        Op::Binary(Binary::Shl) => of(0)?.checked_shl(constant()?),
        Op::Convert(Convert::Truncate) => of(0),
        _ => None,
    }
}
