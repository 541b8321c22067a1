//! The platform, devices, contexts, queues and samplers.

use crate::support::*;

#[test]
fn the_device_is_exactly_a_cpu_and_the_default() {
    let gear = Gear::new();
    let platform = gear.device.platform().unwrap();
    assert_eq!(platform.info(CL_PLATFORM_NAME).unwrap().text(), "Brolga");
    assert_eq!(gear.device.info(CL_DEVICE_TYPE).unwrap().value::<u64>().unwrap(), CL_DEVICE_TYPE_CPU);
    let (mut found, mut count) = (null_mut(), 9);
    ok!(clGetDeviceIDs(platform.raw(), CL_DEVICE_TYPE_DEFAULT, 1, &mut found, null_mut()));
    assert_eq!(found, gear.device.raw());
    gives!(CL_DEVICE_NOT_FOUND, clGetDeviceIDs(platform.raw(), CL_DEVICE_TYPE_CUSTOM, 1, &mut found, &mut count));
    assert_eq!(count, 0);
    gives!(CL_INVALID_DEVICE_TYPE, clGetDeviceIDs(platform.raw(), 0, 1, &mut found, null_mut()));
    gives!(CL_INVALID_VALUE, clGetDeviceIDs(platform.raw(), CL_DEVICE_TYPE_ALL, 0, &mut found, null_mut()));
    gives!(CL_INVALID_VALUE, clGetDeviceIDs(platform.raw(), CL_DEVICE_TYPE_ALL, 1, null_mut(), null_mut()));
}

#[test]
fn each_extension_and_feature_is_a_macro() {
    let gear = Gear::new();
    let features = gear.device.info(CL_DEVICE_OPENCL_C_FEATURES).unwrap().values::<u8>();
    let name = |entry: &[u8]| String::from_utf8_lossy(&entry[4..]).trim_end_matches('\0').to_owned();
    let mut names: Vec<_> = features.chunks(size_of::<cl_name_version>()).map(name).collect();
    names.extend(gear.device.info(CL_DEVICE_EXTENSIONS).unwrap().text().split(' ').map(String::from));
    assert!(names.iter().any(|name| name == "__opencl_c_images") && names.iter().any(|name| name == "cl_khr_fp64"));
    gear.program(
        names.iter().map(|name| format!("#ifndef {name}\n#error {name}\n#endif\n")).collect::<String>(),
        "-cl-std=CL3.0",
    );
}

#[test]
fn contexts_check_their_properties() {
    let gear = Gear::new();
    let platform = gear.device.platform().unwrap().raw() as isize;
    let with = |properties: &[isize]| create!(Context: clCreateContext(properties.as_ptr(), 1, &gear.device.raw(), None, null_mut()));
    let good = [CL_CONTEXT_PLATFORM, platform, CL_CONTEXT_INTEROP_USER_SYNC, 1, 0];
    assert_eq!(with(&good).unwrap().info(CL_CONTEXT_PROPERTIES).unwrap().values::<u64>(), good.map(|word| word as u64));
    assert_eq!(with(&[0x7777, 1, 0]).err(), Some(CL_INVALID_PROPERTY));
    assert_eq!(with(&[CL_CONTEXT_INTEROP_USER_SYNC, 2, 0]).err(), Some(CL_INVALID_PROPERTY));
    assert_eq!(
        with(&[CL_CONTEXT_PLATFORM, platform, CL_CONTEXT_PLATFORM, platform, 0]).err(),
        Some(CL_INVALID_PROPERTY)
    );
    assert_eq!(create!(clCreateContext(null(), 1, &gear.device.raw(), None, host(&[0]))), Err(CL_INVALID_VALUE));
    assert_eq!(
        create!(clCreateContextFromType(good.as_ptr(), CL_DEVICE_TYPE_CUSTOM, None, null_mut())),
        Err(CL_DEVICE_NOT_FOUND)
    );
}

