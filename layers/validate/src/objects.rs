//! Counts the application's references to each object: use after release, over-release and leaks.
//!
//! A handle that the layer has never seen is left to the driver.

use std::collections::{BTreeMap, BTreeSet};
use std::process;
use std::sync::Arc;

use brolga_layers::{Call, Handle, Object};
use cl_api::*;
use parking_lot::Mutex;

use crate::site::Site;
use crate::{callbacks, report};

struct Record {
    /// Shared with whatever must know this object from a later one at its address.
    created: Arc<Site>,
    process: u32,
    references: u64,
    /// The last release. It is forgotten when the driver shows that the object is still alive.
    released: Option<Site>,
}

struct Objects {
    records: BTreeMap<Handle, Record>,
    /// The kinds that extension functions may make unseen, perhaps at a released object's address.
    made_elsewhere: BTreeSet<Object>,
}

static OBJECTS: Mutex<Objects> = Mutex::new(Objects { records: BTreeMap::new(), made_elsewhere: BTreeSet::new() });

/// One object, as distinct from others that have had or will have its address.
#[derive(Clone)]
pub struct Identity {
    pub handle: Handle,
    created: Arc<Site>,
}

impl Identity {
    pub fn of(handle: Handle) -> Option<Self> {
        let objects = OBJECTS.lock();
        Some(Self { handle, created: objects.records.get(&handle)?.created.clone() })
    }

    /// What became of the object, if the application has let go of it.
    pub fn fate(&self) -> Option<String> {
        let (created, released) = {
            let objects = OBJECTS.lock();
            let record = objects.records.get(&self.handle).filter(|record| Arc::ptr_eq(&record.created, &self.created));
            match record {
                Some(record) => (&self.created, Some(record.released.clone()?)),
                None => (&self.created, None),
            }
        };
        let released = released.map_or(String::new(), |site| format!("\n  released by {site}"));
        Some(format!("{} that has been released\n  created by {created}{released}", describe(self.handle)))
    }
}

fn describe((object, address): Handle) -> String {
    format!("a {} ({address:#x})", object.type_name())
}

pub fn invalid(object: Object) -> cl_int {
    match object {
        Object::Context => CL_INVALID_CONTEXT,
        Object::Queue => CL_INVALID_COMMAND_QUEUE,
        Object::Memory => CL_INVALID_MEM_OBJECT,
        Object::Sampler => CL_INVALID_SAMPLER,
        Object::Program => CL_INVALID_PROGRAM,
        Object::Kernel => CL_INVALID_KERNEL,
        Object::Event => CL_INVALID_EVENT,
    }
}

/// Refuses a call that passes a released handle. A release is counted here, before the address can be reused.
pub fn check(call: &Call<'_>) -> Result<(), cl_int> {
    let releases = call.entry.name.starts_with("clRelease");
    for (parameter, handle) in call.handles() {
        if let Some(fate) = Identity::of(handle).filter(|_| !callbacks::is_subject(handle)).and_then(|id| id.fate()) {
            let kind = if releases { "over-release" } else { "use after release" };
            report::error(call, kind, || format!("{parameter} names {fate}"));
            return Err(if parameter == "event_wait_list" { CL_INVALID_EVENT_WAIT_LIST } else { invalid(handle.0) });
        }
        if releases && !release(handle, Site::of(call)) {
            let what = describe(handle);
            report::error(call, "over-release", || format!("the application holds no reference to {what}"));
            return Err(invalid(handle.0));
        }
    }
    Ok(())
}

/// False if the application has no reference to give up.
fn release(handle: Handle, site: Site) -> bool {
    let mut objects = OBJECTS.lock();
    let is_ambiguous = objects.made_elsewhere.contains(&handle.0);
    let Some(record) = objects.records.get_mut(&handle) else { return true };
    let Some(left) = record.references.checked_sub(1) else { return false };
    record.references = left;
    if left == 0 && is_ambiguous {
        objects.records.remove(&handle);
    } else if left == 0 {
        record.released = Some(site);
    }
    true
}

/// The driver has shown the application this handle, so it may use it and retain it, though not release it.
pub fn lend(handle: Handle) {
    if let Some(record) = OBJECTS.lock().records.get_mut(&handle) {
        record.released = None;
    }
}

/// Notes what a call that has been passed down did.
pub fn record(call: &Call<'_>) {
    let created = call.created();
    if !created.is_empty() {
        let (site, process) = (Site::of(call), process::id());
        let record = |handle| (handle, Record { created: site.clone().into(), process, references: 1, released: None });
        OBJECTS.lock().records.extend(created.into_iter().map(record));
    }
    if call.entry.name.starts_with("clRetain") && call.succeeded() {
        for (_, handle) in call.handles() {
            OBJECTS.lock().records.entry(handle).and_modify(|record| record.references += 1);
            lend(handle);
        }
    }
    if let Some(object) = queried_object(call.get("param_name") as u32)
        && let Some(address) = call.answered_word()
    {
        lend((object, address));
    }
    if let Some(name) = call.text("func_name").filter(|_| call.result() != 0) {
        let mut objects = OBJECTS.lock();
        for object in made_by_extension(&name) {
            objects.made_elsewhere.insert(object);
            objects.records.retain(|handle, record| handle.0 != object || record.references > 0);
        }
    }
}

fn queried_object(name: u32) -> Option<Object> {
    match name {
        CL_QUEUE_CONTEXT | CL_MEM_CONTEXT | CL_SAMPLER_CONTEXT | CL_PROGRAM_CONTEXT | CL_KERNEL_CONTEXT
        | CL_EVENT_CONTEXT => Some(Object::Context),
        CL_EVENT_COMMAND_QUEUE | CL_QUEUE_DEVICE_DEFAULT => Some(Object::Queue),
        CL_MEM_ASSOCIATED_MEMOBJECT | CL_IMAGE_BUFFER => Some(Object::Memory),
        CL_KERNEL_PROGRAM => Some(Object::Program),
        _ => None,
    }
}

/// Functions that are looked up by name do not pass through layers.
fn made_by_extension(function: &str) -> impl Iterator<Item = Object> {
    let prefixes = [
        ("clEnqueue", Object::Event),
        ("clCreateEvent", Object::Event),
        ("clCreateCommandQueue", Object::Queue),
        ("clCreateProgram", Object::Program),
        ("clCreateBuffer", Object::Memory),
        ("clCreateImage", Object::Memory),
        ("clCreateFrom", Object::Memory),
        ("clImportMemory", Object::Memory),
    ];
    prefixes.into_iter().filter(|(prefix, _)| function.starts_with(prefix)).map(|(_, object)| object)
}

/// What was made before a fork is the parent's to release.
pub fn report_leaks() {
    let is_leaked = |(_, record): &(&Handle, &Record)| record.references > 0 && record.process == process::id();
    let mut stacks = BTreeMap::<_, u64>::new();
    for (&(object, _), record) in OBJECTS.lock().records.iter().filter(is_leaked) {
        *stacks.entry((object, record.created.clone())).or_default() += 1;
    }
    let mut callers = BTreeMap::<_, u64>::new();
    for ((object, site), count) in stacks {
        *callers.entry((object, site.to_string())).or_default() += count;
    }
    for ((object, site), count) in callers {
        report::remark("warning", &format!("leak: {count} x {} created by {site}", object.type_name()));
    }
}
