//! Rules for vectors: constant lanes, splats, and moves between lanes.

use clc_ir::{Op, Type, Unary, Value, Values, eval};
use smallvec::SmallVec;

use super::Folder;
use crate::vector::quads::is_quick;

type Lanes<T> = SmallVec<T, 16>;

impl Folder<'_> {
    fn constant_from(&mut self, ty: Type, lane: impl Fn(&Self, usize) -> Option<u64>) -> Option<Value> {
        let lanes: Lanes<u64> = (0..ty.lanes.into()).map(|index| lane(self, index)).collect::<Option<_>>()?;
        Some(self.function.constant_lanes(ty, &lanes))
    }

    fn is_uniform(&self, value: Value) -> bool {
        !self.ty(value).is_vector() || matches!(self.function[value].op, Op::Const(_) | Op::Splat)
    }

    /// Folds a lane-wise operation on constants, and makes one on splats scalar.
    pub(super) fn fold_lanes(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if args.iter().all(|&arg| self.is_uniform(arg)) {
            let scalars: Values = args.iter().map(|&arg| self.extract(arg, 0)).collect();
            let scalar = self.inst(op, ty.with_lanes(1), &scalars);
            return Some(self.inst(Op::Splat, ty, &[scalar]));
        }
        if !args.iter().all(|&arg| self.function[arg].op.is_constant()) {
            return None;
        }
        self.constant_from(ty, |folder, lane| {
            let bits: SmallVec<u64, 3> =
                args.iter().filter_map(|&arg| folder.function.constant_lane(arg, lane)).collect();
            eval::lane(op, ty.scalar, folder.ty(args[0]).scalar, &bits)
        })
    }

    fn extract(&mut self, value: Value, lane: usize) -> Value {
        let ty = self.ty(value);
        if ty.is_vector() { self.inst(Op::Extract(lane as u8), ty.with_lanes(1), &[value]) } else { value }
    }

    /// The vector and lane that a lane of `value` is copied from.
    fn source_of(&self, value: Value, lane: usize) -> (Value, usize) {
        let inst = &self.function[value];
        let Op::Shuffle(table) = inst.op else { return (value, lane) };
        let (index, lanes) = (self.function.table(table)[lane] as usize, usize::from(inst.ty.lanes));
        (inst.args[index / lanes], index % lanes)
    }

    pub(super) fn across_lanes(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        let (lanes, (inner, x, _)) = (usize::from(self.ty(a).lanes), self.parts(a));
        Some(match (op, inner) {
            (Op::Splat, _) => self.constant(ty, self.bits(a)?),
            (Op::Extract(_) | Op::Any | Op::All, Op::Splat) => x,
            (Op::Extract(lane), Op::Shuffle(_)) => {
                let (source, lane) = self.source_of(a, lane.into());
                self.lane_of(source, lane).unwrap_or_else(|| self.share(Op::Extract(lane as u8), ty, &[source]))
            }
            (Op::Extract(lane), _) => self.lane_of(a, lane.into())?,
            (Op::Any | Op::All, Op::Unary(Unary::Not)) => {
                let dual = self.inst(if op == Op::Any { Op::All } else { Op::Any }, ty, &[x]);
                self.unary(Unary::Not, dual)
            }
            (Op::Any | Op::All | Op::MaskBits, _) => {
                let set =
                    (0..lanes).try_fold(0, |set, lane| Some(set | self.function.constant_lane(a, lane)? << lane))?;
                let needed = if op == Op::All { lanes } else { 1 };
                self.constant(ty, if op == Op::MaskBits { set } else { (set.count_ones() as usize >= needed).into() })
            }
            (Op::Permute, _) if self.is_uniform(a) => a,
            (Op::Permute, _) => {
                let picks =
                    (0..lanes).map(|lane| Some((a, self.function.constant_lane(args[1], lane)? as usize % lanes)));
                self.shuffle(ty, picks.collect::<Option<_>>()?)
            }
            (Op::Shuffle(table), _) => {
                let picks =
                    self.function.table(table).iter().map(|&at| (args[at as usize / lanes], at as usize % lanes));
                self.shuffle(ty, picks.collect())
            }
            _ => return None,
        })
    }

    /// A lane that needs no instruction.
    fn lane_of(&mut self, value: Value, lane: usize) -> Option<Value> {
        let scalar = self.ty(value).with_lanes(1);
        self.operand_of(Op::Splat, value)
            .or_else(|| Some(self.constant(scalar, self.function.constant_lane(value, lane)?)))
    }

    /// Gathers lanes of at most two vectors, looking through the shuffles that made those if two still suffice.
    fn shuffle(&mut self, ty: Type, picks: Lanes<(Value, usize)>) -> Value {
        let deeper: Lanes<_> = picks.iter().map(|&(value, lane)| self.source_of(value, lane)).collect();
        let pair = |picks: &[(Value, usize)]| {
            let sources = || picks.iter().map(|pick| pick.0);
            let (a, b) = (picks[0].0, sources().find(|&source| source != picks[0].0).unwrap_or(picks[0].0));
            (a, b, sources().all(|source| source == a || source == b))
        };
        let table = |picks: &[(Value, usize)]| -> Lanes<u64> {
            picks
                .iter()
                .map(|&(source, lane)| (lane + if source == picks[0].0 { 0 } else { picks.len() }) as u64)
                .collect()
        };
        let (first, second, fits) = pair(&deeper);
        let is_slower = first != second && is_quick(ty, &table(&picks)) && !is_quick(ty, &table(&deeper));
        let picks = if fits && !is_slower { deeper } else { picks };
        let (a, b, _) = pair(&picks);
        if a == b && (self.is_uniform(a) || picks.iter().enumerate().all(|(lane, pick)| pick.1 == lane)) {
            return a;
        }
        self.constant_from(ty, |folder, lane| folder.function.constant_lane(picks[lane].0, picks[lane].1))
            .unwrap_or_else(|| {
                let table = self.function.add_table(&table(&picks));
                self.share(Op::Shuffle(table), ty, &[a, b])
            })
    }
}
