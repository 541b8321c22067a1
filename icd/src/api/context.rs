//! Contexts.

use std::ffi::CString;

use super::prelude::*;

type ErrorNotify = Notify<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub fn clCreateContext(
    properties: Properties<cl_context_properties>,
    devices: List<Device>,
    notify: Option<ErrorNotify>,
) -> Result<Arc<Context>> {
    check_properties(&properties)?;
    Context::new(&devices, properties.0, notify.map(listener))
}

pub fn clCreateContextFromType(
    properties: Properties<cl_context_properties>,
    types: cl_device_type,
    notify: Option<ErrorNotify>,
) -> Result<Arc<Context>> {
    check_properties(&properties)?;
    Context::new(&Device::of_type(types)?, properties.0, notify.map(listener))
}

fn check_properties(properties: &Properties<cl_context_properties>) -> Result<()> {
    let [platform, sync] =
        properties.values([CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC], CL_INVALID_PROPERTY)?;
    let is_ours = platform.is_none_or(|platform| platform as usize == handle(&PLATFORM).addr());
    ensure!(is_ours, CL_INVALID_PLATFORM, "CL_CONTEXT_PLATFORM names another platform");
    ensure!(matches!(sync, None | Some(0 | 1)), CL_INVALID_PROPERTY, "CL_CONTEXT_INTEROP_USER_SYNC is not a cl_bool");
    Ok(())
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
