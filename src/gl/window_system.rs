//! Makes a context in the application's share group, through EGL or GLX. Their libraries are opened on first use.

// The functions keep their C names.
#![allow(non_snake_case)]

use std::ffi::CStr;
use std::ptr::NonNull;
use std::slice;

use cl_api::*;
use libloading::Library;
use once_cell::sync::OnceCell;

use super::api::{Gl, functions};
use crate::{Error, Result};

const EGL_NONE: i32 = 0x3038;
const EGL_CONFIG_ID: i32 = 0x3028;
const EGL_CONTEXT_CLIENT_TYPE: i32 = 0x3097;
const EGL_OPENGL_API: i32 = 0x30A2;
const GLX_SCREEN: i32 = 0x800C;
const GLX_FBCONFIG_ID: i32 = 0x8013;
const GLX_CONTEXT_MAJOR_VERSION: i32 = 0x2091;

functions!(Egl {
    eglGetProcAddress(*const c_char) -> usize;
    eglGetCurrentDisplay() -> usize;
    eglQueryContext(usize, usize, i32, *mut i32) -> u32;
    eglChooseConfig(usize, *const i32, *mut usize, i32, *mut i32) -> u32;
    eglBindAPI(i32) -> u32;
    eglCreateContext(usize, usize, usize, *const i32) -> usize;
    eglMakeCurrent(usize, usize, usize, usize) -> u32;
    eglDestroyContext(usize, usize) -> u32;
    eglReleaseThread() -> u32;
});

functions!(Glx {
    glXGetProcAddressARB(*const c_char) -> usize;
    glXGetCurrentDisplay() -> usize;
    glXQueryContext(usize, usize, i32, *mut i32) -> i32;
    glXGetFBConfigs(usize, i32, *mut i32) -> *mut usize;
    glXGetFBConfigAttrib(usize, usize, i32, *mut i32) -> i32;
    glXCreateContextAttribsARB(usize, usize, usize, i32, *const i32) -> usize;
    glXMakeContextCurrent(usize, usize, usize, usize) -> i32;
    glXDestroyContext(usize, usize);
    XFree(*mut usize) -> i32;
});

/// An OpenGL context of the application's, and its display.
#[derive(Clone, Copy)]
pub struct GlContext {
    system: System,
    display: usize,
    context: usize,
}

#[derive(Clone, Copy)]
enum System {
    Egl(&'static Egl),
    Glx(&'static Glx),
}

/// Opens a library for good, and gives a way to find its functions, or else to ask `lookup` for them.
fn open(file: &str, lookup: &CStr) -> Result<impl Fn(&CStr) -> usize> {
    // SAFETY: the application has loaded the same library.
    let library = unsafe { Library::new(file) }.map_err(|error| error!(CL_INVALID_OPERATION, "{file}: {error}"))?;
    let library: &'static Library = Box::leak(library.into());
    // SAFETY: a symbol is only taken as an address, and `lookup` names a function from a name to an address.
    Ok(move |name: &CStr| unsafe {
        let ask =
            |_| library.get::<unsafe extern "C" fn(*const c_char) -> usize>(lookup).map(|find| find(name.as_ptr()));
        library.get::<usize>(name).map(|address| *address).or_else(ask).unwrap_or(0)
    })
}

fn refused(reason: &str) -> Error {
    error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "{reason}")
}

impl GlContext {
    /// # Safety
    /// A GLX display and context are valid until the last OpenCL command that uses them. EGL checks its own.
    pub unsafe fn new(context: usize, egl_display: usize, glx_display: usize) -> Result<Self> {
        static EGL: OnceCell<Egl> = OnceCell::new();
        static GLX: OnceCell<Glx> = OnceCell::new();
        // SAFETY: `open` finds functions by name, and they stay loaded.
        let system = unsafe {
            match (egl_display, glx_display) {
                (0, 0) => return Err(refused("an OpenGL context needs its EGL or GLX display")),
                (_, 0) => System::Egl(EGL.get_or_try_init(|| Egl::new(open("libEGL.so.1", c"eglGetProcAddress")?))?),
                (0, _) => System::Glx(GLX.get_or_try_init(|| Glx::new(open("libGL.so.1", c"glXGetProcAddressARB")?))?),
                _ => return Err(error!(CL_INVALID_OPERATION, "both an EGL and a GLX display are given")),
            }
        };
        let this = Self { system, display: egl_display | glx_display, context };
        match system {
            _ if context == 0 => Err(refused("a display is given without an OpenGL context")),
            System::Egl(_) if this.query(EGL_CONTEXT_CLIENT_TYPE) != EGL_OPENGL_API => {
                Err(refused("that is no desktop OpenGL context of that EGL display; OpenGL ES is not supported"))
            }
            _ => Ok(this),
        }
    }

