//! OpenCL C's types, and their layout.

use clc_ir::{AccessMode, ImageKind, Scalar, Space};
use rustc_hash::FxHashMap;

use crate::symbol::{Symbol, Symbols, sym};

/// No object is larger than this, so sums and small multiples of sizes cannot overflow.
pub const MAX_OBJECT_SIZE: u64 = 1 << 40;
/// How deep arrays, pointers and structs may lie inside one another.
pub const MAX_TYPE_DEPTH: u16 = 256;

/// The arithmetic types, in the order of their rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Num {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Num {
    pub const ALL: [Self; 12] = {
        use Num::*;
        [Bool, Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double]
    };

    pub const fn name(self) -> &'static str {
        ["bool", "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"]
            [self as usize]
    }

    pub const fn size(self) -> u32 {
        [1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8][self as usize]
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    pub const fn integer(size: u32, signed: bool) -> Self {
        Self::ALL[size.trailing_zeros() as usize * 2 + if signed { 1 } else { 2 }]
    }

    pub fn promoted(self) -> Self {
        self.max(Self::Int)
    }

    /// What holds a value of this type in the IR.
    pub const fn scalar(self) -> Scalar {
        match self {
            Self::Bool => Scalar::Bool,
            Self::Long | Self::ULong => Scalar::I64,
            Self::Float => Scalar::F32,
            Self::Double => Scalar::F64,
            _ => Scalar::I32,
        }
    }

    /// The integer that these bits of the IR stand for.
    pub const fn value(self, bits: u64) -> i128 {
        if self.is_signed_integer() { self.scalar().signed(bits) as i128 } else { bits as i128 }
    }
}

/// A type with its qualifiers. Those of an array stand for those of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// Numbers and vectors are `num * 32 + lanes`; the rest are entries of [`Types`].
    id: u32,
    pub flags: u8,
    pub space: Option<Space>,
    /// One more than the logarithm of an alignment given by a typedef, or 0.
    align: u8,
}

const FIRST_ENTRY: u32 = 32 * Num::ALL.len() as u32;

impl Type {
    pub const CONST: u8 = 1;
    pub const VOLATILE: u8 = 2;
    pub const RESTRICT: u8 = 4;
    /// `size_t` and its kin, which kernels cannot take.
    pub const ADDRESS_SIZED: u8 = 8;

    pub const VOID: Self = Self::with_id(FIRST_ENTRY);
    pub const SAMPLER: Self = Self::with_id(FIRST_ENTRY + 1);
    pub const EVENT: Self = Self::with_id(FIRST_ENTRY + 2);
    pub const RESERVE_ID: Self = Self::with_id(FIRST_ENTRY + 3);
    pub const BOOL: Self = Self::number(Num::Bool, 1);
    pub const CHAR: Self = Self::number(Num::Char, 1);
    pub const INT: Self = Self::number(Num::Int, 1);
    pub const UINT: Self = Self::number(Num::UInt, 1);
    pub const LONG: Self = Self::number(Num::Long, 1);
    pub const ULONG: Self = Self::number(Num::ULong, 1);
    pub const FLOAT: Self = Self::number(Num::Float, 1);

    const fn with_id(id: u32) -> Self {
        Self { id, flags: 0, space: None, align: 0 }
    }

    pub const fn number(num: Num, lanes: u8) -> Self {
        Self::with_id(num as u32 * 32 + lanes as u32)
    }

    /// The type of a number, or of a vector's components.
    pub fn num(self) -> Option<Num> {
        Num::ALL.get(self.id as usize / 32).copied()
    }

    pub fn lanes(self) -> u8 {
        if self.id < FIRST_ENTRY { self.id as u8 % 32 } else { 1 }
    }

    pub fn is_vector(self) -> bool {
        self.lanes() > 1
    }

    pub fn scalar_num(self) -> Option<Num> {
        self.num().filter(|_| !self.is_vector())
    }

    pub fn is_integer(self) -> bool {
        self.scalar_num().is_some_and(|num| !num.is_float())
    }

    pub fn bare(self) -> Self {
        Self::with_id(self.id)
    }

    /// Whether the two differ in qualifiers at most.
    pub fn is(self, other: Self) -> bool {
        self.id == other.id
    }

    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn is_read_only(self) -> bool {
        self.has(Self::CONST) || self.space == Some(Space::Constant)
    }

    pub fn in_space(self, space: Space) -> Self {
        Self { space: Some(space), ..self }
    }

    pub fn with_flags(self, flags: u8) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub fn aligned(self, bytes: u32) -> Self {
        Self { align: bytes.trailing_zeros() as u8 + 1, ..self }
    }

