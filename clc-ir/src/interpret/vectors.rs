//! Runs task form.

use std::ops::Range;

use super::registers::Registers;
use crate::abi::ServiceFn;
use crate::{Function, Op, Value};

/// Runs a verified function in task form.
///
/// # Safety
/// As for calling it compiled: whatever it accesses or calls, given these arguments, must be valid.
pub unsafe fn tasks(function: &Function, frame: *const u64, scratch: *mut u8, tasks: Range<u64>) {
    let mut registers = Registers::new(function);
    for (&param, bits) in function.params().iter().zip([frame as u64, scratch as u64, tasks.start, tasks.end]) {
        registers.set(param, bits);
    }
    let mut next = Some(Function::ENTRY);
    while let Some(block) = next {
        for &value in &function[block].insts {
            // SAFETY: the caller vouches for everything that the function does.
            unsafe { execute(&mut registers, function, value) };
        }
        next = registers.leave(function, block);
    }
}

unsafe fn execute(registers: &mut Registers, function: &Function, value: Value) {
    let inst = &function[value];
    let args = inst.args.as_slice();
    let lanes = args.first().map_or(1, |&arg| usize::from(function.ty(arg).lanes));
    let mask_bits = |registers: &Registers| (0..lanes).map(|lane| registers.lane(args[0], lane) << lane).sum::<u64>();
    match inst.op {
        Op::CallHost => {
            let [callee, a, b, c, d, e] = std::array::from_fn(|place| registers.get(args[place]));
            // SAFETY: the caller vouches for the callee, and any function of five words has this convention.
            registers.set(value, unsafe { std::mem::transmute::<u64, ServiceFn>(callee)(a as *const u64, b, c, d, e) });
        }
        Op::Splat => registers.set(value, registers.get(args[0])),
        Op::Extract(lane) => registers.set(value, registers.lane(args[0], lane.into())),
        Op::Shuffle(table) => registers.define(value, inst, |registers, lane| {
            let from = function.table(table)[lane] as usize;
            registers.lane(args[from / lanes], from % lanes)
        }),
        Op::Permute => registers.define(value, inst, |registers, lane| {
            registers.lane(args[0], registers.lane(args[1], lane) as usize % lanes)
        }),
        Op::Narrow(op, element) => {
            let [a, b] = [args[0], args[args.len() - 1]].map(|arg| {
                (0..lanes).flat_map(|lane| (registers.lane(arg, lane) as u32).to_le_bytes()).collect::<Vec<u8>>()
            });
            let bytes = op.apply(element, &a, &b);
            registers.define(value, inst, |_, lane| u32::from_le_bytes(bytes.as_chunks().0[lane]).into());
        }
        Op::MaskBits => registers.set(value, mask_bits(registers)),
        Op::Any => registers.set(value, (mask_bits(registers) != 0).into()),
        Op::All => registers.set(value, (mask_bits(registers).count_ones() as usize == lanes).into()),
        // SAFETY: the caller vouches for the memory.
        _ => unsafe { registers.execute(function, value) },
    }
}
