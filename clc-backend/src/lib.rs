//! IR to machine code: Cranelift and the wide x86 emitter.
