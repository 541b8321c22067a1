//! Moving data between lanes. Constant shuffles of every type are matched as shuffles of 32-bit lanes.

use clc_ir::{Legal, Op, Scalar, Type, Value, Width};
use smallvec::SmallVec;

use super::Selector;
use crate::x86::inst::{Inst, RM, Reg};
use crate::x86::opcode::{self, Opcode};

type Table = SmallVec<u64, 16>;

/// The immediate that has two bits for each of four choices.
fn selector(choices: impl IntoIterator<Item = u64>) -> i32 {
    choices.into_iter().zip(0..4).map(|(choice, place)| (choice as i32 & 3) << (2 * place)).sum()
}

/// The same shuffle on lanes that are `size` times as large, if it moves such lanes whole.
fn coarse(table: &[u64], size: u64) -> Option<Table> {
    let whole = |lanes: &[u64]| lanes[0].is_multiple_of(size) && lanes.iter().zip(lanes[0]..).all(|(&a, b)| a == b);
    table.chunks(size as usize).map(|lanes| whole(lanes).then_some(lanes[0] / size)).collect()
}

/// What the shuffle does in each 128 bits, if that is the same in all and nothing crosses: 0 to 3 are the first
/// source's lanes, and 4 to 7 the second's.
fn pattern(table: &[u64]) -> Option<[u64; 4]> {
    let count = table.len() as u64;
    let repeats = (0..).zip(table).all(|(lane, &from)| from == table[lane as usize % 4] + lane / 4 * 4);
    let is_local = table[..4].iter().all(|from| from % count < 4);
    (repeats && is_local).then(|| std::array::from_fn(|lane| table[lane] % count + table[lane] / count * 4))
}

/// A shuffle of eight lanes that is one instruction, and brings together all the lanes that `table` takes.
fn collecting(table: &[u64]) -> Option<Table> {
    // The least and the greatest of something, over the lanes taken from each source.
    let bounds = |key: fn(u64) -> u64| {
        [0, 1].map(|source| {
            let keys = table.iter().filter(|&from| from / 8 == source).map(|&from| key(from));
            keys.fold([u64::MAX, 0], |[least, most], key| [least.min(key), most.max(key)])
        })
    };
    let (places, halves) = (bounds(|from| from % 4), bounds(|from| from / 4));
    let shapes: [&dyn Fn(u64) -> u64; 3] = [
        &|lane| if table.contains(&lane) { lane } else { lane + 8 },
        &|lane| lane / 4 * 4 + places[lane as usize / 2 % 2][lane as usize % 2] + lane / 2 % 2 * 8,
        &|lane| halves[lane as usize / 4][0] * 4 + lane % 4,
    ];
    let mut tables = shapes.into_iter().map(|shape| (0..8).map(shape).collect::<Table>());
    tables.find(|collected| table.iter().all(|from| collected.contains(from)))
}

