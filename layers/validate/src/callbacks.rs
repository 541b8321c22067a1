//! Stands between the driver and the application's callbacks, to know when one is running.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use brolga_layers::{Call, Handle, Object};
use cl_api::*;
use parking_lot::Mutex;

use crate::{objects, report};

#[derive(Clone, Copy)]
struct Callback {
    function: u64,
    data: u64,
    /// The call that registered it.
    registrar: &'static str,
}

/// The driver is given a key and not a pointer, so a callback that it repeats does no harm.
static REGISTERED: Mutex<BTreeMap<u64, Callback>> = Mutex::new(BTreeMap::new());
static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The registrar of the callback that this thread is in, if that is one that must not block.
    static RUNNING: Cell<Option<&'static str>> = const { Cell::new(None) };
    static EVENT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Whether this thread is in a callback of this event, which the driver keeps alive until it returns.
pub fn is_subject((object, address): Handle) -> bool {
    object == Object::Event && EVENT.get() == Some(address)
}

pub fn check(call: &Call<'_>) -> Result<(), cl_int> {
    let Some(registrar) = RUNNING.get() else { return Ok(()) };
    let is_expensive = ["clCreateContext", "clCreateCommandQueue"].iter().any(|name| call.entry.name.starts_with(name));
    if call.waits() || is_expensive || (call.builds() && call.get("pfn_notify") == 0) {
        report::error(call, "blocking call in a callback", || format!("the callback was given to {registrar}"));
        return Err(CL_INVALID_OPERATION);
    }
    Ok(())
}

/// Forwards any call.
pub fn forward(call: &mut Call<'_>) {
    let stand_in = match call.entry.name {
        _ if call.get("pfn_notify") == 0 => return call.forward(),
        "clSetEventCallback" => on_event as *const (),
        "clSetMemObjectDestructorCallback" | "clSetContextDestructorCallback" => on_destruction as *const (),
        _ if call.builds() => on_build as *const (),
        _ => return call.forward(),
    };
    let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
    let callback =
        Callback { function: call.get("pfn_notify"), data: call.get("user_data"), registrar: call.entry.name };
    REGISTERED.lock().insert(key, callback);
    // SAFETY: the stand-in has the signature of this entry point's callback.
    unsafe {
        call.set("pfn_notify", stand_in as u64);
        call.set("user_data", key);
    }
    call.forward();
    if !call.succeeded() && !call.builds() {
        REGISTERED.lock().remove(&key);
    }
}

fn run_once(key: u64, invoke: impl FnOnce(Callback)) {
    let Some(callback) = REGISTERED.lock().remove(&key) else { return };
    let outer = RUNNING.replace(Some(callback.registrar));
    invoke(callback);
    RUNNING.set(outer);
}

/// # Safety
/// `function` is a callback of the application's that takes a handle and its data.
pub unsafe fn notify(function: u64, handle: u64, data: u64) {
    // SAFETY: the caller's promise.
    unsafe { mem::transmute::<u64, unsafe extern "C" fn(u64, u64)>(function)(handle, data) }
}

extern "C" fn on_event(event: u64, status: cl_int, key: u64) {
    let outer = EVENT.replace(Some(event));
    // SAFETY: the application gave this function to `clSetEventCallback`.
    run_once(key, |callback| unsafe {
        mem::transmute::<u64, unsafe extern "C" fn(u64, cl_int, u64)>(callback.function)(event, status, callback.data);
    });
    EVENT.set(outer);
}

extern "C" fn on_destruction(object: u64, key: u64) {
    // SAFETY: the application gave this function as a destructor callback.
    run_once(key, |callback| unsafe { notify(callback.function, object, callback.data) });
}

/// May block, and may come once for each device.
extern "C" fn on_build(program: u64, key: u64) {
    let Some(callback) = REGISTERED.lock().get(&key).copied() else { return };
    objects::lend((Object::Program, program));
    // SAFETY: the application gave this function as a build's callback.
    unsafe { notify(callback.function, program, callback.data) };
}
