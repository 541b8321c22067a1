//! Programs, and the state of their build on each device.

mod code;
mod spirv;

use std::sync::Arc;

use cl_api::*;
use clc_frontend::{LinkOptions, Options, Output};
pub use code::Code;
use code::Outcome;
use parking_lot::Mutex;
pub use spirv::Spirv;

use crate::{Context, Device, Header, Result, features};

const BUILT_IN_SOURCE: &[u8] = include_bytes!("built_in.cl");

#[repr(C)]
pub struct Program {
    pub header: Header,
    pub context: Arc<Context>,
    pub devices: Vec<Arc<Device>>,
    pub origin: Origin,
    state: Mutex<State>,
}

pub enum Origin {
    Source(Vec<u8>),
    Spirv(Spirv),
    /// One for each device.
    Binaries(Vec<Arc<Code>>),
    BuiltIn,
    Link,
}

struct State {
    /// One for each device.
    builds: Vec<Build>,
    /// While there are any, the program cannot be built again.
    kernels: usize,
}

#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: String,
    pub log: String,
    pub code: Option<Arc<Code>>,
    /// The executable with this device's copy of its variables.
    loaded: Option<clc_jit::Program>,
}

/// Held by each kernel object.
pub(crate) struct Attachment(pub Arc<Program>);

impl Build {
    fn none(code: Option<Arc<Code>>) -> Self {
        Self { status: CL_BUILD_NONE, options: String::new(), log: String::new(), code, loaded: None }
    }

    fn finished(options: &str, Outcome { code, log }: Outcome) -> Self {
        let status = if code.is_some() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
        match code.as_ref().and_then(|code| code.executable()).cloned().map(clc_jit::Program::new).transpose() {
            Ok(loaded) => Self { status, options: options.into(), log, code, loaded },
            Err(error) => Self::finished(options, Outcome::failed(error)),
        }
    }

    fn check(&self, failure: cl_int) -> Result<()> {
        ensure!(self.status != CL_BUILD_ERROR, failure, "the build failed:\n{}", self.log.trim_end());
        Ok(())
    }

    /// The bytes of its variables in global memory.
    pub fn variable_bytes(&self) -> u64 {
        self.loaded.as_ref().map_or(0, clc_jit::Program::variable_bytes)
    }
}

impl Program {
    fn new(context: &Arc<Context>, devices: &[Arc<Device>], origin: Origin, builds: Vec<Build>) -> Arc<Self> {
        let state = Mutex::new(State { builds, kernels: 0 });
        Arc::new(Self { header: Header::default(), context: context.clone(), devices: devices.to_vec(), origin, state })
    }

    pub fn from_source(context: &Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::new(context, &context.devices, Origin::Source(source), vec![Build::none(None); context.devices.len()])
    }

    pub fn from_spirv(context: &Arc<Context>, bytes: &[u8]) -> Result<Arc<Self>> {
        let builds = vec![Build::none(None); context.devices.len()];
        Ok(Self::new(context, &context.devices, Origin::Spirv(Spirv::new(bytes)?), builds))
    }

    pub fn from_binaries(context: &Arc<Context>, binaries: Vec<(Arc<Device>, Arc<Code>)>) -> Result<Arc<Self>> {
        let (devices, binaries): (Vec<_>, Vec<_>) = binaries.into_iter().unzip();
        Self::check_devices(context, &devices)?;
        let builds = binaries.iter().map(|code| Build::none(Some(code.clone()))).collect();
        Ok(Self::new(context, &devices, Origin::Binaries(binaries), builds))
    }

    /// `names` are separated by semicolons.
    pub fn from_built_in(context: &Arc<Context>, devices: &[Arc<Device>], names: &str) -> Result<Arc<Self>> {
        Self::check_devices(context, devices)?;
        let mut text = String::new();
        for name in names.split(';').map(str::trim) {
            let is_known = features::BUILT_IN_KERNELS.contains(&name);
            ensure!(is_known, CL_INVALID_VALUE, "{name:?} is not one of {:?}", features::BUILT_IN_KERNELS);
            text += &format!(" -Dwith_{name}");
        }
        let options = Options::parse(&text).map_err(|reason| error!(CL_INVALID_VALUE, "{reason}"))?;
        let outcome = code::compile(BUILT_IN_SOURCE, &[], (&options, &text), Output::Executable);
        let builds: Vec<_> = devices.iter().map(|_| Build::finished("", outcome.clone())).collect();
        builds.iter().try_for_each(|build| build.check(CL_OUT_OF_RESOURCES))?;
        Ok(Self::new(context, devices, Origin::BuiltIn, builds))
    }

