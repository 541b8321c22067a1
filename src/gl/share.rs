//! A thread that holds a context in the application's share group, and so can reach its objects at any time.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, ThreadId};
use std::time::Duration;

use cl_api::*;

use super::api::{Gl, TIMEOUT_EXPIRED};
use super::window_system::GlContext;
use crate::{Error, Event, Result, process};

/// How often fences are looked at. Waiting on one would hold up the copies that may come before it.
const FENCE_POLL: Duration = Duration::from_micros(200);

enum Message {
    Run(Box<dyn FnOnce(&Gl) + Send>),
    Watch(usize, Arc<Event>),
    /// Destroy the context, and then drop this.
    Leave(Sender<()>),
}

pub(crate) struct Share {
    application: GlContext,
    gl: Arc<Gl>,
    messages: Sender<Message>,
    thread: ThreadId,
}

fn gone<T>(_: T) -> Error {
    error!(CL_OUT_OF_RESOURCES, "the thread that copies OpenGL's objects is not running")
}

impl Share {
    pub fn new(application: GlContext) -> Result<Self> {
        let gl = Arc::new(application.functions()?);
        let (functions, (messages, inbox), (report, started)) = (gl.clone(), mpsc::channel(), mpsc::channel());
        let body = move || {
            let joined = application.join();
            // The receiver waits below.
            let _ = report.send(joined.clone().map(|_| thread::current().id()));
            if let Ok(own) = joined {
                serve(own, &functions, &inbox);
            }
        };
        process::spawn("brolga-gl", process::allowed_cpus(), body).map_err(gone)?;
        Ok(Self { application, gl, messages, thread: started.recv().map_err(gone)?? })
    }

    /// Runs `job` with the context current, and waits.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce(&Gl) -> Result<T> + Send + 'static) -> Result<T> {
        let (report, result) = mpsc::channel();
        self.messages.send(Message::Run(Box::new(move |gl| drop(report.send(job(gl)))))).map_err(gone)?;
        result.recv().map_err(gone)?
    }

    /// Whether the calling thread has an OpenGL context, whose commands must keep their order with OpenCL's.
    pub fn is_in_use_here(&self) -> bool {
        self.application.is_in_use_here()
    }

    /// Waits for the OpenGL commands that the calling thread has issued.
    pub fn finish_here(&self) {
        if self.is_in_use_here() {
            // SAFETY: a context is current.
            unsafe { (self.gl.glFinish)() };
        }
    }

    /// Completes the event once the fence is signalled.
    pub fn watch(&self, fence: usize, event: Arc<Event>) -> Result<()> {
        // SAFETY: OpenGL checks a sync object before it uses one.
        let is_fence = self.run(move |gl| Ok(unsafe { (gl.glIsSync)(fence) } != 0))?;
        ensure!(is_fence, CL_INVALID_GL_OBJECT, "{fence:#x} is not a sync object of the share group");
        if self.is_in_use_here() {
            // SAFETY: a context is current. Unflushed, the fence might never be reached.
            unsafe { (self.gl.glFlush)() };
        }
        self.messages.send(Message::Watch(fence, event)).map_err(gone)
    }
}

fn serve(own: GlContext, gl: &Gl, inbox: &Receiver<Message>) {
    let mut fences: Vec<(usize, Arc<Event>)> = Vec::new();
    loop {
        match inbox.recv_timeout(if fences.is_empty() { Duration::MAX } else { FENCE_POLL }) {
            Ok(Message::Run(job)) => job(gl),
            Ok(Message::Watch(fence, event)) => fences.push((fence, event)),
            Ok(Message::Leave(_done)) => return own.leave(),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        // SAFETY: OpenGL checks a sync object before it uses one. One that has been deleted counts as signalled.
        let signalled =
            fences.extract_if(.., |(fence, _)| unsafe { (gl.glClientWaitSync)(*fence, 0, 0) } != TIMEOUT_EXPIRED);
        signalled.for_each(|(_, event)| event.finish(CL_COMPLETE));
    }
}

impl Drop for Share {
    /// Waits, since the application may close the display next. If it may have already, the context is left to it.
    fn drop(&mut self) {
        let (done, left) = mpsc::channel();
        if self.application.may_leave()
            && self.messages.send(Message::Leave(done)).is_ok()
            && thread::current().id() != self.thread
        {
            // Nothing is sent: the wait ends when the sender is dropped.
            let _ = left.recv();
        }
    }
}
