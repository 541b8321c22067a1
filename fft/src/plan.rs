//! A schedule, built for a device and ready to run.

use cl_api::client::{self, Buffer, Context, Device, Event, Kernel, Plain, Program, Queue};
use cl_api::*;
use parking_lot::Mutex;

use crate::generate::{Launch, generate};
use crate::machine::{Machine, Style};
use crate::schedule::Place;
use crate::tables::Table;
use crate::transform::{Callback, Direction, Kind, Precision, Transform};
use crate::{Error, Result, planner};

/// What few plans need.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default, the style that suits the device's type.
    pub style: Option<Style>,
    /// Loads each element of the input, once.
    pub pre_callback: Option<Callback>,
    /// Stores each element of the output, once.
    pub post_callback: Option<Callback>,
}

/// One run of a plan.
#[derive(Clone, Copy, Debug)]
pub struct Execution<'a> {
    /// Real transforms have only one direction, and ignore this.
    pub direction: Direction,
    /// Multiplies the result.
    pub scale: f64,
    /// One buffer, or two if planar.
    pub input: &'a [Buffer],
    /// Likewise. Ignored in place.
    pub output: &'a [Buffer],
    /// At least [`Plan::scratch_bytes`]. Without it the plan keeps a buffer of its own.
    pub scratch: Option<&'a Buffer>,
    /// Events to wait for.
    pub after: &'a [Event],
}

impl<'a> Execution<'a> {
    /// Unscaled, and waiting for nothing.
    pub fn new(direction: Direction, input: &'a [Buffer], output: &'a [Buffer]) -> Self {
        Self { direction, scale: 1.0, input, output, scratch: None, after: &[] }
    }
}

/// The kernels for one [`Transform`] on one device. Many threads and queues may use it at once.
pub struct Plan {
    transform: Transform,
    options: Options,
    context: Context,
    device: Device,
    source: String,
    tables: Option<Buffer>,
    scratch_bytes: usize,
    state: Mutex<State>,
}

struct State {
    kernels: Vec<(Kernel, Launch)>,
    scratch: Option<Scratch>,
}

/// The plan's own scratch buffer, and its last use.
struct Scratch {
    buffer: Buffer,
    queue: Queue,
    done: Event,
}

impl Scratch {
    fn is_free_for(&self, queue: &Queue) -> Result<bool> {
        let properties: cl_command_queue_properties = queue.info(CL_QUEUE_PROPERTIES)?.value()?;
        let in_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        Ok((self.queue == *queue && in_order) || self.done.status()? == CL_COMPLETE)
    }
}

impl Plan {
    /// Plans for the queue's context and device.
    pub fn new(queue: &Queue, transform: &Transform) -> Result<Self> {
        // SAFETY: there are no callbacks.
        unsafe { Self::with_options(queue, transform, Options::default()) }
    }