    /// This type as a part of an object of type `whole`.
    pub fn within(self, whole: Self) -> Self {
        Self { flags: self.flags | whole.flags, space: whole.space, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Number(Num, u8),
    Void,
    Sampler,
    Event,
    ReserveId,
    Pointer(Type),
    Array(Type, Option<u64>),
    Record(u32),
    Image(ImageKind, AccessMode),
    Pipe(Type, AccessMode),
    Atomic(Num),
}

pub const IMAGE_NAMES: [(&str, ImageKind); 8] = [
    ("image1d_t", ImageKind::Image1d),
    ("image1d_buffer_t", ImageKind::Image1dBuffer),
    ("image1d_array_t", ImageKind::Image1dArray),
    ("image2d_t", ImageKind::Image2d),
    ("image2d_array_t", ImageKind::Image2dArray),
    ("image2d_depth_t", ImageKind::Image2dDepth),
    ("image2d_array_depth_t", ImageKind::Image2dArrayDepth),
    ("image3d_t", ImageKind::Image3d),
];

#[derive(Clone, Copy)]
pub struct Field {
    /// Empty for an anonymous struct or union.
    pub name: Symbol,
    pub ty: Type,
    pub offset: u64,
}

pub struct Record {
    pub tag: Symbol,
    pub is_union: bool,
    pub fields: Vec<Field>,
    /// For each name, the field that has it or, if anonymous, holds it.
    pub names: FxHashMap<Symbol, u32>,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: Kind,
    /// `None` while the type is incomplete.
    size: Option<u64>,
    align: u32,
    depth: u16,
}

pub struct Types {
    entries: Vec<Entry>,
    ids: FxHashMap<Kind, Type>,
    records: Vec<Record>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self { entries: Vec::with_capacity(16), ids: FxHashMap::default(), records: Vec::new() };
        for (kind, size) in
            [(Kind::Void, None), (Kind::Sampler, Some(4)), (Kind::Event, Some(8)), (Kind::ReserveId, Some(8))]
        {
            types.entries.push(Entry { kind, size, align: size.unwrap_or(1) as u32, depth: 0 });
        }
        types
    }
}

impl Types {
    fn entry(&self, ty: Type) -> Entry {
        let Some(num) = ty.num() else { return self.entries[(ty.id - FIRST_ENTRY) as usize] };
        let size = num.size() * u32::from(ty.lanes()).next_power_of_two();
        Entry { kind: Kind::Number(num, ty.lanes()), size: Some(size.into()), align: size, depth: 0 }
    }

    pub fn kind(&self, ty: Type) -> Kind {
        self.entry(ty).kind
    }

    pub fn size(&self, ty: Type) -> Option<u64> {
        self.entry(ty).size
    }

    pub fn align(&self, ty: Type) -> u32 {
        if ty.align > 0 { 1 << (ty.align - 1) } else { self.entry(ty).align }
    }

    pub fn depth(&self, ty: Type) -> u16 {
        self.entry(ty).depth
    }

    pub fn pointee(&self, ty: Type) -> Option<Type> {
        match self.kind(ty) {
            Kind::Pointer(to) => Some(to),
            _ => None,
        }
    }

    pub fn element(&self, ty: Type) -> Option<Type> {
        match self.kind(ty) {
            Kind::Array(element, _) => Some(element.within(ty)),
            _ => None,
        }
    }

