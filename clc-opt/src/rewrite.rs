//! Rewrites a function in place, one instruction at a time.

use clc_ir::cfg::Cfg;
use clc_ir::{Builder, Function, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

/// Offers each instruction to `replace`, definitions before uses, with its operands already replaced and the
/// builder placed just before it. `None` keeps the instruction.
pub fn rewrite(function: Function, mut replace: impl FnMut(&mut Builder, Value) -> Option<Value>) -> Function {
    let order = Cfg::new(&function).order;
    let mut replacements = SecondaryMap::<Value, PackedOption<Value>>::with_capacity(function.values.len());
    let mut builder = Builder::new(function);
    for block in order {
        builder.block = block;
        for value in std::mem::take(&mut builder.function.blocks[block].insts) {
            let inst = &mut builder.function.values[value];
            inst.args.iter_mut().for_each(|arg| *arg = replacements[*arg].expand().unwrap_or(*arg));
            builder.location = inst.location;
            match replace(&mut builder, value) {
                Some(replacement) => replacements[value] = replacement.into(),
                None => builder.function.blocks[block].insts.push(value),
            }
        }
        builder.function.blocks[block].terminator.map_uses(|used| replacements[used].expand().unwrap_or(used));
    }
    builder.function
}