    /// # Safety
    /// Any callbacks stay within the buffers that they are given, whose sizes the plan therefore does not check.
    pub unsafe fn with_options(queue: &Queue, transform: &Transform, options: Options) -> Result<Self> {
        let (context, device) = (queue.context()?, queue.device()?);
        let max_bytes = device.info(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?.value::<u64>()? as usize;
        transform.validate(max_bytes)?;
        if transform.precision == Precision::Double && !device.info(CL_DEVICE_EXTENSIONS)?.text().contains("_fp64") {
            return Err(Error::NoDoublePrecision);
        }

        let callbacks = [options.pre_callback.as_ref(), options.post_callback.as_ref()];
        let mut machine = Machine::of(device, transform.precision, options.style)?;
        let reserved = callbacks.iter().flatten().map(|callback| callback.local_bytes).fold(0, usize::saturating_add);
        machine.local_bytes = machine.local_bytes.saturating_sub(reserved);
        let schedule = planner::schedule(transform, &machine, callbacks.map(|callback| callback.is_some()));
        let generated = generate(&schedule, transform, &machine, callbacks);

        let bytes = |reals: usize| reals * transform.precision.bytes();
        let scratch_bytes = bytes(schedule.iter().map(|kernel| kernel.reach(Place::Scratch)).max().unwrap_or(0));
        if scratch_bytes.max(bytes(generated.tables.iter().map(Table::reals).sum())) > max_bytes {
            return Err(Error::Size(format!("the work space exceeds the {max_bytes} bytes that a buffer can hold")));
        }
        let program = Program::from_source(&context, &generated.source)?;
        // Some drivers print their count of warnings in the host's terminal.
        program.build(device, "-w")?;
        let kernels = generated.launches.into_iter().map(|launch| Ok((program.kernel(&launch.name)?, launch)));
        let state = Mutex::new(State { kernels: kernels.collect::<Result<_>>()?, scratch: None });
        let tables = match transform.precision {
            Precision::Single => upload(&context, &generated.tables, |value| value as f32)?,
            Precision::Double => upload(&context, &generated.tables, |value| value)?,
        };
        let (transform, source) = (transform.clone(), generated.source);
        Ok(Self { transform, options, context, device, source, tables, scratch_bytes, state })
    }

    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// The OpenCL C that was generated.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The temporary memory that a run needs. Often none.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// Enqueues the transform, without waiting. The event is that of its last kernel.
    pub fn enqueue(&self, queue: &Queue, execution: &Execution<'_>) -> Result<Event> {
        let output = if self.transform.in_place { execution.input } else { execution.output };
        self.check(queue, execution, output)?;
        let mut state = self.state.lock();
        let own_scratch = match &state.scratch {
            _ if self.scratch_bytes == 0 || execution.scratch.is_some() => None,
            Some(scratch) if scratch.is_free_for(queue)? => Some(scratch.buffer.clone()),
            _ => Some(Buffer::new(&self.context, self.scratch_bytes)?),
        };
        let [pre_data, post_data] = [&self.options.pre_callback, &self.options.post_callback]
            .map(|callback| callback.as_ref().and_then(|callback| callback.data.as_ref()));
        // The order of the parameters that `generate` gives every kernel.
        let buffers = [
            execution.input.first(),
            execution.input.get(1),
            output.first(),
            output.get(1),
            own_scratch.as_ref().or(execution.scratch),
            self.tables.as_ref(),
            pre_data,
            post_data,
        ];
        let backward = match self.transform.kind {
            Kind::Complex => execution.direction == Direction::Backward,
            kind => kind == Kind::ComplexToReal,
        };
        let numbers = [if backward { -1.0 } else { 1.0 }, execution.scale * planner::gain(&self.transform)];

        let mut last: Option<Event> = None;
        for (kernel, launch) in &mut state.kernels {
            for (index, buffer) in (0..).zip(buffers) {
                kernel.set_value(index, buffer.map_or(std::ptr::null_mut(), Buffer::raw))?;
            }
            for (index, number) in (buffers.len() as u32..).zip(numbers) {
                match self.transform.precision {
                    Precision::Single => kernel.set_value(index, number as f32)?,
                    Precision::Double => kernel.set_value(index, number)?,
                }
            }
            let after = last.as_ref().map_or(execution.after, std::slice::from_ref);
            // SAFETY: the kernels stay within the layouts, which `check` held against the buffers, and
            // whoever gave callbacks vouched for them.
            last = Some(unsafe { queue.launch(kernel, &launch.global, &launch.local, after) }?);
        }
        let done = last.expect("a schedule has a kernel");
        if let Some(buffer) = own_scratch {
            state.scratch = Some(Scratch { buffer, queue: queue.clone(), done: done.clone() });
        }
        Ok(done)
    }

    fn check(&self, queue: &Queue, execution: &Execution<'_>, output: &[Buffer]) -> Result<()> {
        if queue.device()? != self.device {
            return Err(Error::OtherDevice);
        }
        let has_room = |what, buffer: &Buffer, needed| {
            if buffer.info(CL_MEM_CONTEXT)?.value::<cl_context>()? != self.context.raw() {
                let reason = format!("the {what} belongs to another context than the plan");
                return Err(client::Error::new(CL_INVALID_CONTEXT, reason).into());
            }
            let bytes = buffer.size()?;
            if bytes < needed { Err(Error::TooSmall { what, bytes, needed }) } else { Ok(()) }
        };
        let given = [(execution.input, &self.options.pre_callback), (output, &self.options.post_callback)];
        for (side, (buffers, callback)) in self.transform.sides().iter().zip(given) {
            if buffers.len() != side.buffers() {
                let (name, wanted, given) = (side.name, side.buffers(), buffers.len());
                return Err(Error::Layout(format!("the {name} takes {wanted} buffers, not {given}")));
            }
            let needed = if callback.is_some() { 0 } else { side.span() * self.transform.precision.bytes() };
            buffers.iter().try_for_each(|buffer| has_room(side.name, buffer, needed))?;
        }
        if !self.transform.in_place && output.iter().any(|buffer| execution.input.contains(buffer)) {
            return Err(Error::Layout("the plan is out of place, but an output buffer is also an input".into()));
        }
        execution.scratch.map_or(Ok(()), |scratch| has_room("scratch buffer", scratch, self.scratch_bytes))
    }
}

fn upload<T: Plain>(context: &Context, tables: &[Table], narrow: impl Fn(f64) -> T) -> Result<Option<Buffer>> {
    let mut reals = Vec::new();
    for table in tables {
        let start = reals.len();
        reals.resize(start + table.reals(), narrow(0.0));
        table.fill(&mut reals[start..], &narrow);
    }
    Ok(if reals.is_empty() { None } else { Some(Buffer::from_slice(context, &reals)?) })
}
