//! What all memory objects share, and pipes.

use super::prelude::*;

pub(super) fn creation<'a>(
    context: &'a Arc<Context>,
    properties: Properties<cl_mem_properties>,
    flags: cl_mem_flags,
    host: Option<HostAddress>,
) -> Result<Creation<'a>> {
    properties.values([], CL_INVALID_PROPERTY)?;
    Ok(Creation { context, flags, properties: properties.0, host })
}

pub fn clGetMemObjectInfo(memory: Ref<Memory>, name: cl_mem_info, reply: Reply) -> Result<Replied> {
    let is_shared = |address| memory.context.shared_memory.find(address).is_some();
    match name {
        CL_MEM_TYPE => reply.value::<cl_mem_object_type>(memory.object_type()),
        CL_MEM_FLAGS => reply.value::<cl_mem_flags>(memory.flags),
        CL_MEM_SIZE => reply.value::<usize>(memory.size),
        CL_MEM_HOST_PTR => reply.value::<usize>(memory.host_address().unwrap_or(0)),
        CL_MEM_MAP_COUNT => reply.value(memory.map_count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => reply.value::<cl_uint>(memory.count()),
        CL_MEM_CONTEXT => reply.value::<cl_context>(handle(&memory.context)),
        CL_MEM_ASSOCIATED_MEMOBJECT => reply.value::<cl_mem>(handle_or_null(memory.parent().map(|(parent, _)| parent))),
        CL_MEM_OFFSET => reply.value::<usize>(memory.parent().map_or(0, |(_, offset)| offset)),
        CL_MEM_USES_SVM_POINTER => reply.flag(memory.host_address().is_some_and(is_shared)),
        CL_MEM_PROPERTIES => reply.slice::<cl_mem_properties>(&memory.properties),
        _ => Err(unknown_query(name, "memory object")),
    }
}

pub fn clSetMemObjectDestructorCallback(memory: Ref<Memory>, notify: ObjectNotify) -> Result<()> {
    memory.on_drop(notify.bind(handle(&memory)));
    Ok(())
}

pub fn clEnqueueUnmapMemObject(
    queue: Ref<Queue>,
    memory: Ref<Memory>,
    mapped: *mut c_void,
    enqueue: Enqueue,
) -> Result<()> {
    enqueue.with(false, |request| memory.unmap(&queue, mapped.addr(), request))
}

pub fn clEnqueueMigrateMemObjects(
    queue: Ref<Queue>,
    objects: List<Memory>,
    flags: cl_mem_migration_flags,
    enqueue: Enqueue,
) -> Result<()> {
    enqueue.submit(&queue, Command::migrate(&queue.context, &objects, flags)?)
}

pub fn clCreatePipe(
    context: Ref<Context>,
    flags: cl_mem_flags,
    packet_size: cl_uint,
    capacity: cl_uint,
    properties: Properties<cl_pipe_properties>,
) -> Result<Arc<Memory>> {
    ensure!(features::has("__opencl_c_pipes"), CL_INVALID_OPERATION, "the device has no pipes");
    properties.values([], CL_INVALID_VALUE)?;
    let properties = properties.0.into_iter().map(|word| word as cl_mem_properties).collect();
    Memory::pipe(Creation { context: &context, flags, properties, host: None }, packet_size, capacity)
}

pub fn clGetPipeInfo(pipe: Ref<Memory>, name: cl_pipe_info, reply: Reply) -> Result<Replied> {
    let Shape::Pipe { packet_size, capacity } = pipe.shape else {
        return Err(error!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe"));
    };
    match name {
        CL_PIPE_PACKET_SIZE => reply.value::<cl_uint>(packet_size),
        CL_PIPE_MAX_PACKETS => reply.value::<cl_uint>(capacity),
        CL_PIPE_PROPERTIES => reply.slice::<cl_mem_properties>(&pipe.properties),
        _ => Err(unknown_query(name, "pipe")),
    }
}
