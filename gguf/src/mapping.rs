//! A file mapped into memory.

// Mapping a file, and advising the kernel about the mapping, have no safe form.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapMut};
#[cfg(windows)]
use windows_sys::Win32::System::{
    Memory::{PrefetchVirtualMemory, VirtualUnlock, WIN32_MEMORY_RANGE_ENTRY},
    Threading::GetCurrentProcess,
};

use crate::bus_error::Watch;
use crate::{Error, Fault, Foreign, Revision};

/// The bytes of a whole file, starting on a page boundary.
#[derive(Debug)]
pub(crate) struct Mapping {
    /// Where a page that is dropped can be read again.
    source: Option<Source>,
    pages: Mmap,
}

#[derive(Debug)]
struct Source {
    path: PathBuf,
    file: File,
    /// As it was mapped.
    revision: Revision,
    _watch: Watch,
}

impl Mapping {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let unopened = |cause| Error::Open { path: path.to_owned(), cause };
        // Asked first, because opening a pipe waits for its writer.
        let kind = fs::metadata(path).map_err(unopened)?.file_type();
        if !kind.is_file() {
            let foreign = if kind.is_dir() { Foreign::Folder } else { Foreign::Special };
            return Err(Fault::Foreign(foreign).of(path));
        }
        let file = File::open(path).map_err(unopened)?;
        let revision = Revision::of(&file).map_err(unopened)?;
        // SAFETY: the mapping is read-only, and is sound while no other program changes the file.
        // No system can enforce that, so `Gguf::open` states it, as any reader of mapped files must.
        let pages = unsafe { Mmap::map(&file) }.map_err(unopened)?;
        let source =
            Source { path: path.to_owned(), file, revision, _watch: Watch::over(&pages, path) };
        Ok(Self { pages, source: Some(source) })
    }

    /// A copy of `bytes` that is aligned as a mapped file is.
    pub fn copy_of(bytes: &[u8]) -> io::Result<Self> {
        let mut pages = MmapMut::map_anon(bytes.len())?;
        pages.copy_from_slice(bytes);
        Ok(Self { pages: pages.make_read_only()?, source: None })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.pages
    }

    pub fn revision(&self) -> Option<Revision> {
        self.source.as_ref().map(|source| source.revision)
    }

    /// The file's path, if it has been written to since it was mapped.
    pub fn rewritten(&self) -> Option<&Path> {
        let Source { path, file, revision, .. } = self.source.as_ref()?;
        let (by_handle, by_path) = (Revision::of(file).ok(), Revision::at(path));
        by_handle.is_none_or(|now| revision.is_outdated(now, by_path)).then_some(path)
    }

    /// The file's path, if that no longer leads to what was mapped.
    pub fn replaced(&self) -> Option<&Path> {
        let Source { path, revision, .. } = self.source.as_ref()?;
        (Revision::at(path) != Some(*revision)).then_some(path)
    }

    /// Has what is read from the disk from now on cached in huge pages, where the system can.
    pub fn prefer_huge_pages(&self) {
        // A refusal leaves ordinary pages.
        #[cfg(target_os = "linux")]
        let _ = self.pages.advise(memmap2::Advice::HugePage);
    }

    pub fn request(&self, offset: usize, length: usize) {
        // After a refusal, the read waits instead.
        #[cfg(unix)]
        let _ = self.pages.advise_range(memmap2::Advice::WillNeed, offset, length);
        #[cfg(windows)]
        if let Some(part) = self.pages.get(offset..offset + length) {
            let range = WIN32_MEMORY_RANGE_ENTRY {
                VirtualAddress: part.as_ptr().cast_mut().cast(),
                NumberOfBytes: length,
            };
            // SAFETY: this only starts reads, of pages that are mapped.
            unsafe { PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0) };
        }
    }

    pub fn read(&self, offset: usize, out: &mut [u8]) -> Result<(), Error> {
        let Some(Source { path, file, .. }) = &self.source else {
            out.copy_from_slice(&self.pages[offset..][..out.len()]);
            return Ok(());
        };
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_exact_at(file, out, offset as u64);
        #[cfg(windows)]
        let read =
            std::os::windows::fs::FileExt::seek_read(file, out, offset as u64).and_then(|count| {
                (count == out.len()).then_some(()).ok_or(io::ErrorKind::UnexpectedEof.into())
            });
        read.map_err(|cause| Error::Open { path: path.clone(), cause })
    }

    /// Drops the pages under `part` from the resident set, if `part` lies in this mapping.
    pub fn release(&self, part: &[u8]) {
        let (whole, range) = (self.pages.as_ptr_range(), part.as_ptr_range());
        let is_within = whole.start <= range.start && range.end <= whole.end;
        if self.source.is_none() || part.is_empty() || !is_within {
            return;
        }
        // SAFETY: the range lies in a shared, read-only mapping of a file, so a dropped page comes
        // back with the same bytes when it is next read, and no borrow can see a change.
        // A refusal costs only memory that the system can reclaim anyway.
        unsafe {
            #[cfg(unix)]
            let _ = self.pages.unchecked_advise_range(
                memmap2::UncheckedAdvice::DontNeed,
                range.start.addr() - whole.start.addr(),
                part.len(),
            );
            // To unlock pages that are not locked takes them out of the working set.
            #[cfg(windows)]
            VirtualUnlock(range.start.cast(), part.len());
        }
    }
}
