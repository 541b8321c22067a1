//! Arithmetic on registers of bytes and shorts.

use clc_ir::Narrow::{self, *};
use clc_ir::{Element, Op, Scalar, Value};
use smallvec::SmallVec;

use super::Selector;
use crate::x86::inst::{Inst, VVVV};
use crate::x86::opcode::{self, Opcode};

/// For bytes, and for shorts.
fn opcodes(op: Narrow) -> [Opcode; 2] {
    let pair = |first: Opcode| [first, first.plus(1)];
    match op {
        Abs => pair(opcode::VPABSB),
        Add => pair(opcode::VPADDB),
        Sub => pair(opcode::VPSUBB),
        SAddSat => pair(opcode::VPADDSB),
        UAddSat => pair(opcode::VPADDUSB),
        SSubSat => pair(opcode::VPSUBSB),
        USubSat => pair(opcode::VPSUBUSB),
        SMin => [opcode::VPMINSB, opcode::VPMINSW],
        SMax => [opcode::VPMAXSB, opcode::VPMAXSW],
        UMin => [opcode::VPMINUB, opcode::VPMINUW],
        UMax => [opcode::VPMAXUB, opcode::VPMAXUW],
        Eq => pair(opcode::VPCMPEQB),
        SLt => pair(opcode::VPCMPGTB),
        Mul => [opcode::VPMULLW; 2],
        UMulHigh => [opcode::VPMULHUW; 2],
        Shl => [opcode::VPSLLW; 2],
        LShr => [opcode::VPSRLW; 2],
        AShr => [opcode::VPSRAW; 2],
        SPack => [opcode::VPACKSSWB, opcode::VPACKSSDW],
        UPack => [opcode::VPACKUSWB, opcode::VPACKUSDW],
        SExt => [opcode::VPMOVSXBW; 2],
        ZExt => [opcode::VPMOVZXBW; 2],
        Pick => [opcode::VPSHUFB; 2],
    }
}

impl Selector<'_> {
    pub(super) fn narrow(&mut self, op: Narrow, element: Element, args: &[Value]) -> Inst {
        let (opcode, full, a) = (opcodes(op)[element as usize], self.full, args[0]);
        match op {
            Abs => self.one(opcode, full, a),
            SExt | ZExt => Inst::new(opcode, full).rm(self.absorb_half_load(a).unwrap_or_else(|| self.reg(a).into())),
            Shl | LShr | AShr => {
                let count = self.immediate(args[1]).expect("a count is a constant");
                self.one(opcode, full, a).writing(VVVV).imm(count)
            }
            SPack | UPack => self.saturating_pack(opcode, element, args),
            Eq | SLt => {
                let compare = self.two(opcode, full, args[1], a);
                if !self.avx512 {
                    return compare;
                }
                // Only 16 bits of a mask are ever saved, but this one is used at once.
                let mask = self.step(self.words().with_scalar(Scalar::Bool), compare);
                Inst::new(opcode::VPMOVM2B.wide(element == Element::Short), full).rm(mask)
            }
            _ => self.two(opcode, full, a, args[1]),
        }
    }

    /// The instructions pack each 128 bits apart, which one permutation puts right for two steps as well as for one.
    fn saturating_pack(&mut self, opcode: Opcode, element: Element, args: &[Value]) -> Inst {
        let (full, words) = (self.full, self.words());
        let inner = [args[0], args[1]].map(|arg| self.absorb(arg, Op::Narrow(SPack, Element::Short)));
        let (sources, packed) = match (element, inner) {
            (Element::Byte, [Some(low), Some(high)]) => {
                let [low, high] = [low, high].map(|args| {
                    let inst = self.two(opcode::VPACKSSDW, full, args[0], args[1]);
                    self.step(words, inst)
                });
                (4, Inst::new(opcode, full).vvvv(low).rm(high))
            }
            _ => (2, self.two(opcode, full, args[0], args[1])),
        };
        let (each, run) = (u64::from(words.lanes) / sources, 4 / sources);
        let table: SmallVec<u64, 16> =
            (0..words.lanes.into()).map(|lane: u64| lane % each / run * 4 + lane / each * run + lane % run).collect();
        let packed = self.step(words, packed);
        self.rearrange(&table).rm(packed)
    }
}
