//! Names an address in this process.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Place {
    /// The program or library.
    pub file: PathBuf,
    pub offset: usize,
    pub symbol: Option<String>,
}

impl Place {
    /// `None` for memory that no file holds, such as a JIT compiler's code.
    pub fn of(address: usize) -> Option<Self> {
        // SAFETY: `Dl_info` is four pointers, and `dladdr` leaves its names null or terminated.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address as *const c_void, &mut info);
            let text = |name: *const c_char| (!name.is_null()).then(|| CStr::from_ptr(name));
            Some(Self {
                file: OsStr::from_bytes(text(info.dli_fname)?.to_bytes()).into(),
                offset: address.wrapping_sub(info.dli_fbase as usize),
                symbol: text(info.dli_sname).map(|name| name.to_string_lossy().into()),
            })
        }
    }
}
