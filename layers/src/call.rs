//! One call of any entry point, with each argument as a word.

use std::ffi::CStr;
use std::slice;

use cl_api::*;

use crate::{EntryPoint, Object, Shape};

pub(crate) type Forward = unsafe fn(&[u64]) -> u64;

/// An object's kind and address.
pub type Handle = (Object, u64);

pub struct Call<'a> {
    pub entry: &'static EntryPoint,
    arguments: &'a mut [u64],
    forward: Forward,
    /// The result and the status, once the call has been forwarded or answered.
    outcome: Option<(u64, cl_int)>,
    kernels_created: cl_uint,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The arguments keep the contract of `entry`, which `forward` calls.
    pub(crate) unsafe fn new(entry: &'static EntryPoint, arguments: &'a mut [u64], forward: Forward) -> Self {
        Self { entry, arguments, forward, outcome: None, kernels_created: 0 }
    }

    pub fn arguments(&self) -> &[u64] {
        self.arguments
    }

    /// The argument of this name, or zero if the entry point has none.
    pub fn get(&self, parameter: &str) -> u64 {
        self.entry.position(parameter).map_or(0, |index| self.arguments[index])
    }

    /// # Safety
    /// The arguments keep the entry point's contract with this value, for as long as they are used.
    pub unsafe fn set(&mut self, parameter: &str, value: u64) {
        if let Some(index) = self.entry.position(parameter) {
            self.arguments[index] = value;
        }
    }

    pub fn text(&self, parameter: &str) -> Option<String> {
        let index =
            self.entry.position(parameter).filter(|&index| self.entry.parameters[index].shape == Shape::Text)?;
        let text = self.arguments[index] as *const c_char;
        // SAFETY: the API's strings are terminated.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
    }

    /// The handles or sizes that an argument lists. Sizes are read only once the driver has accepted their count.
    pub fn list(&self, index: usize) -> Option<&[u64]> {
        let parameter = &self.entry.parameters[index];
        let length = match (parameter.shape, parameter.name) {
            (Shape::Handles(_, count), _) => self.arguments[count],
            _ if !self.succeeded() => return None,
            (Shape::Sizes, name) if name.contains("_work_") => self.get("work_dim"),
            (Shape::Sizes, name) if name.ends_with("origin") || name == "region" => 3,
            (Shape::NewHandles(Object::Event), _) => 1,
            (Shape::NewHandles(Object::Kernel), _) => self.kernels_created.into(),
            _ => return None,
        };
        let start = self.arguments[index] as *const u64;
        // SAFETY: the API gives each of these lists this length.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, length as usize) })
    }

    /// Every handle that the application passes, with its parameter's name.
    pub fn handles(&self) -> impl Iterator<Item = (&'static str, Handle)> {
        self.entry.parameters.iter().enumerate().flat_map(|(index, parameter)| {
            let (object, addresses) = match parameter.shape {
                Shape::Handle(object) => (object, &self.arguments[index..=index]),
                Shape::Handles(object, _) => (object, self.list(index).unwrap_or_default()),
                _ => (Object::Event, &[][..]),
            };
            addresses.iter().map(move |&address| (parameter.name, (object, address)))
        })
    }

    /// The objects that the call has made. A link that fails may still make one, for its log.
    pub fn created(&self) -> Vec<Handle> {
        let mut created = Vec::new();
        if let Some(Shape::Handle(object)) = self.entry.result {
            created.push((object, self.result()));
        }
        for (index, parameter) in self.entry.parameters.iter().enumerate() {
            if let Shape::NewHandles(object) = parameter.shape {
                created.extend(self.list(index).unwrap_or_default().iter().map(|&address| (object, address)));
            }
        }
        created.retain(|&(_, address)| address != 0);
        created
    }

    /// The bytes given to `clSetKernelArg`, if they are a scalar, a vector or a handle.
    pub fn kernel_argument(&self) -> Option<&[u8]> {
        let (value, size) = (self.get("arg_value") as *const u8, self.get("arg_size") as usize);
        // A size that the driver has not accepted may be wrong.
        let is_readable = self.succeeded() && !value.is_null() && (1..=128).contains(&size);
        // SAFETY: the driver has read the same bytes.
        is_readable.then(|| unsafe { slice::from_raw_parts(value, size) })
    }

    /// The word given to `clSetKernelArg`, which may be a handle.
    pub fn kernel_argument_word(&self) -> Option<u64> {
        let value = self.get("arg_value") as *const u64;
        // SAFETY: the application says that there are eight bytes.
        (self.get("arg_size") == 8 && !value.is_null()).then(|| unsafe { value.read_unaligned() })
    }

    /// Whether the call waits for commands.
    pub fn waits(&self) -> bool {
        let mut arguments = self.entry.parameters.iter().zip(self.arguments());
        matches!(self.entry.name, "clFinish" | "clWaitForEvents")
            || arguments.any(|(parameter, &value)| parameter.name.starts_with("blocking_") && value != 0)
    }

    pub fn builds(&self) -> bool {
        matches!(self.entry.name, "clBuildProgram" | "clCompileProgram" | "clLinkProgram")
    }

    /// Passes the call down, unless it has been passed down or answered already.
    pub fn forward(&mut self) {
        if self.outcome.is_some() {
            return;
        }
        // The layer needs these two answers even when the application does not ask for them.
        let (mut status, mut kernels) = (CL_SUCCESS, 0);
        let spares = [("errcode_ret", &raw mut status), ("num_kernels_ret", &raw mut kernels)];
        let places = spares.map(|(name, spare)| {
            let given = self.get(name);
            let place = if given == 0 { spare } else { given as *mut cl_int };
            // SAFETY: the place is writable, and the application's argument is put back below.
            unsafe { self.set(name, place as u64) };
            (name, given, place)
        });
        // SAFETY: `new` and `set` require the arguments to keep the contract.
        let result = unsafe { (self.forward)(self.arguments) };
        let [status, kernels] = places.map(|(name, given, place)| {
            // SAFETY: the application passed `given`, and `place` is that or a spare.
            unsafe {
                self.set(name, given);
                place.read()
            }
        });
        self.kernels_created = kernels as cl_uint;
        self.outcome = Some((result, if self.returns_status() { result as cl_int } else { status }));
    }

    /// Ends the call with this status, and with no object, without passing it down.
    pub fn answer(&mut self, status: cl_int) {
        // SAFETY: the API makes `errcode_ret` null or writable.
        if let Some(place) = unsafe { (self.get("errcode_ret") as *mut cl_int).as_mut() } {
            *place = status;
        }
        self.outcome = Some((if self.returns_status() { status as u64 } else { 0 }, status));
    }

    /// Answers an info query.
    pub fn reply(&mut self, answer: &[u8]) {
        let [room, value, size] =
            ["param_value_size", "param_value", "param_value_size_ret"].map(|name| self.get(name));
        // SAFETY: the API makes both pointers null or writable, the first for `room` bytes.
        self.answer(unsafe { reply(answer, room as usize, value as *mut u8, size as *mut usize) });
    }

    /// The answer, if this is an info query that gave one. It must be a query whose answer is a word.
    pub fn answered_word(&self) -> Option<u64> {
        let value = self.get("param_value") as *const u64;
        let answered = self.succeeded() && !value.is_null() && self.get("param_value_size") >= 8;
        // SAFETY: the application gave room for a word, and the driver has filled it.
        answered.then(|| unsafe { value.read_unaligned() })
    }

    fn returns_status(&self) -> bool {
        self.entry.result == Some(Shape::Signed)
    }

    /// Zero until the call has been forwarded.
    pub fn result(&self) -> u64 {
        self.outcome.map_or(0, |(result, _)| result)
    }

    /// `None` until the call has been forwarded, and for the few entry points that have no status.
    pub fn status(&self) -> Option<cl_int> {
        let has_status = self.returns_status() || self.entry.position("errcode_ret").is_some();
        self.outcome.filter(|_| has_status).map(|(_, status)| status)
    }

    pub fn succeeded(&self) -> bool {
        self.status() == Some(CL_SUCCESS)
    }
}

/// # Safety
/// `value` is null or has `room` bytes, and `size` is null or writable.
pub(crate) unsafe fn reply(answer: &[u8], room: usize, value: *mut u8, size: *mut usize) -> cl_int {
    if !value.is_null() {
        if room < answer.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: there is room.
        unsafe { value.copy_from(answer.as_ptr(), answer.len()) };
    }
    // SAFETY: the caller's promise.
    if let Some(size) = unsafe { size.as_mut() } {
        *size = answer.len();
    }
    CL_SUCCESS
}
