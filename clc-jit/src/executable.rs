//! Takes one variant of a kernel through the optimiser and a back end.

use std::time::Duration;

use clc_backend::{Code, Options, Statistics, Target};
use clc_ir::interpret::Groups;
use clc_ir::{Function, Kernel, Module};
use clc_opt::{Remark, Style, Tally, Tasks, Variant};

use crate::cache::{Cache, Key};
use crate::settings::{SETTINGS, dump};
use crate::source_files::SourceFiles;
use crate::{Engine, Error, Result};

pub(crate) struct Executable {
    pub runner: Runner,
    /// The work-items of one task; `None` if a task is a work-group.
    pub tile: Option<[u32; 3]>,
    pub scratch_bytes: u64,
    pub stack_bytes: usize,
    pub item_cost: Option<f32>,
    pub alternatives: Vec<Style>,
    pub tallies: Vec<Tally>,
}

pub(crate) enum Runner {
    Groups(Groups),
    Tasks(Box<Function>),
    Native(Code),
}

impl Executable {
    pub fn new(
        module: &Module,
        kernel: &Kernel,
        variant: &Variant,
        engine: Engine,
        sources: Option<&SourceFiles>,
    ) -> Result<Self> {
        let engine = engine.no_wider_than(kernel.sub_group_size());
        let (Engine::TaskInterpreter(target) | Engine::Native(target)) = engine else {
            let groups = Groups::new(module, kernel);
            let scratch_bytes = groups.scratch_bytes();
            return Ok(Self {
                runner: Runner::Groups(groups),
                tile: None,
                scratch_bytes,
                stack_bytes: 0,
                item_cost: None,
                alternatives: Vec::new(),
                tallies: Vec::new(),
            });
        };
        let variant = &Variant { for_debugging: sources.is_some(), ..variant.clone() };
        let key = SETTINGS.dump.is_some().then(|| format!("; {target} {variant:?}\n{module}"));
        let dump = |extension: &str, text: &dyn std::fmt::Display| {
            if let Some(key) = &key {
                dump(&kernel.name, key.as_bytes(), extension, text.to_string().as_bytes());
            }
        };
        dump("ir", &key.as_deref().unwrap_or_default());
        let Tasks { function, tile, scratch_bytes, item_cost, alternatives, tallies, .. } =
            lower(module, kernel, variant, target)?;
        dump("tasks.ir", &function);
        if cfg!(debug_assertions) {
            clc_ir::verify::tasks(&function).map_err(|fault| Error::Compiler(fault.to_string()))?;
        }
        if engine != Engine::Native(target) {
            return Ok(Self {
                runner: Runner::Tasks(function.into()),
                tile,
                scratch_bytes,
                stack_bytes: 0,
                item_cost,
                alternatives,
                tallies,
            });
        }
        let options = Options {
            disassemble: key.is_some(),
            perf_map: SETTINGS.perf_map,
            debug: sources.is_some(),
            uncached: variant.uncached,
        };
        let mut code = generate(&function, target, options)?;
        if let Some(sources) = sources {
            code.show_to_debuggers(&kernel.name, &sources.paths);
        }
        dump("s", &code.disassembly().unwrap_or_default());
        let stack_bytes = code.statistics().stack_bytes;
        Ok(Self { runner: Runner::Native(code), tile, scratch_bytes, stack_bytes, item_cost, alternatives, tallies })
    }

    pub fn code_bytes(&self) -> usize {
        if let Runner::Native(code) = &self.runner { code.statistics().bytes } else { 0 }
    }

    pub fn load(cache: &Cache, key: Key) -> Option<Self> {
        let (bytes, tile, scratch_bytes, stack_bytes, item_cost, alternatives, tallies): (Vec<u8>, _, _, _, _, _, _) =
            cache.get(key)?;
        let runner = Runner::Native(Code::from_bytes(bytes).ok()?);
        Some(Self { runner, tile, scratch_bytes, stack_bytes, item_cost, alternatives, tallies })
    }

    pub fn store(&self, cache: &Cache, key: Key, cost: Duration) {
        if let Self {
            runner: Runner::Native(code),
            tile,
            scratch_bytes,
            stack_bytes,
            item_cost,
            alternatives,
            tallies,
        } = self
        {
            cache.put(key, cost, &(code.bytes(), tile, scratch_bytes, stack_bytes, item_cost, alternatives, tallies));
        }
    }
}

/// What the compiler makes of a kernel.
pub struct Report {
    pub target: Target,
    /// Work-items that run at once in the widest region.
    pub width: u32,
    pub remarks: Vec<Remark>,
    pub statistics: Statistics,
    /// The kernel in task form.
    pub function: Function,
    pub assembly: String,
}

impl Report {
    pub(crate) fn new(module: &Module, kernel: &Kernel, variant: &Variant, target: Target) -> Result<Self> {
        let Tasks { function, width, remarks, .. } = lower(module, kernel, variant, target)?;
        let code = generate(&function, target, Options { disassemble: true, ..Options::default() })?;
        let assembly = code.disassembly().unwrap_or_default().into();
        Ok(Self { target, width, remarks, statistics: code.statistics(), function, assembly })
    }
}

fn lower(module: &Module, kernel: &Kernel, variant: &Variant, target: Target) -> Result<Tasks> {
    let tasks = clc_opt::lower(module, kernel, variant, target.vector_unit());
    tasks.map_err(|error| Error::OutOfResources(format!("cannot compile '{}': {error}", kernel.name)))
}

fn generate(function: &Function, target: Target, options: Options) -> Result<Code> {
    clc_backend::compile(function, target, options).map_err(|error| match error {
        clc_backend::Error::Unsupported(_) => Error::Compiler(error.to_string()),
        _ => Error::OutOfResources(error.to_string()),
    })
}
