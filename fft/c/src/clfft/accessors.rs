//! clFFT's getters and setters.

use std::ffi::c_int;

use brolga_fft::{Direction, Precision};
use cl_api::*;

use super::plan::{self, NOT_IMPLEMENTED, Settings, from_opencl};
use super::{Handle, direction, give, lengths, per_dimension, rank, with_plan};
use crate::boundary::{Out, Result, Status, failure, require};

const INPUT: usize = 0;
const OUTPUT: usize = 1;

fn get(handle: Handle, body: impl FnOnce(&Settings) -> Result<()>) -> Status {
    with_plan(handle, |plan| body(&plan.settings))
}

/// Changes one setting, after which the plan must be baked again. A bad value changes nothing.
fn set<T>(handle: Handle, value: Result<T>, change: impl FnOnce(&mut Settings, T)) -> Status {
    with_plan(handle, |plan| {
        change(&mut plan.settings, value?);
        plan.baked = None;
        Ok(())
    })
}

/// Whether an enumeration of two values, 1 and 2, has the second.
fn is_second(value: c_int, what: &str) -> Result<bool> {
    require(matches!(value, 1 | 2), CL_INVALID_ARG_VALUE, format_args!("{value} is not a {what}"))?;
    Ok(value == 2)
}

/// # Safety
/// `list` is null or has room for one entry for each dimension.
unsafe fn give_list(dimension: c_int, list: *mut usize, values: &[usize]) -> Result<()> {
    require(!list.is_null(), CL_INVALID_HOST_PTR, "the list for lengths or strides is null")?;
    let rank = rank(dimension)?;
    require(rank <= values.len(), CL_INVALID_ARG_INDEX, format_args!("the plan has fewer than {rank} dimensions"))?;
    // SAFETY: the caller's promise.
    unsafe { list.copy_from_nonoverlapping(values.as_ptr(), rank) };
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanContext(handle: Handle, context: Out<cl_context>) -> Status {
    with_plan(handle, |plan| give(context, plan.context.raw()))
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetTmpBufSize(handle: Handle, bytes: Out<usize>) -> Status {
    with_plan(handle, |plan| {
        let baked = plan.baked.as_ref().ok_or_else(|| failure(CL_INVALID_OPERATION, "the plan is not baked"))?;
        give(bytes, baked.scratch_bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftLocalMemSize(handle: Handle, bytes: Out<cl_ulong>) -> Status {
    with_plan(handle, |plan| {
        let mut least = cl_ulong::MAX;
        for device in plan.context.devices().map_err(from_opencl)? {
            least =
                least.min(device.info(CL_DEVICE_LOCAL_MEM_SIZE).and_then(|info| info.value()).map_err(from_opencl)?);
        }
        give(bytes, least)
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanPrecision(handle: Handle, precision: Out<c_int>) -> Status {
    get(handle, |settings| give(precision, 1 + c_int::from(settings.precision == Precision::Double)))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetPlanPrecision(handle: Handle, precision: c_int) -> Status {
    let double = require(!matches!(precision, 3 | 4), NOT_IMPLEMENTED, "there are no fast precisions")
        .and(is_second(precision, "precision"));
    set(handle, double, |settings, double| {
        settings.precision = if double { Precision::Double } else { Precision::Single }
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanScale(handle: Handle, sign: c_int, scale: Out<f32>) -> Status {
    get(handle, |settings| match direction(sign)? {
        Direction::Forward => give(scale, settings.forward_scale as f32),
        Direction::Backward => give(scale, settings.backward_scale as f32),
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetPlanScale(handle: Handle, sign: c_int, scale: f32) -> Status {
    set(handle, direction(sign), |settings, direction| match direction {
        Direction::Forward => settings.forward_scale = scale.into(),
        Direction::Backward => settings.backward_scale = scale.into(),
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanBatchSize(handle: Handle, batch: Out<usize>) -> Status {
    get(handle, |settings| give(batch, settings.batch))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetPlanBatchSize(handle: Handle, batch: usize) -> Status {
    set(handle, require(batch > 0, CL_INVALID_ARG_VALUE, "the batch is zero"), |settings, ()| settings.batch = batch)
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanDim(handle: Handle, dimension: Out<c_int>, size: Out<cl_uint>) -> Status {
    get(handle, |Settings { lengths, .. }| {
        give(dimension, lengths.len() as c_int).and(give(size, lengths.len() as cl_uint))
    })
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetPlanDim(handle: Handle, dimension: c_int) -> Status {
    set(handle, rank(dimension), |settings, rank| {
        settings.strides.iter_mut().chain([&mut settings.lengths]).for_each(|list| list.resize(rank, 0));
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftGetPlanLength(handle: Handle, dimension: c_int, list: *mut usize) -> Status {
    // SAFETY: clFFT's contract gives a list with one entry for each dimension.
    get(handle, |settings| unsafe { give_list(dimension, list, &settings.lengths) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftSetPlanLength(handle: Handle, dimension: c_int, list: *const usize) -> Status {
    // SAFETY: as in `clfftGetPlanLength`.
    set(handle, unsafe { per_dimension(dimension, list) }.and_then(lengths), |settings, list| settings.lengths = list)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftGetPlanInStride(handle: Handle, dimension: c_int, list: *mut usize) -> Status {
    // SAFETY: as in `clfftGetPlanLength`.
    get(handle, |settings| unsafe { give_list(dimension, list, &settings.strides[INPUT]) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftSetPlanInStride(handle: Handle, dimension: c_int, list: *const usize) -> Status {
    // SAFETY: as in `clfftGetPlanLength`.
    set(handle, unsafe { per_dimension(dimension, list) }, |settings, list| settings.strides[INPUT] = list)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftGetPlanOutStride(handle: Handle, dimension: c_int, list: *mut usize) -> Status {
    // SAFETY: as in `clfftGetPlanLength`.
    get(handle, |settings| unsafe { give_list(dimension, list, &settings.strides[OUTPUT]) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clfftSetPlanOutStride(handle: Handle, dimension: c_int, list: *const usize) -> Status {
    // SAFETY: as in `clfftGetPlanLength`.
    set(handle, unsafe { per_dimension(dimension, list) }, |settings, list| settings.strides[OUTPUT] = list)
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanDistance(handle: Handle, input: Out<usize>, output: Out<usize>) -> Status {
    get(handle, |settings| give(input, settings.distances[INPUT]).and(give(output, settings.distances[OUTPUT])))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetPlanDistance(handle: Handle, input: usize, output: usize) -> Status {
    set(handle, Ok([input, output]), |settings, distances| settings.distances = distances)
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetLayout(handle: Handle, input: Out<c_int>, output: Out<c_int>) -> Status {
    get(handle, |settings| give(input, settings.layouts[INPUT]).and(give(output, settings.layouts[OUTPUT])))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetLayout(handle: Handle, input: c_int, output: c_int) -> Status {
    let known = require(input.max(output) <= plan::REAL, CL_INVALID_ARG_VALUE, "an unknown layout");
    set(handle, known.and(plan::kind([input, output])), |settings, _| settings.layouts = [input, output])
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetResultLocation(handle: Handle, location: Out<c_int>) -> Status {
    get(handle, |settings| give(location, 2 - c_int::from(settings.in_place)))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetResultLocation(handle: Handle, location: c_int) -> Status {
    set(handle, is_second(location, "result location"), |settings, apart| settings.in_place = !apart)
}

#[unsafe(no_mangle)]
extern "C" fn clfftGetPlanTransposeResult(handle: Handle, transposed: Out<c_int>) -> Status {
    get(handle, |settings| give(transposed, 1 + c_int::from(settings.transposed)))
}

#[unsafe(no_mangle)]
extern "C" fn clfftSetPlanTransposeResult(handle: Handle, transposed: c_int) -> Status {
    set(handle, is_second(transposed, "choice of transposition"), |settings, value| settings.transposed = value)
}
