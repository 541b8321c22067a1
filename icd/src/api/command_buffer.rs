//! `cl_khr_command_buffer`.

use super::image::colour_words;
use super::kernel::range;
use super::prelude::*;

type Word = cl_properties;
type Handle = *mut c_void;

/// Calls `$callback!` as [`for_each_entry_point`] does, with this extension's functions.
macro_rules! for_each_command_buffer_function {
    ($callback:ident) => {
        for_each_command_buffer_function! { $callback:
            clCommandBarrierWithWaitListKHR();
            clCommandCopyBufferKHR(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize,);
            clCommandCopyBufferRectKHR(
                from: cl_mem, to: cl_mem, from_origin: *const usize, to_origin: *const usize, region: *const usize,
                from_row: usize, from_slice: usize, to_row: usize, to_slice: usize,
            );
            clCommandCopyBufferToImageKHR(
                from: cl_mem, to: cl_mem, offset: usize, origin: *const usize, region: *const usize,
            );
            clCommandCopyImageKHR(
                from: cl_mem, to: cl_mem, from_origin: *const usize, to_origin: *const usize, region: *const usize,
            );
            clCommandCopyImageToBufferKHR(
                from: cl_mem, to: cl_mem, origin: *const usize, region: *const usize, offset: usize,
            );
            clCommandFillBufferKHR(to: cl_mem, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize,);
            clCommandFillImageKHR(to: cl_mem, colour: *const c_void, origin: *const usize, region: *const usize,);
            clCommandNDRangeKernelKHR(
                kernel: cl_kernel, dimensions: cl_uint, offset: *const usize, global: *const usize, local: *const usize,
            );
            clCommandSVMMemcpyKHR(to: *mut c_void, from: *const c_void, size: usize,);
            clCommandSVMMemFillKHR(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize,);
        }
    };
    ($callback:ident: $($recorder:ident($($arg:ident: $type:ty,)*);)*) => {
        $callback! {
            fn clCreateCommandBufferKHR(
                count: cl_uint, queues: *const cl_command_queue, properties: *const cl_properties, status: *mut cl_int
            ) -> *mut c_void;
            fn clFinalizeCommandBufferKHR(buffer: *mut c_void) -> cl_int;
            fn clRetainCommandBufferKHR(buffer: *mut c_void) -> cl_int;
            fn clReleaseCommandBufferKHR(buffer: *mut c_void) -> cl_int;
            fn clEnqueueCommandBufferKHR(
                count: cl_uint, queues: *const cl_command_queue, buffer: *mut c_void,
                wait_count: cl_uint, waits: *const cl_event, event: *mut cl_event
            ) -> cl_int;
            fn clGetCommandBufferInfoKHR(
                buffer: *mut c_void, name: cl_uint, room: usize, value: *mut c_void, size: *mut usize
            ) -> cl_int;
            $(fn $recorder(
                buffer: *mut c_void, queue: cl_command_queue, properties: *const cl_properties, $($arg: $type,)*
                wait_count: cl_uint, waits: *const cl_uint, sync_point: *mut cl_uint, mutable: *mut *mut c_void
            ) -> cl_int;)*
        }
    };
}
pub(crate) use for_each_command_buffer_function;

/// The command buffer, queue and properties that start every recording call.
pub struct Recorder(Ref<CommandBuffer>);

impl<Rest> Param<(Handle, (Handle, (*const Word, Rest)))> for Recorder {
    type Rest = Rest;

    unsafe fn take((buffer, (queue, rest)): (Handle, (Handle, (*const Word, Rest)))) -> (Result<Self>, Rest) {
        // SAFETY: passed on from the caller.
        let (buffer, (properties, rest)) = unsafe { (Ref::new(buffer), Properties::take(rest)) };
        let check = || {
            let buffer = buffer?;
            ensure!(queue.is_null(), CL_INVALID_COMMAND_QUEUE, "a command takes its buffer's queue, so pass null");
            properties?.values([], CL_INVALID_VALUE)?;
            Ok(Self(buffer))
        };
        (check(), rest)
    }
}