    pub fn record(&self, ty: Type) -> Option<&Record> {
        match self.kind(ty) {
            Kind::Record(index) => Some(&self.records[index as usize]),
            _ => None,
        }
    }

    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self.kind(ty), Kind::Array(..) | Kind::Record(_))
    }

    /// The numbers that hold a value: none for `void`, and for aggregates, which stay in memory.
    pub fn held_as(&self, ty: Type) -> (Num, u8) {
        match self.kind(ty) {
            Kind::Number(num, lanes) => (num, lanes),
            Kind::Void | Kind::Array(..) | Kind::Record(_) => (Num::Int, 0),
            Kind::Sampler => (Num::UInt, 1),
            Kind::Atomic(num) => (num, 1),
            Kind::Event | Kind::ReserveId | Kind::Pointer(_) | Kind::Image(..) | Kind::Pipe(..) => (Num::ULong, 1),
        }
    }

    /// A pointer, array, image, pipe or atomic type. The caller keeps arrays within [`MAX_OBJECT_SIZE`].
    pub fn intern(&mut self, kind: Kind) -> Type {
        if let Some(&ty) = self.ids.get(&kind) {
            return ty;
        }
        let (size, align, depth) = match kind {
            Kind::Array(element, length) => {
                let size = length.zip(self.size(element)).map(|(length, size)| length * size);
                (size, self.align(element), self.depth(element) + 1)
            }
            Kind::Pointer(to) if self.record(to).is_none() => (Some(8), 8, self.depth(to) + 1),
            Kind::Atomic(num) => (Some(num.size().into()), num.size(), 0),
            _ => (Some(8), 8, 0),
        };
        let ty = self.push(Entry { kind, size, align, depth });
        self.ids.insert(kind, ty);
        ty
    }

    pub fn pointer_to(&mut self, to: Type) -> Type {
        self.intern(Kind::Pointer(Type { flags: to.flags & !Type::ADDRESS_SIZED, ..to }))
    }

    /// The element's qualifiers move to the array.
    pub fn array_of(&mut self, element: Type, length: Option<u64>) -> Type {
        self.intern(Kind::Array(Type { flags: 0, space: None, ..element }, length)).within(element)
    }

    fn push(&mut self, entry: Entry) -> Type {
        self.entries.push(entry);
        Type::with_id(FIRST_ENTRY + self.entries.len() as u32 - 1)
    }

    pub fn declare_record(&mut self, tag: Symbol, is_union: bool) -> Type {
        self.records.push(Record { tag, is_union, fields: Vec::new(), names: FxHashMap::default() });
        self.push(Entry { kind: Kind::Record(self.records.len() as u32 - 1), size: None, align: 1, depth: 0 })
    }

    pub fn define_record(&mut self, ty: Type, record: Record, size: u64, align: u32) {
        let depth = record.fields.iter().map(|field| self.depth(field.ty)).max().unwrap_or(0) + 1;
        let entry = &mut self.entries[(ty.id - FIRST_ENTRY) as usize];
        *entry = Entry { size: Some(size), align, depth, ..*entry };
        if let Kind::Record(index) = entry.kind {
            self.records[index as usize] = record;
        }
    }

    /// The type as a program would spell it.
    pub fn name(&self, ty: Type, symbols: &Symbols) -> String {
        let mut qualifiers = String::new();
        for (flag, word) in [(Type::CONST, "const "), (Type::VOLATILE, "volatile ")] {
            if ty.has(flag) {
                qualifiers += word;
            }
        }
        if let Some(space) = ty.space {
            qualifiers = format!("{qualifiers}{} ", space_name(space));
        }
        let base = match self.kind(ty) {
            Kind::Number(num, 1) => num.name().into(),
            Kind::Number(num, lanes) => format!("{}{lanes}", num.name()),
            Kind::Void => "void".into(),
            Kind::Sampler => "sampler_t".into(),
            Kind::Event => "event_t".into(),
            Kind::ReserveId => "reserve_id_t".into(),
            Kind::Pointer(to) => return format!("{} *{}", self.name(to, symbols), qualifiers.trim_end()),
            Kind::Array(element, length) => {
                let inner = self.name(element, symbols);
                let (base, lengths) = inner.split_at(inner.find('[').unwrap_or(inner.len()));
                format!("{base}[{}]{lengths}", length.map_or(String::new(), |length| length.to_string()))
            }
            Kind::Record(index) => {
                let Record { tag, is_union, .. } = self.records[index as usize];
                let tag = if tag == sym::EMPTY { "(unnamed)".into() } else { symbols.text(tag) };
                format!("{} {tag}", if is_union { "union" } else { "struct" })
            }
            Kind::Image(kind, access) => format!("{} {}", access_name(access), image_name(kind)),
            Kind::Pipe(packet, access) => format!("{} pipe {}", access_name(access), self.name(packet, symbols)),
            Kind::Atomic(num) => format!("atomic_{}", num.name()),
        };
        qualifiers + &base
    }
}

pub fn image_name(kind: ImageKind) -> &'static str {
    IMAGE_NAMES.iter().find(|entry| entry.1 == kind).map_or("", |entry| entry.0)
}

pub fn space_name(space: Space) -> &'static str {
    match space {
        Space::Private => "__private",
        Space::Local => "__local",
        Space::Global => "__global",
        Space::Constant => "__constant",
        Space::Generic => "__generic",
    }
}

fn access_name(access: AccessMode) -> &'static str {
    match access {
        AccessMode::ReadOnly => "__read_only",
        AccessMode::WriteOnly => "__write_only",
        AccessMode::ReadWrite => "__read_write",
    }
}

pub const fn is_vector_width(lanes: u64) -> bool {
    matches!(lanes, 2 | 3 | 4 | 8 | 16)
}

/// The type with a name such as `uint` or `float4`.
pub fn number_named(name: &[u8]) -> Option<Type> {
    let (base, lanes) = match name {
        [base @ .., b'1', b'6'] => (base, 16),
        [base @ .., digit @ (b'2' | b'3' | b'4' | b'8')] => (base, digit - b'0'),
        _ => (name, 1),
    };
    let num = Num::ALL.into_iter().find(|num| num.name().as_bytes() == base)?;
    (num != Num::Bool || lanes == 1).then(|| Type::number(num, lanes))
}
