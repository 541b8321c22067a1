//! The scalar optimiser.
//!
//! Most of the work is done by copying a function through a builder that folds, numbers values and simplifies control
//! flow. The other passes edit in place, each in a walk or two, and leave their tidying to the next copy.
//!
//! After any function here, flow is reducible, each loop has one preheader and one back edge, and at most one block
//! returns.

pub(crate) mod bits;
mod copy;
mod flow;
mod fold;
mod hoist;
mod memory;
mod objects;
mod preload;
mod ranges;
mod reducible;
mod replace;
mod retries;
mod slots;
mod sweep;
mod unroll;

use std::fmt;

use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Binary, Convert, Function, Kernel, Module, Op, Unary, Value};

use copy::Plan;
pub use fold::Known;
use fold::Rules;
pub(crate) use objects::{Objects, Origin};
pub use ranges::Limits;
use slots::Offsets;
pub(crate) use sweep::{incoming, live_values, run as sweep};

/// The most instructions that a kernel may have with every call inlined.
pub const INLINE_LIMIT: usize = 8_000_000;

/// The most instructions that unrolling may add to a kernel.
const UNROLL_BUDGET: usize = 100_000;

/// Real kernels settle in a few rounds; this only bounds the time for others.
const ROUNDS: usize = 16;

/// A kernel is recursive, or over [`INLINE_LIMIT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge;

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kernel is recursive, or has more than {INLINE_LIMIT} instructions once its calls are inlined")
    }
}

impl std::error::Error for TooLarge {}

/// The kernel and all that it calls as one function, without the code that `known` rules out.
pub fn inline_kernel(module: &Module, kernel: &Kernel, known: Known<'_>) -> Result<Function, TooLarge> {
    let rules = Rules { math: kernel.math, module: Some(module), known: Some(known), ..Rules::default() };
    copy::inline(kernel.entry, rules, &Plan { converts_ifs: true, ..Plan::default() })
}

/// Like [`inline_kernel`], but every instruction runs only where the source runs it.
pub(crate) fn inline_without_speculation(module: &Module, kernel: &Kernel) -> Result<Function, TooLarge> {
    copy::inline(kernel.entry, Rules { module: Some(module), keep_faults: true, ..Rules::default() }, &Plan::default())
}

/// Turns slots that are only accessed at constant offsets into values, and says whether there were any. Keeps the CFG.
pub(crate) fn promote_fixed_slots(function: &mut Function, cfg: &Cfg) -> bool {
    slots::promote(function, cfg, Offsets::Constant)
}

/// What [`optimize`] knows of the launch.
#[derive(Clone, Copy, Default)]
pub struct Launch<'a> {
    pub limits: Option<Limits<'a>>,
    /// As [`Style::unrolled`](crate::Style::unrolled).
    pub unrolled: bool,
}

/// Optimises the result of [`inline_kernel`]. Says whether [`Launch::unrolled`] would have changed it.
pub fn optimize(function: &mut Function, module: &Module, kernel: &Kernel, launch: Launch<'_>) -> bool {
    let limits = launch.limits.unwrap_or(&|_, _| None);
    let mut budget = unroll::Budget { instructions: UNROLL_BUDGET, is_generous: launch.unrolled, fell_short: false };
    let rules = Rules { math: kernel.math, module: Some(module), ..Rules::default() };
    let mut plan = Plan { converts_ifs: true, ..Plan::default() };
    let (mut memory_rounds, mut preload_rounds) = (0..2, 0..1);
    let mut has_new_ranges = true;
    if !function.slots.is_empty() {
        slots::promote(function, &Cfg::new(function), Offsets::Constant);
    }
    for round in 1.. {
        let (cfg, replaced) = rebuild(function, rules, &plan);
        plan.unrolled.clear();
        let goes_on = round < ROUNDS;
        if goes_on && (slots::promote(function, &cfg, Offsets::Constant) || replaced) {
            continue;
        }
        let loops = Loops::new(function, &cfg);
        if goes_on {
            if retries::run(function, &cfg, &loops)
                || (std::mem::take(&mut has_new_ranges) && ranges::run(function, &cfg, &loops, limits))
            {
                continue;
            }
            plan.unrolled = unroll::choose(function, &cfg, &loops, &mut budget);
            has_new_ranges = !plan.unrolled.is_empty();
            if has_new_ranges || slots::promote(function, &cfg, Offsets::Dynamic) {
                continue;
            }
        }
        let objects = Objects::trace(function, &cfg, Origin { module, kernel });
        let answered = objects.infer_spaces(function, &cfg);
        if goes_on && (answered || memory_rounds.next().is_some() && memory::run(function, &cfg, &loops, &objects)) {
            continue;
        }
        hoist::run(function, &cfg, &loops, &objects);
        if !(goes_on && preload_rounds.next().is_some() && preload::run(function, &cfg, &loops, &objects)) {
            objects.mark_unwritten(function, &cfg);
            break;
        }
    }
    budget.fell_short
}

/// Folds in what `known` gives.
pub fn substitute(function: &mut Function, known: Known<'_>) {
    rebuild(function, Rules { known: Some(known), ..Rules::default() }, &Plan::default());
}

/// One round of folding, value numbering, block merging and dead-code removal, for either form.
pub fn clean(function: &mut Function) {
    rebuild(function, Rules::default(), &Plan::default());
}

/// Makes a function in task form ready for a back end.
pub fn finish(function: &mut Function) {
    let (rules, objects) = (Rules { expand_division: true, ..Rules::default() }, Objects::by_space());
    let (mut cfg, replaced) = rebuild(function, rules, &Plan::default());
    let mut loops = Loops::new(function, &cfg);
    if memory::run(function, &cfg, &loops, &objects) || replaced {
        (cfg, _) = rebuild(function, rules, &Plan::default());
        loops = Loops::new(function, &cfg);
    }
    hoist::run(function, &cfg, &loops, &objects);
}

/// Copies and sweeps. Also says whether another copy may find more to fold.
fn rebuild(function: &mut Function, rules: Rules<'_>, plan: &Plan) -> (Cfg, bool) {
    *function = copy::copy(function, rules, plan);
    let cfg = Cfg::new(function);
    let replaced = sweep::run(function, &cfg);
    (cfg, replaced)
}

/// Roughly the time of an instruction, in simple ones.
fn cost(function: &Function, value: Value) -> u32 {
    match function[value].op {
        Op::Binary(op @ (Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)) => {
            match function.as_constant(function[value].args[1]).map(u64::is_power_of_two) {
                Some(true) if matches!(op, Binary::UDiv | Binary::URem) => 1,
                Some(true) => 4,
                Some(false) => 7,
                None => 14,
            }
        }
        Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt | Unary::Rsqrt) => 8,
        Op::Convert(Convert::Bitcast) => 0,
        _ => 1,
    }
}
