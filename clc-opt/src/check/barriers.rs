//! Counts barriers, and checks that a whole group meets at each.
//!
//! Before a barrier each work-item writes a signature to local memory, and after it compares that with the first
//! work-item's and the next one's. If any is missing, some work-item that did come sees a difference. Two rows take
//! turns, as a neighbour may already be signing for the next barrier.

use clc_ir::abi::MAX_GROUP_SIZE;
use clc_ir::{
    Access, Binary, Cond, Convert, Global, GlobalId, Linkage, Op, Scalar, Slot, Space, Type, Value, Values, Width,
};

use super::instrument::Instrumenter;
use super::{MAX_SITES, Question, Request};

const ROW_BYTES: u64 = 4 * MAX_GROUP_SIZE + 64;
const SIGNATURE: Access = Access::new(Space::Local, Width::Full, 4);
const COUNT: Access = Access::new(Space::Private, Width::Full, 8);

pub fn signatures() -> Global {
    Global {
        name: "barrier signatures".into(),
        space: Space::Local,
        size: 2 * ROW_BYTES,
        align: 64,
        linkage: Linkage::Internal,
        imported: false,
        bytes: Vec::new(),
        relocations: Vec::new(),
    }
}

#[derive(Clone, Copy)]
pub struct Barriers {
    /// The address of the work-item's count.
    count: Value,
    rows: Value,
    own_offset: Value,
    has_next: Value,
}

impl Instrumenter {
    /// A barrier must follow.
    pub fn prepare_barriers(&mut self, signatures: GlobalId, item: Value, items: Value) -> Barriers {
        let builder = &mut self.builder;
        let slot = builder.function.slots.push(Slot { name: String::new(), size: 8, align: 8 });
        let [count, rows] =
            [Op::SlotAddress(slot), Op::GlobalAddress(signatures)].map(|op| builder.inst(op, Type::I64, &[]));
        let zero = builder.constant(Type::I64, 0);
        builder.store(COUNT, count, zero);
        let own_offset = builder.binary_with(Binary::Mul, item, 4);
        let own = builder.binary(Binary::PtrAdd, rows, own_offset);
        for offset in [0, ROW_BYTES as i32] {
            builder.store(Access { offset, ..SIGNATURE }, own, self.clean);
        }
        let next = builder.binary_with(Binary::Add, item, 1);
        Barriers { count, rows, own_offset, has_next: builder.compare(Cond::ULt, next, items) }
    }

    /// The barriers passed, placed as in a request.
    pub fn epoch(&mut self, barriers: Barriers) -> Value {
        let count = self.builder.load(COUNT, Type::I64, barriers.count);
        let count = self.builder.binary_with(Binary::UMin, count, u16::MAX.into());
        self.builder.binary_with(Binary::Shl, count, Request::EPOCH_SHIFT)
    }

    pub fn barrier(&mut self, barriers: Barriers, barrier: Value) {
        let (site, builder) = (self.site(Question::Divergence), &mut self.builder);
        let count = builder.load(COUNT, Type::I64, barriers.count);
        let count = builder.binary_with(Binary::Add, count, 1);
        builder.store(COUNT, barriers.count, count);
        let turn = builder.binary_with(Binary::And, count, 1);
        let row_offset = builder.binary_with(Binary::Mul, turn, ROW_BYTES);
        let row = builder.binary(Binary::PtrAdd, barriers.rows, row_offset);
        let own = builder.binary(Binary::PtrAdd, row, barriers.own_offset);
        let scaled = builder.binary_with(Binary::Mul, count, MAX_SITES as u64);
        let wide_signature = builder.binary_with(Binary::Add, scaled, site);
        let signature = builder.convert(Convert::Truncate, Scalar::I32, wide_signature);
        builder.store(SIGNATURE, own, signature);
        self.keep(barrier);

        let builder = &mut self.builder;
        let [first_differs, next_differs] = [(row, 0), (own, 4)].map(|(base, offset)| {
            let theirs = builder.load(Access { offset, ..SIGNATURE }, Type::I32, base);
            builder.compare(Cond::Ne, theirs, signature)
        });
        let next_differs = builder.binary(Binary::And, next_differs, barriers.has_next);
        let differs = builder.binary(Binary::Or, first_differs, next_differs);
        self.when(differs, true, &[], |this| {
            this.ask(Question::Divergence, &[row, wide_signature], this.clean);
            Values::new()
        });
    }
}
