//! Instruction selection, from the last instruction to the first.
//!
//! An instruction is only selected if a later one has asked for its register. So a user that absorbs an operand
//! (a load, a comparison, an address) simply does not ask, and dead code disappears the same way.

mod bitwise;
mod convert;
mod flags;
mod float;
mod integer;
mod mask;
mod memory;
mod narrow;
mod shuffle;
mod vector;

use clc_ir::{Binary, Convert, Function, Legal, Op, Scalar, Terminator, Type, Unary, Value};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::inst::{Block, Class, Condition, Constant, Edge, Inst, Kind, Operand, Program, Reg, RegInfo};
use super::opcode::{self, Opcode};
use crate::layout::Layout;

/// Bounds the recursion along a chain of loads, each the address of the next.
const MOST_SINKING: u8 = 4;

/// What selection needs to know of each value.
#[derive(Clone, Copy)]
struct Facts {
    /// `NONE` until something asks for it.
    reg: Reg,
    uses: u32,
    block: u32,
    /// Changes at each block and after each effect, so a load can move to any place with its own epoch.
    epoch: u32,
}

struct Selector<'a> {
    function: &'a Function,
    layout: &'a Layout,
    avx512: bool,
    /// The bytes in a vector register.
    full: u8,
    facts: Vec<Facts>,
    block: u32,
    epoch: u32,
    sinking: u8,
    insts: Vec<Inst>,
    regs: Vec<RegInfo>,
    constants: Vec<Constant>,
    constant_regs: FxHashMap<(Class, u8, Constant), Reg>,
}

pub fn select(function: &Function, layout: &Layout, avx512: bool) -> Program {
    let area = RegInfo { class: Class::Vector, bytes: 64, constant: None };
    let mut selector = Selector {
        function,
        layout,
        avx512,
        full: if avx512 { 64 } else { 32 },
        facts: vec![Facts { reg: Reg::NONE, uses: 0, block: u32::MAX, epoch: 0 }; function.values.len()],
        block: 0,
        epoch: 0,
        sinking: 0,
        insts: Vec::with_capacity(function.values.len() + function.values.len() / 4),
        regs: Vec::with_capacity(function.values.len()),
        constants: Vec::new(),
        constant_regs: FxHashMap::default(),
    };
    selector.regs.resize(Program::AREAS as usize, area);
    let end_epochs = selector.survey();
    let mut blocks: Vec<Block> =
        (0..layout.order.len()).rev().map(|position| selector.block(position, end_epochs[position])).collect();
    blocks.reverse();
    let Selector { mut insts, regs, constants, .. } = selector;
    insts.reverse();
    for block in &mut blocks {
        block.insts = insts.len() - block.insts.end..insts.len() - block.insts.start;
    }
    Program { avx512, insts, blocks, regs, constants }
}

/// Whether an `I32` from this operation has zeros above it, as the result of any 32-bit instruction does.
fn writes_whole_register(op: Op) -> bool {
    matches!(op, Op::Load(_) | Op::Unary(_) | Op::Binary(_) | Op::Select | Op::MaskBits | Op::Extract(_))
}

impl<'a> Selector<'a> {
    /// Fills in the facts, and gives the epoch at the end of each block.
    fn survey(&mut self) -> Vec<u32> {
        let mut end_epochs = vec![0; self.layout.order.len()];
        let mut epoch = 0;
        for (position, &id) in self.layout.order.iter().enumerate().rev() {
            let block = &self.function[id];
            epoch += 1;
            end_epochs[position] = epoch;
            block.terminator.uses().for_each(|value| self.facts[value.index()].uses += 1);
            for &value in block.insts.iter().rev() {
                let (inst, facts) = (&self.function[value], &mut self.facts[value.index()]);
                epoch += u32::from(inst.op.has_effect());
                (facts.block, facts.epoch) = (position as u32, epoch);
                if facts.uses != 0 || inst.op.has_effect() {
                    inst.args.iter().for_each(|arg| self.facts[arg.index()].uses += 1);
                }
            }
        }
        end_epochs
    }

    /// Appends a block's instructions in reverse.
    fn block(&mut self, position: usize, end_epoch: u32) -> Block {
        let block = &self.function[self.layout.order[position]];
        (self.block, self.epoch) = (position as u32, end_epoch);
        let start = self.insts.len();
        let condition = match block.terminator {
            Terminator::Branch(condition, _) => {
                let flags = self.flags(condition);
                self.insts[start..].iter_mut().for_each(|inst| inst.location = self.function[condition].location);
                flags
            }
            _ => Condition::EQUAL,
        };
        let edges = block.terminator.edges().iter();
        let edges = edges
            .map(|edge| Edge {
                to: self.layout.position(edge.to),
                args: edge.args.iter().map(|&arg| self.reg(arg)).collect(),
            })
            .collect();
        self.push(Inst::short(opcode::MOV).kind(Kind::End));
        self.insts[start..].reverse();

        for &value in block.insts.iter().rev() {
            let Facts { reg, epoch, .. } = self.facts[value.index()];
            if reg.is_some() || self.function[value].op.has_effect() {
                self.epoch = epoch;
                let first = self.insts.len();
                if let Some(last) = self.lower(value) {
                    let result = self.reg(value);
                    self.push(Inst { result, ..last });
                }
                self.insts[first..].reverse();
                self.insts[first..].iter_mut().for_each(|inst| inst.location = self.function[value].location);
            }
        }
        let params = block.params.iter().map(|&param| self.reg(param)).collect();
        Block { insts: start..self.insts.len(), params, edges, condition }
    }