/// The sync points to wait for, and where the command's own goes, which end every recording call.
pub struct SyncPoints(Vec<cl_uint>, Out<cl_uint>);

type SyncArgs<Rest> = (cl_uint, (*const cl_uint, (*mut cl_uint, (*mut Handle, Rest))));

impl<Rest> Param<SyncArgs<Rest>> for SyncPoints {
    type Rest = Rest;

    unsafe fn take((count, (waits, rest)): SyncArgs<Rest>) -> (Result<Self>, Rest) {
        // SAFETY: passed on from the caller.
        let (waits, (own, (mutable, rest))) = unsafe { (counted(waits, count as usize), Out::take(rest)) };
        let check = || {
            ensure!(mutable.is_null(), CL_INVALID_VALUE, "recorded commands cannot be changed, so they have no handle");
            let waits = waits.map_err(|error| Error { code: CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, ..error })?;
            Ok(Self(waits.to_vec(), own?))
        };
        (check(), rest)
    }
}

impl Recorder {
    fn record(&self, points: SyncPoints, command: impl FnOnce(&Context) -> Result<Command>) -> Result<()> {
        points.1.set(self.0.record(command(&self.0.queue.context)?, &points.0)?);
        Ok(())
    }
}

pub fn clCreateCommandBufferKHR(queues: List<Queue>, properties: Properties<Word>) -> Result<Arc<CommandBuffer>> {
    let [queue] = &*queues else { return Err(one_queue_only(&queues)) };
    let [flags] = properties.values([CL_COMMAND_BUFFER_FLAGS_KHR], CL_INVALID_VALUE)?;
    let flags = flags.unwrap_or(0);
    let of_other_extensions =
        CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR | CL_COMMAND_BUFFER_DEVICE_SIDE_SYNC_KHR;
    ensure!(flags & !of_other_extensions == 0, CL_INVALID_VALUE, "{flags:#x} are not command buffer flags");
    ensure!(flags == 0, CL_INVALID_PROPERTY, "the device does not support the command buffer flags {flags:#x}");
    CommandBuffer::new(queue, properties.0)
}

fn one_queue_only(queues: &[Arc<Queue>]) -> Error {
    error!(CL_INVALID_VALUE, "a command buffer has one queue, not {}", queues.len())
}

pub fn clFinalizeCommandBufferKHR(buffer: Ref<CommandBuffer>) -> Result<()> {
    buffer.finalise()
}

pub fn clEnqueueCommandBufferKHR(queues: List<Queue>, buffer: Ref<CommandBuffer>, enqueue: Enqueue) -> Result<()> {
    let queue = match &*queues {
        [] => &buffer.queue,
        [queue] => queue,
        _ => return Err(one_queue_only(&queues)),
    };
    enqueue.submit(queue, buffer.replay(queue)?)
}

pub fn clGetCommandBufferInfoKHR(buffer: Ref<CommandBuffer>, name: cl_uint, reply: Reply) -> Result<Replied> {
    match name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => reply.value::<cl_uint>(1),
        CL_COMMAND_BUFFER_QUEUES_KHR => reply.value::<cl_command_queue>(handle(&buffer.queue)),
        CL_COMMAND_BUFFER_CONTEXT_KHR => reply.value::<cl_context>(handle(&buffer.queue.context)),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => reply.value::<cl_uint>(buffer.count()),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => reply.slice::<Word>(&buffer.properties),
        CL_COMMAND_BUFFER_STATE_KHR if buffer.is_recording() => reply.value(CL_COMMAND_BUFFER_STATE_RECORDING_KHR),
        CL_COMMAND_BUFFER_STATE_KHR => reply.value(CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR),
        _ => Err(unknown_query(name, "command buffer")),
    }
}

pub fn clCommandBarrierWithWaitListKHR(recorder: Recorder, points: SyncPoints) -> Result<()> {
    recorder.record(points, |_| Ok(Command::barrier()))
}

