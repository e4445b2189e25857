//! What a process has to ask of Windows before it starts work.

// It has no safe form.
#![allow(unsafe_code)]

use windows_sys::Win32::System::LibraryLoader::SetDllDirectoryW;

/// Drivers are opened by name, and where one is missing Windows would take a file of that name from
/// the current folder, which may be full of downloads.
pub fn ignore_libraries_in_the_current_folder() {
    // SAFETY: the path is an empty string, with its zero.
    unsafe { SetDllDirectoryW([0].as_ptr()) };
}
