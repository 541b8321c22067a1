//! Command queues, markers and barriers.

use super::prelude::*;

pub fn clCreateCommandQueue(
    context: Ref<Context>,
    device: Ref<Device>,
    flags: cl_command_queue_properties,
) -> Result<Arc<Queue>> {
    Queue::new(&context, &device, flags, Vec::new())
}

pub fn clCreateCommandQueueWithProperties(
    context: Ref<Context>,
    device: Ref<Device>,
    properties: Properties<cl_queue_properties>,
) -> Result<Arc<Queue>> {
    let [flags, size] = properties.values([CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into()], CL_INVALID_VALUE)?;
    let queue = Queue::new(&context, &device, flags.unwrap_or(0), properties.0)?;
    ensure!(size.is_none(), CL_INVALID_VALUE, "only a device-side queue has a size");
    Ok(queue)
}

pub fn clSetCommandQueueProperty(
    queue: Ref<Queue>,
    flags: cl_command_queue_properties,
    on: bool,
    before: Out<cl_command_queue_properties>,
) -> Result<()> {
    queue.set_flags(flags, on).map(|flags| before.set(flags))
}

pub fn clGetCommandQueueInfo(queue: Ref<Queue>, name: cl_command_queue_info, reply: Reply) -> Result<Replied> {
    match name {
        CL_QUEUE_CONTEXT => reply.value::<cl_context>(handle(&queue.context)),
        CL_QUEUE_DEVICE => reply.value::<cl_device_id>(handle(&queue.device)),
        CL_QUEUE_REFERENCE_COUNT => reply.value::<cl_uint>(queue.count()),
        CL_QUEUE_PROPERTIES => reply.value::<cl_command_queue_properties>(queue.flags()),
        CL_QUEUE_PROPERTIES_ARRAY => reply.slice::<cl_queue_properties>(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => reply.value::<cl_command_queue>(std::ptr::null_mut()),
        CL_QUEUE_SIZE => Err(error!(CL_INVALID_COMMAND_QUEUE, "only a device-side queue has a size")),
        _ => Err(unknown_query(name, "command queue")),
    }
}

pub fn clRetainCommandQueue(queue: Ref<Queue>) -> Result<()> {
    retain(queue)
}

pub fn clReleaseCommandQueue(queue: Ref<Queue>) -> Result<()> {
    queue.flush().and(release(queue))
}

pub fn clFlush(queue: Ref<Queue>) -> Result<()> {
    queue.flush()
}

pub fn clFinish(queue: Ref<Queue>) -> Result<()> {
    queue.finish()
}

pub fn clEnqueueMarkerWithWaitList(queue: Ref<Queue>, enqueue: Enqueue) -> Result<()> {
    enqueue.submit(&queue, Command::marker())
}

pub fn clEnqueueBarrierWithWaitList(queue: Ref<Queue>, enqueue: Enqueue) -> Result<()> {
    enqueue.submit(&queue, Command::barrier())
}

pub fn clEnqueueMarker(queue: Ref<Queue>, out: Out<cl_event>) -> Result<()> {
    ensure!(out.is_wanted(), CL_INVALID_VALUE, "the event pointer is null");
    if let Some(event) = queue.enqueue(Command::marker(), Request { wants_event: true, ..Request::default() })? {
        out.set(give(event));
    }
    Ok(())
}

pub fn clEnqueueBarrier(queue: Ref<Queue>) -> Result<()> {
    queue.enqueue(Command::barrier(), Request::default()).map(drop)
}

pub fn clEnqueueWaitForEvents(queue: Ref<Queue>, waits: List<Event>) -> Result<()> {
    ensure!(!waits.is_empty(), CL_INVALID_VALUE, "there is no event to wait for");
    queue.enqueue(Command::barrier(), Request { waits: &waits, ..Request::default() }).map(drop)
}
