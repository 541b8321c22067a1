//! The x86 instructions that the emitter uses, each described by how it is encoded.

use bitflags::bitflags;

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// With neither of these two, the encoding is the legacy one.
        const VEX = 1 << 0;
        const EVEX = 1 << 1;
        /// The W bit: 64-bit operands or elements.
        const W = 1 << 2;
        /// The W bit, in the EVEX form only.
        const EVEX_W = 1 << 3;
        const IMM8 = 1 << 4;
        const IMM32 = 1 << 5;
        /// An immediate that fits a byte has a form of its own, two opcodes up.
        const SHORT_IMM = 1 << 6;
        const BYTE_REGISTER = 1 << 7;
        const LOCK = 1 << 8;
        /// The index is a vector.
        const VSIB = 1 << 9;
        /// The mask operand is a vector register, named in an immediate byte.
        const IS4 = 1 << 10;
        /// The r/m operand cannot be memory.
        const REGISTER_ONLY = 1 << 11;
        /// The EVEX form can broadcast one element from memory, and takes a mask of one bit an element.
        const BROADCAST = 1 << 12;
        const COMMUTES = 1 << 13;
        const FMA = 1 << 14;
        const TERNARY = 1 << 15;
    }
}

/// The size of the r/m operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// The vector length, shifted right by this.
    Vector(u8),
    Element,
    Bytes(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub traits: Traits,
    pub byte: u8,
    /// The prefix in bits 0 and 1, and the opcode map above them, both numbered as in VEX.
    space: u8,
    /// What goes in the reg field when no operand does.
    pub extension: u8,
    span: u8,
}

const NP: u8 = 0;
const P66: u8 = 1;
const PF3: u8 = 2;
const PF2: u8 = 3;
const M0F: u8 = 1 << 2;
const M38: u8 = 2 << 2;
const M3A: u8 = 3 << 2;

const AVX: Traits = Traits::VEX.union(Traits::EVEX);
const COMMUTES: Traits = Traits::COMMUTES;
const REGISTER_ONLY: Traits = Traits::REGISTER_ONLY;
const HALF: Span = Span::Vector(1);
const QUARTER: Span = Span::Vector(2);

impl Opcode {
    const fn new(traits: Traits, space: u8, byte: u8, span: Span) -> Self {
        let traits = if space >= M3A { traits.union(Traits::IMM8) } else { traits };
        Self { traits, byte, space, extension: 0, span: 0 }.reading(span)
    }

    pub const fn with(self, traits: Traits) -> Self {
        Self { traits: self.traits.union(traits), ..self }
    }

    const fn without(self, traits: Traits) -> Self {
        Self { traits: self.traits.difference(traits), ..self }
    }

    const fn digit(self, extension: u8) -> Self {
        Self { extension, ..self }
    }

    pub const fn reading(self, span: Span) -> Self {
        let span = match span {
            Span::Element => 0,
            Span::Bytes(bytes) => bytes,
            Span::Vector(shift) => 0x80 | shift,
        };
        Self { span, ..self }
    }

    pub const fn plus(self, step: u8) -> Self {
        Self { byte: self.byte + step, ..self }
    }

    /// The 64-bit form, of an instruction that has one in every encoding.
    pub const fn wide(self, wide: bool) -> Self {
        if wide { self.with(Traits::W) } else { self }
    }

    /// The 64-bit form, of an instruction whose VEX form is the same for both sizes, or does not exist.
    pub const fn evex_wide(self, wide: bool) -> Self {
        if wide { self.with(Traits::EVEX_W) } else { self }
    }

    /// Picks among the `ps`, `pd`, `ss` and `sd` forms.
    pub const fn float(self, double: bool, scalar: bool) -> Self {
        let prefix = (scalar as u8) << 1 | double as u8;
        Self { space: self.space | prefix, ..self }.evex_wide(double).scalar(scalar)
    }

    pub const fn scalar(self, scalar: bool) -> Self {
        if scalar { self.without(Traits::BROADCAST).reading(Span::Element) } else { self }
    }

