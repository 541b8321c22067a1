//! A vendor's device through Brolga. The vendor is the library in `API_TEST_VENDOR`, or else the system's PoCL.

use std::{env, fs};

use crate::buffers::sub_buffer;
use crate::guest::{alone, memory};
use crate::programs::{binary, from_binary};
use crate::support::*;

fn vendor() -> String {
    let registered = || fs::read_to_string("/etc/OpenCL/vendors/pocl.icd").expect("these tests need pocl-opencl-icd");
    env::var("API_TEST_VENDOR").unwrap_or_else(|_| registered().trim().into())
}

macro_rules! offloaded {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        fn $name() {
            alone(concat!("offload::", stringify!($name)), &[("BROLGA_OFFLOAD", &vendor())], || $body);
        }
    )*};
}

fn devices() -> Vec<Device> {
    brolga_conformance::use_brolga();
    Device::first().unwrap().platform().unwrap().devices(CL_DEVICE_TYPE_ALL).unwrap()
}

fn is_cpu(device: &Device) -> bool {
    device.info(CL_DEVICE_VENDOR).unwrap().text() == "Brolga"
}

/// The vendor's first device and the CPU, in one context.
fn pair() -> [Gear; 2] {
    let all = devices();
    let both = [all[0], all[all.len() - 1]];
    assert_eq!(both.each_ref().map(is_cpu), [false, true]);
    let context =
        create!(Context: clCreateContext(null(), 2, both.map(|device| device.raw()).as_ptr(), None, null_mut()))
            .unwrap();
    both.map(|device| Gear { device, queue: Queue::new(&context, device, 0).unwrap(), context: context.clone() })
}

fn build_for_both(gear: &Gear, source: &str) -> Program {
    let program = Program::from_source(&gear.context, source).unwrap();
    ok!(clBuildProgram(program.raw(), 0, null(), null(), None, null_mut()));
    program
}

/// Words in each part of the buffer below: enough for any device's alignment.
const PART: usize = 1024;
const PARTS: usize = 4;

/// Random commands on random queues, each waiting only for the last ones to touch its parts of a buffer.
fn random_graph(gears: &[Gear; 2], program: &Program, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let queues: Vec<_> = (0..4).map(|index| gears[index % 2].queue_with(random.u64(..2))).collect();
    let mut model: Vec<u32> = (0..(PARTS * PART) as u32).collect();
    let mut storage = model.clone();
    let flags = [CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR][random.usize(..2)];
    let whole = create!(Buffer: clCreateBuffer(gears[0].context.raw(), flags, 4 * model.len(), host_mut(&mut storage)))
        .unwrap();
    let parts: Vec<_> = (0..PARTS).map(|part| sub_buffer(&whole, 0, 4 * PART * part, 4 * PART).unwrap()).collect();
    let (mut kernel, mut gate) = (program.kernel("k").unwrap(), gears[0].gate());
    let mut last = vec![gate.clone(); PARTS];
    let mut reads = Vec::new();
    for _ in 0..60 {
        let (queue, part, value, mut event) =
            (queues[random.usize(..4)].raw(), random.usize(..PARTS), random.u32(..), null_mut());
        let other = (part + random.usize(1..PARTS)) % PARTS;
        let (start, count) = (part * PART + random.usize(..PART / 2), random.usize(1..PART / 2));
        let step = random.u32(..8);
        let touched = match step {
            0 | 1 => (0..PARTS).collect(),
            2 => vec![part, other],
            _ => vec![part],
        };
        let waits: Vec<_> = touched.iter().map(|&part| last[part].raw()).collect();
        let (n, waits, event_out, buffer) = (waits.len() as u32, waits.as_ptr(), &raw mut event, whole.raw());
        match step {
            0 | 3 | 4 => {
                let (target, range) =
                    if step == 0 { (&whole, 0..PARTS * PART) } else { (&parts[part], part * PART..(part + 1) * PART) };
                kernel.set_buffer(0, target).unwrap();
                kernel.set_value(1, value).unwrap();
                ok!(clEnqueueNDRangeKernel(queue, kernel.raw(), 1, null(), &range.len(), &64, n, waits, event_out));
                model[range].iter_mut().for_each(|word| *word = word.wrapping_mul(3) ^ value);
            }
            1 => ok!(clEnqueueMigrateMemObjects(queue, 1, &buffer, random.u64(..2), n, waits, event_out)),
            2 => {
                ok!(clEnqueueCopyBuffer(
                    queue,
                    buffer,
                    parts[other].raw(),
                    4 * start,
                    8,
                    4 * count,
                    n,
                    waits,
                    event_out
                ));
                model.copy_within(start..start + count, other * PART + 2);
            }
            5 => {
                ok!(clEnqueueFillBuffer(queue, buffer, host(&[value]), 4, 4 * start, 4 * count, n, waits, event_out));
                model[start..][..count].fill(value);
            }
            6 => {
                let mut read = vec![0u32; count];
                ok!(clEnqueueReadBuffer(
                    queue,
                    buffer,
                    CL_FALSE,
                    4 * start,
                    4 * count,
                    host_mut(&mut read),
                    n,
                    waits,
                    event_out
                ));
                reads.push((read, model[start..][..count].to_vec()));
            }
            _ => {
                open(&gate);
                let access = CL_MAP_READ | CL_MAP_WRITE;
                let mapped = create!(clEnqueueMapBuffer(
                    queue,
                    buffer,
                    CL_TRUE,
                    access,
                    4 * start,
                    4 * count,
                    n,
                    waits,
                    null_mut()
                ))
                .unwrap();
                // SAFETY: that many words are mapped.
                let words = unsafe { std::slice::from_raw_parts_mut(mapped.cast::<u32>(), count) };
                assert!(*words == model[start..][..count], "seed {seed}");
                (words[0], model[start]) = (value, value);
                gate = gears[0].gate();
                ok!(clEnqueueUnmapMemObject(queue, buffer, mapped, 1, &gate.raw(), event_out));
            }
        }
        // SAFETY: each step gives a new event with its reference.
        let event = unsafe { Event::from_raw(event) };
        touched.into_iter().for_each(|part| last[part] = event.clone());
    }
    open(&gate);
    queues.iter().for_each(|queue| queue.finish().unwrap());
    assert!(reads.iter().all(|(read, expected)| read == expected), "seed {seed}");
    assert!(gears.iter().all(|gear| gear.read::<u32>(&whole) == model), "seed {seed}");
}

