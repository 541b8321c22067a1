//! `brolga completions` and `brolga manual`, both made from the command's own definition.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::{Cli, Result};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(brolga completions bash)")]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Write the manual pages into a folder
#[derive(clap::Args)]
pub struct Manual {
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn completions(Completions { shell }: Completions) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "brolga", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn manual(Manual { folder }: Manual) -> Result<ExitCode> {
    let written = fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
    written.map_err(|error| format!("cannot write in {}: {error}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
