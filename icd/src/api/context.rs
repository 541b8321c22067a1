//! Contexts.

use std::ffi::CString;

use super::prelude::*;

type ErrorNotify = Notify<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub fn clCreateContext(
    properties: Properties<cl_context_properties>,
    devices: List<Device>,
    notify: Option<ErrorNotify>,
) -> Result<Arc<Context>> {
    create(properties, || Ok(devices.to_vec()), notify)
}

pub fn clCreateContextFromType(
    properties: Properties<cl_context_properties>,
    types: cl_device_type,
    notify: Option<ErrorNotify>,
) -> Result<Arc<Context>> {
    create(properties, || Device::of_type(types), notify)
}

fn create(
    properties: Properties<cl_context_properties>,
    devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
    notify: Option<ErrorNotify>,
) -> Result<Arc<Context>> {
    let gl = check_properties(&properties)?;
    let context = Context::new(&devices()?, properties.0, notify.map(listener))?;
    gl.map_or(Ok(()), |gl| context.share_with(gl))?;
    Ok(context)
}

/// Gives the OpenGL context that they name.
pub(super) fn check_properties(properties: &Properties<cl_context_properties>) -> Result<Option<GlContext>> {
    let names =
        [CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC, CL_GL_CONTEXT_KHR, CL_EGL_DISPLAY_KHR, CL_GLX_DISPLAY_KHR];
    let [platform, sync, gl @ ..] = properties.values(names, CL_INVALID_PROPERTY)?;
    let is_ours = platform.is_none_or(|platform| platform as usize == handle(&PLATFORM).addr());
    ensure!(is_ours, CL_INVALID_PLATFORM, "CL_CONTEXT_PLATFORM names another platform");
    ensure!(matches!(sync, None | Some(0 | 1)), CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is not a cl_bool");
    let [context, egl, glx] = gl.map(|handle| handle.unwrap_or(0) as usize);
    if context | egl | glx == 0 {
        return Ok(None);
    }
    ensure!(sync.is_none(), CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC does not apply to OpenGL");
    // SAFETY: the application vouches for its display and its context.
    unsafe { GlContext::new(context, egl, glx) }.map(Some)
}

fn listener(notify: ErrorNotify) -> Arc<dyn Fn(&str) + Send + Sync> {
    Arc::new(move |text| {
        let text = CString::new(text).unwrap_or_default();
        // SAFETY: the application gave this function to be called so, on any thread.
        unsafe { (notify.function)(text.as_ptr(), std::ptr::null(), 0, notify.data()) }
    })
}

pub fn clGetContextInfo(context: Ref<Context>, name: cl_context_info, reply: Reply) -> Result<Replied> {
    match name {
        CL_CONTEXT_REFERENCE_COUNT => reply.value::<cl_uint>(context.count()),
        CL_CONTEXT_NUM_DEVICES => reply.value(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => reply.slice::<cl_device_id>(&handles(&context.devices)),
        CL_CONTEXT_PROPERTIES => reply.slice::<cl_context_properties>(&context.properties),
        _ => Err(unknown_query(name, "context")),
    }
}

pub fn clSetContextDestructorCallback(context: Ref<Context>, notify: ObjectNotify) -> Result<()> {
    context.on_drop(notify.bind(handle(&context)));
    Ok(())
}
