//! Answers the questions of checked code on one thread, which runs one work-group at a time.

use std::sync::atomic::Ordering::Relaxed;

use clc_ir::abi::{SUB_GROUP_SIZE, ServiceFn, frame};
use clc_ir::{Service, Space};
use clc_opt::check::{LOCAL_POISON, MAX_SITES, POISON, Question, Reach, Request, Touch, Use};

use super::Checks;
use super::fault::{Fault, Remark, Rule};
use super::launch::{Extent, Launch, Permission, Shadowing};
use super::shadow::{Cell, Stamp};

const REFUSED: u64 = 0;
const ALLOWED: u64 = 1;

pub(super) struct Worker<'a> {
    launch: &'a Launch,
    checks: &'a Checks,
    plain_frame: &'a [u64],
    extents: Vec<Extent>,
    /// By object; empty unless it is local.
    local_cells: Vec<Vec<Cell>>,
    /// Work-items in a run of two to this power keep in step.
    together: u32,
    group: u64,
    items: usize,
    /// Once a group has, its epochs say nothing about order.
    has_diverged: bool,
}

impl<'a> Worker<'a> {
    pub fn new(launch: &'a Launch, checks: &'a Checks, plain_frame: &'a [u64]) -> Self {
        let (mut extents, mut local_cells) = (launch.extents.clone(), Vec::new());
        for (index, (object, extent)) in checks.layout.objects.iter().zip(&mut extents).enumerate() {
            let (shift, mut cells) = (object.cell_bytes.ilog2(), Vec::new());
            if object.space == Space::Local {
                extent.shadow = Some(Shadowing { index, skipped: 0, shift });
                cells.resize_with((extent.size >> shift) as usize + 1, Cell::default);
            }
            local_cells.push(cells);
        }
        let together = if checks.layout.has_sub_group_operations { SUB_GROUP_SIZE.ilog2() } else { 0 };
        let (group, items, has_diverged) = Default::default();
        Self { launch, checks, plain_frame, extents, local_cells, together, group, items, has_diverged }
    }

    pub fn serve<T>(mut self, run: impl FnOnce(&[u64]) -> T) -> T {
        let own_args = self.launch.module().kernels[0].params.len() - self.extents.len();
        let mut words = self.plain_frame[..frame::ARGS + own_args].to_vec();
        // A buffer that is written through another argument must be asked about, even by code that only reads it.
        words.extend(self.launch.extents.iter().map(|extent| if extent.shadow.is_some() { 0 } else { extent.size }));
        words[frame::SERVICE] = answer as ServiceFn as usize as u64;
        words[frame::SERVICE_DATA] = &raw mut self as u64;
        run(&words)
    }

    fn answer(&mut self, request: Request, a: u64, b: u64) -> u64 {
        match self.checks.layout.sites[request.site()].question {
            Question::Access(touch) => return self.access(request, touch, a, b),
            Question::IsPoison(reach) => return self.is_poison(reach, a).into(),
            Question::GroupStarts => self.start_group(a, b),
            Question::LocalObject(object) => {
                self.extents[object].start = a;
                // SAFETY: this is the address of the object in this thread's scratch, which the group has yet to use.
                unsafe { (a as *mut u8).write_bytes(LOCAL_POISON, self.extents[object].size as usize) };
            }
            Question::Divergence => {
                // SAFETY: the code passes a row of its own scratch, with a signature for each work-item of the group.
                let signatures = unsafe { std::slice::from_raw_parts(a as *const u32, self.items) };
                self.report_divergence(request, signatures, b as u32);
            }
            Question::DivisionByZero => {
                self.report(request, Rule::DivisionByZero, || ("integer division by zero".into(), None))
            }
            Question::Uninitialised(purpose) => self.report_uninitialised(request, purpose, a as usize),
        }
        0
    }

    fn start_group(&mut self, group: u64, items: u64) {
        (self.group, self.items, self.has_diverged) = (group, items as usize, false);
        self.local_cells.iter_mut().for_each(|cells| cells.fill_with(Cell::default));
    }

    fn report_divergence(&mut self, request: Request, signatures: &[u32], own: u32) {
        if std::mem::replace(&mut self.has_diverged, true) {
            return;
        }
        self.report(request, Rule::DivergentBarrier, || {
            let (arrivals, items) = (signatures.iter().filter(|&&theirs| theirs == own).count(), signatures.len());
            let elsewhere = signatures.iter().position(|&theirs| (1..MAX_SITES).contains(&((theirs ^ own) as usize)));
            let note = elsewhere.map(|item| {
                let name = self.name_item(self.group, item as u16);
                (signatures[item] as usize % MAX_SITES, format!("work-item {name} waits here instead"))
            });
            (format!("only {arrivals} of the {items} work-items of a group reach this barrier"), note)
        });
    }

