//! Guards loads, stores and atomics.
//!
//! The bounds of private memory, and of reads that cannot race, are tested inline. Anything that can race
//! goes through the service.

use clc_ir::{Access, Binary, Cond, Convert, Edge, Function, Op, Scalar, Slot, Space, Type, Value, Values, Width};
use cranelift_entity::EntityRef;

use super::instrument::{Instrumenter, Tracked};
use super::{LOCAL_POISON, MAX_ACCESS, ObjectKind, POISON, Question, Reach, Touch, Use};

/// Larger private variables get no shadow, since every work-item has to clear it.
const SHADOW_LIMIT: u64 = 64 << 10;

const LOCAL_POISON_WORD: u64 = u64::from_ne_bytes([LOCAL_POISON; 8]);

/// The consecutive accesses that one expression makes to consecutive bytes, such as those of a `float4`.
pub struct Group {
    members: Vec<Member>,
    base: Value,
    bytes: u32,
    writes: bool,
    atomic: bool,
}

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    access: Access,
    scalar: Scalar,
    stored: Option<Value>,
}

impl Member {
    fn bytes(self) -> u32 {
        self.access.width.bytes(self.scalar)
    }

    /// The same bytes of a shadow, and the type that holds them.
    fn in_shadow(self) -> (Access, Type) {
        let ty = if self.bytes() == 8 { Type::I64 } else { Type::I32 };
        (Access { space: Space::Private, volatile: false, ..self.access }, ty)
    }
}

impl Group {
    pub fn is_member(op: Op) -> bool {
        matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(..))
    }

    /// The member in whose place they all run: the first load, or the last store.
    pub fn place(&self) -> Value {
        self.members[if self.writes { self.members.len() - 1 } else { 0 }].value
    }

    /// The groups of a block, sorted by place.
    pub fn find(function: &Function, insts: &[Value]) -> Vec<Self> {
        let (mut groups, mut is_open) = (Vec::<Self>::new(), false);
        for &value in insts {
            let inst = &function[value];
            let (access, stored) = match inst.op {
                Op::Load(access) | Op::Store(access) => (access, inst.args.get(3).copied()),
                Op::Atomic(_, space) => {
                    (Access::new(space, Width::Full, inst.ty.scalar.bytes() as u8), Some(inst.args[1]))
                }
                op => {
                    is_open &= op.is_pure();
                    continue;
                }
            };
            let member = Member { value, access, scalar: function.ty(stored.unwrap_or(value)).scalar, stored };
            let (base, writes, atomic) = (inst.args[0], stored.is_some(), matches!(inst.op, Op::Atomic(..)));
            let continues = |group: &&mut Self| {
                let first = group.members[0];
                (group.base, group.writes, function[first.value].location) == (base, writes, inst.location)
                    && first.access.offset + group.bytes as i32 == access.offset
                    && group.bytes + member.bytes() <= MAX_ACCESS
            };
            match groups.last_mut().filter(|_| is_open && !atomic).filter(continues) {
                Some(group) => {
                    group.members.push(member);
                    group.bytes += member.bytes();
                }
                None => groups.push(Self { members: vec![member], base, bytes: member.bytes(), writes, atomic }),
            }
            is_open = !atomic;
        }
        groups.sort_unstable_by_key(Self::place);
        groups
    }

    fn access(&self) -> Access {
        self.members[0].access
    }
}

impl Instrumenter {
    /// Records what a group may do to the objects that it may reach.
    pub fn note_use(&mut self, group: &Group) {
        let Access { space, align, .. } = group.access();
        let Some(reach) = self.pointers.reach(group.base) else { return };
        let objects = match reach {
            Reach::One(object) => &mut self.pointers.objects[object..=object],
            _ if space == Space::Private => return,
            _ => &mut self.pointers.objects[..],
        };
        for object in objects.iter_mut().filter(|object| {
            matches!(reach, Reach::One(_))
                || space == Space::Generic
                || (space == Space::Local) == (object.space == Space::Local)
        }) {
            object.is_written |= group.writes;
            object.cell_bytes = 1 << (object.cell_bytes | group.bytes | u32::from(align)).trailing_zeros();
        }
    }

