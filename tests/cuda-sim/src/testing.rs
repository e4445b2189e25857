//! Puts the stand-in in front of the code under test. Linux only.
#![allow(unsafe_code)] // Opening a shared library is a C call.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::ErrorKind;
use std::mem::transmute;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

const BUILT_NAME: &str = "libcuda_sim.so";
const DRIVER_NAMES: [&str; 4] =
    ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so", "libnvidia-ml.so.1"];

/// The folder to put on a child process's `LD_LIBRARY_PATH`, so that it finds the stand-in as both
/// CUDA and NVML.
///
/// It holds links to the library that cargo built along with the calling executable. It is a folder
/// of its own because cargo puts its output on the library path, where it would hide a real driver.
///
/// # Panics
/// If the executable was moved out of cargo's target folder, or that folder is read-only.
pub fn library_dir() -> PathBuf {
    let dir = build_dir().join("cuda-sim");
    fs::create_dir_all(&dir).unwrap_or_else(|error| panic!("creating {}: {error}", dir.display()));
    for name in DRIVER_NAMES {
        // Making a link is atomic, and whoever wins a race makes the same one.
        if let Err(error) = symlink(Path::new("..").join(BUILT_NAME), dir.join(name))
            && error.kind() != ErrorKind::AlreadyExists
        {
            panic!("linking {name} in {}: {error}", dir.display());
        }
    }
    dir
}

/// Makes this process find the stand-in as `libcuda.so.1`. Call it, any number of times, before any
/// use of CUDA. All tests in the process then share one GPU.
///
/// # Panics
/// If the library cannot be found or loaded.
pub fn load_into_this_process() {
    // SAFETY: that is how `exports::report` declares it.
    let expect_report: extern "C" fn() = unsafe { transmute(symbol(c"cudaSimExpectReport")) };
    expect_report();
}

/// What `CUDA_SIM_REPORT` would receive if the process ended now, as JSON. It covers the whole
/// process, so it suits a test that runs alone in one, after [`load_into_this_process`].
///
/// # Panics
/// If the library cannot be found or loaded.
pub fn report() -> String {
    type Write = unsafe extern "C" fn(*mut c_char, usize) -> usize;
    // SAFETY: that is how `exports::report` declares it.
    let write: Write = unsafe { transmute(symbol(c"cudaSimReport")) };
    let mut json = Vec::<u8>::new();
    loop {
        // SAFETY: the buffer has the size given.
        let len = unsafe { write(json.as_mut_ptr().cast(), json.len()) };
        if len < json.len() {
            return String::from_utf8_lossy(&json[..len]).into_owned();
        }
        json.resize(2 * len, 0);
    }
}

/// Empties the report's `shapes`, so that they next cover only the launches that run from now on.
///
/// # Panics
/// If the library cannot be found or loaded.
pub fn forget_shapes() {
    // SAFETY: that is how `exports::report` declares it.
    let forget: extern "C" fn() = unsafe { transmute(symbol(c"cudaSimForgetShapes")) };
    forget();
}

/// Loads the library and finds a symbol in it. The copy of this crate that a test is linked with
/// has statics of its own, and knows nothing of the GPU.
fn symbol(name: &CStr) -> *mut c_void {
    const RTLD_NOW: c_int = 2;
    unsafe extern "C" {
        fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }

    let library = build_dir().join(BUILT_NAME);
    let path = CString::new(library.as_os_str().as_encoded_bytes()).expect("paths hold no NUL");
    // SAFETY: the path is a C string, and the library runs nothing of its own when it is loaded.
    let handle = unsafe { dlopen(path.as_ptr(), RTLD_NOW) };
    assert!(!handle.is_null(), "{} could not be loaded", library.display());
    // SAFETY: the library is open, and the name is a C string.
    let address = unsafe { dlsym(handle, name.as_ptr()) };
    assert!(!address.is_null(), "{} lacks {name:?}", library.display());
    address
}

/// Cargo's `deps` folder. Tests lie in it, and programs beside it.
fn build_dir() -> PathBuf {
    let executable = env::current_exe().expect("the executable has a path");
    let folders = executable.ancestors().skip(1).take(2);
    folders
        .map(|folder| folder.join("deps"))
        .find(|deps| deps.join(BUILT_NAME).exists())
        .unwrap_or_else(|| panic!("cargo left no {BUILT_NAME} near {}", executable.display()))
}