offloaded! {
    fn random_graphs_across_two_devices_agree_with_a_model() {
        let gears = pair();
        let source = "kernel void k(global uint *x, uint v) { x[get_global_id(0)] = x[get_global_id(0)] * 3 ^ v; }";
        let program = build_for_both(&gears[0], source);
        (0..60).for_each(|seed| random_graph(&gears, &program, seed));
    }

    fn an_image_follows_the_device_that_needs_it() {
        let [vendor, cpu] = pair();
        let source = "kernel void k(read_only image2d_t from, write_only image2d_t to) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageui(to, at, read_imageui(from, at) + 1);
        }";
        let program = build_for_both(&vendor, source);
        let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT8 };
        let (context, pixels) = (cpu.context.raw(), [1u8; 24]);
        let [a, b] = [(); 2].map(|()| create!(Buffer: clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, 3, 2, 0, host(&pixels))).unwrap());
        for (gear, images) in [(&vendor, [&a, &b]), (&cpu, [&b, &a]), (&vendor, [&a, &b])] {
            gear.run(&with_buffers(&program, &images), &[3, 2], &[]);
        }
        let (origin, mut read) = ([0; 3].as_ptr(), [0u8; 24]);
        assert_eq!(enqueue!(clEnqueueFillImage(cpu.queue.raw(), b.raw(), host(&[9u32; 4]), origin, [1; 3].as_ptr())), CL_SUCCESS);
        cpu.queue.finish().unwrap();
        assert_eq!(enqueue!(clEnqueueReadImage(vendor.queue.raw(), b.raw(), CL_TRUE, origin, [3, 2, 1].as_ptr(), 0, 0, host_mut(&mut read))), 0);
        assert_eq!(read[..], [[9; 4].as_slice(), &[4; 20]].concat());
    }

    fn no_handle_of_the_vendors_shows() {
        let gear = Gear::new();
assert!(!is_cpu(&gear.device));
        assert_eq!(gear.device.platform().unwrap().info(CL_PLATFORM_NAME).unwrap().text(), "Brolga");
        let (data, program) = (gear.buffer(&[1]), gear.program("kernel void k(global int *x) { ++*x; }", ""));
        let (kernel, queue) = (with_buffers(&program, &[&data]), gear.queue_with(CL_QUEUE_PROFILING_ENABLE));
        let event = launch(&queue, &kernel, &[1], &[], &[]).unwrap();
        let (sender, heard) = std::sync::mpsc::channel();
        on_status(event.raw(), CL_COMPLETE, move |event, status| sender.send((event.addr(), status)).unwrap());
        assert_eq!(heard.recv_timeout(FOREVER), Ok((event.raw().addr(), CL_COMPLETE)));
        assert!(event.profile(CL_PROFILING_COMMAND_START).unwrap() < event.profile(CL_PROFILING_COMMAND_END).unwrap());
        for (answer, expected) in [
            (event.info(CL_EVENT_COMMAND_QUEUE), queue.raw()),
            (kernel.info(CL_KERNEL_PROGRAM), program.raw()),
            (kernel.info(CL_KERNEL_CONTEXT), gear.context.raw()),
            (program.info(CL_PROGRAM_DEVICES), gear.device.raw()),
            (data.info(CL_MEM_CONTEXT), gear.context.raw()),
        ] {
            assert_eq!(answer.unwrap().value::<usize>().unwrap(), expected.addr());
        }
    }

    fn a_vendors_binary_round_trips() {
        let gear = Gear::new();
        let bytes = binary(&gear.program("kernel void k(global int *x) { *x = 7; }", ""));
        let program = from_binary(&gear, &bytes).unwrap();
        program.build(gear.device, "").unwrap();
        assert_eq!(gear.apply(&program, &[0], &[1], &[]), [7]);
        assert_eq!(from_binary(&pair()[1], &bytes).err(), Some(CL_INVALID_BINARY));
    }

    fn a_vendors_error_arrives_as_it_was_and_fails_what_follows() {
        let [vendor, cpu] = pair();
        let broken = Program::from_source(&vendor.context, "kernel void k() { undeclared = 1; }").unwrap();
        let error = broken.build(vendor.device, "").unwrap_err();
        assert!(error.code == CL_BUILD_PROGRAM_FAILURE && error.context.contains("undeclared"));

        let data = vendor.buffer(&[5]);
        let kernel = with_buffers(&vendor.program("kernel void k(global int *x) { *x = 0; }", "-cl-std=CL1.2"), &[&data]);
        assert_eq!(launch(&cpu.queue, &kernel, &[1], &[], &[]).err(), Some(CL_INVALID_PROGRAM_EXECUTABLE));
        assert_eq!(launch(&vendor.queue, &kernel, &[5], &[2], &[]).err(), Some(CL_INVALID_WORK_GROUP_SIZE));
        let gate = [cpu.gate()];
        let late = [launch(&vendor.queue, &kernel, &[5], &[2], &gate).unwrap()];
        let dependent = marker(&cpu.queue, &late);
        open(&gate[0]);
        assert!(dependent.wait().is_err());
        assert_eq!((late[0].status().unwrap(), cpu.read::<i32>(&data)), (CL_INVALID_WORK_GROUP_SIZE, vec![5]));
    }

    fn a_buffer_that_only_the_vendor_uses_has_no_copy_on_the_host() {
        const SIZE: usize = 256 << 20;
        let gear = Gear::new();
        let kernel = gear.program("kernel void k(global int *x) { *x = 7; }", "");
        assert_eq!(gear.apply(&kernel, &[0], &[1], &[]), [7]);
        let (before, large, mut first) = (memory("VmData:"), Buffer::new(&gear.context, SIZE).unwrap(), [0]);
        gear.run(&with_buffers(&kernel, &[&large]), &[1], &[]);
        gear.queue.read(&large, 0, &mut first).unwrap();
        // A vendor's device that is a CPU needs one copy of its own.
        assert!(first == [7] && memory("VmData:") < before + SIZE * 3 / 2);
    }
}

