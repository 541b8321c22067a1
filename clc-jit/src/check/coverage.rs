//! Adds the lines that a program reaches to an lcov file.
//!
//! The format sums repeated records, so processes only ever append, and a line's count is the number of programs
//! that reached it. Nothing waits for the process to exit.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use clc_ir::{Module, SourceFile};
use parking_lot::Mutex;

use crate::settings::warn;

pub(super) struct Coverage {
    file: PathBuf,
    sources: Vec<PathBuf>,
    lines: Vec<(u16, u32)>,
    /// Set by the kernels.
    reached: Box<[AtomicU8]>,
    /// Indices of the lines not yet written as reached.
    pending: Mutex<Vec<usize>>,
}

impl Coverage {
    pub fn new(module: &Module, file: PathBuf) -> Self {
        let lines = clc_opt::check::lines(module);
        let sources = module.files.iter().map(|source| locate(source, &file)).collect();
        let (reached, all) = (lines.iter().map(|_| AtomicU8::new(0)).collect(), (0..lines.len()).collect::<Vec<_>>());
        let coverage = Self { file, sources, lines, reached, pending: Mutex::new(all.clone()) };
        coverage.append(&all, 0);
        coverage
    }

    /// The module must not run once this is dropped.
    pub fn instrument(&self, module: &mut Module) {
        clc_opt::check::add_coverage(module, &self.lines, self.reached.as_ptr() as u64);
    }

    pub fn flush(&self) {
        let mut pending = self.pending.lock();
        let new: Vec<usize> = pending.extract_if(.., |index| self.reached[*index].load(Relaxed) != 0).collect();
        self.append(&new, 1);
    }

    fn append(&self, indices: &[usize], count: u32) {
        if indices.is_empty() {
            return;
        }
        let mut text = String::new();
        for run in indices.chunk_by(|&a, &b| self.lines[a].0 == self.lines[b].0) {
            text += &format!("SF:{}\n", self.sources[usize::from(self.lines[run[0]].0)].display());
            text.extend(run.iter().map(|&index| format!("DA:{},{count}\n", self.lines[index].1)));
            text += "end_of_record\n";
        }
        let file = OpenOptions::new().create(true).append(true).open(&self.file);
        if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            warn(format_args!("BROLGA_COVERAGE: cannot write {}: {error}", self.file.display()));
        }
    }
}

/// The file that holds a source. One that was passed as a string is saved beside the coverage file.
fn locate(source: &SourceFile, coverage: &Path) -> PathBuf {
    let own = PathBuf::from(source.name.replace(char::is_control, "?"));
    let path = match source.text.as_ref().filter(|_| !own.is_file()) {
        Some(text) => {
            let copy = coverage
                .with_added_extension("sources")
                .join(format!("{}.cl", &blake3::hash(text.as_bytes()).to_hex()[..12]));
            save(&copy, text).unwrap_or_else(|error| {
                warn(format_args!("BROLGA_COVERAGE: cannot write {}: {error}", copy.display()))
            });
            copy
        }
        None => own,
    };
    path::absolute(&path).unwrap_or(path)
}

fn save(copy: &Path, text: &str) -> io::Result<()> {
    copy.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(copy, text)
}
