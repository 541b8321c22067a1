//! Blocks, constants and the operations that scalars and vectors share.
//!
//! A `Bool` is an `i8` of 0 or 1, and a mask has integer lanes. Half a vector is a whole one whose
//! high lanes mean nothing.

use clc_ir::cfg::Cfg;
use clc_ir::{Binary, Cond, Edge, Function, Inst, Legal, Op, Scalar, Terminator, Type, Unary, Value};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, AbiParam, BlockArg, Endianness, InstBuilder, MemFlagsData, Signature, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use super::LANES;

pub(super) struct Translator<'a> {
    pub source: &'a Function,
    pub cpu: &'a dyn TargetIsa,
    pub out: FuncCursor<'a>,
    values: SecondaryMap<Value, PackedOption<ir::Value>>,
    spare: Option<ir::StackSlot>,
}

pub(super) fn held_as(ty: Type) -> ir::Type {
    let lane = match ty.scalar {
        Scalar::Bool if ty.lanes == LANES => types::I32,
        Scalar::Bool if ty.is_vector() => types::I64,
        Scalar::Bool | Scalar::Void => types::I8,
        Scalar::I32 => types::I32,
        Scalar::I64 => types::I64,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
    };
    if ty.is_vector() { lane.by(128 / lane.bits()).expect("a vector has 128 bits") } else { lane }
}

fn signature(cpu: &dyn TargetIsa, params: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(types::I64); count];
    Signature { params: words(params), returns: words(results), call_conv: cpu.default_call_conv() }
}

/// With `marks_sources`, the source location of each instruction is the number of the value that it came from.
pub(super) fn function(source: &Function, cpu: &dyn TargetIsa, marks_sources: bool) -> ir::Function {
    let mut function = ir::Function::with_name_signature(ir::UserFuncName::default(), signature(cpu, 4, 0));
    for _ in source.blocks.keys() {
        function.dfg.make_block();
    }
    let values = SecondaryMap::with_capacity(source.values.len());
    let mut translator = Translator { source, cpu, out: FuncCursor::new(&mut function), values, spare: None };
    for id in Cfg::new(source).order {
        translator.block(id, marks_sources);
    }
    function
}

fn block(id: clc_ir::BlockId) -> ir::Block {
    ir::Block::from_u32(id.as_u32())
}