    pub fn add_shadow(&mut self, object: usize) -> Option<Value> {
        let described = &self.pointers.objects[object];
        let wanted = described.kind == ObjectKind::Slot && !self.pointers.escapes[object];
        let size = described.size.filter(|&size| wanted && (1..=SHADOW_LIMIT).contains(&size))?.next_multiple_of(4);
        let slot = self.builder.function.slots.push(Slot { name: String::new(), size, align: 8 });
        let (shadow, zero) =
            (self.builder.inst(Op::SlotAddress(slot), Type::I64, &[]), self.builder.constant(Type::I64, 0));
        let [body, after] = [false; 2].map(|cold| self.add_block(cold));
        self.builder.jump(body, &[zero]);
        self.builder.block = body;
        let offset = self.builder.function.add_param(body, Type::I64);
        let address = self.builder.binary(Binary::PtrAdd, shadow, offset);
        self.builder.store(Access::new(Space::Private, Width::Full, 4), address, self.clean);
        let next = self.builder.binary_with(Binary::Add, offset, 4);
        let goes_on = self.compare_with(Cond::ULt, next, size);
        self.builder.branch(goes_on, Edge { to: body, args: Values::from_slice(&[next]) }, after);
        self.builder.block = after;
        Some(shadow)
    }

    pub fn accesses(&mut self, group: &Group) {
        let (access, base) = (group.access(), self.values[group.base.index()]);
        let reach = self.pointers.reach(group.base);
        let Some(reach) = reach.filter(|&reach| matches!(reach, Reach::One(_)) || access.space != Space::Private)
        else {
            return group.members.iter().for_each(|member| self.keep(member.value));
        };
        self.require_clean(base.taint, Use::Address);
        let atomic = group.atomic || access.volatile && self.has_atomics;
        let touch =
            Touch { reach, bytes: group.bytes, align: access.align.max(1).into(), writes: group.writes, atomic };
        let space = if let Reach::One(object) = reach { self.pointers.objects[object].space } else { access.space };
        let stored = self.stored_taint(group, space);
        let verdict = self.verdict(group, touch, stored);
        let (allowed, site) = (self.is_nonzero(verdict), self.site(Question::Access(touch)));
        let site = self.builder.constant(Type::I32, site);

        let results: Vec<Member> = group.members.iter().copied().filter(|_| !group.writes || group.atomic).collect();
        let refused = |member: &Member| [self.builder.constant(Type::new(member.scalar, 1), 0), self.clean];
        let refused: Values = results.iter().flat_map(refused).collect();
        let outcome = self.when(allowed, false, &refused, |this| {
            group.members.iter().for_each(|member| this.keep(member.value));
            let unwritten = this.follow_initialisation(group, touch, space, [verdict, stored]);
            let taint = |index| {
                unwritten.get(index).map_or(this.clean, |&unwritten| this.builder.select(unwritten, site, this.clean))
            };
            let taints: Values = (0..results.len()).map(taint).collect();
            results.iter().zip(taints).flat_map(|(member, taint)| [member.value, taint]).collect()
        });
        for (member, pair) in results.iter().zip(outcome.chunks(2)) {
            self.values[member.value.index()] = Tracked { value: pair[0], taint: pair[1], offset: None };
        }
    }

    /// Tainted only if all the stored values are: vectors and structs often have unused parts.
    fn stored_taint(&mut self, group: &Group, space: Space) -> Value {
        let stored = || group.members.iter().filter_map(|member| member.stored);
        let taints: Values = stored().map(|value| self.values[value.index()].taint).collect();
        if taints.is_empty() || taints.contains(&self.clean) {
            return self.clean;
        }
        let taint = taints[1..].iter().fold(taints[0], |all, &taint| self.builder.binary(Binary::UMin, all, taint));
        // A copy between buffers takes the poison along.
        let is_copy =
            stored().all(|value| matches!(self.builder.function[value].op, Op::Load(from) if from.space == space));
        if space == Space::Global && !is_copy {
            self.require_clean(taint, Use::Output);
        }
        taint
    }