    pub fn check_devices(context: &Context, devices: &[Arc<Device>]) -> Result<()> {
        ensure!(!devices.is_empty(), CL_INVALID_VALUE, "a program needs a device");
        devices.iter().try_for_each(|device| context.check_device(device))
    }

    /// The index of the device's own build, or else of that of the nearest device that it was cut from.
    pub(crate) fn index_of(&self, device: &Device) -> Result<usize> {
        match (self.devices.iter().position(|own| std::ptr::eq(&**own, device)), &device.parent) {
            (Some(index), _) => Ok(index),
            (None, Some((parent, _))) => self.index_of(parent),
            (None, None) => Err(error!(CL_INVALID_DEVICE, "the program is not for this device")),
        }
    }

    pub fn build_for(&self, device: &Device) -> Result<Build> {
        Ok(self.state.lock().builds[self.index_of(device)?].clone())
    }

    /// The code for each device.
    pub fn code(&self) -> Vec<Option<Arc<Code>>> {
        self.state.lock().builds.iter().map(|build| build.code.clone()).collect()
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let state = self.state.lock();
        let loaded = state.builds.iter().find_map(|build| build.loaded.as_ref());
        let loaded = loaded.ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built"))?;
        Ok(loaded.module().kernels.iter().map(|kernel| kernel.name.clone()).collect())
    }