impl Selector<'_> {
    pub(super) fn movement(&mut self, value: Value) -> Inst {
        let (ty, args, full) = (self.ty(value), self.args(value), self.full);
        let long = ty.scalar.bits() == 64;
        match self.op(value) {
            Op::Splat => self.splat(ty, args[0]),
            Op::Extract(0) if ty.scalar.is_float() => Inst::short(opcode::VMOVA).rm(self.reg(args[0])),
            Op::Extract(0) => Inst::short(opcode::VMOV_TO_INT.wide(long)).reg(self.reg(args[0])).writing(RM),
            Op::Extract(_) => {
                let opcode =
                    if ty.scalar.is_float() { opcode::VMOVU.float(long, true) } else { opcode::MOV.wide(long) };
                Inst::short(opcode).rm(self.lane_in_slot(value))
            }
            Op::Permute => self.two(opcode::VPERMD, full, args[1], args[0]),
            Op::Legal(Legal::PermutePair) => self.two(opcode::VPERMT2D, full, args[2], args[1]).reg(self.reg(args[0])),
            Op::Shuffle(table) => {
                let size = 1 + u64::from(long);
                let table: Table =
                    self.function.table(table).iter().flat_map(|lane| lane * size..(lane + 1) * size).collect();
                self.shuffle_values([args[0], args[1]], table)
            }
            Op::Legal(Legal::Half(_)) => {
                let opcode = if self.avx512 { opcode::VEXTRACT256 } else { opcode::VEXTRACT128 };
                Inst::new(opcode, full).reg(self.reg(args[0])).writing(RM).imm(1)
            }
            Op::Legal(Legal::Join) => self.two(joiner(full), full, args[0], args[1]).imm(1),
            _ => self.build(ty, args),
        }
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: Value) -> Inst {
        let (long, length) = (ty.scalar.bits() == 64, self.length(ty));
        let broadcast = Inst::new(if long { opcode::VBROADCASTSD } else { opcode::VBROADCASTSS }, length);
        // Loading again is cheaper than a broadcast from a register.
        let source = match self.op(scalar) {
            Op::Load(access) if access.width == Width::Full && self.is_movable_load(scalar) => {
                self.address(access, self.args(scalar))
            }
            _ => self.operand(broadcast.opcode, length, scalar),
        };
        if source.is_memory() || ty.scalar.is_float() {
            broadcast.rm(source)
        } else if self.avx512 {
            Inst::new(opcode::VPBROADCAST_INT.wide(long), length).rm(source)
        } else {
            broadcast.rm(self.step(Type::F64, Inst::short(opcode::VMOV_FROM_INT.wide(long)).rm(source)))
        }
    }

    /// Fills each 128 bits lane by lane, and joins them in pairs.
    fn build(&mut self, ty: Type, lanes: &[Value]) -> Inst {
        let (long, length) = (ty.scalar.bits() == 64, self.length(ty));
        if length > 16 {
            let half = ty.with_lanes(ty.lanes / 2);
            let [low, high] = <[_; 2]>::from(lanes.split_at(half.lanes.into())).map(|lanes| {
                let inst = self.build(half, lanes);
                self.step(half, inst)
            });
            return Inst::new(joiner(length), length).vvvv(low).rm(high).imm(1);
        }
        let (first, insert, shift) = match ty.scalar {
            Scalar::F32 => (opcode::VMOVU.float(false, true), opcode::VINSERTPS, 4),
            Scalar::F64 => (opcode::VMOVU.float(true, true), opcode::VMOVHPS, 0),
            _ => (opcode::VMOV_FROM_INT.wide(long), opcode::VPINSR.wide(long), 0),
        };
        let source = |this: &mut Self, opcode, lane| match this.memory_source(opcode, 16, lane) {
            Some(_) => this.operand(opcode, 16, lane),
            None => this.sink(lane).into(),
        };
        let mut inst = Inst::short(first).rm(source(self, first, lanes[0]));
        for (place, &lane) in (1..).zip(&lanes[1..]) {
            let is_in_place = place == 1 && ty.scalar.is_float() && inst.can_fold();
            let others = if is_in_place { inst.regs[RM] } else { self.step(ty, inst) };
            // The rest of the lane is still zero.
            let narrow = [(Width::U8, opcode::VPINSRB, 4), (Width::U16, opcode::VPINSRW, 2)].into_iter().find_map(
                |(width, opcode, count)| {
                    Some(Inst::short(opcode).rm(self.absorb_load(lane, width)?).imm(place * count))
                },
            );
            inst = narrow
                .unwrap_or_else(|| Inst::short(insert).rm(source(self, insert, lane)).imm(place << shift))
                .vvvv(others);
        }
        inst
    }

    fn shuffle_values(&mut self, sources: [Value; 2], mut table: Table) -> Inst {
        let count = table.len() as u64;
        let first = sources[(table[0] / count) as usize];
        if table.iter().all(|from| sources[(from / count) as usize] == first) {
            table.iter_mut().for_each(|from| *from %= count);
            // Zen does this sooner than `vpermq`.
            if let Some(&[low, high]) = coarse(&table, 4).as_deref() {
                let source = self.reg(first);
                return Inst::new(opcode::VPERM2I128, self.full).vvvv(source).rm(source).imm((high << 4 | low) as i32);
            }
            let inst = self.rearrange(&table);
            return inst.rm(self.operand(inst.opcode, self.full, first));
        }
        if coarse(&table, 4).as_deref() == Some(&[0, 2])
            && let Some(high) = self.absorb_half_load(sources[1])
        {
            return Inst::new(opcode::VINSERT128, self.full).vvvv(self.reg(sources[0])).rm(high).imm(1);
        }
        let sources = sources.map(|source| self.reg(source));
        self.shuffle(sources, &table)
    }

    /// A shuffle of one source, which is left for the caller to put in r/m.
    pub(super) fn rearrange(&mut self, table: &[u64]) -> Inst {
        let full = self.full;
        match (pattern(table), coarse(table, 2)) {
            _ if table.iter().all(|&from| from == 0) => Inst::new(opcode::VBROADCASTSS, full),
            (Some(pattern), _) => Inst::new(opcode::VPSHUFD, full).imm(selector(pattern)),
            (_, Some(pairs)) if !self.avx512 => Inst::new(opcode::VPERMQ, full).imm(selector(pairs)),
            _ => Inst::new(opcode::VPERMD, full).vvvv(self.constant_lanes(self.words(), table)),
        }
    }

    /// A shuffle that takes lanes from both sources.
    pub(super) fn shuffle(&mut self, [a, b]: [Reg; 2], table: &[u64]) -> Inst {
        let (count, words, full) = (table.len() as u64, self.words(), self.full);
        if table[0] >= count {
            return self.shuffle([b, a], &table.iter().map(|from| from ^ count).collect::<Table>());
        }
        let inst = |opcode| Inst::new(opcode, full).vvvv(a).rm(b);
        let is_in_place = |lanes: &[u64]| (0..).zip(lanes).all(|(lane, from)| from % count == lane);
        if is_in_place(table) {
            return self.merge([a, b], table);
        }
        match (pattern(table), coarse(table, 4).as_deref()) {
            (Some([0, 4, 1, 5]), _) => return inst(opcode::VUNPCKLPS),
            (Some([2, 6, 3, 7]), _) => return inst(opcode::VUNPCKHPS),
            (Some(pattern @ [0..4, 0..4, 4..8, 4..8]), _) => return inst(opcode::VSHUFPS).imm(selector(pattern)),
            (_, Some(&[low, high])) => return inst(opcode::VPERM2I128).imm((high << 4 | low) as i32),
            (_, Some(quads @ [0..4, 0..4, 4..8, 4..8])) => {
                return inst(opcode::VSHUFI32X4).imm(selector(quads.iter().copied()));
            }
            _ => {}
        }
        if self.avx512 {
            if (table[0]..).zip(table).all(|(next, &from)| from == next) {
                return Inst::new(opcode::VALIGND, full).vvvv(b).rm(a).imm(table[0] as i32);
            }
            return inst(opcode::VPERMT2D).reg(a).vvvv(self.constant_lanes(words, table));
        }
        if let Some(collected) = collecting(table) {
            let first = self.shuffle([a, b], &collected);
            let place = |from| collected.iter().position(|other| other == from).unwrap_or(0) as u64;
            let second = self.rearrange(&table.iter().map(place).collect::<Table>());
            return second.rm(self.step(words, first));
        }
        let moved = [(a, 0), (b, 1)].map(|(source, which)| {
            let lanes: Table =
                (0..).zip(table).map(|(lane, &from)| if from / count == which { from % count } else { lane }).collect();
            if is_in_place(&lanes) {
                return source;
            }
            let inst = self.rearrange(&lanes).rm(source);
            self.step(words, inst)
        });
        self.merge(moved, table)
    }

    /// Takes each lane, in place, from the source that `table` names.
    fn merge(&mut self, [a, b]: [Reg; 2], table: &[u64]) -> Inst {
        let from_second: Table = table.iter().map(|from| from / table.len() as u64).collect();
        if self.avx512 {
            let mask = self.constant_lanes(self.words().with_scalar(Scalar::Bool), &from_second);
            return Inst::new(opcode::VBLENDM, self.full).vvvv(a).rm(b).mask(mask);
        }
        let bits = from_second.iter().rev().fold(0, |bits, &second| bits << 1 | second as i32);
        Inst::new(opcode::VPBLENDD, self.full).vvvv(a).rm(b).imm(bits)
    }
}

/// Inserts half of a vector of this length.
fn joiner(length: u8) -> Opcode {
    if length == 64 { opcode::VINSERT256 } else { opcode::VINSERT128 }
}
