//! PTX text to a syntax tree. What the instructions mean is `decode`'s business.

mod body;
mod declarations;
mod tokens;

use std::collections::HashMap;

pub use declarations::parse;

/// Why a module cannot be loaded.
#[derive(Debug)]
pub struct LoadError {
    /// Counted from 1.
    pub line: usize,
    /// What is wrong there.
    pub reason: String,
}

/// One PTX file.
#[derive(Default)]
pub struct Module<'a> {
    /// The version of the language.
    pub version: (u32, u32),
    /// The oldest compute capability that it runs on.
    pub target: (u32, u32),
    /// Variables declared outside any kernel.
    pub variables: Vec<Variable<'a>>,
    /// Its entry points.
    pub kernels: Vec<Kernel<'a>>,
}

/// An `.entry`.
#[derive(Default)]
pub struct Kernel<'a> {
    /// What the host asks for it by.
    pub name: &'a str,
    /// Where it starts.
    pub line: usize,
    /// Its parameters in order, then its shared and local arrays.
    pub variables: Vec<Variable<'a>>,
    /// The largest block that it was compiled for.
    pub max_threads: Option<u32>,
    /// The type of each register, indexed by [`Operand::Register`].
    pub registers: Vec<Type>,
    /// Its instructions.
    pub statements: Vec<Statement<'a>>,
    /// The statement that each label stands before.
    pub labels: HashMap<&'a str, usize>,
}

/// Named memory.
pub struct Variable<'a> {
    /// Its symbol.
    pub name: &'a str,
    /// Where it lives.
    pub space: Space,
    /// The alignment that it is promised.
    pub alignment: usize,
    /// Its size, or nothing for shared memory that the launch sizes.
    pub bytes: Option<usize>,
    /// Its first bytes. The rest are zero.
    pub initial: Vec<u8>,
}

/// A state space. Constant memory counts as global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// VRAM.
    Global,
    /// One copy a block.
    Shared,
    /// One copy a thread.
    Local,
    /// A kernel's arguments.
    Param,
}

impl Space {
    /// The space of that name, given without its dot.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "global" | "const" => Some(Self::Global),
            "shared" => Some(Self::Shared),
            "local" => Some(Self::Local),
            "param" => Some(Self::Param),
            _ => None,
        }
    }
}

/// A fundamental type. Untyped bits (`.b32`) behave as unsigned wherever both are allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// True or false.
    Predicate,
    /// An unsigned integer of so many bits.
    Unsigned(u32),
    /// A signed integer of so many bits.
    Signed(u32),
    /// An IEEE float of so many bits.
    Float(u32),
    /// The upper half of an f32.
    BrainFloat,
}

impl Type {
    /// The type of that name, given without its dot.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "pred" => return Some(Self::Predicate),
            "bf16" => return Some(Self::BrainFloat),
            _ => {}
        }
        let (kind, bits) = name.split_at_checked(1)?;
        match (kind, bits.parse().ok()?) {
            ("b" | "u", bits @ (8 | 16 | 32 | 64)) => Some(Self::Unsigned(bits)),
            ("s", bits @ (8 | 16 | 32 | 64)) => Some(Self::Signed(bits)),
            ("f", bits @ (16 | 32 | 64)) => Some(Self::Float(bits)),
            _ => None,
        }
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits) => bits,
            Self::BrainFloat => 16,
        }
    }
}

/// One instruction as written.
pub struct Statement<'a> {
    /// Where it starts.
    pub line: usize,
    /// A predicate register, and the value for which the instruction runs.
    pub guard: Option<(usize, bool)>,
    /// The mnemonic with its modifiers, such as `ld.global.f32`.
    pub opcode: &'a str,
    /// Destinations come first.
    pub operands: Vec<Operand<'a>>,
}

/// An operand as written, but with registers resolved in their scopes.
pub enum Operand<'a> {
    /// An index into [`Kernel::registers`].
    Register(usize),
    /// The bits of an integer or a float.
    Number(u64),
    /// A variable, a label, a special register or the sink `_`.
    Name(&'a str),
    /// `[base+offset]`.
    Address(Box<Operand<'a>>, u64),
    /// `{a, b}`, or the two results `a|b`.
    List(Vec<Operand<'a>>),
}