    pub const fn has(self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    pub const fn prefix(self) -> u8 {
        self.space & 3
    }

    pub const fn map(self) -> u8 {
        self.space >> 2
    }

    pub const fn element_bytes(self) -> u8 {
        if self.has(Traits::W.union(Traits::EVEX_W)) { 8 } else { 4 }
    }

    /// How much a memory operand covers, in an instruction on vectors of `length` bytes.
    pub const fn memory_bytes(self, length: u8) -> u8 {
        match self.span {
            0 => self.element_bytes(),
            0x80.. => length >> (self.span & 3),
            bytes => bytes,
        }
    }
}

const fn legacy(space: u8, byte: u8) -> Opcode {
    Opcode::new(Traits::empty(), space, byte, Span::Element)
}

const fn bmi(space: u8, byte: u8) -> Opcode {
    Opcode::new(Traits::VEX, space, byte, Span::Element)
}

const fn mask(space: u8, byte: u8) -> Opcode {
    Opcode::new(Traits::VEX.union(REGISTER_ONLY), space, byte, Span::Bytes(2))
}

const fn avx2(space: u8, byte: u8) -> Opcode {
    Opcode::new(Traits::VEX, space, byte, Span::Vector(0))
}

const fn avx(space: u8, byte: u8, span: Span) -> Opcode {
    Opcode::new(AVX, space, byte, span)
}

const fn avx512(space: u8, byte: u8, span: Span) -> Opcode {
    Opcode::new(Traits::EVEX, space, byte, span)
}

const fn lanes(space: u8, byte: u8) -> Opcode {
    avx(space, byte, Span::Vector(0)).with(Traits::BROADCAST)
}

const fn narrow(space: u8, byte: u8) -> Opcode {
    avx(space, byte, Span::Vector(0))
}

const fn lanes512(space: u8, byte: u8) -> Opcode {
    lanes(space, byte).without(Traits::VEX)
}

// Integers.
pub const MOV: Opcode = legacy(NP, 0x8b);
pub const MOV_STORE: Opcode = legacy(NP, 0x89);
pub const MOV_STORE8: Opcode = legacy(NP, 0x88).with(Traits::BYTE_REGISTER);
pub const MOV_STORE16: Opcode = legacy(P66, 0x89);
pub const MOV_IMM: Opcode = legacy(NP, 0xc7).with(Traits::IMM32);
pub const MOVZX8: Opcode = legacy(M0F, 0xb6).with(Traits::BYTE_REGISTER).reading(Span::Bytes(1));
pub const MOVZX16: Opcode = legacy(M0F, 0xb7).reading(Span::Bytes(2));
pub const MOVSX8: Opcode = MOVZX8.plus(8);
pub const MOVSX16: Opcode = MOVZX16.plus(8);
pub const MOVSXD: Opcode = legacy(NP, 0x63).wide(true).reading(Span::Bytes(4));
pub const LEA: Opcode = legacy(NP, 0x8d);
pub const ADD: Opcode = legacy(NP, 0x03).with(COMMUTES);
pub const OR: Opcode = ADD.plus(0x08);
pub const AND: Opcode = ADD.plus(0x20);
pub const SUB: Opcode = legacy(NP, 0x2b);
pub const XOR: Opcode = ADD.plus(0x30);
pub const CMP: Opcode = legacy(NP, 0x3b);
pub const TEST: Opcode = legacy(NP, 0x85).with(COMMUTES);
pub const TEST_IMM: Opcode = legacy(NP, 0xf7).with(Traits::IMM32);
pub const NOT: Opcode = legacy(NP, 0xf7).digit(2);
pub const NEG: Opcode = NOT.digit(3);
pub const MUL_WIDE: Opcode = NOT.digit(4);
pub const IMUL_WIDE: Opcode = NOT.digit(5);
pub const DIV: Opcode = NOT.digit(6);
pub const IDIV: Opcode = NOT.digit(7);
pub const IMUL: Opcode = legacy(M0F, 0xaf).with(COMMUTES);
pub const IMUL_IMM: Opcode = legacy(NP, 0x69).with(Traits::IMM32.union(Traits::SHORT_IMM));
pub const SHL: Opcode = legacy(NP, 0xc1).digit(4).with(Traits::IMM8);
pub const SHR: Opcode = SHL.digit(5);
pub const SAR: Opcode = SHL.digit(7);
pub const SHLX: Opcode = bmi(P66 | M38, 0xf7);
pub const SHRX: Opcode = bmi(PF2 | M38, 0xf7);
pub const SARX: Opcode = bmi(PF3 | M38, 0xf7);
pub const RORX: Opcode = bmi(PF2 | M3A, 0xf0);
pub const ANDN: Opcode = bmi(M38, 0xf2);
/// Writes the vvvv field.
pub const BLSR: Opcode = bmi(M38, 0xf3).digit(1);
pub const POPCNT: Opcode = legacy(PF3 | M0F, 0xb8);
pub const TZCNT: Opcode = legacy(PF3 | M0F, 0xbc);
pub const LZCNT: Opcode = legacy(PF3 | M0F, 0xbd);
/// These two are followed by their other conditions.
pub const CMOV: Opcode = legacy(M0F, 0x40);
pub const SET: Opcode = legacy(M0F, 0x90).with(Traits::BYTE_REGISTER);
pub const XCHG: Opcode = legacy(NP, 0x87);
pub const XADD: Opcode = legacy(M0F, 0xc1).with(Traits::LOCK);
pub const CMPXCHG: Opcode = legacy(M0F, 0xb1).with(Traits::LOCK);
pub const PREFETCH: Opcode = legacy(M0F, 0x18).digit(1);
pub const CALL: Opcode = legacy(NP, 0xff).digit(2);

/// The form of `ADD`, `OR`, `AND`, `SUB`, `XOR` or `CMP` whose second operand is an immediate.
pub const fn immediate(opcode: Opcode) -> Opcode {
    legacy(NP, 0x81).digit(opcode.byte >> 3).with(Traits::IMM32.union(Traits::SHORT_IMM))
}

// Masks. Those of two operands have the length 32.
pub const KMOV: Opcode = mask(M0F, 0x90).without(REGISTER_ONLY);
pub const KMOV_STORE: Opcode = mask(M0F, 0x91);
pub const KMOV_FROM_INT: Opcode = mask(M0F, 0x92);
pub const KMOV_TO_INT: Opcode = mask(M0F, 0x93);
pub const KAND: Opcode = mask(M0F, 0x41);
pub const KANDN: Opcode = mask(M0F, 0x42);
pub const KNOT: Opcode = mask(M0F, 0x44);
pub const KOR: Opcode = mask(M0F, 0x45);
pub const KXNOR: Opcode = mask(M0F, 0x46);
pub const KXOR: Opcode = mask(M0F, 0x47);
pub const KUNPACK: Opcode = mask(P66 | M0F, 0x4b);
pub const KORTEST: Opcode = mask(M0F, 0x98);
pub const KORTEST8: Opcode = mask(P66 | M0F, 0x98);
pub const KTEST: Opcode = mask(M0F, 0x99);
pub const KSHIFTR: Opcode = mask(P66 | M3A, 0x30).wide(true);
pub const VPMOVM2: Opcode = avx512(PF3 | M38, 0x38, Span::Element).with(REGISTER_ONLY);
pub const VPCMP: Opcode = lanes512(P66 | M3A, 0x1f);
pub const VPCMPU: Opcode = lanes512(P66 | M3A, 0x1e);
pub const VPTESTM: Opcode = lanes512(P66 | M38, 0x27).with(COMMUTES);
pub const VPTESTNM: Opcode = lanes512(PF3 | M38, 0x27).with(COMMUTES);
pub const VCMP_TO_MASK: Opcode = lanes512(M0F, 0xc2).with(Traits::IMM8);
pub const VBLENDM: Opcode = lanes512(P66 | M38, 0x65);
pub const VCMP: Opcode = avx2(M0F, 0xc2).with(Traits::IMM8);
pub const VPCMPEQD: Opcode = avx2(P66 | M0F, 0x76).with(COMMUTES);
pub const VPCMPEQQ: Opcode = avx2(P66 | M38, 0x29).with(COMMUTES);
pub const VPCMPGTD: Opcode = avx2(P66 | M0F, 0x66);
pub const VPCMPGTQ: Opcode = avx2(P66 | M38, 0x37);
pub const VBLENDV: Opcode = avx2(P66 | M3A, 0x4a).with(Traits::IS4);
pub const VTESTPS: Opcode = avx2(P66 | M38, 0x0e);
pub const VMOVMSKPS: Opcode = avx2(M0F, 0x50).with(REGISTER_ONLY);

// Moves of vectors and floats.
pub const VMOVU: Opcode = avx(M0F, 0x10, Span::Vector(0));
pub const VMOVU_STORE: Opcode = VMOVU.plus(1);
pub const VMOVNT: Opcode = avx(M0F, 0x2b, Span::Vector(0));
pub const VMOVA: Opcode = avx(M0F, 0x28, Span::Vector(0));
pub const VMOV_FROM_INT: Opcode = avx(P66 | M0F, 0x6e, Span::Element);
pub const VMOV_TO_INT: Opcode = avx(P66 | M0F, 0x7e, Span::Element);
pub const VBROADCASTSS: Opcode = avx(P66 | M38, 0x18, Span::Element);
pub const VBROADCASTSD: Opcode = VBROADCASTSS.plus(1).evex_wide(true);
pub const VPBROADCAST_INT: Opcode = avx512(P66 | M38, 0x7c, Span::Element).with(REGISTER_ONLY);
pub const VMASKMOV: Opcode = avx2(P66 | M38, 0x2c);
pub const VMASKMOV_STORE: Opcode = VMASKMOV.plus(2);
/// These two are followed by their forms with 64-bit indices.
pub const VGATHER: Opcode = avx(P66 | M38, 0x92, Span::Element).with(Traits::VSIB);
pub const VSCATTER: Opcode = avx512(P66 | M38, 0xa2, Span::Element).with(Traits::VSIB);
pub const VPMOVSXBD: Opcode = avx(P66 | M38, 0x21, QUARTER);
pub const VPMOVSXWD: Opcode = avx(P66 | M38, 0x23, HALF);
pub const VPMOVSXDQ: Opcode = avx(P66 | M38, 0x25, HALF);
pub const VPMOVZXBD: Opcode = VPMOVSXBD.plus(0x10);
pub const VPMOVZXWD: Opcode = VPMOVSXWD.plus(0x10);
pub const VPMOVZXDQ: Opcode = VPMOVSXDQ.plus(0x10);
pub const VPMOVDB: Opcode = avx512(PF3 | M38, 0x31, QUARTER);
pub const VPMOVDW: Opcode = avx512(PF3 | M38, 0x33, HALF);

// Shuffles.
pub const VEXTRACT128: Opcode = avx(P66 | M3A, 0x39, Span::Bytes(16));
pub const VEXTRACT256: Opcode = avx512(P66 | M3A, 0x3b, Span::Bytes(32));
pub const VINSERT128: Opcode = avx(P66 | M3A, 0x38, Span::Bytes(16));
pub const VINSERT256: Opcode = avx512(P66 | M3A, 0x3a, Span::Bytes(32));
pub const VPINSR: Opcode = avx(P66 | M3A, 0x22, Span::Element);
pub const VPINSRB: Opcode = avx(P66 | M3A, 0x20, Span::Bytes(1));
pub const VPINSRW: Opcode = avx(P66 | M0F, 0xc4, Span::Bytes(2)).with(Traits::IMM8);
pub const VINSERTPS: Opcode = avx(P66 | M3A, 0x21, Span::Element);
pub const VMOVHPS: Opcode = avx(M0F, 0x16, Span::Bytes(8));
pub const VPSHUFB: Opcode = narrow(P66 | M38, 0x00);
pub const VPSHUFD: Opcode = lanes(P66 | M0F, 0x70).with(Traits::IMM8);
pub const VSHUFPS: Opcode = lanes(M0F, 0xc6).with(Traits::IMM8);
pub const VUNPCKLPS: Opcode = lanes(M0F, 0x14);
pub const VUNPCKHPS: Opcode = lanes(M0F, 0x15);
pub const VPBLENDD: Opcode = avx2(P66 | M3A, 0x02);
pub const VPERMD: Opcode = lanes(P66 | M38, 0x36);
pub const VPERMQ: Opcode = avx2(P66 | M3A, 0x00).wide(true);
pub const VPERM2I128: Opcode = avx2(P66 | M3A, 0x46);
pub const VSHUFI32X4: Opcode = lanes512(P66 | M3A, 0x43);
pub const VALIGND: Opcode = lanes512(P66 | M3A, 0x03);
/// Overwrites its first table, where `VPERMI2D` overwrites its indices.
pub const VPERMT2D: Opcode = lanes512(P66 | M38, 0x7e);
pub const VPERMI2D: Opcode = lanes512(P66 | M38, 0x76);

// Vectors of integers.
pub const VPADDD: Opcode = lanes(P66 | M0F, 0xfe).with(COMMUTES);
pub const VPADDQ: Opcode = lanes(P66 | M0F, 0xd4).with(COMMUTES);
/// Followed by its 64-bit form.
pub const VPSUBD: Opcode = lanes(P66 | M0F, 0xfa);
pub const VPSADBW: Opcode = avx2(P66 | M0F, 0xf6);
pub const VPMADDUBSW: Opcode = avx2(P66 | M38, 0x04);
pub const VPMADDWD: Opcode = avx2(P66 | M0F, 0xf5);
pub const VPMULL: Opcode = lanes(P66 | M38, 0x40).with(COMMUTES);
pub const VPMULUDQ: Opcode = lanes(P66 | M0F, 0xf4).with(COMMUTES).evex_wide(true);
pub const VPMULDQ: Opcode = lanes(P66 | M38, 0x28).with(COMMUTES).evex_wide(true);
pub const VPAND: Opcode = lanes(P66 | M0F, 0xdb).with(COMMUTES);
pub const VPANDN: Opcode = lanes(P66 | M0F, 0xdf);
pub const VPOR: Opcode = lanes(P66 | M0F, 0xeb).with(COMMUTES);
pub const VPXOR: Opcode = lanes(P66 | M0F, 0xef).with(COMMUTES);
pub const VPTERNLOG: Opcode = lanes512(P66 | M3A, 0x25).with(Traits::TERNARY);
pub const VPMINS: Opcode = lanes(P66 | M38, 0x39).with(COMMUTES);
pub const VPMINU: Opcode = VPMINS.plus(2);
pub const VPMAXS: Opcode = VPMINS.plus(4);
pub const VPMAXU: Opcode = VPMINS.plus(6);
/// Followed by its 64-bit form.
pub const VPABSD: Opcode = lanes(P66 | M38, 0x1e);
pub const VPLZCNT: Opcode = lanes512(P66 | M38, 0x44);
pub const VPOPCNT: Opcode = lanes512(P66 | M38, 0x55);
/// These four write the vvvv field, and read memory only in their EVEX forms. The first two are followed
/// by their 64-bit forms.
pub const VPSLLD: Opcode = lanes(P66 | M0F, 0x72).digit(6).with(Traits::IMM8);
pub const VPSRLD: Opcode = VPSLLD.digit(2);
pub const VPSRA: Opcode = VPSLLD.digit(4);
pub const VPROL: Opcode = VPSLLD.digit(1);
pub const VPSLLV: Opcode = lanes(P66 | M38, 0x47);
pub const VPSRLV: Opcode = lanes(P66 | M38, 0x45);
pub const VPSRAV: Opcode = lanes(P66 | M38, 0x46);
pub const VPROLV: Opcode = lanes512(P66 | M38, 0x15);

// Bytes and shorts. Each name that ends in B is followed by its form for shorts, unless that is here too.
pub const VPADDB: Opcode = narrow(P66 | M0F, 0xfc).with(COMMUTES);
pub const VPSUBB: Opcode = narrow(P66 | M0F, 0xf8);
pub const VPADDSB: Opcode = narrow(P66 | M0F, 0xec).with(COMMUTES);
pub const VPADDUSB: Opcode = narrow(P66 | M0F, 0xdc).with(COMMUTES);
pub const VPSUBSB: Opcode = narrow(P66 | M0F, 0xe8);
pub const VPSUBUSB: Opcode = narrow(P66 | M0F, 0xd8);
pub const VPABSB: Opcode = narrow(P66 | M38, 0x1c);
pub const VPCMPEQB: Opcode = narrow(P66 | M0F, 0x74).with(COMMUTES);
pub const VPCMPGTB: Opcode = narrow(P66 | M0F, 0x64);
pub const VPMINSB: Opcode = narrow(P66 | M38, 0x38).with(COMMUTES);
pub const VPMINSW: Opcode = narrow(P66 | M0F, 0xea).with(COMMUTES);
pub const VPMAXSB: Opcode = VPMINSB.plus(4);
pub const VPMAXSW: Opcode = VPMINSW.plus(4);
pub const VPMINUB: Opcode = narrow(P66 | M0F, 0xda).with(COMMUTES);
pub const VPMINUW: Opcode = narrow(P66 | M38, 0x3a).with(COMMUTES);
pub const VPMAXUB: Opcode = VPMINUB.plus(4);
pub const VPMAXUW: Opcode = VPMINUW.plus(4);
pub const VPMULLW: Opcode = narrow(P66 | M0F, 0xd5).with(COMMUTES);
pub const VPMULHUW: Opcode = narrow(P66 | M0F, 0xe4).with(COMMUTES);
/// These three write the vvvv field.
pub const VPSLLW: Opcode = narrow(P66 | M0F, 0x71).digit(6).with(Traits::IMM8.union(REGISTER_ONLY));
pub const VPSRLW: Opcode = VPSLLW.digit(2);
pub const VPSRAW: Opcode = VPSLLW.digit(4);
pub const VPACKSSWB: Opcode = narrow(P66 | M0F, 0x63);
pub const VPACKSSDW: Opcode = narrow(P66 | M0F, 0x6b);
pub const VPACKUSWB: Opcode = narrow(P66 | M0F, 0x67);
pub const VPACKUSDW: Opcode = narrow(P66 | M38, 0x2b);
pub const VPMOVSXBW: Opcode = avx(P66 | M38, 0x20, HALF);
pub const VPMOVZXBW: Opcode = VPMOVSXBW.plus(0x10);
pub const VPMOVM2B: Opcode = avx512(PF3 | M38, 0x28, Span::Element).with(REGISTER_ONLY);

// Floats; see `Opcode::float`.
pub const VSQRT: Opcode = lanes(M0F, 0x51);
pub const VADD: Opcode = lanes(M0F, 0x58).with(COMMUTES);
pub const VMUL: Opcode = lanes(M0F, 0x59).with(COMMUTES);
pub const VSUB: Opcode = lanes(M0F, 0x5c);
pub const VMIN: Opcode = lanes(M0F, 0x5d);
pub const VDIV: Opcode = lanes(M0F, 0x5e);
pub const VMAX: Opcode = lanes(M0F, 0x5f);
pub const VCVT_RESIZE: Opcode = lanes(M0F, 0x5a);
pub const VUCOMI: Opcode = avx(M0F, 0x2e, Span::Element);
/// Followed by its `pd`, `ss` and `sd` forms.
pub const VROUND: Opcode = lanes(P66 | M3A, 0x08);
/// Followed by its scalar form.
pub const VSCALEF: Opcode = lanes512(P66 | M38, 0x2c);
/// These three are followed by their scalar forms.
pub const VGETEXP: Opcode = lanes512(P66 | M38, 0x42);
pub const VGETMANT: Opcode = lanes512(P66 | M3A, 0x26);
pub const VRSQRT14: Opcode = lanes512(P66 | M38, 0x4e);
/// Adds to the reg field. Bit 0 of the opcode makes it scalar, bit 1 negates the addend and bit 2 the product.
pub const VFMADD231: Opcode = lanes(P66 | M38, 0xb8).with(Traits::FMA);

// Conversions. Except where the name says `PD`, the wide form has a 64-bit source.
pub const VCVTDQ2PS: Opcode = lanes(M0F, 0x5b);
pub const VCVTDQ2PD: Opcode = lanes(PF3 | M0F, 0xe6);
pub const VCVTUDQ2PS: Opcode = lanes512(PF2 | M0F, 0x7a);
pub const VCVTUDQ2PD: Opcode = lanes512(PF3 | M0F, 0x7a);
pub const VCVTTPS2DQ: Opcode = lanes(PF3 | M0F, 0x5b);
pub const VCVTTPD2DQ: Opcode = lanes(P66 | M0F, 0xe6);
pub const VCVTTPS2UDQ: Opcode = lanes512(M0F, 0x78);
pub const VCVTTPS2QQ: Opcode = lanes512(P66 | M0F, 0x7a);
pub const VCVTTPS2UQQ: Opcode = lanes512(P66 | M0F, 0x78);
pub const VCVTPH2PS: Opcode = avx(P66 | M38, 0x13, HALF);
pub const VCVTPS2PH: Opcode = avx(P66 | M3A, 0x1d, HALF);

/// A conversion between a scalar float and an integer register.
pub const fn scalar_conversion(to_float: bool, signed: bool, double: bool, long: bool) -> Opcode {
    let space = M0F | if double { PF2 } else { PF3 };
    let source = Span::Bytes(if if to_float { long } else { double } { 8 } else { 4 });
    match (to_float, signed) {
        (true, true) => avx(space, 0x2a, source),
        (true, false) => avx512(space, 0x7b, source),
        (false, true) => avx(space, 0x2c, source),
        (false, false) => avx512(space, 0x78, source),
    }
    .wide(long)
}
