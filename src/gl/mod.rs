//! Sharing with OpenGL, by copying: a memory object mirrors the OpenGL one, acquiring copies in and releasing back.

mod api;
mod formats;
mod objects;
mod share;
mod window_system;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cl_api::*;
pub use objects::GlObject;
use objects::{Direction, Layout};
pub(crate) use share::Share;
pub use window_system::GlContext;

use crate::{Command, Context, Creation, Event, ImageRequest, Memory, Queue, Request, Result};

/// What ties a memory object to OpenGL's.
pub(crate) struct Mirror {
    object: GlObject,
    layout: Layout,
    is_acquired: AtomicBool,
}

impl Context {
    /// Called once, before the application has the context.
    pub fn share_with(&self, application: GlContext) -> Result<()> {
        ensure!(self.sessions.is_empty(), CL_INVALID_OPERATION, "a vendor's device cannot share with OpenGL");
        self.gl.get_or_try_init(|| Share::new(application)).map(drop)
    }

    fn share(&self) -> Result<&Share> {
        self.gl.get().ok_or_else(|| error!(CL_INVALID_CONTEXT, "the context was not made from an OpenGL context"))
    }
}

impl Memory {
    pub fn from_gl(context: &Arc<Context>, flags: cl_mem_flags, object: GlObject) -> Result<Arc<Self>> {
        let share = context.share()?;
        let is_access = matches!(flags, 0 | CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY);
        ensure!(is_access, CL_INVALID_VALUE, "an object shared with OpenGL cannot have the flags {flags:#x}");
        let (_, kind) = object.kinds()?;
        // The object may have been made so recently that no other context can see it yet.
        share.finish_here();
        let layout = share.run(move |gl| gl.layout(object))?;
        let creation = || Creation { context, flags, properties: Vec::new(), host: None };
        let memory = match layout {
            Layout::Bytes(size) => Self::buffer(creation(), size)?,
            Layout::Image(pixels, sizes) => {
                let [width, height, depth] = sizes.map(|size| size as usize);
                let layers = if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth };
                let store = (kind == CL_MEM_OBJECT_IMAGE1D_BUFFER)
                    .then(|| Self::buffer(creation(), width * pixels.image.pixel_size()?))
                    .transpose()?;
                let request =
                    ImageRequest { kind, width, height, depth, layers, pitches: [0; 2], parent: store.as_ref() };
                Self::image(creation(), pixels.image, request)?
            }
        };
        memory.gl.get_or_init(|| Mirror { object, layout, is_acquired: false.into() }.into());
        Ok(memory)
    }

    fn mirror(&self) -> Result<&Mirror> {
        let mirror = self.gl.get().map(Box::as_ref);
        mirror.ok_or_else(|| error!(CL_INVALID_GL_OBJECT, "the memory object was not made from an OpenGL object"))
    }

    pub fn gl_object(&self) -> Result<GlObject> {
        Ok(self.mirror()?.object)
    }

    /// Releasing what is not acquired copies nothing, since it would overwrite newer contents. So does acquiring twice.
    fn exchange_with_gl(&self, direction: Direction) -> Result<()> {
        let (&Mirror { object, layout, ref is_acquired }, address) = (self.mirror()?, self.address());
        let acquires = direction == Direction::FromGl;
        if is_acquired.swap(acquires, Relaxed) == acquires {
            return Ok(());
        }
        // SAFETY: this object was made with that layout, and outlives `run`. Its commands are ordered around this one.
        let copied = self.context.share()?.run(move |gl| unsafe { gl.copy(object, layout, address, direction) });
        copied.inspect_err(|_| is_acquired.store(false, Relaxed))
    }
}

impl Queue {
    /// `kind` is the command type of an acquire or of a release.
    pub fn exchange_with_gl(
        self: &Arc<Self>,
        kind: cl_command_type,
        objects: &[Arc<Memory>],
        mut request: Request<'_>,
    ) -> Result<Option<Arc<Event>>> {
        let share = self.context.share()?;
        for memory in objects {
            self.context.owns(&memory.context, "a memory object")?;
            memory.mirror()?;
        }
        if objects.is_empty() {
            return self.enqueue(Command::ordering(kind), request);
        }
        let direction = if kind == CL_COMMAND_ACQUIRE_GL_OBJECTS { Direction::FromGl } else { Direction::ToGl };
        match direction {
            Direction::FromGl => share.finish_here(),
            // The thread's next OpenGL command must see the result, and nothing can make that command wait.
            Direction::ToGl => request.blocking = share.is_in_use_here(),
        }
        let used = objects.to_vec();
        let copy = move || {
            for memory in &used {
                memory.exchange_with_gl(direction).unwrap_or_else(|error| memory.context.report(&error));
            }
        };
        self.enqueue(Command::call(kind, Vec::new(), copy), request)
    }
}

impl Event {
    pub fn from_gl_fence(context: &Arc<Context>, fence: usize) -> Result<Arc<Self>> {
        let event = Self::outside_queues(context, CL_COMMAND_GL_FENCE_SYNC_OBJECT_KHR);
        context.share()?.watch(fence, event.clone())?;
        Ok(event)
    }
}
