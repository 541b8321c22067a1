//! Programs that are given as SPIR-V.

use cl_api::*;
use clc_spirv::{Binary, Specialisation};
use parking_lot::Mutex;

use crate::Result;

pub struct Spirv {
    pub bytes: Vec<u8>,
    pub(super) binary: Binary,
    pub(super) constants: Mutex<Specialisation>,
}

impl Spirv {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let binary = Binary::parse(bytes).map_err(|reason| error!(CL_INVALID_VALUE, "{reason}"))?;
        Ok(Self { bytes: bytes.to_vec(), binary, constants: Mutex::default() })
    }

    /// Sets a specialisation constant for later builds.
    pub fn specialise(&self, id: u32, value: &[u8]) -> Result<()> {
        let size = self.binary.specialisation_size(id);
        let size = size.ok_or_else(|| error!(CL_INVALID_SPEC_ID, "the module has no specialisation constant {id}"))?;
        ensure!(value.len() == size, CL_INVALID_VALUE, "constant {id} has {size} bytes, not {}", value.len());
        self.constants.lock().insert(id, value.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        Ok(())
    }
}
