//! Makes the register that some slots describe, and places the new instructions among the old.

use clc_ir::cfg::Cfg;
use clc_ir::{Binary, BlockId, Builder, Convert, Function, Narrow, Op, Scalar, Type, Unary, Value, Values, Width};
use rustc_hash::FxHashMap;

use super::facts::{Facts, Place};
use super::slots::{Size, Slot, Slots, Tracer};
use crate::vector::network::{Picks, rearrange};

/// Beyond these, a register is put together from the vectors that exist.
const MOST_NODES: usize = 1000;
const MOST_DEPTH: u32 = 100;

/// The most sources that one register is blended from.
const MOST_KINDS: usize = 5;

/// Where a slot comes from.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Constant,
    Splat(Value, u8),
    Memory(usize),
    /// An operation, and the types of its result and its first operand.
    Arithmetic(Op, [Type; 2]),
    Parameter(BlockId, Type),
    Other,
}

/// How wider elements are made to fit.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Saturate,
    /// By keeping these bits.
    Mask(u64),
}

pub struct Regrouper<'a> {
    pub old: Tracer<'a>,
    cfg: &'a Cfg,
    /// A copy of the function. New instructions wait in a block of their own.
    pub b: Builder,
    pub lanes: u8,
    /// No arithmetic is done on smaller elements.
    pub narrowest: Size,
    /// Some narrow operation has an operand that had to be packed.
    pub packs_operands: bool,
    /// The place after which each new instruction goes, and that for those made next.
    anchors: Vec<Place>,
    anchor: Place,
    known: FxHashMap<(Slots, Size), Option<Value>>,
    /// By the span's first load, the offset, the width and the lanes.
    pub loads: FxHashMap<(Value, i64, Width, usize), Value>,
    pub windows: FxHashMap<Slots, Value>,
    /// What old instructions give way to: a store to nothing.
    pub replaced: FxHashMap<Value, Option<Value>>,
    depth: u32,
    in_narrow_operand: bool,
}

impl<'a> Regrouper<'a> {
    pub fn new(function: &'a Function, cfg: &'a Cfg, facts: &'a Facts, lanes: u8, narrowest: Size) -> Self {
        let mut b = Builder::new(function.clone());
        b.block = b.function.add_block();
        let (anchors, anchor, known, loads, windows, replaced, depth, packs_operands, in_narrow_operand) =
            Default::default();
        let old = Tracer { function, facts };
        Self {
            old,
            cfg,
            b,
            lanes,
            narrowest,
            packs_operands,
            anchors,
            anchor,
            known,
            loads,
            windows,
            replaced,
            depth,
            in_narrow_operand,
        }
    }

    pub fn finish(mut self) -> Function {
        self.settle();
        let (mut function, facts) = (self.b.function, self.old.facts);
        let waiting = std::mem::take(&mut function.blocks[self.b.block].insts);
        let mut new: Vec<(Place, Value)> = self.anchors.into_iter().zip(waiting).collect();
        new.sort_by_key(|&(anchor, _)| anchor);
        let mut new = new.into_iter().peekable();
        let current = |value: Value| self.replaced.get(&value).copied().flatten().unwrap_or(value);
        for &block in &self.cfg.order {
            let old = std::mem::take(&mut function.blocks[block].insts);
            let insts = &mut function.blocks[block].insts;
            let mut due = |insts: &mut Vec<Value>, place| {
                insts.extend(std::iter::from_fn(|| Some(new.next_if(|each| each.0 == place)?.1)));
            };
            due(insts, facts.starts[block]);
            for value in old {
                function.values[value].args.iter_mut().for_each(|arg| *arg = current(*arg));
                insts.extend((self.replaced.get(&value) != Some(&None)).then_some(value));
                due(insts, facts.places[value]);
            }
            function.blocks[block].terminator.map_uses(current);
        }
        function
    }

    fn settle(&mut self) {
        self.anchors.resize(self.b.function[self.b.block].insts.len(), self.anchor);
    }

    /// What `make` makes goes after this old value.
    pub fn after<T>(&mut self, old: Value, make: impl FnOnce(&mut Self) -> T) -> T {
        self.settle();
        let outer = (self.anchor, self.b.location);
        (self.anchor, self.b.location) = (self.old.facts.places[old], self.old.function[old].location);
        let made = make(self);
        self.settle();
        (self.anchor, self.b.location) = outer;
        made
    }

