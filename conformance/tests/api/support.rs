//! What the API tests share.

pub use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

pub use cl_api::client::{Buffer, Context, Device, Event, Info, Kernel, Plain, Program, Queue, raw};
pub use cl_api::*;

/// Only a hang takes this long.
pub const FOREVER: Duration = Duration::from_secs(120);

/// Makes a raw call.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {
        // SAFETY: the tests pass live handles and room enough, or else values that the driver must refuse unread.
        unsafe { raw::$name($($arg),*) }
    };
}

/// Makes a raw call that must give this status.
macro_rules! gives {
    ($code:expr, $name:ident($($arg:expr),* $(,)?)) => { assert_eq!(call!($name($($arg),*)), $code, stringify!($name)) };
}

/// Makes a raw call that must succeed.
macro_rules! ok {
    ($name:ident($($arg:expr),* $(,)?)) => { gives!(CL_SUCCESS, $name($($arg),*)) };
}

/// Makes an enqueue call with no events, and gives its status.
macro_rules! enqueue {
    ($name:ident($($arg:expr),* $(,)?)) => { call!($name($($arg,)* 0, null(), null_mut())) };
}

/// Makes a call that ends with a status pointer, and gives its pointer or its status.
macro_rules! create {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut code = 1;
        let made = call!($name($($arg,)* &mut code));
        assert_eq!(made.is_null(), code != CL_SUCCESS, "{} gave {made:?} with status {code}", stringify!($name));
        if made.is_null() { Err(code) } else { Ok(made) }
    }};
    ($type:ident: $($call:tt)*) => {
        // SAFETY: a new object comes with a reference.
        create!($($call)*).map(|handle| unsafe { $type::from_raw(handle) })
    };
}

/// Makes a query whose last three arguments are left out.
macro_rules! query {
    ($name:ident($($arg:expr),*)) => {
        Info::query(stringify!($name), |room, value, size| call!($name($($arg,)* room, value, size)))
    };
}

/// A context and an in-order queue.
pub struct Gear {
    pub device: Device,
    pub context: Context,
    pub queue: Queue,
}

impl Gear {
    pub fn new() -> Self {
        brolga_conformance::use_brolga();
        Self::on(Device::first().unwrap())
    }

    pub fn on(device: Device) -> Self {
        let context = Context::new(device).unwrap();
        Self { device, queue: Queue::new(&context, device, 0).unwrap(), context }
    }

    pub fn queue_with(&self, flags: cl_command_queue_properties) -> Queue {
        Queue::new(&self.context, self.device, flags).unwrap()
    }

    pub fn buffer<T: Plain>(&self, data: &[T]) -> Buffer {
        Buffer::from_slice(&self.context, data).unwrap()
    }

    pub fn read<T: Plain>(&self, buffer: &Buffer) -> Vec<T> {
        self.queue.read_all(buffer).unwrap()
    }

    pub fn program(&self, source: impl AsRef<[u8]>, options: &str) -> Program {
        let program = Program::from_source(&self.context, source).unwrap();
        program.build(self.device, options).unwrap();
        program
    }

    /// The kernel `k`, with buffers for its first arguments.
    pub fn kernel(&self, source: &str, buffers: &[&Buffer]) -> Kernel {
        with_buffers(&self.program(source, ""), buffers)
    }

    pub fn run(&self, kernel: &Kernel, global: &[usize], local: &[usize]) {
        launch(&self.queue, kernel, global, local, &[]).unwrap().wait().unwrap();
    }

    /// What the kernel `k` of `program` makes of `data`, its only argument.
    pub fn apply<T: Plain>(&self, program: &Program, data: &[T], global: &[usize], local: &[usize]) -> Vec<T> {
        let buffer = self.buffer(data);
        self.run(&with_buffers(program, &[&buffer]), global, local);
        self.read(&buffer)
    }

    pub fn gate(&self) -> Event {
        create!(Event: clCreateUserEvent(self.context.raw())).unwrap()
    }
}

pub fn with_buffers(program: &Program, buffers: &[&Buffer]) -> Kernel {
    let mut kernel = program.kernel("k").unwrap();
    (0..).zip(buffers).for_each(|(index, buffer)| kernel.set_buffer(index, buffer).unwrap());
    kernel
}

pub fn launch(
    queue: &Queue,
    kernel: &Kernel,
    global: &[usize],
    local: &[usize],
    after: &[Event],
) -> Result<Event, cl_int> {
    // SAFETY: the tests' kernels stay within their arguments.
    unsafe { queue.launch(kernel, global, local, after) }.map_err(|error| error.code)
}

/// Enqueues a marker or a barrier.
pub fn mark(
    enqueue: unsafe fn(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> cl_int,
    queue: &Queue,
    after: &[Event],
) -> Event {
    let (waits, mut event) = (if after.is_empty() { null() } else { after.as_ptr().cast() }, null_mut());
    // SAFETY: an `Event` is laid out as its handle, and the new one comes with a reference.
    unsafe {
        assert_eq!(enqueue(queue.raw(), after.len() as cl_uint, waits, &mut event), CL_SUCCESS);
        Event::from_raw(event)
    }
}

pub fn marker(queue: &Queue, after: &[Event]) -> Event {
    mark(raw::clEnqueueMarkerWithWaitList, queue, after)
}

pub fn open(gate: &Event) {
    ok!(clSetUserEventStatus(gate.raw(), CL_COMPLETE));
}

pub fn host<T>(data: &[T]) -> *mut c_void {
    data.as_ptr().cast_mut().cast()
}

pub fn host_mut<T>(data: &mut [T]) -> *mut c_void {
    data.as_mut_ptr().cast()
}

type Handler = Box<dyn FnOnce(cl_event, cl_int) + Send>;

pub fn on_status(event: cl_event, status: cl_int, handler: impl FnOnce(cl_event, cl_int) + Send + 'static) {
    unsafe extern "C" fn forward(event: cl_event, status: cl_int, data: *mut c_void) {
        // SAFETY: the data is the box made below, and a callback is called once.
        unsafe { Box::from_raw(data.cast::<Handler>())(event, status) }
    }
    let data = Box::into_raw(Box::<Handler>::new(Box::new(handler)));
    ok!(clSetEventCallback(event, status, Some(forward), data.cast()));
}

/// Hears from callbacks that take an object and user data.
pub struct Listener {
    sender: Sender<&'static str>,
    pub heard: Receiver<&'static str>,
}

impl Listener {
    pub const CALLBACK: MemCallback = Some(Self::forward);

    pub fn new() -> Self {
        let (sender, heard) = mpsc::channel();
        Self { sender, heard }
    }

    /// The user data that makes [`Listener::CALLBACK`] say `word`.
    pub fn saying(&self, word: &'static str) -> *mut c_void {
        Box::into_raw(Box::new((self.sender.clone(), word))).cast()
    }

    unsafe extern "C" fn forward(_: *mut c_void, data: *mut c_void) {
        // SAFETY: the data came from `saying`, and such a callback is called once.
        let (sender, word) = *unsafe { Box::from_raw(data.cast::<(Sender<&'static str>, &'static str)>()) };
        sender.send(word).unwrap();
    }

    pub fn next<const N: usize>(&self) -> [&'static str; N] {
        std::array::from_fn(|_| self.heard.recv_timeout(FOREVER).unwrap())
    }
}