    /// Selects an instruction. If it has a result, the machine instruction that gives it is left to the caller.
    fn lower(&mut self, value: Value) -> Option<Inst> {
        let (op, ty, args) = (self.op(value), self.ty(value), self.args(value));
        Some(match op {
            Op::Store(access) => {
                self.store(access, args);
                return None;
            }
            Op::Legal(Legal::Stream) => {
                let inst = Inst::new(opcode::VMOVNT, self.full).reg(self.reg(args[1]));
                let address = self.plain_address(args[0]);
                self.push(inst.rm(address));
                return None;
            }
            // The processor keeps this much order by itself.
            Op::AcquireRelease => return None,
            Op::Prefetch => {
                let address = self.plain_address(args[0]);
                self.push(Inst::short(opcode::PREFETCH).rm(address));
                return None;
            }
            Op::Fence => {
                self.fence();
                return None;
            }
            Op::Load(access) => self.load(access, ty, args),
            Op::Atomic(op, _) => self.atomic(op, ty, args),
            Op::CallHost => self.call(args),
            Op::Legal(Legal::Spare) => {
                Inst::short(opcode::LEA.wide(true)).rm(Operand::slot(Program::CALL_AREA, Program::SPARE_OFFSET))
            }
            Op::Compare(_) | Op::Any | Op::All if !ty.is_vector() => self.boolean(value),
            Op::MaskBits => self.mask_bits(args[0]),
            _ if ty.is_vector() && ty.scalar == Scalar::Bool => self.mask(value),
            Op::Narrow(op, element) => self.narrow(op, element, args),
            Op::Convert(op) => self.convert(op, ty, args[0]),
            Op::Select if ty.is_vector() => self.blend(ty, args),
            Op::Select if ty.scalar.is_float() => self.select_float(ty, args),
            Op::Select => self.select_integer(ty, args),
            Op::Splat | Op::Extract(_) | Op::Shuffle(_) | Op::Permute => self.movement(value),
            Op::Legal(Legal::Half(_) | Legal::Join | Legal::Build | Legal::PermutePair) => self.movement(value),
            _ if ty.scalar.is_float() => self.float(op, ty, args),
            _ if ty.is_vector() => self.integer_vector(value),
            _ => self.integer(op, ty, args),
        })
    }

    /// The instruction that gives a value which has no effect.
    fn last_step(&mut self, value: Value) -> Inst {
        self.lower(value).expect("only stores and fences have no result")
    }

