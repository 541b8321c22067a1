//! Addresses, loads, stores, atomics and calls.

use clc_ir::{Access, Atomic, Binary, Convert, Op, Scalar, Space, Type, Value, Width};
use cranelift_entity::EntityRef;

use super::Selector;
use crate::x86::inst::{Constant, Inst, Kind, MASK, Operand, Program, RM, Reg, move_vector};
use crate::x86::opcode::{self, Opcode, Traits};

/// Which lanes of a contiguous access are on.
enum Extent {
    /// All of the first so many bytes, and no others.
    Bytes(u8),
    Masked(Reg),
}

impl Selector<'_> {
    /// A constant that fits a sign-extended immediate.
    pub(super) fn immediate(&self, value: Value) -> Option<i32> {
        self.function.as_constant(value).and_then(|bits| self.ty(value).scalar.signed(bits).try_into().ok())
    }

    /// Moves constant terms of `value * scale` into `offset`, and gives what remains, if anything.
    fn peel(&self, mut value: Value, scale: u8, offset: &mut i32) -> Option<Value> {
        let mut take = |term: Value| {
            let sum = self.immediate(term)?.checked_mul(scale.into())?.checked_add(*offset)?;
            *offset = sum;
            Some(())
        };
        if take(value).is_some() {
            return None;
        }
        if self.op(value) == Op::Binary(Binary::Add) && take(self.args(value)[1]).is_some() {
            value = self.args(value)[0];
        }
        Some(value)
    }

    /// `value` as an index and a scale of at most 8.
    fn scaled(&self, value: Value, scale: u8) -> (Value, u8) {
        if self.op(value) == Op::Binary(Binary::Shl)
            && self.is_local(value)
            && let Some(count @ 1..=3) = self.immediate(self.args(value)[1])
            && scale << count <= 8
        {
            return (self.args(value)[0], scale << count);
        }
        (value, scale)
    }

    /// `base + index * scale + offset` for scalars.
    pub(super) fn sum(&mut self, base: Value, index: Value, scale: u8, mut offset: i32) -> Operand {
        let mut terms = [self.peel(base, 1, &mut offset), self.peel(index, scale, &mut offset)];
        let mut scale = if terms[1].is_some() { scale } else { 1 };
        if let [Some(only), None] = terms
            && self.op(only) == Op::Binary(Binary::Add)
            && self.is_local(only)
            && self.facts[only.index()].uses <= 2
        {
            terms = [Some(self.args(only)[0]), Some(self.args(only)[1])];
        }
        if scale == 1 && terms[0].is_some_and(|base| self.scaled(base, 1).1 != 1) {
            terms.reverse();
        }
        if let Some(index) = &mut terms[1] {
            (*index, scale) = self.scaled(*index, scale);
        }
        if terms[0].is_none() && scale == 1 {
            terms.reverse();
        }
        let [base, index] = terms.map(|term| term.map_or(Reg::NONE, |term| self.sink(term)));
        Operand { index, scale, ..Operand::at(base, offset) }
    }

    pub(super) fn address(&mut self, access: Access, args: &[Value]) -> Operand {
        if !self.ty(args[1]).is_vector() {
            return self.sum(args[0], args[1], access.scale, access.offset);
        }
        let mut offset = access.offset;
        let base = self.peel(args[0], 1, &mut offset).map_or(Reg::NONE, |base| self.reg(base));
        Operand { index: self.reg(args[1]), scale: access.scale, ..Operand::at(base, offset) }
    }

    pub(super) fn plain_address(&mut self, address: Value) -> Operand {
        let mut offset = 0;
        let base = self.peel(address, 1, &mut offset).map_or(Reg::NONE, |base| self.reg(base));
        Operand::at(base, offset)
    }

    /// Whether `value` is a plain load that would read the same here.
    pub(super) fn is_movable_load(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Load(access) if !access.volatile)
            && self.facts[value.index()].epoch == self.epoch
            && !self.ty(self.args(value)[1]).is_vector()
            && self.function.as_constant(self.args(value)[2]) == Some(1)
    }

    /// The address of a load of this width that the current instruction can do itself.
    pub(super) fn absorb_load(&mut self, value: Value, width: Width) -> Option<Operand> {
        match self.op(value) {
            Op::Load(access) if access.width == width && self.can_absorb(value) && self.is_movable_load(value) => {
                Some(self.address(access, self.args(value)))
            }
            _ => None,
        }
    }

    /// Likewise for a load of just the low half of a register.
    pub(super) fn absorb_half_load(&mut self, value: Value) -> Option<Operand> {
        let (Op::Load(access), &[_, index, mask]) = (self.op(value), self.args(value)) else { return None };
        let is_half = self.function.as_short_vector(mask) == Some(self.ty(value).lanes / 2)
            && (access.width, access.volatile, self.ty(index).is_vector()) == (Width::Full, false, false);
        let can_move = self.can_absorb(value) && self.facts[value.index()].epoch == self.epoch;
        (is_half && can_move).then(|| self.address(access, self.args(value)))
    }

    /// The load or `Extract` that `opcode` could read `value` from, and whether it must broadcast.
    pub(super) fn memory_source(&self, opcode: Opcode, length: u8, mut value: Value) -> Option<(Value, bool)> {
        while self.can_absorb(value) && self.holder(value) != value {
            value = self.args(value)[0];
        }
        let broadcast = self.op(value) == Op::Splat && self.avx512 && opcode.has(Traits::BROADCAST);
        if broadcast && self.can_absorb(value) {
            value = self.args(value)[0];
        }
        let ty = self.ty(value);
        let bytes = ty.scalar.bytes() as u8 * ty.lanes;
        let fits = if broadcast { bytes == opcode.element_bytes() } else { bytes >= opcode.memory_bytes(length) };
        let in_memory = match self.op(value) {
            Op::Load(access) => access.width == Width::Full && self.is_movable_load(value),
            Op::Extract(lane) => lane != 0,
            _ => false,
        };
        (in_memory && fits && self.can_absorb(value) && !opcode.has(Traits::REGISTER_ONLY))
            .then_some((value, broadcast))
    }

    /// `value` as the r/m operand of `opcode`.
    pub(super) fn operand(&mut self, opcode: Opcode, length: u8, value: Value) -> Operand {
        let Some((source, broadcast)) = self.memory_source(opcode, length, value) else {
            return self.reg(value).into();
        };
        let operand = match self.op(source) {
            Op::Load(access) => self.address(access, self.args(source)),
            _ => self.lane_in_slot(source),
        };
        Operand { broadcast, ..operand }
    }

    /// An `Extract`, as a place in its vector's slot. One store and a load a lane beat shuffling each lane out.
    pub(super) fn lane_in_slot(&mut self, extract: Value) -> Operand {
        let Op::Extract(lane) = self.op(extract) else { unreachable!() };
        let mut vector = self.reg(self.args(extract)[0]);
        if self.regs[vector.index()].constant.is_some() {
            vector = self.step(self.words(), Inst::new(opcode::VMOVU, self.full).rm(vector));
        }
        Operand::slot(vector, i32::from(lane) * self.ty(extract).scalar.bytes() as i32)
    }

    fn extent(&mut self, ty: Type, width: Width, mask: Value) -> Extent {
        match self.function.as_short_vector(mask) {
            _ if self.op(mask) == Op::Const(1) => Extent::Bytes(self.length(ty)),
            Some(on) if width == Width::Full => Extent::Bytes(on * ty.scalar.bytes() as u8),
            _ => Extent::Masked(self.reg(mask)),
        }
    }

    pub(super) fn load(&mut self, access: Access, ty: Type, args: &[Value]) -> Inst {
        if self.ty(args[1]).is_vector() {
            return self.gather(opcode::VGATHER, access, ty, args);
        }
        let address = self.address(access, args);
        let (scalar, vector) = match access.width {
            Width::Full if ty.scalar.is_float() && !ty.is_vector() => {
                return move_vector(opcode::VMOVU, ty.scalar.bytes() as u8).rm(address);
            }
            Width::Full => (opcode::MOV.wide(ty == Type::I64), opcode::VMOVU.evex_wide(ty.scalar.bits() == 64)),
            Width::U8 => (opcode::MOVZX8, opcode::VPMOVZXBD),
            Width::S8 => (opcode::MOVSX8, opcode::VPMOVSXBD),
            Width::U16 => (opcode::MOVZX16, opcode::VPMOVZXWD),
            Width::S16 => (opcode::MOVSX16, opcode::VPMOVSXWD),
        };
        if !ty.is_vector() {
            return Inst::short(scalar).rm(address);
        }
        let extent = self.extent(ty, access.width, args[2]);
        // On Zen, the hardware's prefetcher does not learn from masked loads, which halves the speed of a stream
        // from memory. It does learn from a prefetch of the same address.
        if matches!(extent, Extent::Masked(_)) && !matches!(access.space, Space::Private | Space::Local) {
            self.push(Inst::short(opcode::PREFETCH).rm(address));
        }
        match extent {
            Extent::Bytes(bytes) if access.width == Width::Full => move_vector(opcode::VMOVU, bytes),
            Extent::Bytes(_) => Inst::new(vector, self.full),
            Extent::Masked(mask) if self.avx512 => Inst { zeroing: true, ..masked_move(vector, self.full, mask) },
            Extent::Masked(mask) => Inst::new(opcode::VMASKMOV, self.full).vvvv(mask),
        }
        .rm(address)
    }

    /// A gather or scatter. It clears its mask, so it gets a copy.
    fn gather(&mut self, opcode: Opcode, access: Access, ty: Type, args: &[Value]) -> Inst {
        let (long_index, mask_ty) = (self.ty(args[1]).scalar == Scalar::I64, self.ty(args[2]));
        let address = self.address(access, args);
        let data = match args.get(3) {
            Some(&stored) => self.reg(stored),
            None => self.step(ty, Inst::short(opcode::VPXOR)),
        };
        let copy = match (self.avx512, self.function.as_constant(args[2])) {
            (true, Some(1)) => Inst::new(opcode::KXNOR, 32),
            (true, _) => Inst::short(opcode::KMOV).rm(self.reg(args[2])),
            (false, _) => Inst::new(opcode::VMOVU, self.full).rm(self.reg(args[2])),
        };
        let mask = self.step(mask_ty, copy);
        let inst =
            Inst::new(opcode.plus(long_index.into()).wide(ty.scalar.bits() == 64), self.full).reg(data).rm(address);
        if self.avx512 { inst.mask(mask) } else { inst.vvvv(mask) }
    }

    pub(super) fn store(&mut self, access: Access, args: &[Value]) {
        let (value, ty) = (args[3], self.ty(args[3]));
        let inst = if self.ty(args[1]).is_vector() {
            self.gather(opcode::VSCATTER, access, ty, args)
        } else {
            let address = self.address(access, args);
            if ty.is_vector() {
                self.store_vector(access.width, args[2], value)
            } else {
                self.store_scalar(access.width, value)
            }
            .rm(address)
        };
        self.push(inst);
    }

    fn store_scalar(&mut self, width: Width, value: Value) -> Inst {
        let scalar = self.ty(value).scalar;
        let bytes = width.bytes(scalar);
        if let Some(immediate) = self.immediate(value).filter(|_| bytes >= 4) {
            return Inst::short(opcode::MOV_IMM.wide(bytes == 8)).imm(immediate);
        }
        match bytes {
            _ if scalar.is_float() => move_vector(opcode::VMOVU_STORE, bytes as u8),
            1 => Inst::short(opcode::MOV_STORE8),
            2 => Inst::short(opcode::MOV_STORE16),
            _ => Inst::short(opcode::MOV_STORE.wide(bytes == 8)),
        }
        .reg(self.sink(value))
    }

    fn store_vector(&mut self, width: Width, mask: Value, value: Value) -> Inst {
        let ty = self.ty(value);
        let (extent, size) = (self.extent(ty, width, mask), width.bytes(ty.scalar) as u8);
        let floats = self.absorb(value, Op::Convert(Convert::FloatToHalf)).filter(|_| size == 2);
        let data = self.reg(floats.map_or(value, |args| args[0]));
        let opcode = match size {
            1 => opcode::VPMOVDB,
            2 if floats.is_some() => opcode::VCVTPS2PH,
            2 => opcode::VPMOVDW,
            _ => opcode::VMOVU_STORE.evex_wide(size == 8),
        };
        match extent {
            Extent::Bytes(bytes) if width == Width::Full => move_vector(opcode::VMOVU_STORE, bytes).reg(data),
            Extent::Bytes(_) if self.avx512 || floats.is_some() => Inst::new(opcode, self.full).reg(data),
            Extent::Bytes(_) => move_vector(opcode::VMOVU_STORE, size * ty.lanes).reg(self.pack(data, size)),
            Extent::Masked(mask) if self.avx512 => masked_move(opcode, self.full, mask).reg(data),
            Extent::Masked(mask) => Inst::new(opcode::VMASKMOV_STORE, self.full).reg(data).vvvv(mask),
        }
    }

    /// The low `size` bytes of each 32-bit lane, side by side.
    pub(super) fn pack(&mut self, data: Reg, size: u8) -> Reg {
        let words = self.words();
        if self.avx512 {
            let opcode = if size == 1 { opcode::VPMOVDB } else { opcode::VPMOVDW };
            return self.step(words, Inst::new(opcode, self.full).reg(data).writing(RM));
        }
        // Each 128 bits fills its own part of the result, and clears the rest.
        let place = |byte: u8| {
            let (half, lane) = (byte / 16, byte % 16 / size);
            if lane / 4 == half { lane % 4 * 4 + byte % size } else { 0x80 }
        };
        let order = self.intern(self.info(words), Constant::Bytes((0..32).map(place).collect()));
        let low = self.step(words, Inst::new(opcode::VPSHUFB, self.full).vvvv(data).rm(order));
        let high = self.step(words, Inst::new(opcode::VEXTRACT128, self.full).reg(low).writing(RM).imm(1));
        self.step(words, Inst::short(opcode::VPOR).vvvv(low).rm(high))
    }

    pub(super) fn atomic(&mut self, op: Atomic, ty: Type, args: &[Value]) -> Inst {
        let (address, operand, wide) = (self.plain_address(args[0]), self.reg(args[1]), ty == Type::I64);
        match op {
            Atomic::Add => Inst::short(opcode::XADD.wide(wide)).reg(operand),
            Atomic::Exchange => Inst::short(opcode::XCHG.wide(wide)).reg(operand),
            _ => accumulate(opcode::CMPXCHG.wide(wide), operand, false).reg(self.reg(args[2])),
        }
        .rm(address)
    }

    /// A locked instruction orders ordinary accesses as `mfence` does, and takes less time.
    pub(super) fn fence(&mut self) {
        let spare = Operand::slot(Program::CALL_AREA, Program::SPARE_OFFSET);
        self.push(Inst::short(opcode::immediate(opcode::OR).with(Traits::LOCK)).rm(spare));
    }

    pub(super) fn call(&mut self, args: &[Value]) -> Inst {
        for (word, &arg) in (0..).zip(args) {
            let inst = self.store_scalar(Width::Full, arg);
            self.push(inst.rm(Operand::slot(Program::CALL_AREA, 8 * word)));
        }
        Inst::short(opcode::CALL).kind(Kind::Call).rm(Operand::slot(Program::CALL_AREA, 0))
    }
}

/// A [`Kind::Accumulator`], whose result is in no field.
pub(super) fn accumulate(opcode: Opcode, rax: Reg, high: bool) -> Inst {
    Inst::short(opcode).kind(Kind::Accumulator { high }).vvvv(rax).writing(MASK)
}

/// The W bit of a move says how large a lane is, and goes with the prefix of the `pd` form.
fn masked_move(opcode: Opcode, length: u8, mask: Reg) -> Inst {
    Inst::new(if opcode.element_bytes() == 8 { opcode.float(true, false) } else { opcode }, length).mask(mask)
}
