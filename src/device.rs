//! The CPU device, its sub-devices, and vendors' devices.

use std::sync::{Arc, OnceLock};

use cl_api::*;
use once_cell::sync::Lazy;

use crate::cpu::Executor;
use crate::process::{self, PerProcess};
use crate::{Discovery, Header, Profile, Result, Vendor, settings};

#[repr(C)]
pub struct Device {
    pub header: Header,
    /// Set if another driver does this device's work.
    pub vendor: Option<&'static Vendor>,
    /// The threads that work for it; one for a vendor's device, whose maps and native kernels run here.
    pub compute_units: usize,
    /// For a sub-device, where it came from.
    pub parent: Option<(Arc<Device>, Partition)>,
    /// The only CPUs that a sub-device works on.
    cpus: Option<Vec<usize>>,
    executor: PerProcess<Arc<Executor>>,
}

/// A way to divide a device's compute units.
#[derive(Clone, Debug)]
pub enum Partition {
    Equally(usize),
    ByCounts(Vec<usize>),
}

impl Device {
    pub fn cpu() -> &'static Arc<Device> {
        static CPU: Lazy<Arc<Device>> = Lazy::new(|| {
            let available = || std::thread::available_parallelism().map_or(1, usize::from);
            Device::new(settings::threads().unwrap_or_else(available), None, None).into()
        });
        &CPU
    }

    /// The platform's devices, the default first.
    pub fn all() -> &'static [Arc<Device>] {
        static ALL: OnceLock<Vec<Arc<Device>>> = OnceLock::new();
        let Some(found) = Discovery::get() else { return std::slice::from_ref(Self::cpu()) };
        let offered = |vendor| Arc::new(Self { vendor: Some(vendor), ..Self::new(1, None, None) });
        ALL.get_or_init(|| found.vendors.iter().map(offered).chain([Self::cpu().clone()]).collect())
    }

    pub fn device_type(&self) -> cl_device_type {
        self.vendor.map_or_else(|| Profile::chosen().device_type(), |vendor| vendor.device_type)
    }

    /// The devices that match a `cl_device_type`; never empty.
    pub fn of_type(types: cl_device_type) -> Result<Vec<Arc<Device>>> {
        let known = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        ensure!(types & known != 0, CL_INVALID_DEVICE_TYPE, "{types:#x} is not a device type");
        let is_wanted = |&(index, device): &(usize, &Arc<Device>)| {
            types & device.device_type() != 0 || index == 0 && types & CL_DEVICE_TYPE_DEFAULT != 0
        };
        let devices: Vec<_> =
            Self::all().iter().enumerate().filter(is_wanted).map(|(_, device)| device.clone()).collect();
        let hint = "BROLGA_AS_GPU=1 makes the CPU a GPU";
        ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "no device has type {types:#x}; {hint}");
        Ok(devices)
    }

    fn new(compute_units: usize, parent: Option<(Arc<Device>, Partition)>, cpus: Option<Vec<usize>>) -> Self {
        Self { header: Header::default(), vendor: None, compute_units, parent, cpus, executor: PerProcess::new() }
    }

    pub fn can_partition(&self) -> bool {
        self.compute_units > 1
    }

    pub fn partition(self: &Arc<Self>, partition: &Partition) -> Result<Vec<Arc<Device>>> {
        let units = self.compute_units;
        ensure!(self.can_partition(), CL_INVALID_VALUE, "this device cannot be partitioned");
        let counts = match *partition {
            Partition::Equally(each) => {
                ensure!(each > 0, CL_INVALID_VALUE, "a sub-device needs a compute unit");
                ensure!(each <= units, CL_INVALID_DEVICE_PARTITION_COUNT, "{each} compute units are more than {units}");
                ensure!(each < units, CL_DEVICE_PARTITION_FAILED, "a sub-device of {each} units is the whole device");
                vec![each; units / each]
            }
            Partition::ByCounts(ref counts) => {
                let total = counts.iter().fold(0usize, |total, &count| total.saturating_add(count));
                let fits = !counts.is_empty() && !counts.contains(&0) && total <= units;
                ensure!(fits, CL_INVALID_DEVICE_PARTITION_COUNT, "cannot divide {units} compute units as {counts:?}");
                counts.clone()
            }
        };
        // A quota or BROLGA_THREADS may leave more or fewer CPUs than units.
        let cpus = self.cpus.clone().unwrap_or_else(process::allowed_cpus);
        let mut first_unit = 0;
        let sub_device = |count: usize| {
            let first = first_unit * cpus.len() / units;
            first_unit += count;
            let share = cpus.iter().copied().take((first_unit * cpus.len() / units).max(first + 1)).skip(first);
            Self::new(count, Some((self.clone(), partition.clone())), Some(share.collect())).into()
        };
        Ok(counts.into_iter().map(sub_device).collect())
    }

    /// Whether this is `other` or was cut from it.
    pub fn is_part_of(&self, other: &Device) -> bool {
        std::ptr::eq(self, other) || self.parent.as_ref().is_some_and(|(parent, _)| parent.is_part_of(other))
    }

    pub(crate) fn executor(&self) -> &Arc<Executor> {
        self.executor.get(|| Executor::new(self.compute_units, self.cpus.clone()))
    }
}
