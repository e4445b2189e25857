//! Gives each PTX instruction its meaning, once, when the module is loaded. Whatever is not
//! understood in full fails the load by name.

mod atomic;
mod bits;
mod collective;
mod compare;
mod convert;
mod extension;
mod float;
mod half;
mod integer;
mod lanewise;
mod layout;
mod load_store;
mod matrix;
mod moves;
mod rounding;
mod row_reuse;
mod sabotage;
mod site;
mod stretches;
mod tiles;

use std::collections::HashMap;
use std::sync::Arc;

use crate::gpu;
use crate::machine::program::{Action, Instruction, Program};
use crate::machine::{Fault, FaultKind, Step, lanes};
use crate::ptx::{Kernel, LoadError, Module, Operand, Space, Statement};
use layout::Layout;
use site::Site;

/// A decoded thing, or the reason why it cannot be.
type Decoded<T> = Result<T, String>;

/// Decodes one kernel of `module`, given the addresses of the module's global variables.
/// Instructions whose mnemonics are in `wrong` will give wrong results.
pub fn program(
    kernel: &Kernel<'_>,
    module: &Module<'_>,
    globals: &HashMap<&str, u64>,
    source: &Arc<str>,
    wrong: &[String],
) -> Result<Program, LoadError> {
    let at = |line| move |reason| LoadError { line, reason };
    let mut layout = Layout::new(kernel, module, globals).map_err(at(kernel.line))?;
    let mut code = Vec::new();
    for statement in &kernel.statements {
        let decoded = instruction(statement, kernel, module.target, &mut layout, wrong);
        let named = decoded.map_err(|reason| format!("`{}`: {reason}", statement.opcode));
        code.push(named.map_err(at(statement.line))?);
    }
    let stretches = stretches::mark(kernel, &mut code);
    code.push(Instruction { action: Action::Exit, guard: None, stretch: None, line: kernel.line });

    let (rows, areas) = layout.finish();
    let max_threads = kernel.max_threads.unwrap_or(u32::MAX).min(gpu::MAX_THREADS);
    let (name, source) = (kernel.name.to_owned(), Arc::clone(source));
    let program = Program { name, source, code, stretches, rows, areas, max_threads };
    for (space, limit) in
        [(Space::Shared, gpu::DEFAULT_SHARED_BYTES), (Space::Param, gpu::MAX_PARAMETER_BYTES)]
    {
        let bytes: usize = program.sizes(space).sum();
        if bytes > limit {
            let reason = format!("{bytes} bytes of {space:?} memory are over the {limit} allowed");
            return Err(at(kernel.line)(reason));
        }
    }
    Ok(program)
}

fn instruction<'a>(
    statement: &'a Statement<'a>,
    kernel: &Kernel<'_>,
    target: (u32, u32),
    layout: &mut Layout<'a>,
    wrong: &[String],
) -> Decoded<Instruction> {
    let guard = statement.guard.map(|(register, value)| (layout.register(register), value));
    let site = &mut Site::new(statement, layout);
    let action = match site.mnemonic {
        "bra" => branch(site, kernel)?,
        "ret" | "exit" => Action::Exit,
        "bar" | "barrier" => collective::barrier(site)?,
        "shfl" => collective::shuffle(site)?,
        "vote" => collective::vote(site)?,
        "mma" => matrix::multiply(site, target)?,
        "ldmatrix" => matrix::load(site)?,
        mnemonic => Action::Compute(match mnemonic {
            "ld" | "ldu" => load_store::load(site),
            "st" => load_store::store(site),
            "prefetch" => load_store::prefetch(site),
            "membar" => load_store::fence(site),
            "atom" | "red" => atomic::decode(site),
            "mov" => moves::mov(site),
            "cvta" => moves::convert_address(site),
            "selp" => moves::select(site),
            "cvt" => convert::decode(site),
            "setp" => compare::decode(site),
            "and" | "or" | "xor" | "not" | "lop3" => bits::logic(site),
            "shl" | "shr" => integer::shift(site),
            "shf" => bits::funnel_shift(site),
            "prmt" => bits::permute(site),
            "bfe" | "bfi" => bits::field(site),
            "popc" | "clz" | "brev" | "bfind" => bits::scan(site),
            "dp4a" => integer::dot_product(site),
            "fma" | "sqrt" | "rcp" | "copysign" => float::decode(site),
            "add" | "sub" | "mul" if site.take("f16x2") => half::pairs(site),
            "add" | "sub" | "mul" | "mad" | "div" | "rem" | "min" | "max" | "abs" | "neg" => {
                if site.is_float() { float::decode(site) } else { integer::decode(site) }
            }
            "trap" => Ok(trap()),
            _ => Err("unknown instruction".to_owned()),
        }?),
    };
    site.finish()?;
    let is_wrong = wrong.iter().any(|mnemonic| mnemonic == site.mnemonic);
    let action = if is_wrong { sabotage::spoil(site, action)? } else { action };
    Ok(Instruction { action, guard, stretch: None, line: statement.line })
}

fn branch(site: &mut Site<'_, '_>, kernel: &Kernel<'_>) -> Decoded<Action> {
    site.take("uni");
    let [Operand::Name(label)] = site.operands()? else { return Err("expected a label".into()) };
    let target = kernel.labels.get(label).ok_or_else(|| format!("unknown label `{label}`"))?;
    Ok(Action::Branch(*target))
}

fn trap() -> Step {
    Box::new(|_, active| {
        Err(Fault::new(FaultKind::Failed, lanes::first(active), "the kernel trapped"))
    })
}
