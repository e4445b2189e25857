//! What a process has to ask of Windows before it starts work.

// It has no safe form.
#![allow(unsafe_code)]

use std::env;
use std::os::windows::ffi::OsStrExt;

use windows_sys::Win32::System::LibraryLoader::SetDllDirectoryW;

/// Drivers are opened by name, and where one is missing Windows would take a file of that name from
/// the current folder, which may be full of downloads.
pub fn ignore_libraries_in_the_current_folder() {
    // The folder that is named takes its place, and the program's own is searched anyway.
    let own = env::current_exe().unwrap_or_default().with_file_name("");
    let own = Vec::from_iter(own.as_os_str().encode_wide().chain([0]));
    // SAFETY: the path ends in a zero.
    unsafe { SetDllDirectoryW(own.as_ptr()) };
}
