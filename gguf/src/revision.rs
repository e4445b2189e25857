//! Telling whether a file still has the contents that it had, without reading them.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

/// One state of one file. Two that are equal have the same contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    length: u64,
    modified: Option<SystemTime>,
    /// The device and the inode.
    file: [u64; 2],
    /// When the inode last changed, which unlike `modified` cannot be set back.
    changed: [i64; 2],
}

impl Revision {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let (length, modified) = (metadata.len(), metadata.modified().ok());
        #[cfg(unix)]
        let (file, changed) = {
            use std::os::unix::fs::MetadataExt;
            ([metadata.dev(), metadata.ino()], [metadata.ctime(), metadata.ctime_nsec()])
        };
        #[cfg(windows)]
        let (file, changed) = inode(file)?;
        Ok(Self { length, modified, file, changed })
    }

    /// That of whichever file has this `path` now.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        // Opening a pipe could wait for ever.
        path.is_file().then(|| Self::of(&File::open(path).ok()?).ok())?
    }

    /// Whether the file has been written to, given what its handle and its path lead to now. To be
    /// deleted or replaced changes its inode as well, but not its contents.
    pub(crate) fn is_outdated(self, by_handle: Self, by_path: Option<Self>) -> bool {
        (by_handle.length, by_handle.modified) != (self.length, self.modified)
            || by_path.is_some_and(|now| now == by_handle && now != self)
    }
}

/// The volume and the file's index, and when it last changed.
#[cfg(windows)]
#[allow(unsafe_code)] // The standard library does not tell these yet.
fn inode(file: &File) -> io::Result<([u64; 2], [i64; 2])> {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem as system;
    let mut id = system::BY_HANDLE_FILE_INFORMATION::default();
    let mut times = system::FILE_BASIC_INFO::default();
    let (handle, size) = (file.as_raw_handle(), size_of_val(&times) as u32);
    // SAFETY: the handle is open, and each result has the type and the size that its call fills.
    let is_known = unsafe {
        system::GetFileInformationByHandle(handle, &mut id) != 0
            && system::GetFileInformationByHandleEx(
                handle,
                system::FileBasicInfo,
                (&raw mut times).cast(),
                size,
            ) != 0
    };
    let index = u64::from(id.nFileIndexHigh) << 32 | u64::from(id.nFileIndexLow);
    is_known
        .then_some(([id.dwVolumeSerialNumber.into(), index], [times.ChangeTime, 0]))
        .ok_or_else(io::Error::last_os_error)
}
