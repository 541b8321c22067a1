//! Where in the application a call was made.

use std::fmt;

use brolga_layers::{Call, Place};

/// Deep enough for this layer's own frames, another layer's and the loader's.
const DEPTH: usize = 32;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    function: &'static str,
    /// Return addresses, innermost first. They are named only for a report.
    frames: Box<[usize]>,
}

impl Site {
    pub fn of(call: &Call<'_>) -> Self {
        let mut frames = [0usize; DEPTH];
        // SAFETY: there is room for `DEPTH` addresses.
        let depth = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), DEPTH as i32) };
        Self { function: call.entry.name, frames: frames[..depth as usize].into() }
    }
}

/// The call, and the first frame outside the layers and the loader, in a form that `addr2line` takes.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plumbing = |place: &Place| {
            let name = place.file.file_name().unwrap_or_default().to_string_lossy();
            ["libbrolga_validate", "libbrolga_trace", "libOpenCL"].iter().any(|prefix| name.starts_with(prefix))
        };
        // One before a return address is within the call.
        let mut places = self.frames.iter().map_while(|&address| Place::of(address - 1));
        f.write_str(self.function)?;
        if let Some(place) = places.find(|place| !is_plumbing(place)) {
            write!(f, " at {}+{:#x}", place.file.display(), place.offset)?;
            if let Some(symbol) = place.symbol {
                write!(f, " ({})", symbol.escape_debug())?;
            }
        }
        Ok(())
    }
}