    fn offset_in(&mut self, object: usize, pointer: Value) -> Value {
        let Tracked { value, offset, .. } = self.values[pointer.index()];
        offset.unwrap_or_else(|| {
            let root = self.builder.inst(self.pointers.roots[object], Type::I64, &[]);
            self.builder.binary(Binary::Sub, value, root)
        })
    }

    fn address(&mut self, group: &Group) -> Value {
        self.builder.binary_with(Binary::Add, self.values[group.base.index()].value, group.access().offset as u64)
    }

    /// The answer to [`Question::Access`], found inline where possible.
    fn verdict(&mut self, group: &Group, touch: Touch, stored: Value) -> Value {
        let question = Question::Access(touch);
        let (object, limit) = match touch.reach {
            Reach::One(object) if self.pointers.objects[object].kind == ObjectKind::Slot => {
                (object, self.builder.constant(Type::I64, self.pointers.objects[object].size.unwrap_or(0)))
            }
            Reach::One(object)
                if !self.pointers.objects[object].is_written || self.quiet_reads.contains(group.place()) =>
            {
                (object, self.builder.inst(Op::Arg((self.first_limit + object) as u32), Type::I64, &[]))
            }
            _ => {
                let operands = [self.address(group), self.digest(group)];
                return self.ask(question, &operands, stored);
            }
        };
        let offset = self.offset_in(object, group.base);
        let offset = self.builder.binary_with(Binary::Add, offset, group.access().offset as u64);
        let limit = self.builder.binary_with(Binary::UMax, limit, (touch.bytes - 1).into());
        let limit = self.builder.binary_with(Binary::Sub, limit, (touch.bytes - 1).into());
        let misalignment = self.builder.binary_with(Binary::And, offset, (touch.align - 1).into());
        let (outside, misaligned) = (self.builder.compare(Cond::ULe, limit, offset), self.is_nonzero(misalignment));
        let (doubtful, allowed) =
            (self.builder.binary(Binary::Or, outside, misaligned), self.builder.constant(Type::I64, 1));
        self.when(doubtful, true, &[allowed], |this| {
            let is_slot = this.pointers.objects[object].kind == ObjectKind::Slot;
            let address = if is_slot { offset } else { this.address(group) };
            Values::from_slice(&[this.ask(question, &[address], this.clean)])
        })[0]
    }

    fn as_bits(&mut self, mut value: Value) -> Value {
        let scalar = self.builder.ty(value).scalar;
        if scalar.is_float() {
            value = self.builder.convert(
                Convert::Bitcast,
                if scalar == Scalar::F32 { Scalar::I32 } else { Scalar::I64 },
                value,
            );
        }
        if scalar.bits() == 32 { self.builder.convert(Convert::ZExt, Scalar::I64, value) } else { value }
    }

    /// Equal for stores of equal values, which may race harmlessly.
    fn digest(&mut self, group: &Group) -> Value {
        let zero = self.builder.constant(Type::I64, 0);
        group.members.iter().filter_map(|member| member.stored).fold(zero, |digest, stored| {
            let bits = self.as_bits(self.values[stored.index()].value);
            let turned = self.builder.binary_with(Binary::RotateLeft, digest, 29);
            self.builder.binary(Binary::Add, turned, bits)
        })
    }

