//! `brolga install` and `brolga uninstall`: the vendor file, by which loaders find the driver.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::Result;
use crate::installation::{Installation, VENDOR_FILE};
use crate::vendors::{SYSTEM_FOLDER, variable};

/// Where the vendor file goes. By default, the active environment if there is one, and otherwise the system.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Args {
    /// For every program on this machine, in /etc/OpenCL/vendors. Needs root
    #[arg(long)]
    system: bool,

    /// For the active virtual environment's pyopencl, or the active conda environment's loader [default, if any]
    #[arg(long)]
    env: bool,

    /// In this folder, for programs that have OCL_ICD_VENDORS set to it
    #[arg(long, value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

impl Args {
    fn folder(self) -> Result<PathBuf> {
        match (self.folder, variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")) {
            (Some(folder), ..) => Ok(folder),
            _ if self.system => Ok(SYSTEM_FOLDER.into()),
            (_, Some(environment), _) => pyopencl_folder(Path::new(&environment)),
            (_, _, Some(environment)) => Ok(Path::new(&environment).join("etc/OpenCL/vendors")),
            _ if self.env => Err("no environment is active: neither VIRTUAL_ENV nor CONDA_PREFIX is set".into()),
            _ => Ok(SYSTEM_FOLDER.into()),
        }
    }
}

/// The loader inside pyopencl's wheel reads vendor files beside itself. pyopencl may be installed later.
fn pyopencl_folder(environment: &Path) -> Result<PathBuf> {
    let pythons = fs::read_dir(environment.join("lib")).into_iter().flatten().flatten();
    let packages = pythons.map(|python| python.path().join("site-packages")).filter(|packages| packages.is_dir()).max();
    let packages =
        packages.ok_or_else(|| format!("VIRTUAL_ENV is {}, which has no site-packages", environment.display()))?;
    Ok(packages.join("pyopencl/.libs"))
}

fn explain(verb: &str, file: &Path, error: &io::Error) -> String {
    let advice = match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            "\nRun this with sudo, choose --env or --folder, or use `brolga run`, which needs no installation."
        }
        _ => "",
    };
    format!("cannot {verb} {}: {error}{advice}", file.display())
}

pub fn install(args: Args) -> Result<ExitCode> {
    let (installation, folder) = (Installation::find()?, args.folder()?);
    let file = folder.join(VENDOR_FILE);
    let written = fs::create_dir_all(&folder).and_then(|()| installation.write_vendor_file(&folder));
    written.map_err(|error| explain("write", &file, &error))?;
    eprintln!("{} now names {}", file.display(), installation.driver.display());
    Ok(ExitCode::SUCCESS)
}

pub fn uninstall(args: Args) -> Result<ExitCode> {
    let file = args.folder()?.join(VENDOR_FILE);
    match fs::remove_file(&file) {
        Ok(()) => eprintln!("removed {}", file.display()),
        Err(error) if error.kind() == ErrorKind::NotFound => eprintln!("there is no {}", file.display()),
        Err(error) => return Err(explain("remove", &file, &error).into()),
    }
    Ok(ExitCode::SUCCESS)
}
