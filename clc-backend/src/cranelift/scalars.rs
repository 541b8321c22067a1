//! Scalar conversions, and the operations that an old x86 must call out for.

use clc_ir::{Convert, Op, Scalar, Type, Unary, eval};
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::translate::{Translator, held_as};

const IN_SOFTWARE: [Op; 5] =
    [Op::Fma, Op::Unary(Unary::Floor), Op::Unary(Unary::Ceil), Op::Unary(Unary::Trunc), Op::Unary(Unary::Rint)];

extern "C" fn evaluate(which: usize, bits: u64, a: u64, b: u64, c: u64) -> u64 {
    let scalar = if bits == 32 { Scalar::F32 } else { Scalar::F64 };
    match IN_SOFTWARE[which] {
        Op::Unary(op) => eval::unary(op, scalar, a),
        _ => eval::fma(scalar, a, b, c),
    }
}

impl Translator<'_> {
    pub(super) fn convert(&mut self, op: Convert, to: ir::Type, a: ir::Value) -> ir::Value {
        let from = self.type_of(a);
        let out = self.out.ins();
        match op {
            Convert::SExt if from == types::I8 => {
                let bit = out.uextend(to, a);
                self.out.ins().ineg(bit)
            }
            Convert::SExt => out.sextend(to, a),
            Convert::ZExt => out.uextend(to, a),
            Convert::Truncate => out.ireduce(to, a),
            Convert::Bitcast => self.cast(to, a),
            Convert::SToFloat => out.fcvt_from_sint(to, a),
            Convert::UToFloat => out.fcvt_from_uint(to, a),
            // The plain forms trap.
            Convert::FloatToS => out.fcvt_to_sint_sat(to, a),
            Convert::FloatToU => out.fcvt_to_uint_sat(to, a),
            Convert::FloatResize if to == types::F64 => out.fpromote(to, a),
            Convert::FloatResize => out.fdemote(to, a),
            Convert::HalfToFloat | Convert::FloatToHalf => unreachable!("the legaliser expands it"),
        }
    }

    /// One call for each lane. Cranelift's own library calls would need relocating.
    pub(super) fn in_software(&mut self, op: Op, ty: Type, args: &[ir::Value]) -> ir::Value {
        if ty.is_vector() {
            return (0..ty.lanes).fold(args[0], |result, lane| {
                let args: Vec<_> = args.iter().map(|&arg| self.out.ins().extractlane(arg, lane)).collect();
                let scalar = self.in_software(op, ty.with_lanes(1), &args);
                self.out.ins().insertlane(result, scalar, lane)
            });
        }
        let which = IN_SOFTWARE.iter().position(|&each| each == op).expect("the CPU has every other operation");
        let [callee, which, bits] = [evaluate as *const () as u64, which as u64, ty.scalar.bits().into()]
            .map(|word| self.constant(Type::I64, &[word]));
        let (float, single) = (held_as(ty), ty == Type::F32);
        let [a, b, c] = std::array::from_fn(|place| {
            let word = self.cast(float.as_int(), args[place % args.len()]);
            if single { self.out.ins().uextend(types::I64, word) } else { word }
        });
        let word = self.call(callee, &[which, bits, a, b, c]);
        let word = if single { self.out.ins().ireduce(types::I32, word) } else { word };
        self.cast(float, word)
    }
}
