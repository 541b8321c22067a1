//! The trace and validation layers, each scenario in a process of its own.
//!
//! They run under the system's loader, and under each one whose folder is listed in `LAYER_TEST_LOADERS`.

use std::path::PathBuf;
use std::process::{self, Command};
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Sender};
use std::{env, fs, thread};

use cl_api::client::{Buffer, Context, Device, Event, Kernel, Program, Queue, create, raw};
use cl_api::*;
use serde_json::Value;

const TRACE: &str = "trace";
const VALIDATE: &str = "validate";
const IN_CHILD: &str = "LAYER_TEST_SCENARIO";
const SOURCE: &str = "kernel void twice(global int *out, global const int *in) {
    out[get_global_id(0)] = 2 * in[get_global_id(0)];
}";

fn library(layer: &str) -> PathBuf {
    brolga_conformance::built_library(&format!("libbrolga_{layer}.so"))
}

struct Outcome {
    /// What the layers printed.
    text: String,
    trace: Vec<u8>,
    kept_reports: usize,
}

impl Outcome {
    fn lines(&self, containing: &str) -> usize {
        self.text.lines().filter(|line| line.contains(containing)).count()
    }

    fn spans(&self, name: &str) -> Vec<Value> {
        let events: Vec<Value> = serde_json::from_slice(&self.trace).unwrap();
        events.into_iter().filter(|event| event["name"] == name).collect()
    }
}

/// Runs this test again under the layers, where it runs `scenario` and exits. Gives one outcome for each loader.
fn under(layers: &[&str], variables: &[(&str, &str)], scenario: impl FnOnce(&Session)) -> Vec<Outcome> {
    if env::var_os(IN_CHILD).is_some() {
        scenario(&Session::new());
        process::exit(0);
    }
    brolga_conformance::use_brolga();
    let layers = env::join_paths(layers.iter().map(|layer| library(layer))).unwrap();
    let others = env::var_os("LAYER_TEST_LOADERS");
    let loaders = [PathBuf::new()].into_iter().chain(others.iter().flat_map(env::split_paths));
    let run = |loader| {
        let (folder, reports) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", thread::current().name().unwrap()]).current_dir(&folder);
        command.env(IN_CHILD, "1").env("OPENCL_LAYERS", &layers).env("LD_LIBRARY_PATH", loader);
        command.env("BROLGA_TRACE", "a trace.json").env("BROLGA_REPORTS", reports.path());
        let output = command.envs(variables.iter().copied()).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{}: {text}", output.status);
        // Shown if an assertion fails.
        println!("{text}");
        let trace = fs::read(folder.path().join("a trace.json")).unwrap_or_default();
        Outcome { text, trace, kept_reports: fs::read_dir(&reports).unwrap().count() }
    };
    loaders.map(run).collect()
}

struct Session {
    device: Device,
    queue: Queue,
    context: Context,
}

impl Session {
    fn new() -> Self {
        let device = Device::first().unwrap();
        let context = Context::new(device).unwrap();
        Self { device, queue: Queue::new(&context, device, 0).unwrap(), context }
    }

    fn buffer(&self) -> Buffer {
        Buffer::from_slice(&self.context, &[21i32; 1024]).unwrap()
    }

    fn kernel(&self, out: &Buffer, input: &Buffer) -> Kernel {
        let program = Program::from_source(&self.context, SOURCE).unwrap();
        program.build(self.device, "-cl-kernel-arg-info -D QUOTED=\"1\"").unwrap();
        let mut kernel = program.kernel("twice").unwrap();
        kernel.set_buffer(0, out).unwrap();
        kernel.set_buffer(1, input).unwrap();
        kernel
    }

    fn launch(&self, kernel: &Kernel) -> Result<Event, cl_int> {
        // SAFETY: every buffer here holds 256 ints, and the layer refuses a launch with a released one.
        unsafe { self.queue.launch(kernel, &[256], &[], &[]) }.map_err(|error| error.code)
    }

    fn compute(&self) {
        let (out, input) = (self.buffer(), self.buffer());
        self.launch(&self.kernel(&out, &input)).unwrap();
        assert_eq!(self.queue.read_all::<i32>(&out).unwrap()[255], 42);
    }