    pub fn words(&self) -> Type {
        Type::new(Scalar::I32, self.lanes)
    }

    pub fn narrow(&mut self, op: Narrow, size: Size, args: &[Value]) -> Value {
        self.b.inst(Op::Narrow(op, size.element()), self.words(), args)
    }

    /// A register of these elements.
    pub fn constant(&mut self, size: Size, element: impl Fn(usize) -> u64) -> Value {
        let each = 4 / size.bytes();
        let word =
            |lane: usize| (0..each).map(|n| (element(lane * each + n) & size.ones()) << (32 / each * n)).sum::<u64>();
        self.b.function.constant_lanes(self.words(), &(0..self.lanes.into()).map(word).collect::<Vec<_>>())
    }

    /// Whether each slot is the low end of a lane, or needs no arithmetic.
    pub fn can_make(&self, slots: &[Option<Slot>], size: Size) -> bool {
        let is_simple = |slot| matches!(self.kind(slot, size), Kind::Constant | Kind::Splat(..) | Kind::Memory(_));
        slots.iter().flatten().map(|&slot| self.old.origin(slot, size)).all(|slot| slot.byte == 0 || is_simple(slot))
    }

    /// The register. `None` only for slots that are not the low ends of lanes.
    pub fn node(&mut self, slots: &[Option<Slot>], size: Size) -> Option<Value> {
        self.made_once(slots, size, |this, slots| this.directly(slots, size).or_else(|| this.truncated(slots, size)))
    }

    /// Operand `n` of each slot's instruction.
    pub fn operand(&mut self, slots: &[Option<Slot>], n: usize, size: Size) -> Value {
        let outer = std::mem::replace(&mut self.in_narrow_operand, size != Size::Whole);
        let operand = self.node(&self.old.operand(slots, n), size).expect("an operand is the low end of a lane");
        self.in_narrow_operand = outer;
        operand
    }

    fn made_once(
        &mut self,
        slots: &[Option<Slot>],
        size: Size,
        make: impl FnOnce(&mut Self, &[Option<Slot>]) -> Option<Value>,
    ) -> Option<Value> {
        let key: (Slots, Size) = (slots.iter().map(|&slot| Some(self.old.origin(slot?, size))).collect(), size);
        if let Some(&Some(known)) = self.known.get(&key) {
            return Some(known);
        }
        let values = key.0.iter().flatten().map(|slot| slot.value);
        let latest = values.max_by_key(|&value| self.old.facts.places[value]).expect("some element is wanted");
        self.depth += 1;
        let made = self.after(latest, |this| make(this, &key.0));
        self.depth -= 1;
        // Going round a loop may have made it already.
        let known = self.known.entry(key).or_default();
        *known = known.or(made);
        *known
    }

    fn kind(&self, slot: Slot, size: Size) -> Kind {
        let (function, inst) = (self.old.function, &self.old.function[slot.value]);
        match inst.op {
            Op::Const(_) | Op::ConstLanes(_) => Kind::Constant,
            Op::Splat => Kind::Splat(slot.value, slot.byte),
            // Whole words are better shuffled from the loads that exist.
            Op::Load(access) if size == Size::Whole && access.width == Width::Full => Kind::Other,
            _ if let Some(span) = self.old.span(slot, size) => Kind::Memory(span),
            _ if slot.byte != 0 || self.depth > MOST_DEPTH || self.known.len() > MOST_NODES => Kind::Other,
            Op::Param => Kind::Parameter(self.old.facts.homes[slot.value].expect("it is in a block"), inst.ty),
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Convert(_) | Op::Fma | Op::MulAdd | Op::Select => {
                Kind::Arithmetic(inst.op, [inst.ty, function.ty(inst.args[0])])
            }
            _ => Kind::Other,
        }
    }

