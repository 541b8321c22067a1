//! Events.

use super::prelude::*;

pub fn clCreateUserEvent(context: Ref<Context>) -> Result<Arc<Event>> {
    Ok(Event::user(&context))
}

pub fn clSetUserEventStatus(event: Ref<Event>, status: cl_int) -> Result<()> {
    // The thread that this wakes may release the application's last reference at once.
    Arc::clone(&event).set_user_status(status)
}

pub fn clWaitForEvents(events: List<Event>) -> Result<()> {
    Event::wait_all(&events)
}

pub fn clSetEventCallback(
    event: Ref<Event>,
    status: cl_int,
    notify: Notify<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
) -> Result<()> {
    // SAFETY: the application gave this function to be called so, on any thread.
    let callback = move |event: &_, status| unsafe { (notify.function)(handle(event), status, notify.data()) };
    // The callback may release the application's last reference before this call returns.
    Arc::clone(&event).on_status(status, callback)
}

pub fn clGetEventInfo(event: Ref<Event>, name: cl_event_info, reply: Reply) -> Result<Replied> {
    match name {
        CL_EVENT_COMMAND_QUEUE => reply.value::<cl_command_queue>(handle_or_null(event.queue())),
        CL_EVENT_CONTEXT => reply.value::<cl_context>(handle(event.context())),
        CL_EVENT_COMMAND_TYPE => reply.value::<cl_command_type>(event.command_type),
        CL_EVENT_COMMAND_EXECUTION_STATUS => reply.value::<cl_int>(event.poll()),
        CL_EVENT_REFERENCE_COUNT => reply.value::<cl_uint>(event.count()),
        _ => Err(unknown_query(name, "event")),
    }
}

pub fn clGetEventProfilingInfo(event: Ref<Event>, name: cl_profiling_info, reply: Reply) -> Result<Replied> {
    let moment = match name {
        CL_PROFILING_COMMAND_QUEUED => Moment::Queued,
        CL_PROFILING_COMMAND_SUBMIT => Moment::Submitted,
        CL_PROFILING_COMMAND_START => Moment::Started,
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => Moment::Ended,
        _ => return Err(unknown_query(name, "profiling")),
    };
    reply.value::<cl_ulong>(event.time(moment)?)
}
