//! The thread that calls the application back, so that a callback which waits for a lock stops no kernel.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use cl_api::*;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::Result;
use crate::process::{self, PerProcess};

pub type Callback = Box<dyn FnOnce() + Send>;

/// How long a wait gives callbacks to return. It must be bounded: the waiter may hold a lock that they need.
const PATIENCE: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Caller {
    sender: OnceCell<Sender<Callback>>,
    thread: OnceLock<ThreadId>,
    posted: AtomicU64,
    returned: AtomicU64,
    /// The ordinal of the last callback that outlasted [`PATIENCE`].
    stuck: AtomicU64,
}

fn caller() -> &'static Arc<Caller> {
    static CALLER: PerProcess<Arc<Caller>> = PerProcess::new();
    CALLER.get(Arc::default)
}

fn sender() -> Result<&'static Sender<Callback>> {
    let caller = caller();
    caller.sender.get_or_try_init(|| {
        let (sender, receiver) = mpsc::channel::<Callback>();
        let serve = move || {
            caller.thread.get_or_init(|| thread::current().id());
            for callback in receiver {
                callback();
                caller.returned.fetch_add(1, Release);
            }
        };
        process::spawn_with_signals("brolga-callback", serve)
            .map_err(|error| error!(CL_OUT_OF_HOST_MEMORY, "cannot start the callback thread: {error}"))?;
        Ok(sender)
    })
}

/// Makes sure that [`post`] will work.
pub fn prepare() -> Result<()> {
    sender().map(drop)
}

pub fn post(callback: Callback) {
    match sender() {
        Ok(sender) => {
            caller().posted.fetch_add(1, Relaxed);
            sender.send(callback).expect("the callback thread never ends");
        }
        Err(error) => crate::settings::log(format_args!("a callback is lost: {error}")),
    }
}

/// Lets the callbacks that are due return. Bindings free a callback soon after waiting for its event.
pub fn settle() {
    let caller = caller();
    let (posted, returned) = (caller.posted.load(Relaxed), caller.returned.load(Acquire));
    if returned >= posted
        || caller.stuck.load(Relaxed) == returned + 1
        || caller.thread.get() == Some(&thread::current().id())
    {
        return;
    }
    let start = Instant::now();
    while caller.returned.load(Acquire) < posted {
        if start.elapsed() > PATIENCE {
            return caller.stuck.store(caller.returned.load(Acquire) + 1, Relaxed);
        }
        thread::yield_now();
    }
}

/// Callbacks that run, newest first, when their owner is dropped.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Callback>>);

impl Destructors {
    pub fn add(&self, callback: Callback) {
        self.0.lock().push(callback);
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        while let Some(callback) = self.0.get_mut().pop() {
            if rayon::current_thread_index().is_some() { post(callback) } else { callback() }
        }
    }
}