    /// Zero if there is no answer.
    fn query(&self, name: i32) -> i32 {
        let mut value = 0;
        // SAFETY: `new` requires the handles to be fit to pass.
        unsafe {
            match self.system {
                System::Egl(egl) => _ = (egl.eglQueryContext)(self.display, self.context, name, &mut value),
                System::Glx(glx) => _ = (glx.glXQueryContext)(self.display, self.context, name, &mut value),
            }
        }
        value
    }

    pub(super) fn functions(&self) -> Result<Gl> {
        // SAFETY: both give functions by name, which work in any context.
        unsafe {
            match self.system {
                System::Egl(egl) => Gl::new(|name| (egl.eglGetProcAddress)(name.as_ptr())),
                System::Glx(glx) => Gl::new(|name| (glx.glXGetProcAddressARB)(name.as_ptr())),
            }
        }
    }

    /// Whether this thread has a current context on the display.
    pub(super) fn is_in_use_here(&self) -> bool {
        // SAFETY: neither has preconditions.
        self.display
            == unsafe {
                match self.system {
                    System::Egl(egl) => (egl.eglGetCurrentDisplay)(),
                    System::Glx(glx) => (glx.glXGetCurrentDisplay)(),
                }
            }
    }

    /// Whether `leave` is sure to be harmless. Xlib crashes on a display that the application has closed.
    pub(super) fn may_leave(&self) -> bool {
        matches!(self.system, System::Egl(_)) || self.is_in_use_here()
    }

    /// The context's configuration, or any if it was made from a visual.
    fn glx_config(&self, glx: &Glx) -> Option<usize> {
        let (wanted, mut count) = (self.query(GLX_FBCONFIG_ID), 0);
        // SAFETY: `new` requires the display to be valid. The list has `count` entries, which outlive it.
        unsafe {
            let list = NonNull::new((glx.glXGetFBConfigs)(self.display, self.query(GLX_SCREEN), &mut count))?.as_ptr();
            let config = slice::from_raw_parts(list, count as usize).iter().copied().min_by_key(|&config| {
                let mut id = 0;
                (glx.glXGetFBConfigAttrib)(self.display, config, GLX_FBCONFIG_ID, &mut id);
                id != wanted
            });
            (glx.XFree)(list);
            config
        }
    }

    /// Makes another context in the share group, current on this thread and with nothing to draw on.
    pub(super) fn join(&self) -> Result<Self> {
        let (display, mut count) = (self.display, 0);
        // SAFETY: `new` requires the handles to be fit to pass, and each list of attributes is terminated.
        let (context, is_current) = unsafe {
            match self.system {
                System::Egl(egl) => {
                    // A context without a configuration has none with its id, and its partner needs none.
                    let (wanted, mut config) = ([EGL_CONFIG_ID, self.query(EGL_CONFIG_ID), EGL_NONE], 0);
                    (egl.eglChooseConfig)(display, wanted.as_ptr(), &mut config, 1, &mut count);
                    (egl.eglBindAPI)(EGL_OPENGL_API);
                    let context = (egl.eglCreateContext)(display, config, self.context, &EGL_NONE);
                    (context, context != 0 && (egl.eglMakeCurrent)(display, 0, 0, context) != 0)
                }
                System::Glx(glx) => {
                    let config = self.glx_config(glx).ok_or_else(|| refused("the screen has no GLX configuration"))?;
                    // From 3.0, a context needs no drawable.
                    let version = [GLX_CONTEXT_MAJOR_VERSION, 3, 0];
                    let context = (glx.glXCreateContextAttribsARB)(display, config, self.context, 1, version.as_ptr());
                    (context, context != 0 && (glx.glXMakeContextCurrent)(display, 0, 0, context) != 0)
                }
            }
        };
        let joined = Self { context, ..*self };
        if !is_current && context != 0 {
            joined.leave();
        }
        is_current.then_some(joined).ok_or_else(|| refused("cannot make a second context in the share group"))
    }

    /// Destroys a context that `join` made on this thread.
    pub(super) fn leave(self) {
        // SAFETY: the context is this thread's own, and the caller has asked `may_leave` or just made it.
        unsafe {
            match self.system {
                System::Egl(egl) => {
                    (egl.eglMakeCurrent)(self.display, 0, 0, 0);
                    (egl.eglDestroyContext)(self.display, self.context);
                    (egl.eglReleaseThread)();
                }
                System::Glx(glx) => {
                    (glx.glXMakeContextCurrent)(self.display, 0, 0, 0);
                    (glx.glXDestroyContext)(self.display, self.context);
                }
            }
        }
    }
}