    fn op(&self, value: Value) -> Op {
        self.function[value].op
    }

    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    fn args(&self, value: Value) -> &'a [Value] {
        &self.function[value].args
    }

    fn is_local(&self, value: Value) -> bool {
        self.facts[value.index()].block == self.block
    }

    /// Whether the current instruction may compute `value` itself at no loss.
    fn can_absorb(&self, value: Value) -> bool {
        self.is_local(value) && self.facts[value.index()].uses == 1
    }

    /// The operands of `value`, if it is an `op` that can be absorbed.
    fn absorb(&self, value: Value, op: Op) -> Option<&'a [Value]> {
        (self.op(value) == op && self.can_absorb(value)).then(|| self.args(value))
    }

    /// The operand of a `Not`, however often that is used.
    fn complement(&self, value: Value) -> Option<Value> {
        let all_ones = Some(self.ty(value).scalar.truncate(u64::MAX));
        match (self.op(value), self.args(value)) {
            (Op::Unary(Unary::Not), &[a]) => Some(a),
            (Op::Binary(Binary::Xor), &[a, ones]) if self.function.as_constant(ones) == all_ones => Some(a),
            _ => None,
        }
        .filter(|_| self.is_local(value))
    }

    fn is_zero(&self, value: Value) -> bool {
        self.function.as_constant(value) == Some(0)
    }

    /// The vector length for values of a type.
    fn length(&self, ty: Type) -> u8 {
        if ty.scalar == Scalar::Bool { self.full } else { (ty.scalar.bytes() as u8 * ty.lanes).max(16) }
    }

    fn info(&self, ty: Type) -> RegInfo {
        let (class, bytes) = match ty.scalar {
            Scalar::Bool if ty.is_vector() && self.avx512 => (Class::Mask, 2),
            _ if ty.is_vector() => (Class::Vector, self.length(ty)),
            scalar if scalar.is_float() => (Class::Vector, scalar.bytes() as u8),
            _ => (Class::Integer, 8),
        };
        RegInfo { class, bytes, constant: None }
    }

    fn new_reg(&mut self, info: RegInfo) -> Reg {
        self.regs.push(info);
        Reg(self.regs.len() as u32 - 1)
    }

    /// The value whose register already holds `value`. The high half of an `I32`'s register means nothing.
    fn holder(&self, mut value: Value) -> Value {
        loop {
            let (ty, args) = (self.ty(value), self.args(value));
            let from_bool = || self.ty(args[0]).scalar == Scalar::Bool;
            let is_same = match self.op(value) {
                Op::Convert(Convert::Truncate) | Op::Legal(Legal::Reinterpret) => true,
                Op::Convert(Convert::Bitcast) => ty.is_vector(),
                Op::Convert(Convert::ZExt) => {
                    !ty.is_vector() && (from_bool() || writes_whole_register(self.op(args[0])))
                }
                Op::Convert(Convert::SExt) => ty.is_vector() && from_bool() && !self.avx512,
                Op::Legal(Legal::Half(0)) => self.avx512 || !from_bool(),
                _ => false,
            };
            if !is_same {
                return value;
            }
            value = args[0];
        }
    }

    /// Asks for `value` in a register.
    fn reg(&mut self, value: Value) -> Reg {
        if self.facts[value.index()].reg.is_some() {
            return self.facts[value.index()].reg;
        }
        let value = self.holder(value);
        if !self.facts[value.index()].reg.is_some() {
            let ty = self.ty(value);
            self.facts[value.index()].reg = match self.op(value) {
                Op::Const(bits) => self.constant(ty, bits),
                Op::ConstLanes(table) => self.constant_lanes(ty, self.function.table(table)),
                _ => self.new_reg(self.info(ty)),
            };
        }
        self.facts[value.index()].reg
    }

    fn intern(&mut self, info: RegInfo, constant: Constant) -> Reg {
        *self.constant_regs.entry((info.class, info.bytes, constant)).or_insert_with_key(|(.., constant)| {
            self.regs.push(RegInfo { constant: Some(self.constants.len() as u32), ..info });
            self.constants.push(constant.clone());
            Reg(self.regs.len() as u32 - 1)
        })
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Reg {
        let info = self.info(ty);
        let bits = match (info.class, ty.scalar.bits()) {
            (Class::Mask, _) => bits * 0xffff,
            (Class::Vector, 1) => bits.wrapping_neg(),
            (Class::Vector, 32) => bits << 32 | bits,
            _ => bits,
        };
        self.intern(info, Constant::Repeated(bits))
    }

    fn constant_lanes(&mut self, ty: Type, lanes: &[u64]) -> Reg {
        let info = self.info(ty);
        if info.class == Class::Mask {
            return self.intern(info, Constant::Repeated(lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane)));
        }
        let size = usize::from(info.bytes) / lanes.len();
        let widened = lanes.iter().map(|&bits| if ty.scalar == Scalar::Bool { bits.wrapping_neg() } else { bits });
        let bytes = widened.flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect();
        self.intern(info, Constant::Bytes(bytes))
    }

    /// The type of a whole register of 32-bit integers.
    fn words(&self) -> Type {
        Type::new(Scalar::I32, self.full / 4)
    }

    fn push(&mut self, inst: Inst) {
        self.insts.push(inst);
    }

    /// Appends an instruction whose result, of type `ty`, is a step towards another.
    fn step(&mut self, ty: Type, inst: Inst) -> Reg {
        let result = self.new_reg(self.info(ty));
        self.push(Inst { result, ..inst });
        result
    }

    /// Computes `value` here, where its only user is, so that it does not hold a register meanwhile.
    fn sink(&mut self, value: Value) -> Reg {
        let is_movable =
            matches!(self.op(value), Op::Extract(_) | Op::Convert(Convert::SExt)) || self.is_movable_load(value);
        if !is_movable || !self.can_absorb(value) || self.sinking == MOST_SINKING {
            return self.reg(value);
        }
        self.sinking += 1;
        let inst = self.last_step(value);
        self.sinking -= 1;
        self.step(self.ty(value), inst)
    }

    /// `opcode a`, reading `a` from memory if it can.
    fn one(&mut self, opcode: Opcode, length: u8, a: Value) -> Inst {
        Inst::new(opcode, length).rm(self.operand(opcode, length, a))
    }

    /// The operands of a commutative operation, with the one that is best read from memory last.
    fn memory_last(&self, opcode: Opcode, length: u8, a: Value, b: Value) -> (Value, Value) {
        let commutes = opcode.has(opcode::Traits::COMMUTES | opcode::Traits::FMA);
        let rank = |value| (self.memory_source(opcode, length, value).is_some(), self.op(value).is_constant());
        if commutes && rank(a) > rank(b) { (b, a) } else { (a, b) }
    }

    /// `opcode a, b` in the VEX manner.
    fn two(&mut self, opcode: Opcode, length: u8, a: Value, b: Value) -> Inst {
        let (a, b) = self.memory_last(opcode, length, a, b);
        self.one(opcode, length, b).vvvv(self.reg(a))
    }
}
