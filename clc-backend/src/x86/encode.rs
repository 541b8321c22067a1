//! Turns one instruction over real registers into bytes.

use super::inst::{INDEX, Inst, MASK, Place, REG, RM, Reg, VVVV};
use super::opcode::Traits;

/// Appends `inst`, whose slot, if it had one, has become an address. For a constant in the pool it leaves
/// four bytes to be filled in, and says where they are.
pub fn encode(inst: &Inst, code: &mut Vec<u8>) -> usize {
    let opcode = inst.opcode;
    let number = |field: usize, absent: u8| if inst.regs[field].is_some() { inst.regs[field].0 as u8 } else { absent };
    let (reg, vvvv, index, mask) = (number(REG, opcode.extension), number(VVVV, 0), number(INDEX, 0), number(MASK, 0));
    let rm = if inst.place == Place::Pool { 0 } else { number(RM, 0) };
    let extensions = (reg >> 3 & 1) << 2 | (index >> 3 & 1) << 1 | rm >> 3 & 1;
    let wide = u8::from(opcode.has(Traits::W));
    let short_immediate = opcode.has(Traits::SHORT_IMM) && i8::try_from(inst.immediate).is_ok();
    let mut unit = 1;

    if !opcode.has(Traits::VEX | Traits::EVEX) {
        if opcode.has(Traits::LOCK) {
            code.push(0xf0);
        }
        if opcode.prefix() != 0 {
            code.push([0x66, 0xf3, 0xf2][usize::from(opcode.prefix() - 1)]);
        }
        if wide | extensions != 0 || opcode.has(Traits::BYTE_REGISTER) && (reg | rm) >= 4 {
            code.push(0x40 | wide << 3 | extensions);
        }
        if opcode.map() != 0 {
            code.push(0x0f);
        }
    } else if needs_evex(inst) || (reg | vvvv | rm | index) >= 16 {
        debug_assert!(opcode.has(Traits::EVEX), "{inst:?}");
        let wide = u8::from(opcode.element_bytes() == 8);
        let high = (extensions | (rm >> 4) << 1) << 5 | reg & 16;
        let length = inst.length >> 5;
        let last = u8::from(inst.zeroing) << 7 | length << 5 | u8::from(inst.broadcast) << 4 | mask;
        code.extend([
            0x62,
            !high & 0xf0 | opcode.map(),
            wide << 7 | (!vvvv & 15) << 3 | 4 | opcode.prefix(),
            last | (!(vvvv | index) & 16) >> 1,
        ]);
        unit = if inst.broadcast { opcode.element_bytes() } else { opcode.memory_bytes(inst.length) };
    } else {
        let last = (!vvvv & 15) << 3 | (inst.length >> 5) << 2 | opcode.prefix();
        if opcode.map() == 1 && wide | extensions & 3 == 0 {
            code.extend([0xc5, (!extensions & 4) << 5 | last]);
        } else {
            code.extend([0xc4, !extensions << 5 | opcode.map(), wide << 7 | last]);
        }
    }
    code.push(opcode.byte + 2 * u8::from(short_immediate));

    let reg = (reg & 7) << 3;
    match inst.place {
        Place::Register => code.push(0xc0 | reg | rm & 7),
        Place::Pool => code.extend([reg | 5, 0, 0, 0, 0]),
        Place::Address | Place::Slot => address(inst, reg, unit.into(), code),
    }
    let hole = code.len().saturating_sub(4);

    if opcode.has(Traits::IS4) {
        code.push(mask << 4);
    } else if short_immediate || opcode.has(Traits::IMM8) {
        code.push(inst.immediate as u8);
    } else if opcode.has(Traits::IMM32) {
        code.extend(inst.immediate.to_le_bytes());
    }
    hole
}

fn needs_evex(inst: &Inst) -> bool {
    let masked = inst.regs[MASK].is_some() && !inst.opcode.has(Traits::IS4);
    !inst.opcode.has(Traits::VEX) || inst.length == 64 || inst.broadcast || masked
}

/// The ModRM and SIB bytes and the displacement, whose short form counts in `unit`s.
fn address(inst: &Inst, reg: u8, unit: i32, code: &mut Vec<u8>) {
    let [base, index] = [inst.regs[RM], inst.regs[INDEX]];
    let low = |reg: Reg| reg.0 as u8 & 7;
    let sib = (inst.scale.ilog2() as u8) << 6 | if index.is_some() { low(index) } else { 4 } << 3;
    if !base.is_some() {
        code.extend([reg | 4, sib | 5]);
        return code.extend(inst.offset.to_le_bytes());
    }
    let short = i8::try_from(inst.offset / unit).ok().filter(|_| inst.offset % unit == 0);
    let mode = match short {
        Some(0) if low(base) != 5 => 0,
        Some(_) => 0x40,
        None => 0x80,
    };
    if index.is_some() || low(base) == 4 {
        code.extend([mode | reg | 4, sib | low(base)]);
    } else {
        code.push(mode | reg | low(base));
    }
    match short {
        _ if mode == 0 => {}
        Some(units) => code.push(units as u8),
        None => code.extend(inst.offset.to_le_bytes()),
    }
}
