//! Puts the stand-in in front of the code under test, on Linux and on Windows.
#![allow(unsafe_code)] // Opening a shared library is a C call.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The variable that names the folders in which a process looks for libraries.
pub const LIBRARY_PATH: &str = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };

/// The driver's comes first.
const NAMES: &[&str] = match cfg!(windows) {
    true => &["nvcuda.dll", "nvml.dll"],
    false => &["libcuda.so.1", "libcuda.so", "libnvidia-ml.so", "libnvidia-ml.so.1"],
};

/// The folder to put on a child process's [`LIBRARY_PATH`], so that it finds the stand-in as both
/// CUDA and NVML.
///
/// It holds the library that cargo built along with the calling executable. It is a folder of its
/// own because cargo puts its output on the library path, where it would hide a real driver.
///
/// # Panics
/// If the executable was moved out of cargo's target folder, or that folder is read-only.
pub fn library_dir() -> PathBuf {
    let built = built_library();
    place(&built).unwrap_or_else(|error| panic!("naming {} a driver: {error}", built.display()))
}

#[cfg(unix)]
fn place(built: &Path) -> io::Result<PathBuf> {
    let dir = built.with_file_name("cuda-sim");
    fs::create_dir_all(&dir)?;
    let target = Path::new("..").join(built.file_name().unwrap_or_default());
    // Making a link is atomic, and whoever wins a race makes the same one.
    for link in NAMES.iter().map(|name| dir.join(name)) {
        std::os::unix::fs::symlink(&target, &link)
            .or_else(|why| link.exists().then_some(()).ok_or(why))?;
    }
    Ok(dir)
}

/// Links take a privilege here, so each build has a folder of copies.
#[cfg(windows)]
fn place(built: &Path) -> io::Result<PathBuf> {
    let age = built.metadata()?.modified()?.duration_since(std::time::UNIX_EPOCH);
    let dir = built.with_file_name(format!("cuda-sim-{}", age.unwrap_or_default().as_millis()));
    if !dir.exists() {
        let own = format!("{}-{:?}", std::process::id(), std::thread::current().id());
        let draft = dir.with_extension(own);
        fs::create_dir_all(&draft)?;
        NAMES.iter().try_for_each(|name| fs::copy(built, draft.join(name)).map(drop))?;
        // Whoever won the race made the same one.
        fs::rename(&draft, &dir).or_else(|_| fs::remove_dir_all(&draft))?;
    }
    Ok(dir)
}

/// Makes this process find the stand-in as the CUDA driver. Call it, any number of times, before any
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
    let library = library_dir().join(NAMES[0]);
    // SAFETY: the library runs nothing of its own when it is loaded.
    let address = unsafe { look_up(&library, name) };
    assert!(!address.is_null(), "{} cannot be loaded, or lacks {name:?}", library.display());
    address
}

/// # Safety
/// Loading `library` must be harmless.
#[cfg(unix)]
unsafe fn look_up(library: &Path, name: &CStr) -> *mut c_void {
    const RTLD_NOW: i32 = 2;
    unsafe extern "C" {
        fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    let path = [library.as_os_str().as_encoded_bytes(), &[0]].concat();
    // SAFETY: both names are C strings, and the handle is used only if it is one.
    unsafe {
        let handle = dlopen(path.as_ptr().cast(), RTLD_NOW);
        if handle.is_null() { handle } else { dlsym(handle, name.as_ptr()) }
    }
}

/// # Safety
/// Loading `library` must be harmless.
#[cfg(windows)]
unsafe fn look_up(library: &Path, name: &CStr) -> *mut c_void {
    use std::os::windows::ffi::OsStrExt;
    unsafe extern "system" {
        fn LoadLibraryW(path: *const u16) -> *mut c_void;
        fn GetProcAddress(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    let path = Vec::from_iter(library.as_os_str().encode_wide().chain([0]));
    // SAFETY: both names end in a zero, and the handle is used only if it is one.
    unsafe {
        let handle = LoadLibraryW(path.as_ptr());
        if handle.is_null() { handle } else { GetProcAddress(handle, name.as_ptr()) }
    }
}

/// It is in cargo's `deps` folder. Tests lie in that, and programs beside it.
fn built_library() -> PathBuf {
    let name = format!("{DLL_PREFIX}cuda_sim{DLL_SUFFIX}");
    let executable = env::current_exe().expect("the executable has a path");
    let folders = executable.ancestors().skip(1).take(2);
    folders
        .map(|folder| folder.join("deps").join(&name))
        .find(|library| library.exists())
        .unwrap_or_else(|| panic!("cargo left no {name} near {}", executable.display()))
}