    /// The kernel of this name on each device that has an executable.
    pub(crate) fn find_kernel(self: &Arc<Self>, name: &str) -> Result<(Attachment, Vec<Option<clc_jit::Kernel>>)> {
        let mut state = self.state.lock();
        let is_built = state.builds.iter().any(|build| build.loaded.is_some());
        ensure!(is_built, CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        let find = |loaded: &clc_jit::Program| {
            loaded.module().kernels.iter().position(|kernel| kernel.name == name).map(|index| loaded.kernel(index))
        };
        let kernels: Vec<_> = state.builds.iter().map(|build| build.loaded.as_ref().and_then(find)).collect();
        let mut built = kernels.iter().zip(&state.builds).filter(|(_, build)| build.loaded.is_some());
        let first = kernels.iter().flatten().next();
        let first = first.ok_or_else(|| error!(CL_INVALID_KERNEL_NAME, "the program has no kernel {name:?}"))?;
        let kinds = |kernel: &clc_jit::Kernel| kernel.info().params.iter().map(|param| param.kind).collect::<Vec<_>>();
        let agree = built.all(|(kernel, _)| kernel.as_ref().map(kinds) == Some(kinds(first)));
        ensure!(agree, CL_INVALID_KERNEL_DEFINITION, "the devices' builds disagree about the kernel {name:?}");
        state.kernels += 1;
        Ok((Attachment(self.clone()), kernels))
    }

    /// Builds an executable for `devices`, or for all if there are none.
    pub fn build(&self, devices: &[Arc<Device>], text: &str) -> Result<()> {
        let can_build = matches!(self.origin, Origin::Source(_) | Origin::Spirv(_) | Origin::Binaries(_));
        ensure!(can_build, CL_INVALID_OPERATION, "the program was not made from source, SPIR-V or a binary");
        let errors = (CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE);
        self.rebuild(devices, text, errors, |options, index| match &self.origin {
            Origin::Binaries(binaries) if binaries[index].executable().is_some() => {
                Outcome { code: Some(binaries[index].clone()), log: String::new() }
            }
            Origin::Binaries(binaries) => {
                code::link(&binaries[index..=index], (&LinkOptions { math: options.math, ..Default::default() }, text))
            }
            Origin::Spirv(spirv) => code::compile_spirv(spirv, (options, text), Output::Executable),
            _ => code::compile(self.source(), &[], (options, text), Output::Executable),
        })
    }

    /// Compiles an object. Each header has the name that `#include` finds it by.
    pub fn compile(&self, devices: &[Arc<Device>], text: &str, headers: &[(&str, &Program)]) -> Result<()> {
        let has_source = matches!(self.origin, Origin::Source(_) | Origin::Spirv(_));
        ensure!(has_source, CL_INVALID_OPERATION, "the program was not made from source or SPIR-V");
        let headers: Vec<_> = headers.iter().map(|&(name, header)| (name, header.source())).collect();
        let errors = (CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE);
        self.rebuild(devices, text, errors, |options, _| match &self.origin {
            Origin::Spirv(spirv) => code::compile_spirv(spirv, (options, text), Output::Object),
            _ => code::compile(self.source(), &headers, (options, text), Output::Object),
        })
    }

    pub fn spirv(&self) -> Option<&Spirv> {
        match &self.origin {
            Origin::Spirv(spirv) => Some(spirv),
            _ => None,
        }
    }

    /// Empty unless the program was made from source.
    pub fn source(&self) -> &[u8] {
        match &self.origin {
            Origin::Source(source) => source,
            _ => &[],
        }
    }

    fn rebuild(
        &self,
        devices: &[Arc<Device>],
        text: &str,
        (bad_options, failure): (cl_int, cl_int),
        make: impl Fn(&Options, usize) -> Outcome,
    ) -> Result<()> {
        let devices = if devices.is_empty() { &self.devices } else { devices };
        let indices = devices.iter().map(|device| self.index_of(device)).collect::<Result<Vec<_>>>()?;
        {
            let mut state = self.state.lock();
            ensure!(state.kernels == 0, CL_INVALID_OPERATION, "the program still has kernel objects");
            let is_busy = indices.iter().any(|&index| state.builds[index].status == CL_BUILD_IN_PROGRESS);
            ensure!(!is_busy, CL_INVALID_OPERATION, "the program is being built");
            for &index in &indices {
                state.builds[index] = Build { status: CL_BUILD_IN_PROGRESS, ..Build::none(None) };
            }
        }
        let options = Options::parse(text);
        let mut result = Ok(());
        for index in indices {
            let build =
                Build::finished(text, options.as_ref().map_or_else(Outcome::failed, |options| make(options, index)));
            result = result.and(build.check(if options.is_ok() { failure } else { bad_options }));
            self.state.lock().builds[index] = build;
        }
        result
    }

    /// Gives a program even if the link fails, since that holds the log, and then the failure too.
    pub fn link(
        context: &Arc<Context>,
        devices: &[Arc<Device>],
        text: &str,
        inputs: &[Arc<Program>],
    ) -> Result<(Arc<Self>, Result<()>)> {
        let devices = if devices.is_empty() { &context.devices } else { devices };
        Self::check_devices(context, devices)?;
        ensure!(!inputs.is_empty(), CL_INVALID_VALUE, "there is no program to link");
        let options = LinkOptions::parse(text).map_err(|reason| error!(CL_INVALID_LINKER_OPTIONS, "{reason}"))?;
        let link_for = |device: &Arc<Device>| {
            let linkable =
                |input: &Arc<Program>| input.build_for(device).ok()?.code.filter(|code| code.executable().is_none());
            let parts: Vec<_> = inputs.iter().filter_map(linkable).collect();
            match parts.len() {
                0 => Ok(Build::none(None)),
                count if count == inputs.len() => Ok(Build::finished(text, code::link(&parts, (&options, text)))),
                _ => Err(error!(CL_INVALID_OPERATION, "only some of the programs are objects or libraries")),
            }
        };
        let builds = devices.iter().map(link_for).collect::<Result<Vec<_>>>()?;
        let linked_any = builds.iter().any(|build| build.status != CL_BUILD_NONE);
        ensure!(linked_any, CL_INVALID_OPERATION, "none of the programs is an object or a library");
        let result = builds.iter().try_for_each(|build| build.check(CL_LINK_PROGRAM_FAILURE));
        Ok((Self::new(context, devices, Origin::Link, builds), result))
    }
}

impl Clone for Attachment {
    fn clone(&self) -> Self {
        self.0.state.lock().kernels += 1;
        Self(self.0.clone())
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.state.lock().kernels -= 1;
    }
}
