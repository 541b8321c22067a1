//! Functions: blocks of instructions in SSA form, with block parameters for phis.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Op, Type};

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// An instruction, and its result.
    Value "v",
    BlockId "block",
    SlotId "slot",
    TableId "table",
    FuncId "fn",
    GlobalId "global",
}

pub type Values = SmallVec<Value, 4>;

/// A place in the user's source. Code of a builtin has none, and takes its caller's when inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// An index into [`Module::files`](crate::Module::files).
    pub file: u16,
    /// From 1; 0 means that there is no location.
    pub line: u32,
    pub column: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub args: Values,
    pub location: Location,
}

/// A transfer of control, with a value for each parameter of its target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub to: BlockId,
    pub args: Values,
}

impl From<BlockId> for Edge {
    fn from(to: BlockId) -> Self {
        Self { to, args: Values::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Terminator {
    Jump(Edge),
    /// A scalar `Bool`, and the edges for true and for false.
    Branch(Value, [Edge; 2]),
    Return(Values),
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) => &mut [],
        }
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> + '_ {
        self.edges().iter().map(|edge| edge.to)
    }

    /// Every operand, edge arguments included.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        let own = match self {
            Self::Jump(_) => &[],
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(values) => values.as_slice(),
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Self::Jump(_) => {}
            Self::Branch(condition, _) => *condition = map(*condition),
            Self::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
        }
        for value in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *value = map(*value);
        }
    }
}

/// What the source asked of the loop that a block heads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unroll {
    #[default]
    Unspecified,
    Wanted,
    Never,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// Rarely runs: placed out of line, and the first to spill.
    pub cold: bool,
    pub unroll: Unroll,
}

/// Private memory of one work-item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub name: String,
    pub size: u64,
    pub align: u32,
}

/// Blocks that the entry does not reach, and values that no block lists, are allowed and mean nothing.
/// No edge goes to the entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub results: Vec<Type>,
    pub values: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub slots: PrimaryMap<SlotId, Slot>,
    tables: PrimaryMap<TableId, Box<[u64]>>,
    #[serde(skip)]
    table_ids: FxHashMap<Box<[u64]>, TableId>,
    #[serde(skip)]
    constants: FxHashMap<(Type, Op), Value>,
}

impl Function {
    pub const ENTRY: BlockId = BlockId(0);

    /// A function whose entry block has these parameters and returns at once.
    pub fn new(name: impl Into<String>, params: &[Type], results: &[Type]) -> Self {
        let mut function = Self {
            name: name.into(),
            results: results.to_vec(),
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            tables: PrimaryMap::new(),
            table_ids: FxHashMap::default(),
            constants: FxHashMap::default(),
        };
        let entry = function.add_block();
        for &ty in params {
            function.add_param(entry, ty);
        }
        function
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[Self::ENTRY].params
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block {
            params: Vec::new(),
            insts: Vec::new(),
            terminator: Terminator::Return(Values::new()),
            cold: false,
            unroll: Unroll::Unspecified,
        })
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.add_value(Op::Param, ty, &[], Location::default());
        self.blocks[block].params.push(param);
        param
    }

    /// Makes an instruction that is in no block yet.
    pub fn add_value(&mut self, op: Op, ty: Type, args: &[Value], location: Location) -> Value {
        self.values.push(Inst { op, ty, args: Values::from(args), location })
    }

    /// The constant with these bits in every lane. Equal constants are one value.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(ty, Op::Const(ty.scalar.truncate(bits)))
    }

    /// The constant with these bits in its lanes.
    pub fn constant_lanes(&mut self, ty: Type, lanes: &[u64]) -> Value {
        let lanes: SmallVec<u64, 16> = lanes.iter().map(|&bits| ty.scalar.truncate(bits)).collect();
        if lanes.iter().all(|&bits| bits == lanes[0]) {
            return self.constant(ty, lanes[0]);
        }
        let table = self.add_table(&lanes);
        self.intern(ty, Op::ConstLanes(table))
    }

    /// How many lanes a constant mask has on, if they are those of a narrower vector, which moves without a mask.
    pub fn as_short_vector(&self, mask: Value) -> Option<u8> {
        let Op::ConstLanes(table) = self[mask].op else { return None };
        let lanes = self.table(table);
        let on = lanes.iter().take_while(|&&lane| lane != 0).count();
        (on.is_power_of_two() && !lanes[on..].contains(&1)).then_some(on as u8)
    }

    fn intern(&mut self, ty: Type, op: Op) -> Value {
        let Self { constants, values, .. } = self;
        let make = || values.push(Inst { op, ty, args: Values::new(), location: Location::default() });
        *constants.entry((ty, op)).or_insert_with(make)
    }

    /// Equal tables get one id.
    pub fn add_table(&mut self, entries: &[u64]) -> TableId {
        if let Some(&id) = self.table_ids.get(entries) {
            return id;
        }
        let id = self.tables.push(entries.into());
        self.table_ids.insert(entries.into(), id);
        id
    }

    pub fn table(&self, id: TableId) -> &[u64] {
        &self.tables[id]
    }

    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The bits of one lane of a constant.
    pub fn constant_lane(&self, value: Value, lane: usize) -> Option<u64> {
        match self[value].op {
            Op::ConstLanes(table) => Some(self.table(table)[lane]),
            _ => self.as_constant(value),
        }
    }

    /// The bits of a constant whose lanes are all alike.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.values[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.values[value]
    }
}

impl std::ops::Index<BlockId> for Function {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }
}
