//! Building a program on a vendor's device.

use std::sync::Arc;

use cl_api::*;

use super::code::Outcome;
use super::{Build, Code, Origin, Program};
use crate::Result;
use crate::vendor::{Session, VendorProgram};

impl Program {
    /// Builds an executable, or with `headers` compiles an object.
    pub(super) fn offload(
        &self,
        session: &Session,
        index: usize,
        options: &str,
        headers: Option<&[(&str, &[u8])]>,
    ) -> (Build, Result<()>) {
        let attempt = self.twin(session, index).map(|twin| {
            let result = headers.map_or_else(|| twin.build(options), |headers| twin.compile(session, options, headers));
            (twin, result)
        });
        let kind =
            if headers.is_some() { CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE };
        finished(options, kind, attempt)
    }

    fn twin(&self, session: &Session, index: usize) -> Result<VendorProgram> {
        match &self.origin {
            Origin::Binaries(binaries) => VendorProgram::from_binary(session, binaries[index].binary()),
            Origin::Spirv(spirv) => {
                let twin = VendorProgram::from_il(session, &spirv.bytes)?;
                for (&id, bits) in spirv.constants.lock().iter() {
                    twin.specialise(id, &bits.to_le_bytes()[..spirv.binary.specialisation_size(id).unwrap_or(0)])?;
                }
                Ok(twin)
            }
            _ => VendorProgram::from_source(session, self.source()),
        }
    }
}

pub(super) fn link(session: &Session, options: &str, inputs: &[Arc<Code>]) -> (Build, Result<()>) {
    let twins: Vec<_> = inputs.iter().filter_map(|input| input.twin()).collect();
    let is_library = options.split_whitespace().any(|word| word == "-create-library");
    let kind = if is_library { CL_PROGRAM_BINARY_TYPE_LIBRARY } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE };
    finished(options, kind, VendorProgram::link(session, options, &twins))
}

fn finished(
    options: &str,
    kind: cl_program_binary_type,
    attempt: Result<(VendorProgram, Result<()>)>,
) -> (Build, Result<()>) {
    let (outcome, result) = match attempt {
        Ok((twin, result)) => {
            (Outcome { log: twin.log(), code: result.is_ok().then(|| Code::from_twin(twin, kind, None)) }, result)
        }
        Err(error) => (Outcome::failed(&error.reason), Err(error)),
    };
    Build::finished(options, outcome).checked(result.err().map_or(CL_SUCCESS, |error| error.code))
}