    fn while_mapped(&self, buffer: &Buffer, flags: cl_map_flags, offset: usize, action: impl FnOnce()) {
        let (queue, buffer) = (self.queue.raw(), buffer.raw());
        // SAFETY: the range is within the buffer, and the mapping is never touched.
        unsafe {
            let map = |code| raw::clEnqueueMapBuffer(queue, buffer, 1, flags, offset, 64, 0, null(), null_mut(), code);
            let pointer = create("map", map).unwrap();
            action();
            assert_eq!(raw::clEnqueueUnmapMemObject(queue, buffer, pointer, 0, null(), null_mut()), CL_SUCCESS);
        }
        self.queue.finish().unwrap();
    }

    /// Runs `action` in the callback of an event that the application has released.
    fn in_callback(&self, action: fn(cl_event) -> cl_int) -> cl_int {
        type Job = (fn(cl_event) -> cl_int, Sender<cl_int>);
        unsafe extern "C" fn callback(event: cl_event, _: cl_int, data: *mut c_void) {
            // SAFETY: `data` is the box made below, and the callback runs once.
            let (action, sender) = *unsafe { Box::from_raw(data.cast::<Job>()) };
            sender.send(action(event)).unwrap();
        }
        let (sender, receiver) = mpsc::channel();
        let job: Box<Job> = Box::new((action, sender));
        // SAFETY: each handle is live when it is passed.
        unsafe {
            let (gate, mut marker) = (raw::clCreateUserEvent(self.context.raw(), null_mut()), null_mut());
            raw::clEnqueueMarkerWithWaitList(self.queue.raw(), 1, &gate, &mut marker);
            raw::clSetEventCallback(marker, CL_COMPLETE, Some(callback), Box::into_raw(job).cast());
            raw::clReleaseEvent(marker);
            raw::clSetUserEventStatus(gate, CL_COMPLETE);
            raw::clReleaseEvent(gate);
        }
        self.queue.finish().unwrap();
        receiver.recv().unwrap()
    }
}

#[test]
fn a_trace_has_calls_builds_and_commands() {
    let scenario = |session: &Session| {
        session.compute();
        assert!(Buffer::new(&session.context, 0).is_err());
    };
    for outcome in under(&[TRACE], &[], scenario) {
        let (launch, kernel) = (&outcome.spans("clEnqueueNDRangeKernel")[0], &outcome.spans("twice")[0]);
        assert_eq!(launch["args"]["global_work_size"], Value::from([256].as_slice()));
        assert_eq!(launch["args"]["kernel"], outcome.spans("clCreateKernel")[0]["args"]["result"]);
        assert_eq!(outcome.spans("clCreateBuffer")[2]["args"]["status"], "CL_INVALID_BUFFER_SIZE");
        assert_eq!(outcome.spans("clBuildProgram")[0]["args"]["options"], "-cl-kernel-arg-info -D QUOTED=\"1\"");
        assert!(kernel["ts"].as_f64() >= launch["ts"].as_f64() && kernel["tid"] != launch["tid"]);
        assert_eq!(outcome.spans("ReadBuffer")[0]["cat"], "command");
        assert_eq!((outcome.lines("1 x twice"), outcome.lines("1 x clBuildProgram")), (1, 1));
    }
}

#[test]
fn tracing_does_not_show_through_queries() {
    let scenario = |session: &Session| {
        let (context, device, buffer) = (session.context.raw(), session.device.raw(), session.buffer());
        let event = session.launch(&session.kernel(&buffer, &buffer)).unwrap();
        event.wait().unwrap();
        assert_eq!(event.profile(CL_PROFILING_COMMAND_END).unwrap_err().code, CL_PROFILING_INFO_NOT_AVAILABLE);
        let key = CL_QUEUE_PROPERTIES.into();
        for (list, flags) in [(&[0][..], 0), (&[key, 0, 0], 0), (&[key, CL_QUEUE_PROFILING_ENABLE, 0], 2)] {
            // SAFETY: the handles are live and the list is terminated.
            let queue = unsafe {
                Queue::from_raw(raw::clCreateCommandQueueWithProperties(context, device, list.as_ptr(), null_mut()))
            };
            assert_eq!(queue.info(CL_QUEUE_PROPERTIES).unwrap().value(), Ok::<u64, _>(flags));
            assert_eq!(queue.info(CL_QUEUE_PROPERTIES_ARRAY).unwrap().values::<u64>(), list);
        }
    };
    under(&[TRACE], &[], scenario).iter().for_each(|outcome| assert_eq!(outcome.spans("twice").len(), 1));
}

