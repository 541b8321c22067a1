//! Runs kernels under `--check` and `--coverage`. Without them, none of this is reached.
//!
//! Each kernel gets an instrumented copy with a [`Compiled`] of its own, which its launches run instead.

mod coverage;
mod fault;
mod launch;
mod shadow;
mod worker;

use std::path::PathBuf;
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, LazyLock, OnceLock};

use clc_ir::Module;
use clc_opt::check::{Checked, POISON};

use crate::{Compiled, Engine, Error, Result, on_large_stack};
use coverage::Coverage;
pub use fault::{Fault, Remark, Rule};
pub(crate) use launch::Launch;
pub use launch::Permission;

pub type Sink = Arc<dyn Fn(&Fault) + Send + Sync>;

/// What to watch kernels for.
#[derive(Clone, Default)]
pub struct Watch {
    /// Turns the checks on, and receives each fault once.
    pub faults: Option<Sink>,
    /// The lcov file to add to.
    pub coverage: Option<PathBuf>,
}

impl Watch {
    /// What `BROLGA_CHECK` and `BROLGA_COVERAGE` ask for.
    pub fn chosen() -> &'static Self {
        static CHOSEN: LazyLock<Watch> = LazyLock::new(|| {
            let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
            let is_off = |value: &std::ffi::OsString| ["0", "false", "no", "off"].iter().any(|word| value == word);
            let folder = variable("BROLGA_REPORTS").map(PathBuf::from);
            let sink: Sink = Arc::new(move |fault| fault.publish(folder.as_deref()));
            Watch {
                faults: variable("BROLGA_CHECK").filter(|value| !is_off(value)).map(|_| sink),
                coverage: variable("BROLGA_COVERAGE").map(PathBuf::from),
            }
        });
        &CHOSEN
    }

    /// If so, builds should keep their source text.
    pub fn is_on(&self) -> bool {
        self.faults.is_some() || self.coverage.is_some()
    }
}

/// Marks a new buffer as never written.
pub fn poison(bytes: &mut [u8]) {
    bytes.as_chunks_mut().0.fill(POISON.to_le_bytes());
}

/// The instrumented copies of one module's kernels.
pub(crate) struct Watcher {
    sink: Option<Sink>,
    coverage: Option<Arc<Coverage>>,
    kernels: Vec<OnceLock<Result<Arc<Watched>>>>,
}

pub(crate) struct Watched {
    /// Has one kernel.
    pub compiled: Arc<Compiled>,
    checks: Option<Checks>,
    coverage: Option<Arc<Coverage>>,
}

struct Checks {
    /// Without its module.
    layout: Checked,
    /// For each site, a bit for each rule that it has been reported for.
    reported: Vec<AtomicU8>,
    sink: Sink,
}

impl Watcher {
    pub fn new(module: &Module, watch: &Watch) -> Self {
        let coverage = watch.coverage.as_ref().map(|file| Arc::new(Coverage::new(module, file.clone())));
        Self { sink: watch.faults.clone(), coverage, kernels: module.kernels.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn kernel(&self, module: &Module, index: usize, engine: Engine) -> Result<Arc<Watched>> {
        self.kernels[index].get_or_init(|| on_large_stack(|| self.instrument(module, index, engine))?).clone()
    }

    fn instrument(&self, module: &Module, index: usize, engine: Engine) -> Result<Arc<Watched>> {
        let mut module = Module { kernels: vec![module.kernels[index].clone()], ..module.clone() };
        if let Some(coverage) = &self.coverage {
            coverage.instrument(&mut module);
        }
        let mut checks = None;
        if let Some(sink) = self.sink.clone() {
            let too_large =
                |error| Error::OutOfResources(format!("cannot check '{}': {error}", module.kernels[0].name));
            let mut layout = clc_opt::check::add_checks(&module, &module.kernels[0]).map_err(too_large)?;
            module = std::mem::take(&mut layout.module);
            checks = Some(Checks { reported: layout.sites.iter().map(|_| AtomicU8::new(0)).collect(), layout, sink });
        }
        let compiled = Compiled::instrumented(module, engine)?;
        Ok(Arc::new(Watched { compiled, checks, coverage: self.coverage.clone() }))
    }
}
