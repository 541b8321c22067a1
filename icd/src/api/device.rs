//! Finding and dividing devices, and their clock.

pub use {clReleaseDevice as clReleaseDeviceEXT, clRetainDevice as clRetainDeviceEXT};

use super::prelude::*;

pub fn clGetDeviceIDs(_: Option<Ref<Platform>>, types: cl_device_type, list: OutList<cl_device_id>) -> Result<()> {
    list.check_wanted()?;
    let devices = Device::of_type(types);
    let found = devices.as_deref().unwrap_or_default();
    list.set(found.len(), handles(found));
    devices.map(drop)
}

pub fn clCreateSubDevices(
    device: Ref<Device>,
    properties: Array<cl_device_partition_property>,
    list: OutList<cl_device_id>,
) -> Result<()> {
    ensure!(!properties.0.is_null(), CL_INVALID_VALUE, "the property list is null");
    // SAFETY: a word is read only if those before it say that the list goes on.
    let word = |index| unsafe { properties.0.add(index).read() };
    let partition = match word(0) {
        CL_DEVICE_PARTITION_EQUALLY => Partition::Equally(word(1) as usize),
        CL_DEVICE_PARTITION_BY_COUNTS => {
            Partition::ByCounts((1..).map(|index| word(index) as usize).take_while(|&count| count != 0).collect())
        }
        other => return Err(error!(CL_INVALID_VALUE, "the device cannot be partitioned by {other:#x}")),
    };
    let devices = device.partition(&partition)?;
    list.check_room(devices.len())?;
    list.set(devices.len(), devices.into_iter().map(give));
    Ok(())
}

pub fn clRetainDevice(device: Ref<Device>) -> Result<()> {
    if device.parent.is_some() { retain(device) } else { Ok(()) }
}

pub fn clReleaseDevice(device: Ref<Device>) -> Result<()> {
    if device.parent.is_some() { release(device) } else { Ok(()) }
}

pub fn clGetDeviceAndHostTimer(device: Ref<Device>, on_device: Out<cl_ulong>, on_host: Out<cl_ulong>) -> Result<()> {
    ensure!(on_device.is_wanted() && on_host.is_wanted(), CL_INVALID_VALUE, "a result pointer is null");
    let [device_time, host_time] = timers(&device)?;
    on_device.set(device_time);
    on_host.set(host_time);
    Ok(())
}

pub fn clGetHostTimer(device: Ref<Device>, on_host: Out<cl_ulong>) -> Result<()> {
    ensure!(on_host.is_wanted(), CL_INVALID_VALUE, "the result pointer is null");
    on_host.set(timers(&device)?[1]);
    Ok(())
}

fn timers(device: &Device) -> Result<[cl_ulong; 2]> {
    device.vendor.map_or_else(|| Ok([host::now(); 2]), Vendor::timers)
}
