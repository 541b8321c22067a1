//! Loads a register whose bytes all come from one span of memory, or are zeros or signs.

use clc_ir::{Access, Binary, Narrow, Op, Type, Value, Values, Width};

use super::facts::Span;
use super::nodes::Regrouper;
use super::slots::{Byte, Size, Slot, Slots};

/// Bytes move freely only within this many.
const WINDOW: i64 = 16;

/// With more windows than this for each 16 bytes of the result, packing wider elements is quicker.
const MOST_WINDOWS: usize = 3;

/// How the elements are held in memory, if all alike.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    bytes: usize,
    signed: bool,
}

impl Regrouper<'_> {
    pub(super) fn loaded(&mut self, slots: &[Option<Slot>], span: usize, size: Size) -> Option<Value> {
        let (old, count) = (self.old, size.bytes());
        let bytes: Vec<Option<Byte>> =
            slots.iter().flat_map(|&slot| (0..count).map(move |n| old.byte(slot?, n))).collect();
        let (span, format) = (old.facts.spans[span], format(&bytes, count));
        let offset = |byte: &Option<Byte>| if let Some(Byte::Loaded(_, offset)) = *byte { Some(offset) } else { None };
        let mut offsets: Vec<Option<i64>> = bytes.iter().map(offset).collect();
        if let Some(value) = format.and_then(|format| self.contiguous(&offsets, span, format, size)) {
            return Some(value);
        }
        if !bytes.iter().any(|byte| matches!(byte, Some(Byte::SignOf(..)))) {
            return self.picked(offsets, span);
        }
        let spare = count - format?.bytes;
        offsets.chunks_mut(count).for_each(|element| element.rotate_right(spare));
        let (at_top, bits) = (self.picked(offsets, span)?, 8 * spare as u64);
        Some(match size {
            Size::Whole => self.b.binary_with(Binary::AShr, at_top, bits),
            _ => self.shift_shorts(Narrow::AShr, at_top, bits),
        })
    }

    fn contiguous(&mut self, offsets: &[Option<i64>], span: Span, format: Format, size: Size) -> Option<Value> {
        let firsts = offsets.iter().step_by(size.bytes()).zip(0..);
        let wanted: Vec<(i64, i64)> =
            firsts.filter_map(|(offset, n)| Some(((*offset)?, n * format.bytes as i64))).collect();
        let start = wanted[0].0 - wanted[0].1;
        let all = offsets.len() / size.bytes() * format.bytes;
        let needed = (wanted[wanted.len() - 1].1 as usize + format.bytes).next_power_of_two().max(4);
        let bytes = if size == Size::Whole { all } else { needed };
        if wanted.iter().any(|&(offset, distance)| offset != start + distance)
            || start < span.start
            || start + bytes as i64 > span.end
        {
            return None;
        }
        let width = match (size, format.bytes, format.signed) {
            (Size::Whole, 1, false) => Width::U8,
            (Size::Whole, 1, true) => Width::S8,
            (Size::Whole, 2, false) => Width::U16,
            (Size::Whole, 2, true) => Width::S16,
            (Size::Whole, 3, _) => return None,
            _ => Width::Full,
        };
        let loaded = self.load(span, start, width, if size == Size::Whole { self.lanes.into() } else { bytes / 4 });
        if size != Size::Short || format.bytes == 2 {
            return Some(loaded);
        }
        Some(self.narrow(if format.signed { Narrow::SExt } else { Narrow::ZExt }, size, &[loaded]))
    }

    /// Each byte from its offset, and zeros elsewhere.
    fn picked(&mut self, mut offsets: Vec<Option<i64>>, span: Span) -> Option<Value> {
        let mut rounds = Vec::new();
        while offsets.iter().any(Option::is_some) {
            if rounds.len() == MOST_WINDOWS || span.end - span.start < WINDOW {
                return None;
            }
            // Starting on whole words lets the fields of a record share their windows.
            let start = |wanted: &[Option<i64>]| {
                let lowest = *wanted.iter().flatten().min()?;
                Some((lowest - (lowest - span.start) % 4).min(span.end - WINDOW))
            };
            let starts: Vec<Option<i64>> = offsets.chunks(WINDOW as usize).map(start).collect();
            let pick = |(n, offset): (usize, &mut Option<i64>)| {
                let start = starts[n / WINDOW as usize]?;
                Some((offset.take_if(|offset| *offset < start + WINDOW)? - start) as u64)
            };
            let picks: Vec<Option<u64>> = offsets.iter_mut().enumerate().map(pick).collect();
            rounds.push((starts, picks));
        }
        let each = rounds.into_iter().map(|(starts, picks)| {
            let (windows, picks) =
                (self.windows(&starts, span), self.constant(Size::Byte, |n| picks[n].unwrap_or(0x80)));
            self.narrow(Narrow::Pick, Size::Byte, &[windows, picks])
        });
        each.collect::<Values>().into_iter().reduce(|a, b| self.b.binary(Binary::Or, a, b))
    }

    /// A register of the windows that start at these offsets.
    fn windows(&mut self, starts: &[Option<i64>], span: Span) -> Value {
        let (register, lanes) = (4 * i64::from(self.lanes), usize::from(self.lanes));
        let is_inside = |start: i64| span.start <= start && start + register <= span.end;
        let wholes = starts.iter().zip(0..).filter_map(|(start, n)| Some((*start)? - n * WINDOW));
        let (least, most) = (wholes.clone().min().expect("some byte is wanted"), wholes.max());
        if Some(least) == most && is_inside(least) {
            return self.load(span, least, Width::Full, lanes);
        }
        let mut loads: Vec<(i64, i64)> = Vec::new();
        let mut slots = Slots::new();
        for &start in starts {
            let Some(start) = start else {
                slots.extend([None; 4]);
                continue;
            };
            let holds = |&(from, bytes): &(i64, i64)| (from..=from + bytes - WINDOW).step_by(4).any(|at| at == start);
            // With only two windows, inserting the second from memory beats any permutation.
            let whole = Some((start.min(span.end - register), register)).filter(|load| lanes > 8 && is_inside(load.0));
            let (from, bytes) = loads.iter().copied().chain(whole).find(holds).unwrap_or((start, WINDOW));
            loads.push((from, bytes));
            let value = self.load(span, from, Width::Full, bytes as usize / 4);
            slots.extend((0..4).map(|word| Some(Slot { value, lane: ((start - from) / 4 + word) as u8, byte: 0 })));
        }
        if let Some(&known) = self.windows.get(&slots) {
            return known;
        }
        let windows = self.after(span.first_load, |this| this.assembled(&slots));
        self.windows.insert(slots, windows);
        windows
    }

    /// The first `lanes` lanes.
    fn load(&mut self, span: Span, offset: i64, width: Width, lanes: usize) -> Value {
        let (first, key) = (&self.old.function[span.first_load], (span.first_load, offset, width, lanes));
        let Op::Load(access) = first.op else { unreachable!("a span starts with a load") };
        let (op, mask) =
            (Op::Load(Access { offset: offset as i32, width, align: 1, ..access }), self.first_lanes(lanes));
        if let Some(&known) = self.loads.get(&key) {
            return known;
        }
        let value =
            self.after(span.first_load, |this| this.b.inst(op, this.words(), &[first.args[0], first.args[1], mask]));
        self.loads.insert(key, value);
        value
    }

    pub(super) fn first_lanes(&mut self, count: usize) -> Value {
        let bits: Vec<u64> = (0..self.lanes.into()).map(|lane: usize| (lane < count).into()).collect();
        self.b.function.constant_lanes(Type::BOOL.with_lanes(self.lanes), &bits)
    }
}

fn format(bytes: &[Option<Byte>], count: usize) -> Option<Format> {
    let of_element = |element: &[Option<Byte>]| {
        let Some(Byte::Loaded(span, first)) = element[0] else { return None };
        let bytes = element.iter().zip(first..).take_while(|&(&byte, at)| byte == Some(Byte::Loaded(span, at))).count();
        let is_filled = |with| element[bytes..].iter().all(|&byte| byte == Some(with));
        let signed = !is_filled(Byte::Zero);
        (!signed || is_filled(Byte::SignOf(span, first + bytes as i64 - 1))).then_some(Format { bytes, signed })
    };
    let mut formats = bytes.chunks(count).filter(|element| element[0].is_some()).map(of_element);
    let first = formats.next()?;
    formats.all(|format| format == first).then_some(first)?
}
