//! The driver's settings. Each is a flag of `brolga run` and a `BROLGA_*` variable, which the driver reads.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::Command;

use clap::builder::{OsStringValueParser, TypedValueParser};

#[derive(clap::Args)]
#[command(next_help_heading = "Driver settings")]
pub struct Settings {
    /// How kernels are run [default: the best for this CPU]
    #[arg(long, env = "BROLGA_TARGET", value_parser = ["avx512", "avx2", "cranelift", "interpreter"])]
    target: Option<String>,

    /// The number of threads that run kernels [default: the cores that the process may use]
    #[arg(long, env = "BROLGA_THREADS", value_name = "COUNT")]
    threads: Option<NonZeroUsize>,

    /// Where compiled kernels are kept, or 0 for nowhere
    #[arg(long, env = "BROLGA_CACHE", value_name = "FOLDER")]
    cache: Option<OsString>,

    /// Present the CPU as a GPU with the limits of a desktop, integrated or mobile one, or of a `clinfo --json` file
    #[arg(long, env = "BROLGA_AS_GPU", value_name = "PROFILE", num_args = 0..=1, default_missing_value = "desktop")]
    #[arg(value_parser = OsStringValueParser::new().try_map(gpu_profile))]
    as_gpu: Option<OsString>,

    /// Print the reason for every OpenCL error code
    #[arg(long, env = "BROLGA_LOG", value_parser = clap::builder::BoolishValueParser::new())]
    log: bool,
}

impl Settings {
    /// Passes the settings to the driver inside `command`.
    pub fn export(&self, command: &mut Command) {
        let switch = |on: bool| on.then(|| OsString::from("1"));
        let variables = [
            ("BROLGA_TARGET", self.target.clone().map(OsString::from)),
            ("BROLGA_THREADS", self.threads.map(|count| count.to_string().into())),
            ("BROLGA_CACHE", self.cache.clone()),
            ("BROLGA_AS_GPU", self.as_gpu.clone()),
            ("BROLGA_LOG", switch(self.log)),
        ];
        command.envs(variables.into_iter().filter_map(|(name, value)| Some((name, value?))));
    }
}

/// Checks a profile, and makes a file's name one that works from any folder.
fn gpu_profile(name: OsString) -> Result<OsString, String> {
    if name != "0" {
        brolga_runtime::Profile::find(&name)?;
    }
    let is_file = std::path::Path::new(&name).is_file();
    Ok(if is_file { std::path::absolute(&name).map_or(name, OsString::from) } else { name })
}
