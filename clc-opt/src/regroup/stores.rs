//! Where regrouping starts: runs of stores, and bytes that are shuffled after being loaded.

use std::collections::BTreeMap;

use clc_ir::{Access, Binary, BlockId, Function, Op, Scalar, Type, Value, Width};

use super::nodes::Regrouper;
use super::slots::{Size, Slot, Slots, is_plain_access, unshuffled};

/// The least that is worth one store.
const FEWEST_BYTES: usize = 8;

/// A quick test, so that most kernels cost nothing here.
pub fn may_gain(function: &Function, block: BlockId) -> bool {
    let gains = |&value: &Value| is_seed(function, value) || is_shuffled_narrow_load(function, value);
    !function[block].cold && function[block].insts.iter().any(gains)
}

fn first_lanes(function: &Function, value: Value) -> [Value; 2] {
    [0, 1].map(|lane| unshuffled(function, Slot { value, lane, byte: 0 }).value)
}

/// A store of narrow elements, of words made of them, or of records whose first fields are computed alike.
fn is_seed(function: &Function, store: Value) -> bool {
    let (Op::Store(access), &[_, _, _, stored]) = (function[store].op, &function[store].args[..]) else { return false };
    is_plain_access(function, store) && {
        let [first, second] = first_lanes(function, stored);
        let (op, scalar) = (function[first].op, function.ty(stored).scalar);
        access.width != Width::Full
            || (op == Op::Binary(Binary::Or) && scalar == Scalar::I32)
            || (first != second && op == function[second].op && !matches!(op, Op::Load(_)) && !op.is_constant())
    }
}

fn is_shuffled_narrow_load(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Shuffle(_))
        && matches!(function[first_lanes(function, value)[0]].op, Op::Load(access) if access.width != Width::Full)
}

impl Regrouper<'_> {
    pub(super) fn regroup(&mut self, block: BlockId) {
        let function = self.old.function;
        let place = |store: Value| match function[store].op {
            Op::Store(access) if is_plain_access(function, store) => {
                let args = &function[store].args;
                Some((
                    args[0],
                    args[1],
                    access.space,
                    access.width.bytes(function.ty(args[3]).scalar),
                    function.ty(args[3]),
                ))
            }
            _ => None,
        };
        let accesses: Vec<Value> =
            function[block].insts.iter().copied().filter(|&value| !function[value].op.is_pure()).collect();
        for run in accesses.chunk_by(|&a, &b| place(a).is_some() && place(a) == place(b)) {
            if run.iter().any(|&store| is_seed(function, store)) {
                self.store_run(run);
            }
        }
        for &value in function[block].insts.iter().filter(|&&value| is_shuffled_narrow_load(function, value)) {
            let slots: Slots = (0..self.lanes).map(|lane| Some(Slot { value, lane, byte: 0 })).collect();
            if let Some(Some(span)) = self.old.common(&slots, |slot| self.old.span(slot, Size::Whole))
                && let Some(loaded) = self.after(value, |this| this.loaded(&slots, span, Size::Whole))
            {
                self.replaced.insert(value, Some(loaded));
            }
        }
    }

    /// The stores are alike but for their offsets and masks, and no other access comes between them.
    fn store_run(&mut self, run: &[Value]) -> Option<()> {
        let (function, last) = (self.old.function, run[run.len() - 1]);
        let (Op::Store(access), &[base, index, _, stored]) = (function[last].op, &function[last].args[..]) else {
            return None;
        };
        let sizes: &[Size] = match (access.width.bytes(Scalar::I32), function.ty(stored).scalar) {
            (1, _) => &[Size::Byte],
            (2, _) => &[Size::Short],
            (_, Scalar::I32) => &[Size::Byte, Size::Short, Size::Whole],
            _ => &[Size::Whole],
        };
        let (size, registers) = sizes.iter().find_map(|&size| Some((size, self.registers(run, size)?)))?;
        let values: Vec<Value> = registers.iter().map(|(_, slots)| self.node(slots, size)).collect::<Option<_>>()?;
        for ((offset, slots), value) in registers.into_iter().zip(values) {
            let mask = self.first_lanes(slots.iter().flatten().count() * size.bytes() / 4);
            let op = Op::Store(Access { offset: offset as i32, width: Width::Full, align: 1, ..access });
            self.after(last, |this| this.b.inst(op, Type::VOID, &[base, index, mask, value]));
        }
        self.replaced.extend(run.iter().map(|&store| (store, None)));
        Some(())
    }

    /// What the run writes, as registers of this size of element, each with its offset.
    fn registers(&self, run: &[Value], size: Size) -> Option<Vec<(i64, Slots)>> {
        let function = self.old.function;
        let (mut written, mut step) = (BTreeMap::new(), 0);
        for &store in run {
            let (Op::Store(access), &[_, _, mask, value]) = (function[store].op, &function[store].args[..]) else {
                return None;
            };
            let bytes = access.width.bytes(function.ty(value).scalar) as u8;
            step = if size == Size::Whole { bytes.into() } else { size.bytes() };
            for lane in (0..self.lanes).filter(|&lane| function.constant_lane(mask, lane.into()) == Some(1)) {
                let start = i64::from(access.offset) + i64::from(lane) * i64::from(bytes);
                written
                    .extend((0..bytes).step_by(step).map(|byte| (start + i64::from(byte), Slot { value, lane, byte })));
            }
        }
        let written: Vec<(i64, Slot)> = written.into_iter().collect();
        if written.array_windows().any(|[a, b]| b.0 - a.0 < step as i64) {
            return None;
        }
        let count = usize::from(self.lanes) * 4 / size.bytes();
        let register = |elements: &[(i64, Slot)]| {
            let mut slots: Slots = elements.iter().map(|element| Some(element.1)).collect();
            slots.resize(count, None);
            let is_storable = elements.len().is_power_of_two() && elements.len() * step >= FEWEST_BYTES;
            (is_storable && self.can_make(&slots, size)).then_some((elements[0].0, slots))
        };
        let stretches = written.chunk_by(|a, b| b.0 - a.0 == step as i64);
        stretches.flat_map(|stretch| stretch.chunks(count)).map(register).collect()
    }
}