    /// With no packing of its own, unless that saturates. Whole lanes can always be made.
    fn directly(&mut self, slots: &[Option<Slot>], size: Size) -> Option<Value> {
        let is_in_place = |(slot, lane): (&Option<Slot>, u8)| slot.is_none_or(|slot| slot.lane == lane);
        if size == Size::Whole
            && let Some(value) = self.old.common(slots, |slot| slot.value)
            && slots.iter().zip(0..).all(is_in_place)
        {
            return Some(value);
        }
        let kinds: Vec<Option<Kind>> = slots.iter().map(|&slot| Some(self.kind(slot?, size))).collect();
        let mut distinct = Vec::new();
        kinds.iter().flatten().for_each(|kind| distinct.extend((!distinct.contains(kind)).then_some(*kind)));
        // Following two kinds of arithmetic apart would do each for a whole register, and so on for their operands.
        let computed = distinct.iter().filter(|kind| matches!(kind, Kind::Arithmetic(..) | Kind::Parameter(..)));
        if computed.count() > 1 || distinct.len() > MOST_KINDS {
            return (size == Size::Whole).then(|| self.assembled(slots));
        }
        if size != Size::Whole && distinct.contains(&Kind::Other) {
            return None;
        }
        let (mut sources, mut blended) = (slots.to_vec(), None);
        for kind in distinct {
            let part: Slots = slots.iter().zip(&kinds).map(|(slot, own)| slot.filter(|_| *own == Some(kind))).collect();
            let made = self.of_one_kind(&part, kind, size);
            if size != Size::Whole {
                blended = Some(self.blend(blended, made?, &part, size));
            } else if let Some(value) = made {
                let made = sources.iter_mut().zip(0..).filter(|&(_, lane)| part[usize::from(lane)].is_some());
                made.for_each(|(source, lane)| *source = Some(Slot { value, lane, byte: 0 }));
            }
        }
        blended.or_else(|| Some(self.assembled(&sources)))
    }

    fn of_one_kind(&mut self, slots: &[Option<Slot>], kind: Kind, size: Size) -> Option<Value> {
        let old = self.old;
        match (kind, size) {
            (Kind::Memory(span), _) => self.loaded(slots, span, size),
            (Kind::Parameter(block, ty), _) if size >= self.narrowest => Some(self.parameter(slots, block, ty, size)),
            (Kind::Arithmetic(op, [ty, first]), Size::Whole) => {
                let count = old.function[slots.iter().flatten().next()?.value].args.len();
                let condition = if first.is_vector() { None } else { Some(self.scalar_condition(slots)?) };
                let operands = (usize::from(condition.is_some())..count).map(|n| self.operand(slots, n, size));
                let args: Values = condition.into_iter().chain(operands).collect();
                Some(self.b.inst(op, ty, &args))
            }
            (Kind::Arithmetic(op, [_, first]), _) => self.arithmetic(slots, op, first, size),
            (_, Size::Whole) | (Kind::Other | Kind::Parameter(..), _) => None,
            (Kind::Constant, _) => {
                let first = *slots.iter().flatten().next()?;
                let bits = |Slot { value, lane, byte }| {
                    let bits = old.function.constant_lane(value, lane.into()).expect("it is a constant");
                    if old.function.ty(value).scalar == Scalar::Bool { bits.wrapping_neg() } else { bits >> (8 * byte) }
                };
                Some(self.constant(size, |n| bits(slots[n].unwrap_or(first))))
            }
            (Kind::Splat(splat, byte), _) => {
                let mut scalar = old.function[splat].args[0];
                if old.function.ty(scalar) == Type::BOOL {
                    scalar = self.b.convert(Convert::SExt, Scalar::I32, scalar);
                }
                let shifted = self.b.binary_with(Binary::LShr, scalar, 8 * u64::from(byte));
                let element = self.b.binary_with(Binary::And, shifted, size.ones());
                let word = self.b.binary_with(Binary::Mul, element, u64::from(u32::MAX) / size.ones());
                Some(self.b.inst(Op::Splat, self.words(), &[word]))
            }
        }
    }

    pub fn scalar_condition(&self, selects: &[Option<Slot>]) -> Option<Value> {
        self.old.common(selects, |slot| self.old.function[slot.value].args[0])
    }

    fn blend(&mut self, others: Option<Value>, value: Value, slots: &[Option<Slot>], size: Size) -> Value {
        let Some(others) = others else { return value };
        let mask = self.constant(size, |n| if slots[n].is_some() { u64::MAX } else { 0 });
        self.choose(mask, value, others)
    }

