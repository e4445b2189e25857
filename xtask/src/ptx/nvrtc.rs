//! NVRTC, NVIDIA's CUDA C compiler in a library.
#![allow(unsafe_code)] // It has only a C interface.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::{fs, ptr};

use anyhow::{Context, Result, ensure};
use libloading::Library;

use super::generated::Headers;

/// Nothing is fused or approximated unless the source asks, so kernels can match the CPU's bits.
const OPTIONS: [&CStr; 6] = [
    c"--std=c++17",
    // Otherwise a generic lambda counts as host code.
    c"--device-as-default-execution-space",
    c"--fmad=false",
    c"--ftz=false",
    c"--prec-div=true",
    c"--prec-sqrt=true",
];

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetText = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// The loaded compiler.
pub struct Nvrtc {
    library: Library,
    /// NVRTC asks for this one by its bare name, which resolves only because it is loaded already.
    _builtins: Library,
}

/// The outcome of compiling one file.
pub struct Compiled {
    /// The module, unless the source has errors.
    pub ptx: Option<String>,
    /// Errors and warnings.
    pub messages: String,
}

impl Nvrtc {
    /// Loads the compiler from the folder that holds its two libraries.
    pub fn open(dir: &Path) -> Result<Self> {
        let open = |name: &str| {
            // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
            unsafe { Library::new(dir.join(name)) }
                .with_context(|| format!("loading {name} from {}", dir.display()))
        };
        let _builtins = open("libnvrtc-builtins.so.12.0")?;
        Ok(Self { library: open("libnvrtc.so.12")?, _builtins })
    }

    /// Compiles one `.cu` file, which may include headers from its own folder, and those given.
    /// It is for the oldest GPUs, unless its name ends with `_sm80`.
    pub fn compile(&self, path: &Path, headers: &Headers) -> Result<Compiled> {
        let source = fs::read(path).with_context(|| format!("reading {}", path.display()))?;
        let source = CString::new(source)?;
        // The bare name: internal symbols are hashed from it, and must not vary with the checkout.
        let name = CString::new(path.file_name().unwrap_or_default().as_encoded_bytes())?;
        let folder = path.parent().unwrap_or(path);
        let include = CString::new(format!("--include-path={}", folder.display()))?;
        let mut options = OPTIONS.map(CStr::as_ptr).to_vec();
        let is_later = name.to_bytes().ends_with(b"_sm80.cu");
        let target = if is_later { c"-arch=compute_80" } else { c"-arch=compute_75" };
        options.extend([include.as_ptr(), target.as_ptr()]);

        // SAFETY: the function types are those of `nvrtc.h`, every string outlives the program,
        // and the program is used only between its creation and its destruction.
        unsafe {
            let create = self.library.get::<Create>("nvrtcCreateProgram")?;
            let compile = self.library.get::<Compile>("nvrtcCompileProgram")?;
            let destroy = self.library.get::<Destroy>("nvrtcDestroyProgram")?;

            let mut program = ptr::null_mut();
            let names = headers.each_ref().map(|(name, _)| name.as_ptr());
            let texts = headers.each_ref().map(|(_, text)| text.as_ptr());
            let (source, count) = (source.as_ptr(), names.len() as c_int);
            let status =
                create(&mut program, source, name.as_ptr(), count, texts.as_ptr(), names.as_ptr());
            ensure!(status == 0, "NVRTC could not start on {}: error {status}", path.display());
            let succeeded = compile(program, options.len() as c_int, options.as_ptr()) == 0;
            let messages = self.text(program, "nvrtcGetProgramLog");
            let ptx = succeeded.then(|| self.text(program, "nvrtcGetPTX")).transpose();
            destroy(&mut program);
            Ok(Compiled { ptx: ptx?, messages: messages? })
        }
    }

    /// Fetches a text through the pair of functions `getter` and `getter` + `Size`.
    ///
    /// # Safety
    /// `program` is alive, and the two functions have the types [`GetText`] and [`GetSize`].
    unsafe fn text(&self, program: Program, getter: &str) -> Result<String> {
        // SAFETY: the caller vouches for the types, and the buffer has the size that NVRTC asks for.
        unsafe {
            let mut size = 0;
            let status = self.library.get::<GetSize>(format!("{getter}Size"))?(program, &mut size);
            ensure!(status == 0, "{getter}Size failed with error {status}");
            let mut bytes = vec![0; size];
            let status = self.library.get::<GetText>(getter)?(program, bytes.as_mut_ptr());
            ensure!(status == 0, "{getter} failed with error {status}");
            Ok(CStr::from_bytes_until_nul(&bytes)?.to_string_lossy().into_owned())
        }
    }
}