impl Translator<'_> {
    fn block(&mut self, id: clc_ir::BlockId, marks_sources: bool) {
        let source = &self.source[id];
        self.out.func.layout.append_block(block(id));
        if source.cold && id != Function::ENTRY {
            self.out.func.layout.set_cold(block(id));
        }
        self.out.goto_bottom(block(id));
        for &param in &source.params {
            self.values[param] = self.out.func.dfg.append_block_param(block(id), held_as(self.source.ty(param))).into();
        }
        for &value in &source.insts {
            if marks_sources {
                self.out.set_srcloc(ir::SourceLoc::new(value.as_u32()));
            }
            self.values[value] = self.instruction(&self.source[value]).into();
        }
        match &source.terminator {
            Terminator::Jump(edge) => {
                let args = self.edge_args(edge);
                self.out.ins().jump(block(edge.to), &args)
            }
            Terminator::Branch(condition, [yes, no]) => {
                let (yes_args, no_args, condition) = (self.edge_args(yes), self.edge_args(no), self.value(*condition));
                self.out.ins().brif(condition, block(yes.to), &yes_args, block(no.to), &no_args)
            }
            Terminator::Return(_) => self.out.ins().return_(&[]),
        };
    }

    fn edge_args(&mut self, edge: &Edge) -> SmallVec<BlockArg, 8> {
        edge.args.iter().map(|&arg| self.value(arg).into()).collect()
    }

    /// A constant is made again for each use, because the register allocator would spill it instead.
    pub fn value(&mut self, value: Value) -> ir::Value {
        let Inst { op, ty, .. } = self.source[value];
        match op {
            Op::Const(bits) => self.constant(ty, &[bits]),
            Op::ConstLanes(table) => self.constant(ty, self.source.table(table)),
            _ => self.values[value].expect("a definition dominates its uses"),
        }
    }

    /// The lanes are repeated to fill a vector.
    pub fn constant(&mut self, ty: Type, lanes: &[u64]) -> ir::Value {
        let held = held_as(ty);
        match held {
            types::F32 => self.out.ins().f32const(Ieee32::with_bits(lanes[0] as u32)),
            types::F64 => self.out.ins().f64const(Ieee64::with_bits(lanes[0])),
            _ if !ty.is_vector() => self.out.ins().iconst(held, lanes[0] as i64),
            _ => {
                let filled =
                    lanes.iter().map(|&bits| if ty.scalar == Scalar::Bool { bits.wrapping_neg() } else { bits });
                let bytes =
                    filled.flat_map(|bits| bits.to_le_bytes().into_iter().take(held.lane_type().bytes() as usize));
                let handle = self.out.func.dfg.constants.insert(bytes.cycle().take(16).collect());
                self.out.ins().vconst(held, handle)
            }
        }
    }

    pub fn type_of(&self, value: ir::Value) -> ir::Type {
        self.out.func.dfg.value_type(value)
    }

    pub fn cast(&mut self, to: ir::Type, value: ir::Value) -> ir::Value {
        if self.type_of(value) == to {
            return value;
        }
        self.out.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Calls a C function of words.
    pub fn call(&mut self, callee: ir::Value, args: &[ir::Value]) -> ir::Value {
        let signature = self.out.func.import_signature(signature(self.cpu, args.len(), 1));
        let call = self.out.ins().call_indirect(signature, callee, args);
        self.out.func.dfg.first_result(call)
    }

    fn instruction(&mut self, inst: &Inst) -> Option<ir::Value> {
        match inst.op {
            Op::Load(access) => return Some(self.load(access, inst)),
            Op::Store(access) => self.store(access, inst),
            Op::Prefetch => {}
            Op::Fence | Op::AcquireRelease => _ = self.out.ins().fence(),
            Op::Narrow(op, element) => return Some(self.narrow(op, element, &inst.args)),
            Op::Binary(Binary::RotateLeft) if inst.ty.is_vector() => return Some(self.rotate(inst)),
            Op::Binary(op @ (Binary::Shl | Binary::LShr | Binary::AShr)) => return Some(self.shift(op, inst)),
            _ => {
                let args: SmallVec<ir::Value, 6> = inst.args.iter().map(|&arg| self.value(arg)).collect();
                return Some(self.operation(inst, &args));
            }
        }
        None
    }

    fn operation(&mut self, inst: &Inst, args: &[ir::Value]) -> ir::Value {
        match (inst.op, args) {
            (Op::Unary(op), &[a]) => self.unary(op, inst.ty, a),
            (Op::Binary(op), &[a, b]) => self.binary(op, a, b),
            (Op::Compare(cond), &[a, b]) => self.compare(cond, a, b),
            (Op::Convert(op), &[a]) if inst.ty.is_vector() => self.convert_lanes(op, held_as(inst.ty), a),
            (Op::Convert(op), &[a]) => self.convert(op, held_as(inst.ty), a),
            (Op::Fma | Op::MulAdd, &[a, b, c]) if self.cpu.has_native_fma() => self.out.ins().fma(a, b, c),
            (Op::Fma, _) => self.in_software(inst.op, inst.ty, args),
            (Op::MulAdd, &[a, b, c]) => {
                let product = self.out.ins().fmul(a, b);
                self.out.ins().fadd(product, c)
            }
            (Op::Select, &[condition, a, b]) if inst.ty.is_vector() => self.blend(condition, a, b),
            (Op::Select, &[condition, a, b]) => self.out.ins().select(condition, a, b),
            (Op::Atomic(op, _), _) => self.atomic(op, args),
            (Op::CallHost, [callee, args @ ..]) => self.call(*callee, args),
            (Op::Legal(Legal::Spare), _) => {
                let word = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, 8, 3);
                let slot = *self.spare.get_or_insert_with(|| self.out.func.create_sized_stack_slot(word));
                self.out.ins().stack_addr(types::I64, slot, 0)
            }
            _ => self.across_lanes(inst, args),
        }
    }

    fn unary(&mut self, op: Unary, ty: Type, a: ir::Value) -> ir::Value {
        let out = self.out.ins();
        match op {
            Unary::Not if ty == Type::BOOL => out.icmp_imm_u(IntCC::Equal, a, 0),
            Unary::Not => out.bnot(a),
            Unary::Neg => out.ineg(a),
            Unary::Abs => out.iabs(a),
            Unary::Clz => out.clz(a),
            Unary::Ctz => out.ctz(a),
            Unary::Popcount => out.popcnt(a),
            Unary::FNeg => out.fneg(a),
            Unary::FAbs => out.fabs(a),
            Unary::Sqrt => out.sqrt(a),
            Unary::Rsqrt | Unary::Exponent | Unary::Significand => unreachable!("the legaliser expands it"),
            _ if !self.cpu.has_round() => self.in_software(Op::Unary(op), ty, &[a]),
            Unary::Floor => out.floor(a),
            Unary::Ceil => out.ceil(a),
            Unary::Trunc => out.trunc(a),
            Unary::Rint => out.nearest(a),
        }
    }

    fn binary(&mut self, op: Binary, a: ir::Value, b: ir::Value) -> ir::Value {
        let out = self.out.ins();
        match op {
            Binary::Add | Binary::PtrAdd => out.iadd(a, b),
            Binary::Sub => out.isub(a, b),
            Binary::Mul => out.imul(a, b),
            Binary::SMulHigh => out.smulhi(a, b),
            Binary::UMulHigh => out.umulhi(a, b),
            Binary::SDiv => out.sdiv(a, b),
            Binary::UDiv => out.udiv(a, b),
            Binary::SRem => out.srem(a, b),
            Binary::URem => out.urem(a, b),
            Binary::And => out.band(a, b),
            Binary::Or => out.bor(a, b),
            Binary::Xor => out.bxor(a, b),
            Binary::Shl => out.ishl(a, b),
            Binary::LShr => out.ushr(a, b),
            Binary::AShr => out.sshr(a, b),
            Binary::RotateLeft => out.rotl(a, b),
            Binary::SMin => out.smin(a, b),
            Binary::SMax => out.smax(a, b),
            Binary::UMin => out.umin(a, b),
            Binary::UMax => out.umax(a, b),
            Binary::FAdd => out.fadd(a, b),
            Binary::FSub => out.fsub(a, b),
            Binary::FScale => unreachable!("the legaliser expands it"),
            Binary::FMul => out.fmul(a, b),
            Binary::FDiv => out.fdiv(a, b),
            Binary::FMin | Binary::FMax => {
                // Cranelift's own fmin and fmax treat NaN differently. It knows this pattern on x86.
                let (less, more) = if op == Binary::FMin { (a, b) } else { (b, a) };
                let first = out.fcmp(FloatCC::LessThan, less, more);
                if !self.type_of(a).is_vector() {
                    return self.out.ins().select(first, a, b);
                }
                let first = self.cast(self.type_of(a), first);
                self.out.ins().bitselect(first, a, b)
            }
        }
    }

    /// Cranelift shifts all lanes by one scalar.
    fn shift(&mut self, op: Binary, inst: &Inst) -> ir::Value {
        let count = &self.source[inst.args[1]];
        let count = match count.op {
            Op::Const(bits) => self.constant(count.ty.with_lanes(1), &[bits % u64::from(count.ty.scalar.bits())]),
            Op::Splat => self.value(count.args[0]),
            _ => self.value(inst.args[1]),
        };
        let shifted = self.value(inst.args[0]);
        self.binary(op, shifted, count)
    }

    fn compare(&mut self, cond: Cond, a: ir::Value, b: ir::Value) -> ir::Value {
        let out = self.out.ins();
        match cond {
            Cond::Eq => out.icmp(IntCC::Equal, a, b),
            Cond::Ne => out.icmp(IntCC::NotEqual, a, b),
            Cond::SLt => out.icmp(IntCC::SignedLessThan, a, b),
            Cond::SLe => out.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Cond::ULt => out.icmp(IntCC::UnsignedLessThan, a, b),
            Cond::ULe => out.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Cond::FEq => out.fcmp(FloatCC::Equal, a, b),
            Cond::FNe => out.fcmp(FloatCC::NotEqual, a, b),
            Cond::FLt => out.fcmp(FloatCC::LessThan, a, b),
            Cond::FLe => out.fcmp(FloatCC::LessThanOrEqual, a, b),
        }
    }
}
