//! libclFFT.so.2: the life of a plan, and running it.

mod accessors;
mod plan;

use std::ffi::{CStr, c_int};
use std::slice;
use std::sync::atomic::Ordering;

use brolga_fft::{Buffer, Callback, Context, Direction, Event, Execution, Queue};
use cl_api::*;
use plan::{BUGCHECK, DUMP_PROGRAMS, INVALID_PLAN, NOT_IMPLEMENTED, Plan, Settings, from_engine, from_opencl};

use crate::boundary::{self, Handles, Out, Result, Status, failure, place, require};

type Handle = usize;

static PLANS: Handles<Plan> = Handles::new("plan", 1, INVALID_PLAN);

/// The release of clFFT whose interface this is.
const VERSION: [cl_uint; 3] = [2, 12, 2];

#[repr(C)]
struct SetupData {
    version: [cl_uint; 3],
    debug_flags: cl_ulong,
}

fn enter(body: impl FnOnce() -> Result<()>) -> Status {
    boundary::enter("clFFT", BUGCHECK, body)
}

fn with_plan(handle: Handle, body: impl FnOnce(&mut Plan) -> Result<()>) -> Status {
    enter(|| PLANS.with(handle, body))
}

fn give<T>(out: Out<'_, T>, value: T) -> Result<()> {
    boundary::give(out, value, CL_INVALID_HOST_PTR)
}

fn rank(dimension: c_int) -> Result<usize> {
    require((1..=3).contains(&dimension), NOT_IMPLEMENTED, format_args!("{dimension} dimensions"))?;
    Ok(dimension as usize)
}

fn direction(direction: c_int) -> Result<Direction> {
    match direction {
        -1 => Ok(Direction::Forward),
        1 => Ok(Direction::Backward),
        _ => Err(failure(CL_INVALID_ARG_VALUE, format_args!("{direction} is not a direction"))),
    }
}

/// # Safety
/// `list` is null or has one entry for each dimension.
unsafe fn per_dimension(dimension: c_int, list: *const usize) -> Result<Vec<usize>> {
    require(!list.is_null(), CL_INVALID_HOST_PTR, "the list of lengths or strides is null")?;
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts(list, rank(dimension)?) }.to_vec())
}

fn lengths(lengths: Vec<usize>) -> Result<Vec<usize>> {
    let points = lengths.iter().try_fold(1usize, |points, &length| points.checked_mul(length));
    let reason = format!("the lengths {lengths:?} multiply to zero or overflow");
    require(points.is_some_and(|points| points > 0), CL_INVALID_ARG_VALUE, reason)?;
    Ok(lengths)
}

/// References to the objects in a list. A null list gives the status `invalid`.
///
/// # Safety
/// `list` is null or has `count` handles, each null or live.
unsafe fn retained<T>(
    list: *const *mut c_void,
    count: usize,
    invalid: Status,
    retain: unsafe fn(*mut c_void) -> client::Result<T>,
) -> Result<Vec<T>> {
    require(count == 0 || !list.is_null(), invalid, "a list of queues, events or buffers is null")?;
    // SAFETY: the caller's promise.
    (0..count).map(|index| unsafe { retain(*list.add(index)) }.map_err(|error| failure(invalid, error))).collect()
}

/// # Safety
/// As for [`retained`].
unsafe fn one_queue(count: cl_uint, queues: *const cl_command_queue) -> Result<Queue> {
    require(count <= 1, NOT_IMPLEMENTED, "a plan runs on one queue")?;
    // SAFETY: the caller's promise.
    let queue = unsafe { retained(queues, count as usize, CL_INVALID_COMMAND_QUEUE, Queue::retain) }?.pop();
    queue.ok_or_else(|| failure(CL_INVALID_COMMAND_QUEUE, "no queue was given"))
}

