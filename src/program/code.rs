//! What compiling or linking gives, and the cache that makes doing it again nearly free.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use cl_api::*;
use clc_frontend::{Compilation, Dependency, Input, LinkOptions, Options, Output};
use clc_ir::Module;
use clc_jit::Compiled;
use parking_lot::Mutex;

use super::Spirv;
use crate::process::PerProcess;
use crate::vendor::VendorProgram;
use crate::{Context, Device, Result, features};

const CACHED_PROGRAMS: usize = 64;
/// The most source, headers and binaries that the cached programs may have come from.
const CACHED_BYTES: usize = 16 << 20;

/// An object, a library or an executable.
pub struct Code {
    pub kind: cl_program_binary_type,
    form: Form,
    options: String,
    binary: OnceLock<Vec<u8>>,
}

enum Form {
    Linkable(Module),
    Executable(Arc<Compiled>),
    Vendor(VendorProgram),
}

/// A build's log, and its code unless it failed.
#[derive(Clone)]
pub(super) struct Outcome {
    pub code: Option<Arc<Code>>,
    pub log: String,
}

impl Outcome {
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self { code: None, log: format!("error: {error}\n") }
    }

    fn new(module: Module, kind: cl_program_binary_type, options: &str, log: String) -> Self {
        match Code::new(module, kind, options.into()) {
            Ok(code) => Self { code: Some(Arc::new(code)), log },
            Err(error) => Self::failed(error.reason),
        }
    }
}

impl Code {
    fn new(module: Module, kind: cl_program_binary_type, options: String) -> Result<Self> {
        let form = match kind {
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE => Form::Executable(Compiled::new(module)?),
            CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT | CL_PROGRAM_BINARY_TYPE_LIBRARY => Form::Linkable(module),
            _ => return Err(error!(CL_INVALID_BINARY, "the binary is of an unknown kind")),
        };
        Ok(Self { kind, form, options, binary: OnceLock::new() })
    }

    pub(super) fn from_twin(twin: VendorProgram, kind: cl_program_binary_type, binary: Option<&[u8]>) -> Arc<Self> {
        let binary = binary.map_or_else(OnceLock::new, |bytes| bytes.to_vec().into());
        Arc::new(Self { kind, form: Form::Vendor(twin), options: String::new(), binary })
    }

    fn module(&self) -> Option<&Module> {
        match &self.form {
            Form::Linkable(module) => Some(module),
            Form::Executable(compiled) => Some(compiled.module()),
            Form::Vendor(_) => None,
        }
    }

    pub(super) fn executable(&self) -> Option<&Arc<Compiled>> {
        if let Form::Executable(compiled) = &self.form { Some(compiled) } else { None }
    }

    pub(super) fn twin(&self) -> Option<&VendorProgram> {
        if let Form::Vendor(twin) = &self.form { Some(twin) } else { None }
    }

    /// Empty if a vendor has none to give.
    pub fn binary(&self) -> &[u8] {
        self.binary.get_or_init(|| match self.module() {
            Some(module) => clc_jit::binary::encode(module, self.kind, &self.options),
            None => self.twin().and_then(|twin| twin.binary().ok()).unwrap_or_default(),
        })
    }

    pub fn from_binary(context: &Context, device: &Device, bytes: &[u8]) -> Result<Arc<Self>> {
        ensure!(!bytes.is_empty(), CL_INVALID_VALUE, "the binary is empty");
        if let Some(session) = context.session(device) {
            let twin = VendorProgram::from_binary(session, bytes)?;
            let kind = twin.kind()?;
            return Ok(Self::from_twin(twin, kind, Some(bytes)));
        }
        let key = key([b"binary", bytes]);
        if let Some(code) = find(key).and_then(|outcome| outcome.code) {
            return Ok(code);
        }
        let binary = clc_jit::binary::decode(bytes)?;
        let code = Self::new(binary.module, binary.kind, binary.options)?;
        let code = Arc::new(Self { binary: bytes.to_vec().into(), ..code });
        keep(key, bytes.len(), Vec::new(), Outcome { code: Some(code.clone()), log: String::new() });
        Ok(code)
    }
}

pub(super) fn compile(source: &[u8], headers: &[(&str, &[u8])], options: (&Options, &str), output: Output) -> Outcome {
    let header_parts = headers.iter().flat_map(|&(name, text)| [name.as_bytes(), text]);
    let parts: Vec<_> = [b"source", source].into_iter().chain(header_parts).collect();
    compile_once(&parts, options, output, |options, features| {
        clc_jit::dump_source(source);
        let input = Input { source, headers, options, features };
        let shallow = clc_jit::on_stack(clc_frontend::SHALLOW_STACK, || clc_frontend::compile_shallow(input, output))?;
        shallow.map_or_else(|| clc_jit::on_large_stack(|| clc_frontend::compile(input, output)), Ok)
    })
}

