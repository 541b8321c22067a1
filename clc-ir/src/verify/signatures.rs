//! The operands and the result of each operation.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Check, Checker, Form, require};
use crate::{Access, Atomic, Binary, BlockId, Callable, Cond, Convert, FuncId, Inst, Module, Op, Query, Scalar};
use crate::{Space, Type, Unary, Value, Width};

const MISMATCH: &str = "the operands or the result have the wrong number or types";

impl Checker<'_> {
    /// The operands are known to exist.
    pub(super) fn signature(&self, inst: &Inst, block: BlockId) -> Check {
        let args: SmallVec<Type, 6> = self.types(&inst.args).collect();
        let ty = inst.ty;
        let all = |count: usize, each: Type| args.len() == count && args.iter().all(|&arg| arg == each);
        let fits = match (inst.op, args.as_slice()) {
            (Op::Unary(op), _) => all(1, ty) && unary_takes(op, ty.scalar),
            (Op::Binary(Binary::PtrAdd), _) => {
                require(matches!(self.form, Form::WorkItem(_)), "task form has no ptradd")?;
                all(2, ty) && ty == Type::I64
            }
            (Op::Binary(op), _) => all(2, ty) && binary_takes(op, ty.scalar),
            (Op::Compare(cond), &[a, b]) => {
                let floats = matches!(cond, Cond::FEq | Cond::FNe | Cond::FLt | Cond::FLe);
                a == b
                    && ty == a.with_scalar(Scalar::Bool)
                    && if floats { a.scalar.is_float() } else { a.scalar.is_int() }
            }
            (Op::Convert(op), &[a]) => a.lanes == ty.lanes && converts(op, a.scalar, ty.scalar),
            (Op::Fma | Op::MulAdd, _) => all(3, ty) && ty.scalar.is_float(),
            (Op::Select, &[condition, a, b]) => {
                (condition == Type::BOOL || condition == ty.with_scalar(Scalar::Bool))
                    && a == ty
                    && b == ty
                    && ty != Type::VOID
            }
            (Op::Load(access), [_, _, _]) => return self.access(access, &inst.args, ty),
            (Op::Store(access), &[_, _, _, value]) if ty == Type::VOID => {
                return self.access(access, &inst.args, value);
            }
            (Op::Atomic(op, _), [Type::I64, operands @ ..]) => {
                let count = if op == Atomic::CompareExchange { 2 } else { 1 };
                matches!(ty, Type::I32 | Type::I64) && operands == &[ty; 2][..count]
            }
            (Op::Prefetch, [Type::I64]) => ty == Type::VOID,
            (Op::Fence | Op::AcquireRelease, []) => ty == Type::VOID,
            _ => match self.form {
                Form::WorkItem(module) => self.work_item_signature(inst, &args, module, block)?,
                Form::Task => self.task_signature(inst, &args)?,
            },
        };
        require(fits, MISMATCH)
    }

    fn work_item_signature(
        &self,
        inst: &Inst,
        args: &[Type],
        module: Option<&Module>,
        block: BlockId,
    ) -> Result<bool, &'static str> {
        let ty = inst.ty;
        Ok(match (inst.op, args) {
            (Op::Call(callee), _) => {
                ty == Type::VOID && module.map_or(Ok(true), |module| takes(module, callee, args))?
            }
            (Op::CallResult(index), [_]) => {
                let Op::Call(callee) = self.function[inst.args[0]].op else { return Err("needs a call") };
                require(self.places[inst.args[0].index()].is_some_and(|(home, _)| home == block), "has left its call")?;
                match module.and_then(|module| module.functions.get(callee)) {
                    Some(Callable::Defined(function, _)) => function.results.get(index as usize) == Some(&ty),
                    Some(Callable::Imported { results, .. }) => results.get(index as usize) == Some(&ty),
                    None => ty != Type::VOID,
                }
            }
            (Op::SlotAddress(slot), []) => {
                require(self.function.slots.is_valid(slot), "no such slot")?;
                ty == Type::I64
            }
            (Op::GlobalAddress(global), []) => {
                require(module.is_none_or(|module| module.globals.is_valid(global)), "no such variable")?;
                ty == Type::I64
            }
            (Op::Arg(_), []) => ty.scalar.bytes() != 0,
            (Op::WorkItem(query, dimension), []) => {
                require(dimension < if query == Query::WorkDim { 1 } else { 3 }, "no such dimension")?;
                ty == Type::I64
            }
            (Op::Barrier, []) => ty == Type::VOID,
            (Op::Service(_), [Type::I64, Type::I64, Type::I64]) => ty == Type::I64,
            (Op::Ballot, [Type::BOOL]) => ty == Type::I32,
            (Op::SubGroupShuffle, &[value, Type::I32]) => value == ty && ty != Type::VOID,
            (Op::SubGroupCombine(_, op), &[value, identity, Type::I32]) if [value, identity] == [ty; 2] => {
                use Binary::*;
                match op {
                    Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax => ty.scalar.is_int(),
                    _ => matches!(op, FAdd | FMul | FMin | FMax) && ty.scalar.is_float(),
                }
            }
            (Op::IsInSpace(Space::Private | Space::Local | Space::Global), [Type::I64]) => ty == Type::BOOL,
            _ => return Err("no operation of work-item form has these operands"),
        })
    }

    fn task_signature(&self, inst: &Inst, args: &[Type]) -> Result<bool, &'static str> {
        let ty = inst.ty;
        let is_mask = |mask: Type| mask.scalar == Scalar::Bool && mask.is_vector();
        Ok(match (inst.op, args) {
            (Op::CallHost, _) => args == [Type::I64; 6] && ty == Type::I64,
            (Op::Splat, &[a]) => ty.is_vector() && a == ty.with_lanes(1),
            (Op::Extract(lane), &[a]) => a.is_vector() && lane < a.lanes && ty == a.with_lanes(1),
            (Op::Shuffle(id), &[a, b]) => {
                require(self.table(id, ty)?.iter().all(|&lane| lane < 2 * u64::from(ty.lanes)), "no such lane")?;
                ty.is_vector() && a == ty && b == ty
            }
            (Op::Permute, &[a, indices]) => {
                ty.is_vector() && !is_mask(ty) && a == ty && indices == ty.with_scalar(Scalar::I32)
            }
            (Op::Narrow(op, element), _) => {
                require(op.takes(element), "no such operation on these elements")?;
                let is_count = |&count: &Value| self.function.as_constant(count).is_some_and(|count| count < 16);
                require(!op.is_shift() || inst.args.last().is_some_and(is_count), "the count is not from 0 to 15")?;
                ty.scalar == Scalar::I32 && ty.lanes.is_multiple_of(4) && args == &[ty; 2][..op.operands()]
            }
            (Op::MaskBits, &[mask]) => is_mask(mask) && ty == Type::I32,
            (Op::Any | Op::All, &[mask]) => is_mask(mask) && ty == Type::BOOL,
            _ => return Err("no operation of task form has these operands"),
        })
    }

    fn access(&self, access: Access, args: &[Value], ty: Type) -> Check {
        let [base, index, mask] = [0, 1, 2].map(|place| self.function.ty(args[place]));
        require(matches!(access.scale, 1 | 2 | 4 | 8), "the scale is not 1, 2, 4 or 8")?;
        require(ty.scalar.bytes() != 0, "memory holds only integers and floats")?;
        require(access.width == Width::Full || ty.scalar == Scalar::I32, "only an i32 can be narrow in memory")?;
        let gathers = ty.is_vector() && index.lanes == ty.lanes && index.scalar.is_int();
        require(
            base == Type::I64 && (index == Type::I64 || gathers) && mask == ty.with_scalar(Scalar::Bool),
            MISMATCH,
        )?;
        require(ty.is_vector() || self.function.as_constant(args[2]) == Some(1), "a scalar access's mask must be true")
    }
}

