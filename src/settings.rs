//! The environment variables that the runtime reads.

use std::fmt;
use std::io::Write;

use once_cell::sync::Lazy;

const MAX_THREADS: usize = 1024;

/// `BROLGA_LOG`: writes a line to standard error if the user asked for it.
pub fn log(message: fmt::Arguments<'_>) {
    static ENABLED: Lazy<bool> =
        Lazy::new(|| std::env::var_os("BROLGA_LOG").is_some_and(|on| !on.is_empty() && on != "0"));
    if *ENABLED {
        warn(message);
    }
}

pub(crate) fn warn(message: fmt::Arguments<'_>) {
    // A closed standard error is no reason to fail a call.
    let _ = std::io::stderr().write_all(format!("brolga: {message}\n").as_bytes());
}

/// `BROLGA_THREADS`.
pub(crate) fn threads() -> Option<usize> {
    let text = std::env::var_os("BROLGA_THREADS").filter(|text| !text.is_empty())?;
    let count = text.to_string_lossy().trim().parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    if count.is_none() {
        warn(format_args!("ignoring BROLGA_THREADS={text:?}: it must be a number from 1 to {MAX_THREADS}"));
    }
    count
}
