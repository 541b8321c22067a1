//! Brolga's SSA IR, with its text form, verifier and interpreter.