    /// Bit by bit.
    pub fn choose(&mut self, mask: Value, if_set: Value, if_clear: Value) -> Value {
        let opposite = self.b.unary(Unary::Not, mask);
        let [set, clear] = [(mask, if_set), (opposite, if_clear)].map(|(a, b)| self.b.binary(Binary::And, a, b));
        self.b.binary(Binary::Or, set, clear)
    }

    /// Shuffles whole lanes together.
    pub fn assembled(&mut self, slots: &[Option<Slot>]) -> Value {
        let mut sources = Vec::new();
        let mut pick = |Slot { value, lane, .. }| {
            sources.extend((!sources.contains(&value)).then_some(value));
            (sources.iter().position(|&source| source == value).expect("it was added"), usize::from(lane))
        };
        let picks: Picks = slots.iter().map(|slot| slot.map(&mut pick)).collect();
        rearrange(&mut self.b, &sources, &[picks])[0]
    }

    fn parameter(&mut self, slots: &[Option<Slot>], block: BlockId, ty: Type, size: Size) -> Value {
        let key = (slots.to_vec(), size);
        if let Some(&Some(known)) = self.known.get(&key) {
            return known;
        }
        let (function, position) = (self.old.function, self.b.function[block].params.len());
        let param = self.b.function.add_param(block, if size == Size::Whole { ty } else { self.words() });
        self.known.insert(key, Some(param));
        let mut edges = Vec::new();
        for &from in self.cfg.predecessors(block) {
            for (index, edge) in self.b.function.blocks[from].terminator.edges_mut().iter_mut().enumerate() {
                if edge.to == block && edge.args.len() == position {
                    // Holds the position, since making an argument may add parameters.
                    edge.args.push(param);
                    edges.push((from, index));
                }
            }
        }
        for (from, index) in edges {
            let argument = |slot: Slot| {
                let old = function[block].params.iter().position(|&param| param == slot.value).expect("it is listed");
                Slot { value: function[from].terminator.edges()[index].args[old], ..slot }
            };
            let arriving: Slots = slots.iter().map(|slot| slot.map(argument)).collect();
            let value = self.node(&arriving, size).expect("an argument is the low end of a lane");
            self.b.function.blocks[from].terminator.edges_mut()[index].args[position] = value;
        }
        param
    }

    /// Computes wider elements, and packs their low ends.
    fn truncated(&mut self, slots: &[Option<Slot>], size: Size) -> Option<Value> {
        if slots.iter().flatten().any(|slot| slot.byte != 0) {
            return None;
        }
        self.packs_operands |= self.in_narrow_operand;
        let range = self.old.range(slots);
        Some(match [false, true].into_iter().find(|&signed| range.is_within(size.range(signed))) {
            Some(signed) => self.packed(slots, size, signed, Fit::Saturate),
            None => self.packed(slots, size, false, Fit::Mask(size.ones())),
        })
    }

    pub fn packed(&mut self, slots: &[Option<Slot>], size: Size, signed: bool, fit: Fit) -> Value {
        let (wider, halves) = (size.doubled(), slots.chunks(slots.len() / 2));
        let mut half = |slots: &[Option<Slot>]| {
            slots.iter().flatten().next()?;
            let is_exact = fit != Fit::Saturate || self.old.range(slots).is_within(wider.range(true));
            let made = is_exact.then(|| self.made_once(slots, wider, |this, slots| this.directly(slots, wider)));
            Some(match (made.flatten(), fit) {
                (None, _) => self.packed(slots, wider, true, fit),
                (Some(mask), _) if self.b.ty(mask).scalar == Scalar::Bool => {
                    self.b.convert(Convert::SExt, Scalar::I32, mask)
                }
                (Some(value), Fit::Saturate) => value,
                (Some(value), Fit::Mask(bits)) => {
                    let bits = self.constant(wider, |_| bits);
                    self.b.binary(Binary::And, value, bits)
                }
            })
        };
        let halves: Values = halves.filter_map(&mut half).collect();
        self.narrow(if signed { Narrow::SPack } else { Narrow::UPack }, size, &[halves[0], halves[halves.len() - 1]])
    }
}
