//! Reaching into memory, vectors, arrays and structs.

use spirv::{MemoryAccess, Op};

use crate::Result;
use crate::binary::{leading, operand};
use crate::translator::{Id, Kind, Translator, comma_list};

impl Translator<'_> {
    /// `None` for an instruction of another kind.
    pub fn composite(&self, op: Op, ty: Id, operands: &[u32]) -> Option<Result<String>> {
        Some(match (op, operands) {
            (Op::Load, [pointer, access @ ..]) => self.dereference(*pointer, access.first()),
            (Op::AccessChain | Op::InBoundsAccessChain, [base, indices @ ..]) => {
                self.access_chain(*base, None, indices)
            }
            (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, [base, element, indices @ ..]) => {
                self.access_chain(*base, Some(*element), indices)
            }
            (Op::CompositeExtract, [whole, indices @ ..]) => self.extract(*whole, indices),
            (Op::CompositeConstruct | Op::SampledImage, _) => self.construct(ty, operands),
            (Op::VectorShuffle, [first, second, choices @ ..]) => self.vector_of(ty, |lane| {
                let first_lanes = self.type_of(*first)?.lanes();
                match operand(choices, lane as usize)? {
                    u32::MAX => Ok("0".into()),
                    choice if choice < first_lanes => self.spell(*first, "", Some(choice)),
                    choice => self.extract(*second, &[choice - first_lanes]),
                }
            }),
            (Op::VectorInsertDynamic, _) => {
                self.vector_of(ty, |lane| self.fill(&format!("$2 == {lane} ? $1 : $0"), operands, Some(lane)))
            }
            _ => return None,
        })
    }

    pub fn dereference(&self, pointer: Id, access: Option<&u32>) -> Result<String> {
        let (space, to) = self.pointer(self.value(pointer)?.ty)?;
        let is_volatile = access.is_some_and(|bits| bits & MemoryAccess::VOLATILE.bits() != 0);
        let qualifier = if is_volatile { "volatile " } else { "" };
        Ok(format!("*({} {qualifier}{space} *){}", self.ty(to)?.name, self.text(pointer)?))
    }

    /// A copy of a known size is a struct assignment, which the optimiser can split into values.
    pub fn copy_bytes(&self, operands: &[u32]) -> Result<String> {
        let ([to, from, size], _) = leading(operands)?;
        let space = |pointer| self.pointer(self.value(pointer)?.ty).map(|(space, _)| space);
        let (to, from) = (space(to)?, space(from)?);
        let template = match self.value(size)?.bits {
            Some(bytes @ 1..) => {
                let unit = if bytes % 4 == 0 { "uint" } else { "uchar" };
                format!(
                    "{{ typedef struct {{ {unit} e[$2 / sizeof({unit})]; }} all; *({to} all *)$0 = *({from} all *)$1; }}"
                )
            }
            _ => format!("for (ulong i = 0; i < $2; i++) (({to} uchar *)$0)[i] = (({from} uchar *)$1)[i]"),
        };
        self.fill(&template, operands, None)
    }

    fn access_chain(&self, base: Id, element: Option<Id>, indices: &[Id]) -> Result<String> {
        let (space, mut ty) = self.pointer(self.value(base)?.ty)?;
        let element = element.map_or(Ok("0".into()), |element| self.spell(element, "s", None))?;
        let mut place = format!("{}[{element}]", self.spell(base, "p", None)?);
        for (depth, &index) in indices.iter().enumerate() {
            ty = match self.ty(ty)?.kind {
                Kind::Struct { .. } => self.member(ty, self.bits(index)?, &mut place)?,
                Kind::Array { element } => {
                    place += &format!(".e[{}]", self.spell(index, "s", None)?);
                    element
                }
                // C cannot take the address of a component.
                Kind::Vector { element, .. } if depth + 1 == indices.len() => {
                    place =
                        format!("(({} {space} *)&{place})[{}]", self.ty(element)?.name, self.spell(index, "s", None)?);
                    element
                }
                _ => return Err("it has too many indices".into()),
            };
        }
        Ok(format!("({space} void *)&{place}"))
    }

    fn extract(&self, whole: Id, indices: &[u32]) -> Result<String> {
        Ok(format!("{}{}", self.text(whole)?, self.member_path(self.value(whole)?.ty, indices)?))
    }

    pub fn member_path(&self, ty: Id, indices: &[u32]) -> Result<String> {
        let mut path = String::new();
        indices.iter().try_fold(ty, |ty, &index| self.member(ty, index.into(), &mut path))?;
        Ok(path)
    }

    /// Appends the selection of one member to `path`, and returns that member's type.
    fn member(&self, ty: Id, index: u64, path: &mut String) -> Result<Id> {
        let (selection, member) = match self.ty(ty)?.kind {
            Kind::Struct { ref members } if index < members.len() as u64 => {
                (format!(".m{index}"), members[index as usize])
            }
            Kind::Array { element } => (format!(".e[{index}]"), element),
            Kind::Vector { element, lanes } if index < lanes.into() => (format!(".s{index:x}"), element),
            _ => return Err(format!("%{ty} has no member {index}")),
        };
        *path += &selection;
        Ok(member)
    }

    fn construct(&self, ty: Id, parts: &[Id]) -> Result<String> {
        let (ty, parts) = (self.ty(ty)?, comma_list(parts.iter().map(|&part| self.text(part)))?);
        Ok(match ty.kind {
            Kind::Vector { .. } => format!("({})({parts})", ty.name),
            Kind::Array { .. } => format!("({}){{{{{parts}}}}}", ty.name),
            _ => format!("({}){{{parts}}}", ty.name),
        })
    }
}
