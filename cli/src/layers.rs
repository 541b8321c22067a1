//! The flags of `brolga run` that load the trace and validation layers.

use std::env;
use std::fs::File;
use std::num::NonZeroU64;
use std::path::{self, PathBuf};
use std::process::Command;

use clap::builder::BoolishValueParser;

use crate::Result;
use crate::installation::Installation;

#[derive(clap::Args)]
#[command(next_help_heading = "Layers")]
pub struct Layers {
    /// Record every call and command in a timeline that Perfetto opens, and print where the time went
    #[arg(long, env = "BROLGA_TRACE", value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Report misuse of the OpenCL API, and then fail even if the program does not
    #[arg(long, env = "BROLGA_VALIDATE", value_parser = BoolishValueParser::new())]
    pub validate: bool,

    /// Validate, and make each process's Nth allocation of device memory fail
    #[arg(long, env = "BROLGA_FAIL_ALLOCATION", value_name = "N")]
    fail_allocation: Option<NonZeroU64>,

    /// Validate, and make each process's Nth build, compile or link fail
    #[arg(long, env = "BROLGA_FAIL_BUILD", value_name = "N")]
    fail_build: Option<NonZeroU64>,
}

impl Layers {
    pub fn validates(&self) -> bool {
        self.validate || self.fail_allocation.is_some() || self.fail_build.is_some()
    }

    /// Adds the chosen layers to `command`'s own. The last sees a call first, so a trace shows refused calls too.
    pub fn export(&self, installation: &Installation, command: &mut Command) -> Result<()> {
        let mut chosen = Vec::new();
        if self.validates() {
            chosen.extend(installation.libraries("libbrolga_validate.so")?);
            let failures = [("BROLGA_FAIL_ALLOCATION", self.fail_allocation), ("BROLGA_FAIL_BUILD", self.fail_build)];
            command.envs(failures.into_iter().filter_map(|(name, number)| Some((name, number?.to_string()))));
        }
        if let Some(file) = &self.trace {
            chosen.extend(installation.libraries("libbrolga_trace.so")?);
            // Processes add to the file, wherever they run.
            let emptied = File::create(file).and_then(|_| path::absolute(file));
            command.env("BROLGA_TRACE", emptied.map_err(|error| format!("cannot write {}: {error}", file.display()))?);
        }
        if !chosen.is_empty() {
            let own = env::var_os("OPENCL_LAYERS").filter(|list| !list.is_empty());
            let all = env::join_paths(own.iter().flat_map(env::split_paths).chain(chosen));
            command.env("OPENCL_LAYERS", all.map_err(|error| format!("cannot set OPENCL_LAYERS: {error}"))?);
        }
        Ok(())
    }
}