#[unsafe(no_mangle)]
extern "C" fn clfftInitSetupData(data: Out<SetupData>) -> Status {
    enter(|| give(data, SetupData { version: VERSION, debug_flags: 0 }))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetup(data: Option<&SetupData>) -> Status {
    if let Some(data) = data {
        DUMP_PROGRAMS.store(data.debug_flags & 1 != 0, Ordering::Relaxed);
    }
    CL_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn clfftTeardown() -> Status {
    enter(|| {
        PLANS.clear();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetVersion(major: Out<cl_uint>, minor: Out<cl_uint>, patch: Out<cl_uint>) -> Status {
    enter(|| give(major, VERSION[0]).and(give(minor, VERSION[1])).and(give(patch, VERSION[2])))
}

/// # Safety
/// `context` is null or live.
unsafe fn create(handle: Out<Handle>, context: cl_context, settings: Settings) -> Result<()> {
    let handle = place(handle, CL_INVALID_HOST_PTR)?;
    // SAFETY: the caller's promise.
    let context = unsafe { Context::retain(context) }.map_err(from_opencl)?;
    handle.write(PLANS.add(Plan::new(context, settings)));
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftCreateDefaultPlan(
    handle: Out<Handle>,
    context: cl_context,
    dimension: c_int,
    list: *const usize,
) -> Status {
    // SAFETY: clFFT's contract gives a live context and one length for each dimension.
    enter(|| unsafe { create(handle, context, Settings::new(lengths(per_dimension(dimension, list)?)?)) })
}

/// As in clFFT, the copy has no callbacks: their data belongs to the old context.
#[unsafe(no_mangle)]
unsafe extern "C" fn clfftCopyPlan(copy: Out<Handle>, context: cl_context, original: Handle) -> Status {
    // SAFETY: clFFT's contract gives a live context.
    with_plan(original, |plan| unsafe { create(copy, context, plan.settings.clone()) })
}

#[unsafe(no_mangle)]
extern "C" fn clfftDestroyPlan(handle: Option<&mut Handle>) -> Status {
    enter(|| {
        let handle = handle.ok_or_else(|| failure(CL_INVALID_HOST_PTR, "the pointer to the plan is null"))?;
        PLANS.remove(*handle).map(|()| *handle = 0)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftSetPlanCallback(
    handle: Handle,
    name: *const c_char,
    source: *const c_char,
    local_bytes: c_int,
    which: c_int,
    data: *const cl_mem,
    data_count: c_int,
) -> Status {
    with_plan(handle, |plan| {
        require(!name.is_null() && !source.is_null(), CL_INVALID_ARG_VALUE, "the callback's name or source is null")?;
        require(matches!(which, 0 | 1), CL_INVALID_ARG_VALUE, format_args!("{which} is not a type of callback"))?;
        require(data_count >= 0, CL_INVALID_ARG_VALUE, "the count of the callback's buffers is negative")?;
        require(data_count <= 1, NOT_IMPLEMENTED, "a callback has at most one buffer")?;
        // SAFETY: clFFT's contract gives terminated strings.
        let [name, source] = [name, source].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
        // SAFETY: it also makes `data` null or a pointer to a handle, and that null or live, whatever the count.
        let data = unsafe { data.as_ref().filter(|data| !data.is_null()).map(|&data| Buffer::retain(data)) };
        let data = data.transpose().map_err(from_opencl)?;
        let options = plan.options();
        let slot = if which == 0 { &mut options.pre_callback } else { &mut options.post_callback };
        *slot = Some(Callback { name, source, local_bytes: local_bytes.max(0) as usize, data });
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftBakePlan(
    handle: Handle,
    queue_count: cl_uint,
    queues: *const cl_command_queue,
    notify: *const c_void,
    user_data: *const c_void,
) -> Status {
    with_plan(handle, |plan| {
        require(notify.is_null() && user_data.is_null(), NOT_IMPLEMENTED, "baking takes no callback")?;
        // SAFETY: clFFT's contract gives that many live queues.
        plan.bake(&unsafe { one_queue(queue_count, queues) }?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftEnqueueTransform(
    handle: Handle,
    sign: c_int,
    queue_count: cl_uint,
    queues: *const cl_command_queue,
    wait_count: cl_uint,
    waits: *const cl_event,
    done: Out<cl_event>,
    inputs: *const cl_mem,
    outputs: *const cl_mem,
    scratch: cl_mem,
) -> Status {
    with_plan(handle, |plan| {
        let settings = &plan.settings;
        let direction = match settings.layouts {
            [plan::REAL, _] => Direction::Forward,
            [_, plan::REAL] => Direction::Backward,
            _ => direction(sign)?,
        };
        let scale = if direction == Direction::Forward { settings.forward_scale } else { settings.backward_scale };
        let count = |side| if side == 1 && settings.in_place { 0 } else { 1 + usize::from(settings.is_planar(side)) };
        // SAFETY: clFFT's contract gives lists of live objects, as long as the counts and the layouts say.
        let (queue, after, input, output, scratch) = unsafe {
            (
                one_queue(queue_count, queues)?,
                retained(waits, wait_count as usize, CL_INVALID_EVENT_WAIT_LIST, Event::retain)?,
                retained(inputs, count(0), CL_INVALID_MEM_OBJECT, Buffer::retain)?,
                retained(outputs, count(1), CL_INVALID_MEM_OBJECT, Buffer::retain)?,
                retained(&scratch, usize::from(!scratch.is_null()), CL_INVALID_MEM_OBJECT, Buffer::retain)?,
            )
        };
        plan.bake(&queue)?;
        // Some callers give an out-of-place plan one buffer twice. Their scratch was not sized for that.
        let overwrites = input == output;
        let scratch = scratch.first().filter(|_| !overwrites);
        let execution = Execution { direction, scale, input: &input, output: &output, scratch, after: &after };
        let event = plan.build(&queue, overwrites)?.enqueue(&queue, &execution).map_err(from_engine)?;
        if let Some(done) = done {
            done.write(event.into_raw());
        }
        Ok(())
    })
}
