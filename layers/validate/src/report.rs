//! Prints findings, each once.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, process};

use brolga_layers::{Call, print};
use parking_lot::Mutex;

use crate::site::Site;

static SEEN: Mutex<BTreeSet<(&'static str, Site)>> = Mutex::new(BTreeSet::new());
static REPEATS: AtomicU64 = AtomicU64::new(0);

/// Reports a fault of this kind in a call, unless one has been reported from the same place.
pub fn error(call: &Call<'_>, kind: &'static str, details: impl FnOnce() -> String) {
    let site = Site::of(call);
    if SEEN.lock().insert((kind, site.clone())) {
        let text = format!("brolga validate: error: {kind}: {}\n  in {site}", details());
        print(&text);
        if let Some(folder) = env::var_os("BROLGA_REPORTS")
            && let Err(error) = keep(Path::new(&folder), &text)
        {
            remark("warning", &format!("cannot write to BROLGA_REPORTS, {}: {error}", folder.display()));
        }
    } else {
        REPEATS.fetch_add(1, Ordering::Relaxed);
    }
}

/// This is how `brolga run` learns of errors in any process, even one whose output is captured.
fn keep(folder: &Path, text: &str) -> io::Result<()> {
    let path = folder.join(format!("validate-{}.txt", process::id()));
    writeln!(File::options().append(true).create(true).open(path)?, "{text}")
}

pub fn remark(severity: &str, text: &str) {
    print(&format!("brolga validate: {severity}: {text}"));
}

pub fn finish() {
    let repeats = REPEATS.load(Ordering::Relaxed);
    if repeats > 0 {
        remark("note", &format!("repeats of the errors above, not shown: {repeats}"));
    }
}