    /// The object that an access is to. By address, one that it fits in is preferred.
    fn find(&self, reach: Reach, address: u64, bytes: u32) -> Option<usize> {
        let Reach::One(object) = reach else {
            let holding = |bytes: u32| {
                let holds =
                    |extent: &Extent| extent.start != 0 && fits(address.wrapping_sub(extent.start), bytes, extent.size);
                let writable = |extent: &Extent| holds(extent) && extent.permission != Permission::ReadOnly;
                self.extents.iter().position(writable).or_else(|| self.extents.iter().position(holds))
            };
            return holding(bytes).or_else(|| holding(1));
        };
        Some(object)
    }

    fn is_poison(&self, reach: Reach, address: u64) -> bool {
        let pair = address & !7;
        let inside =
            |&object: &usize| fits(pair.wrapping_sub(self.extents[object].start), 8, self.extents[object].size);
        // SAFETY: the bytes are inside an object of the launch, and those are live while it runs.
        let read = || unsafe { (pair as *const [u32; 2]).read_volatile() };
        self.find(reach, address, 4).filter(inside).is_some_and(|_| read() == [POISON; 2])
    }

    fn access(&self, request: Request, touch: Touch, address: u64, digest: u64) -> u64 {
        let Some(object) = self.find(touch.reach, address, touch.bytes) else {
            return self.stray(request, touch, address);
        };
        let extent = &self.extents[object];
        let offset = address.wrapping_sub(extent.start);
        let describe = |verdict: &str| (format!("{} {verdict}", self.name_access(touch, object, offset)), None);
        if !fits(offset, touch.bytes, extent.size) {
            if extent.permission == Permission::Unbounded {
                return ALLOWED;
            }
            self.report(request, Rule::OutOfBounds, || {
                describe(&format!("is out of bounds: {}", name_size(touch, extent)))
            });
            return REFUSED;
        }
        if touch.writes && extent.permission == Permission::ReadOnly {
            self.report(request, Rule::ReadOnly, || describe("is to read-only memory"));
            return REFUSED;
        }
        if offset & u64::from(touch.align - 1) != 0 && extent.permission != Permission::Unbounded {
            self.report(request, Rule::Misaligned, || describe(&format!("is not aligned to {} bytes", touch.align)));
        }
        let Some(Shadowing { index, skipped, shift }) = extent.shadow else { return ALLOWED };
        let cells = match self.local_cells[object].as_slice() {
            [] => self.launch.shadows[index].all(),
            own => own,
        };
        let (item, start) = (request.item(), offset + skipped);
        let stamp =
            Stamp::new(request.site(), request.stores_uninitialised(), item, request.epoch().into(), self.group);
        let touched = &cells[(start >> shift) as usize..=((start + u64::from(touch.bytes) - 1) >> shift) as usize];
        let mut unwritten = 0u64;
        for (number, cell) in touched.iter().enumerate() {
            let race = |other| self.race(request, touch, (object, offset), other);
            let holds_nothing = if touch.writes {
                let (others, held_nothing) = cell.write(stamp, digest, self.together);
                others.into_iter().flatten().for_each(race);
                held_nothing
            } else {
                let (other, holds_nothing) = cell.read(stamp, self.together);
                other.into_iter().for_each(race);
                holds_nothing
            };
            if holds_nothing {
                unwritten |= (u64::MAX >> (64 - (1 << shift))) << (number << shift);
            }
        }
        ALLOWED | unwritten << 1
    }

    /// An access that is in no object.
    #[cold]
    fn stray(&self, request: Request, touch: Touch, address: u64) -> u64 {
        const PAGE: u64 = 4096;
        let may_be_anywhere = self.extents.iter().any(|extent| extent.permission == Permission::Unbounded);
        if address >= PAGE && (touch.reach == Reach::Anything || may_be_anywhere) {
            return ALLOWED;
        }
        let place = if address < PAGE { "through a null pointer" } else { "outside every buffer and array" };
        self.report(request, Rule::OutOfBounds, || (format!("{} of {} bytes {place}", verb(touch), touch.bytes), None));
        REFUSED
    }

