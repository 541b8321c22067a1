//! Holds the optimiser and every back end to the interpreter, on generated kernels.
//!
//! `SEEDS=1000..5000` tries those in place of the usual few; `SEEDS=17` tries one, prints it, and
//! shrinks it if it fails. `BROLGA_TARGET` keeps to one back end.

mod generate;
mod isolate;
mod launch;
mod shrink;

use std::io::Write;

use clc_backend::Target;
use clc_frontend::{Input, Options, Output};
use clc_ir::{Callable, Linkage, Module};
use clc_jit::Engine;
use clc_opt::scalar;

use generate::Case;
use launch::Launch;

const USUAL_SEEDS: std::ops::Range<u64> = 0..60;

/// Seeds that share a process, unless one of them fails.
const BATCH: usize = 10;

const FEATURES: [&str; 14] = [
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_int64_base_atomics",
    "cl_khr_subgroups",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_shuffle",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_int64",
    "__opencl_c_subgroups",
    "__opencl_c_work_group_collective_functions",
];

/// A part of the compiler. Each is tested together with those before it.
#[derive(Clone, Copy, Debug)]
enum Stage {
    ScalarPasses,
    Vectoriser(Target),
    BackEnd(Target),
}

/// A kernel, and what the interpreter makes of it.
struct Trial<'a> {
    case: &'a Case,
    module: Module,
    expected: Launch<'a>,
}

impl<'a> Trial<'a> {
    fn new(case: &'a Case, marked: &str) -> Result<Self, String> {
        let (source, options) = (shrink::source(marked), Options::parse(case.options)?);
        let input = Input { source: source.as_bytes(), headers: &[], options: &options, features: &FEATURES };
        let built = clc_jit::on_large_stack(|| clc_frontend::compile(input, Output::Executable));
        let built = built.map_err(|error| error.to_string())?;
        let (module, expected) = (built.module.ok_or(built.log)?, Launch::new(case));
        isolate::run(|| expected.run(module.clone(), Engine::Interpreter))?;
        Ok(Self { case, module, expected })
    }

    fn check(&self, stage: Stage) -> Result<(), String> {
        let launch = Launch::new(self.case);
        isolate::run(|| match stage {
            Stage::ScalarPasses => launch.run(after_scalar_passes(&self.module), Engine::Interpreter),
            Stage::Vectoriser(target) => launch.run(self.module.clone(), Engine::TaskInterpreter(target)),
            Stage::BackEnd(target) => launch.run(self.module.clone(), Engine::Native(target)),
        })?;
        launch.compare(&self.expected)
    }

    /// The first stage at fault, and how it fails.
    fn fault(&self) -> Option<(Stage, String)> {
        let failure = |stage| Some((stage, self.check(stage).err()?));
        let is_wanted = |&target: &Target| {
            std::env::var_os("BROLGA_TARGET").is_none() || Engine::chosen() == Engine::Native(target)
        };
        Target::ALL.into_iter().filter(is_wanted).find_map(|target| {
            // Code that this CPU cannot run is interpreted, as the vectoriser leaves it.
            let last = failure(if target.is_available() { Stage::BackEnd(target) } else { Stage::Vectoriser(target) })?;
            [Stage::ScalarPasses, Stage::Vectoriser(target)].into_iter().find_map(failure).or(Some(last))
        })
    }
}

fn after_scalar_passes(module: &Module) -> Module {
    let kernel = &module.kernels[0];
    let mut function = scalar::inline_kernel(module, kernel, &|_, _, _, _| None).unwrap();
    scalar::optimize(&mut function, module, kernel, scalar::Launch::default());
    let mut optimised = module.clone();
    optimised.kernels[0].entry = optimised.functions.push(Callable::Defined(function.into(), Linkage::Internal));
    optimised
}

fn try_seed(seed: u64, in_detail: bool) -> Result<(), String> {
    let case = generate::case(seed);
    let show = |marked: &str| {
        println!(
            "// {} {:?}, local sizes {:?}, tuning {:?}\n{}",
            case.options,
            case.range,
            case.local_sizes,
            case.tuning,
            shrink::source(marked)
        );
    };
    if in_detail {
        show(&case.marked);
    }
    let trial = Trial::new(&case, &case.marked).map_err(|reason| format!("front end or interpreter: {reason}"))?;
    let Some((stage, reason)) = trial.fault() else { return Ok(()) };
    if in_detail {
        // Another panic, or a crash in place of a wrong value, is another fault.
        let kind = |reason: &str| reason.chars().filter(char::is_ascii_alphabetic).take(8).collect::<String>();
        let failure = |marked: &str| Trial::new(&case, marked).ok()?.check(stage).err();
        let small = shrink::shrink(case.marked.clone(), |marked| {
            failure(marked).is_some_and(|new| kind(&new) == kind(&reason))
        });
        println!("// Shrunk: {}", failure(&small).unwrap_or_default());
        show(&small);
    }
    Err(format!("{stage:?}: {reason}"))
}

// The only test in this program, because it forks.
#[test]
fn every_target_agrees_with_the_interpreter() {
    // SAFETY: the only other thread is the harness's, which is waiting.
    unsafe { std::env::set_var("BROLGA_CACHE", "0") };
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number, or FIRST..END");
    let seeds = std::env::var("SEEDS").map_or(USUAL_SEEDS, |text| match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    });
    let in_detail = seeds.end - seeds.start == 1;
    let mut failed = Vec::new();
    let mut note = |seed, reason| {
        // Past the harness's capture, so that a long run reports as it goes.
        writeln!(std::io::stderr(), "seed {seed}: {reason}").unwrap();
        failed.push(seed);
    };
    for first in seeds.clone().step_by(BATCH) {
        let batch = (first..seeds.end).take(BATCH);
        let together = (!in_detail).then(|| isolate::run(|| batch.clone().try_for_each(|seed| try_seed(seed, false))));
        if together == Some(Ok(())) {
            continue;
        }
        let faults = batch.filter_map(|seed| Some((seed, try_seed(seed, in_detail).err()?)));
        if let (0, Some(Err(reason))) = (faults.map(|(seed, reason)| note(seed, reason)).count(), together) {
            note(first, format!("it fails only in one process with the next {}: {reason}", BATCH - 1));
        }
    }
    assert!(failed.is_empty(), "these seeds fail; SEEDS=N shrinks one: {failed:?}");
}
