//! What the optimiser may assume about the machine.

/// The vector unit that a function in task form is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorUnit {
    /// The 32-bit lanes in one register. Every vector in task form has this many lanes, whatever its
    /// scalar type: a back end splits 64-bit vectors over two registers.
    pub lanes: u8,
    pub registers: u8,
    /// Whether masks have their own registers, and masked loads and stores cost no more than plain ones.
    pub cheap_masks: bool,
}