    fn race(&self, request: Request, touch: Touch, (object, offset): (usize, u64), other: Stamp) {
        let layout = &self.checks.layout;
        let Some(Question::Access(earlier)) = layout.sites.get(other.site()).map(|site| site.question) else { return };
        if touch.atomic && earlier.atomic || self.has_diverged || layout.has_locks {
            return;
        }
        self.report(request, Rule::DataRace, || {
            let is_near = other.group() == Stamp::new(0, false, 0, 0, self.group).group();
            let item = self.name_item(if is_near { self.group } else { other.group() }, other.item());
            let relation = if is_near { "with no barrier between them" } else { "in another work-group" };
            let message =
                format!("{} races with another work-item's {}", self.name_access(touch, object, offset), verb(earlier));
            (message, Some((other.site(), format!("the {} by work-item {item}, {relation}", verb(earlier)))))
        });
    }

    fn report_uninitialised(&self, request: Request, purpose: Use, origin: usize) {
        self.report(request, Rule::Uninitialised, || {
            let message = match purpose {
                Use::Branch => "a branch depends on an uninitialised value",
                Use::Address => "an address depends on an uninitialised value",
                Use::Output => "an uninitialised value is stored in global memory",
            };
            let object = match self.checks.layout.sites[origin].question {
                Question::Access(Touch { reach: Reach::One(object), .. }) => self.name_object(object),
                _ => "memory".into(),
            };
            (message.into(), Some((origin, format!("the value was read here, from {object}"))))
        });
    }

    /// `describe` gives the message, and any note with its site. It runs once for each site and rule.
    #[cold]
    fn report(&self, request: Request, rule: Rule, describe: impl FnOnce() -> (String, Option<(usize, String)>)) {
        let (reported, bit) = (&self.checks.reported[request.site()], 1 << rule as u8);
        if reported.load(Relaxed) & bit != 0 || reported.fetch_or(bit, Relaxed) & bit != 0 {
            return;
        }
        let (module, (message, note)) = (self.launch.module(), describe());
        let remark = |(site, message): (usize, String)| {
            Remark::new(
                module,
                self.checks.layout.sites.get(site).map_or_else(Default::default, |site| site.location),
                message,
            )
        };
        (self.checks.sink)(&Fault {
            error: remark((request.site(), message)),
            rule,
            kernel: module.kernels[0].name.clone(),
            item: self.name_item(self.group, request.item()),
            note: note.map(remark),
        });
    }

    fn name_item(&self, mut group: u64, item: u16) -> String {
        let (range, mut item) = (&self.launch.range, u64::from(item));
        let id = |dimension: usize| {
            let (global, local) = (range.global[dimension], range.local[dimension]);
            let start = group % global.div_ceil(local) * local;
            let size = local.min(global - start);
            let id = range.offset[dimension] + start + item % size;
            (group, item) = (group / global.div_ceil(local), item / size);
            id.to_string()
        };
        format!("({})", (0..range.work_dim as usize).map(id).collect::<Vec<_>>().join(", "))
    }

    fn name_object(&self, object: usize) -> String {
        let object = &self.checks.layout.objects[object];
        let space = format!("{:?}", object.space).to_lowercase();
        if object.name.is_empty() { format!("a {space} temporary") } else { format!("{space} '{}'", object.name) }
    }

    fn name_access(&self, touch: Touch, object: usize, offset: u64) -> String {
        let (offset, bytes) = (offset as i64, i64::from(touch.bytes));
        let place = if offset % bytes == 0 { format!("index {}", offset / bytes) } else { format!("byte {offset}") };
        format!("{} of {bytes} bytes at {place} of {}", verb(touch), self.name_object(object))
    }
}

fn fits(offset: u64, bytes: u32, size: u64) -> bool {
    offset < size && u64::from(bytes) <= size - offset
}

fn verb(touch: Touch) -> &'static str {
    [["read", "write"], ["atomic read", "atomic update"]][usize::from(touch.atomic)][usize::from(touch.writes)]
}

fn name_size(touch: Touch, extent: &Extent) -> String {
    format!("it holds {} of that size, in {} bytes", extent.size / u64::from(touch.bytes), extent.size)
}

unsafe extern "C" fn answer(words: *const u64, service: u64, a: u64, b: u64, c: u64) -> u64 {
    // SAFETY: only code that `Worker::serve` runs calls this, on that thread and with the frame made there. The plain
    // frame's own function gets the operands that it would have got.
    unsafe {
        let worker = &mut *(*words.add(frame::SERVICE_DATA) as *mut Worker<'_>);
        if service == Service::Check as u64 {
            return worker.answer(Request(a), b, c);
        }
        let plain = std::mem::transmute::<u64, ServiceFn>(worker.plain_frame[frame::SERVICE]);
        plain(worker.plain_frame.as_ptr(), service, a, b, c)
    }
}
