//! What a layer knows about each entry point, worked out from the names and types in the one list.

use once_cell::sync::Lazy;

/// The kinds of object that have a reference count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Object {
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
}

impl Object {
    const ALL: [Self; 7] =
        [Self::Context, Self::Queue, Self::Memory, Self::Sampler, Self::Program, Self::Kernel, Self::Event];

    pub fn type_name(self) -> &'static str {
        ["cl_context", "cl_command_queue", "cl_mem", "cl_sampler", "cl_program", "cl_kernel", "cl_event"][self as usize]
    }

    fn named(type_name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|object| object.type_name() == type_name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Signed,
    /// A count, a size or a truth value.
    Unsigned,
    /// Flags, a constant or an address.
    Opaque,
    Text,
    Handle(Object),
    /// A list of handles. The parameter at this index has its length.
    Handles(Object, usize),
    /// Room for the handles of new objects.
    NewHandles(Object),
    /// A list of sizes.
    Sizes,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub shape: Shape,
}

#[derive(Debug)]
pub struct EntryPoint {
    pub name: &'static str,
    pub parameters: Vec<Parameter>,
    /// `Signed` is a status code, and `None` is no result.
    pub result: Option<Shape>,
}

impl EntryPoint {
    fn new(name: &'static str, signature: &[(&'static str, &str)], result: &str) -> Self {
        let parameter = |(index, &(name, type_name))| {
            let count = signature[..index].iter().rposition(|(name, _)| name.starts_with("num_"));
            Parameter { name, shape: shape(type_name, count) }
        };
        let parameters = signature.iter().enumerate().map(parameter).collect();
        Self { name, parameters, result: (result != "()").then(|| shape(result, None)) }
    }

    pub fn position(&self, parameter: &str) -> Option<usize> {
        self.parameters.iter().position(|candidate| candidate.name == parameter)
    }
}

fn shape(type_name: &str, count: Option<usize>) -> Shape {
    let pointee = |qualifier| Some(type_name.strip_prefix('*')?.trim_start().strip_prefix(qualifier)?.trim_start());
    let shape = match (type_name, pointee("const")) {
        ("cl_int" | "cl_GLint", _) => Some(Shape::Signed),
        ("cl_uint" | "cl_GLuint" | "cl_bool" | "usize", _) => Some(Shape::Unsigned),
        (_, Some("c_char")) => Some(Shape::Text),
        (_, Some("usize")) => Some(Shape::Sizes),
        (_, Some(element)) => Object::named(element).zip(count).map(|(object, count)| Shape::Handles(object, count)),
        _ => pointee("mut").and_then(Object::named).map(Shape::NewHandles),
    };
    shape.or(Object::named(type_name).map(Shape::Handle)).unwrap_or(Shape::Opaque)
}

macro_rules! describe {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        vec![$(EntryPoint::new(stringify!($name), &[$((stringify!($arg), stringify!($type))),*], stringify!($result))),*]
    };
}

/// In the order of the dispatch table.
pub(crate) static ENTRY_POINTS: Lazy<Vec<EntryPoint>> = Lazy::new(|| cl_api::for_each_entry_point!(describe));

#[cfg(test)]
mod tests {
    use super::*;

    fn shapes(name: &str) -> Vec<Shape> {
        let entry = ENTRY_POINTS.iter().find(|entry| entry.name == name).unwrap();
        entry.parameters.iter().map(|parameter| parameter.shape).chain(entry.result).collect()
    }

    #[test]
    fn shapes_follow_from_types() {
        use {Object::*, Shape::*};
        assert_eq!(shapes("clCreateKernel"), [Handle(Program), Text, Opaque, Handle(Kernel)]);
        assert_eq!(shapes("clSVMFree"), [Handle(Context), Opaque]);
        assert_eq!(
            shapes("clEnqueueMigrateMemObjects"),
            [
                Handle(Queue),
                Unsigned,
                Handles(Memory, 1),
                Opaque,
                Unsigned,
                Handles(Event, 4),
                NewHandles(Event),
                Signed
            ]
        );
    }
}
