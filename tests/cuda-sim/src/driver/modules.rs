//! Loading modules and launching their kernels.

use std::collections::HashMap;
use std::sync::Arc;

use super::work::Work;
use super::{Driver, Handle, Result, Status};
use crate::machine::Launch;
use crate::machine::program::Program;
use crate::memory::{self, Cell};
use crate::ptx::{self, LoadError, Space};
use crate::{decode, gpu, report};

/// A loaded module.
pub struct Module {
    functions: HashMap<String, Handle>,
    /// The addresses of its tables. They do not count as allocations of the client.
    globals: Vec<u64>,
}

/// A kernel of a loaded module.
pub struct Function {
    program: Arc<Program>,
    max_dynamic_shared_bytes: usize,
}

/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const MAX_DYNAMIC_SHARED: u32 = 8;

impl Driver {
    /// Parses and decodes a whole module.
    pub fn load_module(&mut self, text: &str) -> Result<Handle> {
        let invalid = |LoadError { line, reason }| {
            let text = text.lines().nth(line - 1).unwrap_or_default().trim();
            Status::InvalidPtx.because(format!("PTX line {line}: {reason}\n    {text}"))
        };
        let module = ptx::parse(text).map_err(invalid)?;
        self.check_versions(&module)?;
        report::MODULES.add(1);

        let globals = self.place_globals(&module)?;
        let (source, wrong) = (Arc::from(text), &self.settings.faults.wrong);
        let decode = |kernel| decode::program(kernel, &module, &globals, &source, wrong);
        let programs: std::result::Result<Vec<_>, _> = module.kernels.iter().map(decode).collect();
        let functions = programs.map_err(invalid)?.into_iter().map(|program| {
            let name = program.name.clone();
            let max_dynamic_shared_bytes = gpu::DEFAULT_SHARED_BYTES - shared_bytes(&program);
            let function = Function { program: Arc::new(program), max_dynamic_shared_bytes };
            (name, self.functions.insert(function))
        });
        let functions = functions.collect();
        Ok(self.modules.insert(Module { functions, globals: globals.into_values().collect() }))
    }

    /// Waits for every stream, and forgets a module with its kernels.
    pub fn unload_module(&mut self, module: Handle) -> Result {
        self.captures.forbid_by_mode("unloading a module")?;
        let module = self.modules.remove(module)?;
        self.finish_all()?;
        module.globals.into_iter().for_each(|address| self.memory.free(address));
        module.functions.into_values().try_for_each(|it| self.functions.remove(it).map(drop))
    }

    /// Finds a kernel by name.
    pub fn function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        self.modules.get(module)?.functions.get(name).copied().ok_or(Status::NotFound)
    }

    /// The size of each of a kernel's parameters.
    pub fn parameter_sizes(&mut self, function: Handle) -> Result<Vec<usize>> {
        Ok(self.functions.get(function)?.program.sizes(Space::Param).collect())
    }

    /// The value of a `CUfunction_attribute`.
    pub fn function_attribute(&mut self, function: Handle, attribute: u32) -> Result<usize> {
        let Function { program, max_dynamic_shared_bytes } = self.functions.get(function)?;
        match attribute {
            0 => Ok(program.max_threads as usize),
            1 => Ok(shared_bytes(program)),
            3 => Ok(program.sizes(Space::Local).sum()),
            MAX_DYNAMIC_SHARED => Ok(*max_dynamic_shared_bytes),
            _ => Err(unknown_attribute(attribute)),
        }
    }

    /// Sets a `CUfunction_attribute`: how much shared memory a launch may add.
    pub fn set_function_attribute(
        &mut self,
        function: Handle,
        attribute: u32,
        value: i32,
    ) -> Result {
        let function = self.functions.get(function)?;
        if attribute != MAX_DYNAMIC_SHARED {
            return Err(unknown_attribute(attribute));
        }
        let on_gpu = gpu::max_shared_bytes(self.settings.compute_capability);
        let room = on_gpu - shared_bytes(&function.program);
        let bytes = usize::try_from(value).ok().filter(|&bytes| bytes <= room);
        function.max_dynamic_shared_bytes = bytes.ok_or_else(|| {
            Status::InvalidValue.because(format!("{value} bytes of shared memory, of {room} left"))
        })?;
        Ok(())
    }

    /// Checks a launch against the GPU's limits, and queues it.
    pub fn launch(
        &mut self,
        function: Handle,
        [grid, block]: [[u32; 3]; 2],
        dynamic_shared_bytes: usize,
        arguments: Vec<Vec<u8>>,
        stream: Handle,
    ) -> Result {
        let queue = self.queue(stream)?;
        let Function { program, max_dynamic_shared_bytes } = self.functions.get(function)?;
        let refuse = |reason| {
            Err(Status::InvalidValue.because(format!("kernel {}: {reason}", program.name)))
        };
        let within = |sizes: [u32; 3], limits: [u32; 3]| {
            sizes.iter().zip(limits).all(|(size, limit)| (1..=limit).contains(size))
        };
        if !within(grid, gpu::MAX_GRID) {
            return refuse(format!("a grid of {grid:?} is empty or too large"));
        }
        if !within(block, gpu::MAX_BLOCK) || block.iter().product::<u32>() > program.max_threads {
            let limit = program.max_threads;
            return refuse(format!("a block of {block:?} is empty or over {limit} threads"));
        }
        if dynamic_shared_bytes > *max_dynamic_shared_bytes {
            let limit = max_dynamic_shared_bytes;
            return refuse(format!("{dynamic_shared_bytes} bytes of shared memory, over {limit}"));
        }

        let program = Arc::clone(program);
        let launch = Launch { program, grid, block, dynamic_shared_bytes, arguments };
        self.submit(queue, Work::Kernel(Arc::new(launch)))
    }

    fn check_versions(&self, module: &ptx::Module<'_>) -> Result {
        if module.version > gpu::PTX_VERSION {
            let (major, minor) = module.version;
            let reason = format!("PTX {major}.{minor} is too new for the oldest supported driver");
            return Err(Status::UnsupportedPtxVersion.because(reason));
        }
        if module.target > self.settings.compute_capability {
            let (major, minor) = module.target;
            let reason = format!("the module needs compute capability {major}.{minor}");
            return Err(Status::InvalidPtx.because(reason));
        }
        Ok(())
    }

    fn place_globals<'a>(&mut self, module: &ptx::Module<'a>) -> Result<HashMap<&'a str, u64>> {
        let mut addresses = HashMap::new();
        for variable in module.variables.iter().filter(|it| it.space == Space::Global) {
            let bytes = variable.bytes.unwrap_or_default();
            let address = self.memory.allocate(bytes).ok_or(Status::OutOfMemory)?;
            let cells = self.memory.range(address, bytes).map_err(|_| Status::OutOfMemory)?;
            cells.fill(Cell::new(0));
            memory::write(cells, &variable.initial);
            addresses.insert(variable.name, address);
        }
        Ok(addresses)
    }
}

fn shared_bytes(program: &Program) -> usize {
    program.sizes(Space::Shared).sum()
}

fn unknown_attribute(attribute: u32) -> Status {
    Status::NotSupported.because(format!("function attribute {attribute} is not emulated"))
}
