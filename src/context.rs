//! Contexts.

use std::sync::Arc;

use cl_api::*;

use crate::callbacks::{self, Destructors};
use crate::memory::SharedMemory;
use crate::{Device, Error, Header, Result, settings};

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub header: Header,
    pub devices: Vec<Arc<Device>>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub shared_memory: SharedMemory,
    listener: Option<Listener>,
    destructors: Destructors,
}

impl Context {
    /// `listener` hears of failures that no call can return.
    pub fn new(
        devices: &[Arc<Device>],
        properties: Vec<cl_context_properties>,
        listener: Option<Listener>,
    ) -> Result<Arc<Self>> {
        ensure!(!devices.is_empty(), CL_INVALID_VALUE, "a context needs a device");
        let mut distinct: Vec<Arc<Device>> = Vec::new();
        for device in devices {
            if !distinct.iter().any(|seen| Arc::ptr_eq(seen, device)) {
                distinct.push(device.clone());
            }
        }
        Ok(Arc::new(Self {
            header: Header::default(),
            devices: distinct,
            properties,
            shared_memory: SharedMemory::default(),
            listener,
            destructors: Destructors::default(),
        }))
    }

    pub fn on_drop(&self, callback: impl FnOnce() + Send + 'static) {
        self.destructors.add(Box::new(callback));
    }

    /// Fails unless `other`, the context of `what`, is this one.
    pub(crate) fn owns(&self, other: &Context, what: &str) -> Result<()> {
        ensure!(std::ptr::eq(self, other), CL_INVALID_CONTEXT, "{what} belongs to another context");
        Ok(())
    }

    pub(crate) fn check_device(&self, device: &Device) -> Result<()> {
        let is_member = self.devices.iter().any(|member| device.is_part_of(member));
        ensure!(is_member, CL_INVALID_DEVICE, "the device is not in the context");
        Ok(())
    }

    pub(crate) fn report(&self, error: &Error) {
        settings::log(format_args!("a command failed: {error}"));
        if let Some(listener) = self.listener.clone() {
            let text = error.to_string();
            callbacks::post(Box::new(move || listener(&text)));
        }
    }
}
