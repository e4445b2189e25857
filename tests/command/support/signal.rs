//! Asking one child to stop.

use std::process::Child;

#[derive(Clone, Copy)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt,
    /// What a service manager sends: SIGTERM, or on Windows Ctrl-Break.
    Terminate,
}

impl Signal {
    #[cfg(unix)]
    pub fn send(self, child: &Child) {
        let kill = format!("kill -{} {}", ["INT", "TERM"][self as usize], child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// A console starts a thread at `CtrlRoutine` in each of its processes. Tests have no console,
    /// and one would reach them all.
    #[cfg(windows)]
    #[allow(unsafe_code)] // It has no safe form.
    pub fn send(self, child: &Child) {
        use std::os::windows::io::AsRawHandle;
        use std::ptr::{null, null_mut, without_provenance};

        use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
        use windows_sys::Win32::System::Threading::{CreateRemoteThread, LPTHREAD_START_ROUTINE};
        use windows_sys::{s, w};
        // SAFETY: the routine is a thread's, and lies at the same address in every process.
        let thread = unsafe {
            let routine = GetProcAddress(GetModuleHandleW(w!("kernelbase")), s!("CtrlRoutine"));
            let routine: LPTHREAD_START_ROUTINE = std::mem::transmute(routine);
            let event = without_provenance(self as usize);
            CreateRemoteThread(child.as_raw_handle(), null(), 0, routine, event, 0, null_mut())
        };
        assert!(!thread.is_null(), "{}", std::io::Error::last_os_error());
    }
}
