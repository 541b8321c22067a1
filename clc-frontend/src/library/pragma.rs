//! The `#pragma builtin` line. The build script reads it for names, and the compiler for the rest.

/// The most variables that one builtin has.
pub const MAX_VARIABLES: usize = 4;

/// For each variable, the position of its value among those listed, or [`FREE`].
pub type Choice = [u8; MAX_VARIABLES];
pub const FREE: u8 = u8::MAX;

const SIGNEDS: &str = "char short int long";
const UNSIGNEDS: &str = "uchar ushort uint ulong";
const FLOATS: &str = "float double half";
const IMAGES: &str = "image1d_t image1d_buffer_t image1d_array_t image2d_t image2d_array_t image2d_depth_t \
                      image2d_array_depth_t image3d_t";

pub struct Variable<'a> {
    pub name: &'a str,
    pub values: Vec<&'a str>,
}

impl Variable<'_> {
    pub fn is_width(&self) -> bool {
        matches!(self.name, "N" | "M")
    }
}

#[derive(Default)]
pub struct Pragma<'a> {
    pub variables: Vec<Variable<'a>>,
    pub names: Vec<&'a str>,
    pub is_scalar: bool,
    pub is_relational: bool,
    pub half_via_float: bool,
}

impl<'a> Pragma<'a> {
    /// `text` is what follows `#pragma builtin`.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut pragma = Self::default();
        for clause in text.split(';') {
            match clause.split_ascii_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                ["scalar"] => pragma.is_scalar = true,
                ["relational"] => pragma.is_relational = true,
                ["half", "via", "float"] => pragma.half_via_float = true,
                ["named", ref names @ ..] => pragma.names.extend(names),
                [name, "in", ref values @ ..] if pragma.variables.len() < MAX_VARIABLES => {
                    let values = values.iter().flat_map(|&value| members(value)).flat_map(str::split_ascii_whitespace);
                    pragma.variables.push(Variable { name, values: values.collect() });
                }
                _ => return Err(format!("cannot read the clause {clause:?}")),
            }
        }
        if let Some(first) = pragma.variables.first_mut().filter(|_| pragma.half_via_float) {
            first.values.push("half");
        }
        Ok(pragma)
    }
}

fn members(family: &str) -> Vec<&str> {
    match family {
        "signeds" => vec![SIGNEDS],
        "unsigneds" => vec![UNSIGNEDS],
        "integers" => vec![SIGNEDS, UNSIGNEDS],
        "floats" => vec![FLOATS],
        "numbers" => vec![SIGNEDS, UNSIGNEDS, FLOATS],
        "images" => vec![IMAGES],
        single => vec![single],
    }
}