pub(super) fn compile_spirv(spirv: &Spirv, options: (&Options, &str), output: Output) -> Outcome {
    let constants = spirv.constants.lock().clone();
    let settings: Vec<_> =
        constants.iter().flat_map(|(&id, &bits)| [id.into(), bits]).flat_map(u64::to_le_bytes).collect();
    // -cl-std is not about SPIR-V, so an old version does not ask for uniform groups.
    let is_uniform = options.1.contains("-cl-uniform-work-group-size");
    compile_once(&[b"spirv", &spirv.bytes, &settings], options, output, |options, features| {
        let options = Options { uniform_work_group_size: is_uniform, ..options.clone() };
        clc_jit::on_large_stack(|| clc_spirv::compile(&spirv.binary, &constants, &options, features, output))
    })
}

/// Runs a front end, unless the cache has its outcome for the same `parts`.
fn compile_once(
    parts: &[&[u8]],
    (options, options_text): (&Options, &str),
    output: Output,
    front_end: impl FnOnce(&Options, &[&str]) -> clc_jit::Result<Compilation>,
) -> Outcome {
    let (tag, kind) = match output {
        Output::Executable => (&b"executable"[..], CL_PROGRAM_BINARY_TYPE_EXECUTABLE),
        Output::Object => (&b"object"[..], CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT),
    };
    let key = key([tag, options_text.as_bytes()].iter().chain(parts).copied());
    if let Some(outcome) = find(key) {
        return outcome;
    }
    let features: Vec<_> = features::names().collect();
    let debug = options.debug || clc_jit::check::Watch::chosen().is_on();
    let options = &Options { debug, refuses_double: !features::has("cl_khr_fp64"), ..options.clone() };
    let compilation = match front_end(options, &features) {
        Ok(compilation) => compilation,
        Err(error) => return Outcome::failed(error),
    };
    let Some(module) = compilation.module else { return Outcome { code: None, log: compilation.log } };
    let outcome = Outcome::new(module, kind, options_text, compilation.log);
    if outcome.code.is_some() {
        let included = compilation.dependencies.iter().flat_map(|file| &file.content).map(|text| text.len());
        let bytes = parts.iter().map(|part| part.len()).chain(included).sum();
        keep(key, bytes, compilation.dependencies, outcome.clone());
    }
    outcome
}

pub(super) fn link(inputs: &[Arc<Code>], (options, options_text): (&LinkOptions, &str)) -> Outcome {
    let kind = if options.create_library { CL_PROGRAM_BINARY_TYPE_LIBRARY } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE };
    let modules: Vec<_> = inputs.iter().filter_map(|input| input.module()).collect();
    match clc_jit::on_large_stack(|| clc_frontend::link(&modules, options)) {
        Ok(Ok(module)) => Outcome::new(module, kind, options_text, String::new()),
        Ok(Err(log)) => Outcome { code: None, log },
        Err(error) => Outcome::failed(error),
    }
}

struct Entry {
    key: blake3::Hash,
    bytes: usize,
    dependencies: Vec<Dependency>,
    outcome: Outcome,
}

/// The most recently used is last.
fn cache() -> &'static Mutex<VecDeque<Arc<Entry>>> {
    static CACHE: PerProcess<Mutex<VecDeque<Arc<Entry>>>> = PerProcess::new();
    CACHE.get(Mutex::default)
}

fn key<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes()).update(part);
    }
    hasher.finalize()
}

fn find(key: blake3::Hash) -> Option<Outcome> {
    let entry = {
        let mut cache = cache().lock();
        let position = cache.iter().rposition(|entry| entry.key == key)?;
        let entry = cache.remove(position)?;
        cache.push_back(entry.clone());
        entry
    };
    let is_unchanged = |file: &Dependency| std::fs::read(&file.path).ok().as_deref() == file.content.as_deref();
    entry.dependencies.iter().all(is_unchanged).then(|| entry.outcome.clone())
}

fn keep(key: blake3::Hash, bytes: usize, dependencies: Vec<Dependency>, outcome: Outcome) {
    let mut cache = cache().lock();
    cache.retain(|entry| entry.key != key);
    cache.push_back(Arc::new(Entry { key, bytes, dependencies, outcome }));
    while cache.len() > CACHED_PROGRAMS || cache.iter().map(|entry| entry.bytes).sum::<usize>() > CACHED_BYTES {
        cache.pop_front();
    }
}