#[test]
fn a_vendor_that_is_missing_or_brolga_itself_leaves_the_cpu() {
    let own = brolga_conformance::built_library("libbrolga.so");
    for (library, reason) in [
        ("/no/such/vendor.so", "No such file"),
        ("libm.so.6", "clGetExtension"),
        (own.to_str().unwrap(), "Brolga itself"),
    ] {
        let variables = [("BROLGA_OFFLOAD", library), ("BROLGA_LOG", "1")];
        let output = alone("offload::a_vendor_that_is_missing_or_brolga_itself_leaves_the_cpu", &variables, || {
            assert_eq!(devices().iter().map(is_cpu).collect::<Vec<_>>(), [true]);
        });
        output.inspect(|[_, stderr]| assert!(stderr.contains(reason), "{stderr}"));
    }
}

#[test]
fn the_tests_that_suit_any_device_pass_on_the_vendors() {
    let groups = ["buffers::", "events::", "images::", "programs::objects", "kernels::a_", "scheduling::random"];
    // These rely on what the CPU device promises and a vendor need not.
    let cpu_only = ["a_kernel_may_read", "a_fill_colour", "made_from_a_buffer", "arguments_are_checked"];
    brolga_conformance::use_brolga();
    let mut tests = std::process::Command::new(env::current_exe().unwrap());
    tests.args(groups).args(cpu_only.into_iter().flat_map(|name| ["--skip", name])).env("BROLGA_OFFLOAD", vendor());
    let output = tests.output().unwrap();
    assert!(output.status.success(), "{}\n{}", output.status, String::from_utf8_lossy(&output.stdout));
}
