//! Samplers.

use std::sync::Arc;

use cl_api::*;
use clc_ir::abi::sampler::*;

use crate::{Context, Header, Result};

#[repr(C)]
pub struct Sampler {
    pub header: Header,
    pub context: Arc<Context>,
    pub normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    /// As the application gave them.
    pub properties: Vec<cl_sampler_properties>,
    /// As kernels see it.
    pub(crate) bits: u32,
}

impl Sampler {
    pub fn new(
        context: &Arc<Context>,
        normalized: bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
        properties: Vec<cl_sampler_properties>,
    ) -> Result<Arc<Self>> {
        let addressing_bits = match addressing {
            CL_ADDRESS_NONE => ADDRESS_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_CLAMP => ADDRESS_CLAMP,
            CL_ADDRESS_REPEAT => ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => ADDRESS_MIRRORED_REPEAT,
            _ => return Err(error!(CL_INVALID_VALUE, "{addressing:#x} is not an addressing mode")),
        };
        let filter_bits = match filter {
            CL_FILTER_NEAREST => FILTER_NEAREST,
            CL_FILTER_LINEAR => FILTER_LINEAR,
            _ => return Err(error!(CL_INVALID_VALUE, "{filter:#x} is not a filter mode")),
        };
        let bits = addressing_bits | filter_bits | if normalized { NORMALIZED_COORDS } else { 0 };
        let (header, context) = (Header::default(), context.clone());
        Ok(Arc::new(Self { header, context, normalized, addressing, filter, properties, bits }))
    }
}