#[test]
fn a_context_goes_last_whatever_the_order_of_release() {
    let (gear, listener) = (Gear::new(), Listener::new());
    let buffer = gear.buffer(&[1u32, 2]);
    ok!(clSetContextDestructorCallback(gear.context.raw(), Listener::CALLBACK, listener.saying("older")));
    ok!(clSetContextDestructorCallback(gear.context.raw(), Listener::CALLBACK, listener.saying("newer")));
    ok!(clSetMemObjectDestructorCallback(buffer.raw(), Listener::CALLBACK, listener.saying("buffer")));
    let (context, queue) = (gear.context.raw(), gear.queue);
    drop(gear.context);
    gives!(CL_INVALID_CONTEXT, clReleaseContext(context));
    assert_eq!(queue.read_all::<u32>(&buffer).unwrap(), [1, 2]);
    drop(queue);
    assert!(listener.heard.try_recv().is_err());
    drop(buffer);
    assert_eq!(listener.next(), ["buffer", "newer", "older"]);
}

#[test]
fn queues_check_their_properties() {
    let gear = Gear::new();
    let with = |properties: &[u64]| create!(Queue: clCreateCommandQueueWithProperties(gear.context.raw(), gear.device.raw(), properties.as_ptr()));
    let flags = CL_QUEUE_PROPERTIES.into();
    assert_eq!(with(&[flags, 1 << 20, 0]).err(), Some(CL_INVALID_VALUE));
    assert_eq!(with(&[CL_QUEUE_SIZE.into(), 64, 0]).err(), Some(CL_INVALID_VALUE));
    assert_eq!(with(&[flags, CL_QUEUE_ON_DEVICE | 1, 0]).err(), Some(CL_INVALID_QUEUE_PROPERTIES));
    let (queue, mut before) = (with(&[flags, CL_QUEUE_PROFILING_ENABLE, 0]).unwrap(), 0);
    assert_eq!(queue.info(CL_QUEUE_PROPERTIES_ARRAY).unwrap().values::<u64>(), [flags, CL_QUEUE_PROFILING_ENABLE, 0]);
    ok!(clSetCommandQueueProperty(queue.raw(), CL_QUEUE_PROFILING_ENABLE, CL_FALSE, &mut before));
    assert_eq!(before, CL_QUEUE_PROFILING_ENABLE);
    assert_eq!(
        marker(&queue, &[]).profile(CL_PROFILING_COMMAND_END).unwrap_err().code,
        CL_PROFILING_INFO_NOT_AVAILABLE
    );
}

#[test]
fn samplers_have_defaults_and_check_their_modes() {
    let gear = Gear::new();
    let with = |properties: &[u64]| create!(clCreateSamplerWithProperties(gear.context.raw(), properties.as_ptr()));
    let sampler = with(&[CL_SAMPLER_FILTER_MODE.into(), CL_FILTER_LINEAR.into(), 0]).unwrap();
    let modes = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE]
        .map(|name| query!(clGetSamplerInfo(sampler, name)).unwrap().value::<u32>().unwrap());
    assert_eq!(modes, [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR]);
    ok!(clReleaseSampler(sampler));
    assert_eq!(with(&[CL_SAMPLER_FILTER_MODE.into(), 1 << 32 | u64::from(CL_FILTER_LINEAR), 0]), Err(CL_INVALID_VALUE));
    assert_eq!(create!(clCreateSampler(gear.context.raw(), CL_TRUE, 7, CL_FILTER_LINEAR)), Err(CL_INVALID_VALUE));
}

#[test]
fn the_timers_bracket_a_command() {
    let gear = Gear::new();
    let (mut before, mut on_host, mut after) = (0, 0, 0);
    ok!(clGetDeviceAndHostTimer(gear.device.raw(), &mut before, &mut on_host));
    let (queue, gate) = (gear.queue_with(CL_QUEUE_PROFILING_ENABLE), gear.gate());
    let event = marker(&queue, std::slice::from_ref(&gate));
    assert_eq!(event.profile(CL_PROFILING_COMMAND_QUEUED).unwrap_err().code, CL_PROFILING_INFO_NOT_AVAILABLE);
    open(&gate);
    event.wait().unwrap();
    ok!(clGetHostTimer(gear.device.raw(), &mut after));
    let moments =
        (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).map(|name| event.profile(name).unwrap());
    assert!([before].into_iter().chain(moments).chain([after]).is_sorted() && before < after);
    gives!(CL_INVALID_VALUE, clGetHostTimer(gear.device.raw(), null_mut()));
}