#[test]
fn processes_share_one_trace() {
    let scenario = |session: &Session| {
        // Enough for several batches from each process.
        (0..500).for_each(|_| drop(session.buffer()));
        if env::var_os(IN_CHILD).is_some_and(|generation| generation == "1") {
            let mut command = Command::new(env::current_exe().unwrap());
            let child = command.args(env::args_os().skip(1)).env(IN_CHILD, "2").spawn();
            session.compute();
            assert!(child.unwrap().wait().unwrap().success());
        }
    };
    for outcome in under(&[VALIDATE, TRACE], &[], scenario) {
        assert_eq!((outcome.spans("process_name").len(), outcome.spans("clCreateBuffer").len()), (2, 1002));
    }
}

#[test]
fn a_file_that_is_not_a_trace_is_left_alone() {
    let notes = tempfile::NamedTempFile::new().unwrap();
    fs::write(&notes, "[\n1\n]\n").unwrap();
    for outcome in under(&[TRACE], &[("BROLGA_TRACE", notes.path().to_str().unwrap())], Session::compute) {
        assert_eq!(outcome.lines("cannot write"), 1);
        assert_eq!(fs::read_to_string(&notes).unwrap(), "[\n1\n]\n");
    }
}

#[test]
fn correct_use_draws_no_report() {
    let scenario = |session: &Session| {
        (0..3).for_each(|_| session.compute());
        let (out, input) = (session.buffer(), session.buffer());
        let kernel = session.kernel(&out, &input);
        // The application released the program, and gets it back from its kernel.
        // SAFETY: the kernel keeps its program alive.
        drop(unsafe { Program::retain(kernel.info(CL_KERNEL_PROGRAM).unwrap().value().unwrap()) }.unwrap());
        session.while_mapped(&input, CL_MAP_READ, 0, || session.launch(&kernel).unwrap().wait().unwrap());
        session.while_mapped(&out, CL_MAP_WRITE, 0, || ());
        session.launch(&kernel).unwrap();
        // SAFETY: an event is alive in its callback.
        assert_eq!(session.in_callback(|event| unsafe { Event::retain(event) }.unwrap().status().unwrap()), 0);
    };
    for outcome in under(&[TRACE, VALIDATE], &[], scenario) {
        assert_eq!((outcome.lines("brolga validate"), outcome.kept_reports), (0, 0));
    }
}

#[test]
fn released_objects_are_reported_and_refused() {
    let scenario = |session: &Session| {
        let (out, input) = (session.buffer(), session.buffer());
        let (mut kernel, stale) = (session.kernel(&out, &input), input.raw());
        let event = session.launch(&kernel).unwrap().raw();
        session.queue.finish().unwrap();
        drop(input);
        assert_eq!(session.launch(&kernel).err(), Some(CL_INVALID_KERNEL_ARGS));
        assert_eq!(kernel.set_value(1, stale).unwrap_err().code, CL_INVALID_MEM_OBJECT);
        // SAFETY: the layer keeps the stale handles from the driver, and the context is alive.
        unsafe {
            (0..3).for_each(|_| assert_eq!(raw::clReleaseMemObject(stale), CL_INVALID_MEM_OBJECT));
            let status = raw::clEnqueueMarkerWithWaitList(session.queue.raw(), 1, &event, null_mut());
            assert_eq!(status, CL_INVALID_EVENT_WAIT_LIST);
            let borrowed = kernel.info(CL_KERNEL_PROGRAM).unwrap().value().unwrap();
            assert_eq!(raw::clReleaseProgram(borrowed), CL_INVALID_PROGRAM);
        }
    };
    for outcome in under(&[VALIDATE], &[], scenario) {
        assert_eq!((outcome.lines("use after release"), outcome.lines("over-release")), (3, 2));
        assert_eq!((outcome.lines("released by clReleaseMemObject at /"), outcome.kept_reports), (3, 1));
        assert_eq!(outcome.lines("not shown: 2"), 1);
    }
}

#[test]
fn leaks_name_the_call_that_made_them() {
    let scenario = |session: &Session| {
        (0..3).for_each(|_| std::mem::forget(session.buffer()));
        let program = Program::from_source(&session.context, SOURCE).unwrap();
        program.build(session.device, "").unwrap();
        // SAFETY: there is room for the program's one kernel.
        unsafe { raw::clCreateKernelsInProgram(program.raw(), 1, &mut null_mut(), null_mut()) };
    };
    for outcome in under(&[VALIDATE], &[], scenario) {
        let program = env::current_exe().unwrap();
        let buffers = format!("leak: 3 x cl_mem created by clCreateBuffer at {}+0x", program.display());
        assert_eq!((outcome.lines(&buffers), outcome.lines("1 x cl_kernel created by clCreateKernelsIn")), (1, 1));
        assert_eq!((outcome.lines("leak"), outcome.kept_reports), (2, 0));
    }
}

