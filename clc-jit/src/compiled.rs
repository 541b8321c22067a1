//! A module, and the code made from it so far.

use std::sync::{Arc, OnceLock};

use clc_ir::interpret::Groups;
use clc_ir::{Callable, Module};
use clc_opt::Usage;

use crate::{Arg, Engine, Error, Range, Result};

/// Holds nothing that a kernel can change, so programs built from one source can share it.
pub struct Compiled {
    module: Module,
    engine: Engine,
    kernels: Vec<OnceLock<(Usage, Arc<Executable>)>>,
}

/// One variant of a kernel.
pub(crate) struct Executable {
    pub runner: Runner,
    /// The work-items of one task; `None` if a task is a work-group.
    pub tile: Option<[u32; 3]>,
    pub scratch_bytes: u64,
    pub stack_bytes: usize,
    pub item_cost: Option<f32>,
}

pub(crate) enum Runner {
    Groups(Groups),
}

impl Compiled {
    /// Takes an executable module. Nothing is compiled until it is launched.
    pub fn new(module: Module) -> Result<Arc<Self>> {
        Self::for_engine(module, Engine::chosen())
    }

    pub fn for_engine(module: Module, engine: Engine) -> Result<Arc<Self>> {
        if cfg!(debug_assertions) {
            clc_ir::verify::module(&module).map_err(|fault| Error::Compiler(fault.to_string()))?;
        }
        let functions = module.functions.values().filter_map(|callable| match callable {
            Callable::Imported { name, .. } => Some(name),
            Callable::Defined(..) => None,
        });
        let variables = module.globals.values().filter(|global| global.imported).map(|global| &global.name);
        if let Some(name) = functions.chain(variables).next() {
            return Err(Error::InvalidBinary(format!("needs linking: nothing defines '{name}'")));
        }
        let kernels = module.kernels.iter().map(|_| OnceLock::new()).collect();
        Ok(Arc::new(Self { module, engine, kernels }))
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub(crate) fn engine(&self) -> Engine {
        self.engine
    }

    fn prepared(&self, kernel: usize) -> &(Usage, Arc<Executable>) {
        self.kernels[kernel].get_or_init(|| {
            let groups = Groups::new(&self.module, &self.module.kernels[kernel]);
            let scratch_bytes = groups.scratch_bytes();
            let runner = Runner::Groups(groups);
            let executable = Executable { runner, tile: None, scratch_bytes, stack_bytes: 0, item_cost: None };
            (Usage { local_bytes: scratch_bytes, prints: true, ..Usage::default() }, Arc::new(executable))
        })
    }

    pub(crate) fn usage(&self, kernel: usize) -> &Usage {
        &self.prepared(kernel).0
    }

    pub(crate) fn executable(&self, kernel: usize, _: &Range, _: &[Arg<'_>]) -> Result<Arc<Executable>> {
        Ok(self.prepared(kernel).1.clone())
    }
}
