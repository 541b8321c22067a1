//! The instructions that move values about. None of them changes the flags.

use crate::x86::inst::{Class, Constant, Inst, Operand, Program, Reg, RegInfo, move_vector};
use crate::x86::opcode;

pub fn copy(info: RegInfo, to: Reg, from: Reg) -> Inst {
    match info.class {
        Class::Vector => Inst::new(opcode::VMOVA, info.bytes.max(16)),
        Class::Integer => Inst::short(opcode::MOV.wide(true)),
        Class::Mask => Inst::short(opcode::KMOV),
    }
    .reg(to)
    .rm(from)
}

pub fn store(info: RegInfo, from: Reg, slot: Reg) -> Inst {
    match info.class {
        Class::Vector => move_vector(opcode::VMOVU_STORE, info.bytes),
        Class::Integer => Inst::short(opcode::MOV_STORE.wide(true)),
        Class::Mask => Inst::short(opcode::KMOV_STORE),
    }
    .reg(from)
    .rm(Operand::slot(slot, 0))
}

/// Whether an instruction with a slot as its operand is one that [`store`] made.
pub fn is_store(inst: &Inst) -> bool {
    let stores = [opcode::VMOVU_STORE, opcode::MOV_STORE, opcode::KMOV_STORE];
    stores.iter().any(|store| (store.map(), store.byte) == (inst.opcode.map(), inst.opcode.byte))
}

/// Reads the slot of `value`, or makes it if it is a constant.
pub fn load(program: &Program, info: RegInfo, to: Reg, value: Reg) -> Inst {
    let plain = match info.class {
        Class::Vector => move_vector(opcode::VMOVU, info.bytes),
        Class::Integer => Inst::short(opcode::MOV.wide(true)),
        Class::Mask => Inst::short(opcode::KMOV),
    };
    let from_itself = |opcode, length, source| Inst::new(opcode, length).reg(to).vvvv(source).rm(source);
    match (program.constant(value), info.class) {
        (None, _) => return plain.reg(to).rm(Operand::slot(value, 0)),
        (Some(Constant::Repeated(0)), Class::Vector) => return from_itself(opcode::VPXOR, 16, to),
        (Some(Constant::Repeated(0)), Class::Mask) => return from_itself(opcode::KXOR, 32, Reg(0)),
        (Some(Constant::Repeated(0xffff)), Class::Mask) => return from_itself(opcode::KXNOR, 32, Reg(0)),
        (Some(&Constant::Repeated(bits)), Class::Vector) if info.bytes >= 32 => Inst::new(
            if bits.rotate_left(32) == bits { opcode::VBROADCASTSS } else { opcode::VBROADCASTSD },
            info.bytes,
        ),
        _ => plain,
    }
    .reg(to)
    .rm(Operand::pool(value))
}