    /// Updates a slot's shadow after a store. After a load, says for each member whether it was never written.
    fn follow_initialisation(
        &mut self,
        group: &Group,
        touch: Touch,
        space: Space,
        [verdict, stored]: [Value; 2],
    ) -> Values {
        let (members, reach) = (group.members.iter().copied(), touch.reach);
        match (reach, space) {
            (Reach::One(object), Space::Private) => {
                let Some(shadow) = self.shadows[object] else { return Values::new() };
                let offset = self.offset_in(object, group.base);
                let address = self.builder.binary(Binary::PtrAdd, shadow, offset);
                members.filter_map(|member| self.follow_shadow(member, address)).collect()
            }
            (_, Space::Local) if group.writes && !group.atomic => {
                self.poison_if_tainted(group, stored);
                Values::new()
            }
            (_, Space::Local) if self.quiet_reads.contains(group.place()) => {
                let no = self.builder.constant(Type::BOOL, 0);
                let suspect = members.fold(no, |suspect, member| {
                    let bits = self.low_word(member.value);
                    let bits = self.builder.binary_with(Binary::Xor, bits, LOCAL_POISON_WORD);
                    let bits = self.builder.binary_with(Binary::Shl, bits, 32 - 8 * u64::from(member.bytes().min(4)));
                    let same = self.compare_with(Cond::Eq, bits, 0);
                    self.builder.binary(Binary::Or, suspect, same)
                });
                self.when(suspect, true, &vec![no; group.members.len()], |this| {
                    let address = this.address(group);
                    let verdict = this.ask(Question::Access(touch), &[address], this.clean);
                    this.unwritten_members(group, verdict)
                })
            }
            (_, Space::Local) => self.unwritten_members(group, verdict),
            _ if group.writes && !group.atomic || group.members[0].bytes() < 4 => Values::new(),
            _ => {
                let word = self.low_word(group.members[0].value);
                let (suspect, no) =
                    (self.compare_with(Cond::Eq, word, POISON.into()), self.builder.constant(Type::BOOL, 0));
                let unwritten = self.when(suspect, true, &[no], |this| {
                    let address = this.address(group);
                    let answer = this.ask(Question::IsPoison(reach), &[address], this.clean);
                    Values::from_slice(&[this.is_nonzero(answer)])
                })[0];
                // The members may have been written one by one, so only the tested one and its like count.
                let like_first = |member: Member| {
                    let word = self.low_word(member.value);
                    let same = self.compare_with(Cond::Eq, word, POISON.into());
                    self.builder.binary(Binary::And, unwritten, same)
                };
                members.map(like_first).collect()
            }
        }
    }

    fn low_word(&mut self, value: Value) -> Value {
        let bits = self.as_bits(value);
        self.builder.convert(Convert::Truncate, Scalar::I32, bits)
    }

    fn unwritten_members(&mut self, group: &Group, verdict: Value) -> Values {
        let unwritten = |member: &Member| {
            let bits = ((1 << member.bytes()) - 1) << (member.access.offset - group.access().offset + 1);
            let own = self.builder.binary_with(Binary::And, verdict, bits);
            self.compare_with(Cond::Eq, own, bits)
        };
        group.members.iter().map(unwritten).collect()
    }

    fn poison_if_tainted(&mut self, group: &Group, taint: Value) {
        if taint == self.clean {
            return;
        }
        let tainted = self.is_nonzero(taint);
        self.when(tainted, true, &[], |this| {
            for member in &group.members {
                let poison = this.builder.constant(member.in_shadow().1, LOCAL_POISON_WORD);
                this.builder.store(member.access, this.values[group.base.index()].value, poison);
            }
            Values::new()
        });
    }

    fn follow_shadow(&mut self, member: Member, address: Value) -> Option<Value> {
        let (access, ty) = member.in_shadow();
        let Some(stored) = member.stored else {
            let marks = self.builder.load(access, ty, address);
            return Some(self.compare_with(Cond::Eq, marks, 0));
        };
        let is_clean = self.compare_with(Cond::Eq, self.values[stored.index()].taint, 0);
        let marks = self.builder.convert(Convert::SExt, ty.scalar, is_clean);
        self.builder.store(access, address, marks);
        None
    }
}
