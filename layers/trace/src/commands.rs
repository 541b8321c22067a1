//! Finds out when commands ran, from their events' time stamps.
//!
//! Events are polled during the application's own calls. A callback could come after the process has begun to exit.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::Range;

use brolga_layers::{Call, Object, Shape, next, query, query_text};
use cl_api::*;
use parking_lot::Mutex;
use serde_json::Map;

use crate::profiling;
use crate::timeline::{self, Span, Track};

/// An event that the layer holds a reference to.
pub struct Event(u64);

impl Event {
    fn time(&self, name: cl_profiling_info) -> Option<i64> {
        // SAFETY: the reference keeps the event alive.
        unsafe { query(next().clGetEventProfilingInfo, self.0, name) }
    }

    fn is_over(&self) -> bool {
        // SAFETY: the reference keeps the event alive.
        let status = unsafe { query::<cl_int>(next().clGetEventInfo, self.0, CL_EVENT_COMMAND_EXECUTION_STATUS) };
        status.is_none_or(|status| status <= CL_COMPLETE)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the reference is the layer's own.
        next().clReleaseEvent.map(|release| unsafe { release(self.0 as cl_event) });
    }
}

struct Command {
    event: Event,
    name: String,
    /// When the call that enqueued it ran.
    enqueued: Range<i64>,
}

/// The commands of each queue, oldest first. The driver is never called with this locked: it may run callbacks.
static PENDING: Mutex<BTreeMap<u64, VecDeque<Command>>> = Mutex::new(BTreeMap::new());

/// What to add to each queue's time stamps to get the host's.
static CLOCK_OFFSETS: Mutex<BTreeMap<u64, i64>> = Mutex::new(BTreeMap::new());

/// With more than this pending, every enqueue polls.
const BACKLOG: usize = 64;

/// Forwards any call, and gives the event of the command that it enqueued.
pub fn forward(call: &mut Call<'_>) -> Option<Event> {
    let has_event = call.entry.parameters.iter().any(|parameter| parameter.shape == Shape::NewHandles(Object::Event));
    if !has_event || call.entry.name == "clEnqueueMarker" {
        profiling::forward(call);
        return None;
    }
    let (given, mut own) = (call.get("event"), 0u64);
    let place = if given == 0 { &raw mut own } else { given as *mut u64 };
    // SAFETY: the place is writable, holds an event if the call succeeds, and is not used after this block.
    unsafe {
        call.set("event", place as u64);
        call.forward();
        call.set("event", given);
        let event = call.succeeded().then(|| place.read())?;
        (given == 0 || next().clRetainEvent?(event as cl_event) == CL_SUCCESS).then(|| Event(event))
    }
}

pub fn watch(call: &Call<'_>, event: Event, enqueued: Range<i64>) {
    let kernel = Some(call.get("kernel")).filter(|&kernel| kernel != 0);
    // SAFETY: the driver has just accepted the kernel.
    let name = kernel.and_then(|kernel| unsafe { query_text(next().clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME) });
    let name = name.unwrap_or_else(|| call.entry.name.trim_start_matches("clEnqueue").into());
    PENDING.lock().entry(call.get("command_queue")).or_default().push_back(Command { event, name, enqueued });
}

/// Records the commands that are over, after any call from which the application may have learnt that they are.
pub fn collect(call: &Call<'_>) {
    let informs = ["clGetEventInfo", "clReleaseEvent", "clReleaseCommandQueue", "clReleaseContext"];
    let is_due = call.waits() || informs.contains(&call.entry.name);
    let mut taken = {
        let mut pending = PENDING.lock();
        if !is_due && pending.get(&call.get("command_queue")).is_none_or(|commands| commands.len() < BACKLOG) {
            return;
        }
        mem::take(&mut *pending)
    };
    for (&queue, commands) in &mut taken {
        while let Some(command) = commands.pop_front_if(|command| command.event.is_over()) {
            record(queue, &command);
        }
    }
    let mut pending = PENDING.lock();
    for (queue, mut commands) in taken.into_iter().filter(|(_, commands)| !commands.is_empty()) {
        let newer = pending.entry(queue).or_default();
        commands.append(newer);
        *newer = commands;
    }
}

/// A command that failed has no time stamps.
fn record(queue: u64, command: &Command) {
    let names = [CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END];
    let [Some(queued), Some(start), Some(end)] = names.map(|name| command.event.time(name)) else { return };
    // The command was queued at some time during its call. The offset moves only when that forces it to.
    let (earliest, latest) = (command.enqueued.start.wrapping_sub(queued), command.enqueued.end.wrapping_sub(queued));
    let offset = *CLOCK_OFFSETS
        .lock()
        .entry(queue)
        .and_modify(|offset| *offset = (*offset).max(earliest).min(latest))
        .or_insert(earliest);
    timeline::record(Span {
        name: &command.name,
        category: "command",
        track: Track::Queue(queue),
        start: start.wrapping_add(offset),
        end: end.max(start).wrapping_add(offset),
        details: Map::from_iter([("waited_ns".into(), start.wrapping_sub(queued).into())]),
    });
}
