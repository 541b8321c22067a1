//! Splits a loop test such as `i < limit && busy` so that the part that all lanes agree on stays a scalar branch.

use clc_ir::{Binary, Op, Terminator};

use super::Prepared;
use super::analysis::Analysis;

/// Says whether it changed anything.
pub fn split_mixed_tests(prepared: &mut Prepared, analysis: &Analysis) -> bool {
    let (function, mut changed) = (&mut prepared.body.function, false);
    for (_, block) in prepared.order.iter().filter(|&(position, _)| prepared.order.node(position).depth > 0) {
        let Terminator::Branch(test, edges) = function[block].terminator.clone() else { continue };
        let undecided = match function[test].op {
            Op::Binary(Binary::And) => 0,
            Op::Binary(Binary::Or) => 1,
            _ => continue,
        };
        let (mut uniform, mut varying) = (function[test].args[0], function[test].args[1]);
        match [uniform, varying].map(|value| analysis.shape(value).is_uniform()) {
            [true, false] => {}
            [false, true] => std::mem::swap(&mut uniform, &mut varying),
            _ => continue,
        }
        let (second, mut first_edges) = (function.add_block(), edges.clone());
        first_edges[undecided] = second.into();
        function.blocks[block].terminator = Terminator::Branch(uniform, first_edges);
        function.blocks[second].terminator = Terminator::Branch(varying, edges);
        changed = true;
    }
    changed
}
