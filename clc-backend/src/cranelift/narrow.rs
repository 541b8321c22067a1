//! Arithmetic on registers of bytes and shorts.

use clc_ir::Narrow::{self, *};
use clc_ir::{Element, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8X16, I16X8, I32X4};
use cranelift_codegen::ir::{self, InstBuilder};

use super::translate::Translator;

impl Translator<'_> {
    pub(super) fn narrow(&mut self, op: Narrow, element: Element, args: &[Value]) -> ir::Value {
        let read_as = match (op, element) {
            (SPack | UPack, Element::Short) => I32X4,
            (SPack | UPack, Element::Byte) => I16X8,
            (SExt | ZExt, _) | (_, Element::Byte) => I8X16,
            _ => I16X8,
        };
        let last = args[args.len() - 1];
        let [a, b] = [args[0], last].map(|arg| {
            let value = self.value(arg);
            self.cast(read_as, value)
        });
        let count = || self.source.as_constant(last).expect("a count is a constant") as i64;
        let result = match op {
            Abs => self.out.ins().iabs(a),
            Add => self.out.ins().iadd(a, b),
            Sub => self.out.ins().isub(a, b),
            SAddSat => self.out.ins().sadd_sat(a, b),
            UAddSat => self.out.ins().uadd_sat(a, b),
            SSubSat => self.out.ins().ssub_sat(a, b),
            USubSat => self.out.ins().usub_sat(a, b),
            SMin => self.out.ins().smin(a, b),
            SMax => self.out.ins().smax(a, b),
            UMin => self.out.ins().umin(a, b),
            UMax => self.out.ins().umax(a, b),
            Eq => self.out.ins().icmp(IntCC::Equal, a, b),
            SLt => self.out.ins().icmp(IntCC::SignedLessThan, a, b),
            Mul => self.out.ins().imul(a, b),
            UMulHigh => self.high_halves(a, b),
            Shl => self.out.ins().ishl_imm_u(a, count()),
            LShr => self.out.ins().ushr_imm_u(a, count()),
            AShr => self.out.ins().sshr_imm_u(a, count()),
            SPack => self.out.ins().snarrow(a, b),
            UPack => self.out.ins().unarrow(a, b),
            SExt | ZExt => self.widen(op == SExt, a),
            Pick => self.out.ins().swizzle(a, b),
        };
        self.cast(I32X4, result)
    }

    /// Of the products of unsigned shorts.
    fn high_halves(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let low = [a, b].map(|shorts| self.out.ins().uwiden_low(shorts));
        let high = [a, b].map(|shorts| self.out.ins().uwiden_high(shorts));
        let products = [low, high].map(|[a, b]| self.out.ins().imul(a, b));
        self.shuffle(products, 2, &[1, 3, 5, 7, 9, 11, 13, 15])
    }
}