pub fn clCommandCopyBufferKHR(
    recorder: Recorder,
    from: Ref<Memory>,
    to: Ref<Memory>,
    [from_offset, to_offset]: [usize; 2],
    size: usize,
    points: SyncPoints,
) -> Result<()> {
    recorder.record(points, |context| Command::copy_buffer(context, (&from, from_offset), (&to, to_offset), size))
}

pub fn clCommandCopyBufferRectKHR(
    recorder: Recorder,
    from: Ref<Memory>,
    to: Ref<Memory>,
    Rects { first, second, extent }: Rects,
    points: SyncPoints,
) -> Result<()> {
    recorder.record(points, |context| Command::copy_rect(context, (&from, first), (&to, second), extent))
}

pub fn clCommandCopyBufferToImageKHR(
    recorder: Recorder,
    buffer: Ref<Memory>,
    image: Ref<Memory>,
    offset: usize,
    origin: [usize; 3],
    region: [usize; 3],
    points: SyncPoints,
) -> Result<()> {
    let to = ImageBox { memory: &image, origin, region };
    recorder.record(points, |context| Command::copy_buffer_to_image(context, (&buffer, offset), to))
}

pub fn clCommandCopyImageKHR(
    recorder: Recorder,
    from: Ref<Memory>,
    to: Ref<Memory>,
    origin: [usize; 3],
    to_origin: [usize; 3],
    region: [usize; 3],
    points: SyncPoints,
) -> Result<()> {
    let from = ImageBox { memory: &from, origin, region };
    recorder.record(points, |context| Command::copy_image(context, from, (&to, to_origin)))
}

pub fn clCommandCopyImageToBufferKHR(
    recorder: Recorder,
    image: Ref<Memory>,
    buffer: Ref<Memory>,
    origin: [usize; 3],
    region: [usize; 3],
    offset: usize,
    points: SyncPoints,
) -> Result<()> {
    let from = ImageBox { memory: &image, origin, region };
    recorder.record(points, |context| Command::copy_image_to_buffer(context, from, (&buffer, offset)))
}

pub fn clCommandFillBufferKHR(
    recorder: Recorder,
    buffer: Ref<Memory>,
    pattern: Pattern,
    [offset, size]: [usize; 2],
    points: SyncPoints,
) -> Result<()> {
    recorder.record(points, |context| Command::fill_buffer(context, pattern.bytes(), (&buffer, offset), size))
}

pub fn clCommandFillImageKHR(
    recorder: Recorder,
    image: Ref<Memory>,
    colour: Array<c_void>,
    origin: [usize; 3],
    region: [usize; 3],
    points: SyncPoints,
) -> Result<()> {
    // SAFETY: the colour is the one given for this image.
    let colour = unsafe { colour_words(&image, colour) }?;
    recorder
        .record(points, |context| Command::fill_image(context, &colour, ImageBox { memory: &image, origin, region }))
}

pub fn clCommandNDRangeKernelKHR(
    recorder: Recorder,
    kernel: Ref<Kernel>,
    dimensions: cl_uint,
    offset: Array<usize>,
    global: Array<usize>,
    local: Array<usize>,
    points: SyncPoints,
) -> Result<()> {
    // SAFETY: the arrays have that many sizes.
    let range = unsafe { range(dimensions, [offset, global, local]) }?;
    recorder.record(points, |_| Command::launch(&recorder.0.queue, &kernel, &range))
}

pub fn clCommandSVMMemcpyKHR(
    recorder: Recorder,
    to: HostAddress,
    from: HostAddress,
    size: usize,
    points: SyncPoints,
) -> Result<()> {
    recorder.record(points, |context| Command::copy_shared(context, from, to, size))
}

pub fn clCommandSVMMemFillKHR(
    recorder: Recorder,
    to: HostAddress,
    pattern: Pattern,
    size: usize,
    points: SyncPoints,
) -> Result<()> {
    recorder.record(points, |context| Command::fill_shared(context, pattern.bytes(), to, size))
}
