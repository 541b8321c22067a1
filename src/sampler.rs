//! Samplers.

use std::sync::Arc;

use cl_api::*;
use clc_ir::abi::sampler::*;

use crate::vendor::Object;
use crate::{Context, Header, Result};

#[repr(C)]
pub struct Sampler {
    pub header: Header,
    /// One for each of the context's sessions.
    twins: Vec<Result<Object>>,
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
        let twins = context.sessions.iter().map(|session| session.sampler(normalized, addressing, filter)).collect();
        let (header, context) = (Header::default(), context.clone());
        let sampler = Arc::new(Self { header, twins, context, normalized, addressing, filter, properties, bits });
        if !sampler.twins.is_empty() {
            sampler.context.known.add_sampler(&sampler);
        }
        Ok(sampler)
    }

    pub(crate) fn twin(&self, session: usize) -> Result<&Object> {
        self.twins[session].as_ref().map_err(Clone::clone)
    }
}
