//! Makes code note the source lines that it reaches.
//!
//! A line sets a flag rather than counting, since a whole vector of work-items can do that with one store.

use clc_ir::cfg::Cfg;
use clc_ir::{Access, Callable, Location, Module, Op, Space, Type, Width};

/// The files and lines that have code, in order.
pub fn lines(module: &Module) -> Vec<(u16, u32)> {
    let mut lines = Vec::new();
    for callable in module.functions.values() {
        let Callable::Defined(function, _) = callable else { continue };
        let insts = Cfg::new(function).order.into_iter().flat_map(|block| &function[block].insts);
        lines.extend(insts.map(|&value| line_of(function[value].location)).filter(|&(_, line)| line != 0));
    }
    lines.sort_unstable();
    lines.dedup();
    lines
}

fn line_of(location: Location) -> (u16, u32) {
    (location.file, location.line)
}

/// Reaching `lines[n]` will store 1 in the byte at `flags + n`.
pub fn add_coverage(module: &mut Module, lines: &[(u16, u32)], flags: u64) {
    for callable in module.functions.values_mut() {
        let Callable::Defined(function, _) = callable else { continue };
        let operands = [(Type::I64, flags), (Type::I64, 0), (Type::BOOL, 1), (Type::I32, 1)];
        let operands = operands.map(|(ty, bits)| function.constant(ty, bits));
        for block in function.blocks.keys() {
            let mut latest = None;
            for value in std::mem::take(&mut function.blocks[block].insts) {
                let location = function[value].location;
                if let Some(index) = lines.binary_search(&line_of(location)).ok().filter(|&index| latest != Some(index))
                {
                    let access = Access { offset: index as i32, ..Access::new(Space::Global, Width::U8, 1) };
                    let store = function.add_value(Op::Store(access), Type::VOID, &operands, location);
                    function.blocks[block].insts.push(store);
                    latest = Some(index);
                }
                function.blocks[block].insts.push(value);
            }
        }
    }
}
