//! How work is spread over threads.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crate::support::*;

/// Has a loop of unknown length, so that it never runs inside the call that enqueues it.
const STEP: &str = "kernel void k(global uint *x, uint turns) {
    for (uint turn = 0; turn < turns; turn++) x[get_global_id(0)] = x[get_global_id(0)] * 3 + 1;
}";

fn compute_units(device: Device) -> usize {
    device.info(CL_DEVICE_MAX_COMPUTE_UNITS).unwrap().value::<u32>().unwrap() as usize
}

#[test]
fn each_item_of_any_range_runs_once() {
    let (gear, mut random) = (Gear::new(), fastrand::Rng::with_seed(3));
    let source = "kernel void k(global int *n) {
        n[get_global_id(0) + get_global_size(0) * (get_global_id(1) + get_global_size(1) * get_global_id(2))]++;
    }";
    let program = gear.program(source, "");
    for round in 0..90 {
        let global: Vec<_> = (0..=round % 3).map(|_| random.usize(1..[9000, 90, 20][round % 3])).collect();
        let items = global.iter().product();
        let counts = gear.apply(&program, &vec![0; items + 70], &global, &[]);
        assert!(counts == [vec![1; items], vec![0; 70]].concat(), "{global:?}");
    }
}

#[test]
fn random_graphs_from_several_threads_keep_their_order() {
    let gear = Gear::new();
    let program = gear.program(STEP, "");
    let queues = [0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE].map(|flags| gear.queue_with(flags));
    let chain = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (items, mut expected, mut last) = (1 << (3 * seed), 0u32, Vec::new());
        let data = gear.buffer(&vec![expected; items]);
        let mut kernel = with_buffers(&program, &[&data]);
        for _ in 0..400 {
            let (queue, turns) = (&queues[random.usize(..3)], random.u32(..4));
            kernel.set_value(1, turns).unwrap();
            last = vec![launch(queue, &kernel, &[items], &[], &last).unwrap()];
            (0..turns).for_each(|_| expected = expected.wrapping_mul(3).wrapping_add(1));
            match random.u32(..20) {
                0 => queue.finish().unwrap(),
                1..4 => last[0].wait().unwrap(),
                4 => last = vec![mark(raw::clEnqueueBarrierWithWaitList, queue, &last)],
                _ => {}
            }
        }
        last[0].wait().unwrap();
        assert!(gear.read::<u32>(&data) == vec![expected; items], "seed {seed}");
    };
    thread::scope(|scope| (0..5).for_each(|seed| drop(scope.spawn(move || chain(seed)))));
}

#[test]
fn a_group_may_wait_for_the_one_before() {
    let gear = Gear::new();
    let source = "kernel void k(volatile global int *totals) {
        int group = get_group_id(0), seen = 0;
        if (get_local_id(0) == 0) {
            while (group > 0 && (seen = atomic_or(totals + group - 1, 0)) == 0) {}
            atomic_xchg(totals + group, seen + 1);
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }";
    assert_eq!(gear.apply(&gear.program(source, ""), &[0; 200], &[200 * 8], &[8]), (1..=200).collect::<Vec<_>>());
}

#[test]
fn every_compute_unit_joins_in_even_if_the_host_only_polls() {
    crate::guest::alone(
        "scheduling::every_compute_unit_joins_in_even_if_the_host_only_polls",
        &[("BROLGA_THREADS", "3")],
        || {
            let gear = Gear::new();
            assert_eq!(compute_units(gear.device), 3);
            let source = "kernel void k(volatile global int *arrived) {
            if (get_local_id(0) == 0) { atomic_inc(arrived); while (atomic_or(arrived, 0) % 3 != 0) {} }
            barrier(CLK_GLOBAL_MEM_FENCE);
        }";
            let arrived = gear.buffer(&[0]);
            let kernel = gear.kernel(source, &[&arrived]);
            gear.run(&kernel, &[3], &[1]);
            let polled = launch(&gear.queue, &kernel, &[3], &[1], &[]).unwrap();
            while polled.status().unwrap() != CL_COMPLETE {
                thread::yield_now();
            }
            assert_eq!(gear.read::<i32>(&arrived), [6]);
        },
    );
}

#[test]
fn a_waiting_thread_does_not_take_on_unrelated_work() {
    crate::guest::alone(
        "scheduling::a_waiting_thread_does_not_take_on_unrelated_work",
        &[("BROLGA_THREADS", "2")],
        || {
            let gear = Gear::new();
            let (flag, data) = (AtomicI32::new(0), gear.buffer(&[0u32]));
            let spin = gear.kernel("kernel void k(volatile global int *flag) { while (!atomic_or(flag, 0)) {} }", &[]);
            ok!(clSetKernelArgSVMPointer(spin.raw(), 0, flag.as_ptr().cast()));
            let mut step = gear.kernel(STEP, &[&data]);
            step.set_value(1, 2u32).unwrap();
            let spinning = launch(&gear.queue_with(0), &spin, &[1], &[], &[]).unwrap();
            gear.run(&step, &[1], &[]);
            flag.store(1, SeqCst);
            spinning.wait().unwrap();
            assert_eq!(gear.read::<u32>(&data), [4]);
        },
    );
}

#[test]
fn sub_devices_work_only_on_their_own_cpus() {
    unsafe extern "C" fn record(args: *mut c_void) {
        // SAFETY: the arguments are one pointer to a list that the test keeps alive.
        unsafe { **args.cast::<*mut Vec<usize>>() = crate::guest::cpus(0) };
    }
    crate::guest::alone("scheduling::sub_devices_work_only_on_their_own_cpus", &[("BROLGA_THREADS", "2")], || {
        let (root, mut parts, mut count) = (Gear::new().device.raw(), [null_mut(); 2], 0);
        let mut divide = |properties: &[isize], room| {
            call!(clCreateSubDevices(root, properties.as_ptr(), room, parts.as_mut_ptr(), &mut count))
        };
        assert_eq!(divide(&[CL_DEVICE_PARTITION_BY_COUNTS, 2, 1, 0, 0], 2), CL_INVALID_DEVICE_PARTITION_COUNT);
        assert_eq!(divide(&[CL_DEVICE_PARTITION_EQUALLY, 2, 0], 2), CL_DEVICE_PARTITION_FAILED);
        assert_eq!(divide(&[CL_DEVICE_PARTITION_EQUALLY, 1, 0], 1), CL_INVALID_VALUE);
        assert_eq!((divide(&[CL_DEVICE_PARTITION_EQUALLY, 1, 0], 2), count), (CL_SUCCESS, 2));
        let used = parts.map(|part| {
            // SAFETY: the sub-device is released after its last use.
            let (gear, mut cpus) = (Gear::on(unsafe { Device::from_raw(part) }), Vec::<usize>::new());
            let args = [&raw mut cpus];
            assert_eq!(
                enqueue!(clEnqueueNativeKernel(gear.queue.raw(), Some(record), host(&args), 8, 0, null(), null_mut())),
                0
            );
            gear.queue.finish().unwrap();
            assert_eq!(compute_units(gear.device), 1);
            ok!(clReleaseDevice(part));
            cpus
        });
        let mut used = used.concat();
        // With one CPU, the two must share it.
        used.dedup();
        assert_eq!(used, crate::guest::cpus(0));
    });
}
