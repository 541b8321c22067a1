//! Events, which are the nodes of the command graph.
//!
//! An event counts the events that it waits for and lists those that wait for it. Whichever thread finishes an event
//! hands its ready dependents to their devices, so no thread ever blocks on behalf of a command.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};
use std::thread::{self, Thread};

use cl_api::*;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::command::Action;
use crate::{Context, Header, Queue, Result, callbacks, host};

#[repr(C)]
pub struct Event {
    pub header: Header,
    pub command_type: cl_command_type,
    owner: Owner,
    /// Its place in its queue.
    serial: u64,
    /// Whether it waits for all that was queued before it.
    follows_all: bool,
    status: AtomicI32,
    /// By [`Moment`], if its queue was profiling.
    times: Option<[AtomicU64; 4]>,
    /// The unfinished events that it waits for, and one more until it is queued.
    blockers: AtomicUsize,
    /// Something that it waits for has failed.
    doomed: AtomicBool,
    links: Mutex<Links>,
}

enum Owner {
    Queue(Arc<Queue>),
    User(Arc<Context>),
}

#[derive(Clone, Copy)]
pub enum Moment {
    Queued,
    Submitted,
    Started,
    Ended,
}

type StatusCallback = Box<dyn FnOnce(&Arc<Event>, cl_int) + Send>;
type Events = SmallVec<[Arc<Event>; 1]>;

#[derive(Default)]
struct Links {
    action: Option<Box<Action>>,
    dependents: Events,
    /// Each with the status that it waits for.
    callbacks: Vec<(cl_int, StatusCallback)>,
    sleepers: Vec<Thread>,
}

impl Event {
    fn new(owner: Owner, command_type: cl_command_type, status: cl_int) -> Self {
        Self {
            header: Header::default(),
            command_type,
            owner,
            serial: 0,
            follows_all: false,
            status: status.into(),
            times: None,
            blockers: 1.into(),
            doomed: false.into(),
            links: Mutex::default(),
        }
    }

