//! Makes the Nth allocation or build of a process fail, so that error paths can be tested.

use std::collections::BTreeSet;
use std::env;
use std::num::NonZeroU64;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use brolga_layers::{Call, Object, Shape};
use cl_api::*;
use parking_lot::Mutex;

use crate::site::Site;
use crate::{callbacks, report};

const BUILD_LOG: &[u8] = b"error: this build was made to fail by BROLGA_FAIL_BUILD\n\0";

struct Countdown {
    variable: &'static str,
    chosen: OnceLock<Option<NonZeroU64>>,
    seen: AtomicU64,
}

static ALLOCATIONS: Countdown = Countdown::new("BROLGA_FAIL_ALLOCATION");
static BUILDS: Countdown = Countdown::new("BROLGA_FAIL_BUILD");

/// The programs whose last build was made to fail.
static FAILED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

impl Countdown {
    const fn new(variable: &'static str) -> Self {
        Self { variable, chosen: OnceLock::new(), seen: AtomicU64::new(0) }
    }

    /// Counts a call, and tells whether it is the one to fail.
    fn strikes(&self, call: &Call<'_>) -> bool {
        let chosen = self.chosen.get_or_init(|| {
            let text = env::var_os(self.variable).filter(|text| !text.is_empty())?;
            let chosen = text.to_string_lossy().trim().parse().ok();
            if chosen.is_none() {
                report::remark("warning", &format!("{} is {text:?}, but must be a number from 1", self.variable));
            }
            chosen
        });
        let number = self.seen.fetch_add(1, Ordering::Relaxed) + 1;
        let strikes = chosen.is_some_and(|chosen| chosen.get() == number);
        if strikes {
            report::remark("note", &format!("{}={number} fails {}", self.variable, Site::of(call)));
        }
        strikes
    }
}

/// Tells whether it has answered the call.
pub fn inject(call: &mut Call<'_>) -> bool {
    let (name, program) = (call.entry.name, call.get("program"));
    let makes_memory = call.entry.result == Some(Shape::Handle(Object::Memory)) && name != "clCreateSubBuffer";
    if (makes_memory || name == "clSVMAlloc") && ALLOCATIONS.strikes(call) {
        call.answer(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    } else if call.builds() && BUILDS.strikes(call) {
        fail_build(call, program);
    } else if name == "clGetProgramBuildInfo" && FAILED.lock().contains(&program) {
        match call.get("param_name") as u32 {
            CL_PROGRAM_BUILD_STATUS => call.reply(&CL_BUILD_ERROR.to_ne_bytes()),
            CL_PROGRAM_BUILD_LOG => call.reply(BUILD_LOG),
            _ => return false,
        }
    } else {
        if call.builds() || name == "clReleaseProgram" {
            FAILED.lock().remove(&program);
        }
        return false;
    }
    true
}

fn fail_build(call: &mut Call<'_>, program: u64) {
    match call.entry.name {
        "clLinkProgram" => return call.answer(CL_LINK_PROGRAM_FAILURE),
        "clCompileProgram" => call.answer(CL_COMPILE_PROGRAM_FAILURE),
        _ => call.answer(CL_BUILD_PROGRAM_FAILURE),
    }
    FAILED.lock().insert(program);
    if let function @ 1.. = call.get("pfn_notify") {
        // SAFETY: the application gave this function as the build's callback.
        unsafe { callbacks::notify(function, program, call.get("user_data")) };
    }
}