/// The callee may not have been checked yet.
fn takes(module: &Module, callee: FuncId, args: &[Type]) -> Result<bool, &'static str> {
    Ok(match module.functions.get(callee).ok_or("no such function")? {
        Callable::Imported { params, .. } => params == args && !args.contains(&Type::VOID),
        Callable::Defined(function, _) => function.blocks.values().next().is_some_and(|entry| {
            let params = entry.params.iter().map(|&param| function.values.get(param).map(|inst| &inst.ty));
            params.eq(args.iter().map(Some))
        }),
    })
}

fn unary_takes(op: Unary, scalar: Scalar) -> bool {
    match op {
        Unary::Not => scalar.is_int() || scalar == Scalar::Bool,
        Unary::Neg | Unary::Abs | Unary::Clz | Unary::Ctz | Unary::Popcount => scalar.is_int(),
        _ => scalar.is_float(),
    }
}

fn binary_takes(op: Binary, scalar: Scalar) -> bool {
    match op {
        Binary::And | Binary::Or | Binary::Xor => scalar.is_int() || scalar == Scalar::Bool,
        Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv | Binary::FMin | Binary::FMax => scalar.is_float(),
        Binary::FScale => scalar.is_float(),
        _ => scalar.is_int(),
    }
}

fn converts(op: Convert, from: Scalar, to: Scalar) -> bool {
    use Scalar::{Bool, F32, F64, I32, I64};
    match op {
        Convert::SExt | Convert::ZExt => matches!((from, to), (Bool, I32 | I64) | (I32, I64)),
        Convert::Truncate => (from, to) == (I64, I32),
        Convert::Bitcast => matches!((from, to), (I32, F32) | (F32, I32) | (I64, F64) | (F64, I64)),
        Convert::SToFloat | Convert::UToFloat => from.is_int() && to.is_float(),
        Convert::FloatToS | Convert::FloatToU => from.is_float() && to.is_int(),
        Convert::FloatResize => matches!((from, to), (F32, F64) | (F64, F32)),
        Convert::HalfToFloat => (from, to) == (I32, F32),
        Convert::FloatToHalf => (from, to) == (F32, I32),
    }
}