#[test]
fn launches_on_mapped_memory_are_reported() {
    let scenario = |session: &Session| {
        let (out, whole) = (session.buffer(), session.buffer());
        let region = cl_buffer_region { origin: 2048, size: 1024 };
        // SAFETY: the region is aligned and within the buffer.
        let part = unsafe {
            let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
            Buffer::from_raw(raw::clCreateSubBuffer(whole.raw(), 0, kind, region, null_mut()))
        };
        let kernel = session.kernel(&out, &part);
        session.while_mapped(&whole, CL_MAP_WRITE, 0, || drop(session.launch(&kernel)));
        session.while_mapped(&whole, CL_MAP_WRITE, 2048, || drop(session.launch(&kernel)));
        session.while_mapped(&out, CL_MAP_READ, 0, || drop(session.launch(&kernel)));
    };
    for outcome in under(&[VALIDATE], &[], scenario) {
        assert_eq!(outcome.lines("argument 1 of twice is mapped for writing"), 1);
        assert_eq!((outcome.lines("argument 0 of twice is writable"), outcome.lines("error")), (1, 2));
    }
}

#[test]
fn waiting_in_a_callback_is_reported_and_refused() {
    let scenario = |session: &Session| {
        // SAFETY: an event is alive in its callback.
        assert_eq!(session.in_callback(|event| unsafe { raw::clWaitForEvents(1, &event) }), CL_INVALID_OPERATION);
    };
    for outcome in under(&[VALIDATE], &[], scenario) {
        assert_eq!((outcome.lines("blocking call in a callback"), outcome.lines("in clWaitForEvents")), (1, 1));
    }
}

#[test]
fn the_chosen_allocation_and_build_fail() {
    let scenario = |session: &Session| {
        let codes = [(); 3].map(|()| Buffer::new(&session.context, 64).err().map(|error| error.code));
        assert_eq!(codes, [None, Some(CL_MEM_OBJECT_ALLOCATION_FAILURE), None]);
        let program = Program::from_source(&session.context, SOURCE).unwrap();
        let error = program.build(session.device, "").unwrap_err();
        assert!(error.code == CL_BUILD_PROGRAM_FAILURE && error.context.contains("BROLGA_FAIL_BUILD"));
        program.build(session.device, "").unwrap();
        assert_eq!(program.build_info(session.device, CL_PROGRAM_BUILD_STATUS).unwrap().value(), Ok(CL_BUILD_SUCCESS));
    };
    let variables = [("BROLGA_FAIL_ALLOCATION", "2"), ("BROLGA_FAIL_BUILD", "1")];
    for outcome in under(&[VALIDATE, TRACE], &variables, scenario) {
        assert_eq!((outcome.lines("note: BROLGA_FAIL"), outcome.kept_reports), (2, 0));
        assert_eq!(outcome.spans("clBuildProgram")[0]["args"]["status"], "CL_BUILD_PROGRAM_FAILURE");
    }
}

/// Stands in for the Khronos loader, which is the one that uses these two functions.
#[test]
fn layers_start_with_properties_and_tables_of_any_length() {
    type Init = unsafe extern "C" fn(u32, *const usize, *mut u32, *mut *const usize, *const u64) -> cl_int;
    extern "C" fn platforms(_: u32, _: usize, _: usize) -> cl_int {
        -7
    }
    for (layer, entries) in [(TRACE, 200), (VALIDATE, 149)] {
        let mut target = vec![platforms as *const () as usize; entries];
        target[1] = 0;
        let (mut count, mut table) = (0, null());
        // SAFETY: the symbols have the types of `cl_layer.h`, and only the first slot is called.
        unsafe {
            let library = libloading::Library::new(library(layer)).unwrap();
            let init = library.get::<Init>("clInitLayerWithProperties").unwrap();
            let mut start = |list: &[u64]| init(entries as u32, target.as_ptr(), &mut count, &mut table, list.as_ptr());
            assert_eq!((start(&[1, 1, 0]), start(&[0])), (CL_INVALID_PROPERTY, CL_SUCCESS));
            assert_eq!((count as usize, *table.add(1)), (entries.min(150), 0));
            assert_eq!(library.get::<extern "C" fn() -> cl_int>("clDeinitLayer").unwrap()(), CL_SUCCESS);
            assert_eq!((*table.cast::<Dispatch>()).clGetPlatformIDs.unwrap()(0, null_mut(), null_mut()), -7);
        }
    }
}
