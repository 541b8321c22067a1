//! The brolga command.

mod check;
mod installation;
mod layers;
mod run;
mod settings;
mod supervise;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A failure, with a reason that a person can act on.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Brolga is an OpenCL platform for CPUs.
#[derive(Parser)]
#[command(name = "brolga", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::main(args),
    };
    result.unwrap_or_else(|error| {
        eprintln!("brolga: {error}");
        ExitCode::FAILURE
    })
}