    pub fn user(context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self::new(Owner::User(context.clone()), CL_COMMAND_USER, CL_SUBMITTED))
    }

    /// An event that stays blocked until [`Event::unblock`].
    pub(crate) fn queued(
        queue: &Arc<Queue>,
        kind: cl_command_type,
        action: Action,
        serial: u64,
        follows_all: bool,
    ) -> Arc<Self> {
        let mut event = Self::new(Owner::Queue(queue.clone()), kind, CL_QUEUED);
        (event.serial, event.follows_all) = (serial, follows_all);
        event.times = queue.clock().map(|now| [now; 4].map(AtomicU64::new));
        event.links.get_mut().action = (!matches!(action, Action::None)).then(|| Box::new(action));
        Arc::new(event)
    }

    /// The event of a command that has already run, from `start` if it was timed.
    pub(crate) fn complete(queue: &Arc<Queue>, kind: cl_command_type, start: Option<u64>) -> Arc<Self> {
        let mut event = Self::new(Owner::Queue(queue.clone()), kind, CL_COMPLETE);
        event.times = start.map(|start| [start, start, start, host::now()].map(AtomicU64::new));
        Arc::new(event)
    }

    pub fn queue(&self) -> Option<&Arc<Queue>> {
        match &self.owner {
            Owner::Queue(queue) => Some(queue),
            Owner::User(_) => None,
        }
    }

    pub fn context(&self) -> &Arc<Context> {
        match &self.owner {
            Owner::Queue(queue) => &queue.context,
            Owner::User(context) => context,
        }
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Acquire)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    pub fn time(&self, moment: Moment) -> Result<u64> {
        let unavailable = |why| error!(CL_PROFILING_INFO_NOT_AVAILABLE, "{why}");
        let times = self.times.as_ref().ok_or_else(|| unavailable("the event is not from a profiling queue"))?;
        match self.status() {
            CL_COMPLETE => Ok(times[moment as usize].load(Relaxed)),
            _ => Err(unavailable("the command is not complete")),
        }
    }

    pub fn set_user_status(self: &Arc<Self>, status: cl_int) -> Result<()> {
        ensure!(self.queue().is_none(), CL_INVALID_EVENT, "the event is not a user event");
        ensure!(status <= CL_COMPLETE, CL_INVALID_VALUE, "the status {status} is neither CL_COMPLETE nor negative");
        ensure!(self.blockers.swap(0, Relaxed) == 1, CL_INVALID_OPERATION, "the event's status is already set");
        self.finish(status);
        Ok(())
    }

    /// Calls back, on the callback thread, once the event has reached `status` or failed.
    pub fn on_status(
        self: &Arc<Self>,
        status: cl_int,
        callback: impl FnOnce(&Arc<Event>, cl_int) + Send + 'static,
    ) -> Result<()> {
        let known = matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE);
        ensure!(known, CL_INVALID_VALUE, "a callback cannot wait for the status {status}");
        callbacks::prepare()?;
        let mut links = self.links.lock();
        links.callbacks.push((status, Box::new(callback)));
        self.post_callbacks(&mut links, self.status());
        Ok(())
    }

    /// Blocks until all have finished, and fails if any did.
    pub fn wait_all(events: &[Arc<Event>]) -> Result<()> {
        ensure!(!events.is_empty(), CL_INVALID_VALUE, "there is no event to wait for");
        events.iter().try_for_each(|event| events[0].context().owns(event.context(), "an event"))?;
        events.iter().for_each(|event| event.wait());
        callbacks::settle();
        events.iter().try_for_each(|event| event.check())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let status = self.status();
        ensure!(status >= 0, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event failed with status {status}");
        Ok(())
    }

    pub(crate) fn wait(&self) {
        match self.queue() {
            _ if self.is_finished() => {}
            Some(queue) => queue.device.executor().wait(self),
            None => self.sleep(),
        }
    }

    pub(crate) fn sleep(&self) {
        self.links.lock().sleepers.push(thread::current());
        while !self.is_finished() {
            thread::park();
        }
    }

    /// Whether this event surely cannot finish before `other` has.
    pub(crate) fn needs(&self, other: &Event) -> bool {
        let same_queue = self.queue().map(Arc::as_ptr) == other.queue().map(Arc::as_ptr);
        same_queue && (other.serial == self.serial || self.follows_all && other.serial < self.serial)
    }

    /// Makes this event wait for `earlier`, and fail if it does.
    pub(crate) fn follow(self: &Arc<Self>, earlier: &Event) {
        let mut links = earlier.links.lock();
        match earlier.status() {
            CL_COMPLETE => {}
            ..0 => self.doomed.store(true, Relaxed),
            _ => {
                self.blockers.fetch_add(1, Relaxed);
                links.dependents.push(self.clone());
            }
        }
    }

    pub(crate) fn unblock(self: &Arc<Self>) {
        release([self.clone()].into(), false);
    }

    pub(crate) fn start(self: &Arc<Self>) {
        self.advance(&mut self.links.lock(), CL_RUNNING);
    }

    pub(crate) fn finish(self: &Arc<Self>, status: cl_int) {
        release(self.end(status), status < 0);
    }

    /// Sets the final status and gives the events that waited for it.
    fn end(self: &Arc<Self>, status: cl_int) -> Events {
        let mut links = self.links.lock();
        self.advance(&mut links, status);
        links.sleepers.drain(..).for_each(|sleeper| sleeper.unpark());
        std::mem::take(&mut links.dependents)
    }

    fn advance(self: &Arc<Self>, links: &mut Links, status: cl_int) {
        if let Some(times) = &self.times {
            let (now, reached) = (host::now(), (CL_QUEUED - status.max(CL_COMPLETE)) as usize);
            let before = (CL_QUEUED - self.status()) as usize;
            times[before + 1..=reached].iter().for_each(|time| time.store(now, Relaxed));
        }
        // Posted first, so that whoever sees the new status can also wait for its callbacks.
        self.post_callbacks(links, status);
        self.status.store(status, Release);
    }

    fn post_callbacks(self: &Arc<Self>, links: &mut Links, status: cl_int) {
        for (awaited, callback) in links.callbacks.extract_if(.., |(awaited, _)| status <= *awaited) {
            let event = self.clone();
            callbacks::post(Box::new(move || {
                // The status is stored by the time that the lock is free.
                drop(event.links.lock());
                callback(&event, if status < 0 { status } else { awaited });
            }));
        }
    }

    /// Submits an event that waits for nothing more. Gives its status if that was all there was to do.
    fn submit(self: &Arc<Self>) -> Option<cl_int> {
        let mut links = self.links.lock();
        let action = links.action.take();
        if self.doomed.load(Relaxed) {
            // The action's memory objects may have destructors, which must run with no lock held.
            drop(links);
            return Some(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        }
        self.advance(&mut links, CL_SUBMITTED);
        drop(links);
        let Some((action, queue)) = action.zip(self.queue()) else { return Some(CL_COMPLETE) };
        let error = queue.device.executor().post(self.clone(), action).err()?;
        queue.context.report(&error);
        Some(error.code)
    }
}

/// Takes one blocker from each event. A loop, since a chain of markers or failures can be any length.
fn release(events: Events, failed: bool) {
    let mut ended: Vec<(Events, bool)> = Vec::new();
    let mut next = Some((events, failed));
    while let Some((events, failed)) = next {
        for event in events {
            if failed {
                event.doomed.store(true, Relaxed);
            }
            if event.blockers.fetch_sub(1, AcqRel) == 1
                && let Some(status) = event.submit()
            {
                ended.push((event.end(status), status < 0));
            }
        }
        next = ended.pop();
    }
}

impl Drop for Event {
    /// Nothing can set a user event that is gone, so the commands that wait for it fail and free what they hold.
    fn drop(&mut self) {
        let dependents = &mut self.links.get_mut().dependents;
        if !dependents.is_empty() {
            release(std::mem::take(dependents), true);
        }
    }
}
